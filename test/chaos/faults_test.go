package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// blow is a fault at work. It is called at every tick until it is over, and then says how often it struck.
type blow func() (strikes int, over bool)

// begin starts a fault, or returns nil if it cannot strike yet.
func (r *run) begin(f fault) blow {
	switch f.kind {
	case upgraded:
		return r.upgrade()
	case leaderKilled:
		return r.killLeader()
	case leaderFrozen:
		return r.freezeLeader(f)
	case etcdRestarted, serverRestarted:
		return r.joinRestart(f)
	case clockSkewed:
		return r.skewClocks(f)
	case daemonSetRemade:
		return r.remakeDaemonSet(f)
	case nodeRemade:
		return r.remakeNode(f)
	case nodesChurn:
		return r.churn(f)
	case watchExpires:
		return r.expireWatches(f)
	default:
		return r.spoil(f)
	}
}

// after returns a function that reports whether a duration has passed since now.
func after(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return !time.Now().Before(end) }
}

// upgrade ends the earlier replica as a Deployment does, once the new one is up.
func (r *run) upgrade() blow {
	leader, standby := r.leaders()
	if leader == nil || standby == nil {
		return nil
	}
	r.wantReplicas = 1
	harness.Must(r.t, leader.Stop())
	if r.startsOnRelease() {
		r.beforeHistory = len(r.observer.history())
	}
	return func() (int, bool) { return 1, true }
}

func (r *run) killLeader() blow {
	leader, standby := r.leaders()
	if leader == nil || standby == nil {
		return nil
	}
	leader.Kill()
	return func() (int, bool) { return 1, true }
}

func (r *run) freezeLeader(f fault) blow {
	leader, standby := r.leaders()
	// One whose claim to the Lease landed unanswered does not know that it leads, and would wake as a standby.
	if leader == nil || standby == nil || !strings.Contains(leader.Log(), "Managing DaemonSets") {
		return nil
	}
	leader.Signal(syscall.SIGSTOP)
	r.wire.locked(func() { leader.frozen = true })
	var due func() bool
	return func() (int, bool) {
		if successor, _ := r.leaders(); successor != nil && due == nil {
			due = after(f.lasts)
		}
		if due != nil && due() && leader.frozen {
			r.wire.locked(func() { leader.frozen, leader.deposed = false, true })
			leader.Signal(syscall.SIGCONT)
		}
		return 1, !leader.Running()
	}
}

func (r *run) joinRestart(f fault) blow {
	restart := r.stage.restarts[f.kind]
	if f.kind == serverRestarted && !r.stage.missed(etcdRestarted) {
		return nil
	}
	if restart.underWay.arrive(r.seed); !restart.begun.Load() {
		return nil
	}
	return func() (int, bool) { return 1, restart.over.Load() }
}

// spoil has the wire carry a fault for its duration, and for as much longer as it takes to hit something.
func (r *run) spoil(f fault) blow {
	before, due, again := r.wire.hitsOf(f.kind), after(f.lasts), after(0)
	r.wire.locked(func() { r.wire.active[f.kind] = f })
	overdue := after(3 * f.lasts)
	return func() (int, bool) {
		if f.kind == watchBreaks && again() {
			r.wire.sever(f)
			again = after(time.Duration(r.random.Int64N(int64(2 * time.Second))))
		}
		hits := r.wire.hitsOf(f.kind) - before
		if !due() || (hits == 0 && !overdue()) {
			return 0, false
		}
		r.wire.locked(func() { delete(r.wire.active, f.kind) })
		return hits, true
	}
}

func (r *run) expireWatches(f fault) blow {
	before, due, overdue := r.wire.hitsOf(f.kind), after(f.lasts/2), after(f.lasts)
	r.wire.locked(func() { r.wire.active[f.kind] = f })
	r.wire.sever(f)
	return func() (int, bool) {
		if due() {
			r.wire.locked(func() { delete(r.wire.active, f.kind) })
		}
		return r.wire.hitsOf(f.kind) - before, overdue()
	}
}

// skewClocks lasts until a pod has come up under the wrong clock. The nodes keep it.
func (r *run) skewClocks(f fault) blow {
	for name := range r.goal.nodes {
		r.patchNode(name, simulate.MetadataPatch("annotations", simulate.ClockSkew, f.by.String()))
	}
	overdue := after(10 * time.Second)
	return func() (skewed int, over bool) {
		r.observer.look(func(w *world, _ int) {
			for _, p := range w.pods {
				if delay := p.started.Sub(p.created); !p.started.IsZero() && (delay < 0 || (f.by > 0 && delay >= f.by)) {
					skewed++
				}
			}
		})
		return skewed, skewed > 0 || overdue()
	}
}

// stockStall outlasts the pod webhook's timeout, so a hanging webhook lets a pod through before then.
const stockStall = 45 * time.Second

// remakeDaemonSet makes it a second time if the stock controller stalls, waiting for writes that it made for the
// deleted DaemonSet. That happens without rollcall too.
func (r *run) remakeDaemonSet(f fault) blow {
	var due func() bool
	var remakes int
	remove := func() {
		r.insist("deleting the DaemonSet", func() error { return r.daemonSets().Delete(r.t.Context(), app, metav1.DeleteOptions{}) })
		r.absent, due, remakes = true, after(f.lasts/2), remakes+1
	}
	remove()
	return func() (int, bool) {
		switch {
		case r.absent && due():
			r.createDaemonSet()
			due = after(stockStall)
		case !r.absent && !r.actedOn() && due():
			r.t.Log("the stock controller has stalled on the new DaemonSet, which is made once more")
			remove()
		}
		return remakes, !r.absent && (!r.companion || remakes > 1 || r.actedOn())
	}
}

// actedOn reports whether the DaemonSet that was made last has a pod or an observed generation. It gets the latter even
// if a webhook refuses its pods.
func (r *run) actedOn() (acted bool) {
	r.observer.look(func(w *world, _ int) {
		acted = w.daemonSet.uid == r.goal.uid && w.daemonSet.status.ObservedGeneration > 0
		for _, p := range w.pods {
			acted = acted || p.owner == r.goal.uid
		}
	})
	return acted
}

// remakeNode picks a node in the midst of its update, if there is one.
func (r *run) remakeNode(f fault) blow {
	name := r.anyNode(nil)
	r.observer.look(func(w *world, _ int) {
		for _, candidate := range slices.Sorted(maps.Keys(r.goal.nodes)) {
			if pods := w.podsOn(candidate, (*pod).live); r.goal.nodes[candidate] && (len(pods) != 1 || !pods[0].ready) {
				name = candidate
			}
		}
	})
	r.deleteNode(name)
	due := after(f.lasts)
	return func() (int, bool) {
		if !due() {
			return 0, false
		}
		r.createNode(name)
		return 1, true
	}
}

const (
	churnPause = tick
	mostNodes  = fleetSize + 3
)

// churn adds, deletes and relabels nodes. It spares three, so that some are left to which the budget applies.
func (r *run) churn(f fault) blow {
	var spared []string
	for range 3 {
		if name := r.anyNode(spared); r.goal.nodes[name] {
			spared = append(spared, name)
		}
	}
	due, again, changes := after(f.lasts), after(0), 0
	return func() (int, bool) {
		if !again() {
			return 0, false
		}
		switch name, dice := r.anyNode(spared), r.random.IntN(3); {
		case len(r.goal.nodes) < fleetSize || (dice == 0 && len(r.goal.nodes) < mostNodes):
			r.joined++
			// The first digit scatters them through the order of the rollout.
			r.createNode(fmt.Sprintf("%s-node-%d-%d", r.scope.Namespace, r.random.IntN(fleetSize), r.joined))
		case dice == 1:
			r.setEligible(name, !r.goal.nodes[name])
		default:
			r.deleteNode(name)
		}
		again, changes = after(churnPause), changes+1
		if !due() {
			return 0, false
		}
		// All but one get their pod back, so that the next release has work to do.
		off := slices.DeleteFunc(slices.Sorted(maps.Keys(r.goal.nodes)), func(name string) bool { return r.goal.nodes[name] })
		for _, name := range off[min(1, len(off)):] {
			r.setEligible(name, true)
		}
		return changes, true
	}
}

func (r *run) anyNode(except []string) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.goal.nodes)), func(name string) bool { return slices.Contains(except, name) })
	return names[r.random.IntN(len(names))]
}

func (r *run) createNode(name string) {
	n := simulate.Node(name, 0)
	n.Labels[harness.ScopeLabel] = r.scope.Namespace
	r.insist("creating a node", func() error {
		return failure(r.sandbox.Client.CoreV1().Nodes().Create(r.t.Context(), n, metav1.CreateOptions{}))
	})
	r.goal.nodes[name] = true
}

func (r *run) deleteNode(name string) {
	r.insist("deleting a node", func() error {
		return r.sandbox.Client.CoreV1().Nodes().Delete(r.t.Context(), name, metav1.DeleteOptions{})
	})
	delete(r.goal.nodes, name)
	r.removed[name] = after(collectorPause)
}

func (r *run) setEligible(name string, eligible bool) {
	off := "true"
	if eligible {
		off = ""
	}
	r.patchNode(name, simulate.MetadataPatch("labels", offLabel, off))
	r.goal.nodes[name] = eligible
}

func (r *run) patchNode(name string, patch []byte) {
	r.insist("patching a node", func() error {
		return failure(r.sandbox.Client.CoreV1().Nodes().Patch(r.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}))
	})
}

const collectorPause = time.Second

// collectOrphans does what Kubernetes' pod garbage collector would, without its minute's wait.
func (r *run) collectOrphans() {
	var orphans []string
	r.observer.look(func(w *world, _ int) {
		for _, p := range w.pods {
			if _, back := r.goal.nodes[p.node]; !back && p.bound && r.removed[p.node]() {
				orphans = append(orphans, p.name)
			}
		}
	})
	mark := []byte(`{"status": {"phase": "Failed", "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}]}}`)
	pods := r.sandbox.Client.CoreV1().Pods(r.scope.Namespace)
	for _, name := range orphans {
		r.insist("marking an orphan", func() error {
			return failure(pods.Patch(r.t.Context(), name, types.StrategicMergePatchType, mark, metav1.PatchOptions{}, "status"))
		})
		r.insist("deleting an orphan", func() error { return pods.Delete(r.t.Context(), name, *metav1.NewDeleteOptions(0)) })
	}
}
