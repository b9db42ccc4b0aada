package probe

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
)

const (
	// GuardName names the guard's ValidatingAdmissionPolicy, and its binding.
	GuardName = "rollcall-guard"
	// UnmarkAll is the command that takes the guard's mark off every daemon pod. Each write also wakes the stock controller.
	UnmarkAll = "kubectl annotate pods -A -l controller-revision-hash " + cluster.GuardAnnotation + "-"
	// guardRefusal is in each of the guard's messages.
	guardRefusal = "rollcall guards this pod"
)

// GuardRefuses reports whether the guard is in force for a pod. It asks by a dry run of the pod's
// deletion that says All twice, which the guard refuses whoever sends it. An error means that the answer is unknown.
func GuardRefuses(ctx context.Context, client *kube.Client, namespace, name string) (bool, error) {
	// With any other grace period, a pod that is terminating by now would be answered for before admission.
	options := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll, metav1.DryRunAll}, GracePeriodSeconds: new(int64(0))}
	err := client.Typed.CoreV1().Pods(namespace).Delete(ctx, name, options)
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), guardRefusal) {
		return true, nil
	}
	return false, err
}
