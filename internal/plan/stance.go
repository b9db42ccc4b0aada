package plan

import (
	"maps"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// mode is the kind of work that a DaemonSet's outdated pods call for.
type mode uint8

const (
	// unpaced follows the DaemonSet's own strategy.
	unpaced mode = iota
	// settled has the stable revision as its target. Nodes that are behind catch up.
	settled
	// starting has a target that the stored memory does not know yet, and so gives it to no node.
	starting
	advancing
	halted
	// returning rolls a failed target back.
	returning
)

// stance is all that assessments know of the rollout as a whole. It follows from the stored memory and changes only a
// few times in a rollout; each change has every node assessed again.
type stance struct {
	mode mode
	// stable is target when there is no other to go back to.
	stable, target *revision.Revision
	stableRules    *placement.Rules
	// installing is set until some pod has been available, and so there is no stable revision yet.
	installing bool
	admitsNew  bool
	// picking is the index of the wave in progress if that is counted, and otherwise -1.
	picking   int
	abandoned []string
	spentPods map[string]bool
}

// knownStable returns the stable revision; nil unless a policy paces the DaemonSet and has one.
func (s *stance) knownStable() *revision.Revision {
	if s.mode == unpaced || s.installing {
		return nil
	}
	return s.stable
}

// frozen reports whether pods of the target are to be left exactly as they are.
func (s *stance) frozen() bool { return s.mode == starting || s.mode == halted }

// gaveUp reports whether a pod is of a revision that was tried and will not become stable.
func (s *stance) gaveUp(pod *cluster.Pod) bool {
	return slices.Contains(s.abandoned, pod.Hash()) || s.spentPods[pod.Name] || (s.mode == returning && s.target.Runs(pod))
}

func (p *Planner) spent(pod *cluster.Pod) bool { return p.stance.spentPods[pod.Name] }

// takeStance derives the stance, and reports whether it changed.
func (p *Planner) takeStance(historyChanged, specChanged bool) bool {
	old := p.stance
	s := stance{target: p.history.Current, stable: p.history.Current, picking: -1}
	if p.rules.Rollout != nil {
		s.stable = old.stable
		if historyChanged || old.mode == unpaced || old.installing || !s.stable.Is(p.memory.StableRevision) {
			s.stable = p.findStable()
		}
		if s.stable == nil {
			s.stable, s.installing = s.target, true
		}
		s.mode, s.abandoned = p.modeOf(s.stable, s.target), p.memory.AbandonedRevisions
	}
	if s.mode == settled {
		s.stable = s.target
	}
	if s.mode == advancing {
		waves := p.rules.Rollout.Waves
		// The stock controller covers every node that the template admits, at once.
		s.admitsNew, s.spentPods = p.memory.Progress.AdmitsNewNodes || p.options.Companion, p.memory.spentPods
		if id, ok := waves.At(p.memory.Progress); ok && waves[id.Index].Count != nil {
			s.picking = id.Index
		}
	}

	sameCourse := !specChanged && s.mode == old.mode && s.stable.Equal(old.stable) && s.target.Equal(old.target)
	if sameCourse {
		// Assessments hold these pointers, and compare them.
		s.stable, s.target, s.stableRules = old.stable, old.target, old.stableRules
	} else {
		s.stableRules = placement.NewRules(&s.stable.Template.Typed.Spec, p.rules.Eligibility)
		p.inquiries.reset()
		p.casualties = nil
	}
	p.stance = s
	return !sameCourse || s.admitsNew != old.admitsNew || s.picking != old.picking ||
		!slices.Equal(s.abandoned, old.abandoned) || !maps.Equal(s.spentPods, old.spentPods)
}

// findStable returns the remembered stable revision; failing that, the outdated one that most available pods run,
// unless those are mere stragglers; failing that, the current one once it has been available.
func (p *Planner) findStable() *revision.Revision {
	if hash := p.memory.StableRevision; hash != "" {
		if stable := p.history.Find(hash); stable != nil {
			return stable
		}
	}
	// What works on nine nodes in ten has had its trial. If a straggler's revision were stable instead, one sick node
	// could roll the whole fleet back to it.
	counts := p.fleet.Counts()
	if counts.Proven > 0 && 10*counts.Proven >= 9*(counts.Desired+counts.Misscheduled) {
		return p.history.Current
	}
	for _, hash := range p.fleet.OutdatedHashes() {
		if stable := p.history.Find(hash); stable != nil {
			return stable
		}
	}
	if counts.Available > 0 {
		return p.history.Current
	}
	return nil
}

func (p *Planner) modeOf(stable, target *revision.Revision) mode {
	switch failure := p.failureOf(target); {
	case target.Is(stable.Hash):
		return settled
	case failure != nil && p.rollsBack(failure):
		return returning
	case failure != nil:
		return halted
	case p.memory.Progress == nil || !target.Is(p.memory.TargetRevision):
		return starting
	default:
		return advancing
	}
}

func (p *Planner) rollsBack(failure *v1alpha1.Failure) bool {
	return (failure.Aborted || p.rules.Rollout.RollsBack) && p.options.givesStable()
}

func (p *Planner) failureOf(r *revision.Revision) *v1alpha1.Failure {
	failed := p.memory.FailedRevisions
	if i := slices.IndexFunc(failed, func(f v1alpha1.Failure) bool { return r.Is(f.Revision) }); i >= 0 {
		return &failed[i]
	}
	return nil
}
