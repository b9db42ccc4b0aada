package controller

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// stockTimeout is how long the stock controller must leave a status out of date, without any write, to count as off.
const stockTimeout = 30 * time.Second

// stockDetector tracks whether the stock DaemonSet controller is running. In replace mode the two controllers would
// undo each other's work, so rollcall stands by, and makes no writes, while it is.
//
// The cache's lock guards the detector, but running and err may be called without it.
type stockDetector struct {
	log logr.Logger
	// evidence describes the first write that was seen; nil while the stock controller counts as off.
	evidence atomic.Pointer[string]
	// behindSince is when each DaemonSet's status was first seen out of date, since the stock controller's last write.
	behindSince map[types.UID]time.Time
}

func (s *stockDetector) running() bool { return s.evidence.Load() != nil }

// err says how to turn the stock controller off; nil if it counts as off.
func (s *stockDetector) err() error {
	evidence := s.evidence.Load()
	if evidence == nil {
		return nil
	}
	return fmt.Errorf("the stock DaemonSet controller is still running (%s); "+
		"turn it off by adding -daemonset-controller to what kube-controller-manager's --controllers lists, "+
		"as in --controllers=*,-daemonset-controller", *evidence)
}

// sawWrite records a write by the stock controller.
func (s *stockDetector) sawWrite(evidence string) {
	s.behindSince = map[types.UID]time.Time{}
	if s.evidence.CompareAndSwap(nil, &evidence) {
		s.log.Error(s.err(), "Stopped writing")
	}
}

// checkStopped decides from one DaemonSet's status whether the running stock controller has stopped. An absence of
// writes does not prove that, because it may have nothing to do. A status that stays out of date does.
func (s *stockDetector) checkStopped(ds *cluster.DaemonSet, counts fleet.Counts, now time.Time) bool {
	if !statusIsBehind(ds, counts) {
		delete(s.behindSince, ds.UID)
		return false
	}
	if _, ok := s.behindSince[ds.UID]; !ok {
		s.behindSince[ds.UID] = now
	}
	if now.Sub(s.behindSince[ds.UID]) < stockTimeout {
		return false
	}
	s.evidence.Store(nil)
	s.log.Info("Writing again: the stock DaemonSet controller has stopped working", "daemonSet", ds.Namespace+"/"+ds.Name)
	return true
}

// statusIsBehind reports whether a DaemonSet's status lacks a change that the stock controller would write at once. A
// missing pod does not count, because the stock controller may be failing to create it. Nor do counts that are too
// high, which it leaves stale after a new taint.
func statusIsBehind(ds *cluster.DaemonSet, counts fleet.Counts) bool {
	status := &ds.Status
	return !ds.Terminating && (status.ObservedGeneration < ds.Generation ||
		int(status.DesiredNumberScheduled) < counts.Desired || int(status.NumberReady) < counts.Ready ||
		int(status.CurrentNumberScheduled+status.NumberMisscheduled) != counts.Current+counts.Misscheduled)
}
