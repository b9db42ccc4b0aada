package roll

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

// reporter logs a roll's progress on the screen. It decides nothing, and its cost depends on the number of slots, not
// of nodes.
type reporter struct {
	mirror *mirror
	screen Screen
	// pending are the replacements, by node, that have begun and whose end has not been logged.
	pending map[string]*pendingReplacement
	deleted int
	// lastWave and lastWait are the wave and the reason for waiting that were last logged.
	lastWave, lastWait string
}

type pendingReplacement struct {
	since  time.Time
	oldPod types.UID
	// lastTrouble is the new pod's problem that was last logged.
	lastTrouble cluster.TroubleKind
}

// namesWidth is the maximum width of a list of nodes in a log line.
const namesWidth = 100

// resume tracks the replacements that were under way before the roll began.
func (r *reporter) resume(slots []v1alpha1.Slot) {
	for _, slot := range slots {
		r.pending[slot.Node] = &pendingReplacement{since: slot.Since.Time}
	}
	if len(slots) > 0 {
		r.screen.Log(Note, "first waiting for the new pod on "+text.Names(slices.Sorted(maps.Keys(r.pending)), namesWidth))
	}
}

func (r *reporter) podDeleted(old *cluster.Pod, now time.Time) {
	r.deleted++
	r.pending[old.Node] = &pendingReplacement{since: now, oldPod: old.UID}
	r.screen.Log(Note, fmt.Sprintf("%s: deleted pod %s", old.Node, old.Name))
}

// statusChanged logs the replacements that have ended, and the start of a wave.
func (r *reporter) statusChanged(object *v1alpha1.DaemonSetPolicy, rules *policy.Effective, now time.Time) {
	status := &object.Status
	target := r.mirror.planner.Find(status.TargetRevision)
	updated := func(pod *cluster.Pod) bool { return pod != nil && pod.Live() && target != nil && target.Runs(pod) }
	done := status.Nodes.Updated
	for _, slot := range status.Slots {
		if updated(r.mirror.newest(slot.Node)) {
			done--
		}
	}
	for _, node := range slices.Sorted(maps.Keys(r.pending)) {
		if _, hasSlot := slices.BinarySearchFunc(status.Slots, node, func(s v1alpha1.Slot, node string) int { return cmp.Compare(s.Node, node) }); hasSlot {
			continue
		}
		switch pod := r.mirror.newest(node); {
		case r.mirror.nodes[node] == nil:
			r.screen.Log(Note, node+": the node is gone")
		case updated(pod) && pod.Ready:
			r.screen.Log(Success, fmt.Sprintf("%s: pod %s is available after %s (%d/%d)", node, pod.Name,
				now.Sub(r.pending[node].since).Round(time.Second), done, status.Nodes.Desired))
		default:
			r.screen.Log(Warning, node+" is passed over: "+describePod(pod, now))
		}
		delete(r.pending, node)
	}
	if status.Wave != r.lastWave && status.Wave != "" && len(status.Slots) > 0 {
		if r.lastWave = status.Wave; len(rules.Rollout.Waves) > 1 {
			r.screen.Log(Note, "wave "+status.Wave+" begins")
		}
	}
}

// progress logs new pod problems and reasons for waiting, and returns the roll's state. awaitsRecovery is the decision's.
func (r *reporter) progress(object *v1alpha1.DaemonSetPolicy, awaitsRecovery bool, now time.Time) Progress {
	status := &object.Status
	p := Progress{Phase: status.Phase, Nodes: status.Nodes, Activity: status.Reason}
	for _, node := range slices.Sorted(maps.Keys(r.pending)) {
		e, pod := r.pending[node], r.mirror.newest(node)
		p.UnderWay = append(p.UnderWay, Replacement{Node: node, State: describePod(pod, now), Since: e.since})
		if hasTrouble(pod, now) && pod.Trouble.Kind != e.lastTrouble && pod.UID != e.oldPod && status.Phase != v1alpha1.PhaseHalted {
			e.lastTrouble = pod.Trouble.Kind
			r.screen.Log(Warning, node+": "+describePod(pod, now))
		}
	}
	wait := ""
	switch reason := policy.ReasonOf(status); {
	case reason == v1alpha1.ReasonPaused:
		p.Phase, p.Activity = v1alpha1.PhaseWaiting, "waiting for the replacements that were under way"
	case reason == v1alpha1.ReasonAwaitingApproval, reason == v1alpha1.ReasonEmptyWave, reason == v1alpha1.ReasonUnproven, reason == v1alpha1.ReasonPodsFailing:
		// These become a question, or end the roll.
	case status.Phase == v1alpha1.PhaseWaiting || reason == v1alpha1.ReasonSoaking || reason == v1alpha1.ReasonPrePulling || reason == v1alpha1.ReasonAwaitingStock:
		wait = p.Activity
	case len(status.Slots) == 0 && status.Nodes.Failing > 0 && awaitsRecovery:
		wait = p.Activity
	}
	if wait != r.lastWait && wait != "" {
		r.screen.Log(Note, wait)
	}
	r.lastWait = wait
	return p
}

func hasTrouble(pod *cluster.Pod, now time.Time) bool {
	return pod != nil && !pod.Terminating && pod.Trouble != nil && !pod.Trouble.From.After(now)
}

// describePod says how a node's newest pod, which may be nil, is doing.
func describePod(pod *cluster.Pod, now time.Time) string {
	switch {
	case pod == nil:
		return "its controller has made no pod yet"
	case pod.Terminating:
		return "pod " + pod.Name + " is still terminating"
	case hasTrouble(pod, now):
		return "pod " + pod.Name + ": " + pod.Trouble.String()
	case pod.Ready:
		return "pod " + pod.Name + " is ready"
	default:
		return "pod " + pod.Name + " is starting"
	}
}
