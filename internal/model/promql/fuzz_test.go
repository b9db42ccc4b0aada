package promql_test

import (
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/model/promql"
)

// Any text has an outline, and a comment before it changes nothing.
func FuzzQuery(f *testing.F) {
	f.Add(`sum by (node) (rate(errors_total{node=~"$nodes"}[5m])) / on (node) group_left up`)
	f.Add(`max_over_time((a{instance=~'$nodes:9100'} offset 1d)[1h:30s] @ end()) > bool 0.5 # $otherNodes`)
	f.Add("count({__name__=~`a.*`, node=~\"$otherNodes\"}) unless ((b[300]")
	f.Fuzz(func(t *testing.T, query string) {
		type reading struct {
			reach            time.Duration
			known, variables bool
			merge            promql.Merge
		}
		read := func(query string) reading {
			outline := promql.Parse(query)
			reach, err := outline.Reach()
			return reading{reach, err == nil, promql.CheckVariables(query) == nil, outline.Merge()}
		}
		plain := read(query)
		if plain.reach < 0 {
			t.Errorf("it reads %s into the future", -plain.reach)
		}
		if commented := read("# sum(a[1y] $node\n" + query); commented != plain {
			t.Errorf("it reads as %+v, and after a comment as %+v", plain, commented)
		}
	})
}
