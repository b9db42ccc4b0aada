package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/files/apply"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/kube/dryrun"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

type planFlags struct {
	input

	files       []string
	format      format
	maxRemovals int
	// limited is set when maxRemovals was given.
	limited bool
}

func (a *app) planCommand() *cobra.Command {
	var o planFlags
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what applying a DaemonSet or a policy would do",
		Long: `Show which nodes would get, replace or lose a pod if the files were applied, in
what order and for how long, and warn of what would go wrong. Nothing is
changed. A ClusterDaemonSetPolicy is planned for every DaemonSet that it covers
or ceases to cover. Of a Namespace only the labels count, and other kinds are
skipped.

A manifest that names no namespace gets that of -n or else the kubeconfig; with
--from, that of -n or else "default".

Exit codes:
  0  There is a plan, with or without warnings.
  1  More pods would be removed than --max-removals allows, or admission control
     would refuse the files.
  2  There is no plan: a manifest is invalid or changes spec.selector, pods
     cannot be seen, or a dump has the pods but not their DaemonSet.`,
		Example: `  rollcall plan -f agent.yaml
  helm template agent ./chart | rollcall plan -f - --max-removals 0
  rollcall plan -f agent.yaml -f policy.yaml --from dump.json -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: give each file or folder its own -f", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.limited = cmd.Flags().Changed("max-removals")
			return a.runPlan(cmd.Context(), &o)
		},
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "Manifests to plan: a file, a folder, or - for stdin; may be repeated")
	cmd.Flags().IntVar(&o.maxRemovals, "max-removals", 0, "Exit with 1 if more pods than this would be removed and not replaced, over all DaemonSets and counting held removals (default: no limit)")
	o.addFromFlag(cmd)
	o.format.addFlag(cmd, formatWide)
	a.addValuesFlag(cmd)
	return cmd
}

func (a *app) runPlan(ctx context.Context, o *planFlags) error {
	switch {
	case len(o.files) == 0 || slices.Contains(o.files, ""):
		return errors.New("give the manifests to plan with -f: a file, a folder, or - for stdin")
	case slices.Contains(o.files, "-") && slices.Contains(o.from, "-"):
		return errors.New("-f and --from cannot both read stdin; put one of them in a file")
	case o.maxRemovals < 0:
		return fmt.Errorf("--max-removals is %d; give 0 or more, or leave it out for no limit", o.maxRemovals)
	}
	manifests, err := a.loadManifests(o)
	if err != nil {
		return err
	}
	scope := scopeOf(manifests)
	scope.Prerequisites = true
	s, err := a.read(ctx, &o.input, scope)
	if err != nil {
		return err
	}
	a.checkAssumedNamespaces(ctx, o, manifests, s)
	if o.dumped() {
		a.checkDumpedNamespaces(manifests, s)
	}
	runner, err := a.dryRunner(&o.input)
	if err != nil {
		return err
	}
	runner.Values = a.values
	results, err := runner.Preview(ctx, s, manifests)
	if err != nil {
		return err
	}

	// Events play no part in a plan.
	unseen := unseenIn(s, scope.Namespace, snapshot.Events)
	a.warnUnseen(unseen)
	if len(results) == 0 {
		a.say("No DaemonSet's rules come from these files, before or after.")
	}
	err = a.printAnswer(o.format, newItemList(results, unseen), func(page *terminal.Page) { render.Plans(page, results, o.format == formatWide) })
	return cmp.Or(err, o.checkResults(results))
}

func (a *app) dryRunner(in *input) (*dryrun.Runner, error) {
	if in.dumped() {
		return &dryrun.Runner{}, nil
	}
	config, err := a.connection.config()
	if err != nil {
		return nil, err
	}
	return dryrun.New(config)
}

func (a *app) loadManifests(o *planFlags) (*manifest.Manifests, error) {
	// An error in a file is reported before a missing kubeconfig.
	namespace, noCluster := a.namespace(&o.input)
	manifests, err := manifest.Load(manifest.Input{Paths: o.files, Stdin: a.In}, cmp.Or(namespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, err
	}
	// The output of `kubectl get` has them.
	manifests.Policies = slices.DeleteFunc(manifests.Policies, func(doc manifest.Document) bool {
		source := policy.InheritedFrom(doc.Object)
		if source != "" {
			a.warn(fmt.Sprintf("%s: skipped policy %s, which the controller writes; change cluster policy %s instead", doc.Place(), doc.Name(), source))
		}
		return source != ""
	})
	for _, doc := range slices.Concat(manifests.Policies, manifests.ClusterPolicies) {
		if err := apply.CheckPolicy(doc); err != nil {
			return nil, err
		}
	}
	for _, doc := range manifests.All() {
		if flag := a.connection.namespaceFlag(); flag != "" && doc.Object.GetNamespace() != flag {
			return nil, doc.Refuse(manifest.Fault{Path: manifest.Path{"metadata", "namespace"},
				Cause: fmt.Sprintf("it is %q, but -n is %q", doc.Object.GetNamespace(), flag), Fix: "leave out -n, or make them agree"})
		}
	}
	return manifests, noCluster
}

// scopeOf reads one namespace where that will do, as a user may have rights in no other.
func scopeOf(m *manifest.Manifests) snapshot.Scope {
	docs := m.All()
	if len(docs) == 0 || len(m.ClusterPolicies) > 0 {
		return snapshot.Scope{}
	}
	namespace := docs[0].Object.GetNamespace()
	if slices.ContainsFunc(docs, func(doc manifest.Document) bool { return doc.Object.GetNamespace() != namespace }) {
		return snapshot.Scope{}
	}
	return snapshot.Scope{Namespace: namespace}
}

// checkAssumedNamespaces catches a forgotten -n, which would plan a change as a harmless first install.
func (a *app) checkAssumedNamespaces(ctx context.Context, o *planFlags, m *manifest.Manifests, s *snapshot.Snapshot) {
	for _, doc := range m.DaemonSets {
		if !doc.NamespaceAssumed || a.connection.namespaceFlag() != "" || snapshot.Find(s.DaemonSets, doc.Name()) != nil {
			continue
		}
		known := daemonSetsOf(s)
		if !o.dumped() {
			known = a.liveNames(ctx, cluster.Resource, "")
		}
		if i := slices.IndexFunc(known, func(ds types.NamespacedName) bool { return ds.Name == doc.Object.GetName() }); i >= 0 {
			a.warn(fmt.Sprintf("%s names no namespace, so %s is planned as new; to plan a change of %s, add -n %s", doc.Place(), doc.Name(), known[i], known[i].Namespace))
		}
	}
}

// checkDumpedNamespaces catches a dump taken without -A, which would also plan a change as a first install.
func (a *app) checkDumpedNamespaces(m *manifest.Manifests, s *snapshot.Snapshot) {
	dumped := sets.New[string]()
	for _, pod := range s.Pods {
		dumped.Insert(pod.Namespace)
	}
	for _, ds := range s.DaemonSets {
		dumped.Insert(ds.GetNamespace())
	}
	for _, doc := range m.DaemonSets {
		if name := doc.Name(); len(dumped) > 0 && !dumped.Has(name.Namespace) {
			a.warn(fmt.Sprintf("the dump has nothing of namespace %s, so %s is planned as new; if it exists, dump with -A", name.Namespace, name))
		}
	}
}

func (o *planFlags) checkResults(results []*preview.Result) error {
	losses, held := 0, 0
	for _, r := range results {
		losses, held = losses+r.Losses(), held+len(r.Held)
	}
	if o.limited && losses > o.maxRemovals {
		message := fmt.Sprintf("%s would be removed, more than --max-removals %d allows", text.Count(losses, "pod"), o.maxRemovals)
		if held > 0 {
			message += fmt.Sprintf(" (%d held back for now)", held)
		}
		return refusal{message}
	}
	for _, r := range results {
		if slices.ContainsFunc(r.Warnings, func(w preview.Finding) bool { return w.Code == preview.ApplyRefused }) {
			return refusal{fmt.Sprintf("the API server would refuse the change to %s/%s", r.Namespace, r.Name)}
		}
	}
	return nil
}
