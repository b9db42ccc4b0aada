package explain

import (
	"fmt"
	"slices"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/text"
)

// warn notes what is amiss with the DaemonSet as a whole.
func (b *builder) warn() {
	r := b.report
	add := func(code Code, brief, message, fix string) {
		r.Warnings = append(r.Warnings, Reason{Code: code, Severity: Cause, brief: brief, Message: message, Fix: fix})
	}
	switch p := r.Policy; {
	case p != nil && !p.Observed && b.survey.Rules.HasPolicy:
		add(PolicyNotObserved, p.lag, p.lag+", so the inherited one still applies", checkController)
	case p != nil && !p.Observed:
		add(PolicyNotObserved, p.lag, p.lag+", so it guards nothing", "run rollcall's controller, or delete the policy")
	case p != nil && !p.Current:
		add(PolicyNotObserved, p.lag, p.lag+", so what the policy reports is out of date", checkController)
	}
	if !b.observed() && (r.Policy == nil || !r.Policy.Observed) {
		message := fmt.Sprintf("no controller has acted on generation %d yet", b.ds.Generation)
		add(NotObserved, message, message, "if this lasts, check that a DaemonSet controller is running")
	}
	if held := b.survey.Rules.HeldBack; held != policy.NothingHeld {
		what, fix := held.Explain()
		if r.Rules.Source == FromUnknown {
			what, fix = "a failed template or removals are held back, and it could not be seen whether a policy still paces the DaemonSet", "ask for the right to list daemonsetpolicies"
		}
		add(HeldBack, "held back", what, fix)
	}
	if b.ds.SelectsAll {
		add(EmptySelector, "empty selector", "the selector is empty, so controllers leave the DaemonSet alone", "recreate it with a selector")
	}
	if r.Desired == 0 {
		r.Warnings = append(r.Warnings, b.noEligibleNode())
	}
	b.warnOfOrphans()
	ports := capacity.HostPorts(&b.ds.Template.Typed.Spec)
	if b.survey.Rules.Strategy.Surge && len(ports) > 0 && !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Has(HostPortWithSurge) }) {
		add(HostPortWithSurge, "hostPort with surge", fmt.Sprintf("under maxSurge, a new pod cannot start while the old one holds host port %s", ports[0]), surgeFix)
	}
}

// noEligibleNode tells a change that dropped every node, as a typo does, from a DaemonSet whose nodes are yet to come.
func (b *builder) noEligibleNode() Reason {
	earlier, matched := b.survey.History.Earlier(), 0
	if len(earlier) > 0 {
		matched = b.eligibleUnder(earlier[0])
	}
	// An approved template that matches no node leaves no stable revision.
	if approved := b.survey.Rules.FollowsRollout() && b.survey.Stable == nil && b.survey.Previous != ""; matched == 0 || approved {
		const message = "no node is eligible"
		return Reason{Code: NoEligibleNode, Severity: Cause, brief: message, Message: message, Fix: b.noEligibleNodeFix()}
	}
	if slices.ContainsFunc(b.report.Nodes, func(n Node) bool { return n.Updated }) {
		// Only a node that matched gets a pod of the template, so undoing that would fix the wrong thing.
		const message = "the nodes have changed, and none matches the template any more"
		return Reason{Code: AllNodesDropped, Severity: Fault, brief: message, Message: message, Fix: "restore their labels or taints, or make the template match them"}
	}
	message := "the template matches no node, though the previous one matches " + text.Count(matched, "node")
	back := earlier[0].Hash()
	if stable := b.survey.Stable; stable != nil {
		// The one before may have failed.
		back = stable.Hash
	}
	return Reason{
		Code: AllNodesDropped, Severity: Fault, brief: message, Message: message,
		Fix:     "correct its nodeSelector, affinity or tolerations, or undo the change",
		Command: b.survey.History.Undo(back),
	}
}

// noEligibleNodeFix points to what keeps the pod off the nodes that come closest.
func (b *builder) noEligibleNodeFix() string {
	selected := func(n Node) bool {
		return !n.Has(Code(placement.NodeSelector)) && !n.Has(Code(placement.NodeAffinity)) && !n.Has(Code(placement.NodeName))
	}
	switch i := slices.IndexFunc(b.report.Nodes, selected); {
	case len(b.report.Nodes) == 0:
		return "there are no nodes yet"
	case i < 0:
		return "if that is not meant, look for a typo in the nodeSelector or affinity"
	case b.report.Nodes[i].Has(Code(placement.Taint)):
		return "the template selects nodes, but does not tolerate their taints"
	default:
		return "the template selects nodes, but the policy's spec.eligibility leaves them out"
	}
}

// eligibleUnder counts the nodes that would be eligible under a revision; none if it is unreadable.
func (b *builder) eligibleUnder(stored *revision.Stored) (nodes int) {
	template, err := stored.Template()
	if err != nil {
		return 0
	}
	rules := placement.NewRules(&template.Typed.Spec, b.survey.Rules.Eligibility)
	for _, s := range b.survey.Nodes {
		if rules.Judge(s.Node).Outcome == placement.Run {
			nodes++
		}
	}
	return nodes
}
