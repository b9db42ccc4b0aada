package owners_test

import (
	"os/exec"
	"strings"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

// One library at another version has all that imports it compiled again, which for Kubernetes takes many minutes.
func TestLibrariesAreAtTheVersionsOfTheSandbox(t *testing.T) {
	versions := func(dir, pattern string) map[string]string {
		const format = "{{with .Module}}{{.Path}} {{with .Replace}}{{.Version}}{{else}}{{.Version}}{{end}}{{end}}"
		found := map[string]string{}
		for line := range strings.Lines(harness.Output(t, exec.CommandContext(t.Context(), "go", "-C", dir, "list", "-test", "-deps", "-f", format, pattern))) {
			if fields := strings.Fields(line); len(fields) == 2 {
				found[fields[0]] = fields[1]
			}
		}
		return found
	}
	theirs, shared := versions(harness.InCheckout(t, "sandbox"), "./cmd/rollcall-sandbox"), 0
	for module, ours := range versions(".", ".") {
		if want, ok := theirs[module]; ok && module != "k8s.io/kubectl" {
			if shared++; ours != want {
				t.Errorf("run: go -C test/owners mod edit -replace %s=%[1]s@%s", module, want)
			}
		}
	}
	if shared == 0 {
		t.Error("found no library to compare")
	}
}
