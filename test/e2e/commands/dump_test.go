package commands_test

import (
	"os"
	"path/filepath"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

// dump writes the scope's nodes and objects to a folder, as kubectl gives them in a format, and returns its path.
func dump(t *testing.T, sc *harness.Scope, format string) string {
	t.Helper()
	dir := t.TempDir()
	for name, args := range map[string][]string{
		"nodes":   {"get", "nodes", "--selector", harness.ScopeLabel + "=" + sc.Namespace},
		"objects": {"get", "ds,pods,controllerrevisions,events"},
		// With nodes alone, a dump would not show that the scope has no DaemonSet yet.
		"events": {"get", "events", "--namespace=default", "--field-selector=involvedObject.kind=Node"},
	} {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name+"."+format), []byte(sc.Kubectl(append(args, "-o", format)...)), 0o600))
	}
	return dir
}
