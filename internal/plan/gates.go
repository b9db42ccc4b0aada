package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// breach is a gate that one node fails.
type breach struct {
	reason  v1alpha1.Reason
	message string
}

// spell is a time for which a node has been unavailable with a revision that it was given.
type spell struct {
	since time.Time
	// slot is when the node's slot was given; zero without one. Another slot starts another spell.
	slot time.Time
}

// applyGates judges the node by the pod that it was given, which is nil while there is none. If the node is
// unavailable and was not before, its spell starts as given, or now.
func (a *assessor) applyGates(pod *cluster.Pod, start spell) *breach {
	gates := a.rules.Rollout
	a.downWithTarget = a.stance.mode == advancing && a.want == a.stance.target && a.entry.Node.Down() && !a.memory.excused[a.name()]
	if pod != nil && pod.Restarts > gates.MaxRestarts {
		return &breach{v1alpha1.ReasonTooManyRestarts,
			fmt.Sprintf("its pod restarted more than %s%s", times(gates.MaxRestarts), a.symptom(pod))}
	}
	if a.countFailedPods() > gates.MaxRestarts {
		return &breach{v1alpha1.ReasonTooManyRestarts,
			fmt.Sprintf("its pod failed and was replaced more than %s%s", times(gates.MaxRestarts), a.symptom(pod))}
	}
	if a.healthy(pod) {
		return nil
	}
	a.unwell = a.earlier.unwell
	if a.unwell.since.IsZero() || !a.unwell.slot.Equal(start.slot) {
		a.unwell = start
		if start.since.IsZero() || start.since.After(a.now) {
			a.unwell.since = a.now
		}
	}
	waitsOutMinReady := pod != nil && pod.Ready && a.entry.Node.Ready
	switch {
	case waitsOutMinReady || !a.passed(a.unwell.since.Add(gates.Deadline)):
		return nil
	case !a.entry.Node.Ready:
		return &breach{v1alpha1.ReasonNodeWentDown, fmt.Sprintf("the node went down and was not back within %s", gates.Deadline)}
	default:
		return &breach{v1alpha1.ReasonDeadlineExceeded, fmt.Sprintf("no pod was available within %s%s", gates.Deadline, a.symptom(pod))}
	}
}

// countFailedPods counts the target's pods that failed on the node. Each successor starts with no restarts, so a pod that
// keeps being evicted would otherwise fail no gate.
func (a *assessor) countFailedPods() int32 {
	if a.stance.mode != advancing || a.want != a.stance.target {
		return 0
	}
	a.failedPods, a.lastFailed = a.earlier.failedPods, a.earlier.lastFailed
	i := slices.IndexFunc(a.entry.Pods, func(pod *cluster.Pod) bool { return pod.Finished() && a.wants(pod) })
	if i >= 0 && a.entry.Pods[i].UID != a.lastFailed {
		a.failedPods, a.lastFailed = a.failedPods+1, a.entry.Pods[i].UID
	}
	return a.failedPods
}

// noteCasualty notices that a node which went down with the target is being taken away, as auto-repair does.
func (p *Planner) noteCasualty(t *track, node *cluster.Node) {
	if t.downWithTarget && p.stance.mode == advancing && t.want == p.stance.target && (node == nil || node.UID != t.nodeUID || node.Leaving) {
		p.casualties = append(p.casualties, t.name())
	}
}

// symptom returns what is visibly wrong with the node's pod as a clause to append, or nothing.
func (a *assessor) symptom(pod *cluster.Pod) string {
	if pod == nil {
		pod = a.entry.Pod()
	}
	switch {
	case pod != nil && pod.Terminating:
		return ": pod " + pod.Name + " is still terminating"
	case pod != nil && pod.Trouble != nil:
		return ": " + pod.Trouble.String()
	case a.refusal != "":
		return ": " + a.refusal
	default:
		return ""
	}
}

// failOnNodes gives up the target if a node fails a gate, and reports whether it did.
func (s *step) failOnNodes() bool {
	// One node that is taken away fails nothing. But a release that kills each node it reaches must not be fed new ones.
	if lost := slices.Sorted(slices.Values(s.casualties)); len(lost) > max(1, s.index.size(proven)) {
		lost = lost[:min(len(lost), maxFailureNodes)]
		s.fail(v1alpha1.Failure{Reason: v1alpha1.ReasonNodeWentDown, Message: strings.Join(lost, ", ") + " went down after getting it, and were taken away", Nodes: lost})
		return true
	}
	t := first(s.index.all(failing))
	if t == nil {
		return false
	}
	message := "on " + t.name() + ", " + t.breach.message
	if others := s.index.size(failing) - 1; others > 0 {
		message += fmt.Sprintf("; %s failed too", nameNodes(filter(s.index.all(failing), func(o *track) bool { return o != t }), others))
	}
	s.fail(v1alpha1.Failure{Reason: t.breach.reason, Message: message, Nodes: names(s.index.all(failing), maxFailureNodes)})
	return true
}

// maxFailureNodes is how many nodes a failure's record names.
const maxFailureNodes = 10

// consultMetrics returns the word of the Prometheus gates, taken no earlier than notBefore. It passes while there is
// nothing to ask about.
func (s *step) consultMetrics(notBefore time.Time) Answer {
	gates := s.rules.Rollout.Metrics
	if len(gates) == 0 || s.index.size(updated) == 0 || s.options.NoPrometheus {
		return Answer{Result: Pass}
	}
	return s.ask(Question{Topic: Metrics, Revision: s.stance.target}, notBefore, func(q *Question) {
		q.Gates, q.Nodes = gates, names(s.index.all(updated), s.index.size(updated))
		slices.Sort(q.Nodes)
	})
}

// fail gives up the target. It fills in the failure's revision and time.
func (s *step) fail(failure v1alpha1.Failure) {
	failure.Revision, failure.Message, failure.Time = s.next.TargetRevision, clip(failure.Message), metav1.NewMicroTime(s.now)
	policy.Fail(&s.next, failure)
	s.withdrawUnusedSlots()
	if s.rollsBack(&failure) {
		s.report = s.rollingBack(&failure)
	} else {
		s.report = s.haltedBy(&failure)
	}
}
