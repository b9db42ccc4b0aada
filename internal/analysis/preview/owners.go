package preview

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/text"
)

// OwnersTimeout is how long Helm and Flux wait for a release by default.
const OwnersTimeout = 5 * time.Minute

// NextRolloutTime estimates how long the owners' tools would wait for the next change to the template of a DaemonSet of the
// snapshot: until its last pod is available, with approvals and windows taken to pass at once. It returns 0 if no policy paces the
// DaemonSet, or if the rollout would stall.
func (c *Cluster) NextRolloutTime(name types.NamespacedName) (time.Duration, error) {
	live := snapshot.Find(c.snapshot.DaemonSets, name)
	if live == nil {
		return 0, nil
	}
	in, err := c.reduced.Inputs(live)
	if err != nil {
		return 0, err
	}
	in = in.InEffect()
	in.Revisions = withCurrentRevision(in)
	p := &previewer{cluster: c, now: c.now, after: in, applied: in.Planner(c.now).Survey(), startups: newStartups(in), fits: newFitCache(c, in, in, admit.DryRun{})}
	if !p.applied.Rules.FollowsRollout() {
		return 0, nil
	}
	run, err := p.simulateNextTemplate()
	if err != nil {
		return 0, fmt.Errorf("estimate a rollout of %s: %w", name, err)
	}
	return run.ownersWait(), nil
}

// ownersWait returns how long a controller's paced rollout keeps the DaemonSet's status unfinished; 0 for any other, and for
// one that stalls. The last wave's soak is no part of that.
func (s *simulation) ownersWait() time.Duration {
	if !s.rules.FollowsRollout() || !s.rules.Mode.Stored() || len(s.waves) == 0 || s.availableAt.IsZero() || s.stalls() {
		return 0
	}
	return s.availableAt.Sub(s.start)
}

// OwnersWarning returns the warning about a paced rollout that takes so long; nil if Helm and Flux would wait for it.
func OwnersWarning(wait time.Duration) *Finding { return ownersWarning(wait, "raise maxUnavailable") }

func ownersWarning(wait time.Duration, faster string) *Finding {
	if wait <= OwnersTimeout {
		return nil
	}
	// Half as long again leaves room for slow pulls.
	enough := (wait*3/2 + OwnersTimeout - 1).Truncate(OwnersTimeout)
	return &Finding{
		Code: OwnersTimeOut,
		Message: fmt.Sprintf("the last pod is available after about %s, and Helm and Flux wait %s by default: they would call the release failed, and may undo it",
			text.Duration(wait.Round(time.Second)), text.Duration(OwnersTimeout)),
		Fix: fmt.Sprintf("set Helm's --timeout or Flux's spec.timeout to %s, or shorten the soaks or %s", text.Duration(enough), faster),
	}
}

func (p *previewer) warnOwnersTimeOut(run *simulation) {
	warning := OwnersWarning(run.ownersWait())
	if p.result.Staged {
		warning = ownersWarning(run.ownersWait(), "set spec.rollout.firstInstall to AllAtOnce")
	}
	if warning != nil {
		p.result.warn(*warning)
	}
}

// warnReadAsSuccess warns of a template that matches no node and is held. The DaemonSet's status then lacks nothing.
func (p *previewer) warnReadAsSuccess() {
	if len(p.result.Held) > 0 && p.applied.Counts.Desired == 0 && p.applied.Rules.Mode.CreatesPods() {
		p.result.warn(Finding{
			Code: ReadAsSuccess, Message: "the change is held, not refused: the DaemonSet then wants no pod, so Helm, Flux and Argo CD report success",
			Fix: "in a pipeline, run plan with --max-removals before the apply, or " + p.command("status", "--wait") + " after it",
		})
	}
}
