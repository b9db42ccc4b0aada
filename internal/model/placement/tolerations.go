package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// automaticTolerations returns the tolerations that every daemon pod gets, in the order in which they are added.
func automaticTolerations(hostNetwork bool) []corev1.Toleration {
	var all []corev1.Toleration
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			all = append(all, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if hostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return all
}

// Tolerations returns a daemon pod's tolerations: the template's in their order, and then the automatic ones. An
// automatic one replaces a matching toleration of the template, which thereby loses its tolerationSeconds.
func Tolerations(spec *corev1.PodSpec) []corev1.Toleration {
	all := slices.Clone(spec.Tolerations)
	for _, added := range automaticTolerations(spec.HostNetwork) {
		present := false
		for i := range all {
			if all[i].MatchToleration(&added) {
				all[i], present = added, true
			}
		}
		if !present {
			all = append(all, added)
		}
	}
	return all
}

// EvictedAfter returns the NoExecute taint of a node that a daemon pod tolerates for the shortest time, and that time; nil
// if it may stay. As in Kubernetes, the first toleration that matches a taint decides.
func EvictedAfter(spec *corev1.PodSpec, node *cluster.Node) (taint *corev1.Taint, after time.Duration) {
	for i := range node.Taints {
		candidate := &node.Taints[i]
		if candidate.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		all := Tolerations(spec)
		at := slices.IndexFunc(all, func(t corev1.Toleration) bool { return tolerates([]corev1.Toleration{t}, candidate) })
		if at < 0 || all[at].TolerationSeconds == nil {
			continue
		}
		// Some write a huge number to mean for ever.
		const year = 365 * 24 * 60 * 60
		if seconds := *all[at].TolerationSeconds; seconds < year && (taint == nil || time.Duration(seconds)*time.Second < after) {
			taint, after = candidate, time.Duration(max(0, seconds))*time.Second
		}
	}
	return taint, after
}
