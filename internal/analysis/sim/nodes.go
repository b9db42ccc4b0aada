package sim

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// noteMarks keeps the set of the nodes that have the mark of a cordon.
func (c *Cluster) noteMarks(node *cluster.Node) {
	if c.marked == nil {
		c.marked = sets.New[string]()
	}
	if c.marked.Delete(node.Name); node.Marks[cluster.CordonMark] != "" {
		c.marked.Insert(node.Name)
	}
}

// removeLeftovers takes the DaemonSet out of the marks that no slot accounts for, as the controller does.
func (c *Cluster) removeLeftovers() {
	ds := c.DaemonSet
	for _, name := range slices.Sorted(maps.Keys(c.marked)) {
		node := c.Nodes[name]
		if node == nil {
			c.marked.Delete(name)
			continue
		}
		if c.options.NodeActions.Allows(ds.Namespace) && policy.Accounts(ds, c.Policy, node) {
			continue
		}
		if patch := node.ReleaseCordon(func(h cluster.Holder) bool { return h.Namespace == ds.Namespace && h.DaemonSet == ds.Name }); patch != nil {
			c.SetNode(patch.Apply(node))
		}
	}
}
