package roll

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/cluster"
	"rollcall.dev/rollcall/internal/explain"
	"rollcall.dev/rollcall/internal/preview"
	"rollcall.dev/rollcall/internal/snapshot"
)

// Preview simulates the roll, as `plan` would for a stored policy.
func (s Start) Preview(present *snapshot.Snapshot, ds *cluster.DaemonSet) (*preview.Result, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.Policy)
	if err != nil {
		return nil, fmt.Errorf("encode the policy: %w", err)
	}
	staged := *present
	staged.Policies, staged.Revisions = nil, append(slices.Clip(present.Revisions), s.StandIn)
	r, err := preview.New(&staged).Preview(preview.Change{
		NamespacedName: types.NamespacedName{Namespace: ds.Namespace, Name: ds.Name}, Policy: &unstructured.Unstructured{Object: fields},
	})
	if err != nil {
		return nil, err
	}
	// The policy is not stored and needs no controller, and its approvals are given at the prompt.
	r.DaemonSet, r.Policy = "", ""
	if r.Rehearsal {
		r.Rehearsal, r.Waves, r.Stops, r.Sizing, r.Estimate = false, []preview.Wave{}, []preview.Finding{}, []preview.Sizing{}, nil
	}
	r.Warnings = slices.DeleteFunc(r.Warnings, func(w preview.Finding) bool {
		return w.Code == preview.NeedsController || w.Code == preview.ReleasesUpdates
	})
	for i := range r.Warnings {
		if w := &r.Warnings[i]; w.Code == preview.EmptyWave || w.Code == preview.RolloutStops {
			w.Message = withoutSteering(w.Message)
		}
	}
	for i := range r.Stops {
		r.Stops[i].Message = strings.ReplaceAll(r.Stops[i].Message, "waits for `rollcall promote`", "asks whether to go on")
	}
	if s.Former != nil {
		if former, err := s.Former.Template(); err == nil {
			r.Changes = append(r.Changes, explain.Diff(former, ds.Template)...)
		}
	}
	return r, nil
}
