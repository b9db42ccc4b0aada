package removal

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
)

// batchSpan is the span within which removals are stored as one batch.
const batchSpan = 30 * time.Second

// maxInGrace bounds the size of a policy's status. The grace of further nodes starts again when the controller does.
const maxInGrace = 100

// Request is what a rollout has decided about the nodes that its target drops.
type Request struct {
	// Held counts them if the rollout waits for their approval, and Approved is set once it has that.
	Held     int
	Approved bool
	// Due is set when their pods are to go now, as the target has passed its last wave. They then count as pending.
	Due bool
	// Restores is set if taking back the pods that a given-up revision has added needs no approval.
	Restores bool
}

// Result is one decision about the removals as a whole.
type Result struct {
	// Removals is to be stored. A node's pod is removed only once a stored status has cleared the node.
	Removals v1alpha1.Removals
	// Report is zero unless removals are held or in their grace.
	Report status.Report
	Wake   time.Time
}

// Plan decides about the removals as a whole.
func (r *Remover) Plan(ds *view.DaemonSet, request Request) (result Result) {
	if r.nodes.Size(inGrace) > 0 {
		result.Report = status.Progressing(v1alpha1.ReasonUpdating, "the pod will be removed from %s once removal.grace (%s) is over",
			r.nodes.Describe(inGrace), ds.Rules.RemovalGrace)
	}
	if ds.Rules.RemovalLimit != nil {
		r.applyLimit(ds, request, &result)
	}
	next := &result.Removals
	if next.Held == 0 && request.Held > 0 {
		next.Held, next.ForTemplate = cluster.Count(request.Held), true
	}
	for name, rec := range r.nodes.All(inGrace) {
		if len(next.InGrace) == maxInGrace {
			break
		}
		next.InGrace = append(next.InGrace, v1alpha1.IneligibleNode{Node: name, Since: metav1.NewMicroTime(rec.ineligibleSince)})
	}
	return result
}

// applyLimit clears the pending removals, unless together with the recent ones they are past the limit. Then all are held,
// until a person approves them or their nodes are eligible again.
func (r *Remover) applyLimit(ds *view.DaemonSet, request Request, result *Result) {
	next := &result.Removals
	next.Held, next.Approved = r.held(), r.stored.Approved
	if next.Recent = r.recent(ds.Now); len(next.Recent) > 0 {
		result.Wake = next.Recent[0].Time.Add(policy.RemovalWindow)
	}

	pending := removable | inGrace
	if request.Due {
		if pending |= excluded; request.Approved {
			next.Held, next.Approved = 0, cluster.Count(r.nodes.Size(pending))
		}
	}
	due, allowed := r.nodes.Size(removable), 0
	switch {
	case r.nodes.Size(pending) == 0:
		next.Held, next.Approved = 0, 0
	case request.Restores && r.nodes.Size(rolledBack) == r.nodes.Size(pending):
		allowed, next.Held = due, 0
	case next.Approved > 0:
		allowed = min(due, int(next.Approved))
		next.Approved -= cluster.Count(allowed)
	case next.Held > 0 || (r.nodes.Size(pending&^inGrace) > 0 && r.overLimit(ds, pending)):
		next.Held = cluster.Count(r.nodes.Size(pending))
		result.Report = r.heldReport(ds, pending)
	case due > 0:
		allowed, next.Recent = due, withBatch(next.Recent, due, ds.Now)
	}
	next.Cleared = r.clear(allowed)
}

// held returns how many removals the stored status holds for the limit itself, and not for a rollout that waits.
func (r *Remover) held() int32 {
	if r.stored.ForTemplate {
		return 0
	}
	return r.stored.Held
}

// AllowsCompletion reports whether the target may become stable, as far as the nodes that it excludes are concerned.
// While their removal would be held it may not, so that undoing a mistaken selector is still a rollback.
func (r *Remover) AllowsCompletion(ds *view.DaemonSet) bool {
	if ds.Rules.RemovalLimit == nil || r.nodes.Size(excluded) == 0 || r.stored.Approved > 0 {
		return true
	}
	return r.held() == 0 && !r.overLimit(ds, removable|inGrace|excluded)
}

// recent returns a copy of the batches that still count against the limit, oldest first.
func (r *Remover) recent(now time.Time) []v1alpha1.RemovalBatch {
	return slices.DeleteFunc(slices.Clone(r.stored.Recent), func(b v1alpha1.RemovalBatch) bool { return now.Sub(b.Time.Time) >= policy.RemovalWindow })
}

// overLimit reports whether the recent and the pending removals together are too many. Nodes in their grace count, or a
// mistake that spreads over a few seconds would get the first ones through.
func (r *Remover) overLimit(ds *view.DaemonSet, pending set) bool {
	recent := 0
	for _, b := range r.recent(ds.Now) {
		recent += int(b.Count)
	}
	limit := ds.Rules.RemovalLimit.Of(r.nodes.Size(populated) + max(0, recent-len(r.cleared)))
	return recent+r.nodes.Size(pending) > limit
}

// clear returns the cleared nodes with the first n removable ones added, and without those that have no pod to lose any more.
func (r *Remover) clear(n int) v1alpha1.NameSet {
	kept := slices.DeleteFunc(r.cleared.UnsortedList(), func(name string) bool {
		rec, in := r.nodes.Get(name)
		return in&populated == 0 || rec.node.Goal.KeepsPod
	})
	if n == 0 && len(kept) == len(r.cleared) {
		return r.stored.Cleared
	}
	return v1alpha1.NewNameSet(append(kept, r.nodes.All(removable).FirstNames(n)...)...)
}

func withBatch(recent []v1alpha1.RemovalBatch, n int, now time.Time) []v1alpha1.RemovalBatch {
	added := v1alpha1.RemovalBatch{Time: metav1.NewMicroTime(now), Count: cluster.Count(n)}
	if last := len(recent) - 1; last >= 0 && recent[last].Time.Truncate(batchSpan).Equal(now.Truncate(batchSpan)) {
		added.Count += recent[last].Count
		recent = recent[:last]
	}
	return append(recent, added)
}

func (r *Remover) heldReport(ds *view.DaemonSet, pending set) status.Report {
	example := r.nodes.All(pending).First().node
	verdict := example.Goal.Verdict
	if example.Goal.KeepsPod {
		verdict = example.Verdict
	}
	return status.Waiting(v1alpha1.ReasonRemovalsHeld,
		"removing the pod from %s would pass removal.limit (%s): on %s, %s; if that is meant, run %s",
		r.nodes.Describe(pending), ds.Rules.RemovalLimit, example.Name, verdict, ds.Commands().Hint("promote", "--removals"))
}
