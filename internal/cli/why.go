package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/cli/view"
)

func (a *app) whyCommand() *cobra.Command {
	var in input
	var f format
	cmd := &cobra.Command{
		Use:   "why pod/NAME",
		Short: "Say why a daemon pod went away, and what replaced it",
		Long: `Tell one daemon pod's story: which pod it replaced, when and why it was deleted,
and what took its place.

rollcall's controller keeps the record. Without it, the story is pieced together
from events and the present state, and is partial.

Exit codes:
  0  The pod is known.
  2  Nothing is known of the pod, or the cluster or dump could not be read.`,
		Example:           `  rollcall why -n kube-system pod/cni-agent-x7k2p`,
		ValidArgsFunction: a.completePods(&in),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runWhy(cmd.Context(), &in, f, args) },
	}
	in.addFromFlag(cmd)
	f.addDataFlag(cmd)
	cmd.Flags().BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	return cmd
}

func (a *app) runWhy(ctx context.Context, in *input, f format, args []string) error {
	name, err := podName(args)
	if err != nil {
		return err
	}
	sel, err := a.selection(in, "")
	if err != nil {
		return err
	}
	t, err := a.readTestimony(ctx, in, sel.namespace)
	if err != nil {
		return err
	}
	a.warnOf(t)
	lives := t.record.Lives(t.snapshot, sel.namespace)
	stories := ledger.Tell(lives, name)
	if len(stories) == 0 {
		return t.unknownPod(sel, name, lives)
	}
	if f.structured() {
		return printData(a, f, newListing(t, stories))
	}
	page := a.page()
	for i := range stories {
		view.Story(page, &stories[i])
	}
	return page.Print(a.Out)
}

func (t *testimony) unknownPod(sel selection, name string, lives []ledger.Story) error {
	if slices.ContainsFunc(t.snapshot.Pods, func(pod *corev1.Pod) bool {
		return pod.Name == name && (sel.namespace == "" || pod.Namespace == sel.namespace)
	}) {
		return fmt.Errorf("pod %q does not belong to a DaemonSet", name)
	}
	var names []string
	for _, life := range lives {
		names = append(names, life.Pod)
	}
	hint := didYouMean(nearNames(name, names))
	switch {
	case hint != "":
	case t.record.Lossy():
		hint = "; the record is incomplete, and `rollcall deletions --summary` says where"
	case len(t.record.Began) > 0 && !sel.dumped:
		hint = "; a deletion can take half a minute to be recorded"
	}
	return fmt.Errorf("nothing is known of a daemon pod %q %s%s", name, sel.where(), hint)
}
