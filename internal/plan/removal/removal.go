// Package removal takes pods off the nodes that must have none, within the policy's removal.grace and removal.limit. It
// is the only writer of status.removals.
package removal

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

type set uint64

// A node is in at most one of the first three sets, and then in populated too.
const (
	// removable nodes are ineligible and past their grace, and wait for removal.limit to clear them.
	removable set = 1 << iota
	// inGrace nodes are ineligible, and keep their pod for removal.grace.
	inGrace
	// excluded nodes keep their pod only until the target becomes stable.
	excluded
	// populated nodes have a live pod. A removal.limit in percent is a share of these.
	populated
	// rolledBack nodes are removable or inGrace, and have their pod only because of a revision that was given up.
	rolledBack
)

// Remover removes the pods of one DaemonSet. Its zero value is ready for use.
type Remover struct {
	nodes  index.Index[set, record]
	stored v1alpha1.Removals
	// cleared is stored.Cleared, unpacked.
	cleared sets.Set[string]
}

type record struct {
	node *view.Node
	// ineligibleSince is when the node of that UID was first seen to be ineligible.
	ineligibleSince time.Time
	uid             types.UID
}

// Load takes what the policy's status has stored, and returns the nodes that must be assessed again for it.
func (r *Remover) Load(stored v1alpha1.Removals) sets.Set[string] {
	before := r.cleared
	r.stored, r.cleared = stored, policy.Names(stored.Cleared)
	return before.SymmetricDifference(r.cleared)
}

// Assess returns the removals that are due on a node.
func (r *Remover) Assess(n *view.Node) (due work.List) {
	if n.Node == nil {
		r.Remove(n.Name)
		return due
	}
	next, in, live := record{node: n, uid: n.Node.UID}, populated, n.Live()
	forUnreadiness := false
	switch ds := n.DaemonSet; {
	case len(live) == 0:
		in = 0
	case n.Goal.KeepsPod && n.Verdict.Outcome == placement.Remove:
		in |= excluded
	case n.Goal.KeepsPod || r.cleared.Has(n.Name):
	case n.Node.Leaving && ds.Rules.RemovalLimit != nil && ds.Rules.RemovalLimit.IsDefault():
		// Whoever scales the node down has taken the pod off it on purpose.
	case rollsBack(n) && !live[0].Ready:
		// A working pod has its grace, even if only a failed revision brought it.
		forUnreadiness = true
	default:
		next.ineligibleSince = cmp.Or(r.ineligibleSince(n), ds.Now)
		if end := next.ineligibleSince.Add(ds.Rules.RemovalGrace); end.After(ds.Now) {
			in |= inGrace
			due.WakeAt(end)
		} else if ds.Rules.RemovalLimit != nil {
			in |= removable
		}
		if rollsBack(n) && in != populated {
			in |= rolledBack
		}
	}
	r.nodes.Put(index.Key{Name: n.Name}, in, next)
	if n.Goal.KeepsPod {
		return due
	}
	for _, action := range deletions(n, in&(inGrace|removable) != 0) {
		if forUnreadiness {
			action = action.UnlessReadyByNow()
		}
		due.Actions = append(due.Actions, action)
	}
	return due
}

// ineligibleSince returns when a node's grace began; zero if it has not.
func (r *Remover) ineligibleSince(n *view.Node) time.Time {
	earlier, _ := r.nodes.Get(n.Name)
	if earlier.uid == n.Node.UID {
		return earlier.ineligibleSince
	}
	i := slices.IndexFunc(r.stored.InGrace, func(stored v1alpha1.IneligibleNode) bool { return stored.Node == n.Name })
	if earlier.node != nil || i < 0 {
		return time.Time{}
	}
	return r.stored.InGrace[i].Since.Time
}

// Pending reports whether any pod waits to be removed.
func (r *Remover) Pending() bool { return r.nodes.Size(removable|inGrace) > 0 }

// Remove forgets a node.
func (r *Remover) Remove(node string) { r.nodes.Delete(node) }

// rollsBack reports whether a node has its pod only because a failed target admits it, or a release that was reverted did.
func rollsBack(n *view.Node) bool {
	rollout := &n.DaemonSet.Rollout
	if rollout.State == view.Settled {
		return !rollout.RevertedAt.IsZero() && n.Pod() != nil && rollout.GivenUp(n.Pod())
	}
	// A first install that is taken back may have pods of several failed templates.
	return rollout.State == view.RollingBack && n.Verdict.Outcome == placement.Run && (n.Updated || rollout.Installing())
}

// deletions returns those of an ineligible node's pods. While the node is held, only finished ones go.
func deletions(n *view.Node, held bool) (actions []work.Action) {
	reasons := n.Goal.Verdict.Deciding()
	cause := work.RemovalCause(reasons[0].Code)
	if rollsBack(n) {
		cause = work.CauseRollback
	}
	for _, pod := range n.Pods {
		if !pod.Terminating && (!held || pod.Finished()) {
			action := n.Delete(pod, cause, n.Goal.Verdict.String())
			action.Reasons = reasons
			actions = append(actions, action)
		}
	}
	return actions
}

// FirstWithPod returns the first node that has a live pod, or nil.
func (r *Remover) FirstWithPod() *view.Node { return r.nodes.All(populated).First().node }

// Wait returns why a node keeps a pod that is to be removed; nil if it does not.
func (r *Remover) Wait(n *view.Node) *work.Wait {
	held := removable
	if r.stored.Held > 0 {
		if held |= inGrace; n.DaemonSet.Rollout.State == view.Advancing {
			held |= excluded
		}
	}
	switch _, in := r.nodes.Get(n.Name); {
	case in&held != 0:
		return &work.Wait{Code: work.WaitRemovalHeld, Message: "the pod stays, as removing it would pass the policy's removal.limit"}
	case in&inGrace != 0:
		return &work.Wait{Code: work.WaitRemovalGrace, Message: "the pod stays for the policy's removal.grace of " + n.DaemonSet.Rules.RemovalGrace.String()}
	default:
		return nil
	}
}
