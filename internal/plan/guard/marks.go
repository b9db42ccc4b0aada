package guard

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/expectations"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	// patchRetry is how long to wait for the watch to show a patch before sending it again.
	patchRetry = 10 * time.Second
	// unmarkDelay is how long pods stay marked with nothing to guard them for. A policy that is being replaced by another is
	// gone for a moment, in which the stock controller must not start on the fleet.
	unmarkDelay = 5 * time.Second
	// roomRetry is how long to wait when other DaemonSets' patches leave no room.
	roomRetry = time.Second
)

// marks is the state of the writes to the pods' annotation.
type marks struct {
	// sent holds when each patch was sent that the watch may be yet to show.
	sent map[patch]time.Time
	// refusal is the API server's answer to the latest patch that it did not take, until every pod is marked.
	refusal  string
	refusals expectations.Backoff
	// complete is set once every pod has been marked. A new pod that is about to be does not unset it.
	complete bool
	// unneededSince is when the rules stopped needing the guard.
	unneededSince time.Time
}

type patch struct {
	pod types.UID
	op  work.Op
}

// Began notes that a pod is about to be marked or unmarked.
func (g *Guard) Began(action work.Action, now time.Time) {
	if g.marks.sent == nil {
		g.marks.sent = map[patch]time.Time{}
	}
	g.marks.sent[patch{action.Pod.UID, action.Op}] = now
	g.schedule.countPatches(1)
}

// Finished notes what became of that.
func (g *Guard) Finished(outcome work.Outcome, message string, now time.Time) {
	g.schedule.countPatches(-1)
	if outcome == work.Refused {
		g.marks.refusal = message
	}
	if outcome != work.Landed {
		g.marks.refusals.Fail(now, expectations.RefusedWrites)
	}
}

func (g *Guard) mark(ds *view.DaemonSet) work.List {
	if g.marks.unneededSince = (time.Time{}); g.nodes.Size(unmarked) == 0 {
		g.marks.refusal = ""
	}
	room := g.schedule.roomForPatches()
	if counts := ds.Fleet.Counts(); g.marks.complete || counts.Updated < counts.Desired {
		// The status says that the pods are guarded, or the stock controller is about to delete them.
		room = work.MaxBatch
	}
	return g.patches(unmarked, work.Mark, "the stock controller must not delete it", room, ds.Now,
		func(n *view.Node, pod *cluster.Pod) bool { return pod.Mark != cluster.Marked && !isLifted(n, pod) })
}

func (g *Guard) unmark(now time.Time) work.List {
	if g.marks.complete = false; g.nodes.Size(annotated) == 0 {
		g.marks.unneededSince = time.Time{}
		return work.List{}
	}
	if g.marks.unneededSince.IsZero() {
		g.marks.unneededSince = now
	}
	if end := g.marks.unneededSince.Add(unmarkDelay); end.After(now) {
		return work.List{Wake: end}
	}
	return g.patches(annotated, work.Unmark, "no policy needs the guard", g.schedule.roomForPatches(), now,
		func(_ *view.Node, pod *cluster.Pod) bool { return pod.Mark != cluster.Unmarked })
}

// patches returns a batch of the patches that some nodes' pods need, and that are not already under way.
func (g *Guard) patches(nodes set, op work.Op, detail string, room int, now time.Time, needs func(*view.Node, *cluster.Pod) bool) (due work.List) {
	if g.nodes.Size(nodes) == 0 {
		g.marks.sent = nil
		return due
	}
	if end := g.marks.refusals.End(expectations.RefusedWrites); end.After(now) {
		return work.List{Wake: end}
	}
	if room <= 0 {
		return work.List{Wake: now.Add(roomRetry)}
	}
	maps.DeleteFunc(g.marks.sent, func(_ patch, sent time.Time) bool { return now.Sub(sent) >= patchRetry })
	for name, r := range g.nodes.All(nodes) {
		for _, pod := range r.node.Live() {
			switch sent, underWay := g.marks.sent[patch{pod.UID, op}]; {
			case !needs(r.node, pod):
			case underWay:
				due.WakeAt(sent.Add(patchRetry))
			default:
				due.Actions = append(due.Actions, work.Action{Op: op, Node: name, Pod: pod, Cause: work.CauseGuard, Detail: detail})
			}
		}
		if len(due.Actions) >= min(room, work.MaxBatch) {
			break
		}
	}
	return due
}
