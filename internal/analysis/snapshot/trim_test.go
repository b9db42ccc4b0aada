package snapshot_test

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/dump"
	"sigs.k8s.io/randfill"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// oneOf fills a value from those that the code under test tells apart, which random text would never hit.
func oneOf[T any](values ...T) func(*T, randfill.Continue) {
	return func(value *T, c randfill.Continue) { *value = values[c.Intn(len(values))] }
}

func newFiller(seed int64) *randfill.Filler {
	return randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Funcs(
		oneOf(metav1.FieldsV1{}),
		oneOf(metav1.Unix(100, 0), metav1.Unix(200, 0), metav1.Unix(300, 0)),
		oneOf("", "a", "a", "Evicted", "CrashLoopBackOff", "ErrImagePull", "cni"),
		oneOf(map[string]string{"a": "b"}, map[string]string{corev1.MirrorPodAnnotationKey: "a"}, map[string]string{cluster.DeletionCauseAnnotation: "Rollout"}),
		oneOf(metav1.OwnerReference{}, *metav1.NewControllerRef(&metav1.ObjectMeta{Name: "agent", UID: "ds"}, cluster.Kind)),
		oneOf(corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{"pinned"}}),
		oneOf(corev1.PodPending, corev1.PodRunning, corev1.PodFailed),
		oneOf(corev1.PodReady, corev1.PodScheduled, corev1.DisruptionTarget),
		oneOf(corev1.NodeReady, corev1.NodeNetworkUnavailable, corev1.NodeDiskPressure),
		oneOf(corev1.ConditionTrue, corev1.ConditionFalse),
		oneOf(corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever),
		oneOf(corev1.ResourceCPU, corev1.ResourceMemory),
		oneOf[int32](0, 1, 2, 8080),
	)
}

// The commands reduce trimmed objects and the controller reduces whole ones, so Trim must keep all that a reduction reads.
func TestTrimKeepsAllThatIsReadOfPodsAndNodes(t *testing.T) {
	reduce := func(pod *corev1.Pod, node *corev1.Node) []any {
		reduced := cluster.NewPod(pod)
		return []any{
			reduced, cluster.Troubles(pod), cluster.WorkloadNode(pod), cluster.IsClaimable(pod),
			ledger.NewPod(pod, reduced), capacity.DemandOf(pod), cluster.NewNode(node),
		}
	}
	var pinned, warmingUp int
	for seed := range int64(1000) {
		pod, node := new(corev1.Pod), new(corev1.Node)
		filler := newFiller(seed)
		filler.Fill(pod)
		filler.Fill(node)
		want := reduce(pod.DeepCopy(), node.DeepCopy())
		pod, node = pod.DeepCopy(), node.DeepCopy()
		snapshot.Trim(pod)
		snapshot.Trim(node)
		if got := reduce(pod, node); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: trimmed objects give\n%s\nand whole ones\n%s", seed, dump.Pretty(got), dump.Pretty(want))
		}
		if cluster.TargetNode(pod) == "pinned" {
			pinned++
		}
		if trouble := cluster.NewPod(pod).Trouble; trouble != nil && !trouble.From.IsZero() {
			warmingUp++
		}
	}
	if pinned == 0 || warmingUp == 0 {
		t.Errorf("the affinity was read for %d pods and the probe for %d; want some of each", pinned, warmingUp)
	}
}
