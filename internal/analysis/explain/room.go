package explain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

const (
	surgeFix = "set maxSurge to 0 and use maxUnavailable, or give up the host port"

	// nodeCritical is the highest priority class, which every cluster has.
	nodeCritical         = "system-node-critical"
	nodeCriticalPriority = 2_000_001_000

	// holdersNamed is how many of the pods that hold a node's room are named.
	holdersNamed = 3
)

// shortageReasons tells what a node lacks for a pod, and who has it.
func (b *builder) shortageReasons(pod *corev1.Pod, demand capacity.Demand, node string) (reasons []Reason) {
	for _, shortage := range b.cluster.capacity.Shortages(demand, node, nil) {
		if shortage.Holder != nil {
			reasons = append(reasons, b.portInUse(shortage))
		} else {
			reasons = append(reasons, b.lacksResource(pod, node, shortage))
		}
	}
	return reasons
}

func (b *builder) portInUse(shortage capacity.Shortage) Reason {
	holder := shortage.Holder
	reason := Reason{
		Code: HostPortInUse, Severity: Fault, brief: "host port in use", groupKey: shortage.Port.String() + capacity.Owner(holder),
		Message: shortage.String() + " (" + capacity.Owner(holder) + ")",
	}
	const otherPort = "give one of the two another port, or "
	switch {
	case b.owns(holder) && b.survey.Rules.Strategy.Surge:
		reason.Code, reason.brief, reason.Fix = HostPortWithSurge, "hostPort with surge", surgeFix
		reason.Message = fmt.Sprintf("host port %s is held by the old pod, which maxSurge keeps until the new one is available", shortage.Port)
	case holder.DeletionTimestamp != nil || b.owns(holder):
		reason.Severity, reason.Fix = Cause, "nothing: the port is free once that pod has gone"
		if holder.DeletionTimestamp != nil && b.olderThan(quickStepLimit, holder.DeletionTimestamp.Time) {
			reason.Severity, reason.Fix, reason.Command = Fault, "find out why that pod does not finish terminating", describe(holder)
		}
	case b.leftBehind(holder):
		reason.Fix, reason.Command = "delete that pod, which an earlier DaemonSet left behind; the new one then starts", deletePod(holder)
	case cluster.IsDaemon(holder):
		reason.Fix = otherPort + "keep one of the DaemonSets off the node; that pod would come back if it were deleted"
	case capacity.IsStatic(holder):
		reason.Fix = otherPort + "keep the daemon off the node; the kubelet runs that pod from a file"
	case metav1.GetControllerOfNoCopy(holder) == nil:
		reason.Fix = otherPort + "delete that pod if it can be spared: nothing would replace it"
	default:
		reason.Fix = otherPort + "keep the pods of " + capacity.Owner(holder) + " off the daemon's nodes"
	}
	return reason
}

func deletePod(pod *corev1.Pod) string {
	return kubectl("delete", "pod", "-n", pod.Namespace, pod.Name)
}

// canMove reports whether a pod could run on another node.
func canMove(pod *corev1.Pod) bool { return !cluster.IsDaemon(pod) && !capacity.IsStatic(pod) }

func (b *builder) lacksResource(pod *corev1.Pod, node string, shortage capacity.Shortage) Reason {
	name, added := shortage.Resource, b.requestAddedAtAdmission(pod, shortage)
	reason := Reason{
		Code: InsufficientResource, Severity: Fault, brief: "not enough " + string(name), groupKey: string(name),
		Message: shortage.String() + added,
	}
	if added != "" {
		reason.blame = admission
	}
	switch {
	case shortage.Allocatable.IsZero():
		reason.brief, reason.groupKey = "no "+string(name), reason.groupKey+" none"
		reason.Fix = "select only nodes that have it, or check the device plugin on this one"
		return reason
	case shortage.Want.Cmp(shortage.Allocatable) > 0:
		reason.Fix, reason.groupKey = "lower the request, or leave such nodes out: even an empty one is too small", reason.groupKey+" small"
		return reason
	case name == corev1.ResourcePods:
		reason.brief = "too many pods"
	}
	reason.Message += b.describeHolders(node, name)
	reason.Fix, reason.Command = b.roomFix(pod, node, name)
	reason.groupKey += reason.Fix
	return reason
}

// describeHolders names the pods that hold most of a resource on a node. Of equals, those that can move come first.
func (b *builder) describeHolders(node string, name corev1.ResourceName) string {
	type holder struct {
		pod    *corev1.Pod
		amount resource.Quantity
	}
	var movable, fixed []holder
	for _, pod := range b.cluster.capacity.PodsOn(node) {
		switch h := (holder{pod, capacity.DemandOf(pod).Requests[name]}); {
		case h.amount.IsZero():
		case canMove(pod):
			movable = append(movable, h)
		default:
			fixed = append(fixed, h)
		}
	}
	holders := slices.Concat(movable, fixed)
	slices.SortStableFunc(holders, func(x, y holder) int { return y.amount.Cmp(x.amount) })
	var named []string
	for _, h := range holders[:min(holdersNamed, len(holders))] {
		detail := capacity.Owner(h.pod)
		if name != corev1.ResourcePods {
			detail = h.amount.String() + ", " + detail
		}
		named = append(named, fmt.Sprintf("%s/%s (%s)", h.pod.Namespace, h.pod.Name, detail))
	}
	if len(named) == 0 {
		return ""
	}
	if rest := len(holders) - len(named); rest > 0 {
		named[len(named)-1] += " and " + text.Count(rest, "other pod")
	}
	return "; the room is held by " + strings.Join(named, ", ")
}

// roomFix offers only the ways of making room that would work on this node.
func (b *builder) roomFix(pod *corev1.Pod, node string, name corev1.ResourceName) (fix, command string) {
	freedBy := func(gone func(*corev1.Pod) bool) bool {
		return !slices.ContainsFunc(b.cluster.capacity.Shortages(capacity.NewDemand(&pod.Spec), node, gone), func(s capacity.Shortage) bool { return s.Resource == name })
	}
	// Preempting another daemon would only move the problem.
	preemptible := func(other *corev1.Pod) bool {
		return canMove(other) && (other.Spec.Priority == nil || *other.Spec.Priority < nodeCriticalPriority)
	}
	ways := []string{"lower the request"}
	if name == corev1.ResourcePods {
		ways = []string{"raise the kubelet's maxPods"}
	}
	if freedBy(canMove) {
		ways = append(ways, "move pods that are no daemons off the node")
	}
	if b.ds.Template.Typed.Spec.PriorityClassName != nodeCritical && pod.Spec.PriorityClassName != nodeCritical && freedBy(preemptible) {
		way := "give the daemon a priorityClassName that preempts them"
		// GKE refuses the pods of that class in other namespaces, unless they have a quota for it.
		if b.ds.Namespace == metav1.NamespaceSystem || b.cluster.nodes[node].Labels["cloud.google.com/gke-nodepool"] == "" {
			way, command = way+", such as "+nodeCritical, b.mergeIntoTemplate("priorityClassName", compact(nodeCritical))
		}
		ways = append(ways, way)
	}
	if len(ways) == 1 {
		return ways[0] + ", or leave such nodes out: daemons and static pods hold the room, and cannot move", ""
	}
	return strings.Join(ways[:len(ways)-1], ", ") + ", or " + ways[len(ways)-1], command
}
