package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/cli/roll/console"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/kube/drain"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

type rollFlags struct {
	paceFlags

	drain       drainFlags
	policyFile  string
	endpoints   endpointFlags
	excused     []string
	yes, dryRun bool
	timeout     time.Duration
	format      format
}

func (a *app) rollCommand() *cobra.Command {
	var f rollFlags
	cmd := &cobra.Command{
		Use:   "roll ds/NAME",
		Short: "Roll out an OnDelete DaemonSet from this terminal, checking each node",
		Long: `Replace the outdated pods of a DaemonSet whose update strategy is OnDelete, at a
set pace, and stop at the first failure. Nothing needs to be installed in the
cluster. A DaemonSet that a policy or a cluster policy paces needs no roll, and
is refused.

Change the template first; roll shows its plan and asks before it begins. Ctrl-C
is safe, and running the command again carries on.

The waves come in this order: --canary, each --wave, --each-value-of, and then
all other nodes. With none of these flags, one node goes first as a canary. The
first wave must stay healthy for 2 minutes, unless --soak is given.

A revision also fails if other pods stop being Ready, or cannot start, on the
nodes that have it and not elsewhere.

With --drain, each node is cordoned and drained first, with your own rights, and
uncordoned afterwards. However the roll ends, it lifts its cordons; if it is
killed, the next roll or "rollcall cleanup" does.

Exit codes:
  0  The template is rolled out, or no pod was outdated. Any nodes that were
     passed over are listed.
  1  The revision failed or never became available, too many pods are failing at
     the end, or the roll was declined, interrupted, timed out or stopped.
  2  It could not roll: the input is wrong, a right is missing, the DaemonSet is
     not one that roll may pace, or the cluster was lost for 5 minutes.`,
		Example: `  rollcall roll ds/agent -n kube-system
  rollcall roll ds/agent --canary 2 --soak 5m --max-unavailable 10% --yes
  rollcall roll ds/agent --each-value-of topology.kubernetes.io/zone --confirm wave
  rollcall roll ds/agent --policy policy.yaml --dry-run`,
		ValidArgsFunction: a.completeDaemonSets(&input{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runRoll(withoutClientLog(cmd.Context()), &f, args)
		},
	}
	f.addTo(cmd)
	f.drain.addTo(cmd.Flags())
	flags := cmd.Flags()
	flags.StringVar(&f.policyFile, "policy", "", "Take the pace from the DaemonSetPolicy in this file, or - for stdin; it is not applied")
	f.endpoints.addTo(flags)
	flags.StringSliceVar(&f.excused, "excuse", nil, "Let these nodes fail no gate, although the daemon is failing there")
	flags.BoolVarP(&f.yes, "yes", "y", false, "Begin without asking; the questions of --confirm are still asked")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Only show the plan, in the format of the plan command")
	flags.DurationVar(&f.timeout, "timeout", 0, "Stop after this long (default: no limit)")
	f.format.addFlag(cmd, formatWide)
	a.addValuesFlag(cmd)
	completeFlag(cmd, "excuse", a.completeNodes(&input{}))
	return cmd
}

func (a *app) runRoll(ctx context.Context, f *rollFlags, args []string) error {
	sel, err := a.oneDaemonSet("roll", args)
	if err != nil {
		return err
	}
	o, err := unlessInterrupted(ctx, func() (roll.Options, error) { return a.rollOptions(f, sel) })
	if err != nil {
		return refusalIfStopped(ctx, err, "nothing was changed")
	}
	client, s, d, err := a.readDaemonSet(ctx, sel, !f.dryRun, policy.JudgesWorkloads(o.Rollout) || o.Rollout.NodePreparation == v1alpha1.PreparationDrain)
	if err != nil {
		return refusalIfStopped(ctx, err, "nothing was changed")
	}
	survey := d.Planner(s.Time).Survey()
	if err := cmp.Or(roll.CheckNotHeld(d.DaemonSet, survey.Rules), roll.CheckRollable(d.DaemonSet, d.Policy), checkNodes(s, f.excused)); err != nil {
		return err
	}
	start := roll.NewStart(d.DaemonSet, survey, o.Rollout, f.excused, s.Time)
	o.Client, o.DaemonSet, o.Marked = client, d.DaemonSet, roll.HasMarks(d.DaemonSet, d.Nodes)
	switch {
	case start.Finished && !f.format.structured():
		if err := a.uncordonAfterRoll(ctx, o, sel, f.dryRun); err != nil {
			return err
		}
		_, err := fmt.Fprintf(a.Out, "%s: no pod is outdated; %d of %s run revision %s\n", sel.key(),
			survey.Counts.Updated, text.Count(survey.Counts.Desired, "node"), survey.History.Current.Hash)
		return err
	case f.dryRun:
		return a.printRollPlan(ctx, f.format, start, s, sel)
	}
	if err := a.checkTerminal(f, o.Rollout); err != nil {
		return err
	}

	screen := console.NewScreen(a.In, a.ErrOut, sel.key(), o.Clock)
	defer screen.Close()
	o.Screen = screen
	a.cleansUp.Store(true)
	r, err := roll.Acquire(ctx, o)
	if err != nil {
		return refusalIfStopped(ctx, err, "nothing was changed")
	}
	defer r.Close()
	if err := a.printRollPlan(ctx, f.format, start, s, sel); err != nil {
		return err
	}
	if !f.yes {
		if err := confirm(ctx, screen, "Begin?"); err != nil {
			return err
		}
	}
	return a.executeRoll(ctx, r, screen, sel, f.timeout)
}

// rollOptions checks the flags and the policy file, before the cluster is asked anything.
func (a *app) rollOptions(f *rollFlags, sel selection) (o roll.Options, err error) {
	o = roll.Options{Clock: clock.RealClock{}, Rollout: &v1alpha1.Rollout{}, Excused: f.excused, Attended: a.interactive() && !f.yes}
	switch err := f.validate(); {
	case err != nil:
		return o, err
	case f.format.structured() && !f.dryRun:
		return o, fmt.Errorf("-o %s prints the plan, and needs --dry-run", f.format)
	case f.set.Changed("policy") && f.policyFile == "":
		return o, errors.New("--policy needs a file, or - for stdin")
	case f.policyFile != "":
		if o.Rollout, err = roll.LoadRollout(manifest.Input{Paths: []string{f.policyFile}, Stdin: a.In}, sel.key(), a.warn); err != nil {
			return o, err
		}
	}
	if err := cmp.Or(f.applyTo(o.Rollout), f.drain.applyTo(o.Rollout)); err != nil {
		return o, err
	}
	if f.endpoints.prometheusURL != "" && len(o.Rollout.Gates.Prometheus) == 0 {
		return o, errors.New("--prometheus-url would check nothing; give --policy a file with spec.rollout.gates.prometheus")
	}
	if o.Endpoints, err = f.endpoints.load(); err != nil || (f.dryRun && f.endpoints == endpointFlags{}) {
		return o, err
	}
	rules := policy.Compile(&v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Rollout: o.Rollout}})
	if missing := o.Endpoints.Known().Missing(rules.Rollout); missing != nil {
		return o, missing
	}
	return o, nil
}

func (a *app) checkTerminal(f *rollFlags, rollout *v1alpha1.Rollout) error {
	switch {
	case a.interactive():
		return nil
	case f.confirm != "":
		return errors.New("--confirm asks, and stdin is not a terminal; run it from one, or use --soak in its place")
	case slices.ContainsFunc(rollout.Waves, func(w v1alpha1.Wave) bool { return w.Approval != "" && w.Approval != v1alpha1.ApprovalAuto }):
		return errors.New("a wave of the policy needs approval, and stdin is not a terminal; run it from one, or set approval: Auto")
	case !f.yes:
		return errors.New("roll asks before it begins, and stdin is not a terminal; add --yes, or --dry-run to see the plan")
	default:
		return nil
	}
}

func (a *app) printRollPlan(ctx context.Context, f format, start roll.Start, s *snapshot.Snapshot, sel selection) error {
	previews := preview.New(s)
	previews.Values, previews.ToEvict = a.values, drain.Select
	planned, err := unlessInterrupted(ctx, func() (*preview.Result, error) { return previews.Roll(sel.key(), start.Policy, start.Former) })
	if err != nil {
		return refusalIfStopped(ctx, err, "nothing was changed")
	}
	planned.Connect(a.suggested())
	return a.printAnswer(f, newItemList([]*preview.Result{planned}, nil), func(page *terminal.Page) { console.Plan(page, planned, start, f == formatWide) })
}

func (a *app) executeRoll(ctx context.Context, r *roll.Roll, screen *console.Screen, sel selection, timeout time.Duration) error {
	if timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	began := time.Now()
	result, err := r.Run(ctx)
	screen.Close()
	if failed, ok := errors.AsType[*roll.Failed](err); ok {
		page := terminal.Detect(a.ErrOut).Page()
		console.Failure(page, failed, text.DaemonSet(sel.key()), a.suggested())
		return cmp.Or(page.Print(a.ErrOut), error(refusal{}))
	}
	if err != nil {
		return refusalIfStopped(ctx, err, "deleted pods still come back, and the same command carries on")
	}
	return a.printPage(func(page *terminal.Page) { console.Success(page, result, sel.key(), time.Since(began)) })
}
