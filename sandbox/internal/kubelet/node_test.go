package kubelet

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestNodeConditions(t *testing.T) {
	write := func(i int, status corev1.ConditionStatus) func(world) {
		return func(w world) { w.node.Status.Conditions[i].Status = status }
	}
	// The order is memory, disk, PID, Ready.
	for name, tc := range map[string]struct {
		changes []func(world)
		want    string
	}{
		"registers":            {nil, "False False False True"},
		"down":                 {[]func(world){onNode(simulate.Down, "true")}, "Unknown Unknown Unknown Unknown"},
		"back":                 {[]func(world){onNode(simulate.Down, "true"), onNode(simulate.Down, "")}, "False False False True"},
		"shutdown":             {[]func(world){shutDown}, "False False False False"},
		"powered off":          {[]func(world){shutDown, onNode(simulate.Down, "true")}, "Unknown Unknown Unknown Unknown"},
		"booted":               {[]func(world){shutDown, reboot}, "False False False True"},
		"pressure":             {[]func(world){onNode(simulate.Pressure, "memory, pid")}, "True False True True"},
		"pressure ends":        {[]func(world){onNode(simulate.Pressure, "disk"), onNode(simulate.Pressure, "")}, "False False False True"},
		"back under pressure":  {[]func(world){onNode(simulate.Pressure, "disk"), onNode(simulate.Down, "true"), onNode(simulate.Down, "")}, "False True False True"},
		"a client's ones stay": {[]func(world){write(0, corev1.ConditionTrue), write(3, corev1.ConditionFalse)}, "True False False False"},
	} {
		t.Run(name, func(t *testing.T) {
			node := simulate.Node("n", 0)
			node.Status = *nodeStatus(node, "v1", "198.18.0.1", epoch)
			for _, change := range tc.changes {
				change(world{node: node})
				before := node.Status.Conditions[3]
				node.Status = *nodeStatus(node, "v1", "", epoch)
				if after := node.Status.Conditions[3]; after.Status != before.Status && after.LastHeartbeatTime.Equal(&before.LastHeartbeatTime) {
					t.Error("Ready changed without a new heartbeat time")
				}
			}
			var got []string
			for _, c := range node.Status.Conditions {
				got = append(got, string(c.Status))
			}
			if got := strings.Join(got, " "); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
			if diff := cmp.Diff(&node.Status, nodeStatus(node, "v1", "", epoch.Add(time.Hour))); diff != "" {
				t.Errorf("an idle node would be written again:\n%s", diff)
			}
		})
	}
}

func TestNodeKeepsItsOwnResources(t *testing.T) {
	node := simulate.Node("n", 0)
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")}
	got := nodeStatus(node, "v1", "198.18.0.1", epoch).Allocatable
	if got.Cpu().String() != "500m" || got.Pods().Value() != 110 {
		t.Errorf("allocatable is %v, want 500m of CPU and 110 pods", got)
	}
}
