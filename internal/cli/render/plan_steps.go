package render

import (
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

// steps shows what is done on each node, unless that is only to pull and to replace its pod, and the pods that are evicted for it.
func (p planPage) steps(r *preview.Result) {
	if !slices.Contains(r.Steps, preview.StepLock) && !slices.Contains(r.Steps, preview.StepDrain) {
		return
	}
	var names []string
	for _, step := range r.Steps {
		name := string(step)
		if step == preview.StepPrePull && len(r.PrePull.Nodes) < len(r.Replace) {
			name += " (on " + text.Count(len(r.PrePull.Nodes), "node") + ")"
		}
		names = append(names, name)
	}
	p.Gap()
	p.Hang(bold.Text("On each node: "), plain.Text(strings.Join(names, ", ")))
	nodes := explain.Partition(r.Evictions, func(e preview.Eviction) string { return e.Node })
	if len(nodes) == 0 {
		return
	}
	p.Gap()
	p.Wrap(terminal.Warn.Textf("Evict %s from %s", text.Count(len(r.Evictions), "pod"), text.Count(len(nodes), "node")))
	p.listed(len(nodes), "node", func(i int) {
		var pods []string
		for _, e := range nodes[i] {
			if pods = append(pods, e.Namespace+"/"+e.Name); len(e.BlockedBy) > 0 {
				pods[len(pods)-1] += " (blocked by " + strings.Join(e.BlockedBy, " and ") + ")"
			}
		}
		p.Hang(faint.Text("  "+nodes[i][0].Node+": "), p.names(pods, 2*(p.Width-20)))
	})
}
