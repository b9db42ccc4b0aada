package explain_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
)

const crashing = "{phase: Running, containerStatuses: [{name: agent, state: {waiting: {reason: CrashLoopBackOff}}}]}"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ago(d time.Duration) metav1.Time { return metav1.NewTime(pt.Now.Add(-d)) }

// overlay sets the fields that some YAML names.
func overlay[T any](t *testing.T, object *T, fields string) {
	t.Helper()
	must(t, yaml.UnmarshalStrict([]byte(fields), object))
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	overlay(t, &value, text)
	return value
}

func setStatus(t *testing.T, pod *corev1.Pod, status string) {
	t.Helper()
	pod.Status = corev1.PodStatus{}
	overlay(t, &pod.Status, status)
}

// midRollout has a node for each letter: o runs the old revision and n the new one; in capitals, its pod crashes.
func midRollout(t *testing.T, nodes string) *pt.Fleet {
	f := pt.NewFleet(t, len(nodes))
	ds, current := f.Apply(pt.V2)
	for i, letter := range nodes {
		pod := f.Pods[i]
		if letter == 'n' || letter == 'N' {
			must(t, json.Unmarshal(current.Pod(ds, pod.Spec.NodeName, pod.Name), pod))
		}
		if letter == 'O' || letter == 'N' {
			setStatus(t, pod, crashing)
		}
	}
	return f
}

// report explains a fleet. Unless it has a status, a controller has seen its DaemonSet.
func report(t *testing.T, f *pt.Fleet, events ...*corev1.Event) *explain.Report {
	t.Helper()
	if status, _ := f.DaemonSet.Object["status"].(map[string]any); status["observedGeneration"] == nil {
		f.DaemonSet.Object["status"] = map[string]any{"observedGeneration": f.DaemonSet.GetGeneration()}
	}
	data := f.Dump()
	for i, event := range events {
		event.APIVersion, event.Kind, event.Name = "v1", "Event", fmt.Sprint("event-", i)
		encoded, err := json.Marshal(event)
		must(t, err)
		data = append(data, encoded...)
	}
	s, err := dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(data)}, snapshot.Scope{})
	must(t, err)
	r, err := explain.NewCluster(s, pt.Now).Report(s.DaemonSets[0])
	must(t, err)
	return r
}

// template sets the fields of the pod spec that some YAML names.
func template(t *testing.T, fields string) pt.Edit {
	t.Helper()
	return func(ds *appsv1.DaemonSet) { overlay(t, &ds.Spec.Template.Spec, fields) }
}

func podEvent(pod, reason, message string, age time.Duration) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops"}, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: pod},
		Reason: reason, Message: message, LastTimestamp: ago(age),
	}
}

func spell(reasons []explain.Reason) string {
	var lines []string
	for _, r := range reasons {
		lines = append(lines, fmt.Sprintf("%s %s: %s; fix: %s", r.Severity, r.Code, r.Message, r.Fix))
	}
	return strings.Join(lines, "\n")
}

// wantPhrases fails unless the text has each of the phrases, which | separates.
func wantPhrases(t *testing.T, got, phrases string) {
	t.Helper()
	for phrase := range strings.SplitSeq(phrases, "|") {
		if !strings.Contains(got, phrase) {
			t.Errorf("want %q in:\n%s", phrase, got)
		}
	}
}
