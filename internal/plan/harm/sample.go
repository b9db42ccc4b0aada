package harm

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// site is one node of a sample.
type site struct {
	trouble

	node, zone string
	// updated is zero for a node to compare with: one that does not have the target, or whose trouble came first.
	updated time.Time
}

// sample is the nodes that run some kind of pod. Nodes are counted and not pods, since the pods of one node fail together.
type sample []*site

// tally is a sample in four numbers.
type tally struct {
	// harmed are among the updated nodes, and troubled among the others.
	harmed, updated, troubled, others int
}

// The greatest chance of a tally, if updates had nothing to do with it, at which it counts.
const (
	// chanceAnywhere holds at any point of a rollout, when every workload is looked at again and again.
	chanceAnywhere = 1e-6
	// chanceEarly holds while few nodes have the target, or most of those are harmed.
	chanceEarly = 0.01
	// chanceInStep holds if the harm also keeps step with the updates.
	chanceInStep = 1e-3
	// chanceToWait only has a wave wait.
	chanceToWait = 0.05
)

// count tallies the sample. Brief trouble is harm if least is brief, and otherwise its node is left out.
func (s sample) count(least mark) (t tally) {
	for _, site := range s {
		t.add(site, least, !site.updated.IsZero())
	}
	return t
}

func (t *tally) add(s *site, least mark, asUpdated bool) {
	switch suffers := s.mark != fine; {
	case suffers && s.mark < least:
	case asUpdated:
		if t.updated++; suffers {
			t.harmed++
		}
	default:
		if t.others++; suffers {
			t.troubled++
		}
	}
}

// mostly reports whether most updated nodes are harmed.
func (t tally) mostly() bool { return 2*t.harmed > t.updated }

// contrasts reports whether there are other nodes, and trouble is at least four times as rare on them.
func (t tally) contrasts() bool {
	return t.harmed > 0 && t.others > 0 && 4*t.troubled*t.updated <= t.harmed*t.others
}

// unexplained is contrasts, or else reports that there is no node to compare with, and that little of the trouble came before an update.
func (t tally) unexplained() bool {
	return t.contrasts() || (t.others == t.troubled && 4*t.troubled <= t.harmed)
}

// chance returns how likely at least so many of the nodes in trouble would be updated ones, if they were drawn at random. That is
// Fisher's exact test.
func (t tally) chance() (sum float64) {
	all, inTrouble := t.updated+t.others, t.harmed+t.troubled
	for k := t.harmed; k <= min(t.updated, inTrouble); k++ {
		term := math.Exp(logChoose(t.updated, k) + logChoose(t.others, inTrouble-k) - logChoose(all, inTrouble))
		if sum += term; term <= sum*1e-6 {
			break
		}
	}
	return sum
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

func (s sample) harmed(least mark) sample {
	return s.where(func(site *site) bool { return site.followsUpdate() && site.mark >= least })
}

func (s sample) where(keep func(*site) bool) (kept sample) {
	for _, site := range s {
		if keep(site) {
			kept = append(kept, site)
		}
	}
	return kept
}

// inZone narrows the sample to one zone if the harm is confined to that, so that the zone's own outage shows on the nodes that it is
// compared with. It reports whether it has.
func (s sample) inZone(least mark) (sample, bool) {
	harmed, zones := s.harmed(least), map[string]int{}
	for _, one := range harmed {
		if zones[one.zone]++; one.zone == "" || 4*zones[one.zone] < 3*len(harmed) {
			continue
		}
		inside := func(other *site) bool { return other.zone == one.zone }
		outside := s.where(func(other *site) bool { return !inside(other) })
		if len(outside) > 0 && !outside.count(least).mostly() {
			return s.where(inside), true
		}
		break
	}
	return s, false
}

// leeway is how much longer harm may take to show on one node than it has on any other.
const leeway = time.Minute

// earliest tallies the sample as if only those nodes had the target on which the harm has had time to show. There is no such time
// for pods that do not start, as a node may get no new pod.
func (s sample) earliest(least mark, now time.Time) (t tally) {
	var last time.Time
	var longest time.Duration
	timed := true
	for _, site := range s.harmed(least) {
		last, longest, timed = latest(last, site.updated), max(longest, site.onset.Sub(site.updated)), timed && site.unready > 0
	}
	if timed {
		last = latest(last, now.Add(-longest-leeway))
	}
	for _, site := range s {
		t.add(site, least, !site.updated.IsZero() && !site.updated.After(last))
	}
	return t
}

// leastSpread is how far apart updates must be for whole seconds to show that something keeps step with them. Trouble that begins
// with the daemon's restart keeps step by itself, and may run into an outage of another cause, so that needs restartSpread.
const (
	leastSpread   = 10 * time.Second
	restartSpread = Grace + 15*time.Second
)

// keepsStep reports whether pods stopped being Ready on three or more nodes at about the same time after each one's update, although those
// were far apart. A tenth of the nodes may be out of step.
func (s sample) keepsStep(least mark) bool {
	harmed := s.harmed(least).where(func(site *site) bool { return site.unready > 0 })
	if len(harmed) < 3 {
		return false
	}
	lag := func(s *site) time.Duration { return s.onset.Sub(s.updated) }
	slices.SortFunc(harmed, func(a, b *site) int { return cmp.Or(cmp.Compare(lag(a), lag(b)), cmp.Compare(a.node, b.node)) })
	median := lag(harmed[len(harmed)/2])
	for range len(harmed) / 10 {
		if last := len(harmed) - 1; median-lag(harmed[0]) > lag(harmed[last])-median {
			harmed = harmed[1:]
		} else {
			harmed = harmed[:last]
		}
	}
	byUpdate := func(a, b *site) int { return cmp.Or(a.updated.Compare(b.updated), cmp.Compare(a.node, b.node)) }
	jitter := func(s sample) time.Duration { return lag(s[len(s)-1]) - lag(s[0]) }
	inStep := func(s sample) bool {
		spread := slices.MaxFunc(s, byUpdate).updated.Sub(slices.MinFunc(s, byUpdate).updated)
		return spread >= leastSpread && (median > Grace || spread >= restartSpread) && 3*jitter(s) <= spread
	}
	// A canary may be all that sets the times apart, and one node fits a loose pattern by chance.
	first := slices.MinFunc(harmed, byUpdate)
	return inStep(harmed) && (jitter(harmed) <= leastSpread || inStep(harmed.where(func(s *site) bool { return s != first })))
}
