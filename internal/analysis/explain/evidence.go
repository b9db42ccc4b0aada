package explain

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/plan"
)

// podResults are the nodes on which pods work and fail, leaving out failures that are explained already.
type podResults struct {
	good, bad []*corev1.Node
	// oldestBad is when the first of the failing pods was created.
	oldestBad time.Time
	// suspects are the bad nodes that may themselves be why: the reason names no other cause.
	suspects []*corev1.Node
}

// evidence is what a diagnosis rests on.
type evidence struct {
	// current is about the pods of the template, and old about those of all older revisions.
	current, old podResults
	// faultyNodes are the nodes with a fault of their own, by that fault.
	faultyNodes map[string][]string
}

const failsOthers = "failing other daemons too"

// ownCauses are the faults whose reasons name a cause that is neither the node nor the release.
var ownCauses = []Code{HostPortWithSurge, RunsNoDaemons, SchedulingGated, KeepsBeingEvicted}

func (b *builder) gatherEvidence() evidence {
	e := evidence{faultyNodes: map[string][]string{}}
	fitsElsewhere := sync.OnceValue(b.templateFitsMostNodes)
	for i := range b.survey.Nodes {
		s, node := &b.survey.Nodes[i], &b.report.Nodes[i]
		if s.State == fleet.NodeDown && node.Fault() != nil {
			e.faultyNodes["down"] = append(e.faultyNodes["down"], s.Name)
		}
		if s.Node.Down() || !node.Desired || slices.ContainsFunc(ownCauses, node.Has) || slices.ContainsFunc(node.Reasons, func(r Reason) bool { return r.blame == admission }) {
			continue
		}
		for _, pod := range s.Pods {
			results := &e.old
			if b.survey.History.Current.Runs(pod) {
				results = &e.current
			}
			switch {
			case pod.Terminating:
			case b.fails(s, node, pod):
				b.addFailure(&e, results, i, pod, results == &e.old || fitsElsewhere())
			case s.Available(pod):
				results.good = append(results.good, b.cluster.nodes[s.Name])
			}
		}
	}
	return e
}

// fails reports whether one of a node's pods does not work, or does so only between its restarts.
func (b *builder) fails(s *plan.NodeStatus, node *Node, pod *cluster.Pod) bool {
	switch {
	case node.Fault() == nil:
		return false
	case s.Troubled(pod) || (!s.Available(pod) && node.Has(SetupFailing)):
		return true
	default:
		return slices.ContainsFunc(b.restartReasons(b.cluster.podObject(pod), s.Name), func(r Reason) bool { return r.Severity == Fault })
	}
}

// addFailure counts a failing pod against its node, against its revision, or against neither.
func (b *builder) addFailure(e *evidence, results *podResults, i int, pod *cluster.Pod, fitsElsewhere bool) {
	s, node, fault := &b.survey.Nodes[i], &b.report.Nodes[i], ""
	switch {
	case pod.Unschedulable() && fitsElsewhere && node.Has(InsufficientResource):
		fault = "unable to take the pod"
	case pod.Unschedulable() && (fitsElsewhere || node.Has(Orphaned)):
		// Another pod has its port, or only the scheduler knows why.
		return
	case pod.Unschedulable():
	case node.Fault().blame == stated && !node.Has(Code(cluster.Evicted)):
	case len(s.Node.Pressure) > 0:
		fault = "under " + string(s.Node.Pressure[0])
	case b.othersFailOn(s.Name):
		fault = failsOthers
	}
	if fault != "" {
		e.faultyNodes[fault] = append(e.faultyNodes[fault], s.Name)
		return
	}
	results.bad = append(results.bad, b.cluster.nodes[s.Name])
	if node.Fault().blame != stated {
		results.suspects = append(results.suspects, b.cluster.nodes[s.Name])
	}
	if results.oldestBad.IsZero() || pod.Created.Before(results.oldestBad) {
		results.oldestBad = pod.Created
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
