package terminal_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

func TestLayout(t *testing.T) {
	text := terminal.Plain.Text
	row := func(p *terminal.Page) {
		p.Table(0, nil, [][]terminal.Span{{text("a"), text("one two three four five six seven")}})
	}
	for name, c := range map[string]struct {
		screen terminal.Screen
		draw   func(*terminal.Page)
		want   string
	}{
		"names stay whole": {terminal.Screen{Width: 14}, func(p *terminal.Page) { p.Hang(text("- "), text("on node-a-1 and a-very-long-node-name too")) },
			"- on node-a-1\n  and\n  a-very-long-node-name\n  too\n"},
		"wide runes take two columns": {terminal.Screen{Width: 8}, func(p *terminal.Page) { p.Wrap(text("日本語 ab")) }, "日本語\nab\n"},
		"a word may span styles":      {terminal.Screen{Width: 5}, func(p *terminal.Page) { p.Wrap(text("ab "), terminal.Bold.Text("cd"), text(": e")) }, "ab\ncd: e\n"},
		"colour":                      {terminal.Screen{Width: 20, Color: true}, func(p *terminal.Page) { p.Wrap(terminal.Good.Text("all well"), text("!")) }, "\x1b[32mall well\x1b[m!\n"},
		"a piped row is one line":     {terminal.Screen{Width: 27}, row, "a  one two three four five six seven\n"},
		"the last column wraps":       {terminal.Screen{Width: 27, Bounded: true}, row, "a  one two three four five\n   six seven\n"},
		"or goes under its row":       {terminal.Screen{Width: 20, Bounded: true}, row, "a\n  one two three four\n  five six seven\n"},
	} {
		page := c.screen.Page()
		if c.draw(page); page.String() != c.want {
			t.Errorf("%s: got %q, want %q", name, page, c.want)
		}
	}
}

func TestDataIsSafeAndLosesNothing(t *testing.T) {
	want := []string{"\x1b[2J", "two\nlines\n", "\x7f\u009b", "a\u202eb\u2028", "\U000e0041", "no", "0123", "日本語"}
	for name, format := range map[string]struct {
		encode func(any) ([]byte, error)
		decode func([]byte, any) error
	}{
		"JSON": {terminal.JSON, json.Unmarshal},
		"YAML": {terminal.YAML, func(data []byte, into any) error { return yaml.Unmarshal(data, into) }},
	} {
		data, err := format.encode(want)
		if err != nil {
			t.Fatal(err)
		}
		if flat := strings.ReplaceAll(string(data), "\n", ""); text.Safe(flat) != flat {
			t.Errorf("%s is not safe: %q", name, data)
		}
		var got []string
		if err := format.decode(data, &got); err != nil || !cmp.Equal(want, got) {
			t.Errorf("%s reads back as %q, %v", name, got, err)
		}
	}
}

func TestDisplayKeepsToTheScreenAndGivesItBack(t *testing.T) {
	var out strings.Builder
	display, page := terminal.NewDisplay(&out), terminal.Screen{Width: 16, Height: 2}.Page()
	for _, line := range []string{"a line that is too long", "second", "third"} {
		page.Line(terminal.Plain.Text(line))
	}
	for _, err := range []error{display.Show(page), display.Show(page), display.Close(), display.Close()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, once := range []string{"\x1b[?1049h", "a line that is …\r\n(2 more lines)", "\x1b[?25h\x1b[?1049l"} {
		if strings.Count(out.String(), once) != 1 {
			t.Errorf("want %q once in %q", once, &out)
		}
	}
}
