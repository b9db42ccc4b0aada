package rollout

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// This file has the goals and sets of the nodes that get their first pod in batches. Package staging chooses the batches.

// loadStaging unpacks a stored account if it differs from the one before, and returns the nodes that this concerns.
func (m *Memory) loadStaging(before *v1alpha1.Staging) []string {
	was, is := ptr.Deref(before, v1alpha1.Staging{}), ptr.Deref(m.Staging, v1alpha1.Staging{})
	if policy.SameNames(was.Admitted, is.Admitted) && policy.SameNames(was.Exempt, is.Exempt) {
		return nil
	}
	old := m.Staged
	m.Staged = policy.StagedOf(m.Staging)
	return old.Admitted.SymmetricDifference(m.Staged.Admitted).Union(old.Exempt.SymmetricDifference(m.Staged.Exempt)).UnsortedList()
}

// installGoal returns a node's goal in a first install, which has nothing to go back to but having no pod.
func (t *Tracker) installGoal(e *fleet.Entry) view.Goal {
	rollout := &t.ds.Rollout
	goal := view.Goal{Revision: rollout.Target, Verdict: e.Verdict, OnStable: placement.Remove, KeepsPod: e.Verdict.Outcome != placement.Remove, Staged: true}
	switch {
	case !goal.KeepsPod || t.installs(e):
	case rollout.State == view.RollingBack && slices.ContainsFunc(e.Live(), t.isOfFailedTemplate):
		if earlier := t.workingRevision(e); earlier != nil && !t.ds.Unscreened {
			// Under surge the node still has the pod that the failed one was to replace. Without the webhook, the stock controller
			// would create the failed one again, so both stay as in any removal.
			goal.Revision, goal.Verdict = earlier, placement.Withheld(placement.Hold)
		} else {
			goal.Verdict, goal.KeepsPod = placement.Withheld(placement.Remove), false
		}
	default:
		if e.Verdict.Outcome == placement.Run {
			goal.Verdict = placement.Withheld(placement.Hold)
		}
		if rollout.State == view.Advancing {
			goal.Revision = nil
		}
	}
	return goal
}

// isOfFailedTemplate reports, in a rollback, whether a pod's template has failed. One that was only superseded may well work.
func (t *Tracker) isOfFailedTemplate(pod *cluster.Pod) bool {
	return t.ds.Rollout.Target.Runs(pod) || policy.FailureOf(&t.stored.Memory, pod.Hash()) != nil
}

// workingRevision returns, in a rollback, the revision of a node's Ready pod whose template has not failed; nil if it has none.
func (t *Tracker) workingRevision(e *fleet.Entry) *revision.Revision {
	for _, pod := range e.Live() {
		if pod.Ready && !t.isOfFailedTemplate(pod) {
			return t.ds.History.Find(pod.Hash())
		}
	}
	return nil
}

// installs reports whether a first install gives a node the target.
func (t *Tracker) installs(e *fleet.Entry) bool {
	if t.ds.Rollout.State != view.Advancing {
		return t.stored.Staged.Exempts(e.Node)
	}
	if held, ok := t.slots.Held(e); ok {
		return t.ds.Rollout.Target.Is(held.Revision)
	}
	// A Ready pod of an earlier template is given up only for a slot.
	return t.ranTarget(e) || (t.stored.Staged.Covers(e.Node, true) && !slices.ContainsFunc(e.Live(), func(pod *cluster.Pod) bool { return pod.Ready }))
}

// installPodName returns the name of a node's pod in a first install; empty if any will do.
func (t *Tracker) installPodName(e *fleet.Entry) string {
	if rollout := &t.ds.Rollout; rollout.Installing() && len(e.Pods) == 0 {
		return policy.InstallPodName(t.ds.DaemonSet, e.Node, rollout.Target.Hash, rollout.SpentPods)
	}
	return ""
}

// admitsAdded reports whether a node that only the target admits gets its pod.
func (t *Tracker) admitsAdded(e *fleet.Entry) bool {
	if t.ds.Rules.Rollout.Staged {
		return t.stored.Staged.Covers(e.Node, true) || (t.admitsNewNodes && t.runsTarget(e))
	}
	// The stock controller covers every node that the template admits, at once.
	return t.admitsNewNodes || t.ds.SourceOf(t.ds.Rollout.Target) == view.FromStock
}

// isStaged reports whether a node's pod of the target is its first, outside a first install or on its probation.
func (t *Tracker) isStaged(e *fleet.Entry, goal *view.Goal) bool {
	rollout, staged := &t.ds.Rollout, t.stored.Staged
	switch listed := staged.Admitted.Has(e.Name) || staged.Exempt.Has(e.Name); {
	case !rollout.ProbationStart.IsZero():
		return listed
	case rollout.State != view.Advancing || !t.ds.Rules.Rollout.Staged || goal.Revision != rollout.Target:
		return false
	default:
		return listed || (!t.HoldsSlot(e) && t.onlyTargetAdmits(e, goal.OnStable))
	}
}

// awaitsDaemons reports whether a node was not well when it got its first pod, and is not Ready. No gate judges it.
func (t *Tracker) awaitsDaemons(n *Node) bool {
	return n.Goal.Staged && !n.Entry.Node.Ready && t.stored.Staged.Exempts(n.Entry.Node)
}

// fileStaged files a node that has been admitted or is exempt, and holds no slot. A pod of an earlier attempt is not Ready here,
// and so is replaced at once.
func (t *Tracker) fileStaged(n *Node, earlier gate.Record, excused bool) (due work.List) {
	live := n.Live()
	outdated := len(live) > 0 && n.WantedPod() == nil
	if t.awaitsDaemons(n) || (outdated && (n.Entry.Node.Down() || !n.CanCreate())) {
		n.sets |= Deferred
	} else {
		due = n.fileReached(t.gates.Node, earlier, excused)
	}
	if outdated && len(live) == 1 && n.CanCreate() && !n.Entry.Node.Down() && !n.WouldComeBack(live[0]) {
		due.Actions = append(due.Actions, n.DeleteOutdated(live[0]).UnlessReadyByNow())
	}
	return due
}

// noteTrial notes how a node fares with its first pod, and returns when time alone will change that.
func (t *Tracker) noteTrial(n *Node, holdsSlot bool) time.Time {
	rollout, staged, pod := &t.ds.Rollout, t.stored.Staged, n.WantedPod()
	if (pod != nil || holdsSlot) && !staged.Admitted.Has(n.Name) && !staged.Exempt.Has(n.Name) {
		n.sets |= Unlisted
	}
	broken, wake := n.targetFails(holdsSlot)
	passedOver := false
	switch {
	case n.In(UpdatedAvailable) && !broken:
		n.sets |= TrialWorks
	case staged.Exempts(n.Entry.Node) && !holdsSlot:
		passedOver = true
	case n.In(ShutDown) || (n.In(Deferred) && !n.In(Down)):
	case !broken:
		n.sets |= TrialStarts
	case pod.Unschedulable():
		n.sets, passedOver = n.sets|TrialLacksRoom, true
	default:
		// Until the target has worked somewhere, a first install waits for this node.
		n.sets, passedOver = n.sets|TrialFails, rollout.Proven || !rollout.Installing()
		wake = cmp.Or(n.noteUnready(pod), wake)
	}
	if passedOver && n.In(UnavailableAfterUpdate) {
		n.sets = n.sets&^(UnavailableAfterUpdate|DownAfterUpdate) | Deferred
	}
	return wake
}

// PodOnTrial returns the pod that shows how a node fares with the target: that revision's, even if it has ended or has surged beside
// an earlier one. Without one, it is the node's Pod.
func (n *Node) PodOnTrial() *cluster.Pod {
	if i := slices.IndexFunc(n.Pods, func(pod *cluster.Pod) bool { return !pod.Terminating && n.Wants(pod) }); i >= 0 {
		return cmp.Or(n.WantedPod(), n.Pods[i])
	}
	return n.Pod()
}

// targetFails reports whether it is the target's pod that fails on a node, and returns when time alone will change that.
func (n *Node) targetFails(holdsSlot bool) (fails bool, wake time.Time) {
	switch first, wanted := n.Pod(), n.WantedPod(); {
	case first == nil:
		// One refusal may only mean that the stock controller was first.
		return n.In(Broken) && !holdsSlot && n.Writes.CreateRefusals > 1, wake
	case n.In(Broken) && n.Healthy(wanted):
		// It has crashed lately. A soak without that is proof enough, however short.
		if end := wanted.SteadySince().Add(n.DaemonSet.Rollout.ProofTime); end.After(n.DaemonSet.Now) {
			return true, end
		}
		return false, wake
	case wanted == nil && n.PodOnTrial() != first:
		// It has surged beside an earlier pod, and has ended.
		return true, wake
	case wanted == nil || wanted == first:
		return n.In(Broken) && n.Wants(first) && !first.Terminating, wake
	case wanted.Ready:
		return false, wake
	case n.Troubled(wanted):
		return true, wake
	default:
		// It has surged beside an earlier pod, which is the one that Broken is about.
		if end := wanted.Created.Add(n.DaemonSet.Rules.Rollout.Deadline); end.After(n.DaemonSet.Now) {
			return false, end
		}
		return true, wake
	}
}

// noteUnready notes whether a pod, which may be nil, has long been running without becoming Ready. It returns when it will have.
func (n *Node) noteUnready(pod *cluster.Pod) (wake time.Time) {
	if pod == nil || pod.Restarts > 0 || pod.Trouble == nil || pod.Trouble.Kind != cluster.ProbeFailing {
		return wake
	}
	// A pod that is about to crash is unready too.
	const least, most = 5 * time.Second, 30 * time.Second
	from := slices.MaxFunc([]time.Time{pod.Created, pod.Trouble.From}, time.Time.Compare)
	if at := from.Add(min(max(n.DaemonSet.Rollout.ProofTime/4, least), most)); at.After(n.DaemonSet.Now) {
		return at
	}
	n.sets |= TrialUnready
	return wake
}

// batchWait returns the wait of a node that is to get its first pod in a later batch.
func (t *Tracker) batchWait(phase v1alpha1.Phase, held *work.Wait) *work.Wait {
	switch {
	case !t.ds.Rollout.Installing() && !t.admitsNewNodes:
		return &work.Wait{Code: work.WaitForWave, Message: "only the new revision admits the node, so it waits for the first wave to pass"}
	case phase == v1alpha1.PhasePaused || phase == v1alpha1.PhaseWaiting:
		return held
	default:
		return &work.Wait{Code: work.WaitForWave, Message: "nodes get their first pod in batches, and this one's is yet to come"}
	}
}
