package reading_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
)

// withoutNulls drops the `creationTimestamp: null` that Kubernetes up to 1.33
// writes into templates, and which means nothing.
var withoutNulls = cmp.FilterPath(func(path cmp.Path) bool {
	step, ok := path.Last().(cmp.MapIndex)
	if !ok || step.Key().String() != "creationTimestamp" {
		return false
	}
	a, b := step.Values()
	return (!a.IsValid() || a.IsNil()) && (!b.IsValid() || b.IsNil())
}, cmp.Ignore())

func checkDefaults(t *testing.T, written *unstructured.Unstructured, stored any) {
	t.Helper()
	offline, err := manifest.Default(written)
	harness.Must(t, err)
	if diff := cmp.Diff(stored, offline.Object["spec"], withoutNulls); diff != "" {
		t.Errorf("%s (-server +offline):\n%s", written.GetName(), diff)
	}
}

// kubectl reads the file for the server, so its reading of YAML is compared too.
func TestOfflineDefaultsAreTheServers(t *testing.T) {
	const file = "testdata/defaults.yaml"
	loaded, err := manifest.Load(manifest.Input{Paths: []string{file}}, "default")
	harness.Must(t, err)
	stored, err := manifest.Load(stdin(sandbox.Kubectl(t, "create", "--dry-run=server", "-o", "json", "-f", file)), "default")
	harness.Must(t, err)
	if len(loaded.DaemonSets) != 3 || len(stored.DaemonSets) != 3 {
		t.Fatalf("read %d DaemonSets and stored %d, want 3", len(loaded.DaemonSets), len(stored.DaemonSets))
	}
	for i, doc := range loaded.DaemonSets {
		checkDefaults(t, doc.Object, stored.DaemonSets[i].Object.Object["spec"])
	}
}

func TestValidationAgreesWithTheServer(t *testing.T) {
	const form = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {%s selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {%s containers: [{%s name: main, image: agent}]}}}}`
	const terms = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [%s]}}},"
	for _, tc := range []struct {
		spec, pod, container string
		valid                bool
	}{
		{valid: true},
		{spec: "minReadySeconds: -1,"},
		{spec: "updateStrategy: {type: Recreate},"},
		{spec: "updateStrategy: {type: OnDelete, rollingUpdate: {maxSurge: 1}},", valid: true},
		{spec: "updateStrategy: {rollingUpdate: {maxSurge: 1}},"},
		{spec: "updateStrategy: {rollingUpdate: {maxUnavailable: 0}},"},
		{spec: "updateStrategy: {rollingUpdate: {maxUnavailable: '2'}},"},
		{spec: "updateStrategy: {rollingUpdate: {maxUnavailable: 101%},},"},
		{spec: "updateStrategy: {rollingUpdate: {maxUnavailable: 500}},", valid: true},
		{pod: "restartPolicy: Never,"},
		{pod: "nodeSelector: {a: 'b c'},"},
		{pod: "nodeSelector: {a: on},"},
		{pod: "tolerations: [{effect: NoSchedule}],"},
		{pod: "tolerations: [{operator: Exists}],", valid: true},
		{pod: "tolerations: [{key: a, operator: Exists, value: b}],"},
		{pod: "tolerations: [{key: a, tolerationSeconds: 5}],"},
		{pod: fmt.Sprintf(terms, "")},
		{pod: fmt.Sprintf(terms, "{}"), valid: true},
		{pod: fmt.Sprintf(terms, "{matchExpressions: [{key: a, operator: Equals, values: [b]}]}")},
		{pod: fmt.Sprintf(terms, "{matchFields: [{key: spec.name, operator: In, values: [b]}]}")},
		{pod: "hostNetwork: true,", container: "ports: [{containerPort: 80, hostPort: 81}],"},
		{container: "ports: [{containerPort: 80, hostPort: 81}],", valid: true},
		{container: "resources: {requests: {cpu: 2}, limits: {cpu: 1}},"},
		{container: "volumeMounts: [{name: absent, mountPath: /a}],"},
		{container: "Args: [a],"},
	} {
		text := "---\n" + fmt.Sprintf(form, tc.spec, tc.pod, tc.container)
		_, err := manifest.Load(stdin(text), "default")
		create := harness.WithStdin(sandbox.KubectlCommand(t, "create", "--dry-run=server", "-f", "-"), text)
		if server := harness.Run(t, create); (err == nil) != tc.valid || (server.ExitCode == 0) != tc.valid {
			t.Errorf("%+v\noffline: %v\nserver: %s", tc, err, server.Stderr)
		}
	}
}

// Each file in $ROLLCALL_MANIFESTS is read and defaulted as the server does it,
// or is refused, and then kubectl or the server must refuse it too.
func TestFolderOfManifests(t *testing.T) {
	dir := os.Getenv("ROLLCALL_MANIFESTS")
	if dir == "" {
		t.Skip("set ROLLCALL_MANIFESTS to a folder of manifests")
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.y*ml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no manifests in %s: %v", dir, err)
	}
	daemonSets := sandbox.Dynamic.Resource(cluster.Resource).Namespace("default")
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			loaded, err := manifest.Load(manifest.Input{Paths: []string{file}}, "default")
			if err != nil {
				checkRefusal(t, file, err)
				return
			}
			for _, doc := range loaded.DaemonSets {
				doc.Object.SetNamespace("default")
				stored, err := daemonSets.Create(t.Context(), doc.Object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: "Strict"})
				harness.Must(t, err)
				checkDefaults(t, doc.Object, stored.Object["spec"])
			}
		})
	}
}

func checkRefusal(t *testing.T, file string, refusal error) {
	t.Helper()
	theirs := harness.Run(t, sandbox.KubectlCommand(t, "create", "--dry-run=server", "-f", file)).Stderr
	for ours, signs := range map[string][]string{
		"was removed in":   {`no matches for kind "DaemonSet"`},
		"unrendered Helm":  {"error converting YAML"},
		"spec.selector":    {"selector"},
		"metadata.name":    {"name or generateName is required", "resource name may not be empty"},
		"unknown field":    {"unknown field"},
		"image: missing":   {"image: Required"},
		"must be a string": {"cannot unmarshal"},
	} {
		for _, sign := range signs {
			if strings.Contains(refusal.Error(), ours) && strings.Contains(theirs, sign) {
				t.Log(refusal)
				return
			}
		}
	}
	t.Errorf("refused with: %v\nbut kubectl says: %s", refusal, theirs)
}

func stdin(text string) manifest.Input {
	return manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}
}
