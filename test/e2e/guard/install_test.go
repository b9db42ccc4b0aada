package guard_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

func TestAFirstInstallUnderAClusterPolicy(t *testing.T) {
	in := install(t)
	r, joining := newRig(t, sandbox, 8), newRig(t, sandbox, 0)
	for _, r := range []*rig{r, joining} {
		r.clusterPolicy("default", "policy: "+defaultRules)
	}

	// The stock controller has the DaemonSet before there is an inherited policy.
	d := &daemon{rig: r, name: agent, observer: r.Observe(agent)}
	r.CreateDaemonSet(agent, bad)
	d.await(v1alpha1.ReasonUnproven, r.Nodes[0])
	r.AwaitGuarded(policy.InheritedName(agent), v1alpha1.ReasonGuardProved)
	harness.Equal(t, "the nodes that got the pod", d.observer.HistoryAfter(quiet).Creations().Nodes(), r.Nodes[:1])

	// Nodes that wait for their network plugin wait for nothing else, though the soak would take two minutes.
	for range 4 {
		joining.AddNode(harness.NoSchedule("example.com/cni-not-ready"))
	}
	joining.CreateDaemonSet("cni", v1, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	cni := &daemon{rig: joining, name: "cni"}
	cni.runs(v1)
	harness.Equal(t, "the account of batches", cni.await(v1alpha1.ReasonUpToDate).Status.Staging, nil)

	// With rollcall gone, a joining node gets its pod, and that wakes the stock controller for the rest.
	in.kill()
	r.AddNode()
	d.runs(bad)
	r.add("later")
}
