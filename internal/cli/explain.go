package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
)

type explainFlags struct {
	input

	format   format
	nodes    []string
	states   *choices
	outdated bool
}

func (a *app) explainCommand() *cobra.Command {
	f := explainFlags{input: input{deletions: true}}
	cmd := &cobra.Command{
		Use:   "explain [NAME | ds/NAME | node/NAME]",
		Short: "Say why each node has, or lacks, a working daemon",
		Long: `Give each node's state for a DaemonSet, with every reason and its fix. Nodes
with the same reasons are grouped; -o wide gives each a line.

With node/NAME, explain every DaemonSet on that node, in all namespaces unless
-n names one. With no name, explain every DaemonSet of the namespace.

Exit codes:
  0  There is an answer, whether or not the nodes are healthy.
  2  A name was not found, or the cluster or dump could not be read.`,
		Example: `  rollcall explain -n kube-system ds/cni-agent
  rollcall explain -n kube-system ds/cni-agent --state Failing,Missing
  rollcall explain -n kube-system ds/cni-agent --outdated
  rollcall explain node/worker-7 --from dump.json`,
		ValidArgsFunction: a.completeExplain(&f.input),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runExplain(cmd.Context(), &f, args) },
	}
	f.addSelectionFlags(cmd)
	f.format.addFlag(cmd, formatWide)
	a.addValuesFlag(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.nodes, "node", nil, "Only these nodes")
	f.states = addChoices(cmd, "state", "Only nodes in these states", explain.States)
	flags.BoolVar(&f.outdated, "outdated", false, "Only nodes whose pod is of an old revision, and what differs")
	completeFlag(cmd, "node", a.completeNodes(&f.input))
	return cmd
}

func (a *app) runExplain(ctx context.Context, f *explainFlags, args []string) error {
	kind, name, err := splitName(args)
	if err != nil {
		return err
	}
	node := ""
	switch {
	case slices.Contains(nodeKinds, kind) && len(f.nodes) > 0:
		return errors.New("give node/NAME or --node, not both")
	case slices.Contains(nodeKinds, kind):
		node, args, f.nodes = name, nil, []string{name}
	case kind != "" && !slices.Contains(daemonSetKinds, kind):
		return fmt.Errorf("cannot explain %q: give ds/NAME or node/NAME, and the namespace with -n", strings.Join(args, " "))
	}
	states, err := f.states.chosen()
	if err != nil {
		return err
	}
	matches := func(n *explain.Node) bool {
		return (len(f.nodes) == 0 || slices.Contains(f.nodes, n.Name)) && (states == nil || slices.Contains(states, string(n.State))) && (!f.outdated || n.Outdated())
	}
	sel, err := a.selection(&f.input, args)
	if err != nil {
		return err
	}
	read := a.report
	if node != "" && sel.namespace != "" && a.connection.namespaceFlag() == "" {
		read = a.reportEverywhere
	}
	r, err := read(ctx, &f.input, sel)
	if err != nil {
		return err
	}
	if err := checkNodes(r.snapshot, f.nodes); err != nil {
		return err
	}
	a.warnUnseen(r.unseen())
	recent := a.recentDeletions(r.snapshot, r.sel.namespace)
	var reports []*explain.Report
	for _, report := range r.reports {
		report.AddDeletions(recent, len(f.nodes) > 0 || f.format != "")
		// A DaemonSet that was asked for by name is shown even if no node is left.
		if report = report.Only(matches); len(report.Nodes) > 0 || sel.name != "" {
			reports = append(reports, report)
		}
	}
	switch {
	case len(r.reports) == 0:
		a.sayNoneFound(r.sel)
	case slices.ContainsFunc(reports, func(r *explain.Report) bool { return len(r.Nodes) > 0 }):
	case f.outdated && len(states)+len(f.nodes) == 0 && !r.snapshot.Unseen.Has(snapshot.Pods, ""):
		defer a.say("No node has an outdated pod.")
	default:
		defer a.say("No node matches.")
	}
	return a.printAnswer(f.format, newItemList(reports, r.unseen()), func(page *terminal.Page) {
		options := render.Options{Wide: f.format == formatWide, Differences: f.outdated, Few: len(f.nodes) > 0}
		if node != "" && len(reports) > 0 {
			render.Daemons(page, node, reports, options)
			return
		}
		for _, report := range reports {
			render.Nodes(page, report, options)
		}
	})
}

// reportEverywhere is report for all namespaces, or for the selected one if that is forbidden.
func (a *app) reportEverywhere(ctx context.Context, in *input, sel selection) (reportSet, error) {
	everywhere := sel
	everywhere.namespace = ""
	if r, err := a.report(ctx, in, everywhere); !apierrors.IsForbidden(err) {
		return r, err
	}
	r, err := a.report(ctx, in, sel)
	if err == nil {
		a.warn("could not see DaemonSets outside namespace " + sel.namespace + ": no right to list them")
	}
	return r, err
}
