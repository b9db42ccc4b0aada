package explain

import (
	"maps"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

// WaveState is how far a wave has come, by the policy's status. It is empty between rollouts.
type WaveState string

// The values of WaveState.
const (
	WavePassed  WaveState = "Passed"
	WaveActive  WaveState = "Active"
	WaveSoaking WaveState = "Soaking"
	// WaveStopped is the wave in which the target was given up.
	WaveStopped WaveState = "Stopped"
	WaveAhead   WaveState = "Ahead"
)

// Wave is one wave; with eachValueOf, that of one value.
type Wave struct {
	Title string    `json:"title"`
	State WaveState `json:"stage,omitempty"`
	// Done counts the Nodes on which the template is available.
	Nodes int `json:"nodes"`
	Done  int `json:"done"`
	// Count is the size of a counted wave, which has no nodes until it begins.
	Count    string            `json:"takes,omitempty"`
	Soak     string            `json:"soak,omitempty"`
	Approval v1alpha1.Approval `json:"approval"`
}

// describeWaves lists the waves of a paced rollout, with the nodes that each has.
func (b *builder) describeWaves() {
	if !b.paced() {
		return
	}
	r, p := b.report, b.report.Policy
	rules, progress := b.survey.Rules.Rollout.Waves, p.progress
	r.WaveOf = map[string]string{}
	waves := map[policy.WaveID]*Wave{}
	wave := func(id policy.WaveID) *Wave {
		if spec := &rules[id.Index]; waves[id] == nil {
			waves[id] = &Wave{Title: rules.Title(id), Approval: spec.Approval}
			if spec.Count != nil {
				waves[id].Count = spec.Count.String()
			}
		}
		return waves[id]
	}
	for i := range rules {
		if !rules[i].Optional {
			wave(policy.WaveID{Index: i})
		}
	}
	chosen := policy.Chosen(progress)
	advancing := slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Wave != "" })
	for i := range r.Nodes {
		if node := &r.Nodes[i]; node.Wave != "" || (node.Desired && !advancing) {
			w := wave(rules.Of(b.survey.Nodes[i].Node, chosen[node.Name]))
			r.WaveOf[node.Name] = w.Title
			if w.Nodes++; node.Updated && node.State == fleet.Available {
				w.Done++
			}
		}
	}
	at, begun := rules.At(progress)
	if begun {
		wave(at)
	}
	for i, id := range slices.SortedFunc(maps.Keys(waves), policy.WaveID.Compare) {
		// The first that is listed need not be the policy's first: that may be skipped, or be one for each value of a label.
		w, soak := waves[id], rules[id.Index].SoakOf(i == 0)
		if begun && id == at {
			soak = rules.SoakAt(id, progress)
		}
		if soak > 0 {
			w.Soak = text.Duration(soak)
		}
		switch {
		case progress == nil:
		case !begun || id.Compare(at) > 0:
			w.State = WaveAhead
		case id != at:
			w.State = WavePassed
		case p.Failure != nil:
			w.State = WaveStopped
		case !p.SoakEnd.IsZero() && p.SoakEnd.After(b.cluster.now):
			w.State = WaveSoaking
		default:
			w.State = WaveActive
		}
		r.Waves, p.Waves = append(r.Waves, *w), append(p.Waves, w.Title)
		if begun && id == at && p.Wave != "" {
			p.WaveNumber = len(p.Waves)
		}
	}
}
