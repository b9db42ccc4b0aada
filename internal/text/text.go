// Package text words counts, lists and commands for messages, and makes what others wrote fit to show. It does no I/O.
package text

import (
	"fmt"
	"strings"
)

// Count is a number with its noun: "1 node", "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Truncate returns s if it has at most limit bytes. Otherwise it returns the whole characters among the first limit
// bytes, followed by Ellipsis.
func Truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + Ellipsis
}

// Ellipsis ends what Truncate has shortened.
const Ellipsis = "..."
