package roll

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

// cleanupTimeout bounds each clean-up request that is still made after an interrupt.
const cleanupTimeout = 3 * time.Second

// annotateCause annotates a pod with why it is about to be deleted, for the deletion record. It returns the pod's new
// resourceVersion, or "" if the patch failed, in which case the deletion goes ahead anyway.
func annotateCause(ctx context.Context, client *kube.Client, pod *cluster.Pod, cause work.Cause, now time.Time) string {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return patchCause(ctx, client, pod, new(ledger.Claim(cause, now)))
}

// clearCause removes the annotation from a pod that was not deleted, so that a later deletion is not attributed to us.
func clearCause(ctx context.Context, client *kube.Client, pod *cluster.Pod) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	patchCause(ctx, client, pod, nil)
}

func patchCause(ctx context.Context, client *kube.Client, pod *cluster.Pod, value *string) (version string) {
	// Strings always encode.
	annotations, _ := json.Marshal(map[string]*string{cluster.DeletionCauseAnnotation: value})
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":%s}}`, pod.UID, annotations)
	patched, err := client.Typed.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return ""
	}
	return patched.ResourceVersion
}
