package policy

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

// Joiners are the nodes that get the target as their first pod, under newNodes: Target. The planner and the pod webhook both go by
// them. The zero value has none.
type Joiners struct {
	waves Waves
	// since is when the oldest may have joined, and before is the first wave that an approval stands before.
	since  time.Time
	before WaveID
}

// JoinersOf reads the joiners from what is stored. The rules may be nil. A pause is for the caller to heed.
func JoinersOf(rules *Rollout, memory *v1alpha1.Memory) Joiners {
	progress := memory.Progress
	if rules == nil || !rules.TargetForNew || progress == nil || progress.TargetForNewSince == nil {
		return Joiners{}
	}
	at, started := rules.Waves.At(progress)
	if !started {
		return Joiners{}
	}
	j := Joiners{waves: rules.Waves, since: progress.TargetForNewSince.UTC(), before: WaveID{Index: len(rules.Waves)}}
	if !progress.Promoted {
		j.before = rules.Waves.firstUnapproved(at)
	}
	return j
}

// firstUnapproved returns the first wave whose nodes get the target only after a person's approval, given the one in progress.
func (ws Waves) firstUnapproved(at WaveID) WaveID {
	for id := at; id.Index < len(ws); id = (WaveID{Index: id.Index + 1}) {
		switch ws[id.Index].Approval {
		case v1alpha1.ApprovalEachNode:
			return id
		case v1alpha1.ApprovalManual:
			// The least that comes after it. Under eachValueOf, each value has an approval of its own.
			return WaveID{Index: id.Index, Value: id.Value + "\x00"}
		default:
		}
	}
	return WaveID{Index: len(ws)}
}

// Has reports whether a node is one of them.
func (j Joiners) Has(node *cluster.Node) bool {
	return j.waves != nil && !node.Created.Before(j.since) && j.waves.Of(node, "").Compare(j.before) < 0
}

// Equal reports whether two values, under the same rules, have the same nodes.
func (j Joiners) Equal(other Joiners) bool {
	return j.since.Equal(other.since) && j.before == other.before
}

// joinsWithTarget reports whether the stock controller's pod, of the template, is the one that a joining node is to get. The node may
// be nil.
func joinsWithTarget(rules *Effective, memory *v1alpha1.Memory, ds *cluster.DaemonSet, node *cluster.Node, pod *cluster.Pod) bool {
	if node == nil || memory.Paused || !advances(memory, pod.Hash()) || !JoinersOf(rules.Rollout, memory).Has(node) {
		return false
	}
	holdsSlot := slices.ContainsFunc(memory.Slots, func(s v1alpha1.Slot) bool { return s.Node == node.Name })
	return !holdsSlot && placement.NewRules(&ds.Template.Typed.Spec, rules.Eligibility).Judge(node).Outcome == placement.Run
}
