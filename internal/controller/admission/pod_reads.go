package admission

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// This file reads what the decision about a pod rests on.

// A pod waits for at most handoverPolls times handoverInterval, well within the webhook's timeout, while one policy takes over
// from another.
const (
	handoverPolls    = 10
	handoverInterval = 100 * time.Millisecond
)

// readMemory fills in a creation's policy and kept record. If patient, it waits briefly for the leader to store a rollout that is
// between policies. Otherwise a node with a slot would get the wrong pod or two, and one that is joining the template.
func (p podWebhook) readMemory(ctx context.Context, name types.NamespacedName, c *policy.Creation, patient bool) (err error) {
	for polls := 0; ; polls++ {
		if c.Policy, err = p.policy(ctx, name); err != nil {
			return err
		}
		if c.Kept, err = keptRecord(ctx, p.source, name, c.Policy); err != nil || !patient || !c.BetweenPolicies() || polls == handoverPolls {
			return err
		}
		if led, err := p.hasLeader(ctx); !led {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(handoverInterval):
		}
	}
}

// readAround fills in what a creation lacks. If the pod is held at stable, it also reports whether its creator may see that.
func (p podWebhook) readAround(ctx context.Context, request *admission.Request, name types.NamespacedName, c *policy.Creation, held, guarded bool) (authorized bool, _ error) {
	var reads errgroup.Group
	reads.Go(func() (err error) {
		if c.DaemonSet, err = p.daemonSet(ctx, name); err == nil && held {
			c.History, err = readHistory(ctx, p.source, c.DaemonSet)
		}
		if err == nil && guarded {
			err = p.readOthers(ctx, c)
		}
		return err
	})
	reads.Go(func() (err error) { c.Node, err = p.node(ctx, c.Pod.Node); return err })
	if held {
		// Anyone who may create pods can name a DaemonSet as the owner, and must not learn its templates that way.
		reads.Go(func() (err error) {
			authorized, err = p.mayReadRevisions(ctx, request.UserInfo, name.Namespace)
			return err
		})
	}
	err := reads.Wait()
	return authorized, err
}

func (p podWebhook) readOthers(ctx context.Context, c *policy.Creation) (err error) {
	c.Others, err = p.pods(ctx, c.DaemonSet, c.Pod.Node)
	c.Others = slices.DeleteFunc(c.Others, func(other *cluster.Pod) bool { return other.Owner != c.DaemonSet.UID })
	return err
}
