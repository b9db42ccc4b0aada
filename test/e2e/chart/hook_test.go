package chart_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/test/harness"
)

// runHook stands in for the container of the uninstall's Job, if its pod has started: it runs the arguments as the pod's
// ServiceAccount, and ends the pod by the exit code.
func (c *cluster) runHook() {
	c.t.Helper()
	core := c.Sandbox.Client.CoreV1()
	list, err := core.Pods("").List(c.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=rollcall-held", FieldSelector: "status.phase=Running"})
	harness.Must(c.t, err)
	for _, pod := range list.Items {
		identity := "--kubeconfig=" + c.Sandbox.KubeconfigFor(c.t, pod.Namespace, pod.Spec.ServiceAccountName)
		c.hook = c.Sandbox.Rollcall(c.t, append(pod.Spec.Containers[0].Args, identity)...)
		phase := corev1.PodSucceeded
		if c.hook.ExitCode != 0 {
			phase = corev1.PodFailed
		}
		_, err := core.Pods(pod.Namespace).Patch(c.t.Context(), pod.Name, types.MergePatchType, fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase), metav1.PatchOptions{}, "status")
		harness.Must(c.t, err)
	}
}
