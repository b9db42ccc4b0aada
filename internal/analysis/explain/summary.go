package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

func (q *inquiry) count() {
	r, c := q.report, q.survey.Counts
	r.Desired, r.Current, r.Ready, r.Available, r.Updated, r.Misscheduled = c.Desired, c.Current, c.Ready, c.Available, c.Updated, c.Misscheduled
	if s := q.ds.Status; q.blind {
		r.Current, r.Ready, r.Available = int(s.CurrentNumberScheduled), int(s.NumberReady), int(s.NumberAvailable)
		r.Updated, r.Misscheduled = int(s.UpdatedNumberScheduled), int(s.NumberMisscheduled)
	}
	r.States = map[fleet.State]int{}
	r.NeedsAllPods = q.paced() && r.Policy.rollout.WaitForDrain
	for i := range r.Nodes {
		node := &r.Nodes[i]
		r.States[node.State]++
		if fault := node.Fault(); (fault != nil && fault.Code != NodeNotReady) || node.Has(CreationRefused) {
			r.NeedsAllPods = true
		}
	}
}

func (q *inquiry) observed() bool { return q.ds.Status.ObservedGeneration >= q.ds.Generation }

// warn notes what is amiss with the DaemonSet as a whole.
func (q *inquiry) warn() {
	r := q.report
	add := func(code Code, brief, message, fix string) {
		r.Warnings = append(r.Warnings, Reason{Code: code, Severity: Cause, brief: brief, Message: message, Fix: fix})
	}
	switch p := r.Policy; {
	case p != nil && !p.Observed:
		add(PolicyNotObserved, p.lag, p.lag+", so it guards nothing", "run rollcall's controller, or delete the policy")
	case p != nil && !p.Current:
		add(PolicyNotObserved, p.lag, p.lag+", so what the policy reports is out of date", "if this lasts, check that rollcall's controller is running")
	}
	if !q.observed() && (r.Policy == nil || !r.Policy.Observed) {
		message := fmt.Sprintf("no controller has acted on generation %d yet", q.ds.Generation)
		add(NotObserved, message, message, "if this lasts, check that a DaemonSet controller is running")
	}
	if q.ds.SelectsAll {
		add(EmptySelector, "empty selector", "the selector is empty, so controllers leave the DaemonSet alone", "recreate it with a selector")
	}
	if r.Desired == 0 {
		r.Warnings = append(r.Warnings, q.noEligibleNode())
	}
	ports := capacity.HostPorts(&q.ds.Template.Typed.Spec)
	if q.ds.Strategy.Surge && len(ports) > 0 && !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Has(HostPortWithSurge) }) {
		add(HostPortWithSurge, "hostPort with surge", fmt.Sprintf("under maxSurge, a new pod cannot start while the old one holds host port %s", ports[0]), surgeFix)
	}
}

// census sorts the nodes by what they mean for a rollout.
type census struct {
	// faults are the nodes' names by the brief of their first fault.
	faults map[string][]string
	// moving nodes are on their way by themselves.
	moving []string
	// behind are desired nodes that are not both updated and available, and that the rollout has not passed over.
	behind int
	// queued nodes wait for a slot, and parked ones for a person to delete their pod.
	queued, parked int
	// leaving nodes have a pod that is due to be removed.
	leaving int
	// newPodStuck is set when a fault keeps the template from a node that runs an older revision.
	newPodStuck bool
}

func (q *inquiry) takeCensus() census {
	c := census{faults: map[string][]string{}}
	for i := range q.report.Nodes {
		node, s := &q.report.Nodes[i], &q.survey.Nodes[i]
		switch fault := node.Fault(); {
		case fault != nil:
			c.faults[fault.brief] = append(c.faults[fault.brief], node.Name)
			if q.next[node.Name] != "" && fault.Code != CreationRefused && !s.Node.Down() {
				// The faulty pod is about to be replaced by another revision.
				c.moving = append(c.moving, node.Name)
			}
			c.newPodStuck = c.newPodStuck || (node.State == fleet.Available && !node.Updated)
		case s.Verdict.Outcome == placement.Remove && node.Has(DeletionDue) && !s.Node.Down():
			c.leaving++
		case !node.Desired:
		case node.State == fleet.Starting, node.State == fleet.Terminating, node.State == fleet.Missing, len(s.Pods) > 1, q.next[node.Name] != "":
			c.moving = append(c.moving, node.Name)
		}
		passedOver := q.paced() && (node.Has(Code(work.WaitDeferred)) || s.Node.Down())
		if node.Desired && !passedOver && (!node.Updated || node.State != fleet.Available) {
			c.behind++
		}
		if node.Has(Code(work.WaitForSlot)) {
			c.queued++
		}
		if node.Has(Code(work.WaitOnDelete)) {
			c.parked++
		}
	}
	return c
}

// briefNames is the room for names in a one-line reason.
const briefNames = 40

// describeFaults gives the commonest faults with their nodes.
func (c census) describeFaults() string {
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

// sumUp sets the phase, its reason, and whether the DaemonSet is done and healthy.
func (q *inquiry) sumUp() {
	r, c := q.report, q.takeCensus()
	rolledOut := r.Updated >= r.Desired && r.Available >= r.Desired
	if q.paced() && !q.blind {
		rolledOut = c.behind == 0
	}
	r.Phase, r.Reason = q.phaseByPods(c, rolledOut)
	r.Done = rolledOut && c.leaving == 0 && q.observed() && !q.ds.Terminating
	q.deferToControllers(len(c.faults) > 0)
	if r.Done && r.Failed() {
		r.Phase, r.Done = Degraded, false
	}
	p := r.Policy
	policyNeedsHelp := p != nil && p.Current && (p.stalled || p.Failure != nil || p.HeldRemovals > 0)
	r.Healthy = len(c.faults) == 0 && !r.Failed() && !policyNeedsHelp
	r.completeReason(c.describeFaults())
}

// deferToControllers overrides what the pods suggest with what the policy reports, or with the lack of any report.
func (q *inquiry) deferToControllers(faulty bool) {
	switch r, p := q.report, q.report.Policy; {
	case q.ds.Terminating:
		r.Phase, r.Reason = Deleting, ""
	case p != nil && p.Current && p.Phase != v1alpha1.PhaseStable && (p.Paced || p.Phase != v1alpha1.PhaseProgressing):
		r.Phase, r.Reason, r.Done = p.Phase, p.Reason, false
	case p != nil && p.Observed && !p.Current:
		r.Phase, r.Reason, r.Done = Pending, "", false
	case (p != nil && !p.Observed) || !q.observed():
		r.Done = false
		if r.Phase == v1alpha1.PhaseStable || (!q.observed() && !faulty) {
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
func (q *inquiry) phaseByPods(c census, rolledOut bool) (Phase, string) {
	r := q.report
	switch {
	case q.blind && !rolledOut && q.ds.Strategy.OnDelete && r.Available >= r.Desired:
		return v1alpha1.PhaseWaiting, "by the DaemonSet's own counts"
	case q.blind && !rolledOut:
		return v1alpha1.PhaseProgressing, "by the DaemonSet's own counts"
	case q.blind:
	case c.leaving > 0:
		return v1alpha1.PhaseProgressing, "removing the pod from " + text.Count(c.leaving, "node")
	case len(c.moving) > 0 && !rolledOut && (len(c.faults) == 0 || len(r.OldRevisions) > 0):
		return v1alpha1.PhaseProgressing, "waiting for " + text.Names(c.moving, briefNames)
	case len(c.faults) > 0 && (c.queued > 0 || c.newPodStuck) && !rolledOut:
		return Stalled, ""
	case len(c.faults) == 0 && c.parked > 0:
		return v1alpha1.PhaseWaiting, "OnDelete: " + text.Count(c.parked, "outdated pod") + " to delete"
	case len(c.faults) == 0 && !rolledOut:
		return v1alpha1.PhaseProgressing, ""
	}
	if len(c.faults) > 0 {
		return Degraded, ""
	}
	return v1alpha1.PhaseStable, ""
}
