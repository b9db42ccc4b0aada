package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// parse reads the fields of a policy named agent.
func parse(t *testing.T, fields string) *v1alpha1.DaemonSetPolicy {
	t.Helper()
	var p v1alpha1.DaemonSetPolicy
	if err := yaml.UnmarshalStrict([]byte(fields), &p); err != nil {
		t.Fatal(err)
	}
	p.Name = "agent"
	return &p
}

func compile(t *testing.T, rollout string) *policy.Rules {
	t.Helper()
	return policy.Compile(parse(t, "spec: {rollout: {"+rollout+"}}"))
}

func TestCompileNamesTheFieldAtFault(t *testing.T) {
	for _, c := range []struct{ rollout, want string }{
		{`minInterval: 1d`, `minInterval: "1d" is not a duration`},
		{`gates: {progressDeadline: -1s}`, `gates.progressDeadline: "-1s" is not a duration`},
		{`gates: {prometheus: [{name: a, query: 'x{node="$nodes"}', max: "1"}]}`, `gates.prometheus[0].query: $nodes is a regular expression`},
		{`waves: [{soak: 9999999h}]`, `waves[0].soak: "9999999h" is not a duration`},
		{`waves: [{name: wave-2}, {}]`, `waves[1].name: an earlier wave is named "wave-2"`},
		{`waves: [{selector: {matchLabels: {"a b": c}}}]`, `waves[0].selector: `},
		{`waitFor: [{kind: DaemonSet, name: agent}]`, `waitFor[0]: a DaemonSet cannot wait for itself`},
		{`windows: [{cron: "0 2 * * *", duration: 1h, timeZone: Mars/Olympus}]`, `windows[0].timeZone: unknown time zone "Mars/Olympus"`},
		{`windows: [{cron: "0 2 * * *", duration: 1h, timeZone: Local}]`, `windows[0].timeZone: unknown time zone "Local"`},
		{`windows: [{cron: "0 25 * * *", duration: 1h}]`, `windows[0].cron: "0 25 * * *": end of range (25)`},
		{`windows: [{cron: "0 0 30 2 *", duration: 1h}]`, `windows[0].cron: "0 0 30 2 *": it names no time`},
		{`windows: [{cron: "@every 1h", duration: 1h}]`, `windows[0].cron: "@every 1h": it names no time`},
		{`windows: [{cron: "TZ=UTC", duration: 1h}]`, `windows[0].cron: "TZ=UTC": give the time zone in timeZone`},
	} {
		if got := fmt.Sprint(compile(t, c.rollout).Problem); !strings.HasPrefix(got, "spec.rollout."+c.want) {
			t.Errorf("%s\n got %s\nwant spec.rollout.%s", c.rollout, got, c.want)
		}
	}
}

func TestUnreadablePolicyHoldsEverything(t *testing.T) {
	p, err := policy.Decode(&unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": "agent"},
		"spec":     map[string]any{"rollout": map[string]any{"waves": "all"}},
		"status":   map[string]any{"stableRevision": "old"},
	}})
	if err == nil {
		t.Fatal("no error")
	}
	rules := policy.Compile(p)
	if rules.Problem == nil || rules.Rollout == nil || rules.RemovalLimit.Of(100) != 0 {
		t.Errorf("the stand-in does not hold the DaemonSet: %+v", rules)
	}
	if p.Name != "agent" || p.Status.StableRevision != "old" {
		t.Errorf("the stand-in lost its name or its memory: %+v", p)
	}
}

func TestLastWave(t *testing.T) {
	for waves, want := range map[string][]string{
		``:                         {"canary", "rest"},
		`{name: rest}`:             {"rest"},
		`{count: 1}`:               {"wave-1", "rest"},
		`{count: 1}, {name: all}`:  {"wave-1", "all"},
		`{eachValueOf: zone}`:      {"wave-1", "rest"},
		`{name: rest, count: 50%}`: {"rest", "rest-rest"},
	} {
		var got []string
		for _, wave := range compile(t, "waves: ["+waves+"]").Rollout.Waves {
			got = append(got, wave.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("[%s] gives the waves %v, want %v", waves, got, want)
		}
	}
}

func TestWaveOfANode(t *testing.T) {
	waves := compile(t, `waves: [
		{name: canary, count: 1, selector: {matchLabels: {pool: staging}}},
		{name: spot, selector: {matchExpressions: [{key: spot, operator: Exists}]}},
		{name: zones, eachValueOf: zone}]`).Rollout.Waves
	for _, c := range []struct {
		labels          map[string]string
		chosenFor, want string
	}{
		{map[string]string{"pool": "staging", "zone": "a"}, "canary", "canary"},
		{map[string]string{"pool": "staging", "zone": "a"}, "", "zones/a"},
		{map[string]string{"pool": "other", "zone": "b"}, "canary", "zones/b"},
		{map[string]string{"spot": "", "zone": "a"}, "", "spot"},
		{nil, "", "rest"},
	} {
		if got := waves.Title(waves.Of(&cluster.Node{Labels: cluster.NewNodeLabels(c.labels)}, c.chosenFor)); got != c.want {
			t.Errorf("a node with %v, chosen for %q, is in wave %s, want %s", c.labels, c.chosenFor, got, c.want)
		}
	}
}

func TestWindows(t *testing.T) {
	const (
		berlin = `{cron: "0 2 * * 1-4", duration: 3h, timeZone: Europe/Berlin}`
		night  = `{cron: "0 22 * * 5", duration: 4h}`
	)
	// 2026-01-05 and 2026-07-06 are Mondays.
	for _, c := range []struct{ windows, now, want string }{
		{``, "2026-01-05 12:00:00", "open"},
		{berlin, "2026-01-05 00:59:59", "2026-01-05 01:00:00"},
		{berlin, "2026-01-05 01:00:00", "open"},
		{berlin, "2026-01-05 03:59:59", "open"},
		{berlin, "2026-01-05 04:00:00", "2026-01-06 01:00:00"},
		{berlin, "2026-07-06 00:00:00", "open"},
		{berlin, "2026-01-09 02:00:00", "2026-01-12 01:00:00"},
		{night, "2026-01-10 01:00:00", "open"},
		{berlin + "," + night, "2026-01-09 02:00:00", "2026-01-09 22:00:00"},
		{`{cron: "@hourly", duration: 2h}`, "2026-01-09 02:30:00", "open"},
		// The clocks skip 02:00 to 03:00 on 2026-03-29 in Berlin, and on 2026-03-08 in New York. Both are Sundays.
		{`{cron: "0 2 * * 0", duration: 1h, timeZone: Europe/Berlin}`, "2026-03-28 12:00:00", "2026-03-29 01:00:00"},
		{`{cron: "0 2 * * 0", duration: 1h, timeZone: Europe/Berlin}`, "2026-03-29 01:59:00", "open"},
		{`{cron: "0 2 * * 0", duration: 1h, timeZone: Europe/Berlin}`, "2026-03-29 02:00:00", "2026-04-05 00:00:00"},
		{`{cron: "30 2 * * *", duration: 10m, timeZone: America/New_York}`, "2026-03-08 07:15:00", "2026-03-08 07:30:00"},
		{`{cron: "0 4 * * 0", duration: 10m, timeZone: Europe/Berlin}`, "2026-03-29 02:30:00", "2026-04-05 02:00:00"},
		{`{cron: "0 2 * * 7", duration: 1h}`, "2026-01-05 12:00:00", "2026-01-11 02:00:00"},
		{`{cron: "0 2 * * 6-7", duration: 1h}`, "2026-01-10 12:00:00", "2026-01-11 02:00:00"},
		{`{cron: "0 2 * * 2,FRI-7", duration: 1h}`, "2026-01-10 12:00:00", "2026-01-11 02:00:00"},
		{`{cron: "0 2 * * 1-7/3", duration: 1h}`, "2026-01-08 12:00:00", "2026-01-11 02:00:00"},
		{`{cron: "0 2 * * 2-7/2", duration: 1h}`, "2026-01-10 12:00:00", "2026-01-13 02:00:00"},
	} {
		now, err := time.Parse(time.DateTime, c.now)
		if err != nil {
			t.Fatal(err)
		}
		got := "open"
		if open, next := compile(t, "windows: ["+c.windows+"]").Rollout.Windows.Open(now); !open {
			got = next.UTC().Format(time.DateTime)
		}
		if got != c.want {
			t.Errorf("%s at %s: got %s, want %s", c.windows, c.now, got, c.want)
		}
	}
}

func TestOnlyTheFirstWaveSoaksByDefault(t *testing.T) {
	for waves, want := range map[string][2]time.Duration{
		``:                       {2 * time.Minute, 0},
		`{count: 1, soak: 0s}`:   {0, 0},
		`{count: 1, soak: 5s}`:   {5 * time.Second, 0},
		`{count: 1}, {soak: 1h}`: {2 * time.Minute, time.Hour},
	} {
		rules := compile(t, "waves: ["+waves+"]").Rollout.Waves
		if got := [2]time.Duration{rules.SoakAt(policy.WaveID{}, nil), rules.SoakAt(policy.WaveID{Index: 1}, nil)}; got != want {
			t.Errorf("[%s] soaks for %v, want %v", waves, got, want)
		}
	}
}

func TestDefaultRemovalLimit(t *testing.T) {
	limit := policy.Resolve(&cluster.DaemonSet{}, parse(t, "spec: {rollout: {}}"), policy.Replace).TemplateLimit
	for _, c := range []struct {
		dropped, nodes int
		held           bool
	}{{0, 0, false}, {1, 1, true}, {2, 2, true}, {2, 3, false}, {3, 12, true}, {10, 100, false}, {11, 100, true}} {
		if got := limit.Holds(c.dropped, c.nodes); got != c.held {
			t.Errorf("dropping %d of %d nodes: held is %t", c.dropped, c.nodes, got)
		}
	}
}
