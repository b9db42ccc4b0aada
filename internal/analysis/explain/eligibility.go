package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan"
)

// placementReasons explains a node's verdict.
func (b *builder) placementReasons(s *plan.NodeStatus) (reasons []Reason) {
	virtual, runsNone := placement.RunsNoDaemons(s.Node)
	for _, r := range s.Verdict.Reasons {
		reason := b.placementReason(r, s)
		if runsNone {
			reason.Fix, reason.Command = "", ""
		}
		reasons = append(reasons, reason)
	}
	if runsNone && s.State != fleet.Available {
		reason := Reason{Code: RunsNoDaemons, Severity: Note, groupKey: virtual.Name, Message: "this is a " + virtual.Name + " node, and those run no daemon pods"}
		if s.Verdict.Outcome == placement.Run {
			reason.Severity, reason.brief = Fault, "no daemon can run"
			reason.Fix, reason.Command = virtual.Fix(), b.require(virtual.Exclusion())
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

func (b *builder) placementReason(r placement.Reason, s *plan.NodeStatus) Reason {
	node := s.Node
	reason := Reason{Code: Code(r.Code), Severity: Cause, Message: r.Message(), groupKey: fmt.Sprint(r.Term, r.Key, r.Operator, r.Want)}
	switch r.Code {
	case placement.NodeName:
		reason.Fix = "to run on other nodes, remove spec.template.spec.nodeName"
	case placement.NodeSelector:
		reason.Fix, reason.Command = selectorFix(r, node)
	case placement.NodeAffinity:
		reason.Fix = platformFix(r, "to run here, make any one term of the template's node affinity match")
	case placement.Taint:
		reason.groupKey = r.Taint.Key + ":" + string(r.Taint.Effect)
		reason.Fix, reason.Command = b.taintFix(r.Taint, node, s.Verdict)
	case placement.TaintTolerated:
		reason.groupKey, reason.Severity = r.Taint.Key+":"+string(r.Taint.Effect), Note
		if r.Taint.Key == corev1.TaintNodeUnschedulable {
			reason.Message = "the node is cordoned, but " + reason.Message
		}
	case placement.Cordoned:
		if !node.Leaving {
			reason.Fix, reason.Command = "uncordon the node once the work on it is done, or change the policy's spec.eligibility", kubectl("uncordon", node.Name)
		}
	case placement.NotReady, placement.Pressure:
		reason.Fix = "repair the node, or change the policy's spec.eligibility"
	}
	return reason
}

// platforms are the values that the kubelet gives the labels for its operating system and architecture.
var platforms = map[string][]string{
	corev1.LabelOSStable:   {"linux", "windows"},
	corev1.LabelArchStable: {"amd64", "arm64", "arm", "386", "ppc64le", "s390x", "riscv64", "loong64"},
}

// platformFix puts a condition before a fix that would run the image on another operating system or architecture.
func platformFix(r placement.Reason, fix string) string {
	key := strings.TrimPrefix(r.Key, "beta.")
	isPlatform := func(value string) bool { return slices.Contains(platforms[key], value) }
	// A value that names no platform is a typo.
	if !r.Absent && platforms[key] != nil && (len(r.Want) == 0 || slices.ContainsFunc(r.Want, isPlatform)) {
		return "nothing, unless the image is built for " + r.Have + ": then, " + fix
	}
	return fix
}

// ownedLabelDomains are those of labels that the kubelet, a cloud or a discovery daemon sets to describe the machine.
// Setting one by hand would only lie about it.
var ownedLabelDomains = []string{
	"kubernetes.io", "k8s.io", "amazonaws.com", "k8s.aws", "eksctl.io", "karpenter.sh", "cloud.google.com", "gke.io", "azure.com", "nvidia.com",
}

func describesMachine(key string) bool {
	domain, name, _ := strings.Cut(key, "/")
	if domain == "node-role.kubernetes.io" {
		return name == "control-plane" || name == "master"
	}
	return slices.ContainsFunc(ownedLabelDomains, func(owned string) bool { return domain == owned || strings.HasSuffix(domain, "."+owned) })
}

func selectorFix(r placement.Reason, node *cluster.Node) (fix, command string) {
	const change = "to run here, change the template's nodeSelector"
	if !r.Absent {
		// Other pods may have been placed by the label's present value, so it is not to be overwritten.
		return platformFix(r, change), ""
	}
	for _, label := range node.Labels {
		key := label.Key
		if gap := len(key) - len(r.Key); gap >= -1 && gap <= 1 && levenshtein.ComputeDistance(key, r.Key) <= min(2, (len(key)+1)/4) {
			return fmt.Sprintf("%s; the node has the label %s: is %s a typo?", change, key, r.Key), ""
		}
	}
	if describesMachine(r.Key) {
		return change, ""
	}
	return change + ", or label the node", kubectl("label", "node", node.Name, r.Key+"="+r.Want[0])
}
