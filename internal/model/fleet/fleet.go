// Package fleet keeps one DaemonSet's nodes and pods, and their counts, up to date node by node. An event costs the
// same whatever the size of the fleet; only Configure visits every node.
package fleet

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Spec is what nodes and pods are measured against.
type Spec struct {
	Rules    *placement.Rules
	Current  *revision.Revision
	MinReady time.Duration
}

// Fleet is the nodes and pods of one DaemonSet. Changes are noted as they come and take effect at Refresh.
type Fleet struct {
	spec    Spec
	entries map[string]*Entry
	pods    map[types.UID]*cluster.Pod
	// hashes counts all pods by revision, even those that no entry shows.
	hashes map[string]int
	// templates and configSets count them by the two parts of that, and by the copies that they were restored to.
	templates, configSets map[string]int
	// live counts those of them that are Live.
	live map[string]int
	// serving counts by revision the nodes whose available pod is not updated.
	serving map[string]int
	counts  Counts
	stale   []*Entry
	// alarms are the entries that the passing of time will change, earliest first.
	alarms *btree.BTreeG[*Entry]
	// visits counts the nodes that have been refreshed or handed out, for the test that an event's cost is flat.
	visits int
}

// New returns an empty fleet. Configure it before the first Refresh.
func New() *Fleet {
	return &Fleet{
		entries:    map[string]*Entry{},
		pods:       map[types.UID]*cluster.Pod{},
		hashes:     map[string]int{},
		templates:  map[string]int{},
		configSets: map[string]int{},
		live:       map[string]int{},
		serving:    map[string]int{},
		alarms: btree.NewG(16, func(a, b *Entry) bool {
			return cmp.Or(a.alarm.Compare(b.alarm), cmp.Compare(a.Name, b.Name)) < 0
		}),
	}
}

// Configure sets what the fleet is measured against.
func (f *Fleet) Configure(spec Spec) {
	f.spec = spec
	for _, e := range f.entries {
		e.judged = false
		f.touch(e)
	}
}

// SetNode adds or updates a node.
func (f *Fleet) SetNode(node *cluster.Node) {
	e := f.Touch(node.Name)
	e.Node, e.judged = node, false
}

// RemoveNode notes that a node is gone. Its entry lasts as long as its pods.
func (f *Fleet) RemoveNode(name string) {
	e := f.Touch(name)
	e.Node, e.judged = nil, false
}

// SetPod adds or updates a pod.
func (f *Fleet) SetPod(pod *cluster.Pod) {
	f.RemovePod(pod.UID)
	f.pods[pod.UID] = pod
	f.countPod(pod, 1)
	if pod.Node == "" || (pod.Finished() && pod.Terminating) {
		return
	}
	e := f.Touch(pod.Node)
	at, _ := slices.BinarySearchFunc(e.Pods, pod, cluster.ComparePods)
	e.Pods = slices.Insert(e.Pods, at, pod)
}

// RemovePod forgets a pod, if the fleet has it.
func (f *Fleet) RemovePod(uid types.UID) {
	pod, ok := f.pods[uid]
	if !ok {
		return
	}
	delete(f.pods, uid)
	f.countPod(pod, -1)
	if pod.Node != "" {
		e := f.Touch(pod.Node)
		e.Pods = slices.DeleteFunc(e.Pods, func(p *cluster.Pod) bool { return p == pod })
	}
}

// Touch has the next Refresh return a node's entry, which it makes if need be.
func (f *Fleet) Touch(name string) *Entry {
	e, ok := f.entries[name]
	if !ok {
		e = &Entry{Name: name}
		f.entries[name] = e
	}
	f.touch(e)
	return e
}

// TouchAll has the next Refresh return every entry.
func (f *Fleet) TouchAll() {
	for _, e := range f.entries {
		f.touch(e)
	}
}

func (f *Fleet) touch(e *Entry) {
	if !e.stale {
		e.stale = true
		f.stale = append(f.stale, e)
	}
}

// Refresh brings the fleet up to date and returns the entries that were touched or whose alarm rang, with their alarms
// cleared. An entry with neither node nor pod is returned this once and then forgotten.
func (f *Fleet) Refresh(now time.Time) []*Entry {
	f.alarms.Ascend(func(e *Entry) bool {
		if e.alarm.After(now) {
			return false
		}
		f.touch(e)
		return true
	})
	refreshed := f.stale
	f.stale, f.visits = nil, f.visits+len(refreshed)
	for _, e := range refreshed {
		e.stale = false
		f.clearAlarm(e)
		f.count(e, -1)
		f.SetAlarm(e, e.measure(f.spec, now))
		f.count(e, 1)
		if e.Empty() {
			delete(f.entries, e.Name)
		}
	}
	return refreshed
}

// SetAlarm has the entry refreshed at the given time, unless that is zero or an earlier alarm is set.
func (f *Fleet) SetAlarm(e *Entry, at time.Time) {
	if at.IsZero() || e.Empty() || (!e.alarm.IsZero() && !at.Before(e.alarm)) {
		return
	}
	f.clearAlarm(e)
	e.alarm = at
	f.alarms.ReplaceOrInsert(e)
}

func (f *Fleet) clearAlarm(e *Entry) {
	if !e.alarm.IsZero() {
		f.alarms.Delete(e)
		e.alarm = time.Time{}
	}
}

// NextAlarm returns when the passing of time next changes an entry; zero if it never will.
func (f *Fleet) NextAlarm() time.Time {
	if e, ok := f.alarms.Min(); ok {
		return e.alarm
	}
	return time.Time{}
}

// Entry returns a node's entry, or nil.
func (f *Fleet) Entry(name string) *Entry {
	f.visits++
	return f.entries[name]
}

// Entries yields every entry, in no order.
func (f *Fleet) Entries() iter.Seq[*Entry] {
	f.visits += len(f.entries)
	return maps.Values(f.entries)
}

// Pod returns the pod with the given UID, or nil.
func (f *Fleet) Pod(uid types.UID) *cluster.Pod { return f.pods[uid] }

// Pods yields every pod, in no order.
func (f *Fleet) Pods() iter.Seq[*cluster.Pod] {
	f.visits += len(f.pods)
	return maps.Values(f.pods)
}

// Carries reports whether any pod has the given revision hash.
func (f *Fleet) Carries(hash string) bool { return f.hashes[hash] > 0 }

// CarriesTemplate reports whether any pod was made from the template with the given hash, whatever ConfigMaps it uses.
func (f *Fleet) CarriesTemplate(hash string) bool { return f.templates[hash] > 0 }

// ConfigSets returns the IDs of the sets from which pods have copies of ConfigMaps.
func (f *Fleet) ConfigSets() []string { return mostCommon(f.configSets) }

// OutdatedHashes returns the revisions of available pods that are not updated, the most common first.
func (f *Fleet) OutdatedHashes() []string { return mostCommon(f.serving) }

// Serving returns how many nodes have an available pod, not updated, with the given revision hash.
func (f *Fleet) Serving(hash string) int { return f.serving[hash] }

// LiveHashes returns the revisions of the pods that run or may yet run, the most common first.
func (f *Fleet) LiveHashes() []string { return mostCommon(f.live) }

func mostCommon(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

func (f *Fleet) countPod(pod *cluster.Pod, delta int) {
	if tally(f.templates, pod.TemplateHash(), delta); pod.ConfigSet() != "" {
		tally(f.configSets, pod.ConfigSet(), delta)
	}
	if tally(f.hashes, pod.Hash(), delta); pod.Live() {
		tally(f.live, pod.Hash(), delta)
	}
}

func tally(counts map[string]int, key string, delta int) {
	if counts[key] += delta; counts[key] == 0 {
		delete(counts, key)
	}
}
