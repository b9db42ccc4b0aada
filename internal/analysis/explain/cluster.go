package explain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Cluster reports on the DaemonSets of one snapshot. It is not safe for concurrent use.
type Cluster struct {
	now     time.Time
	unseen  snapshot.Unseen
	reduced *snapshot.Reduced
	room    *capacity.Index
	nodes   map[string]*corev1.Node
	pods    map[types.NamespacedName]*corev1.Pod
	// warnings are events, the latest first.
	warnings map[subject][]*corev1.Event
	// health is, by owner, the pods that work less those in trouble. It is nil until needed.
	health map[types.UID]int
}

// subject is what an event is about.
type subject struct{ kind, namespace, name string }

// NewCluster indexes a snapshot, to be judged at the time now.
func NewCluster(s *snapshot.Snapshot, now time.Time) *Cluster {
	c := &Cluster{
		now:      now,
		unseen:   s.Unseen,
		reduced:  s.Reduce(),
		room:     capacity.NewIndex(s.Nodes, s.Pods),
		nodes:    make(map[string]*corev1.Node, len(s.Nodes)),
		pods:     map[types.NamespacedName]*corev1.Pod{},
		warnings: map[subject][]*corev1.Event{},
	}
	for _, node := range s.Nodes {
		c.nodes[node.Name] = node
	}
	for _, pod := range s.Pods {
		if cluster.IsClaimable(pod) {
			c.pods[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = pod
		}
	}
	latestFirst := func(a, b *corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) }
	for _, event := range slices.SortedStableFunc(slices.Values(s.Events), latestFirst) {
		if event.Type != corev1.EventTypeNormal {
			about := subject{event.InvolvedObject.Kind, event.Namespace, event.InvolvedObject.Name}
			c.warnings[about] = append(c.warnings[about], event)
		}
	}
	return c
}

func (c *Cluster) whole(pod *cluster.Pod) *corev1.Pod {
	return c.pods[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]
}

func (c *Cluster) latestWarning(about subject, matches func(*corev1.Event) bool) *corev1.Event {
	if i := slices.IndexFunc(c.warnings[about], matches); i >= 0 {
		return c.warnings[about][i]
	}
	return nil
}

func (c *Cluster) troubled(pod *corev1.Pod) bool {
	troubles := cluster.Troubles(pod)
	return len(troubles) > 0 && !troubles[0].From.After(c.now)
}

func (c *Cluster) worksOnMostNodes(daemonSet types.UID) bool {
	if c.health == nil {
		c.health = map[types.UID]int{}
		for _, pod := range c.pods {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && c.troubled(pod) {
				c.health[owner.UID]--
			} else if owner != nil {
				c.health[owner.UID]++
			}
		}
	}
	return c.health[daemonSet] > 0
}

// inquiry is the making of one report.
type inquiry struct {
	*Cluster

	daemon *snapshot.Daemon
	ds     *cluster.DaemonSet
	survey plan.Survey
	// next are the nodes on which the DaemonSet's own strategy would take an update further now.
	next map[string]work.Op
	// blind is set when the DaemonSet's pods cannot be seen.
	blind   bool
	refusal *Reason
	// report.Nodes is parallel to survey.Nodes.
	report *Report
}

// Report explains a DaemonSet and each node.
func (c *Cluster) Report(object *unstructured.Unstructured) (*Report, error) {
	daemon, err := c.reduced.Daemon(object)
	if err != nil {
		return nil, err
	}
	ds := daemon.DaemonSet
	q := &inquiry{
		Cluster: c,
		daemon:  daemon.Followed(),
		ds:      ds,
		blind:   c.unseen.Has(snapshot.Pods, ds.Namespace) && !reportsNoPods(ds),
		report:  &Report{Namespace: ds.Namespace, Name: ds.Name, Policy: describePolicy(daemon)},
	}
	q.askPlanner()
	q.refusal = q.findRefusal()
	q.report.Nodes = make([]Node, len(q.survey.Nodes))
	for i := range q.survey.Nodes {
		q.report.Nodes[i] = q.explainNode(&q.survey.Nodes[i])
	}
	q.count()
	q.layOut()
	q.describeTemplate()
	q.warn()
	q.diagnose()
	q.sumUp()
	q.estimate()
	return q.report, nil
}

// reportsNoPods reports whether the controller has counted the DaemonSet's pods, and found none.
func reportsNoPods(ds *cluster.DaemonSet) bool {
	s := &ds.Status
	return s.ObservedGeneration >= ds.Generation && s.CurrentNumberScheduled == 0 && s.NumberMisscheduled == 0
}

func (q *inquiry) askPlanner() {
	planner := q.daemon.Planner(q.now)
	q.survey, q.next = planner.Survey(), map[string]work.Op{}
	if counts := q.survey.Counts; !q.paced() && counts.Updated < counts.Desired {
		for _, action := range planner.Plan(q.now).Actions {
			if action.Cause == work.CauseRollout {
				q.next[action.Node] = action.Op
			}
		}
	}
}

func (q *inquiry) paced() bool { return q.survey.Rules.Paced() }

func (q *inquiry) owns(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.UID == q.ds.UID && owner.Name == q.ds.Name && pod.Namespace == q.ds.Namespace
}
