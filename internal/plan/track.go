package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// track is the planner's record of one node.
type track struct {
	entry   *fleet.Entry
	nodeUID types.UID
	card    *card

	assessment
	observations
	writes
}

func (t *track) name() string { return t.entry.Name }

// assessment is what a node needs. It is replaced as a whole whenever anything about the node changes.
type assessment struct {
	filing

	// want is the revision of any pod created here, and verdict is the node's eligibility under it.
	want    *revision.Revision
	verdict placement.Verdict
	// keep is set when a running pod may stay. In a paced rollout either revision can allow that.
	keep bool
	// actions need no budget, or rest on the node's slot.
	actions []Action
	slot    slotState
	// breach is the gate that the node fails, if any.
	breach *breach
	// unpinned is set when the node's slot is for stable, and the stock controller has given it another pod.
	unpinned bool
	// downWithTarget is set when the node went down after it got the target.
	downWithTarget bool
	// wait is why the node's own work is put off, if it is.
	wait *Wait
}

// observations are what only watching a node over time can tell. A restart forgets them, which errs towards waiting
// and towards the stable revision.
type observations struct {
	// ranTarget is set when the node's latest pod, perhaps gone by now, was one of the target.
	ranTarget       bool
	unwell          spell
	ineligibleSince time.Time
	// failedPods counts the target's pods that have failed on the node in this attempt, lastFailed being the latest.
	failedPods int32
	lastFailed types.UID
}

// assessor makes one assessment.
type assessor struct {
	*Planner
	*track

	now  time.Time
	live []*cluster.Pod
	// busy is set while the node's pods are not as the planner last left them, and must not be acted on.
	busy bool
	// onStable is the node's eligibility under the stable revision.
	onStable placement.Verdict
	// earlier are the node's observations before this assessment. Spells that it does not renew are over.
	earlier observations
}

func (p *Planner) reassess(e *fleet.Entry, now time.Time) {
	t, ok := p.tracks[e.Name]
	if !ok {
		t = &track{writes: p.takeWrites(e.Name, now)}
		p.tracks[e.Name] = t
	}
	p.noteCasualty(t, e.Node)
	t.entry = e
	before := t.filing
	if e.Empty() {
		p.index.remove(t.card, before.sets)
		p.keepWrites(t, now)
		delete(p.tracks, e.Name)
		return
	}
	if e.Node != nil && e.Node.UID != t.nodeUID {
		t.nodeUID, t.observations = e.Node.UID, observations{}
	}
	a := assessor{Planner: p, track: t, now: now, live: e.Live(), earlier: t.observations}
	t.assessment, t.observations = assessment{}, observations{}
	a.assess()
	p.index.refile(t, before, t.filing)
}

func (a *assessor) assess() {
	unadopted := slices.ContainsFunc(a.entry.Pods, func(pod *cluster.Pod) bool { return pod.Owner == "" })
	a.busy = a.awaitsWatch() || unadopted
	if a.entry.Node == nil {
		a.clearGoneNode()
	} else {
		a.takeAim()
		a.keepUp()
		if a.stance.mode == unpaced {
			a.followStrategy()
		}
	}
	if a.options.Companion {
		// All that is for the stock controller to do.
		a.actions, a.wait = nil, nil
	}
	if a.entry.Node != nil && a.stance.mode != unpaced {
		a.followRollout()
	}
	a.fileActions()
}

// passed reports whether a time has come, and otherwise has the node assessed again then.
func (a *assessor) passed(at time.Time) bool {
	if at.After(a.now) {
		a.fleet.SetAlarm(a.entry, at)
		return false
	}
	return true
}

func (a *assessor) fileActions() {
	if a.busy {
		a.actions = nil
		a.sets.add(writing)
	}
	if !a.mayDelete() {
		a.actions = slices.DeleteFunc(a.actions, func(action Action) bool { return action.Op == Delete })
	}
	for _, action := range a.actions {
		switch {
		case action.Op == Delete:
			a.sets.add(toDelete)
		case a.refusals > 0:
			a.sets.add(toCreateAgain)
		default:
			a.sets.add(toCreate)
		}
	}
}

func (t *track) creation(cause Cause, detail string) Action {
	return Action{Op: Create, Node: t.name(), PodName: t.unconfirmed, Revision: t.want, Cause: cause, Detail: detail}
}

func (t *track) deletion(pod *cluster.Pod, cause Cause, detail string) Action {
	return Action{Op: Delete, Node: t.name(), Pod: pod, Cause: cause, Detail: detail}
}

// replacement returns the action that starts replacing an outdated pod: under surge a creation, else its deletion.
func (p *Planner) replacement(t *track, old *cluster.Pod) Action {
	action := p.retirement(t, old)
	if p.ds.Strategy.Surge {
		return t.creation(action.Cause, action.Detail)
	}
	return action
}

// retirement returns the deletion of an outdated pod.
func (p *Planner) retirement(t *track, old *cluster.Pod) Action {
	cause := CauseRollout
	if t.want == p.stance.stable && (p.stance.gaveUp(old) || p.stance.target.Runs(old)) {
		cause = CauseRollback
	}
	action := t.deletion(old, cause, "revision "+t.want.Hash+" replaces "+old.Hash())
	action.Revision = t.want
	return action
}
