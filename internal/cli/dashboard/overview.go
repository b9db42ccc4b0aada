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
	ImageOf      map[string]string     `json:"imageOf,omitempty"`
	Strategy     string                `json:"strategy"`
	RulesSource  string                `json:"rulesSource"`
	States       []stateCount          `json:"states,omitempty"`
	OldRevisions []explain.OldRevision `json:"oldRevisions,omitempty"`
	Policy       *explain.Policy       `json:"policy,omitempty"`
	Resume       string                `json:"resume,omitempty"`
	Waves        []explain.Wave        `json:"waves,omitempty"`
	Gates        []explain.Gate        `json:"gates,omitempty"`
	Verdict      string                `json:"verdict,omitempty"`
	Steps        []step                `json:"steps,omitempty"`
	MoreSteps    int                   `json:"moreSteps,omitempty"`
	Diagnosis    *explain.Diagnosis    `json:"diagnosis,omitempty"`
	Warnings     []explain.Reason      `json:"warnings,omitempty"`
	Faults       []faultGroup          `json:"faults,omitempty"`
}

// step says where a node with a slot stands.
type step struct {
	Node string `json:"node"`
	Text string `json:"text"`
}

type stateCount struct {
	State fleet.State `json:"state"`
	Nodes int         `json:"nodes"`
}

// faultGroup is a set of nodes with the same fault.
type faultGroup struct {
	State    fleet.State    `json:"state"`
	Outdated bool           `json:"outdated,omitempty"`
	Nodes    int            `json:"nodes"`
	Names    []string       `json:"names"`
	Reason   explain.Reason `json:"reason"`
	// Example is the node that Reason is about, unless it holds for all as it is worded.
	Example string `json:"example,omitempty"`
}

func newOverview(d *detail) *overview {
	r := d.report
	o := &overview{
		summary: newSummary(r), Revision: r.Revision, ImageOf: r.ImageOf, Strategy: r.Strategy, RulesSource: r.Rules.Message, OldRevisions: r.OldRevisions,
		Diagnosis: r.Diagnosis, Warnings: r.Warnings, Waves: r.Waves, Faults: faultGroups(r),
	}
	if r.Policy != nil && r.Policy.Observed {
		o.Policy, o.Gates, o.Reason = r.Policy, r.Policy.GateStates, r.Policy.WithoutLimits(r.Reason)
		o.Resume = r.Policy.Resume
	}
	first, more := render.FirstSteps(r)
	for _, position := range first {
		o.Steps = append(o.Steps, step{position.Node, position.String()})
	}
	o.MoreSteps = more
	if r.Diagnosis != nil {
		o.Verdict = render.Verdict(r.Diagnosis)
	}
	for _, state := range explain.States {
		if nodes := r.States[state]; nodes > 0 {
			o.States = append(o.States, stateCount{state, nodes})
		}
	}
	return o
}

// faultGroups sorts the nodes by their first fault alone, whatever else they wait for.
func faultGroups(r *explain.Report) (groups []faultGroup) {
	nodes := r.Only(func(n *explain.Node) bool { return n.Fault() != nil }).Nodes
	for i := range nodes {
		nodes[i].Reasons = []explain.Reason{*nodes[i].Fault()}
	}
	for _, group := range explain.Groups(nodes, 0) {
		// The commonest kinds come first, and a state's last group takes all that are left.
		last := min(len(group.Findings), groupsPerState) - 1
		for i := range last {
			groups = append(groups, newFaultGroup(group, group.Findings[i:i+1]))
		}
		groups = append(groups, newFaultGroup(group, group.Findings[last:]))
	}
	return groups
}

func newFaultGroup(of explain.Group, kinds []explain.Finding) faultGroup {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.Nodes...)
	}
	commonest := kinds[0].Variants[0]
	g := faultGroup{State: of.State, Outdated: of.Outdated, Nodes: len(names), Names: names[:min(len(names), namesPerGroup)], Reason: commonest.Reason}
	if len(commonest.Nodes) < len(names) {
		g.Example = commonest.Nodes[0]
	}
	return g
}
