package roll

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/slot"
)

// Start is where a roll begins. A roll stores nothing, so what an earlier one had done is read from the pods.
type Start struct {
	// Policy has the roll's rules, and the status that an uninterrupted roll would have by now. It is never stored.
	Policy *v1alpha1.DaemonSetPolicy
	Rules  *policy.Effective
	// Former is the revision to undo to; nil if none is stored.
	Former *revision.Stored
	// FormerServes is set if pods of Former are available, so that a return to it needs no soak.
	FormerServes bool
	// Outdated counts the nodes that may keep a pod, and have one of another revision.
	Outdated int
	// Finished is set if there is nothing left to update, to wait for or to soak.
	Finished bool
}

// NewStart works out the start from a survey. Nodes in excused fail no gate.
func NewStart(ds *cluster.DaemonSet, survey plan.Survey, rollout *v1alpha1.Rollout, excused []string, now time.Time) Start {
	target := survey.History.Current
	start := Start{Policy: &v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Rollout: rollout}}}
	memory := &start.Policy.Status.Memory
	memory.DaemonSetUID, memory.TargetRevision, memory.Excused = ds.UID, target.Hash, v1alpha1.NewNameSet(excused...)
	// With no progress, the planner would count a failed pod of the target as left from an earlier attempt, and replace it
	// without failing a gate.
	memory.Progress = &v1alpha1.Progress{}
	for _, node := range survey.Nodes {
		if node.Verdict.Outcome == placement.Remove || node.Node.Leaving {
			continue
		}
		if underWay, ok := slot.Infer(node.Entry, target, now); ok && !slices.Contains(excused, node.Name) {
			memory.Slots = append(memory.Slots, underWay)
		}
		switch pod, last := node.Pod(), memory.LastSlotTime; {
		case pod == nil:
		case !node.Updated:
			start.Outdated++
		case (last == nil || pod.Created.After(last.Time)) && !pod.Created.After(now):
			memory.LastSlotTime = &metav1.MicroTime{Time: pod.Created}
		}
	}

	earlier, serving := survey.History.Earlier(), survey.OutdatedHashes
	start.Former = survey.History.MostRun(serving)
	if start.FormerServes = start.Former != nil; !start.FormerServes && len(earlier) > 0 {
		start.Former = earlier[0]
	}
	// A recent revision counts as abandoned if it has no available pod while another has. Its nodes are updated first.
	for i, s := range earlier {
		if slices.Contains(serving, s.Hash()) || survey.Counts.Available == 0 || (len(serving) == 0 && i > 0) {
			break
		}
		memory.AbandonedRevisions = append(memory.AbandonedRevisions, s.Hash())
	}
	start.Rules = policy.Resolve(ds, start.Policy, policy.Terminal)
	start.Finished = start.isFinished(survey, now)
	return start
}

func (s Start) isFinished(survey plan.Survey, now time.Time) bool {
	if s.Outdated > 0 || !s.Rules.Paced() {
		return false
	}
	rules := s.Rules.Rollout
	soak := slices.MaxFunc(rules.Waves, func(a, b policy.Wave) int { return cmp.Compare(a.Soak, b.Soak) }).Soak
	if newest := s.Policy.Status.LastSlotTime; newest != nil && now.Before(newest.Add(soak)) {
		return false
	}
	if !firstWaveHasSoaked(&rules.Waves[0], survey, now) {
		return false
	}
	underWay, excused := sets.New(s.UnderWay()...), policy.Names(s.Policy.Status.Excused)
	return !slices.ContainsFunc(survey.Nodes, func(node plan.NodeStatus) bool {
		// A node that went down long after it was updated does not keep the roll unfinished.
		pod := node.Pod()
		diedLater := pod != nil && node.Node.Down() && !pod.Ready && pod.ReadySince.Sub(pod.Created) > rules.Deadline+soak
		betweenCrashes := node.Healthy(pod) && pod.CrashLooping(now) && !excused.Has(node.Name)
		return (underWay.Has(node.Name) && !diedLater) || betweenCrashes
	})
}

// firstWaveHasSoaked reports whether, in a fleet that is all updated, as many pods as the first wave takes have run through its
// soak. Nothing records which nodes those were.
func firstWaveHasSoaked(first *policy.Wave, survey plan.Survey, now time.Time) bool {
	needed, soaked := 0, 0
	for _, node := range survey.Nodes {
		if pod := node.Pod(); node.Healthy(pod) && first.Matches(node.Node) {
			needed++
			if first.FirstSoak == 0 || !pod.SteadySince().Add(first.FirstSoak).After(now) {
				soaked++
			}
		}
	}
	switch {
	case first.Count != nil:
		needed = min(needed, cluster.Scale(*first.Count, needed))
	case first.EachValueOf != "":
		needed = min(needed, 1)
	}
	return soaked >= needed
}

// UnderWay names the nodes that must have a working pod of the target before any other is touched.
func (s Start) UnderWay() (nodes []string) {
	for _, held := range s.Policy.Status.Slots {
		nodes = append(nodes, held.Node)
	}
	return nodes
}
