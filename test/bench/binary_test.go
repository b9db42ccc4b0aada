package bench

import (
	"bytes"
	"os"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

// Half of the controller's resident memory is its own code. Either of these doubles that, because the linker must then
// keep every exported method.
func TestLinkerCanDropUnusedCode(t *testing.T) {
	binary := must(os.ReadFile(must(harness.RollcallBinary())(t)))(t)
	if !bytes.Contains(binary, []byte("internal/plan.(*Planner).Plan")) {
		t.Fatal("the binary does not name its functions")
	}
	for _, function := range []string{"text/template.(*state).evalField", "plugin.lastmoduleinit"} {
		if bytes.Contains(binary, []byte(function)) {
			t.Errorf("%s is linked in; build with the Makefile's tags, and go build -ldflags=-dumpdep shows what leads to it", function)
		}
	}
}
