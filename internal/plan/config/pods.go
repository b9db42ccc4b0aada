package config

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// isFailing reports whether a pod is in trouble, or Ready only between its crashes.
func isFailing(n *view.Node, pod *cluster.Pod) bool {
	return n.Troubled(pod) || pod.CrashLooping(n.DaemonSet.Now)
}

// hasFailed reports whether a pod is failing, or has not been Ready for the deadline. A reboot of its node starts that again.
func hasFailed(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	since := slices.MaxFunc([]time.Time{pod.Created, pod.ReadySince, n.Node.ReadySince}, time.Time.Compare)
	return isFailing(n, pod) || (!pod.Ready && hasPassed(since.Add(n.DaemonSet.Rules.Rollout.Deadline), n, due))
}

// hasSoaked reports whether a pod has worked for the first wave's soak.
func hasSoaked(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	return n.Works(pod) && n.Healthy(pod) && hasPassed(soakEnd(n.DaemonSet, pod), n, due)
}

// hasLasted reports whether a pod that has soaked has worked for a probation besides.
func hasLasted(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	return hasPassed(soakEnd(n.DaemonSet, pod).Add(n.DaemonSet.Rules.Rollout.Probation), n, due)
}

func soakEnd(ds *view.DaemonSet, pod *cluster.Pod) time.Time {
	return pod.SteadySince().Add(ds.MinReady + ds.Rules.Rollout.Waves[0].FirstSoak)
}

// restartedSince reports whether a pod has read its ConfigMaps again since some time, as one does that crashed until they were mended.
func restartedSince(pod *cluster.Pod, at time.Time) bool {
	return pod.Restarted != nil && !pod.Restarted.At.Before(at)
}

// hasPassed reports whether a time has come, and otherwise has the node assessed again then.
func hasPassed(at time.Time, n *view.Node, due *work.List) bool {
	if at.After(n.DaemonSet.Now) {
		due.WakeAt(at)
		return false
	}
	return true
}
