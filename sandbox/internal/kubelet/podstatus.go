package kubelet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// status reports the runtime, and keeps what others wrote: the QoS class and their conditions.
func (r *runtime) status(pod *corev1.Pod, node *corev1.Node, now time.Time) *corev1.PodStatus {
	s := pod.Status.DeepCopy()
	s.StartTime = new(stamp(r.admitted))
	s.InitContainerStatuses, s.ContainerStatuses = nil, nil
	var uninitialized, unready []string
	networked, hasInit := false, len(pod.Spec.InitContainers) > 0
	for _, c := range r.containers {
		if c.role == mainRole {
			s.ContainerStatuses = append(s.ContainerStatuses, c.status(hasInit))
		} else {
			s.InitContainerStatuses = append(s.InitContainerStatuses, c.status(hasInit))
			if !c.unblocks() {
				uninitialized = append(uninitialized, c.name)
			}
		}
		if c.role != initRole && !c.ready {
			unready = append(unready, c.name)
		}
		networked = networked || c.stage > creating || c.ranThisBoot()
	}
	r.reportAddresses(s, pod, node, networked)

	var initialized, containersReady verdict
	if len(uninitialized) > 0 && !holds(s, corev1.PodInitialized) { // A reboot does not take it back.
		initialized = verdict{"ContainersNotInitialized", fmt.Sprintf("containers with incomplete status: %v", uninitialized)}
	}
	switch {
	case r.ended == corev1.PodSucceeded:
		s.Phase, containersReady = r.ended, verdict{reason: "PodCompleted"}
	case r.ended == corev1.PodFailed:
		s.Phase, containersReady = r.ended, verdict{reason: "PodFailed"}
	case r.started():
		s.Phase = corev1.PodRunning
	default:
		s.Phase = corev1.PodPending
	}
	if (r.ended == "" || r.neverRan) && len(unready) > 0 {
		containersReady = verdict{"ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)}
	}
	ready := containersReady
	for _, gate := range pod.Spec.ReadinessGates {
		if ready.reason == "" && !holds(s, gate.ConditionType) {
			ready = verdict{"ReadinessGatesNotReady", fmt.Sprintf("readiness gate %q is not True", gate.ConditionType)}
		}
	}
	setCondition(s, verdict{}.condition(corev1.PodScheduled), now)
	sandbox := corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse}
	if networked && r.ended == "" {
		sandbox.Status = corev1.ConditionTrue
	}
	setCondition(s, sandbox, now)
	initCondition := initialized.condition(corev1.PodInitialized)
	if r.ended == corev1.PodSucceeded {
		initCondition.Reason = containersReady.reason
	}
	setCondition(s, initCondition, now)
	setCondition(s, containersReady.condition(corev1.ContainersReady), now)
	setCondition(s, ready.condition(corev1.PodReady), now)
	if r.expired {
		s.Reason, s.Message = "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
	}
	if r.ended != "" && r.disruption != (disruption{}) {
		if r.ended == corev1.PodFailed { // A pod whose containers exit with 0 loses its reason, and keeps only the condition.
			s.Reason, s.Message = r.disruption.reason, r.disruption.message
		}
		setCondition(s, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet, Message: r.disruption.message,
		}, now)
	}
	return s
}

func (r *runtime) reportAddresses(s *corev1.PodStatus, pod *corev1.Pod, node *corev1.Node, networked bool) {
	if i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }); i >= 0 {
		s.HostIP = node.Status.Addresses[i].Address
		s.HostIPs = []corev1.HostIP{{IP: s.HostIP}}
	}
	if pod.Spec.HostNetwork {
		s.PodIP = s.HostIP
	} else if networked {
		s.PodIP = r.ip
	}
	if s.PodIP != "" {
		s.PodIPs = []corev1.PodIP{{IP: s.PodIP}}
	}
}

// unreachable changes only the Ready condition. The node-lifecycle controller does the same, but only
// for a node that it has itself seen time out.
func unreachable(pod *corev1.Pod, now time.Time) *corev1.PodStatus {
	if !holds(&pod.Status, corev1.PodReady) {
		return &pod.Status
	}
	s := pod.Status.DeepCopy()
	setCondition(s, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}, now)
	return s
}

// verdict is why a condition is false. The zero value means that it is true.
type verdict struct{ reason, message string }

func (v verdict) condition(kind corev1.PodConditionType) corev1.PodCondition {
	if v.reason == "" {
		return corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue}
	}
	return corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: v.reason, Message: v.message}
}

func holds(s *corev1.PodStatus, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(s.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

func setCondition(s *corev1.PodStatus, want corev1.PodCondition, now time.Time) {
	want.LastTransitionTime = stamp(now)
	i := slices.IndexFunc(s.Conditions, func(c corev1.PodCondition) bool { return c.Type == want.Type })
	switch {
	case i < 0:
		s.Conditions = append(s.Conditions, want)
	case s.Conditions[i].Status != want.Status:
		s.Conditions[i] = want
	default:
		s.Conditions[i].Reason, s.Conditions[i].Message = want.Reason, want.Message
	}
}
