// Package admit foresees the pod that a template becomes: what admission adds to it or refuses in it, and which other
// objects it needs. It goes by the API server's dry run where there is one, and otherwise by the objects of a snapshot. Either
// way it takes the other objects of the same files as applied.
package admit

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

// Files are the objects that are applied along with a DaemonSet. One that names no namespace counts in every namespace,
// since Helm and kustomize fill that in.
type Files struct {
	snapshot.Prerequisites

	Namespaces []*corev1.Namespace
	// Others are the objects that may lead to a ConfigMap or a Secret being made. See MayMake.
	Others []*unstructured.Unstructured
}

// Cluster is a snapshot with some files applied.
type Cluster struct {
	snapshot *snapshot.Snapshot
	files    Files
	// answers are the API server's. They come before what the snapshot shows.
	answers map[Ref]Lookup
}

// New returns a cluster that knows nothing from an API server yet.
func New(s *snapshot.Snapshot, files Files) *Cluster {
	return &Cluster{snapshot: s, files: files, answers: map[Ref]Lookup{}}
}

// Pod is what a template becomes.
type Pod struct {
	// Spec is not bound to any one node.
	Spec *corev1.PodSpec
	// Refusal is nil unless the API server would refuse the pod.
	Refusal *Refusal
	// Doubt is a refusal of the dry run that the files may lift.
	Doubt string
	// SelectedBy names what adds to the pod's nodeSelector.
	SelectedBy []string
	// PriorityAssumed is set when the pod's priority class is not known. It is then taken to outrank pods that have none.
	PriorityAssumed bool
}

// Refusal is why a pod cannot be created.
type Refusal struct {
	Why string
	// Fix is empty if Why is the API server's own answer.
	Fix string
}

// admission is the work on one pod.
type admission struct {
	Pod

	*Cluster

	namespace string
	template  *corev1.PodSpec
	// served is set if the spec is from a dry run, and so lacks only what the files change.
	served bool
}

// Admit returns the pod of a template. The dry run is that of the template's StandIn, or the zero value.
func (c *Cluster) Admit(namespace string, template *corev1.PodSpec, dry DryRun) *Pod {
	a := &admission{Cluster: c, namespace: namespace, template: template, served: dry.Pod != nil}
	if a.Spec = cmp.Or(dry.Pod, template).DeepCopy(); a.served {
		unpin(a.Spec)
	} else {
		a.Spec.Tolerations = placement.Tolerations(template)
	}
	a.refuseMissing()
	a.applyLimitRanges()
	a.applyNamespace()
	a.applyPriorityClass()
	a.applyRuntimeClass()
	if dry.Refusal == "" || a.filesMayLift(dry.Refusal) {
		a.applyPodSecurity()
	}
	switch {
	case dry.Refusal == "" || a.Refusal != nil:
	case a.filesMayLift(dry.Refusal):
		a.Doubt = dry.Refusal
	default:
		a.Refusal = &Refusal{Why: dry.Refusal}
	}
	a.Spec.InitContainers, a.Spec.Containers = capacity.RequestLimits(a.Spec.InitContainers), capacity.RequestLimits(a.Spec.Containers)
	return &a.Pod
}

// refuse keeps the first refusal, as the API server does.
func (a *admission) refuse(why, fix string) { a.Refusal = cmp.Or(a.Refusal, &Refusal{why, fix}) }

func (a *admission) refuseMissing() {
	for _, need := range Needs(a.namespace, a.template) {
		if need.Effect == Refuses && a.Find(need.Ref).Presence == Missing {
			a.refuse(need.Absence(), a.Supply(need))
		}
	}
}

// unpin takes from a pod's node affinity the name of the node that its dry run was for.
func unpin(spec *corev1.PodSpec) {
	terms := cluster.RequiredTerms(spec)
	for i := range terms {
		terms[i].MatchFields = nil
	}
	if slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return len(term.MatchExpressions) == 0 }) {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
}

// addSelector merges what a namespace or a RuntimeClass selects into the pod's nodeSelector.
func (a *admission) addSelector(source string, selector map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if own, set := a.Spec.NodeSelector[key]; set && own != selector[key] {
			a.refuse("its nodeSelector has "+key+"="+own+", but "+source+" adds "+key+"="+selector[key], "make the two agree")
			continue
		}
		if a.Spec.NodeSelector == nil {
			a.Spec.NodeSelector = map[string]string{}
		}
		a.Spec.NodeSelector[key] = selector[key]
	}
}

// credit names a source in SelectedBy, if the pod has a label of its selector and the template does not.
func (a *admission) credit(source string, selector map[string]string) {
	for key, value := range selector {
		if _, own := a.template.NodeSelector[key]; !own && a.Spec.NodeSelector[key] == value {
			a.SelectedBy = append(a.SelectedBy, source)
			return
		}
	}
}

// named returns the last object of a name, or nil.
func named[T metav1.Object](objects []T, namespace, name string) (found T) {
	for _, object := range in(objects, namespace) {
		if object.GetName() == name {
			found = object
		}
	}
	return found
}

// in returns the objects that count in a namespace.
func in[T metav1.Object](objects []T, namespace string) []T {
	return slices.DeleteFunc(slices.Clone(objects), func(object T) bool { return object.GetNamespace() != "" && object.GetNamespace() != namespace })
}

// overlay returns the cluster's objects in a namespace, with those of the files added or in their place.
func overlay[T metav1.Object](stored, applied []T, namespace string) []T {
	applied = in(applied, namespace)
	kept := slices.DeleteFunc(in(stored, namespace), func(object T) bool {
		return slices.ContainsFunc(applied, func(other T) bool { return other.GetName() == object.GetName() })
	})
	return append(kept, applied...)
}
