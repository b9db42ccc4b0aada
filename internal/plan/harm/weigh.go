package harm

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/workload"
)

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
func (s *survey) weigh(past pastTroubles) Evidence {
	if !s.collect() {
		return Evidence{wake: s.due.Wake, cost: s.cost}
	}
	past = s.recall(past)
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
	e.open, e.past, e.wake, e.cost = true, past, s.due.Wake, s.cost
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
