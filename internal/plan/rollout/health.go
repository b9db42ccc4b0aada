package rollout

import (
	"cmp"
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// This file files a node by how its pod is doing.

// noteGates notes what the gates found on a node that has the target. An excuse is for the pod: a node that goes down is judged.
func (n *Node) noteGates(failure *gate.Result, excused bool) {
	n.downWithTarget = n.Entry.Node.Down()
	switch {
	case failure == nil || (excused && !n.downWithTarget):
	case failure.Blame == gate.BlameShutdown:
		n.sets |= ShutDown
	case failure.Blame == gate.BlameUnclear:
		n.sets, n.Failure = n.sets|Failing|FailingUnclear, failure
	default:
		n.sets, n.Failure = n.sets|Failing, failure
	}
}

// fileReached files a node that has got the target and holds no slot. The gates go on judging it.
func (n *Node) fileReached(gates gate.NodeGates, earlier gate.Record, excused bool) (due work.List) {
	if !n.HeldWithoutPod() {
		var result gate.Result
		result, n.Record = gates.Judge(gate.Node{Node: n.Node, Excused: excused, Earlier: earlier})
		due = result.Work
		n.noteGates(result.Failure(), excused)
	}
	pod := n.WantedPod()
	if pod != nil {
		n.sets |= Updated
	}
	if n.Record.Rebooted() && !n.In(Failing) {
		n.sets |= Rebooted
	}
	switch {
	case n.Healthy(pod):
		n.sets |= UpdatedAvailable
		due.WakeAt(n.noteSteady(pod, excused))
	case n.HeldWithoutPod():
		n.sets |= Deferred
	case (!excused || n.downWithTarget) && !n.In(Failing|ShutDown):
		if n.sets |= UnavailableAfterUpdate; n.Entry.Node.Down() {
			n.sets |= DownAfterUpdate
		}
	case n.DaemonSet.Rollout.State == view.Advancing:
		n.sets |= Deferred | Down
	default:
		n.sets |= Down
	}
	return due
}

// noteSteady notes whether a healthy pod proves the target, or ends its node's excuse. It returns when time alone will.
//
// The target must not be proven on nodes that no gate judges, so until it is, an excuse ends as soon as the pod is available.
// After that it lasts for a while longer, or a node that flaps would fail every release.
func (n *Node) noteSteady(pod *cluster.Pod, excused bool) (wake time.Time) {
	ds := n.DaemonSet
	if (ds.Rollout.Proven && !excused) || n.In(Failing) {
		return wake
	}
	if at := pod.SteadySince().Add(ds.MinReady + ds.Rollout.ProofTime); ds.Rollout.ProofTime > 0 && at.After(ds.Now) {
		wake = at
	} else if !ds.Rollout.Proven {
		n.sets |= Steady
	}
	if excused && (wake.IsZero() || !ds.Rollout.Proven) {
		n.sets |= Recovered
	}
	return wake
}

// betweenCrashes is how long a pod in a crash loop must be Ready before it no longer counts as failing.
const betweenCrashes = 30 * time.Second

// noteBroken notes whether a covered node's pod is failing, whatever its revision. It returns when time alone will change that.
func (n *Node) noteBroken() (wake time.Time) {
	ds, pod := n.DaemonSet, n.Pod()
	broken := false
	switch {
	case n.Entry.Node.Down():
	case pod == nil:
		broken = n.Writes.CreateRefusals > 0
	case pod.Ready && pod.Restarted != nil && pod.CrashLooping(ds.Now):
		wake = pod.Restarted.LoopsUntil
		if end := pod.Restarted.At.Add(betweenCrashes); end.After(ds.Now) {
			broken, wake = true, end
		}
	case n.Works(pod):
	case !n.HasHealthyPod():
		end := cmp.Or(pod.ReadySince, pod.Created).Add(ds.Rules.Rollout.Deadline)
		if broken = n.Troubled(pod) || !end.After(ds.Now); !broken {
			wake = end
		}
	}
	if broken {
		n.sets |= Broken
	}
	if n.In(OutdatedUnready) && (broken || (pod != nil && pod.CrashLooping(ds.Now))) && !slices.ContainsFunc(n.Live(), n.Works) {
		n.sets |= Repairable
	}
	return wake
}

// noteOnStable notes how a node does with a pod of the stable revision. An excuse lasts for as long as its trouble, so that a
// rollback knows of it. It returns when time alone will change that.
func (n *Node) noteOnStable(excused bool) (wake time.Time) {
	since, pod := n.DaemonSet.Rollout.RevertedAt, n.WantedPod()
	if excused && n.Healthy(pod) && n.Works(pod) {
		n.sets |= Recovered
	}
	switch {
	case since.IsZero() || pod == nil || pod.Created.Before(since.Truncate(time.Second)):
	case !pod.CrashLooping(n.DaemonSet.Now):
		if n.Healthy(pod) {
			n.sets |= Returned
		}
	case !excused:
		if n.sets |= ReturnedCrashing; pod.Restarted != nil && pod.Restarted.LoopsUntil.After(n.DaemonSet.Now) {
			wake = pod.Restarted.LoopsUntil
		}
	}
	return wake
}
