package cluster

import (
	"slices"
	"strings"
	"unique"
)

// NodeLabels are a node's labels, in the order of their keys. They take less than half the memory of a map, which would be most of
// what is kept of a node. A label selector can match them.
type NodeLabels []Label

// Label is one label of a node.
type Label struct{ Key, Value string }

// NewNodeLabels interns the keys and the values, since most are the same on many nodes.
func NewNodeLabels(labels map[string]string) NodeLabels {
	list := make(NodeLabels, 0, len(labels))
	for key, value := range labels {
		list = append(list, Label{unique.Make(key).Value(), unique.Make(value).Value()})
	}
	slices.SortFunc(list, func(a, b Label) int { return strings.Compare(a.Key, b.Key) })
	return list
}

// Lookup returns a label's value, and whether the node has the label.
func (l NodeLabels) Lookup(key string) (value string, found bool) {
	for _, label := range l {
		if label.Key == key {
			return label.Value, true
		}
	}
	return "", false
}

// Get returns a label's value; empty if the node lacks the label.
func (l NodeLabels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Has reports whether the node has a label.
func (l NodeLabels) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

// Map returns a new map of the labels.
func (l NodeLabels) Map() map[string]string {
	labels := make(map[string]string, len(l))
	for _, label := range l {
		labels[label.Key] = label.Value
	}
	return labels
}
