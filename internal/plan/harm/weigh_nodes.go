package harm

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/workload"
)

// This file compares whole nodes, where no one workload shows the harm.

// prompt is how soon after an update harm follows that needs no other pattern.
const prompt = 2 * time.Minute

// victims are the groups that suffer on one node.
type victims struct {
	trouble

	groups []*workload.Group
}

func (v victims) with(group *workload.Group, t trouble) victims {
	return victims{v.trouble.with(t), append(v.groups, group)}
}

func (v victims) crossNamespaces() bool {
	return slices.ContainsFunc(v.groups, func(g *workload.Group) bool { return g.Namespace != v.groups[0].Namespace })
}

// judgeNodes finds harm that is spread over workloads, too thinly for any one of them to show it.
func (w *weighing) judgeNodes() {
	anyPod, pastGrace, uncreated := map[string]victims{}, map[string]victims{}, map[string]victims{}
	for group, troubles := range w.troubles {
		// A workload that suffers elsewhere too, or runs nowhere else, may be failing by itself.
		t := w.samples[group].count(brief)
		tells := !w.neverWorked(group) && (group.Spread() == 1 || (t.others > 0 && 4*t.troubled <= t.others))
		for node, t := range troubles {
			if t.followsUpdate() && !tells {
				continue
			}
			if anyPod[node] = anyPod[node].with(group, t); t.mark != brief {
				pastGrace[node] = pastGrace[node].with(group, t)
			}
			if t.uncreated > 0 {
				uncreated[node] = uncreated[node].with(group, t)
			}
		}
	}
	// A node is overwhelmed if three workloads suffer on it, or half of its pods.
	overwhelmed := map[string]victims{}
	for node, pods := range w.seen {
		for _, v := range []victims{anyPod[node.Name], pastGrace[node.Name]} {
			if len(v.groups) >= 3 || (len(v.groups) > 0 && 2*v.pods() >= pods) {
				overwhelmed[node.Name] = v
			}
		}
	}
	everyNode := func(*cluster.Node) bool { return true }
	w.judgeMixed(anyPod, false, everyNode)
	w.judgeMixed(uncreated, true, w.gotNewPod(uncreated))
	w.judgeOverwhelmed(overwhelmed, w.judgeMixed(overwhelmed, true, everyNode))
}

// gotNewPod returns whether a node has had to start a pod at about the time that some could not. No other node can tell.
func (w *weighing) gotNewPod(stuck map[string]victims) func(*cluster.Node) bool {
	first := w.ds.Now
	for _, v := range stuck {
		if v.onset.Before(first) {
			first = v.onset
		}
	}
	return func(node *cluster.Node) bool {
		since := latest(first.Add(-lookBack), w.updates[node.Name].began)
		return stuck[node.Name].mark != fine || slices.ContainsFunc(w.pods.On(node.Name), func(share workload.Share) bool {
			// Most daemons are on the host's network, and start whatever has become of the pods'.
			return share.Kind != cluster.Kind.Kind && share.StartedOneSince(since)
		})
	}
}

// judgeStarts is for when hardly a node is left to compare with: new pods of several workloads have been stuck for minutes, on most
// of the nodes that have had any.
func (w *weighing) judgeStarts() {
	stuck, groups := map[string]victims{}, victims{}
	for group, troubles := range w.troubles {
		counts := false
		for node, t := range troubles {
			if t.uncreated > 0 && (t.mark == unrelated || (t.mark == lasting && w.reached(t.onset.Add(prompt)))) {
				stuck[node], counts = stuck[node].with(group, t), counts || t.mark == lasting
			}
		}
		if counts {
			groups.groups = append(groups.groups, group)
		}
	}
	if len(groups.groups) < 3 || !groups.crossNamespaces() {
		return
	}
	s := w.sampleOfNodes(stuck, w.gotNewPod(stuck))
	_, confined := s.inZone(lasting)
	if t := s.count(lasting); t.harmed >= 3 && t.mostly() && t.unexplained() && !confined && s.inThisAttempt() {
		w.note(Clear, groups.groups...)
	}
}

func (w *weighing) sampleOfNodes(byNode map[string]victims, tells func(*cluster.Node) bool) sample {
	s := make(sample, 0, len(w.seen))
	for node := range w.seen {
		if tells(node) {
			s = append(s, w.site(node, byNode[node.Name].trouble))
		}
	}
	return s
}

// judgeMixed judges a sample of nodes, with the given trouble, and returns it.
func (w *weighing) judgeMixed(byNode map[string]victims, alike bool, tells func(*cluster.Node) bool) sample {
	groups := sets.New[*workload.Group]()
	for _, v := range byNode {
		if v.followsUpdate() {
			groups.Insert(v.groups...)
		}
	}
	if len(groups) == 0 {
		return nil
	}
	s := w.sampleOfNodes(byNode, tells)
	verdict := w.judge(s, alike)
	if verdict == Clear && len(groups) < min(len(s.harmed(lasting)), 3) {
		// One workload has its own sample to answer to.
		verdict = None
		if w.isSuspect(s) {
			verdict = Suspected
		}
	}
	w.note(verdict, groups.UnsortedList()...)
	return s
}

// judgeOverwhelmed needs fewer nodes where several namespaces suffer on each, and no node without the target does so badly.
func (w *weighing) judgeOverwhelmed(byNode map[string]victims, s sample) {
	t, harmed := s.count(lasting), s.harmed(lasting)
	if t.harmed == 0 || t.others == 0 || t.troubled > 0 {
		return
	}
	var groups []*workload.Group
	several, atOnce := 0, 0
	for _, site := range harmed {
		if v := byNode[site.node]; len(v.groups) >= 3 && v.crossNamespaces() {
			if groups, several = append(groups, v.groups...), several+1; site.onset.Sub(site.updated) <= prompt {
				atOnce++
			}
		}
	}
	if zone, _ := s.inZone(lasting); zone.count(lasting).others == 0 {
		atOnce = 0
	}
	// A second node may have got the target since.
	onEveryNode := atOnce > 0 && atOnce >= w.scale.updated-1 && atOnce == s.earliest(lasting, w.ds.Now).updated
	switch {
	case several == 0:
	case s.inThisAttempt() && (onEveryNode || (atOnce >= 3 && atOnce == t.harmed)) && !w.shared(harmed):
		w.note(Clear, groups...)
	case w.isNews(harmed):
		w.note(Suspected, groups...)
	}
}

// shared reports whether another DaemonSet is rolling, and has one revision on just these nodes. It may be the one to blame.
func (w *weighing) shared(harmed sample) bool {
	return slices.ContainsFunc(w.pods.On(harmed[0].node), func(share workload.Share) bool {
		return share.Kind == cluster.Kind.Kind && share.Workload != self(w.ds.DaemonSet) && w.pods.Rolling(share.Workload) && share.Spread() <= len(harmed)
	})
}

// judgeEverywhere is for when no node is left to compare with, and the harm came to all at once. One workload that fails
// everywhere is then compared with the others on the same nodes.
func (w *weighing) judgeEverywhere(running int) {
	if w.scale.updated < w.scale.all {
		return
	}
	for least, verdict := range map[mark]Verdict{brief: Suspected, lasting: Clear} {
		byNode, namespaces := map[string]trouble{}, sets.New[string]()
		var groups []*workload.Group
		for group, s := range w.samples {
			if t := s.count(least); !t.mostly() || !t.unexplained() || w.neverWorked(group) {
				continue
			}
			groups = append(groups, group)
			namespaces.Insert(group.Namespace)
			for _, site := range s.harmed(least) {
				byNode[site.node] = byNode[site.node].with(site.trouble)
			}
		}
		if len(groups) < running && (len(namespaces) < 2 || 3*len(groups) < running) {
			continue
		}
		var s sample
		for node := range w.seen {
			s = append(s, w.site(node, byNode[node.Name]))
		}
		_, confined := s.inZone(least)
		if harmed := len(byNode); harmed >= 2 && 2*harmed > len(s) && !confined && (s.inThisAttempt() || (least == brief && w.isNews(s))) {
			w.note(verdict, groups...)
		}
	}
}
