package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/cli/roll/console"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/leftovers"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

type cleanupFlags struct {
	all, dryRun bool
	format      format
}

func (a *app) cleanupCommand() *cobra.Command {
	var f cleanupFlags
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove the cordons and helper pods that rollcall has left",
		Long: `Remove what rollcall has left on any node: the cordons and helper pods of a roll
that was killed, and the cordons that no rollout accounts for. A
running controller removes the second kind by itself.

With --all, remove everything of the controller's too. That is for an uninstall,
once the controller has stopped.

A cordon that someone else has set stays, and so does what a running roll uses.

Exit codes:
  0  All that is to go has gone.
  2  The cluster could not be read, or something could not be removed.`,
		Example: `  rollcall cleanup --dry-run
  rollcall cleanup
  rollcall cleanup --all`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.runCleanup(cmd.Context(), f) },
	}
	cmd.Flags().BoolVar(&f.all, "all", false, "Also remove what the controller may still be using")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "Only list what would be removed")
	f.format.addFlag(cmd)
	return cmd
}

func (a *app) runCleanup(ctx context.Context, f cleanupFlags) error {
	client, err := a.connection.client()
	if err != nil {
		return err
	}
	j := &leftoverJudge{app: a, client: client, all: f.all, rolls: map[cluster.Holder]string{}}
	j.read = sync.OnceValues(func() (*snapshot.Snapshot, error) { return a.read(ctx, &input{}, snapshot.Scope{}) })
	judge := func(h cluster.Holder, node *cluster.Node) (string, error) {
		if h.Roll {
			return j.ofRoll(ctx, h)
		}
		return j.ofController(h, node)
	}
	items, err := leftovers.Remove(ctx, client, leftovers.Options{Judge: judge, DespiteReboots: f.all, DryRun: f.dryRun})
	if err != nil && len(items) == 0 {
		return err
	}
	return errors.Join(a.printAnswer(f.format, newItemList(items, nil), func(page *terminal.Page) { printLeftovers(page, items, f.dryRun) }), err)
}

// cleanUpController removes all that is the controller's, before an uninstall.
func (a *app) cleanUpController(ctx context.Context) error {
	client, err := a.connection.client()
	if err != nil {
		return err
	}
	items, err := leftovers.Remove(ctx, client, leftovers.Options{DespiteReboots: true, Judge: func(h cluster.Holder, _ *cluster.Node) (string, error) {
		if h.Roll {
			return "it is not the controller's", nil
		}
		return "", nil
	}})
	for _, item := range items {
		if item.Kept == "" {
			a.say(item.Node + ": removed " + item.String())
		}
	}
	return err
}

func printLeftovers(page *terminal.Page, items []leftovers.Item, dryRun bool) {
	if len(items) == 0 {
		page.Line(terminal.Plain.Text("rollcall has nothing on any node."))
	}
	for _, item := range items {
		line := "removed " + item.String()
		if item.Kept != "" {
			line = "kept " + item.String() + ", as " + item.Kept
		} else if dryRun {
			line = "would remove " + item.String()
		}
		page.Hang(terminal.Bold.Text(item.Node+": "), terminal.Plain.Text(line))
	}
}

// leftoverJudge says what is still in use.
type leftoverJudge struct {
	app    *app
	client *kube.Client
	all    bool
	read   func() (*snapshot.Snapshot, error)
	// rolls has the answers of ofRoll, which can take long.
	rolls map[cluster.Holder]string
}

// daemonSet returns a holder's DaemonSet and that one's policy. Each is nil if it is not seen.
func (j *leftoverJudge) daemonSet(h cluster.Holder) (ds *cluster.DaemonSet, stored *v1alpha1.DaemonSetPolicy, unseen bool, err error) {
	s, err := j.read()
	if err != nil {
		return nil, nil, false, err
	}
	name := types.NamespacedName{Namespace: h.Namespace, Name: h.DaemonSet}
	if object := snapshot.Find(s.DaemonSets, name); object != nil {
		if ds, err = cluster.NewDaemonSet(object); err != nil {
			return nil, nil, false, err
		}
	}
	if object := snapshot.PolicyOf(s.Policies, name); object != nil {
		stored, _ = policy.Decode(object) // The stand-in for a spec that cannot be read has the status.
	}
	return ds, stored, s.Unseen.Has(snapshot.Policies, h.Namespace), nil
}

func (j *leftoverJudge) ofController(h cluster.Holder, node *cluster.Node) (kept string, err error) {
	if j.all {
		return "", nil
	}
	switch ds, stored, unseen, err := j.daemonSet(h); {
	case err != nil || ds == nil:
		return "", err
	case unseen:
		return "its policy could not be read; --all removes it anyway", nil
	case node == nil || policy.Accounts(ds, stored, node):
		return "the controller may be using it; once that has stopped, --all removes it", nil
	default:
		return "", nil
	}
}

func (j *leftoverJudge) ofRoll(ctx context.Context, h cluster.Holder) (kept string, err error) {
	if kept, known := j.rolls[h]; known {
		return kept, nil
	}
	ds, err := j.client.Typed.AppsV1().DaemonSets(h.Namespace).Get(ctx, h.DaemonSet, metav1.GetOptions{})
	running := false
	if err == nil {
		screen := console.NewScreen(j.app.In, j.app.ErrOut, types.NamespacedName{Namespace: h.Namespace, Name: h.DaemonSet}, clock.RealClock{})
		defer screen.Close()
		running, err = roll.IsRunning(ctx, j.client, &cluster.DaemonSet{Namespace: ds.Namespace, Name: ds.Name, UID: ds.UID}, screen)
	}
	switch {
	case running:
		kept = "that roll is still running"
	case apierrors.IsForbidden(err) && !j.all:
		kept = "you may not read the DaemonSet and the Lease that tell whether that roll still runs; --all removes it anyway"
	case err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err):
		return "", err
	}
	j.rolls[h] = kept
	return kept, nil
}
