package roll_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

func TestRollsRefusalFitsAnInheritedPolicy(t *testing.T) {
	source := &v1alpha1.ClusterDaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	source.Spec.Policy.Rollout = &v1alpha1.Rollout{}
	for name, c := range map[string]struct {
		onDelete, guarded bool
		want, not         string
	}{
		"guarded":           {guarded: true, want: "cluster policy default paces ds/agent", not: "kubectl"},
		"OnDelete":          {onDelete: true, want: "rollcall.dev/policy=none` and, if no rollcall controller runs, `kubectl delete daemonsetpolicy agent.inherited -n ops`", not: "patch"},
		"without the guard": {want: "cluster policy default would pace it if the guard worked", not: "paces ds/agent"},
	} {
		t.Run(name, func(t *testing.T) {
			ds := &cluster.DaemonSet{Namespace: "ops", Name: "agent", Strategy: cluster.Strategy{OnDelete: c.onDelete}}
			stored := policy.Inherit(source, ds)
			stored.Status.Mode, stored.Status.Guarded = v1alpha1.ModeCompanion, c.guarded
			if got := fmt.Sprint(roll.CheckRollable(ds, stored)); !strings.Contains(got, c.want) || strings.Contains(got, c.not) {
				t.Errorf("want %q and not %q in: %s", c.want, c.not, got)
			}
		})
	}
}
