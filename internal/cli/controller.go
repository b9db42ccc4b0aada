package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/controller"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// maxVerbosity is the last level at which client-go logs no bodies, which hold the values of templates.
const maxVerbosity = 7

type controllerFlags struct {
	controller.Options

	qps       float32
	burst     int
	endpoints endpointFlags
	logFormat string
	verbosity int
}

func (a *app) controllerCommand() *cobra.Command {
	var f controllerFlags
	cmd := &cobra.Command{
		Use:   "controller [--mode=companion|replace]",
		Short: "Run the DaemonSet controller",
		Long: `Run the DaemonSet controller, for every namespace. In a pod, it uses the pod's
service account. It logs each write to a pod as one line, with the node and the
cause. Like the stock controller, it never asks for compressed responses.

With --mode=companion, rollcall works beside Kubernetes' own controller, and
paces the DaemonSets that have a policy. The chart's guard keeps that controller
from deleting their pods. Without the guard, it paces only OnDelete DaemonSets.

With --mode=replace, rollcall does the whole job of that controller, which must
be off: add -daemonset-controller to what kube-controller-manager's
--controllers lists, as in --controllers=*,-daemonset-controller.

Exit codes:
  0  It was told to stop, and has released its Lease.
  2  It could not start, or it lost the Lease or failed to renew it in time.`,
		Example: `  rollcall controller --mode=replace
  rollcall controller --webhook-port=10250 --prometheus-url=http://prometheus.monitoring.svc:9090
  rollcall controller --webhook-port=10250 --endpoints=endpoints.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runController(cmd.Context(), &f) },
	}
	flags, lease := cmd.Flags(), &f.LeaderElection
	flags.StringVar((*string)(&f.Mode), "mode", string(leader.Companion), "How to work with the stock controller: replace or companion")
	flags.BoolVar(&lease.Enabled, "leader-elect", true, "Act only while holding the Lease named rollcall")
	flags.StringVar(&lease.Namespace, "leader-elect-resource-namespace", metav1.NamespaceSystem, "Namespace of the Lease; use the same for all replicas and both modes")
	flags.DurationVar(&lease.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long a standby waits for a silent leader")
	flags.DurationVar(&lease.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew before it exits")
	flags.DurationVar(&lease.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "Pause between attempts to take or renew the Lease")
	flags.Float32Var(&f.qps, "kube-api-qps", 50, "Requests a second to the API server, shared by all DaemonSets; events have another limit of the same size")
	flags.IntVar(&f.burst, "kube-api-burst", 100, "Requests to the API server in a burst")
	flags.StringVar(&f.MetricsAddress, "metrics-bind-address", ":8080", "Address of /metrics; 0 turns it off")
	flags.StringVar(&f.HealthAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz, by which a standby is ready too; 0 turns them off")
	flags.StringVar(&f.ProfileAddress, "pprof-bind-address", "0", "Address of /debug/pprof, which asks for no credentials and so belongs on loopback; 0 turns it off")
	flags.IntVar(&f.Webhooks.Port, "webhook-port", 0, "Port of companion mode's webhooks; 0 turns them off")
	flags.StringVar(&f.Webhooks.Host, "webhook-host", "", "Address that the webhooks listen on (default every interface)")
	flags.StringVar(&f.Webhooks.Namespace, "webhook-namespace", metav1.NamespaceSystem, "Namespace of the Secret that holds the webhooks' certificate")
	flags.StringSliceVar(&f.StockUsers, "stock-users", []string{cluster.StockUser}, "Users of the stock controller, as companion mode's guard names them")
	flags.StringVar(&f.Node, "node-name", "", "Node that this process runs on, which is then not taken as a canary if another will do")
	flags.StringSliceVar((*[]string)(&f.NodeActions), "node-action-namespaces", nil, "Namespaces whose DaemonSets may have nodes drained, locked and untainted, or * for all (default none)")
	f.endpoints.addTo(flags)
	flags.DurationVar(&f.Retention.Age, "deletions-max-age", ledger.DefaultLimits.Age, "How long the record of a deletion is kept")
	flags.IntVar(&f.Retention.Count, "deletions-max-count", ledger.DefaultLimits.Count, "How many records of deletions each namespace keeps")
	flags.StringVar(&f.logFormat, "log-format", "text", "Format of the log on stderr: text or json")
	flags.IntVarP(&f.verbosity, "v", "v", 0, "Log verbosity; from 1 to 7 adds detail from the Kubernetes libraries")
	return cmd
}

func (f *controllerFlags) validate() (err error) {
	switch lease := f.LeaderElection; {
	case f.Mode != leader.Replace && f.Mode != leader.Companion:
		return fmt.Errorf("--mode must be replace or companion, not %q", f.Mode)
	case f.Webhooks.Port < 0 || f.Webhooks.Port > math.MaxUint16:
		return fmt.Errorf("--webhook-port must be from 1 to 65535, or 0 for no webhooks, not %d", f.Webhooks.Port)
	case f.Webhooks.Enabled() && f.Mode == leader.Replace:
		return errors.New("replace mode creates the pods itself and has no webhooks; leave out --webhook-port")
	case f.Webhooks.Enabled() && f.Webhooks.Namespace == "":
		return errors.New("--webhook-namespace must name the namespace of the certificate's Secret")
	case len(f.StockUsers) == 0 || slices.Contains(f.StockUsers, ""):
		return errors.New("--stock-users must name the users that the guard names; leave it out for the usual one")
	case !(f.qps > 0) || f.burst < 1:
		return errors.New("--kube-api-qps and --kube-api-burst must be above 0")
	case f.Retention.Age < time.Second || f.Retention.Count < 1:
		return errors.New("--deletions-max-age must be at least 1s, and --deletions-max-count at least 1")
	case f.logFormat != "text" && f.logFormat != "json":
		return fmt.Errorf("--log-format must be text or json, not %q", f.logFormat)
	case lease.RetryPeriod <= 0 || lease.RenewDeadline <= lease.RetryPeriod*6/5 || lease.LeaseDuration <= lease.RenewDeadline:
		return errors.New("--leader-elect-lease-duration must exceed --leader-elect-renew-deadline, and that 1.2 times --leader-elect-retry-period")
	case lease.LeaseDuration < 2*lease.RetryPeriod+2*time.Second:
		// Leases count in whole seconds, and a leader stops writing before its own may have lapsed.
		return errors.New("--leader-elect-lease-duration must be at least 2s more than twice --leader-elect-retry-period")
	}
	if err := f.NodeActions.Validate(); err != nil {
		return fmt.Errorf("--node-action-namespaces: %w", err)
	}
	f.Endpoints, err = f.endpoints.load()
	return err
}

// gcPercent is below Go's 100. The controller is mostly idle, and its memory is reserved all the time.
const gcPercent = 60

func (a *app) runController(ctx context.Context, f *controllerFlags) error {
	if err := f.validate(); err != nil {
		return err
	}
	config, err := a.connection.config()
	if err != nil {
		return err
	}
	config.QPS, config.Burst = f.qps, f.burst
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	a.cleansUp.Store(true)
	err = controller.Run(ctx, config, f.Options, f.setUpLogging(a.ErrOut))
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// setUpLogging returns the controller's log, and has every library write to it.
func (f *controllerFlags) setUpLogging(out io.Writer) logr.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(-min(f.verbosity, maxVerbosity))}
	log := logr.FromSlogHandler(slog.NewTextHandler(out, options))
	if f.logFormat == "json" {
		log = logr.FromSlogHandler(slog.NewJSONHandler(out, options))
	}
	klog.SetLoggerWithOptions(log, klog.ContextualLogger(true))
	runtimelog.SetLogger(log)
	// net/http reports failed handshakes through the standard logger.
	slog.SetDefault(slog.New(logr.ToSlogHandler(log)))
	return log
}
