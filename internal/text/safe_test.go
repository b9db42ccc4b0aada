package text_test

import (
	"testing"

	"rollcall.dev/rollcall/internal/text"
)

func TestSafe(t *testing.T) {
	for name, tc := range map[string]struct{ in, want string }{
		"plain":           {`node-1: "a\b" 50%`, `node-1: "a\b" 50%`},
		"other scripts":   {"Zürich 東京 שלום ✓", "Zürich 東京 שלום ✓"},
		"escape sequence": {"\x1b[2Jok", `\x1b[2Jok`},
		"window title":    {"\x1b]0;x\a", `\x1b]0;x\a`},
		"line breaks":     {"a\r\nb\tc\u2028", `a\r\nb\tc\u2028`},
		"delete and C1":   {"\x7f\u009b31m\x00", `\x7f\u009b31m\x00`},
		"bidi overrides":  {"a\u202eb\u2066c\u200b", `a\u202eb\u2066c\u200b`},
		"invalid UTF-8":   {"a\x9b\xff\ufffd", `a\x9b\xff` + "\ufffd"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := text.Safe(tc.in); got != tc.want {
				t.Errorf("Safe(%q) = %q, want %q", tc.in, got, tc.want)
			}
			if again := text.Safe(tc.want); again != tc.want {
				t.Errorf("a second pass gave %q", again)
			}
		})
	}
}
