package harm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/text"
)

// Verdict is what the evidence amounts to.
type Verdict uint8

// The values of Verdict.
const (
	None Verdict = iota
	// Suspected harm has the wave wait.
	Suspected
	// Clear harm fails the release.
	Clear
)

// Evidence is what the other pods show of a release. Its exported fields name no pod, workload or namespace.
type Evidence struct {
	Verdict Verdict
	// Summary is a clause with the counts.
	Summary string
	// Nodes are the first few on which pods suffer, and Workloads the first few that those are of.
	Nodes     []string
	Workloads []v1alpha1.HarmedWorkload

	// suspects and zones are those of all the pods that suffer, and lasts is set once one does so beside a settled daemon.
	suspects sets.Set[workload.Revision]
	zones    sets.Set[string]
	lasts    bool
	// open is set while some pod's trouble has followed its node's update, whatever that shows.
	open bool
	wake time.Time
	cost int
}

// These bound the size of a policy's status.
const (
	maxWorkloads     = 5
	maxNodes         = 10
	maxWorkloadNodes = 3
)

// prompt is how soon after an update harm follows that needs no other pattern.
const prompt = 2 * time.Minute

// probeTime is how long a probe with Kubernetes' defaults takes to fail.
const probeTime = 30 * time.Second

// recheck is how often a suspicion is weighed again though nothing has changed.
const recheck = 10 * time.Second

// scale is the size of a rollout, in nodes that have something to see.
type scale struct{ updated, all int }

// early reports whether so few nodes are updated, or so many of them harmed, that chance has had few tries.
func (s scale) early(harmed int) bool { return s.updated <= max(3, s.all/8) || 2*harmed > s.updated }

// weighing is the making of one Evidence.
type weighing struct {
	*survey

	scale scale
	// seen has the nodes that run a pod of another workload, with the number of those.
	seen map[*cluster.Node]int
	// samples has each group whose trouble has followed an update.
	samples map[*workload.Group]sample
	verdict Verdict
	blamed  sets.Set[*workload.Group]
}

// weigh compares each workload with itself, and then the nodes with each other, whatever they run.
func (s *survey) weigh() Evidence {
	if !s.collect() {
		return Evidence{wake: s.due.Wake, cost: s.cost}
	}
	w := &weighing{survey: s, seen: map[*cluster.Node]int{}, samples: map[*workload.Group]sample{}}
	running := w.measure()
	var doubtful []*workload.Group
	for group, troubles := range s.troubles {
		for _, t := range troubles {
			if t.followsUpdate() {
				w.samples[group] = w.sampleOf(group)
				verdict := w.judge(w.samples[group], true)
				if w.note(verdict, group); verdict == Suspected {
					doubtful = append(doubtful, group)
				}
				break
			}
		}
	}
	w.judgeNodes()
	w.judgeStarts()
	w.judgeEverywhere(running)
	// The workload that is first past its grace decides, but those that follow it are part of the evidence.
	w.note(w.verdict, doubtful...)
	e := w.evidence()
	e.open, e.wake, e.cost = true, s.due.Wake, s.cost
	return e
}

// measure fills in seen and scale, and returns how many groups run on updated nodes.
func (w *weighing) measure() int {
	own, running := self(w.ds.DaemonSet), sets.New[*workload.Group]()
	for name, shares := range w.pods.Nodes() {
		node, pods := w.node(name), 0
		if node == nil {
			continue
		}
		_, updated := w.updates[name]
		for _, share := range shares {
			if share.Workload == own {
				continue
			}
			if pods += int(share.Pods); updated {
				running.Insert(share.Group)
			}
		}
		if pods == 0 {
			continue
		}
		w.seen[node] = pods
		if w.scale.all++; updated {
			w.scale.updated++
		}
	}
	return len(running)
}

// sampleOf leaves out the nodes on which the group's pods have long been suffering.
func (w *weighing) sampleOf(group *workload.Group) sample {
	s := make(sample, 0, group.Spread())
	for name, share := range w.pods.Of(group) {
		if node, t := w.node(name), w.troubles[group][name]; node != nil && (t.mark != fine || share.ReadyPods > 0) {
			s = append(s, w.site(node, t))
		}
	}
	return s
}

// note keeps the highest verdict, with the groups that have led to it.
func (w *weighing) note(verdict Verdict, groups ...*workload.Group) {
	if verdict > w.verdict {
		w.verdict, w.blamed = verdict, sets.New[*workload.Group]()
	}
	if verdict == w.verdict && verdict != None {
		w.blamed.Insert(groups...)
	}
}

// judge compares the updated nodes of a sample with the others. Alike is set if its trouble is all of one kind, so that two nodes
// make a recurrence.
func (w *weighing) judge(s sample, alike bool) Verdict {
	switch {
	case w.isClear(s, alike):
		return Clear
	case w.isSuspect(s):
		return Suspected
	default:
		return None
	}
}

func (w *weighing) isClear(s sample, alike bool) bool {
	if !s.inThisAttempt() || (alike && w.spreadsElsewhere(s)) {
		return false
	}
	zone, _ := s.inZone(lasting)
	if t := zone.count(lasting); t.harmed >= 2 && t.contrasts() {
		recurs := alike && w.scale.early(t.harmed) && t.mostly()
		if chance := t.chance(); chance <= chanceAnywhere || (recurs && (chance <= chanceEarly || (t.troubled == 0 && t.harmed <= 3))) {
			return true
		}
	}
	// With few nodes left to compare, or none, only the times can tell.
	t := s.earliest(lasting, w.ds.Now)
	return alike && t.mostly() && t.unexplained() && s.keepsStep(lasting) &&
		(t.harmed >= 6 || 2*t.harmed > w.scale.updated || t.chance() <= chanceInStep)
}

// spreadsElsewhere reports whether trouble has only just begun on nodes without the target. Probes take a while to notice an outage,
// so that may yet turn out to be everywhere.
func (w *weighing) spreadsElsewhere(s sample) bool {
	fresh := s.where(func(site *site) bool {
		return site.mark == unrelated && site.unready > 0 && !w.reached(site.onset.Add(probeTime))
	})
	return len(fresh) > 0 && 10*len(fresh) > len(s.harmed(lasting))
}

func (s sample) inThisAttempt() bool {
	return slices.ContainsFunc(s, func(site *site) bool { return site.mark == lasting && site.retried })
}

func (w *weighing) isNews(s sample) bool {
	return slices.ContainsFunc(s, func(site *site) bool { return site.followsUpdate() && site.newest.After(w.cutoffs.dismissed) })
}

func (w *weighing) isSuspect(s sample) bool {
	if !w.isNews(s) {
		return false
	}
	if zone, _ := s.inZone(brief); zone.count(brief).others > 0 {
		s = zone
	}
	first, past := s.earliest(brief, w.ds.Now), s.count(lasting)
	if first.contrasts() && first.mostly() && (w.scale.early(first.harmed) || first.chance() <= chanceToWait || s.keepsStep(brief)) {
		// Time alone may show that the harm does not recur.
		w.due.WakeAt(w.ds.Now.Truncate(recheck).Add(recheck))
		return true
	}
	return past.contrasts() && past.chance() <= chanceInStep
}

// neverWorked reports whether no pod of a group is known to have been Ready.
func (w *weighing) neverWorked(group *workload.Group) bool {
	for _, t := range w.troubles[group] {
		if t.unready > 0 {
			return false
		}
	}
	return group.Ready == 0
}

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

// evidence counts the pods of the groups that are blamed.
func (w *weighing) evidence() Evidence {
	e := Evidence{Verdict: w.verdict, suspects: sets.New[workload.Revision](), zones: sets.New[string]()}
	if w.verdict == None {
		return e
	}
	nodes := sets.New[string]()
	for group := range w.blamed {
		harmed := w.samples[group].harmed(brief)
		if len(harmed) == 0 {
			continue
		}
		var sum trouble
		var names []string
		for _, site := range harmed {
			sum, names = sum.with(site.trouble), append(names, site.node)
			e.zones.Insert(site.zone)
		}
		slices.Sort(names)
		nodes.Insert(names...)
		e.suspects.Insert(group.Revision)
		e.lasts = e.lasts || sum.settled
		counts := v1alpha1.HarmedWorkload{
			ID: sum.id.String(), Unready: cluster.Count(sum.unready), NotStarted: cluster.Count(sum.notStarted),
			NodeCount: cluster.Count(len(names)), Nodes: names[:min(len(names), maxWorkloadNodes)],
		}
		for name, share := range w.pods.Of(group) {
			if _, updated := w.updates[name]; !updated && w.node(name) != nil {
				counts.Elsewhere += share.Pods
				counts.SufferingElsewhere += cluster.Count(w.troubles[group][name].pods())
			}
		}
		e.Workloads = append(e.Workloads, counts)
	}
	slices.SortFunc(e.Workloads, func(a, b v1alpha1.HarmedWorkload) int {
		return cmp.Or(cmp.Compare(b.NodeCount, a.NodeCount), cmp.Compare(a.ID, b.ID))
	})
	e.Nodes = sets.List(nodes)
	e.Summary = summarize(e.Workloads, e.Nodes)
	e.Workloads, e.Nodes = e.Workloads[:min(len(e.Workloads), maxWorkloads)], e.Nodes[:min(len(e.Nodes), maxNodes)]
	return e
}

func summarize(workloads []v1alpha1.HarmedWorkload, nodes []string) string {
	var sum v1alpha1.HarmedWorkload
	for _, w := range workloads {
		sum.Unready, sum.NotStarted = sum.Unready+w.Unready, sum.NotStarted+w.NotStarted
		sum.Elsewhere, sum.SufferingElsewhere = sum.Elsewhere+w.Elsewhere, sum.SufferingElsewhere+w.SufferingElsewhere
	}
	sum.Nodes, sum.NodeCount = nodes, cluster.Count(len(nodes))
	return "in " + text.Count(len(workloads), "other workload") + ", " + Describe(sum)
}

// Describe puts a workload's counts in a clause.
func Describe(w v1alpha1.HarmedWorkload) string {
	var what []string
	if w.Unready > 0 {
		what = append(what, text.Count(int(w.Unready), "pod")+" stopped being Ready")
	}
	if w.NotStarted > 0 {
		what = append(what, text.Count(int(w.NotStarted), "new pod")+" did not start")
	}
	against := "with no pod elsewhere to compare"
	if w.Elsewhere > 0 {
		against = fmt.Sprintf("against %d of %d elsewhere", w.SufferingElsewhere, w.Elsewhere)
	}
	return strings.Join(what, " and ") + " after the update of " + text.FirstFew(slices.Values(w.Nodes), int(w.NodeCount)) + ", " + against
}
