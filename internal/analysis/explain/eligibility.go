package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

func placementReason(r placement.Reason, node *cluster.Node) Reason {
	reason := Reason{Code: Code(r.Code), Severity: Cause, Message: r.Message(), groupKey: fmt.Sprint(r.Term, r.Key, r.Operator, r.Want)}
	switch r.Code {
	case placement.NodeName:
		reason.Fix = "to run on other nodes, remove spec.template.spec.nodeName"
	case placement.NodeSelector:
		reason.Fix, reason.Command = selectorFix(r, node)
	case placement.NodeAffinity:
		reason.Fix = "to run here, make any one term of the template's node affinity match"
	case placement.Taint:
		reason.groupKey = r.Taint.Key + ":" + string(r.Taint.Effect)
		reason.Fix, reason.Command = taintFix(r.Taint, node)
	case placement.TaintTolerated:
		reason.groupKey, reason.Severity = r.Taint.Key+":"+string(r.Taint.Effect), Note
		if r.Taint.Key == corev1.TaintNodeUnschedulable {
			reason.Message = "the node is cordoned, but " + reason.Message
		}
	case placement.Cordoned:
		reason.Fix, reason.Command = "uncordon the node, or change the policy's spec.eligibility", kubectl("uncordon", node.Name)
	case placement.NotReady, placement.Pressure:
		reason.Fix = "repair the node, or change the policy's spec.eligibility"
	}
	return reason
}

func selectorFix(r placement.Reason, node *cluster.Node) (fix, command string) {
	const change = "to run here, change the template's nodeSelector"
	if r.Absent {
		for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
			if gap := len(key) - len(r.Key); gap >= -1 && gap <= 1 && levenshtein.ComputeDistance(key, r.Key) <= min(2, len(key)/4) {
				return fmt.Sprintf("%s; the node has the label %s: is %s a typo?", change, key, r.Key), ""
			}
		}
	}
	// The kubelet and the cloud set these to describe the machine: changing them would only lie about it.
	for _, prefix := range []string{"kubernetes.io/", "beta.kubernetes.io/", "topology.kubernetes.io/", corev1.LabelInstanceTypeStable} {
		if strings.HasPrefix(r.Key, prefix) {
			return change, ""
		}
	}
	args := []string{"label", "node", node.Name, r.Key + "=" + r.Want[0]}
	if !r.Absent {
		args = append(args, "--overwrite")
	}
	return change + ", or label the node", kubectl(args...)
}

func taintFix(taint *corev1.Taint, node *cluster.Node) (fix, command string) {
	switch {
	case node.Down() && (taint.Key == corev1.TaintNodeUnreachable || taint.Key == corev1.TaintNodeNotReady):
		// It goes with the node's fault, which has its own fix.
		return "", ""
	case strings.HasPrefix(taint.Key, "node.kubernetes.io/"):
		return "Kubernetes lifts this taint when the node recovers; a daemon that the node needs for that must tolerate it", ""
	case strings.HasPrefix(taint.Key, "node-role.kubernetes.io/") || node.Leaving:
		return "to run here, give the template a toleration for it", ""
	default:
		return "to run here, give the template a toleration for it, or remove it", kubectl("taint", "node", node.Name, taint.Key+":"+string(taint.Effect)+"-")
	}
}
