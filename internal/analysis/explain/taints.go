package explain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

// knownTaint is a taint that Kubernetes, a cloud or a common add-on sets.
type knownTaint struct {
	// keys are exact, unless they start or end with a slash: then they are the key's end or start.
	keys []string
	fix  string
	// tolerable is set if a daemon may have good reason to tolerate the taint.
	tolerable bool
}

const (
	tolerateIfNeeded = "; only a daemon that the node needs before that should tolerate it"
	nodeIsGoing      = "nothing: the node is going away, as "
)

// knownTaints are tried in order. No advice removes a taint: its owner would put it back, or lose track of the node, and
// until then any pod could be scheduled there.
var knownTaints = []knownTaint{
	{[]string{"node.cloudprovider.kubernetes.io/uninitialized"},
		"the cloud controller manager lifts this taint once it has initialized the node, so check that it runs; " +
			"if this daemon is that manager, or one that it needs such as the network plugin, tolerate the taint", true},
	{[]string{"node.cluster.x-k8s.io/uninitialized"}, "Cluster API lifts this taint once it has synced the node's labels" + tolerateIfNeeded, true},
	{[]string{"karpenter.sh/unregistered"}, "nothing: Karpenter lifts this taint once it has registered the node; if it stays, read Karpenter's log", false},
	{[]string{"node.cilium.io/agent-not-ready"}, "Cilium lifts this taint once its agent runs on the node" + tolerateIfNeeded, true},
	{[]string{"/agent-not-ready", "cni.istio.io/not-ready"}, "the add-on that the taint names lifts it once its own daemon runs on the node" + tolerateIfNeeded, true},
	{[]string{"node.gardener.cloud/critical-components-not-ready"}, "Gardener lifts this taint once the node's critical daemons are ready" + tolerateIfNeeded, true},
	{[]string{"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/", "readiness.k8s.io/"},
		"this is a startup taint, which whatever prepares the node lifts when it is done" + tolerateIfNeeded, true},
	{[]string{"ToBeDeletedByClusterAutoscaler"}, nodeIsGoing + "the cluster autoscaler is removing it", false},
	{[]string{"karpenter.sh/disrupted", "karpenter.sh/disruption"}, nodeIsGoing + "Karpenter is removing it", false},
	{[]string{"aws-node-termination-handler/", "cloud.google.com/impending-node-termination"}, nodeIsGoing + "the cloud has given notice", false},
	{[]string{"virtual-kubelet.io/provider", "eks.amazonaws.com/compute-type"}, "nothing: the taint marks a virtual node, and those run no daemon pods", false},
	{[]string{"node.cloudprovider.kubernetes.io/shutdown"}, "start the machine: the cloud controller manager lifts this taint once it is Ready", false},
	{[]string{corev1.TaintNodeOutOfService}, "whoever declared the node out of service lifts this taint, once the machine is known to be sound", false},
	{[]string{corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable},
		"Kubernetes lifts this taint once the node is Ready and has its network; if this daemon is the network plugin, tolerate the taint", true},
	{[]string{"node.kubernetes.io/os", corev1.LabelOSStable, "os"}, "nothing, unless the image is built for that operating system: then tolerate the taint", true},
	{[]string{corev1.LabelArchStable}, "nothing, unless the image is built for that architecture: then tolerate the taint", true},
	{[]string{"node.kubernetes.io/"}, "Kubernetes lifts this taint when the node recovers", false},
	{[]string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"},
		"the taint keeps other pods off the control plane; to run there, tolerate it", true},
	{[]string{"CriticalAddonsOnly", "components.gke.io/gke-managed-components"}, "the taint keeps the node for the cluster's add-ons; to run there, tolerate it", true},
}

var otherTaint = knownTaint{fix: "to run here, give the template a toleration for it", tolerable: true}

func classifyTaint(key string) knownTaint {
	matches := func(pattern string) bool {
		return key == pattern || (strings.HasSuffix(pattern, "/") && strings.HasPrefix(key, pattern)) ||
			(strings.HasPrefix(pattern, "/") && strings.HasSuffix(key, pattern))
	}
	for _, known := range knownTaints {
		if slices.ContainsFunc(known.keys, matches) {
			return known
		}
	}
	return otherTaint
}

// taintFix advises on one taint of a verdict. The command tolerates all of them, as one alone would change nothing.
func (b *builder) taintFix(taint *corev1.Taint, node *cluster.Node, verdict placement.Verdict) (fix, command string) {
	if node.Down() && (taint.Key == corev1.TaintNodeUnreachable || taint.Key == corev1.TaintNodeNotReady) {
		// It goes with the node's fault, which has its own fix.
		return "", ""
	}
	fix = classifyTaint(taint.Key).fix
	if spec := &b.ds.Template.Typed.Spec; nodeOS(b.cluster.nodes[node.Name]) == string(corev1.Windows) && spec.NodeSelector[corev1.LabelOSStable] == "" &&
		(spec.OS == nil || spec.OS.Name != corev1.Windows) {
		return "nothing, unless the image is built for windows: then tolerate the taint", ""
	}
	var taints []corev1.Taint
	for _, r := range verdict.Reasons {
		if r.Code != placement.Taint {
			continue
		}
		if node.Down() || node.Leaving || !classifyTaint(r.Taint.Key).tolerable {
			return fix, ""
		}
		taints = append(taints, *r.Taint)
	}
	return fix, b.tolerate(taints)
}
