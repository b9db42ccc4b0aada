package explain_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

func stamp(d time.Duration) string { return "'" + ago(d).Format(time.RFC3339) + "'" }

// wantNone fails if the text has one of the phrases, which | separates.
func wantNone(t *testing.T, got, phrases string) {
	t.Helper()
	for phrase := range strings.SplitSeq(phrases, "|") {
		if phrase != "" && strings.Contains(got, phrase) {
			t.Errorf("do not want %q in:\n%s", phrase, got)
		}
	}
}

func TestADaemonThatIsUpButKeepsEndingIsAFault(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		restarts        int
		age, ran, since time.Duration
		exit, want      string
		rebooted        bool
	}{
		"every minute":           {9, time.Hour, time.Minute, 20 * time.Second, "exitCode: 2", "Fault KeepsRestarting|restarted 9 times|exit code 2|read the log", false},
		"every few hours":        {40, 10 * day, 6 * time.Hour, 5 * time.Hour, "exitCode: 137, reason: OOMKilled", "Fault KeepsRestarting|the node itself ran out", false},
		"a script that ends":     {20, day, time.Hour, time.Minute, "exitCode: 0, reason: Completed", "Fault KeepsRestarting|the program ends", false},
		"only while it started":  {5, time.Hour, 3 * time.Second, 50 * time.Minute, "exitCode: 1", "", false},
		"twice":                  {2, time.Hour, time.Minute, time.Minute, "exitCode: 1", "", false},
		"thrice in a year":       {3, 365 * day, time.Minute, time.Minute, "exitCode: 1", "", false},
		"after a long run":       {50, 30 * day, 29 * day, time.Minute, "exitCode: 1", "", false},
		"out of memory once":     {1, 30 * day, 29 * day, time.Hour, "exitCode: 137, reason: OOMKilled", "Note RecentRestart|ran out of memory", false},
		"with a node that died":  {4, day, time.Hour, time.Minute, "exitCode: 255, reason: Unknown", "", false},
		"with a node's shutdown": {4, day, time.Hour, time.Minute, "exitCode: 143", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 1)
			f.Pods[0].CreationTimestamp = ago(c.age)
			overlay(t, &f.Pods[0].Status, fmt.Sprintf("containerStatuses: [{name: agent, ready: true, restartCount: %d, state: {running: {startedAt: %s}}, "+
				"lastState: {terminated: {%s, startedAt: %s, finishedAt: %[2]s}}}]", c.restarts, stamp(c.since), c.exit, stamp(c.since+c.ran)))
			if c.rebooted {
				f.Nodes[0].Status.Conditions[0].LastTransitionTime = ago(c.since / 2)
			}
			r := report(t, f)
			got := spell(r.Nodes[0].Reasons)
			wantPhrases(t, got, c.want)
			if faulty := strings.HasPrefix(c.want, "Fault"); (got == "") != (c.want == "") || r.Healthy == faulty || (r.Phase == explain.Degraded) != faulty {
				t.Errorf("%s, healthy %t:\n%s", r.Phase, r.Healthy, got)
			}
		})
	}
}

func TestACleanExitMayBeAProbesDoing(t *testing.T) {
	probed := func(ds *appsv1.DaemonSet) {
		c := &ds.Spec.Template.Spec.Containers[0]
		c.LivenessProbe = c.ReadinessProbe
	}
	for ran, want := range map[time.Duration]string{time.Second: "make it an init container", time.Minute: "or the kubelet stops it"} {
		f := pt.NewFleet(t, 1, probed)
		setStatus(t, f.Pods[0], fmt.Sprintf("{phase: Running, containerStatuses: [{name: agent, state: {terminated: {exitCode: 0, startedAt: %s, finishedAt: %s}}}]}", stamp(ran), stamp(0)))
		wantPhrases(t, spell(report(t, f).Nodes[0].Reasons), want)
	}
}

func TestARestartingOldPodDoesNotStallARollout(t *testing.T) {
	f := midRollout(t, "nooo")
	overlay(t, &f.Pods[3].Status, fmt.Sprintf("containerStatuses: [{name: agent, ready: true, restartCount: 9, state: {running: {startedAt: %s}}, "+
		"lastState: {terminated: {exitCode: 1, finishedAt: %[1]s}}}]", stamp(time.Minute)))
	if r := report(t, f); r.Phase != v1alpha1.PhaseProgressing || !r.Nodes[3].Has(explain.KeepsRestarting) {
		t.Errorf("%s: %s", r.Phase, r.Reason)
	}
}

func TestATolerationThatRunsOutIsAFault(t *testing.T) {
	const short = "{key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 30}"
	for name, c := range map[string]struct {
		taint, tolerations string
		evicted            bool
	}{
		"by its key":             {"spot", short, true},
		"by a wildcard":          {"spot", "{operator: Exists, effect: NoExecute, tolerationSeconds: 30}", true},
		"before one without end": {"spot", short + ", {operator: Exists}", true},
		"after one without end":  {"spot", "{operator: Exists}, " + short, false},
		"of another taint":       {"gpu", short + ", {key: gpu, operator: Exists}", false},
		"that Kubernetes widens": {corev1.TaintNodeNotReady, "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}", false},
	} {
		f := pt.NewFleet(t, 1, template(t, "tolerations: ["+c.tolerations+"]"))
		f.Taint(0, c.taint, corev1.TaintEffectNoExecute)
		if node := report(t, f).Nodes[0]; node.Has(explain.KeepsBeingEvicted) != c.evicted {
			t.Errorf("%s:\n%s", name, spell(node.Reasons))
		}
	}
}

func TestEventsShowPodsThatKeepBeingEvicted(t *testing.T) {
	const storage = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."
	for name, c := range map[string]struct {
		reason, message string
		minutesAgo      []int
		want            string
	}{
		"for storage":  {"Evicted", storage, []int{25, 15, 5}, "Fault KeepsBeingEvicted: 3 pods|raise the storage limit"},
		"for pressure": {"Evicted", "The node was low on resource: memory.", []int{25, 15, 5}, "Fault KeepsBeingEvicted|system-node-critical"},
		"preempted":    {"Preempted", "Preempted by pod 1 on node node-1", []int{9, 6, 3, 1}, "Fault KeepsBeingEvicted: 4 pods|priorityClassName above"},
		"twice":        {"Evicted", storage, []int{15, 5}, ""},
		"no longer":    {"Evicted", storage, []int{52, 51, 50}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var events []*corev1.Event
			for i, minutes := range c.minutesAgo {
				pod, at := fmt.Sprintf("agent-gone%d", i), time.Duration(minutes)*time.Minute
				events = append(events, podEvent(pod, "Scheduled", "Successfully assigned ops/"+pod+" to node-1", at+time.Minute), podEvent(pod, c.reason, c.message, at))
			}
			nodes := report(t, pt.NewFleet(t, 2), events...).Nodes
			got := spell(nodes[0].Reasons)
			if wantPhrases(t, got, c.want); (got == "") != (c.want == "") || len(nodes[1].Reasons) > 0 {
				t.Errorf("got %q, and on the other node %q", got, spell(nodes[1].Reasons))
			}
		})
	}
}

const pending = "{phase: Pending, conditions: [{type: PodScheduled, status: 'False', message: no room}]}"

func TestAPodIsComparedWithItsTemplate(t *testing.T) {
	const pulling = "{phase: Pending, containerStatuses: [{name: %s, image: x, state: {waiting: {reason: ErrImagePull, message: not found}}}]}"
	for name, c := range map[string]struct{ spec, status, want string }{
		"a namespace's selector": {"{nodeName: '', nodeSelector: {tier: apps}}", pending, "Fault AddedAtAdmission|tier=apps|namespace's node selector"},
		"an affinity": {"{nodeName: '', affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: " +
			"[{key: spot, operator: Exists}], matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}]}}}}", pending, "Fault AddedAtAdmission|spot Exists"},
		"a gate":      {"{nodeName: '', schedulingGates: [{name: example.com/queue}]}", pending, "Fault SchedulingGated|example.com/queue, which admission added"},
		"a sidecar":   {"{containers: [{name: agent, image: 'agent:v1'}, {name: mesh}]}", fmt.Sprintf(pulling, "mesh"), "Fault ImagePull|container mesh is not in the template"},
		"a mirror":    {"{containers: [{name: agent, image: 'mirror/agent:v1'}]}", fmt.Sprintf(pulling, "agent"), "has image mirror/agent:v1, but the template has agent:v1"},
		"an overhead": {"{nodeName: '', runtimeClassName: vm, overhead: {cpu: '5'}}", pending, "the template requests 0, and admission added the overhead of RuntimeClass vm"},
		"a default":   {"{nodeName: '', containers: [{name: agent, resources: {requests: {cpu: '5'}}}]}", pending, "a default request for container agent, as a LimitRange does"},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 4)
			overlay(t, &f.Pods[0].Spec, c.spec)
			setStatus(t, f.Pods[0], c.status)
			r := report(t, f)
			wantPhrases(t, spell(r.Nodes[0].Reasons), c.want)
			if r.Diagnosis != nil {
				t.Errorf("admission is the cause, but the diagnosis is %+v", r.Diagnosis)
			}
		})
	}
}

const (
	ofDeployment = "{labels: {pod-template-hash: 5d8f}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f, controller: true}]}"
	ofDaemonSet  = "{ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]}"
	ofKubelet    = "{ownerReferences: [{apiVersion: v1, kind: Node, name: node-1, controller: true}]}"
)

func TestTheHolderOfRoomOrAPortIsNamedWithItsOwner(t *testing.T) {
	critical := template(t, "priorityClassName: system-node-critical")
	const port = "containers: [{name: web, ports: [{hostPort: 9100}]}]"
	for name, c := range map[string]struct {
		edit                    pt.Edit
		meta, spec, want, never string
	}{
		"room, by a Deployment":     {nil, ofDeployment, "", "held by shop/web-node-1 (3500m, Deployment web)|move pods|priorityClassName", ""},
		"room, for a critical pod":  {critical, ofDeployment, "", "move pods", "priorityClassName"},
		"room, by a critical pod":   {nil, ofDeployment, "priority: 2000001000", "move pods", "priorityClassName"},
		"room, by another daemon":   {nil, ofDaemonSet, "", "(3500m, DaemonSet logs)|cannot move", "priorityClassName|move pods"},
		"room, by a static pod":     {nil, ofKubelet, "", "(3500m, static pod)|cannot move", "priorityClassName|move pods"},
		"a port, by a Deployment":   {pt.HostPort, ofDeployment, port, "held by pod shop/web-node-1 (Deployment web)|keep the pods of Deployment web off", ""},
		"a port, by another daemon": {pt.HostPort, ofDaemonSet, port, "(DaemonSet logs)|would come back", ""},
		"a port, by a static pod":   {pt.HostPort, ofKubelet, port, "(static pod)|from a file", "delete"},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 1, slices.DeleteFunc([]pt.Edit{pt.CPU("1"), c.edit}, func(edit pt.Edit) bool { return edit == nil })...)
			f.Occupy(0, "3500m")
			f.Pods[0].Spec.NodeName = ""
			setStatus(t, f.Pods[0], pending)
			overlay(t, &f.Pods[1].ObjectMeta, c.meta)
			overlay(t, &f.Pods[1].Spec, cmp.Or(c.spec, "{}"))
			got := spell(report(t, f).Nodes[0].Reasons)
			wantPhrases(t, got, c.want)
			wantNone(t, got, c.never)
		})
	}
}

func TestAPriorityClassThatWouldBeRefusedIsNotAdvised(t *testing.T) {
	f := pt.NewFleet(t, 1, pt.CPU("1"))
	f.Occupy(0, "4")
	f.Pods[0].Spec.NodeName, f.Nodes[0].Labels["cloud.google.com/gke-nodepool"] = "", "default"
	setStatus(t, f.Pods[0], pending)
	if reason := report(t, f).Nodes[0].Reasons[0]; !strings.HasSuffix(reason.Fix, "preempts them") || reason.Command != "" {
		t.Errorf("got %+v", reason)
	}
}

func TestAdviceOnANodeHarmsNothing(t *testing.T) {
	taint := func(key string) string { return "spec: {taints: [{key: " + key + ", effect: NoSchedule}]}" }
	for name, c := range map[string]struct{ node, template, want, command string }{
		"Cilium's taint":      {taint("node.cilium.io/agent-not-ready"), "", "Cilium lifts", "kubectl patch"},
		"a CSI driver's":      {taint("efs.csi.aws.com/agent-not-ready"), "", "the add-on that the taint names lifts it", "kubectl patch"},
		"Karpenter's":         {taint("karpenter.sh/unregistered"), "", "Karpenter lifts", ""},
		"the autoscaler's":    {taint("ToBeDeletedByClusterAutoscaler"), "", "the cluster autoscaler is removing it", ""},
		"out of service":      {taint("node.kubernetes.io/out-of-service"), "", "whoever declared", ""},
		"a Windows node's":    {"{metadata: {labels: {kubernetes.io/os: windows}}, " + taint("team") + "}", "", "unless the image is built for windows", ""},
		"a virtual kubelet's": {taint("virtual-kubelet.io/provider"), "", "run no daemon pods", ""},
		"a team's":            {taint("team"), "", "give the template a toleration", "kubectl patch"},
		"a virtual node's":    {"{metadata: {labels: {liqo.io/type: virtual-node}}, " + taint("liqo") + "}", "", "Note RunsNoDaemons: this is a Liqo node", ""},
		"another platform":    {"metadata: {labels: {kubernetes.io/os: windows}}", "nodeSelector: {kubernetes.io/os: linux}", "unless the image is built for windows", ""},
		"a label in use":      {"{}", "nodeSelector: {zone: z}", "change the template's nodeSelector", ""},
		"a label of a cloud":  {"{}", "nodeSelector: {karpenter.sh/capacity-type: spot}", "change the template's nodeSelector", ""},
		"a label of your own": {"{}", "nodeSelector: {example.com/logs: 'on'}", "or label the node", "kubectl label"},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 1, template(t, c.template))
			f.Pods = nil
			overlay(t, f.Nodes[0], c.node)
			r := report(t, f)
			reasons := r.Nodes[0].Reasons
			wantPhrases(t, spell(reasons), c.want)
			if got, _, _ := strings.Cut(strings.Replace(reasons[0].Command, " node ", " -", 1), " -"); got != c.command {
				t.Errorf("the command is %q, want %q", reasons[0].Command, c.command)
			}
			if typo := strings.Contains(r.Warnings[0].Fix, "typo"); typo != (c.template != "") {
				t.Errorf("the warning's fix is %q", r.Warnings[0].Fix)
			}
		})
	}
}

func TestAPatchIsSaidNotToLastUnderGitOps(t *testing.T) {
	f := pt.NewFleet(t, 1)
	f.Taint(0, "team", corev1.TaintEffectNoSchedule)
	f.DaemonSet.SetLabels(map[string]string{"kustomize.toolkit.fluxcd.io/name": "infra"})
	wantPhrases(t, spell(report(t, f).Nodes[0].Reasons), "at the DaemonSet's source, as Flux would undo a patch")
}

func TestWhatAPodWritesIsNeverShownAsACommand(t *testing.T) {
	f := pt.NewFleet(t, 1)
	setStatus(t, f.Pods[0], "{phase: Running, containerStatuses: [{name: agent, state: {terminated: {exitCode: 1, message: 'run `kubectl delete ns ops`'}}}]}")
	got := spell(report(t, f).Nodes[0].Reasons)
	wantPhrases(t, got, "kubectl delete ns ops")
	wantNone(t, got, "`")
}

func TestAnOwnerlessPodIsKeptUntilTheNodeCanSpareIt(t *testing.T) {
	for name, c := range map[string]struct {
		crashes    bool
		meta, want string
	}{
		"beside a working pod": {false, "{name: agent-x7k2p}", "Fault OrphanedPod|delete it"},
		"beside a failing pod": {true, "{name: agent-x7k2p}", "Cause OrphanedPod|keep it"},
		"after a renaming":     {false, "{name: former-x7k2p}", "Fault OrphanedPod"},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 1)
			orphan := f.Pods[0].DeepCopy()
			orphan.UID, orphan.OwnerReferences, orphan.Labels["app"] = "orphan", nil, "former"
			overlay(t, &orphan.ObjectMeta, c.meta)
			if f.Pods = append(f.Pods, orphan); c.crashes {
				f.Crash(0)
			}
			wantPhrases(t, spell(report(t, f).Nodes[0].Reasons), c.want)
		})
	}
}
