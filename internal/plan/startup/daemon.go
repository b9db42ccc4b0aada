package startup

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Daemon is a DaemonSet that names a taint, as it stands on one node.
type Daemon struct {
	Name  types.NamespacedName
	Taint string
	// Available is set if one of its pods there is, of whichever revision.
	Available bool
	// Placements has one for each revision that the node may be about to get.
	Placements []Placement
}

// Placement is what keeps a revision's pod off a node for longer than the node takes to start.
type Placement struct {
	// Unselected is set if the node's name or labels do.
	Unselected bool
	// Untolerated are the keys of the taints that do, unless something removes them.
	Untolerated []string
}

// NewDaemon describes a DaemonSet on a node that exists.
func NewDaemon(n *view.Node, key string) Daemon {
	ds := n.DaemonSet
	d := Daemon{Name: types.NamespacedName{Namespace: ds.Namespace, Name: ds.Name}, Taint: key, Available: n.HasHealthyPod()}
	// In a first install, the goal says only whether the node's batch has come.
	if !ds.Rollout.Installing() {
		d.Placements = append(d.Placements, placementOf(n.Goal.Verdict))
	}
	if state := ds.Rollout.State; ds.Rollout.Installing() || state == view.Starting || state == view.Advancing {
		d.Placements = append(d.Placements, placementOf(n.Verdict))
	}
	return d
}

func placementOf(verdict placement.Verdict) (p Placement) {
	for _, reason := range verdict.Reasons {
		switch reason.Code {
		case placement.NodeName, placement.NodeSelector, placement.NodeAffinity:
			p.Unselected = true
		case placement.Taint:
			// Kubernetes' own taints tell of the node's state, as spec.eligibility does, and keep workloads off too.
			if key := reason.Taint.Key; !strings.HasPrefix(key, "node.kubernetes.io/") || key == "node.kubernetes.io/os" {
				p.Untolerated = append(p.Untolerated, key)
			}
		default:
		}
	}
	return p
}

// isDue reports whether the DaemonSet should run on the node, now or once other start-up taints are gone. One that could start only
// after its own taint has gone is not, or the node would never join.
func (d Daemon) isDue(all []Daemon) bool {
	staysOn := func(key string) bool {
		if !slices.ContainsFunc(all, func(other Daemon) bool { return other.Taint == key }) {
			return !cluster.NamesStartup(key) && !slices.Contains(registering, key)
		}
		return goesOnlyAfter(key, d.Taint, all, nil)
	}
	return slices.ContainsFunc(d.Placements, func(p Placement) bool { return !p.Unselected && !slices.ContainsFunc(p.Untolerated, staysOn) })
}

// goesOnlyAfter reports whether one taint is another, or waits for a daemon that cannot start before that is gone.
func goesOnlyAfter(key, other string, all []Daemon, visited []string) bool {
	if key == other || slices.Contains(visited, key) {
		return key == other
	}
	leadsThere := func(next string) bool { return goesOnlyAfter(next, other, all, append(slices.Clip(visited), key)) }
	return slices.ContainsFunc(all, func(d Daemon) bool {
		return d.Taint == key && !d.Available && slices.ContainsFunc(d.Placements, func(p Placement) bool {
			return !p.Unselected && slices.ContainsFunc(p.Untolerated, leadsThere)
		})
	})
}
