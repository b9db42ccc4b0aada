package evaluator

import (
	"math"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
)

// quotaRefusal matches the server's refusal, which lists the resources that would be exceeded. Quota is the last check
// of admission, so a pod that gets this far has passed all others.
var quotaRefusal = regexp.MustCompile(`exceeded quota: [^ ]+, requested: ([^ ]+), used: ([^ ]+), limited: ([^ ]+)`)

// fitsInPlaceOf reports whether a refusal is for a quota that would have room once the old pod is gone.
func fitsInPlaceOf(refusal string, old, replacement *corev1.PodSpec) bool {
	match := quotaRefusal.FindStringSubmatch(refusal)
	// A quota can be scoped to a priority class, and then the old pod may not count against it.
	if match == nil || old.PriorityClassName != replacement.PriorityClassName {
		return false
	}
	requested, used, limited := amounts(match[1]), amounts(match[2]), amounts(match[3])
	for name, need := range requested {
		freed, declared := quotaUsage(old, name)
		if _, declaredNow := quotaUsage(replacement, name); !declared && !declaredNow {
			// The resource counts pods, or the amount is a LimitRange's default, and so the same for both.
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

func costsMore(old, replacement *corev1.PodSpec) bool {
	pod, all := &corev1.Pod{Spec: *replacement}, podresource.PodResourcesOptions{}
	for _, asked := range []corev1.ResourceList{podresource.PodRequests(pod, all), podresource.PodLimits(pod, all)} {
		for name := range asked {
			if growth(old, replacement, "requests."+string(name)) > 0 || growth(old, replacement, "limits."+string(name)) > 0 {
				return true
			}
		}
	}
	return false
}

// headroom returns how many replacements the quotas have room for, but at least 1; 0 if none of them sets a bound. It
// ignores their scopes, which can only make it too low.
func headroom(quotas []corev1.ResourceQuota, old, replacement *corev1.PodSpec) int {
	least := math.Inf(1)
	for _, quota := range quotas {
		for name, room := range quota.Status.Hard {
			if more := growth(old, replacement, string(name)); more > 0 {
				room.Sub(quota.Status.Used[name])
				least = min(least, room.AsApproximateFloat64()/more)
			}
		}
	}
	if math.IsInf(least, 1) {
		return 0
	}
	return int(min(max(least, 1), math.MaxInt32))
}

// growth returns by how much a quota's resource, such as requests.cpu, is used more once a pod has been replaced.
func growth(old, replacement *corev1.PodSpec, name string) float64 {
	before, _ := quotaUsage(old, name)
	after, _ := quotaUsage(replacement, name)
	after.Sub(before)
	return after.AsApproximateFloat64()
}

// quotaUsage returns how much a pod's own spec uses of a quota's resource, such as requests.cpu.
func quotaUsage(spec *corev1.PodSpec, name string) (resource.Quantity, bool) {
	pod := &corev1.Pod{Spec: *spec}
	limited, isLimit := strings.CutPrefix(name, "limits.")
	if !isLimit {
		limited = strings.TrimPrefix(name, "requests.")
		if request, ok := podresource.PodRequests(pod, podresource.PodResourcesOptions{})[corev1.ResourceName(limited)]; ok {
			return request, true
		}
	}
	// A request that is not given defaults to the limit.
	limit, ok := podresource.PodLimits(pod, podresource.PodResourcesOptions{})[corev1.ResourceName(limited)]
	return limit, ok
}
