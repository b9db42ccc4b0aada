package roll

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// partingTimeout bounds the tidying that is still done after an interrupt.
const partingTimeout = 3 * time.Second

// mark writes on a pod why it is about to be deleted, for the record of deletions. It returns the version of that
// write, or "" if it failed, which stops nothing.
func mark(ctx context.Context, client *kube.Client, pod *cluster.Pod, cause plan.Cause) string {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return annotate(ctx, client, pod, new(ledger.Claim(cause, time.Now())))
}

// unmark takes the cause off a pod that stays after all, so that its later deletion is not put down to us.
func unmark(ctx context.Context, client *kube.Client, pod *cluster.Pod) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
	defer cancel()
	annotate(ctx, client, pod, nil)
}

func annotate(ctx context.Context, client *kube.Client, pod *cluster.Pod, claim *string) (version string) {
	type metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {pod.UID, map[string]*string{cluster.DeletionCauseAnnotation: claim}}})
	if err != nil {
		return ""
	}
	patched, err := client.Typed.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return ""
	}
	return patched.ResourceVersion
}
