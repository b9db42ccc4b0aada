package advice_test

import (
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	requests = "containers: [{name: main, image: agent:v1, resources: {requests: {cpu: '%s'}}}]"
	hostPort = "containers: [{name: main, image: agent:v1, ports: [{containerPort: 80, hostPort: %d}]}]"
	// hog leaves its node one of the sandbox's 32 CPUs.
	hog = "{apiVersion: v1, kind: Pod, metadata: {name: hog}, spec: {nodeName: NODE, containers: [{name: main, image: hog:v1, resources: {requests: {cpu: '31'}}}]}}"
)

func runAll(t *testing.T, problems map[string]problem) {
	t.Helper()
	t.Parallel()
	for name, p := range problems {
		t.Run(name, p.run)
	}
}

func TestAdviceOnEligibility(t *testing.T) {
	runAll(t, map[string]problem{
		"a missing label": {
			template: "nodeSelector: {tier: edge}", after: func(r *rig) { r.LabelNode(r.Nodes[1], "tier", "edge") },
			code: "NodeSelector", says: "or label the node",
		},
		"a typo in the selector": {
			node: "metadata: {labels: {storage: ssd}}", template: "nodeSelector: {storgae: ssd}", code: "NodeSelector", says: "is storgae a typo?",
			follow: func(r *rig) {
				r.UpdateDaemonSet("agent", func(ds *appsv1.DaemonSet) { delete(ds.Spec.Template.Spec.NodeSelector, "storgae") })
			},
		},
		"an affinity": {
			template: "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}",
			code:     "NodeAffinity", says: "make any one term", follow: kubectl("label node NODE gpu=yes"),
		},
		"two taints": {
			node: "spec: {taints: [{key: team, value: data, effect: NoSchedule}, {key: CriticalAddonsOnly, effect: NoExecute}]}", code: "Taint", says: "give the template a toleration",
		},
		"the cloud provider's taint": {
			node: "spec: {taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, effect: NoSchedule}]}", template: "tolerations: [{key: other, operator: Exists}]",
			code: "Taint", says: "the cloud controller manager lifts",
		},
		"a node that runs no daemons": {
			node: "metadata: {labels: {type: virtual-kubelet}}", before: func(r *rig) { r.SetNodeBehavior(r.node, simulate.Stuck) },
			template: "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
				"[{matchExpressions: [{key: a, operator: DoesNotExist}]}, {matchExpressions: [{key: b, operator: DoesNotExist}]}]}}}",
			code: explain.RunsNoDaemons, says: "type NotIn [virtual-kubelet]", leftOut: true,
		},
		"a toleration that runs out": {
			node: "spec: {taints: [{key: draining, effect: NoExecute}]}", template: "tolerations: [{key: draining, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]",
			code: explain.KeepsBeingEvicted, says: "take tolerationSeconds off", follow: func(r *rig) {
				r.UpdateDaemonSet("agent", func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.Tolerations[0].TolerationSeconds = nil })
			},
		},
		"a node that is down": {
			after: func(r *rig) { r.WaitRolledOut("agent", 2); r.NodeDown(r.node) }, code: explain.NodeNotReady, says: "bring the node back", follow: func(r *rig) { r.NodeUp(r.node) },
		},
	})
}

func TestAdviceOnScheduling(t *testing.T) {
	full := func(says string, follow func(*rig)) problem {
		return problem{objects: hog, template: fmt.Sprintf(requests, "2"), code: explain.InsufficientResource, says: "SCOPE/hog (31, no owner)|" + says, follow: follow}
	}
	runAll(t, map[string]problem{
		"a full node, by preemption":   full("priorityClassName", nil),
		"a full node, by moving a pod": full("move pods", kubectl("delete pod hog")),
		"a full node, by asking less":  full("lower the request", edit(fmt.Sprintf(requests, "1"))),
		"a node that is too small":     {template: fmt.Sprintf(requests, "64"), code: explain.InsufficientResource, says: "even an empty one", follow: edit(fmt.Sprintf(requests, "1"))},
		"a port of another DaemonSet": {
			before: func(r *rig) {
				r.CreateDaemonSet("exporter", "agent:v1", r.overlay(fmt.Sprintf(hostPort, 9200)))
				r.WaitRolledOut("exporter", 2)
			},
			template: fmt.Sprintf(hostPort, 9200), code: explain.HostPortInUse, says: "(DaemonSet exporter)|another port", follow: edit(fmt.Sprintf(hostPort, 9201)),
		},
		"a port under surge": {
			template: fmt.Sprintf(hostPort, 9200), code: explain.HostPortWithSurge, says: "set maxSurge to 0",
			after: func(r *rig) {
				r.WaitRolledOut("agent", 2)
				r.UpdateDaemonSet("agent", harness.MaxSurge("2"))
				r.SetImage("agent", "agent:v2")
			},
			follow: func(r *rig) { r.UpdateDaemonSet("agent", harness.MaxUnavailable("1")) },
		},
		"a RuntimeClass's selector": {
			objects: "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: SCOPE}, handler: kata, scheduling: {nodeSelector: {kata: 'yes'}}}",
			before:  func(r *rig) { r.LabelNode(r.Nodes[1], "kata", "yes") }, template: "runtimeClassName: SCOPE",
			code: explain.AddedAtAdmission, says: "kata=yes|RuntimeClass SCOPE", leftOut: true,
		},
		"a scheduling gate": {
			template: "schedulingGates: [{name: example.com/quota}]", code: explain.SchedulingGated, says: "example.com/quota|take it out", follow: edit("schedulingGates: []"),
		},
	})
}

func (r *rig) awaitQuota(name string) {
	harness.Eventually(r.t, "the quota to be counted", func() error {
		quota, err := sandbox.Client.CoreV1().ResourceQuotas(r.Namespace).Get(r.t.Context(), name, metav1.GetOptions{})
		if err == nil && len(quota.Status.Used) == 0 {
			err = errors.New("it has no status")
		}
		return err
	})
}

func TestAdviceOnRefusals(t *testing.T) {
	refused := func(p problem) problem { p.code = explain.CreationRefused; return p }
	quota := func(hard string) func(*rig) {
		return func(r *rig) { r.Kubectl("create", "quota", "tight", "--hard="+hard); r.awaitQuota("tight") }
	}
	create := func(object string) func(*rig) { return func(r *rig) { r.Create(r.fill(object)) } }
	runAll(t, map[string]problem{
		"no ServiceAccount":         refused(problem{template: "serviceAccountName: reader", says: "create the ServiceAccount"}),
		"no quota for the priority": refused(problem{template: "priorityClassName: system-cluster-critical", says: "create a ResourceQuota"}),
		"a full quota": refused(problem{
			before: quota("pods=0"), says: "raise the quota", follow: kubectl(`patch quota tight -p {"spec":{"hard":{"pods":"9"}}}`),
		}),
		"a quota of what the pod does not state": refused(problem{
			before: quota("requests.cpu=9"), says: "give every container the requests", follow: edit(fmt.Sprintf(requests, "1")),
		}),
		"a LimitRange": refused(problem{
			objects:  "{apiVersion: v1, kind: LimitRange, metadata: {name: floor}, spec: {limits: [{type: Container, min: {cpu: '2'}}]}}",
			template: fmt.Sprintf(requests, "1"), says: "within the namespace's LimitRange", follow: edit(fmt.Sprintf(requests, "2")),
		}),
		"no PriorityClass": refused(problem{
			template: "priorityClassName: SCOPE", says: "create the PriorityClass", follow: kubectl("create priorityclass SCOPE --value=5"),
		}),
		"no RuntimeClass": refused(problem{
			template: "runtimeClassName: SCOPE", says: "create the RuntimeClass",
			follow: create("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: SCOPE}, handler: runc}"),
		}),
		"Pod Security": refused(problem{
			before: kubectl("label namespace SCOPE pod-security.kubernetes.io/enforce=baseline"), template: "hostPID: true", says: "relax its label",
			follow: kubectl("label namespace SCOPE pod-security.kubernetes.io/enforce=privileged --overwrite"),
		}),
	})
}

func TestAdviceOnPods(t *testing.T) {
	// recreate leaves the pods behind, and makes the DaemonSet again with a selector that does not match them.
	recreate := func(template string) func(*rig) {
		return func(r *rig) {
			r.WaitPod("agent", r.node, "agent:v1")
			r.Kubectl("delete", "ds", "agent", "--cascade=orphan")
			r.CreateDaemonSet("agent", "agent:v1", r.overlay(template), func(ds *appsv1.DaemonSet) {
				ds.Spec.Selector.MatchLabels, ds.Spec.Template.Labels = map[string]string{"name": "agent"}, map[string]string{"name": "agent"}
			})
		}
	}
	pinned := fmt.Sprintf(hostPort, 9300) + "\nnodeSelector: {kubernetes.io/hostname: NODE}"
	runAll(t, map[string]problem{
		"a mistyped image": {
			template: "containers: [{name: main, image: 'agent:missing'}]", code: "ImagePull", says: "check the image's name", follow: func(r *rig) { r.SetImage("agent", "agent:v1") },
		},
		"pods that were left behind": {
			after: func(r *rig) { r.WaitRolledOut("agent", 2); recreate("")(r) }, code: explain.Orphaned, says: "runs the daemon twice",
			follow: func(r *rig) {
				r.WaitRolledOut("agent", 2)
				r.paste(r.report().Warnings[0].Command)
			},
		},
		"a pod that was left behind with the port": {template: pinned, after: recreate(pinned), code: explain.HostPortInUse, says: "an earlier DaemonSet left behind"},
		"an outdated pod under OnDelete": {
			after: func(r *rig) {
				r.UpdateDaemonSet("agent", harness.OnDelete)
				r.WaitRolledOut("agent", 2)
				r.SetImage("agent", "agent:v2")
			},
			code: "OnDelete", says: "roll node by node",
			follow: func(r *rig) { r.paste(r.awaitReason("OnDelete", "").Command + " --yes --soak=0") },
		},
	})
}

func TestTheUndoOfABadReleasePassesOverAnEarlierOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.AddNode()
	r.CreateDaemonSet("agent", "agent:v1")
	r.WaitRolledOut("agent", 3)
	var undo string
	for _, image := range []string{"agent:crash-1", "agent:crash-2"} {
		r.SetImage("agent", image)
		harness.Eventually(t, "the diagnosis", func() error {
			report := r.report()
			if report.Diagnosis == nil || report.Diagnosis.Verdict != explain.BadRelease {
				return fmt.Errorf("it is %+v", report.Diagnosis)
			}
			undo = report.Diagnosis.Command
			return nil
		})
	}
	r.paste(undo)
	r.WaitImages("agent", harness.Everywhere("agent:v1", r.Nodes...))
}
