package console

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// Plan shows what a roll would do, and what would stop it.
func Plan(page *terminal.Page, planned *preview.Result, start roll.Start, wide bool) {
	render.Plans(page, []*preview.Result{planned}, wide)
	underWay := start.UnderWay()
	render.NodeList(page, terminal.Warn.Text("First waits for the new pod on "+text.Count(len(underWay), "node")), underWay, wide)
	rules, pause := start.Rules.Rollout, ""
	if rules.MinInterval > 0 {
		pause = fmt.Sprintf("Deletions are at least %s apart. ", text.Duration(rules.MinInterval))
	}
	limits := fmt.Sprintf("has more than %s, or is not available within %s", text.Count(int(rules.MaxRestarts), "restart"), text.Duration(rules.Deadline))
	stops := "Stops at the first new pod that " + limits
	if cluster.ScaleDown(rules.MaxFailedNodes, planned.Running) > 0 {
		stops = fmt.Sprintf("A node fails if its new pod %s. Stops once more than %s of the updated nodes have failed, or all", limits, &rules.MaxFailedNodes)
	}
	page.Gap()
	page.Wrap(terminal.Plain.Text(pause + stops + "."))
	page.Gap()
}

// Success sums up a finished roll, and lists the nodes that it skipped.
func Success(page *terminal.Page, result *roll.Result, ds types.NamespacedName, took time.Duration) {
	page.Wrap(terminal.Good.Textf("%s: revision %s is rolled out", ds, result.Revision), terminal.Plain.Textf(" to %d of %s; %s replaced in %s",
		result.Counts.Updated, text.Count(int(result.Counts.Desired), "node"), text.Count(result.Replaced, "pod"), text.Duration(took.Round(time.Second))))
	for _, why := range slices.Sorted(maps.Keys(result.Skipped)) {
		page.Hang(terminal.Warn.Text("Passed over: "), terminal.Plain.Textf("%s: %s", text.Names(result.Skipped[why], page.Width), why))
	}
	if len(result.Skipped) > 0 {
		page.Wrap(terminal.Plain.Text("An outdated pod stays until the next roll."))
	}
}

// Failure says why a roll failed, and how to undo it.
func Failure(page *terminal.Page, failed *roll.Failed, ds text.DaemonSet, connection text.Connection) {
	command := func(command string) { page.Line(terminal.Bold.Text("  " + connection.Command(command))) }
	if page.Interactive {
		page.Line()
	}
	page.Message(terminal.Bad.Text("error: "), terminal.Plain.Text(failed.Error()))
	page.Gap()
	page.Wrap(terminal.Plain.Textf("Stopped with %d of %s updated. Until the template is changed, any new pod gets the failed revision.",
		failed.Counts.Updated, text.Count(int(failed.Counts.Desired), "node")))
	page.Gap()
	if failed.Former == nil {
		page.Wrap(terminal.Plain.Text("No earlier revision is stored. To go back, apply the earlier manifest, and then:"))
	} else {
		page.Line(terminal.Plain.Text("To go back:"))
		command(ds.Undo(failed.Former.Number))
	}
	if failed.FormerServes {
		command(ds.Rollcall("roll", "--soak=0"))
	} else {
		command(ds.Rollcall("roll"))
	}
	if failed.Reason == v1alpha1.ReasonWorkloadsHarmed {
		page.Gap()
		page.Line(terminal.Plain.Text("The workloads that suffered:"))
		for _, line := range failed.Suffering {
			page.Hang(terminal.Plain.Text("  "), terminal.Plain.Text(line))
		}
		page.Gap()
		page.Wrap(terminal.Plain.Text("If the release is not why, roll again with --ignore-workloads."))
	} else if failed.Reason != v1alpha1.ReasonMetricOutOfRange && failed.Reason != v1alpha1.ReasonWebhookGateFailed && len(failed.Nodes) > 0 {
		page.Gap()
		page.Line(terminal.Plain.Text("To look closer:"))
		command(ds.Rollcall("explain", "--node", failed.Nodes[0]))
		page.Gap()
		page.Wrap(terminal.Plain.Textf("If the node is at fault, roll again with --excuse=%s, or repair it and give it a new pod with %s.",
			strings.Join(failed.Nodes, ","), connection.Message(ds.Hint("restart", "--node", failed.Nodes[0]))))
	}
}
