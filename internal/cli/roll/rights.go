package roll

import (
	"context"
	"fmt"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/policy"
)

// missingRights describes each of the needed rights that the user does not have.
func missingRights(ctx context.Context, client *kube.Client, needed ...rights.Right) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	denied, err := rights.OfSelf(client.Typed).Missing(ctx, needed)
	var missing []string
	for _, r := range denied {
		where := "across the cluster"
		if r.Namespace != "" {
			where = "in namespace " + r.Namespace
		}
		missing = append(missing, strings.Join(r.Verbs, ", ")+" "+path.Join(r.Resource, r.Subresource)+" "+where)
	}
	return missing, err
}

var watchVerbs = []string{"list", "watch"}

func requireRights(ctx context.Context, client *kube.Client, needed ...rights.Right) error {
	missing, err := missingRights(ctx, client, needed...)
	if len(missing) > 0 {
		return fmt.Errorf("no right to %s; ask the cluster's administrator", strings.Join(missing, "; or to "))
	}
	return err
}

// CheckRights refuses a user who could not watch the DaemonSets of a namespace or, if deletes is set, delete their pods.
func CheckRights(ctx context.Context, client *kube.Client, namespace string, deletes bool) error {
	pods := rights.Right{Verbs: watchVerbs, Resource: "pods", Namespace: namespace}
	if deletes {
		pods.Verbs = []string{"list", "watch", "delete"}
	}
	return requireRights(ctx, client, pods,
		rights.Right{Verbs: watchVerbs, Resource: "nodes"},
		rights.Right{Verbs: []string{"get", "list", "watch"}, Group: appsv1.GroupName, Resource: "daemonsets", Namespace: namespace},
		rights.Right{Verbs: watchVerbs, Group: appsv1.GroupName, Resource: "controllerrevisions", Namespace: namespace})
}

// mayDryRun reports whether the user may create pods, which a dry run needs, and warns if not.
func mayDryRun(ctx context.Context, client *kube.Client, namespace string, screen Screen) (bool, error) {
	missing, err := missingRights(ctx, client, rights.Right{Verbs: []string{"create"}, Resource: "pods", Namespace: namespace})
	if len(missing) > 0 {
		screen.Log(Warning, "no right to "+missing[0]+", so the dry run is skipped: a pod may be deleted whose replacement is then refused, or cannot be pulled")
	}
	return len(missing) == 0, err
}

// maySeeAllPods reports whether the gate workloads can watch the pods of every namespace, and warns if it applies and cannot.
func maySeeAllPods(ctx context.Context, o Options) (bool, error) {
	if !policy.JudgesWorkloads(o.Rollout) {
		return false, nil
	}
	missing, err := missingRights(ctx, o.Client, rights.Right{Verbs: watchVerbs, Resource: "pods"})
	if len(missing) > 0 {
		o.Screen.Log(Warning, "no right to "+missing[0]+", so harm to other pods is seen only in namespace "+o.DaemonSet.Namespace)
	}
	return len(missing) == 0, err
}

func (l *lease) rights() []rights.Right {
	return []rights.Right{
		{Verbs: []string{"get", "update"}, Group: coordinationv1.GroupName, Resource: "leases", Namespace: l.ds.Namespace, Name: l.name()},
		{Verbs: []string{"create"}, Group: coordinationv1.GroupName, Resource: "leases", Namespace: l.ds.Namespace},
	}
}
