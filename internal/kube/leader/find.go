package leader

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// FindLeases returns the Leases that have the controller's name. It looks in every namespace or, without that right, in the given one
// and in kube-system.
func FindLeases(ctx context.Context, client kubernetes.Interface, namespace string) ([]coordinationv1.Lease, error) {
	api := client.CoordinationV1()
	list, err := api.Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + LeaseName})
	if apierrors.IsForbidden(err) {
		for _, likely := range []string{namespace, metav1.NamespaceSystem} {
			if lease, err := api.Leases(likely).Get(ctx, LeaseName, metav1.GetOptions{}); err == nil {
				return []coordinationv1.Lease{*lease}, nil
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Abandoned reports whether some Leases show that a controller has run, and that none does now.
func Abandoned(leases []coordinationv1.Lease, now time.Time) bool {
	return LatestProfile(leases) != nil && !slices.ContainsFunc(leases, func(lease coordinationv1.Lease) bool { return Held(&lease, now) })
}

// Held reports whether a Lease has a holder who has renewed it in time.
func Held(lease *coordinationv1.Lease, now time.Time) bool {
	spec := &lease.Spec
	duration := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil && now.Sub(spec.RenewTime.Time) < duration
}

// LatestProfile returns the profile of the controller that renewed one of some Leases last; nil if none has one.
func LatestProfile(leases []coordinationv1.Lease) (latest *Profile) {
	var renewed *metav1.MicroTime
	for i := range leases {
		at := leases[i].Spec.RenewTime
		if profile := ProfileOf(&leases[i]); profile != nil && at != nil && (renewed == nil || renewed.Before(at)) {
			latest, renewed = profile, at
		}
	}
	return latest
}
