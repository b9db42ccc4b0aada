package guard

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// frequentTrials is for how many DaemonSets at rest the guard is tried at the usual interval. The rest wait for rareInterval.
	frequentTrials = 10
	rareInterval   = 30 * time.Minute
	// placeLifetime is how long a DaemonSet that no longer asks stays among the frequent ones.
	placeLifetime = time.Minute
)

// Schedule keeps the trials of a guard that works from growing with the number of DaemonSets. There is one guard, so a few of them
// are enough to notice its loss, and all then try it at once. The planners of a controller share it; with a nil one, each is among the few.
type Schedule struct {
	// frequent has when each of the few last asked.
	frequent map[types.UID]time.Time
	lostAt   time.Time
	wakeAll  func()
}

// NewSchedule returns a schedule that calls wakeAll when every DaemonSet needs a decision.
func NewSchedule(wakeAll func()) *Schedule {
	return &Schedule{frequent: map[types.UID]time.Time{}, wakeAll: wakeAll}
}

// interval returns the time between the trials of a DaemonSet at rest; 0 for the usual one.
func (s *Schedule) interval(daemonSet types.UID, now time.Time) time.Duration {
	if s == nil {
		return 0
	}
	maps.DeleteFunc(s.frequent, func(_ types.UID, asked time.Time) bool { return now.Sub(asked) > placeLifetime })
	if _, placed := s.frequent[daemonSet]; !placed && len(s.frequent) >= frequentTrials {
		return rareInterval
	}
	s.frequent[daemonSet] = now
	return 0
}

// lost notes that the guard has stopped working for a DaemonSet. That is no news unless it has worked there since the last loss.
func (s *Schedule) lost(workedAt, now time.Time) {
	if s != nil && workedAt.After(s.lostAt) {
		s.lostAt = now
		s.wakeAll()
	}
}

// notBefore returns the time from which a DaemonSet's trial counts. DoubtedAt is when it last had a reason of its own for one.
func (s *Schedule) notBefore(doubtedAt, now time.Time) time.Time {
	switch {
	case s == nil || !s.lostAt.After(doubtedAt):
		return doubtedAt
	case s.lostAt.After(now):
		// The clock has been set back.
		return now
	default:
		return s.lostAt
	}
}
