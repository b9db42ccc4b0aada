package cli

import (
	"context"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/model/policy"
)

// readNodeActions adds to a snapshot for which namespaces the controller may act on nodes, since a namespace's first policy has no
// status to tell that. If the Lease cannot be read, the plan says what it has assumed.
func (a *app) readNodeActions(ctx context.Context, s *snapshot.Snapshot, m *manifest.Manifests, namespace string) {
	if len(m.Policies)+len(m.ClusterPolicies)+len(s.ClusterPolicies) == 0 {
		return
	}
	if profile := leader.LatestProfile(a.controllerLeases(ctx, namespace)); profile != nil {
		s.NodeActions = new(policy.NodeActions(profile.NodeActions))
	}
}
