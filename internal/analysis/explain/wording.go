package explain

import (
	"strings"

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
