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
	"rollcall.dev/rollcall/internal/model/fleet"
)

type explainFlags struct {
	input

	format   format
	nodes    []string
	states   []string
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
	f.addFromFlag(cmd)
	f.addSelectionFlags(cmd)
	f.format.addFlag(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.nodes, "node", nil, "Only these nodes")
	flags.StringSliceVar(&f.states, "state", nil, "Only nodes in these states: "+strings.Join(stateNames(), ", "))
	flags.BoolVar(&f.outdated, "outdated", false, "Only nodes whose pod is of an old revision, and what differs")
	completeFlag(cmd, "node", a.completeNodes(&f.input))
	completeFlag(cmd, "state", cobra.FixedCompletions(stateNames(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func stateNames() (names []string) {
	for _, state := range explain.States {
		names = append(names, string(state))
	}
	return names
}

// filter returns a function that reports whether a node matches --node, --state and --outdated.
func (f *explainFlags) filter() (func(*explain.Node) bool, error) {
	var states []fleet.State
	for _, name := range f.states {
		i := slices.IndexFunc(explain.States, func(state fleet.State) bool { return strings.EqualFold(string(state), strings.TrimSpace(name)) })
		if i < 0 {
			return nil, fmt.Errorf("--state %q is not one of %s", name, strings.Join(stateNames(), ", "))
		}
		states = append(states, explain.States[i])
	}
	return func(n *explain.Node) bool {
		return (len(f.nodes) == 0 || slices.Contains(f.nodes, n.Name)) && (states == nil || slices.Contains(states, n.State)) && (!f.outdated || n.Outdated())
	}, nil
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
		node, name, f.nodes = name, "", []string{name}
	case kind != "" && !slices.Contains(daemonSetKinds, kind):
		return fmt.Errorf("cannot explain %q: give ds/NAME or node/NAME, and the namespace with -n", strings.Join(args, " "))
	}
	keep, err := f.filter()
	if err != nil {
		return err
	}
	sel, r, err := a.readToExplain(ctx, f, name, node != "")
	if err != nil {
		return err
	}
	if err := checkNodes(r.snapshot, f.nodes); err != nil {
		return err
	}
	unseen := a.warnUnseen(r.snapshot, sel.namespace)
	recent := a.recentDeletions(r.snapshot, sel.namespace)
	var reports []*explain.Report
	for _, report := range r.reports {
		report.Recall(recent, len(f.nodes) > 0 || f.format != "")
		// A DaemonSet that was asked for by name is shown even if no node is left.
		if report = report.Only(keep); len(report.Nodes) > 0 || name != "" {
			reports = append(reports, report)
		}
	}
	switch {
	case len(r.reports) == 0:
		a.sayNoneFound(sel)
	case !slices.ContainsFunc(reports, func(r *explain.Report) bool { return len(r.Nodes) > 0 }):
		defer a.say(f.noMatchMessage(r.snapshot))
	}
	if f.format.structured() {
		return printItems(a, f.format, reports, unseen)
	}
	page, options := a.page(), render.Options{Wide: f.format == formatWide, Differences: f.outdated, Few: len(f.nodes) > 0}
	if node != "" && len(reports) > 0 {
		render.Daemons(page, node, reports, options)
		return page.Print(a.Out)
	}
	for _, report := range reports {
		render.Nodes(page, report, options)
	}
	return page.Print(a.Out)
}

func (f *explainFlags) noMatchMessage(s *snapshot.Snapshot) string {
	if f.outdated && len(f.states)+len(f.nodes) == 0 && !s.Unseen.Has(snapshot.Pods, "") {
		return "No node has an outdated pod."
	}
	return "No node matches."
}

// readToExplain looks in every namespace for a node's DaemonSets, unless -n says otherwise or that is forbidden.
func (a *app) readToExplain(ctx context.Context, f *explainFlags, name string, forNode bool) (selection, reportSet, error) {
	sel, err := a.selection(&f.input, name)
	if err != nil {
		return sel, reportSet{}, err
	}
	if forNode && sel.namespace != "" && a.connection.namespaceFlag() == "" {
		everywhere := sel
		everywhere.namespace = ""
		if r, err := a.report(ctx, &f.input, everywhere); !apierrors.IsForbidden(err) {
			return everywhere, r, err
		}
		r, err := a.report(ctx, &f.input, sel)
		if err == nil {
			a.warn("could not see DaemonSets outside namespace " + sel.namespace + ": no right to list them")
		}
		return sel, r, err
	}
	r, err := a.report(ctx, &f.input, sel)
	return sel, r, err
}
