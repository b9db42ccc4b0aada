package harm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/text"
)

// Verdict is what the evidence amounts to.
type Verdict uint8

// The values of Verdict.
const (
	None Verdict = iota
	// Suspected harm has the wave wait.
	Suspected
	// Clear harm fails the release.
	Clear
)

// Evidence is what the other pods show of a release. Its exported fields name no pod, workload or namespace.
type Evidence struct {
	Verdict Verdict
	// Summary is a clause with the counts.
	Summary string
	// Nodes are the first few on which pods suffer, and Workloads the first few that those are of.
	Nodes     []string
	Workloads []v1alpha1.HarmedWorkload

	// suspects and zones are those of all the pods that suffer, and lasts is set once one does so beside a settled daemon.
	suspects sets.Set[workload.Revision]
	zones    sets.Set[string]
	lasts    bool
	// open is set while some pod's trouble has followed its node's update, whatever that shows.
	open bool
	past pastTroubles
	wake time.Time
	cost int
}

// These bound the size of a policy's status.
const (
	maxWorkloads     = 5
	maxNodes         = 10
	maxWorkloadNodes = 3
)

// evidence counts the pods of the groups that are blamed.
func (w *weighing) evidence() Evidence {
	e := Evidence{Verdict: w.verdict, suspects: sets.New[workload.Revision](), zones: sets.New[string]()}
	if w.verdict == None {
		return e
	}
	nodes := sets.New[string]()
	for group := range w.blamed {
		harmed := w.samples[group].harmed(brief)
		if len(harmed) == 0 {
			continue
		}
		var sum trouble
		var names []string
		for _, site := range harmed {
			sum, names = sum.with(site.trouble), append(names, site.node)
			e.zones.Insert(site.zone)
		}
		slices.Sort(names)
		nodes.Insert(names...)
		e.suspects.Insert(group.Revision)
		e.lasts = e.lasts || sum.settled
		counts := v1alpha1.HarmedWorkload{
			ID: sum.id.String(), Unready: cluster.Count(sum.unready), NotStarted: cluster.Count(sum.notStarted),
			NodeCount: cluster.Count(len(names)), Nodes: names[:min(len(names), maxWorkloadNodes)],
		}
		for name, share := range w.pods.Of(group) {
			if _, updated := w.updates[name]; !updated && w.node(name) != nil {
				counts.Elsewhere += share.Pods
				counts.SufferingElsewhere += cluster.Count(w.troubles[group][name].pods())
			}
		}
		e.Workloads = append(e.Workloads, counts)
	}
	slices.SortFunc(e.Workloads, func(a, b v1alpha1.HarmedWorkload) int {
		return cmp.Or(cmp.Compare(b.NodeCount, a.NodeCount), cmp.Compare(a.ID, b.ID))
	})
	e.Nodes = sets.List(nodes)
	e.Summary = summarize(e.Workloads, e.Nodes)
	e.Workloads, e.Nodes = e.Workloads[:min(len(e.Workloads), maxWorkloads)], e.Nodes[:min(len(e.Nodes), maxNodes)]
	return e
}

func summarize(workloads []v1alpha1.HarmedWorkload, nodes []string) string {
	var sum v1alpha1.HarmedWorkload
	for _, w := range workloads {
		sum.Unready, sum.NotStarted = sum.Unready+w.Unready, sum.NotStarted+w.NotStarted
		sum.Elsewhere, sum.SufferingElsewhere = sum.Elsewhere+w.Elsewhere, sum.SufferingElsewhere+w.SufferingElsewhere
	}
	sum.Nodes, sum.NodeCount = nodes, cluster.Count(len(nodes))
	return "in " + text.Count(len(workloads), "other workload") + ", " + Describe(sum)
}

// Describe puts a workload's counts in a clause.
func Describe(w v1alpha1.HarmedWorkload) string {
	var what []string
	if w.Unready > 0 {
		what = append(what, text.Count(int(w.Unready), "pod")+" stopped being Ready")
	}
	if w.NotStarted > 0 {
		what = append(what, text.Count(int(w.NotStarted), "new pod")+" did not start")
	}
	against := "with no pod elsewhere to compare"
	if w.Elsewhere > 0 {
		against = fmt.Sprintf("against %d of %d elsewhere", w.SufferingElsewhere, w.Elsewhere)
	}
	return strings.Join(what, " and ") + " after the update of " + text.FirstFew(slices.Values(w.Nodes), int(w.NodeCount)) + ", " + against
}
