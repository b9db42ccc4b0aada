package v1alpha1_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
)

func TestAStoredRecordOfConfigMapsIsRead(t *testing.T) {
	record := revision.NewStored(&readStored[appsv1.ControllerRevision](t, "controllerrevision-kept-config.yaml")[0])
	want := configmap.Record{
		Sets:   map[string]configmap.Set{"1a2b3c4d": {"settings": "settings-rollcall-0123456789abcdef"}},
		Worked: map[string]configmap.Worked{"6b5d8f9c7": {Set: "1a2b3c4d", Changed: []string{"settings"}, Gone: []string{"settings"}}},
		Pinned: map[string]string{"7c6b5d8f9": "1a2b3c4d"},
		Paced:  true,
	}
	if diff := cmp.Diff(want, revision.KeptOf(types.NamespacedName{Name: "agent"}, []*revision.Stored{record}).Config); diff != "" {
		t.Error(diff)
	}
}

func TestAStoredRecordOfContentOnTrialIsRead(t *testing.T) {
	record := revision.NewStored(&readStored[appsv1.ControllerRevision](t, "controllerrevision-kept-config-trials.yaml")[0])
	since := metav1.Date(2027, time.January, 4, 10, 0, 0, 0, time.UTC)
	want := map[string]configmap.Worked{
		"6b5d8f9c7": {
			Set: "1a2b3c4d", Changed: []string{"settings"}, Rejected: "2b3c4d5e", FailedOn: []string{"n1"}, Since: since,
			Substitute: configmap.Substitute{Set: "3c4d5e6f", Nodes: []string{"n2"}, FailedOn: []string{"n3"}},
		},
		"7c6b5d8f9": {
			Set: "3c4d5e6f", Lasted: true, Fallback: "1a2b3c4d",
			Unchanged: configmap.Unchanged{Since: since, Versions: map[string]string{"settings": "42"}},
		},
	}
	if diff := cmp.Diff(want, revision.KeptOf(types.NamespacedName{Name: "agent"}, []*revision.Stored{record}).Config.Worked); diff != "" {
		t.Error(diff)
	}
}

func TestAStoredRecordOfNodesThatAreSentBackIsRead(t *testing.T) {
	record := revision.NewStored(&readStored[appsv1.ControllerRevision](t, "controllerrevision-kept-config-sent-back.yaml")[0])
	want := configmap.Substitute{Set: "3c4d5e6f", Nodes: []string{"n2"}, SentBack: []string{"n1", "n2"}}
	if diff := cmp.Diff(want, revision.KeptOf(types.NamespacedName{Name: "agent"}, []*revision.Stored{record}).Config.Worked["6b5d8f9c7"].Substitute); diff != "" {
		t.Error(diff)
	}
}
