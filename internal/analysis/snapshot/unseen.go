package snapshot

import (
	"slices"

	"rollcall.dev/rollcall/internal/text"
)

// Part is a kind of object that a snapshot may lack, as when listing it is forbidden. Its values appear in JSON output.
type Part string

// The values of Part. Only a scope with deletions can lack the last two, or all nodes.
const (
	DaemonSets Part = "DaemonSets"
	Pods       Part = "Pods"
	// OtherPods are those outside the scope's namespace.
	OtherPods  Part = "OtherPods"
	Revisions  Part = "Revisions"
	Policies   Part = "Policies"
	Events     Part = "Events"
	NodeEvents Part = "NodeEvents"
	// ClusterPolicies and Namespaces bear only on a Selection, which says when it lacks them.
	ClusterPolicies Part = "ClusterPolicies"
	Namespaces      Part = "Namespaces"

	Nodes        Part = "Nodes"
	DeletionLogs Part = "DeletionLogs"
	// Checkpoint tells whether a controller is recording deletions. It is in the controller's namespace, which most
	// users may not read.
	Checkpoint Part = "Checkpoint"
)

var partNames = map[Part]string{
	DaemonSets:      "DaemonSets",
	Pods:            "pods",
	OtherPods:       "pods of other namespaces",
	Revisions:       "revisions",
	Policies:        "policies",
	ClusterPolicies: "cluster policies",
	Namespaces:      "namespaces",
	Events:          "events",
	NodeEvents:      "events about nodes",
	Nodes:           "nodes",
	DeletionLogs:    "the deletion record",
	Checkpoint:      "the deletion record's checkpoint",
}

// String names the part for people.
func (p Part) String() string { return partNames[p] }

// Gap is a part that could not be read, so that an empty list of it does not mean that there is none.
type Gap struct {
	Part Part `json:"part"`
	// Context is set when the cluster is one of several.
	Context string `json:"context,omitempty"`
	// Namespace is set when only that namespace is affected.
	Namespace string `json:"namespace,omitempty"`
	// DaemonSet is set when only that one, or its objects, are affected.
	DaemonSet string `json:"daemonSet,omitempty"`
	// Reason gives the cause and the fix.
	Reason string `json:"reason"`
}

// String is one line, safe for a terminal.
func (g Gap) String() string {
	where := ""
	if g.Namespace != "" {
		where = " in namespace " + g.Namespace
	}
	what := g.Part.String()
	switch {
	case g.DaemonSet != "" && g.Part == DaemonSets:
		what = "DaemonSet " + g.DaemonSet
	case g.DaemonSet != "":
		what = "the " + what + " of " + g.DaemonSet
	}
	return text.Safe("could not see " + what + where + ": " + g.Reason)
}

// Unseen lists a snapshot's gaps.
type Unseen []Gap

// Has reports whether a part is unseen in a namespace; "" means in any.
func (u Unseen) Has(part Part, namespace string) bool {
	return slices.ContainsFunc(u, func(g Gap) bool {
		return g.Part == part && (g.Namespace == "" || namespace == "" || g.Namespace == namespace)
	})
}

// Hides is Has for one DaemonSet: it leaves out the gaps that are about another.
func (u Unseen) Hides(part Part, namespace, daemonSet string) bool {
	return u.For(part, namespace, daemonSet) != nil
}

// For returns the gap that Hides has found, or nil.
func (u Unseen) For(part Part, namespace, daemonSet string) *Gap {
	for i, g := range u {
		if u[i:i+1].Has(part, namespace) && (g.DaemonSet == "" || g.DaemonSet == daemonSet) {
			return &u[i]
		}
	}
	return nil
}

// Of returns the first gap in a part, or nil.
func (u Unseen) Of(part Part) *Gap {
	if i := slices.IndexFunc(u, func(g Gap) bool { return g.Part == part }); i >= 0 {
		return &u[i]
	}
	return nil
}
