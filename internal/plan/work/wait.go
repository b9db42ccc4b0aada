package work

// WaitCode is the kind of a Wait. Its values appear in JSON output.
type WaitCode string

// The values of WaitCode.
const (
	WaitBackOff      WaitCode = "BackOff"
	WaitRemovalGrace WaitCode = "RemovalGrace"
	WaitRemovalHeld  WaitCode = "RemovalHeld"
	WaitOnDelete     WaitCode = "OnDelete"
	WaitForSlot      WaitCode = "WaitingForSlot"
	WaitForWave      WaitCode = "WaitingForWave"
	WaitForDrain     WaitCode = "WaitingForDrain"
	// WaitForLock is a node that another DaemonSet of the exclusion group is updating.
	WaitForLock WaitCode = "WaitingForLock"
	// WaitRolloutHeld is a rollout that, as a whole, is paused, waiting, halted or rolled back.
	WaitRolloutHeld WaitCode = "RolloutHeld"
	// WaitDeferred is a node that the rollout passes over for now.
	WaitDeferred WaitCode = "Deferred"
	// WaitNoReplacement is an outdated pod on a node that can get no new one.
	WaitNoReplacement WaitCode = "NoReplacement"
	// WaitKeptByStable is a node that only the stable revision admits.
	WaitKeptByStable WaitCode = "KeptByStable"
	// WaitBypassedWebhook is a node that got the target before the rollout reached it.
	WaitBypassedWebhook WaitCode = "SlippedThrough"
	// WaitPrePull is a node that keeps its pod until it has pulled the target's images.
	WaitPrePull WaitCode = "PrePulling"
	// WaitUpdating is a node that holds a slot.
	WaitUpdating WaitCode = "Updating"
)

// Wait is why a node is not yet as the DaemonSet's template would have it.
type Wait struct {
	Code    WaitCode
	Message string
}

// NoReplacement is the wait of an outdated pod that a policy keeps, because it could not be replaced.
var NoReplacement = &Wait{WaitNoReplacement, "the outdated pod stays, because the node can get no new one"}

// ForSlot returns the wait of a node whose turn is only a matter of the budget. Holders names those that use it up.
func ForSlot(holders string) *Wait {
	if holders == "" {
		return &Wait{WaitForSlot, "waiting for its turn to be updated"}
	}
	return &Wait{WaitForSlot, "waiting for its turn, after " + holders}
}
