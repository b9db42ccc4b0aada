package notice

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// rollbackPatience is how long a rollback may take before it is told unfinished.
	rollbackPatience = time.Minute
	// blockPatience is how long a rollout may be blocked before that is told, since the cause may pass.
	blockPatience = 5 * time.Minute
)

// Told is what has been told of one DaemonSet. A phase comes and goes, as with a pause or a new leader, so each field names the
// occasion of the latest notice of its kind, and only another occasion is news.
type Told struct {
	// Serial counts the notices, and so gives each its ID.
	Serial int64 `json:"serial,omitempty"`
	// Attempt is the revision being rolled out.
	Attempt  string `json:"attempt,omitempty"`
	Approval string `json:"approval,omitempty"`
	Block    string `json:"block,omitempty"`
	Halt     string `json:"halt,omitempty"`
	Rollback string `json:"rollback,omitempty"`
	Removals string `json:"removals,omitempty"`
	// RollbackTo is where the latest rollback went.
	RollbackTo string `json:"rollbackTo,omitempty"`
	// Guarded is set once the DaemonSet has been guarded, and Unguarded once it has been told that it is not.
	Guarded   bool `json:"guarded,omitempty"`
	Unguarded bool `json:"unguarded,omitempty"`
	// Action is the latest command that can cause a notice, whose ID is ActionID, until a notice has named it.
	ActionID string `json:"actionID,omitempty"`
	Action   Action `json:"action,omitzero"`
}

// Rollout is a DaemonSet, and the stored status of its policy.
type Rollout struct {
	DaemonSet *cluster.DaemonSet
	Status    *v1alpha1.DaemonSetPolicyStatus
	// Find returns a revision's template, or nil.
	Find func(hash string) *cluster.Template
	// Verified reports whether the history vouches for the user of an action. A status's own word is not enough.
	Verified func(actionID string) bool
}

// Observe queues the news in a stored status, and reports whether the outbox has changed. It must be given every status that the
// controller writes; one that it is given again has no news.
func (o *Outbox) Observe(r Rollout, now time.Time) (changed bool) {
	before := o.Told[r.DaemonSet.UID]
	reading, ok := o.read(r, now)
	if !ok {
		return false
	}
	if before.Block != "" && before.Block != reading.blockedAt() {
		changed = o.withdraw(reading)
	}
	if reading.reason != v1alpha1.ReasonRollingBack {
		changed = o.release(reading) || changed
	}
	for _, n := range reading.news {
		o.post(n)
	}
	return changed || reading.told != before
}

// Overlook takes a status as told, for what happened before there were receivers.
func (o *Outbox) Overlook(r Rollout) { o.read(r, time.Time{}) }

// reading is one status, held against what has been told.
type reading struct {
	Rollout

	told  Told
	epoch string
	now   time.Time
	news  []Notice

	commands text.DaemonSet
	reason   v1alpha1.Reason
	// failure is the target's, or nil.
	failure *v1alpha1.Failure
}

func (o *Outbox) read(in Rollout, now time.Time) (*reading, bool) {
	ds, status := in.DaemonSet, in.Status
	if status.DaemonSetUID != ds.UID {
		return nil, false
	}
	r := &reading{
		Rollout: in, told: o.Told[ds.UID], epoch: o.Epoch, now: now, commands: ds.Commands(),
		reason: policy.ReasonOf(status), failure: policy.FailureOf(&status.Memory, status.TargetRevision),
	}
	r.action()
	r.attempt()
	r.approval()
	r.block()
	r.rollback()
	r.halt()
	r.removals()
	o.setTold(ds.UID, r.told)
	return r, true
}

func (t *Told) nextID(epoch string, ds types.UID) string {
	t.Serial++
	return digest(epoch, string(ds), strconv.FormatInt(t.Serial, 10))
}

func imagesOf(template *cluster.Template) (images []string) {
	if template == nil {
		return nil
	}
	for _, container := range slices.Concat(template.Typed.Spec.Containers, template.Typed.Spec.InitContainers) {
		if !slices.Contains(images, container.Image) {
			images = append(images, container.Image)
		}
	}
	return shorten(images)
}

// tell adds a notice about a revision, in the status's own words. It names the pending command if that is one of causes.
func (r *reading) tell(kind Kind, revision, command string, causes ...v1alpha1.ActionKind) *Notice {
	n := Notice{ID: r.told.nextID(r.epoch, r.DaemonSet.UID), Kind: kind, Time: r.now, Facts: Facts{
		Namespace: r.DaemonSet.Namespace, Name: r.DaemonSet.Name, Revision: revision, StableRevision: r.Status.StableRevision,
		Wave: r.Status.Wave, Reason: string(r.reason), Message: r.message(), Command: command,
	}}
	if r.Find != nil {
		n.Images = imagesOf(r.Find(revision))
	}
	for _, cause := range causes {
		if r.told.Action.Action == string(cause) {
			n.Action, n.ActionID, r.told.Action = new(r.told.Action), r.told.ActionID, Action{}
			r.vouch(&n)
		}
	}
	r.news = append(r.news, n)
	return &r.news[len(r.news)-1]
}

func (r *reading) message() string { return text.Truncate(r.Status.Reason, maxMessage) }

// action remembers the latest command that can cause a notice, since the archive may take it from the status before that is due.
func (r *reading) action() {
	for _, a := range slices.Backward(r.Status.History.Actions) {
		if a.Action == v1alpha1.ActionPause || a.Action == v1alpha1.ActionResume || a.Action == v1alpha1.ActionEdit {
			continue
		}
		if a.ID != r.told.ActionID {
			r.told.ActionID, r.told.Action = a.ID, Action{Action: string(a.Action), User: a.User, Reason: a.Reason}
		}
		return
	}
}

// vouch has a notice say of its action's user what the history does.
func (r *reading) vouch(n *Notice) {
	if n.Action != nil && r.Verified != nil {
		n.Action.Verified = r.Verified(n.ActionID)
	}
}

func (r *reading) attempt() {
	status, attempt := r.Status, ""
	if status.Progress != nil && r.failure == nil {
		attempt = status.TargetRevision
	}
	ended := r.told.Attempt
	if attempt == ended {
		return
	}
	r.told.Attempt, r.told.Approval, r.told.Block = attempt, "", ""
	if ended != "" && ended == status.StableRevision {
		n := r.tell(Completed, ended, r.commands.Rollcall("status"), v1alpha1.ActionPromote)
		n.Reason, n.Wave, n.Message = "", "", fmt.Sprintf("revision %s has passed every wave, and is the stable one", ended)
		r.told.Rollback = ended
	}
	if attempt == "" {
		return
	}
	n := r.tell(Started, attempt, r.commands.Rollcall("status", "--watch"), v1alpha1.ActionRetry)
	n.Reason, n.Message = "", fmt.Sprintf("rolling out revision %s; the stable one is %s", attempt, status.StableRevision)
	if policy.Installing(&status.Memory, attempt) {
		n.Message = fmt.Sprintf("installing revision %s in batches", attempt)
	}
	r.told.Halt, r.told.Rollback, r.told.Action = "", "", Action{}
}

func (r *reading) approval() {
	status := r.Status
	if r.reason != v1alpha1.ReasonAwaitingApproval || r.told.Attempt == "" || status.Progress.Wave == nil || status.Progress.Wave.Approved {
		return
	}
	wave := status.Progress.Wave
	occasion := cmp.Or(wave.Key, wave.Name) + "/" + wave.Value
	if wave.SoakStart == nil && status.LastSlotTime != nil {
		// The wave is not done, so it is a node that waits.
		occasion += "/" + strconv.FormatInt(status.LastSlotTime.UnixMicro(), 10)
	}
	if r.told.Approval != occasion {
		r.told.Approval = occasion
		r.tell(AwaitingApproval, status.TargetRevision, r.commands.Rollcall("promote"), v1alpha1.ActionPromote)
	}
}

// blocking are the reasons for which a rollout may wait until someone repairs something.
var blocking = []v1alpha1.Reason{
	v1alpha1.ReasonEmptyWave, v1alpha1.ReasonUnproven, v1alpha1.ReasonSoakInterrupted, v1alpha1.ReasonTooManyDown, v1alpha1.ReasonCreationRefused,
	v1alpha1.ReasonGateUnknown, v1alpha1.ReasonInvalidPolicy, v1alpha1.ReasonDependencyCycle, v1alpha1.ReasonWebhookUnavailable,
}

// blockedAt names the wave in which a rollout is blocked; it is empty if it is not.
func (r *reading) blockedAt() string {
	if r.told.Attempt == "" || !slices.Contains(blocking, r.reason) {
		return ""
	}
	return r.told.Attempt + "/" + r.Status.Wave
}

func (r *reading) block() {
	if occasion := r.blockedAt(); occasion != "" && occasion != r.told.Block {
		r.told.Block = occasion
		r.tell(Blocked, r.Status.TargetRevision, r.commands.Rollcall("status")).HeldUntil = r.now.Add(blockPatience)
	}
}

// failed names the target, and its failure if it has one.
func (r *reading) failed() string {
	if r.failure == nil {
		return r.Status.TargetRevision
	}
	return r.Status.TargetRevision + "/" + strconv.FormatInt(r.failure.Time.Unix(), 10)
}

func (r *reading) rollback() {
	status := r.Status
	if status.Phase == v1alpha1.PhaseStable && r.failure == nil {
		// A node that comes back late with an abandoned revision is no rollback.
		r.told.Rollback = status.TargetRevision
	}
	underWay := r.reason == v1alpha1.ReasonRollingBack
	// `rollback --to` can go further back while the failure stays the same.
	further := r.told.Action.Action == string(v1alpha1.ActionRollback) && r.told.RollbackTo != status.StableRevision && r.failure != nil
	if (!underWay && status.Phase != v1alpha1.PhaseRolledBack) || (r.told.Rollback == r.failed() && !further) {
		return
	}
	// Without a failure, the template has been put back. That is no news if it only follows a rollback that has been told.
	followsRollback := r.failure == nil && strings.Contains(r.told.Rollback, "/")
	if r.told.Rollback, r.told.RollbackTo = r.failed(), status.StableRevision; followsRollback {
		return
	}
	revision, reason := status.TargetRevision, v1alpha1.ReasonTemplateReverted
	if r.failure != nil {
		reason = r.failure.Reason
	} else if last := len(status.AbandonedRevisions) - 1; last >= 0 {
		revision = status.AbandonedRevisions[last]
	}
	n := r.tell(RolledBack, revision, r.commands.Rollcall("status"), v1alpha1.ActionAbort, v1alpha1.ActionRollback)
	if n.Reason = string(reason); underWay {
		n.HeldUntil, n.Unfinished = r.now.Add(rollbackPatience), true
	}
}

// outcome words the end of a rollback; it is empty if the status is not that.
func (r *reading) outcome() string {
	switch {
	case r.Status.Phase == v1alpha1.PhaseRolledBack:
		return r.message()
	case r.Status.Phase == v1alpha1.PhaseStable && r.failure == nil:
		return fmt.Sprintf("returned to revision %s, which the template is again", r.Status.StableRevision)
	default:
		return ""
	}
}

func (r *reading) halt() {
	occasion := r.failed() + "/" + string(r.reason)
	if r.Status.Phase == v1alpha1.PhaseHalted && r.told.Halt != occasion {
		r.told.Halt = occasion
		r.tell(Halted, r.Status.TargetRevision, r.commands.Rollcall("explain"), v1alpha1.ActionAbort)
	}
}

func (r *reading) removals() {
	status := r.Status
	said := r.reason == v1alpha1.ReasonRemovalsHeld || r.reason == v1alpha1.ReasonNoMatchingNode
	if !said && status.Removals.Held == 0 {
		if r.reason != v1alpha1.ReasonAwaitingStock && status.Phase != v1alpha1.PhasePaused {
			r.told.Removals = ""
		}
		return
	}
	// A template that drops nodes is an occasion of its own. Nodes that have changed are one, however many more follow.
	occasion := "nodes"
	if status.Removals.ForTemplate || r.reason == v1alpha1.ReasonNoMatchingNode {
		occasion = status.TargetRevision
	}
	if r.told.Removals == occasion || (!said && r.told.Removals != "") {
		return
	}
	r.told.Removals = occasion
	if n := r.tell(RemovalsHeld, status.TargetRevision, r.commands.Rollcall("explain")); !said {
		n.Reason = string(v1alpha1.ReasonRemovalsHeld)
		n.Message = fmt.Sprintf("%s would pass removal.limit; if that is meant, run %s", text.Count(int(status.Removals.Held), "removal"), r.commands.Hint("promote", "--removals"))
	}
}
