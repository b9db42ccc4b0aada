package evaluator

import (
	"context"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

// podPrefix matches the start of an error that names the dry run's pod. The name is random, so it is left out of results.
var podPrefix = regexp.MustCompile(`^(pods "[^"]*" is forbidden|Pod "[^"]*" is invalid): `)

// dryRun passes if the server would create the revision's pod, once the pod that it replaces is gone.
func (e *Evaluator) dryRun(ctx context.Context, ds *cluster.DaemonSet, request check.Request) check.Result {
	result := e.inPlaceOf(ctx, ds, e.Client.DryRun(ctx, ds, request.Revision, request.Node), request.Replaces, request.Revision)
	if result.State == check.Fail && request.Replaces != nil && e.refusesAlike(ctx, ds, request, result.Detail) {
		result.Detail += "; the running pod would be refused alike, so if admission exempts its creator by name, exempt rollcall's user too"
	}
	if result.State != check.Pass || request.Replaces == nil {
		return result
	}
	old, replacement := &request.Replaces.Template.Typed.Spec, &request.Revision.Template.Typed.Spec
	if !costsMore(old, replacement) {
		return result
	}
	// The dry run has shown room for one replacement. Only the quotas themselves can show room for more.
	result.QuotaHeadroom = 1
	if quotas, err := e.Client.Typed.CoreV1().ResourceQuotas(ds.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		result.QuotaHeadroom = headroom(quotas.Items, old, replacement)
	}
	return result
}

// refusesAlike reports whether the pod that is to be replaced gets the same refusal as its replacement, other than from a quota.
func (e *Evaluator) refusesAlike(ctx context.Context, ds *cluster.DaemonSet, request check.Request, refusal string) bool {
	return !quotaRefusal.MatchString(refusal) && dryRunResult(e.Client.DryRun(ctx, ds, request.Replaces, request.Node)).Detail == refusal
}

// inPlaceOf converts the error of a dry run of the replacement's pod. A quota refusal passes if every quota would have
// room once the pod of the old revision, which may be nil, is gone.
func (e *Evaluator) inPlaceOf(ctx context.Context, ds *cluster.DaemonSet, refusal error, old, replacement *revision.Revision) check.Result {
	if refusal == nil || old == nil {
		return dryRunResult(refusal)
	}
	before, after := &old.Template.Typed.Spec, &replacement.Template.Typed.Spec
	if !fitsInPlaceOf(refusal.Error(), before, after) {
		return dryRunResult(refusal)
	}
	switch quotas, err := e.Client.Typed.CoreV1().ResourceQuotas(ds.Namespace).List(ctx, metav1.ListOptions{}); {
	case err == nil:
		return fitsAll(quotas.Items, refusal.Error(), before, after)
	case apierrors.IsForbidden(err) && !costsMore(before, after):
		return check.Result{State: check.Pass}
	default:
		return check.Result{State: check.Unknown, Detail: "one ResourceQuota is full, and the others cannot be read: " + err.Error()}
	}
}

// dryRunResult converts the error of a dry run.
func dryRunResult(err error) check.Result {
	if err == nil {
		return check.Result{State: check.Pass}
	}
	result := check.Result{State: check.Unknown, Detail: podPrefix.ReplaceAllString(err.Error(), "")}
	if kube.OutcomeOf(err) == work.Refused {
		result.State = check.Fail
	}
	return result
}
