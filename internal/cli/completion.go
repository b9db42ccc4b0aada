package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// completeFlag panics if the flag does not exist, which any test of the command finds.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

// completeDaemonSets completes a command's one argument: NAME or ds/NAME.
func (a *app) completeDaemonSets(in *input) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		kind, prefix := typedKind(args, typed)
		if (kind != "" || len(args) > 0) && !slices.Contains(daemonSetKinds, kind) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		namespace, err := a.namespace(in)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		if !in.dumped() {
			return completions(a.liveNames(cmd.Context(), cluster.Resource, namespace), prefix, typed)
		}
		return completions(slices.DeleteFunc(daemonSetsOf(a.dumpForCompletion(cmd.Context(), in)), func(ds types.NamespacedName) bool {
			return namespace != "" && ds.Namespace != namespace
		}), prefix, typed)
	}
}

// completeNodes completes a node's name, after the "node/" that may have been typed.
func (a *app) completeNodes(in *input) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		prefix := typed[:strings.LastIndexAny(typed, "/,")+1]
		if !in.dumped() {
			return completions(a.liveNames(cmd.Context(), corev1.SchemeGroupVersion.WithResource("nodes"), ""), prefix, typed)
		}
		var names []types.NamespacedName
		for _, node := range a.dumpForCompletion(cmd.Context(), in).Nodes {
			names = append(names, types.NamespacedName{Name: node.Name})
		}
		return completions(names, prefix, typed)
	}
}

// completeConnection completes the flags that every command has.
func (a *app) completeConnection(root *cobra.Command) {
	completeFlag(root, "namespace", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completions(a.liveNames(cmd.Context(), corev1.SchemeGroupVersion.WithResource("namespaces"), ""), "", typed)
	})
	completeFlag(root, "context", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.connection.loader.RawConfig() // A broken one has no contexts to offer.
		var names []types.NamespacedName
		for name := range config.Contexts {
			names = append(names, types.NamespacedName{Name: name})
		}
		earlier := ""
		if cmd.Flags().Lookup("all-contexts") != nil {
			earlier = typed[:strings.LastIndex(typed, ",")+1]
		}
		return completions(names, earlier, typed)
	})
}

// typedKind returns the kind that the command line names so far, and the part of the typed word that precedes a name.
func typedKind(args []string, typed string) (kind, prefix string) {
	if len(args) > 0 {
		return strings.ToLower(strings.Join(args, " ")), ""
	}
	if kind, _, qualified := strings.Cut(typed, "/"); qualified {
		return strings.ToLower(kind), kind + "/"
	}
	return "", ""
}

// dumpForCompletion is empty for a dump that cannot be read, or that would come from the user's keyboard.
func (a *app) dumpForCompletion(ctx context.Context, in *input) *snapshot.Snapshot {
	if !slices.Contains(in.from, "-") {
		if s, err := a.read(ctx, in, snapshot.Scope{}); err == nil {
			return s
		}
	}
	return &snapshot.Snapshot{}
}

func completions(names []types.NamespacedName, prefix, typed string) ([]string, cobra.ShellCompDirective) {
	var words []string
	for _, name := range names {
		if word := prefix + name.Name; strings.HasPrefix(word, typed) && text.Safe(word) == word {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

// completeExplain adds node/NAME to completeDaemonSets.
func (a *app) completeExplain(in *input) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		kind, _ := typedKind(args, typed)
		if slices.Contains(nodeKinds, kind) {
			return a.completeNodes(in)(cmd, args, typed)
		}
		words, directive := a.completeDaemonSets(in)(cmd, args, typed)
		if kind != "" {
			return words, directive
		}
		names := len(words)
		for _, prefix := range []string{"ds/", "node/"} {
			if strings.HasPrefix(prefix, typed) {
				words = append(words, prefix)
			}
		}
		if names == 0 && len(words) > 0 {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return words, directive
	}
}

// completePods offers the names of present and deleted daemon pods.
func (a *app) completePods(in *input) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		kind, prefix := typedKind(args, typed)
		namespace, err := a.namespace(in)
		if err != nil || slices.Contains(in.from, "-") || (kind != "" && !slices.Contains(podKinds, kind)) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), lookupTimeout)
		defer cancel()
		var names []types.NamespacedName
		if report, err := a.readDeletions(ctx, in, namespace); err == nil {
			for _, pod := range report.log.Pods(report.snapshot, namespace) {
				names = append(names, types.NamespacedName{Name: pod.Pod})
			}
		}
		return completions(names, prefix, typed)
	}
}
