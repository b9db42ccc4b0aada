package cli

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/text"
)

// controllerLeases returns the controller's Leases, for a command that can do without them; none if they cannot be read.
func (a *app) controllerLeases(ctx context.Context, namespace string) []coordinationv1.Lease {
	client, err := a.connection.client()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	leases, _ := leader.FindLeases(ctx, client.Typed, namespace)
	return leases
}

// warnIfNoController says so if a controller has run, and none does now.
func (a *app) warnIfNoController(ctx context.Context, namespace string) {
	if leader.Abandoned(a.controllerLeases(ctx, namespace), time.Now()) {
		a.warn("no rollcall controller seems to be running, and no rollout goes on until one is; see " + text.Inline("rollcall doctor"))
	}
}
