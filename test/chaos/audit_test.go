package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// rule names a promise.
type rule string

const (
	keepsBudget      rule = "budget"
	onePodANode      rule = "second pod"
	nodeComesRight   rule = "two pods or none"
	guardHolds       rule = "guard"
	rightPodGoes     rule = "wrong deletion"
	slotComeFirst    rule = "slot first"
	helperStaysApart rule = "helper pod"
	recordIsRight    rule = "record"
	historyIsRight   rule = "history"
)

type violation struct {
	rule   rule
	detail string
}

// claim is how far a controller got with deleting a pod.
type claim uint8

const (
	unclaimed claim = iota
	// asked is for a deletion that may have landed unanswered.
	asked
	accepted
)

// deletion is the end of a pod, as the observer saw it.
type deletion struct {
	pod  *pod
	seen time.Time
	// byRollcall is set if the server accepted a deletion of it from a controller.
	byRollcall bool
	// motives are the causes that were there to be found.
	motives []string
	// guesses are the causes that deduction is known not to be able to rule out.
	guesses []string
}

// auditor judges each change in the order in which etcd stored them.
//
// A controller may act on a node's state that is long past. So a node that came, went or changed its eligibility since
// the last calm is unsettled, and the budget is held to for all the others.
type auditor struct {
	terms
	world

	claims map[types.UID]claim

	now time.Time
	// unsettled has, by node, the causes for which it may lose its pod.
	unsettled map[string][]string
	// changed has when each node last came, went or changed its eligibility.
	changed map[string]time.Time
	outlook outlook
	// slotsUnseen is set while the policy may have changes that its watch skipped.
	slotsUnseen bool
	// taken are the nodes whose pod rollcall has begun to replace, until that is done.
	taken map[string]bool
	// granted has every slot that was ever stored, as its node and revision.
	granted map[[2]string]bool

	// amiss has since when each node has had two live pods or none.
	amiss        map[string]time.Time
	longestAmiss time.Duration
	// secondPods counts those that the stock controller's creations excuse.
	secondPods int

	// peerEnded has, by a pod's UID, when the last pod that was live beside it was deleted.
	peerEnded map[types.UID]time.Time

	deletions []deletion
	// calmed is how many deletions there were at the last calm.
	calmed     int
	violations []violation
}

func audit(t terms, changes []change, claims map[types.UID]claim) *auditor {
	a := &auditor{
		terms: t, world: newWorld(), claims: claims, amiss: map[string]time.Time{}, peerEnded: map[types.UID]time.Time{},
		unsettled: map[string][]string{}, changed: map[string]time.Time{}, taken: map[string]bool{}, granted: map[[2]string]bool{},
	}
	changes = inOrder(changes)
	for i, c := range changes {
		if c.policy != nil {
			next := slices.IndexFunc(changes[i+1:], func(c change) bool { return c.policy != nil })
			a.slotsUnseen = next >= 0 && changes[i+1+next].listed
		}
		a.see(c)
	}
	a.noteGuesses()
	return a
}

func inOrder(changes []change) []change {
	return slices.SortedStableFunc(slices.Values(changes), func(a, b change) int { return cmp.Compare(a.version, b.version) })
}

func (a *auditor) object(broken rule, c change, format string, args ...any) {
	if !c.listed {
		a.violations = append(a.violations, violation{broken, fmt.Sprintf(format, args...) + ", at " + c.String()})
	}
}

func (a *auditor) see(c change) {
	if c.seen.After(a.now) {
		a.now = c.seen
	}
	switch {
	case c.calm:
		a.noteGuesses()
		clear(a.unsettled)
		a.outlook = c.outlook
	case c.helper != nil && c.helper.owner == a.daemonSet.uid:
		a.object(helperStaysApart, c, "the DaemonSet has adopted it")
	case c.node != nil:
		a.seeNode(c)
	case c.daemonSet != nil && (c.gone || c.daemonSet.uid != a.daemonSet.uid):
		clear(a.taken)
		clear(a.amiss)
	case c.policy != nil:
		if len(c.policy.Slots) > a.budget {
			a.object(keepsBudget, c, "%d slots are in use", len(c.policy.Slots))
		}
		for _, slot := range c.policy.Slots {
			a.granted[[2]string{slot.Node, slot.Revision}] = true
		}
	case c.pod != nil:
		before := a.pods[c.pod.uid]
		if before == nil {
			a.seeCreation(c)
		}
		if (before == nil || !before.terminating) && (c.gone || c.pod.terminating) {
			a.seeDeletion(c, cmp.Or(before, c.pod))
		}
	}
	a.apply(c)
	a.release()
	a.timeNodes(c)
}

// longestRepair is how long a node may have two pods or none. It is time for a fault, a failover and the 30 s for which a
// guarded DaemonSet's node waits for the stock controller while the webhook is not reached.
const longestRepair = 75 * time.Second

// timeNodes sees to it that no node keeps two pods or none. That the last ones come right, a calm shows.
func (a *auditor) timeNodes(c change) {
	timed := a.manages() && !a.outlook.restarts && a.daemonSet.uid != ""
	isAmiss := func(name string) bool {
		n := a.nodes[name]
		return timed && n != nil && n.eligible && len(a.podsOn(name, (*pod).live)) != 1
	}
	maps.DeleteFunc(a.amiss, func(name string, since time.Time) bool {
		lasted := a.now.Sub(since)
		if a.longestAmiss = max(a.longestAmiss, lasted); lasted > longestRepair {
			a.object(nodeComesRight, c, "%s has been so for %s", name, lasted)
		}
		return lasted > longestRepair || !isAmiss(name)
	})
	for name := range a.nodes {
		if _, known := a.amiss[name]; !known && isAmiss(name) {
			a.amiss[name] = a.now
		}
	}
}

func (a *auditor) seeNode(c change) {
	before, name := a.nodes[c.node.name], c.node.name
	if c.gone || before == nil || before.uid != c.node.uid || before.eligible != c.node.eligible {
		a.changed[name] = a.now
	}
	switch {
	case c.gone || (before != nil && before.uid != c.node.uid):
		a.unsettled[name] = append(a.unsettled[name], "NodeRemoved")
	case !c.node.eligible || (before != nil && !before.eligible):
		a.unsettled[name] = append(a.unsettled[name], "Placement")
	case before == nil:
		a.unsettled[name] = append([]string{}, a.unsettled[name]...)
	}
}

// noteGuesses allows for the blind spots in docs/reference/deletions.md: a motive that arose just after a deletion, and a node's
// change that was undone before its watch showed it.
func (a *auditor) noteGuesses() {
	for ; a.calmed < len(a.deletions); a.calmed++ {
		d := &a.deletions[a.calmed]
		d.guesses = append(d.guesses, a.unsettled[d.pod.node]...)
		if d.pod.owner != a.daemonSet.uid {
			d.guesses = append(d.guesses, "DaemonSetDeleted", "Unknown")
		}
		// The stock controller's rollout is told by the room in its budget, which any node or clock can blur.
		if !a.settled(d.pod.node) || (a.onlyRecords() && (len(a.unsettled) > 0 || a.daemonSet.minReady > 0)) {
			d.guesses = append(d.guesses, "Unknown")
		}
		if !d.byRollcall && len(a.unsettled[d.pod.node]) > 0 {
			d.guesses = append(d.guesses, "External")
		}
	}
}

func (a *auditor) settled(node string) bool { return a.unsettled[node] == nil }

// available goes by the server's clock, since a node's may be wrong.
func (a *auditor) available(p *pod) bool {
	return p.live() && p.ready && !a.now.Before(p.created.Add(a.daemonSet.minReady))
}

func (a *auditor) release() {
	maps.DeleteFunc(a.taken, func(node string, _ bool) bool {
		return !a.settled(node) || (len(a.podsOn(node, (*pod).live)) == 1 && len(a.podsOn(node, a.available)) == 1)
	})
}

func (a *auditor) take(c change) {
	if a.release(); a.settled(c.pod.node) && !c.listed {
		if a.taken[c.pod.node] = true; len(a.taken) > a.budget {
			a.object(keepsBudget, c, "%v are being updated at once", slices.Sorted(maps.Keys(a.taken)))
		}
	}
}

func (a *auditor) seeCreation(c change) {
	p := c.pod
	if p.owner != a.daemonSet.uid {
		return
	}
	if p.byStock {
		a.seeStockCreation(c)
		return
	}
	if !a.manages() {
		a.object(onePodANode, c, "a companion created a pod without the guard")
	}
	// Without surge, even a pod that is shutting down may hold the node's ports.
	rivals := a.podsOn(p.node, func(o *pod) bool { return o.live() || (!a.surge && !o.finished) })
	// A pod that slipped past the webhook, and failed before the rollout began, is replaced like an outdated one.
	failedEarly := func(o *pod) bool {
		return o.byStock && !o.ready && crashes(o.image) && a.granted[[2]string{p.node, p.hash}]
	}
	surges := func(others []*pod) bool {
		return a.surge && len(others) == 1 && (others[0].image != p.image || failedEarly(others[0]))
	}
	// Its watch may be yet to show a new pod of the stock controller's.
	known := slices.DeleteFunc(slices.Clone(rivals), func(o *pod) bool { return o.byStock && a.now.Before(o.created.Add(longestLag)) })
	switch {
	case len(rivals) == 0:
	case surges(rivals):
		a.take(c)
	case len(known) == 0:
		a.secondPods++
	case surges(known):
		a.secondPods++
		a.take(c)
	default:
		a.object(onePodANode, c, "the node has %s already", rivals[0].name)
	}
	if a.policy && crashes(p.image) && !a.granted[[2]string{p.node, p.hash}] {
		a.object(slotComeFirst, c, "a release that has passed no wave reached a node without a slot")
	}
}

// seeStockCreation judges the webhook, if nothing hinders that.
func (a *auditor) seeStockCreation(c change) {
	p := c.pod
	screened := a.outlook.pins && a.rollout.DaemonSetUID == p.owner && a.rollout.StableRevision != "" && a.rollout.Guarded == a.guarded
	granted := a.granted[[2]string{p.node, p.hash}]
	if screened && p.image == a.daemonSet.image && p.hash != a.rollout.StableRevision && !granted {
		a.object(slotComeFirst, c, "the webhook let the target onto a node without a slot")
	}
	switch rivals := a.podsOn(p.node, (*pod).live); {
	case !a.guarded || len(rivals) == 0:
	case a.surge && granted && len(rivals) == 1 && rivals[0].image != p.image:
		a.take(c)
	case screened && slices.ContainsFunc(rivals, func(o *pod) bool { return o.ready && a.now.After(o.created.Add(longestLag)) }):
		a.object(onePodANode, c, "the webhook let it join %s", rivals[0].name)
	default:
		a.secondPods++
	}
}

func (a *auditor) seeDeletion(c change, p *pod) {
	d := deletion{pod: p, seen: c.seen, byRollcall: a.claims[p.uid] == accepted, motives: a.motives(p)}
	if a.companion && !d.byRollcall && !p.marked && a.now.Before(a.peerEnded[p.uid].Add(longestLag)) {
		// The stock controller may have yet to see that the pod is no longer a duplicate.
		d.guesses = []string{"Unknown"}
	}
	for _, peer := range a.livePeers(p) {
		if !a.surge || peer.hash == p.hash {
			a.peerEnded[peer.uid] = a.now
		}
	}
	a.deletions = append(a.deletions, d)
	switch {
	case a.claims[p.uid] == unclaimed && p.marked && p.live() && p.owner == a.daemonSet.uid && !slices.Contains(d.motives, "NodeRemoved"):
		// The garbage collectors take only the pods of what is gone.
		a.object(guardHolds, c, "the stock controller deleted a marked pod")
	case !d.byRollcall:
	case a.onlyRecords():
		a.object(rightPodGoes, c, "a companion deleted a pod that has no policy")
	case len(d.motives) == 0:
		a.object(rightPodGoes, c, "nothing was wrong with the pod")
	case p.owner != a.daemonSet.uid || len(a.nodeMotives(p)) > 0:
	case a.guarded && a.isSpare(p), a.isFailedSurge(p):
	case a.policy && p.ready && !a.slotsUnseen && !a.slotReplaces(p):
		a.object(slotComeFirst, c, "the node has no slot for another revision")
	case !a.surge:
		a.take(c)
	case p.ready && a.settled(p.node) && len(a.podsOn(p.node, func(o *pod) bool { return o.uid != p.uid && a.available(o) })) == 0:
		a.object(keepsBudget, c, "under surge, the node lost its only available pod")
	}
}

// isSpare reports whether a node loses nothing with a pod that the stock controller's creations have made one too many.
func (a *auditor) isSpare(p *pod) bool {
	return slices.ContainsFunc(a.podsOn(p.node, (*pod).live), func(o *pod) bool {
		return o.uid != p.uid && (p.byStock || o.byStock) && (a.available(o) || !a.available(p))
	})
}

// isFailedSurge reports whether a pod is of a revision that is stored as failed, and the node still has the available pod that it was
// to replace. Taking it back replaces nothing, and so needs no slot.
func (a *auditor) isFailedSurge(p *pod) bool {
	failed := slices.ContainsFunc(a.rollout.FailedRevisions, func(f v1alpha1.Failure) bool { return f.Revision == p.hash })
	return a.surge && failed && slices.ContainsFunc(a.podsOn(p.node, a.available), func(o *pod) bool { return o.hash == a.rollout.StableRevision })
}

// isStraySurge reports whether the stock controller has put a pod beside another on a node that the rollout has not reached.
func (a *auditor) isStraySurge(p *pod) bool {
	return a.surge && p.byStock && p.hash != a.rollout.StableRevision && !a.granted[[2]string{p.node, p.hash}] && len(a.podsOn(p.node, (*pod).live)) > 1
}

func (a *auditor) slotReplaces(p *pod) bool {
	return slices.ContainsFunc(a.rollout.Slots, func(slot v1alpha1.Slot) bool { return slot.Node == p.node && slot.Revision != p.hash })
}

// longestLag is how far a controller's view of nodes gets behind, with room for a starved machine.
const longestLag = 10 * time.Second

// nodeMotives are the causes that a pod's node gives, or gave so lately that the pod may predate the news.
func (a *auditor) nodeMotives(p *pod) (motives []string) {
	if p.created.Before(a.changed[p.node].Add(longestLag)) {
		motives = slices.Clone(a.unsettled[p.node])
	}
	switch n := a.nodes[p.node]; {
	case n == nil:
		return append(motives, "NodeRemoved")
	case !n.eligible:
		return append(motives, "Placement")
	}
	return motives
}

func (a *auditor) motives(p *pod) []string {
	motives := a.nodeMotives(p)
	switch {
	case p.owner != a.daemonSet.uid:
		// A controller may not know yet.
		motives = append(motives, "DaemonSetDeleted", "Rollout")
	case p.image != a.daemonSet.image:
		motives = append(motives, "Rollout")
	case a.companion && a.slotReplaces(p), a.guarded && a.isStraySurge(p):
		// It slipped past the webhook.
		motives = append(motives, "Rollback")
	}
	if a.guarded && len(a.livePeers(p)) > 0 {
		motives = append(motives, "Duplicate")
	}
	if crashes(p.image) {
		motives = append(motives, "Rollback")
	}
	if crashes(p.image) && a.companion && p.byStock {
		// If it failed before the rollout began, it is replaced and not judged.
		motives = append(motives, "Rollout")
	}
	return motives
}

// livePeers returns the other pods of the same DaemonSet on a pod's node. A controller may be yet to hear that this is gone.
func (a *auditor) livePeers(p *pod) (peers []*pod) {
	for _, o := range a.pods {
		if o.uid != p.uid && o.node == p.node && o.owner == p.owner && o.live() {
			peers = append(peers, o)
		}
	}
	return peers
}

// gapSlack allows for timestamps in whole seconds, and for a watch that was lagging when the gap began.
const gapSlack = 5 * time.Second

// checkRecord returns what is wrong with the stored pages, and how many deletions a gap rightly accounts for instead.
func checkRecord(deletions []deletion, pages []v1alpha1.DeletionLog) (violations []violation, inGaps int) {
	object := func(format string, args ...any) {
		violations = append(violations, violation{recordIsRight, fmt.Sprintf(format, args...)})
	}
	records, gaps := map[types.UID]v1alpha1.Deletion{}, []v1alpha1.Gap{}
	for _, page := range pages {
		gaps = append(gaps, page.Gaps...)
		for _, record := range page.Deletions {
			if _, again := records[record.PodUID]; again {
				object("%s is recorded twice", record.Pod)
			}
			records[record.PodUID] = record
		}
	}
	for _, d := range deletions {
		record, recorded := records[d.pod.uid]
		delete(records, d.pod.uid)
		switch {
		case !recorded && slices.ContainsFunc(gaps, d.cameAndWentIn):
			inGaps++
		case !recorded:
			object("%s has no record, and no gap accounts for it: %v", d.pod.name, gaps)
		case record.Pod != d.pod.name || record.Node != d.pod.node || record.Revision != d.pod.hash:
			object("%s was of %s on %s, not as in %+v", d.pod.name, d.pod.hash, d.pod.node, record)
		case !record.Inferred && !d.byRollcall:
			object("rollcall claims a deletion that it did not make: %+v", record)
		case record.Inferred && record.Cause == "Unknown" && slices.ContainsFunc(gaps, d.endedIn):
		case !slices.Contains(d.motives, record.Cause) && (!record.Inferred || !slices.Contains(d.guesses, record.Cause)):
			object("%s went for one of %v, not as in %+v", d.pod.name, d.motives, record)
		}
	}
	for _, record := range records {
		object("%s is recorded, and was not deleted", record.Pod)
	}
	return violations, inGaps
}

// endedIn counts in what a controller had seen and not yet written when the gap began.
func (d deletion) endedIn(gap v1alpha1.Gap) bool {
	return d.seen.After(gap.From.Add(-gapSlack-longestLag)) && d.seen.Before(gap.To.Add(gapSlack))
}

func (d deletion) cameAndWentIn(gap v1alpha1.Gap) bool {
	return gap.Recovery == v1alpha1.RecoveryPartial && d.pod.created.After(gap.From.Add(-gapSlack)) && d.seen.Before(gap.To.Add(gapSlack))
}
