package roll

import (
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// Level is the severity of a log line.
type Level uint8

// The values of Level.
const (
	Note Level = iota
	Success
	Warning
)

// Screen shows a roll or a restart to the user. Any text may come from the cluster, and must be escaped.
type Screen interface {
	// Log appends a line to the log.
	Log(level Level, text string)
	// Show replaces the last Progress. It is called often.
	Show(Progress)
	// Ask shows a yes-or-no question, and sends one answer on the channel.
	Ask(question string) <-chan bool
}

// Progress is how far a roll has come.
type Progress struct {
	Phase v1alpha1.Phase
	Nodes v1alpha1.NodeCounts
	// Activity says what the roll is doing, or waiting for.
	Activity string
	// UnderWay are the nodes whose pod is being replaced.
	UnderWay []Replacement
}

// Replacement is one node between its old pod and its new one.
type Replacement struct {
	Node, State string
	Since       time.Time
}
