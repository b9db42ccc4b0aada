package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
)

const (
	// Guard names the guard's ValidatingAdmissionPolicy, and its binding.
	Guard = "rollcall-guard"
	// StockUser is who the stock controller acts as, unless it is given SharedUser.
	StockUser = "system:serviceaccount:kube-system:daemon-set-controller"
)

// InstallGuard applies the chart's guard, and waits until it is in force. It lasts until RemoveGuard, or the sandbox's end.
func (s *Sandbox) InstallGuard(t testing.TB) {
	t.Helper()
	s.InstallGuardFor(t, StockUser)
}

// InstallGuardFor is InstallGuard with another user named as the stock controller.
func (s *Sandbox) InstallGuardFor(t testing.TB, user string) {
	t.Helper()
	Output(t, WithStdin(s.KubectlCommand(t, "apply", "-f", "-"), strings.ReplaceAll(deploy.Guard, StockUser, user)))
	s.awaitGuard(t, true)
}

// RemoveGuard deletes the guard's binding, and waits until deletions pass. It may be called from a test's cleanup.
func (s *Sandbox) RemoveGuard(t testing.TB) {
	t.Helper()
	ours := metav1.ListOptions{FieldSelector: "metadata.name=" + Guard}
	bindings := s.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings()
	Must(t, bindings.DeleteCollection(context.WithoutCancel(t.Context()), metav1.DeleteOptions{}, ours))
	s.awaitGuard(t, false)
}

// AwaitGuardLoaded waits until the guard is in force if its binding exists, and out of force if not. The API server loads
// admission policies once a second.
func (s *Sandbox) AwaitGuardLoaded(t testing.TB) {
	t.Helper()
	_, err := s.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Get(t.Context(), Guard, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		Must(t, err)
	}
	s.awaitGuard(t, err == nil)
}

// AwaitGuarded waits until a policy's condition Guarded has the reason, and returns the condition's message.
func (sc *Scope) AwaitGuarded(policy string, reason v1alpha1.Reason) (message string) {
	sc.t.Helper()
	Eventually(sc.t, fmt.Sprintf("the condition Guarded of %s to have the reason %s", policy, reason), func() error {
		p, err := sc.FindPolicy(policy)
		if err != nil {
			return err
		}
		guarded := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionGuarded)
		if guarded == nil || guarded.Reason != string(reason) || (guarded.Status == metav1.ConditionTrue) != (reason == v1alpha1.ReasonGuardProved) {
			return fmt.Errorf("%+v", guarded)
		}
		message = guarded.Message
		return nil
	})
	return message
}

// awaitGuard tries the guard as the controller does, on a pod that is never scheduled.
func (s *Sandbox) awaitGuard(t testing.TB, inForce bool) {
	t.Helper()
	ctx, pods := context.WithoutCancel(t.Context()), s.Client.CoreV1().Pods(metav1.NamespaceSystem)
	pod, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: s.unique("guard-trial")},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: "trial"}}},
	}, metav1.CreateOptions{})
	Must(t, err)
	Eventually(t, fmt.Sprint("the guard's being in force to be ", inForce), func() error {
		err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll, metav1.DryRunAll}})
		switch {
		case err == nil && inForce:
			return errors.New("a trial deletion passed")
		case err != nil && inForce && strings.Contains(err.Error(), "rollcall guards this pod"):
			return nil
		default:
			return err
		}
	})
	Must(t, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}))
}
