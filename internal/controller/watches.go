package controller

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// rewatchInterval is the pause after a watch has failed, and between checks for a CRD.
const rewatchInterval = 2 * time.Second

// forbiddenInterval is the pause after an optional watch has been forbidden.
const forbiddenInterval = time.Minute

// crdAbsences is how many checks in a row must miss the CRD before the cached policies are dropped.
const crdAbsences = 10

// source is a resource that can be listed and watched.
type source[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// startWatches fills the cache and keeps it current. It runs only once this process leads, so that the cache has
// everything that the previous leader wrote.
func (c *Controller) startWatches(ctx context.Context) {
	typed, dynamic := c.client.Typed, c.client.Dynamic
	keepWatching := func(resource string, once func(context.Context) error) {
		c.running.Go(func() {
			wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
				if err := once(ctx); err != nil && ctx.Err() == nil {
					c.log.Error(err, "Watch failed; trying again", "resource", resource)
				}
			}, rewatchInterval, 0.2, false)
		})
	}
	keepWatching("nodes", reflector(typed.CoreV1().Nodes(), &corev1.Node{}, c.cache.nodes))
	keepWatching("pods", reflector(c.client.LeanPods, &corev1.Pod{}, &podStore{store: c.cache.pods, cache: c.cache}))
	keepWatching("controllerrevisions", reflector(typed.AppsV1().ControllerRevisions(metav1.NamespaceAll), &appsv1.ControllerRevision{}, c.cache.revisions))
	keepWatching("daemonsets", reflector(dynamic.Resource(cluster.Resource), &unstructured.Unstructured{}, c.cache.daemonSets))
	keepWatching("namespaces", c.optional("namespaces", reflector(typed.CoreV1().Namespaces(), &corev1.Namespace{}, c.cache.namespaces)))
	configMaps := c.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("configmaps"))
	keepWatching("configmaps", c.optional("configmaps", reflector(configMaps, &metav1.PartialObjectMetadata{}, c.cache.configMaps)))

	keepWatching("daemonsetpolicies", watchCustom(c.client, v1alpha1.PolicyResource, c.cache.policies))
	keepWatching("clusterdaemonsetpolicies", watchCustom(c.client, v1alpha1.ClusterPolicyResource, c.cache.clusterPolicies))
}

// watchCustom is reflector for a resource whose CRD may not be installed. The store is then empty, and has no version.
func watchCustom[T any](client *kube.Client, resource schema.GroupVersionResource, into *store[*unstructured.Unstructured, T]) func(context.Context) error {
	watch, absences := reflector(client.Dynamic.Resource(resource), &unstructured.Unstructured{}, into), 0
	return func(ctx context.Context) error {
		switch served, err := client.Serves(ctx, resource); {
		case err != nil:
			return err
		case served:
			absences = 0
			return watch(ctx)
		}
		// A starting API server can briefly omit a CRD. Dropping the policies would leave every rollout unpaced.
		if absences++; into.hasSynced() && absences < crdAbsences {
			return nil
		}
		return into.Replace(nil, "")
	}
}

// optional wraps a watch that the controller can do without. While that is forbidden, it is seldom tried.
func (c *Controller) optional(resource string, once func(context.Context) error) func(context.Context) error {
	sayForbidden := sync.OnceFunc(func() { c.log.Info("Doing without a watch until it is allowed", "resource", resource) })
	return func(ctx context.Context) error {
		if err := once(ctx); !apierrors.IsForbidden(err) {
			return err
		}
		sayForbidden()
		select {
		case <-ctx.Done():
		case <-c.clock.After(forbiddenInterval):
		}
		return nil
	}
}

// reflector returns a function that lists a resource into a store and applies its changes until the watch breaks.
func reflector[L runtime.Object](from source[L], example runtime.Object, store cache.TransformingStore) func(context.Context) error {
	lister := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return listReduced(ctx, from, store.Transformer())
		},
		WatchFuncWithContext: from.Watch,
	}
	return func(ctx context.Context) error {
		retry := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: rewatchInterval}
		return cache.NewReflectorWithOptions(lister, example, store, cache.ReflectorOptions{Backoff: retry}).ListAndWatchWithContext(ctx)
	}
}
