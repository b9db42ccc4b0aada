package live

import (
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

// withDeletions adds the feeds of the deletion record that a scope asks for.
func withDeletions(feeds []*feed, scope snapshot.Scope, untyped dynamic.Interface, api rest.Interface) []*feed {
	logs, absent := untyped.Resource(v1alpha1.DeletionLogResource), crdsAbsent(api)
	if scope.Deletions || scope.AboutDeletions {
		feeds = append(feeds, &feed{part: snapshot.DeletionLogs, source: collect("deletionlogs", scope.Namespace, logs.Namespace(scope.Namespace)), absent: absent})
	}
	if !scope.AboutDeletions {
		return feeds
	}
	for _, f := range feeds {
		switch f.source.resource {
		case "nodes":
			f.part = snapshot.Nodes
		case "daemonsets":
			f.part = snapshot.DaemonSets
		}
	}
	if scope.Namespace == "" {
		return feeds
	}
	checkpoint := collect("deletionlogs", "", logs)
	checkpoint.fields = "metadata.name=" + v1alpha1.CheckpointName + ",metadata.namespace!=" + scope.Namespace
	return append(feeds, &feed{part: snapshot.Checkpoint, source: checkpoint, absent: absent})
}
