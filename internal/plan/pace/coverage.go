package pace

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
)

// This file deals with a target that could no longer put a pod on some nodes, which is often a typing mistake.

// judgeDropped records whether the nodes that the target drops are approved, and reports whether they are too many to go without.
func (d *decision) judgeDropped() (tooMany bool) {
	progress, limit, dropped := d.next.Progress, d.ds.Rules.TemplateLimit, d.nodes.Size(rollout.Dropped)
	if limit != nil && !progress.RemovalsApproved && limit.Holds(dropped, d.nodes.Size(rollout.AdmittedByStable)) {
		if change, _ := policy.PlacementChange(d.rollout.Stable.Template, d.rollout.Target.Template); d.ds.Annotations[policy.AllowRemovalsAnnotation] != change {
			d.result.Removals.Held = dropped
			return true
		}
		progress.RemovalsApproved = true
	}
	// A full promotion lets the target do without pods, but does not waive removal.limit.
	progress.RemovalsApproved = progress.RemovalsApproved || (progress.Promoted && d.ds.Fleet.Counts().Desired == 0)
	d.result.Removals.Approved = progress.RemovalsApproved
	return false
}

// holdDropped holds back a target that drops too many nodes or all, before it has touched any pod.
func (d *decision) holdDropped(tooMany bool) status.Report {
	if none := d.matchesNoNode(tooMany); !none.IsZero() || !tooMany {
		return none
	}
	example := d.nodes.All(rollout.Dropped).First()
	return status.Waiting(v1alpha1.ReasonRemovalsHeld, "revision %s would not run on %s, which is past removal.limit (%s): on %s, %s; "+
		"fix the template or, if that is meant, run %s",
		d.rollout.Target.Hash, d.nodes.Describe(rollout.Dropped), d.ds.Rules.TemplateLimit, example.Name, example.Verdict, d.hint("promote", "--removals"))
}

// matchesNoNode holds back a target that would leave the DaemonSet without a pod.
func (d *decision) matchesNoNode(tooMany bool) status.Report {
	if d.next.Progress.RemovalsApproved || d.next.Progress.Promoted || d.ds.Fleet.Counts().Desired > 0 || d.nodes.Size(rollout.Member) > 0 {
		return status.Report{}
	}
	example := d.removals.FirstWithPod()
	if dropped := d.nodes.All(rollout.DroppedByTemplate).First(); example == nil && dropped != nil {
		example = dropped.Node
	}
	if example == nil {
		return status.Report{}
	}
	flag := "--full"
	if tooMany {
		flag = "--removals"
	}
	return status.Waiting(v1alpha1.ReasonNoMatchingNode, "revision %s matches no node (on %s, %s)%s",
		d.rollout.Target.Hash, example.Name, example.Verdict, d.advice("fix the template, or run "+d.hint("promote", flag)+" to do without pods"))
}

// empty removes the pods of a target that is meant to match no node. That target has never run, so it does not become stable.
// The DaemonSet is left with no stable revision, as a new one is.
func (d *decision) empty() status.Report {
	if d.result.Removals.Due = true; d.removals.FirstWithPod() == nil {
		policy.MakeStable(d.next, "")
	}
	return status.Progressing(v1alpha1.ReasonUpdating, "revision %s matches no node, so the pods go", d.rollout.Target.Hash)
}
