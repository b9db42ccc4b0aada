// Package sim runs the planner against a cluster held in memory, on a simulated clock. Previews use it to learn what
// the controller would do, and the planner's tests to run many scenarios quickly.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Hooks are the parts of a cluster that the caller supplies. Any may be nil.
type Hooks struct {
	// Started stands in for the scheduler and the kubelet. It is called with each new pod, and may use SetPod and After.
	Started func(pod *cluster.Pod, r *revision.Revision)
	// Helping is called with each new helper pod before it is stored, and may edit it. By default it has its images at once.
	Helping func(pod *cluster.Helper, h *revision.Helper)
	// Stopping is called with each bound pod that is deleted, and should call RemovePod. By default the pod goes at once.
	Stopping func(pod *cluster.Pod)
	// Delay is given the delivery of each pod event to the planner, to run when it likes. By default that is at once.
	Delay func(deliver func())
	// Acted is called just before an action takes effect.
	Acted func(work.Action)
	// Check runs the planner's checks. By default every result is Unknown.
	Check func(check.Request) check.Result
	// Evict answers an eviction, as Effects.Write does. By default each lands.
	Evict func(work.Action) (work.Outcome, error)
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
	// Helpers are by name.
	Helpers    map[string]*cluster.Helper
	Revisions  map[types.UID]*revision.Stored
	ConfigMaps ConfigMaps
	Planner    *plan.Planner
	// Effects carries out the planner's writes and checks. A caller may wrap it, to make some fail.
	Effects executor.Effects
	// WebhookDown lets the stock controller's pods through unchanged.
	WebhookDown bool
	// Guard is set while the guard is installed. A planner whose mode is given as policy.Guarded needs none.
	Guard bool
	// StockUser is the user as whom the stock controller acts.
	StockUser string
	// StockActs is set while the stock controller's decision is carried out.
	StockActs bool
	// Stopped is set while no controller of rollcall's runs. Restart unsets it.
	Stopped bool

	options plan.Options
	// stock stands in for the stock controller in companion mode: without a policy, the planner does what that does.
	stock *plan.Planner
	// readHistory is nil whenever the template or a revision has changed.
	readHistory *revision.History
	podNames    map[string]bool
	marked      sets.Set[string]
	// podsOn has the pods by node.
	podsOn   map[string]map[types.UID]*cluster.Pod
	timeline *btree.BTreeG[event]
	// due is set when an input has changed since the last plan. The wakes are when the two planners are to run again.
	due                    bool
	plannerWake, stockWake time.Time
	serial, helpersMade    int
}

type event struct {
	at     time.Time
	serial int
	run    func()
}

// New returns a cluster that has only a DaemonSet.
func New(ds *cluster.DaemonSet, now time.Time) *Cluster {
	c := &Cluster{
		Now: now.Truncate(work.Resolution), DaemonSet: ds,
		Nodes: map[string]*cluster.Node{}, Pods: map[types.UID]*cluster.Pod{}, Revisions: map[types.UID]*revision.Stored{},
		Helpers:  map[string]*cluster.Helper{},
		podNames: map[string]bool{}, podsOn: map[string]map[types.UID]*cluster.Pod{}, StockUser: cluster.StockUser,
		timeline: btree.NewG(16, func(a, b event) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.serial, b.serial)) < 0 }),
	}
	c.Effects = effects{c}
	c.Restart()
	return c
}

// SetOptions restarts the planner with other options. In companion mode, a stock controller then runs beside it.
func (c *Cluster) SetOptions(options plan.Options) {
	c.options, c.stock, c.stockWake = options, nil, time.Time{}
	if options.Mode.BesideStock() {
		c.stock = c.load(plan.Options{}, true)
	}
	c.Restart()
}

// NewPlanner returns a planner that knows the cluster as it is, and nothing of how it came to be so.
func (c *Cluster) NewPlanner() *plan.Planner {
	p := c.load(c.options, false)
	p.SetPolicy(c.Policy)
	for _, pod := range c.Helpers {
		p.SetHelper(pod)
	}
	return p
}

// notify applies a change to every planner, without lag.
func (c *Cluster) notify(apply func(*plan.Planner)) {
	apply(c.Planner)
	if c.stock != nil {
		apply(c.stock)
	}
	c.due = true
}

// load returns a planner that knows the cluster. The stock controller knows nothing of the revisions that rollcall keeps.
func (c *Cluster) load(options plan.Options, isStock bool) *plan.Planner {
	p := plan.New(c.DaemonSet, options)
	for _, node := range c.Nodes {
		p.SetNode(node)
	}
	for _, pod := range c.Pods {
		p.SetPod(pod)
	}
	for _, stored := range c.Revisions {
		if !isStock || stored.KeptFor == "" {
			p.SetRevision(stored)
		}
	}
	return p
}

// Survey returns the planner's account of the cluster as it is now.
func (c *Cluster) Survey() plan.Survey {
	c.Planner.Refresh(c.Now)
	return c.Planner.Survey()
}

// Restart replaces the planner, as a restart of the controller would.
func (c *Cluster) Restart() { c.Planner, c.due, c.Stopped = c.NewPlanner(), true, false }

// SetDaemonSet replaces the DaemonSet. If its spec changed, its generations must have too.
func (c *Cluster) SetDaemonSet(ds *cluster.DaemonSet) {
	if ds.Generation != c.DaemonSet.Generation {
		c.readHistory = nil
	}
	c.DaemonSet = ds
	c.notify(func(p *plan.Planner) { p.SetDaemonSet(ds) })
}

// Recreate puts a DaemonSet with another UID in the place of the present one, whose pods and history go with it.
func (c *Cluster) Recreate(ds *cluster.DaemonSet) {
	for uid, pod := range c.Pods {
		if pod.Owner == c.DaemonSet.UID {
			c.RemovePod(uid)
		}
	}
	maps.DeleteFunc(c.Revisions, func(_ types.UID, stored *revision.Stored) bool { return stored.Owner == c.DaemonSet.UID })
	clear(c.Helpers)
	c.DaemonSet, c.readHistory = ds, nil
	c.SetOptions(c.options)
}

// SetPolicy replaces the policy, or removes it. If its spec changed, its generation must have too.
func (c *Cluster) SetPolicy(policy *v1alpha1.DaemonSetPolicy) {
	c.Policy, c.due = policy, true
	c.Planner.SetPolicy(policy)
}

// SetNode adds or replaces a node.
func (c *Cluster) SetNode(node *cluster.Node) {
	c.Nodes[node.Name] = node
	c.noteMarks(node)
	c.notify(func(p *plan.Planner) { p.SetNode(node) })
}

// RemoveNode removes a node, and leaves its pods.
func (c *Cluster) RemoveNode(name string) {
	delete(c.Nodes, name)
	c.notify(func(p *plan.Planner) { p.RemoveNode(name) })
}

// SetRevision adds or replaces a revision.
func (c *Cluster) SetRevision(stored *revision.Stored) {
	c.Revisions[stored.UID], c.readHistory = stored, nil
	c.notify(func(p *plan.Planner) {
		if p != c.stock || stored.KeptFor == "" {
			p.SetRevision(stored)
		}
	})
}

// RemoveRevision removes a revision.
func (c *Cluster) RemoveRevision(stored *revision.Stored) {
	delete(c.Revisions, stored.UID)
	c.readHistory = nil
	c.notify(func(p *plan.Planner) { p.RemoveRevision(stored) })
}

// SetPod adds or replaces a pod.
func (c *Cluster) SetPod(pod *cluster.Pod) {
	if c.podsOn[pod.Node] == nil {
		c.podsOn[pod.Node] = map[types.UID]*cluster.Pod{}
	}
	c.Pods[pod.UID], c.podNames[pod.Name], c.podsOn[pod.Node][pod.UID] = pod, true, pod
	c.notifyPod(pod, (*plan.Planner).SetPod)
}

// ChangePod edits a copy of a pod and stores it, if the pod exists.
func (c *Cluster) ChangePod(uid types.UID, edit func(*cluster.Pod)) {
	if pod, ok := c.Pods[uid]; ok {
		changed := *pod
		edit(&changed)
		c.SetPod(&changed)
	}
}

// RemovePod removes a pod immediately, if it exists.
func (c *Cluster) RemovePod(uid types.UID) {
	if pod, ok := c.Pods[uid]; ok {
		delete(c.Pods, uid)
		delete(c.podNames, pod.Name)
		delete(c.podsOn[pod.Node], uid)
		c.notifyPod(pod, (*plan.Planner).RemovePod)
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

// notifyPod passes a pod event on to every planner.
func (c *Cluster) notifyPod(pod *cluster.Pod, apply func(*plan.Planner, *cluster.Pod) bool) {
	if c.stock != nil {
		c.due = apply(c.stock, pod) || c.due
	}
	planner := c.Planner
	c.deliver(func() { c.due = apply(planner, pod) || c.due })
}

func (c *Cluster) deliver(event func()) {
	if c.Delay != nil {
		c.Delay(event)
	} else {
		event()
	}
}

// NeighbourChanged notes that another workload's pod on a node has begun or ceased to suffer.
func (c *Cluster) NeighbourChanged(node string) { c.due = c.due || c.Planner.WatchesPodsOn(node) }

// Replan has the planner decide again, though none of its own inputs has changed.
func (c *Cluster) Replan() { c.due = true }

// After schedules a function on the simulated clock.
func (c *Cluster) After(delay time.Duration, run func()) {
	c.serial++
	c.timeline.ReplaceOrInsert(event{at: c.Now.Add(delay).Truncate(work.Resolution), serial: c.serial, run: run})
}

// ErrLivelock means that the planner kept finding work although no time passed, which is a bug in the planner.
var ErrLivelock = errors.New("the planner does not come to rest")

// Run lets time pass until the given moment, or until nothing more will happen if that is sooner. Now is then the time
// of the last thing that happened.
func (c *Cluster) Run(until time.Time) error {
	for steps, pods := 0, 0; ; {
		next, scheduled := c.timeline.Min()
		wake := c.wake()
		if steps == 0 {
			pods = len(c.Pods)
		}
		switch {
		case scheduled && !next.at.After(c.Now):
			c.timeline.DeleteMin()
			next.run()
		case c.due || reached(wake, c.Now):
			if steps++; steps > 1000+20*(len(c.Nodes)+pods) {
				return fmt.Errorf("at %s: %w", c.Now.Format(time.RFC3339), ErrLivelock)
			}
			c.step()
		case reached(wake, until) && (!scheduled || !wake.After(next.at)):
			c.Now, steps = wake, 0
		case scheduled && !next.at.After(until):
			c.Now, steps = next.at, 0
		default:
			return nil
		}
	}
}
