package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

type deletionsFlags struct {
	input

	format     format
	nodes      []string
	causes     *choices
	since      string
	unexpected bool
	summary    bool
}

func (a *app) deletionsCommand() *cobra.Command {
	var f deletionsFlags
	cmd := &cobra.Command{
		Use:   "deletions [NAME | ds/NAME]",
		Short: "List the daemon pods that were deleted, and why",
		Long: `List the daemon pods that were deleted, oldest first, each with its node and
cause, and sum them up by cause. The DaemonSet need not exist any more.

rollcall's controller keeps the record. Without it, the list is pieced together
from events and the present state, and is partial.

Exit codes:
  0  There is a list, even an empty one.
  2  A name was not found, or the cluster or dump could not be read.`,
		Example: `  rollcall deletions -n kube-system ds/cni-agent --since 2h
  rollcall deletions -A --unexpected
  rollcall deletions -A --node worker-7 --cause Evicted,PodFailed -o json`,
		ValidArgsFunction: a.completeDaemonSets(&f.input),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runDeletions(cmd.Context(), &f, args) },
	}
	f.addSelectionFlags(cmd)
	f.format.addFlag(cmd, formatWide)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.nodes, "node", nil, "Only these nodes")
	f.causes = addChoices(cmd, "cause", "Only these causes", ledger.Causes())
	addSinceFlag(cmd, &f.since)
	flags.BoolVar(&f.unexpected, "unexpected", false, "Leave out the causes that follow from a deliberate change")
	flags.BoolVar(&f.summary, "summary", false, "Only the summary by cause")
	completeFlag(cmd, "node", a.completeNodes(&f.input))
	return cmd
}

func addSinceFlag(cmd *cobra.Command, since *string) {
	cmd.Flags().StringVar(since, "since", "", "Only this far back, such as 90m or 2d, or from a time such as 2026-03-06T12:00:00Z")
}

// parseSince reads --since. The result takes the present, as a dump has a time of its own.
func parseSince(text string) (func(now time.Time) time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil || text == "" {
		return func(time.Time) time.Time { return at }, nil
	}
	back, err := time.ParseDuration(text)
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		back = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || back <= 0 {
		return nil, fmt.Errorf("--since %q is neither a duration above zero, such as 90m or 2d, nor a time such as 2026-03-06T12:00:00Z", text)
	}
	return func(now time.Time) time.Time { return now.Add(-back) }, nil
}

func (a *app) runDeletions(ctx context.Context, f *deletionsFlags, args []string) error {
	causes, err := f.causes.chosen()
	if err != nil {
		return err
	}
	since, err := parseSince(f.since)
	if err != nil {
		return err
	}
	sel, err := a.selection(&f.input, args)
	if err != nil {
		return err
	}
	report, err := a.readDeletions(ctx, &f.input, sel.namespace)
	if err != nil {
		return err
	}
	filter := ledger.Filter{Nodes: f.nodes, Causes: causes, Since: since(report.snapshot.Time), Unexpected: f.unexpected}
	if filter.DaemonSet, err = a.chooseDaemonSets(ctx, report, sel); err != nil {
		return err
	}
	part := report.log.Only(filter)
	a.warnIfPartial(report)
	if len(part.Deletions) == 0 {
		a.say(report.noneFound(sel, filter))
	}
	summary := part.Summary()
	if f.summary {
		part.Deletions = nil
	}
	l := newListing(report, part.Deletions)
	l.Summary, l.Gaps, l.Dropped = summary, part.Gaps, part.Dropped
	return a.printAnswer(f.format, l, func(page *terminal.Page) {
		render.Deletions(page, part, summary, sel.namespace == "", f.format == formatWide)
	})
}

// chooseDaemonSets returns a filter for the selected DaemonSets. A name may be known from the record alone.
func (a *app) chooseDaemonSets(ctx context.Context, report *deletionReport, sel selection) (func(namespace, name string) bool, error) {
	present, visible := sel.of(report.snapshot), !report.snapshot.Unseen.Hides(snapshot.DaemonSets, sel.namespace, sel.name)
	switch {
	case sel.name != "":
		known := daemonSetsOf(report.snapshot)
		for _, entry := range report.log.Deletions {
			known = append(known, types.NamespacedName{Namespace: entry.Namespace, Name: entry.DaemonSet})
		}
		if visible && len(present) == 0 && !slices.ContainsFunc(report.log.Deletions, func(e ledger.Entry) bool { return e.DaemonSet == sel.name }) {
			return nil, a.notFound(ctx, sel, known)
		}
		return func(_, name string) bool { return name == sel.name }, nil
	case sel.labels.Empty():
		return nil, nil
	case !visible:
		return nil, errors.New("--selector needs the DaemonSets, which cannot be seen; give a name instead")
	}
	return func(namespace, name string) bool {
		return slices.ContainsFunc(present, func(ds *unstructured.Unstructured) bool {
			return ds.GetName() == name && ds.GetNamespace() == namespace
		})
	}, nil
}

func (report *deletionReport) noneFound(sel selection, filter ledger.Filter) string {
	message := "No deletions found " + sel.where()
	if len(report.log.Deletions) > 0 {
		message = "No deletion " + sel.where() + " matches"
	}
	if began := report.log.Began[sel.namespace]; began.After(filter.Since) {
		message += "; the record began at " + text.Clock(began)
	} else if report.lacksRecord() {
		message += "; without a record, that does not show that there were none"
	}
	return message + "."
}
