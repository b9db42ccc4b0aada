package notifier

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/kube/outbox"
)

const (
	// storePatience is how long anything waits for the outbox to be read or stored.
	storePatience = 2 * time.Second
	// storeTimeout bounds one try at storing it, and storeRetry is the pause after one that has failed.
	storeTimeout, storeRetry = 15 * time.Second, 5 * time.Second
)

// Begin reads the outbox. Without one, all that has happened so far is old news. It must precede the first sync.
func (n *Notifier) Begin(ctx context.Context) {
	if !n.Enabled() {
		return
	}
	o := n.load(ctx)
	if o == nil {
		o = &notice.Outbox{Epoch: string(uuid.NewUUID())}
		for _, r := range n.cache.Rollouts() {
			o.Overlook(r)
		}
	}
	var receivers []notice.Receiver
	for _, r := range n.options.Receivers {
		receivers = append(receivers, r.Receiver)
	}
	o.Open(receivers, n.clock.Now(), n.dropped)
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	cluster := n.options.Cluster
	if o.ClusterUID == "" {
		o.ClusterUID = cmp.Or(outbox.ClusterUID(ctx, n.client), o.Epoch)
	}
	if cluster.UID = o.ClusterUID; cluster.Name+cluster.Context == "" {
		cluster.Name = n.cache.ClusterName()
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.outbox, n.cluster = o, cluster
	n.touch()
}

// load returns nil if there is no outbox, or none can be read in time.
func (n *Notifier) load(ctx context.Context) *notice.Outbox {
	var err error
	_ = wait.PollUntilContextTimeout(ctx, storePatience/4, 2*storePatience, true, func(ctx context.Context) (bool, error) {
		n.last, err = n.store.Get(ctx)
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err), nil
	})
	if n.adopted = err == nil || apierrors.IsNotFound(err); err != nil {
		return nil // Storing it reports what is wrong.
	}
	o, err := n.last.Outbox()
	if err != nil {
		n.log.Error(err, "Starting a new outbox of notifications")
	}
	return o
}

// keepStored stores each change, and makes the surveys, until the context ends.
func (n *Notifier) keepStored(ctx context.Context, running *sync.WaitGroup) {
	var nextSurvey, nextTry time.Time
	var seenVersion, test string
	for ctx.Err() == nil {
		if now := n.clock.Now(); !now.Before(nextSurvey) {
			nextSurvey = now.Add(surveyInterval)
			n.survey()
			if version := n.cache.ConfigMapVersion(n.options.Namespace, outbox.Name); version != seenVersion && version != n.last.Version() {
				// Someone else has changed or deleted it. Storing it again shows how.
				n.mutex.Lock()
				n.touch()
				n.mutex.Unlock()
				seenVersion = version
			}
		}
		if !n.clock.Now().Before(nextTry) && !n.flush(ctx) {
			nextTry = n.clock.Now().Add(storeRetry)
		}
		n.mutex.Lock()
		if asked := n.last.Test(); asked != test && n.outbox.TestDue(asked) {
			test = asked
			running.Go(func() { n.test(ctx, asked) })
		}
		if n.version == n.stored || n.clock.Now().Before(nextTry) {
			n.sleep(ctx, nextSurvey)
		}
		n.mutex.Unlock()
	}
}

func (n *Notifier) survey() {
	standings := n.cache.Standings()
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.outbox.Survey(standings, n.clock.Now()) {
		n.touch()
	}
}

// flush stores the outbox if it has changed, and reports whether all is stored.
func (n *Notifier) flush(ctx context.Context) bool {
	timed, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	version, err := n.put(timed)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		if err = n.reread(timed); err == nil {
			version, err = n.put(timed)
		}
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if err != nil && ctx.Err() == nil {
		n.metrics.storeFailures.Inc()
		if !n.complained {
			n.log.Error(err, "Cannot store the outbox; notifications are still sent, but a new leader may lose or repeat some", "configMap", n.options.Namespace+"/"+outbox.Name)
		}
	}
	if n.failing, n.complained = err != nil, err != nil; err != nil || version > n.stored {
		n.stored = max(n.stored, version)
		maps.DeleteFunc(n.unstored, func(_ types.UID, v int64) bool { return v <= n.stored || n.failing })
		n.wake()
	}
	return err == nil
}

// put returns the version that it has stored.
func (n *Notifier) put(ctx context.Context) (int64, error) {
	for {
		n.mutex.Lock()
		version := n.version
		if version == n.stored {
			n.mutex.Unlock()
			return version, nil
		}
		encoded, err := json.Marshal(n.outbox)
		for name, q := range n.outbox.Queues {
			n.metrics.pending.WithLabelValues(name).Set(float64(len(q.Notices)))
		}
		n.mutex.Unlock()
		if err != nil {
			return 0, err
		}
		packed := outbox.Pack(encoded)
		if len(packed) > outbox.MaxSize && n.shrink() {
			continue
		}
		stored, err := n.store.Put(ctx, n.last, packed)
		if err != nil {
			return 0, err
		}
		n.last, n.adopted = stored, true
		return version, nil
	}
}

func (n *Notifier) shrink() bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.outbox.Shrink()
}

// reread follows a write that found the ConfigMap changed. Only the leader writes the outbox, so its own is the newer.
func (n *Notifier) reread(ctx context.Context) (err error) {
	if n.last, err = n.store.Get(ctx); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil || n.adopted {
		return err
	}
	if earlier, err := n.last.Outbox(); err == nil {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		n.outbox.Adopt(earlier)
	}
	n.adopted = true
	return nil
}
