package kube

import (
	"context"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/eviction"
)

// Evict makes one attempt at a pod's eviction, or a dry run of that. A disruption budget's refusal reads as eviction.BudgetRefusal.
func (c *Client) Evict(ctx context.Context, pod *cluster.Meta, dryRun ...string) error {
	request := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), DryRun: dryRun},
	}
	// A budget that is not yet processed answers with Retry-After, for which the client would sleep.
	err := c.Typed.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(request).Do(ctx).Error()
	if apierrors.IsNotFound(err) || (apierrors.IsConflict(err) && strings.Contains(err.Error(), string(pod.UID))) {
		return ErrGone
	}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		// Only the message names the budget.
		if rest, named := strings.CutPrefix(cause.Message, "The disruption budget "); named {
			name, _, _ := strings.Cut(rest, " ")
			return apierrors.NewTooManyRequests(eviction.BudgetRefusal(pod.Namespace, name), 0)
		}
	}
	return err
}
