package slot

import (
	"fmt"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// Steps are the steps of a node's update, in order. A new step is added here.
var Steps = []Step{drain{}, replace{}, verify{}}

// Step is one step in the update of a node. It keeps no state: both methods judge by the node as it is, and are called
// again whenever anything about the node changes, also in another process after a crash.
type Step interface {
	Name() v1alpha1.SlotStep
	// Next says how far the step has come, and what it needs done. Its actions are taken only once the stored slot names
	// the step. A step that does not apply is Done.
	Next(n Node) Result
	// Undo takes back what the step may have done, however the slot has ended. It is Pending until nothing is left, and is
	// called whether or not the step began. While a write of the step may be under way, something may be left.
	Undo(n Node) Result
}

// Optional is a step that most policies do not ask for. A new slot starts at the first step that applies, so the others cost
// no write to the status.
type Optional interface {
	// Applies reports whether a node that is to get a revision needs the step.
	Applies(n *view.Node, r *revision.Revision) bool
}

// Node is what a step sees.
type Node struct {
	*view.Node

	Slot v1alpha1.Slot
	// Excused is set if the node was unhealthy before its slot, and so cannot fail a gate.
	Excused bool
	// HasWork is set if the node has actions due that are not the slot's.
	HasWork bool
	// Begun is set once the old pod's replacement has begun. Gates is the node gates' result from then on.
	Begun bool
	Gates gate.Result
}

// Result is what a step returns.
type Result struct {
	Progress Progress
	Work     work.List
	// Wait is what a Pending step waits for. That of a step before Replace is stored with the slot, as is that of an Undo. So
	// every change to it is a write, and whoever may read the policy sees it.
	Wait v1alpha1.StepWait

	// undrained is set when a drain gives up.
	undrained *v1alpha1.UndrainedNode
}

// Waiting returns a Pending result. The message must follow the words "waiting for".
func Waiting(reason v1alpha1.StepReason, format string, args ...any) Result {
	return Result{Wait: v1alpha1.StepWait{Reason: reason, Message: text.Truncate(fmt.Sprintf(format, args...), maxWaitMessage)}}
}

// maxWaitMessage keeps a status with hundreds of slots small.
const maxWaitMessage = 400

// Patching returns the Pending result of a step that needs one write to the node. It tells of a refusal, and of nothing shorter.
func Patching(n Node, patch cluster.NodePatch, detail string) (result Result) {
	if refusal := n.Writes.Patches.Error; refusal != "" {
		result = Waiting(v1alpha1.WaitNodeWrite, "the API server to let rollcall %s the node: %s", detail, refusal)
	}
	result.Work.Actions = []work.Action{n.Patch(patch, detail)}
	return result
}

// Progress is how far a step has come.
type Progress uint8

// The values of Progress.
const (
	Pending Progress = iota
	// Done lets the next step run. The step may still return an action, to repeat a write that had no effect.
	Done
	// Failed blames the slot's revision, for the reason in Node.Gates.
	Failed
	// PassedOver ends the slot and blames nothing. The node takes part again when it is able.
	PassedOver
)

// replace takes the old pod away: it deletes it, or under surge creates the new one. The write that follows is no
// step's: package manage, or the stock controller, leaves every node with one pod of its goal.
type replace struct{}

func (replace) Name() v1alpha1.SlotStep { return v1alpha1.StepReplace }

func (replace) Next(n Node) (result Result) {
	if n.Begun {
		result.Progress = Done
	}
	if !oldPodRemains(n.Node) || n.HasWork || !n.CanCreate() {
		return result
	}
	live := n.Live()
	action := n.Replace(live[0])
	cameBack := cameBackUnpinned(n) && !n.DaemonSet.Strategy.Surge
	if cameBack && n.Goal.Source == view.FromRollcall && n.DaemonSet.History.Template().Runs(live[0]) && !live[0].Ready && n.Writes.CreateRefusals == 0 {
		// The stock controller was quicker, and may be again. It creates nothing while the node has a pod, so its own goes second.
		action = n.Create(action.Cause, action.Detail)
	} else if cameBack || n.Goal.Source != view.FromRollcall {
		// The stock controller's pod may keep coming back as it was. Duplicates are not this step's to remove.
		action.BacksOff = true
		if len(live) > 1 {
			return result
		}
		if last, next := n.Writes.RepeatedDeletion(); !last.Before(n.Slot.Since.Time) && next.After(n.DaemonSet.Now) {
			result.Work.WakeAt(next)
			return result
		}
	}
	result.Work.Actions = []work.Action{action}
	return result
}

// Undo has nothing to do: a deleted pod cannot come back, and a node that is left without one gets a pod of its goal.
func (replace) Undo(Node) Result { return Result{Progress: Done} }

// oldPodRemains reports whether a node's pods show no sign of a replacement.
func oldPodRemains(n *view.Node) bool {
	return len(n.Live()) > 0 && n.WantedPod() == nil && !slices.ContainsFunc(n.Pods, (*cluster.Pod).Finished)
}

// awaitsDeletion reports whether a node still has the pod that it had before its slot, and that is to be deleted first.
func awaitsDeletion(n Node) bool {
	return !n.DaemonSet.Strategy.Surge && oldPodRemains(n.Node) && !cameBackUnpinned(n) && !n.Live()[0].Created.After(n.Slot.Since.Time)
}

// excusedPatience is how long the new pod of an excused node may keep others waiting, if nothing shows to be wrong with it.
const excusedPatience = 30 * time.Second

// verify waits until the node's one pod is the new one, and available.
type verify struct{}

func (verify) Name() v1alpha1.SlotStep { return v1alpha1.StepVerify }

func (verify) Next(n Node) Result {
	pod, failed := n.WantedPod(), n.Gates.State == check.Fail
	// An excuse is for the pod, and not for a node that goes down.
	excused := n.Excused && !n.Entry.Node.Down()
	switch {
	case failed && n.TriesTarget() && !excused:
		return Result{Progress: Failed}
	case n.AwaitsSubstitute(pod):
		// The next node would get what has failed here, and the substitute may yet fail too.
		return Result{Work: work.List{Wake: n.DaemonSet.SubstituteLastedAt(pod)}}
	case n.Healthy(pod) && n.HasOnePod() && (failed || n.Gates.State == check.Pass):
		// An excused node, or one that went back to stable, need only be available.
		return Result{Progress: Done}
	case n.Healthy(pod):
		return Result{}
	case excused && (failed || (pod != nil && n.Troubled(pod))), failed && cameBackUnpinned(n):
		// The node was bad before, or it works without stable. Either way it must not keep others waiting.
		return Result{Progress: PassedOver}
	case failed:
		return Result{Progress: Failed}
	case !excused || pod == nil || (pod.Ready && n.Entry.Node.Ready) || (n.TriesTarget() && !n.DaemonSet.Rollout.Proven):
		// An unproven target may go nowhere else, so it is waited for.
		return Result{}
	}
	if end := pod.Created.Add(excusedPatience); end.After(n.DaemonSet.Now) {
		return Result{Work: work.List{Wake: end}}
	}
	return Result{Progress: PassedOver}
}

func (verify) Undo(Node) Result { return Result{Progress: Done} }

// cameBackUnpinned reports whether the webhook has missed a node that is to get stable: it has a pod of another revision
// that is younger than its slot, or that has finished and so waits for the stock controller.
func cameBackUnpinned(n Node) bool {
	since := n.Slot.Since.Time
	if n.Begun {
		// A pod's time of creation is rounded down. Before anything is done, one of the slot's own second is the pod to be replaced.
		since = since.Truncate(time.Second)
	}
	return n.DaemonSet.StockErrs(n.Goal.Revision) && n.WantedPod() == nil && slices.ContainsFunc(n.Pods, func(pod *cluster.Pod) bool {
		return !pod.Terminating && !n.Goal.Revision.Runs(pod) && (pod.Finished() || !pod.Created.Before(since))
	})
}
