package doctor

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/internal/analysis/guarding"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// readGuard reports whether both the guard's policy and its binding exist.
func (x *collector) readGuard(ctx context.Context) (bool, error) {
	api := x.client.Typed.AdmissionregistrationV1()
	_, err := api.ValidatingAdmissionPolicies().Get(ctx, probe.GuardName, metav1.GetOptions{})
	if err == nil {
		_, err = api.ValidatingAdmissionPolicyBindings().Get(ctx, probe.GuardName, metav1.GetOptions{})
	}
	return err == nil, client.IgnoreNotFound(err)
}

// readProtection reads every pod, so it is left out on a cluster that has nothing of rollcall's.
func (x *collector) readProtection(ctx context.Context, config *rest.Config) (p Protection, err error) {
	if profile, _ := x.installed(); profile == nil && !x.Guard.Value {
		return p, nil
	}
	s, err := live.Read(ctx, config, snapshot.Scope{})
	if err != nil {
		return p, err
	}
	for _, gap := range s.Unseen {
		if slices.Contains([]snapshot.Part{snapshot.Pods, snapshot.Revisions, snapshot.Policies, snapshot.ClusterPolicies}, gap.Part) {
			return p, gapError{gap}
		}
	}
	for _, object := range s.ClusterPolicies {
		decoded, _ := policy.DecodeCluster(object) // The policies that inherit from one that cannot be read say so.
		if err := guarding.CheckSelectors(decoded); err != nil {
			p.InvalidSelectors = append(p.InvalidSelectors, err)
		}
	}
	p.DaemonSets, err = protectionOf(s, len(p.InvalidSelectors) > 0)
	return p, err
}

// gapError is a part of the cluster that the user may not read.
type gapError struct{ snapshot.Gap }

func (e gapError) Error() string { return e.String() }

func protectionOf(s *snapshot.Snapshot, invalidSelector bool) (all []Protected, err error) {
	reduced, coverage, previews := s.Reduce(), s.Coverage(), preview.New(s)
	for _, object := range s.DaemonSets {
		in, err := reduced.Inputs(object)
		if err != nil {
			return nil, err
		}
		ds := in.DaemonSet
		if ds.Terminating {
			continue
		}
		selection := coverage.Select(ds)
		one := Protected{
			NamespacedName: nameOf(object), OnDelete: ds.Strategy.OnDelete, WhyNotSelected: selection.Why,
			Marked:   slices.ContainsFunc(in.Pods, func(pod *cluster.Pod) bool { return pod.Mark == cluster.Marked }),
			HeldBack: in.InEffect().Planner(s.Time).HeldBack(),
			Standing: guarding.Of(guarding.Inputs{
				DaemonSet: ds, HasPods: len(in.Pods) > 0, Policy: in.Policy, Selected: selection.Policy != nil, InvalidSelector: invalidSelector,
			}),
		}
		if one.RolloutTime, err = previews.NextRolloutTime(one.NamespacedName); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}
