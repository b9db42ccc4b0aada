package ledger

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	// uncertainTimeout and landedTimeout are how long a request that may have landed, or did, waits for the pod watch.
	uncertainTimeout = time.Minute
	landedTimeout    = 15 * time.Minute
)

// deleteRequest is a deletion that this process has sent.
type deleteRequest struct {
	pod     *Pod
	action  work.Action
	sent    time.Time
	outcome work.Outcome
	// after is a resource version that the cluster had reached before the request was sent.
	after string
	// answered is zero while the request is under way.
	answered time.Time
	// mayHaveLanded is set once an attempt has had no clear answer. The refusal of a later attempt does not clear it.
	mayHaveLanded bool
}

// Began notes that this process is about to send a deletion, having seen the cluster reach a resource version.
func (o *Observer) Began(action work.Action, version string, now time.Time) {
	for _, pod := range o.pods[keyOf(action.Pod)] {
		if pod.UID == action.Pod.UID && !pod.Terminating {
			next := &deleteRequest{pod: pod, action: action, sent: now, after: version, outcome: work.Uncertain}
			if earlier := o.requests[pod.UID]; earlier != nil && earlier.mayHaveLanded {
				next.after, next.mayHaveLanded = earlier.after, true
			}
			o.requests[pod.UID] = next
		}
	}
}

// Finished notes what became of an action.
func (o *Observer) Finished(action work.Action, outcome work.Outcome, now time.Time) {
	if action.Op != work.Delete || o.requests[action.Pod.UID] == nil {
		return
	}
	r := o.requests[action.Pod.UID]
	r.answered, r.mayHaveLanded = now, r.mayHaveLanded || outcome == work.Uncertain
	switch {
	case outcome == work.Landed:
		r.outcome = work.Landed
	case r.mayHaveLanded:
		r.outcome = work.Uncertain
	default:
		r.outcome = work.Refused
	}
}

// observeUnseenRequests queues the deletions that the API server has accepted and the pod watch has not shown.
func (o *Observer) observeUnseenRequests(now time.Time) {
	for _, r := range o.requests {
		if r.outcome == work.Landed && !slices.ContainsFunc(o.pending, func(d *observedDeletion) bool { return d.request == r }) {
			o.observe(r.pod, r.sent, "", now)
		}
	}
}

func (o *Observer) expireRequests(now time.Time) {
	maps.DeleteFunc(o.requests, func(_ types.UID, r *deleteRequest) bool {
		age := now.Sub(r.answered)
		return !r.answered.IsZero() && (r.outcome == work.Refused || age > landedTimeout || (r.outcome == work.Uncertain && age > uncertainTimeout))
	})
}
