package cluster_test

import (
	"cmp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
)

func TestAClockThatIsBehindDoesNotCutMinReadyShort(t *testing.T) {
	created := time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct{ started, ready, available time.Duration }{
		{time.Second, 5 * time.Second, 65 * time.Second},
		{-time.Hour, -time.Hour + 5*time.Second, 65 * time.Second},
		// The clock was set right in between.
		{-time.Hour, 5 * time.Second, 65 * time.Second},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)}, Status: corev1.PodStatus{
			StartTime:  new(metav1.NewTime(created.Add(c.started))),
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(created.Add(c.ready))}},
		}}
		if at, _ := cluster.NewPod(pod).AvailableAt(time.Minute); at.Sub(created) != c.available {
			t.Errorf("a pod that says it started %s after its creation is available after %s, want %s", c.started, at.Sub(created), c.available)
		}
	}
}

func TestOfPodsOfOneAgeTheWorkingOneHasTheNode(t *testing.T) {
	noon := time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)
	pod := func(name string, created, ready time.Duration) *cluster.Pod {
		return &cluster.Pod{Meta: cluster.Meta{Name: name}, Bound: true, Created: noon.Add(created), Ready: ready > 0, ReadySince: noon.Add(ready)}
	}
	order := []*cluster.Pod{
		pod("f", -time.Second, 0), pod("e", 0, time.Second), pod("c", 0, 2*time.Second), pod("d", 0, 2*time.Second),
		pod("a", 0, 0), pod("b", 0, -time.Second), {Created: noon.Add(-time.Hour)},
	}
	for i, a := range order {
		for j, b := range order {
			if got := cluster.ComparePods(a, b); got != cmp.Compare(i, j) {
				t.Errorf("%q against %q gives %d", a.Name, b.Name, got)
			}
		}
	}
}
