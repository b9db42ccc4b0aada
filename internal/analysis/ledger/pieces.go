package ledger

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// The messages of events that name a pod or its node.
var (
	deletedPod  = regexp.MustCompile(`Deleted pod: (\S+)$`)
	finishedPod = regexp.MustCompile(`Found (failed|succeeded) daemon pod [^/\s]+/(\S+) on node ([^,\s]+)`)
	assignedPod = regexp.MustCompile(`^Successfully assigned \S+ to (\S+)$`)
)

const noTrace = "the pod is gone, and no event says when or why"

// puzzle is the deletions that a snapshot shows without a record, by pod.
type puzzle struct {
	*snapshot.Snapshot

	pieces map[types.NamespacedName]*Entry
}

// pieceTogether returns what events and present state show of a namespace's deletions.
func pieceTogether(s *snapshot.Snapshot, namespace string) (entries []Entry) {
	p := puzzle{s, map[types.NamespacedName]*Entry{}}
	byTime := func(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }
	for _, event := range slices.SortedStableFunc(slices.Values(s.Events), byTime) {
		if event.InvolvedObject.Kind == cluster.Kind.Kind {
			p.readControllerEvent(event)
		}
	}
	owners := p.owners()
	for _, event := range slices.SortedStableFunc(slices.Values(s.Departed), byTime) {
		if !s.Unseen.Has(snapshot.Pods, event.Namespace) {
			p.readPodEvent(event, owners)
		}
	}
	p.readPods()
	for _, key := range slices.SortedFunc(maps.Keys(p.pieces), func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) }) {
		if namespace == "" || key.Namespace == namespace {
			entries = append(entries, *p.pieces[key])
		}
	}
	return entries
}

func (p puzzle) piece(event *corev1.Event, daemonSet, pod string) *Entry {
	key := types.NamespacedName{Namespace: event.Namespace, Name: pod}
	if p.pieces[key] == nil {
		p.pieces[key] = &Entry{Namespace: key.Namespace, Partial: true, Deletion: v1alpha1.Deletion{
			Time: stamp(event.LastTimestamp.Time), DaemonSet: daemonSet, Pod: pod, Cause: string(CauseUnknown), Detail: noTrace, Inferred: true,
		}}
	}
	return p.pieces[key]
}

// learn takes what an event says, unless the cause is settled already.
func (e *Entry) learn(event *corev1.Event, cause plan.Cause, detail string) {
	if plan.Cause(e.Cause) == CauseUnknown || (plan.Cause(e.Cause) == cause && event.InvolvedObject.Kind == "Pod") {
		e.Time, e.Cause, e.Detail = stamp(event.LastTimestamp.Time), string(cause), truncate(detail)
	}
}

func (p puzzle) readControllerEvent(event *corev1.Event) {
	owner := event.InvolvedObject.Name
	if m := deletedPod.FindStringSubmatch(event.Message); m != nil && event.Reason == "SuccessfulDelete" {
		p.piece(event, owner, m[1]).learn(event, CauseUnknown, "the DaemonSet controller deleted the pod; its event gives no cause")
	}
	if m := finishedPod.FindStringSubmatch(event.Message); m != nil {
		entry, cause, trouble := p.piece(event, owner, m[2]), plan.CausePodFailed, cluster.PodFailed
		if m[1] == "succeeded" {
			cause, trouble = plan.CausePodSucceeded, cluster.PodSucceeded
		}
		entry.Node = m[3]
		entry.learn(event, cause, cluster.Trouble{Kind: trouble}.String())
	}
}

// owners maps the start of a daemon pod's name to its DaemonSet, as an event does not name its pod's owner.
func (p puzzle) owners() map[types.NamespacedName]string {
	owners := map[types.NamespacedName]string{}
	add := func(namespace, name string) {
		owners[types.NamespacedName{Namespace: namespace, Name: revision.PodName(&cluster.DaemonSet{Name: name}, "")}] = name
	}
	for _, ds := range p.DaemonSets {
		add(ds.GetNamespace(), ds.GetName())
	}
	for _, event := range p.Events {
		if event.InvolvedObject.Kind == cluster.Kind.Kind {
			add(event.Namespace, event.InvolvedObject.Name)
		}
	}
	return owners
}

func (p puzzle) readPodEvent(event *corev1.Event, owners map[types.NamespacedName]string) {
	name := event.InvolvedObject.Name
	owner, ok := owners[types.NamespacedName{Namespace: event.Namespace, Name: name[:max(0, len(name)-revision.SuffixLength)]}]
	if !ok {
		return
	}
	entry := p.piece(event, owner, name)
	if entry.PodUID = event.InvolvedObject.UID; entry.Detail == noTrace {
		entry.Time = stamp(event.LastTimestamp.Time)
	}
	switch event.Reason {
	case "Scheduled":
		if m := assignedPod.FindStringSubmatch(event.Message); m != nil {
			entry.Node, entry.PodCreated = m[1], stamp(event.FirstTimestamp.Time)
		}
	case "Preempted":
		entry.learn(event, CausePreempted, event.Message)
	case "Evicted":
		entry.learn(event, plan.CausePodFailed, cluster.Trouble{Kind: cluster.Evicted, Detail: event.Message}.String())
	case "TaintManagerEviction":
		if strings.HasPrefix(event.Message, "Marking for deletion") {
			entry.learn(event, plan.CauseTaint, "Kubernetes evicted the pod for a NoExecute taint")
		}
	}
}

// readPods deduces the deletions that are under way, and dates by their successors those that left no event.
func (p puzzle) readPods() {
	type place struct{ namespace, daemonSet, node string }
	created, scenes := map[place]metav1.Time{}, sync.OnceValue(p.scenes)
	for _, pod := range p.Pods {
		if !cluster.IsDaemon(pod) {
			continue
		}
		key, evidence := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, NewPod(pod, cluster.NewPod(pod))
		created[place{pod.Namespace, evidence.DaemonSet, evidence.Node}] = pod.CreationTimestamp
		if !evidence.Terminating {
			// An event may announce a deletion that then failed.
			delete(p.pieces, key)
			continue
		}
		record := Deduce(Sighting{Pod: evidence, Time: evidence.end.requested, Unwatched: true, Missed: true}, scenes()(evidence))
		if told := p.pieces[key]; told != nil && plan.Cause(record.Cause) == CauseUnknown {
			record.Cause, record.Detail = told.Cause, told.Detail
		}
		p.pieces[key] = &Entry{Namespace: pod.Namespace, Deletion: record, Partial: true}
	}
	for _, entry := range p.pieces {
		if next := created[place{entry.Namespace, entry.DaemonSet, entry.Node}]; entry.Detail == noTrace && entry.Time.Before(&next) {
			entry.Time = next
		}
	}
}

// scenes returns a function that gives the present scene around a pod.
func (p puzzle) scenes() func(*Pod) ClusterState {
	reduced := p.Reduce()
	nodes := map[string]*cluster.Node{}
	for _, node := range reduced.Nodes {
		nodes[node.Name] = node
	}
	byOwner := map[types.UID]ClusterState{}
	for _, object := range p.DaemonSets {
		// Without its DaemonSet, less is deduced of a pod.
		scene := ClusterState{Unlisted: true}
		if daemon, err := reduced.Daemon(object); err == nil {
			scene = ClusterState{DaemonSet: daemon.DaemonSet, Policy: daemon.Policy}
			for _, stored := range daemon.Revisions {
				if stored.Owner == object.GetUID() {
					scene.Revisions = append(scene.Revisions, NewRevision(stored))
				}
			}
		}
		byOwner[object.GetUID()] = scene
	}
	return func(pod *Pod) ClusterState {
		scene := byOwner[pod.Owner]
		scene.Node, scene.Stock = nodes[pod.Node], scene.Policy == nil || plan.OptionsOf(scene.Policy).Companion
		scene.Unlisted = scene.Unlisted || p.Unseen.Has(snapshot.DaemonSets, pod.Namespace) || (scene.DaemonSet != nil && p.Unseen.Has(snapshot.Nodes, ""))
		return scene
	}
}
