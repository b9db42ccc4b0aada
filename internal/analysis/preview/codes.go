package preview

// Code is the kind of a finding: a warning's own, a cause of deletion, a planner's wait or a policy's reason.
type Code string

// The codes of warnings.
const (
	NoMatchingNode    Code = "NoMatchingNode"
	SelectorNarrowed  Code = "SelectorNarrowed"
	NotReplaceable    Code = "NotReplaceable"
	HostPortWithSurge Code = "HostPortWithSurge"
	WillNotFit        Code = "WillNotFit"
	Preempts          Code = "Preempts"
	NodeDown          Code = "NodeDown"
	ReleasesUpdates   Code = "ReleasesUpdates"
	ConfigRollout     Code = "ConfigRollout"
	NoReadinessProbe  Code = "NoReadinessProbe"
	FailingToday      Code = "FailingToday"
	OtherPlatform     Code = "OtherPlatform"
	RolloutStops      Code = "RolloutStops"
	HeldBack          Code = "HeldBack"
	EmptyWave         Code = "EmptyWave"
	DependencyCycle   Code = "DependencyCycle"
	UnderWay          Code = "UnderWay"
	NoDaemonSet       Code = "NoDaemonSet"
	NeedsController   Code = "NeedsController"
	Unguarded         Code = "Unguarded"
	GuardLate         Code = "GuardLate"
	InstallLate       Code = "InstallLate"
	PolicyLost        Code = "PolicyLost"
	CoverageUnknown   Code = "CoverageUnknown"
	ReadAsSuccess     Code = "ReadAsSuccess"
	OwnersTimeOut     Code = "OwnersTimeOut"
	Terminating       Code = "Terminating"
	RemovalsHeld      Code = "RemovalsHeld"
	PodsFailing       Code = "PodsFailing"
	DumpIncomplete    Code = "DumpIncomplete"
	NamespaceAssumed  Code = "NamespaceAssumed"
	DrainBlocked      Code = "DrainBlocked"

	// These are about what a policy asks to have done to nodes.
	NodeActionsDenied  Code = "NodeActionsDenied"
	NodeActionsUnknown Code = "NodeActionsUnknown"
	TaintNotTolerated  Code = "TaintNotTolerated"

	// These are about the pod that the template becomes.
	PodRefused          Code = "PodRefused"
	MayLackQuota        Code = "MayLackQuota"
	SchedulingGated     Code = "SchedulingGated"
	UnknownScheduler    Code = "UnknownScheduler"
	RunsNoDaemons       Code = "RunsNoDaemons"
	NarrowedAtAdmission Code = "NarrowedAtAdmission"
	MissingObject       Code = "MissingObject"
	MissingPullSecret   Code = "MissingPullSecret"
	ImageNotPullable    Code = "ImageNotPullable"
	KeepsBeingEvicted   Code = "KeepsBeingEvicted"
	NotChecked          Code = "NotChecked"

	// These are for callers, who have asked the API server.
	ApplyRefused  Code = "ApplyRefused"
	ServerWarning Code = "ServerWarning"
	FieldsDropped Code = "FieldsDropped"
)

// The codes of outcomes, which a result shows by its other fields and not in a warning.
const (
	// Stalls is Result.Stalls.
	Stalls Code = "Stalls"
	// StaysPending is a pod that is created where it cannot be scheduled, with no paced rollout to pass over its node.
	StaysPending Code = "StaysPending"
	// Reverts is Result.Rollback: the change itself is the way back, and takes effect.
	Reverts Code = "Reverts"
)

// weight is what a code does to a check by default.
type weight int

const (
	warns weight = iota
	// failsChange is a stall, a refusal or a rollback. It is not held against files that change nothing.
	failsChange
	failsAlways
)

// weights has every code of a warning or an outcome.
var weights = map[Code]weight{
	Stalls:           failsChange,
	StaysPending:     failsChange,
	RolloutStops:     failsChange,
	HeldBack:         failsChange,
	EmptyWave:        failsChange,
	DependencyCycle:  failsChange,
	Terminating:      failsChange,
	RemovalsHeld:     failsChange,
	DumpIncomplete:   failsAlways,
	NamespaceAssumed: failsAlways,
	ApplyRefused:     failsAlways,
	PodRefused:       failsChange,
	MissingObject:    failsChange,
	ImageNotPullable: failsChange,

	// Where these keep a pod from running, the outcome is Stalls or StaysPending.
	SchedulingGated:     warns,
	RunsNoDaemons:       warns,
	NarrowedAtAdmission: warns,

	NodeActionsDenied:  failsChange,
	NodeActionsUnknown: warns,
	TaintNotTolerated:  warns,

	MayLackQuota:      warns,
	UnknownScheduler:  warns,
	MissingPullSecret: warns,
	KeepsBeingEvicted: warns,
	NotChecked:        warns,

	NoMatchingNode:    warns,
	DrainBlocked:      warns,
	SelectorNarrowed:  warns,
	NotReplaceable:    warns,
	HostPortWithSurge: warns,
	WillNotFit:        warns,
	Preempts:          warns,
	NodeDown:          warns,
	ReleasesUpdates:   warns,
	ConfigRollout:     warns,
	NoReadinessProbe:  warns,
	FailingToday:      warns,
	OtherPlatform:     warns,
	UnderWay:          warns,
	NoDaemonSet:       warns,
	NeedsController:   warns,
	Unguarded:         warns,
	GuardLate:         warns,
	InstallLate:       warns,
	PolicyLost:        warns,
	CoverageUnknown:   warns,
	ReadAsSuccess:     warns,
	OwnersTimeOut:     warns,
	PodsFailing:       warns,
	ServerWarning:     warns,
	FieldsDropped:     warns,
	Reverts:           warns,
}
