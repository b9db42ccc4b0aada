package bench

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/test/harness"
)

// BenchmarkNewCluster installs a network plugin on nodes that all wait for one. The default policy must not stage that.
func BenchmarkNewCluster(b *testing.B) {
	all := fleetSizes(b, "120")
	size := all[len(all)-1]
	results := &table{title: fmt.Sprintf("%d nodes that wait for their network plugin", size)}
	for _, name := range []string{"stock", "guarded", "replace"} {
		column := results.column(name)
		b.Run(name, func(b *testing.B) { column[coverageWall] = coverNewCluster(newFleet(b, size), name).Seconds() })
	}
	results.print(os.Stdout)
}

// coverNewCluster returns how long after the DaemonSet's creation every node has a ready pod. Each controller has its usual rate limit.
func coverNewCluster(f *fleet, contender string) time.Duration {
	const tainted = `{"spec": {"taints": [{"key": "cni.example/agent-not-ready", "effect": "NoSchedule"}]}}`
	f.each(len(f.nodes), func(ctx context.Context, i int) error {
		_, err := f.client.CoreV1().Nodes().Patch(ctx, f.nodes[i], types.MergePatchType, []byte(tainted), metav1.PatchOptions{})
		return err
	})
	flags := []string{"--kube-api-qps=50", "--kube-api-burst=100"}
	if contender != "replace" {
		harness.WaitLog(f.tb, f.Stock(f.tb), "Caches are synced")
	}
	if contender != "stock" {
		f.InstallCRDs(f.tb)
		f.ApplyClusterPolicy(f.tb, "default", "policy: {rollout: {onFailure: Rollback}}")
	}
	switch contender {
	case "guarded":
		f.InstallGuard(f.tb)
		webhooks := f.Webhooks(f.tb).Register()
		harness.WaitLog(f.tb, f.Controller(f.tb, append(webhooks.Flags(), flags...)...), "Managing DaemonSets")
		harness.Eventually(f.tb, "the pod webhook", func() error { return webhooks.Reached(metav1.NamespaceDefault) })
	case "replace":
		harness.WaitLog(f.tb, f.Controller(f.tb, append(flags, "--mode=replace")...), "Managing DaemonSets")
	}
	f.createNamespace(rolled)
	pods, began := watchPods(f, rolled), time.Now()
	f.createDaemonSet(rolled, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	pods.awaitReady(oldImage, len(f.nodes))
	return time.Since(began)
}
