package config

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// These are how long a pod may take to start before it counts as unable to. A kubelet says in the pod's status that a variable or
// an image cannot be had, but of a volume it says nothing there.
const (
	environmentPatience = 10 * time.Second
	volumePatience      = time.Minute
	imagePatience       = 2 * time.Minute
)

type set uint64

const (
	// trying nodes have a pod of the template that was made or restarted after its ConfigMaps changed, and uses them. On worked ones it has
	// run for the first wave's soak, on lasted ones for a probation besides, and on failing ones it is in trouble.
	trying set = 1 << iota
	worked
	lasted
	failing
	// unwell nodes have a pod of the template that uses the changed ConfigMaps and does not work, whenever it was made, or are
	// about to get one.
	unwell
	// crashing nodes are unwell, and their pod is in trouble.
	crashing
	// restored nodes have a pod that was given copies because the ConfigMaps had changed.
	restored
	// renewed nodes have a pod of the template that was made after its ConfigMaps changed.
	renewed
	// unwellMaybeRenewed nodes are unwell, and their pod may have started with the present content of a changed ConfigMap.
	unwellMaybeRenewed
	// worksFromBefore nodes have a pod of the template that works, and has not been started since its ConfigMaps changed.
	worksFromBefore
	// These have a stable pod that was made with content that has a fallback. It has worked with that for the first wave's soak, has
	// done so for a probation besides, or fails.
	workedWithNewer
	lastedWithNewer
	failingWithNewer
	// keepingFallback nodes have failed with both that content and the fallback, and still have the fallback. Their pod may since have
	// worked for the first wave's soak, fail in a way that the fallback may explain, or have done so for retryInterval.
	keepingFallback
	recoveredWithFallback
	failingWithBoth
	dueToRetryNewer
	// These have failed with both too, and fail with the newer again. The second have for retryInterval.
	failingAgainWithNewer
	dueToRetryFallback
	// These have a stable pod that may have been made with that content, or with other: a ConfigMap has changed since.
	notFailingWithUnknown
	failingWithUnknown
	// These are the nodes for which such content was rejected: their pod has worked with the fallback for a soak and a probation,
	// fails with it too, or has shown neither.
	lastedWithFallback
	failingWithFallback
	awaitingFallback
	// These are the other nodes that have a pod with the fallback, while that rejection is not final.
	otherFailingWithFallback
	otherNotFailingWithFallback
	// lastedWithKept nodes have a stable pod that was made with the content kept for stable, and has worked for a soak and a probation.
	lastedWithKept
	// Until one has, or if they are sent back from a substitute, these have a stable pod on copies of that content, or one that keeps the
	// fallback. It fails in a way that the content may explain, or does not.
	failingWithKept
	notFailingWithKept
	// soakedWithKept nodes have a pod on those copies that has worked for a soak, and still does.
	soakedWithKept
	// These are the nodes that try a substitute: their pod has worked with it for a soak, fails with it too, or has shown neither.
	workedWithSubstitute
	failingWithSubstitute
	awaitingSubstitute
	// lastedWithSubstitute nodes have worked with it for a probation besides.
	lastedWithSubstitute
	// stranded nodes have a stable pod that cannot start, while the target is being rolled out.
	stranded
)

// Update notes since when the template's ConfigMaps differ from what it has worked with, and reports whether every node must be
// assessed again for that.
func (k *Keeper) Update(ds *view.DaemonSet) bool {
	record := &ds.History.Kept.Config
	var next changes
	if stable := ds.Rollout.KnownStable(); stable != nil && stable.PinnedSet() == "" && ds.Rules.Paced() {
		next.stableWorked = revision.Lookup(record.Worked, stable)
	}
	if current := ds.History.Current; current.PinnedSet() == "" && ds.Rules.Paced() {
		worked := revision.Lookup(record.Worked, current)
		for _, name := range worked.Changed {
			seen, from := k.seen[name], worked.Since.Time
			if seen.at.After(next.changedAt) {
				next.changedAt = seen.at
			}
			if seen.isChange {
				from = seen.at.Truncate(time.Second)
			}
			if next.mayHaveChangedAt.IsZero() || from.Before(next.mayHaveChangedAt) {
				next.mayHaveChangedAt = from
			}
		}
		if len(worked.Changed) > 0 {
			next.firstChangedAt = cmp.Or(k.firstChangedAt, next.mayHaveChangedAt)
		}
	}
	if stable := &next.stableWorked; stable.AwaitsNewPods() {
		next.unchangedSince = k.unchangedSinceFor(record.Sets[stable.Set], stable.Unchanged)
	}
	next.retryingFirst = firstToRetry(&next.stableWorked, ds.Fleet.Counts().Desired)
	changed := !next.equal(&k.changes)
	k.changes = next
	return changed
}

// hasWorked reports whether new pods of the template have worked with what a ConfigMap now holds. A soak is enough: the change may
// have mended the earlier content, which a rollback would bring back for as long as this waits. Content that was rejected may have
// failed after a soak before, and needs a probation too.
func (k *Keeper) hasWorked(name string, wasRejected bool) bool {
	proof := worked
	if wasRejected {
		proof = lasted
	}
	return !k.seen[name].at.After(k.changedAt) && k.nodes.Size(proof) > k.nodes.Size(failing)
}

// maxSlots has one node try changed ConfigMaps before the other pods on copies are given up for them.
func (k *Keeper) maxSlots(ds *view.DaemonSet) *int {
	switch works, fails := k.nodes.Size(worked), k.nodes.Size(failing); {
	case k.changedAt.IsZero() || k.nodes.Size(restored) == 0 || ds.Rollout.Target.Config.Incomplete:
		return nil
	case works > 0 && works == fails && k.nodes.Size(trying) == works+fails && k.nodes.Size(unwell) == k.nodes.Size(crashing):
		// A node may fail with any content, so one more decides a tie.
		return new(1)
	case k.nodes.Size(trying)+k.nodes.Size(unwell) > 0:
		return new(0)
	default:
		return new(1)
	}
}

// Assess files a node, and returns the deletion of a pod that has no chance to run as it is. HasWork is set if the node has other
// actions due.
func (k *Keeper) Assess(n *view.Node, holdsSlot, hasWork bool) (due work.List) {
	var in set
	if live := n.Live(); n.Node != nil && n.DaemonSet.Rollout.State != view.Unpaced && len(live) > 0 {
		for _, pod := range live {
			in |= k.judge(n, pod, &due) | k.judgeNewer(n, pod, &due) | k.judgeKept(n, pod, &due)
		}
		switch pod := live[0]; {
		case hasWork || !n.CanCreate() || n.Node.Down():
		case len(live) > 1:
			// Under surge the old pod stays until the new one works, which it may never do with content that stable has given up.
			if wanted := n.WantedPod(); wanted != nil && k.hasOtherCopies(wanted) && hasOtherConfig(n, wanted) {
				due.Add(k.replaceForConfig(n, wanted))
			}
		case hasOtherConfig(n, pod):
			retries := in&failingWithBoth != 0 && slices.Contains(k.retryingFirst, n.Name)
			if (!holdsSlot || n.Wants(pod)) && (!k.keepsFallback(n, pod) || retries) {
				due.Add(k.replaceForConfig(n, pod))
			}
		case holdsSlot || pod.Phase != corev1.PodPending || !n.DaemonSet.Rollout.Stable.Runs(pod):
		case n.TriesTarget():
			action := n.DeleteOutdated(pod)
			action.Detail += ", which cannot start here"
			due.Actions = append(due.Actions, action.UnlessReadyByNow())
		case isStranded(n, pod, &due):
			in |= stranded
		}
	} else if n.Node != nil && !k.changedAt.IsZero() && n.CanCreate() && !n.Node.Down() {
		in = unwell
	}
	in |= k.judgeFallback(n, &due) | k.judgeSubstitute(n, &due)
	if in == 0 {
		k.Remove(n.Name)
	} else {
		k.nodes.Put(index.Key{Name: n.Name}, in, n)
	}
	return due
}

// Remove forgets a node.
func (k *Keeper) Remove(node string) { k.nodes.Delete(node) }

// judge returns what a pod shows of the ConfigMaps that it uses.
func (k *Keeper) judge(n *view.Node, pod *cluster.Pod, due *work.List) (in set) {
	ds := n.DaemonSet
	switch {
	case pod.Restored():
		return restored
	case k.changedAt.IsZero() || !ds.History.Current.Runs(pod) || n.Node.Down():
		return 0
	case !n.Works(pod) && n.Troubled(pod):
		in = unwell | crashing
	case !n.Works(pod):
		in = unwell
	}
	if in != 0 && k.mayHaveStartedWithPresent(pod) {
		in |= unwellMaybeRenewed
	}
	// A pod's time of creation is rounded down, so one that passes this was certainly made after the change.
	if !pod.Created.Before(k.changedAt) {
		in |= renewed
	}
	switch {
	case in&renewed == 0 && !restartedSince(pod, k.changedAt):
		if in&unwell == 0 {
			in |= worksFromBefore
		}
		return in
	case n.Troubled(pod) || pod.CrashLooping(ds.Now):
		return in | trying | failing
	case !hasSoaked(n, pod, due):
		return in | trying
	case hasLasted(n, pod, due):
		return in | trying | worked | lasted
	default:
		return in | trying | worked
	}
}

// mayHaveStartedWithPresent reports whether a pod may have been made with the present content of a changed ConfigMap, or was made
// with an earlier edit and has restarted since the last.
func (k *Keeper) mayHaveStartedWithPresent(pod *cluster.Pod) bool {
	return !pod.Created.Before(k.mayHaveChangedAt) || (!pod.Created.Before(k.firstChangedAt) && restartedSince(pod, k.mayHaveChangedAt))
}

// hasOtherConfig reports whether a new pod on a node would get other copies than its pod has, or none in their place.
func hasOtherConfig(n *view.Node, pod *cluster.Pod) bool {
	ds, goal := n.DaemonSet, n.Goal.Revision.On(n.Name)
	if goal == nil || goal.Config.Label == pod.Labels[cluster.ConfigLabel] || n.Goal.Source != view.FromRollcall || ds.Unscreened {
		return false
	}
	if goal.Config.Label == "" {
		// Pods leave their copies by slot once the template is theirs again.
		return pod.Restored() && goal.Runs(pod) && !ds.History.Template().Is(goal.Hash)
	}
	// The second is a pod that the stock controller made while the webhook was not there to pin it.
	return goal.Runs(pod) || (ds.History.Current.PinnedSet() != "" && ds.History.Template().Is(pod.Hash()))
}

// replaceForConfig deletes a pod that crashes or cannot start, as it may for the content that it has. It needs no slot, since the
// node has no daemon to lose. A pod that is merely not Ready may still be doing its job, and stays unless that content is given up.
func (k *Keeper) replaceForConfig(n *view.Node, pod *cluster.Pod) (due work.List) {
	switch trouble := pod.Trouble; {
	case pod.Ready || !pod.Bound:
		return due
	case (k.hasRejected(pod) || k.hasOtherCopies(pod) || k.stableWorked.Substitute.IsFor(n.Name)) && hasFailed(n, pod, &due):
	case trouble == nil:
		if pod.Phase != corev1.PodPending || !hasPassed(pod.Created.Add(volumePatience), n, &due) {
			return due
		}
	case trouble.Kind != cluster.CrashLoop && trouble.Kind != cluster.ContainerConfig:
		return due
	}
	if _, next := n.Writes.RepeatedDeletion(); hasPassed(next, n, &due) {
		content := "the content that is kept for its revision"
		if k.stableWorked.Substitute.IsFor(n.Name) {
			content = "later content in the place of what is kept for its revision"
		}
		action := n.Delete(pod, work.CauseRollback, "it does not run, and its ConfigMaps have changed; the next gets "+content)
		action.Revision, action.BacksOff = n.Goal.Revision.On(n.Name), true
		due.Actions = append(due.Actions, action.UnlessReadyByNow())
	}
	return due
}

// hasOtherCopies reports whether a pod was given copies of other content than is now kept for stable.
func (k *Keeper) hasOtherCopies(pod *cluster.Pod) bool {
	return pod.Restored() && k.stableWorked.Set != "" && pod.ConfigSet() != k.stableWorked.Set
}

// isStranded reports whether a stable pod that has never started lacks something that may have gone with its template. One that
// starts and then crashes does not count: daemons often do so on a new node, until its network is up.
func isStranded(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	ds := n.DaemonSet
	if ds.Rollout.State != view.Advancing || ds.Rules.Rollout.Config == v1alpha1.ConfigIgnore || n.Verdict.Outcome != placement.Run || !pod.Bound || n.Node.Leaving {
		return false
	}
	if n.Goal.Source != view.FromRollcall {
		// Where only the stock controller creates pods, none is deleted without a slot.
		return false
	}
	switch stable := ds.Rollout.Stable; {
	case pod.Trouble == nil:
		needs, stillNamed := configmap.RequiredSecrets(&stable.Template.Typed.Spec), configmap.RequiredSecrets(&ds.Template.Typed.Spec)
		mayRun := n.Node.Ready || stable.Template.Typed.Spec.HostNetwork
		return mayRun && (stable.Config.Incomplete || !stillNamed.IsSuperset(needs)) && hasPassed(pod.Created.Add(volumePatience), n, due)
	case pod.Trouble.Kind == cluster.ContainerConfig:
		return hasPassed(pod.Created.Add(environmentPatience), n, due)
	case pod.Trouble.Kind == cluster.ImagePull:
		return !slices.Equal(imagesOf(stable), imagesOf(ds.Rollout.Target)) && hasPassed(pod.Created.Add(imagePatience), n, due)
	default:
		return false
	}
}

func imagesOf(r *revision.Revision) (images []string) {
	spec := &r.Template.Typed.Spec
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		images = append(images, container.Image)
	}
	return images
}

// Amend adds to the next memory what follows from the ConfigMaps.
func (k *Keeper) Amend(ds *view.DaemonSet, next *v1alpha1.Memory) {
	k.rescue(ds, next)
	forgetUnpinned(ds, next)
}

// forgetUnpinned forgets the revision that was left when config: Rollout was turned on, once its probation is over or its ConfigMaps
// have changed. A return to it would count as a rollback, and bring whatever they hold by then to every node with no waves.
func forgetUnpinned(ds *view.DaemonSet, next *v1alpha1.Memory) {
	template, set := cluster.SplitHash(next.StableRevision)
	if set == "" || policy.Previous(next) != template {
		return
	}
	if next.ProbationStart == nil || len(ds.History.Kept.Config.Worked[template].Changed) > 0 {
		next.FormerRevisions, next.ProbationStart = next.FormerRevisions[1:], nil
	}
}

// rescue gives the target to the nodes on which stable cannot start. Their trouble came before the target,
// so they are excused.
func (k *Keeper) rescue(ds *view.DaemonSet, next *v1alpha1.Memory) {
	progress := next.Progress
	if k.nodes.Size(stranded) == 0 || progress == nil || policy.HasFailed(next, ds.Rollout.Target) {
		return
	}
	withdrawn := policy.Names(progress.Withdrawn)
	names := slices.DeleteFunc(slices.Collect(k.nodes.All(stranded).Names()), func(name string) bool {
		return withdrawn.Has(name) || slices.ContainsFunc(next.Slots, func(s v1alpha1.Slot) bool { return s.Node == name })
	})
	policy.EditNames(&progress.Stranded, names, nil)
	policy.EditNames(&next.Excused, names, nil)
	if ds.CanBypass(ds.Rollout.Stable) {
		policy.EditNames(&progress.Reached, names, nil)
	}
}
