package promql

import (
	"regexp"
	"slices"
	"strings"
)

// Merge says how the results of a query for some nodes at a time make up its result for all of them.
type Merge uint8

// The values of Merge. From the last three, samples with the same labels become one.
const (
	// Indivisible queries must be asked for all nodes at once.
	Indivisible Merge = iota
	// Union is for a query each of whose samples is about one node.
	Union
	Sum
	Min
	Max
)

var (
	merges = map[string]Merge{"sum": Sum, "count": Sum, "min": Min, "max": Max}

	// perSeries are the functions that keep a series' labels, and mix no two nodes' series.
	perSeries = strings.Fields(`rate irate increase delta idelta deriv changes resets predict_linear
		avg_over_time min_over_time max_over_time sum_over_time count_over_time last_over_time present_over_time
		quantile_over_time stddev_over_time stdvar_over_time
		abs ceil floor round sqrt exp ln log2 log10 sgn clamp clamp_min clamp_max timestamp time
		histogram_quantile histogram_fraction histogram_count histogram_sum histogram_avg`)

	// oneNode matches a pattern by which no label's value belongs to two nodes: the name alone, or with a port.
	oneNode = regexp.MustCompile(`^.\$nodes(:[^|*?{$][^|$]*)?.$`)
)

// Merge returns Indivisible unless it is certain that splitting $nodes leaves the query's result as it is.
func (q Query) Merge() Merge {
	if q.broken {
		return Indivisible
	}
	terms := q.terms
	for len(terms) == 1 && terms[0].kind == call && terms[0].name == "" {
		terms = terms[0].args
	}
	switch {
	case byNode(terms):
		return Union
	case len(terms) == 1 && byNode(terms[0].args):
		return merges[terms[0].name]
	default:
		return Indivisible
	}
}

// byNode reports whether every selector is limited to $nodes by one label, which every step after it keeps and matches on.
func byNode(terms []*term) bool {
	all := slices.Clone(terms)
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].args...)
	}
	first := slices.IndexFunc(all, func(t *term) bool { return t.kind == selector })
	if first < 0 {
		return false
	}
	label := all[first].nodeLabel()
	return label != "" && !slices.ContainsFunc(all, func(t *term) bool { return !t.keeps(label) })
}

// nodeLabel returns the label by which a selector is limited to $nodes; empty unless there is just one.
func (t *term) nodeLabel() (label string) {
	for i, token := range t.matchers {
		switch {
		case strings.EqualFold(token, "or"):
			return ""
		case !strings.Contains(token, Nodes):
		case label != "" || i < 2 || t.matchers[i-1] != "=~" || !oneNode.MatchString(token) || !word.MatchString(t.matchers[i-2]):
			return ""
		default:
			label = t.matchers[i-2]
		}
	}
	return label
}

func (t *term) keeps(label string) bool {
	switch {
	case t.kind == selector:
		return t.nodeLabel() == label
	case t.kind == other:
		return !slices.Contains(t.labels, label)
	case t.kind == call && !slices.Contains(aggregations, t.name):
		return t.name == "" || slices.Contains(perSeries, t.name)
	case slices.ContainsFunc(t.labels, func(listed string) bool { return listed != "," && !word.MatchString(listed) }):
		// A quoted name may be the label's.
		return false
	default:
		return slices.Contains(t.labels, label) != (t.clause == "without" || t.clause == "ignoring")
	}
}
