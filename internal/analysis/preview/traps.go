package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/text"
)

// traps returns the warnings about a change, the most harmful first.
func (s *subject) traps(r *Result, run *run) []Finding {
	return slices.Concat(
		s.narrowing(r), s.notReplaceable(r), s.hostPortWithSurge(), s.misfits(), s.downNodes(r, run), run.policyWarnings(),
		s.releasedUpdates(r), s.failingToday(r), s.noReadinessProbe(r), s.needsController(r))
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

func (s *subject) narrowing(r *Result) []Finding {
	if s.applied.Counts.Desired == 0 && len(s.applied.Nodes) > 0 {
		finding := Finding{Code: NoMatchingNode, Fix: "check nodeSelector, affinity and tolerations for a typing mistake"}
		if finding.Message = "the template matches no node, so every pod is to go"; r.Losses() == 0 {
			example := s.applied.Nodes[0]
			finding.Message = fmt.Sprintf("the template matches no node (on %s, %s)", example.Name, example.Verdict)
		}
		finding.Fix = cmp.Or(s.nearLabel(), finding.Fix)
		return []Finding{finding}
	}
	dropped := nodesWhere(&s.applied, func(now *plan.NodeStatus) bool {
		was := standingOf(&s.today, now.Name)
		return was != nil && len(now.Live()) > 0 && slices.ContainsFunc(now.Verdict.Reasons, bySelector) && !slices.ContainsFunc(was.Verdict.Reasons, bySelector)
	})
	if len(dropped) == 0 {
		return nil
	}
	return []Finding{{
		Code: SelectorNarrowed, Nodes: dropped,
		Message: fmt.Sprintf("narrowing the selector is no canary: the %s that it drops will not keep the old pod, but have none",
			text.Count(len(dropped), "node")),
		Fix: "to try a release on a few nodes, keep the selector and give a DaemonSetPolicy a wave with a selector or a count",
	}}
}

// nearLabel suggests the node label that an entry of nodeSelector is a slip or two from; empty if there is none.
func (s *subject) nearLabel() string {
	present := map[string]bool{}
	for _, node := range s.after.Nodes {
		for key, value := range node.Labels {
			present[key+"="+value] = true
		}
	}
	selector := s.after.DaemonSet.Template.Typed.Spec.NodeSelector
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

func (s *subject) notReplaceable(r *Result) []Finding {
	const fix = "tolerate the taint in the template, or add a DaemonSetPolicy, under which such a pod stays"
	held := func(nodes []string) []string {
		return slices.DeleteFunc(slices.Clone(nodes), func(name string) bool {
			standing := standingOf(&s.applied, name)
			return standing.Verdict.Outcome != placement.Hold || standing.Node.Down()
		})
	}
	if nodes := held(slices.Concat(r.Remove, r.Held)); len(nodes) > 0 {
		return []Finding{{Code: NotReplaceable, Nodes: nodes, Fix: fix, Message: fmt.Sprintf(
			"on %s the update deletes a pod that cannot be replaced: a NoSchedule taint spares a running pod, but admits no new one", text.Count(len(nodes), "node"))}}
	}
	if nodes := held(r.Outdated); len(nodes) > 0 {
		return []Finding{{Code: NotReplaceable, Nodes: nodes, Fix: "do not delete it before the node is eligible again", Message: fmt.Sprintf(
			"on %s an outdated pod cannot be replaced once it is deleted (%s)", text.Count(len(nodes), "node"), standingOf(&s.applied, nodes[0]).Verdict)}}
	}
	return nil
}

func (s *subject) hostPortWithSurge() []Finding {
	ds := s.after.DaemonSet
	var ports []string
	for _, port := range capacity.HostPorts(&ds.Template.Typed.Spec) {
		ports = append(ports, port.String())
	}
	if !ds.Strategy.Surge || len(ports) == 0 {
		return nil
	}
	kind := "hostPort"
	if ds.Template.Typed.Spec.HostNetwork {
		kind = "hostPort (by hostNetwork)"
	}
	return []Finding{{
		Code: HostPortWithSurge,
		Message: fmt.Sprintf("%s %s conflicts with maxSurge: a new pod stays Pending while an old one holds the port, and the old one stays until the new one is ready",
			kind, strings.Join(ports, ", ")),
		Fix: "set maxSurge: 0 and use maxUnavailable, or drop the host port",
	}}
}

// misfits checks every node that is to get a new pod, as a run ends at the first few that it does not fit.
func (s *subject) misfits() []Finding {
	ds := s.after.DaemonSet
	var full, crowded, preempting []string
	var fullExample, crowdedExample string
	for _, standing := range s.applied.Nodes {
		if standing.Verdict.Outcome != placement.Run || standing.Updated {
			continue
		}
		alone := s.room.fit(fitQuestion{ds.Template, standing.Name, false})
		if len(alone.shortages) > 0 {
			if full = append(full, standing.Name); len(full) == 1 {
				fullExample = describeShortages(alone.shortages)
			}
			continue
		}
		actual := s.room.fit(fitQuestion{ds.Template, standing.Name, ds.Strategy.Surge})
		// A port that only the old pod holds has a warning of its own.
		lacks := slices.DeleteFunc(slices.Clone(actual.shortages), func(lack capacity.Shortage) bool { return lack.Holder != nil })
		if len(lacks) > 0 {
			if crowded = append(crowded, standing.Name); len(crowded) == 1 {
				crowdedExample = describeShortages(lacks)
			}
		} else if actual.preempts {
			preempting = append(preempting, standing.Name)
		}
	}
	var findings []Finding
	if len(full) > 0 {
		findings = append(findings, Finding{Code: WillNotFit, Nodes: full,
			Message: fmt.Sprintf("the new pod will not fit on %s, even with the old one gone (on %s, %s)", text.Count(len(full), "node"), full[0], fullExample),
			Fix:     "ask for less, make room, or set a priorityClassName that may preempt"})
	}
	if len(crowded) > 0 {
		findings = append(findings, Finding{Code: WillNotFit, Nodes: crowded,
			Message: fmt.Sprintf("the new pod will not fit beside the old one on %s (on %s, %s)", text.Count(len(crowded), "node"), crowded[0], crowdedExample),
			Fix:     "set maxSurge: 0 and use maxUnavailable, or make room"})
	}
	if len(preempting) > 0 {
		findings = append(findings, Finding{Code: Preempts, Nodes: preempting,
			Message: fmt.Sprintf("on %s the new pod fits only by evicting pods of lower priority", text.Count(len(preempting), "node"))})
	}
	return findings
}

func (s *subject) downNodes(r *Result, run *run) []Finding {
	down := nodesWhere(&run.end, func(end *plan.NodeStatus) bool {
		return end.Node.Down() && end.Verdict.Outcome != placement.Remove && len(end.Pods) > 0
	})
	if len(down) == 0 || !r.Stalls || r.Paced {
		return nil
	}
	return []Finding{{Code: NodeDown, Nodes: down,
		Message: fmt.Sprintf("the update waits for %s that cannot stop or start a pod, being down", text.Count(len(down), "node")),
		Fix:     "repair or delete such nodes, raise the budget, or add a DaemonSetPolicy with spec.rollout, which passes over them"}}
}

// policyWarnings pass on, in the planner's words, where a policy's rollout does not go on by itself.
func (r *run) policyWarnings() (findings []Finding) {
	for _, report := range r.emptyWaves {
		findings = append(findings, Finding{Code: EmptyWave, Message: "the rollout will wait: " + report})
	}
	if r.sim.Policy == nil {
		return findings
	}
	status := &r.sim.Policy.Status
	switch reason := policy.ReasonOf(status); {
	case reason == v1alpha1.ReasonRemovalsHeld:
		return append(findings, Finding{Code: Code(reason), Fix: "if the removals are meant, run `rollcall promote --removals` after the apply",
			Message: fmt.Sprintf("removal.limit (%s) holds the removal of %s",
				r.rules.RemovalLimit, text.Count(int(status.Removals.Held), "pod"))})
	case r.rules.Paced() && r.stalls():
		return append(findings, Finding{Code: RolloutStops, Message: fmt.Sprintf("the rollout ends as %s: %s", status.Phase, status.Reason)})
	}
	return findings
}

func (s *subject) releasedUpdates(r *Result) []Finding {
	if s.before == nil || len(r.Replace) == 0 || !s.rules.Mode.Stored() {
		return nil
	}
	pending := nodesWhere(&s.today, func(was *plan.NodeStatus) bool {
		return len(was.Live()) > 0 && !was.Updated && was.Verdict.Outcome != placement.Remove
	})
	wasPaced := s.today.Rules.Paced()
	var cause string
	switch {
	case len(pending) == 0:
		return nil
	case wasPaced && !r.Paced && !s.rules.Unguarded:
		cause = "dropping the policy's spec.rollout"
	case (wasPaced && r.Paced) || !s.before.DaemonSet.Strategy.OnDelete:
		return nil
	case r.Paced:
		cause = "a policy's spec.rollout acts under OnDelete too, and"
	default:
		cause = "the switch from OnDelete to RollingUpdate"
	}
	return []Finding{{Code: ReleasesUpdates, Nodes: pending,
		Message: fmt.Sprintf("%s releases the updates that are pending on %s", cause, text.Count(len(pending), "node")),
		Fix:     fmt.Sprintf("see what they change with `rollcall explain ds/%s --outdated`", r.Name)}}
}

func (s *subject) failingToday(r *Result) []Finding {
	failing := nodesWhere(&s.applied, func(now *plan.NodeStatus) bool { return now.Updated && now.State == fleet.Failing })
	if len(failing) == 0 || len(r.Create)+len(r.Replace)+len(r.Blocked) == 0 {
		return nil
	}
	return []Finding{{Code: FailingToday, Nodes: failing, Message: fmt.Sprintf("this very template is failing on %s today (%s), though the plan takes new pods to be healthy",
		text.Count(len(failing), "node"), standingOf(&s.applied, failing[0]).Pod().Trouble)}}
}

func (s *subject) noReadinessProbe(r *Result) []Finding {
	spec := &s.after.DaemonSet.Template.Typed.Spec
	probed := func(c corev1.Container) bool { return c.ReadinessProbe != nil }
	if len(r.Create)+len(r.Replace)+len(r.Outdated)+len(r.Blocked) == 0 || len(spec.ReadinessGates) > 0 ||
		slices.ContainsFunc(spec.Containers, probed) || slices.ContainsFunc(spec.InitContainers, probed) {
		return nil
	}
	finding := Finding{Code: NoReadinessProbe, Fix: "add a readinessProbe",
		Message: "no container has a readiness probe, so a pod counts as ready once it starts, and a broken release can reach every node"}
	if s.after.DaemonSet.MinReady == 0 {
		finding.Fix += ", or at least minReadySeconds"
	}
	return []Finding{finding}
}

// unguarded warns of a policy whose spec.rollout has no effect.
func (s *subject) unguarded() []Finding {
	if !s.rules.Unguarded {
		return nil
	}
	return []Finding{{Code: Unguarded, Message: "the policy paces nothing: " + policy.ErrUnguarded.Error(),
		Fix: "set the DaemonSet's updateStrategy to OnDelete, before the template changes or with it"}}
}

// needsController warns of a plan that rests on a policy which nothing may be following.
func (s *subject) needsController(r *Result) []Finding {
	if s.after.Policy == nil || !s.rules.Mode.Stored() || policy.Observed(&s.after.Policy.Status) {
		return nil
	}
	finding := Finding{Code: NeedsController, Message: "no rollcall controller has seen this policy yet, and the stock controller ignores it"}
	if r.Paced && !s.after.DaemonSet.Strategy.OnDelete {
		finding.Fix = "run `rollcall controller --mode=replace`, or companion mode with the DaemonSet on OnDelete"
	}
	return []Finding{finding}
}

// underWay notes the work that goes on with or without a change that changes nothing.
func (s *subject) underWay() []Finding {
	behind := nodesWhere(&s.applied, func(now *plan.NodeStatus) bool { return now.Verdict.Outcome == placement.Run && !now.Updated })
	if len(behind) == 0 {
		return nil
	}
	return []Finding{{Code: UnderWay, Nodes: behind,
		Message: fmt.Sprintf("the cluster has this template already, but it does not run yet on %s", text.Count(len(behind), "node")),
		Fix:     fmt.Sprintf("see why with `rollcall explain ds/%s`", s.after.DaemonSet.Name)}}
}
