package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/text"
)

// What marks a helper pod.
const (
	// HelperLabel holds the pod's Purpose.
	HelperLabel = "rollcall.dev/helper"
	// HelperForAnnotation holds the name of the DaemonSet and the hash of the revision, with a slash between them.
	HelperForAnnotation = "rollcall.dev/helper-for"
	// HelperRollLabel is on the helper pods of `rollcall roll`.
	HelperRollLabel = "rollcall.dev/helper-of-roll"
	// HelperContainer begins the names of the pod's own containers. Admission may add others.
	HelperContainer = "image-"
	// HelperOwnerKind is the kind of its controller, which the garbage collector deletes with the DaemonSet. A pod that has a
	// controller is adopted by no other, and holds up no drain.
	HelperOwnerKind = "ControllerRevision"
)

// Purpose is what a helper pod is for.
type Purpose string

// The values of Purpose.
const (
	// PrePull has a node pull a revision's images.
	PrePull Purpose = "pre-pull"
	// Trial shows whether a new pod gets a sandbox beside the new daemon, and Control whether it does on a node without that.
	Trial   Purpose = "trial"
	Control Purpose = "control"
)

// HelperStage is how far a helper pod has come.
type HelperStage uint8

// The values of HelperStage.
const (
	// Unseen pods have no status from their kubelet yet.
	Unseen HelperStage = iota
	// Accepted pods have no sandbox yet, as far as their status shows. An older kubelet reports one only when its pulls have ended.
	Accepted
	// Sandboxed pods have a sandbox, and lack an image.
	Sandboxed
	// Pulled pods have every image.
	Pulled
)

// Helper is a short-lived pod of rollcall's own, which has a revision's images and runs no program.
type Helper struct {
	Namespace, Name string
	UID             types.UID
	DaemonSet, Hash string
	Purpose         Purpose
	Node            string
	OfRoll          bool
	Created         time.Time

	Stage HelperStage
	// PullError is set while the kubelet reports that it cannot pull an image.
	PullError *PullError
	// Ended says why the pod will come no further; empty while it may. Expired is set if that is its activeDeadlineSeconds.
	Ended       string
	Expired     bool
	Terminating bool
}

// PullError is an image that a node cannot pull.
type PullError struct {
	Image, Message string
	// Invalid is set if the name is no image's, so that trying again cannot help.
	Invalid bool
}

// IsHelper reports whether a pod is a helper pod.
func IsHelper(pod *corev1.Pod) bool {
	if pod.Labels[HelperLabel] == "" {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == HelperOwnerKind
}

// NewHelper reduces a pod, which may be a lean or a trimmed one. It returns nil for any but a helper pod.
func NewHelper(pod *corev1.Pod) *Helper {
	if !IsHelper(pod) {
		return nil
	}
	h := &Helper{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Purpose: Purpose(pod.Labels[HelperLabel]), Node: pod.Spec.NodeName,
		OfRoll: pod.Labels[HelperRollLabel] != "", Created: pod.CreationTimestamp.Time, Terminating: pod.DeletionTimestamp != nil,
	}
	h.DaemonSet, h.Hash, _ = strings.Cut(pod.Annotations[HelperForAnnotation], "/")
	if finished(pod.Status.Phase) {
		h.Ended, h.Expired = plain(cmp.Or(pod.Status.Message, pod.Status.Reason, "the pod failed")), pod.Status.Reason == "DeadlineExceeded"
	}
	own, pulled, sandbox := 0, 0, condition(pod, corev1.PodReadyToStartContainers)
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		if !strings.HasPrefix(status.Name, HelperContainer) {
			continue
		}
		own++
		if hasImage(status) {
			pulled++
		} else if waiting := status.State.Waiting; waiting != nil && slices.Contains(pullReasons, waiting.Reason) && h.PullError == nil {
			h.PullError = &PullError{Image: plain(status.Image), Message: plain(cmp.Or(waiting.Message, waiting.Reason)), Invalid: waiting.Reason == "InvalidImageName"}
		}
	}
	switch {
	case own > 0 && pulled == own:
		h.Stage = Pulled
	case pulled > 0 || h.PullError != nil || (sandbox != nil && sandbox.Status == corev1.ConditionTrue):
		h.Stage = Sandboxed
	case own > 0:
		h.Stage = Accepted
	}
	return h
}

// hasImage reports whether the kubelet has got past a container's pull. Only a container that the runtime has created has an imageID:
// under CRI-O one with no program is not, nor under any runtime one that runAsNonRoot forbids.
func hasImage(status *corev1.ContainerStatus) bool {
	if waiting := status.State.Waiting; waiting != nil && status.ImageID == "" {
		return waiting.Reason == "CreateContainerError" || waiting.Reason == "CreateContainerConfigError" || waiting.Reason == "RunContainerError"
	}
	return status.ImageID != "" || status.State.Running != nil || (status.State.Terminated != nil && !EndedByNode(status.State.Terminated))
}

// plain makes what a registry or a kubelet wrote fit for a message, in which backticks mark a command.
func plain(message string) string { return strings.ReplaceAll(text.Truncate(message, 500), "`", "'") }
