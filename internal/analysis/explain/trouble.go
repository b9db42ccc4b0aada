package explain

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range cluster.ContainerStatuses(pod) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// troubleReasons adds the evidence and the fix to one of a pod's troubles.
func (b *builder) troubleReasons(pod *corev1.Pod, trouble cluster.Trouble, node string) []Reason {
	reason := Reason{Code: Code(trouble.Kind), Severity: Fault, Message: trouble.String(), groupKey: trouble.Container}
	bare := cluster.Trouble{Kind: trouble.Kind, Container: trouble.Container}.String()
	status := containerStatus(pod, trouble.Container)
	logs := []string{"logs", "-n", pod.Namespace, pod.Name, "-c", trouble.Container}
	switch trouble.Kind {
	case cluster.Unschedulable:
		return b.unschedulable(pod, trouble, node)
	case cluster.ImagePull:
		reason.brief, reason.Fix = "image pull", "check the image's name and tag, the pull secrets, and that the node reaches the registry"
		if status.State.Waiting.Reason == "SignatureValidationFailed" {
			reason.Fix = "check the image's signature against the policy of the node's container runtime"
		}
		// While it backs off, only an event still has the registry's answer.
		event := b.cluster.latestWarning("Pod", pod.Namespace, pod.Name, func(e *corev1.Event) bool {
			return strings.HasPrefix(e.Message, fmt.Sprintf("Failed to pull image %q: ", status.Image))
		})
		if event != nil {
			_, quote, _ := strings.Cut(event.Message, `": `)
			reason.Message = b.quoting(reason.Message, quote)
		} else if quote := status.State.Waiting.Message; quote != trouble.Detail && quote != fmt.Sprintf("Back-off pulling image %q", status.Image) {
			reason.Message = b.quoting(reason.Message, quote)
		}
	case cluster.CrashLoop:
		reason.brief, reason.groupKey, reason.Fix = "crash loop", trouble.String(), "read the log of its last run"
		if status.State.Terminated == nil {
			logs = append(logs, "--previous")
		}
		reason.Command = kubectl(logs...)
		exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
		reason.Message = b.quoting(reason.Message, cmp.Or(exit.Message, b.probeFailure(pod, trouble.Container, "Liveness"), b.probeFailure(pod, trouble.Container, "Startup")))
		if exit.Reason == "OOMKilled" {
			reason.brief, reason.Fix, reason.Command = "out of memory", "raise the container's memory limit, or find what uses the memory", ""
		}
	case cluster.ContainerConfig:
		reason.brief, reason.Message = "bad container config", b.quoting(bare, cmp.Or(trouble.RuntimeError, trouble.Detail))
		reason.Fix = "supply or correct what the message names; the kubelet tries again by itself"
	case cluster.ProbeFailing:
		reason.brief, reason.Message = "probe failing", b.quoting(bare, b.probeFailure(pod, trouble.Container, "Readiness"))
		reason.Fix, reason.Command = "check the readiness probe against the container's log", kubectl(logs...)
	case cluster.Evicted:
		reason.brief, reason.Message = "evicted", b.quoting(bare, trouble.Detail)
		reason.Fix = "relieve the node, or give the pod priorityClassName system-node-critical; it is replaced after a back-off"
	case cluster.PodFailed:
		reason.brief, reason.Message = "pod failed", b.quoting(bare, trouble.Detail)
		reason.Fix, reason.Command = "see why; the pod is replaced after a back-off", describe(pod)
		if pod.Status.Reason == "Terminated" || pod.Status.Reason == "NodeShutdown" {
			reason.brief, reason.Fix, reason.Command = "node shut down", "nothing: a new pod runs once the node is back", ""
		}
	case cluster.PodSucceeded:
		reason.brief, reason.Fix = "pod ended", "nothing, if the node was shut down: the pod is replaced"
	}
	return []Reason{reason}
}

// unschedulable gives the values behind the scheduler's verdict, and its own words where those may not be all.
func (b *builder) unschedulable(pod *corev1.Pod, trouble cluster.Trouble, node string) []Reason {
	demand := capacity.NewDemand(&pod.Spec)
	// An extended resource may come from a device class that could not be seen. If it is lacking, the scheduler names it.
	maps.DeleteFunc(demand.Requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return strings.Contains(string(name), "/") && strings.Contains(trouble.Detail, "nodes are available") && !strings.Contains(trouble.Detail, string(name))
	})
	reasons := b.shortageReasons(demand, node)
	if len(reasons) > 0 && !b.cluster.unseen.Has(snapshot.OtherPods, "") && len(pod.Spec.SchedulingGates) == 0 {
		return reasons
	}
	quote, _, _ := strings.Cut(trouble.Detail, " preemption: ")
	quote = strings.TrimSuffix(quote, " no new claims to deallocate,")
	return append(reasons, Reason{
		Code: Code(trouble.Kind), Severity: Fault, brief: "unschedulable", Message: b.quoting("the pod cannot be scheduled", quote),
		Fix: "remove what the scheduler names; it tries again by itself", Command: describe(pod),
	})
}

const surgeFix = "set maxSurge to 0 and use maxUnavailable, or give up the host port"

func (b *builder) shortageReasons(demand capacity.Demand, node string) (reasons []Reason) {
	for _, shortage := range b.cluster.capacity.Shortages(demand, node, nil) {
		reason := Reason{Code: InsufficientResource, Severity: Fault, Message: shortage.String(), groupKey: string(shortage.Resource)}
		switch {
		case shortage.Holder != nil && b.ds.Strategy.Surge && b.owns(shortage.Holder):
			reason.Code, reason.brief, reason.groupKey, reason.Fix = HostPortWithSurge, "hostPort with surge", shortage.Port.String(), surgeFix
			reason.Message = fmt.Sprintf("host port %s is held by the old pod, which maxSurge keeps until the new one is available", shortage.Port)
		case shortage.Holder != nil:
			reason.Code, reason.brief, reason.groupKey = HostPortInUse, "host port in use", shortage.Port.String()
			reason.Fix = "move that pod off the node, or give one of the two another port"
		case shortage.Resource == corev1.ResourcePods:
			reason.brief, reason.Fix = "too many pods", "move a pod off the node, or give the daemon a priorityClassName that preempts one"
		case shortage.Allocatable.IsZero():
			reason.brief, reason.groupKey = "no "+string(shortage.Resource), reason.groupKey+" none"
			reason.Fix = "select only nodes that have it, or check the device plugin on this one"
		default:
			reason.brief = "not enough " + string(shortage.Resource)
			reason.Fix = "lower the request, move pods off the node, or give the daemon a priorityClassName that preempts them"
		}
		reasons = append(reasons, reason)
	}
	return reasons
}
