package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/text"
)

// Verdict is where the evidence puts the blame.
type Verdict string

// The values of Verdict.
const (
	BadRelease Verdict = "BadRelease"
	BadNode    Verdict = "BadNode"
	// Unclear means that the pods do not tell one from the other.
	Unclear Verdict = "Unclear"
)

// Diagnosis tells a bad release from a bad node.
type Diagnosis struct {
	Verdict Verdict `json:"verdict"`
	// Message is the evidence.
	Message string `json:"message"`
	// Command undoes a bad release, where a person has to.
	Command string `json:"command,omitempty"`
}

// trial is how the pods of the template, or of the older revisions, fare on nodes with nothing against them.
type trial struct{ good, bad []*cluster.Node }

// evidence is what a diagnosis rests on.
type evidence struct {
	current, old trial
	// suspects are the nodes with a fault of their own, by that fault.
	suspects map[string][]string
}

func (q *inquiry) gatherEvidence() evidence {
	e := evidence{suspects: map[string][]string{}}
	fitsElsewhere := q.templateFitsMostNodes()
	for i := range q.survey.Nodes {
		s, node := &q.survey.Nodes[i], &q.report.Nodes[i]
		faulty := node.Fault() != nil
		if s.State == fleet.NodeDown && faulty {
			e.suspects["down"] = append(e.suspects["down"], s.Name)
		}
		// A surge that meets its own host port is the strategy's fault.
		if s.Node.Down() || !node.Desired || node.Has(HostPortWithSurge) {
			continue
		}
		for _, pod := range s.Pods {
			t := &e.old
			if q.survey.History.Current.Runs(pod) {
				t = &e.current
			}
			switch {
			case pod.Terminating:
			case s.Available(pod):
				t.good = append(t.good, s.Node)
			case s.Troubled(pod) || (faulty && node.Has(SetupFailing)):
				if fault := q.ownFault(s, pod, t == &e.old || fitsElsewhere()); fault != "" {
					e.suspects[fault] = append(e.suspects[fault], s.Name)
				} else {
					t.bad = append(t.bad, s.Node)
				}
			}
		}
	}
	return e
}

// ownFault says what about a node would make any pod fail there, if anything does.
func (q *inquiry) ownFault(s *plan.NodeStatus, pod *cluster.Pod, fitsElsewhere bool) string {
	switch {
	case pod.Unschedulable():
		if fitsElsewhere {
			return "unable to take the pod"
		}
		return ""
	case len(s.Node.Pressure) > 0:
		return "under " + string(s.Node.Pressure[0])
	case q.othersFailOn(s.Name):
		return "failing other daemons too"
	default:
		return ""
	}
}

// othersFailOn reports whether most other daemons on a node are in trouble, though they work on most nodes.
func (q *inquiry) othersFailOn(node string) bool {
	balance := 0
	for _, pod := range q.room.Tenants(node) {
		if !cluster.IsDaemon(pod) || q.owns(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		if !q.troubled(pod) {
			balance--
		} else if q.worksOnMostNodes(metav1.GetControllerOfNoCopy(pod).UID) {
			balance += 2
		}
	}
	return balance > 0
}

// templateFitsMostNodes returns a function that tells, once asked, whether the template's pod has room on most nodes.
func (q *inquiry) templateFitsMostNodes() func() bool {
	return sync.OnceValue(func() bool {
		demand, balance := capacity.NewDemand(&q.ds.Template.Typed.Spec), 0
		for i, s := range q.survey.Nodes {
			gone := func(pod *corev1.Pod) bool { return q.owns(pod) && (s.Updated || !q.ds.Strategy.Surge) }
			switch node := &q.report.Nodes[i]; {
			case !node.Desired:
			case node.State == fleet.Unschedulable || len(q.room.Shortages(demand, s.Name, gone)) > 0:
				balance--
			default:
				balance++
			}
		}
		return balance >= 0
	})
}

func (q *inquiry) diagnose() {
	if p := q.report.Policy; p != nil && p.Failure != nil && p.Failure.Reason == v1alpha1.ReasonNodeWentDown {
		// The node is down, but the release may have done it; the policy's failure says so.
		return
	}
	e := q.gatherEvidence()
	d := q.judge(e)
	var suspects []string
	for _, fault := range slices.Sorted(maps.Keys(e.suspects)) {
		verb := " are "
		if len(e.suspects[fault]) == 1 {
			verb = " is "
		}
		suspects = append(suspects, text.Names(e.suspects[fault], briefNames)+verb+fault)
	}
	switch own := strings.Join(suspects, "; "); {
	case own == "":
	case d == nil:
		d = &Diagnosis{Verdict: BadNode, Message: own}
	default:
		d.Message += "; also, " + own
	}
	if d != nil && d.Verdict == BadRelease && len(e.old.good) > 0 && !q.paced() {
		d.Command = q.undo(q.survey.History.MostRun(q.survey.OutdatedHashes))
	}
	q.report.Diagnosis = d
}

// undo writes the command that returns to a revision, which may be nil. A plain undo goes back just one, and that may be
// another bad one.
func (q *inquiry) undo(to *revision.Stored) string {
	args := []string{"rollout", "undo", "-n", q.ds.Namespace, "ds/" + q.ds.Name}
	if to != nil {
		args = append(args, fmt.Sprintf("--to-revision=%d", to.Number))
	}
	return kubectl(args...)
}

// judge compares the template's pods with each other and with the older ones. It is nil when none fails.
func (q *inquiry) judge(e evidence) *Diagnosis {
	bad, good, oldBad, oldGood := len(e.current.bad), len(e.current.good), len(e.old.bad), len(e.old.good)
	verdict := func(v Verdict, format string, args ...any) *Diagnosis {
		return &Diagnosis{Verdict: v, Message: fmt.Sprintf(format, args...)}
	}
	nodes := func(n int) string { return text.Count(n, "node") }
	trait := commonLabel(e.current.bad, e.current.good)
	switch {
	case bad == 0 && oldBad == 0:
		return nil
	case bad == 0 && oldBad <= oldGood:
		return verdict(BadNode, "pods of older revisions fail on %s and work on %d", nodes(oldBad), oldGood)
	case bad == 0:
		return verdict(Unclear, "only pods of older revisions fail, on %s; the update may cure them", nodes(oldBad))
	case oldBad > oldGood:
		return verdict(Unclear, "old and new pods fail alike, on %s; look at what they share, such as a ConfigMap or a service", nodes(bad+oldBad))
	case good == 0 && oldGood > 0 && bad == 1:
		return verdict(BadRelease, "the new revision fails on the one node that has tried it, while older pods are available on %s", nodes(oldGood))
	case good == 0 && oldGood > 0:
		return verdict(BadRelease, "the new revision fails on all %d nodes that have tried it, while older pods are available on %s", bad, nodes(oldGood))
	case good == 0 && bad == 1:
		return verdict(Unclear, "the one pod fails, and there is no other to compare it with")
	case good == 0:
		return verdict(BadRelease, "the revision fails on all %d nodes that have tried it", bad)
	case trait.key != "" && slices.ContainsFunc(e.old.good, trait.on):
		return verdict(BadRelease, "the new revision fails on every node with %s=%s, where older pods work", trait.key, trait.value)
	case trait.key != "":
		return verdict(BadNode, "the revision works on %s, and fails only on those with %s=%s", nodes(good), trait.key, trait.value)
	case bad > good:
		return verdict(BadRelease, "the revision fails on %d of the %d nodes that have tried it", bad, bad+good)
	default:
		return verdict(BadNode, "the revision that fails on %s is available on %d", nodes(bad), good)
	}
}

type label struct{ key, value string }

func (l label) on(node *cluster.Node) bool {
	value, present := node.Labels[l.key]
	return present && value == l.value
}

// commonLabel returns a label that all of several bad nodes have and no good one has, or the zero label.
func commonLabel(bad, good []*cluster.Node) label {
	if len(bad) < 2 || len(good) < 2 {
		return label{}
	}
	for _, key := range slices.Sorted(maps.Keys(bad[0].Labels)) {
		l := label{key, bad[0].Labels[key]}
		if !slices.ContainsFunc(bad, func(n *cluster.Node) bool { return !l.on(n) }) && !slices.ContainsFunc(good, l.on) {
			return l
		}
	}
	return label{}
}
