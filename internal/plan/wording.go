package plan

import (
	"fmt"
	"iter"
	"strings"
	"time"
)

// Clock writes a moment. Statuses and reports give moments and not ages, so that they stay true wherever they are read.
func Clock(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05 MST") }

// Aside is how a status's reason ends when the controller's mode has limits; empty if it has none.
func Aside(limits string) string {
	if limits == "" {
		return ""
	}
	return " (" + limits + ")"
}

func times(n int32) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

// namedNodes is how many nodes a sentence names.
const namedNodes = 3

// nameNodes names the first few of total nodes.
func nameNodes(nodes iter.Seq[*track], total int) string {
	list := names(nodes, namedNodes)
	switch {
	case len(list) == 0:
		return "its nodes"
	case total > len(list):
		return fmt.Sprintf("%s and %d more", strings.Join(list, ", "), total-len(list))
	default:
		return strings.Join(list, ", ")
	}
}

// maxMessage bounds text that goes into a status, some of which other programs wrote.
const maxMessage = 1500

func clip(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(message, "")
}
