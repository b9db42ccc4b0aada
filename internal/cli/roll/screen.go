package roll

import (
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// Tone is what a line of the log means.
type Tone uint8

// The values of Tone.
const (
	Note Tone = iota
	Success
	Warning
)

// Screen is where a person follows the work. Any text may come from the cluster.
type Screen interface {
	// Log adds a line that stays.
	Log(tone Tone, text string)
	// Show replaces the last Progress. It is called often.
	Show(Progress)
	// Ask puts a question, and sends one answer.
	Ask(question string) <-chan bool
}

// Progress is how far a roll has come.
type Progress struct {
	Phase v1alpha1.Phase
	Nodes v1alpha1.NodeCounts
	// Doing says what the roll is at, or waits for.
	Doing string
	// UnderWay are the nodes whose pod is being replaced.
	UnderWay []Replacement
}

// Replacement is one node between its old pod and its new one.
type Replacement struct {
	Node, State string
	Since       time.Time
}
