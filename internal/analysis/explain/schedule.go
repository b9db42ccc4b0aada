package explain

import (
	"slices"
	"time"
)

// schedule is a rollout as a series of batches. A node's turn comes when its batch has begun and the budget has room.
// Its old pod then stops, and its new one starts.
type schedule struct {
	batches []batch
	// began is when the first turn came; zero if that is not known.
	began, now  time.Time
	minInterval time.Duration
	// A longer wait for a new pod than longestStop was a pause.
	longestStop time.Duration
}

// batch is a wave, or all of a rollout that has none.
type batch struct {
	// updates are inOrderOfCreation.
	updates []update
	budget  int
	soak    time.Duration
	// soakEnd is set for the wave that is soaking.
	soakEnd time.Time
	passed  bool
	// approved is set if a person says when the rollout goes on.
	approved bool
}

// update has the times of a node's new pod. Each is zero while it is not known.
type update struct{ created, available time.Time }

func inOrderOfCreation(a, b update) int {
	if a.created.IsZero() || b.created.IsZero() {
		return b.created.Compare(a.created)
	}
	return a.created.Compare(b.created)
}

// pace is how long a node takes from its turn to its new pod, and from that until it is available.
type pace struct{ stop, start time.Duration }

// resolution is that of Kubernetes' timestamps.
const resolution = time.Second

// measure returns the pace so far, in which no soak has a part.
func (s *schedule) measure() (p pace, known bool) {
	var stops, starts []time.Duration
	var previous time.Time
	rounds, turns, awaited := 0.0, 0, false
	s.play(func(b *batch, turn time.Time, u update) time.Time {
		if u.created.IsZero() {
			awaited = true
			return never
		}
		spaced := s.minInterval > 0 && u.created.Sub(previous) <= s.minInterval+resolution
		if stop := u.created.Sub(turn); stop >= -resolution && stop <= s.longestStop && !spaced {
			stops = append(stops, stop)
		}
		if previous = u.created; !turn.IsZero() {
			turns++
		}
		if u.available.IsZero() {
			return never
		}
		starts, rounds = append(starts, u.available.Sub(u.created)), rounds+1/float64(b.width())
		return u.available
	}, func(b *batch, end time.Time) time.Time {
		if b.approved {
			return time.Time{}
		}
		return end
	})
	// How long a pod takes to stop shows with the second turn. That is worth waiting for, unless a soak comes first.
	if len(starts) == 0 || (awaited && turns == 0 && len(s.batches) == 1) {
		return p, false
	}
	// The timestamps of nodes that followed each other are out by less than the resolution in all. Erring on the long side
	// by that much lets the estimate fall as it gets better.
	doubt := time.Duration(float64(resolution) / max(rounds, 1))
	return pace{stop: typical(stops), start: typical(starts) + doubt}, true
}

// end returns when the rollout will be over.
func (s *schedule) end(p pace) time.Time {
	var previous time.Time
	return s.play(func(_ *batch, turn time.Time, u update) time.Time {
		if u.created.IsZero() {
			u.created = latest(turn.Add(p.stop), previous.Add(s.minInterval), s.now)
		}
		if previous = latest(previous, u.created); u.available.IsZero() {
			return latest(u.created.Add(p.start), s.now)
		}
		return u.available
	}, func(b *batch, end time.Time) time.Time {
		if b.passed && end.After(s.now) {
			return s.now
		}
		return end
	})
}

// never is later than any time in a rollout.
var never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// play gives each node its turn, and returns when the last batch is over. available says when a node gives its room
// back, and leave when the rollout leaves a batch that has soaked.
func (s *schedule) play(available func(b *batch, turn time.Time, u update) time.Time, leave func(b *batch, end time.Time) time.Time) time.Time {
	at := s.began
	for i := range s.batches {
		b := &s.batches[i]
		// turns are when the budget next has room, the earliest first.
		turns := slices.Repeat([]time.Time{at}, b.width())
		for _, u := range b.updates {
			next := available(b, turns[0], u)
			place, _ := slices.BinarySearchFunc(turns[1:], next, time.Time.Compare)
			turns = slices.Insert(turns[1:], place, next)
		}
		at = leave(b, latest(turns[len(turns)-1].Add(b.soak), b.soakEnd))
	}
	return at
}

// width is how many of the nodes are updated at once.
func (b *batch) width() int { return max(1, min(b.budget, len(b.updates))) }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// typical is the mean of some durations, without those that lie far above the median: a short pause, or a pod that has
// since been unready for a moment.
func typical(durations []time.Duration) time.Duration {
	if len(durations) == 0 {
		return 0
	}
	slices.Sort(durations)
	limit := 3*max(0, durations[(len(durations)-1)/2]) + 5*time.Second
	var sum, count time.Duration
	for _, d := range durations {
		if d <= limit {
			sum, count = sum+d, count+1
		}
	}
	return max(0, sum/count)
}
