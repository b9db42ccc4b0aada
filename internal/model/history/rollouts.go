package history

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Decision is a change to a rollout's state.
type Decision struct {
	// Before is what was remembered, and After the status that is about to be stored.
	Before *v1alpha1.Memory
	After  *v1alpha1.DaemonSetPolicyStatus
	// UpdatedBefore is how many nodes ran the earlier target, as last stored.
	UpdatedBefore int32
	Rules         *policy.Effective
	// Revisions is nil for a command, which can end the latest rollout but begins none.
	Revisions *revision.History
	Now       time.Time
}

// Record returns a status's history with what a decision adds. Known is the whole history, this part included. What is
// recorded follows from the state, so a decision that is made again records nothing more.
func Record(recent v1alpha1.History, known *Archive, d Decision) v1alpha1.History {
	r := &recording{Decision: d, recent: recent, known: known}
	if latest := known.Latest(); latest != nil {
		r.latest = *latest
		if !r.refused() || !r.isTarget(latest.Revision) {
			r.edit(r.latest, r.follow)
		}
	}
	r.followReversion()
	if r.Revisions != nil && r.Rules.Paced() {
		r.begin()
	}
	if r.changed {
		r.recent = fitRecent(r.recent)
	}
	return Mirror(r.recent, &d.After.Memory)
}

// recording is the making of one history.
type recording struct {
	Decision

	recent  v1alpha1.History
	known   *Archive
	changed bool
	// latest has the number 0 if there is no rollout yet.
	latest v1alpha1.RolloutRecord
}

// stamp has the resolution with which a time is stored.
func stamp(at time.Time) metav1.Time { return metav1.NewTime(at.Truncate(time.Second)) }

// edit stores a rollout, if change reports that it has changed it.
func (r *recording) edit(record v1alpha1.RolloutRecord, change func(*v1alpha1.RolloutRecord) bool) {
	if !change(&record) {
		return
	}
	r.recent.Rollouts, r.changed = put(r.recent.Rollouts, record), true
	if record.Number >= r.latest.Number {
		r.latest = record
	}
}

// same reports whether two hashes name one revision.
func (r *recording) same(a, b string) bool {
	return a != "" && (a == b || (r.Revisions != nil && r.Revisions.Current.Is(a) && r.Revisions.Current.Is(b)))
}

func (r *recording) isTarget(hash string) bool { return r.same(hash, r.After.TargetRevision) }

func (r *recording) isStable(hash string) bool {
	return r.same(hash, r.After.StableRevision) && !r.After.StableNeverAvailable
}

func (r *recording) failureOf(hash string) *v1alpha1.Failure {
	return policy.FailureOf(&r.After.Memory, hash)
}

// refused reports whether the template has just become a revision that had failed before.
func (r *recording) refused() bool {
	return r.Before.TargetRevision != "" && !r.isTarget(r.Before.TargetRevision) && r.failureOf(r.After.TargetRevision) != nil
}

// begin records a rollout that has begun.
func (r *recording) begin() {
	after, target := r.After, r.After.TargetRevision
	underWay := r.latest.Outcome == v1alpha1.OutcomeInProgress
	// An install that is not staged has no progress.
	attempted := after.Progress != nil || policy.ReasonOf(after) == v1alpha1.ReasonInstalling
	if underWay || (!r.refused() && (!attempted || r.failureOf(target) != nil)) {
		return
	}
	record := r.newRecord(target)
	record.FirstInstall = after.StableRevision == "" || (after.StableNeverAvailable && r.same(after.StableRevision, target))
	if !record.FirstInstall {
		record.From = after.StableRevision
	}
	record.Partial = r.Before.Progress != nil && r.isTarget(r.Before.TargetRevision)
	r.edit(record, func(record *v1alpha1.RolloutRecord) bool {
		if r.follow(record); r.refused() {
			record.Message = "it had failed before, and was not tried again: " + record.Message
		}
		return true
	})
}

func (r *recording) newRecord(hash string) v1alpha1.RolloutRecord {
	return v1alpha1.RolloutRecord{
		Number: max(r.latest.Number, r.known.DroppedThrough) + 1, Revision: hash, Images: ImagesOf(r.Revisions.Find(hash)),
		Started: stamp(r.Now), Outcome: v1alpha1.OutcomeInProgress,
	}
}

// ImagesOf returns the images of a revision, which may be nil: those of its containers first, and each once.
func ImagesOf(r *revision.Revision) (images []string) {
	if r == nil {
		return nil
	}
	for _, container := range slices.Concat(r.Template.Typed.Spec.Containers, r.Template.Typed.Spec.InitContainers) {
		if !slices.Contains(images, container.Image) {
			images = append(images, container.Image)
		}
	}
	return images
}

// follow brings the latest rollout up to date, and reports whether that changed it.
func (r *recording) follow(record *v1alpha1.RolloutRecord) bool {
	was, underWay := record.Outcome, record.Outcome == v1alpha1.OutcomeInProgress
	failure, isTarget := r.failureOf(record.Revision), r.isTarget(record.Revision)
	switch after := r.After; {
	case was == v1alpha1.OutcomeSuperseded || !record.Returned.IsZero():
		return false
	case failure != nil && (underWay || was == v1alpha1.OutcomeCompleted) && !r.isStable(record.Revision):
		r.fail(record, failure)
	case failure != nil && isTarget && r.Rules.Paced() && r.Rules.HeldBack == policy.NothingHeld && was != v1alpha1.OutcomeCompleted:
		// An abort turns a halt into a rollback, and a rollback can halt.
		if outcome := r.outcomeOf(failure); outcome != was {
			record.Outcome, record.Ended = outcome, stamp(r.Now)
		}
	case (underWay || was == v1alpha1.OutcomeHalted) && !isTarget && r.isStable(after.TargetRevision) &&
		(r.same(record.From, after.TargetRevision) || after.Reversion != nil):
		end(record, v1alpha1.OutcomeRolledBack, cmp.Or(record.Reason, v1alpha1.ReasonTemplateReverted), cmp.Or(record.Message, templateReverted), r.Now)
	case !underWay:
	case !r.Rules.Paced() || r.Rules.HeldBack != policy.NothingHeld:
		end(record, v1alpha1.OutcomeSuperseded, v1alpha1.ReasonNoLongerPaced, "no policy paced it any more", r.Now)
	case !isTarget:
		end(record, v1alpha1.OutcomeSuperseded, v1alpha1.ReasonTemplateChanged, "revision "+after.TargetRevision+" took its place", r.Now)
	case after.Progress == nil && (r.isStable(record.Revision) || (r.Before.StableRevision != "" && after.StableRevision == "")):
		// A template that matches no node completes by leaving no stable revision.
		end(record, v1alpha1.OutcomeCompleted, "", "", r.Now)
		record.Completed = record.Ended
	}
	wavesChanged, returned := underWay && r.followWaves(record), r.followReturn(record)
	return record.Outcome != was || wavesChanged || returned
}

const templateReverted = "the template went back to a stable revision"

func end(record *v1alpha1.RolloutRecord, outcome v1alpha1.Outcome, reason v1alpha1.Reason, message string, now time.Time) {
	record.Outcome, record.Reason, record.Message, record.Ended = outcome, reason, message, stamp(now)
}

func (r *recording) fail(record *v1alpha1.RolloutRecord, failure *v1alpha1.Failure) {
	end(record, r.outcomeOf(failure), failure.Reason, failure.Message, r.Now)
	record.Gate, record.Nodes = failure.Gate, failure.Nodes
}

func (r *recording) outcomeOf(failure *v1alpha1.Failure) v1alpha1.Outcome {
	if r.Rules.Paced() && r.Rules.RollsBack(failure) && policy.ReasonOf(r.After) != v1alpha1.ReasonStableFailing {
		return v1alpha1.OutcomeRolledBack
	}
	return v1alpha1.OutcomeHalted
}

// followReturn records where a rollback goes and when it has arrived, and reports whether that changed the record.
func (r *recording) followReturn(record *v1alpha1.RolloutRecord) bool {
	after, to := r.After, record.RolledBackTo
	switch {
	case record.Outcome != v1alpha1.OutcomeRolledBack:
		record.RolledBackTo = ""
	case !record.Returned.IsZero():
	default:
		record.RolledBackTo = after.StableRevision
		reverted := r.isStable(after.TargetRevision) && !slices.Contains(after.AbandonedRevisions, record.Revision)
		if r.Revisions != nil && (after.Phase == v1alpha1.PhaseRolledBack || reverted) && !r.isStable(record.Revision) {
			record.Returned = stamp(r.Now)
			return true
		}
	}
	return record.RolledBackTo != to
}

// followReversion records that a revision which had become stable was left for an earlier one.
func (r *recording) followReversion() {
	reversion := r.After.Reversion
	if reversion == nil || reversion.From == "" {
		return
	}
	record, found := r.latest, r.latest.Revision == reversion.From
	for i := len(r.known.Rollouts) - 1; i >= 0 && !found; i-- {
		record, found = r.known.Rollouts[i], r.known.Rollouts[i].Revision == reversion.From
	}
	if !found {
		isNew := r.Before.Reversion == nil || slices.ContainsFunc(r.recent.Actions, func(a v1alpha1.Action) bool { return a.Action == v1alpha1.ActionRollback })
		if !isNew || r.Revisions == nil || r.isTarget(r.latest.Revision) {
			return
		}
		// It was rolled out before the history began.
		record = r.newRecord(reversion.From)
		record.Partial, record.Outcome = true, v1alpha1.OutcomeCompleted
	}
	r.edit(record, func(record *v1alpha1.RolloutRecord) bool {
		was := record.Outcome
		switch failure := r.failureOf(record.Revision); {
		case was != v1alpha1.OutcomeCompleted:
		case failure != nil:
			r.fail(record, failure)
		case r.isStable(r.After.TargetRevision):
			end(record, v1alpha1.OutcomeRolledBack, v1alpha1.ReasonTemplateReverted, templateReverted, r.Now)
		default:
			end(record, v1alpha1.OutcomeRolledBack, v1alpha1.ReasonAborted, "a user rolled it back", r.Now)
		}
		return r.followReturn(record) || record.Outcome != was
	})
}
