package evaluator

import (
	"strings"
	"testing"

	"rollcall.dev/rollcall/internal/plan/check"
)

func expect(t *testing.T, got check.Result, want check.State, detail string) {
	t.Helper()
	if got.State != want || !strings.Contains(got.Detail, detail) {
		t.Errorf("got %+v, want %s with %q", got, want, detail)
	}
}

func TestACheckThatNothingRunsIsUnknown(t *testing.T) {
	for kind, detail := range map[check.Kind]string{"Job": "Job", check.Prometheus: "no Prometheus address", check.WebhookGate: "is not in the file"} {
		expect(t, (&Evaluator{}).Check(t.Context(), nil, check.Request{Kind: kind}), check.Unknown, detail)
	}
}
