package main

import (
	"fmt"
	"regexp"
	"strings"
)

// page is a Markdown document, built block by block.
type page struct{ blocks []string }

func newPage(title, source string) *page {
	p := &page{}
	p.add(fmt.Sprintf("<!-- Written by `make generate` from %s. Do not edit. -->", source))
	p.add("# " + title)
	return p
}

func (p *page) add(block string) { p.blocks = append(p.blocks, block) }

func (p *page) fence(language, text string) { p.add("```" + language + "\n" + text + "\n```") }

// table adds nothing if there are no rows.
func (p *page) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	lines := []string{tableRow(header), strings.Repeat("|---", len(header)) + "|"}
	for _, row := range rows {
		lines = append(lines, tableRow(row))
	}
	p.add(strings.Join(lines, "\n"))
}

func (p *page) String() string { return strings.Join(p.blocks, "\n\n") + "\n" }

func tableRow(cells []string) string {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		escaped[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(escaped, " | ") + " |"
}

func code(text string) string { return "`" + text + "`" }

// literal finds what is plainly code, which includes all that Markdown could misread.
var literal = regexp.MustCompile(strings.Join([]string{
	"`[^`]*`",
	`\B'[^']+'\B`,
	`\B--?[a-z](?:[-\w=*]|,-)*`,       // a flag
	`[\w./]*[*$_<](?:[\w*>]|[./]\w)*`, // a word with Markdown's punctuation
	`\b[a-z][a-z.]*[A-Z]\w*`,          // a field's name
}, "|"))

// prose turns a paragraph of plain text into one line of Markdown.
func prose(text string) string {
	return literal.ReplaceAllStringFunc(strings.Join(strings.Fields(text), " "), func(word string) string {
		return code(strings.Trim(word, "`'"))
	})
}

var notInAnchor = regexp.MustCompile(`[^-\w ]`)

// link points to a heading of the same page.
func link(text, heading string) string {
	return fmt.Sprintf("[%s](#%s)", text, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
}
