package real_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// patience is for what takes a real kubelet several back-offs.
const patience = 5 * time.Minute

// landmark is a state that a pod passes whatever the timing, and what rollcall must read in it.
type landmark struct {
	// shows is a part of what report gives.
	shows   string
	trouble cluster.TroubleKind
}

var (
	creating = landmark{"main: ContainerCreating", ""}
	ready    = landmark{" Ready=True", ""}
	stopped  = landmark{"Succeeded, deleted", cluster.PodSucceeded}
	killed   = landmark{"Failed, deleted", cluster.PodFailed}
)

// A life is that of one pod, which is deleted before its last landmark.
type life struct {
	name, image string
	edit        func(*corev1.Pod)
	landmarks   []landmark
	// realOnly is for what the sandbox does not simulate.
	realOnly bool
}

var lives = []life{
	{name: "crash", image: crashImage, landmarks: []landmark{creating, {"main: CrashLoopBackOff", cluster.CrashLoop}, killed}},
	{
		name: "init", image: firstImage,
		edit:      func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{{Name: "init", Image: crashImage}} },
		landmarks: []landmark{{"main: PodInitializing", ""}, {"init: CrashLoopBackOff", cluster.CrashLoop}, killed},
	},
	{name: "missing", image: missingImage, landmarks: []landmark{creating, {"ErrImagePull", cluster.ImagePull}, {"ImagePullBackOff", cluster.ImagePull}, killed}},
	{name: "healthy", image: firstImage, landmarks: []landmark{creating, ready, {"Running, deleted", ""}, stopped}},
	{name: "unready", image: unreadyImage, landmarks: []landmark{creating, {"main: running", cluster.ProbeFailing}, stopped}},
	{
		name: "ignores-sigterm", image: firstImage,
		edit: func(p *corev1.Pod) {
			p.Annotations = map[string]string{simulate.StopDelay: "1h"}
			p.Spec.Containers[0].Command = []string{"/sh", "-c", ": >" + readyFile + "; sleep 86400; exit"}
			p.Spec.TerminationGracePeriodSeconds = new(int64(3))
		},
		landmarks: []landmark{creating, ready, killed},
	},
	{
		name: "no-such-command", image: firstImage, realOnly: true,
		edit:      func(p *corev1.Pod) { p.Spec.Containers[0].Command = []string{"/absent"} },
		landmarks: []landmark{creating, {"RunContainerError", cluster.ContainerConfig}, {"CrashLoopBackOff", cluster.ContainerConfig}, killed},
	},
	{
		name: "no-such-config", image: firstImage, realOnly: true,
		edit: func(p *corev1.Pod) {
			p.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "absent"}}}}
		},
		landmarks: []landmark{creating, {"CreateContainerConfigError", cluster.ContainerConfig}, killed},
	},
}

func TestTheSimulatedKubeletReportsWhatARealOneDoes(t *testing.T) {
	isolated(t, func(t *testing.T) {
		c := newCluster(t)
		harness.Must(t, os.WriteFile(filepath.Join(cniConfigDir, "pods.conflist"), podNetwork(t), 0o644))
		c.waitNode(corev1.ConditionTrue, "")
		sc := c.Scope(t, 1)
		observer := sc.Observe("")
		nodes := func(l life) []string {
			if l.realOnly {
				return []string{nodeName}
			}
			return []string{nodeName, sc.Nodes[0]}
		}

		for _, l := range lives {
			for _, node := range nodes(l) {
				_, err := c.Client.CoreV1().Pods(sc.Namespace).Create(t.Context(), l.pod(node), metav1.CreateOptions{})
				harness.Must(t, err)
				// A busy kubelet would report only the latest of a pod's first states.
				firstShowing(t, observer, l.pod(node).Name, l.landmarks[0])
			}
		}
		for _, l := range lives {
			for _, node := range nodes(l) {
				for _, mark := range l.landmarks {
					if !strings.Contains(mark.shows, "deleted") {
						firstShowing(t, observer, l.pod(node).Name, mark)
					}
				}
			}
		}
		sc.Kubectl("delete", "pods", "--all", "--timeout="+patience.String())

		for _, l := range lives {
			for _, mark := range l.landmarks {
				actual := firstShowing(t, observer, l.pod(nodeName).Name, mark)
				what := fmt.Sprintf("%s at %q", l.name, mark.shows)
				var trouble cluster.TroubleKind
				if found := cluster.NewPod(actual).Trouble; found != nil {
					trouble = found.Kind
				}
				harness.Equal(t, what+": the trouble", trouble, mark.trouble)
				if !l.realOnly {
					harness.Equal(t, what+": the simulated status", report(firstShowing(t, observer, l.pod(sc.Nodes[0]).Name, mark)), report(actual))
				}
			}
		}
	})
}

func (l life) pod(node string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: l.name + "-on-" + node},
		Spec: corev1.PodSpec{NodeName: node, DNSPolicy: corev1.DNSDefault, Containers: []corev1.Container{{
			Name: "main", Image: l.image,
			ReadinessProbe: &corev1.Probe{PeriodSeconds: 3, TimeoutSeconds: 60, ProbeHandler: corev1.ProbeHandler{
				Exec: &corev1.ExecAction{Command: []string{"/sh", "-c", "test -e " + readyFile}},
			}},
		}}},
	}
	if l.edit != nil {
		l.edit(pod)
	}
	return pod
}

// firstShowing waits for a pod to reach a landmark, and returns it as it first was there.
func firstShowing(t *testing.T, observer *harness.Observer, name string, mark landmark) (pod *corev1.Pod) {
	t.Helper()
	harness.EventuallyWithin(t, patience, fmt.Sprintf("pod %s to show %q", name, mark.shows), func() error {
		var seen []string
		for _, moment := range observer.History() {
			if pod = moment.Pod; pod != nil && pod.Name == name {
				if seen = append(seen, report(pod)); strings.Contains(report(pod), mark.shows) {
					return nil
				}
			}
		}
		return fmt.Errorf("%s", strings.Join(slices.Compact(seen), "\n"))
	})
	return pod
}

// report gives a pod's status without what depends on timing or on the node.
func report(pod *corev1.Pod) string {
	lines := []string{string(pod.Status.Phase)}
	if pod.DeletionTimestamp != nil {
		lines[0] += ", deleted"
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if pod.DeletionTimestamp != nil && c.State.Terminated != nil {
			// A real kubelet shows the exit before the last only if the deletion did not meet the container in a back-off.
			c.LastTerminationState = corev1.ContainerState{}
		}
		lines = append(lines, fmt.Sprintf("%s: %s, before: %s, restarted=%t started=%t ready=%t",
			c.Name, state(c.State), state(c.LastTerminationState), c.RestartCount > 0, ptr.Deref(c.Started, false), c.Ready))
	}
	var conditions []string
	for _, c := range pod.Status.Conditions {
		conditions = append(conditions, fmt.Sprintf(" %s=%s %s %s", c.Type, c.Status, c.Reason, c.Message))
	}
	slices.Sort(conditions)
	return strings.Join(append(lines, conditions...), "\n")
}

func state(s corev1.ContainerState) string {
	switch {
	case s.Waiting != nil:
		return s.Waiting.Reason
	case s.Running != nil:
		return "running"
	case s.Terminated != nil:
		return fmt.Sprintf("%s (%d)", s.Terminated.Reason, s.Terminated.ExitCode)
	}
	return "none"
}
