// Package startup decides when a node loses a taint that policies name as spec.startupTaint. That depends on several DaemonSets, so it
// is no part of one's planner: each planner describes its DaemonSet on the node, and the controller and `explain` ask Judge.
package startup

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Mark is the annotation that lists, with commas between them, the keys of the taints that have been removed from a node.
const Mark = cluster.MarkPrefix + "untainted"

// A node's labels may come after the node, so a DaemonSet that does not select it yet may do so soon. These are counted from the
// node's creation. The longer one is for a taint that would otherwise have waited for nothing.
const (
	LabelGrace    = 10 * time.Second
	NoDaemonGrace = 2 * time.Minute
)

// registering are the taints of those who give a new node its labels. Karpenter also gives it its taints again.
var registering = []string{"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized", "karpenter.sh/unregistered"}

// Outcome is what becomes of a taint for now.
type Outcome uint8

// The values of Outcome.
const (
	// Remove means that nothing is left to wait for.
	Remove Outcome = iota
	AwaitDaemons
	AwaitRegistration
	AwaitLabels
	// PutBack means that it was removed once, and so is now someone else's.
	PutBack
)

// Verdict is that on one taint of one node.
type Verdict struct {
	Key     string
	Outcome Outcome
	// Awaited are the DaemonSets of AwaitDaemons, in order.
	Awaited []types.NamespacedName
	// Registrar is the taint of AwaitRegistration.
	Registrar string
	// Until is the end of AwaitLabels.
	Until time.Time
}

// Judge returns a verdict on each taint of a node that one of the daemons names, by key.
func Judge(node *cluster.Node, daemons []Daemon, now time.Time) (verdicts []Verdict) {
	var keys []string
	for _, d := range daemons {
		if node.HasTaint(d.Taint) && !slices.Contains(keys, d.Taint) {
			keys = append(keys, d.Taint)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		verdicts = append(verdicts, judge(node, key, daemons, now))
	}
	return verdicts
}

func judge(node *cluster.Node, key string, daemons []Daemon, now time.Time) Verdict {
	v := Verdict{Key: key}
	served, mayBeSelected := false, false
	for _, d := range daemons {
		switch {
		case d.Taint != key:
		case d.Available:
			served = true
		case d.isDue(daemons):
			v.Awaited = append(v.Awaited, d.Name)
		default:
			mayBeSelected = mayBeSelected || slices.ContainsFunc(d.Placements, func(p Placement) bool { return p.Unselected })
		}
	}
	slices.SortFunc(v.Awaited, func(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) })
	var grace time.Duration
	if !served {
		grace = NoDaemonGrace
	} else if mayBeSelected {
		grace = LabelGrace
	}
	switch registrar := slices.IndexFunc(registering, node.HasTaint); {
	case slices.Contains(removed(node), key):
		v.Outcome, v.Awaited = PutBack, nil
	case len(v.Awaited) > 0:
		v.Outcome = AwaitDaemons
	case registrar >= 0:
		v.Outcome, v.Registrar = AwaitRegistration, registering[registrar]
	case grace > 0 && node.Created.Add(grace).After(now):
		v.Outcome, v.Until = AwaitLabels, node.Created.Add(grace)
	}
	return v
}

func removed(node *cluster.Node) []string {
	return strings.FieldsFunc(node.Marks[Mark], func(r rune) bool { return r == ',' })
}

// Due returns the write that some verdicts ask for, which may be nil, and when time alone will change one of them.
func Due(node *cluster.Node, verdicts []Verdict) (*cluster.NodePatch, time.Time) {
	var keys []string
	var later work.List
	for _, v := range verdicts {
		if later.WakeAt(v.Until); v.Outcome == Remove {
			keys = append(keys, v.Key)
		}
	}
	if len(keys) == 0 {
		return nil, later.Wake
	}
	change := cluster.MarkChange{From: node.Marks[Mark], To: strings.Join(append(removed(node), keys...), ",")}
	return &cluster.NodePatch{UID: node.UID, Untaint: keys, Marks: map[string]cluster.MarkChange{Mark: change}}, later.Wake
}
