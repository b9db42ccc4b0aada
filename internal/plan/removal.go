package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
)

// removalBucket is the span within which removals are stored as one batch.
const removalBucket = 30 * time.Second

// removePods plans for a node that must have no pod.
func (a *assessor) removePods() {
	reasons := a.verdict.Deciding()
	cause := RemovalCause(reasons[0].Code)
	// Taking back what only a failed revision brought is part of the rollback. A working pod still has the brakes.
	takenBack := a.stance.mode == returning && a.entry.Verdict.Outcome == placement.Run && a.entry.Updated
	if takenBack {
		cause = CauseRollback
	}
	allowed := len(a.live) == 0 || (takenBack && !a.live[0].Ready) || a.removalAllowed()
	for _, pod := range a.entry.Pods {
		if !pod.Terminating && (allowed || pod.Finished()) {
			action := a.deletion(pod, cause, a.verdict.String())
			action.Reasons = reasons
			a.actions = append(a.actions, action)
		}
	}
}

// RemovalCause returns the cause of a deletion whose first deciding reason is of the given kind.
func RemovalCause(code placement.Code) Cause {
	switch code {
	case placement.Taint:
		return CauseTaint
	case placement.Cordoned:
		return CauseCordon
	default:
		return CausePlacement
	}
}

func (a *assessor) removalAllowed() bool {
	if a.memory.cleared[a.name()] {
		return true
	}
	a.ineligibleSince = a.earlier.ineligibleSince
	if a.ineligibleSince.IsZero() {
		a.ineligibleSince = a.now
	}
	if end := a.ineligibleSince.Add(a.rules.RemovalGrace); !a.passed(end) {
		a.sets.add(inGrace)
		a.wait = &Wait{Code: WaitRemovalGrace, Message: "the pod stays for the policy's removal.grace of " + a.rules.RemovalGrace.String()}
		return false
	}
	if a.rules.RemovalLimit != nil {
		a.sets.add(removable)
		return false
	}
	return true
}

// rationRemovals clears pending removals, unless together with the recent ones they are past the limit. Then all are
// held, until a person approves them or their nodes are eligible again.
func (s *step) rationRemovals() {
	if n := s.index.size(inGrace); n > 0 && s.report.phase == v1alpha1.PhaseStable {
		s.report = progressing(v1alpha1.ReasonUpdating, "the pod will be removed from %s once removal.grace (%s) is over",
			nameNodes(s.index.all(inGrace), n), s.rules.RemovalGrace)
	}
	account := &s.next.Removals
	if s.rules.RemovalLimit == nil {
		*account = v1alpha1.Removals{}
		return
	}
	account.Recent = slices.DeleteFunc(account.Recent, func(b v1alpha1.RemovalBatch) bool {
		return s.reached(b.Time.Add(policy.RemovalWindow))
	})

	pending, due := s.index.size(removable, inGrace)+s.upcoming, s.index.size(removable)
	allowed := 0
	switch {
	case pending == 0:
		account.Held, account.Approved = 0, 0
	case account.Approved > 0:
		allowed = min(due, int(account.Approved))
		account.Approved -= cluster.Count(allowed)
	case account.Held > 0 || (due+s.upcoming > 0 && s.overRemovalLimit()):
		account.Held = cluster.Count(pending)
		s.reportHeldRemovals(pending)
	case due > 0:
		allowed = due
		s.countRemovals(due)
	}
	s.clearRemovals(allowed)
}

// clearRemovals lets the first n removable nodes lose their pod, and forgets cleared ones that need that no longer.
func (s *step) clearRemovals(n int) {
	kept := slices.DeleteFunc(slices.Collect(maps.Keys(s.memory.cleared)), func(name string) bool {
		t, ok := s.tracks[name]
		return !ok || t.keep || !t.sets.has(populated)
	})
	if added := names(s.index.all(removable), n); len(added) > 0 || len(kept) != len(s.memory.cleared) {
		s.next.Removals.Cleared = v1alpha1.NewNameSet(append(kept, added...)...)
	}
}

// overRemovalLimit reports whether recent and pending removals together are too many. Nodes in their grace count, or a
// mistake that spreads over a few seconds would get the first ones through.
func (s *step) overRemovalLimit() bool {
	recent := 0
	for _, b := range s.next.Removals.Recent {
		if s.now.Sub(b.Time.Time) < policy.RemovalWindow {
			recent += int(b.Count)
		}
	}
	limit := cluster.Scale(*s.rules.RemovalLimit, s.index.size(populated)+max(0, recent-len(s.memory.cleared)))
	return recent+s.index.size(removable, inGrace)+s.upcoming > limit
}

// mayExclude reports whether the target may become stable, as far as the pods that it excludes are concerned. While
// their removal would be held it may not, so that undoing a mistaken selector is still a rollback.
func (s *step) mayExclude() bool {
	if s.rules.RemovalLimit == nil {
		return true
	}
	s.upcoming = s.index.size(excluded)
	account := &s.next.Removals
	return s.upcoming == 0 || account.Approved > 0 || (account.Held == 0 && !s.overRemovalLimit())
}

func (s *step) countRemovals(n int) {
	recent := &s.next.Removals.Recent
	added := v1alpha1.RemovalBatch{Time: metav1.NewMicroTime(s.now), Count: cluster.Count(n)}
	if last := len(*recent) - 1; last >= 0 && (*recent)[last].Time.Truncate(removalBucket).Equal(s.now.Truncate(removalBucket)) {
		added.Count += (*recent)[last].Count
		*recent = (*recent)[:last]
	}
	*recent = append(*recent, added)
}

func (s *step) reportHeldRemovals(pending int) {
	all := []set{removable, inGrace}
	if s.upcoming > 0 {
		all = append(all, excluded)
	}
	example := first(s.index.all(all...))
	verdict := example.verdict
	if example.sets.has(excluded) {
		verdict = example.entry.Verdict
	}
	held := fmt.Sprintf("removing the pod from %s would pass removal.limit (%s): on %s, %s; if that is meant, run `rollcall promote --removals`",
		nameNodes(s.index.all(all...), pending), s.rules.RemovalLimit, example.name(), verdict)
	if s.report.stalled() {
		s.report.message += "; also, " + held
		return
	}
	s.report = waiting(v1alpha1.ReasonRemovalsHeld, "%s", held)
}
