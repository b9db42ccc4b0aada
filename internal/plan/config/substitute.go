package config

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// What is kept for stable may be content that no pod has lasted with: it was there before the policy, and the running pods never
// read it. If a rollback's pods fail with that, the only other content is what the ConfigMaps now hold. That may be the very reason
// for the rollback, so only the nodes that have no daemon to lose try it as a substitute. Once a pod has lasted with what is
// kept, the trial is over, and the nodes that have the substitute are sent back.

const tryingSubstitute = workedWithSubstitute | failingWithSubstitute | awaitingSubstitute

// lastingRestarts is how many restarts show that a crash loop is not brief. The kubelet's back-off spreads them over minutes.
const lastingRestarts = 5

// enoughHelped is how many nodes must recover with the substitute, in a fleet of any size. On fewer, any new pod may have been the cure.
const enoughHelped = 5

// judgeKept returns what a pod shows of the content that is kept for stable, while that is in doubt on its node.
func (k *Keeper) judgeKept(n *view.Node, pod *cluster.Pod, due *work.List) (in set) {
	worked := &k.stableWorked
	inDoubt := !worked.Lasted || worked.Substitute.IsTakenFrom(n.Name)
	if worked.Set == "" || !inDoubt || n.Node.Down() || !n.DaemonSet.Rollout.Stable.Runs(pod) {
		return 0
	}
	onCopies := pod.ConfigSet() == worked.Set
	onOriginals := !pod.Restored() && len(worked.Changed) == 0 && !pod.Created.Before(k.unchangedSince)
	if (onCopies || onOriginals) && hasSoaked(n, pod, due) && hasLasted(n, pod, due) {
		in = lastedWithKept
	}
	switch {
	case !onCopies && !k.keepsFallback(n, pod), worked.Substitute.IsFor(n.Name), n.Goal.Source != view.FromRollcall:
		return in
	case hasSoaked(n, pod, due):
		return in | notFailingWithKept | soakedWithKept
	case !mayFailForContent(n, pod, due):
		return in | notFailingWithKept
	case slices.Contains(worked.Substitute.FailedOn, n.Name) && !mayTryAgain(n, pod, due):
		return in
	default:
		return in | failingWithKept
	}
}

// mayTryAgain reports whether a rollback has waited for long enough since a node went back from the substitute to its present pod.
func mayTryAgain(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	return n.DaemonSet.Rollout.State == view.RollingBack && hasPassed(pod.Created.Add(retryInterval), n, due)
}

// mayFailForContent reports whether a pod has failed for so long, and in such a way, that its ConfigMaps may be the cause. The harm
// that led to a rollback can crash its first pods too, and one that was Ready and only fails its probe may still be doing its job.
func mayFailForContent(n *view.Node, pod *cluster.Pod, due *work.List) bool {
	// A key that is missing shows as trouble if a variable needs it, and not at all if a volume does.
	mayLackKey := pod.Phase == corev1.PodPending && pod.Bound && (pod.Trouble == nil || pod.Trouble.Kind == cluster.ContainerConfig)
	return (!pod.Ready && pod.MostRestarts() >= lastingRestarts) || ((mayLackKey || failsFirstProbes(n, pod)) && staysUnready(n, pod, due))
}

// judgeSubstitute returns what a node shows of the substitute, if it is to try that.
func (k *Keeper) judgeSubstitute(n *view.Node, due *work.List) set {
	stable := n.DaemonSet.Rollout.Stable
	// A node that is down drops out of Substitute.Nodes, and is known by its pod when it is back.
	substitute := &k.stableWorked.Substitute
	tries := substitute.IsFor(n.Name) || (slices.ContainsFunc(n.Live(), stable.RunsWithSubstitute) && !slices.Contains(substitute.FailedOn, n.Name))
	if !tries || n.Node == nil || n.Node.Down() || n.Goal.Revision != stable {
		return 0
	}
	for _, pod := range n.Live() {
		switch {
		case !stable.RunsWithSubstitute(pod):
		case hasFailed(n, pod, due):
			return failingWithSubstitute
		case !hasSoaked(n, pod, due):
		case hasPassed(n.DaemonSet.SubstituteLastedAt(pod), n, due):
			return workedWithSubstitute | lastedWithSubstitute
		default:
			return workedWithSubstitute
		}
	}
	return awaitingSubstitute
}

// adoptSubstitute makes the substitute stable's content once it has helped enough nodes, unless most others do without it.
func (d *draft) adoptSubstitute(r *revision.Revision, stored configmap.Worked) configmap.Worked {
	helped := d.nodes.Size(workedWithSubstitute)
	inNeed := helped + d.nodes.Size(failingWithKept)
	isEnough := helped >= enoughHelped || 2*inNeed > d.ds.Fleet.Counts().Desired
	isBetter := helped > d.nodes.Size(failingWithSubstitute) && inNeed > d.nodes.Size(notFailingWithKept)
	// A pod that works with what is kept will soon have lasted with it, or failed. Nodes that keep joining must not put that off for ever.
	isEarly := d.nodes.Size(soakedWithKept) > d.nodes.Size(failingWithKept)
	if stored.Substitute.Set == "" || stored.Lasted || !r.Is(d.memory.StableRevision) || !isEnough || !isBetter || isEarly || d.mayCostWorkingPods(d.ds) {
		return stored
	}
	return configmap.Worked{Set: stored.Substitute.Set, Fallback: stored.Set, Since: stored.Since}
}

// mayCostWorkingPods reports whether pods of the failed release still work, and the substitute may yet fail late.
func (k *Keeper) mayCostWorkingPods(ds *view.DaemonSet) bool {
	return ds.Fleet.Counts().UpdatedAvailable > 0 && k.nodes.Size(lastedWithSubstitute) == 0
}

// nextSubstitute returns which nodes are to have a substitute, and what that is.
func (d *draft) nextSubstitute(r *revision.Revision, worked configmap.Worked, stored configmap.Substitute) configmap.Substitute {
	switch {
	case len(worked.Changed) == 0 || !r.Is(d.memory.StableRevision) || d.ds.History.Current.Is(r.Hash):
		return configmap.Substitute{}
	case worked.Lasted:
		return d.sendBack(stored)
	case stored.Set == "":
		return d.offerSubstitute(worked, configmap.Substitute{})
	case d.isOutdated(worked, stored) || !d.retain(stored.Set):
		return configmap.Substitute{}
	default:
		return d.offerSubstitute(worked, d.recordOutcomes(stored))
	}
}

// isOutdated reports whether no node tries a substitute, and the ConfigMaps have changed since it was copied.
func (d *draft) isOutdated(worked configmap.Worked, substitute configmap.Substitute) bool {
	return d.nodes.Size(tryingSubstitute) == 0 && slices.ContainsFunc(worked.Changed, func(name string) bool {
		return !slices.Contains(worked.Gone, name) && !d.holdsPresent(substitute.Set, name)
	})
}

// recordOutcomes takes the substitute from the nodes that fail with it too.
func (d *draft) recordOutcomes(stored configmap.Substitute) configmap.Substitute {
	trying := slices.Sorted(d.nodes.All(workedWithSubstitute | awaitingSubstitute).Names())
	return configmap.Substitute{Set: stored.Set, Nodes: trying, FailedOn: d.failedWithBoth(stored)}
}

// failedWithBoth names the nodes that have failed with the substitute too, without those that have left or may try it again.
func (d *draft) failedWithBoth(stored configmap.Substitute) []string {
	waiting := slices.DeleteFunc(slices.Clone(stored.FailedOn), func(node string) bool {
		return d.ds.Fleet.Entry(node) == nil || d.isIn(node, failingWithKept|failingWithSubstitute) || d.substituteWorkedSinceFailure(node)
	})
	return slices.AppendSeq(waiting, d.nodes.All(failingWithSubstitute).Names())
}

// substituteWorkedSinceFailure reports whether a pod works with the substitute that was made after a node went back from it. If an
// outage failed that node, it is over.
func (d *draft) substituteWorkedSinceFailure(node string) bool {
	n, _ := d.nodes.Get(node)
	stable := d.ds.Rollout.Stable
	if n == nil || len(n.Live()) != 1 || stable.RunsWithSubstitute(n.Live()[0]) {
		return false
	}
	isNewer := func(pod *cluster.Pod) bool {
		return stable.RunsWithSubstitute(pod) && pod.Created.After(n.Live()[0].Created)
	}
	hasNewer := func(other *view.Node) bool { return slices.ContainsFunc(other.Live(), isNewer) }
	return d.nodes.All(workedWithSubstitute).Where(hasNewer).First() != nil
}

func (k *Keeper) isIn(node string, among set) bool {
	_, in := k.nodes.Get(node)
	return in&among != 0
}

// offerSubstitute adds nodes that fail with what is kept to those that try the substitute. The first of them has it copied.
func (d *draft) offerSubstitute(worked configmap.Worked, next configmap.Substitute) configmap.Substitute {
	// The nodes have been assessed by the stored set, and say nothing of one that has just taken its place.
	tried := len(next.Nodes) + len(next.FailedOn)
	if worked.Set != d.stableWorked.Set || !d.keptFails(tried) || (next.Set == "" && isUndecided(worked)) {
		return next
	}
	if next.Set == "" {
		present := d.presentCopies(worked)
		if id := present.ID(); id == "" || id == worked.Set || id == worked.Rejected {
			return next
		}
		next.Set = d.add(present)
	}
	if room := min(maxFailedOn-tried, d.mostTrying()-len(next.Nodes)); room > 0 {
		// Under surge a node may still have its old pod. It then has a daemon, and its new pod is not replaced.
		hasOnePod := func(n *view.Node) bool { return len(n.Live()) == 1 }
		next.Nodes = append(next.Nodes, d.nodes.All(failingWithKept).Where(hasOnePod).FirstNames(room)...)
		slices.Sort(next.Nodes)
	}
	return next
}

// sendBack ends the trial, since what is kept has lasted. Each node that works with the substitute tries what is kept once more: its
// first failure may have been an outage. If it fails again, the content does not suit that node, which has the substitute while that works.
func (d *draft) sendBack(stored configmap.Substitute) configmap.Substitute {
	sentBack := sets.New(stored.SentBack...).Insert(slices.Collect(d.nodes.All(workedWithSubstitute).Names())...)
	failed, next := d.failedWithBoth(stored), configmap.Substitute{Set: stored.Set}
	for _, node := range sets.List(sentBack) {
		if d.ds.Fleet.Entry(node) == nil || d.isIn(node, lastedWithKept) {
			continue
		}
		switch next.SentBack = append(next.SentBack, node); {
		case !slices.Contains(stored.SentBack, node):
		case slices.Contains(failed, node):
			next.FailedOn = append(next.FailedOn, node)
		case stored.IsFor(node) || d.isIn(node, failingWithKept):
			next.Nodes = append(next.Nodes, node)
		}
	}
	if (len(next.SentBack) == 0 && !slices.Contains(d.ds.Fleet.ConfigSets(), stored.Set)) || !d.retain(stored.Set) {
		return configmap.Substitute{}
	}
	return next
}

// mostTrying returns how many nodes may have the substitute at once. Until it has helped one, half of those that fail stay as they
// are: if the cause is an outage, they recover too, and the substitute gets no credit for that.
func (d *draft) mostTrying() int {
	if d.nodes.Size(workedWithSubstitute) > 0 {
		return maxFailedOn
	}
	return max(1, min(enoughHelped, d.nodes.Size(failingWithKept|awaitingSubstitute)/2))
}

// keptFails reports whether most pods on stable's copies have failed, in or after a rollback. That includes those of the nodes that
// have since tried the substitute. One node may fail with any content, unless it is the only one.
func (d *draft) keptFails(tried int) bool {
	fails := d.nodes.Size(failingWithKept) + tried
	return d.ds.Rollout.State != view.Advancing && fails >= min(2, d.ds.Fleet.Counts().Desired) && fails > d.nodes.Size(notFailingWithKept)
}

// presentCopies returns a revision's copies, with the present content for the ConfigMaps that have changed and still exist. It is
// nil until all of that is copied.
func (d *draft) presentCopies(worked configmap.Worked) configmap.Set {
	copies, complete := maps.Clone(d.next.Sets[worked.Set]), true
	for _, name := range worked.Changed {
		if !slices.Contains(worked.Gone, name) {
			present, exists := d.copyOf(name)
			copies[name], complete = present.Name, complete && exists
		}
	}
	if !complete {
		return nil
	}
	return copies
}
