package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
)

type statusFlags struct {
	input

	format      format
	watch, wait bool
	allContexts bool
	timeout     time.Duration
}

func (a *app) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status [NAME | ds/NAME]",
		Short: "Show DaemonSets' coverage and rollout progress",
		Long: `Show how many nodes have a working daemon, how far a rollout has come, and what
is wrong; also where each DaemonSet's rules come from, and why it is unguarded
if it is. Without a name, each DaemonSet gets a line; with one, it is shown in
detail. Nothing needs to be installed in the cluster.

With --context A,B or --all-contexts, the clusters are asked side by side, each
in its context's namespace. One that has not answered in 15s, or in --timeout,
gets a row that says so. --wait waits for all.

Exit codes:
  0  All is well, even if a rollout is under way; with --wait, it is complete.
  1  A node has a fault, the rollout has failed, the policy is invalid, or
     removals are held; with --wait, the rollout failed or the time ran out.
  2  The DaemonSet was not found, or a cluster or dump could not be read.`,
		Example: `  rollcall status -A
  rollcall status -n kube-system ds/cni-agent --watch
  rollcall status -n kube-system ds/cni-agent --wait --timeout 30m
  rollcall status -n kube-system ds/cni-agent --context prod-eu,prod-us
  rollcall status -A --all-contexts
  rollcall status --from dump.json`,
		ValidArgsFunction: a.completeDaemonSets(&f.input),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runStatus(cmd.Context(), &f, args) },
	}
	f.addSelectionFlags(cmd)
	f.format.addFlag(cmd, formatWide)
	a.addValuesFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.watch, "watch", "w", false, "Follow changes: a live view on a terminal, else a line for each change")
	flags.BoolVar(&f.wait, "wait", false, "Wait until the template is rolled out and available, or its rollout has failed")
	flags.DurationVar(&f.timeout, "timeout", 0, "How long to --wait or --watch, such as 10m, or to give each of several clusters; by default a wait has no end")
	flags.BoolVar(&f.allContexts, "all-contexts", false, "Ask the cluster of every context in the kubeconfig")
	return cmd
}

func (a *app) runStatus(ctx context.Context, f *statusFlags, args []string) error {
	contexts, err := a.connection.severalContexts(f.allContexts)
	switch {
	case err != nil:
		return err
	case f.timeout < 0:
		return errors.New("--timeout cannot be negative")
	case contexts != nil:
		return a.statusOfSeveral(ctx, f, contexts, args)
	case f.timeout > 0 && !f.wait && !f.watch:
		return errors.New("--timeout needs --wait or --watch")
	case f.watch && f.dumped():
		return errors.New("a dump does not change: give --watch or --from, not both")
	}
	sel, err := a.selection(&f.input, args)
	if err != nil {
		return err
	}
	if (f.watch || f.wait) && !f.dumped() {
		return a.followStatus(ctx, f, sel)
	}
	r, err := a.report(ctx, &f.input, sel)
	if err != nil {
		return err
	}
	a.warnUnseen(r.unseen())
	if !f.dumped() && r.any(func(report *explain.Report) bool { return report.Policy != nil }) {
		a.warnIfNoController(ctx, cmp.Or(sel.namespace, r.reports[0].Namespace))
	}
	switch {
	case f.wait && len(r.reports) == 0:
		return nothingToWaitFor(sel)
	case f.wait:
		return a.concludeWait(f, r, "not rolled out in the dump")
	case len(r.reports) == 0:
		a.sayNoneFound(sel)
	}
	return cmp.Or(a.printStatus(f, r), r.checkHealthy())
}

func (r reportSet) checkHealthy() error {
	if r.any(func(report *explain.Report) bool { return !report.Healthy }) {
		return refusal{}
	}
	return nil
}

func (a *app) printStatus(f *statusFlags, r reportSet) error {
	contextName := ""
	if !f.dumped() {
		contextName = a.connection.contextName()
	}
	return a.printAnswer(f.format, newItemList(statusItems(r.reports, contextName), r.unseen()), func(page *terminal.Page) { renderStatus(page, f, r, render.Detail) })
}

// statusItems keeps only the faulty nodes; explain has all. contextName is for the reports that name none.
func statusItems(reports []*explain.Report, contextName string) (items []*explain.Report) {
	for _, report := range reports {
		item := report.Only(func(n *explain.Node) bool { return n.Fault() != nil })
		item.OldRevisions, item.Context = report.OldRevisions, cmp.Or(report.Context, contextName)
		items = append(items, item)
	}
	return items
}

func renderStatus(page *terminal.Page, f *statusFlags, r reportSet, one func(*terminal.Page, *explain.Report)) {
	switch wide := f.format == formatWide; {
	case len(r.reports) == 1 && r.sel.name != "" && !wide:
		one(page, r.reports[0])
	case len(r.reports) > 0:
		elsewhere := func(report *explain.Report) bool { return report.Namespace != r.reports[0].Namespace }
		render.List(page, r.reports, f.allNamespaces || r.any(elsewhere), wide)
	}
}
