package roll

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
		return pacedError(ds, stored)
	case rules.ChangesEligibility() && policy.Observed(&stored.Status):
		return fmt.Errorf("%s sets the eligibility of ds/%s, under which a deleted pod may not be replaced; give it a rollout, and let the controller pace that", describe(stored), ds.Name)
	case !ds.Strategy.OnDelete:
		instead := "rollcall's controller paces it as it is, under a DaemonSetPolicy or a ClusterDaemonSetPolicy with a rollout"
		if rules.Unguarded {
			instead = describe(stored) + " would pace it if the guard worked, which `rollcall doctor` checks"
		}
		return fmt.Errorf("ds/%s is on RollingUpdate, so its controller replaces the pods at its own pace; %[3]s; to use roll, before you change the template, run "+
			"`kubectl patch ds/%[1]s -n %[2]s -p '{\"spec\":{\"updateStrategy\":{\"type\":\"OnDelete\",\"rollingUpdate\":null}}}'`", ds.Name, ds.Namespace, instead)
	}
	return nil
}

// describe names the policy that a person would edit.
func describe(stored *v1alpha1.DaemonSetPolicy) string {
	if source := policy.InheritedFrom(stored); source != "" {
		return "cluster policy " + source
	}
	return "a DaemonSetPolicy"
}

func pacedError(ds *cluster.DaemonSet, stored *v1alpha1.DaemonSetPolicy) error {
	message := fmt.Sprintf("%s paces ds/%s; follow it with `rollcall status ds/%[2]s -n %s --watch`", describe(stored), ds.Name, ds.Namespace)
	switch remove := fmt.Sprintf("`kubectl delete daemonsetpolicy %s -n %s`", stored.Name, ds.Namespace); {
	case !ds.Strategy.OnDelete:
		// Without the policy it could not be rolled either.
	case policy.InheritedFrom(stored) != "":
		message += fmt.Sprintf("; to roll it by hand, run `kubectl annotate ds/%s -n %s %s=none` and, if no rollcall controller runs, %s", ds.Name, ds.Namespace, policy.OptOutAnnotation, remove)
	default:
		message += ", or, if no rollcall controller runs, remove it with " + remove
	}
	return errors.New(message)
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
	object, err := client.GetPolicy(ctx, types.NamespacedName{Namespace: ds.Namespace, Name: ds.Name})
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
