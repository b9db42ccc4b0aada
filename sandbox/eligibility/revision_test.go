package eligibility

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"k8s.io/kubernetes/pkg/controller/daemon/util"
	"sigs.k8s.io/randfill"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
)

const randomDaemonSets = 2000

// randomDaemonSet fills any field of the template. It returns the DaemonSet as each controller would get it from a
// server: stock by protobuf, and rollcall by JSON.
func randomDaemonSet(t *testing.T, seed int64) (*appsv1.DaemonSet, *cluster.DaemonSet) {
	d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
	drawn := appsv1.DaemonSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "fleet", Name: pick(d, "agent", "agent.example", strings.Repeat("long", 20)), UID: "uid",
			Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: pick(d, "1", "042", "none")},
		},
		Spec:   appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "agent"}}},
		Status: appsv1.DaemonSetStatus{CollisionCount: pick(d, nil, new(int32(0)), new(d.Int32()))},
	}
	randfill.NewWithSeed(seed).NilChance(0.6).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = resource.MustParse(strconv.Itoa(c.Intn(5000)) + pick(d, "", "m", "Mi", "k", ".5"))
		},
		func(n *intstr.IntOrString, c randfill.Continue) {
			*n = pick(d, intstr.FromInt32(c.Int31()), intstr.FromString("<http>"))
		},
		func(meta *metav1.ObjectMeta, c randfill.Continue) {
			c.Fill(&meta.Name)
			c.Fill(&meta.Labels)
			c.Fill(&meta.Annotations)
			c.Fill(&meta.Finalizers)
		},
	).Fill(&drawn.Spec.Template)
	if d.oneIn(2) {
		d.place(&drawn.Spec.Template.Spec)
	}

	var typed appsv1.DaemonSet
	wire, err := drawn.Marshal()
	harness.Must(t, err)
	harness.Must(t, typed.Unmarshal(wire))

	var object unstructured.Unstructured
	text, err := json.Marshal(&drawn)
	harness.Must(t, err)
	harness.Must(t, object.UnmarshalJSON(text))
	ours, err := cluster.NewDaemonSet(&object)
	harness.Must(t, err)
	return &typed, ours
}

func TestRevisionsEqualKubernetes(t *testing.T) {
	for seed := range int64(randomDaemonSets) {
		ds, ours := randomDaemonSet(t, seed)
		got := revision.NewHistory(ours, nil, "").Required[0].Object

		if same, err := daemon.Match(ds, got); !same {
			t.Fatalf("seed %d: Kubernetes does not recognize these bytes (%v):\n%s", seed, err, got.Data.Raw)
		}
		hash := controller.ComputeHash(&ds.Spec.Template, ds.Status.CollisionCount)
		if got.Name != ds.Name+"-"+hash || got.Labels[appsv1.ControllerRevisionHashLabelKey] != hash {
			t.Fatalf("seed %d: got name %s and labels %v, want hash %s", seed, got.Name, got.Labels, hash)
		}
	}
}

func TestPodsEqualKubernetes(t *testing.T) {
	const node, name = "node-1", "agent-abcde"
	for seed := range int64(randomDaemonSets) {
		ds, ours := randomDaemonSet(t, seed)
		current := revision.NewHistory(ours, nil, "").Current
		var got corev1.Pod
		harness.Must(t, json.Unmarshal(current.Pod(ours, node, name), &got))

		generation, _ := util.GetTemplateGeneration(ds) // Stock, too, goes on without one.
		template := util.CreatePodTemplate(ds.Spec.Template, generation, current.Hash)
		template.Spec.Affinity = util.ReplaceDaemonSetPodNodeNameNodeAffinity(template.Spec.Affinity, node)
		want, err := controller.GetPodFromTemplate(&template, ds, metav1.NewControllerRef(ds, cluster.Kind))
		harness.Must(t, err)
		want.APIVersion, want.Kind, want.Namespace, want.Name = "v1", "Pod", ds.Namespace, name

		if !equality.Semantic.DeepEqual(&got, want) {
			t.Fatalf("seed %d (-want +got):\n%s", seed, diff.Diff(want, &got))
		}
	}
}
