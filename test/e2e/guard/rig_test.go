package guard_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

const (
	agent           = "agent"
	v1, v2, v3, bad = "agent:v1", "agent:v2", "agent:v3", "agent:crash"

	// defaultRules are those of the chart's default policy. Under them a good release stays on its canary for two minutes.
	defaultRules = `{rollout: {onFailure: Rollback}}`
	// quiet is how long pods that should stay are watched. The stock controller would delete several in it.
	quiet = 1500 * time.Millisecond
)

// rig is a namespace, its DaemonSets and their nodes.
type rig struct {
	*harness.Scope

	t *testing.T
}

func newRig(t *testing.T, s *harness.Sandbox, nodes int) *rig {
	t.Helper()
	return &rig{Scope: s.Scope(t, nodes), t: t}
}

// clusterPolicy applies one that covers only the rig's namespace, and returns its name. Fields go into its spec.
func (r *rig) clusterPolicy(suffix, fields string) string {
	r.t.Helper()
	name := r.Namespace + "-" + suffix
	r.Sandbox.ApplyClusterPolicy(r.t, name, fmt.Sprintf(`{namespaceSelector: {matchLabels: {%s: %s}}, %s}`, corev1.LabelMetadataName, r.Namespace, fields))
	return name
}

// daemon is one DaemonSet, with a record of what has happened to its pods.
type daemon struct {
	*rig

	name     string
	observer *harness.Observer
}

// add covers the nodes with v1, and observes from there.
func (r *rig) add(name string, edits ...func(*appsv1.DaemonSet)) *daemon {
	r.t.Helper()
	r.CreateDaemonSet(name, v1, edits...)
	r.WaitRolledOut(name, len(r.Nodes))
	return &daemon{rig: r, name: name, observer: r.Observe(name)}
}

// guarded adds the agent, and puts it under the default rules.
func (r *rig) guarded(edits ...func(*appsv1.DaemonSet)) *daemon {
	r.t.Helper()
	d := r.add(agent, edits...)
	r.clusterPolicy("default", "policy: "+defaultRules)
	d.awaitGuarded()
	return d
}

func (d *daemon) awaitGuarded() {
	d.t.Helper()
	d.AwaitGuarded(policy.InheritedName(d.name), v1alpha1.ReasonGuardProved)
	d.await(v1alpha1.ReasonUpToDate)
}

// await returns the policy, own or inherited, once its status is current, has the reason and says each of the phrases.
func (d *daemon) await(reason v1alpha1.Reason, phrases ...string) *v1alpha1.DaemonSetPolicy {
	d.t.Helper()
	return d.awaitPolicy(fmt.Sprintf("the reason %s with %q", reason, phrases), func(p *v1alpha1.DaemonSetPolicy) bool {
		return policy.ReasonOf(&p.Status) == reason && harness.Contains(p.Status.Reason, phrases...) == nil
	})
}

func (d *daemon) awaitPolicy(what string, wanted func(*v1alpha1.DaemonSetPolicy) bool) (p *v1alpha1.DaemonSetPolicy) {
	d.t.Helper()
	client := kube.Client{Dynamic: d.Sandbox.Dynamic}
	harness.Eventually(d.t, "the policy of "+d.name+" to have "+what, func() error {
		object, err := client.GetPolicy(d.t.Context(), types.NamespacedName{Namespace: d.Namespace, Name: d.name})
		if err != nil {
			return err
		}
		p, err = policy.Decode(object)
		harness.Must(d.t, err)
		if policy.Lag(p, d.GetDaemonSet(d.name)) == nil && wanted(p) {
			return nil
		}
		text, _ := yaml.Marshal(p.Status)
		return fmt.Errorf("%s:\n%s%s", p.Name, text, harness.DescribePods(d.Pods(d.name)))
	})
	return p
}

// midCanary takes v2 as far as the first node.
func (d *daemon) midCanary() *v1alpha1.DaemonSetPolicy {
	d.t.Helper()
	d.SetImage(d.name, v2)
	d.runsV1But(v2, d.Nodes[0])
	return d.await(v1alpha1.ReasonSoaking)
}

// rollsBack releases a crash, and waits until it has been taken back with nobody acting.
func (d *daemon) rollsBack() {
	d.t.Helper()
	d.SetImage(d.name, bad)
	d.await(v1alpha1.ReasonTooManyRestarts, "rolled back")
	d.runs(v1)
}

func (d *daemon) runs(image string) {
	d.t.Helper()
	d.WaitImages(d.name, harness.Everywhere(image, d.Nodes...))
}

func (d *daemon) runsV1But(image string, nodes ...string) {
	d.t.Helper()
	images := harness.Everywhere(v1, d.Nodes...)
	maps.Copy(images, harness.Everywhere(image, nodes...))
	d.WaitImages(d.name, images)
}

func (d *daemon) observeAfresh() { d.observer = d.Observe(d.name) }

// lost checks which nodes have lost a pod, in order.
func (d *daemon) lost(nodes ...string) {
	d.t.Helper()
	harness.Equal(d.t, "the nodes that lost a pod of "+d.name, d.observer.History().Losses().Nodes(), nodes)
}

// losesOnly is lost, after time for a wrong deletion to happen.
func (d *daemon) losesOnly(nodes ...string) {
	d.t.Helper()
	d.observer.HistoryAfter(quiet)
	d.lost(nodes...)
}

// crashedOn returns the nodes that have been given a pod with the bad image, in order.
func (d *daemon) crashedOn() []string {
	d.t.Helper()
	return slices.DeleteFunc(d.observer.History().Creations(), func(m harness.Moment) bool { return m.Pod.Spec.Containers[0].Image != bad }).Nodes()
}

// awaitStock waits until the stock controller's status is current and as wanted. It writes that after its deletions.
func (d *daemon) awaitStock(what string, wanted func(*appsv1.DaemonSetStatus) bool) {
	d.t.Helper()
	harness.Eventually(d.t, "the status of "+d.name+" to have "+what, func() error {
		if ds := d.GetDaemonSet(d.name); ds.Status.ObservedGeneration != ds.Generation || !wanted(&ds.Status) {
			return fmt.Errorf("generation %d, status %+v", ds.Generation, ds.Status)
		}
		return nil
	})
}

// awaitMarks waits until all pods have the guard's annotation, or none has.
func (d *daemon) awaitMarks(marked bool) {
	d.t.Helper()
	harness.Eventually(d.t, fmt.Sprintf("the pods of %s being marked to be %t", d.name, marked), func() error {
		for _, pod := range d.Pods(d.name) {
			if value := pod.Annotations[cluster.GuardAnnotation]; value == cluster.GuardLiftedValue || (value != "") != marked {
				return fmt.Errorf("pod %s has %v", pod.Name, pod.Annotations)
			}
		}
		return nil
	})
}

// awaitPolicies waits until the namespace has these policies, and no others.
func (r *rig) awaitPolicies(names ...string) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprint("the policies to be ", names), func() error {
		list, err := r.Policies().List(r.t.Context(), metav1.ListOptions{})
		harness.Must(r.t, err)
		var got []string
		for i := range list.Items {
			got = append(got, list.Items[i].GetName())
		}
		if !slices.Equal(got, names) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}
