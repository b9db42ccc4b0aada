package config

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// When stable takes newer content, it keeps the earlier as a fallback until a new pod has shown which is right.
// Content that a new pod has worked with for a soak may yet fail later. It has a fallback too, unless it may have mended the earlier.
// The fallback may fail late as well, since the older pods may never have read it, so a rejection is not final at once.
// A node may fail with any content, so a failure counts only until the same node has failed with the fallback too.

// maxFailedOn bounds the record's size. The nodes that have failed last stand for the rest, and no more try a substitute.
const maxFailedOn = 50

// mayHaveMended reports whether too few pods from before the change still work for the earlier content to be worth going back to.
func (d *draft) mayHaveMended() bool { return d.nodes.Size(worksFromBefore) <= d.nodes.Size(unwell) }

// holdsPresent reports whether a stored set has a copy of what a ConfigMap now holds.
func (d *draft) holdsPresent(id, name string) bool {
	c, ok := d.copyNamed(name, d.stored.Sets[id][name])
	return ok && c.Digest == d.inputs.Sources[name].Digest
}

// retainTrial keeps the fallback and the rejected copies for as long as they are of use, and returns the record without the rest.
func (d *draft) retainTrial(worked, stored configmap.Worked) configmap.Worked {
	if worked.Fallback == worked.Set || !d.retain(worked.Fallback) {
		worked.Fallback = ""
	}
	if _, inUse := d.next.Sets[worked.Rejected]; !inUse && (len(worked.Changed) == 0 || !d.retain(worked.Rejected)) {
		worked.Rejected = ""
	}
	if !isOnTrial(worked) {
		worked.FailedOn = nil
	}
	if worked.AwaitsNewPods() {
		copies := d.next.Sets[worked.Set]
		worked.Unchanged = configmap.Unchanged{Since: metav1.NewTime(d.unchangedSinceFor(copies, stored.Unchanged)), Versions: map[string]string{}}
		for name := range copies {
			worked.Unchanged.Versions[name] = d.seen[name].source.Version
		}
	}
	switch {
	case !isOnTrial(worked) && len(worked.Changed) == 0:
		worked.Since = metav1.Time{}
	case worked.Since.IsZero():
		worked.Since = metav1.NewTime(d.ds.Now.Truncate(time.Second))
	}
	return worked
}

// isOnTrial reports whether new pods may yet decide between two contents: there is a fallback, or there are rejected copies.
func isOnTrial(worked configmap.Worked) bool { return worked.Fallback != "" || worked.Rejected != "" }

// isUndecided reports whether one of those two contents has yet to be tried on a node that has failed with the other.
func isUndecided(worked configmap.Worked) bool {
	if worked.Rejected != "" {
		return len(worked.FailedOn) > 0
	}
	return worked.Fallback != "" && len(worked.FailedOn) == 0
}

// judgeNewer returns what a pod shows of the content that has a fallback.
func (k *Keeper) judgeNewer(n *view.Node, pod *cluster.Pod, due *work.List) set {
	worked := &k.stableWorked
	if worked.Fallback == "" || !n.DaemonSet.Rollout.Stable.Runs(pod) || pod.Created.Before(worked.Since.Time) {
		return 0
	}
	if k.keepsFallback(n, pod) {
		return judgeAfterBothFailed(n, pod, due)
	}
	onCopies := pod.ConfigSet() == worked.Set
	if !onCopies && (pod.Restored() || len(worked.Changed) > 0) {
		return 0
	}
	certain := onCopies || !pod.Created.Before(k.unchangedSince)
	switch fails := hasFailed(n, pod, due); {
	case n.Node.Down() && !certain && lastedUntilDown(n, pod):
		return notFailingWithUnknown
	case n.Node.Down():
		return 0
	case fails && slices.Contains(worked.FailedOn, n.Name):
		return judgeRepeatedFailure(n, pod, due)
	case fails && certain:
		return failingWithNewer
	case fails:
		return failingWithUnknown
	case !certain:
		return notFailingWithUnknown
	case !hasSoaked(n, pod, due):
		return 0
	case hasLasted(n, pod, due):
		return workedWithNewer | lastedWithNewer
	default:
		return workedWithNewer
	}
}

// lastedUntilDown reports whether a pod had not restarted for a soak and a probation when its node went down.
func lastedUntilDown(n *view.Node, pod *cluster.Pod) bool {
	rules, until := n.DaemonSet.Rules.Rollout, pod.ReadySince
	if pod.Ready {
		// Kubernetes has yet to mark the node's pods as not Ready.
		until = n.DaemonSet.Now
	}
	from := until.Add(-rules.Waves[0].FirstSoak - rules.Probation)
	return pod.Created.Before(from) && !pod.RestartedAfter(from) && !pod.CrashLooping(until)
}

// judgeFallback returns what a node shows of the fallback, if the other content was rejected for its sake.
func (k *Keeper) judgeFallback(n *view.Node, due *work.List) set {
	worked := &k.stableWorked
	if worked.Rejected == "" || len(worked.FailedOn) == 0 || n.Node == nil || n.Node.Down() || worked.Substitute.IsFor(n.Name) {
		return 0
	}
	failedWithRejected := slices.Contains(worked.FailedOn, n.Name)
	for _, pod := range n.Live() {
		if !n.DaemonSet.Rollout.Stable.Runs(pod) {
			continue
		}
		if pod.ConfigSet() != worked.Set {
			if hasSoaked(n, pod, due) {
				// It has recovered by itself, and so will not try the fallback.
				return 0
			}
			continue
		}
		switch fails := hasFailed(n, pod, due); {
		case !failedWithRejected && fails:
			return otherFailingWithFallback
		case !failedWithRejected:
			return otherNotFailingWithFallback
		case fails || failsFirstProbes(n, pod):
			// A failed probe counts at once here, since this node keeps its pod even if the rejection is taken back.
			return failingWithFallback
		case hasSoaked(n, pod, due) && hasLasted(n, pod, due):
			return lastedWithFallback
		}
	}
	if !failedWithRejected {
		return 0
	}
	return awaitingFallback
}

// hasFallback reports whether a pod has copies of the fallback, while new pods get the newer content.
func (k *Keeper) hasFallback(pod *cluster.Pod) bool {
	return k.stableWorked.Fallback != "" && pod.ConfigSet() == k.stableWorked.Fallback
}

// unchangedSinceFor returns since when the ConfigMaps of some copies are known to have been as they are, rounded up to the second as
// a record keeps it. The record knows that of the time before the controller started.
func (k *Keeper) unchangedSinceFor(copies configmap.Set, stored configmap.Unchanged) time.Time {
	since := stored.Since.Time
	for name := range copies {
		version, known := stored.Versions[name]
		if seen := k.seen[name]; seen.at.After(since) && (!known || seen.source.Version != version) {
			since = seen.at
		}
	}
	return since.Add(time.Second - 1).Truncate(time.Second)
}

// hasRejected reports whether a stable pod may have been made with the rejected content.
func (k *Keeper) hasRejected(pod *cluster.Pod) bool {
	worked := &k.stableWorked
	return worked.Rejected != "" && !pod.Created.Before(worked.Since.Time) && (!pod.Restored() || pod.ConfigSet() == worked.Rejected)
}

// settleFallback drops a revision's fallback, or goes back to it, once new pods have shown which is right.
func (d *draft) settleFallback(r *revision.Revision, stored configmap.Worked) configmap.Worked {
	works, fails := d.nodes.Size(workedWithNewer), d.nodes.Size(failingWithNewer)+d.repeatedFailures()
	// Pods whose content is unknown can have it rejected, but only if most of them fail.
	mayFail := fails + max(0, d.nodes.Size(failingWithUnknown)-d.nodes.Size(notFailingWithUnknown))
	switch {
	case !r.Is(d.memory.StableRevision):
		return stored
	case stored.Rejected != "":
		return d.settleRejection(stored)
	case stored.Fallback == "":
		return stored
	case mayFail > works:
		return d.reject(stored)
	case works > mayFail && d.nodes.Size(lastedWithNewer) > 0:
		return configmap.Worked{Set: stored.Set}
	default:
		// Content can crash a pod late, as a release can on probation.
		return d.retryNewer(stored)
	}
}

// reject goes back to the fallback.
func (d *draft) reject(stored configmap.Worked) configmap.Worked {
	failedOn := slices.Concat(stored.FailedOn, d.nodes.All(failingWithNewer|failingWithUnknown).FirstNames(maxFailedOn))
	return configmap.Worked{
		Set: stored.Fallback, Rejected: stored.Set, FailedOn: failedOn[max(0, len(failedOn)-maxFailedOn):],
		Since: stored.Since, Substitute: stored.Substitute,
	}
}

// settleRejection makes a rejection final once the fallback has helped a node for a soak and a probation, and takes it back if that
// helps none. The nodes that had failed may have left, so it is also taken back if most others fail with the fallback.
func (d *draft) settleRejection(stored configmap.Worked) configmap.Worked {
	switch {
	case d.nodes.Size(lastedWithFallback) > 0:
		stored.FailedOn = nil
	case d.nodes.Size(awaitingFallback) > 0:
	case d.nodes.Size(failingWithFallback) > 0 || d.nodes.Size(otherFailingWithFallback) > d.nodes.Size(otherNotFailingWithFallback):
		stored.Set, stored.Fallback, stored.Rejected = stored.Rejected, stored.Set, ""
	}
	return stored
}
