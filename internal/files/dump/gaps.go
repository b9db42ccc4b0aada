package dump

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

// gapFinder finds what a dump lacks: whole kinds, and objects that its other objects show to exist. kubectl lists one kind after
// another, so small disagreements are no gap.
type gapFinder struct {
	*snapshot.Snapshot

	unseen snapshot.Unseen
	// pods are by their DaemonSet.
	pods map[types.NamespacedName][]*corev1.Pod
}

func daemonPods(s *snapshot.Snapshot) map[types.NamespacedName][]*corev1.Pod {
	pods := map[types.NamespacedName][]*corev1.Pod{}
	for _, pod := range s.Pods {
		if cluster.IsDaemon(pod) {
			owner := types.NamespacedName{Namespace: pod.Namespace, Name: metav1.GetControllerOfNoCopy(pod).Name}
			pods[owner] = append(pods[owner], pod)
		}
	}
	return pods
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func statusCount(ds *unstructured.Unstructured, field string) int {
	n, _, _ := unstructured.NestedInt64(ds.Object, "status", field)
	return int(n)
}

func addCommand(resource string) string { return "add kubectl get " + resource + " -A -o json" }

func findGaps(s *snapshot.Snapshot, kinds sets.Set[string], scope snapshot.Scope) snapshot.Unseen {
	f := &gapFinder{Snapshot: s, pods: daemonPods(s)}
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
		if !kinds.Has(want.kind) {
			f.add(snapshot.Gap{Part: want.part, Reason: "the dump has none; " + addCommand(want.resource)})
		}
	}
	f.findPolicies(kinds)
	f.findNodes()
	f.findPods()
	f.findRevisions()
	f.findDaemonSets(scope)
	return f.unseen
}

// add records a gap, unless a wider one has been.
func (f *gapFinder) add(gap snapshot.Gap) {
	if !f.unseen.Hides(gap.Part, gap.Namespace, gap.DaemonSet) {
		f.unseen = append(f.unseen, gap)
	}
}

// findPolicies misses those only where the dump shows that there are some, as most clusters have none.
func (f *gapFinder) findPolicies(kinds sets.Set[string]) {
	const lacking = "the dump has none; add " + snapshot.PoliciesDumpCommand
	inherits := slices.ContainsFunc(f.Policies, func(p *unstructured.Unstructured) bool { return policy.InheritedFrom(p) != "" })
	if inherits && len(f.ClusterPolicies) == 0 {
		f.add(snapshot.Gap{Part: snapshot.ClusterPolicies, Reason: lacking})
	}
	if len(f.ClusterPolicies) > 0 && !kinds.Has("Namespace") {
		f.add(snapshot.Gap{Part: snapshot.Namespaces, Reason: lacking})
	}
	// The command that dumps policies dumps namespaces too.
	if len(f.Policies)+len(f.ClusterPolicies) > 0 || kinds.Has("Namespace") {
		return
	}
	for _, ds := range f.DaemonSets {
		if slices.ContainsFunc(f.pods[nameOf(ds)], func(pod *corev1.Pod) bool { return cluster.NewPod(pod).Mark == cluster.Marked }) {
			f.add(snapshot.Gap{Part: snapshot.Policies, Namespace: ds.GetNamespace(),
				Reason: "the dump has none, though the pods of " + ds.GetName() + " are guarded; add " + snapshot.PoliciesDumpCommand})
		}
	}
}

func (f *gapFinder) findNodes() {
	present := sets.New[string]()
	for _, node := range f.Nodes {
		present.Insert(node.Name)
	}
	for _, ds := range f.DaemonSets {
		// A pod outlives its node by a minute, but a status does not.
		wanted, lost := statusCount(ds, "desiredNumberScheduled"), sets.New[string]()
		for _, pod := range f.pods[nameOf(ds)] {
			if pod.Spec.NodeName != "" && !present.Has(pod.Spec.NodeName) {
				lost.Insert(pod.Spec.NodeName)
			}
		}
		lacking := wanted - len(present)
		if statusCount(ds, "currentNumberScheduled") >= len(f.pods[nameOf(ds)]) {
			lacking = max(lacking, len(lost))
		}
		if 10*lacking > wanted && wanted > 0 {
			f.add(snapshot.Gap{Part: snapshot.Nodes, Reason: fmt.Sprintf("the dump lacks at least %d of the %s that %s reports; %s",
				lacking, text.Count(wanted, "node"), nameOf(ds), addCommand("nodes"))})
		}
	}
}

func (f *gapFinder) findPods() {
	namespaces := namespacesOf(f.Pods)
	for _, ds := range f.DaemonSets {
		gap := snapshot.Gap{Part: snapshot.Pods, Namespace: ds.GetNamespace()}
		switch reported, dumped := statusCount(ds, "currentNumberScheduled"), len(f.pods[nameOf(ds)]); {
		case 2*dumped >= reported:
			continue
		case !namespaces.Has(gap.Namespace):
			gap.Reason = "the dump has none, though DaemonSet " + ds.GetName() + " reports some; " + addCommand("pods")
		default:
			gap.DaemonSet, gap.Reason = ds.GetName(), fmt.Sprintf("the dump has %d, though the DaemonSet reports %d; %s", dumped, reported, addCommand("pods"))
		}
		f.add(gap)
	}
}

func (f *gapFinder) findRevisions() {
	namespaces, owners := namespacesOf(f.Revisions), sets.New[types.UID]()
	for _, stored := range f.Revisions {
		if owner := metav1.GetControllerOfNoCopy(stored); owner != nil {
			owners.Insert(owner.UID)
		}
	}
	for _, ds := range f.DaemonSets {
		if len(f.pods[nameOf(ds)]) == 0 || owners.Has(ds.GetUID()) {
			continue
		}
		gap := snapshot.Gap{Part: snapshot.Revisions, Namespace: ds.GetNamespace(), Reason: "the dump has none; " + addCommand("controllerrevisions")}
		if namespaces.Has(gap.Namespace) {
			gap.DaemonSet = ds.GetName()
		}
		f.add(gap)
	}
}

func (f *gapFinder) findDaemonSets(scope snapshot.Scope) {
	namespaces, known := namespacesOf(f.DaemonSets), sets.New[types.NamespacedName]()
	for _, ds := range f.DaemonSets {
		known.Insert(nameOf(ds))
	}
	for _, pod := range f.Pods {
		owner := types.NamespacedName{Namespace: pod.Namespace, Name: snapshot.DaemonSetOf(pod)}
		if owner.Name == "" || known.Has(owner) || !scope.Includes(pod.Namespace) {
			continue
		}
		known.Insert(owner)
		gap := snapshot.Gap{Part: snapshot.DaemonSets, Namespace: pod.Namespace, Reason: "the dump has none, though it has pods of " + owner.Name + "; " + addCommand("ds")}
		if namespaces.Has(gap.Namespace) {
			gap.DaemonSet, gap.Reason = owner.Name, "the dump has only its pods; "+addCommand("ds")
		}
		f.add(gap)
	}
}

func namespacesOf[T metav1.Object](objects []T) sets.Set[string] {
	namespaces := sets.New[string]()
	for _, object := range objects {
		namespaces.Insert(object.GetNamespace())
	}
	return namespaces
}
