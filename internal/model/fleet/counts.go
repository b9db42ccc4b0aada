package fleet

import (
	"slices"

	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Counts are the numbers of a DaemonSet's status, in their stock meaning, and the nodes by state.
type Counts struct {
	Desired      int
	Current      int
	Ready        int
	Available    int
	Updated      int
	Misscheduled int
	// UpdatedAvailable counts the desired nodes with an available pod of the current revision. The status has no such number.
	UpdatedAvailable int

	states [len(States)]int
}

// In returns how many nodes are in a state.
func (c Counts) In(state State) int { return c.states[slices.Index(States[:], state)] }

// Counts returns the counts as of the last Refresh.
func (f *Fleet) Counts() Counts { return f.counts }

// contribution is what one entry adds to the counts. It is kept so that it can be taken back.
type contribution struct {
	desired, current, ready, available, updated, misscheduled bool

	// serving is the hash of the node's pod, if that is available and not updated.
	serving string
}

func (e *Entry) contribution(current *revision.Revision) contribution {
	if e.Node == nil {
		return contribution{}
	}
	c := contribution{desired: e.Verdict.Outcome == placement.Run}
	if len(e.Pods) == 0 {
		return c
	}
	if pod := e.Pod(); !e.Updated && pod.Live() && e.Available(pod) {
		c.serving = pod.Hash()
	}
	if !c.desired {
		c.misscheduled = true
		return c
	}
	// Clients expect a node to be counted by its first pod, even one that is terminating.
	first := e.Pods[0]
	c.current, c.ready, c.available, c.updated = true, first.Ready, e.Available(first), current.Runs(first)
	return c
}

func (f *Fleet) count(e *Entry, delta int) {
	add := func(total *int, counts bool) {
		if counts {
			*total += delta
		}
	}
	c := e.counted
	add(&f.counts.Desired, c.desired)
	add(&f.counts.Current, c.current)
	add(&f.counts.Ready, c.ready)
	add(&f.counts.Available, c.available)
	add(&f.counts.Updated, c.updated)
	add(&f.counts.Misscheduled, c.misscheduled)
	add(&f.counts.UpdatedAvailable, c.updated && c.available)
	if i := slices.Index(States[:], e.State); i >= 0 {
		f.counts.states[i] += delta
	}
	if c.serving != "" {
		tally(f.serving, c.serving, delta)
	}
}
