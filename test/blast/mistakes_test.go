package blast_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	agent, good = "agent", "agent:v1"
	// patience bounds each wait while all the fleets are being set up.
	patience = 10 * time.Minute
)

// mistakes each have a function that makes it. That may return another, to be called once a second with the nodes that have the release.
var mistakes = []struct {
	name string
	make func(*fleet) (react func(reached []string))
	// promised is the most nodes that it may cost under the default policy.
	promised int
}{
	{"A release that crashes", release("agent:v2-crash"), 1},
	{"One that crashes after a minute", release("agent:v2-late"), 1},
	{"One that stays Ready, but breaks other pods", harmOtherPods, 3},
	{"A mistyped image", release("agent:v2-missing"), 0},
	{"A typo in the `nodeSelector`", mistypeSelector, 0},
	{"A label wiped from the nodes", wipeLabel, 0},
	{"A bad ConfigMap with a release", breakConfig, 1},
	{"A first install that crashes", installBadly, 1},
}

// fleet is the nodes of one mistake, and their DaemonSet.
type fleet struct {
	*harness.Scope

	t        *testing.T
	guarded  bool
	observer *harness.Observer
	// installed is set if every node had a working daemon before the mistake.
	installed bool
}

// usual is a DaemonSet as vendors ship it.
func usual(ds *appsv1.DaemonSet) {
	harness.MaxUnavailable("10%")(ds)
	maps.Copy(ds.Spec.Template.Annotations, map[string]string{simulate.StartDelay: "2s", simulate.FailAfter: "1m"})
}

// install returns once a good release is everywhere and, with rollcall, guarded.
func (f *fleet) install(edits ...func(*appsv1.DaemonSet)) {
	f.CreateDaemonSet(agent, good, append(edits, usual)...)
	f.Kubectl("rollout", "status", "daemonset/"+agent, "--timeout="+patience.String())
	if f.guarded {
		for _, condition := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionGuarded} {
			f.Kubectl("wait", "daemonsetpolicy/"+agent+".inherited", "--for=condition="+condition, "--timeout="+patience.String())
		}
	}
	f.observer, f.installed = f.Observe(agent), true
}

// affected returns the nodes that have a pod of the bad release, or have lost their daemon.
func (f *fleet) affected(m harness.Moment) []string {
	lost := m.Unavailable(f.Nodes)
	return slices.DeleteFunc(slices.Clone(f.Nodes), func(node string) bool {
		return (!f.installed || !slices.Contains(lost, node)) && !slices.ContainsFunc(m.Nodes[node], isBad)
	})
}

func isBad(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image != good }

func (f *fleet) watch(react func(reached []string)) cost {
	for end := time.Now().Add(watched); time.Now().Before(end); time.Sleep(time.Second) {
		if react == nil {
			continue
		}
		var reached []string
		for _, pod := range f.Pods(agent) {
			if isBad(&pod) && harness.PodReady(&pod) {
				reached = append(reached, pod.Spec.NodeName)
			}
		}
		react(reached)
	}
	history := f.observer.History()
	return cost{history.Peak(func(m harness.Moment) int { return len(f.affected(m)) }), len(f.affected(history[len(history)-1]))}
}

func release(image string) func(*fleet) func([]string) {
	return func(f *fleet) func([]string) {
		f.install()
		f.SetImage(agent, image)
		return nil
	}
}

// harmOtherPods has two applications with a pod on each node, which are not Ready while the release runs beside them.
func harmOtherPods(f *fleet) func([]string) {
	podsOn, broken := map[string][]string{}, map[string]bool{}
	for _, app := range []string{"checkout", "basket"} {
		f.Create(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}}, template: {
  metadata: {labels: {app: %[1]s}},
  spec: {nodeSelector: {%[3]s: %[4]s}, containers: [{name: app, image: "app:v1"}],
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %[1]s}}}]}}}}`,
			app, len(f.Nodes), harness.ScopeLabel, f.Namespace))
		f.Kubectl("rollout", "status", "deployment/"+app, "--timeout="+patience.String())
		for _, pod := range f.Pods(app) {
			podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod.Name)
		}
	}
	f.install()
	f.SetImage(agent, "agent:v2")
	return func(reached []string) {
		for node, pods := range podsOn {
			if harmed := slices.Contains(reached, node); harmed != broken[node] {
				broken[node] = harmed
				for _, pod := range pods {
					f.SetPodBehavior(pod, map[bool]simulate.Behavior{true: simulate.Unready, false: simulate.Healthy}[harmed])
				}
			}
		}
	}
}

func mistypeSelector(f *fleet) func([]string) {
	f.install()
	f.UpdateDaemonSet(agent, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector[corev1.LabelOSStable] = "linxu" })
	return nil
}

func wipeLabel(f *fleet) func([]string) {
	own := "--selector=" + harness.ScopeLabel + "=" + f.Namespace
	f.Kubectl("label", "nodes", own, "pool=main")
	f.install(func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["pool"] = "main" })
	f.Kubectl("label", "nodes", own, "pool-")
	return nil
}

// breakConfig changes the ConfigMap in place and then the image, as Helm does.
func breakConfig(f *fleet) func([]string) {
	f.Kubectl("create", "configmap", agent, "--from-literal=config=good")
	f.install(func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Annotations[simulate.ReadsConfig] = "true"
		ds.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: agent}}}}
	})
	f.Kubectl("patch", "configmap", agent, "--patch", fmt.Sprintf(`{"data": {"config": "%s=%s"}}`, simulate.BehaviorKey, simulate.Crash))
	f.SetImage(agent, "agent:v2")
	return nil
}

func installBadly(f *fleet) func([]string) {
	f.observer = f.Observe(agent)
	f.CreateDaemonSet(agent, "agent:v2-crash", usual)
	return nil
}
