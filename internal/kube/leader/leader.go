// Package leader is the Lease through which one controller acts at a time, and what its holder says there of itself.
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

// LeaseName is the same in every mode, so that no two rollcalls act on one cluster.
const LeaseName = "rollcall"

// profileAnnotation holds the Profile of the Lease's latest holder, as JSON.
const profileAnnotation = "rollcall.dev/controller"

// Mode is a value of the controller's --mode.
type Mode string

// The values of Mode.
const (
	Replace   Mode = "replace"
	Companion Mode = "companion"
)

// Profile is what a controller says of itself, for `rollcall doctor`. Nothing acts on it.
type Profile struct {
	Mode    Mode   `json:"mode"`
	Version string `json:"version,omitempty"`
	// User and Groups are whom the API server takes it for.
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// WebhookNamespace is that of the webhooks' Secret; empty if it serves no webhooks.
	WebhookNamespace string `json:"webhookNamespace,omitempty"`
	// StandingBy is set while it does not write, because the stock controller does.
	StandingBy bool `json:"standingBy,omitempty"`
}

// ProfileOf returns that of a Lease's latest holder; nil if it left none that can be read.
func ProfileOf(lease *coordinationv1.Lease) *Profile {
	var profile Profile
	if json.Unmarshal([]byte(lease.Annotations[profileAnnotation]), &profile) != nil || (profile.Mode != Replace && profile.Mode != Companion) {
		return nil
	}
	return &profile
}

// NewLock returns the lock for an election. Each write to the Lease carries the profile of that moment, so profile
// must not block.
func NewLock(config *rest.Config, namespace string, renewDeadline time.Duration, profile func() Profile) (*resourcelock.LeaseLock, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("name this replica: %w", err)
	}
	config = rest.AddUserAgent(rest.CopyConfig(config), "leader-election")
	// One request that hangs must leave time for another.
	config.Timeout = max(renewDeadline/2, time.Second)
	client, err := typed.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("set up the Lease's client: %w", err)
	}
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: LeaseName},
		Client:     signer{client.Leases(namespace), profile},
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}, nil
}

// signer adds the profile to the Leases that it writes, in one namespace.
type signer struct {
	typed.LeaseInterface

	profile func() Profile
}

func (s signer) Leases(string) typed.LeaseInterface { return s }

func (s signer) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return s.LeaseInterface.Create(ctx, s.signed(lease), options)
}

func (s signer) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return s.LeaseInterface.Update(ctx, s.signed(lease), options)
}

func (s signer) signed(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	if text, err := json.Marshal(s.profile()); err == nil {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, profileAnnotation, string(text))
	}
	return lease
}
