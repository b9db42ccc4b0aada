// Package snapshot holds the state of a cluster at one time. The packages kube/live and files/dump both read into its
// types, so that a live cluster and a dump of it give the same answers.
package snapshot

import (
	"cmp"
	"iter"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// DumpCommand writes a dump of a cluster without policies.
const DumpCommand = "kubectl get nodes,ds,pods,controllerrevisions,events -A -o json"

// PrerequisitesDumpCommand writes what a plan needs besides, to foresee admission.
const PrerequisitesDumpCommand = "kubectl get namespaces,priorityclasses,runtimeclasses,limitranges,resourcequotas,serviceaccounts -A -o json"

// PoliciesDumpCommand writes what a dump of a cluster with policies needs besides.
const PoliciesDumpCommand = "kubectl get daemonsetpolicies,clusterdaemonsetpolicies,namespaces -A -o json"

// BudgetsDumpCommand writes what the plan of a drain needs besides.
const BudgetsDumpCommand = "kubectl get poddisruptionbudgets -A -o json"

// NodeEventNamespace is where Kubernetes records events about nodes.
const NodeEventNamespace = metav1.NamespaceDefault

// Snapshot is a cluster at one time. Each list is sorted by namespace and
// name, and typed objects keep only the fields that Trim leaves. Objects share
// memory with each other and with other snapshots: DeepCopy one to change it.
type Snapshot struct {
	// NodeActions is the controller's list, if a command has read that from its Lease; otherwise nil.
	NodeActions *policy.NodeActions

	// Time is now for a live cluster. For a dump it is the latest time that
	// the dump shows to have passed, or zero if it has no timestamp.
	Time  time.Time
	Nodes []*corev1.Node
	Pods  []*corev1.Pod
	// DaemonSets and Policies have every field except managedFields.
	DaemonSets, Policies []*unstructured.Unstructured
	Revisions            []*appsv1.ControllerRevision
	// ClusterPolicies are whole too, and Namespaces have the labels by which those select. See Coverage.
	ClusterPolicies []*unstructured.Unstructured
	Namespaces      []*corev1.Namespace
	// Events are about DaemonSets, their present pods, and nodes. Each has
	// Count and LastTimestamp, whichever API recorded it.
	Events []*corev1.Event
	// DeletionLogs are the pages of the deletion record. Those of a dump are included whatever the scope.
	DeletionLogs []*unstructured.Unstructured
	// Departed are the events about deleted pods. They are kept only with Scope.AboutDeletions.
	Departed []*corev1.Event
	// Prerequisites of a live cluster are read only with Scope.Prerequisites. Unseen says nothing of them.
	Prerequisites Prerequisites
	// Budgets are those of every namespace. Those of a live cluster are read only with Scope.Budgets, and Unseen says nothing of them.
	Budgets []*policyv1.PodDisruptionBudget
	// Evictions are always kept: the events about those deleted pods that were evicted or preempted.
	Evictions []*corev1.Event
	Unseen    Unseen
}

// Scope limits what is read. The zero value reads everything.
type Scope struct {
	// Namespace limits namespaces, DaemonSets, policies, revisions and events.
	Namespace string
	// NamespacePodsOnly limits pods to Namespace too. That is cheaper, but
	// then nothing can be said about the room left on a node.
	NamespacePodsOnly bool
	// Prerequisites adds those.
	Prerequisites bool
	// Budgets adds the disruption budgets.
	Budgets bool
	// Deletions adds the deletion record.
	Deletions bool
	// AboutDeletions adds the deletion record, its checkpoint and the events about deleted pods. It also makes every
	// part optional: even nodes that cannot be read are only listed in Unseen.
	AboutDeletions bool
	// AboutHistory needs only DaemonSets, policies and revisions, and makes those optional too.
	AboutHistory bool
}

// Includes reports whether a namespace is in the scope.
func (s Scope) Includes(namespace string) bool { return s.Namespace == "" || s.Namespace == namespace }

// DaemonSetOf names the apps/v1 DaemonSet that controls a pod. It is empty for other pods, and for terminating ones.
func DaemonSetOf(pod *corev1.Pod) string {
	if !cluster.IsDaemon(pod) || pod.DeletionTimestamp != nil {
		return ""
	}
	return metav1.GetControllerOfNoCopy(pod).Name
}

// Find returns the object of a name, or nil.
func Find(objects []*unstructured.Unstructured, name types.NamespacedName) *unstructured.Unstructured {
	for _, object := range objects {
		if keyOf(object) == name {
			return object
		}
	}
	return nil
}

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// New returns a snapshot of the objects that are in scope. They must have passed through Trim. The caller sets Time and
// Unseen.
func New(objects iter.Seq[metav1.Object], scope Scope) *Snapshot {
	s := new(Snapshot)
	for object := range objects {
		s.add(object, scope)
	}
	if scope.AboutDeletions {
		s.Departed = s.eventsOfDeletedPods()
	}
	s.Evictions = s.eventsOfEvictedPods()
	s.dropEventsOfOtherPods()
	sortByName(s.Nodes)
	sortByName(s.Pods)
	sortByName(s.DaemonSets)
	sortByName(s.Policies)
	sortByName(s.ClusterPolicies)
	sortByName(s.Namespaces)
	sortByName(s.Revisions)
	sortByName(s.Events)
	sortByName(s.DeletionLogs)
	sortByName(s.Departed)
	s.Prerequisites.sort()
	sortByName(s.Evictions)
	sortByName(s.Budgets)
	return s
}

// add appends an object to the list for its kind, if it is in scope.
func (s *Snapshot) add(object metav1.Object, scope Scope) {
	inScope := scope.Includes(object.GetNamespace())
	switch object := object.(type) {
	case *corev1.Node:
		s.Nodes = append(s.Nodes, object)
	case *corev1.Namespace:
		if scope.Includes(object.Name) {
			s.Namespaces = append(s.Namespaces, object)
		}
	case *corev1.Pod:
		if inScope || !scope.NamespacePodsOnly {
			s.Pods = append(s.Pods, object)
		}
	case *policyv1.PodDisruptionBudget:
		s.Budgets = append(s.Budgets, object)
	case *appsv1.ControllerRevision:
		if inScope {
			s.Revisions = append(s.Revisions, object)
		}
	case *corev1.Event:
		if inScope || object.InvolvedObject.Kind == "Node" && object.Namespace == NodeEventNamespace {
			s.Events = append(s.Events, object)
		}
	case *unstructured.Unstructured:
		switch kind := object.GetKind(); {
		case kind == v1alpha1.DeletionLogKind.Kind:
			s.DeletionLogs = append(s.DeletionLogs, object)
		case kind == v1alpha1.ClusterPolicyKind.Kind:
			s.ClusterPolicies = append(s.ClusterPolicies, object)
		case inScope && kind == cluster.Kind.Kind:
			s.DaemonSets = append(s.DaemonSets, object)
		case inScope:
			s.Policies = append(s.Policies, object)
		}
	default:
		if inScope || object.GetNamespace() == "" {
			s.Prerequisites.Add(object)
		}
	}
}

func (s *Snapshot) eventsOfDeletedPods() []*corev1.Event {
	present := sets.New[types.NamespacedName]()
	for _, pod := range s.Pods {
		present.Insert(keyOf(pod))
	}
	return slices.DeleteFunc(slices.Clone(s.Events), func(event *corev1.Event) bool {
		return event.InvolvedObject.Kind != "Pod" || present.Has(types.NamespacedName{Namespace: event.Namespace, Name: event.InvolvedObject.Name})
	})
}

func (s *Snapshot) eventsOfEvictedPods() []*corev1.Event {
	podOf := func(event *corev1.Event) types.NamespacedName {
		return types.NamespacedName{Namespace: event.Namespace, Name: event.InvolvedObject.Name}
	}
	evicted := sets.New[types.NamespacedName]()
	for _, event := range s.Events {
		if event.Reason == "Evicted" || event.Reason == "Preempted" || event.Reason == "TaintManagerEviction" {
			evicted.Insert(podOf(event))
		}
	}
	if len(evicted) == 0 {
		return nil
	}
	return slices.DeleteFunc(s.eventsOfDeletedPods(), func(event *corev1.Event) bool { return !evicted.Has(podOf(event)) })
}

// dropEventsOfOtherPods drops the events about pods that are gone, or that no DaemonSet controls.
func (s *Snapshot) dropEventsOfOtherPods() {
	daemons := map[types.NamespacedName]types.UID{}
	for _, pod := range s.Pods {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == cluster.Kind.Kind {
			daemons[keyOf(pod)] = pod.UID
		}
	}
	s.Events = slices.DeleteFunc(s.Events, func(event *corev1.Event) bool {
		about := event.InvolvedObject
		uid, daemon := daemons[types.NamespacedName{Namespace: event.Namespace, Name: about.Name}]
		return about.Kind == "Pod" && (!daemon || about.UID != "" && about.UID != uid)
	})
}

func sortByName[T metav1.Object](objects []T) {
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}
