package pace

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// MaxSlots bounds the size of a policy's status, whatever its budget.
const MaxSlots = 500

// budget returns the cap on slots for the rollout as a whole.
func (d *decision) budget() int {
	return cluster.Scale(d.ds.Rules.Strategy.Budget, d.nodes.Size(rollout.Covered))
}

// freeSlots returns how many of a budget's slots no node holds.
func (d *decision) freeSlots(budget int) int {
	if d.indexStale {
		return 0
	}
	return min(max(budget, 1), MaxSlots) - d.slots.Len()
}

// room returns how many more slots a budget allows. An updated node that is unavailable again uses one, so that a release
// that takes nodes down stops.
func (d *decision) room(budget int) int {
	return d.freeSlots(budget) - d.nodes.Size(rollout.UnavailableAfterUpdate) + d.toleratedDown()
}

// toleratedDown returns how many updated nodes that are down keep nobody waiting. Once the first wave has passed, a few are more
// likely to be rebooting or preempted than to have been taken down by the target.
func (d *decision) toleratedDown() int {
	if progress := d.next.Progress; progress != nil && (!progress.Proven || !progress.AdmitsNewNodes) {
		return 0
	}
	return min(d.nodes.Size(rollout.DownAfterUpdate), max(1, d.maxFailedNodes()))
}

func (d *decision) maxDown() int {
	return cluster.Scale(d.rules.MaxDown, d.nodes.Size(rollout.Covered))
}

func (d *decision) tooManyDown() bool { return d.nodes.Size(rollout.Down) > d.maxDown() }

// offer is a run of slots to be given in one decision.
type offer struct {
	// revision is what the nodes are to get.
	revision *revision.Revision
	nodes    index.Nodes[*rollout.Node]
	room     int
	// heedsMaxDown stops the run at the first Ready pod when more than maxDown nodes are down.
	heedsMaxDown bool
}

// grant gives slots as far as the offer, minInterval and the API server's admission allow. It returns how many it gave
// and, if something other than the budget stopped it, what.
func (d *decision) grant(o offer) (given int, stop status.Report) {
	if o.room <= 0 || d.ds.SourceOf(o.revision) == view.Nowhere {
		return 0, stop
	}
	var granted []*rollout.Node
	for name, n := range d.locks.Open(o.nodes, o.revision, d.slots, o.room) {
		if d.slots.Has(name) {
			continue
		}
		if o.heedsMaxDown && n.In(rollout.GivenUpReady|rollout.OutdatedReady) && d.nodes.Size(rollout.Down|rollout.UnderRepair) > d.maxDown() {
			// A repair that is under way may yet bring the number down.
			if d.tooManyDown() {
				stop = status.Waiting(v1alpha1.ReasonTooManyDown, "no Ready pod is replaced while more than maxDown (%s) are unavailable: %s; repair them or raise maxDown",
					&d.rules.MaxDown, d.nodes.Describe(rollout.Down))
			}
			break
		}
		if held, others := d.pulls.Holds(n.Node, o.revision); others {
			break
		} else if held {
			continue
		}
		if next := d.nextSlotTime(n, o.revision); next.After(d.ds.Now) {
			d.result.Work.WakeAt(next)
			break
		}
		var ok bool
		if ok, stop = d.checkNewPod(n.Node, o.revision); !ok {
			if stop.IsZero() {
				d.locks.KeepPlace(name)
			}
			break
		}
		d.give(n.Node, o.revision)
		if d.rules.MinInterval > 0 {
			d.next.LastSlotTime = &metav1.MicroTime{Time: d.ds.Now}
		}
		if granted = append(granted, n); len(granted) == o.room {
			break
		}
	}
	d.markPreexistingFailures(granted)
	return len(granted), stop
}

func (d *decision) give(n *view.Node, r *revision.Revision) {
	d.slots.Grant(n, r, d.ds.Now)
	d.granted++
	progress := d.next.Progress
	if r != d.rollout.Stable && progress != nil && d.stored.WithdrawnNodes.Has(n.Name) {
		policy.EditNames(&progress.Withdrawn, nil, []string{n.Name})
	}
	switch {
	case r == d.rollout.Stable && progress != nil && d.stored.ReachedNodes.Has(n.Name) && n.TriesTarget():
		policy.EditNames(&progress.Reached, nil, []string{n.Name})
	case r != d.rollout.Stable && n.Goal.OnStable == placement.Hold && d.ds.SourceOf(r) == view.FromRollcall:
		policy.EditNames(&d.next.Displaced, []string{n.Name}, nil)
	}
}

// nextSlotTime returns when minInterval lets a node have a slot. The repair of a broken pod does not wait.
func (d *decision) nextSlotTime(n *rollout.Node, r *revision.Revision) time.Time {
	if d.next.LastSlotTime == nil || (n.In(rollout.GivenUpUnready) && r == d.rollout.Stable) {
		return time.Time{}
	}
	return d.next.LastSlotTime.Add(d.rules.MinInterval)
}

// checkNewPod has a dry run show that a revision's pod could take the place of a node's present one. It returns whether
// that has passed and, if it is not just pending, why not.
func (d *decision) checkNewPod(n *view.Node, r *revision.Revision) (ok bool, stop status.Report) {
	if d.ds.SourceOf(r) == view.FromWebhook {
		return d.checkWebhook(n, time.Time{})
	}
	request := check.Request{Kind: check.DryRun, Revision: r, Node: n.Name}
	if d.result.AwaitsPods && d.checks.LimitedByQuota(request) {
		return false, stop
	}
	switch result := d.require(request, n, time.Time{}); result.State {
	case check.Pass:
		return result.QuotaHeadroom == 0 || d.granted < result.QuotaHeadroom, stop
	case check.Pending:
		return false, stop
	default:
		return false, status.Waiting(v1alpha1.ReasonCreationRefused, "the pod on %s stays, because a pod of revision %s cannot be created: %s",
			n.Name, r.Hash, result.Detail)
	}
}

// require adds a dry run of a node's next pod to the checks that the decision needs, and returns its latest result.
func (d *decision) require(request check.Request, n *view.Node, notBefore time.Time) check.Result {
	need := check.Need{Request: request, NotBefore: notBefore, Complete: func(request *check.Request) {
		if old := n.Pod(); old != nil && !d.ds.Strategy.Surge {
			request.Replaces = d.ds.History.Find(old.Hash())
		}
	}}
	d.result.Work.Needs = append(d.result.Work.Needs, need)
	return d.checks.Result(need, d.ds.Now)
}

// releaseEndedSlots releases the slots that are completed or void, and records what they have shown.
func (d *decision) releaseEndedSlots() {
	var reached []string
	d.result.AwaitsPods = d.slots.Any(slot.AwaitingPod)
	for s, holder := range d.slots.Among(slot.Ended) {
		switch {
		case holder == nil:
			d.releaseEarly(s.Node)
			continue
		case holder.State == slot.Void:
			d.releaseEarly(s.Node)
		default:
			d.slots.Release(s.Node)
			if n, _ := d.nodes.Get(s.Node); n.In(rollout.Updated) {
				d.completedWaves = append(d.completedWaves, n.Wave)
			} else if d.rollout.State == view.Advancing {
				// The node went back to stable in mid-rollout, and has yet to rejoin the line.
				d.indexStale = true
			}
		}
		d.recordStableTrial(holder)
		if d.rollout.Target.Is(s.Revision) && (holder.Updated || slices.ContainsFunc(holder.Live(), d.rollout.Target.Runs)) && !d.ds.ShowsReached(holder.Entry) {
			reached = append(reached, s.Node)
		}
	}
	d.recordReached(reached...)
}

// releaseEarly releases a slot whose node has not been updated, and must be assessed again before anything is granted.
func (d *decision) releaseEarly(node string) {
	d.slots.Release(node)
	d.indexStale = true
}

func (d *decision) releaseAllSlots() {
	for s := range d.slots.Kept() {
		d.slots.Release(s.Node)
	}
}

// releaseUnusedSlots stops the updates to the target that have been granted but have not begun.
func (d *decision) releaseUnusedSlots() {
	for s := range d.slots.Among(slot.Unused.Class()) {
		if d.rollout.Target.Is(s.Revision) {
			d.slots.Release(s.Node)
		}
	}
}

// keepToBudget releases the slots that have cost nothing yet, if the budget has shrunk below those in use.
func (d *decision) keepToBudget(budget int) {
	if d.slotLimit = max(budget, 1); d.slots.Len() <= d.slotLimit {
		return
	}
	for _, holder := range d.slots.In(slot.Unused) {
		if holder.Healthy(holder.Pod()) {
			d.releaseEarly(holder.Name)
		}
	}
}

// revertToStable turns a node's slot to the stable revision. If no pod can be of that, the node waits for its wave without
// a slot. It returns what stands in the way, if anything.
func (d *decision) revertToStable(n *view.Node) (stop status.Report) {
	stable := d.rollout.Stable
	if d.ds.SourceOf(stable) == view.Nowhere {
		d.releaseEarly(n.Name)
		return stop
	}
	if pod := n.Pod(); pod != nil && pod.Live() && pod.Ready && len(n.Live()) == 1 {
		if ok, stop := d.checkNewPod(n, stable); !ok {
			return stop
		}
	}
	d.give(n, stable)
	return stop
}

// approveActions lets the actions go ahead that rest on a slot which this decision keeps. It returns why one may not.
func (d *decision) approveActions() (stop status.Report) {
	waiting := d.pastBudget()
	d.result.Proceed = func(node string) bool {
		holder := d.slots.Holder(node)
		return holder != nil && slices.ContainsFunc(holder.Work.Actions, holder.Allows) && !slices.Contains(waiting, node)
	}
	for s, holder := range d.slots.Among(slot.FromWebhook) {
		if !d.result.Proceed(s.Node) {
			continue
		}
		// The webhook fails open, so each return to stable rests on a dry run that is younger than the slot and than the
		// node's last deletion.
		lastDeletion, _ := holder.Writes.RepeatedDeletion()
		ok, why := d.checkWebhook(holder.Node, slices.MaxFunc([]time.Time{s.Since.Time, lastDeletion.Add(work.Resolution)}, time.Time.Compare))
		if stop = cmp.Or(why, stop); !ok {
			waiting = append(waiting, s.Node)
		}
	}
	return stop
}

// pastBudget names the holders that must wait because the budget has shrunk below the slots in use. They still have their working
// pod, and keep their slot only because an unanswered write may have landed.
func (d *decision) pastBudget() (waiting []string) {
	surplus := d.slots.Len() - cmp.Or(d.slotLimit, max(d.budget(), 1))
	if surplus <= 0 {
		return nil
	}
	for _, holder := range d.slots.In(slot.Working) {
		if live := holder.Live(); len(live) == 1 && holder.Healthy(live[0]) && !holder.Wants(live[0]) && !holder.Busy() {
			waiting = append(waiting, holder.Name)
		}
	}
	return waiting[max(0, len(waiting)-surplus):]
}
