package kubelet

import (
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness/simulate"
)

// A round of a crash loop takes a second until the back-off starts to double.
const (
	crashRun     = 200 * time.Millisecond
	errorShown   = 300 * time.Millisecond
	firstBackOff = 500 * time.Millisecond
	quickRounds  = 3
	maxBackOff   = 5 * time.Minute
)

const (
	exitError   = 1
	exitNoStart = 128
	exitKilled  = 137
	exitLost    = 255 // what containerd reports for a process that it finds gone
)

type stage int

const (
	queued stage = iota // behind an init container
	creating
	pullFailed
	pullBackOff
	running
	exited // and to be restarted
	crashBackOff
	finished
)

type role int

const (
	mainRole role = iota
	initRole
	sidecarRole
)

// container is one simulated container.
type container struct {
	name, image string
	role        role
	// absent is set if its command is not in the image.
	absent bool

	stage    stage
	since    time.Time // when it entered the stage
	ready    bool
	warned   bool // what is wrong in this stage has been reported
	rebooted bool // its last run was before a reboot
	failures int  // of pulls or runs, for the back-off
	restarts int32
	// configError is why its environment cannot be made.
	configError string
	// The latest two runs to have ended.
	lastExit, exitBefore *corev1.ContainerStateTerminated
}

// warning is a Warning event about a pod.
type warning struct{ reason, message string }

func (c *container) enter(s stage, now time.Time) {
	c.stage, c.since, c.ready, c.warned = s, now, false, false
}

func (c *container) backOff() time.Duration {
	return min(firstBackOff<<min(max(0, c.failures-quickRounds), 10), maxBackOff)
}

// due returns how long after entering its stage the container leaves it, if it ever does.
func (c *container) due(s settings) (time.Duration, bool) {
	behavior := s.behavior(c.image)
	crashing := behavior == simulate.Crash || behavior == simulate.Late || behavior == simulate.Flap
	switch c.stage {
	case creating:
		return s.startDelay, !s.stuck(c.image)
	case pullFailed:
		return firstBackOff, true
	case pullBackOff:
		if behavior != simulate.Missing {
			return 0, true
		}
		return 10 * c.backOff(), true
	case running:
		if behavior == simulate.Late && c.failures == 0 {
			return s.failAfter, true
		}
		if behavior == simulate.Flap {
			return s.flapRun, true
		}
		return crashRun, crashing
	case exited:
		if c.failures == 1 && crashing {
			return errorShown + firstBackOff, true
		}
		return errorShown, true
	case crashBackOff:
		if !crashing {
			return 0, true
		}
		return c.backOff(), true
	case queued, finished:
	}
	return 0, false
}

// advance makes at most one transition, so that a slow machine skips no state.
func (c *container) advance(s settings, policy corev1.RestartPolicy, now time.Time) []warning {
	var warnings []warning
	if after, ok := c.due(s); ok && !now.Before(c.since.Add(after)) {
		warnings = c.leaveStage(s, policy, now)
	}
	if c.stage == creating && s.stuck(c.image) && !c.warned {
		c.warned = true
		return append(warnings, warning{"FailedCreatePodSandBox", "Failed to create pod sandbox: no IP address is free"})
	}
	if c.stage != running {
		return warnings
	}
	behavior := s.behavior(c.image)
	if _, willCrash := c.due(s); c.role == initRole && !willCrash {
		c.exit(0, finished, now)
		c.ready = true
		return warnings
	}
	c.ready = c.role != initRole && behavior != simulate.Crash && behavior != simulate.Unready && (behavior != simulate.Late || c.failures == 0)
	if behavior == simulate.Unready && !c.warned {
		warnings = append(warnings, warning{"Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503"})
	}
	c.warned = behavior == simulate.Unready
	return warnings
}

func (c *container) leaveStage(s settings, policy corev1.RestartPolicy, now time.Time) []warning {
	switch c.stage {
	case creating, pullBackOff, crashBackOff:
		return c.start(s, policy, now)
	case pullFailed:
		c.enter(pullBackOff, now)
	case running:
		c.failures++
		if policy == corev1.RestartPolicyNever && c.role != sidecarRole {
			c.exit(exitError, finished, now)
		} else {
			c.exit(exitError, exited, now)
		}
	case exited:
		if c.failures == 1 { // The first restart has no back-off.
			return c.start(s, policy, now)
		}
		c.enter(crashBackOff, now)
		return []warning{{"BackOff", "Back-off restarting failed container " + c.name}}
	case queued, finished:
	}
	return nil
}

func (c *container) start(s settings, policy corev1.RestartPolicy, now time.Time) []warning {
	if s.behavior(c.image) == simulate.Missing {
		c.failures++
		c.enter(pullFailed, now)
		return []warning{{"Failed", fmt.Sprintf("Failed to pull image %q: %s", c.image, c.pullError())}}
	}
	if c.absent && policy == corev1.RestartPolicyNever {
		c.exit(exitNoStart, finished, now)
		return []warning{{"Failed", "Error: failed to create containerd task: no such file or directory"}}
	}
	if c.lastExit != nil {
		c.restarts++
	} else {
		c.failures = 0
	}
	c.rebooted = false
	c.enter(running, now)
	return nil
}

// exit ends the current run.
func (c *container) exit(code int32, next stage, now time.Time) {
	reason := "Error"
	switch code {
	case 0:
		reason = "Completed"
	case exitNoStart:
		reason = "StartError"
	case exitLost:
		reason = "Unknown"
	}
	c.exitBefore = c.lastExit
	c.lastExit = &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: stamp(c.since), FinishedAt: stamp(now)}
	c.enter(next, now)
}

// stop ends the container for good, with code if it is running.
func (c *container) stop(code int32, now time.Time) {
	switch {
	case c.stage == finished:
	case c.stage == running:
		c.exit(code, finished, now)
	case c.lastExit != nil:
		c.enter(finished, now)
	default:
		c.lastExit = &corev1.ContainerStateTerminated{ExitCode: exitKilled, Reason: "ContainerStatusUnknown"}
		c.enter(finished, now)
	}
}

// reboot makes the container wait for its turn again, even an init container that had finished. A kubelet keeps
// its back-offs in memory, so they start over.
func (c *container) reboot(now time.Time) {
	if c.stage == running {
		c.exit(exitLost, queued, now)
	}
	c.enter(queued, now)
	c.failures, c.rebooted = 0, c.lastExit != nil
}

// ranThisBoot reports whether the container has been started since the node last booted.
func (c *container) ranThisBoot() bool {
	return c.stage == running || (c.lastExit != nil && !c.rebooted)
}

// setImage restarts the container if its image was edited in place.
func (c *container) setImage(image string, now time.Time) {
	if image == c.image {
		return
	}
	c.image, c.failures = image, 0
	switch c.stage {
	case running:
		c.exit(0, creating, now)
	case pullFailed, pullBackOff, exited, crashBackOff:
		c.enter(creating, now)
	case queued, creating, finished:
	}
}

func (c *container) failed() bool { return c.stage == finished && c.lastExit.ExitCode != 0 }

// unblocks reports whether an init container or sidecar lets the next container start.
func (c *container) unblocks() bool {
	if c.role == sidecarRole {
		return c.ranThisBoot()
	}
	return c.stage == finished && !c.failed()
}

func (c *container) pullError() string {
	return fmt.Sprintf("failed to pull and unpack image %q: not found", c.image)
}

func (c *container) status(hasInit bool) corev1.ContainerStatus {
	s := corev1.ContainerStatus{Name: c.name, Image: c.image, Ready: c.ready, RestartCount: c.restarts, Started: new(c.stage == running)}
	s.LastTerminationState.Terminated = c.lastExit
	if c.stage == running || (c.lastExit != nil && c.lastExit.Reason != "ContainerStatusUnknown") {
		s.ImageID = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(c.image)))
	}
	waiting := func(reason, message string) {
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: reason, Message: message}
	}
	switch c.stage {
	case queued, creating:
		switch {
		case c.rebooted: // The runtime still has the dead container.
			s.State.Terminated, s.LastTerminationState.Terminated = c.lastExit, c.exitBefore
			s.Ready = c.role == initRole && c.lastExit.ExitCode == 0
		case c.configError != "":
			waiting("CreateContainerConfigError", c.configError)
		case hasInit:
			waiting("PodInitializing", "")
		default:
			waiting("ContainerCreating", "")
		}
	case pullFailed:
		waiting("ErrImagePull", c.pullError())
	case pullBackOff:
		waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %s", c.image, c.pullError()))
	case crashBackOff:
		waiting("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s", c.backOff(), c.name))
	case running:
		s.State.Running = &corev1.ContainerStateRunning{StartedAt: stamp(c.since)}
	case exited, finished:
		s.State.Terminated, s.LastTerminationState.Terminated = c.lastExit, c.exitBefore
	}
	return s
}

// stamp rounds as the API server does, so that a status that was written compares equal when it is read back.
func stamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }
