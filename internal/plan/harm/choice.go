package harm

import (
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan/view"
)

// settledAge is the age from which a node is likely to stay.
const settledAge = time.Hour

// shortLived are the labels by which clouds and autoscalers mark a node that can be taken away at any time.
var shortLived = map[string]string{
	"karpenter.sh/capacity-type":            "spot",
	"eks.amazonaws.com/capacityType":        "SPOT",
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"kubernetes.azure.com/scalesetpriority": "spot",
}

// Sight is what the gate could see on one node.
type Sight struct {
	// Workloads counts those with a Ready pod there that are not rolling, and Daemons the DaemonSets among them.
	Workloads, Daemons int
	// Comparable counts the workloads other than DaemonSets that also run on two more nodes: one for the harm to recur on, and one
	// to compare with.
	Comparable int
}

// SightOn returns what the gate could see of a DaemonSet's release on a node.
func SightOn(pods *workload.Index, ds *cluster.DaemonSet, node string) (s Sight) {
	for _, share := range pods.On(node) {
		if share.ReadyPods == 0 || share.Workload == self(ds) || pods.Rolling(share.Workload) {
			continue
		}
		switch s.Workloads++; {
		case share.Kind == cluster.Kind.Kind:
			s.Daemons++
		case share.Spread() >= 3:
			s.Comparable++
		}
	}
	return s
}

// Ranking returns a function that says how much a node would show of the target: the lower, the more. All nodes are equal while the
// gate does not apply.
func (w *Watch) Ranking() func(node *cluster.Node) int {
	ds, neighbours := w.ds, w.tracker.neighbours
	if !w.tracker.judges(ds) {
		return func(*cluster.Node) int { return 0 }
	}
	taken := sets.New[string]()
	if neighbours.Canaries != nil {
		taken.Insert(neighbours.Canaries(ds.DaemonSet)...)
	}
	return func(node *cluster.Node) (rank int) {
		sight, suspects := SightOn(neighbours.Pods, ds.DaemonSet, node.Name), 0
		for _, share := range neighbours.Pods.On(node.Name) {
			if share.ReadyPods > 0 && w.suspects.Has(share.Revision) {
				suspects++
			}
		}
		controlPlane := node.Labels.Has("node-role.kubernetes.io/control-plane")
		// Each drawback outweighs all that follow. Eight workloads are enough: the busiest node would have the most to lose.
		for _, drawback := range []bool{
			len(w.suspects) > 0 && suspects == 0,
			// With no earlier pod to go by, only its neighbours show that a node would fail any.
			ds.Fleet.Entry(node.Name).Pod() == nil && slices.ContainsFunc(neighbours.Pods.On(node.Name), failsOnlyHere),
			taken.Has(node.Name),
			node.Name == ds.ControllerNode,
			suspects < min(len(w.suspects), 2),
			w.zones.Has(node.Labels.Get(corev1.LabelTopologyZone)),
			sight.Workloads == sight.Daemons,
			controlPlane,
			slices.ContainsFunc(ds.Rules.Rollout.NodeConditions, node.Has),
			isShortLived(node),
			sight.Comparable == 0,
			ds.Now.Sub(node.Created) < settledAge,
			sight.Workloads-sight.Daemons < 8,
			sight.Workloads-sight.Daemons < 4,
			sight.Workloads-sight.Daemons < 2,
			sight.Workloads == 0,
		} {
			if rank *= 2; drawback {
				rank++
			}
		}
		return rank
	}
}

// Canaries names the nodes on which a DaemonSet tries its target: those of a first wave that has a count, and those where harm is
// suspected or may recur.
func Canaries(ds *view.DaemonSet, memory *v1alpha1.Memory) (nodes []string) {
	if progress := memory.Progress; progress != nil && ds.Rollout.State == view.Advancing && progress.Wave != nil && progress.Wave.First {
		for _, members := range progress.Members {
			// A packed set is too large a part of the fleet to avoid.
			nodes = append(nodes, members.Nodes.Names...)
		}
	}
	if h := memory.Harm; h != nil && len(h.Suspects) > 0 {
		nodes = append(append(nodes, h.Suspects[0].Nodes...), h.SecondNode)
	}
	return nodes
}

// failsOnlyHere reports whether a workload that is Ready elsewhere is not on one node.
func failsOnlyHere(share workload.Share) bool { return share.ReadyPods == 0 && share.Ready > 0 }

func isShortLived(node *cluster.Node) bool {
	for key, value := range shortLived {
		if node.Labels.Get(key) == value {
			return true
		}
	}
	return false
}

// Best returns the first of the nodes that would show the most; empty if there is none.
func (w *Watch) Best(nodes iter.Seq[string]) (best string) {
	rankOf, lowest := w.Ranking(), 0
	for name := range nodes {
		if rank := rankOf(w.ds.Fleet.Entry(name).Node); best == "" || rank < lowest {
			best, lowest = name, rank
		}
	}
	return best
}
