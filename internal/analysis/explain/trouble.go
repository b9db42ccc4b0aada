package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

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

func containsAny(message string, phrases ...string) bool {
	lower := strings.ToLower(message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
}

// troubleReasons adds the evidence and the fix to one of a pod's troubles.
func (b *builder) troubleReasons(pod *corev1.Pod, trouble cluster.Trouble, node *cluster.Node) []Reason {
	reason := Reason{Code: Code(trouble.Kind), Severity: Fault, Message: trouble.String(), groupKey: trouble.Container}
	bare := cluster.Trouble{Kind: trouble.Kind, Container: trouble.Container}.String()
	switch trouble.Kind {
	case cluster.Unschedulable:
		return b.unschedulable(pod, trouble, node)
	case cluster.ImagePull:
		b.explainPull(&reason, pod, trouble)
	case cluster.CrashLoop:
		reason.brief, reason.groupKey = "crash loop", trouble.String()
		b.explainExit(&reason, pod, trouble.Container)
	case cluster.ContainerConfig:
		reason.brief, reason.Message = "bad container config", b.quoting(bare, cmp.Or(trouble.RuntimeError, trouble.Detail))
		reason.Fix = "supply or correct what the message names; the kubelet tries again by itself"
		if trouble.RuntimeError != "" {
			reason.blame = unknown
		}
	case cluster.ProbeFailing:
		reason.brief, reason.blame, reason.Message = "probe failing", unknown, b.quoting(bare, b.probeFailure(pod, trouble.Container, "Readiness"))
		reason.Fix, reason.Command = "check the readiness probe against the container's log", logs(pod, trouble.Container)
	case cluster.Evicted:
		reason.brief, reason.Message = "evicted", b.quoting(bare, trouble.Detail)
		reason.Fix = b.evictionFix(trouble.Detail) + "; the pod is replaced after a back-off"
	case cluster.PodFailed:
		reason.brief, reason.blame, reason.Message = "pod failed", unknown, b.quoting(bare, trouble.Detail)
		reason.Fix, reason.Command = "see why; the pod is replaced after a back-off", describe(pod)
		if pod.Status.Reason == "Terminated" || pod.Status.Reason == "NodeShutdown" {
			reason.brief, reason.Fix, reason.Command = "node shut down", "nothing: a new pod runs once the node is back", ""
		}
	case cluster.PodSucceeded:
		reason.brief, reason.Fix = "pod ended", "nothing, if the node was shut down: the pod is replaced"
	}
	if containsAny(reason.Message, "exec format error", "no match for platform", "no matching manifest", "cannot be used on this platform") {
		built := nodeOS(b.cluster.nodes[node.Name]) + "/" + nodeArchitecture(b.cluster.nodes[node.Name])
		reason.brief, reason.blame, reason.groupKey, reason.Command = "wrong platform", platform, reason.groupKey+built, ""
		reason.Fix = "use an image that is built for the node (" + strings.Trim(built, "/") + "), or leave such nodes out with a nodeSelector"
	}
	return append([]Reason{reason}, b.containerChangedAtAdmission(pod, trouble.Container, trouble.Kind == cluster.ImagePull)...)
}

func logs(pod *corev1.Pod, container string, flags ...string) string {
	return kubectl(append([]string{"logs", "-n", pod.Namespace, pod.Name, "-c", container}, flags...)...)
}

func (b *builder) explainPull(reason *Reason, pod *corev1.Pod, trouble cluster.Trouble) {
	status := containerStatus(pod, trouble.Container)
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
	switch reason.brief = "image pull"; {
	case status.State.Waiting.Reason == "SignatureValidationFailed":
		reason.Fix = "check the image's signature against the policy of the node's container runtime"
	case status.State.Waiting.Reason == "ErrImageNeverPull":
		reason.Fix = "load the image onto the node, or change imagePullPolicy from Never"
	case containsAny(reason.Message, "toomanyrequests", "too many requests", "pull qps exceeded"):
		reason.Fix = "wait, as pulls are rate-limited and the kubelet tries again; a pull secret or a mirror raises a registry's limit"
	case containsAny(reason.Message, "no space left on device"):
		reason.blame, reason.Fix = unknown, "free disk space on the node; the kubelet tries again by itself"
	default:
		reason.Fix = "check the image's name and tag, the pull secrets, and that the node reaches the registry"
		// Nodes that have the image already go on working when a tag is deleted or a credential expires.
		if !containsAny(reason.Message, "not found", "manifest unknown", "unauthorized", "denied", "forbidden") {
			reason.blame = unknown
		}
	}
}

// explainExit completes a reason about a container that keeps ending, by how it last did.
func (b *builder) explainExit(reason *Reason, pod *corev1.Pod, container string) {
	status := containerStatus(pod, container)
	exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	reason.blame = unknown
	reason.Fix, reason.Command = "read the log of its last run", logs(pod, container, "--previous")
	if status.State.Terminated != nil {
		reason.Command = logs(pod, container)
	}
	probe := cmp.Or(b.probeFailure(pod, container, "Liveness"), b.probeFailure(pod, container, "Startup"))
	if exit == nil {
		reason.Message = b.quoting(reason.Message, probe)
		return
	}
	reason.Message = b.quoting(reason.Message, cmp.Or(exit.Message, probe))
	// A container that the kubelet stops exits by the signal, or cleanly if it handles that.
	stopped := slices.Contains([]int32{0, 128 + 9, 128 + 15}, exit.ExitCode)
	switch {
	case exit.Reason == "OOMKilled":
		reason.brief, reason.blame, reason.Fix, reason.Command = "out of memory", stated, b.memoryFix(pod, container), ""
	case stopped && probe != "":
		reason.brief, reason.Fix = "restarted by its probe", "the kubelet restarts the container when that probe fails: check the probe against the log of its last run"
	case exit.ExitCode == 0 && mayHaveBeenStopped(containerNamed(b.templateOf(pod), container), exit):
		reason.Fix = "either the program ends, and a daemon's containers are always restarted, or the kubelet stops it for its liveness or startup probe: " +
			"the log of its last run tells which"
	case exit.ExitCode == 0:
		reason.brief, reason.blame = "program ends", stated
		reason.Fix = "the program ends, and a daemon's containers are always restarted: keep it in the foreground or, " +
			"if it has a job to do once, make it an init container, beside a container that only waits"
	}
}

// mayHaveBeenStopped reports whether a container, which may be nil, ran for long enough to fail a probe that restarts it.
func mayHaveBeenStopped(container *corev1.Container, exit *corev1.ContainerStateTerminated) bool {
	return container != nil && slices.ContainsFunc([]*corev1.Probe{container.LivenessProbe, container.StartupProbe}, func(probe *corev1.Probe) bool {
		return probe != nil && exit.FinishedAt.Sub(exit.StartedAt.Time).Seconds() >= float64(probe.InitialDelaySeconds+probe.PeriodSeconds*(probe.FailureThreshold-1))
	})
}

func (b *builder) memoryFix(pod *corev1.Pod, container string) string {
	running, wanted := containerNamed(&pod.Spec, container), containerNamed(b.templateOf(pod), container)
	if running == nil || (running.Resources.Limits.Memory().IsZero() && pod.Spec.Resources != nil) {
		return "raise the memory limit, or find what uses the memory"
	}
	switch limit := running.Resources.Limits.Memory(); {
	case limit.IsZero():
		return "the container has no memory limit, so the node itself ran out: have it request the memory that it uses, or find what else uses it"
	case wanted != nil && wanted.Resources.Limits.Memory().IsZero() && b.knowsTemplateOf(pod):
		return "give the container a memory limit above " + limit.String() + ", which is a default that admission added, as a LimitRange does"
	default:
		return "raise the container's memory limit of " + limit.String() + ", or find what uses the memory"
	}
}

// evictionFix goes by the kubelet's message. No priority spares a pod that passes a limit of its own.
func (b *builder) evictionFix(message string) string {
	switch {
	case containsAny(message, "exceeds the limit", "exceeds the total limit", "exceeded its local ephemeral storage limit"):
		return "raise the storage limit that the message names, or have the daemon write less"
	case strings.HasPrefix(b.ds.Template.Typed.Spec.PriorityClassName, "system-"):
		return "relieve the node"
	default:
		return "relieve the node, or give the pod priorityClassName " + nodeCritical
	}
}
