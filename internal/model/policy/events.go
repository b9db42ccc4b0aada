package policy

import (
	"fmt"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/text"
)

// EventReason is the reason of an event about a rollout. Its values are public.
type EventReason string

// The values of EventReason.
const (
	RolloutStarted   EventReason = "RolloutStarted"
	WaveStarted      EventReason = "WaveStarted"
	WavePassed       EventReason = "WavePassed"
	AwaitingApproval EventReason = "AwaitingApproval"
	RolloutWaiting   EventReason = "RolloutWaiting"
	RolloutPaused    EventReason = "RolloutPaused"
	RolloutResumed   EventReason = "RolloutResumed"
	HarmSuspected    EventReason = "HarmSuspected"
	GateFailed       EventReason = "GateFailed"
	RolloutHalted    EventReason = "RolloutHalted"
	RollingBack      EventReason = "RollingBack"
	RolledBack       EventReason = "RolledBack"
	RolloutCompleted EventReason = "RolloutCompleted"
	RemovalsHeld     EventReason = "RemovalsHeld"
	ConfigMapChanged EventReason = "ConfigMapChanged"
	NodeNotDrained   EventReason = "NodeNotDrained"
)

// Event is something that happened in a rollout.
type Event struct {
	Reason  EventReason
	Warning bool
	Message string
	// Gate is the one that failed, for GateFailed.
	Gate v1alpha1.Reason
}

// Events returns, in order, what happened between a policy's stored status and the one that the controller wrote over
// it. As each status is overwritten once, no event is told twice, whichever process tells it.
func Events(ds text.DaemonSet, before, after *v1alpha1.DaemonSetPolicyStatus) []Event {
	if before.DaemonSetUID != after.DaemonSetUID {
		// The failures of a first status were kept from an earlier policy or DaemonSet, and have been told.
		before = &v1alpha1.DaemonSetPolicyStatus{Memory: v1alpha1.Memory{FailedRevisions: after.FailedRevisions}}
	}
	c := change{before: before, after: after, sameTarget: before.TargetRevision == after.TargetRevision}
	if before.Phase == v1alpha1.PhasePaused && after.Phase != v1alpha1.PhasePaused && !after.Paused {
		c.add(RolloutResumed, false, "the pause has ended")
	}
	c.progress()
	c.failures()
	c.phase()
	if held := after.Removals.Held; held > 0 && before.Removals.Held == 0 {
		c.add(RemovalsHeld, true, "removals past the policy's removal.limit are held (%d so far); if they are meant, run %s", held, ds.Hint("promote", "--removals"))
	}
	for _, node := range after.Undrained {
		if !slices.ContainsFunc(before.Undrained, func(known v1alpha1.UndrainedNode) bool { return known.Node == node.Node }) {
			c.add(NodeNotDrained, true, "%s is passed over undrained, and is waiting for %s", node.Node, node.WaitingFor.Message)
		}
	}
	for _, name := range after.ChangedConfigMaps {
		if !slices.Contains(before.ChangedConfigMaps, name) {
			c.add(ConfigMapChanged, false, "ConfigMap %s no longer holds what stable revision %s has worked with", name, after.StableRevision)
		}
	}
	return c.events
}

type change struct {
	before, after *v1alpha1.DaemonSetPolicyStatus
	sameTarget    bool
	events        []Event
}

func (c *change) add(reason EventReason, warning bool, format string, args ...any) {
	c.events = append(c.events, Event{Reason: reason, Warning: warning, Message: fmt.Sprintf(format, args...)})
}

// WaveOf returns the title of the wave in progress; empty if there is none.
func WaveOf(status *v1alpha1.DaemonSetPolicyStatus) string {
	if status.Progress == nil || status.Progress.Wave == nil {
		return ""
	}
	return title(status.Progress.Wave.Name, status.Progress.Wave.Value)
}

func (c *change) progress() {
	before, after, target := c.before, c.after, c.after.TargetRevision
	continues := c.sameTarget && before.Progress != nil
	if started := after.Progress != nil && !continues; started && Installing(&after.Memory, target) {
		c.add(RolloutStarted, false, "installing revision %s in batches", target)
	} else if started {
		c.add(RolloutStarted, false, "rolling out revision %s; the stable one is %s", target, after.StableRevision)
	}
	completed := continues && after.Progress == nil && after.StableRevision == target
	was, is := WaveOf(before), WaveOf(after)
	if continues && was != "" && (completed || (is != "" && is != was)) {
		if wave := before.Progress.Wave; wave.Begun || wave.SoakStart != nil {
			c.add(WavePassed, false, "wave %s has passed with revision %s", was, target)
		} else {
			c.add(WavePassed, false, "wave %s had no node to update to revision %s", was, target)
		}
	}
	if is != "" && (is != was || !continues) {
		c.add(WaveStarted, false, "wave %s starts on revision %s", is, target)
	}
	if completed {
		c.add(RolloutCompleted, false, "revision %s has passed every wave, and is the stable one", target)
	}
}

// failures finds those of gates. An abort is in the stored status before the controller sees it.
func (c *change) failures() {
	for _, failure := range c.after.FailedRevisions {
		if FailureOf(&c.before.Memory, failure.Revision) == nil {
			c.events = append(c.events, Event{
				Reason: GateFailed, Warning: true, Gate: failure.Reason,
				Message: fmt.Sprintf("revision %s failed (%s): %s", failure.Revision, failure.Reason, failure.Message),
			})
		}
	}
}

// phase tells a change of phase or reason, in the status's own words.
func (c *change) phase() {
	before, after := c.before, c.after
	was, is := ReasonOf(before), ReasonOf(after)
	if before.Phase == after.Phase && was == is && c.sameTarget && WaveOf(before) == WaveOf(after) {
		return
	}
	switch {
	case is == v1alpha1.ReasonRollingBack:
		if was != is {
			c.add(RollingBack, true, "%s", after.Reason)
		}
	case after.Phase == v1alpha1.PhaseRolledBack:
		c.add(RolledBack, true, "%s", after.Reason)
	case after.Phase == v1alpha1.PhaseStable && was == v1alpha1.ReasonRollingBack:
		c.add(RolledBack, false, "returned to revision %s, which the template is again", after.StableRevision)
	case after.Phase == v1alpha1.PhaseHalted:
		c.add(RolloutHalted, true, "%s", after.Reason)
	case after.Phase == v1alpha1.PhasePaused:
		c.add(RolloutPaused, false, "%s", after.Reason)
	case is == v1alpha1.ReasonHarmSuspected:
		c.add(HarmSuspected, false, "%s", after.Reason)
	case is == v1alpha1.ReasonAwaitingApproval:
		c.add(AwaitingApproval, false, "%s", after.Reason)
	case after.Phase == v1alpha1.PhaseWaiting && is != v1alpha1.ReasonRemovalsHeld:
		c.add(RolloutWaiting, !PlannedWait(is), "%s: %s", is, after.Reason)
	}
}
