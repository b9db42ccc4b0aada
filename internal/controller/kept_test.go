package controller

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// failWithoutPolicy delivers a second template, and a record that it has failed. It returns a function that reports whether
// the DaemonSet has been queued since the last call.
func (f *fixture) failWithoutPolicy() (queued func() bool) {
	ds, failed := f.fleet.Apply(previewtest.OnDelete, previewtest.V2)
	stored := []*revision.Stored{revision.NewStored(f.fleet.Revisions[0]), revision.NewStored(f.fleet.Revisions[1])}
	for _, change := range revision.NewHistory(ds, stored, "").Keep(revision.Kept{Stable: stored[0].Hash(), Failed: []v1alpha1.Failure{{Revision: failed.Hash}}}) {
		change.Object.UID = types.UID(change.Object.Name)
		f.fleet.Revisions = append(f.fleet.Revisions, change.Object)
	}
	for _, object := range f.fleet.Revisions {
		must(f.t, f.ctrl.cache.revisions.Update(object))
	}
	f.setStatus(1, "rollcall")
	s := f.planAfter(0, editsUnconfirmed)
	s.state.confirmed = s.cachedEdits()
	var names []cache.ObjectName
	f.ctrl.cache.enqueue = func(name cache.ObjectName) { names = append(names, name) }
	return func() bool {
		defer func() { names = nil }()
		return slices.Contains(names, s.name)
	}
}

func TestWhatIsKeptHoldsADaemonSetBackUntilItIsAnnotated(t *testing.T) {
	for _, mode := range []policy.Mode{policy.Replace, policy.Companion} {
		f, recorder := newFixture(t, plan.Options{Mode: mode}), record.NewFakeRecorder(10)
		f.ctrl.events = &events{policies: recorder}
		queued := f.failWithoutPolicy()
		for range 3 {
			f.planAfter(0, planned).reportHeldBack()
		}
		if len(recorder.Events) != 1 {
			t.Errorf("in mode %d, got %d events; want 1", mode, len(recorder.Events))
		}
		annotations := f.fleet.DaemonSet.GetAnnotations()
		annotations[policy.ReleaseAnnotation] = "true"
		f.fleet.DaemonSet.SetAnnotations(annotations)
		must(t, f.ctrl.cache.daemonSets.Update(f.fleet.DaemonSet))
		if held := f.planAfter(0, planned).decision.HeldBack; !queued() || held != policy.NothingHeld {
			t.Errorf("in mode %d, the annotation did not queue the DaemonSet, or left it held (%d)", mode, held)
		}
	}
}

func TestWhatIsKeptQueuesItsDeletedDaemonSet(t *testing.T) {
	f := newFixture(t, plan.Options{})
	queued := f.failWithoutPolicy()
	must(t, f.ctrl.cache.daemonSets.Delete(f.fleet.DaemonSet))
	queued()
	changes := f.planAfter(0, noDaemonSet).expiry().Changes
	if len(changes) != 1 {
		t.Fatalf("got %d changes; want the record that it is missing", len(changes))
	}
	must(t, f.ctrl.cache.revisions.Add(changes[0].Object))
	if at := f.planAfter(0, noDaemonSet).expiry().At; !queued() || !at.Equal(f.clock.Now().Add(revision.KeptLifetime)) {
		t.Errorf("the record did not queue the DaemonSet, or expires at %s", at)
	}
}
