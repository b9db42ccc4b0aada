package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/internal/cli/doctor"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
)

func (a *app) doctorCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check which controller is acting, and whether rollcall's installation is in order",
		Long: `Say which DaemonSet controller is acting, whether the CRDs, rights, webhooks,
guard and policies are in order, which DaemonSets are unguarded and why, and
what to do about each problem.

It looks at the whole cluster and changes nothing: it makes only reads, dry runs
and access reviews. Your own rights are checked in the current namespace.

Exit codes:
  0  No problem was found.
  1  There is a problem.
  2  The API server does not answer, or no problem was found but rollcall's
     Lease cannot be read.`,
		Example: `  rollcall doctor
  rollcall doctor -n kube-system -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.runDoctor(cmd.Context(), f) },
	}
	f.addFlag(cmd)
	return cmd
}

func (a *app) runDoctor(ctx context.Context, f format) error {
	config, err := a.connection.config()
	if err != nil {
		return err
	}
	namespace, _, err := a.connection.loader.Namespace()
	if err != nil {
		return fmt.Errorf("find the namespace: %w", err)
	}
	facts, err := doctor.Examine(ctx, config, namespace)
	if err != nil {
		return err
	}
	report := doctor.Diagnose(facts)
	report.Connect(a.suggested())
	switch err := a.printAnswer(f, report, func(page *terminal.Page) { render.Doctor(page, report) }); {
	case err != nil:
		return err
	case report.Count(doctor.Problem) > 0:
		return refusal{}
	case report.LeaseUnreadable:
		return errors.New("cannot tell whether rollcall is running, because its Lease cannot be read; give its namespace with -n, or use another --context")
	default:
		return nil
	}
}
