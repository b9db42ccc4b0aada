package controller

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// rewatchInterval is the pause after a watch has failed, and between looks for the policy's CRD.
const rewatchInterval = 2 * time.Second

// crdAbsences is how many looks in a row must miss the CRD before the policies that were seen count as gone.
const crdAbsences = 10

// source is a resource that can be listed and watched.
type source[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// startWatches fills the world and keeps it current. It runs only once this process leads, so that the world holds
// all that an earlier leader wrote.
func (c *Controller) startWatches(ctx context.Context) {
	w, typed, dynamic := c.world, c.client.Typed, c.client.Dynamic
	follow := func(resource string, once func(context.Context) error) {
		c.running.Go(func() {
			wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
				if err := once(ctx); err != nil && ctx.Err() == nil {
					c.log.Error(err, "Watch failed; trying again", "resource", resource)
				}
			}, rewatchInterval, 0.2, false)
		})
	}
	follow("nodes", reflector(typed.CoreV1().Nodes(), &corev1.Node{}, w.nodes))
	follow("pods", reflector(c.client.LeanPods, &corev1.Pod{}, w.podStore()))
	follow("controllerrevisions", reflector(typed.AppsV1().ControllerRevisions(metav1.NamespaceAll), &appsv1.ControllerRevision{}, w.revisions))
	follow("daemonsets", reflector(dynamic.Resource(cluster.Resource), &unstructured.Unstructured{}, w.daemonSets))

	policies := reflector(dynamic.Resource(v1alpha1.PolicyResource), &unstructured.Unstructured{}, w.policies)
	absences := 0
	follow("daemonsetpolicies", func(ctx context.Context) error {
		switch served, err := policiesServed(ctx, c.client); {
		case err != nil:
			return err
		case served:
			absences = 0
			return policies(ctx)
		}
		// A server that is starting can deny a CRD for a moment. Dropping the policies would release every rollout.
		if absences++; w.policies.isFilled() && absences < crdAbsences {
			return nil
		}
		return w.policies.Replace(nil, "")
	})
}

// reflector returns a function that lists a resource into a store and follows its changes until the watch breaks.
func reflector[L runtime.Object](from source[L], example runtime.Object, store cache.ReflectorStore) func(context.Context) error {
	lister := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// Never from a server's cache, which may lack our own writes.
			options.ResourceVersion = ""
			return from.List(ctx, options)
		},
		WatchFuncWithContext: from.Watch,
	}
	return func(ctx context.Context) error {
		retry := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: rewatchInterval}
		return cache.NewReflectorWithOptions(lister, example, store, cache.ReflectorOptions{Backoff: retry}).ListAndWatchWithContext(ctx)
	}
}

// policiesServed reports whether the policy's CRD is installed.
func policiesServed(ctx context.Context, client *kube.Client) (bool, error) {
	return client.Serves(ctx, v1alpha1.PolicyResource)
}
