package policy_test

import (
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// A window is either refused, or open by the time at which it says that it opens.
func FuzzWindow(f *testing.F) {
	f.Add("0 2 * * 5-7/2,1", "1h", "Europe/Berlin", uint32(1774744200))
	f.Add("30 2 29 2 *", "2d", "Australia/Lord_Howe", uint32(0))
	f.Add("@weekly", "90m", "", uint32(1<<31))
	f.Add("0 2 9 2 *", "0.1ns", "", uint32(0))
	f.Fuzz(func(t *testing.T, cron, length, zone string, unix uint32) {
		rules := policy.Compile(&v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Rollout: &v1alpha1.Rollout{
			Windows: []v1alpha1.Window{{Cron: cron, Duration: v1alpha1.Duration(length), TimeZone: zone}},
		}}})
		if rules.Problem != nil {
			return
		}
		now := time.Unix(int64(unix), 0)
		open, next := rules.Rollout.Windows.Open(now)
		if open || next.IsZero() {
			return
		}
		if opened, _ := rules.Rollout.Windows.Open(next); !next.After(now) || !opened {
			t.Errorf("at %s it is to open at %s, and that it is open then is %t", now, next, opened)
		}
	})
}
