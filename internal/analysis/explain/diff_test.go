package explain_test

import (
	"fmt"
	"testing"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/model/cluster"
)

func TestDiff(t *testing.T) {
	for _, c := range [][3]string{
		{`metadata: {creationTimestamp: null}`, `metadata: {}`, "[]"},
		{`metadata: {}`, `metadata: {annotations: {a.b/c: ""}}`, `[metadata.annotations[a.b/c]: added ""]`},
		{`c: [{name: a, image: v1}, {name: b}]`, `c: [{name: a, image: v2}]`, `[c[a].image: v1 -> v2 c[b]: removed {"name":"b"}]`},
		{`c: [{name: a}, {name: b}]`, `c: [{name: b}, {name: a}]`, "[c (order): a, b -> b, a]"},
		{`c: [{name: a, path: p}, {name: a}]`, `c: [{name: a}]`, `[c: [{"name":"a","path":"p"},{"name":"a"}] -> [{"name":"a"}]]`},
		{`args: [-v]`, `args: [-v, a<b]`, `[args: ["-v"] -> ["-v","a<b"]]`},
		{`volume: {}`, `volume: {emptyDir: {}}`, "[volume.emptyDir: added {}]"},
	} {
		from, to := &cluster.Template{Raw: decode[map[string]any](t, c[0])}, &cluster.Template{Raw: decode[map[string]any](t, c[1])}
		if got := fmt.Sprint(explain.Diff(from, to)); got != c[2] {
			t.Errorf("from %s to %s:\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}
