package controller

import (
	"reflect"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/dump"
	"sigs.k8s.io/randfill"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// randomPod fills every field of a pod, and then makes it plausible enough to reach the code that reads its spec.
func randomPod(seed int64) *corev1.Pod {
	oneOf := func(c randfill.Continue, values ...string) string { return values[c.Intn(len(values))] }
	var pod corev1.Pod
	randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Funcs(
		func(*metav1.FieldsV1, randfill.Continue) {},
		func(owner *metav1.OwnerReference, c randfill.Continue) {
			*owner = metav1.OwnerReference{APIVersion: "apps/v1", Kind: oneOf(c, "DaemonSet", "DaemonSet", "ReplicaSet"), UID: "owner", Controller: new(true)}
		},
		func(spec *corev1.PodSpec, c randfill.Continue) {
			c.FillNoCustom(spec)
			spec.NodeName = oneOf(c, "", "bound")
		},
		func(pin *corev1.NodeSelectorRequirement, _ randfill.Continue) {
			*pin = corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{"pinned"}}
		},
		func(container *corev1.Container, c randfill.Continue) {
			c.FillNoCustom(container)
			container.Name = oneOf(c, "a", "b")
			container.RestartPolicy = []*corev1.ContainerRestartPolicy{nil, new(corev1.ContainerRestartPolicyAlways)}[c.Intn(2)]
		},
		func(status *corev1.ContainerStatus, c randfill.Continue) {
			c.FillNoCustom(status)
			status.Name, status.State.Waiting = oneOf(c, "a", "b"), nil
			if exit := status.State.Terminated; exit != nil {
				exit.ExitCode = c.Int31n(2)
			}
		},
	).Fill(&pod)
	return &pod
}

func TestLeanPodsLackNothingThatIsKept(t *testing.T) {
	c := newClusterCache(plan.Options{}, nil, newFakeClock(), logr.Discard())
	var pinned, warmingUp int
	for seed := range int64(500) {
		data, err := randomPod(seed).Marshal()
		if err != nil {
			t.Fatal(err)
		}
		var whole corev1.Pod
		if err := whole.Unmarshal(data); err != nil {
			t.Fatal(err)
		}
		lean, err := cluster.UnmarshalLeanPod(data)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		got, want := c.reducePod(lean), c.reducePod(&whole)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: the lean pod gives\n%s\nand the whole one\n%s", seed, dump.Pretty(got), dump.Pretty(want))
		}
		if _, err := cluster.UnmarshalLeanPod(data[:len(data)-1]); err == nil {
			t.Fatalf("seed %d: a pod that was cut short was accepted", seed)
		}
		if want == nil || want.pod == nil {
			continue
		}
		if want.pod.Node == "pinned" {
			pinned++
		}
		if trouble := want.pod.Trouble; trouble != nil && !trouble.From.IsZero() {
			warmingUp++
		}
	}
	if pinned == 0 || warmingUp == 0 {
		t.Errorf("%d pods were placed by their affinity and %d judged by their probe; want some of each", pinned, warmingUp)
	}
}
