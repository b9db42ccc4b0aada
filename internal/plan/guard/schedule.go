package guard

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	// frequentTrials is for how many DaemonSets at rest the guard is tried at the usual interval. For the others, it is tried
	// once in each rareSpacing on average.
	frequentTrials = 10
	rareSpacing    = 2 * time.Second
	// placeLifetime is how long a DaemonSet that no longer asks stays among the frequent ones.
	placeLifetime = time.Minute
	// maxPatches is how many pods of all DaemonSets may be marked or unmarked at once. More would only wait for the rate limit,
	// and keep every other request waiting behind them.
	maxPatches = 2 * work.MaxBatch
)

// Schedule keeps the guard's requests from growing with the number of DaemonSets. There is one guard, so a few of them are enough
// to notice its loss, and all then try it at once. The planners of a controller share it; a nil one limits nothing.
type Schedule struct {
	// frequent has when each of the few last asked.
	frequent map[types.UID]time.Time
	lostAt   time.Time
	// patches counts those in flight.
	patches    int
	daemonSets DaemonSets
}

// DaemonSets are all those of a controller.
type DaemonSets interface {
	CountDaemonSets() int
	// QueueDaemonSets has a decision made for each.
	QueueDaemonSets()
}

// NewSchedule returns a schedule with nothing under way.
func NewSchedule(daemonSets DaemonSets) *Schedule {
	return &Schedule{frequent: map[types.UID]time.Time{}, daemonSets: daemonSets}
}

// roomForPatches returns how many patches that are not urgent may be sent now.
func (s *Schedule) roomForPatches() int {
	if s == nil {
		return maxPatches
	}
	return maxPatches - s.patches
}

func (s *Schedule) countPatches(change int) {
	if s != nil {
		s.patches += change
	}
}

// interval returns the time between the trials of a DaemonSet at rest; 0 for the usual one.
func (s *Schedule) interval(daemonSet types.UID, now time.Time) time.Duration {
	if s == nil {
		return 0
	}
	maps.DeleteFunc(s.frequent, func(_ types.UID, asked time.Time) bool { return now.Sub(asked) > placeLifetime })
	if _, placed := s.frequent[daemonSet]; !placed && len(s.frequent) >= frequentTrials {
		return time.Duration(s.daemonSets.CountDaemonSets()) * rareSpacing
	}
	s.frequent[daemonSet] = now
	return 0
}

// lost notes that the guard has stopped working for a DaemonSet. That is no news unless it has worked there since the last loss.
func (s *Schedule) lost(workedAt, now time.Time) {
	if s != nil && workedAt.After(s.lostAt) {
		s.lostAt = now
		s.daemonSets.QueueDaemonSets()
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
