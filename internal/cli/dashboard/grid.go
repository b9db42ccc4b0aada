package dashboard

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// cell is what the grid draws and searches of a node. It has no reasons: those of thousands of nodes change whenever
// a slot goes to another node.
type cell struct {
	Name     string       `json:"name"`
	State    fleet.State  `json:"state"`
	Mark     string       `json:"mark"`
	Updated  bool         `json:"updated,omitempty"`
	Revision string       `json:"revision,omitempty"`
	Pod      string       `json:"pod,omitempty"`
	Wave     string       `json:"wave,omitempty"`
	Fault    explain.Code `json:"fault,omitempty"`
	// Uncounted is set for a node that the report's Desired and Updated leave out.
	Uncounted bool `json:"uncounted,omitempty"`
}

func newCell(d *detail, n *explain.Node) cell {
	c := cell{Name: n.Name, State: n.State, Updated: n.Updated, Revision: n.Revision, Pod: n.Pod, Wave: d.report.WaveOf[n.Name], Uncounted: !n.Desired}
	if n.State != fleet.Ineligible {
		c.Mark = render.Mark(n)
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
	Cells []cell   `json:"cells,omitempty"`
	Gone  []string `json:"gone,omitempty"`
	// Labels are those of the nodes in Labelled, each once, since most are shared by many nodes.
	Labels []label `json:"labels,omitempty"`
	// Labelled gives by node the indexes of all its labels in Labels.
	Labelled map[string][]int `json:"labelled,omitempty"`
}

// grid is a page's copy of the nodes. The zero value has none.
type grid struct {
	cells  map[string]cell
	labels map[string]map[string]string
}

func (g *grid) update(d *detail, nodes []*corev1.Node) (c changes) {
	next := grid{cells: make(map[string]cell, len(nodes)), labels: make(map[string]map[string]string, len(nodes))}
	for i := range d.report.Nodes {
		cell := newCell(d, &d.report.Nodes[i])
		if next.cells[cell.Name] = cell; g.cells[cell.Name] != cell {
			c.Cells = append(c.Cells, cell)
		}
	}
	for name := range g.cells {
		if _, stays := next.cells[name]; !stays {
			c.Gone = append(c.Gone, name)
		}
	}
	indexes := map[label]int{}
	for _, node := range nodes {
		if next.labels[node.Name] = node.Labels; !maps.Equal(g.labels[node.Name], node.Labels) {
			c.addLabels(node, indexes)
		}
	}
	*g = next
	return c
}

func (c *changes) addLabels(node *corev1.Node, indexes map[label]int) {
	ofNode := []int{}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		l := label{key, node.Labels[key]}
		if _, sent := indexes[l]; !sent {
			c.Labels = append(c.Labels, l)
			indexes[l] = len(indexes)
		}
		ofNode = append(ofNode, indexes[l])
	}
	if c.Labelled == nil {
		c.Labelled = map[string][]int{}
	}
	c.Labelled[node.Name] = ofNode
}
