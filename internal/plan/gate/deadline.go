package gate

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// deadline is gates.progressDeadline.
type deadline struct{ limit time.Duration }

func (deadline) Name() string { return "progressDeadline" }

func (g deadline) Describe() string { return "available within " + text.Duration(g.limit) }

func (deadline) Caused(f *v1alpha1.Failure) bool {
	return f.Reason == v1alpha1.ReasonDeadlineExceeded || f.Reason == v1alpha1.ReasonNodeWentDown || f.Reason == v1alpha1.ReasonImagePullFailed
}

func (g deadline) JudgeNode(n Node, record *Record) Result {
	pod, node := n.WantedPod(), n.Entry.Node
	if n.Healthy(pod) {
		return pass
	}
	if n.Goal.Staged && node.Ready {
		// A new daemon may wait any time for its operator. Only its node has a deadline.
		record.slot = n.SlotSince
		return Result{}
	}
	record.unavailableSince, record.slot, record.nodeDown = unavailableSince(n), n.SlotSince, node.Down()
	// Once the node is unreachable, nothing says any more that it was shut down.
	record.shutDown = (n.Earlier.shutDown && node.Down()) || node.ShuttingDown ||
		slices.ContainsFunc(n.Pods, func(pod *cluster.Pod) bool { return pod.EndedBy == cluster.NodeShutdown })

	var result Result
	switch end := record.unavailableSince.Add(g.limit); {
	case pod != nil && pod.Ready && node.Ready:
		// It only waits out minReadySeconds.
		return Result{}
	case end.After(n.DaemonSet.Now):
		return Result{Work: work.List{Wake: end}}
	case !node.Ready:
		result = Result{State: check.Fail, Reason: v1alpha1.ReasonNodeWentDown, Detail: "the node went down and was not back within " + g.limit.String()}
	default:
		result = n.fail(v1alpha1.ReasonDeadlineExceeded, "no pod was available within "+g.limit.String())
	}
	switch oldPodHangs := pod == nil && len(n.Pods) > 0 && n.Pod().Terminating; {
	case record.ShutDown():
		result.Blame = BlameShutdown
	case node.Down() || len(node.Pressure) > 0 || oldPodHangs:
		result.Blame = BlameUnclear
	}
	return result
}

// unavailableSince returns when the deadline of an unavailable node began.
func unavailableSince(n Node) time.Time {
	pod, now := n.WantedPod(), n.DaemonSet.Now
	switch {
	case n.Earlier.nodeDown && !n.Entry.Node.Down():
		// The pod has its full time once the node is back.
		return now
	case n.Excused && !n.Earlier.nodeDown && n.Entry.Node.Down():
		// The time that its pod was excused does not count.
		return now
	case !n.Earlier.unavailableSince.IsZero() && n.Earlier.countsUnder(n.SlotSince):
		return n.Earlier.unavailableSince
	case pod == nil || n.SlotSince.IsZero() || n.Goal.Staged:
		return now
	}
	// After a restart, only a pod that exists shows that time was spent on it and not on waiting for us.
	started := latest(n.SlotSince, pod.Created)
	if pod.Restarted != nil && pod.Restarted.ByNode {
		started = latest(started, pod.Restarted.At)
	}
	if started.After(now) {
		return now
	}
	return started
}
