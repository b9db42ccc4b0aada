package kube

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/plan"
)

func TestOutcomeOf(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("pods"), "agent", errors.New("exceeded quota"))
	for _, c := range []struct {
		err  error
		want plan.Outcome
	}{
		{nil, plan.Landed},
		{forbidden, plan.Refused},
		{ErrGone, plan.Overtaken},
		{fmt.Errorf("wrapped: %w", forbidden), plan.Refused},
		{apierrors.NewTooManyRequests("busy", 1), plan.Refused},
		{apierrors.NewTimeoutError("slow", 0), plan.Uncertain},
		{apierrors.NewInternalError(errors.New("etcd")), plan.Uncertain},
		{context.DeadlineExceeded, plan.Uncertain},
	} {
		if got := OutcomeOf(c.err); got != c.want {
			t.Errorf("%v: got %v, want %v", c.err, got, c.want)
		}
	}
}
