package preview

import (
	"strings"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/policy"
)

// warnOfNodeActions warns of a policy that asks for something to be done to nodes in vain, or perhaps so.
func (p *previewer) warnOfNodeActions() {
	in, rules := p.after, p.applied.Rules
	if in.Policy == nil || !rules.Mode.Stored() {
		return
	}
	if rules.Denied != "" {
		cause, fix, _ := strings.Cut(rules.Denied, "; ")
		p.result.warn(Finding{Code: NodeActionsDenied, Message: cause, Fix: fix})
	} else if fields := policy.NodeActionFields(&in.Policy.Spec); len(fields) > 0 && in.NodeActions == snapshot.Untold {
		p.result.warn(Finding{
			Code: NodeActionsUnknown, Fix: "if it may not, " + policy.NodeActionsFix(in.DaemonSet.Namespace),
			Message: "the plan takes it that this namespace may act on nodes, for " + strings.Join(fields, " and ") + "; no Lease or policy that could be seen says so",
		})
	}
	if rules.Untolerated != "" {
		cause, fix, _ := strings.Cut(rules.Untolerated, "; ")
		p.result.warn(Finding{Code: TaintNotTolerated, Message: cause, Fix: fix})
	}
}
