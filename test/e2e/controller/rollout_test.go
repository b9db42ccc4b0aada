package controller_test

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestRollingUpdateFillsItsBudgetAndKeepsToIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		strategy           func(*appsv1.DaemonSet)
		unavailable, surge int
	}{
		"maxUnavailable count":      {harness.MaxUnavailable("2"), 2, 0},
		"maxUnavailable percentage": {harness.MaxUnavailable("41%"), 3, 0},
		"maxSurge count":            {harness.MaxSurge("2"), 0, 2},
		"maxSurge percentage":       {harness.MaxSurge("41%"), 0, 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 5)
			s.install(c.strategy)
			observer := s.Observe(app)
			budget := c.unavailable + c.surge

			s.SetImage(app, held)
			s.waitCreations(observer, budget)
			s.Settle(app)
			s.checkChanges(observer, s.Nodes[:budget], s.Nodes[:c.unavailable])

			for _, node := range s.Nodes {
				s.SetPodBehavior(s.waitPod(node, held).Name, simulate.Healthy)
			}
			s.waitRunning(held, s.Nodes...)
			s.checkChanges(observer, s.Nodes, s.Nodes)
			harness.Equal(t, "most nodes unavailable", observer.History().PeakUnavailable(s.Nodes), c.unavailable)
			harness.Equal(t, "most nodes surging", observer.History().PeakSurge(), c.surge)
		})
	}
}

func TestRollingUpdateGoesInTheOrderOfNodeNames(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"maxUnavailable", "maxSurge"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 4)
			s.AddNode(func(n *corev1.Node) { n.Name = s.Namespace + "-first-by-name" })
			s.install(strategies[name])
			for _, image := range []string{v2, v3} {
				observer := s.Observe(app)
				s.roll(image)
				harness.Equal(t, "order of creations", observer.History().Creations().Nodes(), sorted(s.Nodes))
				harness.Equal(t, "order of deletions", observer.History().Deletions().Nodes(), sorted(s.Nodes))
			}
		})
	}
}

func TestPercentageFollowsTheNumberOfDesiredNodes(t *testing.T) {
	s := newScene(t, 4)
	s.install(harness.MaxUnavailable("25%"))
	observer := s.Observe(app)
	s.SetImage(app, held)
	s.waitPod(s.Nodes[0], held)

	// A quarter of five nodes rounds up to two. The new node uses the second place until it is available.
	joined := s.AddNode()
	pod := s.waitPod(joined, held)
	s.Settle(app)
	s.checkChanges(observer, []string{s.Nodes[0], joined}, s.Nodes[:1])

	s.SetPodBehavior(pod.Name, simulate.Healthy)
	s.waitPod(s.Nodes[1], held)
	s.Settle(app)
	s.checkChanges(observer, []string{s.Nodes[0], s.Nodes[1], joined}, s.Nodes[:2])
}

func TestMinReadySecondsPacesTheRollout(t *testing.T) {
	const minReady = 2 * time.Second
	t.Parallel()
	for _, name := range []string{"maxUnavailable", "maxSurge"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3)
			s.install(strategies[name], func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = int32(minReady.Seconds()) })
			observer := s.Observe(app)
			s.roll(v2)

			available := func(pod *corev1.Pod, at time.Time) bool {
				return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
					return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && at.Sub(c.LastTransitionTime.Time) >= minReady
				})
			}
			worst := observer.History().Peak(func(m harness.Moment) int {
				return len(slices.DeleteFunc(slices.Clone(s.Nodes), func(node string) bool {
					return slices.ContainsFunc(m.Nodes[node], func(pod *corev1.Pod) bool { return available(pod, m.At) })
				}))
			})
			harness.Equal(t, "most nodes without an available pod", worst, map[string]int{"maxUnavailable": 1, "maxSurge": 0}[name])
		})
	}
}

func TestBrokenTemplatesInARowTouchOneNode(t *testing.T) {
	s := newScene(t, 3)
	before := s.install()
	observer := s.Observe(app)
	for _, image := range []string{"agent:v2-crash", "agent:v3-missing", "agent:v4-unready"} {
		s.SetImage(app, image)
		s.waitPod(s.Nodes[0], image)
	}
	after := s.roll(v1)

	four := slices.Repeat(s.Nodes[:1], 4)
	s.checkChanges(observer, four, four)
	for _, node := range s.Nodes[1:] {
		harness.Equal(t, "pod on "+node, after[node].UID, before[node].UID)
	}
}

func TestUnavailableOldPodsGoFirstAndUseTheBudget(t *testing.T) {
	s := newScene(t, 4)
	pods := s.install()
	for _, node := range s.Nodes[2:] {
		s.SetPodBehavior(pods[node].Name, simulate.Crash)
	}
	s.waitStatus(counts{desired: 4, current: 4, ready: 2, available: 2, unavailable: 2, updated: 4})
	observer := s.Observe(app)

	s.SetImage(app, held)
	s.waitCreations(observer, 2)
	s.Settle(app)
	s.checkChanges(observer, s.Nodes[2:], s.Nodes[2:])
}

func TestSurgeAimsNoPodAtNodesThatTheTemplateStoppedTolerating(t *testing.T) {
	s := newScene(t, 4)
	tainted, plain := s.Nodes[:2], s.Nodes[2:]
	for _, node := range tainted {
		s.setTaint(node, corev1.TaintEffectNoSchedule)
	}
	s.install(harness.MaxSurge("1"), tolerating("dedicated"))
	observer := s.Observe(app)

	s.UpdateDaemonSet(app, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Tolerations, ds.Spec.Template.Spec.Containers[0].Image = nil, v2
	})
	s.waitRunning(v2, plain...)
	s.checkChanges(observer, plain, s.Nodes)
	harness.Equal(t, "most nodes unavailable", observer.History().PeakUnavailable(plain), 0)
}

func TestOnDeleteWaitsForDeletionsUntilSwitchedToRollingUpdate(t *testing.T) {
	s := newScene(t, 4)
	pods := s.install(harness.OnDelete)
	observer := s.Observe(app)

	s.SetImage(app, v2)
	s.Settle(app)
	s.checkChanges(observer, nil, nil)

	s.DeletePod(pods[s.Nodes[2]].Name)
	s.waitStatus(counts{desired: 4, current: 4, ready: 4, available: 4, updated: 1})
	s.Settle(app)
	s.checkChanges(observer, s.Nodes[2:3], s.Nodes[2:3])

	s.UpdateDaemonSet(app, harness.MaxUnavailable("1"))
	s.waitRunning(v2, s.Nodes...)
	s.checkChanges(observer, s.Nodes, s.Nodes)
	harness.Equal(t, "most nodes unavailable", observer.History().PeakUnavailable(s.Nodes), 1)
}

func TestSwitchingToOnDeleteStopsARollout(t *testing.T) {
	s := newScene(t, 3)
	s.install()
	observer := s.Observe(app)
	s.SetImage(app, held)
	first := s.waitPod(s.Nodes[0], held)

	s.UpdateDaemonSet(app, harness.OnDelete)
	s.Settle(app)
	s.SetPodBehavior(first.Name, simulate.Healthy)
	s.waitStatus(counts{desired: 3, current: 3, ready: 3, available: 3, updated: 1})
	s.Settle(app)
	s.checkChanges(observer, s.Nodes[:1], s.Nodes[:1])
}

func TestSwitchingOffSurgeLeavesOnePodOnEachNode(t *testing.T) {
	s := newScene(t, 3)
	s.install(harness.MaxSurge("2"))
	observer := s.Observe(app)
	s.SetImage(app, held)
	s.waitCreations(observer, 2)
	// During a surge, a node counts by its old pod.
	s.waitStatus(counts{desired: 3, current: 3, ready: 3, available: 3})

	s.UpdateDaemonSet(app, harness.MaxUnavailable("1"))
	s.WaitImages(app, map[string]string{s.Nodes[0]: held, s.Nodes[1]: v1, s.Nodes[2]: v1})
	s.roll(v3)
	harness.Equal(t, "most nodes unavailable", observer.History().PeakUnavailable(s.Nodes), 1)
}
