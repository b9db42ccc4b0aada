package admit

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/text"
)

// Presence says whether an object exists.
type Presence uint8

// The values of Presence.
const (
	Unchecked Presence = iota
	InCluster
	// InFiles is said of an object that is not known to be in the cluster too.
	InFiles
	Missing
)

// Lookup is what is known of an object.
type Lookup struct {
	Presence Presence
	// Why says why it is Unchecked.
	Why string
}

// NotDumped is the Why of an object that no API server was asked about.
const NotDumped = "the dump has no objects of the kind"

// Answer takes what the API server has said of an object.
func (c *Cluster) Answer(ref Ref, lookup Lookup) { c.answers[ref] = lookup }

// Answered reports whether Answer has been called for an object.
func (c *Cluster) Answered(ref Ref) bool {
	_, answered := c.answers[ref]
	return answered
}

// Find tells whether an object will exist once the files are applied.
func (c *Cluster) Find(ref Ref) Lookup {
	lookup, answered := c.answers[ref]
	switch {
	case lookup.Presence == InCluster || slices.Contains(c.storedNames(ref), ref.Name):
		return Lookup{Presence: InCluster}
	case slices.Contains(c.appliedNames(ref), ref.Name):
		return Lookup{Presence: InFiles}
	case lookup.Presence == Missing || c.listed(ref) || (ref.Namespace != "" && c.isNew(ref.Namespace)):
		if maker := c.makerOf(ref); maker != "" {
			return Lookup{Why: "it does not exist yet, but " + maker + " of the files may lead to it"}
		}
		return Lookup{Presence: Missing}
	case answered:
		return lookup
	default:
		return Lookup{Why: NotDumped}
	}
}

// listed reports whether the snapshot has all objects that are like a given one. A dump may have been taken of a few kinds and
// namespaces, so one object has to show that.
func (c *Cluster) listed(ref Ref) bool {
	if ref.Kind == Namespace {
		return named(c.snapshot.Namespaces, "", metav1.NamespaceSystem) != nil && !c.inUse(ref.Name)
	}
	return len(c.storedNames(ref)) > 0
}

func (c *Cluster) inUse(namespace string) bool {
	return len(in(c.snapshot.DaemonSets, namespace)) > 0 || slices.ContainsFunc(c.snapshot.Pods, func(pod *corev1.Pod) bool { return pod.Namespace == namespace })
}

// isNew reports whether a namespace is known not to exist yet, and so to hold nothing.
func (c *Cluster) isNew(namespace string) bool {
	ref := Ref{Kind: Namespace, Name: namespace}
	return c.answers[ref].Presence == Missing || (c.listed(ref) && named(c.snapshot.Namespaces, "", namespace) == nil)
}

func (c *Cluster) storedNames(like Ref) []string {
	return namesLike(like, &c.snapshot.Prerequisites, c.snapshot.Namespaces)
}

func (c *Cluster) appliedNames(like Ref) []string {
	return namesLike(like, &c.files.Prerequisites, c.files.Namespaces)
}

// namesLike names the objects of the same kind and namespace as a given one.
func namesLike(like Ref, p *snapshot.Prerequisites, namespaces []*corev1.Namespace) []string {
	switch like.Kind {
	case Namespace:
		return namesOf(namespaces)
	case PriorityClass:
		return namesOf(p.PriorityClasses)
	case RuntimeClass:
		return namesOf(p.RuntimeClasses)
	default:
		return namesOf(slices.DeleteFunc(in(p.Named, like.Namespace), func(object *metav1.PartialObjectMetadata) bool { return object.Kind != string(like.Kind) }))
	}
}

func namesOf[T metav1.Object](objects []T) (names []string) {
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names
}

// misspelt returns the name of an object that differs from a given one's by a character or two; empty if there is none.
func (c *Cluster) misspelt(ref Ref) string {
	nearest, least := "", 3
	for _, name := range slices.Concat(c.appliedNames(ref), c.storedNames(ref)) {
		if distance := levenshtein.ComputeDistance(ref.Name, name); distance < least {
			nearest, least = name, distance
		}
	}
	return nearest
}

// Near returns the name of an object that may have been meant in place of a given one; empty if there is none.
func (c *Cluster) Near(ref Ref) string {
	applied, nearest := c.appliedNames(ref), c.misspelt(ref)
	// A chart that renames an object adds to its name, or takes from it.
	renamed := slices.IndexFunc(applied, func(name string) bool { return strings.Contains(name, ref.Name) || strings.Contains(ref.Name, name) })
	if nearest == "" && renamed >= 0 {
		return applied[renamed]
	}
	return nearest
}

// Supply says how to meet a need whose object is missing.
func (c *Cluster) Supply(need Need) string {
	fix := "correct the name, or add the " + string(need.Kind) + " to the files"
	if need.Kind == Namespace {
		fix += ", or run " + text.Inline(text.CommandLine("kubectl", "create", "namespace", need.Name))
	}
	if near := c.Near(need.Ref); near != "" {
		return "did you mean " + near + "? If not, " + fix
	}
	return fix
}
