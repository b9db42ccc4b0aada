package plan_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// auditor is a rig that checks every action and every stored status against the cluster as it really is.
type auditor struct {
	*rig

	violation error
	rules     *policy.Rules
	// stored is the policy's status as the planner had it when it decided.
	stored v1alpha1.DaemonSetPolicyStatus
	// disturbed are the nodes on which a rollout has given up or doubled a working pod, and that are not yet well again.
	disturbed map[string]bool
	// used are the nodes that have been disturbed under the slot that they hold.
	used map[string]bool
	// granted maps each node to the revisions that it has been given a slot for or has run.
	granted map[string]map[string]bool
	// mostNodes is the fleet's greatest size, which bounds any percentage.
	mostNodes   int
	webhookLost time.Time
	// unkept is set from the deletion of a policy until the planner has stored what that knew.
	unkept bool
	// These are set once writes, or the webhook, have been made to fail.
	writesFailed, webhookFailed bool
	pastAudit                   historyAudit
}

// maxPodsOnNode is more than faults and terminating pods can account for.
const maxPodsOnNode = 12

func newAuditor() *auditor {
	a := &auditor{rig: newRig(), rules: &policy.Rules{}, disturbed: map[string]bool{}, used: map[string]bool{}, granted: map[string]map[string]bool{}}
	a.Acted, a.Stepped = a.checkAction, a.checkStep
	return a
}

func (a *auditor) failf(format string, args ...any) {
	if a.violation == nil {
		a.violation = fmt.Errorf("at %s: %s", a.Now.Sub(epoch), fmt.Sprintf(format, args...))
	}
}

func (a *auditor) do(line string) error {
	limits, generation := a.limits(), a.DaemonSet.Generation
	if !a.WebhookDown {
		a.webhookLost = a.Now
	}
	if words := strings.Fields(line); a.PodLag > 0 && (words[0] == "pod" || words[0] == "node") {
		// The planner cannot know yet what befalls this node.
		delete(a.disturbed, words[1])
	}
	if a.writes != "" {
		a.writesFailed = true
	}
	a.unkept = a.unkept || line == "policy none"
	a.pastAudit.mayLack = a.pastAudit.mayLack || line == "policy none" || line == "forget-history"
	a.webhookFailed = a.webhookFailed || a.WebhookDown
	err := a.rig.do(line)
	if a.rules, a.stored = (&policy.Rules{}), (v1alpha1.DaemonSetPolicyStatus{}); a.Policy != nil {
		a.rules, a.stored = policy.Compile(a.Policy), a.Policy.Status
	}
	if a.onlyDeletes() {
		a.rules.Eligibility = v1alpha1.Eligibility{}
	}
	if limits != a.limits() {
		clear(a.disturbed)
	} else if generation != a.DaemonSet.Generation {
		// Nodes that an earlier template left broken count under maxDown. One that has only just lost its pod still uses the budget.
		maps.DeleteFunc(a.disturbed, func(node string, _ bool) bool {
			return slices.ContainsFunc(a.podsOn(node), (*cluster.Pod).Live) || !a.Lagging()
		})
	}
	a.mostNodes = max(a.mostNodes, len(a.Nodes))
	a.checkIncremental()
	return errors.Join(err, a.violation)
}

// onlyDeletes reports whether the stock controller makes every pod.
func (a *auditor) onlyDeletes() bool { return !a.options.Mode.CreatesPods() && !a.Guard }

// unscreened reports whether the action under way is the stock controller's, and one that nothing of rollcall's could stop.
func (a *auditor) unscreened() bool { return a.Guard && a.StockActs && !a.Screens() }

// limits is what decides how many nodes may be updated at once, and which of them count.
type limits struct {
	daemonSet, policy types.UID
	policyGeneration  int64
	strategy          cluster.Strategy
	minReady          time.Duration
}

func (a *auditor) limits() limits {
	l := limits{daemonSet: a.DaemonSet.UID, strategy: a.DaemonSet.Strategy, minReady: a.DaemonSet.MinReady}
	if a.Policy != nil {
		l.policy, l.policyGeneration = a.Policy.UID, a.Policy.Generation
	}
	return l
}

// podsOn leaves out terminating orphans, which no DaemonSet adopts.
func (a *auditor) podsOn(node string) []*cluster.Pod {
	return slices.DeleteFunc(a.rig.podsOn(node), func(pod *cluster.Pod) bool { return pod.Terminating && pod.Owner == "" })
}

func (a *auditor) available(pod *cluster.Pod) bool {
	at, ok := pod.AvailableAt(a.DaemonSet.MinReady)
	return ok && !at.After(a.Now)
}

func (a *auditor) verdict(template *cluster.Template, node string) placement.Outcome {
	if a.Nodes[node] == nil {
		return placement.Remove
	}
	return placement.NewRules(&template.Typed.Spec, a.rules.Eligibility).Judge(a.Nodes[node]).Outcome
}

// budget returns the most that any part of the strategy or the policy allows.
func (a *auditor) budget() int {
	amounts := []*intstr.IntOrString{&a.DaemonSet.Strategy.Budget}
	if rollout := a.rules.Rollout; rollout != nil {
		if rollout.MaxUnavailable != nil {
			amounts[0] = rollout.MaxUnavailable
		}
		for _, wave := range rollout.Waves {
			if wave.MaxUnavailable != nil {
				amounts = append(amounts, wave.MaxUnavailable)
			}
		}
	}
	most := 1
	for _, amount := range amounts {
		most = max(most, cluster.Scale(*amount, a.mostNodes))
	}
	return most
}

func (a *auditor) checkAction(action work.Action) {
	pods := a.podsOn(action.Node)
	live := slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return !pod.Live() })
	surge, certain := a.DaemonSet.Strategy.Surge, !a.Lagging()
	if action.Cause == "" || action.Detail == "" {
		a.failf("%+v has no reason", action)
	}
	a.checkDrain(action)
	if len(pods) > maxPodsOnNode {
		// Refusing further pods ends the history soon.
		a.failf("%s has %d pods", action.Node, len(pods))
		a.writes = "refuse-creates"
	}
	if a.Guard && a.StockActs && (action.Op != work.Create || a.unscreened()) {
		a.checkStock(action)
		return
	}
	a.checkPulledFirst(action)
	updates := action.Cause == work.CauseRollout || action.Cause == work.CauseRollback
	switch action.Op {
	case work.Create:
		if a.verdict(action.Revision.Template, action.Node) != placement.Run {
			a.failf("created a pod on %s, which is not eligible", action.Node)
		}
		// A rollback that the stock controller has got ahead of creates its pod first.
		outrun := a.Guard && updates && len(live) == 1 && !live[0].Ready
		live = a.withoutStockSurge(live)
		if certain && (len(live) > 1 || (!surge && len(pods) > 0 && !outrun)) {
			a.failf("created a pod on %s, which has %d", action.Node, len(pods))
		}
		a.checkRevision(action)
		if certain && updates && len(live) == 1 && a.available(live[0]) && !live[0].CrashLooping(a.Now) {
			a.disturb(action.Node)
		}
	case work.Delete:
		working := slices.DeleteFunc(live, func(pod *cluster.Pod) bool { return !a.available(pod) || pod.CrashLooping(a.Now) })
		if len(working) != 1 || working[0].UID != action.Pod.UID || !a.available(action.Pod) || action.Revision == nil {
			return
		}
		switch replaceable := a.verdict(action.Revision.Template, action.Node) == placement.Run; {
		case len(pods) > 1:
		case !replaceable && a.Policy != nil:
			a.failf("deleted the working pod on %s, which can get no other", action.Node)
		case replaceable && surge && certain:
			a.failf("deleted the working pod on %s under surge", action.Node)
		case replaceable:
			a.disturb(action.Node)
		}
	default:
	}
}

// checkStock checks an action of the stock controller's that the guard and the webhook have let through. It must not cost a pod
// that has had the time to be marked.
func (a *auditor) checkStock(action work.Action) {
	if action.Op == work.Create {
		a.grant(action.Node, action.Revision.Hash)
	}
	if action.Op != work.Delete || !action.Pod.Live() || !policy.GuardProved(a.Policy) || a.Stopped || a.Lagging() {
		return
	}
	if pod := a.Pods[action.Pod.UID]; pod.Mark == cluster.Unmarked && a.Now.Sub(pod.Created) > time.Minute && !a.writesFailed {
		a.failf("the stock controller deleted the pod on %s", action.Node)
	}
}

func (a *auditor) disturb(node string) {
	a.recover()
	if i := slices.IndexFunc(a.stored.Slots, func(slot v1alpha1.Slot) bool { return slot.Node == node }); i >= 0 {
		// Replacing a slot's pod again is free, even if the budget has shrunk since.
		if a.used[node] && !a.disturbed[node] {
			return
		}
		a.used[node] = true
	}
	if a.disturbed[node] = true; len(a.disturbed) > a.budget() {
		a.failf("%v are being updated at once; the budget is %d", slices.Sorted(maps.Keys(a.disturbed)), a.budget())
	}
}

// recover forgets disturbed nodes that are well again, or that now have a trouble of their own.
func (a *auditor) recover() {
	maps.DeleteFunc(a.disturbed, func(name string, _ bool) bool {
		node, pods := a.Nodes[name], a.podsOn(name)
		live := slices.DeleteFunc(pods, func(pod *cluster.Pod) bool { return !pod.Live() })
		if len(live) == 2 && slices.ContainsFunc(live, a.runsStable) && policy.FailureOf(&a.stored.Memory, a.stored.TargetRevision) != nil {
			// The rollback is done with it, whatever the stock controller has added.
			live = a.withoutStockSurge(live)
		}
		// A watch that lags can show a pod as Ready for longer than it was.
		misleads := a.Lagging() && len(live) == 1 && a.running[live[0].UID].image == "flap"
		return node == nil || node.Leaving || !node.Ready || !a.canGetPod(name) || misleads ||
			(len(live) == 1 && a.available(live[0])) || (a.DaemonSet.Strategy.Surge && len(live) < 2)
	})
}

// withoutStockSurge leaves out the one pod that nothing keeps the stock controller from adding once the webhook has failed.
func (a *auditor) withoutStockSurge(live []*cluster.Pod) []*cluster.Pod {
	if !a.Guard || !a.DaemonSet.Strategy.Surge || !a.webhookFailed || len(live) < 2 {
		return live
	}
	if i := slices.IndexFunc(live, a.Planner.History().Template().Runs); i >= 0 {
		return slices.Delete(live, i, i+1)
	}
	return live
}

func (a *auditor) runsStable(pod *cluster.Pod) bool {
	return pod.Hash() == a.stored.StableRevision && a.available(pod)
}

// canGetPod reports whether the template admits a node and, once the template has failed, whether stable does too.
func (a *auditor) canGetPod(node string) bool {
	stable := a.templates[cluster.TemplateHash(a.stored.StableRevision)]
	failed := stable != nil && policy.FailureOf(&a.stored.Memory, a.stored.TargetRevision) != nil
	return a.verdict(a.DaemonSet.Template, node) == placement.Run && (!failed || a.verdict(stable, node) == placement.Run)
}

// checkRevision holds a creation to the rules of a paced rollout.
func (a *auditor) checkRevision(action work.Action) {
	hash, node, status := action.Revision.Hash, action.Node, &a.stored
	defer a.grant(node, hash)
	if a.rules.Rollout == nil || status.StableRevision == "" || hash == status.StableRevision || hash == policy.Previous(&status.Memory) {
		return
	}
	onlyTarget := a.verdict(a.templates[cluster.TemplateHash(status.StableRevision)], node) != placement.Run
	if a.unscreened() || (a.onlyDeletes() && (onlyTarget || a.WebhookDown || a.options.Mode != policy.Companion)) {
		return
	}
	if policy.FailureOf(&status.Memory, hash) != nil {
		a.failf("tried failed revision %s again on %s", hash, node)
	}
	if !a.granted[node][hash] && !a.joinsWithTarget(node) && (!onlyTarget || status.Progress == nil || !policy.StagedOf(status.Staging).Covers(a.Nodes[node], true) && !status.Progress.AdmitsNewNodes) {
		a.failf("%s got %s, though the rollout has not reached it", node, hash)
	}
}

// joinsWithTarget reports whether newNodes: Target lets a node have the target with no slot.
func (a *auditor) joinsWithTarget(name string) bool {
	status, progress, node := &a.stored, a.stored.Progress, a.Nodes[name]
	if !a.rules.Rollout.TargetForNew || progress == nil || !progress.Proven || !progress.AdmitsNewNodes || status.Paused {
		return false
	}
	return progress.TargetForNewSince != nil && !node.Created.Before(progress.TargetForNewSince.Time) && !a.hasWorkingPod(name)
}

func (a *auditor) grant(node, hash string) {
	if a.granted[node] == nil {
		a.granted[node] = map[string]bool{}
	}
	a.granted[node][hash] = true
}

func (a *auditor) checkStep(decision plan.Decision) {
	a.unkept = false
	a.recover()
	// Only the canary of a first install can show that there is no guard.
	if triesGuard := a.stored.Guarded && a.stored.StableRevision == "" && len(a.Pods) <= 1; a.onlyDeletes() && !triesGuard {
		a.checkCompanion(decision)
	}
	if decision.PolicyStatus == nil {
		return
	}
	before, after := &a.stored, decision.PolicyStatus
	a.checkHistory(before, after)
	if after.Phase == "" || after.Reason == "" || strings.Contains(after.Reason, "its nodes") {
		a.failf("the status has no phase, or its reason names no node: %s: %s", after.Phase, after.Reason)
	}
	if len(after.Slots) > max(a.budget(), len(before.Slots)) {
		a.failf("%d slots are in use; the budget is %d", len(after.Slots), a.budget())
	}
	for _, slot := range after.Slots {
		held := slices.ContainsFunc(before.Slots, func(s v1alpha1.Slot) bool { return s.Node == slot.Node && s.Revision == slot.Revision })
		if a.grant(slot.Node, slot.Revision); !held && slot.Revision != after.StableRevision && after.StableRevision != "" {
			a.checkGrant(slot, after)
		}
	}
	for _, slot := range before.Slots {
		if !slices.ContainsFunc(after.Slots, func(s v1alpha1.Slot) bool { return s.Node == slot.Node }) {
			if rollout := a.rules.Rollout; rollout != nil && cluster.ScaleDown(rollout.MaxFailedNodes, a.mostNodes) > 0 {
				// The node may be one that maxFailedNodes lets fail, and then counts towards maxDown.
				delete(a.disturbed, slot.Node)
			}
			if delete(a.used, slot.Node); after.StableTrial == v1alpha1.TrialFailed && slot.Revision == after.StableRevision {
				// Not even stable starts there, so the trouble is the node's own.
				delete(a.disturbed, slot.Node)
			}
		}
	}
	if after.Progress != nil {
		for node := range policy.Names(after.Progress.Stranded) {
			if a.grant(node, after.TargetRevision); before.Progress != nil && !policy.Names(before.Progress.Stranded).Has(node) && a.hasWorkingPod(node) {
				a.failf("%s gets the target ahead of its wave, though its pod works", node)
			}
		}
	}
	a.stored = *after
}

func (a *auditor) checkCompanion(decision plan.Decision) {
	if decision.Status != nil || len(decision.Prerequisites) > 0 {
		a.failf("a companion wrote the DaemonSet's status or history")
	}
	for _, action := range decision.Actions {
		if node := a.Nodes[action.Node]; action.Op == work.Delete && action.Cause == work.CauseRollback && action.Pod.Bound && node != nil && node.Down() &&
			a.stored.Progress != nil && policy.Names(a.stored.Progress.Withdrawn).Has(action.Node) {
			// The node loses nothing, and the pod stays terminating until it is back.
			continue
		}
		holdsSlot := slices.ContainsFunc(a.stored.Slots, func(s v1alpha1.Slot) bool { return s.Node == action.Node })
		if action.Cause != work.CauseHelper && ((action.Op != work.Delete && !action.Op.ActsOnNode()) || !holdsSlot) {
			a.failf("a companion did %s on %s, where it may only delete for a slot", action.Op, action.Node)
		}
		if action.Cause == work.CauseRollback && action.Revision.Generation == "" && (a.options.Mode != policy.Companion || (a.WebhookDown && a.Now.Sub(a.webhookLost) > 15*time.Second)) {
			a.failf("deleted the pod on %s, which cannot come back as stable", action.Node)
		}
	}
}

// checkGrant holds a new slot for the target to what the policy allows.
func (a *auditor) checkGrant(slot v1alpha1.Slot, status *v1alpha1.DaemonSetPolicyStatus) {
	rollout := a.rules.Rollout
	at, started := rollout.Waves.At(status.Progress)
	if !started {
		a.failf("%s got a slot before the first wave", slot.Node)
		return
	}
	open, _ := rollout.Windows.Open(a.Now)
	switch wave := rollout.Waves.Of(a.Nodes[slot.Node], policy.Chosen(status.Progress)[slot.Node]); {
	case wave.Compare(at) > 0 && (!status.Progress.Proven || a.hasWorkingPod(slot.Node)):
		a.failf("%s of wave %v got a slot during wave %v", slot.Node, wave, at)
	case status.Paused || !open || a.rules.Problem != nil:
		a.failf("%s got a slot while the rollout must stand still", slot.Node)
	case policy.FailureOf(&status.Memory, slot.Revision) != nil:
		a.failf("%s got a slot for failed revision %s", slot.Node, slot.Revision)
	}
}

// hasWorkingPod reports whether a node certainly has a pod that is Ready, and not just between two crashes.
func (a *auditor) hasWorkingPod(node string) bool {
	return !a.Lagging() && slices.ContainsFunc(a.podsOn(node), func(pod *cluster.Pod) bool { return pod.Live() && pod.Ready && !pod.CrashLooping(a.Now) })
}

// checkIncremental checks what the planner keeps up to date event by event: assessing every node again must change none
// of it, and neither must reading it. What does not depend on having watched must equal a new planner's.
func (a *auditor) checkIncremental() {
	if a.Lagging() {
		return
	}
	a.Planner.Refresh(a.Now)
	kept, survey := stateOf(a.Planner), a.Planner.Survey()
	a.Planner.Reassess(a.Now)
	if again := stateOf(a.Planner); kept != again {
		a.failf("a survey and a new assessment changed the planner (-kept +assessed):\n%s", cmp.Diff(kept, again))
	}
	fresh := a.NewPlanner()
	fresh.Refresh(a.Now)
	// A new planner has yet to try the guard.
	if want, got := summarize(fresh.Survey()), summarize(survey); got != want && !a.unkept && fresh.Survey().Rules.Mode == survey.Rules.Mode {
		a.failf("the planner differs from a new one (-new +kept):\n%s", cmp.Diff(want, got))
	}
	for line := range strings.SplitSeq(kept, "\n") {
		place, node, ok := strings.Cut(line, ".items.")
		// A slot outlasts its node until a decision has taken it out of the status.
		slotted := strings.HasSuffix(place, ".slots.classes") && slices.ContainsFunc(a.stored.Slots, func(s v1alpha1.Slot) bool { return s.Node == node })
		if ok && !slotted && !strings.Contains(node, ".") && a.Nodes[node] == nil && len(a.podsOn(node)) == 0 {
			a.failf("the planner still has %s", line)
		}
	}
}

func summarize(survey plan.Survey) string {
	summary := fmt.Sprint(survey.Counts, survey.OutdatedHashes)
	if survey.Stable != nil {
		summary += survey.Stable.Hash
	}
	for _, node := range survey.Nodes {
		summary += fmt.Sprintln(node.Name, node.State, node.Updated, node.Verdict, len(node.Pods))
	}
	return summary
}

// checkStatus compares the stored status with a plain count.
func (a *auditor) checkStatus() {
	want := appsv1.DaemonSetStatus{ObservedGeneration: a.DaemonSet.Generation}
	current := a.Survey().History.Current.Hash
	count := func(n *int32, counts bool) {
		if counts {
			*n++
		}
	}
	for name := range a.Nodes {
		pods := a.podsOn(name)
		desired := a.verdict(a.DaemonSet.Template, name) == placement.Run
		if a.Guard {
			// The stock controller writes the status, and knows nothing of spec.eligibility.
			desired = placement.NewRules(&a.DaemonSet.Template.Typed.Spec, v1alpha1.Eligibility{}).Judge(a.Nodes[name]).Outcome == placement.Run
		}
		count(&want.DesiredNumberScheduled, desired)
		count(&want.NumberMisscheduled, !desired && len(pods) > 0)
		if desired && len(pods) > 0 {
			want.CurrentNumberScheduled++
			count(&want.NumberReady, pods[0].Ready)
			count(&want.NumberAvailable, a.available(pods[0]))
			// The stock controller knows only templates, and so does one with no policy to follow.
			byTemplate := a.options.Mode.BesideStock() || !a.Planner.History().Kept.Config.Paced
			count(&want.UpdatedNumberScheduled, pods[0].Hash() == current || (byTemplate && pods[0].TemplateHash() == cluster.TemplateHash(current)))
		}
	}
	want.NumberUnavailable = want.DesiredNumberScheduled - want.NumberAvailable
	if diff := cmp.Diff(want, a.DaemonSet.Status); diff != "" {
		a.failf("the status is wrong (-want +got):\n%s", diff)
	}
}
