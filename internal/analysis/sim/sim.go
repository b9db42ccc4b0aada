// Package sim runs the planner against a cluster held in memory, on a clock of its own. Previews use it to learn what
// the controller would do, and the planner's tests to put it through many histories quickly.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// Hooks are the parts of a cluster that the caller supplies. Any may be nil.
type Hooks struct {
	// Started is the scheduler and the kubelet: it is given each new pod, to change through SetPod and After.
	Started func(pod *cluster.Pod, r *revision.Revision)
	// Stopping is given each bound pod that is deleted, to remove through RemovePod. By default it goes at once.
	Stopping func(pod *cluster.Pod)
	// Admit says whether an action takes effect, and what the planner is told of it. By default all land.
	Admit func(plan.Action) (lands bool, told plan.Outcome)
	// Acted is told of each action that takes effect, just before it does.
	Acted func(plan.Action)
	// Answer answers the planner's questions. By default every result is Unknown.
	Answer func(plan.Question) plan.Answer
	// Stepped is called after each decision has been carried out.
	Stepped func(plan.Decision)
}

// Cluster is one DaemonSet with its nodes, pods, revisions and policy. Read its fields; change them through its methods.
type Cluster struct {
	Hooks

	Now       time.Time
	DaemonSet *cluster.DaemonSet
	Policy    *v1alpha1.DaemonSetPolicy
	Nodes     map[string]*cluster.Node
	Pods      map[types.UID]*cluster.Pod
	Revisions map[types.UID]*revision.Stored
	Planner   *plan.Planner
	// PodLag is how long the planner takes to hear of a change to a pod.
	PodLag time.Duration

	// WebhookDown lets the stock controller's pods through unchanged.
	WebhookDown bool

	options plan.Options
	// stock stands in for the stock controller in companion mode: without a policy, the planner does what that does.
	stock    *plan.Planner
	podNames map[string]bool
	timeline *btree.BTreeG[event]
	// heardAt is when the planner will have heard of every change to a pod so far.
	heardAt time.Time
	// due is set when the planner has news, and wake is when it asked to run again.
	due    bool
	wake   time.Time
	serial int
}

type event struct {
	at     time.Time
	serial int
	happen func()
}

// New returns a cluster that has only a DaemonSet.
func New(ds *cluster.DaemonSet, now time.Time) *Cluster {
	c := &Cluster{
		Now: now.Truncate(plan.Resolution), DaemonSet: ds,
		Nodes: map[string]*cluster.Node{}, Pods: map[types.UID]*cluster.Pod{}, Revisions: map[types.UID]*revision.Stored{},
		podNames: map[string]bool{},
		timeline: btree.NewG(16, func(a, b event) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.serial, b.serial)) < 0 }),
	}
	c.Restart()
	return c
}

// SetOptions restarts the planner with other options. In companion mode, a stock controller then runs beside it.
func (c *Cluster) SetOptions(options plan.Options) {
	c.options, c.stock = options, nil
	if options.Companion {
		c.stock = c.load(plan.Options{})
	}
	c.Restart()
}

// NewPlanner returns a planner that knows the cluster as it is, and nothing of how it came to be so.
func (c *Cluster) NewPlanner() *plan.Planner {
	p := c.load(c.options)
	p.SetPolicy(c.Policy)
	return p
}

// announce tells every planner of a change at once.
func (c *Cluster) announce(news func(*plan.Planner)) {
	news(c.Planner)
	if c.stock != nil {
		news(c.stock)
	}
	c.due = true
}

func (c *Cluster) load(options plan.Options) *plan.Planner {
	p := plan.New(c.DaemonSet, options)
	for node := range maps.Values(c.Nodes) {
		p.SetNode(node)
	}
	for pod := range maps.Values(c.Pods) {
		p.SetPod(pod)
	}
	for stored := range maps.Values(c.Revisions) {
		p.SetRevision(stored)
	}
	return p
}

// Restart replaces the planner, as a restart of the controller would.
func (c *Cluster) Restart() { c.Planner, c.due, c.heardAt = c.NewPlanner(), true, time.Time{} }

// SetDaemonSet replaces the DaemonSet. If its spec changed, its generations must have too.
func (c *Cluster) SetDaemonSet(ds *cluster.DaemonSet) {
	c.DaemonSet = ds
	c.announce(func(p *plan.Planner) { p.SetDaemonSet(ds) })
}

// SetPolicy replaces the policy, or removes it. If its spec changed, its generation must have too.
func (c *Cluster) SetPolicy(policy *v1alpha1.DaemonSetPolicy) {
	c.Policy, c.due = policy, true
	c.Planner.SetPolicy(policy)
}

// SetNode adds or replaces a node.
func (c *Cluster) SetNode(node *cluster.Node) {
	c.Nodes[node.Name] = node
	c.announce(func(p *plan.Planner) { p.SetNode(node) })
}

// RemoveNode removes a node, and leaves its pods.
func (c *Cluster) RemoveNode(name string) {
	delete(c.Nodes, name)
	c.announce(func(p *plan.Planner) { p.RemoveNode(name) })
}

// SetRevision adds or replaces a revision.
func (c *Cluster) SetRevision(stored *revision.Stored) {
	c.Revisions[stored.UID] = stored
	c.announce(func(p *plan.Planner) { p.SetRevision(stored) })
}

// RemoveRevision removes a revision.
func (c *Cluster) RemoveRevision(stored *revision.Stored) {
	delete(c.Revisions, stored.UID)
	c.announce(func(p *plan.Planner) { p.RemoveRevision(stored) })
}

// SetPod adds or replaces a pod.
func (c *Cluster) SetPod(pod *cluster.Pod) {
	c.Pods[pod.UID], c.podNames[pod.Name] = pod, true
	c.tell(pod, (*plan.Planner).SetPod)
}

// ChangePod edits a copy of a pod and stores it, unless the pod is gone.
func (c *Cluster) ChangePod(uid types.UID, edit func(*cluster.Pod)) {
	if pod, ok := c.Pods[uid]; ok {
		changed := *pod
		edit(&changed)
		c.SetPod(&changed)
	}
}

// RemovePod removes a pod for good, unless it is gone.
func (c *Cluster) RemovePod(uid types.UID) {
	if pod, ok := c.Pods[uid]; ok {
		delete(c.Pods, uid)
		delete(c.podNames, pod.Name)
		c.tell(pod, (*plan.Planner).RemovePod)
	}
}

// DeletePod deletes a pod gracefully, as any client might.
func (c *Cluster) DeletePod(uid types.UID) {
	switch pod, ok := c.Pods[uid]; {
	case !ok || pod.Terminating:
	case !pod.Bound || pod.Finished() || c.Stopping == nil:
		c.RemovePod(uid)
	default:
		c.ChangePod(uid, func(pod *cluster.Pod) { pod.Terminating = true })
		c.Stopping(c.Pods[uid])
	}
}

// tell passes a change to a pod on to the planner, in order, after PodLag.
func (c *Cluster) tell(pod *cluster.Pod, news func(*plan.Planner, *cluster.Pod) bool) {
	if c.stock != nil {
		c.due = news(c.stock, pod) || c.due
	}
	planner := c.Planner
	deliver := func() { c.due = news(planner, pod) || c.due }
	if c.PodLag == 0 && c.heardAt.Before(c.Now) {
		deliver()
		return
	}
	c.heardAt = slices.MaxFunc([]time.Time{c.heardAt, c.Now.Add(c.PodLag)}, time.Time.Compare)
	c.After(c.heardAt.Sub(c.Now), deliver)
}

// Lagging reports whether the planner may be yet to hear of a change.
func (c *Cluster) Lagging() bool { return !c.heardAt.Before(c.Now) }

// After has something happen later.
func (c *Cluster) After(delay time.Duration, happen func()) {
	c.serial++
	c.timeline.ReplaceOrInsert(event{at: c.Now.Add(delay).Truncate(plan.Resolution), serial: c.serial, happen: happen})
}

// ErrRestless means that the planner kept finding work though no time passed, which is a bug in it.
var ErrRestless = errors.New("the planner does not come to rest")

// Run lets time pass until the given moment, or until nothing more will happen if that is sooner. Now is then the time
// of the last thing that happened.
func (c *Cluster) Run(until time.Time) error {
	for steps := 0; ; {
		next, scheduled := c.timeline.Min()
		switch {
		case scheduled && !next.at.After(c.Now):
			c.timeline.DeleteMin()
			next.happen()
		case c.due:
			if steps++; steps > 1000+20*(len(c.Nodes)+len(c.Pods)) {
				return fmt.Errorf("at %s: %w", c.Now.Format(time.RFC3339), ErrRestless)
			}
			c.Step()
		case !c.wake.IsZero() && !c.wake.After(until) && (!scheduled || !c.wake.After(next.at)):
			c.Now, c.due, steps = slices.MaxFunc([]time.Time{c.wake, c.Now}, time.Time.Compare), true, 0
		case scheduled && !next.at.After(until):
			c.Now, steps = next.at, 0
		default:
			return nil
		}
	}
}

// Advance lets exactly so much time pass.
func (c *Cluster) Advance(d time.Duration) error {
	until := c.Now.Add(d)
	err := c.Run(until)
	c.Now = until
	return err
}
