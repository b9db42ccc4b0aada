package explain

import (
	"cmp"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

var quotaName = regexp.MustCompile(`(?:exceeded|failed) quota: ([a-z0-9.-]+)`)

// RefusalFix advises on what the API server said when it refused a pod. A webhook or an admission policy may say anything,
// so those come first.
func RefusalFix(ds *cluster.DaemonSet, said string) (fix, command string) {
	spec, namespace := &ds.Template.Typed.Spec, ds.Namespace
	describeQuota := []string{"describe", "resourcequota", "-n", namespace}
	if m := quotaName.FindStringSubmatch(said); m != nil {
		describeQuota = append(describeQuota, m[1])
	}
	switch {
	case containsAny(said, "failed calling webhook"):
		return "repair the webhook, which does not answer; if it needs this daemon to be reached, exempt the DaemonSet's namespace from it", ""
	case containsAny(said, "admission webhook"):
		return "make the pod acceptable to the webhook, or exempt the DaemonSet from it", ""
	case containsAny(said, "validatingadmissionpolicy"):
		return "make the pod acceptable to the admission policy, or exempt the DaemonSet from it", ""
	case containsAny(said, "insufficient quota to match these scopes") && spec.PriorityClassName != "" && containsAny(said, "priorityclass"):
		return "create a ResourceQuota for priority class " + spec.PriorityClassName + ": this cluster admits it only in a namespace that has one", CreatePriorityQuota(ds)
	case containsAny(said, "insufficient quota"):
		return "create a ResourceQuota for what the message names: this cluster admits that only in a namespace that has one", ""
	case containsAny(said, "must specify"):
		return "give every container the requests and limits that the message names, as the namespace's quota counts them", kubectl(describeQuota...)
	case containsAny(said, "status unknown for quota"):
		return "wait: the quota is new, and has not been counted yet", ""
	case containsAny(said, "quota"):
		return "raise the quota, or make the pod meet it", kubectl(describeQuota...)
	case containsAny(said, "podsecurity"):
		return "make the pod meet the namespace's Pod Security level, or relax its label pod-security.kubernetes.io/enforce", ""
	case containsAny(said, "security context constraint"):
		return "grant the pod's ServiceAccount a security context constraint that admits it", ""
	case containsAny(said, "error looking up service account"):
		return "correct the template's serviceAccountName, or create the ServiceAccount and bind its roles",
			kubectl("create", "serviceaccount", "-n", namespace, cmp.Or(spec.ServiceAccountName, "default"))
	case containsAny(said, "no priorityclass with name"):
		return "create the PriorityClass, or correct the template's priorityClassName", kubectl("get", "priorityclasses")
	case containsAny(said, "runtimeclass") && containsAny(said, "not found"):
		return "create the RuntimeClass, or correct the template's runtimeClassName", kubectl("get", "runtimeclasses")
	case containsAny(said, " usage per ", "limit to request ratio"):
		return "bring the requests and limits within the namespace's LimitRange, or widen that", kubectl("describe", "limitrange", "-n", namespace)
	case containsAny(said, "because it is being terminated"):
		return "nothing: the namespace is being deleted", ""
	default:
		return "correct what the message names; the controller tries again by itself", ""
	}
}

// CreatePriorityQuota writes the command for a quota that admits the template's priority class, and that no fleet outgrows.
func CreatePriorityQuota(ds *cluster.DaemonSet) string {
	class := ds.Template.Typed.Spec.PriorityClassName
	quota := struct {
		metav1.TypeMeta

		Metadata metav1.ObjectMeta        `json:"metadata"`
		Spec     corev1.ResourceQuotaSpec `json:"spec"`
	}{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"}, Metadata: metav1.ObjectMeta{Name: class},
		Spec: corev1.ResourceQuotaSpec{
			Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1M")},
			ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
				{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{class}},
			}},
		},
	}
	return text.CommandLine("echo", compact(quota)) + " | " + kubectl("create", "-n", ds.Namespace, "-f", "-")
}
