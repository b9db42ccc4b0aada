// Package simulate is how clients steer the sandbox's simulated kubelets. The kubelets, the sandbox's
// commands and the tests share it.
package simulate

// Annotations on pods. The delays are Go durations, such as "1.5s".
const (
	// StartDelay is how long containers stay in ContainerCreating.
	StartDelay = "sandbox.rollcall.dev/start-delay"
	// StopDelay is how long containers take to exit. The grace period caps it.
	StopDelay = "sandbox.rollcall.dev/stop-delay"
	// FailAfter is how long a Late container stays ready, and how long each run of a Flap container lasts.
	FailAfter = "sandbox.rollcall.dev/fail-after"
	// BehaviorKey holds a Behavior. A pod's overrides its node's, which overrides the image's tag.
	BehaviorKey = "sandbox.rollcall.dev/behavior"
	// ReadsConfig, if "true", has the pod wait for the ConfigMaps and Secrets that it names, and read them once, as it starts. A
	// value that contains BehaviorKey=BEHAVIOR overrides the image's tag.
	ReadsConfig = "sandbox.rollcall.dev/reads-config"
)

// Annotations on nodes.
const (
	// Down makes the node unreachable while it is "true".
	Down = "sandbox.rollcall.dev/down"
	// Shutdown keeps the node in a graceful shutdown while it is "true": it ends its pods, and rejects new ones.
	Shutdown = "sandbox.rollcall.dev/shutdown"
	// BootID is the boot ID that the node reports. A new value reboots it.
	BootID = "sandbox.rollcall.dev/boot-id"
	// Pressure is a comma-separated list of "memory", "disk" and "pid".
	Pressure = "sandbox.rollcall.dev/pressure"
	// ClockSkew is a Go duration, such as "-10m", by which the node's clock is ahead. Pods keep the clock that they started with.
	ClockSkew = "sandbox.rollcall.dev/clock-skew"
)

// AbsentProgram is the name of a command that no image has. Under restartPolicy: Never, its container ends with StartError.
const AbsentProgram = "absent"

// External labels a node that has a kubelet of its own. The sandbox leaves it and its pods alone.
const External = "sandbox.rollcall.dev/external"

// Behavior is what a pod's containers do.
type Behavior string

// The behaviors.
const (
	Healthy Behavior = "healthy" // runs and is ready
	Crash   Behavior = "crash"   // crash-loops and is never ready
	Missing Behavior = "missing" // its image cannot be pulled
	Unready Behavior = "unready" // runs and fails its readiness probe
	Late    Behavior = "late"    // is ready for FailAfter, then crash-loops
	Flap    Behavior = "flap"    // crash-loops with no readiness probe, so it is ready whenever it runs
	Stuck   Behavior = "stuck"   // stays in ContainerCreating, if it is not running yet
	Evict   Behavior = "evict"   // the kubelet evicts the pod
	Succeed Behavior = "succeed" // the pod ends in phase Succeeded
)
