package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// The spellings of kinds that kubectl takes.
var (
	daemonSetKinds = []string{"ds", "daemonset", "daemonsets", "daemonset.apps", "daemonsets.apps", "ds.apps"}
	podKinds       = []string{"pod", "pods", "po"}
	nodeKinds      = []string{"node", "nodes", "no"}
)

// splitName reads NAME, KIND/NAME or KIND NAME. The kind is in lower case, and empty for a bare name.
func splitName(args []string) (kind, name string, err error) {
	kind, name, qualified := strings.Cut(strings.Join(args, "/"), "/")
	switch {
	case len(args) == 0:
		return "", "", nil
	case strings.Contains(name, "/"):
		return "", "", fmt.Errorf("%q is not one name: give NAME or ds/NAME, and the namespace with -n", strings.Join(args, " "))
	case kind == "" || (qualified && name == ""):
		return "", "", fmt.Errorf("%q lacks a name or its kind: give NAME or ds/NAME", strings.Join(args, " "))
	case !qualified:
		return "", kind, nil
	default:
		return strings.ToLower(kind), name, nil
	}
}

// podName reads NAME or pod/NAME.
func podName(args []string) (string, error) {
	if len(args) == 0 {
		return "", errors.New("name a pod: why pod/NAME; `rollcall deletions -A` lists those that were deleted")
	}
	kind, name, err := splitName(args)
	if err != nil || (kind != "" && !slices.Contains(podKinds, kind)) {
		return "", fmt.Errorf("%q is not a pod: give NAME or pod/NAME, and the namespace with -n", strings.Join(args, " "))
	}
	return name, nil
}

// oneDaemonSet selects the DaemonSet that the arguments must name, in the live cluster.
func (a *app) oneDaemonSet(verb string, args []string) (selection, error) {
	if len(args) == 0 {
		return selection{}, fmt.Errorf("name the DaemonSet, as in: rollcall %s ds/NAME", verb)
	}
	return a.selection(&input{}, args)
}

// lookupTimeout bounds a look-up that only improves a message or a completion.
const lookupTimeout = 5 * time.Second

// liveNames lists a resource's names. Its callers can do without, so any failure gives none.
func (a *app) liveNames(ctx context.Context, resource schema.GroupVersionResource, namespace string) (names []types.NamespacedName) {
	config, err := a.connection.config()
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, item := range list.Items {
		names = append(names, types.NamespacedName{Namespace: item.Namespace, Name: item.Name})
	}
	return names
}

func daemonSetsOf(s *snapshot.Snapshot) (names []types.NamespacedName) {
	for _, ds := range s.DaemonSets {
		names = append(names, types.NamespacedName{Namespace: ds.GetNamespace(), Name: ds.GetName()})
	}
	return names
}

// notFound is the error for a DaemonSet that does not exist. It looks among known, which may be nil, and in the live
// cluster for what may have been meant.
func (a *app) notFound(ctx context.Context, sel selection, known []types.NamespacedName) error {
	if !sel.dumped {
		if all := a.liveNames(ctx, cluster.Resource, ""); all != nil {
			known = all
		}
	}
	var guesses, others []string
	spelling := map[string]string{}
	for _, ds := range known {
		if ds.Name == sel.name {
			guesses = append(guesses, "-n "+ds.Namespace)
		} else if _, seen := spelling[ds.Name]; !seen {
			others, spelling[ds.Name] = append(others, ds.Name), ds.Name+" -n "+ds.Namespace
		}
		if sel.namespace == "" || ds.Namespace == sel.namespace {
			spelling[ds.Name] = ds.Name
		}
	}
	if len(guesses) == 0 {
		for _, name := range nearNames(sel.name, others) {
			guesses = append(guesses, spelling[name])
		}
	}
	return fmt.Errorf("DaemonSet %q not found %s%s", sel.name, sel.where(), didYouMean(guesses))
}

// nearNames returns the names that are a typo or two away from name or contain it, the nearest first.
func nearNames(name string, names []string) []string {
	name = strings.ToLower(name)
	distance := func(other string) int { return levenshtein.ComputeDistance(name, other) }
	near := slices.DeleteFunc(slices.Clone(names), func(other string) bool {
		return distance(other) > min(2, len(name)/2) && !strings.Contains(other, name)
	})
	slices.SortStableFunc(near, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	return near
}

func didYouMean(guesses []string) string {
	if len(guesses) == 0 {
		return ""
	}
	return "; did you mean " + strings.Join(guesses[:min(3, len(guesses))], " or ") + "?"
}

// checkNodes refuses a node that does not exist, and suggests others.
func checkNodes(s *snapshot.Snapshot, wanted []string) error {
	names := make([]string, len(s.Nodes))
	for i, node := range s.Nodes {
		names[i] = node.Name
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return fmt.Errorf("node %q not found%s", name, didYouMean(nearNames(name, names)))
		}
	}
	return nil
}

// choices is a flag that takes a list of known words, in any case.
type choices struct {
	flag         string
	known, given []string
}

func addChoices[T ~string](cmd *cobra.Command, flag, usage string, known []T) *choices {
	c := &choices{flag: flag}
	for _, word := range known {
		c.known = append(c.known, string(word))
	}
	cmd.Flags().StringSliceVar(&c.given, flag, nil, usage+": "+strings.Join(c.known, ", "))
	completeFlag(cmd, flag, cobra.FixedCompletions(c.known, cobra.ShellCompDirectiveNoFileComp))
	return c
}

// chosen returns the given words in their known spelling.
func (c *choices) chosen() (words []string, err error) {
	for _, word := range c.given {
		i := slices.IndexFunc(c.known, func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(word)) })
		if i < 0 {
			return nil, fmt.Errorf("--%s %q is not one of %s", c.flag, word, strings.Join(c.known, ", "))
		}
		words = append(words, c.known[i])
	}
	return words, nil
}
