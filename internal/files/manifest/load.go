// Package manifest reads Kubernetes objects from files as people have them,
// and refuses, with place, cause and fix, what it might otherwise misread.
//
// Walk visits every object of any kind. Load reads manifests that are to be
// applied, strictly. Default adds what the API server would.
package manifest

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Manifests is what some files would apply, in their order. Objects are as
// written, without status and defaults, and have a namespace if their kind does.
type Manifests struct {
	// DaemonSets have passed Validate.
	DaemonSets []Document
	// Policies have only their metadata checked: pass each to Strict.
	Policies []Document
	// ClusterPolicies are like Policies, but have no namespace.
	ClusterPolicies []Document
	// Namespaces are unchecked. Only their labels matter, to the cluster policies.
	Namespaces []Document
	// otherKinds are those of the objects left out, as "Kind (apiVersion)".
	otherKinds sets.Set[string]
}

// All returns the DaemonSets, and then the policies.
func (m *Manifests) All() []Document { return slices.Concat(m.DaemonSets, m.Policies) }

// Load reads manifests that are to be applied. Objects without a namespace get the given one. It refuses input with
// neither a DaemonSet nor a policy, and any path without objects, which is what a failed `helm template` leaves.
func Load(in Input, namespace string) (*Manifests, error) {
	loaded := &Manifests{otherKinds: sets.New[string]()}
	for _, path := range in.Paths {
		one, empty := Input{Paths: []string{path}, Stdin: in.Stdin}, true
		if err := Walk(one, func(o *Object) error { empty = false; return loaded.read(o, namespace) }); err != nil {
			return nil, err
		}
		if empty {
			return nil, &Error{Place: Place{File: one.String()}, Cause: "no objects at all", Fix: "check the command that wrote it"}
		}
	}
	if len(loaded.DaemonSets)+len(loaded.Policies)+len(loaded.ClusterPolicies) == 0 {
		return nil, &Error{
			Place: Place{File: in.String()},
			Cause: "no DaemonSet or DaemonSetPolicy, only " + strings.Join(sets.List(loaded.otherKinds), ", "),
			Fix:   "pass the file that has one",
		}
	}
	return loaded, nil
}

func (m *Manifests) read(o *Object, namespace string) error {
	if is, err := o.Is(cluster.Kind); err != nil {
		return err
	} else if is {
		return add(&m.DaemonSets, o, namespace, Validate)
	}
	if is, err := o.Is(v1alpha1.PolicyKind); err != nil {
		return err
	} else if is {
		return add(&m.Policies, o, namespace, validateMetadata)
	}
	if is, err := o.Is(v1alpha1.ClusterPolicyKind); err != nil {
		return err
	} else if is {
		return add(&m.ClusterPolicies, o, "", func(doc Document) error {
			// Kustomize gives every kind that it does not know a namespace, and the API server drops that.
			doc.Object.SetNamespace("")
			return validateMetadata(doc)
		})
	}
	if o.Kind == "Namespace" && o.APIVersion == "v1" {
		doc, err := o.Document()
		if err != nil {
			return err
		}
		m.Namespaces = append(m.Namespaces, doc)
	}
	m.otherKinds.Insert(o.Kind + " (" + o.APIVersion + ")")
	return nil
}

func add(to *[]Document, o *Object, namespace string, validate func(Document) error) error {
	doc, err := o.Document()
	if err != nil {
		return err
	}
	delete(doc.Object.Object, "status")
	if err := validate(doc); err != nil {
		return err
	}
	if doc.Object.GetNamespace() == "" {
		doc.NamespaceAssumed = true
		doc.Object.SetNamespace(namespace)
	}
	for _, earlier := range *to {
		if earlier.Name() != doc.Name() {
			continue
		}
		if reflect.DeepEqual(earlier.Object, doc.Object) {
			return nil
		}
		return doc.Refuse(Fault{Path{"metadata", "name"}, "defined differently at " + earlier.Place().String(), "pass only one of the two"})
	}
	*to = append(*to, doc)
	return nil
}

func validateMetadata(d Document) error {
	if err := d.Refuse(checker{path: Path{"metadata"}}.check(d.Object.Object["metadata"], reflect.TypeFor[metav1.ObjectMeta]())...); err != nil {
		return err
	}
	object, err := Lenient[metav1.PartialObjectMetadata](d)
	if err != nil {
		return err
	}
	var v validator
	v.metadata(&object.ObjectMeta)
	return d.Refuse(v.faults...)
}
