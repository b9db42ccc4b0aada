package chaos

import (
	"context"
	"io"
	"net"
	"net/url"
	"slices"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
	"rollcall.dev/rollcall/test/harness/proxy"
)

// replica is one process of the controller. The wire's lock guards its flags.
type replica struct {
	*process.Process

	webhooks string
	// hasty is set if its Lease is short enough to wait for.
	hasty bool
	// campaigns is set once it has asked for the Lease.
	campaigns bool
	frozen    bool
	// deposed is set when it is woken, after another has taken its Lease.
	deposed bool
}

const revivalPause = 500 * time.Millisecond

// revive replaces the processes that have ended, as a Deployment would.
func (r *run) revive() {
	var running int
	r.wire.locked(func() {
		r.replicas = slices.DeleteFunc(r.replicas, func(p *replica) bool { return !p.Running() })
		running = len(r.replicas)
	})
	if running >= r.wantReplicas || r.stage.restarting.Load() || time.Since(r.revived) < revivalPause {
		return
	}
	r.revived = time.Now()
	p := &replica{}
	args := []string{"--leader-elect-resource-namespace=" + r.scope.Namespace}
	if p.hasty = r.wantReplicas > 1 && r.failedOver; p.hasty {
		args = append(args, "--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s", "--leader-elect-retry-period=1s")
	} else {
		// These leaders live through the restarts of the control plane, and on a starved machine.
		args = append(args, "--leader-elect-lease-duration=5m", "--leader-elect-renew-deadline=4m", "--leader-elect-retry-period=3s")
	}
	start := r.sandbox.Controller
	if r.startsOnRelease() && !r.upgrading {
		start = r.sandbox.ReleasedController
	} else if r.drains {
		args = append(args, "--node-action-namespaces="+r.scope.Namespace)
	}
	if r.companion {
		webhooks := r.sandbox.Webhooks(r.t)
		p.webhooks, args = webhooks.Address, append(args, webhooks.Flags()...)
	} else {
		args = append(args, "--mode=replace")
	}
	front := proxy.New(r.t, r.sandbox.ControllerKubeconfig(r.t, args...), r.wire.handler(p))
	p.Process = start(r.t, append(args, "--kubeconfig="+front.Kubeconfig)...)
	r.wire.locked(func() { r.replicas = append(r.replicas, p) })
}

// leaders returns the running leader, if there is one, and a standby.
func (r *run) leaders() (leader, standby *replica) {
	r.wire.locked(func() {
		for _, p := range r.replicas {
			switch {
			case !p.Running() || p.frozen || p.deposed:
			case p == r.wire.leader:
				leader = p
			case p.campaigns:
				standby = p
			}
		}
	})
	return leader, standby
}

// beginUpgrade has a replica of this build stand by.
func (r *run) beginUpgrade() {
	r.wantReplicas, r.upgrading = 2, true
	r.until("the new replica", func() bool {
		leader, standby := r.leaders()
		return leader != nil && standby != nil
	})
}

// expectFailover hands over to a leader with a short Lease and a standby.
func (r *run) expectFailover() {
	r.wantReplicas, r.failedOver = 2, true
	r.until("a leader and a standby", func() bool {
		leader, standby := r.leaders()
		for _, p := range []*replica{standby, leader} {
			if p != nil && !p.hasty {
				harness.Must(r.t, p.Stop())
				return false
			}
		}
		return leader != nil && standby != nil
	})
}

func (r *run) killReplicas() {
	for _, p := range r.replicas {
		p.Signal(syscall.SIGKILL)
	}
}

// registerWebhooks gives the seed's namespace a copy of both configurations, and a Service in front of its replicas.
func (r *run) registerWebhooks() {
	service, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(r.t, err)
	r.t.Cleanup(func() { _ = service.Close() })
	go func() {
		for conn, err := service.Accept(); err == nil; conn, err = service.Accept() {
			go r.forward(conn)
		}
	}()

	ctx, api := context.WithoutCancel(r.t.Context()), r.sandbox.Client.AdmissionregistrationV1()
	meta := metav1.ObjectMeta{Name: harness.WebhookConfiguration + "-" + r.scope.Namespace}
	here := &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": r.scope.Namespace}}
	address := func(path string) *string {
		return new((&url.URL{Scheme: "https", Host: service.Addr().String(), Path: path}).String())
	}
	r.until("the webhooks' certificate", func() bool {
		pods, err := api.MutatingWebhookConfigurations().Get(ctx, harness.WebhookConfiguration, metav1.GetOptions{})
		harness.Must(r.t, err)
		daemonSets, err := api.ValidatingWebhookConfigurations().Get(ctx, harness.WebhookConfiguration, metav1.GetOptions{})
		harness.Must(r.t, err)
		pin, guard := &pods.Webhooks[0], &daemonSets.Webhooks[0]
		if pin.ClientConfig.CABundle == nil || guard.ClientConfig.CABundle == nil {
			return false
		}
		// Only a frozen replica is to run out of time, not one on a busy machine.
		if !r.freezes() {
			pin.TimeoutSeconds = new(int32(30))
		}
		pods.ObjectMeta, pin.NamespaceSelector, pin.ClientConfig.URL = meta, here, address("/pods")
		daemonSets.ObjectMeta, guard.NamespaceSelector, guard.ClientConfig.URL = meta, here, address("/daemonsets")
		harness.Must(r.t, failure(api.MutatingWebhookConfigurations().Create(ctx, pods, metav1.CreateOptions{})))
		harness.Must(r.t, failure(api.ValidatingWebhookConfigurations().Create(ctx, daemonSets, metav1.CreateOptions{})))
		return true
	})
	r.t.Cleanup(func() {
		harness.Must(r.t, api.MutatingWebhookConfigurations().Delete(ctx, meta.Name, metav1.DeleteOptions{}))
		harness.Must(r.t, api.ValidatingWebhookConfigurations().Delete(ctx, meta.Name, metav1.DeleteOptions{}))
	})
}

// forward passes a connection on to the oldest replica that takes it. A frozen one does, and so lets pods slip past.
func (r *run) forward(conn net.Conn) {
	defer conn.Close()
	var replicas []*replica
	r.wire.locked(func() {
		replicas = slices.DeleteFunc(slices.Clone(r.replicas), func(p *replica) bool { return !p.Running() })
	})
	for _, p := range replicas {
		if backend, err := net.Dial("tcp", p.webhooks); err == nil {
			go func() {
				defer backend.Close()
				_, _ = io.Copy(backend, conn) // Either end may break.
			}()
			_, _ = io.Copy(conn, backend)
			return
		}
	}
}
