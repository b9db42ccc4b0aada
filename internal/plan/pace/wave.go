package pace

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/text"
)

// wave is the wave in progress, during one decision.
type wave struct {
	id    policy.WaveID
	title string
	spec  *policy.Wave
	// progress is in the next memory.
	progress *v1alpha1.WaveProgress
	// promoted waives soaks, approvals and gates that cannot be evaluated.
	promoted bool
	// gates is the result of the gates in gate.Set.Wave.
	gates gate.Result
}

// currentWave returns the wave in progress; nil if none has started, or the policy no longer has it.
func (d *decision) currentWave() *wave {
	waves, progress := d.rules.Waves, d.next.Progress
	id, ok := waves.At(progress)
	if !ok {
		return nil
	}
	if progress.Wave.Key == "" {
		// The status is from before waves had keys. Its rollout goes on where it was.
		progress.Wave.Key, progress.Proven = waves[id.Index].Key, d.availableSomewhere()
		d.passWavesBefore(id)
	}
	return &wave{id: id, title: waves.Title(id), spec: &waves[id.Index], progress: progress.Wave, promoted: progress.Promoted}
}

// soakEnd returns when the wave will have soaked; zero if its soak has not started.
func (w *wave) soakEnd() time.Time {
	switch {
	case w == nil || w.progress.SoakStart == nil:
		return time.Time{}
	case w.promoted:
		return w.progress.SoakStart.Time
	default:
		return w.progress.SoakStart.Add(w.spec.SoakOf(w.progress.First))
	}
}

// soakedAt returns when the soak of the wave, which may be nil, ended; zero if it has not.
func (w *wave) soakedAt(now time.Time) time.Time {
	if end := w.soakEnd(); !end.After(now) {
		return end
	}
	return time.Time{}
}

func (w *wave) oneByOne() bool { return w.spec.Approval == v1alpha1.ApprovalEachNode && !w.promoted }

func (d *decision) waveBudget(w *wave) int {
	switch {
	case w.oneByOne():
		return 1
	case w.spec.MaxUnavailable != nil:
		return cluster.Scale(*w.spec.MaxUnavailable, d.nodes.SizeIn(w.id, rollout.Member))
	default:
		return d.budget()
	}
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
func (d *decision) judgeWave(w *wave) (status.Report, waveOutcome) {
	now := d.ds.Now
	unavailable := d.nodes.Size(rollout.UnavailableAfterUpdate)
	if d.runsTargetWell(w) {
		unavailable -= d.toleratedDown()
	}
	unsettled := d.slots.Len() > 0 || d.indexStale || unavailable > 0
	tooManyUnavailable := d.nodes.SizeIn(w.id, rollout.UnavailableAfterUpdate) > d.toleratedInSoak(w) && unavailable > 0
	switch {
	case w.progress.SoakStart == nil:
	case (!unsettled && !d.runsTargetWell(w)) || (w.soakEnd().After(now) && tooManyUnavailable):
		w.restartSoak(nil)
	case !unsettled && !w.soakEnd().After(now):
		d.confirmSoak(w)
	}
	if w.progress.SoakStart == nil {
		if unsettled || d.nodes.Through(w.id, rollout.InLine).First() != nil {
			return d.updating(w), waveOpen
		}
		if drain := awaitingDrain(d.undrainedIn(w)); !drain.IsZero() {
			return drain, waveOpen
		}
		if !d.runsTargetWell(w) {
			return d.judgeEmptyWave(w)
		}
		w.progress.SoakStart = &metav1.MicroTime{Time: now}
		// A check from before the last node was available says nothing about that node.
		if soaked := w.soakedAt(now); !soaked.IsZero() {
			w.gates = d.judge(d.gates.Wave, soaked)
		}
	}

	end := w.soakEnd()
	if end.After(now) {
		d.result.Work.WakeAt(end)
	}
	switch {
	case end.After(now) && d.nodes.SizeIn(w.id, rollout.Updated) > 0:
		return status.Progressing(v1alpha1.ReasonSoaking, "wave %s soaks until %s on %s%s",
			w.title, text.Clock(end), d.nodes.DescribeIn(w.id, rollout.Updated), w.interruptionNote()), waveOpen
	case end.After(now) || unsettled:
		return d.updating(w), waveOpen
	case w.gates.State != check.Pass && !w.promoted:
		return cmp.Or(w.gateUnknown(), status.Progressing(v1alpha1.ReasonSoaking, "checking the gates of wave %s", w.title)), waveHeld
	case d.needsApproval(w):
		return status.Waiting(v1alpha1.ReasonAwaitingApproval, "wave %s is done on %s%s", w.title, d.nodes.DescribeIn(w.id, rollout.Updated),
			d.advice("run `rollcall promote` to go on")), waveHeld
	}
	d.next.Progress.AdmitsNewNodes, d.next.Progress.Proven = true, true
	return d.leave(w)
}

// runsTargetWell reports whether a node of the wave is available with the target, counting those whose slot has just ended.
func (d *decision) runsTargetWell(w *wave) bool {
	return d.nodes.SizeIn(w.id, rollout.UpdatedAvailable) > 0 || slices.Contains(d.completedWaves, w.id)
}

// judgeEmptyWave deals with a wave that has no node left to try the target on, and none that runs it.
func (d *decision) judgeEmptyWave(w *wave) (status.Report, waveOutcome) {
	members, availableElsewhere := d.nodes.SizeIn(w.id, rollout.Member), d.nodes.Size(rollout.UpdatedAvailable) > 0
	skippable := w.spec.Optional || (members > 0 && availableElsewhere) || (w.spec.Default && d.nodes.Size(rollout.Member) == 0)
	// No revision becomes stable without having run somewhere.
	if last := d.waveAfter(w.id).Index == len(d.rules.Waves); last && !availableElsewhere && d.nodes.Size(rollout.AwaitingFirstWave) == 0 {
		skippable = false
	}
	switch {
	case skippable || w.promoted || w.progress.Approved:
		return d.leave(w)
	case !d.proven() && d.nodes.Size(rollout.TriedInVain) > 0 && d.nodes.Size(rollout.InLine) == 0:
		return d.awaitProof(w), waveOpen
	case members == 0 && w.spec.Default:
		return status.Waiting(v1alpha1.ReasonEmptyWave, "no node can try the new revision, as none of %s is in working order", d.nodes.Describe(rollout.Member)), waveOpen
	case members == 0:
		return status.Waiting(v1alpha1.ReasonEmptyWave, "no available node matches wave %s%s", w.title,
			d.advice("label one, fix the wave, or skip it with `rollcall promote`")), waveOpen
	default:
		return status.Waiting(v1alpha1.ReasonEmptyWave, "no node of wave %s can try the new revision, as none of %s is in working order%s",
			w.title, d.nodes.DescribeIn(w.id, rollout.Member), d.advice("repair one, or skip the wave with `rollcall promote`")), waveOpen
	}
}

func (d *decision) needsApproval(w *wave) bool {
	if w.promoted || w.progress.Approved || w.spec.Approval == v1alpha1.ApprovalAuto {
		return false
	}
	// EachNode stands between nodes, so it asks nothing after the very last.
	return w.spec.Approval == v1alpha1.ApprovalManual || d.nodes.Size(rollout.InLine|rollout.Undrained|rollout.AwaitingFirstWave) > 0
}

// leave moves on from a wave that has passed or is skipped. After the last, the target becomes stable.
func (d *decision) leave(w *wave) (status.Report, waveOutcome) {
	done := status.Progressing(v1alpha1.ReasonUpdating, "wave %s is done", w.title)
	if next := d.waveAfter(w.id); next.Index < len(d.rules.Waves) {
		d.enter(next)
		return done, waveLeft
	}
	if d.nodes.Size(rollout.AwaitingFirstWave) > 0 {
		d.next.Progress.AdmitsNewNodes = true
		return status.Progressing(v1alpha1.ReasonUpdating, "covering %s, which only the new revision admits", d.nodes.Describe(rollout.AwaitingFirstWave)), waveOpen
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
