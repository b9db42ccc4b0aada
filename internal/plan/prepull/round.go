package prepull

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/wave"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// Twice the budget may pull at once, within these bounds.
const minAhead, maxAhead = 10, 500

// patience is how long a node that is pulling keeps its place in line, once the target is proven.
const patience = 30 * time.Second

// maxFailureNodes is how many nodes a failure names.
const maxFailureNodes = 10

// Round is the pulls' part in one decision.
type Round struct {
	tracker *Tracker
	ds      *view.DaemonSet
	// applies is set while nodes must pull before they get a slot.
	applies bool
	// ahead is how many may pull at once.
	ahead int
	// awaited is set once a node has been kept from its slot, and blocked if no other may take its place.
	awaited, blocked bool
	// Started names the nodes whose pull begins. They must be assessed again.
	Started []string
	due     work.List
}

// Round begins a decision, given the stored memory.
func (t *Tracker) Round(ds *view.DaemonSet, stored *v1alpha1.Memory) *Round {
	firstWave := ds.Rollout.State == view.Advancing && !stored.Progress.AdmitsNewNodes
	return &Round{tracker: t, ds: ds, ahead: minAhead, applies: active(ds) && (firstWave || ds.Rules.Rollout.PrePull == v1alpha1.PrePullAll)}
}

// RunAhead has the nodes pull that are next in line. Those of later waves do so under All, once some node has shown that it can.
func (r *Round) RunAhead(nodes index.Reader[rollout.Set, *rollout.Node], w *wave.Wave, budget int) {
	if r.ahead = min(max(2*budget, minAhead), maxAhead); !r.applies {
		return
	}
	const working = rollout.GivenUpReady | rollout.OutdatedReady
	line := nodes.Through(w.ID, working)
	if r.ds.Rules.Rollout.PrePull == v1alpha1.PrePullAll && (r.tracker.pulled || nodes.Size(rollout.UpdatedAvailable) > 0) {
		line = nodes.All(working)
	}
	left, room := r.ahead, r.room()
	for _, n := range line {
		if room > 0 && r.needsPull(n.Node) {
			r.start(n.Node)
			room--
		}
		if left--; left == 0 {
			break
		}
	}
}

// room returns how many more pulls may begin.
func (r *Round) room() int {
	room := r.ahead
	for _, p := range r.tracker.pulls {
		if p.progress == underWay {
			room--
		}
	}
	return room
}

// needsPull leaves out a node whose daemon is down, unless the images are in doubt: that daemon may recover, and its replacement would not.
func (r *Round) needsPull(n *view.Node) bool {
	t := r.tracker
	inDoubt := t.erred && !t.pulled && !r.ds.Rollout.Proven
	return r.applies && t.pulls[n.Name] == nil && t.lacksImages(n) && (inDoubt || slices.ContainsFunc(n.Live(), n.Works))
}

func (r *Round) start(n *view.Node) {
	r.tracker.pulls[n.Name] = &pull{node: n.Node.UID, began: r.ds.Now}
	r.Started = append(r.Started, n.Name)
	r.due.WakeAt(r.ds.Now.Add(r.ds.Rules.Rollout.Deadline))
}

// MustPullFirst reports whether a node that has its slot from an earlier target must not keep it for this one: its pod works, and only
// waits out minReadySeconds. After those the slot ends, and the node pulls like any other.
func (r *Round) MustPullFirst(n *view.Node) bool {
	live := n.Live()
	return len(live) == 1 && n.Node.Ready && n.Works(live[0]) && r.needsPull(n)
}

// Holds reports whether a node must wait for its slot for a revision and, if so, whether those behind it must too. They always must
// until the target is proven, as their order matters.
func (r *Round) Holds(n *view.Node, goal *revision.Revision) (held, others bool) {
	switch p := r.tracker.pulls[n.Name]; {
	case goal != r.ds.Rollout.Target:
		return false, false
	case r.blocked:
	case r.needsPull(n):
		if r.room() > 0 {
			r.start(n)
		}
		r.blocked = true
	case p != nil && p.progress != done:
		passedAt := p.began.Add(patience)
		keepsPlace := p.err == nil && passedAt.After(r.ds.Now)
		if r.blocked = keepsPlace || !r.ds.Rollout.Proven; keepsPlace {
			r.due.WakeAt(passedAt)
		}
	default:
		return false, false
	}
	r.awaited = true
	return true, r.blocked
}

// firstError names the first node whose pull has met an error, among those that have come so far; empty if there is none.
func (r *Round) firstError(progress progress) (first string) {
	for node, p := range r.tracker.pulls {
		if p.progress == progress && p.err != nil && (first == "" || node < first) {
			first = node
		}
	}
	return first
}

// Report takes the place of one that says only that the rollout is about to go on, if it waits for pulls. It adds a pull that was skipped.
func (r *Round) Report(report status.Report, slots int) status.Report {
	t := r.tracker
	if t.skipped != "" && r.ds.Rollout.State == view.Advancing {
		report.Message += "; the pre-pull was skipped on " + t.skipped
	}
	if node := r.firstError(failed); node != "" && report.Phase != v1alpha1.PhaseHalted && report.Reason != v1alpha1.ReasonRollingBack {
		report.Message += "; " + node + " keeps its pod, as it " + t.pulls[node].cannotPull()
	}
	if !r.awaited || slots > 0 || report.Reason != v1alpha1.ReasonUpdating {
		return report
	}
	if node := r.firstError(underWay); node != "" {
		p := t.pulls[node]
		return status.Progressing(v1alpha1.ReasonPrePulling, "%s keeps its pod, as it %s; the kubelet tries again until %s",
			node, p.cannotPull(), text.Clock(p.errSince.Add(r.ds.Rules.Rollout.Deadline)))
	}
	if nodes := slices.DeleteFunc(t.in(underWay), func(node string) bool { return !t.pulls[node].seen }); len(nodes) > 0 {
		return status.Progressing(v1alpha1.ReasonPrePulling, "pulling the images of revision %s on %s, before any pod is replaced there",
			t.target.Hash, text.FirstFew(slices.Values(nodes), len(nodes)))
	}
	return report
}

// Failure returns how many nodes cannot pull the target, and the failure that this is if they are too many.
func (r *Round) Failure() (int, *v1alpha1.Failure) {
	nodes := r.tracker.in(failed)
	if len(nodes) == 0 {
		return 0, nil
	}
	p := r.tracker.pulls[nodes[0]]
	within := " within " + text.Duration(r.ds.Rules.Rollout.Deadline)
	if p.err.Invalid {
		within = ""
	}
	message := text.FirstFew(slices.Values(nodes), len(nodes)) + " could not pull " + p.err.Image + within + " (" + p.err.Message + "), and lost no pod"
	return len(nodes), &v1alpha1.Failure{Reason: v1alpha1.ReasonImagePullFailed, Message: message, Nodes: nodes[:min(len(nodes), maxFailureNodes)]}
}

// Work returns when to decide again.
func (r *Round) Work() work.List { return r.due }
