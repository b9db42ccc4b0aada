package roll

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// standInHash names the revision that the planner is given as stable.
const standInHash = "before-the-roll"

// Start is where a roll begins. A roll stores nothing, so what an earlier one had done is read from the pods.
type Start struct {
	// Policy is the one to give the planner, with the memory that an unbroken roll would have by now.
	Policy *v1alpha1.DaemonSetPolicy
	// StandIn is for the planner's history only. The planner guards a rollout only while it knows a stable revision
	// besides the target. A roll never returns to one, and must be guarded even if that is broken or pruned.
	StandIn *appsv1.ControllerRevision
	// Former is the revision to undo to; nil if none is stored.
	Former *revision.Stored
	// Outdated counts the nodes that may keep a pod, and have one of another revision.
	Outdated int

	finished bool
}

// NewStart works out the start from a survey without a policy. Nodes in excused fail no gate.
func NewStart(ds *cluster.DaemonSet, survey plan.Survey, stored []*revision.Stored, rollout *v1alpha1.Rollout, excused []string, now time.Time) Start {
	target := survey.History.Current
	memory := v1alpha1.Memory{
		DaemonSetUID: ds.UID, StableRevision: standInHash, TargetRevision: target.Hash,
		// With no progress, the planner would take a failed pod of the target for an old attempt's, and replace it unjudged.
		Progress: &v1alpha1.Progress{}, Excused: v1alpha1.NewNameSet(excused...),
	}
	start := Start{StandIn: standIn(ds)}
	serving := map[string]int{}
	for _, node := range survey.Nodes {
		if node.Verdict.Outcome == placement.Remove || node.Node.Leaving {
			continue
		}
		pod := node.Pod()
		if since, busy := underWay(node, now); busy && !slices.Contains(excused, node.Name) {
			memory.Slots = append(memory.Slots, v1alpha1.Slot{Node: node.Name, NodeUID: node.Node.UID, Revision: target.Hash, Since: metav1.NewMicroTime(since)})
		}
		switch last := memory.LastSlotTime; {
		case pod == nil:
		case !node.Updated:
			if start.Outdated++; node.Available(pod) {
				serving[pod.Hash()]++
			}
		case (last == nil || pod.Created.After(last.Time)) && !pod.Created.After(now):
			memory.LastSlotTime = &metav1.MicroTime{Time: pod.Created}
		}
	}

	past := slices.DeleteFunc(slices.Clone(stored), func(s *revision.Stored) bool { return s.Owner != ds.UID || target.Is(s.Hash()) })
	slices.SortFunc(past, func(a, b *revision.Stored) int { return cmp.Compare(b.Number, a.Number) })
	if len(past) > 0 {
		start.Former = slices.MaxFunc(past, func(a, b *revision.Stored) int { return cmp.Compare(serving[a.Hash()], serving[b.Hash()]) })
		// The latest revisions were given up if they work nowhere while another does. Their nodes are repaired first.
		for _, s := range past {
			if serving[s.Hash()] > 0 || survey.Counts.Available == 0 || (len(serving) == 0 && s != past[0]) {
				break
			}
			memory.AbandonedRevisions = append(memory.AbandonedRevisions, s.Hash())
		}
	}
	start.Policy = &v1alpha1.DaemonSetPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.PolicyResource.GroupVersion().String(), Kind: "DaemonSetPolicy"},
		ObjectMeta: metav1.ObjectMeta{Namespace: ds.Namespace, Name: ds.Name, UID: "roll", Generation: 1},
		Spec:       v1alpha1.DaemonSetPolicySpec{Rollout: rollout},
		Status:     v1alpha1.DaemonSetPolicyStatus{Mode: v1alpha1.ModeCompanion, Memory: memory},
	}
	start.finished = start.isFinished(survey, now)
	return start
}

// Finished reports whether there is nothing left to update, to wait for or to soak.
func (s Start) Finished() bool { return s.finished }

func (s Start) isFinished(survey plan.Survey, now time.Time) bool {
	if s.Outdated > 0 {
		return false
	}
	rules, memory := policy.Compile(s.Policy).Rollout, &s.Policy.Status.Memory
	soak := slices.MaxFunc(rules.Waves, func(a, b policy.Wave) int { return cmp.Compare(a.Soak, b.Soak) }).Soak
	if newest := memory.LastSlotTime; newest != nil && now.Before(newest.Add(soak)) {
		return false
	}
	underWay := sets.New(s.UnderWay()...)
	return !slices.ContainsFunc(survey.Nodes, func(node plan.Standing) bool {
		// A node that went down long after it was updated is no part of any roll.
		pod := node.Pod()
		diedLater := pod != nil && node.Node.Down() && !pod.Ready && pod.ReadySince.Sub(pod.Created) > rules.Deadline+soak
		return underWay.Has(node.Name) && !diedLater
	})
}

// UnderWay names the nodes that must have a working pod of the target before any other is touched.
func (s Start) UnderWay() (nodes []string) {
	for _, slot := range s.Policy.Status.Slots {
		nodes = append(nodes, slot.Node)
	}
	return nodes
}

// underWay reports whether a node has lost its old pod and has no available new one, and since when at the latest.
func underWay(node plan.Standing, now time.Time) (since time.Time, busy bool) {
	live := node.Live()
	switch {
	case len(node.Pods) == 0:
		return now, node.Verdict.Outcome == placement.Run && !node.Node.Down()
	case len(live) == 0:
		return now, node.Verdict.Outcome == placement.Run || node.Node.Down()
	default:
		return slices.MinFunc([]time.Time{live[0].Created, now}, time.Time.Compare), node.Updated && (!node.Available(live[0]) || !node.Node.Ready)
	}
}

// standIn is the DaemonSet's template with a mark, so that it differs and is placed alike.
func standIn(ds *cluster.DaemonSet) *appsv1.ControllerRevision {
	raw := maps.Clone(ds.Template.Raw)
	raw["metadata"] = map[string]any{"annotations": map[string]any{"rollcall.dev/stand-in": "true"}}
	labels := map[string]string{appsv1.ControllerRevisionHashLabelKey: standInHash}
	maps.Insert(labels, maps.All(ds.Template.Typed.Labels))
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ds.Namespace, Name: standInHash, UID: standInHash, Labels: labels, OwnerReferences: []metav1.OwnerReference{ds.OwnerReference()},
		},
		Data: runtime.RawExtension{Raw: revision.Data(&cluster.Template{Raw: raw})},
	}
}
