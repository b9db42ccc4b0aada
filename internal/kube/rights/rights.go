// Package rights lists the RBAC permissions that the controller needs, and checks which of them a user has.
package rights

import (
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/outbox"
	"rollcall.dev/rollcall/internal/kube/probe"
)

// Right is some verbs on one resource, in one namespace or in all.
type Right struct {
	Group, Resource, Subresource string
	Namespace, Name              string
	Verbs                        []string
}

func (r Right) String() string {
	what := r.Resource
	if r.Group != "" {
		what += "." + r.Group
	}
	if r.Subresource != "" {
		what += "/" + r.Subresource
	}
	if r.Name != "" {
		what += " named " + r.Name
	}
	if r.Namespace != "" {
		what += " in " + r.Namespace
	}
	return strings.Join(r.Verbs, ", ") + " " + what
}

// Join lists rights in a phrase.
func Join(rights []Right) string {
	words := make([]string, len(rights))
	for i, r := range rights {
		words[i] = r.String()
	}
	return strings.Join(words, "; ")
}

// Setup is the configuration that determines which rights a controller needs.
type Setup struct {
	Mode leader.Mode
	// LeaseNamespace is empty without leader election, and WebhookNamespace without webhooks.
	LeaseNamespace, WebhookNamespace string
	// Policies and ClusterPolicies are set when those CRDs are installed.
	Policies, ClusterPolicies bool
	// SecretExists is set when the webhooks' Secret exists. The right to create Secrets, which RBAC cannot limit to one
	// name, is then not needed.
	SecretExists bool
	// NodeActions is set when the controller is to drain, lock and untaint nodes for some namespace.
	NodeActions bool
}

// Controller returns the rights without which a controller does not start. In replace mode they are a subset of the
// stock controller's role, except for the Lease and policies.
func Controller(setup Setup) []Right {
	rights := replaceMode()
	if setup.Mode == leader.Companion {
		rights = companionMode()
	}
	if namespace := setup.LeaseNamespace; namespace != "" {
		rights = append(rights,
			Right{Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace, Verbs: []string{"create"}},
			Right{Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace, Name: leader.LeaseName, Verbs: []string{"get", "update"}})
	}
	if resource := v1alpha1.PolicyResource; setup.Policies {
		rights = append(rights,
			Right{Group: resource.Group, Resource: resource.Resource, Verbs: []string{"get", "list", "watch"}},
			Right{Group: resource.Group, Resource: resource.Resource, Subresource: "status", Verbs: []string{"update"}})
	}
	if resource := v1alpha1.ClusterPolicyResource; setup.ClusterPolicies {
		rights = append(rights,
			Right{Group: resource.Group, Resource: resource.Resource, Verbs: []string{"list", "watch"}},
			Right{Group: resource.Group, Resource: v1alpha1.PolicyResource.Resource, Verbs: []string{"create", "update", "delete"}})
	}
	if setup.NodeActions {
		rights = append(rights, NodeActions()...)
	}
	if setup.WebhookNamespace != "" {
		rights = append(rights, webhooks(setup)...)
	}
	return rights
}

func replaceMode() []Right {
	return []Right{
		{Group: appsv1.GroupName, Resource: "daemonsets", Verbs: []string{"get", "list", "watch"}},
		{Group: appsv1.GroupName, Resource: "daemonsets", Subresource: "status", Verbs: []string{"update"}},
		{Group: appsv1.GroupName, Resource: "controllerrevisions", Verbs: []string{"get", "list", "watch", "create", "patch", "delete"}},
		{Resource: "nodes", Verbs: []string{"list", "watch"}},
		{Resource: "pods", Verbs: []string{"list", "watch", "create", "patch", "delete"}},
		{Resource: "events", Verbs: []string{"create", "patch"}},
	}
}

func companionMode() []Right {
	return []Right{
		{Group: appsv1.GroupName, Resource: "daemonsets", Verbs: []string{"get", "list", "watch"}},
		{Group: appsv1.GroupName, Resource: "controllerrevisions", Verbs: []string{"get", "list", "watch", "create", "delete"}},
		{Resource: "nodes", Verbs: []string{"list", "watch"}},
		{Resource: "pods", Verbs: []string{"list", "watch", "create", "patch", "delete"}},
		{Resource: "events", Verbs: []string{"create", "patch"}},
	}
}

func webhooks(setup Setup) []Right {
	const group = admissionregistrationv1.GroupName
	rights := []Right{
		{Resource: "nodes", Verbs: []string{"get"}},
		{Group: authorizationv1.GroupName, Resource: "subjectaccessreviews", Verbs: []string{"create"}},
		{Group: group, Resource: "mutatingwebhookconfigurations", Name: probe.ConfigurationName, Verbs: []string{"get", "update"}},
		{Group: group, Resource: "validatingwebhookconfigurations", Name: probe.ConfigurationName, Verbs: []string{"get", "update"}},
		{Resource: "secrets", Namespace: setup.WebhookNamespace, Name: probe.SecretName, Verbs: []string{"get", "update"}},
	}
	if !setup.SecretExists {
		rights = append(rights, Right{Resource: "secrets", Namespace: setup.WebhookNamespace, Verbs: []string{"create"}})
	}
	return rights
}

// NodeActions returns the rights to cordon, untaint and evict, which a controller needs only with --node-action-namespaces.
func NodeActions() []Right {
	return []Right{
		{Resource: "nodes", Verbs: []string{"get", "patch"}},
		{Resource: "pods", Subresource: "eviction", Verbs: []string{"create"}},
	}
}

// ConfigMaps returns the rights without which a controller runs, but follows every policy as if it had config: Ignore.
func ConfigMaps() []Right {
	return []Right{{Resource: "configmaps", Verbs: []string{"get", "list", "watch", "create", "delete"}}}
}

// Notifications returns the rights without which a controller sends notifications, but a new leader may lose or repeat some.
func Notifications(leaseNamespace string) []Right {
	return []Right{
		{Resource: "configmaps", Namespace: leaseNamespace, Verbs: []string{"create"}},
		{Resource: "configmaps", Namespace: leaseNamespace, Name: outbox.Name, Verbs: []string{"get", "update"}},
	}
}

// DeletionRecord returns the rights without which a controller runs, but keeps no deletion record.
func DeletionRecord() []Right {
	resource := v1alpha1.DeletionLogResource
	return []Right{{Group: resource.Group, Resource: resource.Resource, Verbs: []string{"get", "list", "create", "update", "delete"}}}
}
