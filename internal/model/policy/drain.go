package policy

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/eviction"
)

// DefaultDrainTimeout is that of spec.rollout.drain.timeout.
const DefaultDrainTimeout = "30m"

// compileDrain returns nil unless the spec asks for a drain.
func (r *Rules) compileDrain(rollout *v1alpha1.Rollout) *eviction.Rules {
	if rollout.NodePreparation != v1alpha1.PreparationDrain {
		return nil
	}
	spec := ptr.Deref(rollout.Drain, v1alpha1.Drain{})
	rules := &eviction.Rules{
		Selector: labels.Everything(), Resource: corev1.ResourceName(spec.Resource), Force: spec.Force,
		Timeout: r.duration("spec.rollout.drain.timeout", cmp.Or(spec.Timeout, DefaultDrainTimeout)),
	}
	if rules.Timeout == 0 {
		r.Reject("spec.rollout.drain.timeout", errors.New("must be longer than 0"))
		rules.Timeout = forever
	}
	if spec.PodSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector((*metav1.LabelSelector)(spec.PodSelector))
		if err != nil {
			// Neither all pods nor none are what was meant, so even a rollback must wait for someone else's drain.
			r.Reject("spec.rollout.drain.podSelector", err)
			return nil
		}
		rules.Selector = selector
	}
	return rules
}

// Accounts reports whether a stored slot of a DaemonSet's policy accounts for a mark on a node. Any of the two may be nil. A mark
// that none accounts for is left over, as after the deletion of either.
func Accounts(ds *cluster.DaemonSet, policy *v1alpha1.DaemonSetPolicy, node *cluster.Node) bool {
	return ds != nil && !ds.Terminating && policy != nil && policy.Status.DaemonSetUID == ds.UID &&
		slices.ContainsFunc(policy.Status.Slots, func(s v1alpha1.Slot) bool { return s.Node == node.Name && s.NodeUID == node.UID })
}
