package promql_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/model/promql"
)

func TestReach(t *testing.T) {
	for query, want := range map[string]string{
		`vector(1)`:                        "0s",
		`up`:                               "5m",
		`{__name__="up"}`:                  "5m",
		`job:drops:rate2m{node=~"$nodes"}`: "5m",
		`sum by (node) (rate(x[2m])) > bool 1e-3`:                         "2m",
		`sum(rate(x[30s])) without (cpu) or Inf`:                          "30s",
		`rate(a[1m]) / on (node) group_left (b) rate(c[1h30m])`:           "1h30m",
		`rate(a[1m]) * on (node) group_left info`:                         "5m",
		`rate(x{a="[9h] offset 9m", b='}'}[ 90 ])`:                        "1m30s",
		"rate(x[1m]) # was rate(x[9m])\n":                                 "1m",
		`rate(x[2m] OFFSET 1m)`:                                           "3m",
		`x offset 30s`:                                                    "5m30s",
		`rate(x[2m] offset -1m)`:                                          "2m",
		`rate(x[2m] @ end() offset 1m)`:                                   "3m",
		`max_over_time(rate(x[2m])[10m:30s])`:                             "12m",
		`max_over_time(x[10m:])`:                                          "15m",
		`max_over_time(min_over_time((rate(x[1m]))[2m:] offset 4m)[8m:])`: "15m",
		`rate(x[2m]) / rate(x[2m] offset 1d)`:                             "2m",
		`rate(x[2m] offset 1d)`:                                           "24h2m",
		`rate(x[1.5h])`:                                                   "1h30m",
		`rate(x[3m]`:                                                      "3m",
		`)) rate(x[3m])`:                                                  "3m",
	} {
		wanted, _ := time.ParseDuration(want)
		if got, err := promql.Parse(query).Reach(); got != wanted || err != nil {
			t.Errorf("%s reaches back %s (%v), want %s", query, got, err, want)
		}
	}
	for _, query := range []string{`rate(x[$__rate_interval])`, `rate(x[5m*2])`, `x offset (1m+1m)`} {
		if got, err := promql.Parse(query).Reach(); err == nil {
			t.Errorf("%s is said to reach back %s", query, got)
		}
	}
}

func TestOnlyWhatKeepsItsMeaningIsSplit(t *testing.T) {
	for want, queries := range map[promql.Merge][]string{
		promql.Union: {`x{N}`, `rate(x{N,a="b"}[2m]) * 100`, `sum by (node) (x{N}) / sum(y{N}) by (node)`, `avg without (cpu) (x{N})`,
			`x{N} / on (node) group_left y{N}`, `histogram_quantile(0.9, sum by (le, node) (rate(x{N}[1m])))`, `up{instance=~"$nodes:9100"}`},
		promql.Sum: {`sum(rate(x{N}[2m]))`, `(count(up{N} == 0))`, `sum by (zone) (x{N})`},
		promql.Max: {`max(x{N} / y{N})`, `MAX(avg by (node) (x{N}))`},
		promql.Min: {`min(up{N})`},
		promql.Indivisible: {`avg(x{N})`, `sum(x{N}) / sum(y{N})`, `sum(x{N}) > 5`, `sum(x{N}) or vector(0)`, `max(sum by (zone) (x{N}))`,
			`x{N} / y`, `x{N} / on (zone) y{N}`, `x{N} / ignoring (node) y{N}`, `absent(x{N})`, `scalar(x{N})`, `topk(3, x{N})`, `x{node!~"$nodes"}`,
			`sum(x{node=~"$nodes.*"})`, `sum(x{node=~"$nodes|a"})`, `sum(x{node=~"$nodes:?.*"})`, `x{N} + y{host=~"$nodes"}`, `sum(x{N,peer=~"$nodes"})`,
			`label_replace(x{N}, "node", "", "", "")`, `avg without ("node") (x{N})`, `sum(x{N or a="b"})`, `sum(x{N}`, `vector(1)`, `ceil(sum(x{N}))`},
	} {
		for _, query := range queries {
			if got := promql.Parse(strings.ReplaceAll(query, "{N", `{node=~"$nodes"`)).Merge(); got != want {
				t.Errorf("%s is merged by %d, want %d", query, got, want)
			}
		}
	}
}

func TestEachNodeIsInOneQuery(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for kind, c := range map[string]struct {
		name  func(i int) string
		whole bool
	}{
		"by address":     {func(i int) string { return fmt.Sprintf("ip-10-0-%d-%d.eu-west-1.compute.internal", i%64, i/64*3) }, true},
		"by number":      {func(i int) string { return fmt.Sprint("worker-", i) }, true},
		"by instance ID": {func(i int) string { return fmt.Sprintf("i-%016x.pool%d.internal", random.Uint64(), i%3) }, false},
	} {
		var in, out []string
		for i := range 3300 {
			if i%11 == 0 {
				out = append(out, c.name(i))
			} else {
				in = append(in, c.name(i))
			}
		}
		slices.Sort(in)
		queries, _ := promql.Expand(`sum(x{node=~"$nodes"})`, in, nil)
		if (len(queries) == 1) != c.whole {
			t.Errorf("%s: %d queries", kind, len(queries))
		}
		matches := map[string]int{}
		for _, query := range queries {
			if len(query) > promql.MaxLength {
				t.Errorf("%s: a query of %d bytes", kind, len(query))
			}
			pattern := regexp.MustCompile("^" + strings.Split(query, `"`)[1] + "$")
			for _, name := range slices.Concat(in, out, []string{"", "worker-"}) {
				if pattern.MatchString(name) {
					matches[name]++
				}
			}
		}
		if len(matches) != len(in) || slices.ContainsFunc(in, func(name string) bool { return matches[name] != 1 }) {
			t.Errorf("%s: %d names match, and not each of the %d once", kind, len(matches), len(in))
		}
	}
}

func TestOtherNodes(t *testing.T) {
	const query = `avg(x{node=~"$nodes"}) - avg(x{node=~"$otherNodes"})`
	if got, _ := promql.Expand(query, []string{"a"}, []string{"b", "c"}); !slices.Equal(got, []string{`avg(x{node=~"(?:a)"}) - avg(x{node=~"(?:b|c)"})`}) {
		t.Errorf("the queries are %q", got)
	}
	if !promql.Uses(query, promql.OtherNodes) || promql.Uses("x # not $otherNodes", promql.OtherNodes) {
		t.Error("only a variable outside comments is in use")
	}
}

func TestAMatcherThatCanSelectNoNodeIsRefused(t *testing.T) {
	for query, want := range map[string]string{
		`x{node=~"$nodes", instance=~"$nodes:9100", peer!~"$otherNodes_a"}`:      "",
		`x{path=~"^a$|b$", price=~"\\$usd|[$]eur", user="$root"} # {a="$nodes"}`: "",
		`label_replace(x, "a", "$name", "b", "(?P<name>.*)")`:                    "",
		`max(rate(x{node="$nodes"}[2m])) or vector(0)`:                           "$nodes is a regular expression; match it with =~ in place of =",
		`x{node!="$otherNodes"}`:                                                 "$otherNodes is a regular expression; match it with !~ in place of !=",
		`x{node=~"$node"}`:                                                       "$node is no variable; use $nodes or $otherNodes",
		`1 + (x{node=~"${nodes}:9100"})`:                                         "${nodes} is no variable; use $nodes or $otherNodes",
	} {
		got := ""
		if err := promql.CheckVariables(query); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}
