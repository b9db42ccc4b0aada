package advice_test

import (
	"fmt"
	"regexp"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/test/harness"
)

const (
	wantsTwoCPUs = "containers: [{name: main, resources: {requests: {cpu: 2}}}]"
	holdsPort    = "containers: [{name: main, ports: [{containerPort: 80, hostPort: 8080}]}]"
	mountsConfig = "volumes: [{name: config, configMap: {name: config}}], containers: [{name: main, volumeMounts: [{name: config, mountPath: /etc/agent}]}]"
	kataClass    = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: SCOPE}, handler: kata, %s}"
	limitRange   = "{apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, %s}]}}"
	// narrowing stands for a webhook that gives each pod a node selector.
	narrowing = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: SCOPE}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: SCOPE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{op: "add", path: "/spec/nodeSelector/pool", value: "b"}]'}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: SCOPE}
spec: {policyName: SCOPE}`
)

// The stock controller takes nodes in no fixed order, so a change that is to reach the first one must reach both.
func bothAtOnce(d *draft) { harness.MaxUnavailable("2")(d.manifest) }

func surging(d *draft) { harness.MaxSurge("2")(d.manifest) }

func poolB(d *draft) { bothAtOnce(d); d.LabelNode(d.Nodes[1], "pool", "b") }

func taintFirst(effect corev1.TaintEffect) func(*draft) {
	return func(d *draft) {
		d.UpdateNode(d.node, func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{{Key: "team", Effect: effect}} })
	}
}

func TestAdviceOfPlan(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]change{
		"a typo in the selector": {
			before: func(d *draft) { d.Kubectl("label", "node", d.Nodes[0], d.Nodes[1], "disk=nvme") }, template: "nodeSelector: {disk: nvne}",
			code: preview.NoMatchingNode, says: "did you mean disk=nvme?", follow: rewrite("nodeSelector: {disk: nvme}"),
		},
		"a pod that cannot be replaced": {
			before: taintFirst(corev1.TaintEffectNoSchedule), code: preview.NotReplaceable, says: "tolerate the taint", follow: rewrite("tolerations: [{key: team, operator: Exists}]"),
		},
		"a toleration that runs out": {
			running: "tolerations: [{key: team, operator: Exists, effect: NoExecute, tolerationSeconds: 600}]", before: taintFirst(corev1.TaintEffectNoExecute),
			code: preview.KeepsBeingEvicted, says: "600 s|take tolerationSeconds off", follow: rewrite("tolerations: [{key: team, operator: Exists, effect: NoExecute}]"),
		},
		"a node that is down": {
			before: func(d *draft) { d.NodeDown(d.node) }, code: preview.NodeDown, says: "repair", follow: func(d *draft) { d.NodeUp(d.node) },
		},
		"a node that runs no daemons": {
			before: func(d *draft) {
				d.node = d.AddNode(func(node *corev1.Node) { node.Labels["eks.amazonaws.com/compute-type"] = "fargate" }, harness.NoSchedule("fargate"))
			},
			template: "tolerations: [{operator: Exists}]", code: preview.RunsNoDaemons, says: "eks.amazonaws.com/compute-type NotIn [fargate]", leftOut: true,
			follow: rewrite("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
				"[{matchExpressions: [{key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}]}]}}}"),
		},
		"surge with a host port": {
			running: holdsPort, before: surging, code: preview.HostPortWithSurge, says: "set maxSurge: 0", pending: true, follow: bothAtOnce,
		},
		"no room beside the old pod": {
			running: "containers: [{name: main, resources: {requests: {cpu: 20}}}]", before: surging, code: preview.WillNotFit, says: "set maxSurge: 0", pending: true, follow: bothAtOnce,
		},
		"a class that never preempts": {
			objects: hog, files: "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: SCOPE}, value: 9, preemptionPolicy: Never}",
			template: wantsTwoCPUs + ", priorityClassName: SCOPE", before: bothAtOnce, code: preview.WillNotFit, says: "set priorityClassName: daemons-1000000", pending: true,
			follow: func(d *draft) { d.pasteFix(); d.merge("priorityClassName: daemons-1000000") },
		},
		"a default request": {
			objects: hog, files: fmt.Sprintf(limitRange, "defaultRequest: {cpu: 2}"),
			code: preview.WillNotFit, says: "admission adds|request less", follow: rewrite("containers: [{name: main, resources: {requests: {cpu: 1}}}]"),
		},
		"a RuntimeClass's overhead": {
			objects: hog, files: fmt.Sprintf(kataClass, "overhead: {podFixed: {cpu: 2}}"), template: "runtimeClassName: SCOPE", before: bothAtOnce,
			code: preview.WillNotFit, says: "make room", pending: true, follow: func(d *draft) { d.DeletePod("hog") },
		},
		"a port that is taken": {
			objects:  "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeName: NODE, containers: [{name: main, image: web:v1, ports: [{containerPort: 80, hostPort: 8080}]}]}}",
			template: holdsPort, code: preview.WillNotFit, says: "another host port", follow: rewrite("containers: [{name: main, ports: [{containerPort: 80, hostPort: 8081}]}]"),
		},
		"a RuntimeClass's selector": {
			files: fmt.Sprintf(kataClass, "scheduling: {nodeSelector: {pool: b}}"), template: "runtimeClassName: SCOPE", before: poolB,
			code: preview.NarrowedAtAdmission, says: "RuntimeClass SCOPE|add pool=b", pending: true, follow: rewrite("nodeSelector: {pool: b}"), leftOut: true,
		},
		"a selector from admission": {
			objects: narrowing, before: poolB, code: preview.NarrowedAtAdmission, says: "or label those nodes", pending: true,
			follow: func(d *draft) { d.LabelNode(d.node, "pool", "b") },
		},
		"a scheduling gate": {
			template: "schedulingGates: [{name: example.com/queue}]", before: bothAtOnce, code: preview.SchedulingGated, says: "take the gate out", pending: true,
			follow: rewrite("schedulingGates: null"),
		},
		"another scheduler": {
			template: "schedulerName: volcano", code: preview.UnknownScheduler, says: "take it out", follow: rewrite("schedulerName: null"),
		},
		"a renamed ServiceAccount": {
			files: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: acme-agent}}", template: "serviceAccountName: agent",
			code: preview.PodRefused, says: "did you mean acme-agent?", follow: rewrite("serviceAccountName: acme-agent"),
		},
		"a missing ConfigMap": {
			template: mountsConfig, code: preview.MissingObject, says: "add the ConfigMap to the files", follow: supply("{apiVersion: v1, kind: ConfigMap, metadata: {name: config}}"),
		},
		"a missing pull secret": {
			template: "imagePullSecrets: [{name: registry}]", code: preview.MissingPullSecret, says: "add the Secret", follow: supply("{apiVersion: v1, kind: Secret, metadata: {name: registry}}"),
		},
		"a request above the default limit": {
			files: fmt.Sprintf(limitRange, "default: {cpu: 1}"), template: wantsTwoCPUs,
			code: preview.PodRefused, says: "a cpu limit of its own", follow: rewrite("containers: [{name: main, resources: {limits: {cpu: 2}}}]"),
		},
		"a critical class without a quota": {
			template: "priorityClassName: system-cluster-critical", code: preview.PodRefused, says: "create a ResourceQuota",
			follow: func(d *draft) { d.pasteFix(); d.awaitQuota("system-cluster-critical") },
		},
		"a quota that runs out midway": {
			running: "containers: [{name: main, resources: {requests: {cpu: 1}}}]", template: wantsTwoCPUs,
			before: func(d *draft) { d.Kubectl("create", "quota", "team", "--hard=requests.cpu=3"); d.awaitQuota("team") },
			code:   preview.PodRefused, says: "raise its requests.cpu to at least 4",
			follow: func(d *draft) { d.Kubectl("patch", "quota", "team", "-p", `{"spec":{"hard":{"requests.cpu":"4"}}}`) },
		},
		"no readiness probe": {
			template: "containers: [{name: main, readinessProbe: null}]", code: preview.NoReadinessProbe, says: "add a readinessProbe",
			follow: rewrite("containers: [{name: main, readinessProbe: {tcpSocket: {port: 80}}}]"),
		},
	} {
		t.Run(name, func(t *testing.T) { c.runOn(t, sandbox) })
	}
}

// The shared sandbox has nothing installed, so this has its own.
func TestAdviceOfPlanOnPolicies(t *testing.T) {
	t.Parallel()
	own := harness.New(t, harness.Options{})
	own.InstallCRDs(t)
	own.Controller(t, "--mode=replace", "--leader-elect=false")
	policy := func(spec string) func(*draft) {
		return func(d *draft) {
			d.ApplyPolicy("agent", spec)
			harness.Eventually(d.t, "the policy to settle", func() error {
				if p := d.GetPolicy("agent"); p.Status.ObservedGeneration != p.Generation || p.Status.Phase != v1alpha1.PhaseStable {
					return fmt.Errorf("its status is %+v", p.Status)
				}
				return nil
			})
		}
	}
	const brisk = "rollout: {waves: [{name: all, soak: 0s}], probation: 0s}"
	limited := func(d *draft) { poolB(d); policy("{" + brisk + ", removal: {limit: 0, grace: 0s}}")(d) }
	for name, c := range map[string]change{
		"a pod that cannot be replaced": {
			before: taintFirst(corev1.TaintEffectNoSchedule), code: preview.NotReplaceable, says: "add a DaemonSetPolicy", follow: policy("{}"), kept: true,
		},
		"a template past the removal limit": {
			before: limited, template: "nodeSelector: {pool: b}", code: preview.RemovalsHeld, says: "annotate the DaemonSet", leftOut: true,
			follow: func(d *draft) {
				advised := regexp.MustCompile(`with (\S+)=(\w+)`).FindStringSubmatch(d.fix)
				d.manifest.Annotations = map[string]string{advised[1]: advised[2]}
			},
		},
		"such a template and the command": {
			before: limited, template: "nodeSelector: {pool: b}", code: preview.RemovalsHeld, says: "after the apply", leftOut: true,
			follow: func(d *draft) {
				d.apply()
				harness.Eventually(d.t, "the hold", func() error { return harness.Contains(d.GetPolicy("agent").Status.Reason, "removal.limit") })
				d.pasteFix()
			},
		},
		"a selector as a canary": {
			before: poolB, template: "nodeSelector: {pool: b}", code: preview.SelectorNarrowed, says: "keep the selector and give a DaemonSetPolicy a wave", kept: true,
			follow: func(d *draft) {
				d.merge("nodeSelector: {pool: null}")
				policy("{rollout: {waves: [{selector: {matchLabels: {pool: b}}, soak: 0s, approval: Manual}]}}")(d)
			},
		},
		"a soak that outlasts Helm": {
			before: policy("{rollout: {waves: [{count: 1, soak: 10m}]}}"), code: preview.OwnersTimeOut, says: "shorten the soaks", follow: policy("{" + brisk + "}"),
		},
		"a wave with no node": {
			before: policy("{rollout: {waves: [{selector: {matchLabels: {pool: b}}, soak: 0s}]}}"), code: preview.EmptyWave, says: "label", follow: poolB,
		},
	} {
		t.Run(name, func(t *testing.T) { c.runOn(t, own) })
	}
}

func TestAdviceOnANewSelector(t *testing.T) {
	t.Parallel()
	labelled := func(labels map[string]string) func(*appsv1.DaemonSet) {
		return func(ds *appsv1.DaemonSet) { ds.Spec.Selector.MatchLabels, ds.Spec.Template.Labels = labels, labels }
	}
	for name, labels := range map[string]map[string]string{
		"that matches the old pods": {"app": "agent"},
		"that does not":             {"app": "agent", "tier": "edge", "app.kubernetes.io/name": "agent"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDraft(t, sandbox, labelled(map[string]string{"app": "agent", "tier": "node"}))
			observer := d.Observe("agent")
			labelled(labels)(d.manifest)
			d.fix = d.runPlan().Stderr
			d.pasteFix()
			if r, exit := d.plan(); exit != 0 || len(r.Replace) != 2 || len(r.Create) > 0 {
				t.Errorf("exit code %d: %+v", exit, r)
			}
			d.apply()
			d.WaitImages("agent", harness.Everywhere("agent:v2", d.Nodes...))
			if worst := observer.History().PeakUnavailable(d.Nodes); worst > 1 {
				t.Errorf("%d nodes were without a pod at once", worst)
			}
		})
	}
}
