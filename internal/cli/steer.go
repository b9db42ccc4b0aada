package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/steer"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

// steerCommands are the commands that steer a policy's rollout.
func (a *app) steerCommands() []*cobra.Command {
	pause := a.steerCommand(&steer.Request{Command: policy.Pause, Subject: policy.TheDaemonSet, AllowStale: true}, &cobra.Command{
		Use:   "pause ds/NAME",
		Short: "Stop a policy's rollout from updating more nodes",
		Long: `Stop a policy's rollout from updating more nodes, until it is resumed. This
works even while the controller is away.

Replacements that are under way finish. Nodes that lack a pod still get one,
gates can still fail the release, and a rollback still runs. A pause outlasts
changes to the template.

Exit codes:
  0  The rollout is paused, or already was.
  1  The policy has no spec.rollout.
  2  No policy or cluster policy covers it, no controller has ever seen that,
     or a right is missing.`,
		Example: `  rollcall pause ds/cni-agent -n kube-system`,
	})
	resume := a.steerCommand(&steer.Request{Command: policy.Resume, Subject: policy.TheDaemonSet}, &cobra.Command{
		Use:   "resume ds/NAME",
		Short: "Let a paused rollout go on",
		Long: `Let a paused rollout go on from where it stopped.

Exit codes:
  0  The rollout is not paused any more, or never was.
  2  No policy or cluster policy covers it, a right is missing, or no controller
     saw the latest changes within --timeout.`,
		Example: `  rollcall resume ds/cni-agent -n kube-system`,
	})
	abort := a.steerCommand(&steer.Request{Command: policy.Abort, Subject: policy.TheRevision}, &cobra.Command{
		Use:   "abort ds/NAME",
		Short: "Give up a release and return its nodes to the stable revision",
		Long: `Give up the release that is rolling out or halted, and return its nodes to the
stable revision, whatever the policy's onFailure says. The DaemonSet is not
edited. The release is not tried again until you run "rollcall retry". In
companion mode with neither the guard nor the webhooks, the rollout only halts.

Exit codes:
  0  The release is given up. The command does not wait for the rollback.
  1  No rollout is in progress or halted.
  2  No policy or cluster policy covers it, a right is missing, or no controller
     saw the latest changes within --timeout.`,
		Example: `  rollcall abort ds/cni-agent -n kube-system`,
	})
	retry := a.steerCommand(&steer.Request{Command: policy.Retry, Subject: policy.TheRevision}, &cobra.Command{
		Use:   "retry ds/NAME",
		Short: "Try a failed or aborted release again, from the first wave",
		Long: `Forget that the DaemonSet's template failed or was aborted, and roll it out
again from the first wave. The pods that failed are replaced with fresh ones.

Exit codes:
  0  The release will be tried again.
  1  The template has not failed.
  2  No policy or cluster policy covers it, a right is missing, or no controller
     saw the latest changes within --timeout.`,
		Example: `  rollcall retry ds/cni-agent -n kube-system`,
	})
	return []*cobra.Command{pause, resume, a.promoteCommand(), abort, a.rollbackCommand(), retry}
}

func (a *app) promoteCommand() *cobra.Command {
	var full, removals bool
	s := &steer.Request{Command: policy.Promote, Subject: policy.TheWave}
	cmd := a.steerCommand(s, &cobra.Command{
		Use:   "promote ds/NAME [--full | --removals]",
		Short: "Approve what a policy's rollout waits for",
		Long: `Approve the wave in progress, or its next node if it has "approval: EachNode",
or skip a wave that is empty. An approval is for this revision and wave alone,
and cuts no soak short.

--full waives this revision's remaining soaks, approvals and empty waves, and
gates that cannot be evaluated. The order of the waves, maxUnavailable, windows,
waitFor and failing gates still apply.

Exit codes:
  0  The approval is stored.
  1  There is nothing to approve, or the rollout moved on meanwhile.
  2  No policy or cluster policy covers it, a right is missing, or no controller
     saw the latest changes within --timeout.`,
		Example: `  rollcall promote ds/cni-agent -n kube-system
  rollcall promote ds/cni-agent -n kube-system --removals`,
		PreRun: func(*cobra.Command, []string) {
			switch {
			case full:
				s.Command, s.Subject = policy.PromoteFull, policy.TheRevision
			case removals:
				s.Command, s.Subject = policy.PromoteRemovals, policy.TheRemovals
			}
		},
	})
	cmd.Flags().BoolVar(&full, "full", false, "Waive all remaining soaks and approvals of this revision")
	cmd.Flags().BoolVar(&removals, "removals", false, "Allow as many removals as removal.limit holds now")
	cmd.MarkFlagsMutuallyExclusive("full", "removals")
	return cmd
}

func (a *app) steerCommand(s *steer.Request, cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction = a.completeDaemonSets(&input{})
	cmd.Flags().DurationVar(&s.Timeout, "timeout", 10*time.Second, "How long to wait for the controller to see the latest changes")
	cmd.Flags().StringVar(&s.Reason, "reason", "", "Why, for \"rollcall history\" to show beside your name")
	s.Verb = cmd.Name()
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.runSteer(cmd.Context(), s, args, s.Run) }
	return cmd
}

func (a *app) runSteer(ctx context.Context, s *steer.Request, args []string, run func(context.Context, *kube.Client) (string, error)) error {
	sel, err := a.oneDaemonSet(s.Verb, args)
	if err != nil {
		return err
	}
	if s.Timeout < 0 {
		return errors.New("--timeout cannot be negative")
	}
	client, err := a.connection.client()
	if err != nil {
		return err
	}
	if len(s.Reason) > history.MaxReasonBytes {
		a.warn(fmt.Sprintf("--reason has %d bytes; the history keeps the first %d", len(s.Reason), history.MaxReasonBytes-len(text.Ellipsis)))
	}
	s.DaemonSet = sel.key()
	done, err := run(ctx, client)
	switch _, refused := errors.AsType[*steer.Refusal](err); {
	case refused:
		return refusal{err.Error()}
	case errors.Is(err, steer.ErrNoDaemonSet):
		return a.notFound(ctx, sel, nil)
	case err != nil:
		return err
	}
	a.warnIfNoController(ctx, s.DaemonSet.Namespace)
	_, err = fmt.Fprintln(a.Out, text.Safe("ds/"+sel.name+": "+a.suggested().Message(done)))
	return err
}
