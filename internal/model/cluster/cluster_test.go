package cluster_test

import (
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/cluster"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestPodTrouble(t *testing.T) {
	const running = "containerStatuses: [{name: app, state: {running: {startedAt: '2026-01-01T00:00:00Z'}}"
	const (
		sidecar   = "initContainerStatuses: [{name: proxy, state: {running: {startedAt: '2026-01-01T00:00:00Z'}}"
		restarted = running + ", restartCount: 2, lastState: {terminated: {finishedAt: '2025-12-31T23:59:50Z', "
		crashed   = restarted + "exitCode: 1, startedAt: '2025-12-31T23:59:00Z'}}}]"
		unready   = "container app is running but not ready"
	)
	waiting := func(reason string) string {
		return "containerStatuses: [{name: app, image: x, state: {waiting: {reason: " + reason + ", message: said}}}]"
	}
	started := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		status, want string
		from         time.Time
	}{
		"starting": {status: "containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]"},
		"ready":    {status: "{conditions: [{type: Ready, status: 'True'}], " + running + ", ready: true}]}"},
		"crash loop": {
			status: "containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]",
			want:   "container app keeps crashing (exit code 137, OOMKilled)",
		},
		"crash loop between back-offs": {
			status: "containerStatuses: [{name: app, state: {terminated: {exitCode: 1, reason: Error}}}]",
			want:   "container app keeps crashing (exit code 1)",
		},
		"an init container that ended well": {status: "initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0}}}]"},
		"image": {
			status: "initContainerStatuses: [{name: init, image: 'x:typo', state: {waiting: {reason: ImagePullBackOff}}}]",
			want:   "container init cannot pull its image (x:typo)",
		},
		"a command that does not exist": {
			status: "containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 128, reason: StartError, message: no such file}}}]",
			want:   "container app cannot be created (no such file)",
		},
		"a runtime's error that quotes the command": {
			status: `containerStatuses: [{name: app, state: {waiting: {reason: RunContainerError, message: 'exec: "agent --key=a": not found'}}}]`,
			want:   `container app cannot be created (exec: "(hidden)": not found)`,
		},
		"missing Secret": {
			status: "containerStatuses: [{name: app, state: {waiting: {reason: CreateContainerConfigError, message: no secret}}}]",
			want:   "container app cannot be created (no secret)",
		},
		"a probe has time to pass": {status: running + "}]", want: "container app is running but not ready", from: started.Add(11 * time.Second)},
		"unless it has passed before": {
			status: "{conditions: [{type: Ready, status: 'False', lastTransitionTime: '2026-01-01T00:00:04Z'}], " + running + "}]}",
			want:   "container app is running but not ready",
		},
		"a startup probe is the kubelet's to give up on": {status: running + ", started: false}]"},
		"running between crashes":                        {status: crashed, want: "container app keeps crashing (exit code 1)"},
		"ready since its last crash":                     {status: "{conditions: [{type: Ready, status: 'False', lastTransitionTime: '2026-01-01T00:00:04Z'}], " + crashed + "}", want: unready},
		"restarted by reboots": {
			status: restarted + "exitCode: 255, reason: Unknown, startedAt: '2025-12-31T23:59:00Z'}}}]", want: unready, from: started.Add(11 * time.Second),
		},
		"restarted after a long run": {
			status: restarted + "exitCode: 143, startedAt: '2025-12-01T00:00:00Z'}}}]", want: unready, from: started.Add(11 * time.Second),
		},
		"not yet restarted after a reboot": {status: "containerStatuses: [{name: app, state: {terminated: {exitCode: 255, reason: Unknown}}}]"},
		"a sidecar's probe":                {status: sidecar + "}]", want: "container proxy is running but not ready", from: started.Add(3 * time.Second)},
		"a sidecar's startup probe":        {status: sidecar + ", started: false}]"},
		"a sidecar that ends":              {status: "initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 0}}}]", want: "container proxy keeps ending, and being restarted (exit code 0)"},
		"an init container at work":        {status: "initContainerStatuses: [{name: init, state: {running: {}}}]"},
		"registry down":                    {status: waiting("RegistryUnavailable"), want: "container app cannot pull its image (x)"},
		"bad signature":                    {status: waiting("SignatureValidationFailed"), want: "container app cannot pull its image (x)"},
		"pre-create hook":                  {status: waiting("PreCreateHookError"), want: "container app cannot be created (said)"},
		"pre-start hook":                   {status: waiting("PreStartHookError"), want: "container app cannot be created (said)"},
		"postStart hook":                   {status: waiting("PostStartHookError"), want: "container app cannot be created (its postStart hook failed)"},
		"evicted":                          {status: "{phase: Failed, reason: Evicted, message: low on disk}", want: "the pod was evicted (low on disk)"},
		"no room":                          {status: "conditions: [{type: PodScheduled, status: 'False', message: no cpu}]", want: "the pod cannot be scheduled (no cpu)"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := parse[corev1.Pod](t, "spec: {containers: [{name: app, readinessProbe: {initialDelaySeconds: 5, periodSeconds: 2}}], "+
				"initContainers: [{name: init}, {name: proxy, restartPolicy: Always, readinessProbe: {periodSeconds: 1}}]}")
			pod.Status = *parse[corev1.PodStatus](t, tc.status)
			switch trouble := cluster.NewPod(pod).Trouble; {
			case trouble == nil && tc.want != "":
				t.Errorf("no trouble, want %q", tc.want)
			case trouble != nil && (trouble.String() != tc.want || !trouble.From.Equal(tc.from)):
				t.Errorf("got %q from %s, want %q from %s", trouble, trouble.From, tc.want, tc.from)
			}
		})
	}
}

func TestTargetNode(t *testing.T) {
	pinned := func(values string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
			"[{matchFields: [{key: metadata.name, operator: In, values: " + values + "}]}]}}}"
	}
	for spec, want := range map[string]string{
		"{}": "", pinned("[a]"): "a", pinned("[a, b]"): "", "{nodeName: b, " + pinned("[a]") + "}": "b",
	} {
		if got := cluster.TargetNode(&corev1.Pod{Spec: *parse[corev1.PodSpec](t, spec)}); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func daemonSet(t *testing.T, spec string) *cluster.DaemonSet {
	t.Helper()
	ds, err := cluster.NewDaemonSet(parse[unstructured.Unstructured](t,
		"{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: ns, name: agent, uid: ours}, spec: {"+spec+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	return ds
}

func TestStrategy(t *testing.T) {
	one := intstr.FromInt32(1)
	for strategy, want := range map[string]cluster.Strategy{
		"{}":                                     {Budget: one},
		"{rollingUpdate: {maxUnavailable: 10%}}": {Budget: intstr.FromString("10%")},
		"{rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}":                 {Surge: true, Budget: intstr.FromInt32(2)},
		"{rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}":                {Budget: one},
		"{type: OnDelete, rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}": {OnDelete: true, Budget: one},
	} {
		if got := daemonSet(t, "updateStrategy: "+strategy).Strategy; got != want {
			t.Errorf("%s: got %+v, want %+v", strategy, got, want)
		}
	}
}

func TestClaim(t *testing.T) {
	ds, matching := daemonSet(t, "selector: {matchLabels: {app: agent}}"), map[string]string{"app": "agent"}
	for name, tc := range map[string]struct {
		object cluster.Meta
		want   cluster.Claim
	}{
		"ours":                {cluster.Meta{Namespace: "ns", Owner: "ours", Labels: matching}, cluster.Owned},
		"ours, relabelled":    {cluster.Meta{Namespace: "ns", Owner: "ours"}, cluster.Releasable},
		"orphan":              {cluster.Meta{Namespace: "ns", Labels: matching}, cluster.Adoptable},
		"terminating orphan":  {cluster.Meta{Namespace: "ns", Labels: matching, Terminating: true}, cluster.Foreign},
		"another's":           {cluster.Meta{Namespace: "ns", Owner: "theirs", Labels: matching}, cluster.Foreign},
		"another namespace's": {cluster.Meta{Namespace: "other", Labels: matching}, cluster.Foreign},
	} {
		if got := ds.Claim(&tc.object); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
	if all := daemonSet(t, "selector: {}"); !all.SelectsAll || all.Claim(&cluster.Meta{Namespace: "ns"}) != cluster.Foreign {
		t.Error("an empty selector claims pods")
	}
}

func TestNodeEqualComparesEveryField(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 3)
	var node cluster.Node
	filler.Fill(&node)
	if same := node; !node.Equal(&same) {
		t.Error("a node differs from its copy")
	}
	for field := range reflect.TypeFor[cluster.Node]().Fields() {
		other := node
		for reflect.DeepEqual(node, other) {
			filler.Fill(reflect.ValueOf(&other).Elem().FieldByIndex(field.Index).Addr().Interface())
		}
		if node.Equal(&other) {
			t.Errorf("Equal ignores %s", field.Name)
		}
	}
}

func TestWorkloadsTellWhenANodeIsDrained(t *testing.T) {
	for pod, want := range map[string]string{
		"spec: {nodeName: a}": "a",
		"spec: {}":            "",
		"{spec: {nodeName: a}, status: {phase: Succeeded}}":                                                              "",
		"{spec: {nodeName: a}, metadata: {annotations: {kubernetes.io/config.mirror: x}}}":                               "",
		"{spec: {nodeName: a}, metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, controller: true}]}}": "",
	} {
		if got := cluster.WorkloadNode(parse[corev1.Pod](t, pod)); got != want {
			t.Errorf("%s counts on %q, want %q", pod, got, want)
		}
	}
	counts, node := cluster.Workloads{}, &cluster.Node{Name: "a", Cordoned: true}
	for i, step := range []struct {
		node             string
		delta            int
		changed, drained bool
	}{{"", 1, false, true}, {"a", 1, true, false}, {"a", 1, false, false}, {"a", -1, false, false}, {"a", -1, true, true}} {
		if changed, drained := counts.Add(step.node, step.delta), node.WithWorkloads(counts).Drained; changed != step.changed || drained != step.drained {
			t.Errorf("step %d: changed is %t, and drained %t", i, changed, drained)
		}
	}
	if len(counts) > 0 {
		t.Errorf("nodes without workloads are still counted: %v", counts)
	}
}

func TestAHeartbeatDoesNotChangeANode(t *testing.T) {
	node := func(status, at string) *cluster.Node {
		return cluster.NewNode(parse[corev1.Node](t, "{spec: {taints: [{key: a, effect: NoExecute, timeAdded: '2026-01-01T00:00:00Z'}]}, "+
			"status: {conditions: [{type: Ready, status: '"+status+"', lastHeartbeatTime: '"+at+"'}]}}"))
	}
	before := node("True", "2026-01-01T00:00:00Z")
	if !before.Equal(node("True", "2026-01-01T00:05:00Z")) {
		t.Error("a heartbeat changed the node")
	}
	if before.Equal(node("Unknown", "2026-01-01T00:00:00Z")) {
		t.Error("going down did not change the node")
	}
}
