package plan

import "time"

// Reassess has every node measured and assessed again, though nothing has changed.
func (p *Planner) Reassess(now time.Time) {
	for e := range p.fleet.Entries() {
		if e.Node != nil {
			p.fleet.SetNode(e.Node)
		}
	}
	p.fleet.TouchAll()
	p.stale.memory = true
	p.Refresh(now)
}
