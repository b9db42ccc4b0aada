package preview

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/resourcequota"
)

// warnQuotaRunsOut warns of a quota that has no room for all the new pods. A dry run shows only that it has for one.
func (p *previewer) warnQuotaRunsOut(due []string) {
	pod := p.fits.target
	if pod.Refusal != nil {
		return
	}
	for _, quota := range p.cluster.admission.Quotas(p.result.Namespace) {
		if !resourcequota.Covers(quota, pod.Spec) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			each, _ := resourcequota.Usage(pod.Spec, string(name))
			if each.IsZero() {
				continue
			}
			total, hard := p.usedWithout(quota, name, sets.New(due...).Insert(p.result.Remove...)), quota.Spec.Hard[name]
			for range due {
				total.Add(each)
			}
			if total.Cmp(hard) > 0 {
				p.result.warn(Finding{
					Code:    PodRefused,
					Message: fmt.Sprintf("the API server would refuse new pods before every node has one: ResourceQuota %s limits %s to %s, and they would bring it to %s", quota.Name, name, &hard, &total),
					Fix:     fmt.Sprintf("raise its %s to at least %s, or make the pod meet it", name, &total),
				})
			}
		}
	}
}

// usedWithout returns how much of a quota's resource is used once the DaemonSet's present pods have left some nodes.
func (p *previewer) usedWithout(quota *corev1.ResourceQuota, name corev1.ResourceName, nodes sets.Set[string]) resource.Quantity {
	used, counted := quota.Status.Used[name]
	used = used.DeepCopy()
	for _, pod := range p.cluster.snapshot.Pods {
		if pod.Namespace != p.result.Namespace || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		spec, leaves := pod.Spec, p.fits.own[pod.UID] && nodes.Has(cluster.TargetNode(pod))
		if leaves && p.before != nil {
			// A snapshot does not keep the pod affinity by which a quota can be scoped.
			spec.Affinity = p.before.DaemonSet.Template.Typed.Spec.Affinity
		}
		switch amount, _ := resourcequota.Usage(&spec, string(name)); {
		case !resourcequota.Covers(quota, &spec):
		case counted && leaves:
			used.Sub(amount)
		case !counted && !leaves:
			used.Add(amount)
		}
	}
	return used
}
