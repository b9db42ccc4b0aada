package dashboard

import (
	"slices"
	"sort"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/rollouts"
)

const (
	// shownRollouts is how many of the latest rollouts are listed, and deletionsPerRollout how many of the last deletions of each.
	shownRollouts       = 20
	deletionsPerRollout = 10
)

// pastRollouts is what `rollcall history` says of one DaemonSet.
type pastRollouts struct {
	Total int `json:"total"`
	// Latest has the newest first.
	Latest []pastRollout `json:"latest,omitempty"`
	// Earlier are the actions outside any recorded rollout.
	Earlier    []rollouts.Step `json:"earlier,omitempty"`
	RollbackTo []wayBack       `json:"rollbackTo,omitempty"`
	Notes      []string        `json:"notes,omitempty"`
	// Command lists them all in a terminal, if any can.
	Command string `json:"command,omitempty"`
}

type wayBack struct {
	rollouts.Revision

	Command string `json:"command"`
}

type pastRollout struct {
	Number        int64            `json:"number"`
	Revision      string           `json:"revision"`
	Images        []string         `json:"images"`
	DroppedImages int32            `json:"droppedImages,omitempty"`
	Kind          string           `json:"kind,omitempty"`
	Outcome       v1alpha1.Outcome `json:"outcome"`
	Stable        bool             `json:"stable,omitempty"`
	Started       time.Time        `json:"started"`
	Steps         []rollouts.Step  `json:"steps,omitempty"`
	// Deleted counts the pods that went during the rollout and its rollback. Tallies has all, and Deletions the last few.
	Deleted   int                 `json:"deleted"`
	Tallies   []ledger.CauseCount `json:"tallies,omitempty"`
	Deletions []deletion          `json:"deletions,omitempty"`
}

func (m *evaluation) newPastRollouts(d *detail) *pastRollouts {
	report := d.history()
	past := &pastRollouts{Total: len(report.Rollouts), Notes: report.Dropped.Notes(), Command: m.source.readingCommand(d.commands().Rollcall("history"))}
	for _, err := range report.Unreadable {
		past.Notes = append(past.Notes, err.Error())
	}
	if !report.Recorded {
		past.Notes = append(past.Notes, "rollouts are recorded only while a policy paces them")
	}
	for _, action := range report.Actions {
		past.Earlier = append(past.Earlier, action.Step())
	}
	for _, target := range report.RollbackTo {
		past.RollbackTo = append(past.RollbackTo, wayBack{target, m.source.Connection.Command(target.Command(d.commands()))})
	}
	deletions := deletionsByRollout(report.Rollouts, d.record().Deletions)
	for i, r := range slices.Backward(report.Rollouts) {
		if len(past.Latest) == shownRollouts {
			break
		}
		during := deletions[i]
		past.Latest = append(past.Latest, pastRollout{
			Number: r.Number, Revision: r.Revision, Images: r.Images, DroppedImages: r.DroppedImages, Kind: r.Kind(), Outcome: r.Outcome, Stable: r.Stable,
			Started: r.Started, Steps: r.Steps(),
			Deleted: len(during), Tallies: (&ledger.Log{Deletions: during}).Summary(), Deletions: latest(during[max(0, len(during)-deletionsPerRollout):]),
		})
	}
	return past
}

// deletionsByRollout gives each deletion to the rollout that was the latest at its time, if that was under way or being rolled back.
func deletionsByRollout(all []rollouts.Rollout, deletions []ledger.Entry) [][]ledger.Entry {
	during := make([][]ledger.Entry, len(all))
	for _, entry := range deletions {
		at := entry.Time.Truncate(time.Second)
		if i := sort.Search(len(all), func(i int) bool { return all[i].Started.After(at) }) - 1; i >= 0 && all[i].ActiveAt(at) {
			during[i] = append(during[i], entry)
		}
	}
	return during
}
