package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Observer turns the changes that the controller's watches show into deletion records. It is not safe for concurrent use.
type Observer struct {
	// SplitStorage is set where pods are stored apart from the other objects, so that their versions cannot be compared.
	SplitStorage bool

	// stateAround returns the present state around a pod.
	stateAround func(*Pod) ClusterState

	pods map[podKey][]*Pod
	// revisions and their changes are by the owner's UID.
	revisions        map[types.UID][]*podRevision
	revisionChanges  changeLog[types.UID, *podRevision]
	daemonSetChanges changeLog[types.UID, *cluster.DaemonSet]
	nodeChanges      changeLog[string, *cluster.Node]
	// namespaceChanges hold whether a namespace was terminating.
	namespaceChanges changeLog[string, bool]
	// endedPeers has, by a pod's UID, the pods that were live beside it until they were deleted.
	endedPeers changeLog[types.UID, *cluster.Pod]
	lastExpiry time.Time

	// requests are by the pod's UID.
	requests map[types.UID]*deleteRequest
	// pending are the deletions that have no record yet.
	pending []*observedDeletion
	// terminatingAtStart are the pods that the first list showed terminating. They wait for Recover, which may know more.
	terminatingAtStart []*Pod
	gaps               []v1alpha1.Gap
}

// ClusterState is the state of a pod's DaemonSet, policy, node and namespace.
type ClusterState struct {
	// DaemonSet, Policy and Node are nil if there is none.
	DaemonSet *cluster.DaemonSet
	Policy    *v1alpha1.DaemonSetPolicy
	Node      *cluster.Node
	// NamespaceTerminating is set while the pod's namespace is being deleted.
	NamespaceTerminating bool
	// Stock is set if the stock controller is running.
	Stock bool
	// Guarded is set while the guard keeps it from deleting the DaemonSet's marked pods.
	Guarded bool
	// Unavailable and Desired count the DaemonSet's nodes while the stock controller rolls it out; otherwise zero.
	Unavailable, Desired int
}

// podKey groups the pods of one DaemonSet on one node.
type podKey struct {
	owner types.UID
	node  string
}

func keyOf(pod *cluster.Pod) podKey { return podKey{pod.Owner, pod.Node} }

// observedDeletion is what is known of one pod's deletion.
type observedDeletion struct {
	// pod is as it last was before the deletion, as far as that is known.
	pod  *Pod
	time time.Time
	// version is the deletion's resource version. It is empty if only a list showed that the pod was terminating or gone,
	// and unordered under SplitStorage.
	version string
	// peers are the DaemonSet's other pods on the node at the deletion, and replacement is the next one there, if any.
	peers       []*cluster.Pod
	replacement *cluster.Pod
	// recentPeers are those that were live beside the pod within lagTime before the deletion, and are no longer.
	recentPeers []*cluster.Pod
	// unavailable and desired are the counts of ClusterState from just before the deletion.
	unavailable, desired int
	// request is set if this process asked for the deletion.
	request *deleteRequest
	// seen is when this process saw the deletion; zero for one from a gap.
	seen time.Time
	// gap is set if the deletion happened before this process was watching.
	gap *GapHistory
	// mayRepeat is set if an earlier controller may have recorded the deletion.
	mayRepeat bool
}

// NewObserver returns an observer that gets the present state around a pod from stateAround.
func NewObserver(stateAround func(*Pod) ClusterState) *Observer {
	return &Observer{
		stateAround: stateAround, pods: map[podKey][]*Pod{}, revisions: map[types.UID][]*podRevision{}, requests: map[types.UID]*deleteRequest{},
		revisionChanges: changeLog[types.UID, *podRevision]{}, daemonSetChanges: changeLog[types.UID, *cluster.DaemonSet]{},
		nodeChanges: changeLog[string, *cluster.Node]{}, namespaceChanges: changeLog[string, bool]{},
		endedPeers: changeLog[types.UID, *cluster.Pod]{},
	}
}

// PodChanged notes a change to a pod. Was or is is nil if no DaemonSet controls the pod on that side of the change; gone
// tells a pod that no longer exists from one that was released. Call it before the change affects the ClusterState.
func (o *Observer) PodChanged(was, is *Pod, gone bool, at cluster.VersionRange, now time.Time) {
	if was != nil {
		key := keyOf(was.Pod)
		if o.pods[key] = slices.DeleteFunc(o.pods[key], func(p *Pod) bool { return p.UID == was.UID }); len(o.pods[key]) == 0 {
			delete(o.pods, key)
		}
	}
	if was != nil && is != nil {
		is.firstSeen = was.firstSeen
	}
	switch {
	case was != nil && was.Terminating:
	case was != nil && gone:
		// A working watch shows every pod as terminating first, so this deletion's version is not known.
		o.observe(was, now, "", now)
	case is == nil || !is.Terminating:
	case at.From == "":
		o.terminatingAtStart = append(o.terminatingAtStart, is)
	case was == nil || at.From != at.To:
		o.observe(is, is.deleted, "", now)
	default:
		last := *is
		last.Pod = was.Pod
		o.observe(&last, is.deleted, at.To, now)
	}
	if is != nil {
		o.pods[keyOf(is.Pod)] = append(o.pods[keyOf(is.Pod)], is)
	}
}

func (o *Observer) observe(pod *Pod, deleted time.Time, version string, now time.Time) {
	state := o.stateAround(pod)
	d := &observedDeletion{
		pod: pod, time: deleted, version: version, unavailable: state.Unavailable, desired: state.Desired, request: o.requests[pod.UID], seen: now,
	}
	for _, peer := range o.pods[keyOf(pod.Pod)] {
		d.peers = append(d.peers, peer.Pod)
		if peer.Live() && pod.Live() {
			o.endedPeers.add(peer.UID, pod.Pod, cluster.VersionRange{}, now)
		}
	}
	for _, ended := range o.endedPeers[pod.UID] {
		if now.Sub(ended.seen) < lagTime {
			d.recentPeers = append(d.recentPeers, ended.was)
		}
	}
	o.pending = append(o.pending, d)
}

// PodsRelisted notes a gap: pods had to be listed again, so the pod watch showed nothing between two times.
func (o *Observer) PodsRelisted(from, to time.Time) {
	o.gaps = append(o.gaps, v1alpha1.Gap{From: storedTime(from), To: storedTime(to), Recovery: v1alpha1.RecoveryPartial})
}

// TakeGaps returns the gaps that were noted since the last call.
func (o *Observer) TakeGaps() (gaps []v1alpha1.Gap) {
	gaps, o.gaps = o.gaps, nil
	return gaps
}

// TakeRecords returns the records that are ready, in the order in which the deletions were seen. With stopping set it
// waits for nothing, and includes this process's own deletions that the watch is yet to show.
func (o *Observer) TakeRecords(now time.Time, stopping bool) (entries []Entry) {
	if stopping {
		o.observeUnseenRequests(now)
	}
	o.pending = slices.DeleteFunc(o.pending, func(d *observedDeletion) bool {
		cause, ready := o.decide(d, now, stopping)
		if ready {
			entries = append(entries, Entry{Namespace: d.pod.Namespace, Deletion: cause.record(d), MayRepeat: d.mayRepeat})
			delete(o.requests, d.pod.UID)
		}
		return ready
	})
	o.expireRequests(now)
	o.expireChanges(now)
	return entries
}

// DoneUntil reports whether TakeRecords has returned every deletion that was seen up to a time.
func (o *Observer) DoneUntil(until time.Time) bool {
	return !slices.ContainsFunc(o.pending, func(d *observedDeletion) bool { return !d.seen.After(until) })
}
