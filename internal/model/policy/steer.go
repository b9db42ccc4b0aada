package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/text"
)

// Command steers a rollout by changing the policy's status in place, and says what it did. An error means that the
// command does not apply now, and that nothing changed.
type Command func(policy *v1alpha1.DaemonSetPolicy, rules *Effective, now time.Time) (done string, err error)

// Commands writes the commands that are about a policy's DaemonSet.
func Commands(policy metav1.Object) text.DaemonSet {
	return text.DaemonSet{Namespace: policy.GetNamespace(), Name: DaemonSetName(policy)}
}

// revertInstead is the way back where rollcall has none.
func revertInstead(policy *v1alpha1.DaemonSetPolicy) string {
	return "revert the template; " + text.Inline(Commands(policy).Kubectl("rollout history")) + " lists the revisions"
}

const leftByRollback = "a user rolled it back"

// whyNotPaced says why there is no rollout to steer.
func whyNotPaced(rules *Effective) error {
	if rules.Unguarded {
		return ErrUnguarded
	}
	return errors.New("its policy has no spec.rollout, so rollcall does not pace it")
}

// Pause stops replacements from starting. Coverage and rollbacks go on.
func Pause(policy *v1alpha1.DaemonSetPolicy, rules *Effective, _ time.Time) (string, error) {
	if !rules.Paced() {
		return "", whyNotPaced(rules)
	}
	if policy.Status.Paused {
		return "already paused", nil
	}
	policy.Status.Paused = true
	return "paused", nil
}

// Resume ends a pause.
func Resume(policy *v1alpha1.DaemonSetPolicy, _ *Effective, _ time.Time) (string, error) {
	if !policy.Status.Paused {
		return "was not paused", nil
	}
	policy.Status.Paused = false
	return "resumed", nil
}

// Promote approves the wave in progress, or its next node, skips a wave that is empty, or lets an unproven target try one
// more node. It cuts no soak short.
func Promote(policy *v1alpha1.DaemonSetPolicy, rules *Effective, _ time.Time) (string, error) {
	if err := inProgress(policy, rules); err != nil {
		return "", err
	}
	status, waves := &policy.Status, rules.Rollout.Waves
	id, started := waves.At(status.Progress)
	if !started {
		return "", fmt.Errorf("no wave has started: %s", status.Reason)
	}
	done := fmt.Sprintf("wave %s of revision %s approved", waves.Title(id), status.TargetRevision)
	switch approval := waves[id.Index].Approval; {
	case ReasonOf(status) == v1alpha1.ReasonUnproven:
		status.Progress.ExtraNodes++
		return fmt.Sprintf("revision %s may try one more node", status.TargetRevision) + pausedNote(policy), nil
	case ReasonOf(status) == v1alpha1.ReasonEmptyWave:
		done = fmt.Sprintf("empty wave %s skipped", waves.Title(id))
	case approval == v1alpha1.ApprovalAuto:
		return "", fmt.Errorf("wave %s needs no approval (%s); to skip the remaining soaks, use --full", waves.Title(id), status.Reason)
	case approval == v1alpha1.ApprovalEachNode:
		done = fmt.Sprintf("next step of wave %s of revision %s approved", waves.Title(id), status.TargetRevision)
	}
	status.Progress.Wave.Approved = true
	return done + pausedNote(policy), nil
}

// PromoteFull waives the remaining soaks, approvals and empty waves, gates that cannot be evaluated, and the gate workloads.
// The order of the waves, the budget, windows, waitFor and other failing gates still apply, and the target must still become available.
func PromoteFull(policy *v1alpha1.DaemonSetPolicy, rules *Effective, _ time.Time) (string, error) {
	if err := inProgress(policy, rules); err != nil {
		return "", err
	}
	policy.Status.Progress.Promoted = true
	return fmt.Sprintf("revision %s promoted past all soaks and approvals", policy.Status.TargetRevision) + pausedNote(policy), nil
}

// PromoteRemovals allows as many removals as are held now, and no more.
func PromoteRemovals(policy *v1alpha1.DaemonSetPolicy, _ *Effective, _ time.Time) (string, error) {
	removals := &policy.Status.Removals
	held := removals.Held
	if held == 0 {
		return "", errors.New("no removals are held")
	}
	removals.Approved, removals.Held = removals.Approved+held, 0
	if progress := policy.Status.Progress; progress != nil && removals.ForTemplate {
		progress.RemovalsApproved, removals.Approved, removals.ForTemplate = true, removals.Approved-held, false
	}
	return fmt.Sprintf("removals approved: %d", held), nil
}

// Abort gives up the target and returns the nodes that got it to the stable revision.
func Abort(policy *v1alpha1.DaemonSetPolicy, rules *Effective, now time.Time) (string, error) {
	return abort(policy, rules, now, "a user aborted it")
}

func abort(policy *v1alpha1.DaemonSetPolicy, rules *Effective, now time.Time, message string) (string, error) {
	status := &policy.Status
	if failure := FailureOf(&status.Memory, status.TargetRevision); failure != nil && rules.Paced() {
		failure.Aborted = true
		if status.Phase == v1alpha1.PhaseRolledBack && !failure.FirstInstall {
			return fmt.Sprintf("revision %s was already rolled back to %s", status.TargetRevision, status.StableRevision), nil
		}
	} else {
		if err := inProgress(policy, rules); err != nil {
			return "", err
		}
		Fail(&status.Memory, v1alpha1.Failure{
			Revision: status.TargetRevision,
			Reason:   v1alpha1.ReasonAborted,
			Message:  message,
			Time:     metav1.NewMicroTime(now),
			Aborted:  true,
		})
	}
	if InstallFailed(&status.Memory, status.TargetRevision) {
		return fmt.Sprintf("the first install of revision %s aborted; its pods are removed", status.TargetRevision), nil
	}
	if !rules.Mode.CanRollBack() {
		return fmt.Sprintf("revision %s aborted; without the webhooks it only halts, so to go back, %s", status.TargetRevision, revertInstead(policy)), nil
	}
	return fmt.Sprintf("revision %s aborted; returning to %s", status.TargetRevision, status.StableRevision), nil
}

// Rollback returns to a former stable revision at once, and leaves the DaemonSet alone. With no hash, it gives up a target
// that has yet to become stable, and otherwise returns to the previous stable revision.
func Rollback(hash string) Command {
	return func(policy *v1alpha1.DaemonSetPolicy, rules *Effective, now time.Time) (string, error) {
		status := &policy.Status
		memory, settled := &status.Memory, isSettled(status)
		to := cmp.Or(hash, Previous(memory))
		switch {
		case !rules.Paced():
			return "", fmt.Errorf("%w; %s", whyNotPaced(rules), revertInstead(policy))
		case !rules.Mode.CanRollBack():
			return "", errors.New("without the webhooks, every new pod is of the DaemonSet's template; " + revertInstead(policy))
		case !Observed(status):
			return "", errUnobserved
		case settled && hash != "" && hash == status.StableRevision:
			return fmt.Sprintf("revision %s is the stable one already", hash), nil
		case settled && hash == "" && ReasonOf(status) == v1alpha1.ReasonRollingBack:
			return "already returning to " + status.StableRevision, nil
		case !settled && (hash == "" || hash == status.StableRevision):
			return abort(policy, rules, now, leftByRollback)
		case to == "":
			return "", errors.New("no earlier revision has been stable under its policy; to take one through the waves, " + revertInstead(policy))
		case !slices.Contains(memory.FormerRevisions, to):
			return "", fmt.Errorf("revision %s is not one that has been stable and is still kept (%s); to take any through the waves, %s",
				to, cmp.Or(strings.Join(memory.FormerRevisions, ", "), "there are none"), revertInstead(policy))
		}
		Revert(memory, to, now)
		memory.Progress = nil
		if failure := FailureOf(memory, status.TargetRevision); failure != nil {
			failure.Aborted = true
		} else {
			Fail(memory, v1alpha1.Failure{
				Revision: status.TargetRevision, Reason: v1alpha1.ReasonAborted, Message: leftByRollback, Time: metav1.NewMicroTime(now), Aborted: true,
			})
		}
		// Whoever asks next, such as `rollcall status --wait`, must not find the phase still Stable.
		status.Phase, status.Reason = v1alpha1.PhaseProgressing, "about to roll back to "+to
		SetConditions(status, v1alpha1.ReasonRollingBack, now)
		return fmt.Sprintf("returning to revision %s; the DaemonSet's template stays %s, so put that right at its source too", to, status.TargetRevision), nil
	}
}

// RollbackTargets returns the revisions to which Rollback would return, the latest first.
func RollbackTargets(policy *v1alpha1.DaemonSetPolicy, rules *Effective) []string {
	status := &policy.Status
	switch {
	case !rules.Paced() || !rules.Mode.CanRollBack():
		return nil
	case status.StableRevision != "" && status.Phase != v1alpha1.PhaseRolledBack && !isSettled(status):
		return append([]string{status.StableRevision}, status.FormerRevisions...)
	default:
		return status.FormerRevisions
	}
}

// isSettled reports whether the target is neither being rolled out nor has failed.
func isSettled(status *v1alpha1.DaemonSetPolicyStatus) bool {
	return status.Progress == nil && FailureOf(&status.Memory, status.TargetRevision) == nil
}

// Retry forgets that the target failed, so that it starts again at the first wave.
func Retry(policy *v1alpha1.DaemonSetPolicy, _ *Effective, now time.Time) (string, error) {
	status := &policy.Status
	if FailureOf(&status.Memory, status.TargetRevision) == nil {
		return "", fmt.Errorf("its template has not failed, so there is nothing to retry (%s)", status.Reason)
	}
	status.FailedRevisions = slices.DeleteFunc(status.FailedRevisions, func(f v1alpha1.Failure) bool {
		return f.Revision == status.TargetRevision
	})
	status.Progress = nil
	// Whoever asks next, such as `rollcall status --wait`, must not take the old failure for the result of this try.
	status.Phase, status.Reason = v1alpha1.PhaseProgressing, "about to try revision "+status.TargetRevision+" again"
	SetConditions(status, v1alpha1.ReasonRetrying, now)
	return fmt.Sprintf("revision %s will be tried again from the first wave", status.TargetRevision) + pausedNote(policy), nil
}

func inProgress(policy *v1alpha1.DaemonSetPolicy, rules *Effective) error {
	switch status := &policy.Status; {
	case status.Progress == nil && status.Removals.Held > 0:
		return errors.New("no rollout is in progress; to allow the held removals, use " + Commands(policy).Hint("promote", "--removals"))
	case !rules.Paced():
		return whyNotPaced(rules)
	case !Observed(status):
		return errUnobserved
	case FailureOf(&status.Memory, status.TargetRevision) != nil:
		return fmt.Errorf("revision %s has failed; use %s, or change the template", status.TargetRevision, Commands(policy).Hint("retry"))
	case status.Progress == nil && Previous(&status.Memory) != "":
		return errors.New("no rollout is in progress; to return to the previous stable revision, use " + Commands(policy).Hint("rollback"))
	case status.Progress == nil:
		return errors.New("no rollout is in progress")
	}
	return nil
}

func pausedNote(policy *v1alpha1.DaemonSetPolicy) string {
	if policy.Status.Paused {
		return "; the rollout stays paused until " + Commands(policy).Hint("resume")
	}
	return ""
}
