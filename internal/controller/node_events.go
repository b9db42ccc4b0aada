package controller

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/plan/work"
)

// reportNodeAction logs the result of a patch of a node or of an eviction, and records its event.
func (s *daemonSetSync) reportNodeAction(action work.Action, err error) {
	log := s.logger().WithValues("action", action.Op, "node", action.Node, "detail", action.Detail)
	if action.Op == work.Evict {
		log = log.WithValues("pod", action.Pod.Namespace+"/"+action.Pod.Name)
	}
	switch {
	case err == nil:
		log.Info("Acted on node")
		s.ctrl.events.actedOnNode(s.name.String(), action)
	case errors.Is(err, kube.ErrNodeChanged) || errors.Is(err, kube.ErrGone) || apierrors.IsTooManyRequests(err):
		log.V(1).Info("Did not act on node", "reason", err.Error())
	case !errors.Is(err, context.Canceled):
		log.Error(err, "Could not act on node")
	}
}

// actedOnNode tells those who look at a node, or at a pod that was evicted, who did that and why.
func (e *events) actedOnNode(daemonSet string, action work.Action) {
	if pod := action.Pod; action.Op == work.Evict {
		e.policies.Eventf(&corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			corev1.EventTypeNormal, "Drained", "Evicted from node %s for an update of DaemonSet %s", action.Node, daemonSet)
		return
	}
	node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: action.Node, UID: action.Patch.UID}
	switch {
	case action.Patch.Uncordons():
		e.policies.Eventf(node, corev1.EventTypeNormal, "Uncordoned", "Uncordoned, as DaemonSet %s no longer needs it drained", daemonSet)
	case action.Patch.Cordon != nil:
		e.policies.Eventf(node, corev1.EventTypeNormal, "Cordoned", "Cordoned for an update of DaemonSet %s", daemonSet)
	}
}
