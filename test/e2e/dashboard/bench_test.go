package dashboard_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/dashboard"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/test/harness"
)

// BenchmarkPage measures the browser's main thread while a rollout passes over a fleet, 50 nodes at each step.
func BenchmarkPage(b *testing.B) {
	needChromium(b)
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			stateAt := rollout(b, nodes)
			board := dashboard.New(dashboard.Source{Dump: true}, stateAt(0))
			server := httptest.NewServer(board.Handler(""))
			b.Cleanup(server.Close)
			page := openTab(b, server.URL, "/")
			page.sees("#list", "agent")
			_, err := chromedp.Call(page.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
			harness.Must(b, err)
			// cost is the processor time of the page's thread for an action, up to the frame that shows a condition.
			cost := func(action func(), condition string) float64 {
				before := busy(page)
				action()
				page.eval(fmt.Sprintf(`new Promise(done => {
					const check = () => (%s) ? requestAnimationFrame(() => setTimeout(done)) : setTimeout(check, 25);
					check();
				})`, condition))
				return 1000 * (busy(page) - before)
			}
			open := cost(func() { page.eval("document.querySelector('#list a').click()") }, "document.querySelector('.cell')")
			const step = 50
			var steps []float64
			for b.Loop() {
				updated := step * (1 + len(steps)%(nodes/step-1))
				steps = append(steps, cost(func() { board.Show(stateAt(updated)) },
					fmt.Sprintf("document.querySelector('.chip[data-key=\"is:updated\"] b').textContent.replace(',', '') == %d", updated)))
			}
			page.press("/")
			b.ReportMetric(open, "ms/open")
			b.ReportMetric(slices.Sorted(slices.Values(steps))[len(steps)/2], "ms/step")
			// No node has this letter, so every cell changes.
			b.ReportMetric(cost(func() { page.press("q") }, "document.querySelector('.dim')"), "ms/search")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func busy(page *tab) float64 {
	result, err := chromedp.Call(page.ctx, performance.GetMetrics, cdp.Empty{})
	harness.Must(page.t, err)
	return result.Metrics[slices.IndexFunc(result.Metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })].Value
}

// rollout returns a function that gives a fleet with so many nodes updated.
func rollout(t testing.TB, nodes int) func(updated int) dashboard.State {
	fleet := previewtest.NewFleet(t, nodes)
	for _, node := range fleet.Nodes {
		node.Labels["topology.kubernetes.io/zone"], node.Labels["kubernetes.io/hostname"] = "zone-"+node.Labels["zone"], node.Name
	}
	read := func() *snapshot.Snapshot {
		s, err := dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(fleet.Dump())}, snapshot.Scope{})
		harness.Must(t, err)
		return s
	}
	ds, current := fleet.Apply(previewtest.V2)
	fleet.DaemonSet.Object["status"] = map[string]int64{"observedGeneration": ds.Generation}
	before := read()
	for _, pod := range fleet.Pods {
		status, created := pod.Status, pod.CreationTimestamp
		harness.Must(t, json.Unmarshal(current.Pod(ds, pod.Spec.NodeName, pod.Name), pod))
		pod.Status, pod.CreationTimestamp.Time = status, created.Add(time.Second)
	}
	after := read()
	return func(updated int) dashboard.State {
		s := *before
		s.Pods = slices.Concat(after.Pods[:updated], before.Pods[updated:])
		return dashboard.State{Snapshot: &s, DaemonSets: s.DaemonSets}
	}
}
