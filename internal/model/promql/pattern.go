package promql

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// MaxLength is the longest query that VictoriaMetrics takes by default.
const MaxLength = 16 << 10

// Expand returns the queries to send, and how to merge their results. There is one, unless that would be longer than MaxLength
// and can be split with no change of meaning.
func Expand(query string, nodes, otherNodes []string) ([]string, Merge) {
	fill := func(nodes []string, pattern func([]string) string) string {
		return strings.NewReplacer(Nodes, pattern(nodes), OtherNodes, pattern(otherNodes)).Replace(query)
	}
	if plain := fill(nodes, listed); len(plain) <= MaxLength {
		return []string{plain}, Indivisible
	}
	whole, merge := fill(nodes, factored), Parse(query).Merge()
	if len(whole) <= MaxLength || merge == Indivisible || Uses(query, OtherNodes) {
		return []string{whole}, Indivisible
	}
	var split func(nodes []string) []string
	split = func(nodes []string) []string {
		if part := fill(nodes, factored); len(part) <= MaxLength || len(nodes) < 2 {
			return []string{part}
		}
		return append(split(nodes[:len(nodes)/2]), split(nodes[len(nodes)/2:])...)
	}
	return split(nodes), merge
}

// The patterns match exactly the given names. They have no quote and no backslash, so they mean the same in each of PromQL's
// string forms and can end none. Each is one group, so that a query can add to it, as in $nodes:9100.

func listed(names []string) string {
	patterns := make([]string, len(names))
	for i, name := range names {
		patterns[i] = literal(name)
	}
	return group(patterns)
}

// factored spells out once what names have in common: their domain, and then each prefix.
func factored(names []string) string {
	hosts := map[string][]string{}
	for _, name := range names {
		host, _, _ := strings.Cut(name, ".")
		hosts[name[len(host):]] = append(hosts[name[len(host):]], host)
	}
	var patterns []string
	for _, domain := range slices.Sorted(maps.Keys(hosts)) {
		patterns = append(patterns, group(byPrefix(slices.Compact(slices.Sorted(slices.Values(hosts[domain])))))+literal(domain))
	}
	return group(patterns)
}

// byPrefix returns alternatives that together match some distinct names, which are in order.
func byPrefix(names []string) (alternatives []string) {
	first, last := names[0], names[len(names)-1]
	if len(names) == 1 {
		return []string{literal(first)}
	}
	shared := 0
	for shared < len(first) && first[shared] == last[shared] {
		shared++
	}
	var rests []string
	for i, name := range names {
		rests = append(rests, name[shared:])
		if i == len(names)-1 || len(name) == shared || names[i+1][shared] != name[shared] {
			alternatives, rests = append(alternatives, byPrefix(rests)...), nil
		}
	}
	prefix := literal(first[:shared])
	if len(prefix)*(len(alternatives)-1) > len(group(nil)) {
		return []string{prefix + group(alternatives)}
	}
	for i := range alternatives {
		alternatives[i] = prefix + alternatives[i]
	}
	return alternatives
}

func group(patterns []string) string { return "(?:" + strings.Join(patterns, "|") + ")" }

var notLiteral = regexp.MustCompile(`[^-a-z0-9]`)

func literal(name string) string {
	return notLiteral.ReplaceAllStringFunc(name, func(character string) string {
		if character == "." {
			return "[.]"
		}
		return "." // The API server allows no other character in a node's name.
	})
}
