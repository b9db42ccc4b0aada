package admission

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// The stock controller creates a new DaemonSet's pods before the leader has stored anything about it, even its inherited policy.
// This file keeps those pods back for that moment.

// decisionTime is for how long after a revision's creation its pods may be refused with no status to go by. A leader that cannot
// store one then keeps no node waiting.
const decisionTime = 30 * time.Second

// awaitsInstall returns why a pod of the stock controller's must wait for the leader to decide about a first install; empty if
// it need not.
func (p podWebhook) awaitsInstall(ctx context.Context, name types.NamespacedName, c *policy.Creation) (string, error) {
	memory := policy.MemoryOf(c.Policy, c.Pod.Owner, c.Kept)
	if !policy.InstallUndecided(&memory, c.Pod.Hash()) {
		return "", nil
	}
	ds, spec, err := p.stagedDaemonSet(ctx, name, c.Policy)
	if err != nil || ds == nil || ds.UID != c.Pod.Owner || ds.Status.NumberReady > 0 {
		return "", err
	}
	if node, err := p.node(ctx, c.Pod.Node); err != nil || node == nil || node.AwaitsDaemons(string(spec.StartupTaint)) {
		return "", err
	}
	stored, err := p.revisions(ctx, ds.Namespace, ds.Selector.String())
	isNew := func(s *revision.Stored) bool {
		return s.Owner == ds.UID && s.Hash() == c.Pod.Hash() && time.Since(s.Created) < decisionTime
	}
	if err != nil || !slices.ContainsFunc(stored, isNew) {
		return "", err
	}
	if led, err := p.hasLeader(ctx); err != nil || !led {
		return "", err
	}
	return policy.AwaitsBatch(ds), nil
}

// stagedDaemonSet returns a DaemonSet and its policy's spec, if that asks for staged installs. With no stored policy it goes by the
// one that the DaemonSet will inherit.
func (p podWebhook) stagedDaemonSet(ctx context.Context, name types.NamespacedName, stored *v1alpha1.DaemonSetPolicy) (*cluster.DaemonSet, *v1alpha1.DaemonSetPolicySpec, error) {
	if stored != nil {
		if !policy.Stages(&stored.Spec) {
			return nil, nil, nil
		}
		ds, err := p.daemonSet(ctx, name)
		return ds, &stored.Spec, err
	}
	policies, err := p.clusterPolicies(ctx)
	if err != nil || !slices.ContainsFunc(policies, func(c *v1alpha1.ClusterDaemonSetPolicy) bool { return policy.Stages(&c.Spec.Policy) }) {
		return nil, nil, err
	}
	ds, err := p.daemonSet(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	var namespace map[string]string
	if slices.ContainsFunc(policies, policy.SelectsByNamespace) {
		if namespace, err = p.namespaceLabels(ctx, name.Namespace); err != nil {
			return nil, nil, err
		}
	}
	source := policy.Select(policies, ds, namespace)
	if source == nil || !policy.Stages(&source.Spec.Policy) {
		return nil, nil, nil
	}
	return ds, &source.Spec.Policy, nil
}
