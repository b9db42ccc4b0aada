package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GenerationLabel holds the template generation that a pod was made from.
const GenerationLabel = "pod-template-generation"

// DeletionCauseAnnotation is put on a pod by a command that is about to delete it, for the deletion record.
const DeletionCauseAnnotation = "rollcall.dev/deletion-cause"

// Pod is a pod that a DaemonSet owns or could adopt.
type Pod struct {
	Meta

	// Node is the node that the pod is bound or pinned to; empty if it is neither.
	Node    string
	Bound   bool
	Created time.Time
	Phase   corev1.PodPhase
	Ready   bool
	// ReadySince is when the Ready condition last changed.
	ReadySince time.Time
	// Restarts is the sum over all containers.
	Restarts int32
	// Restarted describes them further; nil if there are none that still tell anything.
	Restarted *Restarted
	// EndedBy says whether it was the node that ended the pod.
	EndedBy Ending
	// Trouble is why the pod is not Ready; nil if it is, or is merely starting.
	Trouble *Trouble
	// Mark is what the guard reads, and UnknownCreator the value of CreatorAnnotation.
	Mark           Mark
	UnknownCreator string
}

// NewPod reduces a pod. It may be given one from UnmarshalLeanPod or snapshot.Trim, so a field that is newly read here
// must be kept by both; their tests fail otherwise.
func NewPod(pod *corev1.Pod) *Pod {
	p := &Pod{
		Meta:    NewMeta(&pod.ObjectMeta),
		Node:    TargetNode(pod),
		Bound:   pod.Spec.NodeName != "",
		Created: pod.CreationTimestamp.Time,
		Phase:   pod.Status.Phase,
	}
	if ready := condition(pod, corev1.PodReady); ready != nil {
		p.Ready = ready.Status == corev1.ConditionTrue
		p.ReadySince = onServerClock(pod, ready.LastTransitionTime.Time)
	}
	for _, status := range ContainerStatuses(pod) {
		p.Restarts += status.RestartCount
	}
	p.Restarted, p.EndedBy = restartsOf(pod), endingOf(pod)
	p.Mark, p.UnknownCreator = markOf(pod), pod.Annotations[CreatorAnnotation]
	if troubles := Troubles(pod); len(troubles) > 0 {
		p.Trouble = &troubles[0]
		p.Trouble.From = onServerClock(pod, p.Trouble.From)
	}
	return p
}

// onServerClock corrects a kubelet's timestamp when the node's clock is provably behind: no pod starts before it is
// created. Otherwise minReadySeconds would be over at once on such a node. A time after the creation stays as it is,
// since the clock may have been corrected by then.
func onServerClock(pod *corev1.Pod, at time.Time) time.Time {
	if start := pod.Status.StartTime; !at.IsZero() && at.Before(pod.CreationTimestamp.Time) && !start.IsZero() && start.Before(&pod.CreationTimestamp) {
		return at.Add(pod.CreationTimestamp.Sub(start.Time))
	}
	return at
}

// TargetNode returns the node that a pod is bound to, or else the one that its affinity pins it to.
func TargetNode(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName
	}
	for _, term := range RequiredTerms(&pod.Spec) {
		for _, field := range term.MatchFields {
			if field.Key != metav1.ObjectNameField || field.Operator != corev1.NodeSelectorOpIn {
				continue
			}
			if len(field.Values) != 1 {
				return ""
			}
			return field.Values[0]
		}
	}
	return ""
}

// RequiredTerms returns the terms of a pod's required node affinity.
func RequiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		return required.NodeSelectorTerms
	}
	return nil
}

// IsDaemon reports whether a DaemonSet controls the pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == Kind.Kind && owner.APIVersion == Kind.GroupVersion().String()
}

// IsClaimable reports whether a DaemonSet controls the pod or could adopt it.
func IsClaimable(pod *corev1.Pod) bool {
	return IsDaemon(pod) || metav1.GetControllerOfNoCopy(pod) == nil
}

// OccupiesNode reports whether the pod takes up room on a node: it is bound and not finished.
func OccupiesNode(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !finished(pod.Status.Phase)
}

// Hash returns the hash of the revision that the pod was made from.
func (p *Pod) Hash() string { return JoinHash(p.TemplateHash(), p.PinnedSet()) }

// Finished reports whether the pod has failed or succeeded, and so will never run again.
func (p *Pod) Finished() bool { return finished(p.Phase) }

// Live reports whether the pod is running or may yet run.
func (p *Pod) Live() bool { return !p.Terminating && !p.Finished() }

// Unschedulable reports whether the scheduler has found no room for the pod, which may be nil.
func (p *Pod) Unschedulable() bool {
	return p != nil && p.Trouble != nil && p.Trouble.Kind == Unschedulable
}

// AvailableAt returns when the pod will have been Ready for minReady; ok is false if it is not Ready, or since an unknown time.
func (p *Pod) AvailableAt(minReady time.Duration) (at time.Time, ok bool) {
	if minReady == 0 {
		return time.Time{}, p.Ready
	}
	return p.ReadySince.Add(minReady), p.Ready && !p.ReadySince.IsZero()
}

// ComparePods orders the pods of one node so that the one to keep comes first: bound pods, then the oldest.
// Creation times are whole seconds, so a tie goes to the pod that has been Ready the longest, and then to the name.
func ComparePods(a, b *Pod) int {
	if a.Bound != b.Bound {
		if a.Bound {
			return -1
		}
		return 1
	}
	return cmp.Or(a.Created.Compare(b.Created), compareReadiness(a, b), cmp.Compare(a.Name, b.Name))
}

func compareReadiness(a, b *Pod) int {
	switch {
	case a.Ready && b.Ready:
		return a.ReadySince.Compare(b.ReadySince)
	case a.Ready:
		return -1
	case b.Ready:
		return 1
	default:
		return 0
	}
}

func finished(phase corev1.PodPhase) bool {
	return phase == corev1.PodFailed || phase == corev1.PodSucceeded
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// ContainerStatuses returns the init containers' statuses, then the other containers'. The caller must not change them.
func ContainerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	if len(pod.Status.InitContainerStatuses) == 0 {
		return pod.Status.ContainerStatuses
	}
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}
