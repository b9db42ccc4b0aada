package chart_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// wantRights checks that the installed controller has just the rights that the harness gives it in the other tests.
func (c *cluster) wantRights(namespace string, release harness.Release) {
	c.t.Helper()
	rbac := c.Sandbox.Client.RbacV1()
	everywhere, errCluster := rbac.ClusterRoles().Get(c.t.Context(), "rollcall", metav1.GetOptions{})
	local, errLocal := rbac.Roles(namespace).Get(c.t.Context(), "rollcall", metav1.GetOptions{})
	harness.Must(c.t, errors.Join(errCluster, errLocal))
	harness.Equal(c.t, "the ClusterRole", everywhere.Rules, release.ClusterRules())
	harness.Equal(c.t, "the Role", local.Rules, release.NamespaceRules())
	bound := c.Sandbox.Kubectl(c.t, "get", "clusterrolebindings,rolebindings", "--all-namespaces", "-o",
		`jsonpath={range .items[?(@.subjects[0].name=="rollcall")]}{.metadata.namespace}:{.roleRef.kind}/{.roleRef.name} {end}`)
	harness.Equal(c.t, "the roles that are bound", strings.Fields(bound), []string{":ClusterRole/rollcall", namespace + ":Role/rollcall"})
}

func TestRulesHaveNoWildcardAndOneSecret(t *testing.T) {
	for release, want := range map[harness.Release][]rbacv1.PolicyRule{
		harness.Replace: nil, harness.BareCompanion: nil, harness.Companion: {harness.Rule("get update", "", "secrets", harness.WebhookSecret)},
	} {
		var secrets []rbacv1.PolicyRule
		for _, rule := range slices.Concat(release.ClusterRules(), release.NamespaceRules()) {
			if strings.Contains(strings.Join(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs, rule.NonResourceURLs), ""), "*") {
				t.Errorf("%s has a wildcard: %v", release, rule)
			}
			if slices.Contains(rule.Resources, "secrets") {
				secrets = append(secrets, rule)
			}
		}
		harness.Equal(t, "the rights of "+string(release)+" to Secrets", secrets, want)
	}
}

func TestStaticPodHasTheRightsOfReplaceMode(t *testing.T) {
	read := func(file string) map[string][]rbacv1.PolicyRule {
		manifest, err := os.ReadFile(harness.InCheckout(t, file))
		harness.Must(t, err)
		rules := map[string][]rbacv1.PolicyRule{}
		for document := range strings.SplitSeq(string(manifest), "\n---\n") {
			var role rbacv1.Role
			harness.Must(t, yaml.Unmarshal([]byte(document), &role))
			rules[role.Kind] = append(rules[role.Kind], role.Rules...)
		}
		return rules
	}
	rules := read("deploy/static/rbac.yaml")
	harness.Equal(t, "the ClusterRole of deploy/static/rbac.yaml", rules["ClusterRole"], harness.Replace.ClusterRules())
	harness.Equal(t, "the Role of deploy/static/rbac.yaml", rules["Role"], harness.Replace.NamespaceRules())
	harness.Equal(t, "the ClusterRole of deploy/static/node-actions.yaml", read("deploy/static/node-actions.yaml")["ClusterRole"], harness.NodeActionRules())
}

func TestNoRightToEvictCordonOrUntaintByDefault(t *testing.T) {
	for _, release := range []harness.Release{harness.Replace, harness.Companion, harness.BareCompanion} {
		for _, rule := range release.ClusterRules() {
			writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
			if writes && slices.ContainsFunc(rule.Resources, func(r string) bool { return strings.HasPrefix(r, "nodes") || r == "pods/eviction" }) {
				t.Errorf("%s may act on nodes: %v", release, rule)
			}
		}
	}
}

// allowed returns those of the actions, each a verb and a resource, that the user may take in the namespace.
func (c *cluster) allowed(user, namespace string, actions []string) (granted []string) {
	c.t.Helper()
	for _, action := range actions {
		verb, resource, _ := strings.Cut(action, " ")
		question := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: v1alpha1.PolicyResource.Group}
		if question.Resource, question.Subresource, _ = strings.Cut(resource, "/"); question.Resource == "daemonsets" {
			question.Group = "apps"
		}
		review, err := c.Sandbox.Client.AuthorizationV1().SubjectAccessReviews().Create(c.t.Context(),
			&authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: question}}, metav1.CreateOptions{})
		harness.Must(c.t, err)
		if review.Status.Allowed {
			granted = append(granted, action)
		}
	}
	return granted
}

// checkRolesForPeople binds each role in the scope to a user of the same name.
func (c *cluster) checkRolesForPeople(aggregated bool) {
	c.t.Helper()
	var (
		read  = []string{"get daemonsetpolicies", "watch daemonsetpolicies", "list deletionlogs", "list clusterdaemonsetpolicies"}
		steer = []string{"update daemonsetpolicies/status"}
		write = []string{"create daemonsetpolicies", "patch daemonsetpolicies", "delete daemonsetpolicies"}
		admin = []string{"create clusterdaemonsetpolicies"}
		edit  = []string{"update daemonsets"}
		all   = slices.Concat(read, steer, write, edit, []string{"update deletionlogs", "delete deletionlogs"}, admin)
	)
	roles := map[string][]string{
		"view": read, "edit": slices.Concat(read, steer, write, edit), "admin": slices.Concat(read, steer, write, edit),
		"rollcall-view": read, "rollcall-steer": slices.Concat(read[:1], steer), "rollcall-edit": slices.Concat(read[:2], write),
		"rollcall-admin": slices.Concat(read[3:], admin),
	}
	if !aggregated {
		roles["view"], roles["edit"], roles["admin"] = nil, edit, edit
	}
	for role, want := range roles {
		_, err := c.Sandbox.Client.RbacV1().RoleBindings(c.Namespace).Update(c.t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role}},
		}, metav1.UpdateOptions{})
		harness.Must(c.t, err)
		harness.Eventually(c.t, fmt.Sprintf("%s to allow %q", role, want), func() error {
			if got := c.allowed(role, c.Namespace, all); !slices.Equal(got, want) {
				return fmt.Errorf("%q", got)
			}
			return nil
		})
		harness.Equal(c.t, "what "+role+" allows in another namespace", c.allowed(role, "default", all), nil)
	}
}

// wantPriority checks which priority levels the API server gives a user's requests.
func (c *cluster) wantPriority(user, leaseNamespace string) {
	c.t.Helper()
	config := rest.CopyConfig(c.Sandbox.Config)
	config.Impersonate.UserName = user
	client, err := rest.HTTPClientFor(config)
	harness.Must(c.t, err)
	for path, name := range map[string]string{"/apis/coordination.k8s.io/v1/namespaces/" + leaseNamespace + "/leases/rollcall": "leader-election", "/api/v1/nodes": "workload-high"} {
		level, err := c.Sandbox.Client.FlowcontrolV1().PriorityLevelConfigurations().Get(c.t.Context(), name, metav1.GetOptions{})
		harness.Must(c.t, err)
		request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, config.Host+path, http.NoBody)
		harness.Must(c.t, err)
		response, err := client.Do(request)
		harness.Must(c.t, err)
		harness.Must(c.t, response.Body.Close())
		harness.Equal(c.t, "whether "+path+" has the level "+name, response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID), string(level.UID))
	}
}
