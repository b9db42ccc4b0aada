package ledger

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// watcher is a witness of one pod, p, in a scene that the test may change.
type watcher struct {
	*Observer

	scene ClusterState
	now   time.Time
	pods  map[types.UID]*Pod
}

func newWatcher(pods ...*Pod) *watcher {
	w := &watcher{scene: calm(), now: noon, pods: map[types.UID]*Pod{}}
	w.Observer = NewObserver(func(*Pod) ClusterState { return w.scene })
	for _, pod := range pods {
		w.set(pod)
	}
	return w
}

func (w *watcher) set(pod *Pod) {
	w.PodChanged(w.pods[pod.UID], pod, false, w.now)
	w.pods[pod.UID] = pod
}

func (w *watcher) drop(gone bool) {
	w.PodChanged(w.pods["p"], nil, gone, w.now)
	delete(w.pods, "p")
}

func (w *watcher) recover(h *History) {
	w.Recover(h, func(uid types.UID) bool { return w.pods[uid] != nil }, w.now, w.now)
}

func (w *watcher) settled(after time.Duration, last bool) (records []string) {
	w.now = w.now.Add(after)
	for _, e := range w.TakeRecords(w.now, last) {
		records = append(records, e.Pod+" "+brief(e.Deletion))
	}
	return records
}

func TestWitness(t *testing.T) {
	rollback := plan.Action{Op: plan.Delete, Pod: daemonPod("p").Pod, Cause: plan.CauseRollback}
	terminate := func(w *watcher) { w.set(daemonPod("p", deleted)) }
	terminateLater := func(w *watcher) {
		w.set(daemonPod("p", deleted, func(p *corev1.Pod) { p.ResourceVersion = "60" }))
	}
	own := func(outcome plan.Outcome) func(*watcher) {
		return func(w *watcher) {
			w.Began(rollback, "40", w.now)
			w.Finished(rollback, outcome, w.now)
		}
	}
	// The pod turns terminating at version 50.
	late := func(w *watcher) {
		w.Began(rollback, "60", w.now)
		w.Finished(rollback, plan.Landed, w.now)
	}
	ownerGone := func(w *watcher) { w.scene.DaemonSet = nil }
	relabelled := func(version string, ago time.Duration) func(*watcher) {
		return func(w *watcher) { w.NodeChanged("node-1", &cluster.Node{Name: "node-1"}, version, w.now.Add(-ago)) }
	}
	type steps = []func(*watcher)
	for _, c := range []struct {
		name  string
		steps steps
		want  []string
	}{
		{"own, before the DaemonSet went", steps{own(plan.Landed), terminate, ownerGone}, []string{"p Rollback known"}},
		{"own, after the collector's, which the watch was yet to show", steps{late, terminate, ownerGone}, []string{"p DaemonSetDeleted"}},
		{"own, late, with no other cause in sight", steps{late, terminate}, []string{"p Rollback known"}},
		{"own, repeated late", steps{own(plan.Uncertain), late, terminate, ownerGone}, []string{"p Rollback known"}},
		{"the revision shows late, and the rollout seemed to have no room", steps{func(w *watcher) { w.scene.Unavailable = 1 }, terminate, func(w *watcher) {
			w.scene.Revisions = append(w.scene.Revisions, rev(2, "20", wantsBlue))
		}}, []string{"p Unknown"}},
		{"own", steps{own(plan.Landed), terminate}, []string{"p Rollback known"}},
		{"own, with no answer", steps{own(plan.Uncertain), terminate}, []string{"p Rollback"}},
		{"own, with no answer, then refused", steps{own(plan.Uncertain), own(plan.Refused), terminate}, []string{"p Rollback"}},
		{"own, with no answer, then not found", steps{own(plan.Uncertain), own(plan.Overtaken), terminate}, []string{"p Rollback"}},
		{"own, but not found", steps{own(plan.Overtaken), terminate}, []string{"p External"}},
		{"own and refused", steps{own(plan.Refused), terminate}, []string{"p External"}},
		{"own, with no answer, long ago", steps{own(plan.Uncertain), func(w *watcher) { w.settled(2*doubtTime, false) }, terminate}, []string{"p External"}},
		{"own, still under way", steps{func(w *watcher) { w.Began(rollback, "40", w.now) }, terminate}, nil},
		{"own, but overtaken by an eviction", steps{own(plan.Landed), func(w *watcher) { w.set(daemonPod("p", deleted, marked(byEvictionAPI, ""))) }}, []string{"p Evicted"}},
		{"own, of a pod that was failed because its node is gone", steps{func(w *watcher) {
			failed := plan.Action{Op: plan.Delete, Pod: rollback.Pod, Cause: plan.CausePodFailed}
			w.Began(failed, "40", w.now)
			w.Finished(failed, plan.Landed, w.now)
			w.set(daemonPod("p", deleted, marked(byPodGC, "")))
		}}, []string{"p NodeRemoved known"}},
		{"own, but second", steps{terminate, own(plan.Landed)}, []string{"p External"}},
		{"own, while the watch was broken", steps{own(plan.Landed), func(w *watcher) { w.drop(true) }}, []string{"p Rollback known"}},
		{"one record for the whole end", steps{terminate, func(w *watcher) {
			w.set(daemonPod("p", deleted, succeeded))
			w.drop(true)
		}}, []string{"p External"}},
		{"vanished", steps{func(w *watcher) { w.drop(true) }}, []string{"p Unknown"}},
		{"already stopped when seen again", steps{func(w *watcher) { w.set(daemonPod("p", deleted, succeeded)) }}, []string{"p Unknown"}},
		{"released", steps{func(w *watcher) { w.drop(false) }}, nil},
		{"the node's watch lags", steps{terminate, func(w *watcher) { w.scene.Node = &cluster.Node{} }}, []string{"p Placement pool Node"}},
		{"the DaemonSet's watch lags", steps{terminate, func(w *watcher) { w.scene.DaemonSet = nil }}, []string{"p DaemonSetDeleted"}},
		{"the node changes after a replacement", steps{terminate, func(w *watcher) {
			w.set(daemonPod("next", of("v1", 0)))
			w.scene.Node = nil
		}}, []string{"p External"}},
		{"a successor of the same second is no elder", steps{terminate, func(w *watcher) { w.set(daemonPod("a")) }}, []string{"p External"}},
		{"the label came back", steps{relabelled("55", 0), terminate}, []string{"p Placement pool Node"}},
		{"the label came back before the pod came", steps{relabelled("45", 0), terminate}, []string{"p External"}},
		{"the label came back before the pod's latest change", steps{relabelled("55", 0), terminateLater}, []string{"p Placement pool Node"}},
		{"the label came back long ago", steps{relabelled("55", time.Minute), terminateLater}, []string{"p External"}},
		{"nothing is listed yet", steps{func(w *watcher) { w.scene = ClusterState{Unlisted: true} }, terminate, func(w *watcher) { w.scene = calm() }}, []string{"p External"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWatcher(daemonPod("p"))
			w.recover(&History{})
			for _, step := range c.steps {
				step(w)
			}
			equal(t, w.settled(0, false), nil)
			equal(t, w.settled(settleTime, false), c.want)
			equal(t, w.settled(time.Hour, false), nil)
		})
	}
	t.Run("a shutdown does not wait for the watch", func(t *testing.T) {
		w := newWatcher(daemonPod("p"))
		own(plan.Landed)(w)
		equal(t, w.settled(0, true), []string{"p Rollback known"})
	})
	t.Run("a checkpoint waits for what was seen before it", func(t *testing.T) {
		w := newWatcher(daemonPod("p"))
		terminate(w)
		equal(t, []bool{w.DoneUntil(noon.Add(-time.Second)), w.DoneUntil(noon)}, []bool{true, false})
	})
}

func TestRecover(t *testing.T) {
	for _, c := range []struct {
		name    string
		present []*Pod
		history func(*History)
		want    []string
	}{
		{"the state at the deletion counts", nil, func(h *History) {
			h.Replay(daemonPod("p", deleted), false, false)
			h.Replay(daemonPod("p", deleted, succeeded), false, true)
		}, []string{"p Rollout v2"}},
		{"a successor is no duplicate's elder", []*Pod{daemonPod("a", of("v2", -time.Hour))}, func(h *History) {
			h.Replay(daemonPod("p", deleted), false, true)
			h.Replay(daemonPod("a", of("v2", -time.Hour)), true, false)
		}, []string{"p Rollout v2"}},
		{"a duplicate whose elder has gone since", nil, func(h *History) {
			h.Replay(daemonPod("second", of("v1", 0), deleted), true, true)
			h.Replay(daemonPod("p", deleted), false, true)
		}, []string{"second Duplicate", "p Rollout v2"}},
		{"only a list remains", []*Pod{daemonPod("next", of("v2", -time.Minute))}, func(h *History) { h.Listed(daemonPod("p")) }, []string{"p Rollout v2"}},
		{"a listed pod is still there", []*Pod{daemonPod("p")}, func(h *History) { h.Listed(daemonPod("p")) }, nil},
		{"terminating from before any record", []*Pod{daemonPod("p", of("v2", -time.Hour), deleted, succeeded)}, func(*History) {}, []string{"p Unknown"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWatcher(c.present...)
			// The present count of unavailable nodes says nothing of the past.
			w.scene.Revisions, w.scene.Unavailable, w.scene.Stock = slices.Concat(w.scene.Revisions, []*Revision{rev(2, "40", wantsBlue)}), 5, false
			var h History
			c.history(&h)
			w.recover(&h)
			equal(t, w.settled(0, false), c.want)
		})
	}
}

func TestADaemonSetThatWentInAGapIsNotBlamedForEarlierDeletions(t *testing.T) {
	type events = []metav1.ObjectMeta
	intact := func(version string) metav1.ObjectMeta { return metav1.ObjectMeta{UID: "ds", ResourceVersion: version} }
	terminating := func(version string, since time.Duration) metav1.ObjectMeta {
		return metav1.ObjectMeta{UID: "ds", ResourceVersion: version, DeletionTimestamp: new(metav1.NewTime(noon.Add(since)))}
	}
	for name, c := range map[string]struct {
		events events
		want   string
	}{
		"it went first":                         {events{intact("45")}, "p DaemonSetDeleted"},
		"it went later":                         {events{intact("55")}, "p Unknown"},
		"it began to go first":                  {events{intact("40"), terminating("45", 0)}, "p DaemonSetDeleted"},
		"it began to go later":                  {events{intact("40"), terminating("55", 0)}, "p Unknown"},
		"it began to go a second later":         {events{terminating("55", time.Second)}, "p Unknown"},
		"it had begun to go before the history": {events{terminating("55", -time.Minute)}, "p DaemonSetDeleted"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatcher()
			w.scene.DaemonSet = nil
			var h History
			h.Replay(daemonPod("p", deleted), false, true)
			for _, event := range c.events {
				h.ReplayOwner(&event)
			}
			w.recover(&h)
			equal(t, w.settled(0, false), []string{c.want})
		})
	}
}

func TestNoClientIsBlamedWhileAnotherWatchMayBeBehind(t *testing.T) {
	for _, c := range []struct {
		name, version, successor string
		waits                    bool
	}{
		{"all have caught up", "51", "v1", false},
		{"DaemonSets have not", "49", "v1", true},
		{"revisions have not", "51", "v9", true},
		{"the node may not have", "51", "", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWatcher(daemonPod("p"))
			w.scene.Version = c.version
			w.set(daemonPod("p", deleted))
			if c.successor != "" {
				w.set(daemonPod("next", of(c.successor, 0)))
			}
			early := w.settled(settleTime, false)
			equal(t, len(early) == 0, c.waits)
			equal(t, append(early, w.settled(lagTime, false)...), []string{"p External"})
		})
	}
}

func TestWhatIsYetToShowIsNotCalledGone(t *testing.T) {
	for _, c := range []struct {
		name  string
		hide  func(*ClusterState)
		shows bool
		want  string
	}{
		{"a new node", func(s *ClusterState) { s.Node = nil }, true, "p Unknown"},
		{"a node that is gone", func(s *ClusterState) { s.Node = nil }, false, "p NodeRemoved"},
		{"a new DaemonSet", func(s *ClusterState) { s.DaemonSet = nil }, true, "p Unknown"},
		{"a DaemonSet that is gone", func(s *ClusterState) { s.DaemonSet = nil }, false, "p DaemonSetDeleted"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWatcher(daemonPod("p", of("v1", -time.Second)))
			w.scene.Version = "40"
			whole := w.scene
			c.hide(&w.scene)
			w.set(daemonPod("p", of("v1", -time.Second), deleted))
			equal(t, w.settled(settleTime, false), nil)
			if c.shows {
				w.scene = whole
			}
			equal(t, w.settled(lagTime, false), []string{c.want})
		})
	}
}

func TestAStoppingControllerGuessesNothingThatItWouldHaveWaitedFor(t *testing.T) {
	noNode := func(s *ClusterState) { s.Node = nil }
	for name, c := range map[string]struct {
		hide func(*ClusterState)
		end  podEdit
		want string
	}{
		"a node that may be new":      {noNode, func(*corev1.Pod) {}, "p Unknown"},
		"a DaemonSet that may be new": {func(s *ClusterState) { s.DaemonSet = nil }, func(*corev1.Pod) {}, "p Unknown"},
		"a motive that may show yet":  {func(*ClusterState) {}, func(*corev1.Pod) {}, "p Unknown"},
		"the collector's own word":    {noNode, marked(byPodGC, ""), "p NodeRemoved"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatcher(daemonPod("p", of("v1", -time.Second)))
			w.scene.Version = "40"
			c.hide(&w.scene)
			w.set(daemonPod("p", of("v1", -time.Second), deleted, c.end))
			equal(t, w.settled(0, true), []string{c.want})
		})
	}
}
