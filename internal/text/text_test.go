package text_test

import (
	"strings"
	"testing"

	"rollcall.dev/rollcall/internal/text"
)

func TestNames(t *testing.T) {
	for _, c := range []struct {
		names string
		width int
		want  string
	}{
		{"", 10, ""},
		{"n1 n2 n3", 0, "n1, n2, n3"},
		{"n08 n09 n10 n11 n13", 0, "n08..n11, n13"},
		{"n8 n9 n10 n11", 0, "n8..n11"},
		{"a1 b2 c3 d4", 0, "a1, b2, c3, d4"},
		{"alpha beta gamma delta", 22, "alpha, beta and 2 more"},
		{"alpha beta gamma delta", 1, "alpha and 3 more"},
	} {
		if got := text.Names(strings.Fields(c.names), c.width); got != c.want {
			t.Errorf("Names(%s, %d) = %q, want %q", c.names, c.width, got, c.want)
		}
	}
}

func TestTruncate(t *testing.T) {
	for in, want := range map[string]string{"": "", "abcd": "abcd", "abcde": "abcd...", "日本語": "日..."} {
		if got := text.Truncate(in, 4); got != want {
			t.Errorf("Truncate(%q, 4) = %q, want %q", in, got, want)
		}
	}
}
