package plan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// archives reads the rig's archive, and decodes each only once.
type archives struct {
	read  []*revision.Stored
	store *history.Store
	// acts counts the commands that have changed the policy.
	acts int
}

func (r *rig) archive() *history.Store {
	stored := slices.DeleteFunc(slices.Collect(maps.Values(r.Revisions)), func(s *revision.Stored) bool { return s.ArchiveFor == "" })
	if r.past.store == nil || !slices.Equal(stored, r.past.read) {
		r.past.read, r.past.store = stored, history.Open(types.NamespacedName{Namespace: r.DaemonSet.Namespace, Name: r.DaemonSet.Name}, stored)
	}
	return r.past.store
}

// wholeHistory is what `rollcall history` would read.
func (r *rig) wholeHistory() *history.Archive {
	if r.Policy == nil {
		return r.archive().Shown()
	}
	return r.archive().Shown(r.Policy.Status.History)
}

// describeHistory is the output of a transcript's `history`.
func (s *scribe) describeHistory() string {
	all := s.wholeHistory()
	var lines []string
	actions := func(number int64) {
		for _, a := range all.Actions {
			if a.Rollout == number {
				lines = append(lines, fmt.Sprintf("  %s %s by %q: %s", a.Time.Sub(epoch), a.Action, a.User, a.Detail))
			}
		}
	}
	actions(0)
	for _, r := range all.Rollouts {
		line := fmt.Sprintf("%d. %s %s, started %s", r.Number, r.Images, r.Outcome, r.Started.Sub(epoch))
		for _, part := range []struct {
			applies bool
			text    string
		}{
			{r.FirstInstall, "first install"}, {r.Partial, "partial"}, {r.From != "", "from " + r.From},
			{!r.Completed.IsZero(), fmt.Sprint("stable at ", r.Completed.Sub(epoch))}, {!r.Ended.IsZero(), fmt.Sprint("ended ", r.Ended.Sub(epoch))},
			{r.RolledBackTo != "", "back to " + r.RolledBackTo}, {!r.Returned.IsZero(), fmt.Sprint("returned ", r.Returned.Sub(epoch))},
		} {
			if part.applies {
				line += ", " + part.text
			}
		}
		if lines = append(lines, line); r.Reason != "" {
			lines = append(lines, fmt.Sprintf("  %s %v: %s", r.Reason, r.Nodes, r.Message))
		}
		for _, w := range r.Waves {
			lines = append(lines, fmt.Sprintf("  %s wave %s: ended=%t passed=%t updated=%d", w.Started.Sub(epoch), w.Name, !w.Ended.IsZero(), w.Passed, w.Updated))
		}
		actions(r.Number)
	}
	if len(lines) == 0 {
		return "empty"
	}
	return s.readable(lines)
}

// historyAudit is what the auditor has seen of the history.
type historyAudit struct {
	seen *history.Archive
	// mayLack is set once a policy has been deleted, perhaps with what only it had.
	mayLack bool
}

// checkHistory checks the history that a decision leaves: against the one before, the commands given, and the status.
func (a *auditor) checkHistory(before, after *v1alpha1.DaemonSetPolicyStatus) {
	if !a.options.KeepsHistory {
		return
	}
	all, was := a.wholeHistory(), a.pastAudit.seen
	if a.pastAudit.seen = all; was == nil || a.pastAudit.mayLack {
		was = &history.Archive{}
	}
	for i, r := range all.Rollouts {
		if underWay := r.Outcome == v1alpha1.OutcomeInProgress; r.Number != int64(i+1) || underWay != r.Ended.IsZero() || (underWay && i < len(all.Rollouts)-1) {
			a.failf("rollout %d of the history is %+v", i+1, r)
		}
	}
	for i, old := range was.Rollouts {
		if i >= len(all.Rollouts) || all.Rollouts[i].Revision != old.Revision || !all.Rollouts[i].Started.Equal(&old.Started) {
			a.failf("the history has lost %+v", old)
		} else if is := all.Rollouts[i].Outcome; is != old.Outcome && old.Outcome != v1alpha1.OutcomeInProgress &&
			(old.Outcome == v1alpha1.OutcomeSuperseded || (is != v1alpha1.OutcomeHalted && is != v1alpha1.OutcomeRolledBack)) {
			a.failf("rollout %d went from %s to %s", old.Number, old.Outcome, is)
		}
	}
	named := 0
	for _, action := range all.Actions {
		if action.User != "" {
			named++
		} else if action.Action != v1alpha1.ActionEdit && !a.editedStatus {
			a.failf("the history has %+v, which nobody did", action)
		}
	}
	if named > a.past.acts || (named < a.past.acts && !a.pastAudit.mayLack) {
		a.failf("the history has %d of %d commands", named, a.past.acts)
	}
	a.checkLatestRollout(before, after, all.Latest(), len(all.Rollouts)-len(was.Rollouts))
}

func (a *auditor) checkLatestRollout(before, after *v1alpha1.DaemonSetPolicyStatus, latest *v1alpha1.RolloutRecord, added int) {
	reason := policy.ReasonOf(after)
	if reason == v1alpha1.ReasonAwaitingStock || reason == v1alpha1.ReasonGuardLifted || reason == v1alpha1.ReasonHeldBack {
		return
	}
	var outcome v1alpha1.Outcome
	if latest != nil && latest.Revision == after.TargetRevision {
		outcome = latest.Outcome
	}
	failed := policy.FailureOf(&after.Memory, after.TargetRevision) != nil
	continues := before.Progress != nil && before.TargetRevision == after.TargetRevision && before.DaemonSetUID == after.DaemonSetUID
	switch {
	case after.Progress != nil && !failed && outcome != v1alpha1.OutcomeInProgress,
		latest != nil && latest.Outcome == v1alpha1.OutcomeInProgress && (outcome == "" || failed),
		continues && after.Progress == nil && after.StableRevision == after.TargetRevision && !after.StableNeverAvailable && outcome != v1alpha1.OutcomeCompleted,
		continues && added > 0 && !a.pastAudit.mayLack && !a.editedStatus,
		outcome == v1alpha1.OutcomeInProgress && after.Phase == v1alpha1.PhaseStable && after.StableRevision != "" && !after.StableNeverAvailable,
		outcome != "" && failed && after.Phase == v1alpha1.PhaseRolledBack && outcome != v1alpha1.OutcomeRolledBack && outcome != v1alpha1.OutcomeSuperseded,
		outcome == v1alpha1.OutcomeCompleted && failed:
		a.failf("the policy is %s (%s), but the latest rollout of the history is %+v", after.Phase, after.Reason, latest)
	}
}

func TestTheHistoryOfAThousandRolloutsIsBounded(t *testing.T) {
	const releases = 1000
	r := newRig()
	do := func(line string) {
		t.Helper()
		if err := r.do(line); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range []string{"join a b", "policy {rollout: {onFailure: Rollback, probation: 0s, gates: {maxRestarts: 0}}}", "wait 1m"} {
		do(line)
	}
	start := len(r.wholeHistory().Rollouts)
	var archive, status, objects int
	for i := range releases {
		image := fmt.Sprint("registry.example.com/agent:v", i)
		if i%10 == 5 {
			image = "crash-" + image
		}
		for _, line := range []string{"apply image=" + image, "wait 1s", "pause", "resume", "wait 5m"} {
			do(line)
		}
		if i%7 == 0 {
			do("restart")
		}
		r.archive()
		recent, _ := json.Marshal(r.Policy.Status.History)
		archive, status, objects = max(archive, len(r.past.read[0].Data())), max(status, len(recent)), max(objects, len(r.past.read))
	}
	all := r.wholeHistory()
	t.Logf("at most %d bytes in %d archive and %d in the status; %d rollouts and %d actions are kept", archive, objects, status, len(all.Rollouts), len(all.Actions))
	if archive > history.MaxArchiveBytes || objects != 1 || status > 1024 {
		t.Error("the history is too large")
	}
	if latest := all.Latest(); latest.Number != int64(start+releases) || !strings.HasSuffix(latest.Images[0], ":v999") || len(all.Rollouts) < 50 {
		t.Errorf("the latest of %d rollouts is %+v", len(all.Rollouts), latest)
	}
	if first := all.Rollouts[0].Number; first != all.DroppedThrough+1 || first+int64(len(all.Rollouts)) != all.Latest().Number+1 {
		t.Errorf("the rollouts through %d were dropped, but the first of %d is %d", all.DroppedThrough, len(all.Rollouts), first)
	}
}
