package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/redact"
)

// TroubleKind is a way in which a pod fails to run.
type TroubleKind string

// The values of TroubleKind.
const (
	Unschedulable   TroubleKind = "Unschedulable"
	ImagePull       TroubleKind = "ImagePull"
	CrashLoop       TroubleKind = "CrashLoop"
	ContainerConfig TroubleKind = "ContainerConfig"
	ProbeFailing    TroubleKind = "ProbeFailing"
	Evicted         TroubleKind = "Evicted"
	PodFailed       TroubleKind = "PodFailed"
	PodSucceeded    TroubleKind = "PodSucceeded"
)

// Trouble is one reason why a pod is not Ready.
type Trouble struct {
	Kind TroubleKind
	// Container is empty for trouble of the whole pod.
	Container string
	// Detail comes from the pod's status. Pass it through text.Safe before printing it.
	Detail string
	// RuntimeError is the container runtime's message, which may quote a secret. Detail has it without quotations.
	RuntimeError string
	// From is when this starts to count as trouble: before it, a container may still be starting.
	From time.Time
	// restarted is when the current run began, for a CrashLoop whose container is running.
	restarted time.Time
	// clean is set for a CrashLoop whose container exits with 0.
	clean bool
}

// steadyRun is how long a container must run for the kubelet to forget its earlier crashes.
const steadyRun = 10 * time.Minute

// At returns what the trouble has become by now, if the pod's status has not changed: a container that has stopped
// crashing, and is still not ready, fails its probe.
func (t Trouble) At(now time.Time) Trouble {
	if !t.restarted.IsZero() && now.Sub(t.restarted) > steadyRun {
		return Trouble{Kind: ProbeFailing, Container: t.Container}
	}
	return t
}

// String describes the trouble in a phrase.
func (t Trouble) String() string {
	var phrase string
	switch t.Kind {
	case Unschedulable:
		phrase = "the pod cannot be scheduled"
	case ImagePull:
		phrase = "container " + t.Container + " cannot pull its image"
	case CrashLoop:
		phrase = "container " + t.Container + " keeps crashing"
		if t.clean {
			phrase = "container " + t.Container + " keeps ending, and being restarted"
		}
	case ContainerConfig:
		phrase = "container " + t.Container + " cannot be created"
	case ProbeFailing:
		phrase = "container " + t.Container + " is running but not ready"
	case Evicted:
		phrase = "the pod was evicted"
	case PodFailed:
		phrase = "the pod failed"
	case PodSucceeded:
		phrase = "the pod ran to completion"
	}
	if t.Detail == "" {
		return phrase
	}
	return phrase + " (" + t.Detail + ")"
}

// Troubles returns every reason why a pod is not Ready, ordered by From.
func Troubles(pod *corev1.Pod) []Trouble {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return []Trouble{{Kind: PodSucceeded}}
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason == "Evicted":
		return []Trouble{{Kind: Evicted, Detail: pod.Status.Message}}
	case pod.Status.Phase == corev1.PodFailed:
		return []Trouble{{Kind: PodFailed, Detail: strings.TrimSpace(pod.Status.Reason + " " + pod.Status.Message)}}
	}
	if c := condition(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse && pod.Spec.NodeName == "" {
		return []Trouble{{Kind: Unschedulable, Detail: cmp.Or(c.Message, c.Reason)}}
	}
	if c := condition(pod, corev1.PodReady); c != nil && c.Status == corev1.ConditionTrue {
		return nil
	}
	var troubles []Trouble
	for _, status := range ContainerStatuses(pod) {
		if trouble, ok := containerTrouble(pod, &status); ok {
			trouble.Container = status.Name
			troubles = append(troubles, trouble)
		}
	}
	slices.SortStableFunc(troubles, func(a, b Trouble) int { return a.From.Compare(b.From) })
	return troubles
}

// pullReasons are those for which a container waits that cannot get its image.
var pullReasons = []string{
	"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed",
}

func containerTrouble(pod *corev1.Pod, status *corev1.ContainerStatus) (Trouble, bool) {
	switch state := status.State; {
	case status.Ready:
	case state.Waiting != nil:
		if slices.Contains(pullReasons, state.Waiting.Reason) {
			return Trouble{Kind: ImagePull, Detail: cmp.Or(status.Image, state.Waiting.Message)}, true
		}
		switch state.Waiting.Reason {
		case "CreateContainerError", "RunContainerError":
			return runtimeTrouble(cmp.Or(state.Waiting.Message, state.Waiting.Reason)), true
		case "CreateContainerConfigError", "PreCreateHookError", "PreStartHookError":
			return Trouble{Kind: ContainerConfig, Detail: cmp.Or(state.Waiting.Message, state.Waiting.Reason)}, true
		case "PostStartHookError":
			// The kubelet's message quotes the hook's command, which may hold a secret.
			return Trouble{Kind: ContainerConfig, Detail: "its postStart hook failed"}, true
		case "CrashLoopBackOff":
			return crash(status.LastTerminationState.Terminated), true
		}
	case EndedByNode(state.Terminated): // It waits to be started again.
	case state.Terminated != nil:
		// Between back-offs a crash loop shows as a terminated container. Only an init container may exit with 0.
		if state.Terminated.ExitCode != 0 || longRunning(pod, status.Name) != nil {
			return crash(state.Terminated), true
		}
	case state.Running != nil:
		return runningTrouble(pod, status)
	}
	return Trouble{}, false
}

func runningTrouble(pod *corev1.Pod, status *corev1.ContainerStatus) (Trouble, bool) {
	started := status.State.Running.StartedAt.Time
	ready := condition(pod, corev1.PodReady)
	wasReady := ready != nil && ready.LastTransitionTime.After(started)
	if last := status.LastTerminationState.Terminated; !wasReady && status.RestartCount > 1 && crashedEarly(last) {
		trouble := crash(last)
		trouble.restarted = started
		return trouble, true
	}
	container := longRunning(pod, status.Name)
	if container == nil || (status.Started != nil && !*status.Started) {
		return Trouble{}, false
	}
	if wasReady {
		// It has finished starting.
		return Trouble{Kind: ProbeFailing}, true
	}
	return Trouble{Kind: ProbeFailing, From: started.Add(probeFailureTime(container.ReadinessProbe))}, true
}

// crashedEarly reports whether a run ended as those of a crash loop do. The restart count cannot tell: it never resets.
func crashedEarly(exit *corev1.ContainerStateTerminated) bool {
	if exit == nil || EndedByNode(exit) {
		return false
	}
	// A program that could not be started has no start time, or that of 1970.
	return exit.StartedAt.Unix() <= 0 || exit.FinishedAt.Sub(exit.StartedAt.Time) <= steadyRun
}

// probeFailureTime is how long a probe takes to fail as often as its threshold, with Kubernetes' defaults for what is unset.
func probeFailureTime(probe *corev1.Probe) time.Duration {
	if probe == nil {
		probe = &corev1.Probe{}
	}
	seconds := int64(probe.InitialDelaySeconds) + int64(cmp.Or(probe.PeriodSeconds, 10))*int64(cmp.Or(probe.FailureThreshold, 3))
	return time.Duration(seconds) * time.Second
}

func runtimeTrouble(message string) Trouble {
	return Trouble{Kind: ContainerConfig, Detail: redact.Quotations(message), RuntimeError: message}
}

func crash(exit *corev1.ContainerStateTerminated) Trouble {
	if exit == nil {
		return Trouble{Kind: CrashLoop}
	}
	if exit.Reason == "StartError" {
		// The program never ran, so there is no log. Between back-offs this shows as RunContainerError.
		return runtimeTrouble(cmp.Or(exit.Message, exit.Reason))
	}
	return Trouble{Kind: CrashLoop, Detail: DescribeExit(exit), clean: exit.ExitCode == 0 && exit.Reason != "OOMKilled"}
}

// DescribeExit says how a container ended: "exit code 137, OOMKilled".
func DescribeExit(exit *corev1.ContainerStateTerminated) string {
	detail := fmt.Sprintf("exit code %d", exit.ExitCode)
	if exit.Reason != "" && exit.Reason != "Error" {
		detail += ", " + exit.Reason
	}
	return detail
}

// EndedByNode reports whether a container's termination, which may be nil, shows that the node ended it: the runtime
// found its process gone, as after a reboot, or the kubelet found the runtime's record of it gone.
//
// A container that is sent a signal when its node shuts down exits as it would for a failed liveness probe, so it does
// not count. Only its pod's reason or its node's boot ID tells those apart.
func EndedByNode(exit *corev1.ContainerStateTerminated) bool {
	return exit != nil && (exit.Reason == "Unknown" || exit.Reason == "ContainerStatusUnknown")
}

// longRunning returns the container or sidecar of that name, or nil for an init container that is meant to end.
func longRunning(pod *corev1.Pod, name string) *corev1.Container {
	for i := range pod.Spec.Containers {
		if c := &pod.Spec.Containers[i]; c.Name == name {
			return c
		}
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.Name == name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			return c
		}
	}
	return nil
}
