package commands_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/test/harness"
)

// trueCauses pairs what kubectl and the API server say of a manifest with what rollcall must.
var trueCauses = [][2]string{
	{`no matches for kind "DaemonSet"`, "removed in Kubernetes 1.16"},
	{"selector", "spec.selector"},
	{"name", "metadata.name"},
	{"error parsing", "Helm"},
	{"error converting YAML", "Helm"},
}

// The API server is the judge: what it takes must do as planned, and what it refuses must be refused for its reason.
func TestPlanTakesPublishedManifestsOrGivesTheTrueCause(t *testing.T) {
	t.Parallel()
	folder := os.Getenv("ROLLCALL_MANIFESTS")
	if folder == "" {
		t.Skip("set ROLLCALL_MANIFESTS to a folder of published manifests")
	}
	files, err := filepath.Glob(filepath.Join(folder, "*.y*ml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no manifests in %s (%v)", folder, err)
	}
	// These DaemonSets may select any node.
	sandbox := harness.New(t, harness.Options{Stock: true})
	sc := sandbox.Scope(t, 1)
	sc.AddNode(harness.NoSchedule("node-role.kubernetes.io/control-plane"))
	sc.AddNode(func(node *corev1.Node) { node.Labels[corev1.LabelOSStable] = "windows" })
	sc.AddNode(harness.NoSchedule("nvidia.com/gpu"), func(node *corev1.Node) {
		node.Labels["cloud.google.com/gke-accelerator"], node.Labels["feature.node.kubernetes.io/pci-10de.present"] = "nvidia-l4", "true"
	})
	dumped := dump(t, sc, "json")
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			live, offline := sandbox.Rollcall(t, "plan", "--fail-on=none", "-f", file), sandbox.Rollcall(t, "plan", "--fail-on=none", "-f", file, "--from", dumped)
			var objections []string
			for line := range strings.Lines(harness.Run(t, sandbox.KubectlCommand(t, "create", "--dry-run=server", "-f", file)).Stderr) {
				aboutOthers := strings.Contains(line, "no matches for kind") && !strings.Contains(line, `"DaemonSet"`)
				if !aboutOthers && !strings.HasPrefix(line, "Warning") && !strings.Contains(line, "(NotFound)") && !strings.Contains(line, "ensure CRDs") {
					objections = append(objections, strings.ReplaceAll(line, file, ""))
				}
			}
			if len(objections) == 0 {
				if live.ExitCode != 0 || offline.ExitCode != 0 || !strings.Contains(live.Stdout, "(new)") || !strings.Contains(offline.Stdout, "(new)") {
					t.Errorf("live: %+v\noffline: %+v", live, offline)
				}
				installAsPlanned(t, sandbox, file)
				return
			}
			objection := strings.Join(objections, "")
			t.Logf("kubectl: %srollcall: %s", objection, live.Stderr)
			agrees := func(cause [2]string) bool {
				return strings.Contains(objection, cause[0]) && strings.Contains(live.Stderr, cause[1])
			}
			if live != offline || live.ExitCode != 2 || !strings.Contains(live.Stderr, file+":") || !slices.ContainsFunc(trueCauses, agrees) {
				t.Errorf("live: %+v\noffline: %+v", live, offline)
			}
		})
	}
}
