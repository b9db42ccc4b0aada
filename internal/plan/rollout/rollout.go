// Package rollout keeps track of where a paced rollout stands: its state, which revision each node is to run (goal.go),
// and which sets each node is in (assess.go, sets.go). Package pace decides from that what comes next.
package rollout

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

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
	// updated and others are kept only for the gates that ask about nodes.
	updated, others ages

	// These follow from the rules and the stored memory.
	gates           gate.Set
	stablePlacement *placement.Rules
	// admitsNewNodes is set when nodes that only the target admits get their pod.
	admitsNewNodes bool
	// countedWave is the index of the wave in progress if that has a count, and otherwise -1.
	countedWave int
	// emptying is set when a person has approved a target that matches no node, so that its pods go without any wave.
	emptying bool
	// joiners get the target as their first pod, unless joinersPaused is set.
	joiners       policy.Joiners
	joinersPaused bool

	// lostNodes went down with the target and were then taken away, since the state or the revisions last changed.
	lostNodes []v1alpha1.LostNode
}

// Memory is the stored memory, with its sets unpacked.
type Memory struct {
	v1alpha1.Memory

	ExcusedNodes, DisplacedNodes, ReachedNodes, WithdrawnNodes, StrandedNodes, SpentPods sets.Set[string]
	Staged                                                                               policy.Staged
	// Chosen maps the members of counted waves to their wave.
	Chosen map[string]string
	// undrained is Undrained by node.
	undrained map[string]v1alpha1.UndrainedNode
}

// New returns a tracker that reads the given view.
func New(ds *view.DaemonSet) *Tracker { return &Tracker{ds: ds, slots: slot.NewTable(slot.Steps)} }

// View is the read-only side of a Tracker.
type View struct {
	Stored    *Memory
	Nodes     index.Reader[Set, *Node]
	Gates     gate.Set
	Available Availability
	// LostNodes went down with the target and were then taken away.
	LostNodes []v1alpha1.LostNode
	// Emptying is set when a person has approved a target that matches no node.
	Emptying bool
	// MaxSlots caps the slots with which a settled DaemonSet's nodes catch up; nil if only the budget does. The planner sets it.
	MaxSlots *int
}

// View returns where the rollout stands, and a draft of the slots for one decision to change.
func (t *Tracker) View() (View, *slot.Draft) {
	return View{Stored: &t.stored, Nodes: &t.nodes, Gates: t.gates, Available: Availability{&t.updated, &t.others}, LostNodes: t.lostNodes, Emptying: t.emptying}, t.slots.Draft()
}

// Nodes returns the nodes as they were last assessed.
func (t *Tracker) Nodes() index.Reader[Set, *Node] { return &t.nodes }

// Load takes the stored memory, and returns the nodes that must be assessed again for it.
func (t *Tracker) Load(stored v1alpha1.Memory) sets.Set[string] {
	before, changed := t.stored, t.slots.Load(stored.Slots)
	was, is := ptr.Deref(before.Progress, v1alpha1.Progress{}), ptr.Deref(stored.Progress, v1alpha1.Progress{})
	// Most writes change only the slots, and a set can be as large as the fleet.
	load := func(names *sets.Set[string], old, next v1alpha1.NameSet) {
		if policy.SameNames(old, next) {
			return
		}
		if added, ok := policy.AppendedNames(old, next); ok && len(*names) > 0 {
			maps.Copy(changed, added)
			maps.Copy(*names, added)
			return
		}
		unpacked := policy.Names(next)
		maps.Copy(changed, names.SymmetricDifference(unpacked))
		*names = unpacked
	}
	t.stored.Memory = stored
	load(&t.stored.ExcusedNodes, before.Excused, stored.Excused)
	load(&t.stored.DisplacedNodes, before.Displaced, stored.Displaced)
	load(&t.stored.ReachedNodes, was.Reached, is.Reached)
	load(&t.stored.WithdrawnNodes, was.Withdrawn, is.Withdrawn)
	load(&t.stored.StrandedNodes, was.Stranded, is.Stranded)
	changed.Insert(t.stored.loadStaging(before.Staging)...)
	changed.Insert(t.stored.loadUndrained()...)
	if !policy.SameNames(was.SpentPods, is.SpentPods) {
		t.stored.SpentPods = policy.Names(is.SpentPods)
	}
	if slices.EqualFunc(was.Members, is.Members, func(a, b v1alpha1.WaveMembers) bool { return a.Wave == b.Wave && policy.SameNames(a.Nodes, b.Nodes) }) {
		return changed
	}
	t.stored.Chosen = policy.Chosen(stored.Progress)
	for _, side := range []map[string]string{before.Chosen, t.stored.Chosen} {
		for name := range side {
			if before.Chosen[name] != t.stored.Chosen[name] {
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
		if t.ds.Installing && rules.Rollout.Staged {
			next.Stable, next.Baseline = nil, view.EmptyBaseline
		} else if historyChanged || !next.Stable.Is(t.stored.StableRevision) {
			next.Stable, next.Baseline = t.findStable()
		}
		next.State, next.Abandoned = t.stateOf(next.Stable, target), t.stored.AbandonedRevisions
	}
	if next.State == view.Settled {
		next.Stable = target
	}

	if next.State != view.Unpaced && t.stored.Reversion != nil {
		next.RevertedAt = t.stored.Reversion.Time.Time
	}
	if start := t.stored.ProbationStart; start != nil && next.State == view.Settled && target.Is(t.stored.StableRevision) && rules.HeldBack == policy.NothingHeld {
		next.ProbationStart, next.Proven, next.ProofTime = start.Time, true, rules.Rollout.Waves[0].FirstSoak
	}
	next.ProbationInterrupted = t.stored.ProbationStart != nil && next.ProbationStart.IsZero()

	admitsNewNodes, countedWave, emptying := false, -1, false
	if progress := t.stored.Progress; next.State == view.Advancing {
		admitsNewNodes, next.SpentPods, next.Proven = progress.AdmitsNewNodes, t.stored.SpentPods, progress.Proven
		if !progress.Promoted {
			next.ProofTime = rules.Rollout.Waves[0].FirstSoak
		}
		if id, ok := rules.Rollout.Waves.At(progress); ok && rules.Rollout.Waves[id.Index].Count != nil {
			countedWave = id.Index
		}
		emptying = progress.RemovalsApproved && t.ds.Fleet.Counts().Desired == 0
	}
	t.stored.Staged = t.stored.Staged.Under(rules)
	if t.updateJoiners(next.State) || admitsNewNodes != t.admitsNewNodes || countedWave != t.countedWave || emptying != t.emptying || !sameForNodes(&next, old) {
		change = NodesAffected
	}
	t.admitsNewNodes, t.countedWave, t.emptying = admitsNewNodes, countedWave, emptying

	if specChanged || next.State != old.State || !next.Stable.Equal(old.Stable) || !next.Target.Equal(old.Target) {
		t.reset(&next)
		return next, Reset
	}
	// Assessments hold these pointers, and compare them.
	next.Stable, next.Target = old.Stable, old.Target
	return next, change
}

func sameForNodes(a, b *view.Rollout) bool {
	return slices.Equal(a.Abandoned, b.Abandoned) && a.SpentPods.Equal(b.SpentPods) && a.Proven == b.Proven && a.ProofTime == b.ProofTime &&
		a.ProbationStart.Equal(b.ProbationStart) && a.ProbationInterrupted == b.ProbationInterrupted && a.RevertedAt.Equal(b.RevertedAt)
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

func (t *Tracker) stateOf(stable, target *revision.Revision) view.State {
	switch failure := t.stored.FailureOf(target); {
	case stable != nil && target.Is(stable.Hash):
		return view.Settled
	case t.ds.Rules.HeldBack != policy.NothingHeld:
		return view.Halted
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
