package revision_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/revision"
)

func TestWhatIsKeptOfADeletedDaemonSetExpires(t *testing.T) {
	name, deleted := types.NamespacedName{Namespace: "ns", Name: "agent"}, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	known, end := revision.Kept{Stable: "now"}, deleted.Add(revision.KeptLifetime)
	own := []*revision.Stored{stored("now", 1, now)}
	all := slices.Clone(own)
	store := func(changes []revision.Change) {
		for _, change := range changes {
			all = append(all, revision.NewStored(change.Object))
		}
	}
	if got := revision.Expire(name, all, "", revision.Kept{}, deleted); len(got.Changes) > 0 || got.ClearPolicy || !got.At.IsZero() {
		t.Errorf("with nothing kept: %+v", got)
	}
	if got := describe(revision.Expire(name, all, "policy", known, deleted).Changes); got != "Copy 1" {
		t.Errorf("with only a policy that remembers: %q", got)
	}

	store(revision.NewHistory(daemonSet(t, plain), all, "").Keep(known))
	store(revision.Expire(name, all, "", revision.Kept{}, deleted).Changes)
	if got := revision.KeptOf(name, all); got.Stable != "now" || got.MissingSince == nil {
		t.Fatalf("once it is found missing, the record is %+v", got)
	}
	if got := revision.Expire(name, all, "policy", known, end.Add(-time.Second)); !got.At.Equal(end) || len(got.Changes) > 0 || got.ClearPolicy {
		t.Errorf("just before the end: %+v", got)
	}
	if got := describe(revision.NewHistory(daemonSet(t, plain), all, "").Keep(known)); got != "Copy 3" {
		t.Errorf("if the DaemonSet comes back: %q; want a new record", got)
	}
	if got := revision.Expire(name, all, "policy", known, end); !got.ClearPolicy || len(got.Changes) > 0 {
		t.Errorf("at the end, with a policy that remembers: %+v", got)
	}
	if got := revision.Expire(types.NamespacedName{Namespace: "ns", Name: "other"}, all, "", revision.Kept{}, end); len(got.Changes) > 0 {
		t.Errorf("for another name: %q", describe(got.Changes))
	}
	want := "Delete " + all[1].Name + ", Delete " + all[2].Name + ", Delete " + all[3].Name
	if got := describe(revision.Expire(name, all, "policy", revision.Kept{}, end).Changes); got != want {
		t.Errorf("at the end: got %q, want %q", got, want)
	}
}
