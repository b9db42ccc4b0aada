package preview

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/harm"
	"rollcall.dev/rollcall/internal/plan/work"
)

// horizon ends a simulation that would take longer than anyone waits.
const horizon = 10 * 365 * 24 * time.Hour

// simulation is one run of the planner, from the apply until nothing more happens.
type simulation struct {
	start   time.Time
	rules   *policy.Effective
	inputs  *snapshot.Inputs
	sim     *sim.Cluster
	kubelet *kubelet
	// changes are in the order of each node's first pod creation or deletion.
	changes []*nodeChange
	byNode  map[string]*nodeChange
	waves   []Wave
	// prePull is nil if no node has pulled first.
	prePull *PrePull
	// stages has the same waves.
	stages []*stage
	stops  []Finding
	// drained are the nodes that rollcall has drained, in order.
	drained []string
	// refusals counts the dry runs that have failed.
	refusals int
	// probation is zero unless one began in the simulation.
	probation Seconds
	// awaited is the waitFor that the rollout had to get past.
	awaited []v1alpha1.Dependency
	// emptyWaves are the warnings about the waves that were skipped for having no node.
	emptyWaves []Finding
	// busyUntil is when the last pod became available or the last soak ended.
	busyUntil time.Time
	// availableAt is when the last new pod became available; zero if none did.
	availableAt time.Time
	end         plan.Survey
}

// nodeChange is what a simulation did on one node.
type nodeChange struct {
	node                 string
	created, turnedReady bool
	// deletion is the first, leaving out those of duplicates.
	deletion *work.Action
	hadPod   bool
	// queued is set if the node has waited for the budget, and inWave if also for its wave.
	queued, inWave bool
	// began is the time of the first creation or deletion, and availableAt that from which the new pod is available.
	began, availableAt time.Time
	// gapFrom is when the node lost its last Ready pod, and gapUntil when it had one again; each is zero for never.
	gapFrom, gapUntil time.Time
}

func (p *previewer) simulate(in *snapshot.Inputs) (*simulation, error) {
	s := &simulation{start: p.now, rules: p.applied.Rules, inputs: in, sim: sim.New(in.DaemonSet, p.now), byNode: map[string]*nodeChange{}, waves: []Wave{}, busyUntil: p.now}
	s.sim.SetOptions(plan.Options{Mode: in.Mode(), NodeActions: in.AllowedNodeActions(), ScreenedSince: p.now, AssumeAnswers: true, Neighbours: harm.Neighbours{Pods: in.Neighbours()}})
	s.kubelet = &kubelet{
		sim: s.sim, startups: p.startups, fits: p.fits, ready: s.turnedReady,
		pods: map[string][]types.UID{}, pending: map[types.UID]*newPod{},
	}
	s.sim.Hooks = sim.Hooks{Started: s.kubelet.start, Stopping: s.kubelet.stop, Acted: s.record, Check: s.check, Stepped: s.steer, Helping: s.help}
	s.sim.SetPolicy(s.withoutOutsideWaits(in.Policy))
	for _, node := range in.Nodes {
		s.sim.SetNode(node)
	}
	for _, stored := range in.Revisions {
		s.sim.SetRevision(stored)
	}
	for _, pod := range in.Pods {
		s.kubelet.addExisting(pod)
	}
	if err := s.sim.Run(p.now.Add(horizon)); err != nil {
		return nil, err
	}
	s.end = s.sim.Survey()
	return s, nil
}

func (s *simulation) record(action work.Action) {
	if action.Op != work.Create && (action.Op != work.Delete || action.Cause == work.CauseDuplicate || action.Cause == work.CauseNodeRemoved) {
		return
	}
	c, known := s.byNode[action.Node]
	if !known {
		c = &nodeChange{node: action.Node, hadPod: s.kubelet.has(action.Node, func(*cluster.Pod) bool { return true })}
		c.began, c.queued = s.sim.Now, c.hadPod && (s.rules.FollowsRollout() || s.kubelet.has(action.Node, func(pod *cluster.Pod) bool { return pod.Ready }))
		s.byNode[action.Node], s.changes = c, append(s.changes, c)
	}
	// A node that lacked a pod gets the stable one at once, and the target in its turn.
	if action.Cause == work.CauseRollout && (!known || (!c.hadPod && !c.queued)) {
		if known {
			c.began, c.queued = s.sim.Now, true
		}
		s.joinWave(c)
	} else if !c.inWave && s.staged(action) {
		s.joinWave(c)
	}
	s.busy(s.sim.Now)
	if action.Op == work.Create {
		c.created = true
		return
	}
	if c.deletion == nil {
		c.deletion = &action
	}
	serves := func(pod *cluster.Pod) bool { return pod.UID != action.Pod.UID && pod.Ready && pod.Live() }
	if action.Pod.Ready && c.gapFrom.IsZero() && !s.kubelet.has(action.Node, serves) {
		c.gapFrom = s.sim.Now
	}
}

func (s *simulation) turnedReady(node string) {
	if c := s.byNode[node]; c != nil {
		c.turnedReady = true
		s.availableAt = s.sim.Now.Add(s.inputs.DaemonSet.MinReady)
		c.availableAt = s.availableAt
		s.busy(s.availableAt)
		if !c.gapFrom.IsZero() && c.gapUntil.IsZero() {
			c.gapUntil = s.sim.Now
		}
	}
}

func (s *simulation) busy(until time.Time) { s.busyUntil = later(s.busyUntil, until) }

// wave returns the wave in progress and its title; nil if there is none.
func (s *simulation) wave() (*policy.Wave, string) {
	if !s.rules.FollowsRollout() {
		return nil, ""
	}
	waves := s.rules.Rollout.Waves
	id, started := waves.At(s.sim.Policy.Status.Progress)
	if !started {
		return nil, ""
	}
	return &waves[id.Index], waves.Title(id)
}

// soak returns that of the wave in progress.
func (s *simulation) soak(wave *policy.Wave) time.Duration {
	return wave.SoakOf(s.sim.Policy.Status.Progress.Wave.First)
}

func (s *simulation) joinWave(c *nodeChange) {
	spec, title := s.wave()
	if spec == nil {
		return
	}
	if n := len(s.waves); n == 0 || s.waves[n-1].Name != title {
		s.waves = append(s.waves, Wave{Name: title, Start: seconds(s.sim.Now.Sub(s.start)), Soak: seconds(s.soak(spec)), Approval: spec.Approval})
		s.stages = append(s.stages, &stage{wave: spec, soak: s.soak(spec)})
	}
	wave, stage := &s.waves[len(s.waves)-1], s.stages[len(s.stages)-1]
	wave.Nodes, stage.nodes, c.inWave = append(wave.Nodes, c.node), append(stage.nodes, c), true
}
