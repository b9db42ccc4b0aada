package cli

import (
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/sandbox/internal/controlplane"
)

func stockCommand() *cobra.Command {
	var opts controlplane.StockOptions
	cmd := &cobra.Command{
		Use:   "stock-controller [-- KUBE-CONTROLLER-MANAGER FLAGS]",
		Short: "Run Kubernetes' own DaemonSet controller against a running sandbox, until interrupted",
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := dirFlag(cmd)
			if err != nil {
				return err
			}
			stock, err := dir.StockController(opts, args)
			if err != nil {
				return err
			}
			if err := cmd.Context().Err(); err != nil {
				return unlessInterrupted(err)
			}
			// The process id stays the same, so signals and measurements reach the controller itself.
			return fmt.Errorf("running %s: %w", stock.Path, syscall.Exec(stock.Path, stock.Args, os.Environ()))
		},
	}
	addStockFlags(cmd, &opts)
	return cmd
}

func addStockFlags(cmd *cobra.Command, opts *controlplane.StockOptions) {
	cmd.Flags().Float32Var(&opts.QPS, "kube-api-qps", controlplane.StockQPS, "the stock controller's requests a second")
	cmd.Flags().IntVar(&opts.Burst, "kube-api-burst", controlplane.StockBurst, "the stock controller's requests in a burst")
	cmd.Flags().BoolVar(&opts.SharedUser, "shared-user", false, "run the stock controller as system:kube-controller-manager, and not as its own ServiceAccount")
}
