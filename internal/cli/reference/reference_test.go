package main

import (
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/cli"
)

func wantLines(t *testing.T, p *page, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(p.String(), line) {
			t.Errorf("the page lacks %q", line)
		}
	}
}

func TestProseKeepsWhatMarkdownWouldSwallow(t *testing.T) {
	for text, want := range map[string]string{
		"as in\n  --controllers=*,-daemonset-controller.": "as in `--controllers=*,-daemonset-controller`.",
		"own node.kubernetes.io/* taints":                 "own `node.kubernetes.io/*` taints",
		"with --wait, or -n; kube-proxy, or - for stdin":  "with `--wait`, or `-n`; kube-proxy, or - for stdin",
		"Kubernetes' maxDown, such as '0 2 * * 1'":        "Kubernetes' `maxDown`, such as `0 2 * * 1`",
		"run `rollcall promote --full` on $nodes.":        "run `rollcall promote --full` on `$nodes`.",
	} {
		if got := prose(text); got != want {
			t.Errorf("prose(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCommandsPage(t *testing.T) {
	p, err := commandsPage(cli.Tree())
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, p,
		"| [`status`](#rollcall-status) |",
		"| `--kube-api-qps float32` | `50` |",
		"| `--max-down N\\|N%` | 10% |",
		"| `-A`, `--all-namespaces` |  |",
		"| 1 | The template has not failed. |",
		"```sh\nrollcall doctor\n")
}

func TestIncompleteHelpIsRefused(t *testing.T) {
	const long = "Do it.\n\nExit codes:\n  0  Done."
	for want, cmd := range map[string]*cobra.Command{
		"rollcall a: the help must end":       {Use: "a", Long: "Do it.", Example: "  rollcall a"},
		"rollcall b: the help must end":       {Use: "b", Long: long + "\n\nOne more thing.", Example: "  rollcall b"},
		"rollcall c: the help has no example": {Use: "c", Long: long},
	} {
		root := &cobra.Command{Use: "rollcall", Long: long}
		cmd.Run = func(*cobra.Command, []string) {}
		root.AddCommand(cmd)
		if _, err := commandsPage(root); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s...", err, want)
		}
	}
}

func TestKindPage(t *testing.T) {
	types, err := readTypes("../../../api/v1alpha1")
	if err != nil {
		t.Fatal(err)
	}
	p, err := kindPage(deploy.PolicyCRD, reflect.TypeFor[v1alpha1.DaemonSetPolicy](), types, "")
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, p,
		"| `waves` | list of [Wave](#specrolloutwaves) |",
		"| `maxDown` | count or percentage | `10%` |",
		"| `Halt`, `Rollback` |",
		"| Must be longer than 0; must be a duration such as 30s, 10m or 1h30m; length at most 32 |",
		"| `spreadBy` | Needs count; for one wave a value, use `eachValueOf` |",
		"| `minInterval` | string | 0 | The least time between the starts of two replacements. |",
		"| `stableRevision` | string |",
		"| `OutsideWindow` | No window is open. |")

	if _, err := kindPage(deploy.DeletionLogCRD, reflect.TypeFor[v1alpha1.DaemonSetPolicy](), types, ""); err == nil {
		t.Error("a field that the CRD lacks went unnoticed")
	}
}
