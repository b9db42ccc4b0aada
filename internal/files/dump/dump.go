// Package dump reads what `kubectl get` wrote about a cluster into a snapshot.
package dump

import (
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/manifest"
)

// maxObjects is several times what the largest cluster that Kubernetes supports has of the kinds that are kept.
const maxObjects = 1_000_000

// Read reads a dump. Of an object that occurs twice it keeps the later state.
// A dump without nodes is refused, unless the scope is about deletions.
func Read(in manifest.Input, scope snapshot.Scope) (*snapshot.Snapshot, error) {
	dump := dump{objects: map[dumpKey]metav1.Object{}, kinds: sets.New[string]()}
	options := shortcuts()
	var kept atomic.Int64
	read := func(o *manifest.Object) (entry, error) {
		e, err := readEntry(o, options)
		if e.object != nil && kept.Add(1) > maxObjects {
			err = &manifest.Error{Place: o.Place(), Cause: fmt.Sprintf("past the limit of %d objects in one dump", maxObjects), Fix: "dump fewer namespaces, or leave out the events"}
		}
		return e, err
	}
	var kinds []string
	for _, kind := range dumpKinds {
		kinds = append(kinds, kind.Kind)
	}
	if err := manifest.WalkParallel(in, kinds, read, dump.keep); err != nil {
		return nil, err
	}
	if !dump.kinds.Has("Node") && !scope.AboutDeletions && !scope.AboutHistory {
		return nil, &manifest.Error{Place: manifest.Place{File: in.String()}, Cause: "the dump has no nodes", Fix: "take one with: " + snapshot.DumpCommand}
	}
	s := snapshot.New(maps.Values(dump.objects), scope)
	dump.clock.readAvailability(maps.Values(dump.objects))
	s.Time, s.Unseen = time.Time(dump.clock), findGaps(s, dump.kinds, scope)
	standInForRevisions(s)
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
		if err == nil {
			err = checkReady(o, object)
		}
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
