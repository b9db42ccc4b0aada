package controller_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestSucceededAndFailedPodsAreReplacedOnce(t *testing.T) {
	underEachStrategy(t, 3, func(s scene, strategy func(*appsv1.DaemonSet)) {
		pods := s.install(strategy)
		observer := s.Observe(app)
		succeeded, failed := pods[s.Nodes[0]], pods[s.Nodes[1]]
		s.SetPodBehavior(succeeded.Name, simulate.Succeed)
		s.SetPodBehavior(failed.Name, simulate.Evict)

		s.waitCreations(observer, 2)
		s.waitRunning(v1, s.Nodes...)
		s.Settle(app)
		s.checkChanges(observer, s.Nodes[:2], s.Nodes[:2])
		s.waitEvent(corev1.EventTypeNormal, "SucceededDaemonPod",
			fmt.Sprintf("Found succeeded daemon pod %s/%s on node %s, will try to delete it", s.Namespace, succeeded.Name, s.Nodes[0]))
		s.waitEvent(corev1.EventTypeWarning, "FailedDaemonPod",
			fmt.Sprintf("Found failed daemon pod %s/%s on node %s, will try to kill it", s.Namespace, failed.Name, s.Nodes[1]))
	})
}

func TestNodeThatEvictsEveryPodIsBackedOffFrom(t *testing.T) {
	underEachStrategy(t, 2, func(s scene, strategy func(*appsv1.DaemonSet)) {
		pods := s.install(strategy)
		observer := s.Observe(app)
		bad, good := s.Nodes[0], s.Nodes[1]
		began := time.Now()
		s.SetNodeBehavior(bad, simulate.Evict)

		// The first failed pod goes at once, and the next ones after 1, 2 and 4 seconds. A slow machine only adds to that.
		for i, created := range s.waitCreations(observer, 4) {
			if took, least := created.At.Sub(began), time.Duration(1<<i-1)*time.Second; took < least {
				s.t.Errorf("replacement %d came after %s, want %s or more", i+1, took, least)
			}
		}
		if touched := observer.History().Nodes(); slices.Contains(touched, good) {
			s.t.Errorf("the pod on %s changed", good)
		}

		// Neither other nodes nor a new template wait for that node.
		s.DeletePod(pods[good].Name)
		s.waitPod(good, v1)
		s.SetImage(app, v2)
		s.SetNodeBehavior(bad, "")
		s.waitPod(bad, v2)
	})
}
