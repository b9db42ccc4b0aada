package preview

import (
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/work"
)

// staged reports whether an action gives a node its pod in a batch of a first install.
func (s *simulation) staged(action work.Action) bool {
	if action.Op != work.Create || s.sim.Policy == nil {
		return false
	}
	memory := &s.sim.Policy.Status.Memory
	return policy.Installing(memory, action.Revision.Hash) && !s.sim.Nodes[action.Node].AwaitsDaemons(s.rules.StartupTaint)
}

// warnInstallLate warns of a new DaemonSet whose only policy comes in the same apply, and so perhaps after its pods.
func (c *Cluster) warnInstallLate(p *previewer) {
	r := p.result
	if !r.Staged || r.DaemonSet != Created || r.Policy != Created || p.awaitsNoInstall {
		return
	}
	if covering := c.coverage.Select(p.after.DaemonSet).Policy; covering != nil && !c.given.Has(covering.Name) && policy.Stages(&covering.Spec.Policy) {
		return
	}
	r.warn(Finding{
		Code: InstallLate, Message: "the first install is staged only if the policy is there before the DaemonSet, and Helm applies it after",
		Fix: "apply the policy first, or have a cluster policy cover the DaemonSet",
	})
}
