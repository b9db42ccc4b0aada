package slot

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/eviction"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// A node's pods are listed every briskListing for briskFor after an eviction, when most end, and otherwise at the usual pace.
	briskListing, briskFor = time.Second, 10 * time.Second
	// repairPatience is how long a drain keeps the repair of a daemon that does not run waiting.
	repairPatience = 2 * time.Minute
	// RetryPause is the longest pause between a drain's timeout and the first dry run of another.
	RetryPause = time.Minute
)

// drain cordons the node, and evicts the pods that the policy names.
type drain struct{}

func (drain) Name() v1alpha1.SlotStep { return v1alpha1.StepDrain }

func (drain) Applies(n *view.Node, _ *revision.Revision) bool { return NeedsDrain(n) }

// NeedsDrain reports whether rollcall must drain a node before it replaces the pod there.
func NeedsDrain(n *view.Node) bool {
	rules := n.DaemonSet.Rules
	return rules.Paced() && rules.Rollout.Drain != nil && rules.MayActOnNodes && hasPodInUse(n)
}

// hasPodInUse reports whether workloads may depend on a pod of the node. They cannot on one that a release has broken, and its
// repair must wait for no disruption budget.
func hasPodInUse(n *view.Node) bool {
	rollout := &n.DaemonSet.Rollout
	return slices.ContainsFunc(n.Live(), func(pod *cluster.Pod) bool {
		return n.Works(pod) || (!rollout.GivenUp(pod) && !rollout.IsTarget(pod))
	})
}

// DaemonIsDown reports whether no pod of the node runs at all. That may be why its workloads' budgets allow no eviction, and there is
// nothing left for a replacement to take from them.
func DaemonIsDown(n *view.Node) bool {
	return !slices.ContainsFunc(n.Live(), func(pod *cluster.Pod) bool {
		return !pod.CrashLooping(n.DaemonSet.Now) && (pod.Phase != corev1.PodPending || !n.Troubled(pod))
	})
}

// HolderOf returns the DaemonSet as the marks on nodes name it.
func HolderOf(ds *view.DaemonSet) cluster.Holder {
	return cluster.Holder{Namespace: ds.Namespace, DaemonSet: ds.Name, Roll: !ds.Rules.Mode.Stored()}
}

func (d drain) Next(n Node) Result {
	if !NeedsDrain(n.Node) || !oldPodRemains(n.Node) {
		return Result{Progress: Done}
	}
	ds, node, rules := n.DaemonSet, n.Entry.Node, n.DaemonSet.Rules.Rollout.Drain
	if n.Slot.Step != v1alpha1.StepDrain {
		// The step is stored first, with its start.
		return Result{}
	}
	if !node.Cordoned && slices.Contains(node.CordonHolders(), HolderOf(ds)) {
		// Whoever did that wants the node in service.
		return passOver(n, rules.Timeout, Waiting(v1alpha1.WaitUncordoned, "a pause of %s to end, as someone uncordoned it in mid-drain", text.Duration(rules.Timeout)).Wait)
	}
	start := n.Slot.Since.Time
	if n.Slot.DrainStart.After(start) {
		start = n.Slot.DrainStart.Time
	}
	var result Result
	if patch := node.CordonFor(HolderOf(ds)); patch != nil {
		result = Patching(n, *patch, "cordon")
	} else {
		result = d.evict(n, eviction.Query{Rules: rules, Start: start})
	}
	if result.Progress == Pending && node.Cordoned && DaemonIsDown(n.Node) {
		end := start.Add(min(rules.Timeout, repairPatience))
		if !end.After(ds.Now) {
			return Result{Progress: Done}
		}
		result.Work.WakeAt(end)
	}
	switch end := start.Add(rules.Timeout); {
	case result.Progress == Done:
	case end.After(ds.Now):
		result.Work.WakeAt(end)
	case result.Wait.Reason != "":
		return passOver(n, min(rules.Timeout, RetryPause), result.Wait)
	}
	if result.Progress == Pending && result.Wait.Reason == "" {
		// A new process has yet to look.
		result.Wait = n.Slot.WaitingFor
	}
	return result
}

// evict takes a cordoned node's pods off it. The result has no Wait until they have been listed.
func (drain) evict(n Node, query eviction.Query) (result Result) {
	ds, known := n.DaemonSet, &n.Writes.Evictions
	need := check.Need{Request: check.Request{Kind: check.Drain, Revision: ds.Rollout.Target, Scope: n.Name, Node: n.Name, Drain: query}}
	if ds.Now.Sub(known.LastLanded) < briskFor {
		need.Every = briskListing
		result.Work.WakeAt(known.LastLanded.Add(briskFor))
	}
	switch {
	case known.Query.Rules != query.Rules || known.Query.DryRun || !known.Query.Start.Equal(query.Start):
		need.Every = briskListing
	case known.Listing == nil:
		result.Wait = Waiting(v1alpha1.WaitEvictionRefused, "the node's pods to be listed: %s", known.ListError).Wait
	case len(known.Listing.Pods) == 0:
		return Result{Progress: Done}
	default:
		result.Wait = eviction.Wait(known.Listing.Pods, known.Refusals, ds.Namespace)
		if eviction.Unmanaged(known.Listing.Pods) {
			// As in kubectl, nothing is evicted for a drain that cannot finish.
			break
		}
		for _, pod := range known.Listing.Pods {
			due, next := known.Due(pod, ds.Now)
			if result.Work.WakeAt(next); due {
				result.Work.Actions = append(result.Work.Actions, work.Action{
					Op: work.Evict, Node: n.Name, Pod: &cluster.Pod{Meta: cluster.Meta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, Node: n.Name},
					Cause: work.CauseRollout, Detail: "drain for revision " + n.Slot.Revision,
				})
			}
		}
	}
	result.Work.Needs = []check.Need{need}
	return result
}

func passOver(n Node, pause time.Duration, why v1alpha1.StepWait) Result {
	return Result{Progress: PassedOver, undrained: &v1alpha1.UndrainedNode{
		Node: n.Name, NodeUID: n.Slot.NodeUID, RetryAfter: metav1.NewMicroTime(n.DaemonSet.Now.Add(pause)), WaitingFor: why,
	}}
}

// Undo leaves the mark of a namespace that may no longer act on nodes to the controller, which removes all that are left over.
func (drain) Undo(n Node) Result {
	node := n.Entry.Node
	if n.Writes.Patches.Changes(cluster.CordonMark) {
		return Result{}
	}
	if node.Marks[cluster.CordonMark] == "" || !n.DaemonSet.Rules.MayActOnNodes {
		return Result{Progress: Done}
	}
	own := HolderOf(n.DaemonSet)
	patch := node.ReleaseCordon(func(h cluster.Holder) bool { return h == own })
	if patch == nil {
		return Result{Progress: Done}
	}
	return Patching(n, *patch, "uncordon")
}

// unprepared reports whether a slot would replace a pod on a node that should be drained, and is not. The stored step is no proof
// of that: the node may have been uncordoned since, or the namespace may have lost the right to drain.
func unprepared(n Node) bool {
	rules, step := n.DaemonSet.Rules, cmp.Or(n.Slot.Step, v1alpha1.StepReplace)
	if n.Begun || !rules.Paced() {
		return false
	}
	if rules.Rollout.WaitForDrain {
		return (step == v1alpha1.StepDrain || rules.Problem != nil) && !n.Entry.Node.Drained && hasPodInUse(n.Node)
	}
	return step == v1alpha1.StepReplace && !n.Entry.Node.Cordoned && NeedsDrain(n.Node)
}
