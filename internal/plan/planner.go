// Package plan decides what is to be done for one DaemonSet. Objects and a time go in; actions, each with its cause,
// the statuses and the next wake-up come out. It does no I/O and reads no clock, so the controller and the commands
// that explain or preview its work share it.
//
// Each node is assessed on its own, when something about it changes, and filed in ordered sets (index.go). Decisions
// about the whole fleet read only the sizes and the heads of those sets.
package plan

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// batch caps the actions of each kind in one decision, so that a long run of writes keeps taking in the news.
const batch = 32

// Resolution is that of the planner's clock. Times are stored to the microsecond, and must read back as written.
const Resolution = time.Microsecond

// Options say what the caller is able to do.
type Options struct {
	// NoPrometheus is set when questions about Metrics cannot be answered.
	NoPrometheus bool
	// Companion is set when the stock controller does the DaemonSet's upkeep. The planner then only deletes pods, to
	// pace a DaemonSet that is on OnDelete.
	Companion bool
	// Pins is set when, in companion mode, the pod webhook gives the stable revision where policy.PinTo says so.
	Pins bool
	// Unstored is set when the policy is only in the caller's memory. Its status then advises no steering command, and
	// names no limit of a controller's mode.
	Unstored bool
}

// OptionsOf returns the options of the controller that last wrote a policy's status. The policy may be nil.
func OptionsOf(policy *v1alpha1.DaemonSetPolicy) Options {
	if policy == nil {
		return Options{}
	}
	return Options{Companion: policy.Status.Mode == v1alpha1.ModeCompanion, Pins: policy.Status.Webhook}
}

// Planner plans for one DaemonSet, of one UID. It is not safe for concurrent use.
type Planner struct {
	options Options
	ds      *cluster.DaemonSet
	// policy is nil when there is none.
	policy    *v1alpha1.DaemonSetPolicy
	revisions map[types.UID]*revision.Stored

	// These are derived from the above by prepare, when stale says so.
	stale staleness
	rules *policy.Rules
	// limits say what the policy asks for in vain.
	limits  []string
	history *revision.History
	memory  recollection
	stance  stance

	fleet     *fleet.Fleet
	tracks    map[string]*track
	leftovers map[string]*leftover
	index     *index
	claims    claims
	slowStart slowStart
	inquiries inquiries
	// casualties are the nodes that went down with the target and were then taken away, since the course last changed.
	casualties []string
	// duplicatesSince is when the current revision was first seen to have duplicates.
	duplicatesSince time.Time
}

type staleness struct{ spec, history, memory bool }

// New returns a planner that knows of no node, pod, revision or policy yet.
func New(ds *cluster.DaemonSet, options Options) *Planner {
	return &Planner{
		options:   options,
		ds:        ds,
		revisions: map[types.UID]*revision.Stored{},
		stale:     staleness{spec: true, history: true, memory: true},
		fleet:     fleet.New(),
		tracks:    map[string]*track{},
		leftovers: map[string]*leftover{},
		index:     newIndex(),
		claims:    newClaims(),
	}
}

// DaemonSet returns the DaemonSet as last set.
func (p *Planner) DaemonSet() *cluster.DaemonSet { return p.ds }

// SetDaemonSet takes a newer state of the same DaemonSet.
func (p *Planner) SetDaemonSet(ds *cluster.DaemonSet) {
	if ds.Generation != p.ds.Generation || ds.TemplateGeneration != p.ds.TemplateGeneration {
		p.stale.spec, p.stale.history = true, true
		p.forgiveFailures()
	}
	if !ptr.Equal(ds.Status.CollisionCount, p.ds.Status.CollisionCount) {
		p.stale.history = true
	}
	p.ds = ds
}

// SetPolicy takes the DaemonSet's policy as stored, or nil. The planner does not change it.
func (p *Planner) SetPolicy(object *v1alpha1.DaemonSetPolicy) {
	old := p.policy
	p.policy, p.stale.memory = object, true
	if (old == nil) != (object == nil) || (old != nil && (old.UID != object.UID || old.Generation != object.Generation)) {
		p.stale.spec, p.stale.history = true, true
	}
}

// SetRevision takes a ControllerRevision of the DaemonSet's namespace. Those of other owners do no harm.
func (p *Planner) SetRevision(stored *revision.Stored) {
	p.revisions[stored.UID], p.stale.history = stored, true
}

// RemoveRevision notes that a ControllerRevision is gone.
func (p *Planner) RemoveRevision(stored *revision.Stored) {
	delete(p.revisions, stored.UID)
	p.stale.history = true
}

// SetNode adds or updates a node.
func (p *Planner) SetNode(node *cluster.Node) { p.fleet.SetNode(node) }

// RemoveNode notes that a node is gone.
func (p *Planner) RemoveNode(name string) { p.fleet.RemoveNode(name) }

// SetPod adds or updates a pod, and reports whether it is, or was, any of the DaemonSet's business.
func (p *Planner) SetPod(pod *cluster.Pod) bool {
	known := p.RemovePod(pod)
	claim := p.ds.Claim(&pod.Meta)
	if claim == cluster.Owned || claim == cluster.Adoptable {
		p.fleet.SetPod(pod)
	}
	if claim == cluster.Adoptable || claim == cluster.Releasable {
		p.claims.open[pod.UID] = pod
	}
	return known || claim != cluster.Foreign
}

// RemovePod notes that a pod is gone, and reports whether it was any of the DaemonSet's business.
func (p *Planner) RemovePod(pod *cluster.Pod) bool {
	_, claimed := p.claims.open[pod.UID]
	known := p.confirmCreation(pod) || claimed || p.fleet.Pod(pod.UID) != nil
	delete(p.claims.open, pod.UID)
	p.fleet.RemovePod(pod.UID)
	return known
}

// Plan returns the work that is due.
func (p *Planner) Plan(now time.Time) Decision {
	now = now.Truncate(Resolution)
	p.prepare(now)
	if p.ds.Terminating || p.ds.SelectsAll {
		return Decision{}
	}
	s := &step{Planner: p, now: now}
	if p.options.Companion {
		s.accompany()
	} else {
		s.decide()
	}
	return s.Decision
}

// prepare brings all that is derived up to date with the inputs and the time.
func (p *Planner) prepare(now time.Time) {
	reread := p.stale.history
	if p.stale.history {
		previous := p.history
		p.history = p.readHistory()
		p.stale.spec = p.stale.spec || previous == nil || !previous.Current.Equal(p.history.Current)
	}
	if p.stale.spec {
		p.compileRules()
		rules := placement.NewRules(&p.ds.Template.Typed.Spec, p.rules.Eligibility)
		p.fleet.Configure(fleet.Spec{Rules: rules, Current: p.history.Current, MinReady: p.ds.MinReady})
	}
	if p.stale.memory {
		p.recall()
	}
	changed := p.fleet.Refresh(now)
	// The stance can depend on the fleet's counts, and every assessment depends on the stance.
	if p.takeStance(reread, p.stale.spec) {
		p.fleet.TouchAll()
		changed = append(slices.DeleteFunc(changed, func(e *fleet.Entry) bool { return !e.Empty() }), p.fleet.Refresh(now)...)
	}
	p.stale = staleness{}
	for _, e := range changed {
		p.reassess(e, now)
	}
}

// compileRules derives the policy's rules, less those that the caller cannot follow.
func (p *Planner) compileRules() {
	p.rules, p.limits = &policy.Rules{}, nil
	if p.policy == nil {
		return
	}
	p.rules = policy.Compile(p.policy)
	if p.options.NoPrometheus && p.rules.Rollout != nil && len(p.rules.Rollout.Metrics) > 0 {
		p.rules.Reject("spec.rollout.gates.prometheus", errors.New("the controller has no Prometheus address; start it with --prometheus-url"))
	}
	if p.options.Companion {
		p.limitToCompanion()
	}
}
