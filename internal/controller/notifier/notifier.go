// Package notifier stores the notifications' outbox, and delivers what waits in it. Each receiver has a goroutine of its own, so
// that none delays another, or a rollout.
//
// No news is lost with a leader. It is either in the stored outbox, or still in the policy's stored status, from which the next
// leader reads it under the same ID: the controller calls AwaitStored before it overwrites a status.
package notifier

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/kube/outbox"
)

// surveyInterval is how often it looks for unguarded DaemonSets, and for a test that has been asked for.
const surveyInterval = 2 * time.Second

// Cache is what the notifier reads of the controller's cache. It holds no lock of its own while it calls that.
type Cache interface {
	Rollouts() []notice.Rollout
	Standings() []notice.Standing
	// ClusterName is what the nodes call the cluster, or empty.
	ClusterName() string
	// ConfigMapVersion is empty if none of that name has been seen.
	ConfigMapVersion(namespace, name string) string
}

// Options say who is told, and where the outbox is kept.
type Options struct {
	Receivers []endpoints.Receiver
	Cluster   notice.Cluster
	Namespace string
}

// Notifier tells receivers of rollouts. With no receivers it does nothing, and makes no request.
type Notifier struct {
	options Options
	client  kubernetes.Interface
	store   outbox.Store
	cache   Cache
	clock   clock.Clock
	log     logr.Logger
	metrics *metrics

	// last is the ConfigMap as it was last seen, and adopted is set once what it held at the start has been taken over.
	// Only the goroutine that stores the outbox uses them.
	last    outbox.Stored
	adopted bool

	// mutex guards the rest.
	mutex   sync.Mutex
	outbox  *notice.Outbox
	cluster notice.Cluster
	// version counts the changes to the outbox. Those up to stored are in the ConfigMap.
	version, stored int64
	// unstored has the version of each DaemonSet's latest news, until that is stored.
	unstored map[types.UID]int64
	// failing is set while the outbox cannot be stored. Nothing waits for it then. Complained is set once that is in the log.
	failing, complained bool
	// changed is closed and replaced whenever any of these changes.
	changed chan struct{}
}

// New returns a notifier whose client should have a rate limit of its own.
func New(client kubernetes.Interface, cache Cache, options Options, clock clock.Clock, log logr.Logger) *Notifier {
	n := &Notifier{
		options: options, client: client, store: outbox.Store{ConfigMaps: client.CoreV1().ConfigMaps(options.Namespace)},
		cache: cache, clock: clock, log: log, unstored: map[types.UID]int64{}, changed: make(chan struct{}),
	}
	n.metrics = newMetrics(options.Receivers)
	return n
}

// Enabled reports whether there is any receiver. It is false for nil.
func (n *Notifier) Enabled() bool { return n != nil && len(n.options.Receivers) > 0 }

// Run works until the context ends, and then stores what is left. Begin must have returned.
func (n *Notifier) Run(ctx context.Context) {
	if !n.Enabled() {
		return
	}
	var running sync.WaitGroup
	for _, r := range n.options.Receivers {
		running.Go(func() { n.deliver(ctx, r) })
	}
	n.keepStored(ctx, &running)
	running.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer cancel()
	n.flush(last)
}

// Observe takes the news from a policy's stored status. It does no I/O.
func (n *Notifier) Observe(r notice.Rollout) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.outbox.Observe(r, n.clock.Now()) {
		n.touch()
		n.unstored[r.DaemonSet.UID] = n.version
	}
}

// AwaitStored waits briefly until the news of a DaemonSet is stored. That depends on the API server, and on no receiver.
func (n *Notifier) AwaitStored(ctx context.Context, ds types.UID) {
	if n.Enabled() {
		n.awaitStored(ctx, func() int64 { return n.unstored[ds] })
	}
}

func (n *Notifier) awaitStored(ctx context.Context, version func() int64) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	wanted, until := version(), n.clock.Now().Add(storePatience)
	for n.stored < wanted && !n.failing && ctx.Err() == nil {
		if n.failing = !n.clock.Now().Before(until); !n.failing {
			n.sleep(ctx, until)
		}
	}
}

// touch notes a change to the outbox. The caller holds the lock.
func (n *Notifier) touch() {
	n.version++
	n.wake()
}

func (n *Notifier) wake() {
	close(n.changed)
	n.changed = make(chan struct{})
}

// sleep gives up the lock until something changes, the context ends or, unless it is zero, the time has come.
func (n *Notifier) sleep(ctx context.Context, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		timer := n.clock.NewTimer(until.Sub(n.clock.Now()))
		defer timer.Stop()
		due = timer.C()
	}
	changed := n.changed
	n.mutex.Unlock()
	defer n.mutex.Lock()
	select {
	case <-ctx.Done():
	case <-changed:
	case <-due:
	}
}
