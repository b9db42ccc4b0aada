package evaluator

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"

	"rollcall.dev/rollcall/internal/model/resourcequota"
	"rollcall.dev/rollcall/internal/plan/check"
)

// quotaRefusal matches the server's refusal, which lists the resources that would be exceeded. Quota is the last check
// of admission, so a pod that gets this far has passed all others.
var quotaRefusal = regexp.MustCompile(`exceeded quota: ([^ ]+), requested: ([^ ]+), used: ([^ ]+), limited: ([^ ]+)`)

// fitsInPlaceOf reports whether a refusal is for a quota that would have room once the old pod is gone.
func fitsInPlaceOf(refusal string, old, replacement *corev1.PodSpec) bool {
	match := quotaRefusal.FindStringSubmatch(refusal)
	// A quota can be scoped to a priority class, and then the old pod may not count against it.
	if match == nil || old.PriorityClassName != replacement.PriorityClassName {
		return false
	}
	requested, used, limited := amounts(match[2]), amounts(match[3]), amounts(match[4])
	for name, need := range requested {
		freed, declared := resourcequota.Usage(old, name)
		if _, declaredNow := resourcequota.Usage(replacement, name); !declared && !declaredNow {
			// The amount is a LimitRange's default, and so the same for both.
			freed = need
		}
		total := used[name]
		total.Sub(freed)
		total.Add(need)
		if total.Cmp(limited[name]) > 0 {
			return false
		}
	}
	return len(requested) > 0
}

func amounts(list string) map[string]resource.Quantity {
	parsed := map[string]resource.Quantity{}
	for item := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(item, "=")
		if quantity, err := resource.ParseQuantity(value); err == nil {
			parsed[name] = quantity
		}
	}
	return parsed
}

// fitsAll judges a replacement that fitsInPlaceOf a refusal. The server names only the first quota that has no room, so
// the others are judged here.
func fitsAll(quotas []corev1.ResourceQuota, refusal string, old, replacement *corev1.PodSpec) check.Result {
	named, result := quotaRefusal.FindStringSubmatch(refusal)[1], check.Result{State: check.Pass}
	for _, quota := range quotas {
		// The refusal's own amounts are better than the template's, unless the old pod frees nothing there.
		if !resourcequota.Covers(&quota, replacement) || (quota.Name == named && resourcequota.Covers(&quota, old)) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			total, hard := quota.Status.Used[name].DeepCopy(), quota.Status.Hard[name]
			total.Add(quotaGrowth(&quota, old, replacement, name))
			need, _ := resourcequota.Usage(replacement, string(name))
			defaulted := leftToDefault(replacement, name)
			switch {
			case total.Cmp(hard) > 0 && (!need.IsZero() || defaulted > 0):
				return check.Result{State: check.Fail, Detail: fmt.Sprintf(
					"exceeded quota: %s, even in the old pod's place: %s would be %s, and is limited to %s", quota.Name, name, &total, &hard)}
			case defaulted > leftToDefault(old, name):
				result = check.Result{State: check.Unknown, Detail: fmt.Sprintf(
					"quota %s is full, which hides whether quota %s has room for the default %s; set that in the template", named, quota.Name, name)}
			}
		}
	}
	return result
}

// leftToDefault counts the containers that must get their amount of a quota's resource from a LimitRange. The server
// insists on an amount only for CPU and memory.
func leftToDefault(spec *corev1.PodSpec, name corev1.ResourceName) (count int) {
	kind := corev1.ResourceName(strings.TrimPrefix(strings.TrimPrefix(string(name), "requests."), "limits."))
	if spec.Resources != nil || (kind != corev1.ResourceCPU && kind != corev1.ResourceMemory) {
		return 0
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		if _, declared := resourcequota.Usage(&corev1.PodSpec{Containers: []corev1.Container{container}}, string(name)); !declared {
			count++
		}
	}
	return count
}

// costsMore reports whether a replacement can use more of some quota than the old pod does.
func costsMore(old, replacement *corev1.PodSpec) bool {
	if !resourcequota.SameScopes(old, replacement) {
		return true
	}
	grows := func(name string) bool {
		more := growth(old, replacement, name)
		return more.Sign() > 0
	}
	pod, all := &corev1.Pod{Spec: *replacement}, podresource.PodResourcesOptions{}
	for _, asked := range []corev1.ResourceList{podresource.PodRequests(pod, all), podresource.PodLimits(pod, all)} {
		for name := range asked {
			if grows("requests."+string(name)) || grows("limits."+string(name)) {
				return true
			}
		}
	}
	return false
}

// headroom returns how many replacements the quotas have room for, but at least 1; 0 if none of them sets a bound.
func headroom(quotas []corev1.ResourceQuota, old, replacement *corev1.PodSpec) int {
	least := math.Inf(1)
	for _, quota := range quotas {
		for name, room := range quota.Status.Hard {
			if more := quotaGrowth(&quota, old, replacement, name); more.Sign() > 0 {
				room.Sub(quota.Status.Used[name])
				least = min(least, room.AsApproximateFloat64()/more.AsApproximateFloat64())
			}
		}
	}
	if math.IsInf(least, 1) {
		return 0
	}
	return int(min(max(least, 1), math.MaxInt32))
}

// quotaGrowth is growth within one quota, whose scopes may leave out either pod.
func quotaGrowth(quota *corev1.ResourceQuota, old, replacement *corev1.PodSpec, name corev1.ResourceName) resource.Quantity {
	switch {
	case !resourcequota.Covers(quota, replacement):
		return resource.Quantity{}
	case !resourcequota.Covers(quota, old):
		whole, _ := resourcequota.Usage(replacement, string(name))
		return whole
	default:
		return growth(old, replacement, string(name))
	}
}

// growth returns by how much a quota's resource, such as requests.cpu, is used more once a pod has been replaced.
func growth(old, replacement *corev1.PodSpec, name string) resource.Quantity {
	before, _ := resourcequota.Usage(old, name)
	after, _ := resourcequota.Usage(replacement, name)
	after.Sub(before)
	return after
}
