package doctor

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// readStatuses reads DaemonSets and policies until none is behind. Only one that is behind at every reading counts.
func (x *collector) readStatuses(ctx context.Context) {
	first := true
	poll(ctx, func() bool {
		daemonSets, policies := x.DaemonSets.Value, x.Policies.Value
		if x.DaemonSets = seen(x.readDaemonSets(ctx)); x.PolicyCRD.Served.Value || x.PolicyCRD.Served.Err != nil {
			x.Policies = seen(x.readPolicies(ctx))
		}
		current := true
		for i := range x.DaemonSets.Value {
			ds := &x.DaemonSets.Value[i]
			ds.Behind = ds.Behind && (first || slices.ContainsFunc(daemonSets, func(o DaemonSet) bool { return o.Behind && o.NamespacedName == ds.NamespacedName }))
			current = current && !ds.Behind
		}
		for i := range x.Policies.Value {
			p := &x.Policies.Value[i]
			if !first && !slices.ContainsFunc(policies, func(o Policy) bool { return o.Lag != nil && o.UID == p.UID }) {
				p.Lag = nil
			}
			current = current && p.Lag == nil
		}
		first = false
		return current
	})
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func daemonSetOf(p metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: p.GetNamespace(), Name: policy.DaemonSetName(p)}
}

func (x *collector) readDaemonSets(ctx context.Context) (all []DaemonSet, err error) {
	x.daemonSets = map[types.NamespacedName]*cluster.DaemonSet{}
	list, err := x.client.Dynamic.Resource(cluster.Resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		object := &list.Items[i]
		ds, err := cluster.NewDaemonSet(object)
		if err != nil || ds.Terminating || ds.SelectsAll {
			// No controller keeps up the status of these.
			continue
		}
		x.daemonSets[nameOf(object)] = ds
		writes := object.GetManagedFields()
		all = append(all, DaemonSet{
			NamespacedName: nameOf(object), Behind: ds.Status.ObservedGeneration < ds.Generation, Edited: edited(writes),
			StockWrote: cluster.StatusWritten(writes, cluster.StockManagers...), RollcallWrote: cluster.StatusWritten(writes, kube.FieldManager),
		})
	}
	return all, nil
}

func edited(writes []metav1.ManagedFieldsEntry) (last time.Time) {
	for _, write := range writes {
		if write.Subresource == "" && write.Time != nil {
			last = later(last, write.Time.Time)
		}
	}
	return last
}

func (x *collector) readPolicies(ctx context.Context) (all []Policy, err error) {
	list, err := x.client.Dynamic.Resource(v1alpha1.PolicyResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		// The status of one that cannot be read says so.
		decoded, _ := policy.Decode(&list.Items[i])
		// Without its DaemonSet, a policy can only be behind itself.
		owner := &metav1.ObjectMeta{UID: decoded.Status.DaemonSetUID}
		if ds := x.daemonSets[daemonSetOf(decoded)]; ds != nil {
			owner.UID, owner.Generation = ds.UID, ds.Generation
		} else if policy.InheritedFrom(decoded) != "" {
			// It only keeps what was learnt, in case the DaemonSet is made again.
			continue
		}
		all = append(all, Policy{decoded, policy.Lag(decoded, owner)})
	}
	return all, nil
}
