package admit

import (
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Many Secrets and some ConfigMaps are in no manifest, as a controller or a Job writes them after the apply.

// orders reports whether a kind is one by which a controller is asked for a Secret or a ConfigMap: that of cert-manager or
// trust-manager, or one such as ExternalSecret, SealedSecret and SecretProviderClass.
func orders(kind string) bool {
	return kind != string(Secret) && (strings.Contains(kind, "Secret") || kind == "Certificate" || kind == "Bundle" || kind == "OnePasswordItem")
}

// MayMake reports whether an object of some kind belongs in Files.Others.
func MayMake(kind string) bool {
	return orders(kind) || slices.Contains([]string{"Service", "Role", "ClusterRole", "Job"}, kind)
}

// makerOf names an object of the files that may lead to a missing one being made; empty if there is none.
func (c *Cluster) makerOf(ref Ref) string {
	if ref.Kind != Secret && ref.Kind != ConfigMap {
		return ""
	}
	hasJob := slices.ContainsFunc(c.files.Others, func(object *unstructured.Unstructured) bool { return object.GetKind() == "Job" })
	for _, object := range in(c.files.Others, ref.Namespace) {
		var makes bool
		switch kind := object.GetKind(); {
		case orders(kind):
			makes = (ref.Kind == ConfigMap) == (kind == "Bundle") && (object.GetName() == ref.Name || mentions(object.Object["spec"], ref.Name))
		case kind == "Service":
			// OpenShift writes a serving certificate to the Secret that an annotation names.
			makes = ref.Kind == Secret && slices.Contains(slices.Collect(maps.Values(object.GetAnnotations())), ref.Name)
		case kind != "Job":
			// Many roles may create ConfigMaps only for their leader election. A slip in a name is likelier than either.
			makes = (ref.Kind == Secret || hasJob) && c.misspelt(ref) == "" && mayCreate(object, strings.ToLower(string(ref.Kind))+"s")
		}
		if makes {
			return object.GetKind() + " " + object.GetName()
		}
	}
	return ""
}

func mentions(value any, name string) bool {
	has := func(member any) bool { return mentions(member, name) }
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), has)
	case []any:
		return slices.ContainsFunc(value, has)
	default:
		return value == name
	}
}

func mayCreate(object *unstructured.Unstructured, resource string) bool {
	var role rbacv1.Role
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role) != nil {
		return false
	}
	return slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, resource) && (slices.Contains(rule.Verbs, "create") || slices.Contains(rule.Verbs, rbacv1.VerbAll))
	})
}
