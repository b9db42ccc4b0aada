package dump_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/text"
)

// midRollout has one of each kind that a dump is read for.
const midRollout = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n1","labels":{"z":"a"}},"status":{"conditions":[{"type":"Ready","status":"True"}]}}
{"apiVersion":"v1","kind":"Node","metadata":{"name":"n2"},"spec":{"taints":[{"key":"k","effect":"NoExecute"}]}}
{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"name":"a","uid":"u","generation":2},"spec":{"selector":{"matchLabels":{"a":"b"}},
 "template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"c","image":"i:2"}]}}},"status":{"observedGeneration":2}}
{"apiVersion":"apps/v1","kind":"ControllerRevision","metadata":{"name":"a-h","labels":{"a":"b","controller-revision-hash":"h"},
 "ownerReferences":[{"apiVersion":"apps/v1","kind":"DaemonSet","name":"a","uid":"u","controller":true}]},"revision":1,
 "data":{"spec":{"template":{"spec":{"containers":[{"name":"c","image":"i:1"}]}}}}}
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","uid":"p","labels":{"a":"b","controller-revision-hash":"h"},
 "ownerReferences":[{"apiVersion":"apps/v1","kind":"DaemonSet","name":"a","uid":"u","controller":true}]},"spec":{"nodeName":"n1"},
 "status":{"containerStatuses":[{"name":"c","restartCount":3,"state":{"waiting":{"reason":"CrashLoopBackOff"}}}]}}
{"apiVersion":"v1","kind":"Event","metadata":{"name":"e"},"involvedObject":{"kind":"Pod","name":"p"},"lastTimestamp":"2026-01-01T00:00:00Z"}
`

const pacing = `{"apiVersion":"rollcall.dev/v1alpha1","kind":"DaemonSetPolicy","metadata":{"name":"a"},"spec":{"rollout":{"waves":[{"name":"w","count":1}]}},
 "status":{"observedGeneration":1,"phase":"Progressing","daemonSetUID":"u","stableRevision":"h","progress":{"wave":{"name":"w"}},"slots":[{"node":"n1","revision":"t"}]}}`

// A dump is either refused with a place, or fit for the reports that are made from it.
func FuzzDump(f *testing.F) {
	f.Add(midRollout)
	f.Add(midRollout + pacing)
	f.Add(midRollout + midRollout)
	f.Add("{apiVersion: v1, kind: Node, metadata: {name: n1}}\n---\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a, uid: u}, spec: " +
		"{selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}")
	f.Add("{\"apiVersion\":\"v1\",\"items\":[\n {\"metadata\":{\"name\":\"a\",\"labels\":{}}},\n {\"metadata\":{\"name\":\"b\"},\"status\":{\"conditions\":[{\"lastHeartbeatTime\":null}]}}],\"kind\":\"NodeList\"}")
	f.Fuzz(func(t *testing.T, input string) {
		s, err := dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(input)}, snapshot.Scope{})
		if err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				if !strings.HasPrefix(line, "stdin") || text.Safe(line) != line {
					t.Errorf("a refusal without a place, or unsafe: %q", line)
				}
			}
			return
		}
		if len(s.Nodes) == 0 {
			t.Error("read a dump without nodes")
		}
		wantAscending(t, s.Nodes)
		wantAscending(t, s.Pods)
		wantAscending(t, s.DaemonSets)
		cluster := explain.NewCluster(s, s.Time)
		for _, ds := range s.DaemonSets {
			report, err := cluster.Report(ds)
			if err != nil {
				continue
			}
			counted := 0
			for _, n := range report.States {
				counted += n
			}
			if len(report.Nodes) != len(s.Nodes) || counted != len(s.Nodes) {
				t.Errorf("of %d nodes, %d are explained and %d counted", len(s.Nodes), len(report.Nodes), counted)
			}
		}
	})
}

func wantAscending[T metav1.Object](t *testing.T, objects []T) {
	t.Helper()
	for i := 1; i < len(objects); i++ {
		a, b := objects[i-1], objects[i]
		if a.GetNamespace() > b.GetNamespace() || (a.GetNamespace() == b.GetNamespace() && a.GetName() >= b.GetName()) {
			t.Errorf("%s/%s comes before %s/%s", a.GetNamespace(), a.GetName(), b.GetNamespace(), b.GetName())
		}
	}
}
