package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Inherit gives a new planner what another knows only from having watched: its writes and its observations.
func (p *Planner) Inherit(from *Planner) {
	for name, l := range from.leftovers {
		p.leftovers[name] = new(*l)
	}
	for name, t := range from.tracks {
		heir := &track{nodeUID: t.nodeUID, observations: t.observations, writes: t.writes}
		heir.deleting = slices.Clone(t.deleting)
		p.tracks[name] = heir
	}
}

// Derived spells out all that the planner keeps up to date event by event.
func (p *Planner) Derived(now time.Time) []string {
	p.prepare(now)
	lines := []string{fmt.Sprint(p.fleet.Counts(), p.fleet.OutdatedHashes(), p.stance.mode, p.stance.stable.Hash, len(p.claims.open))}
	for s := range setCount {
		line := fmt.Sprint("set ", s, ":")
		for t := range p.index.all(s) {
			line += fmt.Sprint(" ", t.name(), t.wave, p.index.sizeIn(t.wave, s))
		}
		lines = append(lines, line)
	}
	for _, name := range slices.Sorted(maps.Keys(p.tracks)) {
		t := p.tracks[name]
		line := fmt.Sprint(name, t.entry.State, t.entry.Updated, t.verdict, t.keep, t.slot, t.breach, t.wait)
		for _, action := range t.actions {
			line += fmt.Sprint(action.Op, action.Cause, action.Detail)
		}
		lines = append(lines, line)
	}
	return lines
}
