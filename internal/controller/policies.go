package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/work"
)

// This file finds a DaemonSet's policy, and keeps its inherited one as the cluster policies have it.

// cachedPolicyFor returns the policy of a name, if it is for the given DaemonSet.
func (c *clusterCache) cachedPolicyFor(daemonSet cache.ObjectName, name string) *cachedPolicy {
	cached := c.policies.items[cache.NewObjectName(daemonSet.Namespace, name).String()]
	if cached == nil || policy.DaemonSetName(cached.policy) != daemonSet.Name {
		return nil
	}
	return cached
}

func (c *clusterCache) inheritedPolicy(daemonSet cache.ObjectName) *cachedPolicy {
	return c.cachedPolicyFor(daemonSet, policy.InheritedName(daemonSet.Name))
}

// cachedPolicyOf returns a DaemonSet's own policy or, failing that, its inherited one, or nil.
func (c *clusterCache) cachedPolicyOf(daemonSet cache.ObjectName) *cachedPolicy {
	if own := c.cachedPolicyFor(daemonSet, daemonSet.Name); own != nil {
		return own
	}
	return c.inheritedPolicy(daemonSet)
}

func (c *clusterCache) policyOf(daemonSet cache.ObjectName) *v1alpha1.DaemonSetPolicy {
	return ptr.Deref(c.cachedPolicyOf(daemonSet), cachedPolicy{}).policy
}

// setPolicy gives a planner its policy. An own policy with no memory yet goes on where the inherited one has stopped.
func (c *clusterCache) setPolicy(d *daemonSetState) {
	current := c.policyOf(d.name)
	if inherited := c.inheritedPolicy(d.name); inherited != nil && inherited.policy != current && current.Status.DaemonSetUID == "" {
		d.planner.SetPolicy(inherited.policy)
	}
	d.planner.SetPolicy(current)
}

func (c *clusterCache) policyChanged(before, after *cachedPolicy) {
	if startupTaintOf(before) != startupTaintOf(after) {
		c.noteNamedTaints()
	}
	// An edit of the annotations can change which DaemonSet a policy is for.
	var last cache.ObjectName
	for _, cached := range []*cachedPolicy{before, after} {
		if cached == nil {
			continue
		}
		name := cache.NewObjectName(cached.policy.Namespace, policy.DaemonSetName(cached.policy))
		if d, ok := c.byNamespace[name.Namespace][name.Name]; ok && name != last {
			c.setPolicy(d)
			if after == nil {
				// Whatever was wrong with the last write, the DaemonSet must not be left without rules for the rest of the pause.
				d.inheritAfter = time.Time{}
			}
		}
		c.enqueue(name)
		last = name
	}
}

func (c *clusterCache) clusterPolicyChanged(_, _ *v1alpha1.ClusterDaemonSetPolicy) {
	c.noteNamedTaints()
	c.QueueDaemonSets()
}

// inheritance is the write that brings an inherited policy up to date. At most one field is set.
type inheritance struct {
	write, remove *v1alpha1.DaemonSetPolicy
}

// inheritanceOf returns the write that is due to a DaemonSet's inherited policy. The caller holds the lock.
func (c *clusterCache) inheritanceOf(ds *cluster.DaemonSet) inheritance {
	name := cache.NewObjectName(ds.Namespace, ds.Name)
	stored := ptr.Deref(c.inheritedPolicy(name), cachedPolicy{}).policy
	if own := c.cachedPolicyFor(name, ds.Name); own != nil {
		if own.policy.Status.DaemonSetUID == "" {
			// The inherited policy has the only copy of the rollout's memory.
			return inheritance{}
		}
		return inheritance{remove: stored}
	}
	clusterPolicies, namespace := slices.Collect(maps.Values(c.clusterPolicies.items)), c.namespaces.items[ds.Namespace]
	if c.clusterPolicies.version == "" || (namespace == nil && slices.ContainsFunc(clusterPolicies, policy.SelectsByNamespace)) {
		// There is no telling, as the CRD is not served or the namespace is yet to be seen.
		return inheritance{}
	}
	if stored != nil && ds.Annotations[policy.OptOutAnnotation] != "none" {
		if from := c.clusterPolicies.items[policy.InheritedFrom(stored)]; from != nil && policy.HasInvalidSelector(from) {
			// A slip in it must not release the rollouts that it has.
			return inheritance{}
		}
	}
	source := policy.Select(clusterPolicies, ds, ptr.Deref(namespace, cachedNamespace{}).labels)
	if source == nil {
		return inheritance{remove: stored}
	}
	wanted := policy.Inherit(source, ds)
	// What has that name may have lost its annotations. It is left alone only if it is another DaemonSet's own policy.
	named := c.policies.items[cache.MetaObjectToName(wanted).String()]
	switch {
	case named == nil:
		return inheritance{write: wanted}
	case stored == nil && c.byNamespace[ds.Namespace][wanted.Name] != nil:
		return inheritance{}
	}
	next := *named.policy
	next.Spec, next.Annotations, next.OwnerReferences = wanted.Spec, labels.Merge(next.Annotations, wanted.Annotations), wanted.OwnerReferences
	if was := named.policy; equality.Semantic.DeepEqual(&was.Spec, &next.Spec) && maps.Equal(was.Annotations, next.Annotations) &&
		equality.Semantic.DeepEqual(was.OwnerReferences, next.OwnerReferences) {
		return inheritance{}
	}
	return inheritance{write: &next}
}

// inheritanceRetry is the pause after a write to an inherited policy that was refused, or had no effect. In replace
// mode the DaemonSet is planned for meanwhile, so that nodes get their pods whatever is wrong with the policy.
const inheritanceRetry = 10 * time.Second

// writeInheritance makes the write that is due to the inherited policy, which comes before planning.
func (s *daemonSetSync) writeInheritance(ctx context.Context) error {
	var err error
	if wanted := s.inheritance.write; wanted == nil {
		if err = s.ctrl.client.DeletePolicy(ctx, s.inheritance.remove); err == nil {
			s.state.removedPolicy = s.inheritance.remove.UID
			s.reportUncovered()
		}
	} else if stored, errWrite := s.ctrl.client.WritePolicy(ctx, wanted); errWrite == nil {
		s.ctrl.cache.policies.addOwnWrite(stored)
		if wanted.ResourceVersion != "" && stored.GetResourceVersion() == wanted.ResourceVersion {
			// Admission keeps it otherwise than the cluster policy has it.
			s.postponeInheritance()
		}
	} else {
		err = errWrite
	}
	// The garbage collector deletes an inherited policy when its cluster policy goes, even as it is being given to another.
	if kube.OutcomeOf(err) == work.Refused && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsTooManyRequests(err) {
		s.ctrl.events.failedInheritance(s.daemonSet.ds, err)
		s.postponeInheritance()
	}
	if err == nil {
		s.requeue()
	}
	return err
}

func (s *daemonSetSync) postponeInheritance() {
	s.ctrl.cache.Lock()
	defer s.ctrl.cache.Unlock()
	s.state.inheritAfter = s.ctrl.clock.Now().Add(inheritanceRetry)
	s.ctrl.clock.AfterFunc(inheritanceRetry, s.requeue)
}

// inheritanceDue reports whether the sync is to write the inherited policy, and notes how. The caller holds the lock.
func (s *daemonSetSync) inheritanceDue(now time.Time) bool {
	if now.Before(s.state.inheritAfter) || s.daemonSet.ds.Terminating {
		return false
	}
	s.inheritance = s.ctrl.cache.inheritanceOf(s.daemonSet.ds)
	return s.inheritance.write != nil || (s.inheritance.remove != nil && s.inheritance.remove.UID != s.state.removedPolicy)
}
