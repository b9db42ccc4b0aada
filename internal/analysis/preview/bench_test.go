//go:build unix

package preview_test

import (
	"bytes"
	"maps"
	"runtime"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
)

type benchCase struct {
	name, policy string
	// status is added to the policy's, to give its mode.
	status map[string]any
	edits  []pt.Edit
}

// BenchmarkPlan reads a dump and plans a new image, at 500 nodes and at 5,000. It reports CPU time, which other work on the
// machine changes little.
func BenchmarkPlan(b *testing.B) {
	const defaults, waves = "{rollout: {}}", "{rollout: {waves: [{count: 1%, spreadBy: zone, soak: 10m, approval: Manual}, {eachValueOf: zone}]}}"
	guarded, companion := map[string]any{"mode": "Companion", "webhook": true, "guarded": true}, map[string]any{"mode": "Companion", "webhook": true}
	for _, c := range []benchCase{
		{name: "no-policy"},
		{name: "no-policy-surge", edits: []pt.Edit{pt.Budget("0", "1")}},
		{name: "replace", policy: defaults},
		{name: "replace-waves", policy: waves},
		{name: "guarded", policy: defaults, status: guarded},
		{name: "guarded-waves", policy: waves, status: guarded},
		{name: "guarded-10%", policy: defaults, status: guarded, edits: []pt.Edit{pt.Budget("10%", "0")}},
		{name: "unguarded-waves", policy: waves, status: companion, edits: []pt.Edit{pt.OnDelete}},
	} {
		b.Run(c.name, func(b *testing.B) {
			planSmall, planLarge := c.prepare(b, 500), c.prepare(b, 5000)
			var small, large time.Duration
			for b.Loop() {
				small, large = small+cpuTime(b, planSmall), large+cpuTime(b, planLarge)
			}
			b.ReportMetric(small.Seconds()/float64(b.N), "cpu-s/500-nodes")
			b.ReportMetric(large.Seconds()/float64(b.N), "cpu-s/5000-nodes")
			b.ReportMetric(float64(large)/float64(small), "ratio")
		})
	}
}

func (c benchCase) prepare(b *testing.B, nodes int) func() {
	f := pt.NewFleet(b, nodes, c.edits...)
	for i, pod := range f.Pods {
		// Pods that start at different speeds end at different times, and each of those is a decision.
		pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(pod.CreationTimestamp.Add(time.Duration(5+i*7%26) * time.Second))
		if c.status["guarded"] == true {
			pod.Annotations = map[string]string{cluster.GuardAnnotation: must(cluster.NewDaemonSet(f.DaemonSet))(b).MarkValue()}
		}
	}
	if c.policy != "" {
		f.SetPolicy(c.policy)
		maps.Copy(f.Policy.Object["status"].(map[string]any), c.status)
	}
	data := f.Dump()
	_, change := stage(b, f, pt.Agent(append(c.edits, pt.V2)...), "")
	return func() {
		s := must(dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(data)}, snapshot.Scope{}))(b)
		if result := must(preview.New(s).Preview(change))(b); len(result.Replace) != nodes || result.Stalls || result.Paced != (c.policy != "") {
			b.Fatalf("%d of %d nodes are replaced; warnings: %v", len(result.Replace), nodes, result.Warnings)
		}
	}
}

func cpuTime(b *testing.B, run func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := used()
	run()
	return used() - before
}
