package staging

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/text"
)

// The methods of this file change nothing.

// UnderWay says how far the batches of a first install have come.
func (b Batches) UnderWay(wave string) status.Report {
	counts, next := b.DaemonSet.Fleet.Counts(), "the next batch is about to get its pods"
	if b.Nodes.Size(rollout.TrialStarts) > 0 {
		next = "waiting for " + b.Nodes.Describe(rollout.TrialStarts) + " to be available"
	} else if !b.Next.Progress.Proven && b.Nodes.Size(rollout.TrialWorks) > 0 {
		next = "it goes no further until it has been available for " + text.Duration(b.DaemonSet.Rollout.ProofTime)
	}
	return status.Progressing(v1alpha1.ReasonInstalling, "wave %s: the first install has reached %d of %s; %s",
		wave, counts.Updated, text.Count(counts.Desired, "node"), next)
}

// notWorking reports a target that works on none of the nodes that have it as their first pod; nothing if none has.
func (b Batches) notWorking() status.Report {
	tried := rollout.TrialFails
	if b.Nodes.Size(tried) == 0 {
		tried = rollout.TrialLacksRoom
	}
	n := b.Nodes.All(tried).First()
	if n == nil {
		return status.Report{}
	}
	ds, advice := b.DaemonSet, ""
	if waiting := b.Nodes.Size(rollout.AwaitingFirstWave); waiting > 0 {
		advice = "; to try one more of the " + text.Count(waiting, "waiting node") + ", run " + ds.Commands().Hint("promote") +
			", or for all of them set spec.rollout.firstInstall to AllAtOnce"
	}
	return status.Waiting(v1alpha1.ReasonUnproven, "revision %s does not work yet on %s%s; it goes on by itself once it does%s",
		ds.Rollout.Target.Hash, b.Nodes.Describe(tried), troubleOn(n), advice)
}

func (b Batches) mostFail(tried int) status.Report {
	ds := b.DaemonSet
	return status.Waiting(v1alpha1.ReasonTooManyDown, "revision %s fails on most of the %d nodes that have it as their first pod: %s%s; "+
		"it goes on by itself once it works there, or after %s", ds.Rollout.Target.Hash, tried, b.Nodes.Describe(rollout.TrialFails),
		troubleOn(b.Nodes.All(rollout.TrialFails).First()), ds.Commands().Hint("promote", "--full"))
}

// troubleOn returns a clause that says what is visibly wrong on a node; empty if nothing is.
func troubleOn(n *rollout.Node) string {
	switch pod := n.PodOnTrial(); {
	case pod != nil && pod.Trouble != nil:
		return " (" + pod.Trouble.String() + ")"
	case n.Writes.CreateError != "":
		return " (" + n.Writes.CreateError + ")"
	default:
		return ""
	}
}

// TakenBack reports a first install whose failure takes its pods away. Removing is set while a node has yet to lose its pod.
func (b Batches) TakenBack(failure *v1alpha1.Failure, removing bool) status.Report {
	if removing {
		return status.Progressing(v1alpha1.ReasonRollingBack, "removing the pods, because the first install of revision %s failed: %s", failure.Revision, failure.Message)
	}
	return status.Reportf(v1alpha1.PhaseRolledBack, failure.Reason, "the first install of revision %s failed: %s; its pods are removed%s; change the template, or run %s",
		failure.Revision, failure.Message, b.podsLeft(), b.DaemonSet.Commands().Hint("retry"))
}

// podsLeft returns a clause about the nodes that keep a pod when a first install is taken back; empty if none does.
func (b Batches) podsLeft() string {
	if b.Nodes.Size(rollout.Covered) == 0 {
		return ""
	}
	for _, n := range b.Nodes.All(rollout.Covered) {
		if n.CanCreate() || n.WantedPod() != nil || len(n.Live()) == 0 {
			return ", but for " + b.Nodes.Describe(rollout.Covered) + ", which may need theirs"
		}
	}
	return "; those of other templates stay, on " + b.Nodes.Describe(rollout.Covered)
}
