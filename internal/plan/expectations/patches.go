package expectations

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Patches is the state of the planner's own writes to a node itself. They keep no pod of the node waiting.
type Patches struct {
	pending []pendingPatch
	refused Backoff
	// Error is the API server's latest message; empty after a success.
	Error string
}

type pendingPatch struct {
	patch *cluster.NodePatch
	// expiry is zero during the request.
	expiry time.Time
}

// Pending reports whether the watch is yet to show a patch, or what came before it.
func (p *Patches) Pending() bool { return len(p.pending) > 0 }

// Changes reports whether a patch of one mark is pending.
func (p *Patches) Changes(mark string) bool {
	return slices.ContainsFunc(p.pending, func(pending pendingPatch) bool {
		_, ok := pending.patch.Marks[mark]
		return ok
	})
}

// Allowed reports whether the node may be patched now.
func (p *Patches) Allowed(now time.Time) bool {
	return !p.Pending() && !p.refused.End(RefusedWrites).After(now)
}

func (p *Patches) finish(patch *cluster.NodePatch, outcome work.Outcome, message string, now time.Time) {
	i := slices.IndexFunc(p.pending, func(pending pendingPatch) bool { return pending.patch == patch })
	switch {
	case i < 0:
		p.refused, p.Error = Backoff{}, ""
	case outcome == work.Refused:
		p.pending, p.Error = slices.Delete(p.pending, i, i+1), message
		p.refused.Fail(now, RefusedWrites)
	case outcome == work.Landed:
		p.pending[i].expiry, p.refused, p.Error = now.Add(watchTimeout), Backoff{}, ""
	default:
		p.pending[i].expiry = now.Add(uncertainTimeout)
	}
}

// update drops the patches that the node shows or has overtaken, and returns when time alone will change the rest.
func (p *Patches) update(node *cluster.Node, now time.Time) time.Time {
	var next work.List
	p.pending = slices.DeleteFunc(p.pending, func(pending pendingPatch) bool {
		return !pending.patch.Fits(node) || (!pending.expiry.IsZero() && !pending.expiry.After(now))
	})
	for _, pending := range p.pending {
		next.WakeAt(pending.expiry)
	}
	if end := p.refused.End(RefusedWrites); end.After(now) {
		next.WakeAt(end)
	}
	return next.Wake
}
