package explain

import (
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/text"
)

func kubectl(args ...string) string { return text.CommandLine("kubectl", args...) }

// maxQuote bounds what other programs wrote: a probe's output can be 10 kB.
const maxQuote = 400

// quoting appends what another program said, if anything.
func quoting(message, said string) string {
	if said = strings.TrimSpace(said); said == "" {
		return message
	}
	return message + ": " + text.Truncate(said, maxQuote)
}

// Duration writes a duration without the zero units at its end: 10m, 1h30m.
func Duration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
