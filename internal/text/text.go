// Package text words counts, lists and commands for messages, and makes what others wrote fit to show. It does no I/O.
package text

import (
	"fmt"
	"strings"
	"time"
)

// Count is a number with its noun: "1 node", "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Clock writes a moment. Statuses and reports give moments and not ages, so that they stay true wherever they are read.
func Clock(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 MST") }

// Duration writes a duration without the zero units at its end: 10m, 1h30m.
func Duration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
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
