package snapshot

import (
	"slices"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/files/manifest"
)

// withDeletions adds the feeds of the deletion record that a scope asks for.
func withDeletions(feeds []*feed, scope Scope, untyped dynamic.Interface, api rest.Interface) []*feed {
	logs, absent := untyped.Resource(v1alpha1.DeletionLogResource), crdsAbsent(api)
	if scope.Deletions || scope.AboutDeletions {
		feeds = append(feeds, &feed{part: DeletionLogs, source: collect("deletionlogs", scope.Namespace, logs.Namespace(scope.Namespace)), absent: absent})
	}
	if !scope.AboutDeletions {
		return feeds
	}
	for _, f := range feeds {
		switch f.source.resource {
		case "nodes":
			f.part = Nodes
		case "daemonsets":
			f.part = DaemonSets
		}
	}
	if scope.Namespace == "" {
		return feeds
	}
	checkpoint := collect("deletionlogs", "", logs)
	checkpoint.fields = "metadata.name=" + v1alpha1.CheckpointName + ",metadata.namespace!=" + scope.Namespace
	return append(feeds, &feed{part: Checkpoint, source: checkpoint, absent: absent})
}

// decodeDeletionLog leaves a page untyped, so that one that cannot be read spoils no other.
func decodeDeletionLog(o *manifest.Object, _ json.Options) (metav1.Object, error) {
	doc, err := o.Document()
	return doc.Object, err
}

// keepDeparted sets aside the events of pods that no longer exist.
func (s *Snapshot) keepDeparted() {
	present := sets.New[types.NamespacedName]()
	for _, pod := range s.Pods {
		present.Insert(keyOf(pod))
	}
	s.Departed = slices.DeleteFunc(slices.Clone(s.Events), func(event *corev1.Event) bool {
		return event.InvolvedObject.Kind != "Pod" || present.Has(types.NamespacedName{Namespace: event.Namespace, Name: event.InvolvedObject.Name})
	})
	sortByName(s.Departed)
}
