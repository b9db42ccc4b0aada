package text

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// minRun is the fewest consecutive names that are worth a range.
const minRun = 4

// Names lists names in the order given, with runs of consecutive numbers as ranges: "node-01..node-40, node-52 and 7
// more". It keeps within width, but always shows the first; a width of 0 shows all.
func Names(names []string, width int) string {
	var list strings.Builder
	for len(names) > 0 {
		run := 1
		for run < len(names) && follows(names[run-1], names[run]) {
			run++
		}
		item := names[0] + ".." + names[run-1]
		if run < minRun {
			item, run = names[0], 1
		}
		if list.Len() > 0 {
			item = ", " + item
			if width > 0 && list.Len()+len(item)+len(more(len(names)-run)) > width {
				break
			}
		}
		list.WriteString(item)
		names = names[run:]
	}
	return list.String() + more(len(names))
}

// FirstFew lists the first three of total names: "a, b, c and 7 more". It reads no more of them than it shows.
func FirstFew(names iter.Seq[string], total int) string {
	var list []string
	for name := range names {
		if list = append(list, name); len(list) == 3 {
			break
		}
	}
	return strings.Join(list, ", ") + more(total-len(list))
}

func more(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" and %d more", n)
}

// follows reports whether b is a with its final number raised by one.
func follows(a, b string) bool {
	stem := strings.TrimRight(a, "0123456789")
	n, err := strconv.Atoi(a[len(stem):])
	return err == nil && b == fmt.Sprintf("%s%0*d", stem, len(a)-len(stem), n+1)
}
