package manifest_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

const smallDaemonSet = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: a}
spec:
  selector: {matchLabels: &l {a: b}}
  template:
    metadata: {labels: *l}
    spec: {containers: [{name: c, image: i}]}
`

func FuzzLoad(f *testing.F) {
	y, j := sample()
	const policy = "apiVersion: rollcall.dev/v1alpha1\nkind: DaemonSetPolicy\nmetadata: {name: a}\nspec: {rollout: {}}\n"
	for _, seed := range []string{
		y, j, j + logs, configMap + "---\n" + y, "items:\n" + item(y) + "kind: List\n", "a: &a {b: 1}\nc: {<<: *a}\n",
		smallDaemonSet, "%YAML 1.1\n--- # a\n" + smallDaemonSet + "...\n", "\ufeff# a\n" + smallDaemonSet + "---\n" + policy,
		edit("# a\n"+smallDaemonSet, "\n", "\r"), edit("# a\n"+smallDaemonSet, "\n", "\r\n"),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		loaded, err := manifest.Load(stdin(text), "default")
		first := leadingDaemonSet(text)
		if err != nil {
			wantPlaced(t, text, err)
			if first != nil && strings.Contains(err.Error(), "stdin: no objects at all") {
				t.Errorf("kubectl finds a DaemonSet: %v", err)
			}
			return
		}
		if first != nil && (len(loaded.DaemonSets) == 0 || loaded.DaemonSets[0].Object.GetName() != first.GetName()) {
			t.Errorf("kubectl finds DaemonSet %q first, and it was passed over", first.GetName())
		}
		for _, doc := range loaded.DaemonSets {
			written := must(doc.Object.MarshalJSON())
			again, err := manifest.Load(stdin(string(written)), "other")
			if err != nil {
				t.Fatalf("what was read is refused as JSON: %v", err)
			}
			if diff := cmp.Diff(string(written), string(must(again.DaemonSets[0].Object.MarshalJSON()))); diff != "" {
				t.Errorf("what was read differs as JSON: %s", diff)
			}
			once := must(manifest.Default(doc.Object))
			if diff := cmp.Diff(once, must(manifest.Default(once))); diff != "" {
				t.Errorf("defaulting twice differs: %s", diff)
			}
		}
	})
}

// leadingDaemonSet returns the text's first document, if kubectl's converter makes a DaemonSet of it.
func leadingDaemonSet(text string) *unstructured.Unstructured {
	var object unstructured.Unstructured
	if data, err := yaml.YAMLToJSON([]byte(text)); err != nil || object.UnmarshalJSON(data) != nil || object.GroupVersionKind() != cluster.Kind {
		return nil
	}
	return &object
}

// wantPlaced checks that each line of a refusal is safe to print, and that it starts with a place in the text.
func wantPlaced(t *testing.T, input string, err error) {
	t.Helper()
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if !strings.HasPrefix(line, "stdin") || text.Safe(line) != line {
			t.Errorf("a refusal without a place, or unsafe: %q", line)
		}
	}
	if refusal, ok := errors.AsType[*manifest.Error](err); !ok || refusal.Place.Line < 0 || refusal.Place.Line > len(input)+1 {
		t.Errorf("a refusal of another type, or with a line that cannot exist: %v", err)
	}
}
