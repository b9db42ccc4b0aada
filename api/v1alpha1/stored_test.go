package v1alpha1_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// readStored reads what releases have stored, and checks that writing it back changes nothing.
func readStored[T any](t *testing.T, pattern string) (objects []T) {
	t.Helper()
	var paths []string
	for _, folder := range []string{"format-*", "format-*/rollout"} {
		found, err := filepath.Glob(filepath.Join("testdata/stored", folder, pattern))
		if err != nil {
			t.Fatal(err)
		}
		paths = append(paths, found...)
	}
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	for _, path := range paths {
		var object T
		var was, is map[string]any
		data, err := os.ReadFile(path)
		if err == nil {
			err = yaml.UnmarshalStrict(data, &object)
		}
		if err == nil {
			err = yaml.Unmarshal(data, &was)
		}
		if err == nil {
			data, err = json.Marshal(&object)
		}
		if err == nil {
			err = json.Unmarshal(data, &is)
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if diff := cmp.Diff(was, is); diff != "" {
			t.Errorf("%s changes when it is read and written (-stored +written):\n%s", path, diff)
		}
		objects = append(objects, object)
	}
	return objects
}

// noteFields notes, for each field of this package's types within a value, whether it is set anywhere.
func noteFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), set)
	case reflect.Slice:
		for i := range v.Len() {
			noteFields(v.Index(i), set)
		}
	case reflect.Struct:
		if v.Type().PkgPath() != reflect.TypeFor[v1alpha1.DeletionLog]().PkgPath() {
			return
		}
		for field, value := range v.Fields() {
			name := v.Type().Name() + "." + field.Name
			set[name] = set[name] || !value.IsZero()
			noteFields(value, set)
		}
	default:
	}
}

func TestStoredObjectsStayReadableAndCoverEveryField(t *testing.T) {
	set := map[string]bool{}
	noteFields(reflect.ValueOf(readStored[v1alpha1.DeletionLog](t, "deletionlog-*.yaml")), set)
	for _, policy := range readStored[v1alpha1.DaemonSetPolicy](t, "daemonsetpolicy-*.yaml") {
		noteFields(reflect.ValueOf(policy), set)
		if names, err := policy.Status.Excused.List(); len(policy.Status.Excused.Packed) > 0 && (err != nil || !cmp.Equal(names, []string{"node-1", "node-2"})) {
			t.Errorf("packed names read as %q, %v", names, err)
		}
	}
	noteFields(reflect.ValueOf(readStored[v1alpha1.ClusterDaemonSetPolicy](t, "clusterdaemonsetpolicy-*.yaml")), set)
	readStored[appsv1.ControllerRevision](t, "controllerrevision-*.yaml")
	for field, ok := range set {
		if !ok {
			t.Errorf("no file in testdata/stored sets %s; add one that does", field)
		}
	}
}

func TestAStoredRecordOfKeptRevisionsIsRead(t *testing.T) {
	record := revision.NewStored(&readStored[appsv1.ControllerRevision](t, "controllerrevision-kept.yaml")[0])
	ds := &cluster.DaemonSet{Name: "agent", Selector: labels.Nothing(), Template: &cluster.Template{}}
	kept := revision.NewHistory(ds, []*revision.Stored{record}, "").Kept
	if kept.Stable != "6b5d8f9c7" || !cmp.Equal(kept.Former, []string{"5d4c3b2f8"}) || len(kept.Failed) != 1 || kept.RemovalsHeldUnder != kept.Failed[0].Revision ||
		!kept.BesideStock || kept.MissingSince == nil {
		t.Errorf("read %+v", kept)
	}
}
