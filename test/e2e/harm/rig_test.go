package harm_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	agent = "agent"
	v1    = "agent:v1"
	v2    = "agent:v2"
	// patience covers a soak, a delay and a grace on a loaded machine.
	patience = 6 * time.Minute
)

// rig is a DaemonSet's scope, and a tenant's namespace whose pods run on the same nodes.
type rig struct {
	*harness.Scope

	t        *testing.T
	guarded  bool
	tenant   *harness.Scope
	observer *harness.Observer
}

func newRig(t *testing.T, s *harness.Sandbox, guarded bool, nodes int) *rig {
	t.Parallel()
	return &rig{Scope: s.Scope(t, nodes), t: t, guarded: guarded, tenant: s.Scope(t, 0)}
}

// install covers the nodes with v1, under a policy unless that is empty.
func (r *rig) install(name, spec string, edits ...func(*appsv1.DaemonSet)) {
	r.t.Helper()
	r.CreateDaemonSet(name, v1, edits...)
	r.WaitRolledOut(name, len(r.Nodes))
	if r.observer = r.Observe(name); spec == "" {
		return
	}
	r.ApplyPolicy(name, spec)
	if r.await(name, v1alpha1.ReasonUpToDate); r.guarded {
		r.AwaitGuarded(name, v1alpha1.ReasonGuardProved)
	}
}

func (r *rig) await(name string, reason v1alpha1.Reason) (status *v1alpha1.DaemonSetPolicyStatus) {
	r.t.Helper()
	harness.EventuallyWithin(r.t, patience, "the reason "+string(reason), func() error {
		if status = &r.GetPolicy(name).Status; policy.ReasonOf(status) != reason {
			return errors.New(status.Reason)
		}
		return nil
	})
	return status
}

// deploy has a Deployment run on the rig's nodes, one pod on each, and waits until they are Ready.
func (r *rig) deploy(in *harness.Scope, name string, replicas int) {
	r.t.Helper()
	in.Create(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {%[3]s: %[4]s}
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %[1]s}}}
      containers: [{name: app, image: "app:v1"}]
`, name, replicas, harness.ScopeLabel, r.Namespace))
	in.Kubectl("rollout", "status", "deployment/"+name, "--timeout="+patience.String())
}

// updated waits until at least so many nodes have a Ready pod of v2, and names them.
func (r *rig) updated(name string, least int) (nodes []string) {
	r.t.Helper()
	harness.EventuallyWithin(r.t, patience, fmt.Sprint(least, " nodes to be updated"), func() error {
		nodes = nil
		pods := r.Pods(name)
		for _, pod := range pods {
			if pod.Spec.Containers[0].Image == v2 && harness.PodReady(&pod) {
				nodes = append(nodes, pod.Spec.NodeName)
			}
		}
		if slices.Sort(nodes); len(nodes) < least {
			return errors.New(harness.DescribePods(pods))
		}
		return nil
	})
	return nodes
}

// breakPods has an application's pods on some nodes misbehave.
func (r *rig) breakPods(in *harness.Scope, app string, behavior simulate.Behavior, nodes ...string) {
	r.t.Helper()
	for _, pod := range in.Pods(app) {
		if slices.Contains(nodes, pod.Spec.NodeName) {
			in.SetPodBehavior(pod.Name, behavior)
		}
	}
}

// wantRolledBack waits for that, and checks that only the given nodes ever lost their pod.
func (r *rig) wantRolledBack(reason v1alpha1.Reason, nodes ...string) *v1alpha1.DaemonSetPolicyStatus {
	r.t.Helper()
	status := r.await(agent, reason)
	harness.Equal(r.t, "the phase", status.Phase, v1alpha1.PhaseRolledBack)
	r.WaitImages(agent, harness.Everywhere(v1, r.Nodes...))
	touched := slices.Sorted(slices.Values(r.observer.History().Deletions().Nodes()))
	harness.Equal(r.t, "the nodes that were reached", slices.Compact(touched), nodes)
	return status
}

func (r *rig) setCondition(name string, kind corev1.NodeConditionType) {
	r.t.Helper()
	patch := fmt.Sprintf(`{"status": {"conditions": [{"type": %q, "status": "True", "lastTransitionTime": %q}]}}`, kind, metav1.Now().UTC().Format(time.RFC3339))
	_, err := r.Sandbox.Client.CoreV1().Nodes().PatchStatus(r.t.Context(), name, []byte(patch))
	harness.Must(r.t, err)
}

func (r *rig) explain(flags ...string) string {
	r.t.Helper()
	result := r.Sandbox.Rollcall(r.t, append([]string{"explain", "ds/" + agent, "--namespace=" + r.Namespace}, flags...)...)
	return result.Stdout + result.Stderr
}
