package preview

import (
	"time"

	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// horizon ends a run that would take longer than anyone waits.
const horizon = 10 * 365 * 24 * time.Hour

// run is one simulation, from the apply until nothing more happens.
type run struct {
	*subject

	daemon  *snapshot.Daemon
	sim     *sim.Cluster
	kubelet *kubelet
	// stories are in the order in which their nodes were first touched.
	stories []*story
	byNode  map[string]*story
	waves   []Wave
	stops   grouping
	// emptyWaves are the planner's reports of the waves that the run skipped.
	emptyWaves []string
	// busyUntil is when the last pod became available or the last soak ended.
	busyUntil time.Time
	end       plan.Survey
}

// story is what was done on one node.
type story struct {
	node                 string
	created, turnedReady bool
	// deletion is the first, leaving out those of duplicates.
	deletion *work.Action
	hadPod   bool
	// gapFrom is when the node lost its last Ready pod, and gapUntil when it had one again; each is zero for never.
	gapFrom, gapUntil time.Time
}

func (s *subject) simulate(d *snapshot.Daemon) (*run, error) {
	r := &run{subject: s, daemon: d, sim: sim.New(d.DaemonSet, s.now), byNode: map[string]*story{}, waves: []Wave{}, busyUntil: s.now}
	r.sim.SetOptions(plan.Options{Mode: d.Mode()})
	r.kubelet = newKubelet(r.sim, s.startups, s.room, r.turnedReady)
	r.sim.Hooks = sim.Hooks{Started: r.kubelet.start, Stopping: r.kubelet.stop, Acted: r.record, Check: r.check, Stepped: r.steer}
	r.sim.SetPolicy(r.withoutOutsideWaits(d.Policy))
	for _, node := range d.Nodes {
		r.sim.SetNode(node)
	}
	for _, stored := range d.Revisions {
		r.sim.SetRevision(stored)
	}
	for _, pod := range d.Pods {
		r.kubelet.takeOver(pod)
	}
	if err := r.sim.Run(s.now.Add(horizon)); err != nil {
		return nil, err
	}
	r.end = r.sim.Survey()
	return r, nil
}

func (r *run) record(action work.Action) {
	if action.Op != work.Create && (action.Op != work.Delete || action.Cause == work.CauseDuplicate || action.Cause == work.CauseNodeRemoved) {
		return
	}
	s, known := r.byNode[action.Node]
	if !known {
		s = &story{node: action.Node, hadPod: r.kubelet.has(action.Node, func(*cluster.Pod) bool { return true })}
		r.byNode[action.Node], r.stories = s, append(r.stories, s)
		if action.Cause == work.CauseRollout {
			r.joinWave(action.Node)
		}
	}
	r.busy(r.sim.Now)
	if action.Op == work.Create {
		s.created = true
		return
	}
	if s.deletion == nil {
		s.deletion = &action
	}
	serves := func(pod *cluster.Pod) bool { return pod.UID != action.Pod.UID && pod.Ready && pod.Live() }
	if action.Pod.Ready && s.gapFrom.IsZero() && !r.kubelet.has(action.Node, serves) {
		s.gapFrom = r.sim.Now
	}
}

func (r *run) turnedReady(node string) {
	if s := r.byNode[node]; s != nil {
		s.turnedReady = true
		r.busy(r.sim.Now.Add(r.daemon.DaemonSet.MinReady))
		if !s.gapFrom.IsZero() && s.gapUntil.IsZero() {
			s.gapUntil = r.sim.Now
		}
	}
}

func (r *run) busy(until time.Time) {
	if until.After(r.busyUntil) {
		r.busyUntil = until
	}
}

// wave returns the wave in progress and its title; nil if there is none.
func (r *run) wave() (*policy.Wave, string) {
	if !r.rules.Paced() {
		return nil, ""
	}
	waves := r.rules.Rollout.Waves
	id, started := waves.At(r.sim.Policy.Status.Progress)
	if !started {
		return nil, ""
	}
	return &waves[id.Index], waves.Title(id)
}

func (r *run) joinWave(node string) {
	spec, title := r.wave()
	if spec == nil {
		return
	}
	if n := len(r.waves); n == 0 || r.waves[n-1].Name != title {
		r.waves = append(r.waves, Wave{Name: title, Start: seconds(r.sim.Now.Sub(r.now)), Soak: seconds(spec.Soak), Approval: spec.Approval})
	}
	last := &r.waves[len(r.waves)-1]
	last.Nodes = append(last.Nodes, node)
}
