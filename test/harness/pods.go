package harness

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/test/harness/simulate"
)

// Pods lists the namespace's pods with the label app=app, or all but helper pods if app is empty. Terminating pods count.
func (sc *Scope) Pods(app string) []corev1.Pod {
	sc.t.Helper()
	pods, err := sc.Sandbox.Client.CoreV1().Pods(sc.Namespace).List(sc.t.Context(), ofApp(app))
	Must(sc.t, err)
	return pods.Items
}

func ofApp(app string) metav1.ListOptions {
	if app == "" {
		return metav1.ListOptions{LabelSelector: "!" + HelperLabel}
	}
	return metav1.ListOptions{LabelSelector: "app=" + app}
}

// DeletePod deletes a pod gracefully, as a person would.
func (sc *Scope) DeletePod(name string) {
	sc.t.Helper()
	Must(sc.t, sc.Sandbox.Client.CoreV1().Pods(sc.Namespace).Delete(sc.t.Context(), name, metav1.DeleteOptions{}))
}

// SetPodBehavior overrides the image of a live pod. An empty behavior ends the override.
func (sc *Scope) SetPodBehavior(name string, behavior simulate.Behavior) {
	sc.t.Helper()
	patch := simulate.MetadataPatch("annotations", simulate.BehaviorKey, string(behavior))
	_, err := sc.Sandbox.Client.CoreV1().Pods(sc.Namespace).Patch(sc.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	Must(sc.t, err)
}

// PodReady reports whether the pod's Ready condition is true.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// DescribePods gives one line a pod, for failure messages.
func DescribePods(pods []corev1.Pod) string {
	var b strings.Builder
	for i := range pods {
		p := &pods[i]
		fmt.Fprintf(&b, "  %s node=%s image=%s phase=%s ready=%t terminating=%t\n",
			p.Name, p.Spec.NodeName, p.Spec.Containers[0].Image, p.Status.Phase, PodReady(p), p.DeletionTimestamp != nil)
	}
	return b.String()
}

// NodeOf returns the node that a daemon pod is bound or pinned to, or "".
func NodeOf(pod *corev1.Pod) string {
	if a := pod.Spec.Affinity; pod.Spec.NodeName == "" && a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, field := range term.MatchFields {
				if field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
					return field.Values[0]
				}
			}
		}
	}
	return pod.Spec.NodeName
}

// WaitPod waits until a pod of the app with that image is bound or pinned to the node, and is not terminating.
func (sc *Scope) WaitPod(app, node, image string) (found *corev1.Pod) {
	sc.t.Helper()
	Eventually(sc.t, image+" on "+node, func() error {
		pods := sc.Pods(app)
		for i := range pods {
			if found = &pods[i]; NodeOf(found) == node && found.Spec.Containers[0].Image == image && found.DeletionTimestamp == nil {
				return nil
			}
		}
		return fmt.Errorf("pods:\n%s", DescribePods(pods))
	})
	return found
}

// WaitRestarted waits until the pod is Ready, and each of its containers has been restarted that many times or more.
func (sc *Scope) WaitRestarted(name string, times int32) (pod *corev1.Pod) {
	sc.t.Helper()
	Eventually(sc.t, fmt.Sprintf("pod %s to be ready after %d restarts", name, times), func() (err error) {
		if pod, err = sc.Sandbox.Client.CoreV1().Pods(sc.Namespace).Get(sc.t.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		if !PodReady(pod) || slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount < times }) {
			return fmt.Errorf("status %+v", pod.Status)
		}
		return nil
	})
	return pod
}

// WaitImages waits until the app's pods are exactly one for each node of want, with that image and not terminating.
// It returns them by node.
func (sc *Scope) WaitImages(app string, want map[string]string) map[string]*corev1.Pod {
	sc.t.Helper()
	var byNode map[string]*corev1.Pod
	Eventually(sc.t, fmt.Sprintf("the pods of %s to be %v", app, want), func() error {
		pods := sc.Pods(app)
		byNode = map[string]*corev1.Pod{}
		for i := range pods {
			if pod := &pods[i]; pod.DeletionTimestamp == nil && pod.Spec.Containers[0].Image == want[pod.Spec.NodeName] {
				byNode[pod.Spec.NodeName] = pod
			}
		}
		if len(pods) != len(want) || len(byNode) != len(want) {
			return fmt.Errorf("pods:\n%s", DescribePods(pods))
		}
		return nil
	})
	return byNode
}

// Everywhere returns the argument of WaitImages for one image on these nodes.
func Everywhere(image string, nodes ...string) map[string]string {
	images := map[string]string{}
	for _, node := range nodes {
		images[node] = image
	}
	return images
}

// Creator returns the field manager that created a pod: "rollcall", or "kube-controller-manager" for stock.
func Creator(pod *corev1.Pod) string {
	for _, entry := range pod.ManagedFields {
		if entry.Subresource == "" && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:containers"`)) {
			return entry.Manager
		}
	}
	return ""
}
