package dryrun

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/model/policy"
)

func TestTheLastManifestHasTheInstallersLabelsButNotItsTools(t *testing.T) {
	ds := pt.Agent()
	ds.Labels = map[string]string{"tier": "node", "app.kubernetes.io/managed-by": "Helm", "helm.toolkit.fluxcd.io/name": "agent", "by": "hand"}
	ds.Annotations = map[string]string{policy.OptOutAnnotation: "none", "meta.helm.sh/release-name": "agent"}
	fields := &metav1.FieldsV1{}
	if err := fields.UnmarshalJSON([]byte(`{"f:spec": {"f:selector": {}}, "f:metadata": {
		"f:labels": {"f:tier": {}, "f:app.kubernetes.io/managed-by": {}, "f:helm.toolkit.fluxcd.io/name": {}},
		"f:annotations": {"f:rollcall.dev/policy": {}, "f:meta.helm.sh/release-name": {}}}}`)); err != nil {
		t.Fatal(err)
	}
	ds.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "helm", Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: fields}}
	installed, err := installerFields(ds)
	if err != nil {
		t.Fatal(err)
	}
	want := []map[string]string{{"tier": "node"}, {policy.OptOutAnnotation: "none"}}
	if diff := cmp.Diff(want, []map[string]string{installed.GetLabels(), installed.GetAnnotations()}); diff != "" {
		t.Errorf("labels and annotations (-want +got):\n%s", diff)
	}
}
