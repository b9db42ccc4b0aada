package owners_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// app is a manifest with one DaemonSet, in the hands of a tool. It has a namespace to itself, and shares the nodes.
type app struct {
	harness.Scope

	t       *testing.T
	cluster *cluster
	tool    tool
	// first is the manifest as it was read, and daemonSet is from that.
	first     release
	daemonSet appsv1.DaemonSet
	// policy names the policy that holds the rollout.
	policy   string
	observer *harness.Observer
	// seen is how many of the observer's moments have been judged.
	seen int
}

// release is a manifest, and the image of its DaemonSet's first container.
type release struct{ manifest, image string }

const (
	// endless is a soak that no test outlasts, and short one that it waits for.
	endless, short = "1h", "2s"
	// brief is a tool's patience with a release that cannot finish.
	brief                = 2 * time.Second
	noWait time.Duration = 0
)

// install has a tool install a manifest under a cluster policy, and checks that it waits for every node.
func (c *cluster) install(t *testing.T, path string, open func(*app) tool) *app {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	a := &app{Scope: *c.Scope(t, 0), t: t, cluster: c}
	objects := a.mustRead(string(text))
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "DaemonSet" })
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[i].Object, &a.daemonSet))
	a.Namespace, a.Nodes, a.policy = a.daemonSet.Namespace, c.nodes, a.inherited()
	a.first = release{string(text), a.daemonSet.Spec.Template.Spec.Containers[0].Image}

	// Some manifests leave their namespace and ServiceAccount to another file.
	harness.Must(t, client.IgnoreAlreadyExists(c.client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}})))
	if !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "ServiceAccount" }) {
		a.EnsureAccount(cmp.Or(a.daemonSet.Spec.Template.Spec.ServiceAccountName, "default"))
	}
	a.soak(endless)
	a.tool = open(a)
	waited := make(chan error, 1)
	go func() { waited <- a.tool.deliver(a.first.manifest, 2*harness.Timeout) }()
	a.await(v1alpha1.PhaseProgressing, v1alpha1.ReasonSoaking)
	harness.Equal(t, "the pods of a first install in its soak", len(a.Pods("")), 1)
	a.wantHealth(a.first, false)
	a.soak(short)
	harness.Must(t, <-waited)
	a.wantFinished(a.first)
	a.soak(endless)
	a.await(v1alpha1.PhaseStable)
	a.observer = a.Observe("")
	return a
}

func (a *app) inherited() string { return a.daemonSet.Name + ".inherited" }

// release returns the manifest with a suffix to the image's tag, and no other change.
func (a *app) release(suffix string) release {
	image := a.first.image + "-" + suffix
	return release{strings.ReplaceAll(a.first.manifest, "image: "+a.first.image+"\n", "image: "+image+"\n"), image}
}

// soak gives the namespace the chart's default policy, but for the length of the canary's soak.
func (a *app) soak(length string) {
	a.t.Helper()
	a.Sandbox.ApplyClusterPolicy(a.t, a.Namespace, fmt.Sprintf(`{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}},
  policy: {rollout: {onFailure: Rollback, waves: [{name: canary, count: 1, soak: %s}]}}}`, a.Namespace, length))
}

// read returns a manifest's objects. A DaemonSet or policy with no namespace gets the app's.
func (a *app) read(manifest string) ([]*unstructured.Unstructured, error) {
	objects, err := ssautils.ReadObjects(strings.NewReader(manifest))
	for _, object := range objects {
		if strings.HasPrefix(object.GetKind(), "DaemonSet") {
			object.SetNamespace(cmp.Or(object.GetNamespace(), a.Namespace))
		}
	}
	return objects, err
}

func (a *app) mustRead(manifest string) []*unstructured.Unstructured {
	a.t.Helper()
	objects, err := a.read(manifest)
	harness.Must(a.t, err)
	return objects
}

func (a *app) live(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	return live, a.cluster.client.Get(a.t.Context(), client.ObjectKeyFromObject(object), live)
}

// await waits until the policy is guarded and in a phase, for the present DaemonSet. A reason, if given, must be a condition's.
func (a *app) await(phase v1alpha1.Phase, reasons ...v1alpha1.Reason) *v1alpha1.DaemonSetPolicyStatus {
	a.t.Helper()
	var p v1alpha1.DaemonSetPolicy
	harness.Eventually(a.t, fmt.Sprint("the policy to be ", phase, reasons), func() error {
		object, err := a.Policies().Get(a.t.Context(), a.policy, metav1.GetOptions{})
		if p = (v1alpha1.DaemonSetPolicy{}); err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &p)
		}
		if err != nil {
			return err
		}
		s := &p.Status
		current := s.ObservedGeneration == p.Generation && s.ObservedDaemonSetGeneration == a.GetDaemonSet(a.daemonSet.Name).Generation
		hasReason := len(reasons) == 0 || slices.ContainsFunc(s.Conditions, func(c metav1.Condition) bool { return slices.Contains(reasons, v1alpha1.Reason(c.Reason)) })
		if !current || s.Phase != phase || !hasReason || !meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionGuarded) {
			return fmt.Errorf("%+v\n%s", *s, harness.DescribePods(a.Pods("")))
		}
		return nil
	})
	return &p.Status
}

// changes returns what has happened to the pods since the last call.
func (a *app) changes() harness.History {
	a.t.Helper()
	all := a.observer.History()
	fresh := all[a.seen:]
	a.seen = len(all)
	return fresh
}

// wantReplaced checks that, since the last look, that many nodes have each had their pod replaced that many times, within
// the DaemonSet's own strategy.
func (a *app) wantReplaced(what string, count, times int) {
	a.t.Helper()
	changes := a.changes()
	deleted, created := changes.Deletions().Nodes(), changes.Creations().Nodes()
	harness.Equal(a.t, what+": the nodes that lost a pod", len(slices.Compact(slices.Sorted(slices.Values(deleted)))), count)
	harness.Equal(a.t, what+": the pods deleted and created", []int{len(deleted), len(created)}, []int{count * times, count * times})
	down, surging := min(count, budget), 0
	if a.surges() {
		down, surging = surging, down
	}
	if d, s := changes.PeakUnavailable(a.Nodes), changes.PeakSurge(); d > down || s > surging {
		a.t.Errorf("%s: at worst %d nodes were down and %d surging; want at most %d and %d", what, d, s, down, surging)
	}
}

func (a *app) surges() bool {
	update := a.daemonSet.Spec.UpdateStrategy.RollingUpdate
	return update != nil && update.MaxSurge != nil
}

// wantUnfinished checks what a tool has said of a release.
func (a *app) wantUnfinished(what string, err error) {
	a.t.Helper()
	if !errors.Is(err, errUnfinished) {
		a.t.Fatalf("%s: want a wait that fails, got: %v", what, err)
	}
}

// wantFinished checks that a tool was right to report a success, and that the others agree.
func (a *app) wantFinished(r release) *v1alpha1.DaemonSetPolicyStatus {
	a.t.Helper()
	pods := a.Pods("")
	updated := slices.DeleteFunc(slices.Clone(pods), func(p corev1.Pod) bool { return p.Spec.Containers[0].Image != r.image })
	if len(updated) != nodes {
		a.t.Fatalf("%s was reported as a success with these pods:\n%s", r.image, harness.DescribePods(pods))
	}
	status := a.await(v1alpha1.PhaseStable)
	a.WaitImages("", harness.Everywhere(r.image, a.Nodes...))
	a.WaitRolledOut(a.daemonSet.Name, nodes)
	a.wantReadings(r, true)
	return status
}
