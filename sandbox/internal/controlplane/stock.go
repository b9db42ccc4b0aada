package controlplane

import (
	"context"
	"fmt"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// stockController is a kube-controller-manager that runs only the DaemonSet controller, which so has a rate limit and
// a user of its own.
const stockController = "stock-controller"

// The rate limit that kube-controller-manager gives each controller by default.
const (
	StockQPS   = 20
	StockBurst = 30
)

// StockOptions says how Kubernetes' DaemonSet controller runs.
type StockOptions struct {
	QPS   float32
	Burst int
	// SharedUser has it act as system:kube-controller-manager, and not as its own ServiceAccount.
	SharedUser bool
}

func (d Dir) stockArgs(stock StockOptions) []string {
	return append(d.clientArgs(ControllerManager, stock.QPS, stock.Burst),
		"--controllers=daemonset-controller",
		fmt.Sprint("--use-service-account-credentials=", !stock.SharedUser))
}

// StockController returns the command that runs Kubernetes' DaemonSet controller alone, against the
// sandbox that is running in the folder.
func (d Dir) StockController(stock StockOptions, extraArgs []string) (*exec.Cmd, error) {
	opts, err := d.Options()
	if err != nil {
		return nil, err
	}
	if opts.Stock {
		return nil, fmt.Errorf("the sandbox in %s already runs the stock controller: start it without --stock", d)
	}
	return opts.command(stockController, append(d.stockArgs(stock), extraArgs...)...)
}

func (cp *ControlPlane) startStock() error {
	if !cp.opts.Stock {
		return nil
	}
	return cp.start(stockController, cp.dir.stockArgs(cp.opts.StockOptions)...)
}

// stockStarted returns nil once the stock controller has created its ServiceAccount, if it is to have one.
func (cp *ControlPlane) stockStarted(ctx context.Context) error {
	if !cp.opts.Stock || cp.opts.StockOptions.SharedUser {
		return nil
	}
	_, err := cp.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Get(ctx, "daemon-set-controller", metav1.GetOptions{})
	return err
}
