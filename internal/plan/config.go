package plan

import (
	"time"

	"rollcall.dev/rollcall/internal/plan/config"
	"rollcall.dev/rollcall/internal/plan/guard"
	"rollcall.dev/rollcall/internal/plan/work"
)

// SetConfigMaps takes the ConfigMaps that a Decision has asked for, and the DaemonSet's copies.
func (p *Planner) SetConfigMaps(inputs config.Inputs, now time.Time) {
	p.keeper.SetInputs(inputs, now.Truncate(work.Resolution))
}

// configure decides about the ConfigMaps. While the result says to wait, it has the record stored by itself.
func (p *Planner) configure(d *Decision, guarded guard.Result) {
	history := p.view.History
	if guarded.Undecided || len(history.Required) > 0 {
		d.Config = config.Result{Undecided: true, Record: history.Kept.Config}
		return
	}
	if d.Config = p.keeper.Plan(&p.view, &p.memory); d.Config.Waits {
		kept := history.Kept
		kept.Config, kept.BesideStock = d.Config.Record, p.options.Mode.BesideStock()
		d.addKept(history.Keep(kept))
	}
}
