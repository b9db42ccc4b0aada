package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/steer"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

func (a *app) rollbackCommand() *cobra.Command {
	var to string
	s := &steer.Request{Subject: policy.TheRevision}
	cmd := a.steerCommand(s, &cobra.Command{
		Use:   "rollback ds/NAME [--to REVISION]",
		Short: "Take back the latest release, even one that has finished",
		Long: `Return to the revision that was stable before the present one, or to an earlier
one that is still stored. While a release is rolling out or halted, this gives
it up, as "rollcall abort" does.

New pods get that revision at once, and the others are replaced within
maxUnavailable, whatever the waves, approvals and windows say. The DaemonSet is
not edited, so put its template right at the source too. The revision that was
left counts as failed: only "rollcall retry" brings it back, through the waves.

Exit codes:
  0  The rollback is stored, or already was. The command does not wait for it.
  1  There is no such revision, it has never been stable, the policy has no
     spec.rollout, or a companion has neither the guard nor the webhooks.
  2  No policy or cluster policy covers it, a right is missing, or no controller
     saw the latest changes within --timeout.`,
		Example: `  rollcall rollback ds/cni-agent -n kube-system
  rollcall rollback ds/cni-agent -n kube-system --to 3`,
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if to == "" && cmd.Flags().Changed("to") {
			return errors.New("--to is empty; give a revision's hash or number, or leave the flag out")
		}
		return a.runSteer(cmd.Context(), s, args, func(ctx context.Context, client *kube.Client) (string, error) {
			hash, err := s.HashOf(ctx, client, to)
			if err != nil {
				return "", err
			}
			s.Command = policy.Rollback(hash)
			return s.Run(ctx, client)
		})
	}
	cmd.Flags().StringVar(&to, "to", "", "The `REVISION` to return to: its hash, or its number in \"kubectl rollout history\"")
	completeFlag(cmd, "to", func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		hashes := slices.DeleteFunc(a.formerRevisions(cmd.Context(), args), func(hash string) bool {
			return !strings.HasPrefix(hash, typed) || text.Safe(hash) != hash
		})
		return hashes, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	})
	return cmd
}

// formerRevisions returns the earlier stable revisions of the DaemonSet that the arguments name, the latest first; none if
// they cannot be read.
func (a *app) formerRevisions(ctx context.Context, args []string) []string {
	sel, errName := a.oneDaemonSet("rollback", args)
	client, err := a.connection.client()
	if errName != nil || err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	object, err := client.GetPolicy(ctx, sel.key())
	if err != nil {
		return nil
	}
	stored, _ := policy.Decode(object) // One that cannot be read offers nothing.
	return stored.Status.FormerRevisions
}
