package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MarkPrefix begins the annotations in which rollcall records on a node what it has done there.
const MarkPrefix = "node.rollcall.dev/"

// MarksOf returns the marks among a node's annotations; nil if there is none.
func MarksOf(annotations map[string]string) (marks map[string]string) {
	for key, value := range annotations {
		if strings.HasPrefix(key, MarkPrefix) && value != "" {
			if marks == nil {
				marks = map[string]string{}
			}
			marks[key] = value
		}
	}
	return marks
}

// NodePatch is one write to a node. It has an effect only if all that it changes is still as it expects.
type NodePatch struct {
	UID types.UID
	// Marks are by the annotation's key.
	Marks map[string]MarkChange
	// Cordon is nil to leave spec.unschedulable alone. Otherwise the node must have the opposite value.
	Cordon *bool
	// Untaint are the keys of taints to remove. The node must have each.
	Untaint []string
}

// MarkChange replaces a mark's value. The empty value stands for no mark.
type MarkChange struct{ From, To string }

// Fits reports whether a node, which may be nil, is as the patch expects.
func (p *NodePatch) Fits(n *Node) bool {
	if n == nil || n.UID != p.UID || (p.Cordon != nil && *p.Cordon == n.Cordoned) || (p.Uncordons() && n.CordonTaken) {
		return false
	}
	for key, change := range p.Marks {
		if n.Marks[key] != change.From {
			return false
		}
	}
	return !slices.ContainsFunc(p.Untaint, func(key string) bool {
		return !slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	})
}

// Removes reports whether the patch takes a taint away.
func (p *NodePatch) Removes(taint corev1.Taint) bool { return slices.Contains(p.Untaint, taint.Key) }

// Apply returns a node that the patch Fits, as the patch leaves it.
func (p *NodePatch) Apply(n *Node) *Node {
	next, marks := *n, map[string]string{}
	maps.Copy(marks, n.Marks)
	for key, change := range p.Marks {
		marks[key] = change.To
	}
	next.Marks, next.Taints = MarksOf(marks), slices.DeleteFunc(slices.Clone(n.Taints), p.Removes)
	if p.Cordon != nil {
		next.Cordoned, next.Drained = *p.Cordon, false
	}
	if p.Cordon != nil || next.Marks[CordonMark] == "" {
		next.CordonTaken, next.Rebooting = false, false
	}
	return &next
}
