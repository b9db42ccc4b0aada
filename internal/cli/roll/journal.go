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

// journal tells the screen what happens. It decides nothing, and its cost follows the slots, not the fleet.
type journal struct {
	view   *view
	screen Screen
	// open are the nodes whose replacement has begun and is yet to be reported on.
	open    map[string]*episode
	deleted int
	// wave and hold are the last that were logged.
	wave, hold string
}

type episode struct {
	since time.Time
	old   types.UID
	// trouble is the last that was logged.
	trouble cluster.TroubleKind
}

// namesWidth is the room for a list of nodes in a line of the log.
const namesWidth = 100

func newJournal(v *view, screen Screen) journal {
	return journal{view: v, screen: screen, open: map[string]*episode{}}
}

// inherit takes on the replacements that were under way before the roll.
func (j *journal) inherit(slots []v1alpha1.Slot) {
	for _, slot := range slots {
		j.open[slot.Node] = &episode{since: slot.Since.Time}
	}
	if len(slots) > 0 {
		j.screen.Log(Note, "first waiting for the new pod on "+text.Names(slices.Sorted(maps.Keys(j.open)), namesWidth))
	}
}

func (j *journal) began(old *cluster.Pod, now time.Time) {
	j.deleted++
	j.open[old.Node] = &episode{since: now, old: old.UID}
	j.screen.Log(Note, fmt.Sprintf("%s: deleted pod %s", old.Node, old.Name))
}

// note logs the ends of replacements, and a new wave.
func (j *journal) note(object *v1alpha1.DaemonSetPolicy, now time.Time) {
	status := &object.Status
	target := j.view.planner.Find(status.TargetRevision)
	updated := func(pod *cluster.Pod) bool { return pod != nil && pod.Live() && target != nil && target.Runs(pod) }
	done := status.Nodes.Updated
	for _, slot := range status.Slots {
		if updated(j.view.newest(slot.Node)) {
			done--
		}
	}
	for _, node := range slices.Sorted(maps.Keys(j.open)) {
		if _, holds := slices.BinarySearchFunc(status.Slots, node, func(s v1alpha1.Slot, node string) int { return cmp.Compare(s.Node, node) }); holds {
			continue
		}
		switch pod := j.view.newest(node); {
		case j.view.nodes[node] == nil:
			j.screen.Log(Note, node+": the node is gone")
		case updated(pod) && pod.Ready:
			j.screen.Log(Success, fmt.Sprintf("%s: pod %s is available after %s (%d/%d)", node, pod.Name,
				now.Sub(j.open[node].since).Round(time.Second), done, status.Nodes.Desired))
		default:
			j.screen.Log(Warning, node+" is passed over: "+describePod(pod, now))
		}
		delete(j.open, node)
	}
	if status.Wave != j.wave && status.Wave != "" && len(status.Slots) > 0 {
		if j.wave = status.Wave; len(policy.Compile(object).Rollout.Waves) > 1 {
			j.screen.Log(Note, "wave "+status.Wave+" begins")
		}
	}
}

// progress logs new troubles and holds, and returns how the roll stands. relapse is the latest decision's.
func (j *journal) progress(object *v1alpha1.DaemonSetPolicy, relapse bool, now time.Time) Progress {
	status := &object.Status
	p := Progress{Phase: status.Phase, Nodes: status.Nodes, Doing: status.Reason}
	for _, node := range slices.Sorted(maps.Keys(j.open)) {
		e, pod := j.open[node], j.view.newest(node)
		p.UnderWay = append(p.UnderWay, Replacement{Node: node, State: describePod(pod, now), Since: e.since})
		if troubled(pod, now) && pod.Trouble.Kind != e.trouble && pod.UID != e.old && status.Phase != v1alpha1.PhaseHalted {
			e.trouble = pod.Trouble.Kind
			j.screen.Log(Warning, node+": "+describePod(pod, now))
		}
	}
	hold := ""
	switch reason := policy.ReasonOf(status); {
	case reason == v1alpha1.ReasonPaused:
		p.Phase, p.Doing = v1alpha1.PhaseWaiting, "waiting for the replacements that were under way"
	case reason == v1alpha1.ReasonAwaitingApproval || reason == v1alpha1.ReasonEmptyWave:
	case status.Phase == v1alpha1.PhaseWaiting || reason == v1alpha1.ReasonSoaking || reason == v1alpha1.ReasonAwaitingStock:
		hold = p.Doing
	case len(status.Slots) == 0 && status.Nodes.Failing > 0 && relapse:
		hold = p.Doing
	}
	if hold != j.hold && hold != "" {
		j.screen.Log(Note, hold)
	}
	j.hold = hold
	return p
}

func troubled(pod *cluster.Pod, now time.Time) bool {
	return pod != nil && !pod.Terminating && pod.Trouble != nil && !pod.Trouble.From.After(now)
}

// describePod says how a node's newest pod, which may be nil, is doing.
func describePod(pod *cluster.Pod, now time.Time) string {
	switch {
	case pod == nil:
		return "its controller has made no pod yet"
	case pod.Terminating:
		return "pod " + pod.Name + " is still terminating"
	case troubled(pod, now):
		return "pod " + pod.Name + ": " + pod.Trouble.String()
	case pod.Ready:
		return "pod " + pod.Name + " is ready"
	default:
		return "pod " + pod.Name + " is starting"
	}
}
