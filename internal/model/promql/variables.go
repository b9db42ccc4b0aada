package promql

import (
	"fmt"
	"regexp"
)

// variable matches what is meant as one, also in Grafana's spelling. In a pattern, no value can match an unknown one.
var variable = regexp.MustCompile(`(?:^|[^\\])(\$nodes|\$otherNodes|\$\{?[A-Za-z]\w*\}?)`)

// CheckVariables returns why a label matcher can never select the nodes that it is meant to; nil if there is no such matcher.
func CheckVariables(query string) error {
	tokens := Parse(query).matchers()
	for i := 1; i < len(tokens); i++ {
		for _, match := range variable.FindAllStringSubmatch(tokens[i], -1) {
			switch name, operator := match[1], tokens[i-1]; {
			case name != Nodes && name != OtherNodes:
				if operator == "=~" || operator == "!~" {
					return fmt.Errorf("%s is no variable; use %s or %s", name, Nodes, OtherNodes)
				}
			case operator == "=":
				return fmt.Errorf("%s is a regular expression; match it with =~ in place of =", name)
			case operator == "!=":
				return fmt.Errorf("%s is a regular expression; match it with !~ in place of !=", name)
			}
		}
	}
	return nil
}

// matchers returns the tokens between the braces of every selector.
func (q Query) matchers() (tokens []string) {
	for _, t := range q.terms {
		tokens = append(append(tokens, t.matchers...), Query{terms: t.args}.matchers()...)
	}
	return tokens
}
