package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/text"
)

// warnOfChange adds the warnings about a change, the most harmful first.
func (p *previewer) warnOfChange(run *simulation) {
	p.warnNarrowing()
	p.warnNotReplaceable()
	p.warnHostPortWithSurge()
	p.warnOfPod()
	p.warnDownNodes(run)
	p.warnWherePolicyStops(run)
	p.warnReleasedUpdates()
	p.warnConfigRollout()
	p.warnFailingToday()
	p.warnOtherPlatform()
	p.warnNoReadinessProbe()
	p.warnReadAsSuccess()
	p.warnOwnersTimeOut(run)
	p.warnNeedsController()
	p.warnUnchecked()
}

func (p *previewer) command(verb string, flags ...string) string {
	return p.after.DaemonSet.Commands().Hint(verb, flags...)
}

// warnNodes adds a warning about some nodes, if there are any. Their count replaces the first {nodes} in the message.
func (p *previewer) warnNodes(code Code, nodes []string, message, fix string) {
	if len(nodes) > 0 {
		message = strings.Replace(message, "{nodes}", text.Count(len(nodes), "node"), 1)
		p.result.warn(Finding{Code: code, Nodes: nodes, Message: message, Fix: fix})
	}
}

// nodesWhere names the nodes of a survey that meet a condition.
func nodesWhere(survey *plan.Survey, meets func(*plan.NodeStatus) bool) (nodes []string) {
	for i := range survey.Nodes {
		if meets(&survey.Nodes[i]) {
			nodes = append(nodes, survey.Nodes[i].Name)
		}
	}
	return nodes
}

func bySelector(reason placement.Reason) bool {
	return reason.Code == placement.NodeSelector || reason.Code == placement.NodeAffinity || reason.Code == placement.NodeName
}

func (p *previewer) warnNarrowing() {
	if p.applied.Counts.Desired == 0 && len(p.applied.Nodes) > 0 {
		message := "the template matches no node, so every pod is to go"
		if example := p.applied.Nodes[0]; p.result.Losses() == 0 {
			message = fmt.Sprintf("the template matches no node (on %s, %s)", example.Name, example.Verdict)
		}
		p.result.warn(Finding{Code: NoMatchingNode, Message: message, Fix: cmp.Or(p.nearLabel(), "check nodeSelector, affinity and tolerations for a typing mistake")})
		return
	}
	dropped := nodesWhere(&p.applied, func(now *plan.NodeStatus) bool {
		was := nodeIn(&p.today, now.Name)
		return was != nil && len(now.Live()) > 0 && slices.ContainsFunc(now.Verdict.Reasons, bySelector) && !slices.ContainsFunc(was.Verdict.Reasons, bySelector)
	})
	p.warnNodes(SelectorNarrowed, dropped, "narrowing the selector is no canary: the {nodes} that it drops will not keep the old pod, but have none",
		"to try a release on a few nodes, keep the selector and give a DaemonSetPolicy a wave with a selector or a count")
}

// nearLabel suggests the node label that an entry of nodeSelector differs from by a character or two; empty if there is none.
func (p *previewer) nearLabel() string {
	present := map[string]bool{}
	for _, node := range p.after.Nodes {
		for _, label := range node.Labels {
			present[label.Key+"="+label.Value] = true
		}
	}
	selector := p.after.DaemonSet.Template.Typed.Spec.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		wanted, nearest, least := key+"="+selector[key], "", 3
		for _, label := range slices.Sorted(maps.Keys(present)) {
			if distance := levenshtein.ComputeDistance(wanted, label); distance < least {
				nearest, least = label, distance
			}
		}
		if nearest != "" && nearest != wanted {
			return fmt.Sprintf("no node has the label %s; did you mean %s?", wanted, nearest)
		}
	}
	return ""
}

func (p *previewer) warnNotReplaceable() {
	held := func(lists ...[]string) []string {
		return slices.DeleteFunc(slices.Concat(lists...), func(name string) bool {
			node := nodeIn(&p.applied, name)
			return node.Verdict.Outcome != placement.Hold || node.Node.Down()
		})
	}
	if nodes := held(p.result.Remove, p.result.Held); len(nodes) > 0 {
		fix := "tolerate the taint in the template"
		if p.after.Policy == nil {
			fix += ", or add a DaemonSetPolicy, under which such a pod stays"
		}
		p.warnNodes(NotReplaceable, nodes, "on {nodes} the update deletes a pod that cannot be replaced: a NoSchedule taint spares a running pod, but admits no new one", fix)
	} else if nodes := held(p.result.Outdated); len(nodes) > 0 {
		p.warnNodes(NotReplaceable, nodes, fmt.Sprintf("on {nodes} an outdated pod cannot be replaced once it is deleted (%s)", nodeIn(&p.applied, nodes[0]).Verdict),
			"do not delete it before the node is eligible again")
	}
}

func (p *previewer) warnHostPortWithSurge() {
	ds := p.after.DaemonSet
	ports := capacity.HostPorts(p.fits.target.Spec)
	if !ds.Strategy.Surge || len(ports) == 0 {
		return
	}
	kind := "hostPort"
	if ds.Template.Typed.Spec.HostNetwork {
		kind = "hostPort (by hostNetwork)"
	}
	p.result.warn(Finding{
		Code: HostPortWithSurge,
		Message: fmt.Sprintf("%s %s conflicts with maxSurge: a new pod stays Pending while an old one holds the port, and the old one stays until the new one is ready",
			kind, join(ports, ", ")),
		Fix: "set maxSurge: 0 and use maxUnavailable, or drop the host port",
	})
}

func (p *previewer) warnDownNodes(run *simulation) {
	if !p.result.Stalls || p.result.Paced {
		return
	}
	down := nodesWhere(&run.end, func(end *plan.NodeStatus) bool {
		return end.Node.Down() && end.Verdict.Outcome != placement.Remove && len(end.Pods) > 0
	})
	fix := "repair or delete such nodes, or raise the budget above " + strconv.Itoa(len(down))
	if p.after.Policy == nil || p.after.Policy.Spec.Rollout == nil {
		fix += "; a DaemonSetPolicy with spec.rollout passes over them"
	}
	p.warnNodes(NodeDown, down, "the update waits for {nodes} that cannot stop or start a pod, being down", fix)
}

// warnWherePolicyStops passes on, in the planner's words, where a policy's rollout does not go on by itself.
func (p *previewer) warnWherePolicyStops(run *simulation) {
	if run.sim.Policy == nil {
		return
	}
	p.result.warn(run.emptyWaves...)
	status := &run.sim.Policy.Status
	switch reason := policy.ReasonOf(status); {
	case reason == v1alpha1.ReasonRemovalsHeld && status.Removals.ForTemplate:
		p.warnTemplateHeld(int(status.Removals.Held))
	case reason == v1alpha1.ReasonRemovalsHeld:
		p.result.warn(Finding{Code: Code(reason), Fix: "if the removals are meant, run " + p.command("promote", "--removals") + " after the apply",
			Message: fmt.Sprintf("removal.limit (%s) holds the removal of %s", p.applied.Rules.RemovalLimit, text.Count(int(status.Removals.Held), "pod"))})
	case reason == v1alpha1.ReasonPodsFailing:
		p.result.warn(Finding{Code: Code(reason), Message: "it does not end Ready: " + status.Reason})
	case p.result.Paced && run.stalls():
		p.result.warn(Finding{Code: RolloutStops, Message: fmt.Sprintf("the rollout ends as %s: %s", status.Phase, status.Reason)})
	}
}

// warnTemplateHeld says what comes of a template that drops more nodes than removal.limit allows, which depends on the mode.
func (p *previewer) warnTemplateHeld(dropped int) {
	rules, ds := p.applied.Rules, p.after.DaemonSet
	// The rollout compares the template with the stable one, and the webhook with the one that it replaces.
	from, outcome, otherwise := p.applied.Stable.Template, "the rollout does not start", ", or run "+p.command("promote", "--removals")+" after the apply"
	if rules.EditLimit() != nil && p.before != nil {
		from, outcome, otherwise = p.before.DaemonSet.Template, "rollcall's webhook refuses the edit", ""
	}
	change, _ := policy.PlacementChange(from, ds.Template)
	p.result.warn(Finding{
		Code:    Code(v1alpha1.ReasonRemovalsHeld),
		Message: fmt.Sprintf("the template drops %s, which is past removal.limit (%s), so %s", text.Count(dropped, "node"), rules.TemplateLimit, outcome),
		Fix:     fmt.Sprintf("if that is meant, annotate the DaemonSet with %s=%s%s", policy.AllowRemovalsAnnotation, change, otherwise),
	})
}

func (p *previewer) warnReleasedUpdates() {
	r := p.result
	if p.before == nil || len(r.Replace) == 0 || !p.applied.Rules.Mode.Stored() {
		return
	}
	var cause string
	switch wasPaced := p.today.Rules.FollowsRollout(); {
	case wasPaced && r.Policy == Removed:
		cause = "losing the policy"
	case wasPaced && !r.Paced && !p.applied.Rules.Unguarded:
		cause = "dropping the policy's spec.rollout"
	case (wasPaced && r.Paced) || !p.before.DaemonSet.Strategy.OnDelete:
		return
	case r.Paced:
		cause = "a policy's spec.rollout acts under OnDelete too, and"
	default:
		cause = "the switch from OnDelete to RollingUpdate"
	}
	pending := nodesWhere(&p.today, func(was *plan.NodeStatus) bool {
		return len(was.Live()) > 0 && !was.Updated && was.Verdict.Outcome != placement.Remove
	})
	p.warnNodes(ReleasesUpdates, pending, cause+" releases the updates that are pending on {nodes}", "see what they change with "+p.command("explain", "--outdated"))
}

func (p *previewer) warnNoReadinessProbe() {
	r, spec := p.result, &p.after.DaemonSet.Template.Typed.Spec
	probed := func(c corev1.Container) bool { return c.ReadinessProbe != nil }
	if len(r.Create)+len(r.Replace)+len(r.Outdated)+len(r.Blocked) == 0 || len(spec.ReadinessGates) > 0 ||
		slices.ContainsFunc(spec.Containers, probed) || slices.ContainsFunc(spec.InitContainers, probed) {
		return
	}
	finding := Finding{Code: NoReadinessProbe, Fix: "add a readinessProbe",
		Message: "no container has a readiness probe, so a pod counts as ready once it starts, and a broken release can reach every node"}
	if p.after.DaemonSet.MinReady == 0 {
		finding.Fix += ", or at least minReadySeconds"
	}
	r.warn(finding)
}

// warnNeedsController warns of a plan that rests on a policy which nothing may be following.
func (p *previewer) warnNeedsController() {
	if p.after.Policy == nil || !p.applied.Rules.Mode.Stored() || policy.Observed(&p.after.Policy.Status) {
		return
	}
	if p.awaitsNoInstall || p.applied.Rules.Mode == policy.Guarded {
		return
	}
	finding := Finding{Code: NeedsController, Message: "no rollcall controller has seen this policy yet, and the stock controller ignores it"}
	if p.result.Paced && !p.after.DaemonSet.Strategy.OnDelete {
		finding.Fix = "install rollcall's controller and apply the policy first; change the template once " + p.command("status") + " no longer says Unguarded"
	}
	p.result.warn(finding)
}

// warnUnderWay notes the work that goes on with or without a change that changes nothing.
func (p *previewer) warnUnderWay() {
	behind := nodesWhere(&p.applied, func(now *plan.NodeStatus) bool { return now.Verdict.Outcome == placement.Run && !now.Updated })
	p.warnNodes(UnderWay, behind, "the cluster has this template already, but it does not run yet on {nodes}", "see why with "+p.command("explain"))
}
