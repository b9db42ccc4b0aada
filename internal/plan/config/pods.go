package config

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// hasFailed reports whether a pod crashes or cannot start, or staysUnready. One that only fails its probe may be slow to start, or
// depend on something that is briefly down.
func hasFailed(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	return pod.CrashLooping(n.DaemonSet.Now) || (n.Troubled(pod) && pod.Trouble.Kind != cluster.ProbeFailing) || staysUnready(n, pod, due)
}

// staysUnready reports whether a pod has not been Ready for the deadline, or for half of it if it is in trouble, which leaves the other
// half for other content. A reboot of its node starts that again.
func staysUnready(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	since := slices.MaxFunc([]time.Time{pod.Created, pod.ReadySince, n.Node.ReadySince}, time.Time.Compare)
	patience := n.DaemonSet.Rules.Rollout.Deadline
	if pod.Trouble != nil {
		patience /= 2
	}
	return !pod.Ready && hasPassed(since.Add(patience), n, due)
}

// failsFirstProbes reports whether a pod's container has failed its probe ever since it started.
func failsFirstProbes(n *view.Node, pod *cluster.Pod) bool {
	return n.Troubled(pod) && pod.Trouble.Kind == cluster.ProbeFailing && !pod.Trouble.From.IsZero()
}

// hasSoaked reports whether a pod has worked for the first wave's soak.
func hasSoaked(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	return n.Works(pod) && n.Healthy(pod) && hasPassed(n.DaemonSet.SoakedAt(pod), n, due)
}

// hasLasted reports whether a pod that has soaked has worked for a probation besides.
func hasLasted(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	return hasPassed(n.DaemonSet.LastedAt(pod), n, due)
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
