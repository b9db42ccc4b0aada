package sim

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

// SetHelper adds or replaces a helper pod.
func (c *Cluster) SetHelper(pod *cluster.Helper) {
	c.Helpers[pod.Name] = pod
	planner := c.Planner
	c.deliver(func() { planner.SetHelper(pod); c.due = true })
}

// ChangeHelper edits a copy of a helper pod and stores it, if the pod still exists.
func (c *Cluster) ChangeHelper(pod *cluster.Helper, edit func(*cluster.Helper)) {
	if now := c.Helpers[pod.Name]; now != nil && now.UID == pod.UID {
		changed := *now
		edit(&changed)
		c.SetHelper(&changed)
	}
}

// RemoveHelper removes a helper pod, if it exists.
func (c *Cluster) RemoveHelper(name string) {
	if pod, planner := c.Helpers[name], c.Planner; pod != nil {
		delete(c.Helpers, name)
		c.deliver(func() { planner.RemoveHelper(pod); c.due = true })
	}
}

func (c *Cluster) writeHelper(action work.Action) work.Outcome {
	if action.Op == work.DeleteHelper {
		if pod := c.Helpers[action.Pod.Name]; pod == nil || pod.UID != action.Pod.UID {
			return work.Overtaken
		}
		c.RemoveHelper(action.Pod.Name)
		return work.Landed
	}
	if c.Helpers[action.PodName] != nil {
		return work.Overtaken
	}
	// Its UID takes no serial number, since those are in the names of the daemon's pods.
	c.helpersMade++
	pod := &cluster.Helper{
		Namespace: c.DaemonSet.Namespace, Name: action.PodName, UID: types.UID(fmt.Sprint("helper-", c.helpersMade)), DaemonSet: c.DaemonSet.Name, Hash: action.Revision.Hash,
		Purpose: action.Helper.Purpose, Node: action.Node, OfRoll: action.Helper.OfRoll, Created: c.Now, Stage: cluster.Pulled,
	}
	if c.Helping != nil {
		c.Helping(pod, action.Helper)
	}
	c.SetHelper(pod)
	return work.Landed
}
