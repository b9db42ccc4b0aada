package gate

import (
	"fmt"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	// rebootGrace is how long after a reboot restarts do not count. Daemons often crash until the node's network is up.
	rebootGrace = 2 * time.Minute
	// A node that reboots more than maxReboots times, each within rebootLoop of the last, fails. The release may be why.
	maxReboots = 4
	rebootLoop = 15 * time.Minute
)

// restarts is gates.maxRestarts.
type restarts struct{ limit int32 }

func (restarts) Name() string { return "maxRestarts" }

func (g restarts) Describe() string { return fmt.Sprintf("restarts <= %d", g.limit) }

func (restarts) Caused(f *v1alpha1.Failure) bool { return f.Reason == v1alpha1.ReasonTooManyRestarts }

// RestartedTooOften reports whether a pod, which may be nil, is past gates.maxRestarts, if all its restarts count.
func RestartedTooOften(pod *cluster.Pod, limit int32) bool { return pod.MostRestarts() > limit }

func (g restarts) JudgeNode(n Node, record *Record) Result {
	restarted, failed := ownRestarts(n, record), failedPods(n, record)
	if countReboots(n, record); record.reboots > maxReboots {
		return Result{State: check.Fail, Reason: v1alpha1.ReasonNodeWentDown, Detail: "the node keeps rebooting", Blame: BlameUnclear}
	}
	switch {
	case restarted > g.limit:
		return n.fail(v1alpha1.ReasonTooManyRestarts, "its pod restarted more than "+g.times())
	case failed > g.limit:
		return n.fail(v1alpha1.ReasonTooManyRestarts, "its pod failed and was replaced more than "+g.times())
	case record.Rebooted():
		return Result{State: check.Pass, Work: work.List{Wake: record.lastReboot.Add(rebootLoop)}}
	default:
		return pass
	}
}

func (n Node) hasRebooted() bool {
	return n.Earlier.bootID != "" && n.Earlier.bootID != n.Entry.Node.BootID
}

func countReboots(n Node, record *Record) {
	now := n.DaemonSet.Now
	if now.Sub(n.Earlier.lastReboot) < rebootLoop {
		record.reboots, record.lastReboot = n.Earlier.reboots, n.Earlier.lastReboot
	}
	if n.hasRebooted() {
		record.reboots, record.lastReboot = record.reboots+1, now
	}
}

// ownRestarts counts the restarts of the node's pod, less those that came of a reboot or while the node was excused.
func ownRestarts(n Node, record *Record) int32 {
	pod, now := n.WantedPod(), n.DaemonSet.Now
	record.bootID, record.ignoreUntil, record.seenRestarts = n.Entry.Node.BootID, n.Earlier.ignoreUntil, pod.MostRestarts()
	var seen int32
	if pod != nil {
		if record.pod = pod.UID; n.Earlier.pod == pod.UID {
			seen, record.ignoredRestarts = n.Earlier.seenRestarts, n.Earlier.ignoredRestarts
		}
	}
	if n.hasRebooted() || (record.seenRestarts > seen && pod.Restarted.ByNode) {
		record.ignoreUntil = now.Add(rebootGrace)
	}
	if n.Excused || n.Goal.Staged || n.Earlier.lost || record.ignoreUntil.After(now) {
		record.ignoredRestarts = record.seenRestarts
	}
	return record.seenRestarts - record.ignoredRestarts
}

// failedPods counts the target's pods that have failed on the node. Each new pod starts with no restarts, so one that keeps
// being evicted must be counted in this way.
func failedPods(n Node, record *Record) int32 {
	if n.Excused || n.Goal.Staged || (!n.SlotSince.IsZero() && !n.TriesTarget()) {
		return 0
	}
	record.failedPods, record.lastFailed, record.evicted = n.Earlier.failedPods, n.Earlier.lastFailed, n.Earlier.evicted
	i := slices.IndexFunc(n.Pods, func(pod *cluster.Pod) bool { return pod.Finished() && n.Wants(pod) })
	if i < 0 || n.Pods[i].UID == record.lastFailed {
		return record.failedPods
	}
	// A rejected pod never ran. If rejections go on, the node misses its deadline.
	switch pod := n.Pods[i]; {
	case pod.EndedBy == cluster.NodeShutdown || pod.EndedBy == cluster.NodeRemoval || pod.EndedBy == cluster.Rejection:
	case pod.EndedBy == cluster.NodePressure && !record.evicted:
		record.evicted, record.lastFailed = true, pod.UID
	default:
		record.failedPods, record.lastFailed = record.failedPods+1, pod.UID
	}
	return record.failedPods
}

func (g restarts) times() string {
	if g.limit == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", g.limit)
}
