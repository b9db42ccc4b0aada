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
	initializing := n.Labels.Get("karpenter.sh/nodepool") != "" && n.Labels.Get("karpenter.sh/initialized") != "true"
	return !n.Ready || n.LacksNetwork || slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && (initializing || NamesStartup(taint.Key))
	})
}

// AwaitsDaemons is NeedsDaemons for a DaemonSet whose policy names a start-up taint. The key may be empty.
func (n *Node) AwaitsDaemons(startupTaint string) bool {
	return n.NeedsDaemons() || n.HasTaint(startupTaint)
}

// HasTaint reports whether the node has a taint with some key, whatever its value and effect.
func (n *Node) HasTaint(key string) bool {
	return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

// NamesStartup reports whether a taint's key sounds like that of a start-up taint.
func NamesStartup(key string) bool {
	key = withoutSeparators.Replace(strings.ToLower(key))
	return slices.ContainsFunc(startupWords, func(word string) bool { return strings.Contains(key, word) })
}
