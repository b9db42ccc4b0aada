package controller

import (
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"rollcall.dev/rollcall/internal/buildinfo"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/rights"
)

// profile returns the parts of the controller's profile that follow from its options.
func (o *Options) profile() leader.Profile {
	profile := leader.Profile{Mode: o.Mode, Version: buildinfo.Read().Version}
	if o.Webhooks.Enabled() {
		profile.WebhookNamespace = o.Webhooks.Namespace
	}
	return profile
}

// newLeaseLock returns the lock for the leader election, which keeps the controller's profile on the Lease.
func (c *Controller) newLeaseLock(ctx context.Context, config *rest.Config, client *kube.Client, options *Options) (*resourcelock.LeaseLock, error) {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	user, fixed := rights.WhoAmI(ctx, client.Typed), options.profile()
	fixed.User, fixed.Groups = user.Name, user.Groups
	return leader.NewLock(config, options.LeaderElection.Namespace, options.LeaderElection.RenewDeadline, func() leader.Profile {
		profile := fixed
		profile.StandingBy = c.cache.stock.running()
		return profile
	})
}
