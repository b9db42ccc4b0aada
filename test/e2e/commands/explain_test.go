package commands_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// explained is the report on the DaemonSet agent and a scope's own nodes, as the JSON gives it.
func explained(t *testing.T, sc *harness.Scope, args ...string) *explain.Report {
	t.Helper()
	args = append([]string{"explain", "ds/agent", "-n", sc.Namespace, "--node", strings.Join(sc.Nodes, ","), "-o", "json"}, args...)
	var list struct{ Items []*explain.Report }
	harness.Must(t, json.Unmarshal([]byte(harness.Output(t, sc.Sandbox.RollcallCommand(t, args...))), &list))
	if len(list.Items) != 1 {
		t.Fatalf("got %d items, want 1", len(list.Items))
	}
	return list.Items[0]
}

// explainedBothWays waits until the live cluster and a dump of it give one answer, which passes check. Pods in trouble
// keep changing, so a single pair of readings may differ.
func explainedBothWays(t *testing.T, sc *harness.Scope, format string, check func(*explain.Report) error) {
	t.Helper()
	// States counts the nodes of other tests too, which the dump leaves out.
	same := cmp.Options{cmpopts.IgnoreFields(explain.Report{}, "States"), cmpopts.IgnoreUnexported(explain.Reason{})}
	harness.Eventually(t, "the explanation", func() error {
		live := explained(t, sc)
		if err := check(live); err != nil {
			return fmt.Errorf("%w\nin %+v", err, live)
		}
		if diff := cmp.Diff(live, explained(t, sc, "--from", dump(t, sc, format)), same); diff != "" {
			return fmt.Errorf("-live +dumped:\n%s", diff)
		}
		return nil
	})
}

// nodeIs checks a node's state, and that it has reasons written as "Code: part of the message".
func nodeIs(r *explain.Report, name string, state fleet.State, reasons ...string) error {
	node := r.Nodes[slices.IndexFunc(r.Nodes, func(n explain.Node) bool { return n.Name == name })]
	if node.State != state {
		return fmt.Errorf("%s is %s, want %s", name, node.State, state)
	}
	for _, reason := range reasons {
		code, text, _ := strings.Cut(reason, ": ")
		if !slices.ContainsFunc(node.Reasons, func(r explain.Reason) bool { return string(r.Code) == code && strings.Contains(r.Message, text) }) {
			return fmt.Errorf("%s lacks the reason %q", name, reason)
		}
	}
	return nil
}

func phaseIs(r *explain.Report, phase v1alpha1.Phase, verdict explain.Verdict) error {
	var got explain.Verdict
	if r.Diagnosis != nil {
		got = r.Diagnosis.Verdict
	}
	if r.Phase != phase || got != verdict {
		return fmt.Errorf("phase %s and verdict %q, want %s and %q", r.Phase, got, phase, verdict)
	}
	return nil
}

func addTaint(key string) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Value: "yes", Effect: corev1.TaintEffectNoSchedule})
	}
}

func TestExplainGivesEveryReasonAndTheAutomaticToleration(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 2)
	excluded, cordoned := sc.Nodes[0], sc.Nodes[1]
	sc.UpdateNode(excluded, addTaint("dedicated"))
	sc.LabelNode(cordoned, "pool", "general")
	sc.Kubectl("cordon", cordoned)
	sc.CreateDaemonSet("agent", "agent:v1", func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["pool"] = "general" })
	sc.WaitRolledOut("agent", 1)

	explainedBothWays(t, sc, "yaml", func(r *explain.Report) error {
		return errors.Join(
			nodeIs(r, excluded, fleet.Ineligible, "NodeSelector: wants pool=general, but the node has no such label", "Taint: dedicated=yes:NoSchedule"),
			nodeIs(r, cordoned, fleet.Available, "TaintTolerated: node.kubernetes.io/unschedulable:NoSchedule is tolerated automatically"),
		)
	})
	wantOutput(t, sandbox.Rollcall(t, "explain", "node/"+excluded), 0, "Ineligible  "+sc.Namespace+"/agent", "wants pool=general", "dedicated=yes:NoSchedule")
}

// holdHostPort runs a pod named exporter that has the port of pt.HostPort on a node.
func holdHostPort(sc *harness.Scope, node string) {
	sc.Kubectl("run", "exporter", "--image=exporter:v1", "--overrides", fmt.Sprintf(
		`{"spec": {"nodeName": %q, "containers": [{"name": "main", "image": "exporter:v1", "ports": [{"containerPort": 80, "hostPort": 9100}]}]}}`, node))
}

func TestExplainTellsApartTheCausesOfAMissingDaemon(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 8)
	down, taken, unready, unpulled := sc.Nodes[0], sc.Nodes[1], sc.Nodes[2], sc.Nodes[3]
	small := sc.AddNode(func(n *corev1.Node) {
		n.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	})
	sc.NodeDown(down)
	holdHostPort(sc, taken)
	sc.SetNodeBehavior(unready, simulate.Unready)
	sc.SetNodeBehavior(unpulled, simulate.Missing)
	sc.CreateDaemonSet("agent", "agent:v1", pt.HostPort, pt.CPU("1"), func(ds *appsv1.DaemonSet) {
		main := &ds.Spec.Template.Spec.Containers[0]
		main.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")}
		main.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, FailureThreshold: 1, ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
	})

	harness.Eventually(t, "the probe to have failed for long enough", func() error {
		return nodeIs(explained(t, sc), unready, fleet.Failing)
	})
	// A dump is judged at its latest timestamp, and nothing else has happened since.
	sc.AddNode(addTaint("late"))
	explainedBothWays(t, sc, "json", func(r *explain.Report) error {
		return errors.Join(
			nodeIs(r, down, fleet.Ineligible, "NodeNotReady: Ready condition is Unknown", "Taint: node.kubernetes.io/unreachable"),
			nodeIs(r, taken, fleet.Unschedulable, "HostPortInUse: 9100/TCP is held by pod "+sc.Namespace+"/exporter"),
			nodeIs(r, small, fleet.Unschedulable, "InsufficientResource: 1 cpu, but the node has 500m free", "InsufficientResource: 2Gi memory, but the node has 1Gi free"),
			nodeIs(r, unready, fleet.Failing, "ProbeFailing: statuscode: 503"),
			nodeIs(r, unpulled, fleet.Failing, "ImagePull: agent:v1"),
			nodeIs(r, sc.Nodes[4], fleet.Available),
			phaseIs(r, explain.Degraded, explain.BadNode),
		)
	})
}

func TestExplainQuotesARefusedCreation(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 1)
	sc.Kubectl("create", "quota", "none", "--hard=pods=0")
	harness.Eventually(t, "the quota to be counted", func() error {
		quota, err := sandbox.Client.CoreV1().ResourceQuotas(sc.Namespace).Get(t.Context(), "none", metav1.GetOptions{})
		if err == nil && len(quota.Status.Used) == 0 {
			err = errors.New("it has no status")
		}
		return err
	})
	sc.CreateDaemonSet("agent", "agent:v1")
	harness.Eventually(t, "the refusal", func() error {
		return nodeIs(explained(t, sc), sc.Nodes[0], fleet.Missing, "CreationRefused: exceeded quota")
	})
	harness.Must(t, nodeIs(explained(t, sc, "--from", dump(t, sc, "json")), sc.Nodes[0], fleet.Missing, "CreationRefused: exceeded quota: none"))
}

func TestExplainNamesTheConflictOfHostPortAndSurge(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 2)
	sc.CreateDaemonSet("agent", "agent:v1", pt.HostPort, pt.Budget("0", "100%"))
	sc.WaitRolledOut("agent", 2)
	wantOutput(t, sandbox.Rollcall(t, "explain", "agent", "-n", sc.Namespace), 0, "under maxSurge, a new pod cannot start")

	sc.SetImage("agent", "agent:v2")
	explainedBothWays(t, sc, "json", func(r *explain.Report) error {
		const conflict = "HostPortWithSurge: host port 9100/TCP is held by the old pod"
		return errors.Join(nodeIs(r, sc.Nodes[0], fleet.Available, conflict), nodeIs(r, sc.Nodes[1], fleet.Available, conflict), phaseIs(r, explain.Stalled, ""))
	})
}

func TestExplainAnswersWhatItCanWithFewRights(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 1)
	sc.CreateDaemonSet("agent", "agent:v1", pt.OnDelete)
	sc.WaitRolledOut("agent", 1)
	sc.SetImage("agent", "agent:v2")
	kubeconfig, account := sandbox.KubeconfigFor(t, sc.Namespace, "reader"), "--serviceaccount="+sc.Namespace+":reader"
	sc.Kubectl("create", "clusterrole", sc.Namespace, "--verb=list", "--resource=nodes")
	sc.Kubectl("create", "clusterrolebinding", sc.Namespace, "--clusterrole="+sc.Namespace, account)
	sc.Kubectl("create", "role", "reader", "--verb=list", "--resource=pods,daemonsets.apps")
	sc.Kubectl("create", "rolebinding", "reader", "--role=reader", account)

	var result harness.Result
	harness.Eventually(t, "the rights to take effect", func() error {
		if result = sandbox.Rollcall(t, "--kubeconfig", kubeconfig, "explain", "agent", "--outdated"); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	wantOutput(t, result, 0, "agent:v1 -> agent:v2", "only images were compared", "could not see revisions", "could not see events")
	wantOutput(t, sandbox.Rollcall(t, "--kubeconfig", kubeconfig, "explain", "node/"+sc.Nodes[0]), 0,
		"Available, outdated  "+sc.Namespace+"/agent", "could not see DaemonSets outside namespace "+sc.Namespace)
}
