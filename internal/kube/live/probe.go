package live

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// A watch on a quiet cluster and a watch on a hung API server look the same, so a Watcher also asks.
const (
	// A hang shows after at most probeInterval and probePatience.
	probeInterval = 2 * time.Second
	probePatience = 7 * time.Second
	// probeTimeout is when the connections are given up. Until then the server may be merely slow, and listing
	// everything again would not help it.
	probeTimeout = 20 * time.Second
)

var errNoAnswer = errors.New("the API server has stopped answering")

// trackConnections returns a copy of a config whose connections can be closed.
func trackConnections(config *rest.Config) (*rest.Config, *connrotation.Dialer) {
	config = rest.CopyConfig(config)
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(config.Dial)
	config.Dial = dialer.DialContext
	return config, dialer
}

// probe keeps w.silent current until ctx ends. Closing the connections breaks the requests that hang, and the parts
// then recover as from any other outage.
func (w *Watcher) probe(ctx context.Context, closeConnections func()) {
	for ctx.Err() == nil {
		answered := make(chan bool, 1)
		w.following.Go(func() { answered <- w.awaitAnswer(ctx) })
		var ok bool
		select {
		case ok = <-answered:
		case <-time.After(probePatience):
			w.setSilent(errNoAnswer)
			ok = <-answered
		}
		if ok {
			w.setSilent(nil)
			pause(ctx, probeInterval)
		} else {
			closeConnections()
		}
	}
}

// awaitAnswer reports whether the API server answers within probeTimeout. A refusal is an answer, and a failure of the
// server or of a proxy is not.
func (w *Watcher) awaitAnswer(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for {
		// This reads one key, whatever the cluster's size. Unlike /version, it hangs when only etcd does.
		err := w.core.Get().Resource("nodes").Param("fieldSelector", "metadata.name=rollcall-probe").MaxRetries(0).Do(ctx).Error()
		if status, ok := errors.AsType[*apierrors.StatusError](err); err == nil || (ok && status.Status().Code < http.StatusInternalServerError) {
			return true
		}
		if !pause(ctx, time.Second) {
			return false
		}
	}
}

func (w *Watcher) setSilent(err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if (err == nil) != (w.silent == nil) {
		signal(w.changed)
	}
	w.silent = err
}
