package evaluator

import (
	"context"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// podPrefix names the pod of a dry run, which is another each time.
var podPrefix = regexp.MustCompile(`^(pods "[^"]*" is forbidden|Pod "[^"]*" is invalid): `)

// admission passes if the server would create the revision's pod, once the pod that it replaces is gone.
func (k *Keeper) admission(ctx context.Context, ds *cluster.DaemonSet, q plan.Question) plan.Answer {
	answer := judgeDryRun(k.Client.DryRun(ctx, ds, q.Revision, q.Node), q.Replaces, q.Revision)
	if answer.Result != plan.Pass || q.Replaces == nil {
		return answer
	}
	old, replacement := &q.Replaces.Template.Typed.Spec, &q.Revision.Template.Typed.Spec
	if !costsMore(old, replacement) {
		return answer
	}
	// The dry run has shown room for one replacement. Only the quotas themselves can show room for more.
	answer.Ration = 1
	if quotas, err := k.Client.Typed.CoreV1().ResourceQuotas(ds.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		answer.Ration = ration(quotas.Items, old, replacement)
	}
	return answer
}

// judgeDryRun reads the server's answer to a pod of the replacement. Old, which may be nil, makes room first.
func judgeDryRun(err error, old, replacement *revision.Revision) plan.Answer {
	if err == nil || (old != nil && fitsInPlaceOf(err.Error(), &old.Template.Typed.Spec, &replacement.Template.Typed.Spec)) {
		return plan.Answer{Result: plan.Pass}
	}
	answer := plan.Answer{Result: plan.Unknown, Detail: podPrefix.ReplaceAllString(err.Error(), "")}
	if kube.OutcomeOf(err) == plan.Refused {
		answer.Result = plan.Fail
	}
	return answer
}
