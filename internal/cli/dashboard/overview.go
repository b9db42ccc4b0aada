package dashboard

import (
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// These keep the faults of any fleet to a few lines. The grid has every node.
const (
	groupsPerState = 4
	namesPerGroup  = 6
)

// overview is what `rollcall status` says of one DaemonSet.
type overview struct {
	summary

	Revision     string                `json:"revision,omitempty"`
	Strategy     string                `json:"strategy"`
	RulesSource  string                `json:"rulesSource"`
	States       []stateCount          `json:"states,omitempty"`
	OldRevisions []explain.OldRevision `json:"oldRevisions,omitempty"`
	Policy       *explain.Policy       `json:"policy,omitempty"`
	Resume       string                `json:"resume,omitempty"`
	Waves        []explain.Wave        `json:"waves,omitempty"`
	Gates        []explain.Gate        `json:"gates,omitempty"`
	Verdict      string                `json:"verdict,omitempty"`
	Diagnosis    *explain.Diagnosis    `json:"diagnosis,omitempty"`
	Warnings     []explain.Reason      `json:"warnings,omitempty"`
	Faults       []faultGroup          `json:"faults,omitempty"`
}

type stateCount struct {
	State fleet.State `json:"state"`
	Nodes int         `json:"nodes"`
}

// faultGroup is a set of nodes with the same fault. Reason is the first node's.
type faultGroup struct {
	State    fleet.State    `json:"state"`
	Outdated bool           `json:"outdated,omitempty"`
	Nodes    int            `json:"nodes"`
	Names    []string       `json:"names"`
	Reason   explain.Reason `json:"reason"`
}

func newOverview(d *detail) *overview {
	r := d.report
	o := &overview{
		summary: newSummary(r), Revision: r.Revision, Strategy: r.Strategy, RulesSource: r.Rules.Message, OldRevisions: r.OldRevisions,
		Diagnosis: r.Diagnosis, Warnings: r.Warnings, Waves: r.Waves,
	}
	if r.Policy != nil && r.Policy.Observed {
		o.Policy, o.Gates, o.Reason = r.Policy, r.Policy.GateStates, r.Policy.WithoutLimits(r.Reason)
		o.Resume = r.Policy.Resume
	}
	if r.Diagnosis != nil {
		o.Verdict = render.Verdict(r.Diagnosis)
	}
	for _, state := range explain.States {
		if nodes := r.States[state]; nodes > 0 {
			o.States = append(o.States, stateCount{state, nodes})
		}
	}
	for _, group := range explain.Groups(r.Only(func(n *explain.Node) bool { return n.Fault() != nil }).Nodes, groupsPerState) {
		s := faultGroup{State: group.State, Outdated: group.Outdated, Nodes: len(group.Nodes), Reason: *group.Nodes[0].Fault()}
		for _, node := range group.Nodes[:min(len(group.Nodes), namesPerGroup)] {
			s.Names = append(s.Names, node.Name)
		}
		o.Faults = append(o.Faults, s)
	}
	return o
}
