package kube

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/api/v1alpha1"
)

const (
	// NamesPolicy names the ValidatingAdmissionPolicy under which a user can record no name but their own, and its binding.
	NamesPolicy = "rollcall-history-users"
	// nameRefusal is in that policy's message.
	nameRefusal = "can record no name but their own"
	// trialUser is a name that nobody has.
	trialUser = "rollcall:trial"
)

// NamesEnforced reports whether the API server keeps a user from recording another's name in a policy's history. It asks by a
// dry run. An error means that the answer is unknown; it is a conflict if the policy has changed.
func (c *Client) NamesEnforced(ctx context.Context, policy *unstructured.Unstructured) (bool, error) {
	status := &v1alpha1.DaemonSetPolicyStatus{History: v1alpha1.History{Actions: []v1alpha1.Action{{ID: trialUser, User: trialUser}}}}
	_, err := writeStatus(ctx, c.Dynamic.Resource(v1alpha1.PolicyResource), policy, status, metav1.DryRunAll)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return strings.Contains(err.Error(), nameRefusal), nil
	}
	return false, err
}

func refusedForNames(err error) bool {
	return err != nil && strings.Contains(err.Error(), "'"+NamesPolicy+"'")
}

// withLastNames returns a status in which only so many of the last actions have their user.
func withLastNames(status *v1alpha1.DaemonSetPolicyStatus, named int) *v1alpha1.DaemonSetPolicyStatus {
	next, actions := *status, slices.Clone(status.History.Actions)
	for i := range len(actions) - named {
		actions[i].User, actions[i].Verified = "", false
	}
	next.History.Actions = actions
	return &next
}
