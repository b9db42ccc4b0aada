package roll

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// CheckRollable refuses a DaemonSet that cannot be rolled. Its stored policy may be nil.
func CheckRollable(ds *cluster.DaemonSet, stored *v1alpha1.DaemonSetPolicy) error {
	switch rules := policy.ResolveStored(ds, stored); {
	case ds.Terminating:
		return fmt.Errorf("ds/%s is being deleted", ds.Name)
	case rules.Paced():
		return fmt.Errorf("a DaemonSetPolicy paces ds/%s; follow it with `rollcall status ds/%[1]s -n %s --watch`, or, if no rollcall controller runs, "+
			"remove it with `kubectl delete daemonsetpolicy %[1]s -n %[2]s`", ds.Name, ds.Namespace)
	case rules.ChangesEligibility() && policy.Observed(&stored.Status):
		return fmt.Errorf("the DaemonSetPolicy of ds/%s has spec.eligibility, under which a deleted pod may not be replaced; give it spec.rollout, and let the controller pace the rollout", ds.Name)
	case !ds.Strategy.OnDelete:
		return fmt.Errorf("ds/%s is on RollingUpdate, so its controller replaces the pods at its own pace; before you change the template, run "+
			"`kubectl patch ds/%[1]s -n %s -p '{\"spec\":{\"updateStrategy\":{\"type\":\"OnDelete\",\"rollingUpdate\":null}}}'`", ds.Name, ds.Namespace)
	}
	return nil
}

// CheckNotHeld refuses to spread a template that failed under a policy, though that policy no longer paces the DaemonSet.
func CheckNotHeld(ds *cluster.DaemonSet, rules *policy.Effective) error {
	if rules.HeldBack == policy.NothingHeld {
		return nil
	}
	return fmt.Errorf("ds/%s is held back: %s", ds.Name, rules.HeldBack.Advice())
}

// checkSameTemplate returns a Stop if the DaemonSet is gone (nil), or no longer has the template that the user confirmed.
func checkSameTemplate(confirmed, latest *cluster.DaemonSet) error {
	switch {
	case latest == nil || latest.Terminating:
		return stopf("ds/%s was deleted", confirmed.Name)
	case latest.Generation != confirmed.Generation && !revision.Same(confirmed.Template, latest.Template):
		return stopf("the template of ds/%s has changed; run the command again to go by the new one", confirmed.Name)
	}
	return nil
}

// readDaemonSet reads a DaemonSet from the API server. It returns a Stop if that is gone.
func readDaemonSet(ctx context.Context, client *kube.Client, ds *cluster.DaemonSet) (*cluster.DaemonSet, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := client.Dynamic.Resource(cluster.Resource).Namespace(ds.Namespace).Get(ctx, ds.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || (err == nil && object.GetUID() != ds.UID):
		return nil, checkSameTemplate(ds, nil)
	case err != nil:
		return nil, fmt.Errorf("read the DaemonSet: %w", err)
	}
	return cluster.NewDaemonSet(object)
}

// readPolicy returns a DaemonSet's stored policy; nil if it has none, or if the user may not read it.
func readPolicy(ctx context.Context, client *kube.Client, ds *cluster.DaemonSet) (*v1alpha1.DaemonSetPolicy, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := client.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(ds.Namespace).Get(ctx, ds.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("look for a DaemonSetPolicy: %w", err)
	}
	stored, _ := policy.Decode(object) // A policy that does not decode counts as one with spec.rollout, which stops the roll.
	return stored, nil
}

// checkStillRollable returns a Stop if checkSameTemplate does, or if the DaemonSet can no longer be rolled.
func checkStillRollable(confirmed, latest *cluster.DaemonSet, stored *v1alpha1.DaemonSetPolicy) error {
	if err := checkSameTemplate(confirmed, latest); err != nil {
		return err
	}
	if err := CheckRollable(latest, stored); err != nil {
		return stopf("stopped, because now %v", err)
	}
	return nil
}
