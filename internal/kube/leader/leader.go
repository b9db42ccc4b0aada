// Package leader has the Lease for the controller's leader election, and the Profile that the leader records on it.
package leader

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	typed "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// LeaseName is the same in every mode, so that only one controller acts on a cluster.
const LeaseName = "rollcall"

// profileAnnotation holds the Profile of the Lease's latest holder, as JSON.
const profileAnnotation = "rollcall.dev/controller"

// Mode is a value of the controller's --mode, as the Lease and the metrics also spell it. A policy's status spells the
// same modes with capitals, as v1alpha1.Mode.
type Mode string

// The values of Mode.
const (
	Replace   Mode = "replace"
	Companion Mode = "companion"
)

// Profile describes a running controller, for `rollcall doctor` and `plan`. No decision of a controller depends on it.
type Profile struct {
	Mode    Mode   `json:"mode"`
	Version string `json:"version,omitempty"`
	// User and Groups are the controller's identity, as the API server authenticates it.
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// WebhookNamespace is the namespace of the webhooks' Secret; empty without webhooks.
	WebhookNamespace string `json:"webhookNamespace,omitempty"`
	// NodeActions is its --node-action-namespaces.
	NodeActions []string `json:"nodeActions,omitempty"`
	// Notifies is set if it has receivers of notifications.
	Notifies bool `json:"notifies,omitempty"`
	// StandingBy is set while the controller makes no writes because the stock controller is running.
	StandingBy bool `json:"standingBy,omitempty"`
}

// ProfileOf returns the profile of a Lease's latest holder; nil if it is missing or invalid.
func ProfileOf(lease *coordinationv1.Lease) *Profile {
	var profile Profile
	if json.Unmarshal([]byte(lease.Annotations[profileAnnotation]), &profile) != nil || (profile.Mode != Replace && profile.Mode != Companion) {
		return nil
	}
	return &profile
}

// NewLock returns the lock for an election. Every write to the Lease calls profile, which must not block.
func NewLock(config *rest.Config, namespace string, renewDeadline time.Duration, profile func() Profile) (*resourcelock.LeaseLock, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("name this replica: %w", err)
	}
	config = rest.AddUserAgent(rest.CopyConfig(config), "leader-election")
	// If one request hangs, there must be time for a second before the renew deadline.
	config.Timeout = max(renewDeadline/2, time.Second)
	client, err := typed.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("set up the Lease's client: %w", err)
	}
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: LeaseName},
		Client:     profileWriter{client.Leases(namespace), profile},
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}, nil
}

// profileWriter adds the profile to the Leases that it writes, in one namespace.
type profileWriter struct {
	typed.LeaseInterface

	profile func() Profile
}

func (w profileWriter) Leases(string) typed.LeaseInterface { return w }

func (w profileWriter) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return w.LeaseInterface.Create(ctx, w.withProfile(lease), options)
}

func (w profileWriter) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return w.LeaseInterface.Update(ctx, w.withProfile(lease), options)
}

func (w profileWriter) withProfile(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	if text, err := json.Marshal(w.profile()); err == nil {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, profileAnnotation, string(text))
	}
	return lease
}
