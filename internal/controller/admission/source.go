package admission

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// source is what the webhooks read from the cluster.
type source interface {
	// policy returns nil if there is none.
	policy(ctx context.Context, name types.NamespacedName) (*v1alpha1.DaemonSetPolicy, error)
	clusterPolicies(ctx context.Context) ([]*v1alpha1.ClusterDaemonSetPolicy, error)
	namespaceLabels(ctx context.Context, name string) (map[string]string, error)
	daemonSet(ctx context.Context, name types.NamespacedName) (*cluster.DaemonSet, error)
	revisions(ctx context.Context, namespace, selector string) ([]*revision.Stored, error)
	// mayKeep reports, without a request, whether anything may be kept for a DaemonSet.
	mayKeep(name types.NamespacedName) bool
	// node returns nil if there is none.
	node(ctx context.Context, name string) (*cluster.Node, error)
	nodes(ctx context.Context) ([]*cluster.Node, error)
	// pods returns those that match the DaemonSet's selector and, if a node is given, are bound to that or waiting to be.
	pods(ctx context.Context, ds *cluster.DaemonSet, node string) ([]*cluster.Pod, error)
	// hasLeader reports whether some replica is doing the controller's job.
	hasLeader(ctx context.Context) (bool, error)
	mayReadRevisions(ctx context.Context, user authenticationv1.UserInfo, namespace string) (bool, error)
	// prepare returns a pod as it would arrive at the pod webhook, had someone created it.
	prepare(ctx context.Context, namespace string, pod []byte) ([]byte, error)
}

// apiSource reads from the API server on every request. It caches no content, so every replica sees a status as soon as
// the leader has stored it.
type apiSource struct {
	*kube.Client
	keptIndex

	// elected is closed once this replica leads.
	elected        <-chan struct{}
	leaseNamespace string
}

// fromServerCache has a large list served from the API server's watch cache, not etcd. It may be slightly stale.
const fromServerCache = "0"

func (a apiSource) policy(ctx context.Context, name types.NamespacedName) (*v1alpha1.DaemonSetPolicy, error) {
	object, err := a.GetPolicy(ctx, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the policy of %s: %w", name, err)
	}
	return policy.Decode(object)
}

func (a apiSource) clusterPolicies(ctx context.Context) (policies []*v1alpha1.ClusterDaemonSetPolicy, _ error) {
	list, err := a.Dynamic.Resource(v1alpha1.ClusterPolicyResource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		// The CRD is not installed, and the controller then needs no right to it.
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list cluster policies: %w", err)
	}
	for i := range list.Items {
		decoded, _ := policy.DecodeCluster(&list.Items[i]) // The leader reports it, and goes by the same stand-in.
		policies = append(policies, decoded)
	}
	return policies, nil
}

func (a apiSource) namespaceLabels(ctx context.Context, name string) (map[string]string, error) {
	// The controller may list namespaces, and not get them.
	list, err := a.Typed.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()})
	if err != nil {
		return nil, fmt.Errorf("read namespace %s: %w", name, err)
	}
	if len(list.Items) == 0 {
		return nil, nil
	}
	return list.Items[0].Labels, nil
}

func (a apiSource) daemonSet(ctx context.Context, name types.NamespacedName) (*cluster.DaemonSet, error) {
	object, err := a.Dynamic.Resource(cluster.Resource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read DaemonSet %s: %w", name, err)
	}
	return cluster.NewDaemonSet(object)
}

func (a apiSource) revisions(ctx context.Context, namespace, selector string) ([]*revision.Stored, error) {
	list, err := a.Typed.AppsV1().ControllerRevisions(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("list revisions: %w", err)
	}
	return reduce(list.Items, revision.NewStored), nil
}

func (a apiSource) node(ctx context.Context, name string) (*cluster.Node, error) {
	node, err := a.Typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the pod's node: %w", err)
	}
	return cluster.NewNode(node), nil
}

func (a apiSource) nodes(ctx context.Context) ([]*cluster.Node, error) {
	list, err := a.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: fromServerCache})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return reduce(list.Items, cluster.NewNode), nil
}

func (a apiSource) pods(ctx context.Context, ds *cluster.DaemonSet, node string) ([]*cluster.Pod, error) {
	if node == "" {
		return a.listPods(ctx, ds, fields.Everything())
	}
	// In this order, a pod that is bound between the two requests is still seen.
	unbound, err := a.listPods(ctx, ds, fields.OneTermEqualSelector("spec.nodeName", ""))
	if err != nil {
		return nil, err
	}
	bound, err := a.listPods(ctx, ds, fields.OneTermEqualSelector("spec.nodeName", node))
	return append(bound, slices.DeleteFunc(unbound, func(pod *cluster.Pod) bool { return pod.Node != node })...), err
}

func (a apiSource) listPods(ctx context.Context, ds *cluster.DaemonSet, where fields.Selector) ([]*cluster.Pod, error) {
	list, err := a.Typed.CoreV1().Pods(ds.Namespace).List(ctx,
		metav1.ListOptions{LabelSelector: ds.Selector.String(), FieldSelector: where.String(), ResourceVersion: fromServerCache})
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	return reduce(list.Items, cluster.NewPod), nil
}

func (a apiSource) hasLeader(ctx context.Context) (bool, error) {
	select {
	case <-a.elected:
		return true, nil
	default:
	}
	lease, err := a.Typed.CoordinationV1().Leases(a.leaseNamespace).Get(ctx, leader.LeaseName, metav1.GetOptions{})
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return leader.Held(lease, time.Now()), nil
}

func reduce[Object, Reduced any](items []Object, convert func(*Object) Reduced) []Reduced {
	reduced := make([]Reduced, len(items))
	for i := range items {
		reduced[i] = convert(&items[i])
	}
	return reduced
}

func (a apiSource) mayReadRevisions(ctx context.Context, user authenticationv1.UserInfo, namespace string) (bool, error) {
	attributes := &authorizationv1.ResourceAttributes{Verb: "list", Group: appsv1.GroupName, Resource: "controllerrevisions", Namespace: namespace}
	allowed, err := rights.Of(a.Typed, user)(ctx, attributes)
	if err != nil {
		return false, fmt.Errorf("check the rights of the pod's creator: %w", err)
	}
	return allowed, nil
}
