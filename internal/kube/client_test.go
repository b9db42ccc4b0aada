package kube

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/plan/work"
)

func TestOutcomeOf(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("pods"), "agent", errors.New("exceeded quota"))
	for _, c := range []struct {
		err  error
		want work.Outcome
	}{
		{nil, work.Landed},
		{forbidden, work.Refused},
		{ErrGone, work.Overtaken},
		{ErrPodChanged, work.Stale},
		{fmt.Errorf("wrapped: %w", forbidden), work.Refused},
		{apierrors.NewTooManyRequests("busy", 1), work.Refused},
		{apierrors.NewTimeoutError("slow", 0), work.Uncertain},
		{apierrors.NewInternalError(errors.New("etcd")), work.Uncertain},
		{context.DeadlineExceeded, work.Uncertain},
	} {
		if got := OutcomeOf(c.err); got != c.want {
			t.Errorf("%v: got %v, want %v", c.err, got, c.want)
		}
	}
}
