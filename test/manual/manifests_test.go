package manual_test

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"rollcall.dev/rollcall/internal/files/apply"
	"rollcall.dev/rollcall/internal/files/manifest"
)

var (
	wholeObject = regexp.MustCompile(`(?m)^kind: DaemonSet`)
	// policySpec is a policy that is shown from its spec on.
	policySpec = regexp.MustCompile(`\A(#.*\n)*spec:\n +(rollout|eligibility|removal):`)
)

const policyHead = "apiVersion: rollcall.dev/v1alpha1\nkind: DaemonSetPolicy\nmetadata: {name: agent}\n"

// checkManifests reads the manual's DaemonSets and policies, and those in examples/, as `rollcall plan` does.
func checkManifests(t *testing.T, files fs.FS) *findings {
	t.Helper()
	f := &findings{}
	for _, p := range readManual(t, files) {
		for _, block := range p.blocks {
			switch {
			case wholeObject.MatchString(block.text):
				f.judge(block, "the manifest", accept(block.text))
			case policySpec.MatchString(block.text):
				f.judge(block, "the policy's spec", accept(policyHead+block.text))
			}
		}
	}
	err := fs.WalkDir(files, "examples", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" {
			return err
		}
		text, err := fs.ReadFile(files, name)
		f.judge(excerpt{place: name}, "the example", accept(string(text)))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func accept(text string) error {
	loaded, err := manifest.Load(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, "default")
	if err != nil {
		return err
	}
	for _, policy := range slices.Concat(loaded.Policies, loaded.ClusterPolicies) {
		err = errors.Join(err, apply.CheckPolicy(policy))
	}
	return err
}

func TestManifestsAreAccepted(t *testing.T) {
	checkManifests(t, checkout).wantNone(t)
}

func TestWrongManifestsAreFound(t *testing.T) {
	checkManifests(t, fstest.MapFS{
		"README.md":       {Data: []byte("```yaml\n" + policyHead + "spec: {rollout: {onFailure: Undo}}\n```\n")},
		"docs/a.md":       {Data: []byte("```yaml\nspec:\n  rollout:\n    waves: [{spreadBy: zone}]\n```\n```yaml\nspec:\n  timeout: 2h\n```\n")},
		"examples/a.yaml": {Data: []byte(policyHead + "spec: {removal: {limits: 1}}\n")},
	}).want(t, "onFailure", "needs count", "limits")
}
