package rollouts

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/text"
)

// StepKind says what a Step is about.
type StepKind string

// The values of StepKind.
const (
	StepWave    StepKind = "wave"
	StepAction  StepKind = "action"
	StepOutcome StepKind = "outcome"
)

// Step is one line of a rollout's account.
type Step struct {
	Time time.Time `json:"time"`
	Kind StepKind  `json:"kind"`
	// Title is a few words, and Text the rest. Either may hold what users wrote.
	Title string `json:"title"`
	Text  string `json:"text,omitempty"`
}

// Step words an action.
func (a Action) Step() Step {
	step := Step{Time: a.Time, Kind: StepAction, Title: string(a.Action) + " by " + a.Who(), Text: a.Detail}
	if a.Reason != "" {
		// The first clause tells one use of a command from another. The rest was advice for the moment.
		step.Text = strconv.Quote(a.Reason)
		if done, _, _ := strings.Cut(a.Detail, ";"); strings.Contains(done, " ") {
			step.Text += " (" + done + ")"
		}
	}
	return step
}

// Steps tells a rollout's waves, actions and outcome in the order in which they came.
func (r *Rollout) Steps() (steps []Step) {
	for i, wave := range r.Waves {
		if i == 1 && r.DroppedWaves > 0 {
			steps = append(steps, Step{Time: r.Waves[0].Ended.UTC(), Kind: StepWave, Title: text.Count(int(r.DroppedWaves), "more wave"), Text: "dropped, to keep the history small"})
		}
		steps = append(steps, Step{Time: wave.Started.UTC(), Kind: StepWave, Title: "wave " + wave.Name, Text: describeWave(wave)})
	}
	outcome := func(at time.Time, title, more string) {
		if !at.IsZero() {
			steps = append(steps, Step{Time: at, Kind: StepOutcome, Title: title, Text: more})
		}
	}
	outcome(r.Completed, "became stable", "")
	if r.Ended != nil && r.Outcome != v1alpha1.OutcomeCompleted {
		outcome(*r.Ended, r.ending(), r.Reason+r.failedNodes())
	}
	outcome(r.Returned, "rollback finished", "")
	// The times have whole seconds, and an action comes before what it causes.
	next := 0
	for _, action := range r.Actions {
		for next < len(steps) && (steps[next].Time.Before(action.Time) || (next == 0 && len(r.Waves) > 0)) {
			next++
		}
		steps, next = slices.Insert(steps, next, action.Step()), next+1
	}
	return steps
}

func describeWave(wave v1alpha1.WaveRecord) string {
	if wave.Ended.IsZero() {
		return "in progress"
	}
	verb := "stopped"
	if wave.Passed {
		verb = "passed"
	}
	return fmt.Sprintf("%s after %s, with %s updated", verb, text.Duration(wave.Ended.Sub(wave.Started.Time)), text.Count(int(wave.Updated), "node"))
}

func (r *Rollout) ending() string {
	switch {
	case r.Outcome == v1alpha1.OutcomeHalted:
		return "halted"
	case r.Outcome == v1alpha1.OutcomeSuperseded:
		return "superseded"
	case r.Outcome != v1alpha1.OutcomeRolledBack:
		return string(r.Outcome)
	case r.RolledBackTo == "":
		return "rolled back"
	default:
		return "rolled back to " + r.RolledBackTo
	}
}

func (r *Rollout) failedNodes() string {
	if len(r.Nodes) == 0 {
		return ""
	}
	return " (nodes: " + text.Names(r.Nodes, 120) + ")"
}
