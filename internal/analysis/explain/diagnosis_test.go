package explain_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

func TestDiagnosisWeighsOldPodsAgainstNew(t *testing.T) {
	const undo = "kubectl rollout undo -n ops ds/agent --to-revision=1"
	for nodes, want := range map[string]explain.Diagnosis{
		"nnoo":  {},
		"nOooo": {Verdict: explain.BadNode, Message: "pods of older revisions fail on 1 node and work on 3"},
		"nOOo":  {Verdict: explain.Unclear, Message: "only pods of older revisions fail, on 2 nodes; the update may cure them"},
		"NOOo":  {Verdict: explain.Unclear, Message: "old and new pods fail alike, on 3 nodes; look at what they share, such as a ConfigMap or a service"},
		"NOooo": {Verdict: explain.Unclear, Message: "old and new pods fail alike, on 2 nodes; look at what they share, such as a ConfigMap or a service"},
		"Nooo":  {Verdict: explain.BadRelease, Message: "the new revision fails on the one node that has tried it, while older pods are available on 3 nodes", Command: undo},
		"No":    {Verdict: explain.Unclear, Message: "the new revision fails on one node, and an older pod works on the only other"},
		"N":     {Verdict: explain.Unclear, Message: "the one pod fails, and there is no other to compare it with"},
		"NNN":   {Verdict: explain.BadRelease, Message: "the new revision fails on all 3 nodes that have tried it"},
		"NNNno": {Verdict: explain.BadRelease, Message: "the new revision fails on 3 of the 4 nodes that have tried it", Command: undo},
		"Nn":    {Verdict: explain.Unclear, Message: "the revision fails on 1 node and works on 1, and nothing known of the nodes tells them apart"},
		"NNnn":  {Verdict: explain.Unclear, Message: "the revision fails on 2 nodes and works on 2, and nothing known of the nodes tells them apart"},
		"Nnnn":  {Verdict: explain.BadNode, Message: "the revision that fails on 1 node is available on 3"},
		"NnnNn": {Verdict: explain.Unclear, Message: "the pod fails on 2 nodes with zone=a, and works on 3; " +
			"nothing known of their platform or versions tells them apart, so look at what else they share"},
		"NnnNnno": {Verdict: explain.BadRelease, Message: "the new revision fails on the nodes with zone=a, where older pods work", Command: undo},
	} {
		var got explain.Diagnosis
		if d := report(t, midRollout(t, nodes)).Diagnosis; d != nil {
			got = *d
		}
		if got.Verdict != want.Verdict || got.Message != want.Message || got.Command != want.Command {
			t.Errorf("%s:\ngot  %+v\nwant %+v", nodes, got, want)
		}
	}
}

func TestNodesAreComparedByWhatCanBeACause(t *testing.T) {
	const (
		usual   = "{operatingSystem: linux, architecture: amd64, kernelVersion: 6.1.10, kubeletVersion: v1.33.2, containerRuntimeVersion: 'containerd://1.7.2'}"
		windows = "status: {nodeInfo: {operatingSystem: windows, kernelVersion: 10.0.20348}}"
		s390x   = "status: {nodeInfo: {architecture: s390x}}"
		kernel  = "status: {nodeInfo: {kernelVersion: 4.14.3}}"
	)
	for name, c := range map[string]struct{ pods, odd, node, want string }{
		"operating system":    {"NNnn", "xx..", windows, "Incompatible|2 nodes with operating system windows, and works on 2 with linux|kubernetes.io/os"},
		"most nodes":          {"NNNNn", "xxxx.", s390x, "Incompatible|architecture s390x|built for s390x"},
		"one node":            {"Nnnn", "x...", s390x, "Incompatible|architecture s390x"},
		"one of two":          {"Nn", "x.", s390x, "Unclear|architecture s390x"},
		"and a stray":         {"NNNNnn", "xxx...", s390x, "Incompatible|3 nodes with architecture s390x|also fails on 1 other node"},
		"kernel":              {"NNnn", "xx..", kernel, "Incompatible|kernel 4.14, and works on 2 with 6.1"},
		"a patch of a kernel": {"NNnn", "xx..", "status: {nodeInfo: {kernelVersion: 6.1.11}}", "Unclear|kernel 6.1.11"},
		"one node's kernel":   {"Nnnn", "x...", kernel, "Unclear|kernel 4.14"},
		"runtime and kubelet": {"NNnn", "xx..", "status: {nodeInfo: {kubeletVersion: v1.34.0, containerRuntimeVersion: 'containerd://2.0.1'}}",
			"Incompatible|container runtime containerd://2.0 and kubelet v1.34"},
		"kind of compute":        {"NNnn", "xx..", "metadata: {labels: {sandbox.gke.io/runtime: gvisor}}", "Incompatible|sandbox.gke.io/runtime=gvisor"},
		"only labels":            {"NNnn", "xx..", "metadata: {labels: {node.kubernetes.io/instance-type: tiny}}", "Unclear|with node.kubernetes.io/instance-type=tiny and a-pool=green"},
		"works on one such node": {"NNnn", "xxx.", s390x, "Unclear|nothing known of the nodes"},
		"worked there before":    {"NNonn", "xxx..", s390x, "BadRelease|architecture s390x, where older pods work"},
		"failed there before":    {"NOoo", "xx..", s390x, "Incompatible|architecture s390x"},
		"tried only there":       {"NNoo", "xx..", s390x, "Unclear|only the former have architecture s390x"},
	} {
		t.Run(name, func(t *testing.T) {
			f := midRollout(t, c.pods)
			for i, node := range f.Nodes {
				node.Labels = map[string]string{"a-pool": "blue"}
				if overlay(t, &node.Status.NodeInfo, usual); c.odd[i] == 'x' {
					node.Labels["a-pool"] = "green"
					overlay(t, node, c.node)
				}
			}
			d := report(t, f).Diagnosis
			wantPhrases(t, string(d.Verdict)+": "+d.Message, c.want)
		})
	}
}

func TestACauseThatThePodStatesIsNotPutDownToItsNode(t *testing.T) {
	waiting := func(reason, message string) string {
		return "{phase: Pending, containerStatuses: [{name: agent, image: x, state: {waiting: {reason: " + reason + ", message: '" + message + "'}}}]}"
	}
	for status, want := range map[string]explain.Verdict{
		waiting("CreateContainerConfigError", `secret "key" not found`):                                                 "",
		waiting("ErrImagePull", "429 Too Many Requests"):                                                                "",
		waiting("ErrImagePull", "manifest unknown"):                                                                     "",
		waiting("ErrImagePull", "no match for platform: not found"):                                                     explain.Incompatible,
		"{phase: Running, containerStatuses: [{name: agent, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}": "",
	} {
		f := pt.NewFleet(t, 4)
		for i, node := range f.Nodes {
			node.Labels["kubernetes.io/arch"] = []string{"ppc64le", "amd64"}[min(i, 1)]
		}
		setStatus(t, f.Pods[0], status)
		if got := cmp.Or(report(t, f).Diagnosis, &explain.Diagnosis{}); got.Verdict != want {
			t.Errorf("%s: got %+v, want %q", status, got, want)
		}
	}
}

func TestAnImageMirrorDoesNotHideABadRelease(t *testing.T) {
	f := midRollout(t, "NNoo")
	for _, pod := range f.Pods {
		pod.Spec.Containers[0].Image = "mirror.example.com/" + pod.Spec.Containers[0].Image
	}
	if r := report(t, f); r.Diagnosis == nil || r.Diagnosis.Verdict != explain.BadRelease || r.Nodes[0].Has(explain.AddedAtAdmission) {
		t.Errorf("got %+v, and:\n%s", r.Diagnosis, spell(r.Nodes[0].Reasons))
	}
}

func TestAFleetThatHasRunForLongIsNoBadRelease(t *testing.T) {
	f := midRollout(t, "NNN")
	for _, pod := range f.Pods {
		pod.CreationTimestamp = ago(30 * 24 * time.Hour)
	}
	if d := report(t, f).Diagnosis; d.Verdict != explain.Unclear {
		t.Errorf("got %+v", d)
	}
}

func TestDroppingEveryNodeIsBlamedOnTheSideThatChanged(t *testing.T) {
	for reached, want := range map[bool]string{
		false: "the template matches no node, though the previous one matches 2 nodes|undo the change",
		true:  "the nodes have changed|restore their labels",
	} {
		f := pt.NewFleet(t, 2)
		ds, current := f.Apply(pt.Selector("pool", "general"))
		if pod := f.Pods[0]; reached {
			must(t, json.Unmarshal(current.Pod(ds, pod.Spec.NodeName, pod.Name), pod))
		}
		r := report(t, f)
		wantPhrases(t, spell(r.Warnings), "Fault AllNodesDropped|"+want)
		if offersUndo := r.Warnings[0].Command != ""; offersUndo == reached {
			t.Errorf("with a pod of the template %t, the command is %q", reached, r.Warnings[0].Command)
		}
	}
}

func TestATypoIsUndoneToTheStableRevisionAndNotToTheLastOne(t *testing.T) {
	f := pt.NewFleet(t, 2)
	f.SetPolicy("{rollout: {}}")
	f.Apply(pt.V2)
	f.Apply(pt.Selector("pool", "typo"))
	r := report(t, f)
	i := slices.IndexFunc(r.Warnings, func(w explain.Reason) bool { return w.Code == explain.AllNodesDropped })
	if i < 0 || !strings.HasSuffix(r.Warnings[i].Command, "--to-revision=1") {
		t.Errorf("got %+v", r.Warnings)
	}
}
