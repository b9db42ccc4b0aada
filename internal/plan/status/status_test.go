package status_test

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
)

// newFiller fills every field, with times as precise as they are stored.
func newFiller(seed int64) *randfill.Filler {
	return randfill.New().RandSource(rand.NewSource(seed)).NilChance(0).NumElements(1, 2).Funcs(
		func(t *metav1.Time, c randfill.Continue) { t.Time = time.Unix(c.Int63n(1<<32), 0) },
		func(t *metav1.MicroTime, c randfill.Continue) { t.Time = time.UnixMicro(c.Int63n(1 << 52)) },
	)
}

// eachLeaf calls visit for every value within v that has no parts of its own.
func eachLeaf(path string, v reflect.Value, visit func(string, reflect.Value)) {
	switch {
	case v.Kind() == reflect.Pointer:
		eachLeaf(path, v.Elem(), visit)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			eachLeaf(fmt.Sprint(path, "[", i, "]"), v.Index(i), visit)
		}
	case v.Kind() == reflect.Struct && !strings.HasSuffix(v.Type().Name(), "Time"):
		for field, value := range v.Fields() {
			eachLeaf(path+"."+field.Name, value, visit)
		}
	default:
		visit(path, v)
	}
}

// stored returns a status as it reads back from the API server.
func stored(t *testing.T, s *v1alpha1.DaemonSetPolicyStatus) (read *v1alpha1.DaemonSetPolicyStatus) {
	t.Helper()
	data, err := json.Marshal(s.DeepCopy())
	if err == nil {
		err = json.Unmarshal(data, &read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestAChangeToAnyStoredFieldIsSaved(t *testing.T) {
	for seed := range int64(10) {
		filler, next := newFiller(seed), &v1alpha1.DaemonSetPolicyStatus{}
		filler.Fill(next)
		fields := 0
		eachLeaf("status", reflect.ValueOf(next), func(path string, field reflect.Value) {
			fields++
			before := stored(t, next)
			if got := status.Compare(before, next); got != status.Unchanged {
				t.Fatalf("seed %d, before %s: what was just stored reads as changed (%d), and would be written without end", seed, path, got)
			}
			for old := fmt.Sprint(field); fmt.Sprint(field) == old; {
				filler.Fill(field.Addr().Interface())
			}
			want := status.Informative
			if strings.HasPrefix(path, "status.Memory.") || path == "status.Phase" {
				want = status.Essential
			}
			if got := status.Compare(before, next); got != want {
				t.Errorf("seed %d: a change to %s counts as %d, want %d", seed, path, got, want)
			}
			table := slot.NewTable(slot.Steps)
			table.Load(before.Slots)
			if changed := table.Load(next.Slots); (len(changed) > 0) != strings.Contains(path, ".Slots[") {
				t.Errorf("seed %d: after a change to %s, the nodes to assess again are %v", seed, path, changed)
			}
		})
		if fields < 60 {
			t.Fatalf("seed %d: only %d fields were filled", seed, fields)
		}
	}
}

func TestAnInheritedPolicyThatOutlivesItsDaemonSetAsksForNothing(t *testing.T) {
	source := &v1alpha1.ClusterDaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	inherited := policy.Inherit(source, &cluster.DaemonSet{Namespace: "ns", Name: "agent"})
	if reason := status.WithoutDaemonSet(inherited, time.Time{}).Reason; !strings.Contains(reason, "named agent; ") || !strings.HasSuffix(reason, "goes by itself") {
		t.Errorf("the reason is %q", reason)
	}
}
