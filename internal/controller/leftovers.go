package controller

import (
	"context"
	"errors"

	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// noteMarks keeps the set of the nodes that have the mark of a cordon. Either state may be nil.
func (c *clusterCache) noteMarks(before, after *cluster.Node) {
	if before != nil {
		c.marked.Delete(before.Name)
	}
	if after == nil || after.Marks[cluster.CordonMark] == "" {
		return
	}
	c.marked.Insert(after.Name)
	select {
	case c.markSeen <- struct{}{}:
	default:
	}
}

// leftovers returns, by node, the patches that remove the marks which no slot accounts for, and whether any node has a mark. Those
// of `rollcall roll` are not the controller's to judge. It takes the lock.
func (c *clusterCache) leftovers() (patches map[string]*cluster.NodePatch, marked bool) {
	c.Lock()
	defer c.Unlock()
	patches = map[string]*cluster.NodePatch{}
	for name := range c.marked {
		node := c.nodes.items[name]
		patch := node.ReleaseCordon(func(h cluster.Holder) bool { return !h.Roll && !c.accounts(h, node) })
		if patch != nil && !c.stock.running() {
			patches[name] = patch
		}
	}
	return patches, len(c.marked) > 0
}

func (c *clusterCache) accounts(h cluster.Holder, node *cluster.Node) bool {
	d := c.byNamespace[h.Namespace][h.DaemonSet]
	return d != nil && c.options.NodeActions.Allows(h.Namespace) &&
		policy.Accounts(d.planner.DaemonSet(), c.policyOf(cache.NewObjectName(h.Namespace, h.DaemonSet)), node)
}

// removeLeftovers undoes what a slot can no longer undo, as after the deletion of its policy or its DaemonSet. A slot is stored
// before its node is marked, so the marks alone tell. It costs nothing while no node has one.
func (c *Controller) removeLeftovers(ctx context.Context) {
	for ctx.Err() == nil {
		patches, marked := c.cache.leftovers()
		if !marked {
			select {
			case <-ctx.Done():
			case <-c.cache.markSeen:
			}
			continue
		}
		pause := pollInterval
		for node, patch := range patches {
			if !c.removeLeftover(ctx, node, patch) {
				pause = maxRetryDelay
			}
		}
		select {
		case <-ctx.Done():
		case <-c.clock.After(pause):
		}
	}
}

func (c *Controller) removeLeftover(ctx context.Context, node string, patch *cluster.NodePatch) (ok bool) {
	timed, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	switch err := c.client.PatchNode(timed, node, patch); {
	case err == nil:
		c.log.Info("Removed a cordon that no rollout accounts for", "node", node, "uncordoned", patch.Uncordons())
	case !errors.Is(err, kube.ErrNodeChanged) && ctx.Err() == nil:
		c.log.Error(err, "Could not remove a cordon that no rollout accounts for; `rollcall cleanup` does it with your own rights", "node", node)
		return false
	}
	return true
}
