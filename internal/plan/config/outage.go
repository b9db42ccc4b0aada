package config

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// An outage fails both the newer content and the fallback, and leaves the nodes with the fallback, which may be the one that does not
// start. So they try the newer again. If much of the fleet is down, a few do so at once while the rest stay as they are: the outage's
// end then shows which content works.

// retryInterval is how long a node that has failed with two contents waits to try the other again.
const retryInterval = 30 * time.Minute

// firstToRetry names the nodes that do not wait for retryInterval. They stay in FailedOn, so that failing again rejects nothing.
func firstToRetry(worked *configmap.Worked, desired int) []string {
	failed := len(worked.FailedOn)
	if worked.Fallback == "" || (2*failed < desired && failed < maxFailedOn) {
		return nil
	}
	// The nodes that failed first may have been sick before the outage.
	return worked.FailedOn[failed-min(enoughHelped, failed/2):]
}

// keepsFallback reports whether a pod has the fallback on a node that has failed with both. It stays until the node tries the newer
// content again, since the node's trouble may pass, and the fallback has not been rejected.
func (k *Keeper) keepsFallback(n *view.Node, pod *cluster.Pod) bool {
	failedOn := k.stableWorked.FailedOn
	return k.hasFallback(pod) && (len(failedOn) == maxFailedOn || slices.Contains(failedOn, n.Name)) && !k.stableWorked.Substitute.IsFor(n.Name)
}

// judgeAfterBothFailed returns what a pod shows that keeps the fallback.
func judgeAfterBothFailed(n *view.Node, pod *cluster.Pod, due *work.List) set {
	switch {
	case n.Node.Down():
		return 0
	case hasSoaked(n, pod, due):
		return keepingFallback | recoveredWithFallback
	case !mayFailForContent(n, pod, due):
		return keepingFallback
	case pod.Phase == corev1.PodPending && pod.Trouble == nil:
		// A pod that stays in creation is more likely its node's fault. Each retry would reject the newer content for a whole deadline.
		return keepingFallback | failingWithBoth
	case hasPassed(pod.Created.Add(retryInterval), n, due):
		return keepingFallback | failingWithBoth | dueToRetryNewer
	default:
		return keepingFallback | failingWithBoth
	}
}

// judgeRepeatedFailure returns what a pod shows that fails with the newer content, on a node that has failed with both.
func judgeRepeatedFailure(n *view.Node, pod *cluster.Pod, due *work.List) set {
	if hasPassed(pod.Created.Add(retryInterval), n, due) {
		return failingAgainWithNewer | dueToRetryFallback
	}
	return failingAgainWithNewer
}

// repeatedFailures returns how many nodes count against the newer content although they have failed with both. They wait for
// retryInterval, unless the fallback works again, or too few nodes have it to show that: the others may have left, or have tried a
// substitute and come back to the newer content.
func (d *draft) repeatedFailures() int {
	failing, first := d.nodes.Size(failingAgainWithNewer), len(d.retryingFirst)
	if d.nodes.Size(recoveredWithFallback) > 0 || (first > 0 && (failing > first || d.nodes.Size(keepingFallback) == 0)) {
		return failing
	}
	return d.nodes.Size(dueToRetryFallback)
}

// retryNewer forgets that nodes have failed with the newer content, so that they get it again, and are counted if they fail again.
// They do not wait for that once it has worked on a node that tried it first. Only nodes that are up can share out the two contents.
func (d *draft) retryNewer(stored configmap.Worked) configmap.Worked {
	retrying := dueToRetryNewer
	if slices.ContainsFunc(d.retryingFirst, func(node string) bool { return d.isIn(node, workedWithNewer) }) {
		retrying = failingWithBoth
	}
	stored.FailedOn = slices.DeleteFunc(slices.Clone(stored.FailedOn), func(node string) bool {
		return d.isIn(node, retrying) || (len(d.retryingFirst) > 0 && !d.isUp(node))
	})
	return stored
}

func (d *draft) isUp(node string) bool {
	entry := d.ds.Fleet.Entry(node)
	return entry != nil && entry.Node != nil && !entry.Node.Down()
}
