package preview

import (
	"slices"

	"rollcall.dev/rollcall/internal/model/policy"
)

// WarnOfCycles warns in each result whose rollout would be in a cycle of waitFor, if all the changes were applied together.
func (c *Cluster) WarnOfCycles(results []*Result) {
	waits := map[string]policy.Waits{}
	for _, r := range results {
		if waits[r.Namespace] == nil {
			waits[r.Namespace] = policy.WaitsIn(r.Namespace, c.snapshot.Policies)
		}
		if r.changesSpec() {
			waits[r.Namespace][r.Name] = r.Awaited
		}
	}
	for _, r := range results {
		if cycle := waits[r.Namespace].Cycle(r.Name); cycle != nil {
			r.Warnings = slices.Insert(r.Warnings, 0, Finding{Code: DependencyCycle, Message: cycle.String(), Fix: policy.CycleFix})
		}
	}
}
