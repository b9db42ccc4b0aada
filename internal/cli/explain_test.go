package cli_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/text"
	"rollcall.dev/rollcall/test/harness"
)

const canaryThenZones = `{rollout: {maxUnavailable: 25%, onFailure: Rollback, gates: {prometheus: [{name: drops, query: drops, max: "5"}]},
  waves: [{name: canary, count: 1, soak: 10m}, {name: zones, eachValueOf: zone, soak: 2m}]}}`

const failedTarget = `failedRevisions: [{revision: TARGET, reason: TooManyRestarts, message: on node-01 the pod restarted 4 times, nodes: [node-01], time: "2026-03-06T11:58:00.000000Z"}]`

// pages are dumps, each with the command lines to run on it. A scene's transcript is a golden file.
var pages = map[string]struct {
	build    func(*testing.T) *scene
	commands []string
}{
	"healthy": {func(t *testing.T) *scene {
		s := newScene(t, 12)
		s.neighbour()
		return s
	}, []string{"status", "status -n ops -o wide", "status ds/agent", "status --wait", "explain daemonset/agent", "explain ds agent --outdated", "explain node/node-01", "status -l tier=none", "status -l tier=none -o json"}},

	"bad-release": {badRelease, []string{"status", "status agent", "status agent --wait", "explain agent", "explain agent --node node-003,node-050"}},

	"bad-node": {func(t *testing.T) *scene {
		s := newScene(t, 12)
		s.neighbour(7)
		s.crash(7)
		s.Down(2)
		s.node(3).Status.Conditions[0].Message = "Kubelet stopped posting node status."
		s.node(3).Status.Conditions[0].LastTransitionTime = metav1.NewTime(pt.Now.Add(-time.Hour))
		return s
	}, []string{"status", "status agent", "explain node/node-07", "explain node/node-03 -o wide"}},

	"bad-on-one-architecture": {func(t *testing.T) *scene {
		s := newScene(t, 12)
		s.apply(pt.V2, pt.Budget("2", "0"))
		for n := 1; n <= 6; n++ {
			s.update(n, time.Minute)
		}
		for _, n := range []int{5, 6, 11} {
			s.node(n).Labels[corev1.LabelArchStable] = "arm64"
		}
		s.crash(5)
		s.crash(6)
		return s
	}, []string{"status agent"}},

	"placement": {func(t *testing.T) *scene {
		s := newScene(t, 9, pt.Selector("pool", "general"), func(ds *appsv1.DaemonSet) {
			harness.Must(t, yaml.Unmarshal([]byte(`nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
				{matchExpressions: [{key: zone, operator: In, values: [a, b]}]}, {matchExpressions: [{key: legacy, operator: DoesNotExist}]}]}}`), &ds.Spec.Template.Spec.Affinity))
		})
		for n := 2; n <= 9; n++ {
			s.node(n).Labels["pool"] = "general"
		}
		s.Taint(0, "dedicated", corev1.TaintEffectNoSchedule)
		s.node(2).Spec.Unschedulable = true
		s.Taint(1, corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)
		s.node(3).Labels["legacy"] = "true"
		s.Taint(3, "maintenance", corev1.TaintEffectNoSchedule)
		s.Taint(4, "node-role.kubernetes.io/control-plane", corev1.TaintEffectNoSchedule)
		s.node(6).Labels["pool"] = "gpu"
		for _, n := range []int{1, 3, 5} {
			s.remove(n)
		}
		return s
	}, []string{"explain agent", "explain agent --state ineligible -o wide", "explain agent --node node-1 -o json", "explain agent --node node-2 -o yaml"}},

	"selector-typo": {func(t *testing.T) *scene {
		s := newScene(t, 12)
		s.apply(pt.Selector("zome", "a"))
		s.Pods = nil
		s.Occupy(0, "1")
		return s
	}, []string{"status", "status agent", "status agent --wait"}},

	"pod-faults": {func(t *testing.T) *scene {
		s := newScene(t, 12)
		s.container(1, "restartCount: 9, state: {terminated: {exitCode: 137, reason: OOMKilled}}")
		s.container(2, `state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "agent:v1"'}}`)
		s.event("Pod", s.pods[2].Name, "Failed", `Failed to pull image "agent:v1": 401 Unauthorized`)
		s.container(3, `state: {running: {startedAt: "2026-03-06T11:00:00Z"}}`)
		s.event("Pod", s.pods[3].Name, "Unhealthy", "Readiness probe failed: dial tcp 10.0.0.3:9099: connect: connection refused")
		s.status(4, `{phase: Failed, reason: Evicted, message: "The node was low on resource: memory."}`)
		s.node(4).Status.Conditions = append(s.node(4).Status.Conditions, corev1.NodeCondition{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionTrue})
		s.container(5, `state: {waiting: {reason: CreateContainerConfigError, message: 'secret "token" not found'}}`)
		s.status(6, "{phase: Pending}")
		s.event("Pod", s.pods[6].Name, "FailedMount", `MountVolume.SetUp failed for volume "bpf": /sys/fs/bpf is not a directory`)
		s.pods[7].DeletionTimestamp, s.pods[7].Finalizers = new(metav1.NewTime(pt.Now.Add(-time.Hour))), []string{"example.com/audit"}
		s.container(8, `state: {running: {startedAt: "2026-03-06T11:59:55Z"}}`)
		s.remove(9)
		return s
	}, []string{"status", "explain agent --state Failing", "explain agent --state Starting,Terminating,Missing"}},

	"no-room": {func(t *testing.T) *scene {
		s := newScene(t, 12, pt.CPU("1"), pt.HostPort)
		s.Occupy(0, "3500m")
		s.Occupy(1, "3800m")
		s.Occupy(2, "3200m")
		s.Pods[len(s.Pods)-1].Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 9100}}
		s.Occupy(3, "0")
		s.node(4).Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1")
		for n := 1; n <= 4; n++ {
			s.unschedule(n, "Insufficient cpu")
		}
		s.unschedule(5, "node(s) had volume node affinity conflict")
		return s
	}, []string{"explain agent"}},

	"quota": {func(t *testing.T) *scene {
		s := newScene(t, 6)
		s.Pods = s.Pods[:2]
		s.event("DaemonSet", "agent", "FailedCreate", `Error creating: pods "agent-x7k2p" is forbidden: exceeded quota: pods, requested: pods=1, used: pods=2, limited: pods=2`)
		return s
	}, []string{"status", "explain agent"}},

	"surge-and-host-port": {func(t *testing.T) *scene {
		s := newScene(t, 6, pt.HostPort)
		s.apply(pt.V2, pt.HostPort, pt.Budget("0", "1"))
		s.add(1, time.Minute)
		s.unschedule(1, "node(s) didn't have free ports for the requested pod ports")
		return s
	}, []string{"status", "explain agent"}},

	"rolling": {func(t *testing.T) *scene {
		s := newScene(t, 40)
		s.apply(pt.V2, func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = 20 })
		for n := 1; n <= 10; n++ {
			s.update(n, time.Duration(10-n)*30*time.Second+15*time.Second)
		}
		return s
	}, []string{"status", "status agent", "status -o json", "explain agent"}},

	"on-delete": {func(t *testing.T) *scene {
		s := newScene(t, 12, pt.OnDelete)
		s.apply(pt.OnDelete, pt.V2)
		s.update(1, time.Hour)
		s.update(2, time.Hour)
		s.apply(pt.OnDelete, pt.V2, pt.CPU("100m"), func(ds *appsv1.DaemonSet) {
			ds.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "LOG_LEVEL", Value: "debug"}}
		})
		s.update(3, time.Minute)
		return s
	}, []string{"status", "status agent --wait", "explain agent --outdated", "explain node/node-01 --outdated"}},

	"no-revisions-or-events": {func(t *testing.T) *scene {
		s := newScene(t, 3, pt.OnDelete)
		s.apply(pt.OnDelete, pt.V2)
		s.update(1, time.Minute)
		s.remove(3)
		s.Revisions, s.extra = nil, nil
		return s
	}, []string{"explain agent --outdated", "explain agent --state Missing"}},

	"no-pods": {func(t *testing.T) *scene {
		s := newScene(t, 3, pt.Selector("zone", "a"))
		s.Pods = nil
		s.DaemonSet.Object["status"] = map[string]any{"observedGeneration": 1, "currentNumberScheduled": 1, "numberAvailable": 1, "updatedNumberScheduled": 1}
		return s
	}, []string{"status", "explain agent"}},

	"policy-soaking": {func(t *testing.T) *scene {
		s := newScene(t, 12)
		s.apply(pt.V2)
		s.update(1, 3*time.Minute)
		s.policy(canaryThenZones, `{phase: Progressing, reason: "wave canary soaks until 2026-03-06 12:08:00 UTC on node-01", wave: canary,
			conditions: [{type: Ready, status: "False", reason: Soaking}],
			progress: {wave: {name: canary, begun: true, soakStart: "2026-03-06T11:58:00.000000Z"}, members: [{wave: canary, nodes: {names: [node-01]}}]}}`)
		return s
	}, []string{"status", "status agent", "explain agent"}},

	"policy-beside-a-dead-node": {func(t *testing.T) *scene {
		s := newScene(t, 12)
		s.apply(pt.V2)
		s.Down(5)
		s.policy(canaryThenZones, "{phase: RolledBack, reason: 'revision TARGET failed: on node-01 the pod restarted 4 times; rolled back to STABLE', "+failedTarget+"}")
		return s
	}, []string{"status agent"}},

	"policy-rolled-back": {func(t *testing.T) *scene {
		s := newScene(t, 12)
		s.apply(pt.V2)
		s.policy(canaryThenZones, "{phase: RolledBack, reason: 'revision TARGET failed: on node-01 the pod restarted 4 times; rolled back to STABLE', "+failedTarget+"}")
		return s
	}, []string{"status", "status agent", "status agent --wait"}},

	"policy-holds-removals": {func(t *testing.T) *scene {
		s := newScene(t, 12, pt.Selector("pool", "general"))
		s.policy("{removal: {grace: 30s, limit: 10%}}", "{phase: Waiting, reason: removing the pod from 12 nodes would pass removal.limit, removals: {held: 12}}")
		return s
	}, []string{"status agent"}},

	"policy-limited": {func(t *testing.T) *scene {
		s := newScene(t, 3, pt.OnDelete)
		s.policy("{rollout: {}, removal: {grace: 30s}}", `{phase: Stable, reason: revision TARGET is rolled out, mode: Companion, paused: true,
			conditions: [{type: Limited, status: "True", message: companion mode cannot follow spec.removal.grace}]}`)
		return s
	}, []string{"status agent"}},

	"policy-unseen": {func(t *testing.T) *scene {
		s := newScene(t, 3)
		s.SetPolicy(canaryThenZones)
		delete(s.Policy.Object, "status")
		return s
	}, []string{"status", "status agent", "status agent --wait"}},

	"mistakes": {func(t *testing.T) *scene { return newScene(t, 3) }, []string{
		"status agnet", "status agent -n default", "status deploy/agent", "status ds/", "status ops/ds/agent", "status agent -l a=b", "status -l a==(",
		"status --timeout 1m", "status --watch", "status --wait -l a=b", "status -o table", "explain pod/agent", "explain node/node-4", "explain agent --state Broken",
		"explain node/node-1 --node node-2", "explain agent --state Failing",
	}},

	"five-thousand-nodes": {fiveThousandNodes, []string{"explain agent"}},
}

func badRelease(t *testing.T) *scene {
	s := newScene(t, 120)
	s.apply(pt.V2, pt.Budget("10%", "0"))
	for n := 1; n <= 12; n++ {
		s.update(n, 5*time.Minute)
		s.crash(n)
	}
	return s
}

// fiveThousandNodes gives each troubled node values of its own.
func fiveThousandNodes(t *testing.T) *scene {
	s := newScene(t, 5000, pt.CPU("1"), pt.Selector("pool", "general"))
	for n := 1; n <= 5000; n++ {
		s.node(n).Labels["pool"] = "general"
		switch {
		case n > 4600:
			s.node(n).Labels["pool"] = fmt.Sprint("batch-", n%40)
			s.remove(n)
		case n%97 == 0:
			s.Occupy(n-1, fmt.Sprint(3001+n/10, "m"))
			s.unschedule(n, "Insufficient cpu")
		case n%211 == 0:
			s.container(n, `state: {running: {startedAt: "2026-03-06T11:00:00Z"}}`)
			s.event("Pod", s.pods[n].Name, "Unhealthy", fmt.Sprintf("Readiness probe failed: dial tcp 10.0.%d.%d:9099: i/o timeout", n/250, n%250))
		}
	}
	return s
}

func TestStatusAndExplainPages(t *testing.T) {
	t.Setenv("COLUMNS", "80")
	for name, page := range pages {
		t.Run(name, func(t *testing.T) {
			matchGolden(t, filepath.Join("testdata", "explain", name+".golden"), transcript(t, page.build(t).write(), page.commands))
		})
	}
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	const hostile = "<\x1b[2J\a\r\n\t\x7f\u009b\u202e\u2028\U000e0041>"
	s := newScene(t, 4, pt.Selector("zone", "a"))
	s.apply(pt.Selector("zone", "a"), func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Image += hostile
		ds.Spec.Template.Annotations = map[string]string{hostile: hostile}
	})
	s.node(2).Labels["zone"] = hostile
	s.node(3).Name += hostile
	s.Taint(2, hostile, corev1.TaintEffectNoSchedule)
	s.container(1, `state: {running: {startedAt: "2026-03-06T11:00:00Z"}}`)
	s.pods[1].Name += hostile
	s.event("Pod", s.pods[1].Name, "Unhealthy", "Readiness probe failed: "+hostile)
	s.policy("{rollout: {}}", fmt.Sprintf("{phase: Waiting, reason: %q}", hostile))
	dump := s.write()
	for _, command := range []string{"status", "status agent", "status agent --wait", "explain agent", "explain agent --outdated", "explain node/node-1"} {
		for _, format := range []string{"", " -o wide", " -o json", " -o yaml"} {
			output, _ := runOn(t, dump, command+format)
			if !strings.Contains(output, "[2J") {
				t.Errorf("%s does not show the text at all:\n%s", command+format, output)
			}
			for line := range strings.SplitSeq(output, "\n") {
				if text.Safe(line) != line {
					t.Errorf("%s printed %q", command+format, line)
				}
			}
		}
	}
}
