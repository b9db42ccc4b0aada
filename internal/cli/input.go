package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/internal/text"
)

// input is where a command reads the cluster, and which DaemonSets it is about. The zero value is the live cluster, in
// the namespace that -n or the kubeconfig gives.
type input struct {
	from          []string
	allNamespaces bool
	selector      string
	// deletions is set by a command that also reads the deletion record.
	deletions bool
}

func (in *input) addFromFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&in.from, "from", nil, "Read a dump in place of the cluster: a file, a folder, or - for stdin; may be repeated")
}

// addSelectionFlags adds --from, and the flags that select several DaemonSets.
func (in *input) addSelectionFlags(cmd *cobra.Command) {
	in.addFromFlag(cmd)
	cmd.Flags().BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmd.Flags().StringVarP(&in.selector, "selector", "l", "", "Only DaemonSets with these labels, such as app=agent")
}

func (in *input) dumped() bool { return len(in.from) > 0 }

// namespace returns the namespace to look in, or "" for all. A dump has nothing to do with the kubeconfig's context,
// so without -n all of it is looked at.
func (a *app) namespace(in *input) (string, error) {
	switch flag := a.connection.namespaceFlag(); {
	case in.allNamespaces:
		return "", nil
	case flag != "" || in.dumped():
		return flag, nil
	}
	if _, err := a.connection.load(); err != nil {
		return "", err
	}
	namespace, _, err := a.connection.loader.Namespace()
	return namespace, err
}

// read takes a snapshot. A dump is read whole, whatever the scope, because that costs no more.
func (a *app) read(ctx context.Context, in *input, scope snapshot.Scope) (*snapshot.Snapshot, error) {
	if !in.dumped() {
		config, err := a.connection.config()
		if err != nil {
			return nil, err
		}
		scope.Deletions = in.deletions
		return live.Read(ctx, config, scope)
	}
	if slices.Contains(in.from, "") {
		return nil, errors.New("--from needs a file, a folder, or - for stdin")
	}
	if !slices.ContainsFunc(in.from, func(path string) bool { return reusablePath(path) == "" }) {
		a.dumps = in.from
	}
	return dump.Read(manifest.Input{Paths: in.from, Stdin: a.In, Warn: a.warn}, snapshot.Scope{AboutDeletions: scope.AboutDeletions, AboutHistory: scope.AboutHistory})
}

// warnUnseen says on stderr what could not be read.
func (a *app) warnUnseen(unseen snapshot.Unseen) {
	for _, gap := range unseen {
		a.warn(gap.String())
	}
}

// unseenIn returns what could not be read of a namespace ("" for all), without the parts that are of no use to the caller.
func unseenIn(s *snapshot.Snapshot, namespace string, unused ...snapshot.Part) snapshot.Unseen {
	// Explanations use a node's conditions, not its events. An answer that depends on the cluster policies says itself what it lacks.
	unused = append(unused, snapshot.NodeEvents, snapshot.ClusterPolicies, snapshot.Namespaces)
	return slices.DeleteFunc(slices.Clone(s.Unseen), func(gap snapshot.Gap) bool {
		return slices.Contains(unused, gap.Part) || (namespace != "" && gap.Namespace != "" && gap.Namespace != namespace)
	})
}

// selection is the DaemonSets that a command line asks for.
type selection struct {
	// namespace and name are empty for any.
	namespace, name string
	labels          labels.Selector
	dumped          bool
}

// selection reads the flags, and the arguments: none, NAME, ds/NAME, daemonset/NAME or "ds NAME".
func (a *app) selection(in *input, args []string) (selection, error) {
	kind, name, err := splitName(args)
	if err != nil {
		return selection{}, err
	}
	if kind != "" && !slices.Contains(daemonSetKinds, kind) {
		return selection{}, fmt.Errorf("%q is not a DaemonSet: give NAME or ds/NAME, and the namespace with -n", strings.Join(args, " "))
	}
	selector, err := labels.Parse(in.selector)
	if err != nil {
		return selection{}, fmt.Errorf("--selector %q: %w", in.selector, err)
	}
	if name != "" && in.selector != "" {
		return selection{}, errors.New("give a DaemonSet's name or --selector, not both")
	}
	namespace, err := a.namespace(in)
	return selection{namespace: namespace, name: name, labels: selector, dumped: in.dumped()}, err
}

// key names the DaemonSet of a selection that has one.
func (sel selection) key() types.NamespacedName {
	return types.NamespacedName{Namespace: sel.namespace, Name: sel.name}
}

func (sel selection) of(s *snapshot.Snapshot) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(s.DaemonSets), func(ds *unstructured.Unstructured) bool {
		return (sel.namespace != "" && ds.GetNamespace() != sel.namespace) || (sel.name != "" && ds.GetName() != sel.name) ||
			!sel.labels.Matches(labels.Set(ds.GetLabels()))
	})
}

// namespaceFlag selects the same namespaces in a suggested command.
func (sel selection) namespaceFlag() string {
	if sel.namespace == "" {
		return "-A"
	}
	return "-n " + text.ShellWord(sel.namespace)
}

// where ends a sentence about what was not found.
func (sel selection) where() string {
	where := "in any namespace"
	if sel.namespace != "" {
		where = "in namespace " + sel.namespace
	}
	if !sel.labels.Empty() {
		where = "with labels " + sel.labels.String() + " " + where
	}
	if sel.dumped {
		where += " of the dump"
	}
	return where
}

// checkExists refuses a name that matches no DaemonSet, and suggests others. It also refuses to find none where they are unseen.
func (a *app) checkExists(ctx context.Context, s *snapshot.Snapshot, sel selection) error {
	switch gap := s.Unseen.For(snapshot.DaemonSets, sel.namespace, sel.name); {
	case len(sel.of(s)) > 0:
		return nil
	case gap != nil:
		return errors.New(gap.String())
	case sel.name == "":
		return nil
	}
	return a.notFound(ctx, sel, daemonSetsOf(s))
}
