package harness

import (
	"encoding/json"
	"testing"

	"rollcall.dev/rollcall/internal/analysis/rollouts"
)

// PastRollouts is the JSON of `rollcall history`.
type PastRollouts struct {
	Items      []rollouts.Rollout
	DaemonSets []rollouts.Report
	Dropped    []rollouts.Dropped
}

// PastRollouts runs `rollcall history` with some arguments.
func (s *Sandbox) PastRollouts(t testing.TB, args ...string) (past PastRollouts) {
	t.Helper()
	Must(t, json.Unmarshal([]byte(Output(t, s.RollcallCommand(t, append([]string{"history", "--output=json"}, args...)...))), &past))
	return past
}
