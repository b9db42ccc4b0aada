package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/cli/doctor"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/files/endpoints"
)

type doctorFlags struct {
	format    format
	test      bool
	endpoints string
	wait      time.Duration
}

// receivers returns the file of --endpoints, or nil if none was given.
func (f *doctorFlags) receivers() (*endpoints.File, error) {
	if f.endpoints == "" {
		return nil, nil
	}
	if !f.test {
		return nil, errors.New("--endpoints is for --test-notifications; give that too")
	}
	file, err := endpoints.Load(f.endpoints)
	if err == nil && len(file.Notifications) == 0 {
		err = errors.New("the file has no notifications; add a receiver to it")
	}
	if err != nil {
		return nil, fmt.Errorf("--endpoints: %w", err)
	}
	return &file, nil
}

func (a *app) doctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check which controller is acting, and whether rollcall's installation is in order",
		Long: `Say which DaemonSet controller is acting, whether the CRDs, rights, webhooks,
guard and policies are in order, which DaemonSets are unguarded and why, and
what to do about each problem.

It looks at the whole cluster and changes nothing: it makes only reads, dry runs
and access reviews. Your own rights are checked in the current namespace.

With --test-notifications, the controller sends each of its receivers a test
message. You ask for that by annotating the ConfigMap rollcall-notifications,
and so need the right to patch it. With --endpoints too, this command sends the
message itself, to the receivers in that file.

Exit codes:
  0  No problem was found.
  1  There is a problem.
  2  The API server does not answer, or no problem was found but rollcall's
     Lease cannot be read.`,
		Example: `  rollcall doctor
  rollcall doctor --wait 2m   # straight after an install
  rollcall doctor -n kube-system -o json
  rollcall doctor --test-notifications`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.runDoctor(cmd.Context(), &f) },
	}
	f.format.addFlag(cmd)
	cmd.Flags().DurationVar(&f.wait, "wait", 0, "Give the controller this long to start and to guard the DaemonSets, before reporting that it has not")
	cmd.Flags().BoolVar(&f.test, "test-notifications", false, "Send a test message to each receiver of notifications")
	cmd.Flags().StringVar(&f.endpoints, "endpoints", "", "File whose receivers get the test message from here, and not from the controller")
	return cmd
}

// examineOnceStarted examines the cluster again for as long as rollcall may still be starting, up to a deadline.
func examineOnceStarted(ctx context.Context, config *rest.Config, namespace string, deadline time.Time) (*doctor.Facts, error) {
	for {
		facts, err := doctor.Examine(ctx, config, namespace)
		if err != nil || !time.Now().Before(deadline) || !doctor.Diagnose(facts).MayBeStarting() {
			return facts, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

func (a *app) runDoctor(ctx context.Context, f *doctorFlags) error {
	file, err := f.receivers()
	if err != nil {
		return err
	}
	config, err := a.connection.config()
	if err != nil {
		return err
	}
	namespace, _, err := a.connection.loader.Namespace()
	if err != nil {
		return fmt.Errorf("find the namespace: %w", err)
	}
	facts, err := examineOnceStarted(ctx, config, namespace, time.Now().Add(f.wait))
	if err == nil && f.test {
		err = facts.TestNotifications(ctx, config, file)
	}
	if err != nil {
		return err
	}
	report := doctor.Diagnose(facts)
	report.Connect(a.suggested())
	switch err := a.printAnswer(f.format, report, func(page *terminal.Page) { render.Doctor(page, report) }); {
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
