package ledger

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// TestADeletionIsJudgedAtItsOwnVersion has the watches show their changes out of step. The pod comes at version 20
// and turns terminating at 50; an empty version is that of a change which a list showed.
func TestADeletionIsJudgedAtItsOwnVersion(t *testing.T) {
	type step = func(*watcher)
	var got []string
	young := of("v1", -time.Second)
	node := func(is *cluster.Node) func(version string) step {
		return func(version string) step {
			return func(w *watcher) {
				w.NodeChanged("node-1", w.scene.Node, version, w.now)
				w.scene.Node = is
			}
		}
	}
	ownerGoes := func(version string) step {
		return func(w *watcher) {
			w.DaemonSetDeleted(w.scene.DaemonSet, version, w.now)
			w.scene.DaemonSet = nil
		}
	}
	anotherNodeGoes := func(version string) step {
		return func(w *watcher) { w.NodeChanged("node-2", &cluster.Node{}, version, w.now) }
	}
	wait := func(d time.Duration) step {
		return func(w *watcher) { got = append(got, w.settled(d, false)...) }
	}
	var (
		on, off, nodeGoes = node(calm().Node), node(&cluster.Node{Name: "node-1"}), node(nil)

		tick        = wait(settleTime)
		terminates  = func(w *watcher) { w.set(daemonPod("p", young, deleted)) }
		vanishes    = func(w *watcher) { w.drop(true) }
		replaced    = func(w *watcher) { w.set(daemonPod("next", of("v2", 0))) }
		release     = func(w *watcher) { w.scene.Revisions = append(w.scene.Revisions, rev(2, "40", wantsBlue)) }
		noRoom      = func(w *watcher) { w.scene.Unavailable = 1 }
		newNode     = func(w *watcher) { w.scene.Node = nil }
		newOwner    = func(w *watcher) { w.scene.DaemonSet = nil }
		ownerShows  = func(w *watcher) { w.scene.DaemonSet = calm().DaemonSet }
		revisionsGo = func(w *watcher) {
			for _, r := range w.scene.Revisions {
				w.revisionDeleted("ds", r, w.now)
			}
			w.scene.Revisions = nil
		}
	)
	for _, c := range []struct {
		name, want string
		steps      []step
	}{
		{"the label left first", "Placement pool Node", []step{release, off("45"), terminates}},
		{"the label left later", "Rollout v2", []step{release, off("55"), terminates}},
		{"the label left later, with no other motive", "External", []step{terminates, off("55")}},
		{"the label left first, and the node later", "Placement pool Node", []step{off("45"), on("55"), nodeGoes("60"), wait(time.Minute), terminates}},
		{"the label was back", "Rollout v2", []step{off("30"), on("35"), release, terminates}},
		{"the label was back, which shows late", "Rollout v2", []step{off("30"), terminates, replaced, tick, tick, release, on("35")}},
		{"the label was back, and the release shows late", "Rollout v2", []step{off("30"), on("35"), terminates, release}},
		{"the label was back, with no other motive", "Placement pool Node", []step{off("30"), on("35"), terminates}},
		{"the label left and came back, which shows late", "Placement pool Node", []step{terminates, replaced, off("45"), on("55")}},
		{"a list shows that the label has left", "Rollout v2", []step{release, terminates, off("")}},
		{"a list shows that the label has left, with no other motive", "Placement pool Node", []step{terminates, off("")}},
		{"a list shows that the label is back", "Placement pool Node", []step{off("45"), on(""), terminates}},
		{"the label left later, and a list shows more", "External", []step{off("55"), off(""), terminates}},
		{"the node went later", "Rollout v2", []step{release, nodeGoes("55"), terminates}},

		{"the DaemonSet went first", "DaemonSetDeleted", []step{release, ownerGoes("45"), terminates}},
		{"the DaemonSet went first, which shows late", "DaemonSetDeleted", []step{release, terminates, ownerGoes("45")}},
		{"the DaemonSet went later", "Rollout v2", []step{release, ownerGoes("55"), revisionsGo, terminates}},
		{"only its revisions show that the DaemonSet went later", "Rollout v2", []step{release, revisionsGo, terminates}},
		{"the DaemonSet went right after, as with its namespace", "DaemonSetDeleted", []step{terminates, ownerGoes("55")}},
		{"the DaemonSet went after the pod was replaced", "External", []step{terminates, replaced, ownerGoes("55")}},
		{"the DaemonSet went too long ago", "DaemonSetDeleted", []step{release, ownerGoes("55"), wait(recall), terminates}},

		{"the rollout had no room", "Unknown", []step{release, noRoom, anotherNodeGoes("45"), terminates, anotherNodeGoes("55")}},
		{"the room was counted with a node too few", "Rollout v2", []step{release, noRoom, anotherNodeGoes("55"), terminates}},
		{"the room was counted with a node too many", "Rollout v2", []step{release, noRoom, terminates, anotherNodeGoes("45")}},
		{"one node does not make up for the room", "Unknown", []step{release, func(w *watcher) { w.scene.Unavailable = 2 }, anotherNodeGoes("55"), terminates}},

		{"it vanished, and its label was off for a while", "Placement pool Node", []step{off("30"), on("35"), wait(time.Minute), vanishes}},
		{"it vanished in a rollout, and its DaemonSet went", "Unknown", []step{release, ownerGoes(""), revisionsGo, vanishes}},

		{"a new node shows without its label, and goes", "Placement pool Node", []step{newNode, terminates, off("15"), tick, nodeGoes("55")}},
		{"lists show a new node without its label, and gone", "Placement pool Node", []step{newNode, terminates, off(""), tick, nodeGoes("")}},
		{"a new node shows without its label, and the DaemonSet goes", "Placement pool Node", []step{newNode, terminates, off("15"), tick, ownerGoes("55")}},
		{"a list shows a new node as it was before its label", "Unknown", []step{newNode, terminates, off(""), tick, on("")}},
		{"a new node shows no cause until it goes", "NodeRemoved", []step{newNode, terminates, on("15"), tick, nodeGoes("45")}},
		{"a new node shows as the DaemonSet goes, and then goes too", "DaemonSetDeleted", []step{newNode, terminates, on("15"), ownerGoes("45"), tick, nodeGoes("55")}},
		{"a new DaemonSet shows as the node goes, and then goes too", "NodeRemoved", []step{newOwner, terminates, ownerShows, nodeGoes("45"), tick, ownerGoes("55")}},
		{"a new node shows first, and the DaemonSet then has no cause", "Unknown", []step{newNode, newOwner, terminates, on("15"), tick, ownerShows}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWatcher(daemonPod("p", young, func(p *corev1.Pod) { p.ResourceVersion = "20" }))
			w.scene.Version, got = "40", nil
			for _, step := range slices.Concat(c.steps, []step{tick, wait(lagTime)}) {
				step(w)
			}
			equal(t, got, []string{"p " + c.want})
			w.settled(recall, false)
			equal(t, len(w.nodes)+len(w.dated)+len(w.departures)+len(w.revisions), 0)
		})
	}
}

func TestANodeThatHasTakenANewPodIsBlamedOnlyOnceItsWatchHasMovedOn(t *testing.T) {
	for name, c := range map[string]struct {
		mark           string
		movedOn, waits bool
	}{
		"it has not":                  {"", false, true},
		"it has":                      {"", true, false},
		"the pod itself says as much": {byPodGC, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatcher(daemonPod("p"))
			w.scene.Node = &cluster.Node{Name: "node-1"}
			w.set(daemonPod("p", deleted, marked(c.mark, "")))
			w.set(daemonPod("next", of("v1", 0)))
			if c.movedOn {
				w.NodeChanged("node-1", w.scene.Node, "55", w.now)
			}
			equal(t, len(w.settled(settleTime, false)) == 0, c.waits)
		})
	}
}

func TestThePastIsBoundedWhileNothingIsSettled(t *testing.T) {
	p := newPast()
	for i := range 100 {
		p.NodeChanged(strconv.Itoa(i), nil, strconv.Itoa(i+1), noon.Add(time.Duration(i)*recall/2))
	}
	equal(t, []int{len(p.nodes), len(p.dated)}, []int{3, 3})
}
