// Package harm judges a release by how the other pods fare on the nodes that it has reached. A Tracker knows when each node was
// updated; survey.go sorts the pods that suffer into those that may do so from the release and those that cannot, and
// recovered.go keeps the second kind in the count;
// sample.go has the comparisons, weigh.go and weigh_nodes.go their verdict, and evidence.go what is reported of it;
// trial.go adds pods of its own; watch.go has a wave wait while that is in doubt; and choice.go picks
// nodes on which there is something to see. docs/reference/harm.md gives the rules.
package harm

import (
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan/helper"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Neighbours is what a planner is told of the rest of the cluster. With the zero value, the gate has nothing to see.
type Neighbours struct {
	// Pods may change between decisions. Plan again when Tracker.Concerns says so.
	Pods *workload.Index
	// Canaries names the nodes on which other DaemonSets try a release. It may be nil.
	Canaries func(except *cluster.DaemonSet) []string
}

// Tracker follows the updated nodes of one DaemonSet.
type Tracker struct {
	neighbours Neighbours
	updates    map[string]update
	last       weighed
	helpers    *helper.Pods
	trials     trials
}

// update is when a node got the target.
type update struct {
	hash string
	// began is when the node lost its earlier pod or, if that was not seen, when the new one was created.
	began time.Time
	// ready is since when the new pod has been Ready; zero while it is not.
	ready time.Time
}

// weighed is the latest evidence, with when and under which memory it was found.
type weighed struct {
	Evidence

	at      time.Time
	hash    string
	cutoffs cutoffs
}

const (
	// A weighing that has visited more than costly pods and nodes stands for reuseFor, whatever happens meanwhile.
	costly   = 200
	reuseFor = time.Second
)

// New returns a tracker that knows of no node.
func New(neighbours Neighbours, helpers *helper.Pods) *Tracker {
	return &Tracker{neighbours: neighbours, helpers: helpers, updates: map[string]update{}}
}

// judges reports whether the gate applies to the DaemonSet just now.
func (t *Tracker) judges(ds *view.DaemonSet) bool {
	r := &ds.Rollout
	return t.neighbours.Pods != nil && ds.Rules.FollowsRollout() && ds.Rules.Rollout.Workloads &&
		(r.State == view.Starting || r.State == view.Advancing || !r.ProbationStart.IsZero())
}

// Assess notes whether a node has the target, and since when.
func (t *Tracker) Assess(n *view.Node) {
	ds := n.DaemonSet
	u, known := t.updates[n.Name]
	delete(t.updates, n.Name)
	if n.Node == nil || !t.judges(ds) {
		return
	}
	var pod *cluster.Pod
	live := n.Live()
	for _, p := range live {
		if ds.Rollout.IsTarget(p) {
			pod = p
		}
	}
	awaitsPod := n.TriesTarget() && n.Goal.Verdict.Outcome == placement.Run
	switch known = known && u.hash == ds.Rollout.Target.Hash; {
	case pod == nil && (len(live) > 0 || (!known && !awaitsPod)):
		return
	case known:
	case (n.Goal.Staged || n.Goal.Joins) && n.NeedsDaemons():
		// Pods there wait for the daemon, and did so before it came.
		return
	case pod != nil:
		u = update{began: pod.Created}
	default:
		u = update{began: ds.Now.Truncate(time.Second)}
	}
	switch u.hash = ds.Rollout.Target.Hash; {
	case pod == nil || !pod.Ready:
		u.ready = time.Time{}
	case u.ready.IsZero():
		// The node's clock may be wrong.
		if u.ready = latest(pod.ReadySince, u.began); u.ready.After(ds.Now) {
			u.ready = ds.Now
		}
	}
	t.updates[n.Name] = u
}

// Remove forgets a node.
func (t *Tracker) Remove(node string) { delete(t.updates, node) }

// Concerns reports whether a pod that suffers on a node, or has stopped, can change the evidence.
func (t *Tracker) Concerns(node string) bool {
	_, updated := t.updates[node]
	return updated || (len(t.updates) > 0 && t.last.open)
}

// weigh returns the evidence against the target.
func (t *Tracker) weigh(ds *view.DaemonSet, memory *v1alpha1.Harm) Evidence {
	if len(t.updates) == 0 {
		t.last = weighed{}
		return Evidence{}
	}
	limits := cutoffs{dismissed: timeOf(memory.DismissedUntil), retried: timeOf(memory.Retried)}
	if until := t.last.at.Add(reuseFor); t.last.cost > costly && until.After(ds.Now) && t.last.hash == ds.Rollout.Target.Hash && t.last.cutoffs.equal(limits) {
		e := t.last.Evidence
		e.wake = until
		return e
	}
	s := newSurvey(ds, t.neighbours.Pods, t.updates, limits)
	t.last = weighed{Evidence: s.weigh(t.last.past), at: ds.Now, hash: ds.Rollout.Target.Hash, cutoffs: limits}
	return t.last.Evidence
}

// self returns a DaemonSet as a workload. Its own pods are for the other gates to judge.
func self(ds *cluster.DaemonSet) workload.Workload {
	return workload.Workload{Namespace: ds.Namespace, Kind: cluster.Kind.Kind, Name: ds.Name}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
