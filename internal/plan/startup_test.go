package plan_test

import (
	"strings"
	"testing"

	"rollcall.dev/rollcall/internal/plan/startup"
)

// The rig's taint `dedicated` has a key that nothing would take for that of a start-up taint.
func TestAStartupTaintWaitsForTheRevisionThatTheNodeGets(t *testing.T) {
	const (
		named   = "policy {startupTaint: dedicated, rollout: {onFailure: Rollback}}"
		running = "join n1 n2 pool=main; apply tolerate=all; wait 10s; " + named + "; wait 1m; "
		joins   = "join new taint=NoSchedule"
	)
	for name, c := range map[string]struct {
		commands string
		want     startup.Outcome
	}{
		"a pod that starts":                                 {running + joins + "; wait 1s", startup.AwaitDaemons},
		"a pod that is available":                           {running + joins + "; wait 5s", startup.Remove},
		"minReadySeconds":                                   {running + "apply min-ready=30s; " + joins + "; wait 20s", startup.AwaitDaemons},
		"a pod that crashes":                                {running + joins + " behave=crash; wait 1h", startup.AwaitDaemons},
		"stable, during a bad release":                      {running + "apply image=crash; wait 1s; " + joins + "; wait 5s", startup.Remove},
		"stable, after a rollback":                          {running + "apply image=crash; wait 5m; " + joins + "; wait 5s", startup.Remove},
		"stable, where the target drops the node":           {running + "apply pool=other; wait 1m; " + joins + " behave=crash; wait 5m", startup.AwaitDaemons},
		"a node that only a failed target admits":           {"join n1 pool=main; apply tolerate=all pool=main; wait 10s; " + named + "; wait 1m; apply pool= image=crash; wait 5m; " + joins + "; wait 1s", startup.AwaitLabels},
		"a first install, which the node does not wait for": {"new; join n1 n2; " + joins + "; apply tolerate=all; " + named + "; wait 10s", startup.Remove},
		"a template that does not tolerate it":              {"join n1; " + named + "; wait 1m; " + joins + "; wait 2m", startup.Remove},
	} {
		for _, mode := range []string{"replace", "guarded"} {
			a := newAuditor()
			for command := range strings.SplitSeq("mode "+mode+"; "+c.commands, "; ") {
				if err := a.do(command); err != nil {
					t.Fatalf("%s, %s: %s: %v", name, mode, command, err)
				}
			}
			if got := startup.Judge(a.Nodes["new"], []startup.Daemon{a.Planner.Daemon("new", "dedicated")}, a.Now); got[0].Outcome != c.want {
				t.Errorf("%s, %s: got %+v, want outcome %d", name, mode, got, c.want)
			}
		}
	}
}
