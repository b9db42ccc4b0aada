package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/cli/roll/console"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

type restartFlags struct {
	nodes       []string
	timeout     time.Duration
	maxRestarts int32
	yes         bool
}

func (a *app) restartCommand() *cobra.Command {
	var f restartFlags
	cmd := &cobra.Command{
		Use:   "restart ds/NAME --node NODE",
		Short: "Restart the daemon on one node, and wait for its new pod",
		Long: `Delete a DaemonSet's pod on one node, and wait until its replacement is
available. It works under either update strategy.

It refuses if the pod would not be replaced: the node is down or no longer
eligible, or a dry run of the new pod fails. If the new pod would be of another
revision, it shows the differences, and on a terminal it asks.

Exit codes:
  0  The new pod is available.
  1  The restart was refused or declined, or the new pod failed or timed out.
  2  A name was not found, a right is missing, or the cluster is out of reach.`,
		Example:           "  rollcall restart ds/agent --node node-07 -n kube-system",
		ValidArgsFunction: a.completeDaemonSets(&input{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runRestart(withoutClientLog(cmd.Context()), &f, args)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.nodes, "node", nil, "The node whose daemon is restarted")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Minute, "How long to wait for the new pod; 0 for no limit")
	flags.Int32Var(&f.maxRestarts, "max-restarts", defaultPace.MaxRestarts, "Fail when the new pod restarts more often than this")
	flags.BoolVarP(&f.yes, "yes", "y", false, "Do not ask when the revision would change, and allow one that the policy has recorded as failed")
	a.addValuesFlag(cmd)
	completeFlag(cmd, "node", a.completeNodes(&input{}))
	return cmd
}

func (a *app) runRestart(ctx context.Context, f *restartFlags, args []string) error {
	sel, err := a.oneDaemonSet("restart", args)
	switch ds := text.DaemonSet(sel.key()); {
	case err != nil:
		return err
	case len(f.nodes) != 1:
		return fmt.Errorf("give one node with --node; to restart the daemon everywhere, run %s and, under OnDelete with no policy, %s",
			text.Inline(ds.Kubectl("rollout restart")), ds.Hint("roll"))
	case f.timeout < 0 || f.maxRestarts < 0:
		return errors.New("--timeout and --max-restarts cannot be negative")
	}
	client, s, d, err := a.readDaemonSet(ctx, sel, true, false)
	if err != nil {
		return err
	}
	if err := checkNodes(s, f.nodes); err != nil {
		return err
	}
	screen := console.NewScreen(a.In, a.ErrOut, sel.key(), clock.RealClock{})
	defer screen.Close()
	r, err := roll.NewRestart(d, f.nodes[0], s.Time)
	if err == nil {
		err = r.DryRun(ctx, client, screen)
	}
	if err != nil {
		return refusalIfStopped(ctx, err, "nothing was changed")
	}
	if r.ChangesRevision() {
		if err := a.confirmRevision(ctx, r, screen, f.yes); err != nil {
			return err
		}
	}
	a.cleansUp.Store(true)
	pod, err := r.Run(ctx, client, clock.RealClock{}, screen, f.timeout, f.maxRestarts)
	if err != nil {
		return refusalIfStopped(ctx, err, "a deleted pod still comes back")
	}
	_, err = fmt.Fprintln(a.Out, text.Safe(fmt.Sprintf("%s restarted on %s: pod %s is available", sel.key(), r.Node, pod.Name)))
	return err
}

// confirmRevision lets a restart change the node's revision. Only --yes lets it change to one that has failed.
func (a *app) confirmRevision(ctx context.Context, r *roll.Restart, screen roll.Screen, yes bool) error {
	a.warn(fmt.Sprintf("the pod on %s is of revision %s, and the new one will be of revision %s", r.Node, r.Pod.Hash(), r.To.Hash))
	if r.From != nil {
		const listed = 8
		differences := explain.Diff(r.From.Template, r.To.Template, a.values)
		for _, difference := range differences[:min(len(differences), listed)] {
			a.note(terminal.Faint.Text("  ~ "), difference.String())
		}
		if rest := len(differences) - listed; rest > 0 {
			a.note(terminal.Faint.Text("  "), "and "+text.Count(rest, "more change"))
		}
	}
	switch {
	case yes:
		return nil
	case r.ToFailedRevision():
		return refusal{fmt.Sprintf("the pod on %s stays, because revision %s has failed; undo the template, or give --yes", r.Node, r.To.Hash)}
	case a.interactive():
		return confirm(ctx, screen, "Restart it all the same?")
	default:
		return nil
	}
}
