package cli_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/cli"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
)

// scene is a fleet that things happen to. Its methods take a node's number, from 1.
type scene struct {
	*pt.Fleet

	t       *testing.T
	ds      *cluster.DaemonSet
	current *revision.Revision
	// extra are more objects for the dump.
	extra []any
	// pods are the latest on each node.
	pods map[int]*corev1.Pod
}

func newScene(t *testing.T, nodes int, edits ...pt.Edit) *scene {
	s := &scene{Fleet: pt.NewFleet(t, nodes, edits...), t: t, pods: map[int]*corev1.Pod{}}
	for i, pod := range s.Pods {
		s.pods[i+1] = pod
	}
	s.observe()
	s.event("Node", "node-1", "Rebooted", "so that the dump has events")
	return s
}

func (s *scene) observe() {
	s.DaemonSet.Object["status"] = map[string]any{"observedGeneration": s.DaemonSet.GetGeneration()}
}

func (s *scene) apply(edits ...pt.Edit) {
	s.ds, s.current = s.Apply(edits...)
	s.observe()
}

func (s *scene) node(n int) *corev1.Node { return s.Nodes[n-1] }

func (s *scene) remove(n int) {
	s.Pods = slices.DeleteFunc(s.Pods, func(pod *corev1.Pod) bool { return pod == s.pods[n] })
}

// add gives a node a pod of the latest template, which is being created.
func (s *scene) add(n int, age time.Duration) *corev1.Pod {
	pod, node := &corev1.Pod{}, s.node(n).Name
	harness.Must(s.t, json.Unmarshal(s.current.Pod(s.ds, node, fmt.Sprintf("agent-v%d-%d", s.ds.Generation, n)), pod))
	pod.UID, pod.CreationTimestamp, pod.Spec.NodeName = types.UID(pod.Name), metav1.NewTime(pt.Now.Add(-age)), node
	pod.Status.Phase = corev1.PodPending
	s.Pods, s.pods[n] = append(s.Pods, pod), pod
	return pod
}

// update replaces a node's pod by one that took 10 seconds to be ready.
func (s *scene) update(n int, age time.Duration) {
	s.remove(n)
	pod := s.add(n, age)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(pod.CreationTimestamp.Add(10 * time.Second))},
	}}
}

// status sets the status of a node's pod from YAML.
func (s *scene) status(n int, status string) {
	s.pods[n].Status = corev1.PodStatus{}
	harness.Must(s.t, yaml.UnmarshalStrict([]byte(status), &s.pods[n].Status))
}

func (s *scene) container(n int, fields string) {
	s.status(n, fmt.Sprintf("{phase: Running, containerStatuses: [{name: agent, image: %q, %s}]}", s.pods[n].Spec.Containers[0].Image, fields))
}

func (s *scene) crash(n int) {
	s.container(n, "restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, reason: Error}}")
}

func (s *scene) unschedule(n int, why string) {
	pod := s.pods[n]
	pod.Spec.NodeName = ""
	s.status(n, fmt.Sprintf(`{phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: %q}]}`,
		"0/12 nodes are available: 1 "+why+". preemption: 0/12 nodes are available: 1 No preemption victims found for incoming pod."))
}

func (s *scene) event(kind, name, reason, message string) {
	s.extra = append(s.extra, &corev1.Event{
		TypeMeta:       metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta:     metav1.ObjectMeta{Namespace: "ops", Name: fmt.Sprintf("%s.%d", name, len(s.extra))},
		InvolvedObject: corev1.ObjectReference{Kind: kind, Namespace: "ops", Name: name},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(pt.Now),
	})
}

// neighbour adds the DaemonSet logs/shipper, with a healthy pod on each node but those given.
func (s *scene) neighbour(crashing ...int) {
	other := newScene(s.t, len(s.Nodes))
	for _, n := range crashing {
		other.crash(n)
	}
	var list struct{ Items []json.RawMessage }
	other.Nodes = nil
	renamed := strings.NewReplacer("agent", "shipper", `"ops"`, `"logs"`).Replace(string(other.Dump()))
	harness.Must(s.t, json.Unmarshal([]byte(renamed), &list))
	for _, item := range list.Items {
		s.extra = append(s.extra, item)
	}
}

// policy stores a policy with a status in YAML, in which STABLE and TARGET stand for the first and the last revision.
func (s *scene) policy(spec, status string) {
	s.SetPolicy(spec)
	hash := func(i int) string { return revision.NewStored(s.Revisions[i]).Hash() }
	fields := map[string]any{
		"observedGeneration": 1, "observedDaemonSetGeneration": s.DaemonSet.GetGeneration(), "daemonSetUID": "agent",
		"stableRevision": hash(0), "targetRevision": hash(len(s.Revisions) - 1),
	}
	var given map[string]any
	harness.Must(s.t, yaml.Unmarshal([]byte(strings.NewReplacer("STABLE", hash(0), "TARGET", hash(len(s.Revisions)-1)).Replace(status)), &given))
	maps.Copy(fields, given)
	s.Policy.Object["status"] = fields
}

// write stores the dump, and returns its path.
func (s *scene) write() string {
	data := s.Dump()
	for _, object := range s.extra {
		item, err := json.Marshal(object)
		harness.Must(s.t, err)
		data = append(append(data, '\n'), item...)
	}
	path := filepath.Join(s.t.TempDir(), "dump.json")
	harness.Must(s.t, os.WriteFile(path, data, 0o600))
	return path
}

// runOn runs a command line on a dump, and returns stdout and stderr as a terminal would mix them.
func runOn(t testing.TB, dump, line string) (output string, code int) {
	var out strings.Builder
	args := append(strings.Fields("rollcall "+line), "--from", dump)
	code = cli.Main(t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: &out})
	return out.String(), code
}
