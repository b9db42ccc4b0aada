// Package guard is the planner's part for the ValidatingAdmissionPolicy that keeps the stock controller from deleting a
// DaemonSet's pods. It finds out whether that works (this file), marks the pods for it (marks.go), and leaves to the stock
// controller what that would do anyway (stock.go).
package guard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

type set uint64

const (
	// populated nodes have a live pod, on which the guard can be tried.
	populated set = 1 << iota
	// unmarked nodes have a live pod that is to be marked, and annotated ones a live pod with the annotation, whatever its value.
	unmarked
	annotated
	// lifted nodes are up, and have a pod that a person has left to the stock controller, which is going to replace or remove it.
	lifted
	// unknownCreator nodes have a pod that the stock controller created as a user whom the guard does not name.
	unknownCreator
	// leftToStock nodes have an action due that is not taken, because of what the stock controller would do.
	leftToStock
)

// Guard tracks the guard of one DaemonSet.
type Guard struct {
	// stockUsers are those that the guard names. With none, it is neither tried nor are pods marked.
	stockUsers []string
	schedule   *Schedule
	nodes      index.Index[set, *record]
	// trial is the latest dry run that told whether the guard works or, before there is any, one that could not.
	trial check.Result
	// workedAt is when one last passed.
	workedAt time.Time
	// inconclusive counts the dry runs in a row that could not.
	inconclusive int
	// doubtedAt is when there was last a reason to try the guard again at once, and missedAt when the webhook missed a pod.
	doubtedAt, missedAt time.Time
	// webhookReached is what the latest dry run or pod has shown, and webhookMissing is set if a dry run has shown the opposite.
	webhookReached, webhookMissing bool
	marks                          marks
}

type record struct {
	node *view.Node
	// vacantSince is when the node was first seen to lack a pod that the stock controller is about to create.
	vacantSince time.Time
	// liftedUntil is when to stop waiting for the replacement of a pod that was left to the stock controller.
	liftedUntil time.Time
	// resisted is set if the node has a marked pod that the stock controller wants to delete, and rollcall does not.
	resisted bool
}

// New returns a guard that knows of no node. Without stockUsers it takes the mode as it is given, and the webhook to work.
func New(stockUsers []string, schedule *Schedule) *Guard {
	return &Guard{stockUsers: stockUsers, schedule: schedule, webhookReached: len(stockUsers) == 0}
}

// firstTrials is how many dry runs may be inconclusive, as when their pod has just gone, before the guard counts as missing.
const firstTrials = 3

// Checked takes the result of a check, and ignores those that are not the guard's.
func (g *Guard) Checked(request check.Request, result check.Result, now time.Time) {
	switch {
	case request.Kind == check.WebhookReached && result.State != check.Unknown:
		g.webhookReached, g.webhookMissing = result.State == check.Pass, result.State == check.Fail
	case request.Kind != check.Guard:
	case result.State != check.Unknown:
		if result.State == check.Pass {
			g.workedAt = now
		} else if g.trial.State == check.Pass {
			g.schedule.lost(g.workedAt, now)
		}
		g.trial, g.inconclusive = result, 0
	case g.inconclusive < firstTrials:
		g.inconclusive, g.doubtedAt = g.inconclusive+1, now
	case !g.tried():
		g.trial = result
	}
}

func (g *Guard) tried() bool { return g.trial.State == check.Pass || g.trial.State == check.Fail }

// Works reports whether the guard works, as far as anyone has found out. Stored is what was last known.
func (g *Guard) Works(stored bool) bool {
	if len(g.stockUsers) == 0 || g.nodes.Size(unknownCreator) > 0 {
		return false
	}
	return g.trial.State == check.Pass || (stored && !g.tried())
}

// WebhookReached reports whether the API server is known to call the pod webhook.
func (g *Guard) WebhookReached() bool { return g.webhookReached }

// replacementTime is longer than a pod usually takes to end and be replaced.
const replacementTime = time.Minute

// Assess files a node, and returns its due work without what is left to the stock controller.
func (g *Guard) Assess(n *view.Node, holdsSlot bool, due work.List) work.List {
	ds := n.DaemonSet
	if len(g.stockUsers) == 0 && !ds.Guarded() {
		return due
	}
	earlier, was := g.nodes.Get(n.Name)
	next, in := &record{node: n}, set(0)
	for _, pod := range n.Live() {
		in |= g.setsOf(n, pod)
		next.resisted = next.resisted || (pod.Mark == cluster.Marked && n.Node != nil && stockWouldDelete(n, pod) && !holdsSlot)
	}
	if was&lifted != 0 && in&populated == 0 && n.Verdict.WithoutPolicy() == placement.Run && !n.Node.Down() {
		// The stock controller has yet to make the replacement.
		if next.liftedUntil = cmp.Or(earlier.liftedUntil, ds.Now.Add(replacementTime)); next.liftedUntil.After(ds.Now) {
			in |= lifted
			due.WakeAt(next.liftedUntil)
		}
	}
	if ds.Guarded() && n.Node != nil {
		var left bool
		if due, left = withoutStockActions(n, holdsSlot, due, earlier, next); left {
			in |= leftToStock
		}
	}
	if earlier != nil && earlier.resisted && in&populated == 0 && ds.Rules.Paced() {
		g.doubtedAt = ds.Now
	}
	if g.marks.complete && ds.Guarded() && in&unmarked != 0 && was&unmarked == 0 {
		g.missedAt, g.webhookReached = ds.Now, false
	}
	g.nodes.Put(index.Key{Name: n.Name}, in, next)
	return due
}

func (g *Guard) setsOf(n *view.Node, pod *cluster.Pod) set {
	in := populated
	switch {
	case pod.Mark == cluster.Unmarked:
		in |= unmarked
	case pod.Mark == cluster.Marked:
		in |= annotated
	case isLifted(n, pod):
		if in |= annotated; !n.Node.Down() {
			in |= lifted
		}
	default:
		in |= annotated | unmarked
	}
	if g.hasUnknownCreator(pod) {
		in |= unknownCreator
	}
	return in
}

func (g *Guard) hasUnknownCreator(pod *cluster.Pod) bool {
	return pod.UnknownCreator != "" && !slices.Contains(g.stockUsers, pod.UnknownCreator)
}

// isLifted reports whether a person's lifting of the guard is still to be respected. Once the stock controller has no reason
// to delete the pod, it is marked again.
func isLifted(n *view.Node, pod *cluster.Pod) bool {
	return pod.Mark == cluster.Lifted && n.Node != nil && stockWouldDelete(n, pod)
}

// Remove forgets a node.
func (g *Guard) Remove(node string) { g.nodes.Delete(node) }

// Result is one decision about the guard.
type Result struct {
	// Undecided is set until the first dry run has come back. Nothing else may be decided meanwhile.
	Undecided bool
	// Guarded is for the memory, and Condition for the status; it is nil if there is to be none.
	Guarded   bool
	Condition *metav1.Condition
	// StandBy is not zero while the stock controller has been told to take over. The planner then leaves the pods alone.
	StandBy status.Report
	// Limits say what the policy asks for in vain.
	Limits []string
	Work   work.List
}

// Plan decides about the guard as a whole. WasProved is set if the stored status has the condition Guarded.
func (g *Guard) Plan(ds *view.DaemonSet, wasProved bool) (result Result) {
	result.Guarded = ds.Guarded() && ds.Rules.NeedsGuard
	if len(g.stockUsers) == 0 {
		return result
	}
	if !ds.Rules.NeedsGuard {
		g.trial = check.Result{}
		result.Work = g.unmark(ds.Now)
		return result
	}
	if first := g.nodes.All(populated).First(); first != nil {
		request := check.Request{Kind: check.Guard, Revision: ds.History.Current, Pod: first.node.Live()[0].Name}
		need := check.Need{Request: request, NotBefore: g.schedule.notBefore(g.doubtedAt, ds.Now)}
		if counts := ds.Fleet.Counts(); g.trial.State == check.Pass && g.inconclusive == 0 && counts.Updated == counts.Desired && counts.Misscheduled == 0 {
			need.Every = g.schedule.interval(ds.UID, ds.Now)
		}
		result.Work.Needs = []check.Need{need}
		result.Undecided = !ds.Guarded() && g.trial.State == check.Pending
	}
	if result.Guarded {
		g.planGuarded(ds, wasProved, &result)
	}
	result.Condition = g.condition(ds, wasProved)
	return result
}

func (g *Guard) planGuarded(ds *view.DaemonSet, wasProved bool, result *Result) {
	g.marks.complete = g.marks.complete || wasProved || g.nodes.Size(unmarked) == 0
	result.Work.Add(g.mark(ds))
	if g.nodes.Size(lifted) > 0 {
		result.Guarded, result.StandBy = false, status.Waiting(v1alpha1.ReasonGuardLifted, "%s", g.liftedMessage(ds))
		return
	}
	if counts := ds.Fleet.Counts(); counts.Updated < counts.Desired || g.nodes.Size(leftToStock) > 0 || ds.Rules.ChangesEligibility() {
		request := check.Request{Kind: check.WebhookReached, Revision: ds.History.Current}
		result.Work.Needs = append(result.Work.Needs, check.Need{Request: request, NotBefore: g.missedAt})
		if g.webhookMissing {
			result.Limits = []string{"the API server does not reach the pod webhook, so the stock controller gives the template to nodes that lack a pod"}
		}
	}
}

func (g *Guard) liftedMessage(ds *view.DaemonSet) string {
	return fmt.Sprintf("the guard is lifted on %s, so rollcall stands by until the stock controller has dealt with those pods; that keeps to the "+
		"DaemonSet's own budget, which nodes that are down use up, so if it stalls, delete the pods or restore the guard with `%s`",
		g.nodes.Describe(lifted), removeAnnotation(ds, cluster.GuardAnnotation))
}

func removeAnnotation(ds *view.DaemonSet, key string) string {
	return fmt.Sprintf("kubectl annotate pods -n %s -l %s %s-", ds.Namespace, text.ShellWord(ds.MarkValue()), key)
}

// Marking is the message of the condition Guarded while nothing is wrong, and the pods are yet to be marked.
const Marking = "the pods are being annotated"

func (g *Guard) condition(ds *view.DaemonSet, wasProved bool) *metav1.Condition {
	not := func(reason v1alpha1.Reason, message string) *metav1.Condition {
		return &metav1.Condition{Type: v1alpha1.ConditionGuarded, Status: metav1.ConditionFalse, Reason: string(reason), Message: status.Clip(message)}
	}
	switch {
	case g.nodes.Size(unknownCreator) > 0:
		live := g.nodes.All(unknownCreator).First().node.Live()
		return not(v1alpha1.ReasonStockUserDiffers, fmt.Sprintf("the stock controller acts as %q, whom the guard does not name; if no other controller "+
			"does, add that user to the chart's guard.stockUsers; if that is no longer so, run `%s`",
			live[slices.IndexFunc(live, g.hasUnknownCreator)].UnknownCreator, removeAnnotation(ds, cluster.CreatorAnnotation)))
	case g.trial.StockUserDiffers:
		return not(v1alpha1.ReasonStockUserDiffers, g.trial.Detail)
	case g.trial.State == check.Pending && (!ds.Guarded() || (!wasProved && (ds.Installing || g.nodes.Size(populated) == 0))):
		return not(v1alpha1.ReasonNoPods, "the DaemonSet has no pod on which to try the guard")
	case !ds.Guarded():
		return not(v1alpha1.ReasonGuardMissing, g.trial.Detail)
	case g.nodes.Size(lifted) > 0:
		return not(v1alpha1.ReasonGuardLifted, g.liftedMessage(ds))
	case g.nodes.Size(unmarked) > 0 && g.marks.refusal != "":
		return not(v1alpha1.ReasonPodsUnmarked, "the pod on "+g.nodes.Describe(unmarked)+" cannot be annotated: "+g.marks.refusal)
	case !g.marks.complete:
		return not(v1alpha1.ReasonPodsUnmarked, Marking)
	default:
		return &metav1.Condition{
			Type: v1alpha1.ConditionGuarded, Status: metav1.ConditionTrue, Reason: string(v1alpha1.ReasonGuardProved),
			Message: "the API server refuses the stock controller's deletions of the pods",
		}
	}
}
