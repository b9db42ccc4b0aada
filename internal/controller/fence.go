package controller

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
)

var (
	errLeaseExpired = errors.New("leader election lost: the Lease was not renewed in time, and another replica may hold it")
	errNotLeading   = errors.New("this process does not hold the Lease")
)

// fence stops a process from writing once another replica may have taken its Lease. Leader election alone is too slow:
// a leader that resumes after being frozen would keep writing for a whole renew deadline, from a stale cache.
type fence struct {
	clock clock.Clock

	mu sync.Mutex
	// expiry is when the Lease may have expired, by the monotonic clock; zero until the Lease is first held. Once it
	// has passed it is never extended, because another replica may have led in the meantime.
	expiry   time.Time
	released bool
}

// check returns nil while the process may write.
func (f *fence) check() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.expiry.IsZero() || f.released:
		return errNotLeading
	case !f.clock.Now().Before(f.expiry):
		return errLeaseExpired
	}
	return nil
}

// writeLease makes a write that takes, renews or releases the Lease, and updates the fence.
func (f *fence) writeLease(record resourcelock.LeaderElectionRecord, write func() error) error {
	// After expiry even a release is blocked: client-go would send it although another replica holds the Lease.
	if err := f.check(); errors.Is(err, errLeaseExpired) {
		return err
	}
	if record.HolderIdentity == "" {
		f.mu.Lock()
		f.released = true
		f.mu.Unlock()
		return write()
	}
	if err := write(); err != nil {
		return err
	}
	// Other replicas compare renew times in whole seconds. The last tenth of the Lease is left for requests in flight.
	renewed, duration := record.RenewTime.Time, time.Duration(record.LeaseDurationSeconds)*time.Second
	expiry := renewed.Add(duration - duration/10 - time.Duration(renewed.Nanosecond()))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.expiry.IsZero() || f.clock.Now().Before(f.expiry) {
		f.expiry = expiry
	}
	return nil
}

// Start returns an error, and so ends the process, as soon as the Lease may have expired.
func (f *fence) Start(ctx context.Context) error {
	for !errors.Is(f.check(), errLeaseExpired) {
		select {
		case <-ctx.Done():
			return nil
		case <-f.clock.After(pollInterval):
		}
	}
	return errLeaseExpired
}

// wrap returns a config whose connections send nothing unless check passes. It checks on each write to the socket,
// because a request can wait a long time for the rate limit or a retry.
func (f *fence) wrap(config *rest.Config) *rest.Config {
	dial := config.Dial
	if dial == nil {
		// These are client-go's defaults.
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	config = rest.CopyConfig(config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return fencedConn{conn, f}, nil
	}
	return config
}

type fencedConn struct {
	net.Conn

	fence *fence
}

func (c fencedConn) Write(data []byte) (int, error) {
	if err := c.fence.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// fencedLock sends the leader election's writes through a fence.
type fencedLock struct {
	resourcelock.Interface

	fence *fence
}

func (l fencedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.fence.writeLease(record, func() error { return l.Interface.Create(ctx, record) })
}

func (l fencedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.fence.writeLease(record, func() error { return l.Interface.Update(ctx, record) })
}

// RecordEvent drops the "stopped leading" event after the Lease has expired, because its client is not fenced.
func (l fencedLock) RecordEvent(event string) {
	if !errors.Is(l.fence.check(), errLeaseExpired) {
		l.Interface.RecordEvent(event)
	}
}
