package ledger

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/work"
)

// fixture is an observer with a cluster that the test may change. At first, the stock controller has no reason to
// delete a pod of revision v1.
type fixture struct {
	*Observer

	state   ClusterState
	now     time.Time
	present map[types.UID]*Pod
}

var unlabelledNode = &cluster.Node{Name: "node-1"}

func blueNode() *cluster.Node {
	return &cluster.Node{Name: "node-1", Ready: true, Labels: cluster.NodeLabels{{Key: "pool", Value: "blue"}}}
}

func exactly(version string) cluster.VersionRange {
	return cluster.VersionRange{From: version, To: version}
}

// newFixture takes the pods of the first list.
func newFixture(pods ...*Pod) *fixture {
	f := &fixture{now: noon, present: map[types.UID]*Pod{}, state: ClusterState{
		DaemonSet: &cluster.DaemonSet{UID: "ds", Template: &cluster.Template{}, Strategy: cluster.Strategy{Budget: intstr.FromInt32(1)}},
		Node:      blueNode(), Stock: true, Desired: 10,
	}}
	f.Observer = NewObserver(func(*Pod) ClusterState { return f.state })
	f.addRevision(rev(1, "10", wantsBlue))
	for _, pod := range pods {
		f.setPodAt(pod, cluster.VersionRange{To: "20"})
	}
	return f
}

func (f *fixture) addRevision(r *podRevision) { f.revisions["ds"] = append(f.revisions["ds"], r) }

func (f *fixture) setNode(node *cluster.Node, at cluster.VersionRange) {
	f.NodeChanged("node-1", f.state.Node, at, f.now)
	f.state.Node = node
}

func (f *fixture) setDaemonSet(ds *cluster.DaemonSet, at cluster.VersionRange) {
	f.DaemonSetChanged(f.state.DaemonSet, at, f.now)
	f.state.DaemonSet = ds
}

// setPod has the watch show a pod at version 50.
func (f *fixture) setPod(pod *Pod) { f.setPodAt(pod, exactly("50")) }

func (f *fixture) setPodAt(pod *Pod, at cluster.VersionRange) {
	f.PodChanged(f.present[pod.UID], pod, false, at, f.now)
	f.present[pod.UID] = pod
}

func (f *fixture) dropPod(gone bool) {
	f.PodChanged(f.present["p"], nil, gone, cluster.VersionRange{From: "20", To: "60"}, f.now)
	delete(f.present, "p")
}

func (f *fixture) recover(h *GapHistory) {
	f.Recover(h, func(uid types.UID) bool { return f.present[uid] != nil }, f.now)
}

func (f *fixture) recordsAfter(wait time.Duration, stopping bool) (records []string) {
	f.now = f.now.Add(wait)
	for _, e := range f.TakeRecords(f.now, stopping) {
		records = append(records, e.Pod+" "+brief(e.Deletion))
	}
	return records
}

func TestObserver(t *testing.T) {
	rollback := work.Action{Op: work.Delete, Pod: daemonPod("p").Pod, Cause: work.CauseRollback}
	terminate := func(f *fixture) { f.setPod(daemonPod("p", terminating)) }
	own := func(outcome work.Outcome) func(*fixture) {
		return func(f *fixture) {
			f.Began(rollback, "40", f.now)
			f.Finished(rollback, outcome, f.now)
		}
	}
	// The pod turns terminating at version 50.
	late := func(f *fixture) {
		f.Began(rollback, "60", f.now)
		f.Finished(rollback, work.Landed, f.now)
	}
	ownerGone := func(f *fixture) { f.setDaemonSet(nil, exactly("45")) }
	type steps = []func(*fixture)
	for _, c := range []struct {
		name  string
		steps steps
		want  []string
	}{
		{"own", steps{own(work.Landed), terminate}, []string{"p Rollback known"}},
		{"own, as the DaemonSet went", steps{own(work.Landed), terminate, ownerGone}, []string{"p Rollback known"}},
		{"own, after the garbage collector's, which the watch was yet to show", steps{late, terminate, ownerGone}, []string{"p DaemonSetDeleted"}},
		{"own, late, with no other cause in sight", steps{late, terminate}, []string{"p Rollback known"}},
		{"own, repeated late", steps{own(work.Uncertain), late, terminate, ownerGone}, []string{"p Rollback known"}},
		{"own, with no answer", steps{own(work.Uncertain), terminate}, []string{"p Rollback"}},
		{"own, with no answer, then refused", steps{own(work.Uncertain), own(work.Refused), terminate}, []string{"p Rollback"}},
		{"own, with no answer, then not found", steps{own(work.Uncertain), own(work.Overtaken), terminate}, []string{"p Rollback"}},
		{"own, with no answer, and then the pod garbage collector's", steps{own(work.Uncertain), func(f *fixture) {
			f.setPod(daemonPod("p", terminating, marked(cluster.ByPodGC, "")))
		}}, []string{"p NodeRemoved"}},
		{"own, with no answer, and then the DaemonSet went", steps{own(work.Uncertain), terminate, ownerGone}, []string{"p DaemonSetDeleted"}},
		{"own, but not found", steps{own(work.Overtaken), terminate}, []string{"p External"}},
		{"own and refused", steps{own(work.Refused), terminate}, []string{"p External"}},
		{"own, with no answer, long ago", steps{own(work.Uncertain), func(f *fixture) { f.recordsAfter(2*uncertainTimeout, false) }, terminate}, []string{"p External"}},
		{"own, still under way", steps{func(f *fixture) { f.Began(rollback, "40", f.now) }, terminate}, nil},
		{"own, but overtaken by an eviction", steps{own(work.Landed), func(f *fixture) { f.setPod(daemonPod("p", terminating, marked(byEvictionAPI, ""))) }}, []string{"p Evicted"}},
		{"own, of a pod that was failed because its node is gone", steps{func(f *fixture) {
			failed := work.Action{Op: work.Delete, Pod: rollback.Pod, Cause: work.CausePodFailed}
			f.Began(failed, "40", f.now)
			f.Finished(failed, work.Landed, f.now)
			f.setPod(daemonPod("p", terminating, marked(cluster.ByPodGC, "")))
		}}, []string{"p NodeRemoved known"}},
		{"own, but second", steps{terminate, own(work.Landed)}, []string{"p External"}},
		{"own, while the watch was broken", steps{own(work.Landed), func(f *fixture) { f.dropPod(true) }}, []string{"p Rollback known"}},
		{"one record for the whole termination", steps{terminate, func(f *fixture) {
			f.setPod(daemonPod("p", terminating, succeeded))
			f.dropPod(true)
		}}, []string{"p External"}},
		{"vanished", steps{func(f *fixture) { f.dropPod(true) }}, []string{"p Unknown"}},
		{"terminating in a new list", steps{func(f *fixture) {
			f.setPodAt(daemonPod("p", terminating), cluster.VersionRange{From: "20", To: "60"})
		}}, []string{"p Unknown"}},
		{"released", steps{func(f *fixture) { f.dropPod(false) }}, nil},
		{"a replacement of the same second is no duplicate", steps{terminate, func(f *fixture) { f.setPod(daemonPod("a")) }}, []string{"p External"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(daemonPod("p"))
			for _, step := range c.steps {
				step(f)
			}
			equal(t, f.recordsAfter(0, false), nil)
			equal(t, f.recordsAfter(lagTime, false), c.want)
			equal(t, f.recordsAfter(time.Hour, false), nil)
		})
	}
	for name, then := range map[string]func(*fixture){"before": func(*fixture) {}, "after": terminate} {
		t.Run("a shutdown "+name+" the watch shows our deletion records it once", func(t *testing.T) {
			f := newFixture(daemonPod("p"))
			own(work.Landed)(f)
			then(f)
			equal(t, f.recordsAfter(0, true), []string{"p Rollback known"})
		})
	}
	t.Run("a checkpoint waits for what was seen before it", func(t *testing.T) {
		f := newFixture(daemonPod("p"))
		terminate(f)
		equal(t, []bool{f.DoneUntil(noon.Add(-time.Second)), f.DoneUntil(noon)}, []bool{true, false})
	})
}

func TestARevisionCountsWithTheNumberThatItHadAtTheDeletion(t *testing.T) {
	stored := func(hash string, number int64, version string) *revision.Stored {
		return revision.NewStored(&appsv1.ControllerRevision{Revision: number, ObjectMeta: metav1.ObjectMeta{
			Name: hash, ResourceVersion: version, OwnerReferences: podObject("p").OwnerReferences,
		}})
	}
	v1, v2, undone := stored("v1", 1, "10"), stored("v2", 2, "40"), stored("v1", 3, "60")
	f := newFixture(daemonPod("p"))
	clear(f.revisions)
	for _, change := range [][2]*revision.Stored{{nil, v1}, {nil, v2}, {v1, undone}, {v2, nil}, {undone, nil}} {
		f.RevisionChanged(change[0], change[1], f.now)
	}
	f.setPod(daemonPod("p", terminating))
	equal(t, f.recordsAfter(settleTime, false), []string{"p Rollout v2"})
	f.recordsAfter(changeRetention, false)
	equal(t, len(f.revisions)+len(f.revisionChanges), 0)
}

func TestARevisionWithNoOwnerIsNotRemembered(t *testing.T) {
	o := NewObserver(nil)
	o.RevisionChanged(&revision.Stored{ArchiveFor: "agent"}, &revision.Stored{ArchiveFor: "agent"}, time.Time{})
	equal(t, len(o.revisions)+len(o.revisionChanges), 0)
}

func TestRecover(t *testing.T) {
	at := func(version string) podEdit { return func(pod *corev1.Pod) { pod.ResourceVersion = version } }
	deletion := func(h *GapHistory) { h.AddPodEvent(watch.Deleted, podObject("p", terminating)) }
	for _, c := range []struct {
		name    string
		present []*Pod
		history func(*GapHistory)
		want    []string
	}{
		{"the state at the deletion counts", nil, func(h *GapHistory) {
			h.AddPodEvent(watch.Modified, podObject("p", terminating))
			h.AddPodEvent(watch.Deleted, podObject("p", terminating, succeeded, at("55")))
		}, []string{"p Rollout v2"}},
		{"a replacement is no duplicate", []*Pod{daemonPod("a", of("v2", -time.Hour), at("55"))}, func(h *GapHistory) {
			deletion(h)
			h.AddPodEvent(watch.Added, podObject("a", of("v2", -time.Hour), at("55")))
		}, []string{"p Rollout v2"}},
		{"nor is one from after the gap", []*Pod{daemonPod("a", of("v2", -time.Hour), at("70"))}, deletion, []string{"p Rollout v2"}},
		{"a duplicate of a pod with no event", []*Pod{daemonPod("a", of("v1", -2*time.Hour), at("15"))}, deletion, []string{"p Duplicate"}},
		{"a duplicate of a pod that has gone since", nil, func(h *GapHistory) {
			h.AddPodEvent(watch.Added, podObject("second", of("v1", 0), at("42")))
			h.AddPodEvent(watch.Deleted, podObject("second", of("v1", 0), terminating, at("45")))
			deletion(h)
		}, []string{"second Duplicate", "p Rollout v2"}},
		{"the replay knows more than the first list", []*Pod{daemonPod("p", terminating, succeeded)}, deletion, []string{"p Rollout v2"}},
		{"only a list remains", nil, func(h *GapHistory) { h.AddListedPod(podObject("p")) }, []string{"p Unknown"}},
		{"a listed pod is still there", []*Pod{daemonPod("p")}, func(h *GapHistory) { h.AddListedPod(podObject("p")) }, nil},
		{"terminating from before any record", []*Pod{daemonPod("p", terminating, succeeded)}, func(*GapHistory) {}, []string{"p Unknown"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, h := newFixture(c.present...), NewGapHistory()
			f.addRevision(rev(2, "40", wantsBlue))
			// The present count of unavailable nodes says nothing of the past.
			f.state.Unavailable, f.state.Stock = 5, false
			c.history(h)
			f.recover(h)
			equal(t, f.recordsAfter(0, false), c.want)
		})
	}
}

func TestADeletionThatWasSeenLiveIsNotRecoveredToo(t *testing.T) {
	f, h := newFixture(daemonPod("p")), NewGapHistory()
	f.setPod(daemonPod("p", terminating))
	h.AddPodEvent(watch.Modified, podObject("p", terminating))
	f.recover(h)
	equal(t, f.recordsAfter(lagTime, false), []string{"p External"})
}

func TestADaemonSetThatWentInAGapIsBlamedOnlyForLaterDeletions(t *testing.T) {
	for version, want := range map[string]string{"45": "p DaemonSetDeleted", "55": "p Unknown", "": "p Unknown"} {
		f, h := newFixture(), NewGapHistory()
		f.state.DaemonSet = nil
		h.AddPodEvent(watch.Deleted, podObject("p", terminating))
		h.AddDaemonSetDeletion("ds", version)
		f.recover(h)
		equal(t, f.recordsAfter(0, false), []string{want})
	}
}
