package doctor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/guarding"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

// markingTime is how long a large fleet's pods may take to be marked after an install.
const markingTime = 5 * time.Minute

func (d *diagnosis) guard() {
	profile, _ := d.installed()
	abandoned := d.Guard.Value && d.Leases.Err == nil && len(d.leaders()) == 0
	switch {
	case abandoned:
		d.abandonedGuard()
	case profile != nil && profile.Mode == leader.Replace:
	case d.Guard.Err != nil:
		d.unchecked("whether the guard is installed", d.Guard.Err)
	case d.Guard.Value:
		d.ok("ValidatingAdmissionPolicy %s and its binding exist", probe.GuardName)
	case profile != nil:
		d.addFinding(Warning, "set guard.enabled=true with "+helmUpgrade, "the guard is not installed, so only OnDelete DaemonSets can be paced")
	default:
		d.ok("none is installed")
	}
	if d.Protection.Err != nil {
		d.unchecked("which DaemonSets are unguarded", d.Protection.Err)
		return
	}
	for _, err := range d.Protection.Value.InvalidSelectors {
		d.addFinding(Problem, "correct it; until then it selects nothing", "%v", err)
	}
	if profile != nil {
		d.standings()
		d.route()
	}
}

// abandonedGuard reports a guard that no controller is behind. The stock controller cannot replace a marked pod, and nothing else does.
func (d *diagnosis) abandonedGuard() {
	const remove = "kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy " + probe.GuardName
	var frozen []string
	for _, ds := range d.Protection.Value.DaemonSets {
		if ds.Marked {
			frozen = append(frozen, ds.String())
		}
	}
	if len(frozen) == 0 && d.Protection.Err == nil {
		d.addFinding(Warning, "start the controller or, if it is gone for good, run `"+remove+"`", "the guard is installed, but no rollcall controller leads; no pod is marked for it")
		return
	}
	d.addFinding(Problem, "start the controller. If it is gone for good, see what `rollcall held` lists, and run `"+probe.UnmarkAll+"` and `"+remove+"`",
		"the guard is installed, but no rollcall controller leads, so nothing updates or removes the pods of %s", cmp.Or(strings.Join(frozen, ", "), "the guarded DaemonSets"))
}

// standings names every DaemonSet that is unguarded. Those with the same reason share a finding.
func (d *diagnosis) standings() {
	var guarded []string
	var order []Finding
	names := map[Finding][]string{}
	for _, ds := range d.Protection.Value.DaemonSets {
		if ds.Guarded {
			guarded = append(guarded, ds.String())
			continue
		}
		finding := ds.whyUnguarded(d.Now)
		d.marking = d.marking || ds.isBeingMarked(d.Now)
		if names[finding] = append(names[finding], ds.String()); !slices.Contains(order, finding) {
			order = append(order, finding)
		}
	}
	if len(guarded) > 0 {
		d.ok("%s guarded: %s", text.Count(len(guarded), "DaemonSet"), firstFew(guarded))
	}
	for _, finding := range order {
		d.addFinding(finding.Result, finding.Fix, "unguarded: %s: %s", strings.Join(names[finding], ", "), finding.Message)
	}
}

func (p *Protected) isBeingMarked(now time.Time) bool {
	return p.Reason == guarding.Reason(v1alpha1.ReasonPodsUnmarked) && now.Sub(p.Since) < markingTime
}

// whyUnguarded returns a finding whose message is only the reason.
func (p *Protected) whyUnguarded(now time.Time) Finding {
	const cover = "set the chart's defaultPolicy.enabled, write a policy, or annotate the DaemonSet with " + policy.OptOutAnnotation + "=none"
	switch p.Reason {
	case guarding.NoPods:
		return Finding{Result: OK, Message: "there is no pod to guard"}
	case guarding.OptedOut:
		return Finding{Result: OK, Message: p.WhyNotSelected}
	case guarding.OnDelete:
		return Finding{Result: OK, Message: "the strategy is OnDelete, and no policy applies: " + p.WhyNotSelected}
	case guarding.NoRules:
		return Finding{Result: Warning, Message: "the policy holds nothing back", Fix: "give it a spec.rollout"}
	case guarding.NoPolicy, guarding.InvalidSelector:
		return Finding{Result: Warning, Message: "no policy applies: " + p.WhyNotSelected, Fix: cover}
	case guarding.NotFollowed:
		return Finding{Result: Problem, Message: "no controller has acted on the policy", Fix: "fix any problem above, then read the DaemonSet's events and the controller's log"}
	default:
		finding := Finding{Result: Problem, Message: p.Message + " (" + string(p.Reason) + ")", Fix: "put that right; until then the stock controller rolls out whatever the template says"}
		if p.isBeingMarked(now) {
			finding.Result, finding.Fix = Warning, "run this again in a few minutes"
		} else if p.OnDelete && p.Reason != guarding.Reason(v1alpha1.ReasonGuardLifted) {
			finding.Result, finding.Fix = Warning, "under OnDelete rollouts are still paced, but a change to the nodes removes pods at once; put that right to hold those too"
		}
		return finding
	}
}

// route warns of a controller that depends on a DaemonSet that it may have to repair.
func (d *diagnosis) route() {
	if !slices.ContainsFunc(d.Protection.Value.DaemonSets, func(ds Protected) bool { return ds.Guarded }) {
		return
	}
	for _, deployment := range d.Deployments.Value {
		if deployment.ThroughService {
			d.addFinding(Warning, "set the chart's apiServer.host and apiServer.port to the address that `kubectl cluster-info` shows",
				"Deployment %s reaches the API server through a Service, so a bad release of kube-proxy or the CNI can keep rollcall from rolling it back", deployment.NamespacedName)
		}
	}
}

// daemonSetRules reports what follows from each DaemonSet's rules, and no policy's status says.
func (d *diagnosis) daemonSetRules() {
	for _, ds := range d.Protection.Value.DaemonSets {
		if ds.HeldBack != policy.NothingHeld {
			what, fix := ds.HeldBack.Explain()
			d.addFinding(Problem, fix, "%s is held back: %s", ds.NamespacedName, what)
		}
		if warning := preview.OwnersWarning(ds.RolloutTime); warning != nil {
			d.addFinding(Warning, warning.Fix, "in a rollout of %s, %s", ds.NamespacedName, warning.Message)
		}
	}
}
