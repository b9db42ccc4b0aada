package ledger

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	// settleTime is how long the watches of nodes, DaemonSets and revisions get to show what led to any deletion.
	settleTime = 2 * time.Second
	// lagTime is how far those watches, and the stock controller's, are taken to lag at most.
	lagTime = 15 * time.Second
)

// decide returns a deletion's cause, unless that has to wait.
func (o *Observer) decide(d *observedDeletion, now time.Time, stopping bool) (cause finding, ready bool) {
	unanswered := d.request != nil && d.request.answered.IsZero()
	if !stopping && (unanswered || now.Sub(d.seen) < settleTime) {
		return finding{}, false
	}
	if d.gap == nil {
		d.replacement = o.replacementOf(d)
	}
	if o.SplitStorage && d.version != "" {
		d.version = unordered
	}
	present := o.stateAround(d.pod)
	during, before := o.classifiers(d, present)
	if cause := ownCause(d, during, before); cause.found() {
		return cause, true
	}
	if cause := during[0].shownByPod(); cause.found() {
		return cause, true
	}
	cause = infer(d, during, before)
	if d.version == "" || now.Sub(d.seen) >= lagTime || !mayChange(d, cause, now) {
		return cause, true
	}
	return unknown("the controller stopped before its watches could show the cause"), stopping
}

// ownCause returns the planner's cause, if it was this process that deleted the pod.
func ownCause(d *observedDeletion, during, before []*classifier) finding {
	// The request may have waited in line while an eviction or a preemption went first.
	request := d.request
	if request == nil || request.outcome == work.Refused || d.pod.disruption == byEvictionAPI || d.pod.disruption == corev1.PodReasonPreemptionByScheduler {
		return finding{}
	}
	// A request that got no answer is weaker evidence than what another client has written on the pod, and than a garbage collector's reason.
	if request.outcome != work.Landed && (during[0].disrupted().explains() || isGarbage(infer(d, during, before))) {
		return finding{}
	}
	// The API server also accepts the deletion of a pod that is terminating already.
	if cluster.Precedes(d.version, request.after) && cmp.Or(during[0].shownByPod(), infer(d, during, before)).explains() {
		return finding{}
	}
	cause := during[0].planned(request.action)
	cause.certain = request.outcome == work.Landed
	return cause
}

// isGarbage reports whether a cause is one for which a garbage collector deletes a pod.
func isGarbage(f finding) bool {
	return f.cause == CauseDaemonSetDeleted || f.cause == work.CauseNodeRemoved
}

// infer returns the cause of another client's deletion, when the pod itself does not show it. There is one rule: the
// cause is Unknown unless every state that the node and the DaemonSet may have been in gives the same answer.
func infer(d *observedDeletion, during, before []*classifier) finding {
	if d.version == "" {
		return unknown("the deletion was not seen as it happened, and the pod does not show its cause")
	}
	cause := during[0].classify()
	for _, c := range during[1:] {
		if other := c.classify(); other.cause != cause.cause {
			return ambiguous(cause, other)
		}
	}
	if d.gap != nil && (cause.cause == CauseExternal || cause.dependsOnNode()) {
		return unknown("no controller was watching; either a client deleted the pod, or its node was ineligible at the time")
	}
	if !during[0].reasonToDelete().found() {
		// A stock controller that lags may have acted on a state that had just ended.
		for _, c := range before {
			if other := c.reasonToDelete(); other.explains() && other.cause != cause.cause {
				return ambiguous(cause, other)
			}
		}
		// With no reason to delete the pod, its DaemonSet exists.
		if peer := during[0].preferredPeer(d.recentPeers); peer != nil && during[0].stock && cause.cause == CauseExternal {
			return unknown("the node also had " + peer.Name + " until just before, so the cause may be External or Duplicate")
		}
	}
	return cause
}

func ambiguous(a, b finding) finding {
	return unknown("the node or the DaemonSet changed at about the same time, so the cause may be " + string(a.cause) + " or " + string(b.cause))
}

// mayChange reports whether a lagging watch could yet show that an inferred cause is wrong. A pod that is new, or has
// been replaced, is a sign that the node and the DaemonSet wanted a pod more lately than their watches show.
func mayChange(d *observedDeletion, cause finding, now time.Time) bool {
	wanted := d.replacement != nil || now.Sub(d.pod.Created) < lagTime
	return !cause.explains() || (wanted && (cause.dependsOnNode() || cause.cause == CauseDaemonSetDeleted))
}

// classifiers returns a classifier for each pair of states that the node and the DaemonSet may have been in during a
// deletion, of which there is at least one, and for each pair that had ended shortly before.
func (o *Observer) classifiers(d *observedDeletion, present ClusterState) (during, before []*classifier) {
	revisions := slices.Clone(o.revisions[d.pod.Owner])
	for _, c := range o.revisionChanges[d.pod.Owner] {
		revisions = append(revisions, c.was)
	}
	// The guard lets the stock controller delete a pod that has finished, or whose mark is missing or lifted.
	barred := present.Guarded && d.pod.Mark == cluster.Marked && !d.pod.Finished()
	nodes := o.nodeChanges.statesNear(d.pod.Node, present.Node, d)
	for age, ds := range o.daemonSetChanges.statesNear(d.pod.Owner, present.DaemonSet, d) {
		own, target := revisionsAt(revisions, d.pod.TemplateHash(), cmp.Or(ds.ended, d.version))
		if d.version == unordered && age > 0 {
			// The newest revision may have come with the change that ended this state.
			target = own
		}
		for i, node := range nodes {
			c := &classifier{observedDeletion: d, ds: ds.object, policy: present.Policy, stock: present.Stock && !barred, guarded: barred, node: node.object, own: own, target: target}
			if i+1 < len(nodes) {
				c.previousNode = nodes[i+1].object
			}
			if ds.ended == "" && node.ended == "" {
				during = append(during, c)
			} else {
				before = append(before, c)
			}
		}
	}
	return inEachNamespaceState(during, o.namespaceChanges.statesNear(d.pod.Namespace, present.NamespaceTerminating, d)), before
}

// inEachNamespaceState returns a copy of the classifiers for each state that the namespace may have been in.
func inEachNamespaceState(classifiers []*classifier, terminating []objectState[bool]) (all []*classifier) {
	for _, state := range terminating {
		for _, c := range classifiers {
			if state.ended == "" {
				in := *c
				in.namespaceTerminating = state.object
				all = append(all, &in)
			}
		}
	}
	return all
}

// replacementOf returns a pod that has come to the node since a deletion was seen, or nil.
func (o *Observer) replacementOf(d *observedDeletion) *cluster.Pod {
	for _, other := range o.pods[keyOf(d.pod.Pod)] {
		if other.UID != d.pod.UID && !slices.ContainsFunc(d.peers, func(peer *cluster.Pod) bool { return peer.UID == other.UID }) {
			return other.Pod
		}
	}
	return nil
}
