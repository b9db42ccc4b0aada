package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/btree"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Availability has the nodes that are available with the target, and those that are with stable.
type Availability struct{ Updated, Others gate.Available }

// ages keeps nodes in the order in which their pods became available. Its zero value is empty and ready for use.
type ages struct {
	byName map[string]age
	order  *btree.BTreeG[age]
}

type age struct {
	name string
	// reported is the latest that the pod's timestamps allow, so it outlasts a restart of the controller. Since is no later
	// than when the pod was first seen available, however far the node's clock is ahead.
	reported, since time.Time
}

// noteAge files a node for the gates that ask about nodes, if the policy has any.
func (t *Tracker) noteAge(n *Node) {
	rules, rollout := t.ds.Rules.Rollout, &t.ds.Rollout
	var updated, other *cluster.Pod
	switch pod := n.Pod(); {
	case len(rules.Prometheus)+len(rules.Webhooks) == 0:
	case n.In(Updated):
		updated = n.WantedPod()
	case !slices.ContainsFunc(rules.Prometheus, func(g policy.PrometheusGate) bool { return g.Compares }):
	case rollout.State == view.Advancing && n.In(Covered) && len(n.Pods) == 1 && !rollout.Target.Runs(pod) && !rollout.GivenUp(pod):
		other = pod
	}
	t.updated.note(n, updated)
	t.others.note(n, other)
}

func (t *Tracker) forgetAge(name string) {
	t.updated.remove(name)
	t.others.remove(name)
}

// note has the node if the pod, which may be nil, is healthy.
func (a *ages) note(n *Node, pod *cluster.Pod) {
	if !n.Healthy(pod) {
		a.remove(n.Name)
		return
	}
	reported := pod.SteadySince().Add(n.DaemonSet.MinReady + gate.TimestampResolution)
	if old, known := a.byName[n.Name]; known && old.reported.Equal(reported) {
		return
	}
	if a.remove(n.Name); a.byName == nil {
		a.byName = map[string]age{}
		a.order = btree.NewG(16, func(x, y age) bool { return cmp.Or(x.since.Compare(y.since), cmp.Compare(x.name, y.name)) < 0 })
	}
	a.byName[n.Name] = age{n.Name, reported, slices.MinFunc([]time.Time{reported, n.DaemonSet.Now}, time.Time.Compare)}
	a.order.ReplaceOrInsert(a.byName[n.Name])
}

func (a *ages) remove(name string) {
	if old, known := a.byName[name]; known {
		a.order.Delete(old)
		delete(a.byName, name)
	}
}

func (a *ages) First() (since time.Time, exists bool) {
	if len(a.byName) == 0 {
		return since, false
	}
	first, _ := a.order.Min()
	return first.since, true
}

func (a *ages) Since(latest time.Time) (names []string) {
	for name, age := range a.byName {
		if !age.since.After(latest) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
