package pace

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/wave"
	"rollcall.dev/rollcall/internal/text"
)

func (d *decision) waves() wave.Sequence {
	return wave.Sequence{Specs: d.rules.Waves, Nodes: d.nodes, Progress: d.next.Progress}
}

func (d *decision) waveFleet() wave.Fleet {
	return wave.Fleet{
		Chosen: d.stored.Chosen, TooManyDown: d.tooManyDown(), HoldsSlot: d.slots.Has, Excused: d.stored.ExcusedNodes.Has,
		ControllerNode: d.ds.ControllerNode, Ranking: d.harm.Ranking, Locked: d.locks.Locked,
	}
}

func (d *decision) waveBudget(w *wave.Wave) int {
	if w.OneByOne() {
		return 1
	}
	return w.Spec.Budget(d.nodes.SizeIn(w.ID, rollout.Member), d.budget())
}

// waveOutcome says what may follow the judging of a wave.
type waveOutcome uint8

const (
	// waveOpen lets more of its nodes be updated.
	waveOpen waveOutcome = iota
	// waveHeld lets none be.
	waveHeld
	// waveLeft is no longer in progress.
	waveLeft
)

// judgeWave starts the wave's soak, or passes the wave, when it is time.
func (d *decision) judgeWave(w *wave.Wave) (status.Report, waveOutcome) {
	now := d.ds.Now
	unavailable := d.nodes.Size(rollout.UnavailableAfterUpdate)
	if d.runsTargetWell(w) {
		unavailable -= d.toleratedDown()
	}
	unsettled := d.slots.Len() > 0 || d.indexStale || unavailable > 0
	tooManyUnavailable := d.nodes.SizeIn(w.ID, rollout.UnavailableAfterUpdate) > d.waves().ToleratedInSoak(w) && unavailable > 0
	switch {
	case w.Progress.SoakStart == nil:
	case (!unsettled && !d.runsTargetWell(w)) || (w.SoakEnd().After(now) && tooManyUnavailable):
		w.RestartSoak(nil)
	case !unsettled && !w.SoakEnd().After(now):
		d.waves().ConfirmSoak(w, d.maxFailedNodes(), now)
	}
	if w.Progress.SoakStart == nil {
		if unsettled || d.nodes.Through(w.ID, rollout.InLine|rollout.AwaitingFirstWave).First() != nil {
			return d.updating(w), waveOpen
		}
		if drain := awaitingDrain(d.waves().Undrained(w)); !drain.IsZero() {
			return drain, waveOpen
		}
		if !d.runsTargetWell(w) {
			return d.judgeEmptyWave(w)
		}
		w.Progress.SoakStart = &metav1.MicroTime{Time: now}
		// A check from before the last node was available says nothing about that node.
		if soaked := w.SoakedAt(now); !soaked.IsZero() {
			d.waveGates = d.judge(d.gates.Wave, soaked)
		}
	}

	end := w.SoakEnd()
	if end.After(now) {
		d.result.Work.WakeAt(end)
	}
	switch {
	case end.After(now) && d.nodes.SizeIn(w.ID, rollout.Updated) > 0:
		return status.Progressing(v1alpha1.ReasonSoaking, "wave %s soaks until %s on %s%s",
			w.Title, text.Clock(end), d.nodes.DescribeIn(w.ID, rollout.Updated), w.InterruptionNote()), waveOpen
	case end.After(now) || unsettled:
		return d.updating(w), waveOpen
	case d.waveGates.State != check.Pass && !w.Promoted:
		return cmp.Or(d.awaitingGate(w), status.Progressing(v1alpha1.ReasonSoaking, "checking the gates of wave %s", w.Title)), waveHeld
	case d.needsApproval(w):
		return status.Waiting(v1alpha1.ReasonAwaitingApproval, "wave %s is done on %s%s", w.Title, d.nodes.DescribeIn(w.ID, rollout.Updated),
			d.advice("run "+d.hint("promote")+" to go on")), waveHeld
	case d.harmHoldsPass(w):
		return d.harm.Report(), waveHeld
	}
	d.next.Progress.AdmitsNewNodes, d.next.Progress.Proven = true, true
	return d.leave(w)
}

// runsTargetWell reports whether a node of the wave is available with the target, counting those whose slot has just ended.
func (d *decision) runsTargetWell(w *wave.Wave) bool {
	return d.nodes.SizeIn(w.ID, rollout.UpdatedAvailable) > 0 || slices.Contains(d.completedWaves, w.ID)
}

// judgeEmptyWave deals with a wave that has no node left to try the target on, and none that runs it.
func (d *decision) judgeEmptyWave(w *wave.Wave) (status.Report, waveOutcome) {
	members, availableElsewhere := d.nodes.SizeIn(w.ID, rollout.Member), d.nodes.Size(rollout.UpdatedAvailable) > 0
	skippable := w.Spec.Optional || (members > 0 && availableElsewhere) || (w.Spec.Default && d.nodes.Size(rollout.Member) == 0)
	// A first install has no daemon to keep running while it waits for a node.
	if d.rollout.Installing() && (members == 0 || (w.Spec.Approval == v1alpha1.ApprovalAuto && d.nodes.Size(rollout.AwaitingFirstWave) > 0)) {
		skippable = true
	}
	// No revision becomes stable without having run somewhere.
	if last := d.waves().After(w.ID).Index == len(d.rules.Waves); last && !availableElsewhere && d.nodes.Size(rollout.AwaitingFirstWave) == 0 {
		skippable = false
	}
	switch {
	case skippable || w.Promoted || w.Progress.Approved:
		return d.leave(w)
	case !d.proven() && d.nodes.Size(rollout.TriedInVain) > 0 && d.nodes.Size(rollout.InLine) == 0:
		return d.awaitProof(w), waveOpen
	case members == 0 && w.Spec.Default:
		return status.Waiting(v1alpha1.ReasonEmptyWave, "no node can try the new revision, as none of %s is in working order", d.nodes.Describe(rollout.Member)), waveOpen
	case members == 0:
		return status.Waiting(v1alpha1.ReasonEmptyWave, "no available node matches wave %s%s", w.Title,
			d.advice("label one, fix the wave, or skip it with "+d.hint("promote"))), waveOpen
	default:
		return status.Waiting(v1alpha1.ReasonEmptyWave, "no node of wave %s can try the new revision, as none of %s is in working order%s",
			w.Title, d.nodes.DescribeIn(w.ID, rollout.Member), d.advice("repair one, or skip the wave with "+d.hint("promote"))), waveOpen
	}
}

func (d *decision) needsApproval(w *wave.Wave) bool {
	if w.Promoted || w.Progress.Approved || w.Spec.Approval == v1alpha1.ApprovalAuto {
		return false
	}
	// EachNode stands between nodes, so it asks nothing after the very last.
	return w.Spec.Approval == v1alpha1.ApprovalManual || d.nodes.Size(rollout.InLine|rollout.Undrained|rollout.AwaitingFirstWave) > 0
}

// leave moves on from a wave that has passed or is skipped. After the last, the target becomes stable.
func (d *decision) leave(w *wave.Wave) (status.Report, waveOutcome) {
	done := status.Progressing(v1alpha1.ReasonUpdating, "wave %s is done", w.Title)
	if next := d.waves().After(w.ID); next.Index < len(d.rules.Waves) {
		d.waves().Enter(next)
		return done, waveLeft
	}
	if d.nodes.Size(rollout.AwaitingFirstWave) > 0 {
		d.next.Progress.AdmitsNewNodes = true
		covering := status.Progressing(v1alpha1.ReasonUpdating, "covering %s, which only the new revision admits", d.nodes.Describe(rollout.AwaitingFirstWave))
		return cmp.Or(d.addedStop, covering), waveOpen
	}
	if !d.proven() {
		if d.ds.Fleet.Counts().Desired == 0 && d.removals.FirstWithPod() == nil {
			return d.empty(), waveLeft
		}
		return d.awaitProof(w), waveOpen
	}
	if d.result.Removals.Due = true; !d.result.Removals.Approved && !d.removals.AllowsCompletion(d.ds) {
		return done, waveOpen
	}
	d.complete()
	return done, waveLeft
}
