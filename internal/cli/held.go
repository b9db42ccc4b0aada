package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/internal/analysis/held"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
)

func (a *app) heldCommand() *cobra.Command {
	var (
		f       format
		cleanup bool
	)
	cmd := &cobra.Command{
		Use:   "held",
		Short: "List what an uninstall would release to the stock controller",
		Long: `List what rollcall holds back, in all namespaces: failed templates, removals,
rollouts under way, and nodes that a policy leaves out. The stock controller
would carry all that out once rollcall is uninstalled, or hands back to it.

It needs no running controller, and without --cleanup it only reads. The chart
runs it with that flag before an uninstall, which stops unless nothing is held.

Exit codes:
  0  Nothing is held.
  1  Something is held.
  2  The cluster could not be read, or --cleanup has failed.`,
		Example: `  rollcall held
  rollcall held -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.runHeld(cmd.Context(), f, cleanup) },
	}
	f.addFlag(cmd)
	cmd.Flags().BoolVar(&cleanup, "cleanup", false, "If nothing is held, also remove the controller's cordons and helper pods")
	return cmd
}

func (a *app) runHeld(ctx context.Context, f format, cleanup bool) error {
	s, err := a.read(ctx, &input{}, snapshot.Scope{})
	if err != nil {
		return err
	}
	for _, gap := range s.Unseen {
		if slices.Contains([]snapshot.Part{snapshot.Pods, snapshot.Revisions, snapshot.Policies}, gap.Part) {
			return fmt.Errorf("cannot tell what is held: %s", gap)
		}
	}
	items, err := held.Find(s)
	if err == nil {
		err = a.printAnswer(f, newItemList(items, nil), func(page *terminal.Page) { render.Held(page, items, a.suggested()) })
	}
	if err == nil && len(items) > 0 {
		return refusal{}
	}
	if err == nil && cleanup {
		return a.cleanUpController(ctx)
	}
	return err
}
