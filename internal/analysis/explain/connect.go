package explain

import "rollcall.dev/rollcall/internal/text"

// Connect completes every command in the report, so that it runs against the cluster or dump that the report is about.
// Call it once.
func (r *Report) Connect(c text.Connection) {
	r.Reason, r.Awaits = c.Message(r.Reason), c.Message(r.Awaits)
	if p := r.Policy; p != nil {
		p.Reason, p.Limits, p.WayBack, p.Resume = c.Message(p.Reason), c.Message(p.Limits), c.Command(p.WayBack), c.Command(p.Resume)
	}
	if d := r.Diagnosis; d != nil {
		d.Command = c.Command(d.Command)
	}
	if r.Unguarded != nil {
		r.Unguarded.connect(c)
	}
	for i := range r.Warnings {
		r.Warnings[i].connect(c)
	}
	for _, node := range r.Nodes {
		for i := range node.Reasons {
			node.Reasons[i].connect(c)
		}
	}
}

func (r *Reason) connect(c text.Connection) {
	r.Message, r.Fix, r.Command = c.Message(r.Message), c.Message(r.Fix), c.Command(r.Command)
}
