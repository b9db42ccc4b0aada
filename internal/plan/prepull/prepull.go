// Package prepull has a node pull the target's images before it gets a slot, so that a name which is mistyped costs no pod. It comes
// before the slot since a slot already makes the target the node's goal, and holds up other nodes and DaemonSets.
//
// What has been pulled is not stored. A new process takes over the pods that exist, and has other nodes pull again, which is quick.
package prepull

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/helper"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// retryPause is the least time between two pods of one pull, as when the kubelet rejects each.
const retryPause = 30 * time.Second

// Tracker follows the pulls for one DaemonSet.
type Tracker struct {
	pods *helper.Pods
	// target is what the rest is about, and state the rollout's.
	target *revision.Revision
	state  view.State
	pulls  map[string]*pull
	// pullsMore caches Revision.PullsMoreThan, by hash.
	pullsMore map[string]bool
	// pulled is set once any node has the images, and erred once any has met an error. Skipped says why a pull was skipped, on the first such node by name.
	pulled, erred bool
	skipped       string
	// crowded are the nodes that hold a slot, and whose new pod a quota has refused.
	crowded sets.Set[string]
}

type progress uint8

const (
	underWay progress = iota
	// done lets the node be updated: it has the images, or its pull was skipped.
	done
	// failed pulls are still tried, in case the release goes on without their node.
	failed
)

type pull struct {
	node     types.UID
	progress progress
	began    time.Time
	// seen is set once there has been a pod.
	seen bool
	// err is the first error, and errSince its time. The kubelet words one error in several ways.
	err      *cluster.PullError
	errSince time.Time
}

// New returns a tracker that knows of no pull.
func New(pods *helper.Pods) *Tracker {
	return &Tracker{pods: pods, pulls: map[string]*pull{}, pullsMore: map[string]bool{}, crowded: sets.New[string]()}
}

// Update drops what was about another target, or another attempt at it. It comes before the nodes are assessed.
func (t *Tracker) Update(ds *view.DaemonSet) {
	r := &ds.Rollout
	// Nodes that were passed over catch up once the target is stable.
	if completed := t.state == view.Advancing && r.State == view.Settled; !t.target.Equal(r.Target) || (t.state != r.State && !completed) {
		clear(t.pulls)
		clear(t.pullsMore)
		t.pulled, t.erred, t.skipped = false, false, ""
	}
	t.target, t.state = r.Target, r.State
}

func active(ds *view.DaemonSet) bool {
	state := ds.Rollout.State
	return (state == view.Advancing || state == view.Settled) && ds.Rules.FollowsRollout() && ds.Rules.Rollout.PrePull != v1alpha1.PrePullNever
}

// lacksImages reports whether a node is up, is yet to get the target by a slot, and may not have its images. A rollback waits for no pull.
func (t *Tracker) lacksImages(n *view.Node) bool {
	ds, live := n.DaemonSet, n.Live()
	if n.Node == nil || n.Node.Down() || n.Node.Leaving || len(live) == 0 || slices.ContainsFunc(live, ds.Rollout.Target.Runs) {
		return false
	}
	if ds.Rollout.State == view.Settled && ds.Rollout.GivenUp(live[0]) {
		return false
	}
	hash := live[0].Hash()
	more, known := t.pullsMore[hash]
	if !known {
		more = ds.Rollout.Target.PullsMoreThan(ds.History.Find(hash))
		t.pullsMore[hash] = more
	}
	return more
}

// Assess follows a node's pull, if it has one, and reports whether that has failed.
func (t *Tracker) Assess(n *view.Node, holdsSlot bool) (unpullable bool, due work.List) {
	ds, key := n.DaemonSet, helper.Key{Purpose: cluster.PrePull, Node: n.Name}
	if t.crowded.Delete(n.Name); holdsSlot && strings.Contains(n.Writes.CreateError, "exceeded quota") {
		t.crowded.Insert(n.Name)
	}
	p, pod := t.pulls[n.Name], t.pods.Get(ds, key)
	if p == nil && pod == nil {
		return false, due
	}
	if !active(ds) || !t.lacksImages(n) || (p != nil && p.node != n.Node.UID) || (holdsSlot && (p == nil || p.progress != done)) {
		delete(t.pulls, n.Name)
		return false, due
	}
	if p == nil {
		// An earlier process began it, and an error is most likely as old.
		p = &pull{node: n.Node.UID, began: earlier(pod.Created, ds.Now)}
		p.err, p.errSince, t.pulls[n.Name] = pod.PullError, p.began, p
	}
	if p.progress == done {
		return false, due
	}
	if p.seen = p.seen || pod != nil; p.err == nil && pod != nil && pod.PullError != nil {
		p.err, p.errSince = pod.PullError, ds.Now
	}
	t.erred = t.erred || p.err != nil
	switch deadline := ds.Rules.Rollout.Deadline; {
	case pod != nil && pod.Stage == cluster.Pulled:
		p.progress, t.pulled = done, true
	case p.err != nil && (p.err.Invalid || !p.errSince.Add(deadline).After(ds.Now)):
		p.progress = failed
	case p.err != nil:
		// Whatever becomes of the pod, the image is known not to be there.
		due.WakeAt(p.errSince.Add(deadline))
	case pod != nil && pod.Ended != "":
		t.skip(n.Name, pod.Ended)
	case t.pods.Refusal(ds, key) != "":
		t.skip(n.Name, t.pods.Refusal(ds, key))
	case !p.began.Add(deadline).After(ds.Now):
		t.skip(n.Name, "it had not ended after "+text.Duration(deadline))
	default:
		due.WakeAt(p.began.Add(deadline))
	}
	if pod != nil && pod.Ended != "" && p.progress != done && pod.Created.Add(retryPause).After(ds.Now) {
		due.WakeAt(pod.Created.Add(retryPause))
	}
	return p.progress == failed, due
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func (t *Tracker) skip(node, why string) {
	t.pulls[node].progress = done
	if note := node + ": " + why; t.skipped == "" || note < t.skipped {
		t.skipped = note
	}
}

// Remove forgets a node.
func (t *Tracker) Remove(node string) {
	delete(t.pulls, node)
	t.crowded.Delete(node)
}

// in names the nodes whose pull has come so far, in order.
func (t *Tracker) in(progress progress) []string {
	var nodes []string
	for node, p := range t.pulls {
		if p.progress == progress {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Wanted returns the pods that the pulls need. None may use up the quota that a daemon's pod is waiting for.
func (t *Tracker) Wanted(ds *view.DaemonSet) (wants []helper.Want) {
	if len(t.pulls) == 0 || len(t.crowded) > 0 {
		return nil
	}
	for _, node := range slices.Concat(t.in(underWay), t.in(failed)) {
		key := helper.Key{Purpose: cluster.PrePull, Node: node}
		// One that has ended makes way for another.
		if pod := t.pods.Get(ds, key); pod == nil || pod.Ended == "" || pod.Created.Add(retryPause).After(ds.Now) {
			wants = append(wants, helper.Want{Key: key, Lifetime: 2*ds.Rules.Rollout.Deadline + time.Minute})
		}
	}
	return wants
}

// Positions says where the nodes stand that are pulling, in no order.
func (t *Tracker) Positions() (positions []slot.Position) {
	for node, p := range t.pulls {
		wait := v1alpha1.StepWait{Reason: v1alpha1.WaitImages, Message: "the images of revision " + t.target.Hash}
		if p.err != nil {
			wait = v1alpha1.StepWait{Reason: v1alpha1.WaitPullError, Message: p.err.Image + ", which it cannot pull"}
		}
		if p.progress != done {
			positions = append(positions, slot.Position{Node: node, Step: v1alpha1.StepPrePull, WaitingFor: wait})
		}
	}
	return positions
}

// Wait returns what a node's pull waits for; nil if it has none under way.
func (t *Tracker) Wait(n *view.Node) *work.Wait {
	switch p := t.pulls[n.Name]; {
	case p == nil || p.progress == done:
		return nil
	case p.err == nil:
		return &work.Wait{Code: work.WaitPrePull, Message: "it keeps its pod until it has pulled the images of revision " + t.target.Hash}
	default:
		return &work.Wait{Code: work.WaitPrePull, Message: "it keeps its pod, as it " + p.cannotPull()}
	}
}

func (p *pull) cannotPull() string { return "cannot pull " + p.err.Image + " (" + p.err.Message + ")" }
