package preview

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/harm"
	"rollcall.dev/rollcall/internal/text"
)

// Gate is one that will judge the release.
type Gate struct {
	Name string `json:"name"`
	Rule string `json:"rule"`
	// Blind says where the gate has nothing to see, and Nodes are those that it has nothing on. Both are empty if it sees all.
	Blind string   `json:"blind,omitempty"`
	Nodes []string `json:"nodes,omitempty"`
}

// describeGates lists the gates of a result that has waves.
func (p *previewer) describeGates(s *snapshot.Snapshot) {
	r := p.result
	if !r.Paced || len(r.Waves) == 0 || r.Rollback {
		return
	}
	for _, g := range gate.For(p.applied.Rules.Rollout).CanFail() {
		described := Gate{Name: g.Name(), Rule: g.Describe()}
		switch {
		case g.Caused(&v1alpha1.Failure{Reason: v1alpha1.ReasonWorkloadsHarmed}):
			described.Blind, described.Nodes = p.withoutWorkloads(s.Unseen)
		case g.Caused(&v1alpha1.Failure{Reason: v1alpha1.ReasonNodeConditionTrue}):
			described.Blind, described.Nodes = p.withoutConditions(s.Nodes)
		}
		r.Gates = append(r.Gates, described)
	}
}

// unwatched names the nodes of the waves for which blind is true, and reports whether the first wave has only such nodes.
func (r *Result) unwatched(blind func(node string) bool) (nodes []string, all, firstWave bool) {
	total := 0
	for i, wave := range r.Waves {
		for _, node := range wave.Nodes {
			if total++; blind(node) {
				nodes = append(nodes, node)
			}
		}
		firstWave = firstWave || (i == 0 && len(nodes) == total)
	}
	return nodes, len(nodes) == total, firstWave
}

func (p *previewer) withoutWorkloads(unseen snapshot.Unseen) (why string, nodes []string) {
	if unseen.Has(snapshot.OtherPods, "") || unseen.Has(snapshot.Pods, "") {
		return "what it has to see is not known, as some pods could not be seen", nil
	}
	nodes, all, firstWave := p.result.unwatched(func(node string) bool {
		return harm.SightOn(p.after.Neighbours(), p.after.DaemonSet, node).Workloads == 0
	})
	switch {
	case len(nodes) == 0:
		return "", nil
	case all:
		return "nothing to see: no other workload has a Ready pod on these nodes", nodes
	case firstWave:
		return "nothing to see in wave " + p.result.Waves[0].Name + ", so harm would show only after it; " + text.Count(len(nodes), "node") + " with no other Ready pod", nodes
	default:
		return "nothing to see on " + text.Count(len(nodes), "node") + " with no other Ready pod", nodes
	}
}

func (p *previewer) withoutConditions(objects []*corev1.Node) (why string, nodes []string) {
	wanted, reporting := p.applied.Rules.Rollout.NodeConditions, map[string]bool{}
	var unknown []string
	for _, kind := range wanted {
		reported := false
		for _, node := range objects {
			if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); i >= 0 {
				reported, reporting[node.Name] = true, reporting[node.Name] || node.Status.Conditions[i].Status != corev1.ConditionTrue
			}
		}
		if !reported {
			unknown = append(unknown, string(kind))
		}
	}
	switch nodes, _, _ = p.result.unwatched(func(node string) bool { return !reporting[node] }); {
	case len(unknown) > 0:
		return "no node reports " + strings.Join(unknown, " or ") + "; check the spelling, and that what sets it is running", nodes
	case len(nodes) > 0:
		return "nothing to see on " + text.Count(len(nodes), "node") + ", where each condition is missing or true already", nodes
	default:
		return "", nil
	}
}
