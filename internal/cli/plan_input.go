package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/apply"
	"rollcall.dev/rollcall/internal/files/kustomize"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

func (a *app) loadManifests(o *planFlags) (*manifest.Manifests, error) {
	// An error in a file is reported before a missing kubeconfig.
	namespace, noCluster := a.namespace(&o.input)
	in := manifest.Input{Paths: o.files, Stdin: a.In, Warn: a.warn}
	for _, folder := range o.kustomizations {
		built, err := kustomize.Build(folder, a.values)
		if err != nil {
			return nil, err
		}
		in.Built = append(in.Built, built)
	}
	manifests, err := manifest.Load(in, cmp.Or(namespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, err
	}
	if err := a.checkUnplanned(o, manifests.Unplanned); err != nil {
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
	if len(manifests.All())+len(manifests.ClusterPolicies) == 0 {
		return nil, errors.New("nothing is left to plan; pass the cluster policy, or the DaemonSet")
	}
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

// warnOfAssumedNamespaces catches a forgotten -n, which would plan a change as a harmless first install.
func (a *app) warnOfAssumedNamespaces(ctx context.Context, o *planFlags, m *manifest.Manifests, s *snapshot.Snapshot, results []*preview.Result) {
	known := sync.OnceValue(func() []types.NamespacedName {
		if o.dumped() {
			return daemonSetsOf(s)
		}
		return a.liveNames(ctx, cluster.Resource, "")
	})
	for _, r := range results {
		assumed := func(doc manifest.Document) bool {
			return doc.NamespaceAssumed && doc.Name() == types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
		}
		if r.DaemonSet == preview.Created && a.connection.namespaceFlag() == "" && slices.ContainsFunc(m.DaemonSets, assumed) {
			r.WarnOfNamesake(known())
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

// checkUnplanned refuses input of which a part may stand for DaemonSets, unless the user has chosen to skip that.
func (a *app) checkUnplanned(o *planFlags, unplanned []error) error {
	if len(unplanned) == 0 {
		return nil
	}
	const most = 5
	shown := slices.Clone(unplanned[:min(len(unplanned), most)])
	if rest := len(unplanned) - most; rest > 0 {
		shown = append(shown, errors.New("and "+text.Count(rest, "other object")+" like these"))
	}
	if !o.skipUnrendered {
		return errors.Join(append(shown, errors.New("a part of the input cannot be planned; to plan only the rest, add --skip-unrendered"))...)
	}
	for _, err := range shown {
		a.warn("not judged: " + err.Error())
	}
	return nil
}
