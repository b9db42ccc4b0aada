package dashboard

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// cell is what the grid draws and searches of a node.
type cell struct {
	Name     string       `json:"name"`
	State    fleet.State  `json:"state"`
	Mark     string       `json:"mark"`
	Updated  bool         `json:"updated,omitempty"`
	Revision string       `json:"revision,omitempty"`
	Pod      string       `json:"pod,omitempty"`
	Wave     string       `json:"wave,omitempty"`
	Fault    explain.Code `json:"fault,omitempty"`
	// Excluded is the first reason why an Ineligible node is.
	Excluded explain.Code `json:"excluded,omitempty"`
	// Uncounted is set for a node that the report's Desired and Updated leave out.
	Uncounted bool `json:"uncounted,omitempty"`
}

type sentCell struct {
	cell

	// Phrases are the indexes of the node's searchPhrases among the message's.
	Phrases []int `json:"phrases,omitempty"`
}

func newCell(d *detail, n *explain.Node) cell {
	c := cell{Name: n.Name, State: n.State, Updated: n.Updated, Revision: n.Revision, Pod: n.Pod, Wave: d.report.WaveOf[n.Name], Uncounted: !n.Desired}
	if n.State != fleet.Ineligible {
		c.Mark = render.Mark(n)
	} else if len(n.Reasons) > 0 {
		c.Excluded = n.Reasons[0].Code
	}
	if fault := n.Fault(); fault != nil {
		c.Fault = fault.Code
	}
	return c
}

// label is a key and a value.
type label [2]string

// changes is how the nodes have changed since the last message.
type changes struct {
	Cells []sentCell `json:"cells,omitempty"`
	Gone  []string   `json:"gone,omitempty"`
	// Phrases are those of Cells, each once.
	Phrases []string `json:"phrases,omitempty"`
	// Labels are those of the nodes in Labelled, each once, since most are shared by many nodes.
	Labels []label `json:"labels,omitempty"`
	// Labelled gives by node the indexes of all its labels in Labels.
	Labelled map[string][]int `json:"labelled,omitempty"`
}

// grid is a page's copy of the nodes. The zero value has none.
type grid struct {
	cells   map[string]cell
	phrases map[string][]string
	labels  map[string]map[string]string
}

func (g *grid) update(d *detail, nodes []*corev1.Node) (c changes) {
	size := len(nodes)
	next := grid{make(map[string]cell, size), make(map[string][]string, size), make(map[string]map[string]string, size)}
	var phrases table[string]
	for i := range d.report.Nodes {
		node := &d.report.Nodes[i]
		cell, ofNode := newCell(d, node), searchPhrases(node)
		next.cells[node.Name], next.phrases[node.Name] = cell, ofNode
		if g.cells[node.Name] != cell || !slices.Equal(g.phrases[node.Name], ofNode) {
			c.Cells = append(c.Cells, sentCell{cell, phrases.add(ofNode)})
		}
	}
	for name := range g.cells {
		if _, stays := next.cells[name]; !stays {
			c.Gone = append(c.Gone, name)
		}
	}
	var labels table[label]
	for _, node := range nodes {
		if next.labels[node.Name] = node.Labels; maps.Equal(g.labels[node.Name], node.Labels) {
			continue
		}
		if c.Labelled == nil {
			c.Labelled = map[string][]int{}
		}
		c.Labelled[node.Name] = labels.add(sortedLabels(node))
	}
	*g, c.Phrases, c.Labels = next, phrases.values, labels.values
	return c
}

func sortedLabels(node *corev1.Node) (labels []label) {
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		labels = append(labels, label{key, node.Labels[key]})
	}
	return labels
}

// table holds once each value that the nodes of a message share. The zero value is empty.
type table[T comparable] struct {
	values  []T
	indexes map[T]int
}

// add returns the indexes of some values.
func (t *table[T]) add(values []T) []int {
	if t.indexes == nil {
		t.indexes = map[T]int{}
	}
	indexes := make([]int, len(values))
	for i, value := range values {
		if _, held := t.indexes[value]; !held {
			t.indexes[value], t.values = len(t.values), append(t.values, value)
		}
		indexes[i] = t.indexes[value]
	}
	return indexes
}
