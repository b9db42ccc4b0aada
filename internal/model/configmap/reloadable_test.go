package configmap_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/configmap"
)

func TestOnlyWholeVolumesOfRunningContainersAreReloadable(t *testing.T) {
	var spec corev1.PodSpec
	if err := yaml.UnmarshalStrict([]byte(`
initContainers:
- {name: once, volumeMounts: [{name: init, mountPath: /a}]}
- {name: sidecar, restartPolicy: Always, volumeMounts: [{name: sidecar, mountPath: /a}]}
containers:
- name: agent
  envFrom: [{configMapRef: {name: variables}}]
  volumeMounts:
  - {name: whole, mountPath: /a}
  - {name: projected, mountPath: /b}
  - {name: file, mountPath: /c, subPath: key}
  - {name: expanded, mountPath: /d, subPathExpr: $(KEY)}
volumes:
- {name: init, configMap: {name: init}}
- {name: sidecar, configMap: {name: sidecar}}
- {name: whole, configMap: {name: whole}}
- {name: projected, projected: {sources: [{configMap: {name: projected}}, {secret: {name: secret}}]}}
- {name: file, configMap: {name: file}}
- {name: expanded, configMap: {name: expanded}}
- {name: unmounted, configMap: {name: unmounted}}
`), &spec); err != nil {
		t.Fatal(err)
	}
	if got, want := sets.List(configmap.Reloadable(&spec)), []string{"projected", "sidecar", "whole"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
