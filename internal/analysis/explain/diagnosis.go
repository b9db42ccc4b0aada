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

// Verdict is what the evidence points to as the cause.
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

// podResults are the nodes on which pods work and fail, leaving out failures that the node itself explains.
type podResults struct{ good, bad []*cluster.Node }

// evidence is what a diagnosis rests on.
type evidence struct {
	// current is about the pods of the template, and old about those of all older revisions.
	current, old podResults
	// faultyNodes are the nodes with a fault of their own, by that fault.
	faultyNodes map[string][]string
}

func (b *builder) gatherEvidence() evidence {
	e := evidence{faultyNodes: map[string][]string{}}
	fitsElsewhere := sync.OnceValue(b.templateFitsMostNodes)
	for i := range b.survey.Nodes {
		s, node := &b.survey.Nodes[i], &b.report.Nodes[i]
		faulty := node.Fault() != nil
		if s.State == fleet.NodeDown && faulty {
			e.faultyNodes["down"] = append(e.faultyNodes["down"], s.Name)
		}
		// A surge that meets its own host port is the strategy's fault.
		if s.Node.Down() || !node.Desired || node.Has(HostPortWithSurge) {
			continue
		}
		for _, pod := range s.Pods {
			t := &e.old
			if b.survey.History.Current.Runs(pod) {
				t = &e.current
			}
			switch {
			case pod.Terminating:
			case s.Available(pod):
				t.good = append(t.good, s.Node)
			case s.Troubled(pod) || (faulty && node.Has(SetupFailing)):
				if fault := b.nodeFault(s, pod, t == &e.old || fitsElsewhere()); fault != "" {
					e.faultyNodes[fault] = append(e.faultyNodes[fault], s.Name)
				} else {
					t.bad = append(t.bad, s.Node)
				}
			}
		}
	}
	return e
}

// nodeFault says what about a node would make any pod fail there, if anything does.
func (b *builder) nodeFault(s *plan.NodeStatus, pod *cluster.Pod, fitsElsewhere bool) string {
	switch {
	case pod.Unschedulable() && fitsElsewhere:
		return "unable to take the pod"
	case pod.Unschedulable():
		return ""
	case len(s.Node.Pressure) > 0:
		return "under " + string(s.Node.Pressure[0])
	case b.othersFailOn(s.Name):
		return "failing other daemons too"
	default:
		return ""
	}
}

// othersFailOn reports whether most other daemons on a node are in trouble, though they work on most nodes.
func (b *builder) othersFailOn(node string) bool {
	balance := 0
	for _, pod := range b.cluster.capacity.PodsOn(node) {
		if !cluster.IsDaemon(pod) || b.owns(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		if !b.cluster.troubled(pod) {
			balance--
		} else if b.cluster.health[metav1.GetControllerOfNoCopy(pod).UID] > 0 {
			balance += 2
		}
	}
	return balance > 0
}

// templateFitsMostNodes reports whether the template's pod has room on most nodes.
func (b *builder) templateFitsMostNodes() bool {
	demand, balance := capacity.NewDemand(&b.ds.Template.Typed.Spec), 0
	for i, s := range b.survey.Nodes {
		gone := func(pod *corev1.Pod) bool { return b.owns(pod) && (s.Updated || !b.ds.Strategy.Surge) }
		switch node := &b.report.Nodes[i]; {
		case !node.Desired:
		case node.State == fleet.Unschedulable || len(b.cluster.capacity.Shortages(demand, s.Name, gone)) > 0:
			balance--
		default:
			balance++
		}
	}
	return balance >= 0
}

func (b *builder) diagnose() {
	if p := b.report.Policy; p != nil && p.Failure != nil && p.Failure.Reason == v1alpha1.ReasonNodeWentDown {
		// The node is down, but the release may have done it; the policy's failure says so.
		return
	}
	e := b.gatherEvidence()
	d := b.compareRevisions(e)
	var phrases []string
	for _, fault := range slices.Sorted(maps.Keys(e.faultyNodes)) {
		verb := " are "
		if len(e.faultyNodes[fault]) == 1 {
			verb = " is "
		}
		phrases = append(phrases, text.Names(e.faultyNodes[fault], briefNames)+verb+fault)
	}
	switch own := strings.Join(phrases, "; "); {
	case own == "":
	case d == nil:
		d = &Diagnosis{Verdict: BadNode, Message: own}
	default:
		d.Message += "; also, " + own
	}
	switch {
	case d == nil || d.Verdict != BadRelease:
	case b.paced():
		d.Command = b.report.Policy.WayBack
	case len(e.old.good) > 0:
		d.Command = b.undo(b.survey.History.MostRun(b.survey.OutdatedHashes))
	}
	b.report.Diagnosis = d
}

// undo writes the command that returns to a revision, which may be nil. A plain undo goes back just one, and that may be
// another bad one.
func (b *builder) undo(to *revision.Stored) string {
	args := []string{"rollout", "undo", "-n", b.ds.Namespace, "ds/" + b.ds.Name}
	if to != nil {
		args = append(args, fmt.Sprintf("--to-revision=%d", to.Number))
	}
	return kubectl(args...)
}

// compareRevisions compares the template's pods with each other and with the older ones. It is nil when none fails.
func (b *builder) compareRevisions(e evidence) *Diagnosis {
	bad, good, oldBad, oldGood := len(e.current.bad), len(e.current.good), len(e.old.bad), len(e.old.good)
	verdict := func(v Verdict, format string, args ...any) *Diagnosis {
		return &Diagnosis{Verdict: v, Message: fmt.Sprintf(format, args...)}
	}
	nodes := func(n int) string { return text.Count(n, "node") }
	shared := commonLabel(e.current.bad, e.current.good)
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
	case shared.key != "" && slices.ContainsFunc(e.old.good, shared.on):
		return verdict(BadRelease, "the new revision fails on every node with %s=%s, where older pods work", shared.key, shared.value)
	case shared.key != "":
		return verdict(BadNode, "the revision works on %s, and fails only on those with %s=%s", nodes(good), shared.key, shared.value)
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
