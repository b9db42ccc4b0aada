package ledger

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/work"
)

// podRevision is a ControllerRevision as it was at one resource version. An undo gives a revision a new number.
type podRevision struct {
	hash    string
	number  int64
	version string
	// template is decoded on first use.
	template func() (*cluster.Template, error)
}

func newPodRevision(stored *revision.Stored) *podRevision {
	return &podRevision{hash: stored.Hash(), number: stored.Number, version: stored.ResourceVersion, template: sync.OnceValues(stored.Template)}
}

// spec returns nil if the revision is nil or cannot be read.
func (r *podRevision) spec() *corev1.PodSpec {
	if r == nil {
		return nil
	}
	template, err := r.template()
	if err != nil {
		return nil
	}
	return &template.Typed.Spec
}

// revisionsAt returns the revision with a hash, and the newest revision, as they were at a resource version. Either may
// be nil. Every controller stores a revision before it deletes a pod for it, so a later revision explains nothing.
func revisionsAt(revisions []*podRevision, hash, version string) (own, target *podRevision) {
	for _, r := range revisions {
		if cluster.Precedes(version, r.version) {
			continue
		}
		if r.hash == hash {
			own = r
		}
		if target == nil || r.number > target.number {
			target = r
		}
	}
	return own, target
}

// rules returns the rules that the DaemonSet's controller followed.
func (c *classifier) rules() *policy.Effective {
	mode := policy.Replace
	if c.guarded {
		mode = policy.Guarded
	} else if c.stock {
		mode = policy.Companion
	}
	return policy.Resolve(cmp.Or(c.ds, &cluster.DaemonSet{}), c.policy, mode)
}

// outdated applies if a rollout was due to replace the pod.
func (c *classifier) outdated() finding {
	strategy := c.ds.Strategy
	switch {
	case c.rules().Paced():
		return c.paced()
	case strategy.OnDelete || (c.policy != nil && policy.ReasonOf(&c.policy.Status) == v1alpha1.ReasonHeldBack):
		return finding{}
	case c.guarded && c.policy == nil:
		// With no policy, pods are guarded only so that they are held back.
		return finding{}
	case c.own == nil:
		return unknown("the pod's revision is not known, so it may or may not have been outdated")
	case c.own.hash == c.target.hash:
		return finding{}
	case c.pod.Ready && strategy.Surge && len(c.peers) == 0:
		// A surging controller would have started the new pod first.
		return finding{}
	case c.pod.Ready && !strategy.Surge && c.desired > 0 && c.unavailable >= max(1, cluster.Scale(strategy.Budget, c.desired)):
		return unknown("the pod was outdated, but the rollout had no room to replace it: a client may have deleted it")
	default:
		return c.replacedBy(work.CauseRollout, c.target.hash)
	}
}

// paced applies to a policy's rollout, in which only rollcall deletes pods. The node's next pod, or else its slot,
// shows which revision the node was to get.
func (c *classifier) paced() finding {
	memory, next := &c.policy.Status.Memory, c.pod.Hash()
	if c.ds.Strategy.Surge && len(c.peers) > 0 {
		next = c.peers[0].Hash()
	} else if c.replacement != nil {
		next = c.replacement.Hash()
	} else if i := slices.IndexFunc(memory.Slots, func(slot v1alpha1.Slot) bool { return slot.Node == c.pod.Node }); i >= 0 {
		next = memory.Slots[i].Revision
	}
	// The status may be later than the deletion, so its target says nothing about the pod. A failure does.
	revisions := policy.Revisions{Stable: &revision.Revision{Hash: memory.StableRevision}, Abandoned: slices.Clone(memory.AbandonedRevisions)}
	for _, failure := range memory.FailedRevisions {
		revisions.Abandoned = append(revisions.Abandoned, failure.Revision)
	}
	if memory.Reversion != nil {
		// A revision stops being listed as abandoned once its last pod is gone.
		revisions.Abandoned = append(revisions.Abandoned, memory.Reversion.From)
	}
	switch {
	case !c.byEarlierRollcall() || next == c.pod.Hash():
		return finding{}
	case revisions.IsRollback(c.pod.Pod, next):
		return c.replacedBy(work.CauseRollback, next)
	case c.own != nil && next == c.target.hash:
		return c.replacedBy(work.CauseRollout, next)
	default:
		return finding{}
	}
}

func (c *classifier) replacedBy(cause work.Cause, hash string) finding {
	return finding{cause: cause, detail: "revision " + hash + " replaces " + c.pod.Hash(), newRevision: hash}
}
