package preview

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// WarnOfGaps warns in each result that would rest on what a dump lacks. A change that changes nothing rests on nothing.
func WarnOfGaps(dump *snapshot.Snapshot, results []*Result) {
	for _, r := range results {
		if gap := decisiveGap(dump, r); gap != nil && r.changesSpec() {
			r.Warnings = slices.Insert(r.Warnings, 0, Finding{
				Code: DumpIncomplete, Message: "this plan cannot be relied on, as rollcall " + gap.String(),
				Fix: "complete the dump, or plan against the cluster; if the dump is all that there is, --fail-on none lets the plan pass",
			})
		}
	}
}

// WarnOfNamesake warns if a DaemonSet that is planned as new, in a namespace that nobody named, exists in another one.
func (r *Result) WarnOfNamesake(known []types.NamespacedName) {
	if i := slices.IndexFunc(known, func(ds types.NamespacedName) bool { return ds.Name == r.Name }); i >= 0 {
		r.Warnings = slices.Insert(r.Warnings, 0, Finding{
			Code:    NamespaceAssumed,
			Message: fmt.Sprintf("the manifest names no namespace, so %s/%s is planned as new", r.Namespace, r.Name),
			Fix:     fmt.Sprintf("to plan a change of %s, add -n %s; if it is new, add -n %s", known[i], known[i].Namespace, r.Namespace),
		})
	}
}

// decisiveGap returns a gap that could change the result, or nil. A cluster may well have no DaemonSet, pod or revision, so
// each counts only where the dump shows that there are some.
func decisiveGap(s *snapshot.Snapshot, r *Result) *snapshot.Gap {
	name := types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
	gap := func(part snapshot.Part) *snapshot.Gap { return s.Unseen.For(part, r.Namespace, r.Name) }
	live := snapshot.Find(s.DaemonSets, name)
	onlyNodes := len(s.Pods) == 0 && gap(snapshot.Events) != nil
	ownRevision := func(stored *appsv1.ControllerRevision) bool {
		owner := metav1.GetControllerOfNoCopy(stored)
		return owner != nil && owner.Kind == cluster.Kind.Kind && owner.Name == r.Name && stored.Namespace == r.Namespace
	}
	for _, c := range []struct {
		part     snapshot.Part
		decisive bool
	}{
		{snapshot.Nodes, true},
		{snapshot.Policies, true},
		{snapshot.DaemonSets, live == nil && (onlyNodes || slices.ContainsFunc(s.Revisions, ownRevision))},
		// Other pods take up the nodes' room.
		{snapshot.Pods, (live != nil && mayHavePods(live)) || (len(s.Pods) == 0 && slices.ContainsFunc(s.DaemonSets, mayHavePods))},
		// A policy knows the stable revision and the earlier ones only by their hashes.
		{snapshot.Revisions, r.Paced && !r.ForNextTemplate && recallsOtherRevisions(snapshot.PolicyOf(s.Policies, name))},
	} {
		if c.decisive && gap(c.part) != nil {
			return gap(c.part)
		}
	}
	return nil
}

func mayHavePods(ds *unstructured.Unstructured) bool {
	scheduled, reported, _ := unstructured.NestedInt64(ds.Object, "status", "currentNumberScheduled")
	return scheduled > 0 || !reported
}

// recallsOtherRevisions reports whether a policy, which may be nil, has a revision in mind besides that of the template.
func recallsOtherRevisions(object *unstructured.Unstructured) bool {
	if object == nil {
		return false
	}
	p, _ := policy.Decode(object) // The controller, too, goes by the stand-in for one that does not decode.
	memory := p.Status.Memory
	return memory.StableRevision != memory.TargetRevision || len(memory.FormerRevisions) > 0
}
