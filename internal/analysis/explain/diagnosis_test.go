package explain_test

import (
	"encoding/json"
	"testing"

	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

func TestDiagnosisWeighsOldPodsAgainstNew(t *testing.T) {
	const undo = "kubectl rollout undo -n ops ds/agent --to-revision=1"
	for nodes, want := range map[string]explain.Diagnosis{
		"nnoo":  {},
		"nOoo":  {Verdict: explain.BadNode, Message: "pods of older revisions fail on 1 node and work on 2"},
		"nOOo":  {Verdict: explain.Unclear, Message: "only pods of older revisions fail, on 2 nodes; the update may cure them"},
		"NOOo":  {Verdict: explain.Unclear, Message: "old and new pods fail alike, on 3 nodes; look at what they share, such as a ConfigMap or a service"},
		"Nooo":  {Verdict: explain.BadRelease, Message: "the new revision fails on the one node that has tried it, while older pods are available on 3 nodes", Command: undo},
		"N":     {Verdict: explain.Unclear, Message: "the one pod fails, and there is no other to compare it with"},
		"NNN":   {Verdict: explain.BadRelease, Message: "the revision fails on all 3 nodes that have tried it"},
		"NNno":  {Verdict: explain.BadRelease, Message: "the revision fails on 2 of the 3 nodes that have tried it", Command: undo},
		"NNnn":  {Verdict: explain.BadNode, Message: "the revision that fails on 2 nodes is available on 2"},
		"NnnNn": {Verdict: explain.BadNode, Message: "the revision works on 3 nodes, and fails only on those with zone=a"},
	} {
		var got explain.Diagnosis
		if d := report(t, midRollout(t, nodes)).Diagnosis; d != nil {
			got = *d
		}
		if got != want {
			t.Errorf("%s:\ngot  %+v\nwant %+v", nodes, got, want)
		}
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
