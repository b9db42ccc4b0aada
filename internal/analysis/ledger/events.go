package ledger

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/work"
)

// The messages of events that name a pod or its node.
var (
	deletedPod  = regexp.MustCompile(`Deleted pod: (\S+)$`)
	finishedPod = regexp.MustCompile(`Found (failed|succeeded) daemon pod [^/\s]+/(\S+) on node ([^,\s]+)`)
	assignedPod = regexp.MustCompile(`^Successfully assigned \S+ to (\S+)$`)
)

const noEvent = "the pod is gone, and no event says when or why"

// unrecorded gathers, by pod, the deletions that a snapshot's events and pods show.
type unrecorded struct {
	*snapshot.Snapshot

	entries map[types.NamespacedName]*Entry
}

// fromEventsAndPods returns what events and terminating pods show of a namespace's deletions.
func fromEventsAndPods(s *snapshot.Snapshot, namespace string) []Entry {
	u := readEvents(s, s.Departed)
	u.readPods()
	return u.sorted(namespace)
}

// Evictions returns the daemon pods that, by the events, were evicted, were preempted or failed. It needs no record.
func Evictions(s *snapshot.Snapshot) []Entry {
	return slices.DeleteFunc(readEvents(s, s.Evictions).sorted(""), func(e Entry) bool {
		return !slices.Contains([]work.Cause{work.CausePodFailed, CausePreempted, work.CauseTaint}, work.Cause(e.Cause))
	})
}

// readEvents reads the DaemonSets' events, and then some about pods that are gone.
func readEvents(s *snapshot.Snapshot, departed []*corev1.Event) unrecorded {
	u := unrecorded{s, map[types.NamespacedName]*Entry{}}
	byTime := func(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }
	for _, event := range slices.SortedStableFunc(slices.Values(s.Events), byTime) {
		if event.InvolvedObject.Kind == cluster.Kind.Kind {
			u.readControllerEvent(event)
		}
	}
	owners := u.owners()
	for _, event := range slices.SortedStableFunc(slices.Values(departed), byTime) {
		if !s.Unseen.Has(snapshot.Pods, event.Namespace) {
			u.readPodEvent(event, owners)
		}
	}
	return u
}

func (u unrecorded) sorted(namespace string) (sorted []Entry) {
	for _, key := range slices.SortedFunc(maps.Keys(u.entries), func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) }) {
		if namespace == "" || key.Namespace == namespace {
			sorted = append(sorted, *u.entries[key])
		}
	}
	return sorted
}

func (u unrecorded) entry(event *corev1.Event, daemonSet, pod string) *Entry {
	key := types.NamespacedName{Namespace: event.Namespace, Name: pod}
	if u.entries[key] == nil {
		u.entries[key] = &Entry{Namespace: key.Namespace, Partial: true, Deletion: v1alpha1.Deletion{
			Time: storedTime(event.LastTimestamp.Time), DaemonSet: daemonSet, Pod: pod, Cause: string(CauseUnknown), Detail: noEvent, Inferred: true,
		}}
	}
	return u.entries[key]
}

// setCause takes the cause that an event gives, unless there is one already. For the same cause, a pod's own event says more.
func (e *Entry) setCause(event *corev1.Event, cause work.Cause, detail string) {
	if work.Cause(e.Cause) == CauseUnknown || (work.Cause(e.Cause) == cause && event.InvolvedObject.Kind == "Pod") {
		e.Time, e.Cause, e.Detail = storedTime(event.LastTimestamp.Time), string(cause), truncate(detail)
	}
}

func (u unrecorded) readControllerEvent(event *corev1.Event) {
	owner := event.InvolvedObject.Name
	if m := deletedPod.FindStringSubmatch(event.Message); m != nil && event.Reason == "SuccessfulDelete" {
		u.entry(event, owner, m[1]).setCause(event, CauseUnknown, "the DaemonSet controller deleted the pod; its event gives no cause")
	}
	if m := finishedPod.FindStringSubmatch(event.Message); m != nil {
		entry, cause, trouble := u.entry(event, owner, m[2]), work.CausePodFailed, cluster.PodFailed
		if m[1] == "succeeded" {
			cause, trouble = work.CausePodSucceeded, cluster.PodSucceeded
		}
		entry.Node = m[3]
		entry.setCause(event, cause, cluster.Trouble{Kind: trouble}.String())
	}
}

// owners maps the start of a daemon pod's name to its DaemonSet, as an event does not name its pod's owner.
func (u unrecorded) owners() map[types.NamespacedName]string {
	owners := map[types.NamespacedName]string{}
	add := func(namespace, name string) {
		owners[types.NamespacedName{Namespace: namespace, Name: revision.PodName(&cluster.DaemonSet{Name: name}, "")}] = name
	}
	for _, ds := range u.DaemonSets {
		add(ds.GetNamespace(), ds.GetName())
	}
	for _, event := range u.Events {
		if event.InvolvedObject.Kind == cluster.Kind.Kind {
			add(event.Namespace, event.InvolvedObject.Name)
		}
	}
	return owners
}

func (u unrecorded) readPodEvent(event *corev1.Event, owners map[types.NamespacedName]string) {
	name := event.InvolvedObject.Name
	owner, ok := owners[types.NamespacedName{Namespace: event.Namespace, Name: name[:max(0, len(name)-revision.SuffixLength)]}]
	if !ok {
		return
	}
	entry := u.entry(event, owner, name)
	if entry.PodUID = event.InvolvedObject.UID; entry.Detail == noEvent {
		entry.Time = storedTime(event.LastTimestamp.Time)
	}
	switch event.Reason {
	case "Scheduled":
		if m := assignedPod.FindStringSubmatch(event.Message); m != nil {
			entry.Node, entry.PodCreated = m[1], storedTime(event.FirstTimestamp.Time)
		}
	case "Preempted":
		entry.setCause(event, CausePreempted, event.Message)
	case "Evicted":
		entry.setCause(event, work.CausePodFailed, cluster.Trouble{Kind: cluster.Evicted, Detail: event.Message}.String())
	case "TaintManagerEviction":
		if strings.HasPrefix(event.Message, "Marking for deletion") {
			entry.setCause(event, work.CauseTaint, taintEviction)
		}
	}
}

// readPods adds the deletions that are under way, and dates by their replacements those that left no event.
func (u unrecorded) readPods() {
	type daemonSetOnNode struct{ namespace, daemonSet, node string }
	created := map[daemonSetOnNode]metav1.Time{}
	for _, object := range u.Pods {
		if !cluster.IsDaemon(object) {
			continue
		}
		pod := NewPod(object, cluster.NewPod(object))
		key := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		created[daemonSetOnNode{pod.Namespace, pod.DaemonSet, pod.Node}] = object.CreationTimestamp
		if !pod.Terminating {
			// An event may announce a deletion that then failed.
			delete(u.entries, key)
			continue
		}
		// The node and the DaemonSet may have changed since the deletion, so only the pod itself counts.
		c := classifier{observedDeletion: &observedDeletion{pod: pod, time: pod.deleted}}
		record := cmp.Or(c.shownByPod(), unknown("the pod is terminating, and does not show why")).record(c.observedDeletion)
		if fromEvent := u.entries[key]; fromEvent != nil && work.Cause(record.Cause) == CauseUnknown {
			record.Cause, record.Detail = fromEvent.Cause, fromEvent.Detail
		}
		u.entries[key] = &Entry{Namespace: pod.Namespace, Deletion: record, Partial: true}
	}
	for _, entry := range u.entries {
		if next := created[daemonSetOnNode{entry.Namespace, entry.DaemonSet, entry.Node}]; entry.Detail == noEvent && entry.Time.Before(&next) {
			entry.Time = next
		}
	}
}
