package plan

import (
	"maps"
	"slices"

	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// installing reports whether the DaemonSet is in a first install that is to be staged. Beside the stock controller, that still
// depends on the guard. The fleet must be up to date.
func (p *Planner) installing() bool {
	ds, memory := &p.view, &p.memory
	switch hash := ds.History.Current.Hash; {
	case memory.StableRevision != "" || !p.options.canStage():
		return false
	case ds.Rules.HeldBack != policy.NothingHeld:
		return policy.InstallFailed(memory, hash)
	case p.policy == nil || !policy.Stages(&p.policy.Spec):
		return false
	case policy.InstallFailed(memory, hash):
		return true
	case p.successor:
		return false
	case policy.Installing(memory, hash):
		// With no node left, the next ones would wait as they join.
		return p.fleet.Counts().Desired > 0 || len(p.fleet.LiveHashes()) > 0
	default:
		return policy.InstallUndecided(memory, hash) && p.isNew()
	}
}

// canStage reports whether pods can be kept off nodes. Beside the stock controller that takes the pod webhook, and the guard.
func (o *Options) canStage() bool {
	return o.Mode.CreatesPods() || (o.Mode == policy.Companion && len(o.StockUsers) > 0)
}

// isNew reports whether the DaemonSet runs nowhere yet, but for nodes that get it at once, and some node can wait for it. A policy
// that cannot be followed would keep it from that node for good. It visits every node.
func (p *Planner) isNew() bool {
	rules := policy.Compile(p.policy)
	if rules.Problem != nil || (p.options.Endpoints != nil && p.options.Endpoints.Missing(rules.Rollout) != nil) || p.fleet.Counts().Available > 0 {
		return false
	}
	canWait := false
	for e := range p.fleet.Entries() {
		switch {
		case e.Node == nil || e.Node.AwaitsDaemons(rules.StartupTaint):
		case len(e.Pods) > 0:
			return false
		case e.Verdict.Outcome == placement.Run && !e.Node.Leaving:
			canWait = true
		}
	}
	return canWait
}

// takesPlaceOfDeleted reports whether a DaemonSet with no stable revision follows one of another name, whose nodes lack it now.
func (p *Planner) takesPlaceOfDeleted() bool {
	return p.policy != nil && p.memory.StableRevision == "" && revision.TakesPlaceOfDeleted(p.view.DaemonSet, slices.Collect(maps.Values(p.revisions)))
}
