package expectations

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/eviction"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

// evictionRetry is the pause after an eviction that did not land, as in kubectl.
const evictionRetry = 5 * time.Second

// Evictions is what is known of a node's drain. No watch shows it: it comes from listings, and from the answers to evictions.
type Evictions struct {
	// Listing is the latest, which answered Query and was sent at ListedAt. It is nil if there is none, or if ListError says why
	// that failed.
	Listing   *eviction.Listing
	Query     eviction.Query
	ListedAt  time.Time
	ListError string
	// Refusals say, by pod, why the last eviction did not land.
	Refusals map[types.UID]string
	// LastLanded is when one last did.
	LastLanded time.Time

	// cordonedAt is when the node was last cordoned. Pods may have come since an earlier listing.
	cordonedAt time.Time
	// sent has when each pod's eviction may be repeated; zero for never, or not before the answer.
	sent map[types.UID]time.Time
}

// Due reports whether a listed pod's eviction is to be sent. If it is not, next is when it will be; zero if time alone will not do.
func (e *Evictions) Due(pod eviction.Pod, now time.Time) (due bool, next time.Time) {
	next, sent := e.sent[pod.UID]
	switch {
	case pod.Terminating:
		return false, time.Time{}
	case !sent || (!next.IsZero() && !next.After(now)):
		return true, time.Time{}
	default:
		return false, next
	}
}

func (e *Evictions) begin(pod types.UID) {
	if e.sent == nil {
		e.sent, e.Refusals = map[types.UID]time.Time{}, map[types.UID]string{}
	}
	e.sent[pod] = time.Time{}
}

func (e *Evictions) finish(pod types.UID, outcome work.Outcome, message string, now time.Time) {
	switch _, known := e.sent[pod]; {
	case !known:
	case outcome == work.Landed || outcome == work.Overtaken:
		delete(e.Refusals, pod)
		e.LastLanded = now
	default:
		e.sent[pod], e.Refusals[pod] = now.Add(evictionRetry), message
	}
}

// Listed takes the result of a check.Drain.
func (s *Store) Listed(request check.Request, result check.Result) {
	e := &s.of(request.Node).Evictions
	if request.Sent().Before(e.cordonedAt) || request.Sent().Before(e.ListedAt) {
		return
	}
	if e.Listing, e.Query, e.ListedAt, e.ListError = result.Listing, request.Drain, request.Sent(), result.Detail; e.Listing == nil {
		return
	}
	gone := func(uid types.UID) bool {
		return !slices.ContainsFunc(e.Listing.Pods, func(pod eviction.Pod) bool { return pod.UID == uid })
	}
	maps.DeleteFunc(e.sent, func(uid types.UID, _ time.Time) bool { return gone(uid) })
	maps.DeleteFunc(e.Refusals, func(uid types.UID, _ string) bool { return gone(uid) })
}
