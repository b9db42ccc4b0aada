package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/ledger"
)

func TestRecallTellsRollbacksFromSurprises(t *testing.T) {
	const at = " at 2026-03-06 12:00:00 UTC "
	for _, c := range []struct {
		causes string
		all    bool
		want   string
	}{
		{"Rollout Rollout", false, ""},
		{"Rollout Rollout", true, "2 pods deleted in the last day, most recently pod-1" + at + "(Rollout)"},
		{"Rollback", false, "pod pod-0 was deleted" + at + "(Rollback)"},
		{"Rollout Rollout Rollback", false, "3 pods deleted in the last day, 1 of them by a rollback, most recently pod-2" + at + "(Rollback)"},
		{"Evicted Rollout", false, "2 pods deleted in the last day, 1 of them unexpectedly, most recently pod-1" + at + "(Rollout); earlier, pod-0" + at + "(Evicted)"},
		{"External Rollback Rollout Rollout", true, "4 pods deleted in the last day, 1 of them by a rollback and 1 unexpectedly, most recently pod-3" + at + "(Rollout); earlier, pod-1" + at + "(Rollback)"},
		{"Rollback External Evicted", false, "3 pods deleted in the last day, 1 of them by a rollback and 2 unexpectedly, most recently pod-2" + at + "(Evicted)"},
	} {
		var recent []ledger.Entry
		for i, cause := range strings.Fields(c.causes) {
			recent = append(recent, ledger.Entry{
				Namespace: "ops",
				Deletion:  v1alpha1.Deletion{Time: ago(0), DaemonSet: "agent", Pod: fmt.Sprint("pod-", i), Node: "node-1", Cause: cause},
			})
		}
		r := &explain.Report{Namespace: "ops", Name: "agent", Nodes: []explain.Node{{Name: "node-1"}}}
		r.AddDeletions(recent, c.all)
		got := ""
		for _, reason := range r.Nodes[0].Reasons {
			got += reason.Message
		}
		if got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.causes, got, c.want)
		}
	}
}
