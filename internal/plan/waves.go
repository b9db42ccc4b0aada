package plan

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// waveStep is a step's work on the wave in progress.
type waveStep struct {
	*step

	id       policy.WaveID
	spec     *policy.Wave
	progress *v1alpha1.WaveProgress
	// promoted waives soaks, approvals and gates that cannot be evaluated.
	promoted bool
	metrics  Answer
}

func (w *waveStep) title() string { return w.rules.Rollout.Waves.Title(w.id) }

// advance takes the target through its waves.
func (s *step) advance() {
	if s.failOnNodes() {
		return
	}
	waves := s.rules.Rollout.Waves
	id, started := waves.At(s.next.Progress)
	w := &waveStep{step: s, id: id, progress: s.next.Progress.Wave, promoted: s.next.Progress.Promoted}
	if !started && w.progress != nil {
		s.next.Progress = nil
		s.report = progressing(v1alpha1.ReasonUpdating, "the policy no longer has wave %s; starting again", w.progress.Name)
		return
	}
	var soaked time.Time
	if started {
		w.spec = &waves[w.id.Index]
		if end, soaking := w.soakEnd(); soaking && !end.After(s.now) {
			soaked = end
		}
	}
	if w.metrics = s.consultMetrics(soaked); w.metrics.Result == Fail {
		s.fail(v1alpha1.Failure{
			Reason: v1alpha1.ReasonMetricOutOfRange, Gate: w.metrics.Gate, Message: w.metrics.Detail, Nodes: names(s.index.all(updated), maxFailureNodes),
		})
		return
	}

	hold := cmp.Or(s.invalid(), s.paused(), w.matchesNoNode())
	if hold.phase == "" && !started {
		hold = w.start()
	}
	switch {
	case hold.phase != "":
		w.standStill(hold)
	case !started || w.fill():
		s.report = progressing(v1alpha1.ReasonUpdating, "choosing the nodes of wave %s", s.next.Progress.Wave.Name)
	default:
		w.work()
	}
}

// start enters the first wave, or returns what the rollout waits for.
func (w *waveStep) start() report {
	if waitFor := w.rules.Rollout.WaitFor; len(waitFor) > 0 {
		answer := w.ask(Question{Topic: Dependencies, Revision: w.stance.target, WaitFor: waitFor}, time.Time{}, func(*Question) {})
		if answer.Result != Pass {
			return waiting(v1alpha1.ReasonAwaitingWorkload, "waitFor: %s", cmp.Or(answer.Detail, "checking the workloads"))
		}
	}
	w.enter(w.waveAfter(policy.WaveID{Index: -1}))
	return report{}
}

// waveAfter returns the wave that follows another; past the last, its index is the number of waves.
func (w *waveStep) waveAfter(id policy.WaveID) policy.WaveID {
	waves := w.rules.Rollout.Waves
	next := policy.WaveID{Index: len(waves)}
	if t := first(w.index.after(id, member)); t != nil {
		next = t.wave
	}
	// A wave that may not be skipped is entered though it has no member. A counted one has none until then.
	for i := id.Index + 1; i < next.Index; i++ {
		if waves[i].EachValueOf == "" && (!waves[i].Optional || id.Index < 0 || i == len(waves)-1) {
			return policy.WaveID{Index: i}
		}
	}
	return next
}

func (w *waveStep) enter(id policy.WaveID) {
	w.next.Progress.Wave = &v1alpha1.WaveProgress{Name: w.rules.Rollout.Waves[id.Index].Name, Value: id.Value}
}

func (w *waveStep) soakEnd() (end time.Time, soaking bool) {
	if w.progress.SoakStart == nil {
		return time.Time{}, false
	}
	if w.promoted {
		return w.progress.SoakStart.Time, true
	}
	return w.progress.SoakStart.Add(w.spec.Soak), true
}

// work passes the wave if it may, and otherwise updates as many of its nodes as it may.
func (w *waveStep) work() {
	w.heedBudget(w.waveBudget())
	var hold bool
	w.report, hold = w.judge()
	if left := w.next.Progress == nil || w.next.Progress.Wave != w.progress; left {
		return
	}
	waitsForSlot := first(w.index.through(w.id, inLine...)) != nil ||
		first(filter(w.slotHolders(), func(t *track) bool { return t.slot == slotStale || t.slot == slotUnused })) != nil
	if !hold && waitsForSlot {
		if stop := cmp.Or(w.outsideWindow(), w.awaitsNodeApproval(), w.metricsUnknown()); stop.phase != "" {
			w.report, hold = stop, true
		}
	}
	if hold {
		w.standStill(w.report)
		return
	}
	if w.metrics.Result != pending || w.promoted {
		w.report = cmp.Or(w.update(), w.report)
	}
}

// judge starts the wave's soak or passes the wave when it is time. It reports where the wave stands, and whether no
// node may be updated meanwhile.
func (w *waveStep) judge() (r report, hold bool) {
	unsettled := len(w.next.Slots) > 0 || w.voided || w.index.size(relapsed) > 0
	if (!unsettled && !w.hasProof()) || w.soakBroken() {
		w.progress.SoakStart = nil
	}
	if w.progress.SoakStart == nil {
		undrainedNodes, undrainedCount := w.undrained()
		switch {
		case unsettled || w.index.sizeIn(w.id, inLine...) > 0:
			return w.updating(w.title()), false
		case undrainedCount > 0:
			return w.awaitingDrain(undrainedNodes, undrainedCount), false
		case !w.hasProof():
			return w.judgeEmpty(), false
		}
		w.progress.SoakStart = &metav1.MicroTime{Time: w.now}
		// What was asked before the last node was available says nothing about that node.
		if end, _ := w.soakEnd(); !end.After(w.now) {
			w.metrics = w.consultMetrics(end)
		}
	}
	switch end, _ := w.soakEnd(); {
	case !w.reached(end) && w.index.sizeIn(w.id, updated) > 0:
		return progressing(v1alpha1.ReasonSoaking, "wave %s soaks until %s on %s", w.title(), Clock(end),
			w.updatedNodes()), false
	case unsettled || !w.reached(end):
		return w.updating(w.title()), false
	case w.metrics.Result != Pass && !w.promoted:
		return cmp.Or(w.metricsUnknown(), progressing(v1alpha1.ReasonSoaking, "checking the gates of wave %s", w.title())), true
	case w.needsApproval():
		return waiting(v1alpha1.ReasonAwaitingApproval, "wave %s is done on %s%s", w.title(), w.updatedNodes(),
			w.advice("run `rollcall promote` to go on")), true
	}
	w.next.Progress.AdmitsNewNodes = true
	return w.leave(), false
}

// soakBroken reports whether the wave's nodes are not running the target through its soak. Up to a tenth may be
// unavailable for a while, or a large wave would never pass.
func (w *waveStep) soakBroken() bool {
	end, soaking := w.soakEnd()
	return soaking && end.After(w.now) && 10*w.index.sizeIn(w.id, relapsed) > w.index.sizeIn(w.id, member)
}

func (w *waveStep) updatedNodes() string {
	return nameNodes(w.index.in(w.id, updated), w.index.sizeIn(w.id, updated))
}

// hasProof reports whether a node of the wave runs the target in good health, counting those whose slot was just freed.
func (w *waveStep) hasProof() bool {
	if w.index.sizeIn(w.id, proven) > 0 {
		return true
	}
	for _, slot := range w.memory.Slots {
		if t, ok := w.tracks[slot.Node]; ok && t.slot == slotDone && t.wave == w.id && t.sets.has(updated) {
			return true
		}
	}
	return false
}

// judgeEmpty deals with a wave that has no node left to try the target on, and none that runs it.
func (w *waveStep) judgeEmpty() report {
	members := w.index.sizeIn(w.id, member)
	provenElsewhere := w.index.size(proven) > 0
	last := w.waveAfter(w.id).Index == len(w.rules.Rollout.Waves)
	skippable := w.spec.Optional || (members > 0 && provenElsewhere)
	// No revision becomes stable without having run somewhere, unless a person says so.
	if last && !provenElsewhere && w.index.size(unadmitted) == 0 {
		skippable = false
	}
	switch {
	case skippable || w.promoted || w.progress.Approved:
		return w.leave()
	case members == 0:
		return waiting(v1alpha1.ReasonEmptyWave, "no available node matches wave %s%s", w.title(),
			w.advice("label one, fix the wave, or skip it with `rollcall promote`"))
	default:
		return waiting(v1alpha1.ReasonEmptyWave, "no node of wave %s can try the new revision, as none of %s is in working order%s",
			w.title(), nameNodes(w.index.in(w.id, member), members), w.advice("repair one, or skip the wave with `rollcall promote`"))
	}
}

func (w *waveStep) needsApproval() bool {
	if w.promoted || w.progress.Approved || w.spec.Approval == v1alpha1.ApprovalAuto {
		return false
	}
	// EachNode stands between nodes, so it asks nothing after the very last.
	return w.spec.Approval == v1alpha1.ApprovalManual || w.index.size(inLine...)+w.index.size(undrained, unadmitted) > 0
}

// leave moves on from a wave that has passed or is skipped. After the last, the target becomes stable.
func (w *waveStep) leave() report {
	next := w.waveAfter(w.id)
	switch {
	case next.Index < len(w.rules.Rollout.Waves):
		w.enter(next)
	case w.index.size(unadmitted) > 0:
		w.next.Progress.AdmitsNewNodes = true
		return progressing(v1alpha1.ReasonUpdating, "covering %s, which only the new revision admits",
			nameNodes(w.index.all(unadmitted), w.index.size(unadmitted)))
	case w.mayExclude():
		w.next.StableRevision, w.next.Progress = w.next.TargetRevision, nil
	}
	return progressing(v1alpha1.ReasonUpdating, "wave %s is done", w.title())
}

func (w *waveStep) metricsUnknown() report {
	if w.metrics.Result != Unknown || w.promoted {
		return report{}
	}
	return report{phase: v1alpha1.PhaseWaiting, reason: v1alpha1.ReasonGateUnknown, message: w.metrics.Detail, unknownGate: w.metrics.Gate}
}

// matchesNoNode holds back a target that would leave the DaemonSet without a pod, which is usually a typing mistake.
func (w *waveStep) matchesNoNode() report {
	example := first(w.index.all(populated, dropped))
	if w.promoted || w.fleet.Counts().Desired > 0 || example == nil || w.index.size(member) > 0 {
		return report{}
	}
	return waiting(v1alpha1.ReasonNoMatchingNode, "revision %s matches no node (on %s, %s)%s",
		w.stance.target.Hash, example.name(), example.entry.Verdict, w.advice("fix the template, or run `rollcall promote --full` to do without pods"))
}
