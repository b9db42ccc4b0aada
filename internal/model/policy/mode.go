package policy

import "rollcall.dev/rollcall/api/v1alpha1"

// Mode says who follows a policy, and so what can be done about a DaemonSet's pods.
type Mode uint8

// The values of Mode.
const (
	// Replace is rollcall's controller in place of the stock one. It creates and deletes pods.
	Replace Mode = iota
	// Companion is rollcall's controller beside the stock one, for a DaemonSet that is not Guarded. It only deletes pods, and
	// its pod webhook makes the stock controller's new pods stable ones.
	Companion
	// CompanionWithoutWebhooks only deletes pods, so every new pod is of the DaemonSet's template.
	CompanionWithoutWebhooks
	// Terminal is `rollcall roll`. It only deletes pods too, and it stores nothing.
	Terminal
	// Guarded is rollcall's controller beside a stock one that the guard keeps from deleting the DaemonSet's pods. It creates
	// and deletes pods as in Replace, but the stock controller covers nodes too, and writes the status and the history.
	Guarded
)

// ModeOf returns the mode of the controller that last wrote a policy's status. With no policy or no status it returns
// Replace, which without a policy does just what the stock controller does.
func ModeOf(policy *v1alpha1.DaemonSetPolicy) Mode {
	switch {
	case policy == nil || policy.Status.Mode != v1alpha1.ModeCompanion:
		return Replace
	case policy.Status.Guarded:
		return Guarded
	case policy.Status.Webhook:
		return Companion
	default:
		return CompanionWithoutWebhooks
	}
}

// InStatus returns a controller's mode as a policy's status records it, in the fields mode and webhook.
func (m Mode) InStatus() (mode v1alpha1.Mode, webhook bool) {
	if m == Replace {
		return v1alpha1.ModeReplace, false
	}
	return v1alpha1.ModeCompanion, m != CompanionWithoutWebhooks && m != Terminal
}

// CreatesPods reports whether rollcall creates the pods that it needs, and makes all removals.
func (m Mode) CreatesPods() bool { return m == Replace || m == Guarded }

// BesideStock reports whether the stock controller runs.
func (m Mode) BesideStock() bool { return m != Replace }

// CanRollBack reports whether a new pod can be of another revision than the DaemonSet's template.
func (m Mode) CanRollBack() bool { return m.CreatesPods() || m == Companion }

// Stored reports whether the policy is in the API server, where the steering commands can reach it.
func (m Mode) Stored() bool { return m != Terminal }
