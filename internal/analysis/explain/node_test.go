package explain_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

func TestASlowStartBecomesAFault(t *testing.T) {
	const (
		gated       = "{readinessGates: [{conditionType: example.com/routed}]}"
		rebooted    = "{phase: Running, containerStatuses: [{name: agent, state: {terminated: {exitCode: 255, reason: Unknown}}}]}"
		initRunning = "{phase: Pending, initContainerStatuses: [{name: setup, state: {running: {startedAt: '2026-03-06T11:00:00Z'}}}]}"
	)
	for name, c := range map[string]struct {
		age                time.Duration
		spec, status, want string
	}{
		"unbound":                {time.Minute, "{nodeName: ''}", "{phase: Pending}", "Cause NotScheduled: the pod waits for scheduler default-scheduler"},
		"unbound for long":       {3 * time.Minute, "{nodeName: '', schedulerName: mine}", "{phase: Pending}", "Fault NotScheduled: the pod waits for scheduler mine"},
		"pulling":                {29 * time.Minute, "", "{phase: Pending}", "Cause PodStarting: the pod's containers are being created"},
		"pulling for long":       {time.Hour, "", "{phase: Pending}", "Fault SetupFailing|waiting to start since 2026-03-06 11:00:00 UTC"},
		"starting over":          {time.Hour, "", "{phase: Pending, conditions: [{type: Ready, lastTransitionTime: '2026-03-06T11:59:00Z'}]}", "Cause PodStarting"},
		"initializing for long":  {time.Hour, "{initContainers: [{name: setup}]}", initRunning, "Fault SetupFailing: init container setup has been running since"},
		"a sidecar":              {time.Hour, "{initContainers: [{name: setup, restartPolicy: Always}]}", initRunning, "Fault ProbeFailing: container setup is running but not ready"},
		"after a reboot":         {time.Minute, "", rebooted, "Cause PodStarting: the pod's containers are being created"},
		"long after a reboot":    {time.Hour, "", rebooted, "Fault SetupFailing|waiting to start since"},
		"running":                {time.Hour, "", "{phase: Running}", "Cause PodStarting: the pod is running and is not Ready yet"},
		"behind a gate":          {time.Minute, gated, "{phase: Running}", "Cause ReadinessGate: readiness gate example.com/routed is not True"},
		"behind a gate for long": {3 * time.Minute, gated, "{phase: Running}", "Fault ReadinessGate"},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 1)
			f.Pods[0].CreationTimestamp = ago(c.age)
			overlay(t, &f.Pods[0].Spec, cmp.Or(c.spec, "{}"))
			setStatus(t, f.Pods[0], c.status)
			wantPhrases(t, spell(report(t, f).Nodes[0].Reasons), c.want)
		})
	}
}

func TestTheFixSuitsTheTrouble(t *testing.T) {
	restarted := func(at string) string {
		return "{phase: Running, containerStatuses: [{name: agent, restartCount: 2, lastState: {terminated: {exitCode: 1}}, " +
			"state: {running: {startedAt: '2026-03-06T" + at + ":00Z'}}}]}"
	}
	for name, c := range map[string]struct{ status, want string }{
		"crashed just now":       {restarted("11:59"), "Fault CrashLoop|read the log of its last run"},
		"crashed long ago":       {restarted("11:00"), "Fault ProbeFailing|check the readiness probe"},
		"ended by a shutdown":    {"{phase: Failed, reason: Terminated}", "Fault PodFailed|once the node is back"},
		"rejected in a shutdown": {"{phase: Failed, reason: NodeShutdown}", "Fault PodFailed|once the node is back"},
		"unsigned": {
			"{phase: Pending, containerStatuses: [{name: agent, image: x, state: {waiting: {reason: SignatureValidationFailed, message: rejected}}}]}",
			"Fault ImagePull|rejected|check the image's signature",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 1)
			setStatus(t, f.Pods[0], c.status)
			wantPhrases(t, spell(report(t, f).Nodes[0].Reasons), c.want)
		})
	}
}

func TestASlowStopIsBlamedOnWhatHoldsIt(t *testing.T) {
	for name, c := range map[string]struct {
		overdue time.Duration
		down    bool
		want    string
	}{
		"just now":       {time.Minute, false, "Cause PodTerminating: the pod is shutting down"},
		"on a live node": {3 * time.Minute, false, "Fault PodTerminating|fix: check the node's kubelet"},
		"on a dead node": {3 * time.Minute, true, "Fault NodeNotReady|Cause PodTerminating|only its node can confirm that"},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 1)
			f.Pods[0].DeletionTimestamp = new(ago(c.overdue))
			if c.down {
				f.Down(0)
			}
			wantPhrases(t, spell(report(t, f).Nodes[0].Reasons), c.want)
		})
	}
}

func TestOnDeleteAdvisesADeletionOnlyWhereANewPodCanCome(t *testing.T) {
	f := pt.NewFleet(t, 2, pt.OnDelete)
	f.Apply(pt.OnDelete, pt.V2)
	overlay(t, f.Nodes[1], "spec: {taints: [{key: maintenance, effect: NoSchedule}]}")
	nodes := report(t, f).Nodes
	wantPhrases(t, spell(nodes[0].Reasons), "Cause OnDelete|fix: delete the pod")
	held := spell(nodes[1].Reasons)
	wantPhrases(t, held, "Cause Taint|Note PodKept")
	if strings.Contains(held, "delete") {
		t.Errorf("a pod that would not be replaced is to be deleted:\n%s", held)
	}
}

func TestANodesOwnStateIsAFaultOnlyIfItIsDownAndMeantToStay(t *testing.T) {
	for name, c := range map[string]struct{ node, policy, want string }{
		"cordoned":          {"spec: {unschedulable: true}", "", "Note Cordoned: the node is cordoned, which does not keep daemon pods off"},
		"cordoned and held": {"spec: {unschedulable: true}", "{eligibility: {cordoned: Hold}}", "Cause Cordoned|fix: uncordon the node|Note PodKept"},
		"without a network": {"status: {conditions: [{type: Ready, status: 'False', message: cni plugin not initialized}]}", "", "Note NetworkUnavailable"},
		"never seen":        {"status: {conditions: []}", "", "Fault NodeNotReady: the node has never reported that it is Ready"},
		"scaled down": {"{spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, effect: PreferNoSchedule}]}, status: {conditions: []}}", "",
			"Cause NodeNotReady|Note NodeLeaving"},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 1)
			overlay(t, f.Nodes[0], c.node)
			if c.policy != "" {
				f.SetPolicy(c.policy)
			}
			wantPhrases(t, spell(report(t, f).Nodes[0].Reasons), c.want)
		})
	}
}

func TestARefusalNamesItsFixAndAgesOut(t *testing.T) {
	for _, c := range []struct {
		said string
		age  time.Duration
		want string
	}{
		{`violates PodSecurity "baseline:latest"`, time.Minute, "Fault CreationRefused|Pod Security level"},
		{"error looking up service account ops/agent", time.Minute, "Fault CreationRefused|create the ServiceAccount"},
		{`admission webhook "policy.example.com" denied the request`, time.Minute, "Fault CreationRefused|acceptable to the webhook"},
		{"no PriorityClass with name high was found", time.Minute, "refuses to create the pod: no PriorityClass|create the PriorityClass"},
		{`admission webhook "cost.example.com" denied the request: over quota`, time.Minute, "acceptable to the webhook"},
		{`failed calling webhook "inject.example.com": no route to host`, time.Minute, "if it needs this daemon to be reached"},
		{"insufficient quota to consume: requests.example.com/gpu", time.Minute, "create a ResourceQuota for what the message names"},
		{"something new", time.Minute, "correct what the message names"},
		{"exceeded quota", 2 * time.Hour, "Cause CreationRefused: other pods have been created since, but at 2026-03-06 10:00:00 UTC"},
	} {
		f := pt.NewFleet(t, 2)
		f.Pods = f.Pods[1:]
		event := &corev1.Event{
			InvolvedObject: corev1.ObjectReference{Kind: "DaemonSet", Name: "agent"}, Type: corev1.EventTypeWarning,
			Reason: "FailedCreate", Message: `Error creating: pods "agent-x7k2p" is forbidden: ` + c.said, LastTimestamp: ago(c.age),
		}
		event.Namespace = "ops"
		wantPhrases(t, spell(report(t, f, event).Nodes[0].Reasons), c.want)
	}
}
