package roll

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Preview simulates the roll, as `plan` would for a stored policy.
func (s Start) Preview(present *snapshot.Snapshot, ds *cluster.DaemonSet) (*preview.Result, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.Policy)
	if err != nil {
		return nil, fmt.Errorf("encode the policy: %w", err)
	}
	staged := *present
	staged.Policies, staged.Revisions = nil, append(slices.Clip(present.Revisions), s.StandIn)
	previewer := preview.New(&staged)
	previewer.Unstored = true
	r, err := previewer.Preview(preview.Change{
		NamespacedName: types.NamespacedName{Namespace: ds.Namespace, Name: ds.Name}, Policy: &unstructured.Unstructured{Object: fields},
	})
	if err != nil {
		return nil, err
	}
	// The policy is not stored and needs no controller.
	r.DaemonSet, r.Policy = "", ""
	if r.Rehearsal {
		r.Rehearsal, r.Waves, r.Stops, r.Sizing, r.Estimate = false, []preview.Wave{}, []preview.Finding{}, []preview.Sizing{}, nil
	}
	r.Warnings = slices.DeleteFunc(r.Warnings, func(w preview.Finding) bool {
		return w.Code == preview.NeedsController || w.Code == preview.ReleasesUpdates
	})
	if s.Former != nil {
		if former, err := s.Former.Template(); err == nil {
			r.Changes = append(r.Changes, explain.Diff(former, ds.Template)...)
		}
	}
	return r, nil
}
