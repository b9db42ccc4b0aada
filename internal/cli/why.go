package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

func (a *app) whyCommand() *cobra.Command {
	var in input
	var f format
	cmd := &cobra.Command{
		Use:   "why pod/NAME",
		Short: "Say why a daemon pod went away, and what replaced it",
		Long: `Show one daemon pod's history: which pod it replaced, when and why it was
deleted, and what took its place.

rollcall's controller keeps the record. Without it, the answer is pieced together
from events and the present state, and is partial.

Exit codes:
  0  The pod is known.
  2  Nothing is known of the pod, or the cluster or dump could not be read.`,
		Example:           `  rollcall why -n kube-system pod/cni-agent-x7k2p`,
		ValidArgsFunction: a.completePods(&in),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runWhy(cmd.Context(), &in, f, args) },
	}
	in.addFromFlag(cmd)
	f.addFlag(cmd)
	cmd.Flags().BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	return cmd
}

func (a *app) runWhy(ctx context.Context, in *input, f format, args []string) error {
	name, err := podName(args)
	if err != nil {
		return err
	}
	sel, err := a.selection(in, nil)
	if err != nil {
		return err
	}
	report, err := a.readDeletions(ctx, in, sel.namespace)
	if err != nil {
		return err
	}
	a.warnIfPartial(report)
	pods := report.log.Pods(report.snapshot, sel.namespace)
	found := ledger.FindPod(pods, name)
	if len(found) == 0 {
		return report.unknownPod(sel, name, pods)
	}
	return a.printAnswer(f, newListing(report, found), func(page *terminal.Page) {
		for i := range found {
			render.Pod(page, &found[i])
		}
	})
}

func (report *deletionReport) unknownPod(sel selection, name string, pods []ledger.PodReport) error {
	if slices.ContainsFunc(report.snapshot.Pods, func(pod *corev1.Pod) bool {
		return pod.Name == name && (sel.namespace == "" || pod.Namespace == sel.namespace)
	}) {
		return fmt.Errorf("pod %q does not belong to a DaemonSet", name)
	}
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Pod)
	}
	hint := didYouMean(nearNames(name, names))
	switch {
	case hint != "":
	case report.log.Incomplete():
		hint = "; the record is incomplete, and " + text.Inline("rollcall deletions "+sel.namespaceFlag()+" --summary") + " says where"
	case len(report.log.Began) > 0 && !sel.dumped:
		hint = "; a deletion can take half a minute to be recorded"
	}
	return fmt.Errorf("nothing is known of a daemon pod %q %s%s", name, sel.where(), hint)
}
