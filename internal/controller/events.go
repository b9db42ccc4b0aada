package controller

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/work"
)

// eventSource is the stock controller's. Alerts and dashboards match on it, as on the reasons and messages below.
const eventSource = "daemonset-controller"

// events records the stock controller's events on DaemonSets, and rollcall's own, most of them on policies.
type events struct {
	broadcaster record.EventBroadcaster
	daemonSets  record.EventRecorder
	policies    record.EventRecorder
}

func newEvents(client *kube.Client) *events {
	// Each reason has its own rate limit, so that a rollout's routine events do not crowd out its one warning.
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(event *corev1.Event) string { return string(event.InvolvedObject.UID) + event.Reason },
		// Enough for 80 DaemonSets that are busy at once. The default keeps megabytes of messages that never recur.
		LRUCacheSize: 256,
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.Typed.CoreV1().Events("")})
	return &events{
		broadcaster: broadcaster,
		daemonSets:  broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: eventSource}),
		policies:    broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: kube.FieldManager}),
	}
}

// podEventLimiter limits one DaemonSet's SuccessfulCreate and SuccessfulDelete events. After a burst the broadcaster
// sends only one in five minutes, but computes a patch for each one that it drops: a tenth of a rollout's CPU.
type podEventLimiter struct {
	created, deleted flowcontrol.PassiveRateLimiter
}

func newPodEventLimiter(clock clock.PassiveClock) podEventLimiter {
	// The burst is the broadcaster's and the rate is above its own, so this drops no event that would be sent.
	const perSecond, burst = 1.0 / 30, 25
	return podEventLimiter{
		created: flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(perSecond, burst, clock),
		deleted: flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(perSecond, burst, clock),
	}
}

// allow reports whether to record the events of an action that succeeded.
func (l podEventLimiter) allow(action work.Action) bool {
	switch {
	case action.Cause == work.CausePodFailed || action.Cause == work.CausePodSucceeded:
		return true
	case action.Op == work.Create:
		return l.created.TryAccept()
	default:
		return action.Op == work.Delete && l.deleted.TryAccept()
	}
}

func reference(ds *cluster.DaemonSet) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: cluster.Kind.GroupVersion().String(), Kind: cluster.Kind.Kind,
		Namespace: ds.Namespace, Name: ds.Name, UID: ds.UID,
	}
}

func (e *events) podWritten(ds *cluster.DaemonSet, action work.Action, err error) {
	on := reference(ds)
	if action.Cause == work.CausePodFailed {
		e.daemonSets.Eventf(on, corev1.EventTypeWarning, "FailedDaemonPod",
			"Found failed daemon pod %s/%s on node %s, will try to kill it", ds.Namespace, action.Pod.Name, action.Node)
	}
	if action.Cause == work.CausePodSucceeded {
		e.daemonSets.Eventf(on, corev1.EventTypeNormal, "SucceededDaemonPod",
			"Found succeeded daemon pod %s/%s on node %s, will try to delete it", ds.Namespace, action.Pod.Name, action.Node)
	}
	switch {
	case action.Op == work.Create && err == nil:
		e.daemonSets.Eventf(on, corev1.EventTypeNormal, "SuccessfulCreate", "Created pod: %s", action.PodName)
	case action.Op == work.Create:
		// Remove the pod's random name, so that repeated failures are counted in one event.
		message := strings.ReplaceAll(err.Error(), action.PodName, ds.Name+"-")
		e.daemonSets.Eventf(on, corev1.EventTypeWarning, "FailedCreate", "Error creating: %s", message)
	case action.Op == work.Delete && err == nil:
		e.daemonSets.Eventf(on, corev1.EventTypeNormal, "SuccessfulDelete", "Deleted pod: %s", action.Pod.Name)
	case action.Op == work.Delete:
		e.daemonSets.Eventf(on, corev1.EventTypeWarning, "FailedDelete", "Error deleting: %v", err)
	}
}

func (e *events) selectingAll(ds *cluster.DaemonSet) {
	e.daemonSets.Event(reference(ds), corev1.EventTypeWarning, "SelectingAll", "This daemon set is selecting all pods. A non-empty selector is required.")
}

func (e *events) failedRevision(ds *cluster.DaemonSet, err error) {
	if !namespaceTerminating(err) {
		e.daemonSets.Eventf(reference(ds), corev1.EventTypeWarning, "FailedRevision", "No pod is touched until the history is in order: %v", err)
	}
}

func (e *events) failedInheritance(ds *cluster.DaemonSet, err error) {
	if !namespaceTerminating(err) {
		e.policies.Eventf(reference(ds), corev1.EventTypeWarning, "FailedInherit", "The DaemonSet does not have the rules that cluster policies give it: %v", err)
	}
}

// reportUncovered warns, as an inherited policy is deleted, if the DaemonSet has no own one to take its place.
func (s *daemonSetSync) reportUncovered() {
	if removed := s.inheritance.remove; s.policy.policy == removed {
		s.ctrl.events.policies.Eventf(reference(s.daemonSet.ds), corev1.EventTypeWarning, "PolicyLost",
			"Cluster policy %s no longer covers the DaemonSet, so its own update strategy applies", policy.InheritedFrom(removed))
	}
}

// reportHeldBack warns once when a DaemonSet that no policy paces begins to be held back.
func (s *daemonSetSync) reportHeldBack() {
	held := s.decision.HeldBack
	if held != s.state.heldBack && held != policy.NothingHeld {
		s.ctrl.events.policies.Event(reference(s.daemonSet.ds), corev1.EventTypeWarning, string(v1alpha1.ReasonHeldBack), "The DaemonSet is held back: "+held.Advice())
	}
	s.state.heldBack = held
}

// recordRolloutEvents records the differences between the cached policy's status and the one that was just stored.
func (s *daemonSetSync) recordRolloutEvents(stored *v1alpha1.DaemonSetPolicyStatus) {
	object := s.policy.policy
	for _, event := range policy.Events(policy.Commands(object), &object.Status, stored) {
		kind := corev1.EventTypeNormal
		if event.Warning {
			kind = corev1.EventTypeWarning
		}
		if revisions := s.decision.History; revisions != nil {
			event.Message = revisions.WithImages(event.Message, stored.TargetRevision, stored.StableRevision)
		}
		s.ctrl.events.policies.Event(&corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.PolicyKind.Kind,
			Namespace: object.Namespace, Name: object.Name, UID: object.UID,
		}, kind, string(event.Reason), event.Message)
		if event.Reason == policy.GateFailed && s.state != nil {
			s.state.counters.Failed(event.Gate)
		}
	}
}
