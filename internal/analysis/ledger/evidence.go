package ledger

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// Pod is a DaemonSet's pod, with what it shows of its end. It holds nothing of the pod's spec, nor what its containers
// wrote, so no record can.
type Pod struct {
	*cluster.Pod

	DaemonSet string
	// born is the resource version at which the pod was first seen.
	born string
	end  end
}

type end struct {
	// requested and version are the time and the resource version of a terminating pod's deletion.
	requested time.Time
	version   string
	// disruption is the reason of the DisruptionTarget condition.
	disruption, message string
	// claimed is what a rollcall command said that it was about to delete the pod for.
	claimed plan.Cause
	// exit tells how a failed pod's container ended.
	exit string
}

// NewPod returns nil unless a DaemonSet controls the pod. Reduced is the same pod.
func NewPod(pod *corev1.Pod, reduced *cluster.Pod) *Pod {
	if !cluster.IsDaemon(pod) {
		return nil
	}
	// The server does not check an owner's name, and one huge record would block its namespace's page.
	owner := metav1.GetControllerOfNoCopy(pod).Name
	if len(owner) > validation.DNS1123SubdomainMaxLength {
		owner = strings.ToValidUTF8(strings.Clone(owner[:validation.DNS1123SubdomainMaxLength]), "")
	}
	p := &Pod{Pod: reduced, DaemonSet: owner, born: pod.ResourceVersion}
	if deadline := pod.DeletionTimestamp; deadline != nil {
		p.end.requested = deadline.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
		p.end.version = pod.ResourceVersion
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue {
			p.end.disruption, p.end.message = c.Reason, c.Message
		}
	}
	if claim, ok := pod.Annotations[cluster.DeletionCauseAnnotation]; ok {
		p.end.claimed = claimedCause(claim, p.end.requested)
	}
	if pod.Status.Phase == corev1.PodFailed {
		p.end.exit = lastExit(&pod.Status)
	}
	return p
}

// dated reports whether the pod was seen terminating. One that just vanished may have gone at any time before.
func (p *Pod) dated() bool { return p.end.version != "" }

// blankRecord names the pod, and says nothing of a deletion.
func (p *Pod) blankRecord() v1alpha1.Deletion {
	return v1alpha1.Deletion{DaemonSet: p.DaemonSet, Pod: p.Name, PodUID: p.UID, PodCreated: stamp(p.Created), Node: p.Node, Revision: p.Hash()}
}

// lastExit leaves out the termination message, in which a container may have put anything.
func lastExit(status *corev1.PodStatus) string {
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		for _, exit := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
			if exit == nil || exit.ExitCode == 0 {
				continue
			}
			text := fmt.Sprintf("container %s exited with code %d", container.Name, exit.ExitCode)
			if exit.Reason != "" && exit.Reason != "Error" {
				text += " (" + exit.Reason + ")"
			}
			return text
		}
	}
	return ""
}

// Sighting is a deletion as the pods show it.
type Sighting struct {
	// Pod is the pod as it last was before the deletion, as far as that is known.
	Pod  *Pod
	Time time.Time
	// Peers are the DaemonSet's other pods on the node at that time, and Successor is the next one there, if any.
	Peers     []*cluster.Pod
	Successor *cluster.Pod
	// Unwatched is set if this process was not watching at the time, so that the scene may have changed since.
	Unwatched bool
	// Unattended is set if, moreover, no DaemonSet controller is known to have been at work.
	Unattended bool
	// Outlived is set if the DaemonSet is known to have been there still.
	Outlived bool
	// Missed is set if the pod's state at the time is not known.
	Missed bool
}

// ClusterState is the cluster around a deletion.
type ClusterState struct {
	// DaemonSet, Policy and Node are nil if there is none.
	DaemonSet *cluster.DaemonSet
	Policy    *v1alpha1.DaemonSetPolicy
	Node      *cluster.Node
	// Former are the states that the node had just left, the latest first.
	Former    []FormerNode
	Revisions []*Revision
	// Stock is set if the stock controller is at work.
	Stock bool
	// Unavailable and Desired count the DaemonSet's nodes just before the deletion; zero if that is not known.
	Unavailable, Desired int
	// Unlisted is set if nodes or DaemonSets have not been listed, so that their absence means nothing.
	Unlisted bool
	// Version is how far the watch of DaemonSets has come; empty if the scene is not from a watch.
	Version string
}

// FormerNode is a state that a node has left.
type FormerNode struct {
	Node *cluster.Node
	// Until is the resource version of the change, if that is known.
	Until string
}

// Revision is one of a DaemonSet's stored revisions.
type Revision struct {
	Hash   string
	Number int64
	// Version is the resource version at which it got its number.
	Version string
	// Spec returns nil if the template cannot be read.
	Spec func() *corev1.PodSpec
}

// NewRevision wraps a stored revision. Its template is decoded only if a deduction needs it.
func NewRevision(stored *revision.Stored) *Revision {
	return &Revision{Hash: stored.Hash(), Number: stored.Number, Version: stored.ResourceVersion, Spec: sync.OnceValue(func() *corev1.PodSpec {
		template, err := stored.Template()
		if err != nil {
			return nil
		}
		return &template.Typed.Spec
	})}
}
