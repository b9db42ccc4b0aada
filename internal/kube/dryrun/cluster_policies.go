package dryrun

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/policy"
)

// setCoverage has the previews take the manifests' cluster policies and namespace labels as applied. It returns what the dry
// runs of those policies had to say.
func (d *Runner) setCoverage(ctx context.Context, s *snapshot.Snapshot, m *manifest.Manifests, previews *preview.Cluster) (*storedChange, error) {
	all := &storedChange{}
	for _, doc := range m.ClusterPolicies {
		all.NamespacedName = doc.Name()
		if err := d.addManifest(ctx, s, doc, all); err != nil {
			return nil, err
		}
		if err := previews.SetClusterPolicy(all.Policy); err != nil {
			return nil, err
		}
	}
	for _, doc := range m.Namespaces {
		previews.LabelNamespace(doc.Object.GetName(), doc.Object.GetLabels())
	}
	return all, nil
}

// controllerMode asks the policies of all namespaces how a new one would be followed, unless those of the snapshot show that the
// guard works. A user who may not list them gets the snapshot's answer.
func (d *Runner) controllerMode(ctx context.Context, s *snapshot.Snapshot) policy.Mode {
	mode := snapshot.ControllerMode(s.Policies)
	if d.client == nil || mode == policy.Guarded {
		return mode
	}
	list, err := d.client.Dynamic.Resource(v1alpha1.PolicyResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return mode
	}
	policies := slices.Clone(s.Policies)
	for i := range list.Items {
		policies = append(policies, &list.Items[i])
	}
	return snapshot.ControllerMode(policies)
}
