package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/controller/admission"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/remote"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
)

// Options configure the controller's process.
type Options struct {
	Mode           leader.Mode
	LeaderElection LeaderElection
	// These are where to listen; "0" turns each off.
	MetricsAddress, HealthAddress, ProfileAddress string
	// Endpoints are what gates may ask, and who is notified.
	Endpoints remote.Endpoints
	// Retention bounds each namespace's deletion record.
	Retention ledger.Limits
	// Webhooks are served only in companion mode.
	Webhooks admission.Options
	// StockUsers are the users that companion mode's guard names.
	StockUsers []string
	// Node is the node that the process runs on, if that is known.
	Node string
	// NodeActions are the namespaces for which nodes may be drained, locked and untainted.
	NodeActions policy.NodeActions
}

// LeaderElection configures the lease.
type LeaderElection struct {
	Enabled                                   bool
	Namespace                                 string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// Run runs the controller until the context ends, and then gives up the lease. Losing the lease is an error, on which
// the caller must exit at once.
func Run(ctx context.Context, config *rest.Config, options Options, log logr.Logger) error {
	// As in the stock controller. Close to the API server, gzip for each watch event costs both sides more than it saves.
	config = rest.CopyConfig(config)
	config.DisableCompression = true
	unlimited := rest.CopyConfig(config)
	unlimited.QPS = -1
	setupClient, err := kube.NewClient(unlimited)
	if err != nil {
		return err
	}
	profile, err := preflight(ctx, setupClient, options)
	if err != nil {
		return err
	}
	realClock := clock.RealClock{}
	lease, fence := options.LeaderElection, &fence{clock: realClock}
	if lease.Enabled {
		config = fence.wrap(config)
	}
	c, err := newController(config, options, realClock, log)
	if err != nil {
		return err
	}
	lock, err := leader.NewLock(unlimited, lease.Namespace, lease.RenewDeadline, func() leader.Profile {
		current := profile
		current.StandingBy = c.cache.stock.running()
		return current
	})
	if err != nil {
		return err
	}
	mgr, err := manager.New(unlimited, manager.Options{
		Logger:                              log,
		Metrics:                             metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:              options.HealthAddress,
		PprofBindAddress:                    options.ProfileAddress,
		LeaderElection:                      lease.Enabled,
		LeaderElectionID:                    leader.LeaseName,
		LeaderElectionResourceLockInterface: fencedLock{lock, fence},
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       &lease.LeaseDuration,
		RenewDeadline:                       &lease.RenewDeadline,
		RetryPeriod:                         &lease.RetryPeriod,
	})
	if err == nil {
		lock.LockConfig.EventRecorder = mgr.GetEventRecorderFor(lock.Identity()) //nolint:staticcheck // The election takes no newer recorder.
		err = errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("controller", c.ready), mgr.Add(c), mgr.Add(fence))
	}
	if err == nil && options.Webhooks.Enabled() {
		err = admission.Install(mgr, options.Webhooks, admission.Controller{StockUsers: options.StockUsers, LeaseNamespace: lease.Namespace})
	}
	if err != nil {
		return fmt.Errorf("set up the controller: %w", err)
	}
	return mgr.Start(ctx)
}

// deletionShare is the part of the rate limit that a guarded DaemonSet's deletions may use. Each is followed by a creation, which
// must not wait, and by writes to the status.
const deletionShare = 1.0 / 3

// planning returns what a controller with these options and this rate limit can do about pods.
func (o *Options) planning(qps float32) plan.Options {
	options := plan.Options{Mode: policy.Replace, KeepsConfig: true, KeepsHistory: true, Endpoints: o.Endpoints.Known(), Node: o.Node, NodeActions: o.NodeActions}
	if o.Mode == leader.Replace {
		return options
	}
	if options.Mode, options.StockUsers = policy.Companion, o.StockUsers; !o.Webhooks.Enabled() {
		options.Mode = policy.CompanionWithoutWebhooks
	}
	if qps > 0 {
		options.DeletionInterval = time.Duration(float64(time.Second) / deletionShare / float64(qps))
	}
	return options
}
