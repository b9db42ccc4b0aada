package ledger

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

// The reasons of a DisruptionTarget condition for which k8s.io/api has no name.
const (
	byEvictionAPI  = "EvictionByEvictionAPI"
	byTaintManager = "DeletionByTaintManager"
)

// classifier finds the cause of a deletion, given one state of the cluster.
type classifier struct {
	*observedDeletion

	// These are nil if there is none.
	ds     *cluster.DaemonSet
	policy *v1alpha1.DaemonSetPolicy
	// previousNode is the state that the node had just left.
	node, previousNode *cluster.Node
	// own is the pod's revision, and target the DaemonSet's newest.
	own, target *podRevision
	// stock is set if the stock controller is running and can delete the pod, and guarded if the guard is why it cannot.
	stock, guarded bool
	// namespaceTerminating is set if the namespace is being deleted, which takes its pods long before their DaemonSet.
	namespaceTerminating bool
}

// planned returns the cause of a deletion that the planner decided.
func (c *classifier) planned(action work.Action) finding {
	f := finding{cause: action.Cause, detail: action.Detail}
	switch {
	case len(action.Reasons) > 0 && action.Cause != work.CauseRollback:
		f = c.ineligibleFor(action.Cause, action.Reasons)
	case action.Cause == work.CausePodFailed && c.pod.disruption == cluster.ByPodGC:
		// The pod garbage collector fails the pods of a node that is gone, which the planner may not have heard yet.
		f = nodeRemoved
	case action.Cause == work.CausePodFailed:
		f.detail = join(f.detail, c.pod.exit)
	}
	if action.Revision != nil {
		f.newRevision = action.Revision.Hash
	}
	return f
}

// shownByPod returns the cause that whoever deleted the pod has written on it. That outranks any inference.
func (c *classifier) shownByPod() finding { return cmp.Or(c.disrupted(), c.claimed()) }

func (c *classifier) disrupted() finding {
	switch c.pod.disruption {
	case "", corev1.PodReasonTerminationByKubelet:
		// A kubelet only fails a pod. Deleting it is left to others.
		return finding{}
	case byEvictionAPI:
		return finding{cause: CauseEvicted, detail: "a client asked for it through the Eviction API"}
	case corev1.PodReasonPreemptionByScheduler:
		return finding{cause: CausePreempted, detail: cmp.Or(c.pod.disruptionMessage, "the scheduler made room for a pod of higher priority")}
	case cluster.ByPodGC:
		return nodeRemoved
	case byTaintManager:
		return c.evictedForTaint()
	default:
		return unknown(join("the pod was marked for disruption by "+c.pod.disruption, c.pod.disruptionMessage))
	}
}

func (c *classifier) claimed() (f finding) {
	switch claimed := c.pod.claimed; {
	case claimed == "":
		return f
	case claimed == CauseRestart:
		f = finding{cause: claimed, detail: "rollcall restart deleted the pod"}
	case c.target != nil && c.target.hash != c.pod.TemplateHash():
		f = c.replacedBy(claimed, c.target.hash)
	default:
		f = finding{cause: claimed, detail: "rollcall roll deleted the pod"}
	}
	f.certain = true
	return f
}

// classify returns the cause that the state gives. It always finds one.
func (c *classifier) classify() finding {
	if f := c.reasonToDelete(); f.found() {
		return f
	}
	if c.nodeGone() {
		return nodeRemoved
	}
	if c.namespaceTerminating && c.gap == nil {
		return finding{cause: CauseDaemonSetDeleted, detail: "namespace " + c.pod.Namespace + " was deleted"}
	}
	return finding{cause: CauseExternal, detail: "a person or another client deleted the pod; the API server's audit log says who"}
}

// reasonToDelete returns the reason that the garbage collector or a DaemonSet controller had to delete the pod.
func (c *classifier) reasonToDelete() finding {
	switch {
	case deleted(c.ds) && c.gap != nil && !cluster.Precedes(c.gap.daemonSetDeletions[c.pod.Owner], c.version):
		return unknown("no controller was watching, and the pod may have been deleted before its DaemonSet was")
	case deleted(c.ds):
		return daemonSetDeleted(c.pod)
	case !c.stock && !c.byEarlierRollcall():
		return finding{}
	default:
		// These are in the order in which a controller acts on them.
		return cmp.Or(c.ineligible(), c.finished(), c.duplicate(), c.outdated())
	}
}

func deleted(ds *cluster.DaemonSet) bool { return ds == nil || ds.Terminating }

// byEarlierRollcall reports whether a controller that died before it could write the record can have made the deletion.
func (c *classifier) byEarlierRollcall() bool { return c.gap != nil && !c.gap.Stopped }

func (c *classifier) finished() finding {
	switch {
	case !c.pod.Finished():
		return finding{}
	case c.pod.Phase == corev1.PodSucceeded:
		return finding{cause: work.CausePodSucceeded, detail: c.pod.Trouble.String()}
	default:
		return finding{cause: work.CausePodFailed, detail: join(c.pod.Trouble.String(), c.pod.exit)}
	}
}

func (c *classifier) duplicate() finding {
	if peer := c.preferredPeer(c.peers); peer != nil {
		return finding{cause: work.CauseDuplicate, detail: "the node also has " + peer.Name}
	}
	return finding{}
}

// preferredPeer returns one of the peers that a controller would keep rather than the pod, or nil.
func (c *classifier) preferredPeer(peers []*cluster.Pod) *cluster.Pod {
	for _, peer := range peers {
		surging := c.ds.Strategy.Surge && peer.Hash() != c.pod.Hash()
		// Controllers differ in which they keep of two pods of the same age.
		preferred := (peer.Bound == c.pod.Bound && peer.Created.Equal(c.pod.Created)) || cluster.ComparePods(peer, c.pod.Pod) < 0
		if peer.Live() && !surging && preferred {
			return peer
		}
	}
	return nil
}
