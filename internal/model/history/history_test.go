package history_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

var (
	name = types.NamespacedName{Namespace: "ops", Name: "agent"}
	noon = time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)
)

func reopen(write *history.Write, enforced bool) (*history.Store, int) {
	object := write.Change(enforced).Object
	return history.Open(name, []*revision.Stored{revision.NewStored(object)}), len(object.Data.Raw)
}

// archive stores what a status adds, and checks that the archive is within its bound and then wants no further write.
func archive(t *testing.T, store *history.Store, recent v1alpha1.History) *history.Store {
	t.Helper()
	write := store.Update(store.Archive.With(recent))
	if write == nil {
		return store
	}
	store, size := reopen(write, true)
	if again := store.Update(store.Archive.With(recent)); size > history.MaxArchiveBytes || again != nil {
		t.Fatalf("the archive has %d bytes, and that it is to be written again is %t", size, again != nil)
	}
	return store
}

func rollout(number int64, outcome v1alpha1.Outcome) v1alpha1.RolloutRecord {
	return v1alpha1.RolloutRecord{Number: number, Revision: fmt.Sprint("r", number), Started: metav1.NewTime(noon), Outcome: outcome}
}

func only(r v1alpha1.RolloutRecord) v1alpha1.History {
	return v1alpha1.History{Rollouts: []v1alpha1.RolloutRecord{r}}
}

func size(t *testing.T, value any) int {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return len(data)
}

func TestTheLongestRecordsStayWithinTheBounds(t *testing.T) {
	for _, letter := range []string{"a", "<", "é", "\x00"} {
		long, store := strings.Repeat(letter, 3000), history.Open(name, nil)
		for number := range int64(12) {
			r := rollout(number+1, v1alpha1.OutcomeHalted)
			r.Message, r.Gate, r.From, r.RolledBackTo, r.Reason = long, long, long, long, v1alpha1.Reason(long)
			r.Images, r.Nodes = slices.Repeat([]string{long}, 40), slices.Repeat([]string{long}, 10)
			r.Waves = slices.Repeat([]v1alpha1.WaveRecord{{Name: long, Started: r.Started, Ended: r.Started, Passed: true, Updated: 5000}}, 60)
			recent := only(r)
			for i := range 32 {
				recent.Actions = append(recent.Actions, v1alpha1.Action{ID: fmt.Sprint(number, "-", i), Rollout: r.Number, Reason: strings.Repeat(letter, 512)})
			}
			store = archive(t, store, recent)
			if rest := store.Archive.Remainder(recent); len(rest.Actions) > 0 || len(rest.Rollouts) != 1 || size(t, rest) > history.MaxRecentBytes {
				t.Fatalf("with %q, the status keeps %d bytes", letter, size(t, rest))
			}
		}
		all, latest := store.Archive, store.Archive.Latest()
		if latest.Number != 12 || all.DroppedThrough+int64(len(all.Rollouts)) != 12 || all.DroppedThrough == 0 || all.DroppedActions == 0 ||
			len(latest.Images)+int(latest.DroppedImages) != 40 || len(latest.Images) == 0 || len(latest.Waves)+int(latest.DroppedWaves) != 60 {
			t.Errorf("with %q, what was dropped is not accounted for: %d rollouts after %d, %d images and %d more", letter, len(all.Rollouts), all.DroppedThrough, len(latest.Images), latest.DroppedImages)
		}
	}
}

func TestActionsThatCannotBeArchivedAreBoundedAndCounted(t *testing.T) {
	const given = 100
	status := &v1alpha1.DaemonSetPolicyStatus{History: only(rollout(1, v1alpha1.OutcomeCompleted))}
	for i := range given {
		history.Act(status.DeepCopy(), status, &policy.Effective{}, v1alpha1.Action{ID: fmt.Sprint(i), Time: metav1.NewTime(noon), Reason: strings.Repeat("x", 10*i)})
	}
	recent := status.History
	if size(t, recent.Actions) > history.MaxRecentBytes || recent.Actions[len(recent.Actions)-1].ID != "99" {
		t.Errorf("the status has %d actions in %d bytes", len(recent.Actions), size(t, recent.Actions))
	}
	store := history.Open(name, nil)
	for range 3 {
		store = archive(t, store, recent)
		recent = store.Archive.Remainder(recent)
		if all := store.Shown(recent); len(all.Actions)+int(all.DroppedActions) != given {
			t.Errorf("%d actions are kept and %d dropped", len(all.Actions), all.DroppedActions)
		}
	}
}

func TestAStatusUndoesNothingThatIsArchived(t *testing.T) {
	recent := only(rollout(1, v1alpha1.OutcomeCompleted))
	recent.Actions = []v1alpha1.Action{{ID: "a", User: "alice", Reason: "as given"}}
	store := archive(t, history.Open(name, nil), recent)
	another := rollout(1, v1alpha1.OutcomeRolledBack)
	another.Revision = "another"
	for what, stale := range map[string]v1alpha1.History{
		"an earlier state":  only(rollout(1, v1alpha1.OutcomeInProgress)),
		"another revision":  only(another),
		"another reason":    {Actions: []v1alpha1.Action{{ID: "a", User: "alice", Reason: "changed"}}},
		"the last number":   only(rollout(math.MaxInt64, v1alpha1.OutcomeCompleted)),
		"a negative number": only(rollout(-1, v1alpha1.OutcomeCompleted)),
	} {
		if store.Update(store.Archive.With(stale)) != nil {
			t.Errorf("%s changes the archive", what)
		}
	}
}

func TestAClaimIsVerifiedOnlyWhereNamesAreEnforced(t *testing.T) {
	empty, begun := history.Open(name, nil), only(rollout(1, v1alpha1.OutcomeInProgress))
	claim := v1alpha1.History{Actions: []v1alpha1.Action{{ID: "a", User: "bob", Verified: true}}}
	for _, enforced := range []bool{false, true} {
		store, _ := reopen(empty.Update(empty.Archive.With(begun)), enforced)
		archived, _ := reopen(store.Update(store.Archive.With(claim)), enforced)
		if store.Verified(claim, "a") != enforced || archived.Verified(begun, "a") != enforced || archived.Verified(begun, "b") {
			t.Errorf("wrong where names are enforced is %t", enforced)
		}
	}
}

func TestTheHistoryOfADeletedDaemonSetExpires(t *testing.T) {
	recent := only(rollout(1, v1alpha1.OutcomeInProgress))
	store, _ := reopen(history.Open(name, nil).Expire(recent, noon).Write, false)
	if r := store.Archive.Latest(); r.Outcome != v1alpha1.OutcomeSuperseded || r.Reason != v1alpha1.ReasonNoDaemonSet {
		t.Errorf("the rollout is %+v", r)
	}
	end := noon.Add(history.Lifetime)
	if step := store.Expire(recent, end.Add(-time.Second)); step.Write != nil || len(step.Deletions) > 0 || !step.At.Equal(end) {
		t.Errorf("before its time is up, the next step is %+v", step)
	}
	if step := store.Expire(v1alpha1.History{}, end); len(step.Deletions) != 1 {
		t.Errorf("once its time is up, the next step is %+v", step)
	}
	if step := history.Open(name, nil).Expire(v1alpha1.History{}, end); step.Write != nil || !step.At.IsZero() {
		t.Errorf("with no history, the next step is %+v", step)
	}
}
