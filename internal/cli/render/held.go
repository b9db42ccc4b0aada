package render

import (
	"rollcall.dev/rollcall/internal/analysis/held"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/text"
)

// Held lists what an uninstall would release, and how to go on.
func Held(page *terminal.Page, items []held.Item, connection text.Connection) {
	if len(items) == 0 {
		page.Line(plain.Text("Nothing is held."))
		return
	}
	for _, item := range items {
		page.Line(bold.Text(item.Namespace + "/" + item.Name))
		page.Hang(plain.Text("  "), plain.Text(item.Message))
	}
	page.Gap()
	page.Wrap(plain.Text("Let each rollout finish, or put its template, policy or nodes right; " + connection.Message("`rollcall explain -A`") + " says how. To release all this anyway, " +
		"run helm uninstall with --no-hooks, and then wake the stock controller, which may be backing off for up to 1,000 s:"))
	page.Line(plain.Text("  " + connection.Command(probe.UnmarkAll)))
}
