package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Pod is a DaemonSet's pod, with what it shows of its deletion. It holds nothing of the pod's spec, nor what its
// containers wrote, so no record can.
type Pod struct {
	*cluster.Pod

	DaemonSet string
	// firstSeen is the resource version at which the pod was first seen.
	firstSeen string
	// deleted is when a terminating pod's deletion was requested.
	deleted time.Time
	// disruption is the reason of the DisruptionTarget condition.
	disruption, disruptionMessage string
	// claimed is the cause for which a rollcall command said that it was about to delete the pod.
	claimed work.Cause
	// exit says how a failed pod's container ended.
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
	p := &Pod{Pod: reduced, DaemonSet: owner, firstSeen: pod.ResourceVersion}
	if deadline := pod.DeletionTimestamp; deadline != nil {
		p.deleted = deadline.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue {
			p.disruption, p.disruptionMessage = c.Reason, c.Message
		}
	}
	if claim, ok := pod.Annotations[cluster.DeletionCauseAnnotation]; ok {
		p.claimed = claimedCause(claim, p.deleted)
	}
	if pod.Status.Phase == corev1.PodFailed {
		p.exit = lastExit(&pod.Status)
	}
	return p
}

// blankRecord names the pod, and says nothing of a deletion.
func (p *Pod) blankRecord() v1alpha1.Deletion {
	return v1alpha1.Deletion{DaemonSet: p.DaemonSet, Pod: p.Name, PodUID: p.UID, PodCreated: storedTime(p.Created), Node: p.Node, Revision: p.Hash()}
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
