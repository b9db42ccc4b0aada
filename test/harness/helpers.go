package harness

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HelperLabel is on rollcall's pre-pull and trial pods.
const HelperLabel = "rollcall.dev/helper"

// Helpers lists the namespace's helper pods.
func (sc *Scope) Helpers() []corev1.Pod {
	sc.t.Helper()
	pods, err := sc.Sandbox.Client.CoreV1().Pods(sc.Namespace).List(sc.t.Context(), metav1.ListOptions{LabelSelector: HelperLabel})
	Must(sc.t, err)
	return pods.Items
}

// WaitNoHelpers waits until the namespace has no helper pod.
func (sc *Scope) WaitNoHelpers() {
	sc.t.Helper()
	Eventually(sc.t, "the helper pods to go", func() error {
		if pods := sc.Helpers(); len(pods) > 0 {
			return fmt.Errorf("pods:\n%s", DescribePods(pods))
		}
		return nil
	})
}

// ObserveHelpers is Observe for the namespace's helper pods.
func (sc *Scope) ObserveHelpers() *Observer {
	sc.t.Helper()
	return sc.observe(HelperLabel)
}
