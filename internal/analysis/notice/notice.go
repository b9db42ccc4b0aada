// Package notice decides which notifications are due, to whom, and in what words. Its Outbox is all that must outlast the
// controller's process: what has been told of each DaemonSet, and what each receiver has yet to get.
package notice

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/text"
)

// Kind is what a notice tells. Its values are public.
type Kind string

// The values of Kind.
const (
	Started          Kind = "Started"
	AwaitingApproval Kind = "AwaitingApproval"
	Blocked          Kind = "Blocked"
	Halted           Kind = "Halted"
	RolledBack       Kind = "RolledBack"
	Completed        Kind = "Completed"
	RemovalsHeld     Kind = "RemovalsHeld"
	Unguarded        Kind = "Unguarded"
	// Test goes to every receiver, when someone asks for it.
	Test Kind = "Test"
)

// Kinds are those that a receiver can ask for.
var Kinds = []Kind{Started, AwaitingApproval, Blocked, Halted, RolledBack, Completed, RemovalsHeld, Unguarded}

// NeedsPerson reports whether a receiver gets the kind by default.
func (k Kind) NeedsPerson() bool { return k != Started && k != Completed }

// Format is how a receiver wants its messages.
type Format string

// The values of Format.
const (
	Slack       Format = "Slack"
	CloudEvents Format = "CloudEvents"
)

// DefaultRetryFor outlasts the outage that a bad network daemon can cause before it is rolled back.
const DefaultRetryFor = time.Hour

// Receiver is all of an endpoint but its address and credentials.
type Receiver struct {
	Name   string
	Format Format
	// Kinds is empty for those that need a person, and Namespaces for all.
	Kinds      []Kind
	Namespaces []string
	// RetryFor is how old a notice may get while the receiver is failing.
	RetryFor time.Duration
}

func (r Receiver) wants(n Notice) bool {
	return (slices.Contains(r.Kinds, n.Kind) || (len(r.Kinds) == 0 && n.Kind.NeedsPerson())) &&
		(len(r.Namespaces) == 0 || slices.Contains(r.Namespaces, n.Namespace))
}

// Notice is one message.
type Notice struct {
	ID   string    `json:"id"`
	Kind Kind      `json:"kind"`
	Time time.Time `json:"time"`
	// HeldUntil is set for a rollback that is under way, which is told at its end unless that takes long, and for a
	// blocked rollout, which is told only if it lasts.
	HeldUntil time.Time `json:"heldUntil,omitzero"`
	// ActionID is what the history calls its Action.
	ActionID string `json:"actionID,omitempty"`

	Facts `json:"facts"`
}

// Facts are what a notice says. Their keys are public, and any of their text may be a user's.
type Facts struct {
	Namespace      string   `json:"namespace,omitempty"`
	Name           string   `json:"name,omitempty"`
	Revision       string   `json:"revision,omitempty"`
	StableRevision string   `json:"stableRevision,omitempty"`
	Images         []string `json:"images,omitempty"`
	Wave           string   `json:"wave,omitempty"`
	// Reason is a code, and Message the cause in words.
	Reason  string  `json:"reason,omitempty"`
	Message string  `json:"message"`
	Action  *Action `json:"action,omitempty"`
	Command string  `json:"command"`
	// Unfinished is set for a rollback whose nodes are not all back yet.
	Unfinished bool `json:"unfinished,omitempty"`
	// Count is set in a summary of many notices, which has no Name. DaemonSets are then the first of them, as namespace/name.
	Count      int      `json:"count,omitempty"`
	DaemonSets []string `json:"daemonSets,omitempty"`
}

// Action is the command that led to a notice.
type Action struct {
	Action   string `json:"action"`
	User     string `json:"user,omitempty"`
	Verified bool   `json:"verified"`
	Reason   string `json:"reason,omitempty"`
}

func (f Facts) subject() string { return f.Namespace + "/" + f.Name }

// These keep an event under the 64 KiB that CloudEvents' intermediaries must forward.
const (
	maxMessage = 1500
	maxImages  = 10
	maxImage   = 300
	maxListed  = 100
)

// maxSingly is how many notices of a kind are sent one by one, where more would be summed up.
const maxSingly = 5

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// summary stands for notices of one kind, which may be summaries themselves.
func summary(notices []Notice) Notice {
	first := notices[0]
	s := Notice{Kind: first.Kind, Time: first.Time, Facts: Facts{Reason: first.Reason, Message: first.Message, Command: "rollcall status -A"}}
	if first.Count == 0 {
		s.Message = "for example, " + first.subject() + ": " + first.Message
	}
	if first.Kind == Unguarded {
		s.Command = first.Command
	}
	var ids []string
	for _, n := range notices {
		if ids = append(ids, n.ID); n.Reason != s.Reason {
			s.Reason = ""
		}
		if s.Count += max(n.Count, 1); n.Count == 0 {
			n.DaemonSets = []string{n.subject()}
		}
		s.DaemonSets = append(s.DaemonSets, n.DaemonSets...)
	}
	s.ID, s.DaemonSets = digest(ids...), s.DaemonSets[:min(len(s.DaemonSets), maxListed)]
	return s
}

// NewTest returns the notice that `rollcall doctor` has sent.
func NewTest(id string, now time.Time) Notice {
	return Notice{ID: id, Kind: Test, Time: now, Facts: Facts{Message: "someone asked for a test message; nothing is wrong", Command: "rollcall status -A"}}
}

func shorten(images []string) (short []string) {
	for _, image := range images[:min(len(images), maxImages)] {
		short = append(short, text.Truncate(image, maxImage))
	}
	return short
}
