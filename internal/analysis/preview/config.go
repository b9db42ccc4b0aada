package preview

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
)

// warnConfigRollout warns of the rollout that follows when pods are to begin or cease to use copies of their ConfigMaps. Only
// the controller can name those copies, so the simulation does not have it.
func (p *previewer) warnConfigRollout() {
	template, rules := p.after.DaemonSet.Template, p.applied.Rules
	if p.before == nil || !rules.FollowsRollout() || !rules.Mode.Stored() || !revision.Same(p.before.DaemonSet.Template, template) {
		return
	}
	had := p.today.Rules.FollowsRollout() && p.today.Rules.Rollout.Config == v1alpha1.ConfigRollout
	if has := rules.Rollout.Config == v1alpha1.ConfigRollout; has != had && len(configmap.UsesOf(&template.Typed.Spec)) > 0 {
		p.result.warn(Finding{Code: ConfigRollout,
			Message: "turning config: Rollout on or off replaces every pod once, through the waves, which this plan does not count",
			Fix:     "apply it together with the next change to the template, and one rollout does both"})
	}
}
