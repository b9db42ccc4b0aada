// Package helper keeps a DaemonSet's helper pods as other parts want them: it creates those that are wanted, and deletes every other.
// So none outlasts its use, whichever process made it.
package helper

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/expectations"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	// watchPatience is how long the watch may take to show a write, before that is repeated.
	watchPatience = 30 * time.Second
	// maxRefusals is how many refusals in a row are final. Fewer may come of a busy server, or of a quota that was being counted.
	maxRefusals = 3
	// maxLifetime is below what the API server accepts.
	maxLifetime = 30 * 24 * time.Hour
)

// Key names a helper pod of the target.
type Key struct {
	Purpose cluster.Purpose
	Node    string
}

// Want is a pod that is to exist.
type Want struct {
	Key

	Lifetime time.Duration
}

// Pods are the helper pods of one DaemonSet.
type Pods struct {
	pods map[types.UID]*cluster.Helper
	// on has the same pods by node.
	on map[string][]*cluster.Helper
	// creations last for as long as their pod is wanted, and deletions until theirs is gone.
	creations map[Key]*write
	deletions map[types.UID]*write
	// refusals counts those of creations in a row, on whichever nodes.
	refusals int
}

type write struct {
	// hash is that of the revision whose pod is created.
	hash      string
	inFlight  bool
	notBefore time.Time
	failures  expectations.Backoff
	// refusal is set once that is final.
	refusal string
}

// New returns an empty set.
func New() *Pods {
	return &Pods{pods: map[types.UID]*cluster.Helper{}, on: map[string][]*cluster.Helper{}, creations: map[Key]*write{}, deletions: map[types.UID]*write{}}
}

// Set adds or updates a pod.
func (p *Pods) Set(pod *cluster.Helper) {
	p.unlist(pod)
	p.pods[pod.UID], p.on[pod.Node] = pod, append(p.on[pod.Node], pod)
}

// Remove notes that a pod is gone. If it is still wanted, another follows after a pause, since something may delete each.
func (p *Pods) Remove(pod *cluster.Helper, now time.Time) {
	p.unlist(pod)
	delete(p.pods, pod.UID)
	delete(p.deletions, pod.UID)
	if w := p.creations[Key{pod.Purpose, pod.Node}]; w != nil && w.hash == pod.Hash {
		w.fail(now)
	}
}

func (p *Pods) unlist(pod *cluster.Helper) {
	if p.on[pod.Node] = slices.DeleteFunc(p.on[pod.Node], func(other *cluster.Helper) bool { return other.UID == pod.UID }); len(p.on[pod.Node]) == 0 {
		delete(p.on, pod.Node)
	}
}

func (w *write) fail(now time.Time) {
	w.failures.Fail(now, expectations.RefusedWrites)
	w.notBefore = w.failures.End(expectations.RefusedWrites).Truncate(work.Resolution)
}

func isRoll(ds *view.DaemonSet) bool { return ds.Rules.Mode == policy.Terminal }

// counts reports whether a pod is of the target, and not on its way out.
func (p *Pods) counts(ds *view.DaemonSet, pod *cluster.Helper) bool {
	return pod.Hash == ds.Rollout.Target.Hash && pod.OfRoll == isRoll(ds) && !pod.Terminating && p.deletions[pod.UID] == nil
}

// Get returns a pod of the target; nil if there is none. One that has expired tells nothing, and is replaced if it is still wanted.
func (p *Pods) Get(ds *view.DaemonSet, key Key) *cluster.Helper {
	for _, pod := range p.on[key.Node] {
		if pod.Purpose == key.Purpose && p.counts(ds, pod) && !pod.Expired {
			return pod
		}
	}
	return nil
}

// Nodes names those that have a pod of the target for some purpose, in order. That includes expired ones.
func (p *Pods) Nodes(ds *view.DaemonSet, purpose cluster.Purpose) (nodes []string) {
	for _, pod := range p.pods {
		if pod.Purpose == purpose && p.counts(ds, pod) {
			nodes = append(nodes, pod.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Refusal returns why the API server does not create a pod that is wanted; empty if it yet may.
func (p *Pods) Refusal(ds *view.DaemonSet, key Key) string {
	if w := p.creations[key]; w != nil && w.hash == ds.Rollout.Target.Hash {
		return w.refusal
	}
	return ""
}

// Plan returns the writes that leave just the wanted pods.
func (p *Pods) Plan(ds *view.DaemonSet, wants []Want) (due work.List) {
	if len(wants)+len(p.pods)+len(p.creations) == 0 {
		return due
	}
	wanted := make(map[Key]bool, len(wants))
	for _, want := range wants {
		wanted[want.Key] = true
	}
	maps.DeleteFunc(p.creations, func(key Key, w *write) bool { return !wanted[key] || w.hash != ds.Rollout.Target.Hash })
	due = p.unwanted(ds, wanted)
	room := work.MaxBatch
	for _, want := range wants {
		// The name is not free until an earlier pod has gone.
		taken := slices.ContainsFunc(p.on[want.Node], func(pod *cluster.Helper) bool {
			return pod.Purpose == want.Purpose && pod.Hash == ds.Rollout.Target.Hash && pod.OfRoll == isRoll(ds)
		})
		if taken || room == 0 || !p.creations[want.Key].due(ds.Now, &due) {
			continue
		}
		room--
		h := &revision.Helper{
			Purpose: want.Purpose, Node: want.Node, Revision: ds.Rollout.Target, Owner: ds.History.Stored, OfRoll: isRoll(ds), Lifetime: min(want.Lifetime, maxLifetime),
		}
		due.Actions = append(due.Actions, work.Action{
			Op: work.CreateHelper, Node: want.Node, PodName: h.Name(ds.DaemonSet), Helper: h, Revision: h.Revision,
			Cause: work.CauseHelper, Detail: "a " + string(want.Purpose) + " pod for revision " + h.Revision.Hash,
		})
	}
	return due
}

func (p *Pods) unwanted(ds *view.DaemonSet, wanted map[Key]bool) (due work.List) {
	for _, pod := range p.pods {
		key := Key{pod.Purpose, pod.Node}
		// A roll beside the controller sees to its own pods, unless it has been killed. They then end by themselves.
		rollNeedsIt := pod.OfRoll && !isRoll(ds) && pod.Ended == ""
		if pod.Terminating || rollNeedsIt || (wanted[key] && p.Get(ds, key) == pod) || !p.deletions[pod.UID].due(ds.Now, &due) {
			continue
		}
		due.Actions = append(due.Actions, Deletion(pod))
	}
	slices.SortFunc(due.Actions, func(a, b work.Action) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	due.Actions = due.Actions[:min(len(due.Actions), work.MaxBatch)]
	return due
}

// Deletion returns the action that deletes a helper pod.
func Deletion(pod *cluster.Helper) work.Action {
	return work.Action{
		Op: work.DeleteHelper, Node: pod.Node, Pod: &cluster.Pod{Meta: cluster.Meta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, Node: pod.Node},
		Cause: work.CauseHelper, Detail: "the " + string(pod.Purpose) + " pod is no longer needed",
	}
}

// due reports whether a write, which is nil before its first attempt, may be sent now.
func (w *write) due(now time.Time, later *work.List) bool {
	switch {
	case w == nil:
		return true
	case w.inFlight || w.refusal != "":
		return false
	case w.notBefore.After(now):
		later.WakeAt(w.notBefore)
		return false
	}
	return true
}

func (p *Pods) writeOf(action work.Action) *write {
	if action.Op == work.DeleteHelper {
		return p.deletions[action.Pod.UID]
	}
	return p.creations[Key{action.Helper.Purpose, action.Node}]
}

// Began notes that an action is about to be sent.
func (p *Pods) Began(action work.Action) {
	w := cmp.Or(p.writeOf(action), &write{})
	if w.inFlight = true; action.Op == work.DeleteHelper {
		p.deletions[action.Pod.UID] = w
	} else {
		w.hash, p.creations[Key{action.Helper.Purpose, action.Node}] = action.Revision.Hash, w
	}
}

// Finished notes what became of an action.
func (p *Pods) Finished(action work.Action, outcome work.Outcome, message string, now time.Time) {
	w := p.writeOf(action)
	if w == nil {
		return
	}
	if w.inFlight = false; outcome == work.Landed {
		w.notBefore = now.Add(watchPatience).Truncate(work.Resolution)
	} else {
		w.fail(now)
	}
	switch {
	case action.Op != work.CreateHelper:
	case outcome == work.Landed:
		p.refusals = 0
	case outcome == work.Refused:
		if p.refusals++; p.refusals >= maxRefusals {
			w.refusal = cmp.Or(message, "the pod was refused")
		}
	}
}
