package ledger_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const secret = "hunter2"

// maker is who makes a deletion, and so whether its record is inferred.
type maker int

const (
	// theController is rollcall in replace mode and stock in companion mode.
	theController maker = iota
	rollcallItself
	anotherClient
	// whoeverIsFirst is a race between the controller and another client.
	whoeverIsFirst
)

type scenario struct {
	name, cause string
	by          maker
	// only names the one mode in which the scenario applies, if there is one.
	only string
	// run returns the pod that it got deleted, and a part of the record's detail.
	run func(s *stage) (*corev1.Pod, string)
	// facts are the record's label, taint and changed.
	facts [3]string
}

type stage struct {
	*harness.Scope

	t *testing.T
}

func (s *stage) install(edits ...func(*appsv1.DaemonSet)) *corev1.Pod {
	s.CreateDaemonSet("agent", "agent:v1", append(edits, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: secret}}
	})...)
	return running(s.Scope, "agent:v1")[0]
}

// policy creates a policy, and waits until the controller follows it.
func (s *stage) policy(spec string) {
	s.ApplyPolicy("agent", harness.Brisk(s.t, spec))
	harness.Eventually(s.t, "the policy to be stable", func() error {
		if status := s.GetPolicy("agent").Status; status.Phase != v1alpha1.PhaseStable {
			return fmt.Errorf("%s: %s", status.Phase, status.Reason)
		}
		return nil
	})
}

func (s *stage) update() (old *corev1.Pod, detail string) {
	old = running(s.Scope, "agent:v1")[0]
	s.SetImage("agent", "agent:v2")
	return old, s.replaces(old, "agent:v2")
}

func (s *stage) replaces(old *corev1.Pod, image string) string {
	return "revision " + hashOf(s.WaitImages("agent", harness.Everywhere(image, s.Nodes...))[s.Nodes[0]]) + " replaces " + hashOf(old)
}

func (s *stage) create(pod *corev1.Pod) *corev1.Pod {
	pod, err := sandbox.Client.CoreV1().Pods(s.Namespace).Create(s.t.Context(), pod, metav1.CreateOptions{})
	harness.Must(s.t, err)
	return pod
}

func wantsPool(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["pool"] = "blue" }

func cpus(n string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(n)}}
}

var scenarios = []scenario{
	{name: "bound pod of a removed node", cause: "NodeRemoved", by: anotherClient, only: "companion", run: func(s *stage) (*corev1.Pod, string) {
		// The pod garbage collector takes a minute, and does the same in both modes.
		pod := s.install()
		s.DeleteNode(s.Nodes[0])
		return pod, "the node is gone"
	}},
	{name: "waiting pod of a removed node", cause: "NodeRemoved", run: func(s *stage) (*corev1.Pod, string) {
		s.CreateDaemonSet("agent", "agent:v1", func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.Containers[0].Resources = cpus("99") })
		harness.Eventually(s.t, "a pod", func() error { return counted(len(s.Pods("agent")), 1) })
		pod := s.Pods("agent")[0]
		s.DeleteNode(s.Nodes[0])
		return &pod, "the node is gone"
	}},
	{name: "rolling update", cause: "Rollout", run: func(s *stage) (*corev1.Pod, string) {
		s.install()
		return s.update()
	}},
	{name: "surge", cause: "Rollout", run: func(s *stage) (*corev1.Pod, string) {
		s.install(harness.MaxSurge("1"))
		return s.update()
	}},
	{name: "paced rollout", cause: "Rollout", by: rollcallItself, run: func(s *stage) (*corev1.Pod, string) {
		s.install(harness.OnDelete)
		s.policy("{rollout: {}}")
		return s.update()
	}},
	{name: "roll", cause: "Rollout", by: rollcallItself, only: "companion", run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install(harness.OnDelete)
		s.SetImage("agent", "agent:v2")
		rollcall(s.t, s.Scope, "roll", "ds/agent", "--soak=0", "--yes")
		return pod, s.replaces(pod, "agent:v2")
	}},
	{name: "undo under a policy", cause: "Rollback", by: rollcallItself, run: func(s *stage) (*corev1.Pod, string) {
		s.install(harness.OnDelete)
		s.policy("{rollout: {waves: [{name: canary, soak: 1h}]}}")
		s.update()
		canary := running(s.Scope, "agent:v2")[0]
		s.SetImage("agent", "agent:v1")
		return canary, s.replaces(canary, "agent:v1")
	}},
	{name: "label leaves the node", cause: "Placement", facts: [3]string{"pool", "", "Node"}, run: func(s *stage) (*corev1.Pod, string) {
		s.LabelNode(s.Nodes[0], "pool", "blue")
		pod := s.install(wantsPool)
		s.LabelNode(s.Nodes[0], "pool", "")
		return pod, "the node changed: nodeSelector wants pool=blue, but the node has no such label"
	}},
	{name: "template wants a label", cause: "Placement", facts: [3]string{"pool", "", "Template"}, run: func(s *stage) (*corev1.Pod, string) {
		s.LabelNode(s.Nodes[0], "pool", "green")
		pod := s.install()
		s.UpdateDaemonSet("agent", wantsPool)
		return pod, "the template changed: nodeSelector wants pool=blue, but the node has pool=green"
	}},
	{name: "taint", cause: "Taint", by: whoeverIsFirst, facts: [3]string{"", "repair=disk:NoExecute", "Node"}, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		s.UpdateNode(s.Nodes[0], func(node *corev1.Node) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "repair", Value: "disk", Effect: corev1.TaintEffectNoExecute})
		})
		return pod, "taint repair=disk:NoExecute is not tolerated"
	}},
	{name: "cordon", cause: "Cordon", only: "replace", run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		s.policy("{eligibility: {cordoned: Remove}}")
		s.UpdateNode(s.Nodes[0], func(node *corev1.Node) { node.Spec.Unschedulable = true })
		return pod, "the node is cordoned"
	}},
	{name: "kubelet evicts", cause: "PodFailed", run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		s.SetPodBehavior(pod.Name, simulate.Evict)
		return pod, "The node was low on resource: memory.); container main exited with code 137"
	}},
	{name: "pod completes", cause: "PodSucceeded", run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		s.SetPodBehavior(pod.Name, simulate.Succeed)
		return pod, "ran to completion"
	}},
	{name: "second pod", cause: "Duplicate", run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		meta := metav1.ObjectMeta{Name: "agent-zzzzzz", Labels: pod.Labels, OwnerReferences: pod.OwnerReferences}
		return s.create(&corev1.Pod{ObjectMeta: meta, Spec: pod.Spec}), "the node also has " + pod.Name
	}},
	{name: "DaemonSet deleted", cause: "DaemonSetDeleted", by: anotherClient, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		harness.Must(s.t, sandbox.Client.AppsV1().DaemonSets(s.Namespace).Delete(s.t.Context(), "agent", metav1.DeleteOptions{}))
		return pod, "DaemonSet agent was deleted"
	}},
	{name: "eviction", cause: "Evicted", by: anotherClient, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		harness.Must(s.t, sandbox.Client.CoreV1().Pods(s.Namespace).EvictV1(s.t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
		return pod, "Eviction API"
	}},
	{name: "preemption", cause: "Preempted", by: anotherClient, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install(func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.Containers[0].Resources = cpus("20") })
		s.create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Spec: corev1.PodSpec{
			PriorityClassName: "system-cluster-critical", NodeSelector: map[string]string{harness.ScopeLabel: s.Namespace},
			Containers: []corev1.Container{{Name: "main", Image: "urgent:v1", Resources: cpus("20")}},
		}})
		return pod, "higher priority"
	}},
	{name: "restart", cause: "Restart", by: rollcallItself, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		rollcall(s.t, s.Scope, "restart", "ds/agent", "--node", s.Nodes[0])
		return pod, "rollcall restart"
	}},
	{name: "deleted by hand", cause: "External", by: anotherClient, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		s.DeletePod(pod.Name)
		return pod, "another client"
	}},
	{name: "deleted by force", cause: "External", by: anotherClient, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		harness.Must(s.t, sandbox.Client.CoreV1().Pods(s.Namespace).Delete(s.t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
		return pod, "another client"
	}},
	{name: "outdated pod deleted by hand", cause: "External", by: anotherClient, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install(harness.OnDelete)
		s.SetImage("agent", "agent:v2")
		harness.Eventually(s.t, "the new revision", func() error { return counted(len(s.Revisions("agent")), 2) })
		s.DeletePod(pod.Name)
		return pod, "another client"
	}},
	{name: "deleted by hand in a stalled rollout", cause: "External", by: anotherClient, only: "replace", run: func(s *stage) (*corev1.Pod, string) {
		return s.deleteDuringStall(), "another client"
	}},
	{name: "deleted by hand in a stalled rollout", cause: "Unknown", by: anotherClient, only: "companion", run: func(s *stage) (*corev1.Pod, string) {
		return s.deleteDuringStall(), "the rollout had no room"
	}},
	{name: "unfamiliar disruption", cause: "Unknown", by: anotherClient, run: func(s *stage) (*corev1.Pod, string) {
		pod := s.install()
		// Kubernetes takes the mark off again unless it is fresh.
		patch := fmt.Sprintf(`{"status": {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "Rebalancer", "lastTransitionTime": %q}]}}`,
			time.Now().Format(time.RFC3339))
		_, err := sandbox.Client.CoreV1().Pods(s.Namespace).Patch(s.t.Context(), pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
		harness.Must(s.t, err)
		s.DeletePod(pod.Name)
		return pod, "Rebalancer"
	}},
}

func (s *stage) deleteDuringStall() (survivor *corev1.Pod) {
	s.AddNode()
	s.install()
	s.SetImage("agent", "agent:missing")
	harness.Eventually(s.t, "the rollout to stall", func() error {
		pods := s.Pods("agent")
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image == "agent:missing" })
		if i < 0 || len(pods) != 2 {
			return fmt.Errorf("pods:\n%s", harness.DescribePods(pods))
		}
		survivor = &pods[1-i]
		return nil
	})
	s.DeletePod(survivor.Name)
	return survivor
}

func counted(got, want int) error {
	if got != want {
		return fmt.Errorf("%d of %d", got, want)
	}
	return nil
}

func TestEveryCauseHasAScenario(t *testing.T) {
	for _, cause := range ledger.Causes() {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.cause == string(cause) }) {
			t.Errorf("nothing produces %s", cause)
		}
	}
}

func TestCauses(t *testing.T) {
	for _, mode := range []string{"replace", "companion"} {
		t.Run(mode, func(t *testing.T) {
			installCRDs(t)
			if mode == "companion" {
				sandbox.Stock(t)
			}
			startRecording(t, "--mode="+mode)
			for _, c := range scenarios {
				if c.only == "" || c.only == mode {
					t.Run(c.name, func(t *testing.T) { c.check(t, mode) })
				}
			}
		})
	}
}

func (c scenario) check(t *testing.T, mode string) {
	t.Parallel()
	sc := sandbox.Scope(t, 1)
	pod, detail := c.run(&stage{sc, t})
	d := recordOf(t, sc, pod)
	harness.Equal(t, "cause of "+d.Detail, d.Cause, c.cause)
	wantText(t, d.Detail, detail)
	harness.Equal(t, "label, taint and changed", [3]string{d.Label, d.Taint, string(d.Changed)}, c.facts)
	if c.by != whoeverIsFirst || mode == "companion" {
		harness.Equal(t, "inferred", d.Inferred, c.by == anotherClient || (c.by != rollcallItself && mode == "companion"))
	}
	if strings.HasPrefix(c.cause, "Roll") {
		wantText(t, detail, "revision "+d.NewRevision+" replaces")
	}
	text, err := json.Marshal(pages(t, sc.Namespace))
	harness.Must(t, err)
	if strings.Contains(string(text), secret) || strings.Contains(string(text), "PASSWORD") {
		t.Errorf("the record holds the pod's environment: %s", text)
	}
}

func TestPodsThatGoWithTheirNamespaceAreExpectedHoweverSlowlyTheyStop(t *testing.T) {
	installCRDs(t)
	address := harness.FreeAddress(t)
	startRecording(t, "--metrics-bind-address="+address)
	sc := sandbox.Scope(t, 1)
	sc.CreateDaemonSet("agent", "agent:v1")
	pod := running(sc, "agent:v1")[0]
	sc.Kubectl("annotate", "pod", pod.Name, simulate.StopDelay+"=30s")
	sandbox.Kubectl(t, "delete", "namespace", sc.Namespace, "--wait=false")
	harness.Eventually(t, "the deletion to be counted", func() error {
		if got := metric(t, address, `rollcall_pod_deletions_total{cause="DaemonSetDeleted",daemonset="",daemonset_namespace=""}`); got != "1" {
			return fmt.Errorf("%q", got)
		}
		return nil
	})
}
