package dump

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump/dumpgen"
	"rollcall.dev/rollcall/internal/files/manifest"
)

const (
	node      = `{apiVersion: v1, kind: Node, metadata: {name: n1, creationTimestamp: "2026-01-01T00:00:00Z"}}`
	agentSpec = `selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}`
	owned     = `ownerReferences: [{kind: DaemonSet, name: agent, uid: ds, controller: true}]`
)

func readDump(scope snapshot.Scope, docs ...string) (*snapshot.Snapshot, error) {
	return Read(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(docs, "\n---\n"))}, scope)
}

func mustRead(t *testing.T, scope snapshot.Scope, docs ...string) *snapshot.Snapshot {
	t.Helper()
	s, err := readDump(scope, docs...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func names[T metav1.Object](objects []T) string {
	var all []string
	for _, object := range objects {
		all = append(all, object.GetNamespace()+"/"+object.GetName())
	}
	return strings.Join(all, " ")
}

func generate(tb testing.TB, write func(io.Writer) error) string {
	tb.Helper()
	var text bytes.Buffer
	if err := write(&text); err != nil {
		tb.Fatal(err)
	}
	return text.String()
}

func TestLongJSONAndYAMLDumpsAgree(t *testing.T) {
	cluster := dumpgen.Cluster{Nodes: 100, PodsPerNode: 6}
	fromJSON := mustRead(t, snapshot.Scope{}, generate(t, cluster.WriteJSON))
	if got := [...]int{len(fromJSON.Nodes), len(fromJSON.Pods), len(fromJSON.DaemonSets), len(fromJSON.Revisions)}; got != [...]int{100, 600, 1, 1} {
		t.Errorf("nodes, pods, DaemonSets, revisions = %v", got)
	}
	if diff := cmp.Diff(fromJSON, mustRead(t, snapshot.Scope{}, generate(t, cluster.WriteYAML))); diff != "" {
		t.Error(diff)
	}
}

// With every field set, the shortcuts must lose nothing that trim keeps.
func TestShortcutsAgreeWithPlainDecoding(t *testing.T) {
	for seed := range int64(10) {
		filler := randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 2).Funcs(
			func(*metav1.FieldsV1, randfill.Continue) {},
			func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31()) },
		)
		var pod, wantPod corev1.Pod
		var host, wantHost corev1.Node
		filler.Fill(&pod)
		filler.Fill(&host)
		pod.APIVersion, pod.Kind, pod.Name, pod.Namespace = "v1", "Pod", "p", "ns"
		host.APIVersion, host.Kind, host.Name, host.Namespace = "v1", "Node", "n", ""
		var docs []string
		for from, into := range map[metav1.Object]metav1.Object{&pod: &wantPod, &host: &wantHost} {
			text, err := json.Marshal(from)
			if err == nil {
				err = json.Unmarshal(text, into)
			}
			if err != nil {
				t.Fatal(err)
			}
			snapshot.Trim(into)
			docs = append(docs, string(text), string(text))
		}
		got := mustRead(t, snapshot.Scope{}, docs...)
		if diff := cmp.Diff(&wantPod, got.Pods[0], cmpopts.EquateEmpty()) + cmp.Diff(&wantHost, got.Nodes[0], cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func TestDumpTime(t *testing.T) {
	const ready = `{apiVersion: v1, kind: Pod, metadata: {name: p, ` + owned + `}, status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:01:00Z"}]}}`
	const waiting = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, uid: ds}, spec: {minReadySeconds: 60, ` + agentSpec + `}, status: `
	for name, tc := range map[string]struct {
		docs []string
		want time.Duration
	}{
		"creation":           {nil, 0},
		"condition":          {[]string{ready}, time.Minute},
		"deletion deadline":  {[]string{`{apiVersion: v1, kind: Pod, metadata: {name: p, deletionTimestamp: "2026-01-01T01:00:10Z", deletionGracePeriodSeconds: 3600}}`}, 10 * time.Second},
		"an unrelated event": {[]string{`{apiVersion: v1, kind: Event, metadata: {name: e, namespace: far}, involvedObject: {kind: Job}, lastTimestamp: "2026-01-01T02:00:00Z"}`}, 2 * time.Hour},
		"lease":              {[]string{`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: n1}, spec: {renewTime: "2026-01-01T00:05:00.000000Z"}}`}, 5 * time.Minute},
		"not yet available":  {[]string{ready, waiting + `{numberAvailable: 0}}`}, time.Minute},
		"counted available":  {[]string{ready, waiting + `{numberAvailable: 1}}`}, 2*time.Minute + time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			s := mustRead(t, snapshot.Scope{Namespace: "elsewhere", NamespacePodsOnly: true}, append(tc.docs, node)...)
			if got := s.Time.Sub(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)); got != tc.want {
				t.Errorf("the dump's time is %v after the start, want %v", got, tc.want)
			}
		})
	}
}

func TestTheLaterOfTwoCopiesWins(t *testing.T) {
	old := `{apiVersion: v1, kind: Node, metadata: {name: n1, resourceVersion: "99"}}`
	cordoned := `{apiVersion: v1, kind: Node, metadata: {name: n1, resourceVersion: "100"}, spec: {unschedulable: true}}`
	for _, docs := range [][]string{{old, cordoned}, {cordoned, old}} {
		if s := mustRead(t, snapshot.Scope{}, docs...); len(s.Nodes) != 1 || !s.Nodes[0].Spec.Unschedulable {
			t.Errorf("got %v", s.Nodes)
		}
	}
}

func TestScopeAndEvents(t *testing.T) {
	docs := []string{
		node,
		`{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: b}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: daemon, namespace: a, uid: now, ` + owned + `}}`,
		`{apiVersion: v1, kind: Event, metadata: {name: web, namespace: b}, involvedObject: {kind: Pod, name: web}}`,
		`{apiVersion: v1, kind: Event, metadata: {name: namesake, namespace: a}, involvedObject: {kind: Pod, name: daemon, uid: before}}`,
		`{apiVersion: v1, kind: Event, metadata: {name: ds, namespace: b}, involvedObject: {kind: DaemonSet, name: x}}`,
		`{apiVersion: v1, kind: Event, metadata: {name: node}, involvedObject: {kind: Node, name: n1}}`,
		`{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: probe, namespace: a}, regarding: {kind: Pod, name: daemon}, note: failed, series: {count: 7}}`,
		`{apiVersion: longhorn.io/v1beta2, kind: Node, metadata: {name: namesake}}`,
	}
	for scope, want := range map[snapshot.Scope]string{
		{}:               "/n1; a/daemon b/web; a/probe b/ds default/node",
		{Namespace: "a"}: "/n1; a/daemon b/web; a/probe default/node",
		{Namespace: "a", NamespacePodsOnly: true}: "/n1; a/daemon; a/probe default/node",
	} {
		s := mustRead(t, scope, docs...)
		if got := names(s.Nodes) + "; " + names(s.Pods) + "; " + names(s.Events); got != want {
			t.Errorf("%+v: got %s, want %s", scope, got, want)
		}
		if event := s.Events[0]; event.Message != "failed" || event.Count != 7 {
			t.Errorf("got %v", event)
		}
	}
}

func TestDumpSaysWhatItLacks(t *testing.T) {
	bare := mustRead(t, snapshot.Scope{}, node).Unseen
	for _, part := range []snapshot.Part{snapshot.DaemonSets, snapshot.Pods, snapshot.Revisions, snapshot.Events} {
		if !bare.Has(part, "any") {
			t.Errorf("%s is not in %v", part, bare)
		}
	}
	partial := mustRead(t, snapshot.Scope{}, node, `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: a}}`,
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: b}, spec: {`+agentSpec+`}, status: {currentNumberScheduled: 1}}`).Unseen
	if !partial.Has(snapshot.Pods, "b") || partial.Has(snapshot.Pods, "a") || partial.Has(snapshot.DaemonSets, "") {
		t.Errorf("got %v", partial)
	}
}

func TestFieldsOfANewerClusterAreRead(t *testing.T) {
	s := mustRead(t, snapshot.Scope{}, node, `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {future: 1, nodeName: n1}}`,
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, uid: ds}, spec: {`+strings.Replace(agentSpec, "containers", "future: 7, containers", 1)+`}}`)
	if future, _, _ := unstructured.NestedInt64(s.DaemonSets[0].Object, "spec", "template", "spec", "future"); future != 7 || s.Pods[0].Spec.NodeName != "n1" {
		t.Errorf("got %v and %v", s.DaemonSets[0], s.Pods[0])
	}
}

func TestDumpRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{apiVersion: v1, kind: Pod, metadata: {name: p}}`:                                                          "stdin: the dump has no nodes; take one with: kubectl get",
		"apiVersion: v1\nkind: Node\nmetadata:\n  name: n1\n  labels:\n    gpu: true":                               "stdin:6: Node n1: metadata.labels.gpu: must be a string",
		"apiVersion: v1\nkind: Node\nmetadata:\n  name: n1\n  creationTimestamp: today":                             "stdin:5: Node n1: metadata.creationTimestamp: must be an RFC 3339 time",
		`{"apiVersion": "v1", "kind": "Node", "metadata": {"labels": {"a": "`:                                       "stdin:1: the file is cut off",
		node + "\n---\n{apiVersion: v1, kind: Node., metadata: {name: n2}}":                                         `stdin:3: invalid kind "Node."`,
		node + "\n---\n{apiVersion: v1, kind: 'Pod,', metadata: {name: p}}":                                         `stdin:3: invalid kind "Pod,"`,
		node + "\n---\n{apiVersion: v1, kind: ' Event', metadata: {name: e}}":                                       `stdin:3: invalid kind " Event"`,
		`{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {conditions: [{type: "READY."}]}}`:              `unknown condition "READY."; did you mean "Ready"?`,
		`{apiVersion: v1, kind: Node}`:                                                                              "stdin:1: the Node has no metadata.name",
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a, uid: u}}`:                                       "spec.selector: missing",
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {minReadySecond: 1, ` + agentSpec + `}}`: `did you mean "minReadySeconds"?`,
	} {
		if _, err := readDump(snapshot.Scope{}, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}
