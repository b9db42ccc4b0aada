package notifier

import (
	"context"
	"errors"
	"sync"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/kube/remote"
	"rollcall.dev/rollcall/internal/text"
)

// deliver sends one receiver its notices until the context ends.
func (n *Notifier) deliver(ctx context.Context, r endpoints.Receiver) {
	for {
		n.awaitDue(ctx, r.Name)
		// With the last delivery stored, a crash repeats at most one. With this one stored, it repeats it unchanged.
		n.awaitStored(ctx, func() int64 { return n.version })
		if ctx.Err() != nil {
			return
		}
		n.mutex.Lock()
		d, _ := n.outbox.Queues[r.Name].Next(n.clock.Now())
		n.mutex.Unlock()
		if d != nil {
			n.send(ctx, r, d)
		}
	}
}

func (n *Notifier) awaitDue(ctx context.Context, receiver string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for q := n.outbox.Queues[receiver]; ctx.Err() == nil; {
		now := n.clock.Now()
		if q.Expire(now) {
			n.touch()
		}
		d, wake := q.Next(now)
		if d != nil {
			return
		}
		n.sleep(ctx, wake)
	}
}

func (n *Notifier) send(ctx context.Context, r endpoints.Receiver, d *notice.Delivery) {
	// A request that is cut short is repeated by the next leader, so one that is under way gets a moment to end.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-lasting.Done():
		case <-n.clock.After(storePatience):
			cancel()
		}
	})()
	result := remote.Notify(lasting, r, n.cluster, d.Notice)
	if result.Failure != "" && lasting.Err() != nil {
		return
	}
	if log := n.log.WithValues("receiver", r.Name, "event", d.Kind, "id", d.ID); result.Failure == "" {
		n.metrics.sent.WithLabelValues(r.Name).Inc()
		log.Info("Notification sent")
	} else {
		n.metrics.failures.WithLabelValues(r.Name).Inc()
		log.Error(errors.New("the receiver "+result.Failure), "Notification not delivered", "willRetry", !result.Final)
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.outbox.Queues[r.Name].Settle(d, result, n.clock.Now())
	n.touch()
}

// test sends every receiver a test message, once and ahead of what waits. Each queue then says how that went.
func (n *Notifier) test(ctx context.Context, id string) {
	var sending sync.WaitGroup
	for _, r := range n.options.Receivers {
		n.mutex.Lock()
		paused := n.outbox.Queues[r.Name].Paused(n.clock.Now())
		n.mutex.Unlock()
		if !paused {
			sending.Go(func() {
				n.send(ctx, r, &notice.Delivery{Notice: notice.NewTest(text.Truncate(id, 64), n.clock.Now())})
			})
		}
	}
	sending.Wait()
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if ctx.Err() == nil {
		n.outbox.Tested = id
		n.touch()
	}
}

func (n *Notifier) dropped(receiver string, why notice.Drop, count int) {
	n.metrics.dropped.WithLabelValues(receiver, string(why)).Add(float64(count))
	n.log.Error(nil, "Notifications dropped", "receiver", receiver, "reason", why, "count", count)
}
