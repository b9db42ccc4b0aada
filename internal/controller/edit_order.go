package controller

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// specVersion identifies one state of an object's spec. The zero value is the object's absence.
type specVersion struct {
	uid        types.UID
	generation int64
}

func specVersionOf(object metav1.Object) specVersion {
	return specVersion{object.GetUID(), object.GetGeneration()}
}

func (v specVersion) includes(other specVersion) bool {
	return v.uid == other.uid && v.generation >= other.generation
}

// edits are the versions of a DaemonSet and of its policy.
type edits struct{ daemonSet, policy specVersion }

func (s *daemonSetSync) cachedEdits() edits {
	cached := edits{daemonSet: specVersionOf(s.daemonSet.object)}
	if s.policy != nil {
		cached.policy = specVersionOf(s.policy.object)
	}
	return cached
}

// confirmEdits keeps the edits of a DaemonSet and of its policy in order, though they arrive on separate watches. After
// an edit of one it GETs the other, and has planning wait until the cache has that.
func (s *daemonSetSync) confirmEdits(ctx context.Context) (err error) {
	cached, confirmed, current := s.cachedEdits(), s.state.confirmed, true
	if cached.daemonSet != confirmed.daemonSet {
		if current, err = s.policyIsCurrent(ctx, cached.policy); err != nil {
			return fmt.Errorf("the DaemonSet waits until its policy can be read: %w", err)
		}
	}
	if current && cached.policy != confirmed.policy {
		if current, err = s.daemonSetIsCurrent(ctx, cached.daemonSet); err != nil {
			return fmt.Errorf("the policy's change waits until its DaemonSet can be read: %w", err)
		}
	}
	if !current {
		s.ctrl.queue.AddAfter(s.name, pollInterval)
		return nil
	}
	s.state.confirmed = cached
	s.requeue()
	return nil
}

// policyIsCurrent reports whether the server has no policy newer than the cached one.
func (s *daemonSetSync) policyIsCurrent(ctx context.Context, cached specVersion) (bool, error) {
	fresh, err := s.ctrl.client.GetPolicy(ctx, s.name.AsNamespacedName())
	switch {
	case err == nil:
		return cached.includes(specVersionOf(fresh)), nil
	case apierrors.IsNotFound(err):
		return true, nil
	case apierrors.IsForbidden(err):
		// If the CRD is not installed, the controller needs no right to read policies.
		if served, discoveryErr := s.ctrl.client.Serves(ctx, v1alpha1.PolicyResource); discoveryErr == nil && !served {
			return true, nil
		}
	}
	return false, err
}

// daemonSetIsCurrent reports whether the cached DaemonSet still exists, with the same spec.
func (s *daemonSetSync) daemonSetIsCurrent(ctx context.Context, cached specVersion) (bool, error) {
	fresh, err := s.ctrl.client.Typed.AppsV1().DaemonSets(s.name.Namespace).Get(ctx, s.name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && cached.includes(specVersionOf(fresh)), err
}
