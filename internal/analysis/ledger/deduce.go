package ledger

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/text"
)

// The reasons of a DisruptionTarget condition for which k8s.io/api has no name.
const (
	byEvictionAPI  = "EvictionByEvictionAPI"
	byTaintManager = "DeletionByTaintManager"
	byPodGC        = "DeletionByPodGC"
)

// maxDetail bounds a record's detail in bytes, and with it the size of a page.
const maxDetail = 512

// Known returns the record of a deletion that the planner decided.
func Known(s Sighting, scene ClusterState, action plan.Action) v1alpha1.Deletion {
	q := newInquest(s, scene)
	switch {
	case len(action.Reasons) > 0 && action.Cause != plan.CauseRollback:
		q.ineligible(action.Cause, q.Node, action.Reasons)
	case action.Cause == plan.CausePodFailed && s.Pod.end.disruption == byPodGC:
		// The collector fails the pods of a node that is gone, which the planner may not have heard yet.
		q.disrupted()
	case action.Cause == plan.CausePodFailed:
		q.find(action.Cause, join(action.Detail, s.Pod.end.exit))
	default:
		q.find(action.Cause, action.Detail)
	}
	if action.Revision != nil {
		q.record.NewRevision = action.Revision.Hash
	}
	q.record.Inferred = false
	return q.record
}

// Deduce returns the record of a deletion that this process did not make.
func Deduce(s Sighting, scene ClusterState) v1alpha1.Deletion {
	q := newInquest(s, scene)
	// What the pod says outranks what its surroundings suggest.
	if q.disrupted() || q.claimed() || q.motivated() {
		return q.record
	}
	switch {
	case s.Missed:
		q.find(CauseUnknown, "the deletion was not seen, and nothing that remains explains it")
	case s.Unwatched:
		q.find(CauseUnknown, "no controller was watching; either a client deleted the pod, or its node was ineligible for a while")
	default:
		q.find(CauseExternal, "a person or another client deleted the pod; the API server's audit log says who")
	}
	return q.record
}

// motives are a controller's reasons to delete a pod, in its own order. A state that the node had left by then comes
// last: only a controller that lags acts on it.
var motives = []func(*inquest) bool{
	(*inquest).ownerGone, (*inquest).misplaced, (*inquest).finished, (*inquest).nodeGone, (*inquest).duplicate, (*inquest).outdated,
	(*inquest).wasMisplaced,
}

// motivated takes the first motive. Of a pod that vanished it is not known which had arisen by then, so two that
// compete settle nothing.
func (q *inquest) motivated() bool {
	untouched := *q
	first := slices.IndexFunc(motives, func(settles func(*inquest) bool) bool { return settles(q) })
	if first < 0 || q.Pod.dated() {
		return first >= 0
	}
	for _, settles := range motives[first+1:] {
		if other := untouched; settles(&other) && compete(q.record, other.record) {
			detail := "the deletion was not seen, and both " + q.record.Cause + " and " + other.record.Cause + " would explain it"
			q.record = untouched.record
			return q.find(CauseUnknown, detail)
		}
	}
	return true
}

// compete reports whether the first motive may have arisen only after the second had cost the pod its life, or the
// other way round.
func compete(first, second v1alpha1.Deletion) bool {
	a, b := plan.Cause(first.Cause), plan.Cause(second.Cause)
	switch {
	case a == b || !explained(first) || !explained(second) || a == plan.CausePodFailed || a == plan.CausePodSucceeded:
		return false
	case first.Changed == v1alpha1.ChangedTemplate && b == plan.CauseRollout:
		// One edit gave both.
		return false
	default:
		return a == CauseDaemonSetDeleted || liesWithNode(a) || liesWithNode(b)
	}
}

func liesWithNode(cause plan.Cause) bool {
	return cause == plan.CausePlacement || cause == plan.CauseTaint || cause == plan.CauseCordon || cause == plan.CauseNodeRemoved
}

// inquest looks into one deletion. Its methods that return a bool report whether they have settled it.
type inquest struct {
	Sighting
	ClusterState

	record v1alpha1.Deletion
}

func newInquest(s Sighting, scene ClusterState) *inquest {
	record := s.Pod.blankRecord()
	record.Time, record.Inferred = stamp(s.Time), true
	return &inquest{s, scene, record}
}

func (q *inquest) find(cause plan.Cause, detail string) bool {
	q.record.Cause, q.record.Detail = string(cause), truncate(detail)
	return true
}

// truncate makes a detail fit maxDetail.
func truncate(detail string) string { return text.Truncate(detail, maxDetail-len(text.Ellipsis)) }

// byController reports whether a DaemonSet controller can have made the deletion: stock, or an earlier rollcall.
func (q *inquest) byController() bool { return q.Stock || q.Unwatched }

func (q *inquest) disrupted() bool {
	switch end := q.Pod.end; end.disruption {
	case "", corev1.PodReasonTerminationByKubelet:
		// A kubelet only fails a pod. Deleting it is left to others.
		return false
	case byEvictionAPI:
		return q.find(CauseEvicted, "a client asked for it through the Eviction API")
	case corev1.PodReasonPreemptionByScheduler:
		return q.find(CausePreempted, cmp.Or(end.message, "the scheduler made room for a pod of higher priority"))
	case byPodGC:
		return q.find(plan.CauseNodeRemoved, "the node is gone")
	case byTaintManager:
		return q.tainted()
	default:
		return q.find(CauseUnknown, join("the pod was marked for disruption by "+end.disruption, end.message))
	}
}

func (q *inquest) tainted() bool {
	for _, node := range append(q.currentNode(), q.formerNodes()...) {
		if reasons := slices.DeleteFunc(q.objections(node), func(r placement.Reason) bool { return r.Code != placement.Taint }); len(reasons) > 0 {
			return q.ineligible(plan.CauseTaint, node, reasons)
		}
		for _, taint := range node.Taints {
			if taint.Effect == corev1.TaintEffectNoExecute && !q.toleratedForGood(&taint) {
				q.record.Taint = taint.ToString()
				return q.find(plan.CauseTaint, "Kubernetes evicted the pod from a node with taint "+q.record.Taint)
			}
		}
	}
	return q.find(plan.CauseTaint, "Kubernetes evicted the pod for a NoExecute taint that is no longer there")
}

// toleratedForGood reports whether the pod's own revision tolerates a taint with no time limit.
func (q *inquest) toleratedForGood(taint *corev1.Taint) bool {
	own := q.revision(q.Pod.Hash())
	return own != nil && own.Spec() != nil && slices.ContainsFunc(placement.Tolerations(own.Spec()), func(t corev1.Toleration) bool {
		return t.TolerationSeconds == nil && t.ToleratesTaint(logr.Discard(), taint, true)
	})
}

func (q *inquest) claimed() bool {
	claimed := q.Pod.end.claimed
	if claimed == "" {
		return false
	}
	q.record.Inferred = false
	if claimed == CauseRestart {
		return q.find(claimed, "rollcall restart deleted the pod")
	}
	if target := q.target(); target != nil && target.Hash != q.Pod.Hash() {
		return q.replaced(claimed, target.Hash)
	}
	return q.find(claimed, "rollcall roll deleted the pod")
}

func (q *inquest) ownerGone() bool {
	switch {
	case q.DaemonSet != nil && !q.DaemonSet.Terminating:
		return false
	case q.DaemonSet == nil && q.Unlisted:
		return q.find(CauseUnknown, "the pod's DaemonSet could not be seen")
	case q.Successor != nil || q.Outlived:
		return q.find(CauseUnknown, "the pod's DaemonSet was deleted later, before the cause could be told")
	default:
		return q.find(CauseDaemonSetDeleted, "DaemonSet "+q.Pod.DaemonSet+" was deleted")
	}
}

func (q *inquest) misplaced() bool {
	if q.Node == nil {
		// A controller leaves the bound pods of a node that is gone to the collector.
		return q.Pod.Bound && q.wasMisplaced()
	}
	return q.misplacedOn(q.currentNode())
}

func (q *inquest) wasMisplaced() bool { return q.misplacedOn(q.formerNodes()) }

func (q *inquest) misplacedOn(states []*cluster.Node) bool {
	// A successor shows that the node was still eligible afterwards.
	if !q.byController() || q.Unattended || (q.Unwatched && q.Successor != nil) {
		return false
	}
	for _, node := range states {
		if reasons := q.objections(node); len(reasons) > 0 {
			return q.ineligible(plan.RemovalCause(reasons[0].Code), node, reasons)
		}
	}
	return false
}

func (q *inquest) currentNode() []*cluster.Node {
	if q.Node == nil {
		return nil
	}
	return []*cluster.Node{q.Node}
}

// formerNodes leaves out a state that ended before the pod came: whoever created the pod had most likely seen past it.
func (q *inquest) formerNodes() (states []*cluster.Node) {
	for _, former := range q.Former {
		if !cluster.Precedes(former.Until, q.Pod.born) {
			states = append(states, former.Node)
		}
	}
	return states
}

// objections returns the reasons for which a node must have no pod.
func (q *inquest) objections(node *cluster.Node) []placement.Reason {
	var spec *corev1.PodSpec
	if target := q.target(); target != nil && target.Spec() != nil {
		spec = target.Spec()
	} else if ds := q.DaemonSet; ds != nil {
		spec = &ds.Template.Typed.Spec
	} else {
		return nil
	}
	if verdict := q.judge(spec, node); verdict.Outcome == placement.Remove {
		return verdict.Deciding()
	}
	return nil
}

func (q *inquest) judge(spec *corev1.PodSpec, node *cluster.Node) placement.Verdict {
	var eligibility v1alpha1.Eligibility
	if q.Policy != nil && q.Policy.Spec.Eligibility != nil && !q.Stock {
		eligibility = *q.Policy.Spec.Eligibility
	}
	return placement.NewRules(spec, eligibility).Judge(node)
}

// ineligible records why a node lost its pod, and which side changed.
func (q *inquest) ineligible(cause plan.Cause, node *cluster.Node, reasons []placement.Reason) bool {
	detail := placement.Verdict{Outcome: placement.Remove, Reasons: reasons}.String()
	reason := reasons[0]
	switch {
	case cause == plan.CauseCordon:
		return q.find(cause, detail)
	case reason.Code == placement.Taint:
		q.record.Taint = reason.Taint.ToString()
	default:
		// Of several affinity terms, the one that held until just now is the one to blame.
		if i := slices.IndexFunc(reasons, q.labelJustChanged); i >= 0 {
			reason = reasons[i]
		}
		q.record.Label = reason.Key
	}
	// The pod's own template once admitted the node. If it no longer does, for the same reason, the node has changed.
	own := q.revision(q.Pod.Hash())
	switch {
	case own == nil || own.Spec() == nil || node == nil:
	case slices.ContainsFunc(q.judge(own.Spec(), node).Deciding(), func(r placement.Reason) bool { return sameObjection(r, reason) }):
		q.record.Changed, detail = v1alpha1.ChangedNode, "the node changed: "+detail
	default:
		q.record.Changed, detail = v1alpha1.ChangedTemplate, "the template changed: "+detail
	}
	return q.find(cause, detail)
}

func (q *inquest) labelJustChanged(r placement.Reason) bool {
	if q.Node == nil || len(q.Former) == 0 {
		return false
	}
	was, had := q.Former[0].Node.Labels[r.Key]
	is, has := q.Node.Labels[r.Key]
	return was != is || had != has
}

func sameObjection(a, b placement.Reason) bool {
	return a.Code == b.Code && a.Key == b.Key && (a.Taint == nil || a.Taint.MatchTaint(b.Taint))
}

func (q *inquest) finished() bool {
	// A pod that was deleted finishes too, so only its phase from before counts.
	if !q.byController() || !q.Pod.Finished() || (q.Missed && q.Pod.Terminating) {
		return false
	}
	if q.Pod.Phase == corev1.PodSucceeded {
		return q.find(plan.CausePodSucceeded, q.Pod.Trouble.String())
	}
	return q.find(plan.CausePodFailed, join(q.Pod.Trouble.String(), q.Pod.end.exit))
}

func (q *inquest) nodeGone() bool {
	// A bound pod of a removed node goes with a mark. One without may have gone long before its node.
	if q.Node != nil || q.Unlisted || q.Pod.Node == "" || (q.Unwatched && q.Pod.Bound) {
		return false
	}
	if other := *q; q.Pod.Bound && q.Pod.dated() && other.outdated() && explained(other.record) {
		return false
	}
	return q.find(plan.CauseNodeRemoved, "the node is gone")
}

func (q *inquest) duplicate() bool {
	if q.DaemonSet == nil {
		return false
	}
	for _, peer := range q.Peers {
		surging := q.DaemonSet.Strategy.Surge && peer.Hash() != q.Pod.Hash()
		// Controllers differ in which they keep of two that are of one age.
		elder := (!q.Missed && peer.Bound == q.Pod.Bound && peer.Created.Equal(q.Pod.Created)) || cluster.ComparePods(peer, q.Pod.Pod) < 0
		if q.byController() && peer.Live() && !surging && elder {
			return q.find(plan.CauseDuplicate, "the node also has "+peer.Name)
		}
	}
	return false
}

func (q *inquest) outdated() bool {
	ds, target := q.DaemonSet, q.target()
	if ds == nil {
		return false
	}
	if q.Unwatched && q.Policy != nil && q.Policy.Spec.Rollout != nil && (!q.Stock || ds.Strategy.OnDelete) {
		return q.paced()
	}
	current := target == nil || target.Hash == q.Pod.Hash() || q.ofLatestGeneration()
	switch {
	case !q.byController() || ds.Strategy.OnDelete || current:
		return false
	case q.Missed && q.Successor != nil && q.Successor.Hash() == q.Pod.Hash():
		// It came back as it was, so the newer revision came later.
		return false
	case !q.Pod.Ready || q.Missed:
	case ds.Strategy.Surge && len(q.Peers) == 0:
		// A surging controller would have started the new pod first.
		return false
	case !ds.Strategy.Surge && q.Desired > 0 && q.Unavailable >= max(1, cluster.Scale(ds.Strategy.Budget, q.Desired)):
		return q.wasMisplaced() || q.find(CauseUnknown, "the pod was outdated, but the rollout had no room to replace it: a client may have deleted it")
	}
	return q.replaced(plan.CauseRollout, target.Hash)
}

// ofLatestGeneration reports whether the pod is of the DaemonSet's template, or of one that its watch is yet to show.
func (q *inquest) ofLatestGeneration() bool {
	own, ownErr := strconv.Atoi(q.Pod.Labels[cluster.GenerationLabel])
	latest, latestErr := strconv.Atoi(q.DaemonSet.TemplateGeneration)
	return ownErr == nil && latestErr == nil && own >= latest
}

// paced looks at a policy's rollout, where only a node that was given a slot gets another revision.
func (q *inquest) paced() bool {
	status, old := &q.Policy.Status, q.Pod.Hash()
	next := old
	if i := slices.IndexFunc(status.Slots, func(slot v1alpha1.Slot) bool { return slot.Node == q.Pod.Node }); i >= 0 {
		next = status.Slots[i].Revision
	}
	var beside *cluster.Pod
	if q.DaemonSet.Strategy.Surge && len(q.Peers) > 0 {
		beside = q.Peers[0]
		next = beside.Hash()
	} else if q.Successor != nil {
		next = q.Successor.Hash()
	}
	switch {
	case next == old:
		return false
	case next == status.StableRevision && (policy.FailureOf(&status.Memory, old) != nil || slices.Contains(status.AbandonedRevisions, old)):
		return q.replaced(plan.CauseRollback, next)
	case q.superseded(next) || (q.Missed && beside != nil && beside.Created.Before(q.Pod.Created)):
		// That is the pod which this one was to replace, or one that a node without a slot was given.
		return false
	default:
		return q.replaced(plan.CauseRollout, next)
	}
}

// superseded reports whether a revision may have been older than the pod's when that went, so that no rollout is known
// to have led to it. An undo gives a revision a new number, so it matters when the pod's got its own.
func (q *inquest) superseded(hash string) bool {
	own, other := q.revision(q.Pod.Hash()), q.revision(hash)
	// A node without a slot is given the stable revision, whatever the target.
	stable := hash == q.Policy.Status.StableRevision
	switch {
	case own == nil || other == nil || other.Number >= own.Number:
		return false
	case !q.Missed:
		return !cluster.Precedes(q.Pod.end.version, own.Version) || (stable && other != q.target())
	default:
		return !cluster.Precedes(q.Pod.born, own.Version) || stable
	}
}

func (q *inquest) replaced(cause plan.Cause, next string) bool {
	q.record.NewRevision = next
	return q.find(cause, "revision "+next+" replaces "+q.Pod.Hash())
}

// target returns the revision that was the newest at the time of the deletion, or nil. Every controller stores a
// revision before it deletes a pod for it, and both are in one etcd, so their resource versions give the order.
func (q *inquest) target() (newest *Revision) {
	for _, r := range q.Revisions {
		if !cluster.Precedes(q.Pod.end.version, r.Version) && (newest == nil || r.Number > newest.Number) {
			newest = r
		}
	}
	return newest
}

func (q *inquest) revision(hash string) *Revision {
	if i := slices.IndexFunc(q.Revisions, func(r *Revision) bool { return r.Hash == hash }); i >= 0 {
		return q.Revisions[i]
	}
	return nil
}

func join(first, second string) string {
	if second == "" {
		return first
	}
	return first + "; " + second
}
