package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// startupWords are in the keys of the taints that keep workloads off a node until some daemon is up there. Kubernetes has no
// field that says so, and each vendor names its own.
var startupWords = []string{"notready", "unready", "readiness", "startup", "starting", "bootstrap", "initializ", "unregistered", "networkunavailable", "ignoretaint", "nidhogg"}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

// NeedsDaemons reports whether the node may be waiting for a daemon: it is not Ready, has no network, or has a start-up taint.
func (n *Node) NeedsDaemons() bool {
	// Karpenter's start-up taints have any name. It labels the node once they are gone.
	initializing := n.Labels["karpenter.sh/nodepool"] != "" && n.Labels["karpenter.sh/initialized"] != "true"
	return !n.Ready || n.LacksNetwork || slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && (initializing || namesStartup(taint.Key))
	})
}

func namesStartup(key string) bool {
	key = withoutSeparators.Replace(strings.ToLower(key))
	return slices.ContainsFunc(startupWords, func(word string) bool { return strings.Contains(key, word) })
}
