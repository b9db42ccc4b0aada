package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// shortRun is the time within which a container that crashes again is in a crash loop. It is the kubelet's longest back-off.
const shortRun = 5 * time.Minute

// Restarted describes the restarts of a pod's containers. It leaves out init containers that have completed.
type Restarted struct {
	// Most is the count of the container that has restarted most often.
	Most int32
	// At is when a container last started again.
	At time.Time
	// ByNode is set if that restart followed from the node's end, as in a reboot.
	ByNode bool
	// LoopsUntil is set if a container has crashed repeatedly, the last time after a short run. Until then it counts as
	// being in a crash loop, even if it is Ready.
	LoopsUntil time.Time
}

func restartsOf(pod *corev1.Pod) *Restarted {
	var r Restarted
	for i, status := range ContainerStatuses(pod) {
		exit, last := status.State.Terminated, status.LastTerminationState.Terminated
		if completed := i < len(pod.Status.InitContainerStatuses) && exit != nil && exit.ExitCode == 0; completed || status.RestartCount == 0 {
			continue
		}
		r.Most = max(r.Most, status.RestartCount)
		var at time.Time
		if running := status.State.Running; running != nil {
			at = onServerClock(pod, running.StartedAt.Time)
		} else if last != nil {
			at = onServerClock(pod, last.FinishedAt.Time)
		}
		if !at.Before(r.At) {
			r.At, r.ByNode = at, EndedByNode(last)
		}
		crashedSoon := last != nil && !EndedByNode(last) && last.FinishedAt.Sub(last.StartedAt.Time) < shortRun
		if until := at.Add(shortRun); crashedSoon && status.RestartCount > 1 && until.After(r.LoopsUntil) {
			r.LoopsUntil = until
		}
	}
	if r.Most == 0 {
		return nil
	}
	return &r
}

// MostRestarts returns how often the container has restarted that has done so most. The pod may be nil.
func (p *Pod) MostRestarts() int32 {
	if p == nil || p.Restarted == nil {
		return 0
	}
	return p.Restarted.Most
}

// RestartedAfter reports whether a container has started again after the given time.
func (p *Pod) RestartedAfter(t time.Time) bool { return p.Restarted != nil && p.Restarted.At.After(t) }

// CrashLooping reports whether a container keeps crashing, though it may be Ready between its crashes.
func (p *Pod) CrashLooping(now time.Time) bool {
	return (p.Trouble != nil && p.Trouble.Kind == CrashLoop) || (p.Restarted != nil && p.Restarted.LoopsUntil.After(now))
}

// SteadySince returns since when a Ready pod has been so with no restart.
func (p *Pod) SteadySince() time.Time {
	if p.RestartedAfter(p.ReadySince) {
		return p.Restarted.At
	}
	return slices.MaxFunc([]time.Time{p.ReadySince, p.Created}, time.Time.Compare)
}

// Ending says why Kubernetes ended a pod, where that was for the node's sake.
type Ending uint8

// The values of Ending.
const (
	// NotByNode is a pod that runs, or that ended for reasons of its own, such as a storage limit.
	NotByNode Ending = iota
	// NodeShutdown ended the pod, or kept it from starting.
	NodeShutdown
	// NodePressure had the pod evicted.
	NodePressure
	// Rejection by the kubelet's admission kept the pod from starting.
	Rejection
	// NodeRemoval had the pod garbage collector fail the pod, which it does just before it deletes it.
	NodeRemoval
)

// ByPodGC is the reason of the pod garbage collector's DisruptionTarget condition, for which k8s.io/api has no name.
const ByPodGC = "DeletionByPodGC"

// endingOf goes by the pod's condition where there is one: a pod that exits with 0 when it is told to has no reason.
func endingOf(pod *corev1.Pod) Ending {
	disruption := condition(pod, corev1.DisruptionTarget)
	disrupted := disruption != nil && disruption.Status == corev1.ConditionTrue
	byKubelet := disrupted && disruption.Reason == corev1.PodReasonTerminationByKubelet
	switch {
	case pod.Status.Reason == "NodeShutdown" || (byKubelet && strings.Contains(disruption.Message, "node shutdown")):
		return NodeShutdown
	case byKubelet:
		return NodePressure
	case disrupted && disruption.Reason == ByPodGC:
		return NodeRemoval
	case pod.Status.Phase == corev1.PodFailed && strings.HasPrefix(pod.Status.Message, "Pod was rejected"):
		return Rejection
	default:
		return NotByNode
	}
}
