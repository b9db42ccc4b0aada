package ledger

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// TestADeletionIsJudgedAtItsOwnVersion has the watches show their changes out of step. The pod is new, and turns
// terminating at version 50. A version such as "40-60" is that of a change which a list showed.
func TestADeletionIsJudgedAtItsOwnVersion(t *testing.T) {
	type step = func(*fixture)
	var got []string
	young := of("v1", -time.Second)
	at := func(version string) cluster.VersionRange {
		from, to, _ := strings.Cut(version, "-")
		return cluster.VersionRange{From: from, To: cmp.Or(to, from)}
	}
	node := func(is *cluster.Node) func(version string) step {
		return func(version string) step { return func(f *fixture) { f.setNode(is, at(version)) } }
	}
	ownerGoes := func(version string) step { return func(f *fixture) { f.setDaemonSet(nil, at(version)) } }
	onDelete := func(is bool, version string) step {
		return func(f *fixture) {
			ds := *f.state.DaemonSet
			ds.Strategy.OnDelete = is
			f.setDaemonSet(&ds, at(version))
		}
	}
	namespace := func(terminating bool, version string) step {
		return func(f *fixture) {
			f.NamespaceChanged("ns", !terminating, at(version), f.now)
			f.state.NamespaceTerminating = terminating
		}
	}
	wait := func(d time.Duration) step {
		return func(f *fixture) { got = append(got, f.recordsAfter(d, false)...) }
	}
	var (
		on, off, nodeGoes = node(blueNode()), node(unlabelledNode), node(nil)

		split      = func(f *fixture) { f.SplitStorage = true }
		tick       = wait(settleTime)
		terminates = func(f *fixture) { f.setPod(daemonPod("p", young, terminating)) }
		replaced   = func(f *fixture) { f.setPod(daemonPod("next", of("v2", 0))) }
		release    = func(f *fixture) { f.addRevision(rev(2, "40", wantsBlue)) }
		noRoom     = func(f *fixture) { f.state.Unavailable = 1 }
		newNode    = func(f *fixture) { f.state.Node = nil }
		newOwner   = func(f *fixture) { f.state.DaemonSet = nil }
		ownerShows = func(f *fixture) { f.state.DaemonSet = newFixture().state.DaemonSet }
		undo       = func(f *fixture) {
			f.setDaemonSet(f.state.DaemonSet, at("44"))
			v1 := rev(3, "45", wantsBlue)
			v1.hash = "v1"
			f.addRevision(v1)
		}
	)
	for _, c := range []struct {
		name, want string
		steps      []step
	}{
		{"stored apart, the label left about then", "Unknown", []step{split, off("45"), terminates}},
		{"stored apart, the label left long before, at a higher version", "Placement pool Node", []step{split, off("900"), wait(lagTime), terminates}},
		{"stored apart, a release came about then", "Unknown", []step{split, terminates, onDelete(false, "7"), release}},
		{"stored apart, a release came long before", "Rollout v2", []step{split, onDelete(false, "900"), release, wait(lagTime), terminates}},
		{"the label left first", "Placement pool Node", []step{release, off("45"), terminates}},
		{"the label left first, which shows late", "Placement pool Node", []step{terminates, tick, off("45")}},
		{"the label left later", "Rollout v2", []step{release, off("55"), terminates}},
		{"the label left later, with no other reason", "External", []step{terminates, off("55")}},
		{"the label left first, and the node later", "Placement pool Node", []step{off("45"), on("55"), nodeGoes("60"), wait(time.Minute), terminates}},
		{"the label was back", "Rollout v2", []step{off("30"), on("35"), release, terminates}},
		{"the label was back, which shows late", "Rollout v2", []step{off("30"), terminates, replaced, tick, tick, release, on("35")}},
		{"the label was back, and the release shows late", "Rollout v2", []step{off("30"), on("35"), terminates, tick, release}},
		{"the label was just back, with no other reason", "Unknown", []step{off("30"), on("35"), terminates}},
		{"the label was long back", "External", []step{off("30"), on("35"), wait(lagTime), terminates}},
		{"the label left and came back, which shows late", "Placement pool Node", []step{terminates, replaced, tick, off("45"), on("55")}},
		{"the node changed in a way that does not matter", "External", []step{on("45"), terminates, on("48-60")}},
		{"the node went later", "Rollout v2", []step{release, nodeGoes("55"), terminates}},
		{"a list shows that the label left first", "Placement pool Node", []step{release, terminates, off("30-45")}},
		{"a list shows that the label left later", "Rollout v2", []step{release, terminates, off("55-60")}},
		{"a list shows that the label left at about that time", "Unknown", []step{release, terminates, off("30-60")}},
		{"a list shows that the label was back at about that time", "Unknown", []step{off("45"), on("45-60"), terminates}},
		{"the label left later, and a list shows more", "External", []step{off("55"), off("55-60"), terminates}},

		{"the DaemonSet went first", "DaemonSetDeleted", []step{release, ownerGoes("45"), terminates}},
		{"the DaemonSet went first, which shows late", "DaemonSetDeleted", []step{release, terminates, ownerGoes("45")}},
		{"the DaemonSet went later", "Rollout v2", []step{release, ownerGoes("55"), terminates}},
		{"the DaemonSet went right after", "External", []step{terminates, tick, ownerGoes("55")}},
		{"the namespace began to go first", "DaemonSetDeleted", []step{namespace(true, "45"), terminates}},
		{"the namespace began to go first, which shows late", "DaemonSetDeleted", []step{terminates, tick, namespace(true, "45")}},
		{"the namespace is gone already", "DaemonSetDeleted", []step{namespace(true, "45"), terminates, ownerGoes("55"), namespace(false, "60")}},
		{"the namespace began to go later", "External", []step{terminates, namespace(true, "55")}},
		{"an earlier namespace of that name went", "External", []step{namespace(true, "5"), namespace(false, "8"), terminates}},
		{"a list shows that the namespace began to go at about that time", "Unknown", []step{terminates, namespace(true, "40-60")}},
		{"the DaemonSet went after the pod was replaced", "External", []step{terminates, replaced, ownerGoes("55")}},
		{"a list shows that the DaemonSet went at about that time", "Unknown", []step{release, terminates, ownerGoes("40-60")}},
		{"the strategy became OnDelete later", "Rollout v2", []step{release, onDelete(true, "55"), terminates}},
		{"the strategy had just become OnDelete", "Unknown", []step{release, onDelete(true, "45"), terminates}},
		{"the strategy was OnDelete until later", "External", []step{onDelete(true, "30"), release, onDelete(false, "55"), terminates}},
		{"the release had just been undone", "Unknown", []step{release, undo, terminates}},
		{"the rollout had no room, and the release shows late", "Unknown", []step{noRoom, terminates, release}},

		{"a new node shows without its label, and goes", "Placement pool Node", []step{newNode, terminates, tick, off("15"), nodeGoes("55")}},
		{"a new node shows late", "External", []step{newNode, terminates, tick, on("15")}},
		{"a new node shows no cause until it goes", "NodeRemoved", []step{newNode, terminates, on("15"), tick, nodeGoes("45")}},
		{"a node never shows", "NodeRemoved", []step{newNode, terminates}},
		{"a new DaemonSet shows late", "External", []step{newOwner, terminates, tick, ownerShows}},
		{"a new DaemonSet shows as the node goes, and then goes too", "NodeRemoved", []step{newOwner, terminates, ownerShows, nodeGoes("45"), tick, ownerGoes("55")}},
		{"a DaemonSet never shows", "DaemonSetDeleted", []step{newOwner, terminates}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(daemonPod("p", young))
			got = nil
			for _, step := range slices.Concat(c.steps, []step{tick, wait(lagTime)}) {
				step(f)
			}
			equal(t, got, []string{"p " + c.want})
			f.recordsAfter(2*changeRetention, false)
			equal(t, len(f.nodeChanges)+len(f.daemonSetChanges)+len(f.namespaceChanges), 0)
		})
	}
}

func TestACauseThatALaggingWatchCouldChangeWaitsAndIsUnknownAtShutdown(t *testing.T) {
	old, young := of("v1", -time.Hour), of("v1", -time.Second)
	unlabelled, noNode := func(f *fixture) { f.state.Node = unlabelledNode }, func(f *fixture) { f.state.Node = nil }
	for name, c := range map[string]struct {
		pod   []podEdit
		then  func(*fixture)
		waits bool
		want  string
	}{
		"no reason in sight":            {[]podEdit{old}, func(*fixture) {}, true, "External"},
		"a rollout":                     {[]podEdit{young}, func(f *fixture) { f.addRevision(rev(2, "40", wantsBlue)) }, false, "Rollout v2"},
		"an ineligible node":            {[]podEdit{old}, unlabelled, false, "Placement pool Node"},
		"one that has taken a new pod":  {[]podEdit{old}, func(f *fixture) { unlabelled(f); f.setPod(daemonPod("next")) }, true, "Placement pool Node"},
		"a node that is gone":           {[]podEdit{old}, noNode, false, "NodeRemoved"},
		"a node that may be new":        {[]podEdit{young}, noNode, true, "NodeRemoved"},
		"a DaemonSet that may be new":   {[]podEdit{young}, func(f *fixture) { f.state.DaemonSet = nil }, true, "DaemonSetDeleted"},
		"the pod itself shows its node": {[]podEdit{young, marked(cluster.ByPodGC, "")}, noNode, false, "NodeRemoved"},
	} {
		t.Run(name, func(t *testing.T) {
			start := func() *fixture {
				f := newFixture(daemonPod("p", c.pod...))
				f.setPod(daemonPod("p", append(c.pod, terminating)...))
				c.then(f)
				return f
			}
			f, want := start(), []string{"p " + c.want}
			early := f.recordsAfter(settleTime, false)
			equal(t, len(early) == 0, c.waits)
			equal(t, append(early, f.recordsAfter(lagTime, false)...), want)
			if c.waits {
				want = []string{"p Unknown"}
			}
			equal(t, start().recordsAfter(0, true), want)
		})
	}
}

func TestChangesExpireEvenIfNoRecordsAreTaken(t *testing.T) {
	f := newFixture()
	for i := range 100 {
		f.NodeChanged(strconv.Itoa(i), nil, exactly(strconv.Itoa(i+1)), noon.Add(time.Duration(i)*changeRetention/2))
	}
	equal(t, len(f.nodeChanges), 3)
}

// Two controllers can each take another of two pods for the duplicate. The peer goes first.
func TestAPodWhosePeerHasJustGoneMayHaveBeenADuplicate(t *testing.T) {
	older, young, newer := of("v1", -time.Hour), of("v1", -time.Second), of("v1", 0)
	for name, c := range map[string]struct {
		peer  podEdit
		after time.Duration
		edit  func(*fixture)
		want  string
	}{
		"a peer of the same second": {young, 0, nil, "Unknown"},
		"an older peer":             {older, lagTime - time.Second, nil, "Unknown"},
		"one that is long gone":     {older, lagTime, nil, "External"},
		"a newer peer":              {newer, 0, nil, "External"},
		"no stock controller":       {older, 0, func(f *fixture) { f.state.Stock = false }, "External"},
		"a surge":                   {of("v0", -time.Hour), 0, func(f *fixture) { f.state.DaemonSet.Strategy.Surge = true }, "External"},
		"the guard": {older, 0, func(f *fixture) {
			f.state.Guarded, f.present["p"].Mark = true, cluster.Marked
		}, "External"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(daemonPod("peer", c.peer), daemonPod("p", young))
			if c.edit != nil {
				c.edit(f)
			}
			f.setPod(daemonPod("peer", c.peer, terminating))
			f.now = f.now.Add(c.after)
			f.setPod(daemonPod("p", young, terminating))
			equal(t, f.recordsAfter(lagTime, false)[1:], []string{"p " + c.want})
			f.recordsAfter(2*changeRetention, false)
			equal(t, len(f.endedPeers), 0)
		})
	}
	t.Run("a pod that came after the other went", func(t *testing.T) {
		f := newFixture(daemonPod("peer", older))
		f.setPod(daemonPod("peer", older, terminating))
		f.setPod(daemonPod("p", young))
		f.setPod(daemonPod("p", young, terminating))
		equal(t, f.recordsAfter(lagTime, false)[1:], []string{"p External"})
	})
}
