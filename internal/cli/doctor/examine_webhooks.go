package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
)

func (x *collector) readWebhooks(ctx context.Context) {
	api := x.client.Typed.AdmissionregistrationV1()
	if pods, err := api.MutatingWebhookConfigurations().Get(ctx, probe.ConfigurationName, metav1.GetOptions{}); err == nil && len(pods.Webhooks) > 0 {
		x.PodWebhook.Value = webhookOf(&pods.Webhooks[0].ClientConfig)
	} else if !apierrors.IsNotFound(err) {
		x.PodWebhook.Err = err
	}
	if edits, err := api.ValidatingWebhookConfigurations().Get(ctx, probe.ConfigurationName, metav1.GetOptions{}); err == nil && len(edits.Webhooks) > 0 {
		x.DaemonSetWebhook.Value = webhookOf(&edits.Webhooks[0].ClientConfig)
	} else if !apierrors.IsNotFound(err) {
		x.DaemonSetWebhook.Err = err
	}
}

func webhookOf(config *registrationv1.WebhookClientConfig) *Webhook {
	webhook := &Webhook{Address: ptr.Deref(config.URL, "")}
	if service := config.Service; service != nil {
		webhook.Address = "Service " + service.Namespace + "/" + service.Name
	}
	// A bundle that cannot be read trusts nothing.
	authorities, _ := cert.ParseCertsPEM(config.CABundle)
	for _, authority := range authorities {
		webhook.CAExpiry = later(webhook.CAExpiry, authority.NotAfter)
	}
	return webhook
}

// tryWebhooks tries the pod webhook on one DaemonSet of each namespace, because its configuration can exclude a namespace.
func (x *collector) tryWebhooks(ctx context.Context) {
	if !x.webhooksExpected() {
		return
	}
	x.Reached = seen(probe.Reached(ctx, x.client, x.Namespace))
	unreachable, tried := x.Reached.Err == nil && !x.Reached.Value, map[string]bool{}
	for _, p := range x.Policies.Value {
		ds := x.daemonSets[daemonSetOf(p)]
		if ds == nil || p.Lag != nil {
			continue
		}
		mode := policy.Companion
		if p.Status.Guarded {
			mode = policy.Guarded
		}
		rules, stable := policy.Resolve(ds, p.DaemonSetPolicy, mode), p.Status.StableRevision
		pod := &cluster.Pod{Meta: cluster.Meta{Owner: ds.UID, Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: unknownHash}}}
		if rules.Paced() && policy.HeldAtStable(p.DaemonSetPolicy, revision.Kept{}, pod) && !tried[p.Namespace] && !unreachable {
			tried[p.Namespace] = true
			x.PodDryRuns = append(x.PodDryRuns, PodDryRun{daemonSetOf(p), stable, seen(x.dryRunPod(ctx, ds, rules.Eligibility, stable))})
		}
		limit, status := rules.EditLimit(), &ds.Status
		if x.EditDryRun == nil && limit != nil && limit.Holds(int(status.NumberReady), int(status.CurrentNumberScheduled+status.NumberMisscheduled)) {
			x.EditDryRun = &EditDryRun{daemonSetOf(p), seen(x.dryRunEdit(ctx, ds))}
		}
	}
}

// unknownHash is the hash of no revision, so the webhook must replace it on every node.
const unknownHash = "rollcall-doctor"

func (x *collector) dryRunPod(ctx context.Context, ds *cluster.DaemonSet, eligibility v1alpha1.Eligibility, stable string) (probe.Result, error) {
	lacking, err := rights.OfSelf(x.client.Typed).Missing(ctx, []rights.Right{
		{Namespace: ds.Namespace, Resource: "pods", Verbs: []string{"create"}},
		{Namespace: ds.Namespace, Group: appsv1.GroupName, Resource: "controllerrevisions", Verbs: []string{"list"}},
	})
	if len(lacking) > 0 {
		err = fmt.Errorf("the dry run needs the rights to %s", rights.Join(lacking))
	}
	if err != nil {
		return probe.Result{}, err
	}
	node, err := x.stableNode(ctx, ds, eligibility, stable)
	if err != nil {
		return probe.Result{}, err
	}
	result := probe.DryRun(ctx, x.client, ds, &revision.Revision{Hash: unknownHash, Template: ds.Template}, node)
	result.Err = redact.Hide.Secrets(ds.Template.Raw).ScrubError(result.Err)
	return result, nil
}

// stableNode finds a node that runs the stable revision, and could get another pod.
func (x *collector) stableNode(ctx context.Context, ds *cluster.DaemonSet, eligibility v1alpha1.Eligibility, stable string) (string, error) {
	const candidates = 10
	core := x.client.Typed.CoreV1()
	pods, err := core.Pods(ds.Namespace).List(ctx, metav1.ListOptions{LabelSelector: appsv1.ControllerRevisionHashLabelKey + "=" + cluster.TemplateHash(stable), Limit: candidates})
	if err != nil {
		return "", err
	}
	rules := placement.NewRules(&ds.Template.Typed.Spec, eligibility)
	for i := range pods.Items {
		switch node, err := core.Nodes().Get(ctx, cluster.TargetNode(&pods.Items[i]), metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return "", err
		case rules.Judge(cluster.NewNode(node)).Outcome == placement.Run:
			return node.Name, nil
		}
	}
	return "", errors.New("no node that runs it can be tried")
}

// dryRunEdit makes a dry run of an edit that no node matches.
func (x *collector) dryRunEdit(ctx context.Context, ds *cluster.DaemonSet) (refused bool, err error) {
	const edit = `{"spec": {"template": {"spec": {"nodeSelector": {"rollcall.dev/doctor": "no-node"}}}}}`
	_, err = x.client.Dynamic.Resource(cluster.Resource).Namespace(ds.Namespace).
		Patch(ctx, ds.Name, types.MergePatchType, []byte(edit), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil && strings.Contains(err.Error(), policy.AllowRemovalsAnnotation) {
		return true, nil
	}
	return false, redact.Hide.Secrets(ds.Template.Raw).ScrubError(err)
}
