package harm

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	// Grace is how long a pod must suffer beside a Ready daemon before that counts. Many have a bad moment while the daemon restarts.
	Grace = 45 * time.Second
	// startingGrace is the same for a new pod whose containers run, which may just be slow.
	startingGrace = 90 * time.Second
	// usualStart is how long any new pod takes.
	usualStart = 10 * time.Second
	// A node that became Ready more than cameBack after its update had been down, and its pods get recovery longer.
	cameBack = time.Minute
	recovery = 2 * time.Minute
	// lookBack is how long before the first update trouble elsewhere may have begun, and still have the same cause.
	lookBack = time.Minute
)

// cutoffs are the times of status.harm before which harm counts for less.
type cutoffs struct{ dismissed, retried time.Time }

func (c cutoffs) equal(o cutoffs) bool {
	return c.dismissed.Equal(o.dismissed) && c.retried.Equal(o.retried)
}

// mark is what the pods that suffer on a node show. Of several, the highest holds.
type mark uint8

const (
	fine mark = iota
	// brief and lasting trouble began after the node's update, and is within its grace or past it.
	brief
	lasting
	// unrelated trouble began at about the same time, on a node that did not have the target then.
	unrelated
)

// trouble sums up some pods that suffer on one node.
type trouble struct {
	mark mark
	// onset is the earliest, and newest the latest. Retried is set if a lasting one began in this attempt.
	onset, newest time.Time
	retried       bool
	// settled is set if the daemon has been Ready for a grace, so that this is not the moment of its restart.
	settled bool
	// Uncreated pods are among the notStarted ones.
	unready, notStarted, uncreated int
	id                             workload.ID
}

func (t trouble) pods() int { return t.unready + t.notStarted }

func (t trouble) followsUpdate() bool { return t.mark == brief || t.mark == lasting }

func (t trouble) with(o trouble) trouble {
	if t.mark == fine {
		return o
	}
	if o.onset.Before(t.onset) {
		t.onset = o.onset
	}
	t.mark, t.newest, t.retried, t.id = max(t.mark, o.mark), latest(t.newest, o.newest), t.retried || o.retried, min(t.id, o.id)
	t.settled = t.settled || o.settled
	t.unready, t.notStarted, t.uncreated = t.unready+o.unready, t.notStarted+o.notStarted, t.uncreated+o.uncreated
	return t
}

// survey is one look at the pods that suffer.
type survey struct {
	ds      *view.DaemonSet
	pods    *workload.Index
	updates map[string]update
	cutoffs cutoffs
	// troubles are by group, and then by node.
	troubles map[*workload.Group]map[string]trouble
	// start is the first update of all. Pods are slow to start on a node that has joined since, so it is left out.
	start time.Time
	due   work.List
	cost  int
}

func newSurvey(ds *view.DaemonSet, pods *workload.Index, updates map[string]update, limits cutoffs) *survey {
	return &survey{ds: ds, pods: pods, updates: updates, cutoffs: limits, troubles: map[*workload.Group]map[string]trouble{}}
}

// node returns a node whose pods tell something, and otherwise nil.
func (s *survey) node(name string) *cluster.Node {
	s.cost++
	e := s.ds.Fleet.Entry(name)
	if e == nil || e.Node == nil || e.Node.Down() || e.Node.Leaving || (!s.start.IsZero() && e.Node.Created.After(s.start)) {
		return nil
	}
	return e.Node
}

// collect fills in troubles, and reports whether any follows an update. If none does, it has visited only the pods that suffer.
func (s *survey) collect() bool {
	type found struct {
		pod   workload.Pod
		count int
	}
	var all []found
	var first time.Time
	for pod, count := range s.pods.Suffering() {
		if s.node(pod.Node()) == nil || !s.tells(pod) {
			continue
		}
		all = append(all, found{pod, count})
		if u, ok := s.updates[pod.Node()]; ok && !s.onset(pod).Before(u.began) && (first.IsZero() || u.began.Before(first)) {
			first = u.began
		}
	}
	if first.IsZero() {
		return false
	}
	s.start = first
	for _, u := range s.updates {
		if u.began.Before(s.start) {
			s.start = u.began
		}
	}
	for _, f := range all {
		node, group := s.node(f.pod.Node()), s.pods.GroupOf(f.pod)
		if node == nil || s.onset(f.pod).Before(first.Add(-lookBack)) {
			continue
		}
		s.add(groupOnNode{group, node.Name}, s.troubleOf(f.pod, f.count, node))
	}
	return true
}

func (s *survey) onset(pod workload.Pod) time.Time { return pod.Onset(s.updates[pod.Node()].began) }

func (s *survey) add(at groupOnNode, t trouble) {
	if s.troubles[at.group] == nil {
		s.troubles[at.group] = map[string]trouble{}
	}
	s.troubles[at.group][at.node] = s.troubles[at.group][at.node].with(t)
}

// tells reports whether a pod suffers in a way that its own workload does not account for.
func (s *survey) tells(pod workload.Pod) bool {
	switch group := s.pods.GroupOf(pod); {
	case group.Workload == self(s.ds.DaemonSet):
		return false
	case s.pods.Rolling(group.Workload) && pod.State != workload.Uncreated:
		// A pod that has no container yet cannot suffer from its new image, and may be why the workload is still rolling.
		return false
	case pod.State == workload.Ready:
		return !s.reached(pod.RecoversAt())
	case pod.State == workload.Unready:
		return true
	case group.Ready == 0 && pod.State != workload.Uncreated:
		return false
	}
	// No decision is due for a new pod on a node without the target.
	_, updated := s.updates[pod.Node()]
	at := s.onset(pod).Add(usualStart)
	return (updated && s.reached(at)) || !at.After(s.ds.Now)
}

// reached reports whether a time has come, and otherwise has the evidence weighed again then.
func (s *survey) reached(at time.Time) bool {
	if at.After(s.ds.Now) {
		s.due.WakeAt(at)
		return false
	}
	return true
}

func (s *survey) troubleOf(pod workload.Pod, count int, node *cluster.Node) trouble {
	t, grace := trouble{mark: unrelated, onset: s.onset(pod), newest: s.onset(pod), id: pod.ID}, Grace
	switch pod.State {
	case workload.Starting:
		t.notStarted, grace = count, startingGrace
	case workload.Uncreated:
		t.notStarted, t.uncreated = count, count
	default:
		t.unready = count
	}
	if rules := s.ds.Rules.Rollout; rules.Drain != nil && t.notStarted > 0 {
		// Evicted pods start again on the emptied nodes, which are the updated ones, and few start anywhere else to compare with.
		grace = max(grace, rules.Deadline)
	}
	u, updated := s.updates[node.Name]
	if !updated || t.onset.Before(u.began) {
		return t
	}
	t.settled = !u.ready.IsZero() && s.reached(u.ready.Add(Grace))
	from := latest(t.onset, u.ready)
	if node.ReadySince.Sub(u.began) > cameBack && !node.ReadySince.After(s.ds.Now) {
		from = latest(from, node.ReadySince.Add(recovery))
	}
	if t.mark = brief; !u.ready.IsZero() && s.reached(from.Add(grace)) {
		t.mark, t.retried = lasting, !t.onset.Before(s.cutoffs.retried)
	}
	return t
}

// site returns a node as part of a sample.
func (s *survey) site(node *cluster.Node, t trouble) *site {
	place := &site{trouble: t, node: node.Name, zone: node.Labels.Get(corev1.LabelTopologyZone)}
	if t.mark != unrelated {
		place.updated = s.updates[node.Name].began
	}
	return place
}
