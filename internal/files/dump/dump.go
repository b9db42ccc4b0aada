// Package dump reads what `kubectl get` wrote about a cluster into a snapshot.
package dump

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/policy"
)

// Read reads a dump. Of an object that occurs twice it keeps the later state.
// A dump without nodes is refused, unless the scope is about deletions.
func Read(in manifest.Input, scope snapshot.Scope) (*snapshot.Snapshot, error) {
	dump := dump{objects: map[dumpKey]metav1.Object{}, kinds: sets.New[string]()}
	options := shortcuts()
	read := func(o *manifest.Object) (entry, error) { return readEntry(o, options) }
	if err := manifest.WalkParallel(in, read, dump.keep); err != nil {
		return nil, err
	}
	if !dump.kinds.Has("Node") && !scope.AboutDeletions {
		return nil, &manifest.Error{Place: manifest.Place{File: in.String()}, Cause: "the dump has no nodes", Fix: "take one with: " + snapshot.DumpCommand}
	}
	s := snapshot.New(maps.Values(dump.objects), scope)
	dump.clock.readAvailability(maps.Values(dump.objects))
	s.Time, s.Unseen = time.Time(dump.clock), dump.gaps(s, scope)
	return s, nil
}

type dumpKey struct {
	kind, namespace, name string
}

type dump struct {
	objects map[dumpKey]metav1.Object
	kinds   sets.Set[string]
	clock   clock
}

// entry is what one object of a dump contributes.
type entry struct {
	kind   string        // empty for a kind that is not read
	object metav1.Object // nil if it is of no use
	clock  clock
}

func readEntry(o *manifest.Object, options json.Options) (entry, error) {
	for _, kind := range dumpKinds {
		if is, err := o.Is(kind.GroupVersionKind); err != nil {
			return entry{}, err
		} else if !is {
			continue
		}
		object, err := kind.decode(o, options)
		if err != nil {
			return entry{}, err
		}
		return newEntry(kind.Kind, object), nil
	}
	return readPrerequisite(o)
}

// readPrerequisite reads an object that a pod may need. Its timestamps say nothing of when the dump was taken.
func readPrerequisite(o *manifest.Object) (entry, error) {
	object, namespaced := snapshot.NewPrerequisite(o.GroupVersionKind().GroupKind())
	if object == nil {
		return entry{}, nil
	}
	if err := o.Decode(object); err != nil {
		return entry{}, err
	}
	if !namespaced {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	snapshot.Trim(object)
	return entry{kind: o.Kind, object: object}, nil
}

func newEntry(kind string, object metav1.Object) entry {
	e := entry{kind: kind}
	e.clock.readObject(object)
	if kind == "Node" || kind == "Namespace" || kind == v1alpha1.ClusterPolicyKind.Kind {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	if snapshot.Trim(object) {
		e.object = object
	}
	return e
}

func (d *dump) keep(e entry) {
	d.kinds.Insert(e.kind)
	d.clock.advanceTo(time.Time(e.clock))
	if e.object == nil {
		return
	}
	key := dumpKey{e.kind, e.object.GetNamespace(), e.object.GetName()}
	if held := d.objects[key]; held == nil || !older(e.object, held) {
		d.objects[key] = e.object
	}
}

// older reports whether a is known to be an earlier state than b.
func older(a, b metav1.Object) bool {
	if order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion()); err == nil {
		return order < 0
	}
	return a.GetCreationTimestamp().Time.Before(b.GetCreationTimestamp().Time)
}

func (d *dump) gaps(s *snapshot.Snapshot, scope snapshot.Scope) (unseen snapshot.Unseen) {
	for _, want := range []struct {
		part           snapshot.Part
		kind, resource string
	}{
		{snapshot.Nodes, "Node", "nodes"},
		{snapshot.DaemonSets, "DaemonSet", "ds"},
		{snapshot.Pods, "Pod", "pods"},
		{snapshot.Revisions, "ControllerRevision", "controllerrevisions"},
		{snapshot.Events, "Event", "events"},
	} {
		if !d.kinds.Has(want.kind) {
			unseen = append(unseen, snapshot.Gap{Part: want.part, Reason: "the dump has none; add kubectl get " + want.resource + " -A -o json"})
		}
	}
	// Most clusters have no cluster policy, so these are missed only where the dump shows that there is one.
	inherits := slices.ContainsFunc(s.Policies, func(p *unstructured.Unstructured) bool { return policy.InheritedFrom(p) != "" })
	const lacking = "the dump has none; add " + snapshot.PoliciesDumpCommand
	if inherits && len(s.ClusterPolicies) == 0 {
		unseen = append(unseen, snapshot.Gap{Part: snapshot.ClusterPolicies, Reason: lacking})
	}
	if len(s.ClusterPolicies) > 0 && !d.kinds.Has("Namespace") {
		unseen = append(unseen, snapshot.Gap{Part: snapshot.Namespaces, Reason: lacking})
	}
	return addNamespaceGaps(unseen, s, scope)
}

// addNamespaceGaps adds the namespaces of which a dump has the DaemonSets and not their pods, or the other way round.
func addNamespaceGaps(u snapshot.Unseen, s *snapshot.Snapshot, scope snapshot.Scope) snapshot.Unseen {
	withDaemonSets := sets.New[string]()
	for _, ds := range s.DaemonSets {
		namespace := ds.GetNamespace()
		withDaemonSets.Insert(namespace)
		scheduled, _, _ := unstructured.NestedInt64(ds.Object, "status", "currentNumberScheduled")
		if scheduled > 0 && !u.Has(snapshot.Pods, namespace) && !slices.ContainsFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.Namespace == namespace }) {
			u = append(u, snapshot.Gap{Part: snapshot.Pods, Namespace: namespace, Reason: "the dump has none, though DaemonSet " + ds.GetName() + " reports some; add kubectl get pods -A -o json"})
		}
	}
	for _, pod := range s.Pods {
		if name := snapshot.DaemonSetOf(pod); name != "" && !withDaemonSets.Has(pod.Namespace) && !u.Has(snapshot.DaemonSets, pod.Namespace) && scope.Includes(pod.Namespace) {
			u = append(u, snapshot.Gap{Part: snapshot.DaemonSets, Namespace: pod.Namespace, Reason: "the dump has none, though it has pods of " + name + "; add kubectl get ds -A -o json"})
		}
	}
	return u
}
