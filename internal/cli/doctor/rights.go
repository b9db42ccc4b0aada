package doctor

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/policy"
)

const (
	// helmUpgrade needs the flag because Helm 4 applies on the server, which refuses to undo another client's edit.
	helmUpgrade = "helm upgrade (on Helm 4, with --force-conflicts)"
	grantRights = "restore the chart's roles and Secret with " + helmUpgrade + ", or grant these"
)

func (d *diagnosis) controllerRights() {
	profile, _ := d.installed()
	switch {
	case profile == nil && cmp.Or(d.Leases.Err, d.Deployments.Err) != nil:
		d.unchecked("whose rights to check", cmp.Or(d.Leases.Err, d.Deployments.Err))
	case profile == nil:
		d.addFinding(Unchecked, "", "no controller leads and no Deployment has replicas, so there are no rights to check")
	case profile.User == "":
		d.addFinding(Unchecked, "read its log: it checks its rights as it starts", "the controller does not tell which user it is")
	case cmp.Or(d.Missing.Err, d.MissingToRecord.Err, d.MissingToKeep.Err) != nil:
		d.unchecked("the rights of "+profile.User, cmp.Or(d.Missing.Err, d.MissingToRecord.Err, d.MissingToKeep.Err))
	case len(d.Missing.Value) > 0:
		d.addFinding(Problem, grantRights, "%s may not %s", profile.User, rights.Join(slices.Concat(d.Missing.Value, d.MissingToRecord.Value)))
	case len(d.MissingToRecord.Value) > 0:
		d.addFinding(Problem, grantRights, "deletions are not recorded, as %s may not %s", profile.User, rights.Join(d.MissingToRecord.Value))
	case len(d.MissingToKeep.Value) > 0:
		d.addFinding(Warning, grantRights, "ConfigMaps are not rolled back, as %s may not %s", profile.User, rights.Join(d.MissingToKeep.Value))
	case len(profile.NodeActions) > 0:
		d.ok("%s has all that %s mode needs, and may drain, lock and untaint nodes for %s", profile.User, profile.Mode, describeNodeActions(profile.NodeActions))
	default:
		d.ok("%s has all that %s mode needs", profile.User, profile.Mode)
	}
}

func describeNodeActions(namespaces []string) string {
	if slices.Contains(namespaces, policy.AnyNamespace) {
		return "whoever may write a policy in any namespace"
	}
	return "the DaemonSets of " + firstFew(namespaces)
}

// commandRights returns the rights that the commands need in a namespace. All are in Missing until they are reviewed.
func commandRights(namespace string) []CommandRights {
	follow, policies, logs := []string{"list", "watch"}, v1alpha1.PolicyResource, v1alpha1.DeletionLogResource
	return []CommandRights{
		{"status, explain and plan", []rights.Right{
			{Resource: "nodes", Verbs: follow},
			{Namespace: namespace, Resource: "pods", Verbs: follow},
			{Namespace: namespace, Resource: "events", Verbs: follow},
			{Namespace: namespace, Group: appsv1.GroupName, Resource: "daemonsets", Verbs: []string{"get", "list", "watch"}},
			{Namespace: namespace, Group: appsv1.GroupName, Resource: "controllerrevisions", Verbs: follow},
			{Namespace: namespace, Group: policies.Group, Resource: policies.Resource, Verbs: follow},
		}},
		{"deletions and why", []rights.Right{{Namespace: namespace, Group: logs.Group, Resource: logs.Resource, Verbs: []string{"list"}}}},
		{"pause, resume, promote, abort, rollback and retry", []rights.Right{
			{Namespace: namespace, Group: policies.Group, Resource: policies.Resource, Verbs: []string{"get"}},
			{Namespace: namespace, Group: policies.Group, Resource: policies.Resource, Subresource: "status", Verbs: []string{"update"}},
		}},
		{"roll and restart", []rights.Right{{Namespace: namespace, Resource: "pods", Verbs: []string{"delete"}}}},
	}
}

// userRights only warns, because a user may be meant to have few rights.
func (d *diagnosis) userRights() {
	if d.UserRights.Err != nil {
		d.unchecked("your own rights", d.UserRights.Err)
		return
	}
	found, user := len(d.Findings), cmp.Or(d.User, "this user")
	for _, commands := range d.UserRights.Value {
		if len(commands.Missing) > 0 {
			d.addFinding(Warning, "ask for them if you need these commands; the chart has the ClusterRoles rollcall-view and rollcall-steer",
				"for %s, %s lacks the rights to %s", commands.Commands, user, rights.Join(commands.Missing))
		}
	}
	if len(d.Findings) == found {
		d.ok("%s may read, steer and delete pods in namespace %s", user, d.Namespace)
	}
}
