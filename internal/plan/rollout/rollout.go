// Package rollout keeps track of where a paced rollout stands: its state, which revision each node is to run (goal.go),
// and which sets each node is in (assess.go, sets.go). Package pace decides from that what comes next.
package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Tracker tracks the rollouts of one DaemonSet.
type Tracker struct {
	ds     *view.DaemonSet
	stored Memory
	slots  *slot.Table
	// nodes has every node that exists, unless the rollout is Unpaced.
	nodes index.Index[Set, *Node]

	// These follow from the rules and the stored memory.
	gates           gate.Set
	stablePlacement *placement.Rules
	// admitsNewNodes is set when nodes that only the target admits get their pod.
	admitsNewNodes bool
	// countedWave is the index of the wave in progress if that has a count, and otherwise -1.
	countedWave int

	// lostNodes went down with the target and were then taken away, since the state or the revisions last changed.
	lostNodes []string
}

// Memory is the stored memory, with its sets unpacked.
type Memory struct {
	v1alpha1.Memory

	ExcusedNodes, ReachedNodes, SpentPods sets.Set[string]
	// Chosen maps the members of counted waves to their wave.
	Chosen map[string]string
}

// New returns a tracker that reads the given view.
func New(ds *view.DaemonSet) *Tracker { return &Tracker{ds: ds, slots: slot.NewTable(slot.Steps)} }

// View is the read-only side of a Tracker.
type View struct {
	Stored *Memory
	Nodes  index.Reader[Set, *Node]
	Gates  gate.Set
	// LostNodes went down with the target and were then taken away.
	LostNodes []string
}

// View returns where the rollout stands, and a draft of the slots for one decision to change.
func (t *Tracker) View() (View, *slot.Draft) {
	return View{Stored: &t.stored, Nodes: &t.nodes, Gates: t.gates, LostNodes: t.lostNodes}, t.slots.Draft()
}

// Load takes the stored memory, and returns the nodes that must be assessed again for it.
func (t *Tracker) Load(stored v1alpha1.Memory) sets.Set[string] {
	before, after := t.stored, Memory{Memory: stored, ExcusedNodes: policy.Names(stored.Excused), Chosen: policy.Chosen(stored.Progress)}
	if stored.Progress != nil {
		after.ReachedNodes, after.SpentPods = policy.Names(stored.Progress.Reached), policy.Names(stored.Progress.SpentPods)
	}
	t.stored = after

	changed := t.slots.Load(stored.Slots)
	changed.Insert(before.ExcusedNodes.SymmetricDifference(after.ExcusedNodes).UnsortedList()...)
	changed.Insert(before.ReachedNodes.SymmetricDifference(after.ReachedNodes).UnsortedList()...)
	for _, side := range []map[string]string{before.Chosen, after.Chosen} {
		for name := range side {
			if before.Chosen[name] != after.Chosen[name] {
				changed.Insert(name)
			}
		}
	}
	return changed
}

// Change says how far a new view.Rollout differs from the last.
type Change uint8

// The values of Change.
const (
	Unchanged Change = iota
	// NodesAffected has every node assessed again.
	NodesAffected
	// Reset is a change of the state, the revisions or the rules. It also voids the results of all checks.
	Reset
)

// Update returns the rollout's state as it follows from the stored memory, the history and the rules, for the planner to
// put in the view.
func (t *Tracker) Update(historyChanged, specChanged bool) (next view.Rollout, change Change) {
	old, rules, target := &t.ds.Rollout, t.ds.Rules, t.ds.History.Current
	next.Target, next.Stable = target, target
	if rules.Paced() {
		next.Stable, next.Baseline = old.KnownStable(), old.Baseline
		if historyChanged || !next.Stable.Is(t.stored.StableRevision) {
			next.Stable, next.Baseline = t.findStable()
		}
		next.State, next.Abandoned = t.stateOf(next.Stable, target), t.stored.AbandonedRevisions
	}
	if next.State == view.Settled {
		next.Stable = target
	}

	admitsNewNodes, countedWave := false, -1
	if progress := t.stored.Progress; next.State == view.Advancing {
		admitsNewNodes, next.SpentPods = progress.AdmitsNewNodes, t.stored.SpentPods
		if id, ok := rules.Rollout.Waves.At(progress); ok && rules.Rollout.Waves[id.Index].Count != nil {
			countedWave = id.Index
		}
	}
	if admitsNewNodes != t.admitsNewNodes || countedWave != t.countedWave ||
		!slices.Equal(next.Abandoned, old.Abandoned) || !next.SpentPods.Equal(old.SpentPods) {
		change = NodesAffected
	}
	t.admitsNewNodes, t.countedWave = admitsNewNodes, countedWave

	if specChanged || next.State != old.State || !next.Stable.Equal(old.Stable) || !next.Target.Equal(old.Target) {
		t.reset(&next)
		return next, Reset
	}
	// Assessments hold these pointers, and compare them.
	next.Stable, next.Target = old.Stable, old.Target
	return next, change
}

// reset drops all that was learnt about other revisions, other rules or another state.
func (t *Tracker) reset(next *view.Rollout) {
	t.lostNodes = nil
	if next.State == view.Unpaced {
		return
	}
	// An unknown baseline is taken to admit the nodes that the target does.
	placedLike := next.Stable
	if placedLike == nil {
		placedLike = next.Target
	}
	t.stablePlacement = placement.NewRules(&placedLike.Template.Typed.Spec, t.ds.Rules.Eligibility)
	t.gates = gate.For(t.ds.Rules.Rollout)
}

// findStable returns the remembered stable revision; failing that, the outdated one that most available pods run, unless
// only a few are outdated; failing that, the current one once it has been available.
func (t *Tracker) findStable() (*revision.Revision, view.Baseline) {
	history, counts := t.ds.History, t.ds.Fleet.Counts()
	if hash := t.stored.StableRevision; hash != "" {
		if stable := history.Find(hash); stable != nil {
			return stable, view.StableBaseline
		}
	}
	if !t.ds.Rules.Mode.Stored() {
		return nil, view.UnknownBaseline
	}
	// What works on nine nodes in ten has been tried enough. If the revision of the few others were stable instead, one sick
	// node could roll the whole fleet back to it.
	if counts.UpdatedAvailable > 0 && 10*counts.UpdatedAvailable >= 9*(counts.Desired+counts.Misscheduled) {
		return history.Current, view.StableBaseline
	}
	if older := history.MostRun(t.ds.Fleet.OutdatedHashes()); older != nil {
		if stable := history.Find(older.Hash()); stable != nil {
			return stable, view.StableBaseline
		}
	}
	if counts.Available > 0 {
		return history.Current, view.StableBaseline
	}
	return history.Current, view.NoBaseline
}

func (t *Tracker) stateOf(stable, target *revision.Revision) view.State {
	switch failure := t.stored.FailureOf(target); {
	case stable != nil && target.Is(stable.Hash):
		return view.Settled
	case failure != nil && t.ds.Rules.RollsBack(failure):
		return view.RollingBack
	case failure != nil:
		return view.Halted
	case t.stored.Progress == nil || !target.Is(t.stored.TargetRevision):
		return view.Starting
	default:
		return view.Advancing
	}
}

// FailureOf returns the record of a revision's failure, under any of its hashes; nil if it has not failed.
func (m *Memory) FailureOf(r *revision.Revision) *v1alpha1.Failure {
	if i := slices.IndexFunc(m.FailedRevisions, func(f v1alpha1.Failure) bool { return r.Is(f.Revision) }); i >= 0 {
		return &m.FailedRevisions[i]
	}
	return nil
}
