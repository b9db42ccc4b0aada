package harm

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan/helper"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/text"
)

// A release may keep only new pods from starting, and the scheduler may send none to the canary. So this file puts trial pods there. If
// one gets no sandbox, the same pod goes to nodes without the release, as a control. Pods that show something stay until that no longer
// matters, so a new process finds the evidence as it was.

const (
	// maxTrials is how many nodes of the first wave get trial pods, and maxControls how many get a control for one that is stuck.
	maxTrials, maxControls = 3, 3
	// A node gets so many trial pods in its soak, as harm may begin late, but no more than one in trialInterval.
	trialsInSoak  = 6
	trialInterval = 20 * time.Second
	trialLifetime = time.Hour
)

// trials is what a Tracker keeps of the trial pods.
type trials struct {
	// hash is that of the target.
	hash string
	// next has the nodes that get trial pods, each with when its next is due.
	next map[string]time.Time
	// controls has the nodes that get a control, each with when that was decided.
	controls map[string]time.Time
	// candidate is the node that will be the second, once its control has shown that pods start there before the update.
	candidate string
	wanted    []helper.Want
}

// outcome is what a trial or a control pod shows.
type outcome uint8

const (
	open outcome = iota
	started
	stuck
	// void shows nothing: the pod was refused, its kubelet rejected it or does not answer, or it was evicted.
	void
)

// Wanted returns the pods that the latest Watch needs.
func (t *Tracker) Wanted(ds *view.DaemonSet) []helper.Want {
	if !t.judges(ds) || ds.Rollout.State != view.Advancing {
		t.trials = trials{}
	}
	return t.trials.wanted
}

func (w *Watch) want(purpose cluster.Purpose, node string) {
	t := &w.tracker.trials
	t.wanted = append(t.wanted, helper.Want{Key: helper.Key{Purpose: purpose, Node: node}, Lifetime: trialLifetime})
}

// reached reports whether a time has come, and otherwise has a decision made then.
func (w *Watch) reached(at time.Time) bool {
	if at.After(w.ds.Now) && (w.wake.IsZero() || at.Before(w.wake)) {
		w.wake = at
	}
	return !at.After(w.ds.Now)
}

// outcome also returns the pod, if there is one.
func (w *Watch) outcome(purpose cluster.Purpose, node string) (outcome, *cluster.Helper) {
	key, pods := helper.Key{Purpose: purpose, Node: node}, w.tracker.helpers
	switch pod := pods.Get(w.ds, key); {
	case pod == nil && pods.Refusal(w.ds, key) == "":
		return open, nil
	case pod != nil && pod.Stage >= cluster.Sandboxed:
		return started, pod
	case pod == nil || pod.Ended != "":
		return void, pod
	case !w.reached(pod.Created.Add(usualStart)):
		return open, pod
	case pod.Stage == cluster.Accepted:
		return stuck, pod
	case w.reached(pod.Created.Add(Grace)):
		return void, pod
	default:
		return open, pod
	}
}

// takesPods reports whether a new pod should start on a node.
func (w *Watch) takesPods(name string) bool {
	e := w.ds.Fleet.Entry(name)
	return e != nil && e.Node != nil && !e.Node.Leaving && !e.Node.NeedsDaemons() && e.Verdict.Outcome == placement.Run
}

// runsTarget reports whether a node takes pods, beside an available daemon of the target.
func (w *Watch) runsTarget(name string) bool {
	return !w.tracker.updates[name].ready.IsZero() && w.takesPods(name) && w.ds.Fleet.Entry(name).HasHealthyPod()
}

func (w *Watch) lacksTarget(name string) bool {
	_, updated := w.tracker.updates[name]
	return !updated && w.takesPods(name)
}

// try tends the trial pods, and adds what they show to the evidence.
func (w *Watch) try(progress *v1alpha1.Progress) {
	t := &w.tracker.trials
	if w.ds.Rollout.State != view.Advancing {
		return
	}
	if hash := w.ds.Rollout.Target.Hash; t.hash != hash {
		*t = trials{hash: hash, next: map[string]time.Time{}, controls: map[string]time.Time{}}
	}
	w.chooseTrials(progress)
	for _, node := range slices.Sorted(maps.Keys(t.next)) {
		w.tryOn(node, progress)
	}
	if len(w.stuck) == 0 {
		clear(t.controls)
		t.candidate = ""
		return
	}
	w.addTrials(w.control())
}

func (w *Watch) chooseTrials(progress *v1alpha1.Progress) {
	t := &w.tracker.trials
	maps.DeleteFunc(t.next, func(node string, _ time.Time) bool { return !w.runsTarget(node) })
	add := func(node string) {
		if _, chosen := t.next[node]; !chosen && w.runsTarget(node) {
			t.next[node] = time.Time{}
		}
	}
	for _, node := range append(w.tracker.helpers.Nodes(w.ds, cluster.Trial), w.next.SecondNode) {
		add(node)
	}
	if !progress.AdmitsNewNodes && len(t.next) < maxTrials {
		for _, node := range slices.Sorted(maps.Keys(w.tracker.updates)) {
			if len(t.next) < maxTrials {
				add(node)
			}
		}
	}
}

// tryOn follows a node's trial pod, or asks for the next.
func (w *Watch) tryOn(node string, progress *v1alpha1.Progress) {
	t, now := &w.tracker.trials, w.ds.Now
	soak, from := w.ds.Rules.Rollout.Waves[0].FirstSoak, w.tracker.updates[node].ready.Add(w.ds.MinReady)
	if wave := progress.Wave; wave != nil && wave.First {
		from = latest(from, timeOf(wave.SoakStart))
	}
	interval, goesOn := max((soak/trialsInSoak).Truncate(time.Second), trialInterval), !progress.AdmitsNewNodes && now.Before(from.Add(soak))
	if node == w.next.SecondNode {
		interval, goesOn = trialInterval, true
	}
	switch result, pod := w.outcome(cluster.Trial, node); {
	case result == started || result == void:
		t.next[node] = now.Add(interval)
		w.reached(t.next[node])
	case pod != nil && pod.Created.Before(timeOf(w.next.DismissedUntil)):
	case pod != nil:
		if w.want(cluster.Trial, node); result == stuck {
			w.stuck = append(w.stuck, pod)
		}
	case slices.Contains(w.tracker.helpers.Nodes(w.ds, cluster.Trial), node) || (goesOn && w.reached(t.next[node])) || t.next[node].Equal(underWay):
		// The first is a pod that has expired while it was stuck, as in a long pause.
		t.next[node] = underWay
		w.want(cluster.Trial, node)
	}
}

// underWay stands for the time of a trial pod that is wanted until it has shown something, even past the soak.
var underWay = time.Unix(1, 0)

// comparison is what the controls show.
type comparison struct {
	// started and stuck count those that are younger than the first trial pod that is stuck, and open is set while one is undecided.
	started, stuck int
	open           bool
	// before has the updated nodes on which one started before the update.
	before []string
	// confirmed is set if one has started that is no older than any trial pod that is stuck, or if no node is left for one.
	confirmed bool
}

// control tends the controls of the trial pods that are stuck.
func (w *Watch) control() (c comparison) {
	t, byAge := &w.tracker.trials, func(a, b *cluster.Helper) int { return a.Created.Compare(b.Created) }
	first, last := slices.MinFunc(w.stuck, byAge), slices.MaxFunc(w.stuck, byAge)
	for _, node := range w.tracker.helpers.Nodes(w.ds, cluster.Control) {
		if _, known := t.controls[node]; !known {
			t.controls[node] = time.Time{}
		}
	}
	recent, pending := 0, false
	for _, node := range slices.Sorted(maps.Keys(t.controls)) {
		result, pod := w.outcome(cluster.Control, node)
		asked, lacks := t.controls[node], w.lacksTarget(node)
		if pod != nil {
			asked = pod.Created
		}
		if (!lacks && result != started) || asked.Before(first.Created) {
			delete(t.controls, node)
			continue
		}
		w.want(cluster.Control, node)
		isRecent := lacks && !asked.Before(last.Created)
		if isRecent {
			recent, pending = recent+1, pending || result == open
		}
		switch result {
		case started:
			if c.started, c.confirmed = c.started+1, c.confirmed || isRecent; !lacks {
				c.before = append(c.before, node)
			}
		case stuck:
			c.stuck++
		case open:
			c.open = true
		case void:
		}
	}
	if c.confirmed || pending || recent >= maxControls {
		return c
	}
	if node := w.nodeLike(last.Node); node != "" {
		w.addControl(node)
		c.open = true
	} else {
		c.confirmed = recent == 0
	}
	return c
}

func (w *Watch) addControl(node string) {
	w.tracker.trials.controls[node] = w.ds.Now
	w.want(cluster.Control, node)
}

// nodeLike returns a node for a control, in another's zone if possible, since addresses run out by subnet. It visits every node.
func (w *Watch) nodeLike(name string) (best string) {
	if len(w.tracker.updates) >= w.ds.Fleet.Counts().Desired {
		return ""
	}
	zone, bestInZone := w.zoneOf(name), false
	for e := range w.ds.Fleet.Entries() {
		if _, has := w.tracker.trials.controls[e.Name]; has || !w.lacksTarget(e.Name) {
			continue
		}
		// The last by name is the least likely to be updated meanwhile.
		if inZone := w.zoneOf(e.Name) == zone; best == "" || (inZone && !bestInZone) || (inZone == bestInZone && e.Name > best) {
			best, bestInZone = e.Name, inZone
		}
	}
	return best
}

func (w *Watch) zoneOf(node string) string {
	return w.ds.Fleet.Entry(node).Node.Labels.Get(corev1.LabelTopologyZone)
}

// addTrials weighs the trial pods that are stuck. Two nodes may each be out of addresses by themselves, so of two, one must have started
// the same pod just before its update.
func (w *Watch) addTrials(c comparison) {
	if c.started == 0 || c.started < c.stuck {
		return
	}
	var nodes []string
	lasting, changed := 0, false
	for _, pod := range w.stuck {
		if nodes = append(nodes, pod.Node); w.reached(pod.Created.Add(Grace)) {
			lasting, changed = lasting+1, changed || slices.Contains(c.before, pod.Node)
		}
	}
	verdict := Suspected
	if c.confirmed && (lasting >= maxTrials || (lasting >= 2 && changed)) {
		verdict = Clear
	}
	summary := "a trial pod got no sandbox, as with no IP address, after the update of " + text.FirstFew(slices.Values(nodes), len(nodes)) +
		", but did on " + text.Count(c.started, "node") + " without the release"
	if w.Verdict != None {
		summary = w.Summary + "; " + summary
	}
	// The sets are those of the latest weighing, which may be used again.
	w.zones = w.zones.Clone()
	for _, node := range nodes {
		w.zones.Insert(w.zoneOf(node))
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.Nodes, nodes))))
	w.Verdict, w.Summary, w.Nodes, w.lasts = max(w.Verdict, verdict), summary, all[:min(len(all), maxNodes)], w.lasts || lasting > 0
	w.byTrial = true
}

// secondNode chooses the node on which the harm may recur. If trial pods show that, a control must first start there, and until then it
// returns none.
func (w *Watch) secondNode(inLine iter.Seq[string]) string {
	if !w.byTrial {
		return w.Best(inLine)
	}
	t := &w.tracker.trials
	if _, tried := t.controls[t.candidate]; tried && w.lacksTarget(t.candidate) {
		switch result, _ := w.outcome(cluster.Control, t.candidate); {
		case result == open:
			return ""
		case result == started && slices.Contains(slices.Collect(inLine), t.candidate):
			return t.candidate
		}
	}
	t.candidate = w.Best(func(yield func(string) bool) {
		for node := range inLine {
			_, tried := t.controls[node]
			if result, _ := w.outcome(cluster.Control, node); w.lacksTarget(node) && (result == started || result == open) && (tried || len(t.controls) < 2*maxControls) && !yield(node) {
				return
			}
		}
	})
	if result, _ := w.outcome(cluster.Control, t.candidate); result == started || t.candidate == "" {
		return cmp.Or(t.candidate, w.Best(inLine))
	}
	if _, tried := t.controls[t.candidate]; !tried {
		w.addControl(t.candidate)
	}
	return ""
}
