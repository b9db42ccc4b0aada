package chaos

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/rollouts"
)

// checkHistory holds `rollcall history` to the statuses that were stored: each release is there once, with the outcome that it had.
// Only a DaemonSet that is made again, or a guard that is lost, may have a release start twice.
func checkHistory(changes []change, items []rollouts.Rollout) (violations []violation) {
	fail := func(format string, args ...any) {
		violations = append(violations, violation{historyIsRight, fmt.Sprintf(format, args...)})
	}
	tried, stable, failed, daemonSets := sets.New[string](), sets.New[string](), sets.New[string](), sets.New[types.UID]()
	for _, c := range changes {
		status := c.policy
		if status == nil {
			continue
		}
		if status.Progress != nil {
			tried.Insert(status.TargetRevision)
		}
		daemonSets.Insert(status.DaemonSetUID)
		stable.Insert(status.StableRevision)
		for _, failure := range status.FailedRevisions {
			failed.Insert(failure.Revision)
		}
	}
	daemonSets.Delete("")
	for i, item := range items {
		if item.Number != int64(i+1) || item.Outcome == v1alpha1.OutcomeInProgress {
			fail("rollout %d has the number %d, and is %s", i+1, item.Number, item.Outcome)
		}
	}
	for _, hash := range sets.List(tried) {
		own := slices.DeleteFunc(slices.Clone(items), func(item rollouts.Rollout) bool { return item.Revision != hash })
		whole := slices.DeleteFunc(slices.Clone(own), func(item rollouts.Rollout) bool { return item.Code == v1alpha1.ReasonNoLongerPaced })
		if len(own) == 0 || len(whole) > len(daemonSets) {
			fail("revision %s is there %d times", hash, len(own))
		}
		if len(whole) == 0 {
			continue
		}
		switch outcome := whole[len(whole)-1].Outcome; {
		case failed.Has(hash) && outcome != v1alpha1.OutcomeRolledBack && outcome != v1alpha1.OutcomeHalted,
			!failed.Has(hash) && stable.Has(hash) && outcome != v1alpha1.OutcomeCompleted && len(daemonSets) == 1,
			outcome == v1alpha1.OutcomeCompleted && !stable.Has(hash):
			fail("revision %s is %s, but that it was stable is %t, and that it failed is %t", hash, outcome, stable.Has(hash), failed.Has(hash))
		}
	}
	return violations
}
