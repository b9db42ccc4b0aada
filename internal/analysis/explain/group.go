package explain

import (
	"cmp"
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/model/fleet"
)

// Group is nodes with the same story: one state, and reasons that differ at most in each node's own values.
type Group struct {
	State    fleet.State
	Outdated bool
	// Faulty is set when the nodes have a fault.
	Faulty bool
	Nodes  []*Node
	// Findings hold for all Nodes, unless the group gathers several stories.
	Findings []Finding
}

// Finding is one kind of reason.
type Finding struct {
	// Variants has each distinct message, the commonest first.
	Variants []Variant
	Nodes    []string
}

// Variant is a reason as the first of its nodes has it.
type Variant struct {
	Reason

	Nodes []string
}

// Groups sorts nodes into stories, the most urgent first. Where nodes of one kind have more than most stories, they
// form a single group, in which each finding names its nodes: combinations multiply, but findings do not.
func Groups(nodes []Node, most int) []Group {
	type kind struct {
		state            fleet.State
		outdated, faulty bool
	}
	all := make([]*Node, len(nodes))
	for i := range nodes {
		all[i] = &nodes[i]
	}
	var groups []Group
	for _, alike := range partition(all, func(n *Node) kind { return kind{n.State, n.Outdated(), n.Fault() != nil} }) {
		stories := partition(alike, story)
		if len(stories) > most {
			stories = [][]*Node{alike}
		}
		for _, members := range stories {
			first := members[0]
			groups = append(groups, Group{first.State, first.Outdated(), first.Fault() != nil, members, findings(members)})
		}
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return ByUrgency(a.Nodes[0], b.Nodes[0]) })
	return groups
}

// ByUrgency orders nodes: those with a fault first, then by state, then outdated before updated.
func ByUrgency(a, b *Node) int {
	return cmp.Or(
		setFirst(a.Fault() != nil, b.Fault() != nil),
		cmp.Compare(slices.Index(States, a.State), slices.Index(States, b.State)),
		setFirst(a.Outdated(), b.Outdated()),
	)
}

func setFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func (r *Reason) kind() string {
	return string(r.Code) + "\x00" + string(r.Severity) + "\x00" + r.topic
}

func story(node *Node) string {
	kinds := make([]string, len(node.Reasons))
	for i := range node.Reasons {
		kinds[i] = node.Reasons[i].kind()
	}
	slices.Sort(kinds)
	return strings.Join(kinds, "\x00")
}

func findings(nodes []*Node) (found []Finding) {
	type mention struct {
		*Reason

		node string
	}
	var mentions []mention
	for _, node := range nodes {
		for i := range node.Reasons {
			mentions = append(mentions, mention{&node.Reasons[i], node.Name})
		}
	}
	names := func(mentions []mention) (names []string) {
		for _, m := range mentions {
			names = append(names, m.node)
		}
		return slices.Compact(names)
	}
	for _, alike := range partition(mentions, func(m mention) string { return m.kind() }) {
		finding := Finding{Nodes: names(alike)}
		for _, same := range partition(alike, func(m mention) string { return m.Message }) {
			finding.Variants = append(finding.Variants, Variant{*same[0].Reason, names(same)})
		}
		found = append(found, finding)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return compareSeverity(a.Variants[0].Reason, b.Variants[0].Reason) })
	return found
}

// partition splits items by key. The largest part comes first, and otherwise the order is kept.
func partition[T any, K comparable](items []T, key func(T) K) (parts [][]T) {
	at := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, known := at[k]
		if !known {
			i, at[k], parts = len(parts), len(parts), append(parts, nil)
		}
		parts[i] = append(parts[i], item)
	}
	slices.SortStableFunc(parts, func(a, b []T) int { return cmp.Compare(len(b), len(a)) })
	return parts
}
