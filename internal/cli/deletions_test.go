package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/text"
	"rollcall.dev/rollcall/test/harness"
)

// withFile returns a folder that holds a scene's dump and a file of testdata/deletions, moved to the scene's namespace.
func withFile(s *scene, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", "deletions", name))
	harness.Must(s.t, err)
	dir := filepath.Dir(s.write())
	harness.Must(s.t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(string(data), "kube-system", s.DaemonSet.GetNamespace())), 0o600))
	return dir
}

func TestDeletionsAndWhyPages(t *testing.T) {
	t.Setenv("COLUMNS", "80")
	recorded := newScene(t, 3)
	recorded.pods[1].CreationTimestamp = metav1.NewTime(time.Date(2026, 3, 6, 10, 2, 47, 0, time.UTC))
	unrecorded := newScene(t, 3)
	unrecorded.pods[1].CreationTimestamp = metav1.NewTime(time.Date(2026, 3, 6, 11, 20, 1, 0, time.UTC))
	evicted := unrecorded.pods[3]
	evicted.DeletionTimestamp = new(metav1.NewTime(pt.Now))
	evicted.Status.Conditions = append(evicted.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"})
	in := " -n " + recorded.DaemonSet.GetNamespace()

	for name, c := range map[string]struct {
		dump     string
		commands []string
	}{
		"recorded": {withFile(recorded, "recorded.yaml"), []string{
			"deletions" + in, "deletions --unexpected --since 1d", "deletions ds/retired -o wide --since 2026-03-06T00:00:00Z", "deletions --summary --since 3d" + in,
			"deletions --node node-3 --since 1h" + in, "deletions agent --cause external --since 4h -o json", "deletions -l app=agent --cause Placement --since 1h",
			"why pod/agent-x7k2p", "why retired-h8j3c", "why pod " + recorded.pods[1].Name, "why agent-m5t6r -o yaml", "explain agent",
		}},
		"unrecorded": {withFile(unrecorded, "events.yaml"), []string{"deletions" + in, "why agent-x7k2p", "why " + evicted.Name, "explain node/node-1"}},
		"refusals": {filepath.Join("testdata", "deletions", "recorded.yaml"), []string{
			"deletions --cause Evict", "deletions --since yesterday", "deletions --since=-1h", "deletions -l app=agent", "deletions pod/agent",
			"why", "why ds/agent", "why agent-x7k2q", "why nothing",
		}},
	} {
		matchGolden(t, filepath.Join("testdata", "deletions", name+".golden"), transcript(t, c.dump, c.commands))
	}
}

// dumpWithRecord returns a dump whose record has one deletion, beside a page that cannot be read.
func dumpWithRecord(t *testing.T, d v1alpha1.Deletion, text string) string {
	s := newScene(t, 1)
	page := ledger.NewPage(s.DaemonSet.GetNamespace(), "page-000001", pt.Now)
	d.Time, d.DaemonSet, d.Node = metav1.NewTime(pt.Now), "agent", "node-1"
	page.Deletions, page.Dropped = []v1alpha1.Deletion{d}, []v1alpha1.Dropped{{Reason: v1alpha1.DropReason(text), DaemonSet: text, Node: text, Newest: d.Time}}
	broken := map[string]any{"apiVersion": page.APIVersion, "kind": page.Kind, "format": 1, "deletions": "none",
		"metadata": map[string]string{"namespace": page.Namespace, "name": "broken" + text}}
	s.extra = append(s.extra, page, broken)
	return s.write()
}

func TestDeletionsHaveTheirPublicKeys(t *testing.T) {
	output, code := runOn(t, dumpWithRecord(t, v1alpha1.Deletion{Pod: "p", Cause: "Rollout"}, ""), "deletions -o json")
	warning, data, _ := strings.Cut(output, "\n")
	if code != 0 || !strings.Contains(warning, "skipped a page") || !strings.Contains(warning, "/broken cannot be read") {
		t.Errorf("exit code %d, warning %q", code, warning)
	}
	var got struct{ Items []map[string]any }
	harness.Must(t, json.Unmarshal([]byte(data), &got))
	harness.Equal(t, "items", got.Items, []map[string]any{{
		"time": pt.Now.Format(time.RFC3339), "namespace": pt.Agent().Namespace, "daemonSet": "agent", "pod": "p", "node": "node-1",
		"cause": "Rollout", "detail": "", "inferred": false,
	}})
}

func TestRecordsNeverActOnTheTerminal(t *testing.T) {
	const hostile = "<\x1b[2J\a\r\n\t\x7f\u009b\u202e\u2028>"
	dump := dumpWithRecord(t, v1alpha1.Deletion{Pod: "p", Cause: hostile, Detail: hostile, Revision: hostile, Label: hostile}, hostile)
	for _, command := range []string{"deletions", "why p", "explain agent"} {
		for _, format := range []string{"", " -o wide", " -o json", " -o yaml"} {
			if command+format == "why p -o wide" {
				continue
			}
			output, code := runOn(t, dump, command+format)
			if flat := strings.ReplaceAll(output, "\n", ""); code != 0 || strings.Count(flat, "[2J") < 2 || text.Safe(flat) != flat {
				t.Errorf("%s ended with %d, and printed %q", command+format, code, output)
			}
		}
	}
}
