package explain

import (
	"cmp"
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/text"
)

// Code is the kind of a reason: a placement.Code, a cluster.TroubleKind, a work.WaitCode, the reason of the
// condition Guarded, or one of these.
type Code string

// The codes that this package adds.
const (
	NodeNotReady         Code = "NodeNotReady"
	NetworkUnavailable   Code = "NetworkUnavailable"
	NodeLeaving          Code = "NodeLeaving"
	InsufficientResource Code = "InsufficientResource"
	HostPortInUse        Code = "HostPortInUse"
	HostPortWithSurge    Code = "HostPortWithSurge"
	CreationRefused      Code = "CreationRefused"
	NotCreated           Code = "NotCreated"
	NotScheduled         Code = "NotScheduled"
	PodStarting          Code = "PodStarting"
	SetupFailing         Code = "SetupFailing"
	ReadinessGate        Code = "ReadinessGate"
	MinReady             Code = "MinReadySeconds"
	PodTerminating       Code = "PodTerminating"
	PodKept              Code = "PodKept"
	DeletionDue          Code = "DeletionDue"
	NoEligibleNode       Code = "NoEligibleNode"
	AllNodesDropped      Code = "AllNodesDropped"
	NotObserved          Code = "NotObserved"
	PolicyNotObserved    Code = "PolicyNotObserved"
	NoPolicy             Code = "NoPolicy"
	NoRules              Code = "NoRules"
	HeldBack             Code = "HeldBack"
	EmptySelector        Code = "EmptySelector"
	RecentDeletions      Code = "RecentDeletions"
	RunsNoDaemons        Code = "RunsNoDaemons"
	SchedulingGated      Code = "SchedulingGated"
	AddedAtAdmission     Code = "AddedAtAdmission"
	KeepsRestarting      Code = "KeepsRestarting"
	RecentRestart        Code = "RecentRestart"
	KeepsBeingEvicted    Code = "KeepsBeingEvicted"
	Orphaned             Code = "OrphanedPod"
)

// Severity is how much a reason matters.
type Severity string

// The values of Severity.
const (
	// Fault keeps a daemon from working, and will not pass by itself.
	Fault Severity = "Fault"
	// Cause explains the state, and may well be meant.
	Cause Severity = "Cause"
	// Note changes nothing, though one might think that it does.
	Note Severity = "Note"
)

// Reason is one fact about a node, with the values that disagree.
type Reason struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`
	// Command carries out Fix, or is its first step.
	Command string `json:"command,omitempty"`

	// groupKey, with Code, is the same for nodes whose messages differ only in their own values.
	groupKey string
	// brief names a fault in a few words.
	brief string
	// blame says what a pod's failure can be put down to.
	blame blame
}

// blame is how much a reason says of why a pod fails.
type blame uint8

const (
	// stated is a cause that is no property of the node, such as a missing ConfigMap. The revision may have brought it.
	stated blame = iota
	// unknown is a symptom, such as a crash: the node or the revision may be the cause.
	unknown
	// platform is an image that is not built for the node.
	platform
	// admission is something that the pod has and its template lacks.
	admission
)

// spares reports whether a fault leaves the pod available for now.
func (r *Reason) spares() bool {
	return r.Code == KeepsRestarting || r.Code == KeepsBeingEvicted || r.Code == Orphaned
}

func compareSeverity(a, b Reason) int {
	order := []Severity{Fault, Cause, Note}
	return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
}

func kubectl(args ...string) string { return text.CommandLine("kubectl", args...) }

// maxQuote bounds what other programs wrote: a probe's output can be 10 kB.
const maxQuote = 400

// quoting appends what another program said, if anything.
func quoting(message, quote string) string {
	if quote = strings.TrimSpace(quote); quote == "" {
		return message
	}
	// Backticks would make what a pod wrote look like a command that rollcall suggests.
	return message + ": " + strings.ReplaceAll(text.Truncate(quote, maxQuote), "`", "'")
}

// quoting is for a program that may repeat a value of the DaemonSet's templates.
func (b *builder) quoting(message, quote string) string {
	if quote == "" {
		return message
	}
	return quoting(message, b.secrets().Scrub(quote))
}
