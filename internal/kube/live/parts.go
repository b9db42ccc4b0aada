package live

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// partReader reads one part of a snapshot.
type partReader struct {
	part   snapshot.Part
	source *Source[metav1.Object]
	// required makes a forbidden list an error. Otherwise the part is reported as unseen.
	required bool
	// optional leaves the part empty, and unreported, if it is forbidden or the server does not have it.
	optional bool
	// crdMissing is set for a custom resource, which a cluster need not have.
	crdMissing func(context.Context) bool

	// The rest is guarded by the Watcher's mutex, and written only by the goroutine that follows this part.
	cache Cache[metav1.Object]
	// unseen says why the part is missing from the snapshot; lost says why the cache may be stale.
	unseen string
	lost   error
}

func newPartReader[L runtime.Object](part snapshot.Part, resource, namespace, fields string, client Client[L]) *partReader {
	name := resource + " across the cluster"
	if namespace != "" {
		name = resource + " in namespace " + namespace
	}
	return &partReader{part: part, source: NewSource(name, client, metav1.ListOptions{FieldSelector: fields}, func(object metav1.Object) metav1.Object {
		if !snapshot.Trim(object) {
			return nil
		}
		return object
	})}
}

// partReaders returns a reader for each part of a scope, and for OtherPods even if the scope leaves those out.
func partReaders(client *kube.Client, scope snapshot.Scope) []*partReader {
	namespace, core := scope.Namespace, client.Typed.CoreV1()
	required := func(r *partReader) *partReader {
		r.required = !scope.AboutDeletions && !scope.AboutHistory
		return r
	}
	// A list of a resource that does not exist is Forbidden for most users, not NotFound. Everyone may read discovery.
	custom := func(r *partReader) *partReader {
		r.crdMissing = func(ctx context.Context) bool {
			return apierrors.IsNotFound(core.RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Timeout(pageTimeout).Do(ctx).Error())
		}
		return r
	}
	named := ""
	if namespace != "" {
		named = "metadata.name=" + namespace
	}
	readers := []*partReader{
		required(newPartReader(snapshot.Nodes, "nodes", "", "", core.Nodes())),
		required(newPartReader(snapshot.DaemonSets, "daemonsets", namespace, "", client.Dynamic.Resource(cluster.Resource).Namespace(namespace))),
		newPartReader(snapshot.Pods, "pods", namespace, "", core.Pods(namespace)),
	}
	if namespace != "" {
		readers = append(readers, newPartReader(snapshot.OtherPods, "pods", "", "metadata.namespace!="+namespace, core.Pods("")))
	}
	readers = append(readers,
		newPartReader(snapshot.Revisions, "controllerrevisions", namespace, "", client.Typed.AppsV1().ControllerRevisions(namespace)),
		custom(newPartReader(snapshot.Policies, "daemonsetpolicies", namespace, "", client.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(namespace))),
		custom(newPartReader(snapshot.ClusterPolicies, "clusterdaemonsetpolicies", "", "", client.Dynamic.Resource(v1alpha1.ClusterPolicyResource))),
		newPartReader(snapshot.Namespaces, "namespaces", "", named, core.Namespaces()),
		newPartReader(snapshot.Events, "events", namespace, "", core.Events(namespace)),
	)
	if events := snapshot.NodeEventNamespace; !scope.Includes(events) {
		readers = append(readers, newPartReader(snapshot.NodeEvents, "events", events, "involvedObject.kind=Node", core.Events(events)))
	}
	if scope.AboutHistory {
		return slices.DeleteFunc(readers, func(r *partReader) bool {
			return r.part != snapshot.DaemonSets && r.part != snapshot.Revisions && r.part != snapshot.Policies
		})
	}
	if scope.Prerequisites {
		readers = append(readers, prerequisiteReaders(client, namespace)...)
	}
	if scope.Budgets {
		budgets := newPartReader("", "poddisruptionbudgets", "", "", client.Typed.PolicyV1().PodDisruptionBudgets(""))
		budgets.optional, readers = true, append(readers, budgets)
	}
	logs := client.Dynamic.Resource(v1alpha1.DeletionLogResource)
	if scope.Deletions || scope.AboutDeletions {
		readers = append(readers, custom(newPartReader(snapshot.DeletionLogs, "deletionlogs", namespace, "", logs.Namespace(namespace))))
	}
	if scope.AboutDeletions && namespace != "" {
		fields := "metadata.name=" + v1alpha1.CheckpointName + ",metadata.namespace!=" + namespace
		readers = append(readers, custom(newPartReader(snapshot.Checkpoint, "deletionlogs", "", fields, logs)))
	}
	return readers
}

func prerequisiteReaders(client *kube.Client, namespace string) []*partReader {
	typed := client.Typed
	readers := []*partReader{
		newPartReader("", "priorityclasses", "", "", typed.SchedulingV1().PriorityClasses()),
		newPartReader("", "runtimeclasses", "", "", typed.NodeV1().RuntimeClasses()),
		newPartReader("", "deviceclasses", "", "", typed.ResourceV1().DeviceClasses()),
		newPartReader("", "limitranges", namespace, "", typed.CoreV1().LimitRanges(namespace)),
		newPartReader("", "resourcequotas", namespace, "", typed.CoreV1().ResourceQuotas(namespace)),
	}
	for _, r := range readers {
		r.optional = true
	}
	return readers
}

// list lists the part. If the resource does not exist, or is forbidden and not required, the list is empty and has no
// version; in the second case, unseen says which right is missing.
func (r *partReader) list(ctx context.Context) (list List[metav1.Object], unseen string, err error) {
	list, err = r.source.List(ctx)
	switch forbidden := apierrors.IsForbidden(err); {
	case err == nil, r.optional && (forbidden || apierrors.IsNotFound(err)):
		return list, "", nil
	case r.crdMissing != nil && (apierrors.IsNotFound(err) || forbidden && r.crdMissing(ctx)):
		return list, "", nil
	case forbidden && !r.required:
		return list, "no right to list " + r.source.Name, nil
	case forbidden:
		return list, "", fmt.Errorf("no right to list %s; ask for it, or read a dump with --from: %w", r.source.Name, err)
	default:
		return list, "", fmt.Errorf("cannot list %s: %w", r.source.Name, err)
	}
}
