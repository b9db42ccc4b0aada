package explain

import (
	"maps"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
)

// Course is the way that a paced rollout takes, and how far it has come by the policy's status.
type Course struct {
	// Waves are in the rollout's order, without those that it would skip.
	Waves []Wave
	Gates []Gate
	// WaveOf gives a node's wave. Between rollouts that is the wave that would take it, unless a counted one does.
	WaveOf map[string]string
}

// Stage is where a wave stands. It is empty between rollouts.
type Stage string

// The values of Stage.
const (
	WavePassed  Stage = "Passed"
	WaveActive  Stage = "Active"
	WaveSoaking Stage = "Soaking"
	// WaveStopped is the wave in which the target was given up.
	WaveStopped Stage = "Stopped"
	WaveAhead   Stage = "Ahead"
)

// Wave is one wave; with eachValueOf, that of one value.
type Wave struct {
	Title string
	Stage Stage
	// Done counts the Nodes on which the template is available.
	Nodes, Done int
	// Takes is the count of a counted wave, which has no nodes until it begins.
	Takes    string
	Soak     time.Duration
	Approval v1alpha1.Approval
}

// Gate is one of Policy.Gates. The status tells only of a gate that failed or gives no answer, never of one that holds.
type Gate struct {
	Rule            string
	Failed, Unknown bool
}

// layOut works out the course of a paced rollout, and numbers its waves.
func (q *inquiry) layOut() {
	if !q.paced() {
		return
	}
	r, p, status := q.report, q.report.Policy, &q.daemon.Policy.Status
	course := &Course{Gates: p.gates(status.UnknownGate), WaveOf: map[string]string{}}
	rules, progress := p.rollout.Waves, status.Progress
	waves := map[policy.WaveID]*Wave{}
	wave := func(id policy.WaveID) *Wave {
		if spec := &rules[id.Index]; waves[id] == nil {
			waves[id] = &Wave{Title: rules.Title(id), Soak: spec.Soak, Approval: spec.Approval}
			if spec.Count != nil {
				waves[id].Takes = spec.Count.String()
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
			w := wave(rules.Of(q.survey.Nodes[i].Node, chosen[node.Name]))
			course.WaveOf[node.Name] = w.Title
			if w.Nodes++; node.Updated && node.State == fleet.Available {
				w.Done++
			}
		}
	}
	at, begun := rules.At(progress)
	if begun {
		wave(at)
	}
	for _, id := range slices.SortedFunc(maps.Keys(waves), policy.WaveID.Compare) {
		switch w := waves[id]; {
		case progress == nil:
		case !begun || id.Compare(at) > 0:
			w.Stage = WaveAhead
		case id != at:
			w.Stage = WavePassed
		case p.Failure != nil:
			w.Stage = WaveStopped
		case !p.SoakEnd.IsZero() && p.SoakEnd.After(q.now):
			w.Stage = WaveSoaking
		default:
			w.Stage = WaveActive
		}
		course.Waves, p.Waves = append(course.Waves, *waves[id]), append(p.Waves, waves[id].Title)
		if begun && id == at && p.Wave != "" {
			p.WaveNumber = len(p.Waves)
		}
	}
	r.Course = course
}

func (p *Policy) gates(unknown string) (gates []Gate) {
	for _, g := range gate.For(p.rollout).CanFail() {
		gates = append(gates, Gate{
			Rule: g.Describe(), Failed: p.Failure != nil && g.Caused(p.Failure),
			Unknown: p.Code == v1alpha1.ReasonGateUnknown && unknown == g.Name(),
		})
	}
	return gates
}
