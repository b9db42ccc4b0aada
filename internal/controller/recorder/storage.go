package recorder

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// learnStorage tells the observer whether pods share an etcd with the objects that explain their deletion. A list has the
// present version of its etcd, so lists made one after another never go back if they have one, and all but surely do if not.
func (r *Recorder) learnStorage(ctx context.Context) error {
	core, apps := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion
	split, last := false, ""
	for _, resource := range []schema.GroupVersionResource{
		core.WithResource("pods"), core.WithResource("nodes"), core.WithResource("namespaces"),
		apps.WithResource("daemonsets"), apps.WithResource("controllerrevisions"), core.WithResource("pods"),
	} {
		list, err := r.client.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return err
		}
		split, last = split || cluster.Precedes(list.GetResourceVersion(), last), list.GetResourceVersion()
	}
	if split {
		r.log.Info("Pods are stored apart from other objects, so fewer causes of other clients' deletions can be inferred")
	}
	r.cache.Lock()
	defer r.cache.Unlock()
	r.observer.SplitStorage = split
	return nil
}
