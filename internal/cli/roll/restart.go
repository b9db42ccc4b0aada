package roll

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/evaluator"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Restart is the replacement of one node's pod.
type Restart struct {
	DaemonSet *cluster.DaemonSet
	Node      string
	Pod       *cluster.Pod
	// From is the revision of Pod, or nil if that is not stored. To is the one that its replacement will be of.
	From, To *revision.Revision

	// unpinned is the revision that the pod would be of without the webhook; nil unless To depends on that.
	unpinned *revision.Revision
	// guarded is set in the mode policy.Guarded.
	guarded bool
	// stored is nil if the DaemonSet has no policy.
	stored *v1alpha1.DaemonSetPolicy
	// memory is what the policy remembers, or what was kept of one that is gone.
	memory v1alpha1.Memory
}

// NewRestart works out what a restart would do, and refuses one whose pod would not be replaced.
func NewRestart(d *snapshot.Inputs, node string, now time.Time) (*Restart, error) {
	d = d.InEffect()
	ds, survey := d.DaemonSet, d.Planner(now).Survey()
	i := slices.IndexFunc(survey.Nodes, func(s plan.NodeStatus) bool { return s.Name == node })
	if i < 0 {
		return nil, fmt.Errorf("node %q not found", node)
	}
	status := survey.Nodes[i]
	r := &Restart{DaemonSet: ds, Node: node, Pod: status.Pod(), stored: d.Policy, memory: policy.MemoryOf(d.Policy, ds.UID, survey.History.Kept)}
	r.guarded = survey.Rules.Mode == policy.Guarded
	verdict := r.findNextRevision(status, &survey)
	switch {
	case ds.Terminating:
		return nil, stopf("ds/%s is being deleted, so its pod would not be replaced", ds.Name)
	case r.Pod == nil:
		return nil, stopf("%s has no pod of ds/%s to restart; see why with `rollcall explain ds/%[2]s -n %s --node %[1]s`", node, ds.Name, ds.Namespace)
	case status.Node.Down():
		return nil, stopf("%s is down, so its pod would neither stop nor be replaced; repair the node first", node)
	case verdict.Outcome != placement.Run:
		return nil, stopf("the pod on %s would not be replaced: %s; make the node eligible first", node, verdict)
	}
	r.From = survey.History.Find(r.Pod.Hash())
	return r, nil
}

// findNextRevision finds the revision that the node's next pod will be of, and returns whether it may have one.
func (r *Restart) findNextRevision(node plan.NodeStatus, survey *plan.Survey) placement.Verdict {
	if survey.Rules.Mode.CreatesPods() {
		// The stock controller may be the first to create it, and its pod is of the template unless the webhook changes that.
		if r.To = node.Goal.Revision; r.guarded && r.To != nil && !survey.History.Current.Is(r.To.Hash) {
			r.unpinned = survey.History.Current
		}
		return node.Goal.Verdict
	}
	if r.To = survey.History.Current; survey.Rules.Mode == policy.Companion {
		pod := &cluster.Pod{Meta: cluster.Meta{Labels: r.To.PodLabels(), Owner: r.DaemonSet.UID}, Node: r.Node}
		if stable, _ := policy.Pin(r.stored, r.DaemonSet, survey.History, node.Node, pod); stable != nil {
			r.To, r.unpinned = stable, r.To
		}
	}
	return node.Verdict
}

// ChangesRevision reports whether the new pod will be of another revision than the old.
func (r *Restart) ChangesRevision() bool { return !r.To.Runs(r.Pod) }

// ToFailedRevision reports whether the new pod will be of a revision that a policy has recorded as failed.
func (r *Restart) ToFailedRevision() bool { return policy.HasFailed(&r.memory, r.To) }

// DryRun refuses a restart whose new pod the server would not create, and corrects To if the webhook would not pin the pod.
func (r *Restart) DryRun(ctx context.Context, client *kube.Client, screen Screen) error {
	if may, err := mayDryRun(ctx, client, r.DaemonSet.Namespace, screen); !may {
		return err
	}
	checks := evaluator.Evaluator{Client: client}
	if r.unpinned != nil {
		request := check.Request{Kind: check.Webhook, Revision: r.unpinned, Stable: r.To, Node: r.Node, Replaces: r.From}
		if r.guarded {
			// It would refuse to rehearse a second pod for the node, so all that can be asked is whether it answers.
			request = check.Request{Kind: check.WebhookReached, Revision: r.unpinned}
		}
		switch result := checks.Check(ctx, r.DaemonSet, request); {
		case result.State != check.Pass:
			screen.Log(Warning, "the webhook would not give the new pod the stable revision: "+result.Detail)
			r.To, r.unpinned = r.unpinned, nil
		case !r.guarded:
			return nil
		}
	}
	switch result := checks.Check(ctx, r.DaemonSet, check.Request{Kind: check.DryRun, Revision: r.To, Node: r.Node, Replaces: r.From}); result.State {
	case check.Pass:
		return nil
	case check.Fail:
		return stopf("the pod on %s stays, because its replacement could not be created: %s", r.Node, result.Detail)
	default:
		return fmt.Errorf("the pod on %s stays, because the dry run of its replacement got no answer: %s", r.Node, result.Detail)
	}
}

// Run deletes the pod, and returns its replacement once that is available. A timeout of 0 is none. The error is a *Stop
// if the replacement restarts more than maxRestarts times or is not available in time.
func (r *Restart) Run(ctx context.Context, client *kube.Client, clock clock.Clock, screen Screen, timeout time.Duration, maxRestarts int32) (*cluster.Pod, error) {
	m := newMirror(client, clock, r.DaemonSet, plan.Options{}, r.Node)
	defer m.close()
	if _, err := m.begin(ctx, r.DaemonSet, screen); err != nil {
		return nil, err
	}
	if err := r.deletePod(ctx, client, screen, clock.Now()); err != nil {
		return nil, err
	}
	if timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, stopf("timed out after %s with the cluster out of reach", timeout))
		defer cancel()
	}
	for logged := ""; ; m.await(clock.Now().Add(tick)) {
		if err := m.reconnect(ctx, screen); err != nil {
			return nil, err
		}
		if m.ds == nil || m.nodes[r.Node] == nil {
			return nil, stopf("ds/%s or its node %s was deleted before the new pod was available", r.DaemonSet.Name, r.Node)
		}
		now := clock.Now()
		status, pod := m.survey().Nodes[0], m.newest(r.Node)
		state, replaced := describePod(pod, now), pod != nil && pod.UID != r.Pod.UID
		if !replaced && pod != nil {
			state = "pod " + pod.Name + " is still terminating"
		}
		switch {
		case replaced && gate.RestartedTooOften(pod, maxRestarts):
			return nil, stopf("on %s, the new pod restarted %d times: %s", r.Node, pod.MostRestarts(), state)
		case replaced && status.Healthy(pod):
			if !r.To.Runs(pod) {
				warning := fmt.Sprintf("pod %s is of revision %s, not %s", pod.Name, pod.Hash(), r.To.Hash)
				if r.unpinned != nil {
					warning += "; check that rollcall's webhook is running"
				}
				screen.Log(Warning, warning)
			}
			return pod, nil
		case isStop(context.Cause(ctx)):
			if status.Node.Down() {
				state = "the node is down"
			}
			return nil, stopf("on %s, no new pod was available within %s: %s", r.Node, timeout, state)
		case state != logged && (replaced || pod == nil):
			screen.Log(Note, r.Node+": "+state)
			logged = state
		}
	}
}

func (r *Restart) deletePod(ctx context.Context, client *kube.Client, screen Screen, now time.Time) error {
	if r.Pod.Terminating {
		screen.Log(Note, r.Node+": pod "+r.Pod.Name+" is terminating already")
		return nil
	}
	annotateCause(ctx, client, r.Pod, ledger.CauseRestart, now)
	timed, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := client.Do(timed, r.DaemonSet, work.Action{Op: work.Delete, Pod: r.Pod}); err != nil {
		clearCause(ctx, client, r.Pod)
		return fmt.Errorf("delete pod %s: %w", r.Pod.Name, err)
	}
	screen.Log(Note, r.Node+": deleted pod "+r.Pod.Name)
	return nil
}
