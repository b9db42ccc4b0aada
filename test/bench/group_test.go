package bench

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// BenchmarkGroup releases the slowest DaemonSet of an exclusion group alone, and then all three together.
func BenchmarkGroup(b *testing.B) {
	all := fleetSizes(b, "120")
	s := harness.New(b, harness.Options{})
	s.InstallCRDs(b)
	s.Controller(b, append(rateLimit(), "--mode=replace", "--node-action-namespaces=*")...)
	sc, daemons := s.Scope(b, all[len(all)-1]), []string{"slowest", "slow", "quick"}
	for i, name := range daemons {
		sc.CreateDaemonSet(name, name+":v1", func(ds *appsv1.DaemonSet) {
			ds.Spec.Template.Annotations[simulate.StartDelay] = fmt.Sprint(len(daemons)-i, "s")
		})
		sc.WaitRolledOut(name, len(sc.Nodes))
		sc.ApplyPolicy(name, `rollout: {exclusionGroup: network, maxUnavailable: 10%, waves: [{name: canary, count: 1, soak: 0s}]}`)
		sc.Kubectl("wait", "--for=condition="+v1alpha1.ConditionReady, "daemonsetpolicy/"+name)
	}
	release := func(tag string, names ...string) time.Duration {
		began := time.Now()
		for _, name := range names {
			sc.SetImage(name, name+":"+tag)
		}
		for _, name := range names {
			sc.Kubectl("rollout", "status", "daemonset/"+name, "--timeout="+patience.String())
		}
		return time.Since(began)
	}
	observer := sc.Observe("")
	alone, together := release("v2", daemons[0]), release("v3", daemons...)
	if lacking := observer.History().PeakLacking(sc.Nodes, len(daemons)); lacking != 1 {
		b.Errorf("a node lacked %d daemons at once", lacking)
	}
	fmt.Printf("\n%d nodes. The slowest alone: %.0f s. Three together: %.0f s, or %.2f times as long.\n\n",
		len(sc.Nodes), alone.Seconds(), together.Seconds(), together.Seconds()/alone.Seconds())
}
