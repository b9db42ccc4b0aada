// Package manifest reads Kubernetes objects from files as people have them,
// and refuses, with place, cause and fix, what it might otherwise misread.
//
// Walk visits every object of any kind. Load reads manifests that are to be
// applied, strictly. Default adds what the API server would.
package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/admit"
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
	// Unplanned are refusals of what a plan cannot see into, though the rest can be planned: a HelmRelease, say.
	Unplanned []error
	// Beside are the objects that bear on the DaemonSets' pods.
	Beside admit.Files
}

// All returns the DaemonSets, and then the policies.
func (m *Manifests) All() []Document { return slices.Concat(m.DaemonSets, m.Policies) }

// Load reads manifests that are to be applied. Objects without a namespace get the given one. It refuses what another tool
// would turn into the manifests, any file without objects, which is what a failed `helm template` leaves, and input with
// nothing to plan.
func Load(in Input, namespace string) (*Manifests, error) {
	sources, err := in.sources()
	if err != nil {
		return nil, err
	}
	m := &Manifests{}
	var idle error // about the first source that has nothing to plan
	for _, s := range sources {
		if err := s.checkNames(); err != nil {
			return nil, err
		}
		m.Unplanned = append(m.Unplanned, s.unreadFiles()...)
		kinds := sets.New[string]()
		for _, f := range s.files {
			found, err := m.loadFile(in, s, f, namespace)
			if err != nil {
				return nil, err
			}
			kinds = kinds.Union(found)
		}
		if !kinds.HasAny(plannedKinds...) && !kinds.Equal(sets.New(namespaceKind)) {
			idle = cmp.Or(idle, nothingToPlan(s.name, sets.List(kinds)))
		}
	}
	for _, doc := range m.DaemonSets {
		if refusal := unsubstituted(doc); refusal != nil {
			m.Unplanned = append(m.Unplanned, refusal)
		}
	}
	switch {
	case len(m.DaemonSets) > 0:
		return m, nil
	// Beside a policy alone, this is more likely a chart whose DaemonSet is turned off than a file that does not matter.
	case idle != nil:
		return nil, cmp.Or(append(m.Unplanned, idle)...)
	case len(m.Policies)+len(m.ClusterPolicies) == 0:
		return nil, nothingToPlan(in.String(), []string{namespaceKind})
	}
	return m, nil
}

func kindName(kind, apiVersion string) string { return kind + " (" + apiVersion + ")" }

var (
	namespaceKind = kindName("Namespace", "v1")
	plannedKinds  = []string{
		kindName(cluster.Kind.Kind, cluster.Kind.GroupVersion().String()),
		kindName(v1alpha1.PolicyKind.Kind, v1alpha1.GroupVersion.String()),
		kindName(v1alpha1.ClusterPolicyKind.Kind, v1alpha1.GroupVersion.String()),
	}
)

func nothingToPlan(name string, kinds []string) error {
	if len(kinds) == 0 {
		return &Error{Place: Place{File: name}, Cause: "no objects at all", Fix: "check the command that wrote it, or leave it out"}
	}
	return &Error{Place: Place{File: name}, Cause: "no DaemonSet or DaemonSetPolicy, only " + strings.Join(kinds, ", "), Fix: "pass the file that has one"}
}

// loadFile adds a file's objects, and returns their kinds.
func (m *Manifests) loadFile(in Input, s *source, f file, namespace string) (sets.Set[string], error) {
	kinds := sets.New[string]()
	err := f.walk(typed(func(o *Object) error {
		kinds.Insert(kindName(o.Kind, o.APIVersion))
		return m.read(o, namespace)
	}))
	switch {
	case err != nil:
		return nil, err
	// helm template --output-dir writes a file for a template that renders only comments.
	case len(kinds) == 0 && (!s.folder || !bytes.Contains(f.start(), []byte("# Source: "))):
		return nil, nothingToPlan(f.name, nil)
	case kinds.HasAny(plannedKinds...):
		return kinds, f.checkUse(in)
	}
	return kinds, nil
}

func (m *Manifests) read(o *Object, namespace string) error {
	if is, err := o.Is(cluster.Kind); err != nil {
		return err
	} else if is {
		return add(&m.DaemonSets, o, namespace, validateWhole)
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
	if err := m.readBeside(o); err != nil {
		return err
	}
	if o.Kind == "Namespace" && o.APIVersion == "v1" {
		doc, err := o.Document()
		if err != nil {
			return err
		}
		m.Namespaces = append(m.Namespaces, doc)
	}
	if refusal := o.unplanned(); refusal != nil {
		m.Unplanned = append(m.Unplanned, refusal)
	}
	return o.checkKustomization()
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
	if *to = append(*to, doc); len(*to) > maxDocuments {
		return o.refusal(fmt.Sprintf("more than the limit of %d objects of kind %s", maxDocuments, o.Kind), "plan them in parts")
	}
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
