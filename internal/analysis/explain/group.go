package explain

import (
	"cmp"
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/model/fleet"
)

// Group is nodes in one state, whose reasons differ at most in each node's own values.
type Group struct {
	State    fleet.State
	Outdated bool
	// Faulty is set when the nodes have a fault.
	Faulty bool
	Nodes  []*Node
	// Findings hold for all Nodes, unless several groups were merged into this one.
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

// Groups sorts nodes into groups, the most urgent first. Where nodes of one urgency would form more than most groups,
// they form one, in which each finding names its nodes: combinations of reasons multiply, but findings do not.
func Groups(nodes []Node, most int) (groups []Group) {
	all := make([]*Node, len(nodes))
	for i := range nodes {
		all[i] = &nodes[i]
	}
	for _, alike := range Partition(all, rank) {
		parts := Partition(alike, reasonKinds)
		if len(parts) > most {
			parts = [][]*Node{alike}
		}
		for _, members := range parts {
			first := members[0]
			groups = append(groups, Group{first.State, first.Outdated(), first.Fault() != nil, members, findings(members)})
		}
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return ByUrgency(a.Nodes[0], b.Nodes[0]) })
	return groups
}

// ByUrgency orders nodes: those with a fault first, then by state, then outdated before updated.
func ByUrgency(a, b *Node) int { return cmp.Compare(rank(a), rank(b)) }

// rank is a node's position in the order of ByUrgency. Each state has two, for outdated and for updated nodes.
func rank(n *Node) int {
	position := 2 * slices.Index(States, n.State)
	if !n.Outdated() {
		position++
	}
	if n.Fault() == nil {
		position += 2 * len(States)
	}
	return position
}

// kind is the same for reasons that differ only in their nodes' own values.
func (r *Reason) kind() string {
	return string(r.Code) + "\x00" + string(r.Severity) + "\x00" + r.groupKey
}

func reasonKinds(node *Node) string {
	kinds := make([]string, len(node.Reasons))
	for i := range node.Reasons {
		kinds[i] = node.Reasons[i].kind()
	}
	slices.Sort(kinds)
	return strings.Join(kinds, "\x00")
}

func findings(nodes []*Node) (found []Finding) {
	var all []Variant
	for _, node := range nodes {
		for _, reason := range node.Reasons {
			all = append(all, Variant{reason, []string{node.Name}})
		}
	}
	names := func(variants []Variant) (names []string) {
		for _, v := range variants {
			names = append(names, v.Nodes...)
		}
		return slices.Compact(names)
	}
	for _, alike := range Partition(all, func(v Variant) string { return v.kind() }) {
		finding := Finding{Nodes: names(alike)}
		for _, same := range Partition(alike, func(v Variant) string { return v.Message }) {
			finding.Variants = append(finding.Variants, Variant{same[0].Reason, names(same)})
		}
		found = append(found, finding)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return compareSeverity(a.Variants[0].Reason, b.Variants[0].Reason) })
	return found
}

// Partition splits items by key. The largest part comes first, and otherwise the order is kept.
func Partition[T any, K comparable](items []T, key func(T) K) (parts [][]T) {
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
