package dashboard

import (
	"maps"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// tones name the styles for the style sheet.
var tones = map[terminal.Style]string{terminal.Good: "good", terminal.Busy: "busy", terminal.Warn: "warn", terminal.Bad: "bad"}

// list is the view of all DaemonSets.
type list struct {
	Rows []summary `json:"rows"`
}

// summary is a DaemonSet's line in `rollcall status`.
type summary struct {
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Phase     v1alpha1.Phase `json:"phase"`
	Tone      string         `json:"tone"`
	Reason    string         `json:"reason,omitempty"`
	Remaining string         `json:"remaining,omitempty"`
	Desired   int            `json:"desired"`
	Available int            `json:"available"`
	Updated   int            `json:"updated"`
	Images    []string       `json:"images,omitempty"`
	// Rules is their source in brief, and Unguarded is nil unless the DaemonSet is.
	Rules     string     `json:"rules,omitempty"`
	Unguarded *unguarded `json:"unguarded,omitempty"`
	// Marks counts the nodes, except the ineligible, by how the grid draws them.
	Marks []markCount `json:"marks,omitempty"`
	// FaultWords are only searched.
	FaultWords []string `json:"faultWords,omitempty"`
}

type unguarded struct {
	explain.Reason

	// Tone is empty where nobody uses policies.
	Tone string `json:"tone,omitempty"`
}

type markCount struct {
	Mark  string `json:"mark"`
	Nodes int    `json:"nodes"`
}

func newList(m *evaluation) *list {
	l := &list{Rows: []summary{}}
	for _, ds := range m.DaemonSets {
		if d, err := m.detail(ds); err == nil {
			l.Rows = append(l.Rows, newSummary(d.report))
		} else {
			// A DaemonSet that cannot be read must not hide the others.
			l.Rows = append(l.Rows, summary{Namespace: ds.GetNamespace(), Name: ds.GetName(), Phase: "Unreadable", Tone: tones[terminal.Bad], Reason: err.Error()})
		}
	}
	return l
}

func newSummary(r *explain.Report) summary {
	s := summary{
		Namespace: r.Namespace, Name: r.Name, Phase: r.Phase, Tone: tones[render.PhaseStyle(r)], Reason: r.Reason, Remaining: render.Estimate(r),
		Desired: r.Desired, Available: r.Available, Updated: r.Updated, Images: r.Images, Rules: r.Rules.Brief(), FaultWords: faultWords(r),
	}
	if r.Unguarded != nil {
		s.Unguarded = &unguarded{*r.Unguarded, tones[render.UnguardedStyle(r)]}
	}
	counts := map[string]int{}
	for i := range r.Nodes {
		if node := &r.Nodes[i]; node.State != fleet.Ineligible {
			counts[render.Mark(node)]++
		}
	}
	for _, mark := range slices.Sorted(maps.Keys(counts)) {
		s.Marks = append(s.Marks, markCount{mark, counts[mark]})
	}
	return s
}
