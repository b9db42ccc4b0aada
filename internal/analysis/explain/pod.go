package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// quickStepLimit is how long a step that takes seconds may last before it is called a fault.
	quickStepLimit = 2 * time.Minute
	// slowStepLimit is the same for what may rightly be slow: pulling an image, or running an init container.
	slowStepLimit = 30 * time.Minute
)

// podReasons explains every pod on a node. Under surge it is the second that matters.
func (b *builder) podReasons(s *plan.NodeStatus) (reasons []Reason) {
	for _, pod := range s.Pods {
		if s.Node.Down() && !pod.Terminating {
			// Nobody has updated its status since the node went down.
			continue
		}
		for _, reason := range b.explainPod(s, pod) {
			if pod != s.Pod() {
				which := "another pod"
				if b.survey.History.Current.Runs(pod) && !s.Updated {
					which = "the new pod"
				}
				reason.Message, reason.groupKey = which+": "+reason.Message, which+reason.groupKey
			}
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

func (b *builder) explainPod(s *plan.NodeStatus, pod *cluster.Pod) (reasons []Reason) {
	object := b.cluster.podObject(pod)
	switch {
	case pod.Terminating:
		return []Reason{b.terminating(object, s.Node)}
	case s.Troubled(pod):
		for _, trouble := range cluster.Troubles(object) {
			if !trouble.From.After(b.cluster.now) {
				reasons = append(reasons, b.troubleReasons(object, trouble.At(b.cluster.now), s.Node)...)
			}
		}
		return reasons
	case s.Available(pod):
		return b.restartReasons(object, s.Name)
	case pod.Ready:
		return append(b.restartReasons(object, s.Name),
			Reason{Code: MinReady, Severity: Cause, Message: fmt.Sprintf("the pod is Ready, and must stay so for minReadySeconds (%s)", b.ds.MinReady)})
	case len(object.Spec.SchedulingGates) > 0:
		return []Reason{b.gated(object)}
	case !pod.Bound:
		return []Reason{b.overdue(Reason{
			Code: NotScheduled, Severity: Cause, Message: "the pod waits for scheduler " + cmp.Or(object.Spec.SchedulerName, corev1.DefaultSchedulerName),
			Fix: "if this lasts, check that this scheduler is running",
		}, object, "not scheduled")}
	default:
		return append(b.restartReasons(object, s.Name), b.starting(object))
	}
}

// overdue makes a reason a fault once the pod is older than quickStepLimit.
func (b *builder) overdue(reason Reason, pod *corev1.Pod, brief string) Reason {
	if b.olderThan(quickStepLimit, pod.CreationTimestamp.Time) {
		reason.Severity, reason.brief = Fault, brief
	}
	return reason
}

func (b *builder) terminating(pod *corev1.Pod, node *cluster.Node) Reason {
	reason := Reason{Code: PodTerminating, Severity: Cause, Message: "the pod is shutting down"}
	if b.cluster.now.Sub(pod.DeletionTimestamp.Time) <= quickStepLimit {
		return reason
	}
	reason.Severity, reason.brief, reason.groupKey = Fault, "stuck terminating", "overdue"
	reason.Message = "the pod should have gone at " + text.Clock(pod.DeletionTimestamp.Time)
	switch {
	case len(pod.Finalizers) > 0:
		reason.Message += ", but has the finalizers " + strings.Join(pod.Finalizers, ", ")
		reason.Fix = "check the controllers that own those finalizers"
	case node.Down():
		reason.Severity, reason.Message = Cause, reason.Message+", but only its node can confirm that"
	default:
		reason.Fix, reason.Command = "check the node's kubelet and container runtime", describe(pod)
	}
	return reason
}

func describe(pod *corev1.Pod) string {
	return kubectl("describe", "pod", "-n", pod.Namespace, pod.Name)
}

// setupFailures are the events by which alone a kubelet tells why a pod stays in ContainerCreating.
var setupFailures = []string{"FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady"}

// starting tells how far a bound pod that shows no trouble has come.
func (b *builder) starting(pod *corev1.Pod) Reason {
	for _, status := range cluster.ContainerStatuses(pod) {
		if status.State.Running != nil && !status.Ready {
			return b.notReadyYet(pod, status.Name, status.State.Running.StartedAt.Time)
		}
	}
	// After a reboot the phase stays Running while the kubelet sets the pod up again.
	interrupted := slices.ContainsFunc(cluster.ContainerStatuses(pod), func(s corev1.ContainerStatus) bool { return cluster.EndedByNode(s.State.Terminated) })
	if pod.Status.Phase == corev1.PodRunning && !interrupted {
		return b.awaitingReadiness(pod)
	}
	return b.settingUp(pod)
}

func (b *builder) notReadyYet(pod *corev1.Pod, container string, since time.Time) Reason {
	// An init container must end before the others start, unless it is a sidecar.
	mustEnd := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container && c.RestartPolicy == nil })
	if mustEnd && b.olderThan(slowStepLimit, since) {
		return Reason{
			Code: SetupFailing, Severity: Fault, brief: "stuck initializing", blame: unknown, groupKey: container,
			Message: "init container " + container + " has been running since " + text.Clock(since),
			Fix:     "read in its log what it waits for", Command: logs(pod, container),
		}
	}
	return Reason{
		Code: PodStarting, Severity: Cause, groupKey: container,
		Message: b.quoting("container "+container+" has started and is not ready yet", b.probeFailure(pod, container, "")),
	}
}

func (b *builder) awaitingReadiness(pod *corev1.Pod) Reason {
	for _, gate := range pod.Spec.ReadinessGates {
		if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}) {
			return b.overdue(Reason{
				Code: ReadinessGate, Severity: Cause, groupKey: string(gate.ConditionType),
				Message: fmt.Sprintf("readiness gate %s is not True", gate.ConditionType), Fix: "check the controller that sets that condition",
			}, pod, "readiness gate")
		}
	}
	return Reason{Code: PodStarting, Severity: Cause, groupKey: "running", Message: "the pod is running and is not Ready yet"}
}

func (b *builder) settingUp(pod *corev1.Pod) Reason {
	event := b.cluster.latestWarning("Pod", pod.Namespace, pod.Name, func(e *corev1.Event) bool { return slices.Contains(setupFailures, e.Reason) })
	switch since := lastChange(pod); {
	case event != nil:
		reason := Reason{
			Code: SetupFailing, Severity: Cause, groupKey: event.Reason, Message: b.quoting("the kubelet cannot set the pod up", event.Message),
			Fix: "supply what the message names; the kubelet tries again by itself", Command: describe(pod),
		}
		if !containsAny(event.Message, `configmap "`, `secret "`) {
			reason.blame = unknown
		}
		return b.overdue(reason, pod, "cannot be set up")
	case b.olderThan(slowStepLimit, since):
		return Reason{
			Code: SetupFailing, Severity: Fault, brief: "stuck creating", blame: unknown, Message: "the pod's containers have been waiting to start since " + text.Clock(since),
			Fix: "check the pod's volumes and image pull, and the node's kubelet", Command: describe(pod),
		}
	default:
		return Reason{Code: PodStarting, Severity: Cause, Message: "the pod's containers are being created"}
	}
}

func (b *builder) olderThan(limit time.Duration, since time.Time) bool {
	return !since.IsZero() && b.cluster.now.Sub(since) > limit
}

// lastChange is when a pod last changed. After its node's reboot, that is long after its creation.
func lastChange(pod *corev1.Pod) time.Time {
	last := pod.CreationTimestamp.Time
	for _, condition := range pod.Status.Conditions {
		if condition.LastTransitionTime.After(last) {
			last = condition.LastTransitionTime.Time
		}
	}
	return last
}

// probeFailure returns the latest failure of one of a container's probes, whose kind starts with prefix.
func (b *builder) probeFailure(pod *corev1.Pod, container, prefix string) string {
	event := b.cluster.latestWarning("Pod", pod.Namespace, pod.Name, func(e *corev1.Event) bool {
		path := e.InvolvedObject.FieldPath
		return e.Reason == "Unhealthy" && strings.HasPrefix(e.Message, prefix) && (path == "" || strings.HasSuffix(path, "{"+container+"}"))
	})
	if event == nil {
		return ""
	}
	return event.Message
}
