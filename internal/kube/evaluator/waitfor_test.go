package evaluator

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func workloadOf[T any](t *testing.T, from func(*T) workload, spec, status string) workload {
	t.Helper()
	var object T
	text := "{metadata: {generation: 2}, spec: {template: {metadata: {labels: {version: b}}}, " + spec + "}, status: {observedGeneration: " + status + "}}"
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return from(&object)
}

func TestWorkloadLag(t *testing.T) {
	deployment := func(status string) workload {
		return workloadOf(t, fromDeployment, "replicas: 2", status)
	}
	done := deployment("2, replicas: 2, updatedReplicas: 2, availableReplicas: 2")
	const daemons = "2, desiredNumberScheduled: 3, currentNumberScheduled: 3, numberAvailable: 3, updatedNumberScheduled: "
	for name, c := range map[string]struct {
		workload    workload
		label, want string
	}{
		"done":                {done, "", ""},
		"another version":     {done, "version", "has version=b; it needs a"},
		"no label there":      {done, "ours", "has no label ours"},
		"no label here":       {done, "neither", "the DaemonSet's pod template has no label neither"},
		"not observed":        {deployment("1, replicas: 2, updatedReplicas: 2, availableReplicas: 2"), "", "has not seen"},
		"an old pod is left":  {deployment("2, replicas: 3, updatedReplicas: 2, availableReplicas: 2"), "", "still rolling out"},
		"not yet available":   {deployment("2, replicas: 2, updatedReplicas: 2, availableReplicas: 1"), "", "1 available"},
		"a StatefulSet done":  {workloadOf(t, fromStatefulSet, "", "2, replicas: 1, updatedReplicas: 1, availableReplicas: 1"), "", ""},
		"a StatefulSet going": {workloadOf(t, fromStatefulSet, "", "2, replicas: 1, availableReplicas: 1"), "", "0 of 1 updated"},
		"a DaemonSet done":    {workloadOf(t, fromDaemonSet, "", daemons+"3"), "", ""},
		"a DaemonSet going":   {workloadOf(t, fromDaemonSet, "", daemons+"2"), "", "2 of 3 updated"},
	} {
		got := c.workload.lag(c.label, map[string]string{"version": "a", "ours": "x"})
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
