// Package promql reads as much of a gate's query as rollcall must know: how far back it looks, and whether it can be asked for a
// few nodes at a time. It validates nothing. That is for the server, whose dialect may be wider than Prometheus' own.
package promql

import (
	"regexp"
	"slices"
	"strings"
)

// The variables that a query may use.
const (
	Nodes      = "$nodes"
	OtherNodes = "$otherNodes"
)

// Query is the outline of a query.
type Query struct {
	terms []*term
	// broken is set if its brackets do not match.
	broken bool
}

type termKind uint8

const (
	// other is an operator, a keyword, a number or a string.
	other termKind = iota
	selector
	// call is a function, an aggregation or, with no name, a pair of parentheses.
	call
	// matching is on or ignoring, between two operands.
	matching
)

// term is one operand or operator. No question here depends on precedence, so an expression is just a list of them.
type term struct {
	kind termKind
	name string
	// matchers are the tokens between a selector's braces, and args the terms between a call's parentheses.
	matchers []string
	args     []*term
	// clause is by, without, on or ignoring, and labels are what it lists.
	clause string
	labels []string
	// window is the range of a selector or a subquery. It and offset are as written.
	window, offset string
	subquery       bool
}

var (
	token = regexp.MustCompile(`#.*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" + `|\[[^\]]*\]|[\w.:$]+|=~|!~|!=|\S`)
	word  = regexp.MustCompile(`^[A-Za-z_:]`)

	keywords     = []string{"and", "or", "unless", "atan2", "bool", "inf", "nan"}
	aggregations = strings.Fields("sum count min max avg group stddev stdvar quantile topk bottomk")
)

// Parse returns the outline of any text.
func Parse(query string) Query {
	p := parser{tokens: slices.DeleteFunc(token.FindAllString(query, -1), func(t string) bool { return t[0] == '#' })}
	var terms []*term
	for terms = p.expression(); p.accept(")"); terms = append(terms, p.expression()...) {
		p.broken = true
	}
	return Query{terms, p.broken}
}

// Uses reports whether the query has a variable, other than in a comment.
func Uses(query, variable string) bool {
	return slices.ContainsFunc(token.FindAllString(query, -1), func(t string) bool { return t[0] != '#' && strings.Contains(t, variable) })
}

type parser struct {
	tokens []string
	broken bool
}

// peek returns the next token in lower case; empty at the end.
func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return strings.ToLower(p.tokens[0])
}

func (p *parser) next() (next string) {
	if len(p.tokens) > 0 {
		next, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return next
}

func (p *parser) accept(tokens ...string) bool {
	if !slices.Contains(tokens, p.peek()) {
		return false
	}
	p.next()
	return true
}

// enclosed returns the tokens between two brackets, if the first of those comes next.
func (p *parser) enclosed(open, end string) (tokens []string) {
	if !p.accept(open) {
		return nil
	}
	for p.peek() != end && p.peek() != "" {
		tokens = append(tokens, p.next())
	}
	p.expect(end)
	return tokens
}

func (p *parser) expect(token string) { p.broken = !p.accept(token) || p.broken }

// expression reads up to a closing parenthesis, or to the end.
func (p *parser) expression() (terms []*term) {
	for p.peek() != "" && p.peek() != ")" {
		t := p.term()
		p.modifiers(t)
		terms = append(terms, t)
	}
	return terms
}

func (p *parser) term() *term {
	t := &term{name: p.peek()}
	switch {
	case t.name == "{":
		return &term{kind: selector, matchers: p.enclosed("{", "}")}
	case t.name == "(":
		t.name = ""
	case p.accept("on", "ignoring"):
		return &term{kind: matching, clause: t.name, labels: p.enclosed("(", ")")}
	case p.accept("group_left", "group_right"):
		t.labels = p.enclosed("(", ")")
		return t
	case !word.MatchString(p.next()) || slices.Contains(keywords, t.name):
		return t
	}
	if p.grouping(t); !p.accept("(") {
		return &term{kind: selector, matchers: p.enclosed("{", "}")}
	}
	t.kind, t.args = call, p.expression()
	p.expect(")")
	p.grouping(t)
	return t
}

func (p *parser) grouping(t *term) {
	if clause := p.peek(); p.accept("by", "without") {
		t.clause, t.labels = clause, p.enclosed("(", ")")
	}
}

// modifiers reads the ranges and offsets that follow an operand.
func (p *parser) modifiers(t *term) {
	for {
		switch {
		case strings.HasPrefix(p.peek(), "["):
			t.window, _, t.subquery = strings.Cut(strings.Trim(p.next(), "[]"), ":")
		case p.accept("offset"):
			// A negative offset looks ahead.
			if ahead := p.accept("-"); ahead {
				p.next()
			} else {
				p.accept("+")
				t.offset = p.next()
			}
		case p.accept("@"):
			p.next()
			p.enclosed("(", ")")
		default:
			return
		}
	}
}
