package fleet

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

// State is how a node stands with a DaemonSet. Being outdated is separate: see Entry.Updated.
type State string

// The values of State.
const (
	Available     State = "Available"
	Starting      State = "Starting"
	Failing       State = "Failing"
	Unschedulable State = "Unschedulable"
	NodeDown      State = "NodeDown"
	Terminating   State = "Terminating"
	Missing       State = "Missing"
	Misscheduled  State = "Misscheduled"
	Ineligible    State = "Ineligible"
)

// States lists every state.
var States = [...]State{Available, Starting, Failing, Unschedulable, NodeDown, Terminating, Missing, Misscheduled, Ineligible}

// Entry is one node and the DaemonSet's pods on it. Only the fleet writes to it.
type Entry struct {
	Name string
	// Node is nil when pods remain on a node that is gone. Such an entry has no state, and is not counted.
	Node *cluster.Node
	// Pods are in the order of cluster.ComparePods. A pod that is both finished and terminating is left out.
	Pods []*cluster.Pod
	// Verdict is the node's eligibility under the current template.
	Verdict placement.Verdict
	State   State
	// Updated reports whether Pod is of the current revision.
	Updated bool

	minReady time.Duration
	asOf     time.Time
	counted  contribution
	alarm    time.Time
	judged   bool
	stale    bool
}

// Empty reports whether the entry has neither node nor pod.
func (e *Entry) Empty() bool { return e.Node == nil && len(e.Pods) == 0 }

// Pod returns the pod that the node's state is about: the first that is not terminating, else the first, else nil.
func (e *Entry) Pod() *cluster.Pod {
	for _, pod := range e.Pods {
		if !pod.Terminating {
			return pod
		}
	}
	if len(e.Pods) > 0 {
		return e.Pods[0]
	}
	return nil
}

// Live returns the pods that are running or may yet run.
func (e *Entry) Live() []*cluster.Pod {
	dead := func(pod *cluster.Pod) bool { return !pod.Live() }
	if !slices.ContainsFunc(e.Pods, dead) {
		return e.Pods
	}
	return slices.DeleteFunc(slices.Clone(e.Pods), dead)
}

// Available reports whether one of the entry's pods had been Ready for long enough at the last refresh.
func (e *Entry) Available(pod *cluster.Pod) bool {
	at, ok := pod.AvailableAt(e.minReady)
	return ok && !at.After(e.asOf)
}

// Healthy reports whether a pod, which may be nil, is doing its job: it is live and available, on a Ready node.
func (e *Entry) Healthy(pod *cluster.Pod) bool {
	return pod != nil && pod.Live() && e.Node != nil && e.Node.Ready && e.Available(pod)
}

// HasHealthyPod reports whether any of the entry's pods is Healthy.
func (e *Entry) HasHealthyPod() bool { return slices.ContainsFunc(e.Pods, e.Healthy) }

// Troubled reports whether one of the entry's pods was in trouble, and past warming up, at the last refresh.
func (e *Entry) Troubled(pod *cluster.Pod) bool {
	return pod.Trouble != nil && !pod.Trouble.From.After(e.asOf)
}

// measure recomputes all that is derived, and returns when time alone will next change it.
func (e *Entry) measure(spec Spec, now time.Time) (next time.Time) {
	e.minReady, e.asOf = spec.MinReady, now
	if !e.judged {
		e.Verdict, e.judged = placement.Verdict{Outcome: placement.Remove}, true
		if e.Node != nil {
			e.Verdict = spec.Rules.Judge(e.Node)
		}
	}
	pod := e.Pod()
	e.Updated = pod != nil && spec.Current.Runs(pod)
	e.State = e.state(pod)
	e.counted = e.contribution(spec.Current)

	consider := func(at time.Time) {
		if at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	for _, pod := range e.Pods {
		if at, ok := pod.AvailableAt(spec.MinReady); ok {
			consider(at)
		}
		if pod.Trouble != nil {
			consider(pod.Trouble.From)
		}
	}
	return next
}

func (e *Entry) state(pod *cluster.Pod) State {
	switch {
	case e.Node == nil:
		return ""
	case e.Verdict.Outcome != placement.Run && pod == nil:
		return Ineligible
	case e.Verdict.Outcome == placement.Remove:
		return Misscheduled
	case e.Node.Down():
		// Before Misscheduled: the taint that makes a dead node ineligible is a symptom.
		return NodeDown
	case e.Verdict.Outcome == placement.Hold:
		return Misscheduled
	case pod == nil:
		return Missing
	case pod.Terminating:
		return Terminating
	case e.Troubled(pod) && pod.Unschedulable():
		return Unschedulable
	case e.Troubled(pod):
		return Failing
	case e.Available(pod):
		return Available
	default:
		return Starting
	}
}
