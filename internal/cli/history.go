package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/rollouts"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

type historyFlags struct {
	input

	format format
	since  string
}

// historyListing is the structured output of history.
type historyListing struct {
	Items      []rollouts.Rollout `json:"items"`
	DaemonSets []*rollouts.Report `json:"daemonSets"`
	Dropped    []rollouts.Dropped `json:"dropped,omitempty"`
	Unreadable []string           `json:"unreadable,omitempty"`
	Unseen     snapshot.Unseen    `json:"unseen,omitempty"`
}

func (a *app) historyCommand() *cobra.Command {
	var f historyFlags
	cmd := &cobra.Command{
		Use:   "history [NAME | ds/NAME]",
		Short: "List past rollouts, how they ended, and who steered them",
		Long: `List the rollouts that a policy has paced, oldest first: each with its revision,
images, times and outcome, the gate and nodes that failed it, and who steered it
and why. For one DaemonSet it also shows the waves, and the revisions that
"rollcall rollback --to" can return to. The DaemonSet need not exist any more.

It needs no events and no running controller. A name that the API server did not
enforce is shown as unverified.

Exit codes:
  0  There is a list, even an empty one.
  2  A name was not found, or the cluster or dump could not be read.`,
		Example: `  rollcall history ds/cni-agent -n kube-system
  rollcall history -A --since 7d
  rollcall history -A -o json`,
		ValidArgsFunction: a.completeDaemonSets(&f.input),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runHistory(cmd.Context(), &f, args) },
	}
	f.addSelectionFlags(cmd)
	f.format.addFlag(cmd, formatWide)
	addSinceFlag(cmd, &f.since)
	return cmd
}

func (a *app) runHistory(ctx context.Context, f *historyFlags, args []string) error {
	since, err := parseSince(f.since)
	if err != nil {
		return err
	}
	sel, err := a.selection(&f.input, args)
	if err != nil {
		return err
	}
	s, err := a.read(ctx, &f.input, snapshot.Scope{Namespace: sel.namespace, AboutHistory: true})
	if err != nil {
		return err
	}
	l := historyListing{Items: []rollouts.Rollout{}, DaemonSets: []*rollouts.Report{}, Unseen: unseenOfHistory(s, sel)}
	reader := rollouts.NewReader(s, sel.namespace)
	names, err := a.chooseHistories(ctx, s, reader.Names(), sel, l.Unseen)
	if err != nil {
		return err
	}
	for _, name := range names {
		report := reader.Read(name)
		report.Since(since(s.Time))
		l.add(report)
	}
	if len(names) > 1 {
		slices.SortStableFunc(l.Items, func(a, b rollouts.Rollout) int { return a.Started.Compare(b.Started) })
	}
	a.warnUnseen(l.Unseen)
	for _, problem := range l.Unreadable {
		a.warn(problem)
	}
	a.sayWhatIsUnrecorded(&l, sel, f.since != "")
	return a.printAnswer(f.format, l, func(page *terminal.Page) {
		if wide := f.format == formatWide; sel.name != "" && len(l.DaemonSets) == 1 {
			render.History(page, l.DaemonSets[0], a.suggested())
		} else {
			render.Histories(page, l.Items, l.DaemonSets, sel.namespace == "", wide)
		}
	})
}

func (l *historyListing) add(report *rollouts.Report) {
	l.Items, l.DaemonSets = append(l.Items, report.Rollouts...), append(l.DaemonSets, report)
	if report.Dropped.Any() {
		l.Dropped = append(l.Dropped, report.Dropped)
	}
	for _, err := range report.Unreadable {
		l.Unreadable = append(l.Unreadable, err.Error())
	}
}

// unseenOfHistory returns the gaps that bear on a history. Other commands miss a dump's policies only if the pods show some.
func unseenOfHistory(s *snapshot.Snapshot, sel selection) snapshot.Unseen {
	unseen := slices.DeleteFunc(unseenIn(s, sel.namespace), func(gap snapshot.Gap) bool {
		return (gap.Part != snapshot.Revisions && gap.Part != snapshot.Policies) || (sel.name != "" && gap.DaemonSet != "" && gap.DaemonSet != sel.name)
	})
	if !sel.dumped {
		return unseen
	}
	if len(s.Policies) == 0 && !unseen.Has(snapshot.Policies, "") {
		unseen = append(unseen, snapshot.Gap{Part: snapshot.Policies, Reason: "the dump has none, and they hold the newest part of a history; add " + snapshot.PoliciesDumpCommand})
	}
	return unseen
}

// chooseHistories returns the selected names. One may be known from its history alone.
func (a *app) chooseHistories(ctx context.Context, s *snapshot.Snapshot, known []types.NamespacedName, sel selection, unseen snapshot.Unseen) ([]types.NamespacedName, error) {
	if !sel.dumped && unseen.Has(snapshot.Revisions, sel.namespace) && unseen.Has(snapshot.Policies, sel.namespace) {
		return nil, fmt.Errorf("no history can be read: %s, and %s; ask for those, or read a dump with --from", unseen[0].Reason, unseen[1].Reason)
	}
	if !sel.labels.Empty() && s.Unseen.Has(snapshot.DaemonSets, sel.namespace) {
		return nil, errors.New("--selector needs the DaemonSets, which cannot be seen; give a name instead")
	}
	labelled := sel.of(s)
	names := slices.DeleteFunc(slices.Clone(known), func(name types.NamespacedName) bool {
		return (sel.namespace != "" && name.Namespace != sel.namespace) || (sel.name != "" && name.Name != sel.name) ||
			(!sel.labels.Empty() && snapshot.Find(labelled, name) == nil)
	})
	if len(names) == 0 && sel.name != "" && !s.Unseen.Hides(snapshot.DaemonSets, sel.namespace, sel.name) {
		return nil, a.notFound(ctx, sel, known)
	}
	return names, nil
}

// sayWhatIsUnrecorded keeps an empty or short list from being taken to mean that nothing was rolled out.
func (a *app) sayWhatIsUnrecorded(l *historyListing, sel selection, filtered bool) {
	if len(l.Items) == 0 {
		what := sel.where()
		if sel.name != "" {
			what = "of ds/" + sel.name + " " + what
		}
		if filtered {
			what += " in that time"
		}
		a.say("No rollout " + what + " is recorded.")
	}
	var unpaced []string
	for _, report := range l.DaemonSets {
		if !report.Recorded && !report.Deleted && !l.Unseen.Has(snapshot.Policies, report.Namespace) {
			unpaced = append(unpaced, report.Namespace+"/"+report.Name)
		}
	}
	if len(unpaced) > 0 {
		a.say("Rollouts are recorded only while a policy paces them, and none paces " + text.Names(unpaced, 100) + ".")
	}
}
