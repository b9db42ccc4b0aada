// Package drain finds the pods that a drain must move from a node. kubectl's own library says which those are.
package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	kubectldrain "k8s.io/kubectl/pkg/drain"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/eviction"
)

// List answers a query about a node.
func List(ctx context.Context, client *kube.Client, node string, query eviction.Query) (*eviction.Listing, error) {
	list, err := client.Typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(), LabelSelector: query.Selector.String(),
	})
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		if spared, err := isLastController(ctx, client, &list.Items[i]); err != nil {
			return nil, err
		} else if !spared {
			pods = append(pods, &list.Items[i])
		}
	}
	listing := &eviction.Listing{Pods: Select(pods, query)}
	if !query.DryRun || listing.Obstacle("").Reason != "" {
		return listing, nil
	}
	for _, pod := range listing.Pods {
		err := client.Evict(ctx, &cluster.Meta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, metav1.DryRunAll)
		if err != nil && !errors.Is(err, kube.ErrGone) {
			listing.Refusals = map[types.UID]string{pod.UID: err.Error()}
			break
		}
	}
	return listing, ctx.Err()
}

// The chart gives the controller's pods this label.
const nameLabel, controllerName = "app.kubernetes.io/name", "rollcall"

// isLastController reports whether a pod is rollcall's, and no other is Ready on another node. If its replacement fitted nowhere
// else, nothing would be left to uncordon the node.
func isLastController(ctx context.Context, client *kube.Client, pod *corev1.Pod) (bool, error) {
	if pod.Labels[nameLabel] != controllerName || pod.DeletionTimestamp != nil {
		return false, nil
	}
	replicas, err := client.Typed.CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{LabelSelector: nameLabel + "=" + controllerName})
	if err != nil {
		return false, fmt.Errorf("look for another replica of rollcall: %w", err)
	}
	return !slices.ContainsFunc(replicas.Items, func(other corev1.Pod) bool {
		replica := cluster.NewPod(&other)
		return replica.Node != pod.Spec.NodeName && replica.Live() && replica.Ready
	}), nil
}

// Select returns those of a node's pods that a drain must move, in the order given. It asks no server.
func Select(pods []*corev1.Pod, query eviction.Query) (selected []eviction.Pod) {
	var concerned corev1.PodList
	for _, pod := range pods {
		if query.Concerns(pod) {
			concerned.Items = append(concerned.Items, *pod)
		}
	}
	// What kubectl evicts only by force is what has no controller.
	unforced := sets.New[string]()
	for _, pod := range evictedByKubectl(&concerned, query.Force) {
		unforced.Insert(pod.Namespace + "/" + pod.Name)
	}
	for _, pod := range evictedByKubectl(&concerned, true) {
		selected = append(selected, eviction.Pod{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			Terminating: pod.DeletionTimestamp != nil, Unmanaged: !unforced.Has(pod.Namespace + "/" + pod.Name),
		})
	}
	return selected
}

func evictedByKubectl(pods *corev1.PodList, force bool) []corev1.Pod {
	helper := kubectldrain.Helper{Client: listed{pods: pods}, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, Force: force}
	// The only errors are about the pods that need force, and those are left out of the list.
	list, _ := helper.GetPodsForDeletion("")
	return list.Pods()
}

// listed answers the library's two questions from memory. It would otherwise read a DaemonSet for each daemon pod in each listing,
// only to find the pods of one that is gone, which are the garbage collector's.
type listed struct {
	kubernetes.Interface

	pods *corev1.PodList
}

type (
	core struct {
		typedcorev1.CoreV1Interface

		pods *corev1.PodList
	}
	podLister struct {
		typedcorev1.PodInterface

		pods *corev1.PodList
	}
	apps       struct{ typedappsv1.AppsV1Interface }
	daemonSets struct{ typedappsv1.DaemonSetInterface }
)

func (l listed) CoreV1() typedcorev1.CoreV1Interface { return core{pods: l.pods} }

func (c core) Pods(string) typedcorev1.PodInterface { return podLister{pods: c.pods} }

func (p podLister) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return p.pods, nil
}

func (listed) AppsV1() typedappsv1.AppsV1Interface { return apps{} }

func (apps) DaemonSets(string) typedappsv1.DaemonSetInterface { return daemonSets{} }

func (daemonSets) Get(context.Context, string, metav1.GetOptions) (*appsv1.DaemonSet, error) {
	return &appsv1.DaemonSet{}, nil
}
