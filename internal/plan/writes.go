package plan

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
)

const (
	// doubtTime is how long to look out for an uncertain write before deciding afresh. The order of work is fixed and
	// creations keep their name, so a write that did land is then repeated, not joined by another.
	doubtTime = 2 * time.Second
	// echoTime is how long to wait for the watch to show a created pod, which may have come and gone unseen, and how
	// long a replacement that may have begun counts against the budget.
	echoTime = 30 * time.Second
)

// writes is the state of the planner's own writes to one node's pods. No node is acted on from a view that lacks them.
type writes struct {
	// unconfirmed is the name of a pod that may have been created, and that the watch has not shown.
	unconfirmed string
	creating    bool
	// createExpiry is when to stop waiting for that pod; zero while the request is under way.
	createExpiry time.Time
	deleting     []pendingDelete
	doubt        doubt

	// refusals counts the node's creations that were refused in a row, and refusal is the server's last word.
	refusals int
	refusal  string
	// undeletable backs off from refused deletions, and objection is the server's last word.
	undeletable backoff
	objection   string
	// failures backs off from replacing pods that fail.
	failures backoff
}

// leftover is the writes to a node that went before the watch had shown its pod. A node of the same name will find
// that pod on it.
type leftover struct {
	writes

	until time.Time
}

// keepWrites saves what is unconfirmed of a track that is about to go.
func (p *Planner) keepWrites(t *track, now time.Time) {
	if t.unconfirmed != "" {
		maps.DeleteFunc(p.leftovers, func(_ string, l *leftover) bool { return l.until.Before(now) })
		creation := writes{unconfirmed: t.unconfirmed, creating: t.creating, createExpiry: t.createExpiry}
		p.leftovers[t.name()] = &leftover{creation, now.Add(2 * echoTime)}
	}
}

// takeWrites returns the writes that a node's new track starts with.
func (p *Planner) takeWrites(node string, now time.Time) writes {
	l := p.leftovers[node]
	if delete(p.leftovers, node); l == nil || l.until.Before(now) {
		return writes{}
	}
	return l.writes
}

type pendingDelete struct {
	pod types.UID
	// expiry is zero unless the deletion is uncertain.
	expiry time.Time
}

// doubt is an uncertain write that may have begun an available pod's replacement, and so counts against the budget.
// A repeat that is refused does not settle it.
type doubt struct {
	pod   types.UID
	until time.Time
	// budgetOf is the write's. Only a write that the present budget had room for is repeated without asking again.
	budgetOf int64
}

// Began notes that an action is about to be sent. Call it before the planner is given any further event.
func (p *Planner) Began(action Action, now time.Time) {
	t, ok := p.tracks[action.Node]
	switch {
	case action.Op != Create && action.Op != Delete:
		p.claims.sent[patch{action.Pod.UID, action.Op}] = now
		return
	case !ok:
		return
	case action.Op == Create:
		t.unconfirmed, t.creating, t.createExpiry = action.PodName, true, time.Time{}
	default:
		t.deleting = append(t.deleting, pendingDelete{pod: action.Pod.UID})
		if action.Cause == CausePodFailed || p.options.Companion {
			t.failures.fail(now, failedPods)
		}
	}
	p.fleet.Touch(action.Node)
}

// Finished notes what became of an action. Unless it landed, why is the server's or the client's message.
func (p *Planner) Finished(action Action, outcome Outcome, why string, now time.Time) {
	if action.Op == Create {
		p.slowStart.record(outcome, now)
	}
	t, ok := p.tracks[action.Node]
	switch {
	case !ok:
		if l := p.leftovers[action.Node]; l != nil && action.Op == Create {
			l.finishCreation(action, outcome, why, now)
		}
		return
	case action.Op == Create:
		t.finishCreation(action, outcome, why, now)
	case action.Op == Delete:
		t.finishDeletion(action, outcome, why, now)
	}
	if old := t.entry.Pod(); outcome == Uncertain && old != nil && t.entry.Available(old) && p.beginsToReplace(action, t, old) {
		t.doubt = doubt{old.UID, now.Add(echoTime), action.budgetOf}
	}
	p.fleet.Touch(action.Node)
}

// beginsToReplace reports whether an action is the first write of a pod's replacement. A creation that the watch has
// shown already is not: the pod may be its own.
func (p *Planner) beginsToReplace(action Action, t *track, old *cluster.Pod) bool {
	if p.ds.Strategy.Surge {
		return action.Op == Create && action.PodName == t.unconfirmed
	}
	return action.Op == Delete && action.Pod.UID == old.UID
}

// inDoubt reports whether a pod's replacement may have begun, although the watch does not show it.
func (a *assessor) inDoubt(pod *cluster.Pod) bool {
	return a.doubt.pod == pod.UID && !a.passed(a.doubt.until)
}

func (w *writes) finishCreation(action Action, outcome Outcome, why string, now time.Time) {
	if w.unconfirmed != action.PodName {
		return
	}
	switch outcome {
	case Landed:
		w.createExpiry, w.refusals, w.refusal = now.Add(echoTime), 0, ""
	case Uncertain:
		w.createExpiry, w.refusal = now.Add(doubtTime), why
		w.refusals++
	case Refused:
		// The name stays, as an earlier attempt may have landed.
		w.creating, w.refusal = false, why
		w.refusals++
	case Overtaken:
		w.unconfirmed, w.creating, w.refusal = "", false, why
		w.refusals++
	}
}

func (w *writes) finishDeletion(action Action, outcome Outcome, why string, now time.Time) {
	i := slices.IndexFunc(w.deleting, func(d pendingDelete) bool { return d.pod == action.Pod.UID })
	switch {
	case outcome == Landed || outcome == Overtaken || i < 0:
		w.undeletable, w.objection = backoff{}, ""
	case outcome == Uncertain:
		w.deleting[i].expiry = now.Add(doubtTime)
	default:
		w.deleting, w.objection = slices.Delete(w.deleting, i, i+1), why
		w.undeletable.fail(now, refusedWrites)
	}
}

// confirmCreation ends the wait for a pod that the watch has shown, and reports whether there was one.
func (p *Planner) confirmCreation(pod *cluster.Pod) bool {
	if l := p.leftovers[pod.Node]; l != nil && l.unconfirmed == pod.Name {
		delete(p.leftovers, pod.Node)
	}
	t, ok := p.tracks[pod.Node]
	if !ok || t.unconfirmed != pod.Name {
		return false
	}
	t.unconfirmed, t.creating, t.refusals, t.refusal, t.doubt = "", false, 0, "", doubt{}
	p.fleet.Touch(pod.Node)
	return true
}

// awaitsWatch reports whether the node has a write that the watch is yet to show.
func (a *assessor) awaitsWatch() bool {
	expired := func(at time.Time) bool { return !at.IsZero() && a.passed(at) }
	a.creating = a.creating && !expired(a.createExpiry)
	a.deleting = slices.DeleteFunc(a.deleting, func(d pendingDelete) bool {
		pod := a.fleet.Pod(d.pod)
		return pod == nil || pod.Terminating || expired(d.expiry)
	})
	return a.creating || len(a.deleting) > 0
}

func (a *assessor) mayDelete() bool { return a.passed(a.undeletable.resumesAt(refusedWrites)) }

// forgiveFailures lets a changed DaemonSet try at once.
func (p *Planner) forgiveFailures() {
	p.slowStart = slowStart{}
	for _, t := range p.tracks {
		t.failures = backoff{}
	}
}
