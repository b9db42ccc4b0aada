package kubelet

import (
	"cmp"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/test/harness/simulate"
)

// disruption is why a kubelet ends a pod that nobody has deleted. The zero value means that it does not.
type disruption struct{ reason, message string }

var (
	eviction = disruption{"Evicted", "The node was low on resource: memory."}
	shutdown = disruption{"Terminated", "Pod was terminated in response to imminent node shutdown."}
)

// runtime is what a kubelet knows about one pod. As on a real node it is the truth, and the pod's status
// is a report of it, so a write that fails is simply made again.
type runtime struct {
	ip         string
	admitted   time.Time
	bootID     string
	setUp      time.Time    // when it was admitted, or the node last booted
	stopping   time.Time    // when the deletion or the shutdown was first seen
	forcedAt   time.Time    // when a deletion with no grace period was first seen
	containers []*container // init containers first
	ended      corev1.PodPhase
	disruption disruption
	expired    bool     // it was ended by activeDeadlineSeconds
	neverRan   bool     // it was stopped before every main container had run
	problems   []string // already reported

	config       podConfig
	configWarned warning
}

// step is what to do for a pod now.
type step struct {
	status   *corev1.PodStatus // what it should be
	remove   bool              // delete the pod for good, after writing the status
	warnings []warning
	wake     time.Time // zero if only a change to the pod or node matters
}

// step advances the pod to now. It does no I/O.
func (r *runtime) step(pod *corev1.Pod, node *corev1.Node, now time.Time) step {
	if simulate.Readiness(node) == corev1.ConditionUnknown {
		return step{status: unreachable(pod, now)}
	}
	if statusLags(node) {
		return step{status: &pod.Status} // Pods change only after their node's status has.
	}
	next := r.stepOnLiveNode(pod, node, now)
	if pod.DeletionTimestamp != nil && gracePeriod(pod) == 0 && len(pod.Finalizers) == 0 {
		r.forcedAt = cmp.Or(r.forcedAt, now)
		end := r.forcedAt.Add(serverRemovalTime)
		if next.remove = !now.Before(end); !next.remove {
			next.wake = end
		}
	}
	return next
}

// serverRemovalTime is how long the API server gets to remove a pod that has no grace period. It does not if its client breaks the
// request off. A real kubelet does not wait, but the benchmarks would count its needless deletions.
const serverRemovalTime = time.Second

func (r *runtime) stepOnLiveNode(pod *corev1.Pod, node *corev1.Node, now time.Time) step {
	deleted := pod.DeletionTimestamp != nil && gracePeriod(pod) > 0
	if phase := pod.Status.Phase; phase == corev1.PodFailed || phase == corev1.PodSucceeded {
		if r.ended == "" && !r.admitted.IsZero() { // A client wrote the phase.
			r.end(phase, exitKilled, now)
		}
		if r.ended != phase {
			return step{status: &pod.Status, remove: deleted}
		}
	}
	if r.admitted.IsZero() && wantsShutdown(node) {
		return reject(pod, now)
	}
	if r.ended == "" && r.bootID != node.Status.NodeInfo.BootID {
		r.boot(node.Status.NodeInfo.BootID, pod.Spec.RestartPolicy, now)
	}
	var next step
	if r.ended == "" {
		s := readSettings(pod, node)
		for _, problem := range s.problems {
			if !slices.Contains(r.problems, problem) {
				next.warnings = append(next.warnings, warning{"InvalidAnnotation", problem})
			}
		}
		r.problems = s.problems
		r.admit(pod, now)
		s.override = cmp.Or(s.override, r.config.behavior)
		if wantsShutdown(node) {
			r.disruption = shutdown
		}
		switch {
		case pod.DeletionTimestamp != nil:
			next.wake = r.terminate(s.stopDelay, gracePeriod(pod), now)
		case r.disruption == shutdown:
			grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
			next.wake = r.terminate(s.stopDelay, time.Duration(grace)*time.Second, now)
		case s.override == simulate.Evict:
			r.disruption = eviction
			r.end(corev1.PodFailed, exitKilled, now)
			next.warnings = append(next.warnings, warning(eviction))
		case !r.deadline(pod).IsZero() && !now.Before(r.deadline(pod)):
			r.expired = true
			r.end(corev1.PodFailed, exitKilled, now)
		case r.awaitConfig(now, &next):
		default:
			r.run(pod, s, now, &next)
			if end := r.deadline(pod); !end.IsZero() && (next.wake.IsZero() || end.Before(next.wake)) {
				next.wake = end
			}
		}
	}
	next.status = r.status(pod, node, now)
	next.remove = deleted && r.ended != ""
	return next
}

// deadline returns when activeDeadlineSeconds ends the pod; zero for never.
func (r *runtime) deadline(pod *corev1.Pod) time.Time {
	if pod.Spec.ActiveDeadlineSeconds == nil {
		return time.Time{}
	}
	return r.admitted.Add(time.Duration(*pod.Spec.ActiveDeadlineSeconds) * time.Second)
}

func gracePeriod(pod *corev1.Pod) time.Duration {
	if pod.DeletionGracePeriodSeconds == nil {
		return 0
	}
	return time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
}

// reject refuses a new pod during a shutdown. Its status has no containers, and none of the kubelet's conditions.
func reject(pod *corev1.Pod, now time.Time) step {
	refusal := warning{"NodeShutdown", "Pod was rejected as the node is shutting down."}
	return step{warnings: []warning{refusal}, status: &corev1.PodStatus{
		Phase: corev1.PodFailed, Reason: refusal.reason, Message: "Pod was rejected: " + refusal.message,
		QOSClass: pod.Status.QOSClass, StartTime: new(stamp(now)),
		Conditions: slices.DeleteFunc(slices.Clone(pod.Status.Conditions), func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }),
	}}
}

// boot starts the pod over under a new boot ID. The kubelet forgets a termination that it had not finished.
func (r *runtime) boot(id string, policy corev1.RestartPolicy, now time.Time) {
	r.bootID, r.setUp, r.stopping, r.disruption = id, now, time.Time{}, disruption{}
	for _, c := range r.containers {
		c.reboot(now)
	}
	if policy == corev1.RestartPolicyNever && slices.ContainsFunc(r.containers, func(c *container) bool { return c.rebooted }) {
		r.end(corev1.PodFailed, exitLost, now)
	}
}

// admit takes in a new pod, or the edited images of a known one.
func (r *runtime) admit(pod *corev1.Pod, now time.Time) {
	if r.admitted.IsZero() {
		r.admitted, r.setUp = now, now
	}
	for i, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if i < len(r.containers) {
			r.containers[i].setImage(spec.Image, now)
			continue
		}
		c := &container{name: spec.Name, image: spec.Image, absent: len(spec.Command) > 0 && path.Base(spec.Command[0]) == simulate.AbsentProgram}
		if i < len(pod.Spec.InitContainers) {
			c.role = initRole
			if spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
				c.role = sidecarRole
			}
		}
		r.containers = append(r.containers, c)
	}
}

func (r *runtime) run(pod *corev1.Pod, s settings, now time.Time, next *step) {
	allFinished := true
	for _, c := range r.containers {
		if c.stage == queued {
			// The start delay is the pod's, however many init containers it has.
			c.enter(creating, r.setUp)
		}
		next.warnings = append(next.warnings, c.advance(s, pod.Spec.RestartPolicy, now)...)
		if after, ok := c.due(s); ok && (next.wake.IsZero() || c.since.Add(after).Before(next.wake)) {
			next.wake = c.since.Add(after)
		}
		if c.role == mainRole {
			allFinished = allFinished && c.stage == finished
		} else if !c.unblocks() {
			allFinished = c.failed()
			break
		}
	}
	switch {
	case allFinished:
		r.end(corev1.PodFailed, exitKilled, now)
	case s.override == simulate.Succeed && r.started():
		r.end(corev1.PodSucceeded, 0, now)
	}
}

// terminate returns when the containers will have exited, or zero if they have.
func (r *runtime) terminate(delay, grace time.Duration, now time.Time) time.Time {
	if r.stopping.IsZero() {
		r.stopping = now
	}
	alive := slices.ContainsFunc(r.containers, func(c *container) bool { return c.stage == running })
	if exit := r.stopping.Add(min(delay, grace)); alive && now.Before(exit) {
		return exit
	}
	initializing := slices.ContainsFunc(r.containers, func(c *container) bool { return c.role != mainRole && !c.unblocks() })
	clean := delay <= grace && !slices.ContainsFunc(r.containers, func(c *container) bool {
		return c.role == mainRole && c.stage != running
	})
	code := int32(exitKilled)
	if r.ended, r.neverRan = corev1.PodFailed, !r.started(); clean {
		r.ended, code = corev1.PodSucceeded, 0
	}
	for _, c := range r.containers {
		if !initializing || c.stage != queued {
			c.stop(code, now)
		}
		c.exitBefore = nil // The kubelet has removed that run's container.
	}
	return time.Time{}
}

func (r *runtime) end(phase corev1.PodPhase, code int32, now time.Time) {
	r.ended = phase
	for _, c := range r.containers {
		c.stop(code, now)
	}
}

// started reports whether every main container has run.
func (r *runtime) started() bool {
	return !slices.ContainsFunc(r.containers, func(c *container) bool {
		return c.role == mainRole && c.stage != running && c.lastExit == nil
	})
}
