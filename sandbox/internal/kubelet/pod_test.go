package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness/simulate"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

const ms = time.Millisecond

// world is one pod on one node.
type world struct {
	pod  *corev1.Pod
	node *corev1.Node
}

type edits map[time.Duration]func(world)

func onPod(key, value string) func(world) {
	return func(w world) { metav1.SetMetaDataAnnotation(&w.pod.ObjectMeta, key, value) }
}

func onNode(key, value string) func(world) {
	return func(w world) { metav1.SetMetaDataAnnotation(&w.node.ObjectMeta, key, value) }
}

func deleted(grace int64) func(world) {
	return func(w world) {
		w.pod.DeletionTimestamp, w.pod.DeletionGracePeriodSeconds = new(metav1.NewTime(epoch)), &grace
	}
}

func all(changes ...func(world)) func(world) {
	return func(w world) {
		for _, change := range changes {
			change(w)
		}
	}
}

var (
	reboot   = all(onNode(simulate.BootID, "second"), onNode(simulate.Down, ""), onNode(simulate.Shutdown, ""))
	shutDown = onNode(simulate.Shutdown, "true")
)

func withInit(image string, policy *corev1.ContainerRestartPolicy) func(world) {
	return func(w world) {
		w.pod.Spec.InitContainers = []corev1.Container{{Name: "init", Image: image, RestartPolicy: policy}}
	}
}

// transcript steps a pod only when a kubelet would: after an edit, and when it asked to be woken.
func transcript(image string, script edits, until time.Duration) []string {
	w := world{&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}}}, simulate.Node("n", 0)}
	var r runtime
	var lines []string
	var last string
	wake := epoch
	for elapsed := time.Duration(0); elapsed <= until; elapsed += 50 * ms {
		now := epoch.Add(elapsed)
		if edit, ok := script[elapsed]; ok {
			edit(w)
		} else if wake.IsZero() || now.Before(wake) {
			continue
		}
		w.node.Status = *nodeStatus(w.node, "v1", "198.18.0.1", now)
		next := r.step(w.pod, w.node, now)
		w.pod.Status, wake = *next.status, next.wake
		if line := describe(next); line != last {
			lines, last = append(lines, fmt.Sprint(elapsed, " ", line)), line
		}
	}
	return lines
}

func describe(next step) string {
	words := []string{string(next.status.Phase), next.status.Reason}
	for _, c := range slices.Concat(next.status.InitContainerStatuses, next.status.ContainerStatuses) {
		switch {
		case c.State.Waiting != nil:
			words = append(words, c.State.Waiting.Reason)
		case c.State.Terminated != nil:
			words = append(words, fmt.Sprint("exit=", c.State.Terminated.ExitCode))
		}
		if last := c.LastTerminationState.Terminated; c.RestartCount > 0 && last != nil {
			words = append(words, fmt.Sprintf("restarts=%d(exit=%d)", c.RestartCount, last.ExitCode))
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.DisruptionTarget} {
		if holds(next.status, kind) {
			words = append(words, string(kind))
		}
	}
	for _, w := range next.warnings {
		words = append(words, "event="+w.reason)
	}
	if next.remove {
		words = append(words, "remove")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestPodLife(t *testing.T) {
	const creating, ready = "0s Pending ContainerCreating", "100ms Running Ready"
	const initializing = "0s Pending PodInitializing PodInitializing"
	for name, tc := range map[string]struct {
		image  string
		script edits
		until  time.Duration
		want   []string
	}{
		"starts":      {"a:v1", nil, time.Minute, []string{creating, ready}},
		"start delay": {"a:v1", edits{0: onPod(simulate.StartDelay, "3s")}, time.Minute, []string{creating, "3s Running Ready"}},
		"bad delay":   {"a:v1", edits{0: onPod(simulate.StartDelay, "3")}, time.Minute, []string{creating + " event=InvalidAnnotation", ready}},
		"bad behavior": {"a:v1", edits{0: onPod(simulate.BehaviorKey, "crush")}, time.Minute, []string{
			creating + " event=InvalidAnnotation", ready,
		}},
		"crash loop": {"a:v2-crash", nil, 1600 * ms, []string{
			creating, "100ms Running", "300ms Running exit=1", "1.1s Running restarts=1(exit=1)", "1.3s Running exit=1 restarts=1(exit=1)",
			"1.6s Running CrashLoopBackOff restarts=1(exit=1) event=BackOff",
		}},
		"crash without restarts": {"a:crash", edits{0: func(w world) { w.pod.Spec.RestartPolicy = corev1.RestartPolicyNever }}, time.Minute, []string{
			creating, "100ms Running", "300ms Failed exit=1",
		}},
		"missing image": {"foo:non-existent", nil, 5600 * ms, []string{
			creating, "100ms Pending ErrImagePull event=Failed", "600ms Pending ImagePullBackOff", "5.6s Pending ErrImagePull event=Failed",
		}},
		"unready": {"a:unready", nil, time.Minute, []string{creating, "100ms Running event=Unhealthy"}},
		"late": {"a:late", nil, 5900 * ms, []string{
			creating, ready, "5.1s Running exit=1", "5.9s Running restarts=1(exit=1)",
		}},
		"fail after": {"a:late", edits{0: onPod(simulate.FailAfter, "1s")}, 1100 * ms, []string{creating, ready, "1.1s Running exit=1"}},
		"flap": {"a:flap", nil, 3700 * ms, []string{
			creating, ready, "1.1s Running exit=1", "1.9s Running restarts=1(exit=1) Ready", "2.9s Running exit=1 restarts=1(exit=1)",
			"3.2s Running CrashLoopBackOff restarts=1(exit=1) event=BackOff", "3.7s Running restarts=2(exit=1) Ready",
		}},
		"slow flap":   {"a:flap", edits{0: onPod(simulate.FailAfter, "3s")}, 3100 * ms, []string{creating, ready, "3.1s Running exit=1"}},
		"stuck image": {"a:stuck", nil, time.Hour, []string{creating + " event=FailedCreatePodSandBox"}},
		"stuck node": {"a:v1", edits{0: onNode(simulate.BehaviorKey, "stuck"), time.Second: all(), 9 * time.Second: onNode(simulate.BehaviorKey, "")}, time.Minute, []string{
			creating + " event=FailedCreatePodSandBox", "1s Pending ContainerCreating", "9s Running Ready",
		}},
		"a stuck node leaves what runs": {"a:unready", edits{time.Second: onNode(simulate.BehaviorKey, "stuck")}, time.Minute, []string{
			creating, "100ms Running event=Unhealthy", "1s Running",
		}},
		"reboot": {"a:v1", edits{time.Second: reboot}, time.Minute, []string{
			creating, ready, "1s Running exit=255", "1.1s Running restarts=1(exit=255) Ready",
		}},
		"reboot before it starts": {"a:v1", edits{50 * ms: reboot}, time.Minute, []string{creating, "150ms Running Ready"}},
		"reboot runs init containers again": {"a:v1", edits{0: withInit("i:v1", nil), time.Second: reboot}, time.Minute, []string{
			initializing, "100ms Running exit=0 Ready", "1s Running exit=0 exit=255", "1.1s Running exit=0 restarts=1(exit=0) restarts=1(exit=255) Ready",
		}},
		"reboot with a sidecar": {"a:v1", edits{0: withInit("i:v1", new(corev1.ContainerRestartPolicyAlways)), time.Second: reboot}, time.Minute, []string{
			initializing, ready, "1s Running exit=255 exit=255", "1.1s Running restarts=1(exit=255) restarts=1(exit=255) Ready",
		}},
		"reboot without restarts": {"a:v1", edits{0: func(w world) { w.pod.Spec.RestartPolicy = corev1.RestartPolicyNever }, time.Second: reboot}, time.Minute, []string{
			creating, ready, "1s Failed exit=255",
		}},
		"reboot after an outage": {"a:v1", edits{time.Second: onNode(simulate.Down, "true"), 9 * time.Second: reboot}, time.Minute, []string{
			creating, ready, "1s Running", "9s Running exit=255", "9.1s Running restarts=1(exit=255) Ready",
		}},
		"reboot while terminating": {"a:v1", edits{0: onPod(simulate.StopDelay, "1h"), time.Second: deleted(30), 2 * time.Second: reboot}, time.Minute, []string{
			creating, ready, "2s Failed exit=255 remove",
		}},
		"shutdown": {"a:v1", edits{time.Second: shutDown, 2 * time.Second: reboot, 3 * time.Second: deleted(30)}, time.Minute, []string{
			creating, ready, "1.1s Succeeded exit=0 DisruptionTarget", "3s Succeeded exit=0 DisruptionTarget remove",
		}},
		"killed in a shutdown": {"a:v1", edits{0: onPod(simulate.StopDelay, "1h"), time.Second: shutDown}, time.Minute, []string{
			creating, ready, "31s Failed Terminated exit=137 DisruptionTarget",
		}},
		"outlives a shutdown": {"a:v1", edits{0: onPod(simulate.StopDelay, "1h"), time.Second: shutDown, 2 * time.Second: reboot}, time.Minute, []string{
			creating, ready, "2s Running exit=255", "2.1s Running restarts=1(exit=255) Ready",
		}},
		"rejected in a shutdown": {"a:v1", edits{0: shutDown, time.Second: reboot, 2 * time.Second: deleted(30)}, time.Minute, []string{
			"0s Failed NodeShutdown event=NodeShutdown", "1s Failed NodeShutdown", "2s Failed NodeShutdown remove",
		}},
		"breaks and heals": {"a:v1", edits{time.Second: onPod(simulate.BehaviorKey, "crash"), 1400 * ms: onPod(simulate.BehaviorKey, "healthy")}, time.Minute, []string{
			creating, ready, "1s Running exit=1", "1.4s Running restarts=1(exit=1) Ready",
		}},
		"pod overrides node": {"a:v1", edits{0: onNode(simulate.BehaviorKey, "unready"), time.Second: onPod(simulate.BehaviorKey, "healthy")}, time.Minute, []string{
			creating, "100ms Running event=Unhealthy", "1s Running Ready",
		}},
		"evicting node": {"a:v1", edits{0: onNode(simulate.BehaviorKey, "evict")}, time.Minute, []string{
			"0s Failed Evicted exit=137 DisruptionTarget event=Evicted",
		}},
		"succeeds": {"a:v1", edits{time.Second: onPod(simulate.BehaviorKey, "succeed"), 2 * time.Second: deleted(30)}, time.Minute, []string{
			creating, ready, "1s Succeeded exit=0", "2s Succeeded exit=0 remove",
		}},
		"a client's phase persists": {"a:v1", edits{50 * ms: func(w world) { w.pod.Status.Phase = corev1.PodFailed }}, time.Minute, []string{
			creating, "50ms Failed exit=137",
		}},
		"stops": {"a:v1", edits{0: onPod(simulate.StopDelay, "2s"), time.Second: deleted(30)}, time.Minute, []string{
			creating, ready, "3s Succeeded exit=0 remove",
		}},
		"killed after its grace period": {"a:v1", edits{0: onPod(simulate.StopDelay, "1h"), time.Second: deleted(5)}, time.Minute, []string{
			creating, ready, "6s Failed exit=137 remove",
		}},
		"left behind by a forced deletion": {"a:v1", edits{time.Second: deleted(0)}, time.Minute, []string{
			creating, ready, "1s Failed exit=137", "2s Failed exit=137 remove",
		}},
		"deleted before it starts": {"a:v1", edits{50 * ms: deleted(30)}, time.Minute, []string{creating, "50ms Failed exit=137 remove"}},
		"node down and back": {"a:v1", edits{time.Second: onNode(simulate.Down, "true"), 9 * time.Second: onNode(simulate.Down, "")}, time.Minute, []string{
			creating, ready, "1s Running", "9s Running Ready",
		}},
		"stuck terminating while down": {"a:v1", edits{time.Second: onNode(simulate.Down, "true"), 2 * time.Second: deleted(1), 9 * time.Second: onNode(simulate.Down, "")}, time.Minute, []string{
			creating, ready, "1s Running", "9s Running Ready", "9.1s Succeeded exit=0 remove",
		}},
		"no start while down": {"a:v1", edits{0: onNode(simulate.Down, "true"), 9 * time.Second: onNode(simulate.Down, "")}, time.Minute, []string{
			"9s Pending ContainerCreating", "9.1s Running Ready",
		}},
		"image edited in place": {"a:v1", edits{time.Second: func(w world) { w.pod.Spec.Containers[0].Image = "a:v2" }}, time.Minute, []string{
			creating, ready, "1s Running ContainerCreating", "1.1s Running restarts=1(exit=0) Ready",
		}},
		"init container": {"a:v1", edits{0: withInit("i:v1", nil)}, time.Minute, []string{initializing, "100ms Running exit=0 Ready"}},
		"crashing init container": {"a:v1", edits{0: withInit("i:crash", nil)}, 300 * ms, []string{
			initializing, "100ms Pending PodInitializing", "300ms Pending exit=1 PodInitializing",
		}},
		"deleted while initializing": {"a:v1", edits{0: withInit("i:crash", nil), 1400 * ms: deleted(30)}, time.Minute, []string{
			initializing, "100ms Pending PodInitializing", "300ms Pending exit=1 PodInitializing", "1.1s Pending restarts=1(exit=1) PodInitializing",
			"1.3s Pending exit=1 restarts=1(exit=1) PodInitializing", "1.4s Failed exit=1 PodInitializing remove",
		}},
		"unready sidecar": {"a:v1", edits{0: withInit("i:unready", new(corev1.ContainerRestartPolicyAlways))}, time.Minute, []string{
			initializing, "100ms Running event=Unhealthy",
		}},
		"readiness gate": {"a:v1", edits{
			0: func(w world) { w.pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "gate"}} },
			time.Second: func(w world) {
				setCondition(&w.pod.Status, verdict{}.condition("gate"), epoch)
			},
		}, time.Minute, []string{creating, "100ms Running", "1s Running Ready"}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, transcript(tc.image, tc.script, tc.until)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestCrashLoopBacksOff(t *testing.T) {
	var got []string
	for _, line := range transcript("a:crash", nil, 30*time.Second) {
		if at, _, ok := strings.Cut(line, " Running restarts="); ok {
			got = append(got, at)
		}
	}
	if want := []string{"1.1s", "2.1s", "3.1s", "4.6s", "7.1s", "11.6s", "20.1s"}; !slices.Equal(got, want) {
		t.Errorf("restarted at %v, want %v", got, want)
	}
}

func TestOnlyTheTagDecidesBehavior(t *testing.T) {
	for image, want := range map[string]simulate.Behavior{
		"agent:latest":               simulate.Healthy,
		"crash-reporter":             simulate.Healthy,
		"registry:5000/translate":    simulate.Healthy,
		"registry:5000/agent:v2late": simulate.Late,
		"agent:missing@sha256:00":    simulate.Missing,
	} {
		if got := (settings{}).behavior(image); got != want {
			t.Errorf("%s is %s, want %s", image, got, want)
		}
	}
}
