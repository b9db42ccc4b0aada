package endpoints_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/text"
)

// A file is either read, or refused in safe text that names it. Reading makes no request.
func FuzzEndpoints(f *testing.F) {
	f.Add("prometheus:\n  url: http://127.0.0.1:9090\n  httpConfig:\n    basic_auth: {username: a, password: b}\n")
	f.Add("gates:\n- &gate {name: a, url: 'https://127.0.0.1/gate'}\n- {<<: *gate, name: b}\n")
	f.Add(`{"notifications": [{"name": "a", "type": "Slack", "url": "https://127.0.0.1/hook", "events": ["Halted"]}]}`)
	path := filepath.Join(f.TempDir(), "endpoints.yaml")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := endpoints.Load(path)
		if err == nil {
			return
		}
		if !strings.HasPrefix(err.Error(), path) {
			t.Errorf("a refusal without a place: %q", err)
		}
		for line := range strings.SplitSeq(err.Error(), "\n") {
			if text.Safe(line) != line {
				t.Errorf("an unsafe refusal: %q", line)
			}
		}
	})
}
