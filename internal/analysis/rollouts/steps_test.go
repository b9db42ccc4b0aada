package rollouts_test

import (
	"testing"

	"rollcall.dev/rollcall/internal/analysis/rollouts"
)

func TestAReasonDoesNotHideWhatWasDone(t *testing.T) {
	for want, action := range map[string]rollouts.Action{
		`removals approved: 40`:           {Detail: "removals approved: 40"},
		`"CHG-1" (removals approved: 40)`: {Reason: "CHG-1", Detail: "removals approved: 40"},
		`"INC-2" (returning to a)`:        {Reason: "INC-2", Detail: "returning to a; put the template right"},
		`"a freeze"`:                      {Reason: "a freeze", Detail: "paused"},
	} {
		if got := action.Step().Text; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
