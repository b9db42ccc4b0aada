package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

func (o *Options) drains() bool { return o.Rollout.NodePreparation == v1alpha1.PreparationDrain }

func requireDrainRights(ctx context.Context, client *kube.Client) error {
	if err := requireRights(ctx, client, append(rights.NodeActions(), rights.Right{Verbs: []string{"list"}, Resource: "pods"})...); err != nil {
		return fmt.Errorf("a drain cordons nodes and evicts their pods: %w", err)
	}
	return nil
}

func holderOfRoll(ds *cluster.DaemonSet) cluster.Holder {
	return cluster.Holder{Namespace: ds.Namespace, DaemonSet: ds.Name, Roll: true}
}

// HasMarks reports whether a roll of a DaemonSet has its mark on any of some nodes.
func HasMarks(ds *cluster.DaemonSet, nodes []*cluster.Node) bool {
	return slices.ContainsFunc(nodes, func(node *cluster.Node) bool {
		return slices.Contains(node.CordonHolders(), holderOfRoll(ds))
	})
}

// IsRunning reports whether a roll of a DaemonSet renews its Lease. Finding out that it does not can take the Lease's duration.
func IsRunning(ctx context.Context, client *kube.Client, ds *cluster.DaemonSet, screen Screen) (bool, error) {
	l := &lease{client: client.Typed.CoordinationV1().Leases(ds.Namespace), ds: ds, clock: clock.RealClock{}}
	_, err := l.waitUntilFree(ctx, screen)
	if errors.Is(err, errAnotherRoll) {
		return true, nil
	}
	return false, err
}

// actOnNodes takes the patches of nodes and the evictions among some actions, and reports whether there were any.
func (r *Roll) actOnNodes(ctx context.Context, actions []work.Action) bool {
	actions = slices.DeleteFunc(slices.Clone(actions), func(a work.Action) bool { return !a.Op.ActsOnNode() })
	if len(actions) == 0 {
		return false
	}
	if err := r.guard(ctx); err != nil {
		r.mirror.disconnect(err)
		return true
	}
	r.Marked = true
	// A cordon that was cut short could land after Uncordon has looked.
	for _, attempt := range r.executor().Begin(actions).Send(context.WithoutCancel(ctx)) {
		switch action := attempt.Action; {
		case attempt.Outcome != work.Landed:
		case action.Op == work.Evict:
			r.Screen.Log(Note, fmt.Sprintf("%s: evicted pod %s/%s", action.Node, action.Pod.Namespace, action.Pod.Name))
		case action.Patch.Cordon != nil:
			r.Screen.Log(Note, action.Node+": "+action.Detail+"ed")
		}
	}
	r.mirror.drain()
	return true
}

// Uncordon lifts the cordons of this roll and of any earlier one that was killed, even if the context has ended. It tells of
// any that it must leave.
func (r *Roll) Uncordon(ctx context.Context) {
	if !r.Marked {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*requestTimeout)
	defer cancel()
	advice := "; " + text.Inline("rollcall cleanup") + " lifts what a roll has left"
	nodes, err := r.Client.NodesWithCordonMark(ctx)
	if err != nil {
		r.Screen.Log(Warning, "nodes may be left cordoned ("+err.Error()+")"+advice)
	}
	own := holderOfRoll(r.DaemonSet)
	for _, node := range nodes {
		if !slices.Contains(node.CordonHolders(), own) {
			continue
		}
		patch, err := r.Client.EditNode(ctx, node.Name, func(n *cluster.Node) *cluster.NodePatch {
			return n.ReleaseCordon(func(h cluster.Holder) bool { return h == own })
		})
		switch {
		case err != nil:
			r.Screen.Log(Warning, node.Name+" is left cordoned ("+err.Error()+")"+advice)
		case patch == nil && node.Rebooting:
			r.Screen.Log(Warning, node.Name+" is left cordoned while kured reboots it"+advice)
		case patch != nil && patch.Uncordons():
			r.Screen.Log(Note, node.Name+": uncordoned")
		}
	}
}

// drainsChanged logs what each drain has begun to wait for, and the nodes that are passed over.
func (r *reporter) drainsChanged(before, after *v1alpha1.DaemonSetPolicyStatus) {
	for _, s := range after.Slots {
		isKnown := func(old v1alpha1.Slot) bool { return old.Node == s.Node && old.WaitingFor == s.WaitingFor }
		if reason := s.WaitingFor.Reason; reason != "" && reason != v1alpha1.WaitPodsEnding && !slices.ContainsFunc(before.Slots, isKnown) {
			r.screen.Log(Note, s.Node+": waiting for "+s.WaitingFor.Message)
		}
	}
	for _, u := range after.Undrained {
		if !slices.ContainsFunc(before.Undrained, func(old v1alpha1.UndrainedNode) bool { return old.Node == u.Node }) {
			r.screen.Log(Warning, u.Node+" is passed over: "+describeUndrained(u))
		}
	}
}

func describeUndrained(u v1alpha1.UndrainedNode) string {
	return "its drain did not finish, and was waiting for " + u.WaitingFor.Message
}
