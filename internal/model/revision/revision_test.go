package revision_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

func daemonSet(t *testing.T, podSpec string) *cluster.DaemonSet {
	t.Helper()
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON([]byte(`{"apiVersion":"apps/v1","kind":"DaemonSet",
		"metadata":{"namespace":"ns","name":"agent","uid":"ds","annotations":{"deprecated.daemonset.template.generation":"7"}},
		"spec":{"selector":{"matchLabels":{"app":"agent"}},"revisionHistoryLimit":1,
		"template":{"spec":` + podSpec + `,"metadata":{"labels":{"app":"agent"}}}}}`)); err != nil {
		t.Fatal(err)
	}
	ds, err := cluster.NewDaemonSet(&object)
	if err != nil {
		t.Fatal(err)
	}
	return ds
}

const plain = `{"hostname":"now"}`

func data(metadata, hostname string) string {
	return `{"spec":{"template":{"$patch":"replace","metadata":{` + metadata + `"labels":{"app":"agent"}},"spec":{"hostname":"` + hostname + `"}}}}`
}

var (
	now = data("", "now")
	// nowAsOlderServersWrote means the same in other bytes.
	nowAsOlderServersWrote = data(`"creationTimestamp":null,`, "now")
)

func stored(hash string, number int64, data string, edits ...func(*appsv1.ControllerRevision)) *revision.Stored {
	object := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: "agent-" + hash, UID: types.UID(hash),
			Labels:          map[string]string{"app": "agent", appsv1.ControllerRevisionHashLabelKey: hash},
			OwnerReferences: []metav1.OwnerReference{{UID: "ds", Controller: new(true)}},
		},
		Data: runtime.RawExtension{Raw: []byte(data)}, Revision: number,
	}
	for _, edit := range edits {
		edit(object)
	}
	return revision.NewStored(object)
}

func describe(changes []revision.Change) string {
	var lines []string
	for _, c := range changes {
		switch {
		case c.Object != nil:
			lines = append(lines, fmt.Sprint(c.Op, " ", c.Object.Revision))
		case c.Op == revision.Promote:
			lines = append(lines, fmt.Sprint(c.Op, " ", c.Stored.Name, " ", c.Number))
		default:
			lines = append(lines, fmt.Sprint(c.Op, " ", c.Stored.Name))
		}
	}
	return strings.Join(lines, ", ")
}

func TestHistory(t *testing.T) {
	orphan := func(r *appsv1.ControllerRevision) { r.OwnerReferences = nil }
	without := func(label string) func(*appsv1.ControllerRevision) {
		return func(r *appsv1.ControllerRevision) { delete(r.Labels, label) }
	}
	for name, tc := range map[string]struct {
		stored            []*revision.Stored
		current, required string
		duplicates        int
	}{
		"the first":               {required: "Create 1"},
		"a new template":          {stored: []*revision.Stored{stored("a", 4, data("", "old")), stored("junk", 2, "not JSON")}, required: "Create 5"},
		"in order":                {stored: []*revision.Stored{stored("a", 1, data("", "old")), stored("b", 2, now)}, current: "b"},
		"undone":                  {stored: []*revision.Stored{stored("a", 1, now), stored("b", 2, data("", "new"))}, current: "a", required: "Promote agent-a 3"},
		"the same but for a null": {stored: []*revision.Stored{stored("a", 1, nowAsOlderServersWrote)}, current: "a"},
		"bytes win over meaning": {
			stored: []*revision.Stored{stored("a", 1, now), stored("b", 2, nowAsOlderServersWrote)}, current: "a", required: "Promote agent-a 3",
		},
		"the highest duplicate wins": {stored: []*revision.Stored{stored("a", 1, now), stored("b", 2, now)}, current: "b", duplicates: 1},
		"no hash label": {
			stored: []*revision.Stored{stored("a", 1, now, without(appsv1.ControllerRevisionHashLabelKey))}, current: "agent-a", required: "Promote agent-a 1",
		},
		"ownership comes first": {
			stored: []*revision.Stored{stored("a", 1, now, orphan), stored("b", 2, now, without("app"))}, current: "a", required: "Adopt agent-a, Release agent-b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := revision.NewHistory(daemonSet(t, plain), tc.stored, "")
			if got := describe(h.Required); got != tc.required || len(h.Duplicates) != tc.duplicates || (tc.current != "" && h.Current.Hash != tc.current) {
				t.Errorf("current %s, required %q, %d duplicates; want %s, %q, %d", h.Current.Hash, got, len(h.Duplicates), tc.current, tc.required, tc.duplicates)
			}
		})
	}
}

func TestWhichPodsAreUpdated(t *testing.T) {
	h := revision.NewHistory(daemonSet(t, plain), []*revision.Stored{
		stored("old", 1, data("", "old")), stored("twin", 2, nowAsOlderServersWrote), stored("now", 3, now),
	}, "")
	for _, tc := range []struct {
		hash, generation string
		want             bool
	}{{"now", "", true}, {"twin", "1", true}, {"old", "7", true}, {"old", "6", false}, {"", "", false}} {
		pod := &cluster.Pod{Meta: cluster.Meta{Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: tc.hash, cluster.GenerationLabel: tc.generation}}}
		if got := h.Current.Runs(pod); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
	if _, labelled := h.Find("old").PodLabels()[cluster.GenerationLabel]; labelled {
		t.Error("a pod of an older revision would carry the generation, and count as updated")
	}
}

func TestPruneSparesRevisionsInUse(t *testing.T) {
	h := revision.NewHistory(daemonSet(t, plain), []*revision.Stored{
		stored("a", 1, data("", "a")), stored("b", 2, data("", "b")), stored("c", 3, data("", "c")), stored("d", 4, data("", "d")), stored("now", 5, now),
	}, "")
	if got, want := describe(h.Prune(func(hash string) bool { return hash == "b" })), "Delete agent-a, Delete agent-c, Delete agent-d"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := describe(h.Prune(func(string) bool { return false })), "Delete agent-a, Delete agent-b, Delete agent-c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACollisionGivesAnotherValidName(t *testing.T) {
	ds := daemonSet(t, plain)
	ds.Name = strings.Repeat("a", validation.DNS1123SubdomainMaxLength)
	first := revision.NewHistory(ds, nil, "").Required[0].Object.Name
	ds.Status.CollisionCount = ptr.To[int32](1)
	second := revision.NewHistory(ds, nil, "").Required[0].Object.Name
	if problems := validation.IsDNS1123Subdomain(second); first == second || len(problems) > 0 {
		t.Errorf("%s, then %s: %v", first, second, problems)
	}
}

func TestFieldsThatWeDoNotKnowSurvive(t *testing.T) {
	ds := daemonSet(t, `{"tolerations":[{"key":"k","newer":1}],"future":{"big":9007199254740993,"text":"<&>"},
		"affinity":{"nodeAffinity":{"newer":true,"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{}]}}}}`)
	before := string(revision.Data(ds.Template))
	const future = `"future":{"big":9007199254740993,"text":"\u003c\u0026\u003e"}`
	pod := string(revision.NewHistory(ds, nil, "").Current.Pod(ds, "n1", "agent-abcde"))
	for _, want := range []string{
		future, `"tolerations":[{"key":"k","newer":1},{"key":"node.kubernetes.io/not-ready"`,
		`{"newer":true,"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchFields":[{"key":"metadata.name","operator":"In","values":["n1"]}]}]}}`,
	} {
		if !strings.Contains(pod, want) {
			t.Errorf("the pod lacks %s:\n%s", want, pod)
		}
	}
	if diff := cmp.Diff(before, string(revision.Data(ds.Template))); diff != "" || !strings.Contains(before, future) {
		t.Errorf("the data is %s, and making a pod changed it by:\n%s", before, diff)
	}
}

func TestKeepDeletesNothingUntilItsSuccessorIsStored(t *testing.T) {
	ds := daemonSet(t, plain)
	byPolicy := stored("a", 1, data("", "a"))
	byPolicy.Name, byPolicy.Owner = "agent-copy", "policy"
	objects := []*revision.Stored{byPolicy, stored("b", 2, data("", "b")), stored("now", 3, now)}
	for _, step := range []struct {
		kept revision.Kept
		want string
	}{
		{revision.Kept{Stable: "a"}, "Copy agent-copy-a-d4f0b, Copy agent-kept-1-d4f0b"},
		{revision.Kept{Stable: "a"}, "Delete agent-copy"},
		{revision.Kept{Stable: "a"}, ""},
		{revision.Kept{Stable: "now", Former: []string{"b", "a"}}, "Copy agent-copy-now-d4f0b, Copy agent-copy-b-d4f0b, Copy agent-kept-2-d4f0b"},
		{revision.Kept{Stable: "now", Former: []string{"b", "a"}}, "Delete agent-kept-1-d4f0b, Delete agent-copy-a-d4f0b"},
		{revision.Kept{}, "Delete agent-kept-2-d4f0b, Delete agent-copy-b-d4f0b, Delete agent-copy-now-d4f0b"},
	} {
		var got []string
		for _, change := range revision.NewHistory(ds, objects, "policy").Keep(step.kept) {
			if change.Op == revision.Copy {
				change.Stored = revision.NewStored(change.Object)
				objects = append(objects, change.Stored)
			} else {
				objects = slices.DeleteFunc(objects, func(s *revision.Stored) bool { return s == change.Stored })
			}
			got = append(got, string(change.Op)+" "+change.Stored.Name)
		}
		if strings.Join(got, ", ") != step.want {
			t.Fatalf("keeping %+v: got %q, want %q", step.kept, got, step.want)
		}
		if read := revision.NewHistory(ds, objects, "").Kept; !reflect.DeepEqual(read, step.kept) {
			t.Fatalf("kept %+v, and read back %+v", step.kept, read)
		}
	}
}

func TestStablePodsMatchTheSelectorOfADaemonSetThatWasMadeAgain(t *testing.T) {
	ds := daemonSet(t, plain)
	copied := revision.NewStored(revision.NewHistory(ds, []*revision.Stored{stored("a", 1, data("", "a"))}, "").Keep(revision.Kept{Stable: "a"})[0].Object)
	ds.UID, ds.Template.Typed.Labels = "again", map[string]string{"name": "agent"}
	ds.Selector = labels.SelectorFromSet(ds.Template.Typed.Labels)
	if got := revision.NewHistory(ds, []*revision.Stored{copied}, "").Find("a").PodLabels(); !ds.Selector.Matches(labels.Set(got)) {
		t.Errorf("a stable pod has the labels %v, which %s does not select", got, ds.Selector)
	}
}
