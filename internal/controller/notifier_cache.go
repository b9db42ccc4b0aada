package controller

import (
	"maps"
	"slices"

	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/guarding"
	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// notifierCache is what the notifier reads of the cache.
type notifierCache struct{ cache *clusterCache }

func (n notifierCache) Rollouts() (all []notice.Rollout) {
	n.cache.Lock()
	defer n.cache.Unlock()
	for _, d := range n.cache.byUID {
		if current := n.cache.policyOf(d.name); current != nil {
			all = append(all, notice.Rollout{DaemonSet: d.planner.DaemonSet(), Status: &current.Status})
		}
	}
	return all
}

func (n notifierCache) Standings() (all []notice.Standing) {
	n.cache.Lock()
	defer n.cache.Unlock()
	standingOf := n.cache.standings()
	for _, d := range n.cache.byUID {
		all = append(all, notice.Standing{DaemonSet: d.planner.DaemonSet(), Standing: standingOf(d)})
	}
	return all
}

// ClusterName takes the most common, so that no one node decides it.
func (n notifierCache) ClusterName() (name string) {
	n.cache.Lock()
	defer n.cache.Unlock()
	counts := map[string]int{}
	for _, node := range n.cache.nodes.items {
		if given := notice.NameInLabels(node.Labels); given != "" {
			if counts[given]++; counts[given] > counts[name] {
				name = given
			}
		}
	}
	return name
}

func (n notifierCache) ConfigMapVersion(namespace, name string) string {
	n.cache.Lock()
	defer n.cache.Unlock()
	return ptr.Deref(n.cache.configMaps.items[cache.NewObjectName(namespace, name).String()], cachedConfigMap{}).version
}

// standings returns a function that says how far a DaemonSet is protected. The caller holds the lock for as long as it uses that.
func (c *clusterCache) standings() func(*daemonSetState) guarding.Standing {
	clusterPolicies := slices.Collect(maps.Values(c.clusterPolicies.items))
	invalidSelector := slices.ContainsFunc(clusterPolicies, func(p *v1alpha1.ClusterDaemonSetPolicy) bool { return guarding.CheckSelectors(p) != nil })
	return func(d *daemonSetState) guarding.Standing {
		ds, counts, current := d.planner.DaemonSet(), d.planner.Counts(), c.policyOf(d.name)
		namespace := ptr.Deref(c.namespaces.items[ds.Namespace], cachedNamespace{})
		return guarding.Of(guarding.Inputs{
			DaemonSet: ds, HasPods: counts.Current+counts.Misscheduled > 0, Policy: current,
			Selected: current == nil && policy.Select(clusterPolicies, ds, namespace.labels) != nil, InvalidSelector: invalidSelector,
		})
	}
}

// observeStatus shows the notifier the policy's stored status, once. The caller holds the lock, and has planned.
func (s *daemonSetSync) observeStatus() {
	if !s.ctrl.notifier.Enabled() || s.policy == nil || s.policy == s.state.observed {
		return
	}
	s.state.observed = s.policy
	find := func(hash string) *cluster.Template {
		if found := s.state.planner.Find(hash); found != nil {
			return found.Template
		}
		return nil
	}
	s.ctrl.notifier.Observe(notice.Rollout{DaemonSet: s.daemonSet.ds, Status: &s.policy.policy.Status, Find: find, Verified: s.state.planner.Verified})
}
