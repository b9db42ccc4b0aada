// Package controlplane runs etcd, kube-apiserver, kube-scheduler and kube-controller-manager as child processes.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"rollcall.dev/rollcall/test/harness/process"
)

// The client rate limits of the scheduler, and of all controllers but the stock DaemonSet controller.
const (
	DefaultQPS   = 1000
	DefaultBurst = 2000
)

const (
	startTimeout = 5 * time.Minute
	pollInterval = 100 * time.Millisecond
	portAttempts = 5
)

// Options describes a sandbox.
type Options struct {
	Nodes    int    `json:"nodes"`
	Zones    int    `json:"zones"`
	Stock    bool   `json:"stock"`
	Binaries string `json:"binaries,omitempty"` // an absolute path
	// AuditPolicy is the absolute path of the API server's audit policy; empty for no audit log.
	AuditPolicy string `json:"auditPolicy,omitempty"`
	// AdmissionConfig is the absolute path of the configuration of its admission plugins; empty for their defaults.
	AdmissionConfig string `json:"admissionConfig,omitempty"`
	// EgressConfig is the absolute path of its egress selector's configuration; empty to have it dial Services itself.
	EgressConfig string `json:"egressConfig,omitempty"`
	// StockOptions applies if Stock is set.
	StockOptions StockOptions `json:"-"`
}

// ControlPlane is the set of running components.
type ControlPlane struct {
	// Client acts as the administrator.
	Client kubernetes.Interface

	dir     Dir
	opts    Options
	group   *process.Group
	members map[string]*member
	died    chan *process.Process
}

// member is a component's latest process.
type member struct {
	*process.Process

	args []string
	// retired is set when its end is no failure.
	retired atomic.Bool
}

// Start returns once the API server is ready and the other components have been started.
// The caller must Close the result.
func Start(ctx context.Context, dir Dir, opts Options) (*ControlPlane, error) {
	for _, component := range []string{APIServer, Scheduler, ControllerManager} {
		if _, err := opts.command(component); err != nil {
			return nil, fmt.Errorf("--binaries must hold %s, %s and %s: %w", APIServer, Scheduler, ControllerManager, err)
		}
	}
	scratch, err := dir.claim()
	if err != nil {
		return nil, err
	}
	cp := &ControlPlane{dir: dir, opts: opts, members: map[string]*member{}, died: make(chan *process.Process, portAttempts+4)}
	if cp.group, err = process.NewGroup(scratch...); err != nil {
		return nil, err
	}
	if err := cp.startAll(ctx); err != nil {
		return nil, errors.Join(err, cp.Close())
	}
	return cp, nil
}

func (cp *ControlPlane) startAll(ctx context.Context) error {
	if err := cp.start(Etcd); err != nil {
		return err
	}
	creds, err := cp.dir.writeCredentials()
	if err != nil {
		return err
	}
	// The API server's client would back off for a second if it came first.
	if err := cp.awaitEtcd(ctx); err != nil {
		return err
	}
	// Another program can take a free port before the API server binds it.
	for range portAttempts {
		err = cp.startAPIServer(ctx, creds)
		if err == nil || !strings.Contains(err.Error(), syscall.EADDRINUSE.Error()) {
			break
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(
		cp.start(ControllerManager, cp.dir.controllerManagerArgs(cp.opts)...),
		cp.start(Scheduler, cp.dir.clientArgs(Scheduler, DefaultQPS, DefaultBurst)...),
		cp.startStock(),
		cp.dir.saveOptions(cp.opts),
	)
}

func (cp *ControlPlane) startAPIServer(ctx context.Context, creds credentials) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return fmt.Errorf("finding a free port: %w", err)
	}
	port := listener.Addr().(*net.TCPAddr).Port
	if err := errors.Join(listener.Close(), creds.writeKubeconfigs(port)); err != nil {
		return err
	}
	if cp.Client, err = cp.dir.Client("rollcall-sandbox"); err != nil {
		return err
	}
	if err := cp.start(APIServer, cp.dir.apiServerArgs(port, cp.opts)...); err != nil {
		return err
	}
	return cp.awaitAPIServer(ctx)
}

func (cp *ControlPlane) awaitEtcd(ctx context.Context) error {
	return cp.Await(ctx, Etcd, func(context.Context) error {
		_, err := os.Stat(cp.dir.state(EtcdSocket))
		return err
	})
}

func (cp *ControlPlane) awaitAPIServer(ctx context.Context) error {
	return cp.Await(ctx, APIServer, func(ctx context.Context) error {
		return cp.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

func (cp *ControlPlane) start(component string, args ...string) error {
	cmd, err := cp.opts.command(component, args...)
	if err != nil {
		return err
	}
	cmd.Dir = cp.dir.state()
	// CPU is scarcer than memory here. A GOGC of the user's comes later, and wins.
	cmd.Env = append([]string{"GOGC=200"}, os.Environ()...)
	p, err := cp.group.Start(component, cmd, filepath.Join(cp.dir.Logs(), component+".log"))
	if err != nil {
		return err
	}
	m := &member{Process: p, args: args}
	cp.members[component] = m
	go func() {
		if <-p.Done(); !m.retired.Load() {
			cp.died <- p
		}
	}()
	return nil
}

// AwaitControllers returns once pods can be created in the built-in namespaces.
func (cp *ControlPlane) AwaitControllers(ctx context.Context) error {
	return cp.Await(ctx, ControllerManager, func(ctx context.Context) error {
		_, inDefault := cp.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		_, inSystem := cp.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Get(ctx, "default", metav1.GetOptions{})
		return errors.Join(inDefault, inSystem, cp.stockStarted(ctx))
	})
}

// Await polls until check returns nil. It gives up as soon as a component dies.
func (cp *ControlPlane) Await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		began := time.Now()
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case p := <-cp.died:
			return p.Died()
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last saw: %w", what, ctx.Err(), err)
		case <-time.After(max(pollInterval, time.Since(began))): // A slow check gets half the time at most.
		}
	}
}

// Wait carries out restarts until ctx ends, and returns an error if a component dies first.
func (cp *ControlPlane) Wait(ctx context.Context) error {
	for {
		select {
		case p := <-cp.died:
			return p.Died()
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
			if err := cp.restartIfAsked(ctx); err != nil {
				return err
			}
		}
	}
}

// Group returns the group of the sandbox's processes, which end with it.
func (cp *ControlPlane) Group() *process.Group { return cp.group }

// Close kills the components, which hold nothing worth saving, and removes the sandbox's files.
func (cp *ControlPlane) Close() error { return cp.group.Close() }
