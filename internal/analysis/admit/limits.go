package admit

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	podresources "k8s.io/component-helpers/resource"

	"rollcall.dev/rollcall/internal/analysis/capacity"
)

// merged returns the union of some lists. An earlier one wins.
func merged(lists ...corev1.ResourceList) corev1.ResourceList {
	all := corev1.ResourceList{}
	for _, list := range slices.Backward(lists) {
		maps.Copy(all, list)
	}
	return all
}

// itemsOf returns a LimitRange's items as the API server stores them, with the defaults that it derives from the bounds.
func itemsOf(limits *corev1.LimitRange) []corev1.LimitRangeItem {
	items := slices.Clone(limits.Spec.Limits)
	for i := range items {
		if item := &items[i]; item.Type == corev1.LimitTypeContainer {
			item.Default = merged(item.Default, item.Max)
			item.DefaultRequest = merged(item.DefaultRequest, item.Default, item.Min)
		}
	}
	return items
}

// changesLimits reports whether the files add or change a LimitRange of a namespace.
func (c *Cluster) changesLimits(namespace string) bool {
	return slices.ContainsFunc(in(c.files.LimitRanges, namespace), func(applied *corev1.LimitRange) bool {
		stored := named(c.snapshot.Prerequisites.LimitRanges, namespace, applied.Name)
		return stored == nil || !equality.Semantic.DeepEqual(itemsOf(stored), itemsOf(applied))
	})
}

func (a *admission) applyLimitRanges() {
	if a.served && !a.changesLimits(a.namespace) {
		return
	}
	ranges := overlay(a.snapshot.Prerequisites.LimitRanges, a.files.LimitRanges, a.namespace)
	authored := capacity.RequestLimits(slices.Concat(a.template.InitContainers, a.template.Containers))
	for _, containers := range [][]corev1.Container{a.Spec.InitContainers, a.Spec.Containers} {
		for i := range containers {
			container := &containers[i]
			// A dry run has the defaults of the LimitRanges as they were.
			if own := slices.IndexFunc(authored, func(c corev1.Container) bool { return c.Name == container.Name }); own >= 0 {
				container.Resources = authored[own].Resources
			}
			for _, limits := range ranges {
				a.setDefaults(container, limits)
			}
		}
	}
	for _, limits := range ranges {
		a.checkBounds(limits)
	}
}

func (a *admission) setDefaults(container *corev1.Container, limits *corev1.LimitRange) {
	resources := &container.Resources
	for _, item := range slices.Backward(itemsOf(limits)) {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(item.Default)) {
			request, limit := resources.Requests[name], item.Default[name]
			if _, own := resources.Limits[name]; !own && request.Cmp(limit) > 0 {
				a.refuse(fmt.Sprintf("container %s requests %s %s, above the limit of %s that LimitRange %s gives it", container.Name, &request, name, &limit, limits.Name),
					"give the container a "+string(name)+" limit of its own, or request less")
			}
		}
		resources.Requests, resources.Limits = merged(resources.Requests, item.DefaultRequest), merged(resources.Limits, item.Default)
	}
}

func (a *admission) checkBounds(limits *corev1.LimitRange) {
	check := func(subject string, item corev1.LimitRangeItem, resources corev1.ResourceRequirements) {
		if breach := breachOf(item, resources); breach != "" {
			a.refuse(fmt.Sprintf("LimitRange %s wants %s to have %s", limits.Name, subject, breach), "bring the requests and limits within the LimitRange, or widen that")
		}
	}
	for _, item := range limits.Spec.Limits {
		switch item.Type {
		case corev1.LimitTypeContainer:
			for _, container := range slices.Concat(a.Spec.InitContainers, a.Spec.Containers) {
				check("container "+container.Name, item, container.Resources)
			}
		case corev1.LimitTypePod:
			pod, options := &corev1.Pod{Spec: *a.Spec}, podresources.PodResourcesOptions{ExcludeOverhead: true}
			limits := podresources.PodLimits(pod, options)
			check("the pod", item, corev1.ResourceRequirements{Requests: merged(podresources.PodRequests(pod, options), limits), Limits: limits})
		default:
		}
	}
}

// breachOf states the first bound that some resources do not keep; empty if they keep all.
func breachOf(item corev1.LimitRangeItem, resources corev1.ResourceRequirements) string {
	for _, name := range slices.Sorted(maps.Keys(merged(item.Min, item.Max, item.MaxLimitRequestRatio))) {
		request, requested := resources.Requests[name]
		limit, limited := resources.Limits[name]
		if least, bounded := item.Min[name]; bounded && (!requested || request.Cmp(least) < 0) {
			return fmt.Sprintf("a %s request of at least %s", name, &least)
		}
		if most, bounded := item.Max[name]; bounded && (!limited || limit.Cmp(most) > 0 || request.Cmp(most) > 0) {
			return fmt.Sprintf("a %s limit of at most %s", name, &most)
		}
		ratio, bounded := item.MaxLimitRequestRatio[name]
		if bounded && (request.IsZero() || limit.IsZero() || 1000*float64(limit.MilliValue()) > float64(ratio.MilliValue())*float64(request.MilliValue())) {
			return fmt.Sprintf("a %s limit of at most %s times its request", name, &ratio)
		}
	}
	return ""
}
