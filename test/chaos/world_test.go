package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// The observer has types of its own, and shares no code with the controller that it judges.

type pod struct {
	name, node, image, hash, configMap string
	uid, owner                         types.UID
	// created is by the server's clock, and started by the node's.
	created, started                    time.Time
	bound, ready, terminating, finished bool
	// marked is set if the guard is to keep it, and byStock if the stock controller created it.
	marked, byStock bool
}

func (p *pod) live() bool { return !p.terminating && !p.finished }

// crashes reports whether an image is that of a bad release.
func crashes(image string) bool { return strings.Contains(image, "crash") }

type node struct {
	name         string
	uid          types.UID
	eligible, up bool
	// byHand is set if the test has cordoned the node, and marked if it has an annotation of rollcall's.
	cordoned, byHand, marked bool
}

type daemonSet struct {
	uid        types.UID
	generation int64
	image      string
	minReady   time.Duration
	status     appsv1.DaemonSetStatus
}

// change is one event of one watch. It has one object, unless it is a calm.
type change struct {
	// version orders the changes of all resources, since they are in one etcd.
	version uint64
	// seen is when the observer learned of it.
	seen time.Time
	// listed is set if it was found by listing anew, so that its place among its neighbors is not known.
	listed bool
	gone   bool

	pod *pod
	// helper is a pre-pull or a trial pod.
	helper    *pod
	node      *node
	daemonSet *daemonSet
	policy    *v1alpha1.DaemonSetPolicyStatus
	// calm marks a moment when no fault was at work and the fleet was as it should be.
	calm    bool
	outlook outlook
}

// outlook is what is to come between one calm and the next.
type outlook struct {
	// pins is set if nothing will hinder the webhook.
	pins bool
	// restarts is set if the control plane will be down, for as long as the machine takes.
	restarts bool
}

func (c change) String() string {
	text := fmt.Sprintf("%s %d ", c.seen.Format("15:04:05.000"), c.version)
	switch {
	case c.pod != nil:
		p := c.pod
		text += fmt.Sprintf("pod %s on %s: %s (%s) ready=%t terminating=%t marked=%t byStock=%t",
			p.name, p.node, p.image, p.hash, p.ready, p.terminating, p.marked, p.byStock)
	case c.helper != nil:
		text += fmt.Sprintf("helper pod %s on %s: %s", c.helper.name, c.helper.node, c.helper.image)
	case c.node != nil:
		text += fmt.Sprintf("node %s: eligible=%t up=%t cordoned=%t marked=%t", c.node.name, c.node.eligible, c.node.up, c.node.cordoned, c.node.marked)
	case c.daemonSet != nil:
		ds := c.daemonSet
		text += fmt.Sprintf("DaemonSet %.8s: %s generation=%d observed=%d", ds.uid, ds.image, ds.generation, ds.status.ObservedGeneration)
	case c.policy != nil:
		text += fmt.Sprintf("policy %s: %s; guarded=%t; slots", c.policy.Phase, c.policy.Reason, c.policy.Guarded)
		for _, slot := range c.policy.Slots {
			text += " " + slot.Node + "=" + slot.Revision
		}
	default:
		text += "calm"
	}
	if c.gone {
		text += " gone"
	}
	if c.listed {
		text += " (listed)"
	}
	return text
}

// world is one seed's part of the cluster.
type world struct {
	// pods are by UID, since a creation that is repeated after its pod has gone uses the name again.
	pods      map[types.UID]*pod
	helpers   map[types.UID]*pod
	nodes     map[string]*node
	daemonSet daemonSet
	rollout   v1alpha1.DaemonSetPolicyStatus
}

func newWorld() world {
	return world{pods: map[types.UID]*pod{}, helpers: map[types.UID]*pod{}, nodes: map[string]*node{}}
}

func (w *world) apply(c change) {
	switch {
	case c.pod != nil && c.gone:
		delete(w.pods, c.pod.uid)
	case c.pod != nil:
		w.pods[c.pod.uid] = c.pod
	case c.helper != nil && c.gone:
		delete(w.helpers, c.helper.uid)
	case c.helper != nil:
		w.helpers[c.helper.uid] = c.helper
	case c.node != nil && c.gone:
		delete(w.nodes, c.node.name)
	case c.node != nil:
		w.nodes[c.node.name] = c.node
	case c.daemonSet != nil && c.gone:
		w.daemonSet = daemonSet{}
	case c.daemonSet != nil:
		w.daemonSet = *c.daemonSet
	case c.policy != nil:
		w.rollout = *c.policy
	}
}

// podsOn returns the present DaemonSet's pods on a node that are as keep wants them.
func (w *world) podsOn(node string, keep func(*pod) bool) []*pod {
	return slices.DeleteFunc(slices.Collect(maps.Values(w.pods)), func(p *pod) bool {
		return p.node != node || p.owner != w.daemonSet.uid || !keep(p)
	})
}

// goal is what the test has asked of the cluster.
type goal struct {
	// nodes says of each node whether it is eligible.
	nodes      map[string]bool
	uid        types.UID
	generation int64
	// template is the DaemonSet's image, and good the latest one that works.
	template, good string
}

// reached returns nil if the fleet, the DaemonSet's status and the policy's are as the goal demands.
func (w *world) reached(g goal, p profile) error {
	if ds := w.daemonSet; ds.uid != g.uid || ds.generation != g.generation || len(w.nodes) != len(g.nodes) {
		return errors.New("the observer is behind the test's own changes")
	}
	var desired int32
	var hash string
	for _, name := range slices.Sorted(maps.Keys(g.nodes)) {
		if n := w.nodes[name]; n == nil || !n.up || n.eligible != g.nodes[name] {
			return fmt.Errorf("node %s is not as the test left it", name)
		}
		if n := w.nodes[name]; n.marked || n.cordoned != n.byHand {
			return fmt.Errorf("node %s is left with cordoned=%t and marked=%t", name, n.cordoned, n.marked)
		}
		if !g.nodes[name] {
			continue
		}
		pods := w.podsOn(name, func(p *pod) bool { return p.live() && p.ready && p.image == g.good })
		if len(pods) != 1 {
			return fmt.Errorf("%s has %d ready pods of %s", name, len(pods), g.good)
		}
		if pods[0].marked != p.guarded {
			return fmt.Errorf("the pod of %s has marked=%t", name, pods[0].marked)
		}
		desired, hash = desired+1, pods[0].hash
	}
	for _, left := range w.helpers {
		return fmt.Errorf("helper pod %s is left on %s", left.name, left.node)
	}
	if len(w.pods) != int(desired) {
		return fmt.Errorf("there are %d pods for %d nodes", len(w.pods), desired)
	}
	updated, phase := desired, v1alpha1.PhaseStable
	if g.template != g.good {
		updated, phase = 0, v1alpha1.PhaseRolledBack
	}
	return cmp.Or(w.statusIs(desired, updated), w.policyIs(p, phase, hash, v1alpha1.NodeCounts{
		Desired: desired, Updated: updated, Available: desired, Ineligible: int32(len(g.nodes)) - desired,
	}))
}

func (w *world) statusIs(desired, updated int32) error {
	s := w.daemonSet.status
	got := [...]int32{s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.NumberReady, s.NumberAvailable, s.UpdatedNumberScheduled, s.NumberUnavailable, s.NumberMisscheduled}
	if want := [...]int32{desired, desired, desired, desired, updated, 0, 0}; got != want || s.ObservedGeneration != w.daemonSet.generation {
		return fmt.Errorf("the DaemonSet's status is %+v at generation %d; want %d nodes, %d of them updated", s, w.daemonSet.generation, desired, updated)
	}
	return nil
}

func (w *world) policyIs(p profile, phase v1alpha1.Phase, stable string, counts v1alpha1.NodeCounts) error {
	s := w.rollout
	if p.policy && (s.DaemonSetUID != w.daemonSet.uid || s.ObservedDaemonSetGeneration != w.daemonSet.generation ||
		s.Guarded != p.guarded || s.Phase != phase || s.StableRevision != stable || s.Nodes != counts || len(s.Slots) > 0) {
		return fmt.Errorf("the policy's status is %+v; want %s on %s with %+v", s, phase, stable, counts)
	}
	return nil
}
