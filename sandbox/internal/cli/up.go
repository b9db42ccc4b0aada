package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/sandbox/internal/chart"
	"rollcall.dev/rollcall/sandbox/internal/controlplane"
	"rollcall.dev/rollcall/sandbox/internal/kubelet"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const maxZones = 26 // They are named by letter.

type upOptions struct {
	controlplane.Options
	heartbeats int
	// rollcall is the path of the binary that stands in for the chart's containers, and webhooks leads to it. Both may be unset.
	rollcall string
	webhooks *chart.Proxy
}

func upCommand() *cobra.Command {
	var opts upOptions
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster, print the path of its kubeconfig, and run until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := dirFlag(cmd)
			if err := errors.Join(err, opts.complete()); err != nil {
				return err
			}
			if opts.rollcall != "" {
				if opts.webhooks, err = chart.StartProxy(); err != nil {
					return fmt.Errorf("starting the proxy for the webhooks: %w", err)
				}
				defer opts.webhooks.Close()
				opts.EgressConfig = opts.webhooks.EgressConfig()
			}
			began := time.Now()
			cmd.PrintErrln("Starting the control plane; logs are in", dir.Logs())
			cp, err := controlplane.Start(cmd.Context(), dir, opts.Options)
			if err != nil {
				return unlessInterrupted(err)
			}
			err = serve(cmd.Context(), cp, dir, opts, func(version string) {
				cmd.PrintErrf("Kubernetes %s is up with %d nodes after %.1fs. Ctrl-C removes it.\n", version, opts.Nodes, time.Since(began).Seconds())
				fmt.Fprintln(cmd.OutOrStdout(), dir.Kubeconfig())
			})
			return errors.Join(unlessInterrupted(err), cp.Close())
		},
	}
	cmd.Flags().IntVar(&opts.Nodes, "nodes", 6, "number of simulated nodes")
	cmd.Flags().IntVar(&opts.Zones, "zones", 3, "number of zones to spread them over")
	cmd.Flags().BoolVar(&opts.Stock, "stock", false, "run Kubernetes' own DaemonSet controller")
	addStockFlags(cmd, &opts.StockOptions)
	cmd.Flags().StringVar(&opts.Binaries, "binaries", "", "folder with kube-apiserver, kube-scheduler and kube-controller-manager to run in place of the embedded ones")
	cmd.Flags().StringVar(&opts.AuditPolicy, "audit-policy", "", "file with an audit policy, by which the API server writes logs/audit.log")
	cmd.Flags().StringVar(&opts.AdmissionConfig, "admission-config", "", "file that configures the API server's admission plugins")
	cmd.Flags().StringVar(&opts.rollcall, "rollcall", "", "rollcall's binary, to run in place of the containers of its Helm chart")
	cmd.Flags().IntVar(&opts.heartbeats, "heartbeats", 10, "most node lease renewals a second, over all nodes")
	return cmd
}

func (o *upOptions) complete() (err error) {
	switch {
	case o.Nodes < 0:
		return fmt.Errorf("--nodes must be 0 or more, not %d", o.Nodes)
	case o.Zones < 1 || o.Zones > maxZones:
		return fmt.Errorf("--zones must be from 1 to %d, not %d", maxZones, o.Zones)
	case o.heartbeats < 1:
		return fmt.Errorf("--heartbeats must be 1 or more, not %d", o.heartbeats)
	}
	// The components run in another folder.
	for _, path := range []*string{&o.Binaries, &o.AuditPolicy, &o.AdmissionConfig, &o.rollcall} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

func unlessInterrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// serve runs the kubelets until ctx ends or a component dies, and calls ready once the nodes can take pods.
func serve(ctx context.Context, cp *controlplane.ControlPlane, dir controlplane.Dir, opts upOptions, ready func(version string)) error {
	version, err := cp.Client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("reading the server's version: %w", err)
	}
	client, err := dir.PatientClient("kubelet")
	if err != nil {
		return err
	}
	stopLogging, err := logTo(filepath.Join(dir.Logs(), "kubelet.log"))
	if err != nil {
		return err
	}
	defer stopLogging()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := kubelet.Start(ctx, client, kubelet.Options{Version: version.GitVersion, Heartbeats: opts.heartbeats}); err != nil {
		return err
	}
	if err := cp.AwaitControllers(ctx); err != nil {
		return err
	}
	names := make([]string, opts.Nodes)
	for i := range names {
		names[i] = simulate.NodeName("node", i+1, opts.Nodes)
	}
	if err := createNodes(ctx, cp.Client, names, 0, opts.Zones); err != nil {
		return err
	}
	err = cp.Await(ctx, "the nodes", func(ctx context.Context) error {
		nodes, err := cp.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return !simulate.IsUp(&n) }); i >= 0 {
			return fmt.Errorf("%s is not up", nodes.Items[i].Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if opts.rollcall != "" {
		go (&chart.Runner{Binary: opts.rollcall, Dir: dir, Client: cp.Client, Webhooks: opts.webhooks, Group: cp.Group()}).Run(ctx)
	}
	ready(version.GitVersion)
	return cp.Wait(ctx)
}
