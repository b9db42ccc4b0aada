package rollout_test

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// addDaemon covers the nodes with v1 of a further DaemonSet, under a policy that waits only where it says so.
func (r *rig) addDaemon(name, spec string, edits ...func(*appsv1.DaemonSet)) {
	r.t.Helper()
	r.CreateDaemonSet(name, name+":v1", edits...)
	r.WaitRolledOut(name, len(r.Nodes))
	r.ApplyPolicy(name, harness.Brisk(r.t, spec))
	harness.Eventually(r.t, "the policy of "+name+" to be observed", func() error {
		if p := r.GetPolicy(name); p.Status.Phase != v1alpha1.PhaseStable {
			return fmt.Errorf("it is %q: %s", p.Status.Phase, p.Status.Reason)
		}
		return nil
	})
	if r.mode == companion {
		r.AwaitGuarded(name, v1alpha1.ReasonGuardProved)
	}
}

func groupIsNeverDownTogether(r *rig) {
	const spec = `rollout: {exclusionGroup: %s, maxUnavailable: 100%%}`
	group, others := fmt.Sprintf(spec, r.Namespace), []string{"cni", "csi"}
	r.start(group)
	for _, name := range others {
		r.addDaemon(name, group)
	}
	observer := r.Observe("")

	r.SetImage("cni", "cni:stuck")
	for _, node := range r.Nodes {
		harness.Eventually(r.t, "the new pod of cni on "+node, func() error {
			if pods := r.Pods("cni"); !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
				return pod.Spec.NodeName == node && pod.Spec.Containers[0].Image == "cni:stuck"
			}) {
				return fmt.Errorf("\n%s", harness.DescribePods(pods))
			}
			return nil
		})
	}
	r.release("v2")
	r.SetImage("csi", "csi:v2")
	r.await(v1alpha1.ReasonAwaitingLock, r.Namespace+"/cni")
	harness.Must(r.t, harness.Contains(r.readable("explain", "ds/"+agent), "waiting for "+r.Namespace+"/cni, of the same exclusion group"))

	r.SetImage("cni", "cni:v2")
	r.awaitStable("v2")
	for _, name := range others {
		r.WaitImages(name, harness.Everywhere(name+":v2", r.Nodes...))
	}
	harness.Equal(r.t, "the most daemons that one node lacked at once", observer.History().PeakLacking(r.Nodes, 1+len(others)), 1)
}

func joiningNodeGetsTheTarget(r *rig) {
	r.start(`rollout: {newNodes: Target, waves: [{name: canary, count: 1}, {name: second, count: 1, soak: 1h}]}`)
	r.release("v2")
	r.await(v1alpha1.ReasonSoaking, "second")
	harness.Eventually(r.t, "joining nodes to be admitted", func() error {
		if progress := r.GetPolicy(agent).Status.Progress; progress.TargetForNewSince == nil {
			return fmt.Errorf("%+v", progress)
		}
		return nil
	})
	r.observeAfresh()
	joined := r.AddNode()
	r.WaitPod(agent, joined, "agent:v2")
	harness.Equal(r.t, "the nodes that got a pod", r.observer.History().Creations().Nodes(), []string{joined})

	r.steer("abort")
	r.awaitPods("v1", r.Nodes...)
}

func workloadsWaitForTheDaemons(r *rig) {
	key := "example.com/" + r.Namespace
	tolerate := func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
	}
	spec := fmt.Sprintf(`{startupTaint: %s, rollout: {}}`, key)
	r.start(spec, tolerate)
	r.addDaemon("cni", spec, tolerate)
	r.Create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}},
  spec: {nodeSelector: {pool: %s}, containers: [{name: main, image: "web:v1"}]}}`, r.Namespace))
	observer := r.Observe("")

	joined := r.AddNode(harness.NoSchedule(key), func(node *corev1.Node) {
		node.Labels["pool"], node.Annotations = r.Namespace, map[string]string{simulate.BehaviorKey: string(simulate.Unready)}
	})
	for _, name := range []string{agent, "cni"} {
		harness.Eventually(r.t, "explain to name "+name, func() error {
			return harness.Contains(r.readable("explain", "ds/"+agent, "--node="+joined), "keeps taint "+key, r.Namespace+"/"+name)
		})
		harness.Eventually(r.t, "the pod of "+name, func() error {
			pods := r.Pods(name)
			i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == joined })
			if i < 0 {
				return fmt.Errorf("\n%s", harness.DescribePods(pods))
			}
			r.SetPodBehavior(pods[i].Name, simulate.Healthy)
			return nil
		})
		r.WaitPod(name, joined, name+":v1")
	}
	r.SetNodeBehavior(joined, "")
	r.WaitPod("web", joined, "web:v1")
	for _, m := range observer.History() {
		if m.Pod == nil || m.Pod.Name != "web" || m.Pod.Spec.NodeName == "" {
			continue
		}
		daemons := slices.DeleteFunc(slices.Clone(m.Nodes[joined]), func(pod *corev1.Pod) bool { return pod.Name == "web" || !harness.PodReady(pod) })
		harness.Equal(r.t, "the Ready daemons beside the workload", len(daemons), 2)
	}

	r.UpdateNode(joined, harness.NoSchedule(key))
	harness.Must(r.t, harness.Contains(r.readable("explain", "ds/"+agent, "--node="+joined), "was put back"))
	harness.Consistently(r.t, quietPeriod, "the taint to stay", func() error {
		if node := r.Node(joined); !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }) {
			return fmt.Errorf("the annotations are %v", node.Annotations)
		}
		return nil
	})
}
