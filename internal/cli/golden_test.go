package cli_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rollcall.dev/rollcall/test/harness"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func matchGolden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		harness.Must(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	harness.Must(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run with -update (-want +got):\n%s", path, diff)
	}
}

// transcript runs command lines on a dump, and returns each with its output and exit code.
func transcript(t *testing.T, dump string, lines []string) string {
	var all strings.Builder
	for _, line := range lines {
		output, code := runOn(t, dump, line)
		fmt.Fprintf(&all, ">>> rollcall %s\n%s[exit %d]\n\n", line, output, code)
	}
	return all.String()
}
