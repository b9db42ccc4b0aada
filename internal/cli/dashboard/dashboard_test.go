package dashboard

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/text"
	"rollcall.dev/rollcall/test/harness"
)

const agent = "ops/agent"

func stateOf(t testing.TB, fleet *previewtest.Fleet) State {
	t.Helper()
	s, err := dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(fleet.Dump())}, snapshot.Scope{AboutDeletions: true})
	harness.Must(t, err)
	return State{Snapshot: s, DaemonSets: s.DaemonSets}
}

func dumped(t testing.TB, fleet *previewtest.Fleet) *Dashboard {
	return New(Source{Dump: true, Where: "in the dump"}, stateOf(t, fleet))
}

func (f *stream) poll(d *Dashboard) message {
	m, _ := d.current()
	return f.next(m)
}

// ask answers a request as if it had come to 192.0.2.7, which the user knows as ops.example. No socket is opened.
func ask(d *Dashboard, method, host, path string) *httptest.ResponseRecorder {
	ctx := context.WithValue(context.Background(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.7"), Port: 7655})
	request, response := httptest.NewRequestWithContext(ctx, method, path, nil), httptest.NewRecorder()
	request.Host = host
	d.Handler("ops.example").ServeHTTP(response, request)
	return response
}

var routes = []string{"/", "/ds/ops/agent", "/-/assets/main.js", "/-/feed", "/-/node?ds=ops/agent&node=node-1"}

func TestAnswersOnlyToItsOwnNames(t *testing.T) {
	d := dumped(t, previewtest.NewFleet(t, 1))
	for status, hosts := range map[int][]string{
		http.StatusOK:        {"localhost", "LocalHost:9000", "127.0.0.1:7655", "[::1]:7655", "192.0.2.7:7655", "ops.example:7655"},
		http.StatusForbidden: {"", "other.example:7655", "localhost.other.example", "127.0.0.1.other.example", "other.example:localhost", "192.0.2.8:7655"},
	} {
		for _, host := range hosts {
			for _, route := range routes {
				harness.Equal(t, host+route, ask(d, http.MethodHead, host, route).Code, status)
			}
		}
	}
}

func TestIsReadOnly(t *testing.T) {
	d := dumped(t, previewtest.NewFleet(t, 1))
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
		for _, route := range routes {
			response := ask(d, method, "localhost", route)
			harness.Equal(t, method+" "+route, fmt.Sprint(response.Code, response.Header()["Allow"]), "405 [GET, HEAD]")
		}
	}
}

func TestEveryAnswerHasThePolicy(t *testing.T) {
	d := dumped(t, previewtest.NewFleet(t, 1))
	for _, route := range append([]string{"/absent", "/-/assets/absent.js"}, routes...) {
		response := ask(d, http.MethodHead, "localhost", route)
		harness.Equal(t, route+" is missing", response.Code == http.StatusNotFound, strings.Contains(route, "absent"))
		policy := response.Header().Get("Content-Security-Policy")
		harness.Must(t, harness.Contains(policy, "default-src 'none';", "script-src 'self';", "style-src 'self';", "frame-ancestors 'none'", "require-trusted-types-for 'script'"))
		harness.Equal(t, route, response.Header().Get("X-Content-Type-Options"), "nosniff")
	}
}

func TestAWrongAddressIsToldTheRightOnes(t *testing.T) {
	d := dumped(t, previewtest.NewFleet(t, 1))
	for _, path := range []string{"/ds", "/ds/agent", "/ds/ops/", "/ds/ops/agent/node-1", "/nodes"} {
		response := ask(d, http.MethodGet, "localhost", path)
		harness.Equal(t, path, fmt.Sprint(response.Code, " ", response.Header().Get("Content-Type")), "404 text/html; charset=utf-8")
		harness.Must(t, harness.Contains(response.Body.String(), "/ds/NAMESPACE/NAME", `<a href="/">`))
	}
}

func TestTheCommandReadsWhatThePageShows(t *testing.T) {
	const command = "rollcall explain -n ops ds/agent --node node-1"
	state := stateOf(t, previewtest.NewFleet(t, 1))
	for want, source := range map[string]Source{
		command:                     {},
		command + " --context=prod": {Connection: text.Connection{Flags: []string{"--context=prod"}}},
		command + ` --from=/dumps/a --from='/it'\''s $HOME'`: {Dump: true, Connection: text.Connection{Dumps: []string{"/dumps/a", "/it's $HOME"}}},
		"": {Dump: true},
	} {
		var a nodeDetail
		harness.Must(t, json.Unmarshal(ask(New(source, state), http.MethodGet, "localhost", "/-/node?ds=ops/agent&node=node-1").Body.Bytes(), &a))
		harness.Equal(t, "the node and its command", []string{a.Node.Name, a.Command}, []string{"node-1", want})
		harness.Equal(t, "the command that lists deletions", (&stream{daemonSet: agent}).poll(New(source, state)).Timeline.Command,
			strings.NewReplacer("explain", "deletions", " --node node-1", "").Replace(want))
	}
}

func TestPageNeedsOnlyItsOwnFiles(t *testing.T) {
	d := dumped(t, previewtest.NewFleet(t, 1))
	reference := regexp.MustCompile(`(?:href="|src="|\} from "|url\("?)([^")]{2,})`)
	files, err := fs.ReadDir(assets, "assets")
	harness.Must(t, err)
	used := map[string]bool{"index.html": true, "missing.html": true}
	for _, file := range files {
		for _, found := range reference.FindAllStringSubmatch(ask(d, http.MethodGet, "localhost", "/-/assets/"+file.Name()).Body.String(), -1) {
			used[strings.TrimPrefix(strings.TrimPrefix(found[1], "./"), "/-/assets/")] = true
		}
	}
	served := map[string]bool{}
	for _, file := range files {
		served[file.Name()] = ask(d, http.MethodGet, "localhost", "/-/assets/"+file.Name()).Header().Get("Content-Type") != ""
	}
	harness.Equal(t, "the files that are referred to", used, served)
}

func TestFeedTellsOnlyWhatChanged(t *testing.T) {
	fleet := previewtest.NewFleet(t, 300)
	d, f := dumped(t, fleet), &stream{daemonSet: agent}
	first := f.poll(d)
	harness.Equal(t, "cells and labels at first", []int{len(first.Nodes.Cells), len(first.Nodes.Labelled), len(first.Nodes.Labels)}, []int{300, 300, 3})

	d.Show(stateOf(t, fleet))
	harness.Equal(t, "a message about nothing", f.poll(d), message{Now: first.Now})

	fleet.Down(7)
	fleet.Nodes[8].Labels = map[string]string{"zone": "a", "pool": "new"}
	fleet.Nodes[9].Labels = nil
	fleet.Nodes, fleet.Pods = fleet.Nodes[1:], fleet.Pods[1:]
	d.Show(stateOf(t, fleet))
	down := first.Nodes.Cells[7]
	down.State, down.Mark, down.Fault, down.Uncounted = "NodeDown", "down", "NodeNotReady", true
	got := f.poll(d).Nodes
	harness.Must(t, harness.Contains(strings.Join(got.Phrases, " "), "NotReady", "Ready condition is Unknown"))
	down.Phrases = new(table[string]).add(got.Phrases)
	harness.Equal(t, "the cells", fmt.Sprint(got.Cells), fmt.Sprint([]sentCell{down}))
	got.Cells, got.Phrases = nil, nil
	harness.Equal(t, "the other changes", got, changes{
		Gone:   []string{"node-001"},
		Labels: []label{{"pool", "new"}, {"zone", "a"}}, Labelled: map[string][]int{"node-009": {0, 1}, "node-010": {}},
	})
}

// Each message stands alone, so that neither end keeps the labels of nodes that have gone.
func TestFeedForgetsTheLabelsOfFormerNodes(t *testing.T) {
	fleet := previewtest.NewFleet(t, 2)
	d, f := dumped(t, fleet), &stream{daemonSet: agent}
	f.poll(d)
	for i := range 3 {
		name := fmt.Sprint("spot-", i)
		fleet.Nodes[1].Name, fleet.Nodes[1].Labels = name, map[string]string{"host": name}
		d.Show(stateOf(t, fleet))
		got := f.poll(d).Nodes
		harness.Equal(t, "the labels", got.Labels, []label{{"host", name}})
		harness.Equal(t, "their places", got.Labelled, map[string][]int{name: {0}})
		harness.Equal(t, "nodes whose labels are kept", len(f.grid.labels), 2)
	}
}

func TestFaultsSayOfEachNodeOnlyWhatHoldsForIt(t *testing.T) {
	fleet := previewtest.NewFleet(t, 10)
	fleet.Crash(0, 1, 2, 3, 4, 5, 6, 7, 8)
	// Each container is another kind of fault, and a cordon is none.
	for i, container := range strings.Fields("a a a b b c d e f") {
		fleet.Pods[i].Status.ContainerStatuses[0].Name = container
	}
	fleet.Nodes[1].Spec.Unschedulable = true
	fleet.Taint(9, "kept-off", corev1.TaintEffectNoSchedule)
	fleet.Pods = fleet.Pods[:9]
	got := (&stream{daemonSet: agent}).poll(dumped(t, fleet))
	var groups []string
	for _, g := range got.DaemonSet.Faults {
		groups = append(groups, fmt.Sprintf("%d, such as %q: %s", g.Nodes, g.Example, g.Reason.Message))
	}
	harness.Equal(t, "the groups", groups, []string{
		`3, such as "": container a keeps crashing`, `2, such as "": container b keeps crashing`,
		`1, such as "": container c keeps crashing`, `3, such as "node-07": container d keeps crashing`,
	})
	harness.Equal(t, "why a node is ineligible", got.Nodes.Cells[9].Excluded, "Taint")
}

func TestLimitsAreToldOnceOnEachView(t *testing.T) {
	fleet := previewtest.NewFleet(t, 1)
	fleet.SetPolicy("{rollout: {}}")
	fleet.Policy.Object["status"] = v1alpha1.DaemonSetPolicyStatus{
		ObservedGeneration: 1, ObservedDaemonSetGeneration: 1, Phase: v1alpha1.PhasePaused, Reason: "paused" + status.LimitsSuffix("no surge"),
		Conditions: []metav1.Condition{{Type: v1alpha1.ConditionLimited, Message: "no surge"}},
	}
	d := dumped(t, fleet)
	o := (&stream{daemonSet: agent}).poll(d).DaemonSet
	harness.Equal(t, "the reason and the limits", []string{o.Reason, o.Policy.Limits}, []string{"paused", "no surge"})
	harness.Equal(t, "the list's note", (&stream{}).poll(d).List.Rows[0].Reason, "paused (no surge)")
}

func TestJudgesOnlyWhatIsLookedAt(t *testing.T) {
	fleet := previewtest.NewFleet(t, 3)
	state := stateOf(t, fleet)
	other, broken := state.DaemonSets[0].DeepCopy(), state.DaemonSets[0].DeepCopy()
	other.SetName("other")
	broken.SetName("broken")
	broken.Object["spec"] = "no object"
	state.DaemonSets = append(state.DaemonSets, broken, other)
	d := New(Source{Dump: true}, state)
	(&stream{daemonSet: agent}).poll(d)
	harness.Equal(t, "reports for one DaemonSet's page", len(d.latest.details), 1)

	clear(d.records.byNamespace)
	rows := (&stream{}).poll(d).List.Rows
	harness.Equal(t, "rows", len(rows), 3)
	harness.Equal(t, "the row that cannot be read", rows[1].Phase, "Unreadable")
	harness.Equal(t, "deletion records read for the list", len(d.records.byNamespace), 0)
	harness.Equal(t, "its page", (&stream{daemonSet: "ops/broken"}).poll(d).Header.Problem, rows[1].Reason)
}

func TestTimeStandsStillWhileTheClusterIsLost(t *testing.T) {
	state := stateOf(t, previewtest.NewFleet(t, 1))
	d, f := New(Source{}, state), &stream{}
	if now := f.poll(d).Now; now.Equal(state.Snapshot.Time) {
		t.Errorf("a live cluster is judged at %s, when it last changed", now)
	}
	state.Lost = errors.New("no route")
	d.Show(state)
	lost := f.poll(d)
	harness.Equal(t, "the time", lost.Now, state.Snapshot.Time)
	harness.Equal(t, "the notice", lost.Header.Lost, "no route")
}

func TestPagesShareAStreamOfStates(t *testing.T) {
	fleet := previewtest.NewFleet(t, 3)
	d := dumped(t, fleet)
	server := httptest.NewServer(d.Handler(""))
	// This waits for every handler, and so fails a feed that outlives its page.
	defer server.Close()
	var pages []*bufio.Scanner
	for range 3 {
		response, err := (&http.Client{Timeout: harness.Timeout}).Get(server.URL + "/-/feed?ds=" + agent)
		harness.Must(t, err)
		defer response.Body.Close()
		pages = append(pages, bufio.NewScanner(response.Body))
	}
	fleet.Down(0)
	fleet.Nodes[0].Status.Conditions[0].Message = "one\n\ndata: two \u202e\x1b[2J"
	d.Show(stateOf(t, fleet))
	for _, page := range pages {
		var got message
		for got.DaemonSet == nil || len(got.DaemonSet.Faults) == 0 {
			if !page.Scan() {
				t.Fatalf("the feed ended: %v", page.Err())
			}
			if data, ok := strings.CutPrefix(page.Text(), "data: "); ok {
				harness.Must(t, json.Unmarshal([]byte(data), &got))
			}
		}
		harness.Must(t, harness.Contains(got.DaemonSet.Faults[0].Reason.Message, `one\n\ndata: two \u202e\x1b[2J`))
	}
}

func TestWavesAndGatesFollowThePolicysStatus(t *testing.T) {
	const spec = `{rollout: {gates: {prometheus: [{name: drops, query: q, max: "5"}, {name: drops-2, query: q, max: "5"}]}, waves: [
		{name: canary, count: 1, soak: 1h}, {name: zones, eachValueOf: zone}]}}`
	soaking := metav1.NewMicroTime(previewtest.Now.Add(-time.Minute))
	for name, c := range map[string]struct {
		at            *v1alpha1.WaveProgress
		failure       v1alpha1.Failure
		unknown       string
		number        int
		waves, failed string
	}{
		"between rollouts": {waves: "canary  0, zones/a  2, zones/b  2, zones/c  2"},
		"soaking":          {at: &v1alpha1.WaveProgress{Name: "canary", SoakStart: &soaking}, number: 1, waves: "canary Soaking 1, zones/a Ahead 1, zones/b Ahead 2, zones/c Ahead 2"},
		"in a zone":        {at: &v1alpha1.WaveProgress{Name: "zones", Value: "b"}, number: 3, waves: "canary Passed 1, zones/a Passed 1, zones/b Active 2, zones/c Ahead 2"},
		"past a deadline": {
			at: &v1alpha1.WaveProgress{Name: "canary"}, failure: v1alpha1.Failure{Reason: v1alpha1.ReasonDeadlineExceeded},
			waves: "canary Stopped 1, zones/a Ahead 1, zones/b Ahead 2, zones/c Ahead 2", failed: "available within 10m", number: 1,
		},
		"out of range": {
			at: &v1alpha1.WaveProgress{Name: "zones", Value: "c"}, failure: v1alpha1.Failure{Reason: v1alpha1.ReasonMetricOutOfRange, Gate: "drops-2", Message: "not Prometheus gate drops "},
			waves: "canary Passed 1, zones/a Passed 1, zones/b Passed 2, zones/c Stopped 2", failed: "drops-2 <= 5 after 5m", number: 4,
		},
		"without an answer": {
			at: &v1alpha1.WaveProgress{Name: "zones", Value: "a"}, unknown: "drops",
			waves: "canary Passed 1, zones/a Active 1, zones/b Ahead 2, zones/c Ahead 2", failed: "drops <= 5 after 5m?", number: 2,
		},
	} {
		fleet := previewtest.NewFleet(t, 6)
		_, stable := fleet.Apply()
		fleet.Revisions = fleet.Revisions[:1]
		status := v1alpha1.DaemonSetPolicyStatus{ObservedGeneration: 1, Memory: v1alpha1.Memory{DaemonSetUID: "agent", StableRevision: stable.Hash, TargetRevision: stable.Hash}}
		if c.at != nil {
			_, target := fleet.Apply(previewtest.V2)
			status.Wave, status.TargetRevision, c.failure.Revision = c.at.Name, target.Hash, target.Hash
			status.Progress = &v1alpha1.Progress{Wave: c.at, Members: []v1alpha1.WaveMembers{{Wave: "canary", Nodes: v1alpha1.NewNameSet("node-1")}}}
		}
		if c.failure.Reason != "" {
			status.FailedRevisions = []v1alpha1.Failure{c.failure}
		}
		if status.UnknownGate = c.unknown; c.unknown != "" {
			status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: string(v1alpha1.ReasonGateUnknown)}}
		}
		fleet.SetPolicy(spec)
		fleet.Policy.Object["status"] = status
		o := (&stream{daemonSet: agent}).poll(dumped(t, fleet)).DaemonSet
		var waves, failed []string
		for _, w := range o.Waves {
			waves = append(waves, fmt.Sprintf("%s %s %d", w.Title, w.State, w.Nodes))
		}
		for _, g := range o.Gates {
			if g.Failed {
				failed = append(failed, g.Rule)
			}
			if g.Unknown {
				failed = append(failed, g.Rule+"?")
			}
		}
		harness.Equal(t, name+": the waves that status counts", o.Policy.Waves, []string{"canary", "zones/a", "zones/b", "zones/c"})
		harness.Equal(t, name+": the wave's number", o.Policy.WaveNumber, c.number)
		harness.Equal(t, name, []string{strings.Join(waves, ", "), strings.Join(failed, ", ")}, []string{c.waves, c.failed})
	}
}

func TestEveryDeletionFallsIntoItsBar(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		record, span := &ledger.Log{}, int64(1)<<random.IntN(27)
		for range 1 + random.IntN(2*shownDeletions) {
			at := previewtest.Now.Add(time.Duration(random.Int64N(span)) * time.Second)
			record.Deletions = append(record.Deletions, ledger.Entry{Deletion: v1alpha1.Deletion{Time: metav1.NewTime(at), Cause: []string{"Rollout", "Evicted"}[random.IntN(2)]}})
		}
		slices.SortFunc(record.Deletions, func(a, b ledger.Entry) int { return a.Time.Compare(b.Time.Time) })
		got := newTimeline(record, "ops", nil)
		want, width, total := make([]bar, bars), got.To.Sub(got.From)/bars, 0
		for i := range want {
			from := got.From.Add(time.Duration(i) * width)
			for _, e := range record.Deletions {
				if e.Time.Time.Before(from) || !e.Time.Time.Before(from.Add(width)) {
					continue
				}
				if total++; e.Cause == "Rollout" {
					want[i].Expected++
				} else {
					want[i].Unexpected++
				}
			}
		}
		harness.Equal(t, "the bars", got.Bars, want)
		harness.Equal(t, "deletions within the bars", total, len(record.Deletions))
		harness.Equal(t, "the first listed", got.Latest[0].Entry, record.Deletions[total-1])
	}
}

// recordOf returns pages that tell of the deletion of a former pod on each node.
func recordOf(t testing.TB, fleet *previewtest.Fleet) (pages []*unstructured.Unstructured) {
	for nodes := range slices.Chunk(fleet.Nodes, 200) {
		page := v1alpha1.DeletionLog{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: nodes[0].Name}, Format: v1alpha1.DeletionLogFormat}
		for _, node := range nodes {
			page.Deletions = append(page.Deletions, v1alpha1.Deletion{
				Time: metav1.NewTime(previewtest.Now), DaemonSet: "agent", Pod: "former-" + node.Name, PodUID: node.UID, Node: node.Name,
				Cause: "Rollout", Detail: "revision 77695944f4 replaces 5676d484d5", Revision: "5676d484d5", NewRevision: "77695944f4",
			})
		}
		pages = append(pages, untyped(t, &page))
	}
	return pages
}

func untyped(t testing.TB, page *v1alpha1.DeletionLog) *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(page)
	harness.Must(t, err)
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(v1alpha1.DeletionLogKind)
	return object
}

func TestEachViewHasItsOwnDeletions(t *testing.T) {
	fleet := previewtest.NewFleet(t, 2*shownDeletions)
	state := stateOf(t, fleet)
	state.Snapshot.DeletionLogs = recordOf(t, fleet)
	other := state.DaemonSets[0].DeepCopy()
	other.SetName("other")
	state.DaemonSets = append(state.DaemonSets, other)
	d := New(Source{Dump: true}, state)
	got := (&stream{daemonSet: agent}).poll(d).Timeline
	harness.Equal(t, "counted, listed and notes", []int{got.Total, len(got.Latest), len(got.Notes)}, []int{2 * shownDeletions, shownDeletions, 0})
	harness.Equal(t, "another DaemonSet's", (&stream{daemonSet: "ops/other"}).poll(d).Timeline.Total, 0)
	// Asking again must not add the note again.
	for range 2 {
		var a nodeDetail
		harness.Must(t, json.Unmarshal(ask(d, http.MethodGet, "localhost", "/-/node?ds=ops/agent&node=node-007").Body.Bytes(), &a))
		harness.Equal(t, "a node's deletions and reasons", []int{len(a.Deletions), len(a.Node.Reasons)}, []int{1, 1})
		harness.Must(t, harness.Contains(a.Node.Reasons[0].Message, "pod former-node-007 was deleted"))
	}
}

func TestRecordIsReadAgainWhenItChangesOrAges(t *testing.T) {
	fleet := previewtest.NewFleet(t, 2)
	checkpoint := v1alpha1.DeletionLog{
		ObjectMeta: metav1.ObjectMeta{Namespace: "rollcall", Name: v1alpha1.CheckpointName}, Format: v1alpha1.DeletionLogFormat,
		Checkpoint: &v1alpha1.Checkpoint{Time: metav1.NewTime(previewtest.Now)},
	}
	s := &snapshot.Snapshot{Time: previewtest.Now, DeletionLogs: append(recordOf(t, fleet), untyped(t, &checkpoint))}
	var r recordCache
	r.of(s, "ops").Deletions[0].Pod = "the caller's own"
	first := r.byNamespace["ops"]
	s.Time = s.Time.Add(recordMaxAge - time.Second)
	harness.Equal(t, "the first pod", r.of(s, "ops").Deletions[0].Pod, "former-node-1")
	harness.Equal(t, "it was read once", r.byNamespace["ops"] == first, true)
	harness.Equal(t, "deletions elsewhere", len(r.of(s, "other").Deletions), 0)

	s.DeletionLogs = append(recordOf(t, previewtest.NewFleet(t, 3)), s.DeletionLogs[1])
	harness.Equal(t, "deletions and gaps after a write", []int{len(r.of(s, "ops").Deletions), len(r.of(s, "ops").Gaps)}, []int{3, 0})
	s.Time = s.Time.Add(time.Hour)
	harness.Equal(t, "gaps after a silent hour", len(r.of(s, "ops").Gaps), 1)
}

// Under the race detector, this also fails any write to what pages share.
func TestPagesDoNotDisturbEachOther(t *testing.T) {
	fleet := previewtest.NewFleet(t, 20)
	fleet.Down(0)
	fleet.Down(1)
	fleet.Apply(previewtest.V2)
	state := stateOf(t, fleet)
	state.Snapshot.DeletionLogs = recordOf(t, fleet)
	look := func(d *Dashboard) string {
		list, _ := encode((&stream{}).poll(d))
		page, _ := encode((&stream{daemonSet: agent}).poll(d))
		return string(list) + string(page) + ask(d, http.MethodGet, "localhost", "/-/node?ds=ops/agent&node=node-01").Body.String()
	}
	alone := look(New(Source{Dump: true}, state))
	harness.Must(t, harness.Contains(alone, `"rows"`, `"faults"`, `"timeline"`, "RecentDeletions"))
	d := New(Source{Dump: true}, state)
	var pages sync.WaitGroup
	for range 4 {
		pages.Go(func() {
			for range 5 {
				if got := look(d); got != alone {
					t.Errorf("beside others, a page is told:\n%s\nand alone:\n%s", got, alone)
				}
				d.Show(state)
			}
		})
	}
	pages.Wait()
}

// BenchmarkFeed measures the server's work for one message, when one node has changed and each has had a deletion.
func BenchmarkFeed(b *testing.B) {
	for _, c := range []struct {
		nodes         int
		recordChanges bool
	}{{500, false}, {500, true}, {5000, false}, {5000, true}} {
		b.Run(fmt.Sprintf("nodes=%d/recordChanges=%t", c.nodes, c.recordChanges), func(b *testing.B) {
			fleet := previewtest.NewFleet(b, c.nodes)
			states := []State{stateOf(b, fleet)}
			fleet.Down(0)
			states = append(states, stateOf(b, fleet))
			pages := recordOf(b, fleet)
			states[0].Snapshot.DeletionLogs, states[1].Snapshot.DeletionLogs = pages, pages
			if c.recordChanges {
				states[1].Snapshot.DeletionLogs = recordOf(b, fleet)
			}
			d, f := New(Source{Dump: true}, states[0]), &stream{daemonSet: agent}
			first, err := encode(f.poll(d))
			harness.Must(b, err)
			var later []byte
			for b.Loop() {
				slices.Reverse(states)
				d.Show(states[0])
				later, err = encode(f.poll(d))
				harness.Must(b, err)
			}
			b.ReportMetric(float64(len(first)), "B/first")
			b.ReportMetric(float64(len(later)), "B/later")
		})
	}
}

func TestSaysWhereRulesComeFromAndWhatIsUnguarded(t *testing.T) {
	fleet := previewtest.NewFleet(t, 2)
	fleet.SetPolicy("{}")
	fleet.Policy.SetName("agent.inherited")
	fleet.Policy.SetAnnotations(map[string]string{"rollcall.dev/cluster-policy": "default", "rollcall.dev/daemonset": "agent"})
	m, _ := dumped(t, fleet).current()
	d, err := m.detail(m.find(agent))
	harness.Must(t, err)
	o := newOverview(d)
	if u := o.Unguarded; o.Rules != "cluster/default" || o.RulesSource != "from cluster policy default" || u == nil || u.Code != "NoRules" || u.Tone != "warn" {
		t.Errorf("the rules are %q and %q, and it is unguarded for %+v", o.Rules, o.RulesSource, u)
	}
}
