package cluster_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/cluster"
)

func podWithStatus(t *testing.T, status string) *cluster.Pod {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte("{"+status+"}"), &pod.Status); err != nil {
		t.Fatal(err)
	}
	return cluster.NewPod(&pod)
}

func TestRestartsCountByContainer(t *testing.T) {
	const (
		running = "ready: true, state: {running: {startedAt: '2026-01-05T12:00:00Z'}}"
		crashed = "lastState: {terminated: {exitCode: 1, startedAt: '2026-01-05T11:59:00Z', finishedAt: '2026-01-05T11:59:30Z'}}"
		ranLong = "lastState: {terminated: {exitCode: 1, startedAt: '2026-01-04T00:00:00Z', finishedAt: '2026-01-05T11:59:30Z'}}"
		reboot  = "lastState: {terminated: {exitCode: 255, reason: Unknown, startedAt: '2026-01-05T11:59:00Z', finishedAt: '2026-01-05T11:59:30Z'}}"
	)
	now := time.Date(2026, 1, 5, 12, 1, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		status        string
		most          int32
		byNode, loops bool
	}{
		"each of three once":         {"containerStatuses: [{restartCount: 1, " + running + "}, {restartCount: 1, " + running + "}, {restartCount: 1, " + running + "}]", 1, false, false},
		"a completed init container": {"initContainerStatuses: [{restartCount: 9, state: {terminated: {exitCode: 0}}}]", 0, false, false},
		"Ready between crashes":      {"containerStatuses: [{restartCount: 2, " + running + ", " + crashed + "}]", 2, false, true},
		"after a long run":           {"containerStatuses: [{restartCount: 7, " + running + ", " + ranLong + "}]", 7, false, false},
		"after a reboot":             {"containerStatuses: [{restartCount: 3, " + running + ", " + reboot + "}]", 3, true, false},
	} {
		pod := podWithStatus(t, c.status)
		byNode := pod.Restarted != nil && pod.Restarted.ByNode
		if pod.MostRestarts() != c.most || byNode != c.byNode || pod.CrashLooping(now) != c.loops || pod.CrashLooping(now.Add(time.Hour)) {
			t.Errorf("%s: got %+v", name, pod.Restarted)
		}
	}
}

func TestWhoEndedAPod(t *testing.T) {
	const byKubelet = "conditions: [{type: DisruptionTarget, status: 'True', reason: TerminationByKubelet, message: "
	for status, want := range map[string]cluster.Ending{
		"phase: Succeeded, " + byKubelet + "'Pod was terminated in response to imminent node shutdown.'}]":    cluster.NodeShutdown,
		"phase: Failed, reason: NodeShutdown, message: 'Pod was rejected: the node is shutting down'":         cluster.NodeShutdown,
		"phase: Failed, reason: Evicted, " + byKubelet + "'The node was low on resource: memory.'}]":          cluster.NodePressure,
		"phase: Failed, reason: Evicted, message: 'Pod was rejected: The node had condition: [DiskPressure]'": cluster.Rejection,
		"phase: Failed, conditions: [{type: DisruptionTarget, status: 'True', reason: DeletionByPodGC}]":      cluster.NodeRemoval,
		"phase: Failed, reason: Evicted, message: 'Pod ephemeral local storage usage exceeds the limit'":      cluster.NotByNode,
	} {
		if got := podWithStatus(t, status).EndedBy; got != want {
			t.Errorf("%s: got %d, want %d", status, got, want)
		}
	}
}

func TestADeadNodeIsDownWhateverItsNetworkPluginLastSaid(t *testing.T) {
	const noNetwork = ", {type: NetworkUnavailable, status: 'True'}"
	for conditions, want := range map[string]bool{
		"{type: Ready, status: 'False', message: cni plugin not initialized}" + noNetwork: false,
		"{type: Ready, status: Unknown}" + noNetwork:                                      true,
		"{type: Ready, status: 'False', message: node is shutting down}" + noNetwork:      true,
	} {
		var node corev1.Node
		if err := yaml.UnmarshalStrict([]byte("["+conditions+"]"), &node.Status.Conditions); err != nil {
			t.Fatal(err)
		}
		if got := cluster.NewNode(&node).Down(); got != want {
			t.Errorf("%s: down is %t", conditions, got)
		}
	}
}
