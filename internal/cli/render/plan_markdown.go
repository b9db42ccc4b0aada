package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// MarkdownBytes bounds a whole plan. A comment on GitHub may have 65,536 characters, and a pipeline may add some.
	MarkdownBytes = 60_000
	// blockBytes bounds one block of text, and markdownRows the table.
	blockBytes    = 8_000
	markdownRows  = 40
	markdownWidth = 100
)

// PlansMarkdown writes plans for a pull request: the verdict, a table, and then each plan that has something to say, those that
// fail first. Verdict is why the check fails, if it does, and notes are the lines of stderr. Whatever comes from files or from the
// cluster stands in code, where no markup, link or mention takes effect.
func PlansMarkdown(screen terminal.Screen, results []*preview.Result, verdict, notes string) string {
	var out strings.Builder
	if screen.Width = markdownWidth; verdict == "" {
		out.WriteString("### rollcall plan: passes\n")
	} else {
		out.WriteString("### rollcall plan: FAILS\n" + codeBlock(wrapped(screen, verdict)))
	}
	results = slices.SortedStableFunc(slices.Values(results), func(a, b *preview.Result) int { return cmp.Compare(interest(b), interest(a)) })
	out.WriteString(planTable(results))
	if notes != "" {
		out.WriteString(codeBlock(wrapped(screen, notes)))
	}
	results = slices.DeleteFunc(results, func(r *preview.Result) bool { return interest(r) == 0 })
	for i, r := range results {
		page := screen.Page()
		Plans(page, []*preview.Result{r}, false)
		section := "\n#### " + planName(r) + "\n" + codeBlock(page.Lines())
		if rest := "\nNo room for " + text.Count(len(results)-i, "more plan") + ": run it without `-o markdown`.\n"; out.Len()+len(section)+2*len(rest) > MarkdownBytes {
			return out.String() + rest
		}
		out.WriteString(section)
	}
	return out.String()
}

// interest ranks a result by how much a reviewer needs to see it. It is 0 for one that has nothing to say.
func interest(r *preview.Result) int {
	switch {
	case len(r.Fails) > 0:
		return 4
	case r.Losses() > 0:
		return 3
	case r.DaemonSet != preview.Unchanged || (r.Policy != "" && r.Policy != preview.Unchanged):
		return 2
	default:
		return min(len(r.Warnings), 1)
	}
}

func planTable(results []*preview.Result) string {
	if len(results) == 0 {
		return ""
	}
	table := "\n| DaemonSet | Fails on | Remove | Create | Replace | Not reached | Warnings |\n|---|---|--:|--:|--:|--:|--:|\n"
	var rows []string
	for _, r := range results[:min(len(results), markdownRows)] {
		rows = append(rows, fmt.Sprintf("| %s%s | %s | %d | %d | %d | %d | %d |\n",
			planName(r), planEdits(r), cmp.Or(preview.JoinCodes(r.Fails), "-"), r.Losses(), len(r.Create), len(r.Replace), len(r.Blocked), len(r.Warnings)))
	}
	if rest := len(results) - markdownRows; rest > 0 {
		rows = append(rows, "\nAnd "+text.Count(rest, "more DaemonSet")+".\n")
	}
	return table + strings.Join(rows, "")
}

// spanEnders are the characters that would end a code span, or the table cell around it.
var spanEnders = strings.NewReplacer("`", `\x60`, "|", `\x7c`)

func planName(r *preview.Result) string {
	return "`" + text.Truncate(spanEnders.Replace(text.Safe(r.Namespace+"/"+r.Name)), 320) + "`"
}

func wrapped(screen terminal.Screen, lines string) []string {
	page := screen.Page()
	for line := range strings.Lines(lines) {
		page.Wrap(plain.Text(strings.TrimSuffix(line, "\n")))
	}
	return page.Lines()
}

// codeBlock fences lines with more backticks than any of them has in a row.
func codeBlock(lines []string) string {
	var body strings.Builder
	for i, line := range lines {
		if body.Len() > blockBytes {
			fmt.Fprintf(&body, "(%s)\n", text.Count(len(lines)-i, "more line"))
			break
		}
		body.WriteString(text.Truncate(line, 10*markdownWidth) + "\n")
	}
	fence := "```"
	for strings.Contains(body.String(), fence) {
		fence += "`"
	}
	return "\n" + fence + "text\n" + body.String() + fence + "\n"
}
