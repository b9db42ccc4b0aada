// Package rollout paces a new template through the waves, and back if it fails. It says which revision each node is to
// run and which nodes get a slot, and writes all of the policy's memory but the slots and the removals.
//
// goal.go and assess.go judge one node, and file it in the sets of sets.go. decision.go then decides for the whole fleet,
// from those sets, with one function for each state of the rollout.
package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Pacer paces the rollouts of one DaemonSet.
type Pacer struct {
	ds     *view.DaemonSet
	stored memory
	slots  *slot.Table
	checks check.Cache
	// nodes has every node that exists, unless the rollout is Unpaced.
	nodes index.Index[set, *node]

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

// memory is the stored memory, with its sets unpacked.
type memory struct {
	v1alpha1.Memory

	excused, reached, spentPods sets.Set[string]
	// chosen maps the members of counted waves to their wave.
	chosen map[string]string
}

// New returns a pacer that reads the given view.
func New(ds *view.DaemonSet) *Pacer { return &Pacer{ds: ds, slots: slot.NewTable(slot.Steps)} }

// Checks returns the results of the rollout's checks, for the planner to send and receive.
func (p *Pacer) Checks() *check.Cache { return &p.checks }

// Load takes the stored memory, and returns the nodes that must be assessed again for it.
func (p *Pacer) Load(stored v1alpha1.Memory) sets.Set[string] {
	before, after := p.stored, memory{Memory: stored, excused: policy.Names(stored.Excused), chosen: policy.Chosen(stored.Progress)}
	if stored.Progress != nil {
		after.reached, after.spentPods = policy.Names(stored.Progress.Reached), policy.Names(stored.Progress.SpentPods)
	}
	p.stored = after

	changed := p.slots.Load(stored.Slots)
	changed.Insert(before.excused.SymmetricDifference(after.excused).UnsortedList()...)
	changed.Insert(before.reached.SymmetricDifference(after.reached).UnsortedList()...)
	for _, side := range []map[string]string{before.chosen, after.chosen} {
		for name := range side {
			if before.chosen[name] != after.chosen[name] {
				changed.Insert(name)
			}
		}
	}
	return changed
}

// Update returns the rollout's state as it follows from the stored memory, the history and the rules, for the planner to
// put in the view. Changed is set if every node must be assessed again.
func (p *Pacer) Update(historyChanged, specChanged bool) (next view.Rollout, changed bool) {
	old, rules, target := &p.ds.Rollout, p.ds.Rules, p.ds.History.Current
	next.Target, next.Stable = target, target
	if rules.Paced() {
		next.Stable, next.Baseline = old.KnownStable(), old.Baseline
		if historyChanged || !next.Stable.Is(p.stored.StableRevision) {
			next.Stable, next.Baseline = p.findStable()
		}
		next.State, next.Abandoned = p.stateOf(next.Stable, target), p.stored.AbandonedRevisions
	}
	if next.State == view.Settled {
		next.Stable = target
	}

	admitsNewNodes, countedWave := false, -1
	if progress := p.stored.Progress; next.State == view.Advancing {
		admitsNewNodes, next.SpentPods = progress.AdmitsNewNodes, p.stored.spentPods
		if id, ok := rules.Rollout.Waves.At(progress); ok && rules.Rollout.Waves[id.Index].Count != nil {
			countedWave = id.Index
		}
	}
	changed = admitsNewNodes != p.admitsNewNodes || countedWave != p.countedWave ||
		!slices.Equal(next.Abandoned, old.Abandoned) || !next.SpentPods.Equal(old.SpentPods)
	p.admitsNewNodes, p.countedWave = admitsNewNodes, countedWave

	if specChanged || next.State != old.State || !next.Stable.Equal(old.Stable) || !next.Target.Equal(old.Target) {
		p.reset(&next)
		return next, true
	}
	// Assessments hold these pointers, and compare them.
	next.Stable, next.Target = old.Stable, old.Target
	return next, changed
}

// reset drops all that was learnt about other revisions, other rules or another state.
func (p *Pacer) reset(next *view.Rollout) {
	p.checks.Reset()
	p.lostNodes = nil
	if next.State == view.Unpaced {
		return
	}
	// An unknown baseline is taken to admit the nodes that the target does.
	placedLike := next.Stable
	if placedLike == nil {
		placedLike = next.Target
	}
	p.stablePlacement = placement.NewRules(&placedLike.Template.Typed.Spec, p.ds.Rules.Eligibility)
	p.gates = gate.For(p.ds.Rules.Rollout)
}

// findStable returns the remembered stable revision; failing that, the outdated one that most available pods run, unless
// only a few are outdated; failing that, the current one once it has been available.
func (p *Pacer) findStable() (*revision.Revision, view.Baseline) {
	history, counts := p.ds.History, p.ds.Fleet.Counts()
	if hash := p.stored.StableRevision; hash != "" {
		if stable := history.Find(hash); stable != nil {
			return stable, view.StableBaseline
		}
	}
	if !p.ds.Rules.Mode.Stored() {
		return nil, view.UnknownBaseline
	}
	// What works on nine nodes in ten has been tried enough. If the revision of the few others were stable instead, one sick
	// node could roll the whole fleet back to it.
	if counts.UpdatedAvailable > 0 && 10*counts.UpdatedAvailable >= 9*(counts.Desired+counts.Misscheduled) {
		return history.Current, view.StableBaseline
	}
	if older := history.MostRun(p.ds.Fleet.OutdatedHashes()); older != nil {
		if stable := history.Find(older.Hash()); stable != nil {
			return stable, view.StableBaseline
		}
	}
	if counts.Available > 0 {
		return history.Current, view.StableBaseline
	}
	return history.Current, view.NoBaseline
}

func (p *Pacer) stateOf(stable, target *revision.Revision) view.State {
	switch failure := p.stored.failureOf(target); {
	case stable != nil && target.Is(stable.Hash):
		return view.Settled
	case failure != nil && p.ds.Rules.RollsBack(failure):
		return view.RollingBack
	case failure != nil:
		return view.Halted
	case p.stored.Progress == nil || !target.Is(p.stored.TargetRevision):
		return view.Starting
	default:
		return view.Advancing
	}
}

// failureOf returns the record of a revision's failure, under any of its hashes; nil if it has not failed.
func (m *memory) failureOf(r *revision.Revision) *v1alpha1.Failure {
	if i := slices.IndexFunc(m.FailedRevisions, func(f v1alpha1.Failure) bool { return r.Is(f.Revision) }); i >= 0 {
		return &m.FailedRevisions[i]
	}
	return nil
}
