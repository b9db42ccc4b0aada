package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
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
		if got := fmt.Sprint(explain.Diff(from, to, redact.Show)); got != c[2] {
			t.Errorf("from %s to %s:\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

func TestDiffHidesValues(t *testing.T) {
	for _, c := range [][3]string{
		{`env: [{name: A, value: old}]`, `env: [{name: A, value: new}]`, "[env[A].value: (hidden) -> (hidden, new)]"},
		{`env: [{name: A, value: same}]`, `env: [{name: A, value: same}, {name: B, value: b}]`, `[env[B]: added {"name":"B","value":"(hidden)"}]`},
		{`env: [{name: A, value: a}, {name: A, value: b}]`, `{}`, `[env: removed [{"name":"A","value":"(hidden)"},{"name":"A","value":"(hidden)"}]]`},
		{`args: [--a=1, --b=2]`, `args: [--a=1, --b=3]`, `[args: ["--a=(hidden)","--b=(hidden)"] -> ["--a=(hidden)","--b=(hidden, new)"]]`},
		{`c: [{name: a, image: v1, command: [run]}]`, `c: []`, `[c[a]: removed {"command":["(hidden)"],"image":"v1","name":"a"}]`},
		{`metadata: {}`, `metadata: {annotations: {a.b/c: d}}`, `[metadata.annotations[a.b/c]: added (hidden)]`},
		{`c: [{name: args, image: v1}]`, `c: [{name: args, image: v2}]`, `[c[args].image: v1 -> v2]`},
	} {
		from, to := &cluster.Template{Raw: decode[map[string]any](t, c[0])}, &cluster.Template{Raw: decode[map[string]any](t, c[1])}
		got := explain.Diff(from, to, redact.Hide)
		if fmt.Sprint(got) != c[2] || got[0].Hidden != strings.Contains(c[2], redact.Placeholder) {
			t.Errorf("from %s to %s:\n got %#v\nwant %s", c[0], c[1], got, c[2])
		}
	}
}
