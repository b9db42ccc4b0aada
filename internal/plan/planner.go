// Package plan decides what is to be done for one DaemonSet. Objects and a time go in; actions, each with its cause, the
// statuses and the next wake-up come out. It does no I/O and reads no clock, so the controller and the commands that
// explain or preview its work share it.
//
// The Planner only coordinates. Each package below this one is a part that owns its state, reads a view, and returns
// values. A node is assessed on its own, when something about it changes (refresh.go), and each part files it in ordered
// sets. A decision about the whole fleet (decision.go) reads only the sizes and the first members of those sets.
// docs/architecture.md has the cycle, the state diagrams and the invariants.
package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/config"
	"rollcall.dev/rollcall/internal/plan/exclusion"
	"rollcall.dev/rollcall/internal/plan/expectations"
	"rollcall.dev/rollcall/internal/plan/guard"
	"rollcall.dev/rollcall/internal/plan/harm"
	"rollcall.dev/rollcall/internal/plan/helper"
	"rollcall.dev/rollcall/internal/plan/manage"
	"rollcall.dev/rollcall/internal/plan/prepull"
	"rollcall.dev/rollcall/internal/plan/queue"
	"rollcall.dev/rollcall/internal/plan/removal"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Options say what the caller is able to do.
type Options struct {
	Mode policy.Mode
	// Endpoints are those that gates can ask. A policy that needs another cannot be followed. It is nil if they are not known.
	Endpoints *policy.Endpoints
	// NodeActions are the namespaces for which nodes may be drained, locked and untainted.
	NodeActions policy.NodeActions
	// Locks is shared by the planners of a controller. Without it, exclusionGroup has no effect.
	Locks *exclusion.Table
	// Assessed is told of each node that has been assessed, and so may stand otherwise with the DaemonSet. It may be nil.
	Assessed func(*cluster.Node)
	// AssumeAnswers is for a simulation, in which Prometheus and webhook gates take their time but ask nothing, and pass.
	AssumeAnswers bool
	// KeepsConfig is set by a caller that does what Decision.Config needs. Otherwise pods get the copies of ConfigMaps that are stored.
	KeepsConfig bool
	// KeepsHistory is set by a caller that stores Decision.Archive. Otherwise the policy's history is left as it is.
	KeepsHistory bool
	// StockUsers are the users that the guard names. With them, a companion tries the guard, and is in the mode
	// policy.Guarded while that works. Without them, Mode holds as it is given.
	StockUsers []string
	// GuardSchedule is shared by the planners of a controller. It may be nil.
	GuardSchedule *guard.Schedule
	// DeletionInterval is the average time between the deletions of a guarded DaemonSet's pods, which leaves requests for
	// the creations that must follow at once; 0 for no limit.
	DeletionInterval time.Duration
	// Node is the node that the controller runs on, if that is known.
	Node string
	// ScreenedSince is for a simulation, whose pod webhook cannot fail. A pod of the target that is younger shows by itself that
	// its node was reached, so that the list of those nodes does not grow with the fleet. It is zero in a real cluster.
	ScreenedSince time.Time
	// Neighbours are the cluster's other pods and rollouts, for the gate workloads.
	Neighbours harm.Neighbours
}

// Planner plans for one DaemonSet, of one UID. It is not safe for concurrent use.
type Planner struct {
	options Options
	// policy is nil when there is none.
	policy    *v1alpha1.DaemonSetPolicy
	revisions map[types.UID]*revision.Stored
	fleet     *fleet.Fleet
	// resolved are the policy's rules, and memory what it or the history remembers.
	resolved *policy.Effective
	memory   v1alpha1.Memory
	// departed is nil unless a policy has just gone.
	departed *departed
	past     pastRollouts
	// successor is set if the DaemonSet takes the place of one that was just deleted.
	successor bool

	// view is what the parts read. Refresh derives it from the above, where stale says so.
	view  view.DaemonSet
	stale struct{ spec, history, memory bool }

	writes  *expectations.Store
	tracker *rollout.Tracker
	harms   *harm.Tracker
	helpers *helper.Pods
	pulls   *prepull.Tracker
	checks  check.Cache
	remover removal.Remover
	manager *manage.Manager
	guard   *guard.Guard
	keeper  config.Keeper
	queue   queue.Queue
}

// New returns a planner that knows of no node, pod, revision or policy yet.
func New(ds *cluster.DaemonSet, options Options) *Planner {
	p := &Planner{options: options, revisions: map[types.UID]*revision.Stored{}, fleet: fleet.New(), writes: expectations.New(), manager: manage.New()}
	p.view = view.DaemonSet{DaemonSet: ds, Fleet: p.fleet, ControllerNode: options.Node, ScreenedSince: options.ScreenedSince, AssumeAnswers: options.AssumeAnswers}
	p.guard = guard.New(options.StockUsers, options.GuardSchedule)
	p.keeper.Active = options.KeepsConfig
	p.stale.spec, p.stale.history, p.stale.memory = true, true, true
	p.helpers = helper.New()
	p.tracker, p.harms, p.pulls = rollout.New(&p.view), harm.New(options.Neighbours, p.helpers), prepull.New(p.helpers)
	return p
}

// DaemonSet returns the DaemonSet as last set.
func (p *Planner) DaemonSet() *cluster.DaemonSet { return p.view.DaemonSet }

// SetDaemonSet takes a newer state of the same DaemonSet.
func (p *Planner) SetDaemonSet(ds *cluster.DaemonSet) {
	old := p.view.DaemonSet
	if ds.Generation != old.Generation || ds.TemplateGeneration != old.TemplateGeneration || ds.HasOperator != old.HasOperator {
		p.stale.spec, p.stale.history = true, true
		p.writes.ResetBackoff()
		p.queue.ResetBackoff()
	}
	if !ptr.Equal(ds.Status.CollisionCount, old.Status.CollisionCount) {
		p.stale.history = true
	}
	p.view.DaemonSet = ds
}

// SetPolicy takes the DaemonSet's policy as stored, or nil. The planner does not change it.
func (p *Planner) SetPolicy(object *v1alpha1.DaemonSetPolicy) {
	old := p.policy
	p.noteDeparture(old, object)
	p.past.policyChanged(old, object)
	p.policy, p.stale.memory = object, true
	if object != nil && object.Spec.Rollout != nil && p.options.NodeActions.Allows(p.view.Namespace) {
		p.options.Locks.Load(p.view.DaemonSet, object.Spec.Rollout.ExclusionGroup, object.Status.Slots)
	}
	if (old == nil) != (object == nil) || (old != nil && (old.UID != object.UID || old.Generation != object.Generation)) {
		p.stale.spec, p.stale.history = true, true
	}
}

// SetRevision takes a ControllerRevision of the DaemonSet's namespace. Those of other owners do no harm.
func (p *Planner) SetRevision(stored *revision.Stored) {
	if stored.ArchiveFor != "" {
		p.setArchive(stored, true)
		return
	}
	p.revisions[stored.UID], p.stale.history = stored, true
}

// RemoveRevision notes that a ControllerRevision is gone.
func (p *Planner) RemoveRevision(stored *revision.Stored) {
	if stored.ArchiveFor != "" {
		p.setArchive(stored, false)
		return
	}
	delete(p.revisions, stored.UID)
	p.stale.history = true
}

// SetNode adds or updates a node.
func (p *Planner) SetNode(node *cluster.Node) { p.fleet.SetNode(node) }

// RemoveNode notes that a node is gone.
func (p *Planner) RemoveNode(name string) { p.fleet.RemoveNode(name) }

// WatchesPodsOn reports whether a decision is due when another workload's pod on a node begins or ceases to suffer.
func (p *Planner) WatchesPodsOn(node string) bool { return p.harms.Concerns(node) }

// SetPod adds or updates a pod, and reports whether it concerns the DaemonSet, or did.
func (p *Planner) SetPod(pod *cluster.Pod) bool {
	known := p.RemovePod(pod)
	claim := p.view.Claim(&pod.Meta)
	if claim == cluster.Owned || claim == cluster.Adoptable {
		p.fleet.SetPod(pod)
	}
	if claim == cluster.Adoptable || claim == cluster.Releasable {
		p.manager.AddUnclaimed(pod)
	}
	return known || claim != cluster.Foreign
}

// RemovePod notes that a pod is gone, and reports whether it concerned the DaemonSet.
func (p *Planner) RemovePod(pod *cluster.Pod) bool {
	awaited, unclaimed, counted := p.writes.Observed(pod), p.manager.RemoveUnclaimed(pod), p.fleet.Pod(pod.UID) != nil
	if awaited {
		p.fleet.Touch(pod.Node)
	}
	p.fleet.RemovePod(pod.UID)
	return awaited || unclaimed || counted
}
