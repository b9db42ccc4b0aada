package probe

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Reached reports whether the API server calls the pod webhook, by a dry run of a made-up daemon pod. An error means
// that something else refused the pod, so the answer is unknown.
func Reached(ctx context.Context, client *kube.Client, namespace string) (bool, error) {
	const name = "rollcall-probe"
	pod, err := json.Marshal(corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: name + "-", Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: cluster.Kind.GroupVersion().String(), Kind: cluster.Kind.Kind, Name: name, UID: name, Controller: new(true)}},
		},
		// It passes the strictest Pod Security level.
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: name, SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}}}},
	})
	if err != nil {
		return false, fmt.Errorf("encode a pod: %w", err)
	}
	err = client.DryRunAs(ctx, namespace, pod, string(Echo)).Error()
	if apierrors.HasStatusCause(err, EchoCause) {
		return true, nil
	}
	return false, err
}
