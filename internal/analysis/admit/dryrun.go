package admit

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// DryRun is the API server's answer about a pod. At most one field is set.
type DryRun struct {
	Pod     *corev1.PodSpec
	Refusal string
	// Skipped says why a server that was asked gave no answer.
	Skipped string
}

// StandIn returns a template for the dry run, which does not name the objects that only the files have. The API server would
// refuse the pod for the first of those, and say nothing of the rest. Only its Raw form is changed.
func (c *Cluster) StandIn(namespace string, template *cluster.Template) *cluster.Template {
	standIn := &cluster.Template{Raw: maps.Clone(template.Raw), Typed: template.Typed}
	spec, _ := standIn.Raw["spec"].(map[string]any)
	spec = maps.Clone(spec)
	for _, field := range c.withheld(namespace, &template.Typed.Spec) {
		delete(spec, field)
	}
	standIn.Raw["spec"] = spec
	return standIn
}

// withheld names the fields that a stand-in lacks.
func (c *Cluster) withheld(namespace string, template *corev1.PodSpec) (fields []string) {
	if c.Find(Ref{ServiceAccount, namespace, accountOf(template)}).Presence == InFiles {
		fields = append(fields, "serviceAccountName", "serviceAccount")
	}
	if c.changesPriority(template) {
		fields = append(fields, "priorityClassName", "priority", "preemptionPolicy")
	}
	if c.changesRuntime(template) {
		fields = append(fields, "runtimeClassName", "overhead")
	}
	return fields
}

// filesMayLift reports whether the refusal of a stand-in rests on something that the files change. A webhook or an admission
// policy may select by a namespace's labels, and is otherwise taken to name what it objects to.
func (a *admission) filesMayLift(refusal string) bool {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(refusal), strings.ToLower(phrase)) })
	}
	stored, applied := a.namespaces(a.namespace)
	switch {
	case says("violates PodSecurity"):
		return a.relabels(a.namespace, "pod-security.kubernetes.io/enforce")
	case says("exceeded quota", "failed quota", "insufficient quota"):
		return a.changesQuotas() || a.changesLimits(a.namespace) || a.changesPriority(a.template)
	case says("status unknown for quota"):
		return true
	case says(" usage per ", "limit to request ratio", ".resources."):
		return a.changesLimits(a.namespace)
	case says("conflicts with its namespace", "conflict with its namespace"):
		return len(applied.Annotations) > 0 && !maps.Equal(stored.Annotations, applied.Annotations)
	default:
		withheld := a.withheld(a.namespace, a.template)
		return a.relabels(a.namespace, "") || (a.changesLimits(a.namespace) && says("limit", "requests", "resources")) ||
			(slices.Contains(withheld, "serviceAccountName") && says("account", "security context constraint")) ||
			(slices.Contains(withheld, "priorityClassName") && says("priority")) || (slices.Contains(withheld, "runtimeClassName") && says("runtime"))
	}
}

func (a *admission) changesQuotas() bool {
	return slices.ContainsFunc(in(a.files.ResourceQuotas, a.namespace), func(applied *corev1.ResourceQuota) bool {
		stored := named(a.snapshot.Prerequisites.ResourceQuotas, a.namespace, applied.Name)
		return stored == nil || !equality.Semantic.DeepEqual(stored.Spec, applied.Spec)
	})
}
