package terminal

import (
	"io"
	"slices"
	"strings"
)

// Page collects lines for a screen. It takes only Spans, so nothing on it can act on the terminal.
type Page struct {
	Screen

	lines []string
}

// Page returns an empty page.
func (s Screen) Page() *Page { return &Page{Screen: s} }

// Line adds one line, however long: use it for commands that people copy.
func (p *Page) Line(spans ...Span) {
	for len(spans) > 0 && strings.TrimRight(spans[len(spans)-1].text, " ") == "" {
		spans = spans[:len(spans)-1]
	}
	var line strings.Builder
	for len(spans) > 0 {
		style, text := spans[0].style, ""
		for ; len(spans) > 0 && spans[0].style == style; spans = spans[1:] {
			text += spans[0].text
		}
		if len(spans) == 0 {
			text = strings.TrimRight(text, " ")
		}
		if look, styled := looks[style]; styled && p.Color && text != "" {
			text = look.Styled(text)
		}
		line.WriteString(text)
	}
	p.lines = append(p.lines, line.String())
}

// Gap adds an empty line, unless the page is empty or ends with one.
func (p *Page) Gap() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.Line()
	}
}

// Wrap adds a paragraph.
func (p *Page) Wrap(spans ...Span) { p.Hang(Span{}, spans...) }

// Hang adds a paragraph after a prefix, such as an indent, a bullet or a padded label. Later lines start under the text.
func (p *Page) Hang(prefix Span, spans ...Span) { p.hang([]Span{prefix}, spans) }

// Message is Hang on a terminal. Elsewhere it stays on one line, as a log's entries should.
func (p *Page) Message(prefix Span, spans ...Span) {
	if p.Interactive {
		p.Hang(prefix, spans...)
	} else {
		p.Line(append([]Span{prefix}, spans...)...)
	}
}

func (p *Page) hang(prefix, spans []Span) {
	indent := Width(prefix...)
	for _, line := range wrap(spans, p.Width-indent) {
		p.Line(slices.Concat(prefix, line)...)
		prefix = []Span{Span{}.Pad(indent)}
	}
}

// minLastColumn is the least room in which a table's last column is worth wrapping.
const minLastColumn = 24

// Table adds aligned rows under a header, which may be nil, after indent spaces. On a bounded screen the last column
// wraps, or goes under its row where it has too little room.
func (p *Page) Table(indent int, header []string, rows [][]Span) {
	p.table(indent, header, rows, p.Bounded)
}

// Listing is a Table at the margin. If wide is set, as for -o wide, each row stays on one line however long it is.
func (p *Page) Listing(header []string, rows [][]Span, wide bool) {
	p.table(0, header, rows, p.Bounded && !wide)
}

func (p *Page) table(indent int, header []string, rows [][]Span, wraps bool) {
	if header != nil {
		titles := make([]Span, len(header))
		for i, title := range header {
			titles[i] = Faint.Text(title)
		}
		rows = append([][]Span{titles}, rows...)
	}
	widths := ColumnWidths(rows)
	for _, row := range rows {
		cells := []Span{Span{}.Pad(indent)}
		var last Span
		for i, cell := range row {
			if last = cell; i < len(row)-1 {
				cells = append(cells, cell.Pad(widths[i]+2))
			}
		}
		switch room := p.Width - Width(cells...); {
		case !wraps || Width(last) <= max(room, 0):
			p.Line(append(cells, last)...)
		case room >= minLastColumn:
			p.hang(cells, []Span{last})
		default:
			p.Line(cells...)
			p.Hang(Span{}.Pad(indent+2), last)
		}
	}
}

// ColumnWidths returns the width of each column's widest cell.
func ColumnWidths(rows [][]Span) (widths []int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(cell))
		}
	}
	return widths
}

// Lines returns the lines so far.
func (p *Page) Lines() []string { return p.lines }

// String returns the page, each line ended.
func (p *Page) String() string {
	if len(p.lines) == 0 {
		return ""
	}
	return strings.Join(p.lines, "\n") + "\n"
}

// Print writes the page.
func (p *Page) Print(out io.Writer) error {
	_, err := io.WriteString(out, p.String())
	return err
}
