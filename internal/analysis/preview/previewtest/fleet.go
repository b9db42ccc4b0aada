// Package previewtest builds small clusters for tests of previews.
package previewtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Now is the time of every fleet: a Friday.
var Now = time.Date(2026, time.March, 6, 12, 0, 0, 0, time.UTC)

// Edit changes a DaemonSet's manifest.
type Edit = func(*appsv1.DaemonSet)

// Agent returns the manifest of ops/agent, with image agent:v1 and a readiness probe, after edits.
func Agent(edits ...Edit) *appsv1.DaemonSet {
	labels := map[string]string{"app": "agent"}
	ds := &appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "agent"},
		Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "agent", Image: "agent:v1",
				ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}}}},
		}},
	}
	for _, edit := range edits {
		edit(ds)
	}
	return ds
}

// V2 changes the image.
func V2(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.Containers[0].Image = "agent:v2" }

// TolerateAll has the pod tolerate every taint.
func TolerateAll(ds *appsv1.DaemonSet) {
	ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

// NoProbe drops the readiness probe.
func NoProbe(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.Containers[0].ReadinessProbe = nil }

// OnDelete sets that strategy.
func OnDelete(ds *appsv1.DaemonSet) {
	ds.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
}

// HostPort takes port 9100 of the node.
func HostPort(ds *appsv1.DaemonSet) {
	ds.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 9100, HostPort: 9100}}
}

// Budget sets maxUnavailable and maxSurge.
func Budget(unavailable, surge string) Edit {
	return func(ds *appsv1.DaemonSet) {
		ds.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.Parse(unavailable)), MaxSurge: new(intstr.Parse(surge))}
	}
}

// Selector sets a nodeSelector of one label.
func Selector(key, value string) Edit {
	return func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector = map[string]string{key: value} }
}

// CPU sets the container's request.
func CPU(amount string) Edit {
	return func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
}

// Spec merges YAML into the pod spec as kubectl patch would, with containers by their name. It panics if that is invalid.
func Spec(text string) Edit {
	return func(ds *appsv1.DaemonSet) {
		spec := &ds.Spec.Template.Spec
		patch, errPatch := yaml.YAMLToJSON([]byte(text))
		original, errOriginal := json.Marshal(spec)
		merged, errMerge := strategicpatch.StrategicMergePatch(original, patch, spec)
		*spec = corev1.PodSpec{}
		if err := errors.Join(errPatch, errOriginal, errMerge, yaml.UnmarshalStrict(merged, spec)); err != nil {
			panic(err)
		}
	}
}

// Policy returns the manifest of the agent's policy, given its spec as YAML in flow style.
func Policy(spec string) string {
	return "apiVersion: rollcall.dev/v1alpha1\nkind: DaemonSetPolicy\nmetadata: {name: agent, namespace: ops}\nspec: " + spec + "\n"
}

// Fleet is a cluster with one DaemonSet. Its fields may be edited until it is dumped.
type Fleet struct {
	Nodes []*corev1.Node
	// Pods start out with one for each node, in the same order.
	Pods      []*corev1.Pod
	Revisions []*appsv1.ControllerRevision
	DaemonSet *unstructured.Unstructured
	Policy    *unstructured.Unstructured

	t testing.TB
}

// NewFleet returns nodes with 4 CPUs, dealt over the values a, b and c of the label zone. Each runs a pod of Agent,
// which took 9 seconds to be ready.
func NewFleet(t testing.TB, nodes int, edits ...Edit) *Fleet {
	f := &Fleet{t: t}
	ds, current := f.Apply(edits...)
	created := metav1.NewTime(Now.Add(-time.Hour))
	for i := range nodes {
		name := fmt.Sprintf("node-%0*d", len(fmt.Sprint(nodes)), i+1)
		f.Nodes = append(f.Nodes, &corev1.Node{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"zone": string(rune('a' + i%3))}},
			Status: corev1.NodeStatus{
				Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")},
				Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(Now)}},
			},
		})
		pod := &corev1.Pod{}
		f.must(json.Unmarshal(current.Pod(ds, name, "agent-"+name), pod))
		pod.UID, pod.CreationTimestamp, pod.Spec.NodeName = types.UID(pod.Name), created, name
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(created.Add(9 * time.Second))},
		}}
		f.Pods = append(f.Pods, pod)
	}
	return f
}

func (f *Fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Apply stores a new template, with its revision and kubectl's record, and touches no pod.
func (f *Fleet) Apply(edits ...Edit) (*cluster.DaemonSet, *revision.Revision) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(Agent(edits...))
	f.must(err)
	record, err := json.Marshal(fields)
	f.must(err)
	f.DaemonSet, err = manifest.Default(&unstructured.Unstructured{Object: fields})
	f.must(err)
	generation := int64(len(f.Revisions) + 1)
	f.DaemonSet.SetUID("agent")
	f.DaemonSet.SetGeneration(generation)
	f.DaemonSet.SetAnnotations(map[string]string{appsv1.DeprecatedTemplateGeneration: fmt.Sprint(generation), corev1.LastAppliedConfigAnnotation: string(record)})
	ds, err := cluster.NewDaemonSet(f.DaemonSet)
	f.must(err)
	history := revision.NewHistory(ds, nil, "")
	stored := history.Required[0].Object
	stored.APIVersion, stored.Kind, stored.UID, stored.Revision = "apps/v1", "ControllerRevision", types.UID(stored.Name), generation
	f.Revisions = append(f.Revisions, stored)
	return ds, history.Current
}

// SetPolicy stores a policy that a controller has seen.
func (f *Fleet) SetPolicy(spec string) {
	f.Policy = &unstructured.Unstructured{}
	f.must(yaml.Unmarshal([]byte(Policy(spec)+"status: {observedGeneration: 1}"), f.Policy))
	f.Policy.SetUID("policy")
	f.Policy.SetGeneration(1)
}

// Finish has a new template on every node, as after a rollout under the policy that is on probation.
func (f *Fleet) Finish(edits ...Edit) {
	previous := f.Pods[0].Labels[appsv1.ControllerRevisionHashLabelKey]
	ds, current := f.Apply(edits...)
	for _, pod := range f.Pods {
		f.must(json.Unmarshal(current.Pod(ds, pod.Spec.NodeName, pod.Name), pod))
	}
	f.DaemonSet.Object["status"] = map[string]any{"observedGeneration": ds.Generation}
	status := v1alpha1.DaemonSetPolicyStatus{
		ObservedGeneration: 1, ObservedDaemonSetGeneration: ds.Generation, Phase: v1alpha1.PhaseStable, Reason: "revision " + current.Hash + " is rolled out",
		Memory: v1alpha1.Memory{
			DaemonSetUID: ds.UID, StableRevision: current.Hash, TargetRevision: current.Hash,
			FormerRevisions: []string{previous}, ProbationStart: &metav1.MicroTime{Time: Now},
		},
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	f.must(err)
	f.Policy.Object["status"] = fields
}

// KeepFailed applies a new template, and stores what outlives a policy under which that failed and was rolled back.
func (f *Fleet) KeepFailed(edits ...Edit) {
	stable := f.Pods[0].Labels[appsv1.ControllerRevisionHashLabelKey]
	ds, failed := f.Apply(edits...)
	kept := revision.Kept{Stable: stable, Failed: []v1alpha1.Failure{{Revision: failed.Hash, Reason: v1alpha1.ReasonTooManyRestarts}}}
	for _, change := range revision.NewHistory(ds, nil, "").Keep(kept) {
		record := change.Object
		record.APIVersion, record.Kind, record.UID = "apps/v1", "ControllerRevision", types.UID(record.Name)
		f.Revisions = append(f.Revisions, record)
	}
}

// Crash puts the pods of some indexes in a crash loop.
func (f *Fleet) Crash(indexes ...int) {
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	for _, i := range indexes {
		f.Pods[i].Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "agent", State: waiting}}}
	}
}

// Taint gives the node of an index a taint.
func (f *Fleet) Taint(i int, key string, effect corev1.TaintEffect) {
	f.Nodes[i].Spec.Taints = append(f.Nodes[i].Spec.Taints, corev1.Taint{Key: key, Effect: effect})
}

// Down makes the node of an index unreachable.
func (f *Fleet) Down(i int) {
	f.Taint(i, corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule)
	f.Nodes[i].Status.Conditions[0].Status, f.Pods[i].Status.Conditions[0].Status = corev1.ConditionUnknown, corev1.ConditionFalse
}

// Occupy adds another workload's pod, which requests some CPU, to the node of an index.
func (f *Fleet) Occupy(i int, cpu string) {
	name := "web-" + f.Nodes[i].Name
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}, Spec: Agent(CPU(cpu)).Spec.Template.Spec}
	pod.Spec.NodeName = f.Nodes[i].Name
	f.Pods = append(f.Pods, pod)
}

// Dump returns the fleet as `kubectl get -o json` would.
func (f *Fleet) Dump() []byte {
	var items []runtime.Object
	for _, node := range f.Nodes {
		items = append(items, node)
	}
	for _, pod := range f.Pods {
		items = append(items, pod)
	}
	for _, stored := range f.Revisions {
		items = append(items, stored)
	}
	for _, object := range []*unstructured.Unstructured{f.DaemonSet, f.Policy} {
		if object != nil {
			items = append(items, object)
		}
	}
	data, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	f.must(err)
	return data
}

// Manifests returns a file with a DaemonSet and a policy of the given spec. Either may be its zero value.
func Manifests(t testing.TB, ds *appsv1.DaemonSet, policy string) string {
	t.Helper()
	var data []byte
	if ds != nil {
		var err error
		if data, err = yaml.Marshal(ds); err != nil {
			t.Fatal(err)
		}
	}
	if policy != "" {
		return string(data) + "---\n" + Policy(policy)
	}
	return string(data)
}
