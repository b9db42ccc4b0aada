package evaluator

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
)

// accountLifetime is how long the stock controller's ServiceAccount is taken to exist, once it has been seen.
const accountLifetime = 5 * time.Minute

// guard passes if the guard is in force for a pod, and the stock controller can be one of the users that it names.
func (e *Evaluator) guard(ctx context.Context, ds *cluster.DaemonSet, request check.Request) check.Result {
	switch refuses, err := probe.GuardRefuses(ctx, e.Client, ds.Namespace, request.Pod); {
	case err != nil:
		return check.Result{State: check.Unknown, Detail: "the guard cannot be tried: " + err.Error()}
	case !refuses:
		return check.Result{State: check.Fail, Detail: "the API server lets a trial deletion through; check that the ValidatingAdmissionPolicy " +
			probe.GuardName + " and its binding exist, as the chart makes them unless guard.enabled is false"}
	default:
		return e.stockAccount(ctx)
	}
}

// stockAccount fails if each of the guard's users is a ServiceAccount that does not exist. kube-controller-manager creates the
// stock controller's only if it uses it.
func (e *Evaluator) stockAccount(ctx context.Context) check.Result {
	if seen := e.accountSeen.Load(); seen != nil && time.Since(*seen) < accountLifetime {
		return check.Result{State: check.Pass}
	}
	for _, user := range e.StockUsers {
		namespace, name, err := serviceaccount.SplitUsername(user)
		if err != nil {
			// Nothing shows whether any other kind of user exists.
			return check.Result{State: check.Pass}
		}
		switch _, err := e.Client.Typed.CoreV1().ServiceAccounts(namespace).Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			e.accountSeen.Store(new(time.Now()))
			return check.Result{State: check.Pass}
		case !apierrors.IsNotFound(err):
			return check.Result{State: check.Unknown, Detail: "the stock controller's ServiceAccount cannot be read: " + err.Error()}
		}
	}
	return check.Result{State: check.Fail, StockUserDiffers: true, Detail: "the guard names " + strings.Join(e.StockUsers, ", ") +
		", but there is no such ServiceAccount; run kube-controller-manager with --use-service-account-credentials, or correct the chart's guard.stockUsers"}
}

// webhookReached passes if the API server calls the pod webhook for the DaemonSet's namespace.
func (e *Evaluator) webhookReached(ctx context.Context, ds *cluster.DaemonSet) check.Result {
	switch reached, err := probe.Reached(ctx, e.Client, ds.Namespace); {
	case reached:
		return check.Result{State: check.Pass}
	case err == nil || quotaRefusal.MatchString(err.Error()):
		return check.Result{State: check.Fail, Detail: "the API server does not reach the webhook"}
	default:
		return check.Result{State: check.Unknown, Detail: err.Error()}
	}
}
