package preview

import "rollcall.dev/rollcall/internal/text"

// Connect completes every command in the result, so that it runs against the cluster that was planned against. Call it once.
func (r *Result) Connect(c text.Connection) {
	// The advice is about the time after the apply, which no dump shows.
	c.Dumps = nil
	for _, findings := range [][]Finding{r.Removals, r.Holds, r.Blocks, r.Warnings, r.Stops} {
		for i := range findings {
			findings[i].Message, findings[i].Fix = c.Message(findings[i].Message), c.Message(findings[i].Fix)
		}
	}
}
