package drain_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/kube/drain"
	"rollcall.dev/rollcall/internal/model/eviction"
)

func TestSelect(t *testing.T) {
	const (
		owned    = "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]"
		helper   = "labels: {rollcall.dev/helper: pre-pull}"
		later    = `creationTimestamp: "2026-01-05T12:00:05Z"`
		tolerant = "spec: {tolerations: [{operator: Exists}]}"
	)
	gpu, training := eviction.Rules{Resource: "nvidia.com/gpu"}, eviction.Rules{Selector: labels.SelectorFromSet(labels.Set{"tier": "training"})}
	for name, c := range map[string]struct {
		meta, rest string
		rules      eviction.Rules
		want       string
	}{
		"a replica":                   {meta: owned, want: "evicted"},
		"with an emptyDir":            {meta: owned, rest: "spec: {volumes: [{name: tmp, emptyDir: {}}]}", want: "evicted"},
		"terminating":                 {meta: owned + `, deletionTimestamp: "2026-01-05T12:00:00Z"`, want: "awaited"},
		"no controller":               {want: "unmanaged"},
		"no controller, by force":     {rules: eviction.Rules{Force: true}, want: "evicted"},
		"finished":                    {rest: "status: {phase: Succeeded}"},
		"a daemon":                    {meta: "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: cni, controller: true}]"},
		"static":                      {meta: "annotations: {kubernetes.io/config.mirror: x}"},
		"a helper pod":                {meta: helper + ", ownerReferences: [{apiVersion: apps/v1, kind: ControllerRevision, name: cni-1, controller: true}]"},
		"only labelled as one":        {meta: helper + ", " + owned, want: "evicted"},
		"tolerates the cordon":        {meta: owned, rest: tolerant, want: "evicted"},
		"has come through the cordon": {meta: owned + ", " + later, rest: tolerant},
		"was bound as it was set":     {meta: owned + ", " + later, want: "evicted"},
		"not selected":                {meta: owned, rules: training},
		"selected":                    {meta: owned + ", labels: {tier: training}", rules: training, want: "evicted"},
		"no GPU":                      {rules: gpu},
		"0 GPUs":                      {meta: owned, rest: "spec: {containers: [{resources: {limits: {nvidia.com/gpu: 0}}}]}", rules: gpu},
		"a GPU":                       {meta: owned, rest: "spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}", rules: gpu, want: "evicted"},
		"a GPU in an init container":  {meta: owned, rest: "spec: {initContainers: [{resources: {requests: {nvidia.com/gpu: 1}}}]}", rules: gpu, want: "evicted"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: corev1.PodSpec{NodeName: "n1"}}
		if err := yaml.UnmarshalStrict([]byte("{metadata: {"+c.meta+"}, "+c.rest+"}"), pod); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if c.rules.Selector == nil {
			c.rules.Selector = labels.Everything()
		}
		got := ""
		for _, selected := range drain.Select([]*corev1.Pod{pod}, eviction.Query{Rules: &c.rules, Start: time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)}) {
			if got = "evicted"; selected.Terminating {
				got = "awaited"
			} else if selected.Unmanaged {
				got = "unmanaged"
			}
		}
		if got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
