// Package layers_test checks which packages may depend on which. The linter depguard sees only direct imports, and
// this follows them all the way.
package layers_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const internal = "rollcall.dev/rollcall/internal/"

var (
	apiClients = []string{"k8s.io/client-go", "sigs.k8s.io/controller-runtime"}
	shell      = []string{internal + "files", internal + "kube", internal + "controller", internal + "cli"}
)

// forbidden gives, for each tree under internal/, the trees that its packages must not depend on.
var forbidden = map[string][]string{
	"model":      slices.Concat(apiClients, shell, []string{internal + "analysis", internal + "plan"}),
	"plan":       slices.Concat(apiClients, shell, []string{internal + "analysis"}),
	"analysis":   slices.Concat(apiClients, shell),
	"files":      {internal + "kube", internal + "controller", internal + "cli"},
	"kube":       {internal + "controller", internal + "cli"},
	"controller": {internal + "cli"},
}

func TestNoLayerDependsOnAHigherOne(t *testing.T) {
	for layer, trees := range forbidden {
		t.Run(layer, func(t *testing.T) {
			for pkg, dependencies := range dependenciesOf(t, internal+layer+"/...") {
				// Packages such as previewtest serve only tests, and may read files.
				if strings.HasSuffix(pkg, "test") {
					continue
				}
				for _, tree := range trees {
					if i := slices.IndexFunc(dependencies, func(path string) bool { return strings.HasPrefix(path+"/", tree+"/") }); i >= 0 {
						t.Errorf("%s depends on %s", pkg, dependencies[i])
					}
				}
			}
		})
	}
}

// dependenciesOf returns all that each package of a pattern imports, directly or not, leaving out its tests.
func dependenciesOf(t *testing.T, pattern string) map[string][]string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, pattern)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %s gave no packages: %v", pattern, err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	return all
}
