package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
)

func TestEndedByNode(t *testing.T) {
	for name, tc := range map[string]struct {
		exit *corev1.ContainerStateTerminated
		want bool
	}{
		"never ended":                 {nil, false},
		"containerd after a reboot":   {&corev1.ContainerStateTerminated{ExitCode: 255, Reason: "Unknown"}, true},
		"the runtime has no record":   {&corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}, true},
		"a program's own 255":         {&corev1.ContainerStateTerminated{ExitCode: 255, Reason: "Error"}, false},
		"killed for a liveness probe": {&corev1.ContainerStateTerminated{ExitCode: 137, Reason: "Error"}, false},
		"out of memory":               {&corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}, false},
		"another container's exit":    {&corev1.ContainerStateTerminated{ExitCode: 137, Reason: "RestartingAllContainers"}, false},
		"completed":                   {&corev1.ContainerStateTerminated{Reason: "Completed"}, false},
	} {
		if got := cluster.EndedByNode(tc.exit); got != tc.want {
			t.Errorf("%s: got %t, want %t", name, got, tc.want)
		}
	}
}
