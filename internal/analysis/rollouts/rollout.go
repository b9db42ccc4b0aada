package rollouts

import (
	"cmp"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/history"
)

// Rollout is one attempt to roll out a revision. v1alpha1.RolloutRecord says what its fields of the same names mean.
type Rollout struct {
	Namespace     string   `json:"namespace"`
	Name          string   `json:"name"`
	Number        int64    `json:"number"`
	Revision      string   `json:"revision"`
	From          string   `json:"from,omitempty"`
	Images        []string `json:"images"`
	DroppedImages int32    `json:"droppedImages,omitempty"`
	FirstInstall  bool     `json:"firstInstall,omitempty"`
	// ConfigOnly is set if the template stayed the same, and only its ConfigMaps changed.
	ConfigOnly bool      `json:"configOnly,omitempty"`
	Partial    bool      `json:"partial,omitempty"`
	Started    time.Time `json:"started"`
	// Ended is nil while it is in progress.
	Ended     *time.Time       `json:"ended"`
	Completed time.Time        `json:"completed,omitzero"`
	Outcome   v1alpha1.Outcome `json:"outcome"`
	// Code says for programs why it ended early, and Reason for people.
	Code         v1alpha1.Reason       `json:"code,omitempty"`
	Reason       string                `json:"reason"`
	Gate         string                `json:"gate,omitempty"`
	Nodes        []string              `json:"nodes,omitempty"`
	RolledBackTo string                `json:"rolledBackTo,omitempty"`
	Returned     time.Time             `json:"returned,omitzero"`
	Waves        []v1alpha1.WaveRecord `json:"waves"`
	DroppedWaves int32                 `json:"droppedWaves,omitempty"`
	Actions      []Action              `json:"actions"`
	// Stable is set if its revision is the stable one now, and CanRollBackTo if `rollback --to` can return to that.
	Stable        bool `json:"stable"`
	CanRollBackTo bool `json:"canRollBackTo"`
}

// Action is who steered a rollout, and why.
type Action struct {
	Time     time.Time           `json:"time"`
	Action   v1alpha1.ActionKind `json:"action"`
	User     string              `json:"user"`
	Verified bool                `json:"verified"`
	Reason   string              `json:"reason"`
	Detail   string              `json:"detail,omitempty"`
}

// Who names the user for people.
func (a Action) Who() string {
	switch {
	case a.User == "":
		return "an unknown user"
	case !a.Verified:
		return a.User + " (unverified)"
	default:
		return a.User
	}
}

// Kind says for people what sets a rollout apart from a change of the template; empty if nothing does.
func (r *Rollout) Kind() string {
	switch {
	case r.FirstInstall:
		return "first install"
	case r.ConfigOnly:
		return "only ConfigMaps changed"
	case r.Partial:
		return "began before the history did"
	default:
		return ""
	}
}

// ActiveAt reports whether the rollout, or its rollback, was under way at a time. One that has not been seen to return may still be.
func (r *Rollout) ActiveAt(at time.Time) bool {
	switch {
	case at.Before(r.Started):
		return false
	case r.Ended == nil:
		return true
	case !r.Completed.IsZero() && at.After(r.Completed) && at.Before(*r.Ended):
		return false
	case r.Outcome == v1alpha1.OutcomeRolledBack:
		return r.Returned.IsZero() || !at.After(r.Returned)
	default:
		return !at.After(*r.Ended)
	}
}

// lastChange is for a rollout that has ended.
func (r *Rollout) lastChange() time.Time {
	times := []time.Time{*r.Ended, r.Returned}
	for _, action := range r.Actions {
		times = append(times, action.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// list fills in the rollouts, and gives each its actions.
func (report *Report) list(all *history.Archive) {
	for i := range all.Rollouts {
		report.Rollouts = append(report.Rollouts, report.newRollout(&all.Rollouts[i]))
	}
	for _, stored := range all.Actions {
		action := Action{Time: stored.Time.UTC(), Action: stored.Action, User: stored.User, Verified: stored.Verified, Reason: stored.Reason, Detail: stored.Detail}
		i := slices.IndexFunc(report.Rollouts, func(r Rollout) bool {
			// A rollout that began before the history did may have been recorded only after an action on it.
			return r.Number == stored.Rollout || (stored.Rollout == 0 && r.Partial && r.Revision == stored.Revision)
		})
		if i < 0 {
			report.Actions = append(report.Actions, action)
		} else {
			report.Rollouts[i].Actions = append(report.Rollouts[i].Actions, action)
		}
	}
}

func (report *Report) newRollout(record *v1alpha1.RolloutRecord) Rollout {
	r := Rollout{
		Namespace: report.Namespace, Name: report.Name, Number: record.Number, Revision: record.Revision, From: record.From,
		Images: append([]string{}, record.Images...), DroppedImages: record.DroppedImages, FirstInstall: record.FirstInstall, Partial: record.Partial,
		ConfigOnly: record.From != "" && cluster.TemplateHash(record.From) == cluster.TemplateHash(record.Revision),
		Started:    record.Started.UTC(), Completed: record.Completed.UTC(), Returned: record.Returned.UTC(),
		Outcome: record.Outcome, Code: record.Reason, Gate: record.Gate, Nodes: record.Nodes, RolledBackTo: record.RolledBackTo,
		Waves: append([]v1alpha1.WaveRecord{}, record.Waves...), DroppedWaves: record.DroppedWaves, Actions: []Action{},
	}
	if !record.Ended.IsZero() {
		r.Ended = new(record.Ended.UTC())
	}
	if record.Reason != "" {
		r.Reason = string(record.Reason) + ": " + cmp.Or(record.Message, "nothing more is known")
	}
	return r
}
