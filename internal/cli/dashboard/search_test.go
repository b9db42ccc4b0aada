package dashboard

import (
	"fmt"
	"strings"
	"testing"

	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
)

func TestNodesThatShareAReasonShareItsWords(t *testing.T) {
	fleet := previewtest.NewFleet(t, 200)
	for i := range 150 {
		fleet.Crash(i)
	}
	d := dumped(t, fleet)
	got := (&stream{daemonSet: agent}).poll(d).Nodes
	harness.Equal(t, "phrases about the crash", strings.Count(strings.Join(got.Phrases, " "), "keeps crashing"), 1)
	harness.Equal(t, "the words of the list", (&stream{}).poll(d).List.Rows[0].FaultWords, []string{"CrashLoop", "CrashLoopBackOff", "Ready"})
}

func TestNodesThatWaitAreNotSentAgainWhenASlotMoves(t *testing.T) {
	fleet := previewtest.NewFleet(t, 50)
	fleet.Apply(previewtest.V2)
	pods := fleet.Pods
	fleet.Pods = pods[1:]
	d, f := dumped(t, fleet), &stream{daemonSet: agent}
	phrases := strings.Join(f.poll(d).Nodes.Phrases, " ")
	if !strings.Contains(phrases, "waiting for its turn") || strings.Contains(phrases, "node-01") {
		t.Errorf("the phrases are: %s", phrases)
	}
	fleet.Pods = pods[:49]
	d.Show(stateOf(t, fleet))
	var sent []string
	for _, cell := range f.poll(d).Nodes.Cells {
		sent = append(sent, fmt.Sprint(cell.Name, " ", cell.State))
	}
	harness.Equal(t, "the cells that are sent", sent, []string{"node-01 Available", "node-50 Missing"})
}
