package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

func (b *builder) count() {
	r, c := b.report, b.survey.Counts
	r.Desired, r.Current, r.Ready, r.Available, r.Updated, r.Misscheduled = c.Desired, c.Current, c.Ready, c.Available, c.Updated, c.Misscheduled
	if s := b.ds.Status; b.podsUnseen {
		r.Current, r.Ready, r.Available = int(s.CurrentNumberScheduled), int(s.NumberReady), int(s.NumberAvailable)
		r.Updated, r.Misscheduled = int(s.UpdatedNumberScheduled), int(s.NumberMisscheduled)
	}
	if b.nodesUnseen() {
		r.Desired = int(b.ds.Status.DesiredNumberScheduled)
	}
	r.States = map[fleet.State]int{}
	r.NeedsAllPods = b.paced() && b.survey.Rules.Rollout.WaitForDrain
	for i := range r.Nodes {
		node := &r.Nodes[i]
		r.States[node.State]++
		if fault := node.Fault(); (fault != nil && fault.Code != NodeNotReady) || node.Has(CreationRefused) {
			r.NeedsAllPods = true
		}
	}
}

// tally sorts the nodes by what they mean for a rollout.
type tally struct {
	// faults are the nodes' names by the brief of their first fault.
	faults map[string][]string
	// progressing nodes will be updated and available without help.
	progressing []string
	// covered nodes are desired, or keep the pod that they have. The policy's maxDown is a share of these.
	covered int
	// behind are desired nodes that are not both updated and available, and that the rollout has not passed over.
	behind int
	// excused are those of them that are updated and have a fault, and were failing before the rollout reached them.
	excused int
	// awaitingSlot nodes wait for the budget, and awaitingDelete ones for a person to delete their pod.
	awaitingSlot, awaitingDelete int
	// removing nodes have a pod that is due to be removed.
	removing int
	// blocked is set when a fault keeps a pod from being available, and so can hold up a rollout.
	blocked bool
	// newPodStuck is set when a fault keeps the template from a node that runs an older revision.
	newPodStuck bool
}

func (b *builder) tallyNodes() tally {
	c := tally{faults: map[string][]string{}}
	for i := range b.report.Nodes {
		node, s := &b.report.Nodes[i], &b.survey.Nodes[i]
		switch fault := node.Fault(); {
		case fault != nil:
			c.faults[fault.brief] = append(c.faults[fault.brief], node.Name)
			c.blocked = c.blocked || !fault.spares()
			if b.next[node.Name] != "" && fault.Code != CreationRefused && !s.Node.Down() {
				// The faulty pod is about to be replaced by another revision.
				c.progressing = append(c.progressing, node.Name)
			}
			c.newPodStuck = c.newPodStuck || (node.State == fleet.Available && !node.Updated && !fault.spares())
		case s.Verdict.Outcome == placement.Remove && node.Has(DeletionDue) && !s.Node.Down():
			c.removing++
		case !node.Desired:
		case node.State == fleet.Starting, node.State == fleet.Terminating, node.State == fleet.Missing, len(s.Pods) > 1, b.next[node.Name] != "":
			c.progressing = append(c.progressing, node.Name)
		}
		if node.Desired || (s.Verdict.Outcome == placement.Hold && len(s.Pods) > 0) {
			c.covered++
		}
		if node.Desired && !b.passedOver(node, s.Node) && (!node.Updated || node.State != fleet.Available) {
			if c.behind++; node.Updated && node.Fault() != nil && b.excused.Has(node.Name) {
				c.excused++
			}
		}
		if node.Has(Code(work.WaitForSlot)) {
			c.awaitingSlot++
		}
		if node.Has(Code(work.WaitOnDelete)) {
			c.awaitingDelete++
		}
	}
	return c
}

// passedOver reports whether a paced rollout can end without a node.
func (b *builder) passedOver(node *Node, object *cluster.Node) bool {
	return b.paced() && (node.Has(Code(work.WaitDeferred)) || object.Down() || (b.ended() && node.State == fleet.Unschedulable))
}

// ended reports whether the policy says that its rollout is over.
func (b *builder) ended() bool {
	p := b.report.Policy
	return p != nil && p.Current && p.Phase == v1alpha1.PhaseStable
}

// toleratesFailing reports whether a rollout has ended with the excused nodes failing. Their count is checked here too, since the
// policy's status may be older than the pods.
func (b *builder) toleratesFailing(c tally) bool {
	return b.ended() && b.report.Available >= c.excused && !policy.IsFailing(c.excused, c.covered, b.survey.Rules.Rollout.MaxDown)
}

// briefNames is the room for names in a one-line reason.
const briefNames = 40

// describeFaults gives the commonest faults with their nodes.
func (c tally) describeFaults() string {
	briefs := slices.SortedFunc(maps.Keys(c.faults), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(c.faults[b]), len(c.faults[a])), cmp.Compare(a, b))
	})
	const most = 3
	var parts []string
	for _, brief := range briefs[:min(most, len(briefs))] {
		parts = append(parts, brief+" on "+text.Names(c.faults[brief], briefNames/len(briefs)))
	}
	if len(briefs) > most {
		parts = append(parts, text.Count(len(briefs)-most, "other cause"))
	}
	return strings.Join(parts, "; ")
}

// summarize sets the phase, its reason, and whether the DaemonSet is done and healthy.
func (b *builder) summarize() {
	r, c := b.report, b.tallyNodes()
	rolledOut := r.Updated >= r.Desired && r.Available >= r.Desired
	if b.paced() && !b.podsUnseen {
		rolledOut = c.behind == 0 || (c.behind == c.excused && b.toleratesFailing(c))
	}
	r.Phase, r.Reason = b.phaseByPods(c, rolledOut)
	r.Done = rolledOut && c.removing == 0 && b.observed() && !b.ds.Terminating
	b.applyControllerStatus(len(c.faults) > 0)
	if r.Done && r.Failed() {
		r.Phase, r.Done = Degraded, false
	}
	p := r.Policy
	policyNeedsHelp := p != nil && p.Current && (p.stalled || p.Failure != nil || p.HeldRemovals > 0 ||
		p.Code == v1alpha1.ReasonPodsFailing || p.Code == v1alpha1.ReasonUnproven || p.Code == v1alpha1.ReasonSoakInterrupted)
	r.Healthy = len(c.faults) == 0 && !r.Failed() && !policyNeedsHelp && !b.heldBack()
	r.completeReason(c.describeFaults())
}

// applyControllerStatus overrides what the pods suggest with what the policy reports, or with the lack of any report.
func (b *builder) applyControllerStatus(faulty bool) {
	switch r, p := b.report, b.report.Policy; {
	case b.ds.Terminating:
		r.Phase, r.Reason = Deleting, ""
	case p != nil && p.Current && p.Code == v1alpha1.ReasonPodsFailing:
		// The faults say more than the policy does.
		if r.Phase, r.Reason, r.Done = Degraded, "", false; !faulty {
			r.Reason = p.Reason
		}
	case p != nil && p.Current && p.Phase != v1alpha1.PhaseStable && (p.Paced || p.Phase != v1alpha1.PhaseProgressing):
		r.Phase, r.Reason, r.Done = p.Phase, p.Reason, false
	case p != nil && p.Observed && !p.Current:
		r.Phase, r.Reason, r.Done = Pending, "", false
	case b.heldBack():
		r.Phase, r.Reason, r.Done = b.survey.Rules.HeldBack.Phase(), "", false
	case (p != nil && !p.Observed) || !b.observed():
		r.Done = false
		if r.Phase == v1alpha1.PhaseStable || (!b.observed() && !faulty) {
			r.Phase, r.Reason = Pending, ""
		}
	}
}

// completeReason adds the faults and the warnings to the reason of the phase.
func (r *Report) completeReason(faults string) {
	if r.Policy == nil || r.Reason != r.Policy.Reason {
		r.Awaits = r.Reason
	}
	if d := r.Diagnosis; d != nil && d.Verdict == BadRelease && faults != "" {
		faults = "bad release: " + faults
	}
	parts := []string{r.Reason}
	if !r.GaveUp() {
		parts = append(parts, faults)
	}
	for _, warning := range r.Warnings {
		parts = append(parts, warning.brief)
	}
	r.Reason = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// phaseByPods judges by the nodes alone. The reason leaves the faults out.
func (b *builder) phaseByPods(c tally, rolledOut bool) (v1alpha1.Phase, string) {
	r := b.report
	switch {
	case b.podsUnseen && !rolledOut && b.ds.Strategy.OnDelete && r.Available >= r.Desired:
		return v1alpha1.PhaseWaiting, "by the DaemonSet's own counts"
	case b.podsUnseen && !rolledOut:
		return v1alpha1.PhaseProgressing, "by the DaemonSet's own counts"
	case b.podsUnseen:
	case c.removing > 0:
		return v1alpha1.PhaseProgressing, "removing the pod from " + text.Count(c.removing, "node")
	case len(c.progressing) > 0 && !rolledOut && (!c.blocked || len(r.OldRevisions) > 0):
		return v1alpha1.PhaseProgressing, "waiting for " + text.Names(c.progressing, briefNames)
	case c.blocked && (c.awaitingSlot > 0 || c.newPodStuck) && !rolledOut && (r.Policy == nil || r.Policy.Phase != v1alpha1.PhaseStable):
		return Stalled, ""
	case len(c.faults) == 0 && c.awaitingDelete > 0:
		return v1alpha1.PhaseWaiting, "OnDelete: " + text.Count(c.awaitingDelete, "outdated pod") + " to delete"
	case !c.blocked && !rolledOut:
		return v1alpha1.PhaseProgressing, ""
	}
	if len(c.faults) > 0 {
		return Degraded, ""
	}
	return v1alpha1.PhaseStable, ""
}
