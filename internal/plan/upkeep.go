package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

// keepUp plans what any node needs whatever the update strategy: one live pod if it is eligible, and none if not.
func (a *assessor) keepUp() {
	if len(a.live) > 0 {
		a.sets.add(populated)
		if a.keep && a.entry.Verdict.Outcome == placement.Remove {
			a.sets.add(excluded)
		}
	}
	if !a.keep {
		a.removePods()
		return
	}
	finished := a.clearFinished()
	// Without surge, even a terminating pod may still hold the node's ports and files.
	vacant := len(a.entry.Pods) == 0 || (a.ds.Strategy.Surge && len(a.live) == 0 && !finished)
	switch {
	case vacant && a.verdict.Outcome == placement.Run:
		a.actions = append(a.actions, a.creation(CauseCoverage, "the node has no pod"))
	case len(a.live) > 1 && a.ds.Strategy.Surge:
		a.resolveSurge()
	case len(a.live) > 1:
		for _, extra := range a.live[1:] {
			a.dropDuplicate(extra, a.live[0])
		}
	}
}

// clearGoneNode deletes pods that wait for a node that is gone. Bound ones are left to Kubernetes' pod garbage
// collector, which first makes sure that the node is not just late in our cache.
func (a *assessor) clearGoneNode() {
	for _, pod := range a.entry.Pods {
		if !pod.Bound && !pod.Terminating {
			a.actions = append(a.actions, a.deletion(pod, CauseNodeRemoved, "the node is gone"))
		}
	}
}

// clearFinished deletes failed and succeeded pods, and reports whether there are any.
func (a *assessor) clearFinished() (found bool) {
	for _, pod := range a.entry.Pods {
		if !pod.Finished() {
			continue
		}
		found = true
		cause := CausePodSucceeded
		if pod.Phase == corev1.PodFailed {
			cause = CausePodFailed
			// Another revision may well do better, and need not wait.
			if retry := a.failures.resumesAt(failedPods); a.want.Runs(pod) && !a.passed(retry) {
				a.wait = &Wait{Code: WaitBackOff, Message: "pods keep failing here; the next try is at " + Clock(retry)}
				continue
			}
		}
		a.actions = append(a.actions, a.deletion(pod, cause, pod.Trouble.String()))
	}
	return found
}

// resolveSurge keeps one wanted and one outdated pod, and the outdated one only while it is of use.
func (a *assessor) resolveSurge() {
	var wanted, old *cluster.Pod
	for _, pod := range a.live {
		kept := &old
		if a.wants(pod) {
			kept = &wanted
		}
		switch {
		case *kept == nil:
			*kept = pod
		case kept == &old && pod.Hash() != old.Hash():
			a.actions = append(a.actions, a.retirement(a.track, pod))
		default:
			a.dropDuplicate(pod, *kept)
		}
	}
	if wanted != nil && old != nil && !a.stance.frozen() && (!old.Ready || a.entry.Available(wanted)) {
		a.actions = append(a.actions, a.retirement(a.track, old))
	}
}

func (a *assessor) dropDuplicate(pod, kept *cluster.Pod) {
	a.actions = append(a.actions, a.deletion(pod, CauseDuplicate, "the node also has "+kept.Name))
}

// wants reports whether a pod is one that the node is meant to run.
func (a *assessor) wants(pod *cluster.Pod) bool { return a.want.Runs(pod) && !a.spent(pod) }

// wantedPod returns the first live pod that the node is meant to run, or nil.
func (a *assessor) wantedPod() *cluster.Pod {
	if i := slices.IndexFunc(a.live, a.wants); i >= 0 {
		return a.live[i]
	}
	return nil
}
