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

func modeOf(companion bool) leader.Mode {
	if companion {
		return leader.Companion
	}
	return leader.Replace
}

// profile is what the options say of the controller.
func (o *Options) profile() leader.Profile {
	profile := leader.Profile{Mode: modeOf(o.Companion), Version: buildinfo.Read().Version}
	if o.Webhooks.Enabled() {
		profile.WebhookNamespace = o.Webhooks.Namespace
	}
	return profile
}

// lock returns the lock for the election, which keeps the controller's profile on the Lease.
func (c *Controller) lock(ctx context.Context, config *rest.Config, client *kube.Client, options *Options) (*resourcelock.LeaseLock, error) {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	user, known := rights.WhoAmI(ctx, client.Typed), options.profile()
	known.User, known.Groups = user.Name, user.Groups
	return leader.NewLock(config, options.LeaderElection.Namespace, options.LeaderElection.RenewDeadline, func() leader.Profile {
		profile := known
		profile.StandingBy = c.world.rival.shown.Load()
		return profile
	})
}
