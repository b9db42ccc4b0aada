package ledger

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// storedPages stands in for a namespace's stored pages.
type storedPages map[string]*v1alpha1.DeletionLog

func (s storedPages) pages() []*v1alpha1.DeletionLog { return ownPages(slices.Collect(maps.Values(s))) }

func (s storedPages) records() (records []v1alpha1.Deletion, dropped []v1alpha1.Dropped) {
	for _, page := range s.pages() {
		records, dropped = append(records, page.Deletions...), addDropped(dropped, page.Dropped...)
	}
	return records, dropped
}

// write makes the writes that are due, and returns how many.
func (s storedPages) write(w *PageWriter, now time.Time, flush bool) (writes int) {
	for w.Due(now, flush) {
		if !w.Loaded() {
			w.Load(slices.Collect(maps.Values(s)))
			continue
		}
		page := w.Next(noon, now)
		s[page.Name] = page
		w.Stored(page, now)
		writes++
	}
	return writes
}

func (s storedPages) prune(limits Limits, now time.Time) {
	after := Prune(s.pages(), limits, now).Apply(s.pages())
	clear(s)
	for _, page := range after {
		s[page.Name] = page
	}
}

func record(n int, node string, at time.Time) v1alpha1.Deletion {
	return v1alpha1.Deletion{Time: storedTime(at), DaemonSet: "agent", Pod: fmt.Sprint("p", n), PodUID: types.UID(fmt.Sprint(n)), Node: node}
}

func TestWritesAreBatched(t *testing.T) {
	for _, c := range []struct {
		name         string
		total, burst int
		pause        time.Duration
		writes       int
	}{
		{"one deletion", 1, 1, time.Second, 1},
		{"a steady stream", 1000, 10, 500 * time.Millisecond, 4},
		{"bursts", 1000, 20, 2 * time.Second, 11},
		{"all at once", 5000, 5000, time.Second, 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, w, writes, n := storedPages{}, NewPageWriter("ns", DefaultLimits, noon), 0, 0
			for at := time.Duration(0); n < c.total || w.Pending() > 0; at += 500 * time.Millisecond {
				for i := 0; at%c.pause == 0 && i < c.burst && n < c.total; i, n = i+1, n+1 {
					w.Add(Entry{Deletion: record(n, "node", noon)}, noon.Add(at))
				}
				writes += s.write(w, noon.Add(at), false)
			}
			records, _ := s.records()
			equal(t, [2]int{len(records), writes}, [2]int{c.total, c.writes})
		})
	}
}

// Whatever fails, lands unanswered, is repeated or is pruned, each record is stored once or counted as dropped.
func TestEveryRecordIsAccountedFor(t *testing.T) {
	limits := Limits{Age: time.Hour, Count: 700}
	for seed := range uint64(10) {
		random, now, n := rand.New(rand.NewPCG(seed, 0)), noon, 0
		s, w := storedPages{}, NewPageWriter("ns", limits, noon)
		for range 60 {
			now = now.Add(time.Duration(20+random.IntN(200)) * time.Second)
			var batch []v1alpha1.Deletion
			for range random.IntN(120) {
				n++
				batch = append(batch, record(n, fmt.Sprint("node-", random.IntN(1+random.IntN(200))), now))
				w.Add(Entry{Deletion: batch[len(batch)-1]}, now)
			}
			w.Load(s.pages())
			switch page := w.Next(noon, now); random.IntN(4) {
			case 0:
				w.Failed(now)
			case 1:
				s[page.Name] = page
				w.Failed(now)
			case 2:
				s[page.Name], w = page, NewPageWriter("ns", limits, now)
				for _, replayed := range batch {
					w.Add(Entry{Deletion: replayed}, now)
				}
			}
			if s.write(w, now.Add(lastRetry), true); w.NeedsPruning(now.Add(lastRetry)) {
				s.prune(limits, now)
				w.Load(s.pages())
			}
			records, dropped := s.records()
			total := len(records)
			for _, d := range dropped {
				total += int(d.Count)
			}
			if total != n || len(records) > limits.Count || slices.ContainsFunc(records, podSet{}.repeats) || len(s) > 2*limits.Count/PageSize+2 ||
				slices.ContainsFunc(s.pages(), func(page *v1alpha1.DeletionLog) bool { return len(page.Deletions) > PageSize }) {
				t.Fatalf("seed %d: of %d records, %d are accounted for, and %d are in %d pages", seed, n, total, len(records), len(s))
			}
		}
	}
}

func TestPrune(t *testing.T) {
	type run struct {
		count int
		age   time.Duration
		// node is empty for a node of each record's own.
		node string
	}
	for _, c := range []struct {
		name    string
		runs    []run
		kept    int
		dropped []string
	}{
		{"within the limits", []run{{1000, time.Hour, "flapper"}}, 1000, nil},
		{"age", []run{{300, 25 * time.Hour, ""}, {5, time.Hour, ""}}, 5, []string{"300 Age"}},
		{"all expire", []run{{600, 25 * time.Hour, ""}}, 0, []string{"600 Age"}},
		{"count", []run{{1001, time.Hour, ""}}, 900, []string{"101 Count"}},
		{"a flapping node pushes out only itself", []run{{800, 9 * time.Hour, ""}, {5000, time.Hour, "flapper"}}, 900, []string{"4900 Flapping flapper"}},
		{"two share the room", []run{{800, 9 * time.Hour, ""}, {400, 2 * time.Hour, "a"}, {60, time.Hour, "w"}}, 900, []string{"350 Flapping a", "10 Flapping w"}},
		{"it keeps its share", []run{{1000, 9 * time.Hour, ""}, {50, time.Hour, "flapper"}}, 900, []string{"110 Count", "40 Flapping flapper"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			limits := Limits{Age: 24 * time.Hour, Count: 1000}
			s, w, n := storedPages{}, NewPageWriter("ns", limits, noon), 0
			for _, r := range c.runs {
				for range r.count {
					n++
					node := r.node
					if node == "" {
						node = fmt.Sprint("node-", n)
					}
					w.Add(Entry{Deletion: record(n, node, noon.Add(-r.age))}, noon)
				}
			}
			s.write(w, noon, true)
			equal(t, w.NeedsPruning(noon), c.dropped != nil)
			s.prune(limits, noon)
			records, dropped := s.records()
			var notices []string
			for _, d := range dropped {
				notices = append(notices, strings.TrimSpace(fmt.Sprint(d.Count, " ", d.Reason, " ", d.Node)))
			}
			equal(t, notices, c.dropped)
			if equal(t, len(records), c.kept); c.kept > 0 {
				equal(t, records[c.kept-1].Pod, fmt.Sprint("p", n))
			}
			again := Prune(s.pages(), limits, noon)
			equal(t, len(again.Update)+len(again.Delete), 0)
		})
	}
}

func TestAnInterruptedPruningLosesAndRepeatsNoRecord(t *testing.T) {
	limits := Limits{Age: time.Hour, Count: 1000}
	s, w := storedPages{}, NewPageWriter("ns", limits, noon)
	for n := range PageSize + 20 {
		w.Add(Entry{Deletion: record(n, "node", noon.Add(time.Duration(n/200-1)*2*time.Hour))}, noon)
	}
	s.write(w, noon, true)
	for _, page := range Prune(s.pages(), limits, noon).Update {
		s[page.Name] = page
	}
	s.prune(limits, noon)
	records, _ := s.records()
	equal(t, [2]int{len(records), len(s)}, [2]int{70, 1})
}

func TestGapsAreBoundedAndNeverNarrowed(t *testing.T) {
	s, w := storedPages{}, NewPageWriter("ns", DefaultLimits, noon)
	for i := range maxGaps + 1 {
		from, recovery := noon.Add(time.Duration(i)*time.Minute), v1alpha1.RecoveryFull
		if i == 7 {
			recovery = v1alpha1.RecoveryNone
		}
		w.AddGap(v1alpha1.Gap{From: storedTime(from), To: storedTime(from.Add(time.Second)), Recovery: recovery})
		s.write(w, from, true)
	}
	equal(t, w.NeedsPruning(noon), true)
	s.prune(DefaultLimits, noon)
	gaps := s.pages()[0].Gaps
	equal(t, len(gaps), maxGaps/2)
	equal(t, gaps[0], v1alpha1.Gap{From: storedTime(noon), To: storedTime(gaps[1].To.Add(-time.Minute)), Recovery: v1alpha1.RecoveryNone})
}

func TestAGapStartsAtTheLastSignOfAController(t *testing.T) {
	written := noon.Add(20 * time.Second)
	for _, c := range []struct {
		from, want time.Time
		recovery   v1alpha1.Recovery
	}{{noon, written, v1alpha1.RecoveryFull}, {noon, noon, v1alpha1.RecoveryNone}, {time.Time{}, written, v1alpha1.RecoveryNone}} {
		s, w := storedPages{}, NewPageWriter("ns", DefaultLimits, noon)
		s.write(w, written, true)
		w.AddGap(v1alpha1.Gap{From: storedTime(c.from), To: storedTime(noon.Add(time.Minute)), Recovery: c.recovery})
		s.write(w, noon.Add(time.Minute), true)
		equal(t, s.pages()[0].Gaps[0].From.Time, c.want)
	}
}

func TestUnwritableRecordsAreBoundedAndCounted(t *testing.T) {
	s, w := storedPages{}, NewPageWriter("ns", Limits{Age: time.Hour, Count: 500}, noon)
	w.Failed(noon)
	lost := 0
	for n := range 2000 {
		if lost += w.Add(Entry{Deletion: record(n, fmt.Sprint(n), noon.Add(-time.Minute))}, noon); w.Pending() > 500 {
			t.Fatalf("%d records are pending", w.Pending())
		}
	}
	_, incomplete, behind := w.Behind()
	equal(t, []bool{behind, incomplete.Equal(noon.Add(-time.Minute)), w.Due(noon, true)}, []bool{true, true, false})
	equal(t, w.Due(noon.Add(firstRetry), false), true)
	w.CancelBackoff()
	s.write(w, noon, true)
	records, dropped := s.records()
	equal(t, lost, 2000-len(records))
	equal(t, dropped, []v1alpha1.Dropped{{Reason: v1alpha1.DroppedUnwritten, Count: int64(2000 - len(records)), Newest: storedTime(noon.Add(-time.Minute))}})
}

func TestUnreadablePagesAreLeftAlone(t *testing.T) {
	for text, problem := range map[string]string{
		`"format": 2, "deletions": {"of": "another shape"}`: "it has format 2, and this release reads format 1",
		`"format": 1, "deletions": [{"time": "yesterday"}]`: `parsing time "yesterday"`,
		`"deletions": []`: "format 0 does not exist",
	} {
		var object unstructured.Unstructured
		equal(t, object.UnmarshalJSON([]byte(`{`+text+`, "kind": "DeletionLog", "metadata": {"namespace": "ns", "name": "page-000007"}}`)), nil)
		page, err := Decode(&object)
		if err == nil || !strings.Contains(err.Error(), "ns/page-000007 cannot be read") || !strings.Contains(err.Error(), problem) {
			t.Errorf("%s: %v", text, err)
		}
		s := storedPages{page.Name: page}
		s.write(NewPageWriter("ns", DefaultLimits, noon), noon, true)
		equal(t, slices.Sorted(maps.Keys(s)), []string{"page-000007", "page-000008"})
	}
}

func TestAGapDoesNotDisplaceOneThatIsYetToBeWritten(t *testing.T) {
	s, w := storedPages{}, NewPageWriter("ns", DefaultLimits, noon)
	gaps := []v1alpha1.Gap{
		{From: storedTime(noon), To: storedTime(noon.Add(time.Second)), Recovery: v1alpha1.RecoveryNone},
		{From: storedTime(noon.Add(time.Minute)), To: storedTime(noon.Add(time.Hour)), Recovery: v1alpha1.RecoveryPartial},
	}
	for _, gap := range gaps {
		w.AddGap(gap)
	}
	s.write(w, noon.Add(time.Hour), true)
	equal(t, s.pages()[0].Gaps, gaps)
}

func TestADeletionThatIsDecidedLateIsNotStoredAgain(t *testing.T) {
	s, earlier := storedPages{}, NewPageWriter("ns", Limits{Age: time.Hour, Count: 10}, noon)
	earlier.Add(Entry{Deletion: daemonPod("p").blankRecord()}, noon)
	s.write(earlier, noon, true)

	// No cause is in sight, so the observer waits, and the writer loads the pages meanwhile.
	f, w := newFixture(daemonPod("p")), NewPageWriter("ns", earlier.limits, noon)
	f.setPod(daemonPod("p", terminating))
	f.recover(NewGapHistory())
	equal(t, f.TakeRecords(noon, false), nil)
	w.Load(s.pages())

	late := f.TakeRecords(noon.Add(lagTime), false)
	equal(t, len(late), 1)
	w.Add(late[0], noon.Add(lagTime))
	s.write(w, noon.Add(lagTime), true)
	records, _ := s.records()
	equal(t, len(records), 1)
}
