package controller

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/startup"
)

// This file removes the taints that policies name as spec.startupTaint. One taint can wait for several DaemonSets, so nodes have a
// queue of their own.

const (
	// taintWorkers bounds the share of the rate limit that a burst of new nodes takes from their pods.
	taintWorkers = 4
	// taintRecheck is the pause before a node that still waits is judged again, for what changes with no assessment of it.
	taintRecheck = 30 * time.Second
)

// startupTaints is the cache's part. The cache's lock guards it.
type startupTaints struct {
	// named are the keys that the policies of the listed namespaces name, and inheritable those that cluster policies do.
	named, inheritable sets.Set[string]
	// waiting has the DaemonSets that each tainted node waits for.
	waiting map[string][]types.NamespacedName
	// queue has the names of nodes. It is nil unless some namespace may act on nodes.
	queue workqueue.TypedRateLimitingInterface[string]
}

func (t *startupTaints) queueIfTainted(node *cluster.Node) {
	isNamed := func(taint corev1.Taint) bool { return t.named.Has(taint.Key) || t.inheritable.Has(taint.Key) }
	if slices.ContainsFunc(node.Taints, isNamed) || t.waiting[node.Name] != nil {
		t.queue.Add(node.Name)
	}
}

// queueTaintedNodes is for a change to which DaemonSets name a taint.
func (c *clusterCache) queueTaintedNodes() {
	if len(c.taints.named)+len(c.taints.inheritable)+len(c.taints.waiting) == 0 {
		return
	}
	for _, node := range c.nodes.items {
		c.taints.queueIfTainted(node)
	}
}

// noteNamedTaints is called when a policy or cluster policy may have begun or ceased to name a taint.
func (c *clusterCache) noteNamedTaints() {
	if c.taints.queue == nil {
		return
	}
	c.taints.named, c.taints.inheritable = sets.New[string](), sets.New[string]()
	for _, cached := range c.policies.items {
		if key := startupTaintOf(cached); key != "" && c.options.NodeActions.Allows(cached.policy.Namespace) {
			c.taints.named.Insert(key)
		}
	}
	for _, p := range c.clusterPolicies.items {
		if key := p.Spec.Policy.StartupTaint; key != "" {
			c.taints.inheritable.Insert(string(key))
		}
	}
	c.queueTaintedNodes()
}

func startupTaintOf(cached *cachedPolicy) string {
	if cached == nil {
		return ""
	}
	return string(cached.policy.Spec.StartupTaint)
}

// taintsOf returns the keys of the taints that wait for a DaemonSet. That goes by the policy which it is about to inherit, or may.
func (c *clusterCache) taintsOf(d *daemonSetState) (keys []string) {
	ds, cached := d.planner.DaemonSet(), c.cachedPolicyOf(d.name)
	if ds.Terminating || ds.SelectsAll || !c.options.NodeActions.Allows(ds.Namespace) {
		return nil
	}
	if len(c.taints.inheritable) == 0 {
		return []string{startupTaintOf(cached)}
	}
	if next := c.inheritanceOf(ds).write; next != nil {
		return []string{string(next.Spec.StartupTaint)}
	}
	if cached == nil && c.namespaces.items[ds.Namespace] == nil {
		for _, p := range c.clusterPolicies.items {
			anywhere := v1alpha1.ClusterDaemonSetPolicy{ObjectMeta: p.ObjectMeta, Spec: p.Spec}
			if anywhere.Spec.NamespaceSelector = nil; policy.WhyNotSelected(&anywhere, ds, nil) == "" {
				keys = append(keys, string(p.Spec.Policy.StartupTaint))
			}
		}
	}
	return append(keys, startupTaintOf(cached))
}

// judgeTaints returns the write that is due to a node, which may be nil, the daemons that it rests on, and when to judge it again.
func (c *clusterCache) judgeTaints(name string) (patch *cluster.NodePatch, owners []*cluster.DaemonSet, again time.Duration) {
	c.Lock()
	defer c.Unlock()
	delete(c.taints.waiting, name)
	node, now := c.nodes.items[name], c.clock.Now()
	if node == nil {
		return nil, nil, 0
	}
	if c.stock.running() {
		return nil, nil, pollInterval
	}
	var daemons []startup.Daemon
	for _, d := range c.byUID {
		for _, key := range c.taintsOf(d) {
			if node.HasTaint(key) {
				d.planner.Refresh(now)
				daemons = append(daemons, d.planner.Daemon(name, key))
			}
		}
	}
	verdicts := startup.Judge(node, daemons, now)
	for _, v := range verdicts {
		if v.Outcome == startup.AwaitDaemons {
			c.taints.waiting[name], again = append(c.taints.waiting[name], v.Awaited...), taintRecheck
		}
	}
	patch, wake := startup.Due(node, verdicts)
	if !wake.IsZero() {
		again = min(wake.Sub(now), taintRecheck)
	}
	for _, d := range daemons {
		if patch != nil && slices.Contains(patch.Untaint, d.Taint) {
			owners = append(owners, c.byNamespace[d.Name.Namespace][d.Name.Name].planner.DaemonSet())
		}
	}
	return patch, owners, again
}

// taintedNodes counts, for each DaemonSet, the nodes whose start-up taint waits for it. The caller holds the lock.
func (c *clusterCache) taintedNodes() map[types.NamespacedName]int {
	counts := map[types.NamespacedName]int{}
	for node, awaited := range c.taints.waiting {
		for _, name := range awaited {
			if c.nodes.items[node] != nil {
				counts[name]++
			}
		}
	}
	return counts
}

// startTaintWorkers must be called only once the cache has every DaemonSet, policy and pod.
func (c *Controller) startTaintWorkers(ctx context.Context) {
	queue := c.cache.taints.queue
	if queue == nil {
		return
	}
	context.AfterFunc(ctx, queue.ShutDown)
	for range taintWorkers {
		c.running.Go(func() {
			for name, shutDown := queue.Get(); !shutDown && ctx.Err() == nil; name, shutDown = queue.Get() {
				if c.untaint(ctx, name) {
					queue.Forget(name)
				} else {
					queue.AddRateLimited(name)
				}
				queue.Done(name)
			}
		})
	}
}

// untaint removes the taints that are due to go from a node, and reports whether that needs no other try.
func (c *Controller) untaint(ctx context.Context, name string) bool {
	patch, owners, again := c.cache.judgeTaints(name)
	if again > 0 {
		c.cache.taints.queue.AddAfter(name, again)
	}
	if patch == nil {
		return true
	}
	timed, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err, keys := c.client.PatchNode(timed, name, patch), strings.Join(patch.Untaint, ", ")
	switch {
	case err == nil:
		c.log.Info("Removed start-up taint", "node", name, "taint", keys)
		node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: patch.UID}
		c.events.policies.Eventf(node, corev1.EventTypeNormal, "StartupTaintRemoved", "Removed taint %s, which has no daemon left to wait for", keys)
	case errors.Is(err, kube.ErrNodeChanged) || ctx.Err() != nil:
		// The watch is about to show how.
	default:
		c.log.Error(err, "Could not remove start-up taint; trying again", "node", name, "taint", keys)
		for _, ds := range owners {
			c.events.policies.Eventf(reference(ds), corev1.EventTypeWarning, "FailedUntaint", "Error removing taint %s from node %s: %v", keys, name, err)
		}
		return false
	}
	return true
}
