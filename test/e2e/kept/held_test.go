package kept_test

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

const (
	release       = policy.ReleaseAnnotation + "=true"
	rollingUpdate = `{"spec": {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%"}}}}`
)

// replace deletes the objects, and makes them again as they were. It returns once the DaemonSet's earlier pods are gone.
func (r *rig) replace(objects ...string) {
	r.t.Helper()
	earlier := r.GetDaemonSet(agent).UID
	r.Kubectl("replace", "--force", "--filename="+harness.TempFile(r.t, "objects.yaml", r.Kubectl(append([]string{"get", "--output=yaml"}, objects...)...)))
	harness.Eventually(r.t, "the earlier pods to go", func() error {
		pods := r.Pods(agent)
		for i := range pods {
			if metav1.GetControllerOf(&pods[i]).UID == earlier {
				return fmt.Errorf("pod %s is left", pods[i].Name)
			}
		}
		return nil
	})
}

func replacingTheDaemonSet(r *rig) {
	r.rolledBack()
	r.replace("ds/" + agent)
	r.keepsOff(bad)
	r.awaitPhase(v1alpha1.PhaseRolledBack)

	r.Kubectl("delete", "daemonsetpolicy", agent)
	r.replace("ds/" + agent)
	r.keepsOff(bad)
	r.releases()
}

func replacingTheDaemonSetAndThePolicy(r *rig) {
	r.rolledBack()
	r.replace("ds/"+agent, "daemonsetpolicy/"+agent)
	r.keepsOff(bad)
	r.awaitPhase(v1alpha1.PhaseRolledBack)
	r.finish(v2)
}

// A hash depends on the DaemonSet's count of collisions, which a new DaemonSet does not inherit.
func replacingTheDaemonSetUnderAnotherHash(r *rig) {
	r.start(harness.Brisk(r.t, rollsBack))
	r.Kubectl("patch", "ds/"+agent, "--subresource=status", "--type=merge", `--patch={"status": {"collisionCount": 3}}`)
	r.failRelease()
	failed := r.GetPolicy(agent).Status.TargetRevision
	r.Kubectl("delete", "daemonsetpolicy", agent)
	r.replace("ds/" + agent)
	r.keepsOff(bad)
	harness.Eventually(r.t, "one revision, with another hash", func() error {
		if revisions := r.Revisions(agent); len(revisions) != 1 || revisions[0].Labels[appsv1.ControllerRevisionHashLabelKey] == failed {
			return fmt.Errorf("there are %d", len(revisions))
		}
		return nil
	})
}

func changingTheStrategy(r *rig) {
	r.rolledBack()
	if !r.besideStock {
		for _, strategy := range []func(*appsv1.DaemonSet){harness.OnDelete, harness.MaxSurge("100%")} {
			r.UpdateDaemonSet(agent, strategy)
			r.awaitPhase(v1alpha1.PhaseRolledBack)
			r.keepsOff(bad)
		}
		return
	}
	r.refusesRollingUpdate()
	r.keepsOff(bad)
	r.Kubectl("annotate", "ds/"+agent, release)
	harness.Must(r.t, r.patch(rollingUpdate))
	r.WaitPod(agent, r.Nodes[1], bad)
}

func (r *rig) refusesRollingUpdate() {
	r.t.Helper()
	err := r.patch(rollingUpdate)
	if err == nil {
		r.t.Fatal("the DaemonSet could leave OnDelete")
	}
	harness.Must(r.t, harness.Contains(err.Error(), "has failed", release))
}

func removingSpecRollout(r *rig) {
	r.rolledBack()
	r.Kubectl("patch", "daemonsetpolicy", agent, "--type=merge", `--patch={"spec": {"rollout": null}}`)
	r.await(v1alpha1.ReasonHeldBack)
	r.holdsBack()
	r.releases()
}

func deletingThePolicy(r *rig) {
	r.rolledBack()
	r.Kubectl("delete", "daemonsetpolicy", agent)
	r.holdsBack()

	r.ApplyPolicy(agent, harness.Brisk(r.t, rollsBack))
	r.awaitPhase(v1alpha1.PhaseRolledBack)
	r.Kubectl("delete", "daemonsetpolicy", agent)
	r.keepsOff(bad)
	r.releases()
}

// holdsBack checks that the bad template reaches no node, and that a person is told why.
func (r *rig) holdsBack() {
	r.t.Helper()
	if r.besideStock {
		r.refusesRollingUpdate()
	}
	r.keepsOff(bad)
	r.rollcall("status", 1, "Halted", release)
	r.rollcall("explain", 0, release)
	r.wantOneWarning("its template failed")
}

func (r *rig) wantOneWarning(phrase string) {
	r.t.Helper()
	harness.Eventually(r.t, "one warning", func() error {
		list, err := sandbox.Client.CoreV1().Events(r.Namespace).List(r.t.Context(), metav1.ListOptions{FieldSelector: "reason=HeldBack,involvedObject.kind=DaemonSet"})
		harness.Must(r.t, err)
		if events := list.Items; len(events) != 1 || events[0].Count != 1 || events[0].Type != corev1.EventTypeWarning {
			return fmt.Errorf("the events are %v", events)
		}
		return harness.Contains(list.Items[0].Message, phrase, release)
	})
}

// releases checks that the annotation lets the bad template go.
func (r *rig) releases() {
	r.t.Helper()
	r.observer = r.Observe(agent)
	r.Kubectl("annotate", "ds/"+agent, release)
	if r.besideStock {
		r.WaitPod(agent, r.AddNode(), bad)
		return
	}
	harness.Eventually(r.t, "the DaemonSet's own strategy to replace a pod", func() error {
		if created := r.observer.History().Creations(); len(created) == 0 || created[0].Pod.Spec.Containers[0].Image != bad {
			return fmt.Errorf("the pods are\n%s", harness.DescribePods(r.Pods(agent)))
		}
		return nil
	})
}

func deletingAPolicyThatHoldsRemovals(r *rig) {
	r.start("{rollout: {}}")
	r.observer = r.Observe(agent)
	r.UpdateDaemonSet(agent, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["mistyped"] = "yes" })
	r.awaitStatus("that removals are held", func(status *v1alpha1.DaemonSetPolicyStatus) bool { return status.Removals.Held > 0 })
	r.Kubectl("delete", "daemonsetpolicy", agent)
	r.wantOneWarning("removals were held")
	harness.Equal(r.t, "the nodes that lost a pod", r.observer.HistoryAfter(quietPeriod).Deletions().Nodes(), nil)
	r.Kubectl("annotate", "ds/"+agent, release)
	r.WaitImages(agent, map[string]string{})
}
