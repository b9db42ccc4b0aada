package doctor

import (
	"time"

	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/policy"
)

const (
	fixRoute = "see that the controller's pods are ready, that no firewall or NetworkPolicy keeps the API server from their port, " +
		"and that the configuration does not exclude the namespace; the API server logs the cause"
	fixCertificate = "a running controller sets it within 10 s: read its log, and see that the Secret " + probe.SecretName + " exists"
	// renewalOverdue is well within the four months that are left when a certificate is renewed.
	renewalOverdue = 30 * 24 * time.Hour
)

// webhooksExpected reports whether the controller serves webhooks or, if it is unknown, may do so.
func (f *Facts) webhooksExpected() bool {
	if profile, _ := f.installed(); profile != nil {
		return profile.WebhookNamespace != ""
	}
	return f.PodWebhook.Value != nil || f.DaemonSetWebhook.Value != nil
}

func (d *diagnosis) webhooks() {
	switch {
	case d.webhooksExpected():
		d.configuration("MutatingWebhookConfiguration", d.PodWebhook)
		d.configuration("ValidatingWebhookConfiguration", d.DaemonSetWebhook)
		d.podWebhook()
		d.daemonSetWebhook()
	case d.PodWebhook.Value != nil || d.DaemonSetWebhook.Value != nil:
		d.addFinding(Warning, "delete the webhook configurations of that name, or run a companion with --webhook-port",
			"%s is configured, but the controller serves no webhooks, so requests may wait for a timeout", probe.ConfigurationName)
	case d.runsAs(leader.Companion):
		d.addFinding(Warning, "turn on the chart's webhooks, or give the controller --webhook-port",
			"the companion serves no webhooks, so a node that joins gets the latest template, and without the guard it cannot roll back or apply removal.limit")
	case d.PodWebhook.Err != nil:
		d.unchecked("whether webhooks are configured", d.PodWebhook.Err)
	default:
		d.ok("none is configured, and none is needed")
	}
}

func (d *diagnosis) configuration(kind string, webhook Seen[*Webhook]) {
	name := kind + " " + probe.ConfigurationName
	switch w := webhook.Value; {
	case webhook.Err != nil:
		d.unchecked(name, webhook.Err)
	case w == nil:
		d.addFinding(Problem, "restore it with "+helmUpgrade, "%s is missing", name)
	case w.CAExpiry.IsZero():
		d.addFinding(Problem, fixCertificate, "%s has no certificate in its caBundle", name)
	case !w.CAExpiry.After(d.Now):
		d.addFinding(Problem, fixCertificate, "the certificate of %s expired on %s", name, w.CAExpiry.Format(time.DateOnly))
	case w.CAExpiry.Sub(d.Now) < renewalOverdue:
		d.addFinding(Warning, fixCertificate, "the certificate of %s was not renewed, and expires on %s", name, w.CAExpiry.Format(time.DateOnly))
	default:
		d.ok("%s calls %s, with a certificate until %s", name, w.Address, w.CAExpiry.Format(time.DateOnly))
	}
}

func (d *diagnosis) podWebhook() {
	switch {
	case d.PodWebhook.Err == nil && d.PodWebhook.Value == nil:
		return
	case d.Reached.Err != nil:
		d.unchecked("whether the API server reaches the pod webhook", d.Reached.Err)
	case !d.Reached.Value:
		d.addFinding(Problem, fixRoute+". If rollcall is uninstalled, delete the configurations",
			"the API server does not reach the pod webhook, or does not accept its certificate: a node that joins gets the latest template, and without the guard no rollback is possible")
		return
	default:
		d.ok("the API server reaches the pod webhook, and accepts its certificate")
	}
	if len(d.PodDryRuns) == 0 {
		d.addFinding(Unchecked, "", "whether new pods get the stable revision: no policy that has one was seen")
	}
	for _, pod := range d.PodDryRuns {
		switch result := pod.Result.Value; {
		case pod.Result.Err != nil:
			d.addFinding(Unchecked, "", "whether a new pod of %s gets the stable revision: %v", pod.DaemonSet, pod.Result.Err)
		case result.Revision != "":
			d.ok("in a dry run, a new pod of %s got stable revision %s", pod.DaemonSet, result.Revision)
		case result.SkipReason == policy.NodeHasPod:
			// A settled fleet has no other node to try, and only a webhook that has read the policy answers so.
			d.ok("in a dry run, the webhook screened a new pod of %s", pod.DaemonSet)
		case result.SkipReason != "":
			d.addFinding(Problem, "read the controller's log, and the policy's status",
				"a new pod of %s would not get stable revision %s: %s", pod.DaemonSet, pod.Stable, result.SkipReason)
		case result.Err != nil:
			d.addFinding(Warning, "fix what the API server objects to", "a new pod of %s is refused, and the webhook was not heard from: %v", pod.DaemonSet, result.Err)
		default:
			d.addFinding(Problem, fixRoute, "a new pod of %s slips past the webhook", pod.DaemonSet)
		}
	}
}

func (d *diagnosis) daemonSetWebhook() {
	switch edit := d.EditDryRun; {
	case edit == nil || (d.DaemonSetWebhook.Err == nil && d.DaemonSetWebhook.Value == nil):
	case edit.Refused.Err != nil:
		d.unchecked("whether an edit past removal.limit is refused", edit.Refused.Err)
	case edit.Refused.Value:
		d.ok("in a dry run, an edit of %s past its removal.limit was refused", edit.DaemonSet)
	default:
		d.addFinding(Problem, fixRoute, "an edit that takes every pod of %s away slips past its removal.limit", edit.DaemonSet)
	}
}
