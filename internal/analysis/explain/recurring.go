package explain

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// The functions of this file find what a daemon that is up at this moment goes through again and again.

const (
	// recurrences is how often something must have happened to count as recurring.
	recurrences = 3
	// longestPeriod is the longest time between two of them.
	longestPeriod = 24 * time.Hour
	// shortestQuiet is the least time after which it counts as over. It is the kubelet's longest back-off.
	shortestQuiet = 5 * time.Minute
)

// stillRecurs reports whether something that happened every period is due again. After two periods it has stopped.
func (c *Cluster) stillRecurs(last time.Time, period time.Duration) bool {
	return !last.IsZero() && period <= longestPeriod && c.now.Sub(last) <= max(shortestQuiet, 2*period)
}

// restartReasons tells of the containers of a Ready pod that keep ending.
func (b *builder) restartReasons(pod *corev1.Pod, node string) (reasons []Reason) {
	for _, status := range cluster.ContainerStatuses(pod) {
		exit, running := status.LastTerminationState.Terminated, status.State.Running
		if exit == nil || running == nil || cluster.EndedByNode(exit) || b.cluster.readySince(node).After(exit.FinishedAt.Time) {
			continue
		}
		// The count never resets, so the latest run must have been short, and the runs on average too.
		period := exit.FinishedAt.Sub(pod.CreationTimestamp.Time) / time.Duration(max(1, status.RestartCount))
		if period <= longestPeriod && exit.StartedAt.Unix() > 0 {
			period = exit.FinishedAt.Sub(exit.StartedAt.Time)
		}
		reason := Reason{Code: KeepsRestarting, Severity: Fault, brief: "keeps restarting", groupKey: status.Name + cluster.DescribeExit(exit)}
		switch {
		case status.RestartCount >= recurrences && b.cluster.stillRecurs(running.StartedAt.Time, period):
			reason.Message = fmt.Sprintf("container %s is up now, but has restarted %d times; it last ended at %s (%s)",
				status.Name, status.RestartCount, text.Clock(exit.FinishedAt.Time), cluster.DescribeExit(exit))
		case exit.Reason == "OOMKilled" && !b.olderThan(longestPeriod, exit.FinishedAt.Time):
			reason.Code, reason.Severity = RecentRestart, Note
			reason.Message = fmt.Sprintf("container %s ran out of memory at %s, and was restarted", status.Name, text.Clock(exit.FinishedAt.Time))
		default:
			continue
		}
		b.explainExit(&reason, pod, status.Name)
		reasons = append(append(reasons, reason), b.containerChangedAtAdmission(pod, status.Name, false)...)
	}
	return reasons
}

// readySince is when a node's Ready condition last changed. A container that ended before then may have ended with the node.
func (c *Cluster) readySince(node string) time.Time {
	for _, condition := range c.nodes[node].Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

// evictionReasons tells why a node's pods keep being evicted, if they do.
func (b *builder) evictionReasons(s *plan.NodeStatus) []Reason {
	if s.Verdict.Outcome != placement.Run || s.Node.Down() || s.Node.Leaving {
		return nil
	}
	reason := Reason{Code: KeepsBeingEvicted, Severity: Fault, brief: "keeps being evicted"}
	if taint, after := placement.EvictedAfter(&b.ds.Template.Typed.Spec, s.Node); taint != nil {
		reason.groupKey = taint.Key
		reason.Message = fmt.Sprintf("taint %s is tolerated for only %d s, so each pod is evicted after that, and created again", taint.ToString(), int(after.Seconds()))
		reason.Fix = "take tolerationSeconds off that toleration to stay on the node, or take the toleration away to leave it"
		return []Reason{reason}
	}
	lost := b.cluster.evictions[daemonOnNode{b.ds.Namespace, b.ds.Name, s.Name}]
	if len(lost) < recurrences {
		return nil
	}
	first, last := lost[0], lost[len(lost)-1]
	if !b.cluster.stillRecurs(last.Time.Time, last.Time.Sub(first.Time.Time)/time.Duration(len(lost)-1)) || b.cluster.readySince(s.Name).After(last.Time.Time) {
		return nil
	}
	reason.groupKey = last.Cause
	reason.Message = b.quoting(fmt.Sprintf("%d pods were evicted or failed here since %s; the last", len(lost), text.Clock(first.Time.Time)), last.Detail)
	switch reason.Fix = b.evictionFix(last.Detail); {
	case work.Cause(last.Cause) == ledger.CausePreempted:
		reason.Fix = "give the daemon a priorityClassName above that of the pods which preempt it"
	case work.Cause(last.Cause) == work.CauseTaint:
		reason.Fix = "find what keeps giving the node a NoExecute taint, or tolerate that taint"
	case !containsAny(last.Detail, "evicted"):
		reason.Fix, reason.Command = "see why the kubelet ends them", kubectl("get", "events", "-n", b.ds.Namespace, "--field-selector=type=Warning")
	}
	return []Reason{reason}
}

type daemonOnNode struct{ namespace, daemonSet, node string }

// indexEvictions sorts evictions by their DaemonSet and node, the oldest first.
func indexEvictions(entries []ledger.Entry) map[daemonOnNode][]ledger.Entry {
	slices.SortStableFunc(entries, func(a, b ledger.Entry) int { return a.Time.Compare(b.Time.Time) })
	index := map[daemonOnNode][]ledger.Entry{}
	for _, e := range entries {
		key := daemonOnNode{e.Namespace, e.DaemonSet, e.Node}
		index[key] = append(index[key], e)
	}
	return index
}
