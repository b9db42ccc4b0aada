// Package workload keeps, in a few bytes each, how the pods of the whole cluster are doing: on which node, of which workload, and
// since when they have not been Ready. One Index serves every DaemonSet's planner.
package workload

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// Workload names a Deployment, a StatefulSet or whatever else controls pods. The pods of a namespace that have no controller,
// static ones included, count as one workload with no kind or name.
type Workload struct{ Namespace, Kind, Name string }

// String is fit for a message. Whoever creates a pod can write anything as its owner.
func (w Workload) String() string {
	if w.Kind == "" {
		return "pods with no controller in " + w.Namespace
	}
	return strings.ReplaceAll(text.Truncate(w.Kind+" "+w.Namespace+"/"+w.Name, 400), "`", "'")
}

// Revision is the pods of a workload that have the same template. Only those are compared with each other.
type Revision struct {
	Workload

	Hash string
}

// ID stands for a pod's controller, or for a pod that has none, and tells nothing to someone who cannot see the pod.
type ID uint32

// NewID returns the ID for a UID.
func NewID(uid types.UID) ID {
	sum := fnv.New32a()
	sum.Write([]byte(uid))
	return ID(sum.Sum32())
}

func (id ID) String() string { return fmt.Sprintf("%08x", uint32(id)) }

// State is how a pod is doing.
type State uint8

// The values of State.
const (
	Ready State = iota
	// Unready pods were Ready once.
	Unready
	// Starting pods have never been Ready. Uncreated ones have no container yet either, as when the node cannot give them an address.
	Starting
	Uncreated
)

// Pod is what is kept of one pod. The zero one says nothing about any node, and is in no Index.
type Pod struct {
	node     unique.Handle[string]
	revision unique.Handle[Revision]
	ID       ID
	// since is when the state began, and onset when the latest run of trouble did, in seconds. A pod that keeps relapsing
	// keeps its onset.
	since, onset uint32
	// bound is when the pod was given its node.
	bound uint32
	// earlierOnset is when a long trouble began from which the pod had recovered for only respite seconds at onset; zero if none did.
	earlierOnset uint32
	respite      uint8
	State        State
	// relapses counts, up to relapsing, how often in a row the pod has stopped being Ready soon after it had recovered.
	relapses uint8
}

func seconds(t time.Time) uint32 { return uint32(max(t.Unix(), 1)) }

// flappingRestarts is how often a container may have restarted for its pod's last change of readiness to be taken as the onset.
const flappingRestarts = 3

// NewPod reduces a pod, which may be a lean or a trimmed one. It returns the zero Pod for one that is not bound, is on its way
// out, or is meant to end.
func NewPod(pod *corev1.Pod) Pod {
	revision, id := Of(pod)
	if !cluster.OccupiesNode(pod) || pod.DeletionTimestamp != nil || revision.Kind == "Job" || cluster.IsHelper(pod) ||
		slices.ContainsFunc(pod.Status.ContainerStatuses, hasEnded) {
		return Pod{}
	}
	var ready corev1.PodCondition
	bound := pod.CreationTimestamp.Time
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady:
			ready = c
		case c.Type == corev1.PodScheduled && c.LastTransitionTime.After(bound):
			bound = c.LastTransitionTime.Time
		}
	}
	changed := ready.LastTransitionTime.Time
	p := Pod{node: unique.Make(pod.Spec.NodeName), revision: unique.Make(revision), ID: id, since: seconds(changed), bound: seconds(bound)}
	if ready.Status == corev1.ConditionTrue {
		return p
	}
	statuses := cluster.ContainerStatuses(pod)
	if slices.ContainsFunc(statuses, recoversFromReboot) {
		return Pod{}
	}
	if pod.Status.Phase != corev1.PodRunning || !changed.After(cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Add(time.Second)) {
		if p.State, p.since, p.onset = Uncreated, p.bound, p.bound; slices.ContainsFunc(statuses, isPastSandbox) {
			p.State = Starting
		}
		return p
	}
	p.State, p.onset = Unready, p.since
	if slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return flaps(&s, changed) }) {
		// Its status does not say when that began.
		p.onset, p.relapses = p.bound, relapsing
	}
	return p
}

// Of returns the revision that a pod is of, and its ID.
func Of(pod *corev1.Pod) (Revision, ID) {
	r, owner := Revision{Workload: Workload{Namespace: pod.Namespace}}, metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return r, NewID(pod.UID)
	}
	r.Kind, r.Name, r.Hash = owner.Kind, owner.Name, pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	for _, above := range replicaSetOwners {
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[above.label]); ok && owner.Kind == "ReplicaSet" {
			r.Kind, r.Name, r.Hash = above.kind, name, pod.Labels[above.label]
		}
	}
	return r, NewID(owner.UID)
}

// replicaSetOwners name their ReplicaSets after themselves and the value of a label.
var replicaSetOwners = []struct{ kind, label string }{{"Deployment", appsv1.DefaultDeploymentUniqueLabelKey}, {"Rollout", "rollouts-pod-template-hash"}}

// hasEnded recognises a step of a workflow, whose pod is not Ready from then on. A first crash looks the same, until the restart.
func hasEnded(s corev1.ContainerStatus) bool { return s.State.Terminated != nil && s.RestartCount == 0 }

func recoversFromReboot(s corev1.ContainerStatus) bool {
	last := s.LastTerminationState.Terminated
	return !s.Ready && (cluster.EndedByNode(s.State.Terminated) || (cluster.EndedByNode(last) && s.State.Terminated == nil))
}

func isPastSandbox(s corev1.ContainerStatus) bool {
	waiting := s.State.Waiting
	return waiting == nil || (waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing")
}

// flaps reports whether a container has restarted often, and its pod was Ready in the last of its runs.
func flaps(s *corev1.ContainerStatus, readinessChanged time.Time) bool {
	last := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated)
	return s.RestartCount > flappingRestarts && last != nil && last.FinishedAt.Sub(last.StartedAt.Time) < relapseWithin &&
		!readinessChanged.Before(last.StartedAt.Time) && readinessChanged.Sub(last.FinishedAt.Time) < relapseWithin
}

// Node returns the name of the pod's node; empty for the zero Pod.
func (p Pod) Node() string {
	if p == (Pod{}) {
		return ""
	}
	return p.node.Value()
}

// Revision returns what the pod is of.
func (p Pod) Revision() Revision { return p.revision.Value() }

// Onset returns when the pod's trouble began, given when its node was updated, if it was. A short recovery does not end a long
// trouble, unless the update came in it: that is how a release follows a rollback.
func (p Pod) Onset(updated time.Time) time.Time {
	if at := seconds(updated); p.earlierOnset != 0 && (at > p.onset || at+uint32(p.respite) < p.onset) {
		return time.Unix(int64(p.earlierOnset), 0)
	}
	return time.Unix(int64(p.onset), 0)
}

const (
	// relapsing is how many relapses make one run of trouble. What follows a bad moment at the daemon's restart may have another cause.
	relapsing = 2
	// relapseWithin is how long a pod must be Ready for its next trouble to be a new one.
	relapseWithin = 2 * time.Minute
	// betweenRelapses is how long a pod that keeps relapsing must be Ready before it no longer suffers.
	betweenRelapses = 30 * time.Second
	// longTrouble is more than a pod suffers from the daemon's restart.
	longTrouble = time.Minute
	// reportDelay is how long a kubelet may take to report a change. A time outside that comes from a clock that is wrong.
	reportDelay = time.Minute
)

// RecoversAt returns when a pod that is Ready between relapses will no longer count as suffering; zero for one that is not Ready.
func (p Pod) RecoversAt() time.Time {
	if p.State != Ready {
		return time.Time{}
	}
	return time.Unix(int64(p.since), 0).Add(betweenRelapses)
}

func (p Pod) suffers() bool { return p.State != Ready || p.relapses == relapsing }

// follow adds what only the pod's earlier state can tell.
func (p *Pod) follow(before Pod, now time.Time) {
	p.earlierOnset, p.respite = before.earlierOnset, before.respite
	if (p.State == Ready) == (before.State == Ready) {
		if p.since, p.onset, p.relapses = before.since, before.onset, before.relapses; before.State == Unready {
			p.State = Unready
		}
		return
	}
	if reported := time.Unix(int64(p.since), 0); p.State > Unready || reported.After(now) || now.Sub(reported) > reportDelay {
		p.since = seconds(now)
	}
	switch wasReady := between(before.since, p.since); {
	case p.State == Ready && before.State == Unready:
		p.onset, p.relapses = before.onset, before.relapses
	case p.State == Ready:
	case before.onset != 0 && wasReady < relapseWithin:
		if p.State, p.onset, p.relapses = Unready, p.since, min(before.relapses+1, relapsing); p.relapses == relapsing {
			p.onset = before.onset
		} else if wasReady < betweenRelapses && between(before.onset, before.since) >= longTrouble {
			p.earlierOnset, p.respite = before.onset, uint8(max(wasReady, 0)/time.Second)
		}
	default:
		p.State, p.onset, p.relapses, p.earlierOnset, p.respite = Unready, p.since, 0, 0, 0
	}
}

func between(from, to uint32) time.Duration {
	return time.Duration(int64(to)-int64(from)) * time.Second
}
