package admission

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// keptIndex knows for which DaemonSets anything is kept, so that the pods of all others cost no further request. A record
// is stored as soon as a policy has a stable revision, well before it matters, so a watch is recent enough.
type keptIndex struct{ informer cache.SharedIndexInformer }

const byDaemonSet = "daemonSet"

func newKeptIndex(config *rest.Config) (keptIndex, error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return keptIndex{}, fmt.Errorf("set up the API client: %w", err)
	}
	indexers := cache.Indexers{byDaemonSet: func(object any) (keys []string, _ error) {
		if meta, ok := object.(metav1.Object); ok {
			keys = append(keys, meta.GetNamespace()+"/"+meta.GetLabels()[revision.KeptLabel])
		}
		return keys, nil
	}}
	onlyKept := func(options *metav1.ListOptions) { options.LabelSelector = revision.KeptLabel }
	resource := appsv1.SchemeGroupVersion.WithResource("controllerrevisions")
	return keptIndex{metadatainformer.NewFilteredMetadataInformer(client, resource, metav1.NamespaceAll, 0, indexers, onlyKept).Informer()}, nil
}

// Start watches until the context ends.
func (k keptIndex) Start(ctx context.Context) error {
	k.informer.RunWithContext(ctx)
	return nil
}

// NeedLeaderElection has every replica watch.
func (keptIndex) NeedLeaderElection() bool { return false }

func (k keptIndex) mayKeep(name types.NamespacedName) bool {
	if !k.informer.HasSynced() {
		return true
	}
	keys, err := k.informer.GetIndexer().IndexKeys(byDaemonSet, name.Namespace+"/"+revision.KeptKey(name.Name))
	return err != nil || len(keys) > 0
}

// keptRecord returns the record that is kept for a DaemonSet, unless its policy, which may be nil, has a memory of its own.
func keptRecord(ctx context.Context, from source, name types.NamespacedName, stored *v1alpha1.DaemonSetPolicy) (revision.Kept, error) {
	if (stored != nil && stored.Status.DaemonSetUID != "") || !from.mayKeep(name) {
		return revision.Kept{}, nil
	}
	listed, err := from.revisions(ctx, name.Namespace, revision.KeptSelector(name.Name))
	return revision.KeptOf(name, listed), err
}

// readHistory returns the ControllerRevisions that a DaemonSet owns, and those that are kept for it.
func readHistory(ctx context.Context, from source, ds *cluster.DaemonSet) (*revision.History, error) {
	owned, err := from.revisions(ctx, ds.Namespace, ds.Selector.String())
	if err != nil {
		return nil, err
	}
	kept, err := from.revisions(ctx, ds.Namespace, revision.KeptSelector(ds.Name))
	if err != nil {
		return nil, err
	}
	owned = slices.DeleteFunc(owned, func(s *revision.Stored) bool { return s.Owner != ds.UID })
	kept = slices.DeleteFunc(kept, func(s *revision.Stored) bool { return s.KeptFor != ds.Name })
	return revision.NewHistory(ds, append(owned, kept...), ""), nil
}
