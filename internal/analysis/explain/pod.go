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

// patience is how long a step that takes seconds may last before it is called a fault.
const patience = 2 * time.Minute

// setupPatience is the same for what may rightly be slow: pulling an image, or running an init container.
const setupPatience = 30 * time.Minute

// podReasons explains every pod on a node. Under surge it is the second that matters.
func (q *inquiry) podReasons(s *plan.NodeStatus) (reasons []Reason) {
	for _, pod := range s.Pods {
		if s.Node.Down() && !pod.Terminating {
			// Nobody has updated its status since the node went down.
			continue
		}
		for _, reason := range q.explainPod(s, pod) {
			if pod != s.Pod() {
				which := "another pod"
				if q.survey.History.Current.Runs(pod) && !s.Updated {
					which = "the new pod"
				}
				reason.Message, reason.topic = which+": "+reason.Message, which+reason.topic
			}
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

func (q *inquiry) explainPod(s *plan.NodeStatus, pod *cluster.Pod) (reasons []Reason) {
	whole := q.whole(pod)
	switch {
	case pod.Terminating:
		return []Reason{q.terminating(whole, s.Node)}
	case s.Troubled(pod):
		for _, trouble := range cluster.Troubles(whole) {
			if !trouble.From.After(q.now) {
				reasons = append(reasons, q.troubleReasons(whole, trouble, s.Name)...)
			}
		}
		return reasons
	case s.Available(pod):
		return nil
	case pod.Ready:
		return []Reason{{Code: MinReady, Severity: Cause, Message: fmt.Sprintf("the pod is Ready, and must stay so for minReadySeconds (%s)", q.ds.MinReady)}}
	case !pod.Bound:
		return []Reason{q.overdue(unscheduled(whole), pod, "not scheduled")}
	default:
		return []Reason{q.starting(whole, pod)}
	}
}

func (q *inquiry) overdue(reason Reason, pod *cluster.Pod, brief string) Reason {
	if !pod.Created.IsZero() && q.now.Sub(pod.Created) > patience {
		reason.Severity, reason.brief = Fault, brief
	}
	return reason
}

func (q *inquiry) terminating(pod *corev1.Pod, node *cluster.Node) Reason {
	reason := Reason{Code: PodTerminating, Severity: Cause, Message: "the pod is shutting down"}
	if q.now.Sub(pod.DeletionTimestamp.Time) <= patience {
		return reason
	}
	reason.Severity, reason.brief, reason.topic = Fault, "stuck terminating", "overdue"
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

func unscheduled(pod *corev1.Pod) Reason {
	return Reason{
		Code: NotScheduled, Severity: Cause,
		Message: "the pod waits for scheduler " + cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName),
		Fix:     "if this lasts, check that this scheduler is running",
	}
}

// setupFailures are the events by which alone a kubelet tells why a pod stays in ContainerCreating.
var setupFailures = []string{"FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady"}

// starting tells how far a bound pod that shows no trouble has come.
func (q *inquiry) starting(whole *corev1.Pod, pod *cluster.Pod) Reason {
	for _, status := range cluster.ContainerStatuses(whole) {
		if status.State.Running != nil && !status.Ready {
			return q.warmingUp(whole, status.Name, status.State.Running.StartedAt.Time)
		}
	}
	if pod.Phase == corev1.PodRunning {
		return q.awaitingReadiness(whole, pod)
	}
	return q.settingUp(whole, pod)
}

func (q *inquiry) warmingUp(pod *corev1.Pod, container string, since time.Time) Reason {
	if isPlainInit(pod, container) && q.stuckSince(since) {
		return Reason{
			Code: SetupFailing, Severity: Fault, brief: "stuck initializing", topic: container,
			Message: "init container " + container + " has been running since " + text.Clock(since),
			Fix:     "read in its log what it waits for", Command: kubectl("logs", "-n", pod.Namespace, pod.Name, "-c", container),
		}
	}
	return Reason{
		Code: PodStarting, Severity: Cause, topic: container,
		Message: quoting("container "+container+" has started and is not ready yet", q.probeSaid(pod, container, "")),
	}
}

func (q *inquiry) awaitingReadiness(whole *corev1.Pod, pod *cluster.Pod) Reason {
	for _, gate := range whole.Spec.ReadinessGates {
		if !slices.ContainsFunc(whole.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}) {
			return q.overdue(Reason{
				Code: ReadinessGate, Severity: Cause, topic: string(gate.ConditionType),
				Message: fmt.Sprintf("readiness gate %s is not True", gate.ConditionType), Fix: "check the controller that sets that condition",
			}, pod, "readiness gate")
		}
	}
	return Reason{Code: PodStarting, Severity: Cause, topic: "running", Message: "the pod is running and is not Ready yet"}
}

func (q *inquiry) settingUp(whole *corev1.Pod, pod *cluster.Pod) Reason {
	event := q.latestWarning(subject{"Pod", pod.Namespace, pod.Name}, func(e *corev1.Event) bool { return slices.Contains(setupFailures, e.Reason) })
	switch since := lastStep(whole); {
	case event != nil:
		return q.overdue(Reason{
			Code: SetupFailing, Severity: Cause, topic: event.Reason, Message: quoting("the kubelet cannot set the pod up", event.Message),
			Fix: "supply what the message names; the kubelet tries again by itself", Command: describe(whole),
		}, pod, "cannot be set up")
	case q.stuckSince(since):
		return Reason{
			Code: SetupFailing, Severity: Fault, brief: "stuck creating", Message: "the pod's containers have been waiting to start since " + text.Clock(since),
			Fix: "check the pod's volumes and image pull, and the node's kubelet", Command: describe(whole),
		}
	default:
		return Reason{Code: PodStarting, Severity: Cause, Message: "the pod's containers are being created"}
	}
}

// isPlainInit reports whether a container is meant to end before the others start. A sidecar is not.
func isPlainInit(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name && c.RestartPolicy == nil })
}

func (q *inquiry) stuckSince(since time.Time) bool {
	return !since.IsZero() && q.now.Sub(since) > setupPatience
}

// lastStep is when a pod last changed. After its node's reboot, that is long after its creation.
func lastStep(pod *corev1.Pod) time.Time {
	last := pod.CreationTimestamp.Time
	for _, condition := range pod.Status.Conditions {
		if condition.LastTransitionTime.After(last) {
			last = condition.LastTransitionTime.Time
		}
	}
	return last
}

// probeSaid returns the latest failure of one of a container's probes, whose kind starts with prefix.
func (q *inquiry) probeSaid(pod *corev1.Pod, container, prefix string) string {
	event := q.latestWarning(subject{"Pod", pod.Namespace, pod.Name}, func(e *corev1.Event) bool {
		path := e.InvolvedObject.FieldPath
		return e.Reason == "Unhealthy" && strings.HasPrefix(e.Message, prefix) && (path == "" || strings.HasSuffix(path, "{"+container+"}"))
	})
	if event == nil {
		return ""
	}
	return event.Message
}
