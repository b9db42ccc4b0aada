package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

const (
	paced   = "spec: {rollout: {waves: [{name: manual, count: 1, approval: Manual}, {name: auto, count: 1}, {name: each, approval: EachNode}]}}\n"
	rolling = "phase: Progressing, stableRevision: old, targetRevision: new, "
	back    = "phase: RolledBack, stableRevision: old, targetRevision: new, "
	failed  = "failedRevisions: [{revision: older, reason: Aborted}, {revision: new, reason: TooManyRestarts}]"
)

func withStatus(t *testing.T, status string) *v1alpha1.DaemonSetPolicy {
	t.Helper()
	return parse(t, paced+"status: {"+status+"}")
}

func at(wave string) string { return rolling + "progress: {wave: {name: " + wave + "}}" }

// rulesOf returns the rules for a DaemonSet on OnDelete.
func rulesOf(p *v1alpha1.DaemonSetPolicy) *policy.Effective {
	return policy.ResolveStored(&cluster.DaemonSet{Strategy: cluster.Strategy{OnDelete: true}}, p)
}

func TestCommandsChangeTheMemory(t *testing.T) {
	const empty = ", conditions: [{type: Ready, reason: EmptyWave}]"
	now := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	aborted := strings.Replace(failed, "TooManyRestarts", "TooManyRestarts, aborted: true", 1)
	for _, c := range []struct {
		command             policy.Command
		before, after, says string
	}{
		{policy.Pause, rolling, rolling + "paused: true", "paused"},
		{policy.Pause, "paused: true", "paused: true", "already paused"},
		{policy.Resume, rolling + "paused: true", rolling, "resumed"},
		{policy.Promote, at("manual"), at("manual, approved: true"), "wave manual of revision new approved"},
		{policy.Promote, at("each"), at("each, approved: true"), "next step of wave each"},
		{policy.Promote, at("auto") + empty, at("auto, approved: true"), "empty wave auto skipped"},
		{policy.PromoteFull, rolling + "paused: true, progress: {}", rolling + "paused: true, progress: {promoted: true}", "stays paused"},
		{policy.PromoteRemovals, "removals: {held: 9, approved: 1}", "removals: {approved: 10}", "removals approved: 9"},
		{policy.Abort, at("auto"), at("auto") + ", failedRevisions: [{revision: new, reason: Aborted, aborted: true, " +
			"time: '2026-01-05T00:00:00.000000Z', message: a user aborted it}]", "returning to old"},
		{policy.Abort, rolling + failed, rolling + aborted, "returning to old"},
		{policy.Abort, rolling + "mode: Companion, " + aborted, rolling + "mode: Companion, " + aborted, "only halts"},
		{policy.Abort, rolling + "mode: Companion, webhook: true, " + aborted, rolling + "mode: Companion, webhook: true, " + aborted, "returning to old"},
		{policy.Abort, back + failed, back + aborted, "already rolled back to old"},
		{policy.Retry, at("auto") + ", " + failed, rolling + "failedRevisions: [{revision: older, reason: Aborted}]", "from the first wave"},
	} {
		p := withStatus(t, c.before)
		done, err := c.command(p, rulesOf(p), now)
		if err != nil || !strings.Contains(done, c.says) {
			t.Errorf("on {%s}: got %q, %v; want %q", c.before, done, err, c.says)
		}
		if diff := cmp.Diff(withStatus(t, c.after).Status.Memory, p.Status.Memory); diff != "" {
			t.Errorf("%q on {%s} (-want +got):\n%s", c.says, c.before, diff)
		}
	}
}

func TestCommandsThatDoNotApplyChangeNothing(t *testing.T) {
	for _, c := range []struct {
		command policy.Command
		policy  *v1alpha1.DaemonSetPolicy
		says    string
	}{
		{policy.Pause, parse(t, "spec: {}"), "no spec.rollout"},
		{policy.Promote, parse(t, "spec: {}"), "no spec.rollout"},
		{policy.Promote, parse(t, "{spec: {}, status: {removals: {held: 2}}}"), "ds/agent --removals"},
		{policy.Promote, withStatus(t, ""), "no controller"},
		{policy.Promote, withStatus(t, "phase: Stable"), "no rollout is in progress"},
		{policy.Promote, withStatus(t, "phase: Waiting, removals: {held: 2}"), "ds/agent --removals"},
		{policy.Promote, withStatus(t, rolling+"progress: {}"), "no wave has started"},
		{policy.Promote, withStatus(t, at("renamed")), "no wave has started"},
		{policy.Promote, withStatus(t, at("auto")), "needs no approval"},
		{policy.PromoteFull, withStatus(t, at("auto")+", "+failed), "rollcall retry"},
		{policy.PromoteRemovals, withStatus(t, rolling), "no removals are held"},
		{policy.Abort, withStatus(t, "phase: Stable"), "no rollout is in progress"},
		{policy.Retry, withStatus(t, at("auto")), "nothing to retry"},
	} {
		before := c.policy.DeepCopy()
		if _, err := c.command(c.policy, rulesOf(c.policy), time.Time{}); !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
		if diff := cmp.Diff(before, c.policy); diff != "" {
			t.Errorf("%q changed the policy:\n%s", c.says, diff)
		}
	}
}

func TestNoCommandClaimsToSteerWhatStockRollsOut(t *testing.T) {
	p := withStatus(t, "mode: Companion, webhook: true, phase: Waiting")
	for _, command := range []policy.Command{policy.Pause, policy.Promote, policy.PromoteFull, policy.Abort} {
		if done, err := command(p, policy.ResolveStored(&cluster.DaemonSet{}, p), time.Time{}); !errors.Is(err, policy.ErrUnguarded) {
			t.Errorf("got %q, %v", done, err)
		}
	}
}

func TestRetryLeavesNoSignOfTheFailure(t *testing.T) {
	p := withStatus(t, "observedGeneration: 1, phase: Halted, targetRevision: new, "+failed+
		`, conditions: [{type: Ready, status: "False"}, {type: Reconciling, status: "False"}, {type: Stalled, status: "True"}, {type: Limited, status: "True"}]`)
	if _, err := policy.Retry(p, rulesOf(p), time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	got := string(p.Status.Phase)
	for _, c := range p.Status.Conditions {
		got += fmt.Sprintf(" %s=%s", c.Type, c.Status)
	}
	if want := "Progressing Ready=False Reconciling=True Stalled=False Limited=True"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if policy.Lag(p, &metav1.ObjectMeta{}) == nil {
		t.Error("the next command would not wait for the controller to start the retry")
	}
}

func TestLag(t *testing.T) {
	for status, want := range map[string]string{
		``: "no controller",
		`observedGeneration: 1, observedDaemonSetGeneration: 5, daemonSetUID: a`: "change to the policy",
		`observedGeneration: 2, observedDaemonSetGeneration: 4, daemonSetUID: a`: "change to the DaemonSet",
		`observedGeneration: 2, observedDaemonSetGeneration: 9, daemonSetUID: b`: "change to the DaemonSet",
		`observedGeneration: 2, observedDaemonSetGeneration: 5, daemonSetUID: a`: "<nil>",
	} {
		p := withStatus(t, status)
		p.Generation = 2
		if got := fmt.Sprint(policy.Lag(p, &metav1.ObjectMeta{UID: "a", Generation: 5})); !strings.Contains(got, want) {
			t.Errorf("{%s}: got %s, want %s", status, got, want)
		}
	}
}

func TestSubjectsTellWhatMustNotChange(t *testing.T) {
	newer := func(status string) string { return strings.Replace(status, "new", "newer", 1) }
	for _, c := range []struct {
		subject     policy.Subject
		first, then string
		same        bool
	}{
		{policy.TheDaemonSet, rolling, newer(rolling), true},
		{policy.TheRevision, at("manual"), at("auto"), true},
		{policy.TheRevision, rolling, newer(rolling), false},
		{policy.TheWave, at("manual"), at("manual") + ", nodes: {updated: 1}", true},
		{policy.TheWave, at("manual"), at("auto"), false},
		{policy.TheWave, at("manual"), newer(at("manual")), false},
		{policy.TheWave, at("each"), at("each") + ", nodes: {updated: 1}", false},
		{policy.TheWave, at("each"), at("each") + ", slots: [{node: a}]", false},
		{policy.TheRemovals, "removals: {held: 2}", "removals: {held: 90}", false},
	} {
		before, after := withStatus(t, c.first), withStatus(t, c.then)
		first, then := c.subject(before, rulesOf(before)), c.subject(after, rulesOf(after))
		if (first == then) != c.same {
			t.Errorf("{%s} is about %q and {%s} about %q; want same: %t", c.first, first, c.then, then, c.same)
		}
	}
}

func TestOnlyTheLatestFailuresAreKept(t *testing.T) {
	var memory v1alpha1.Memory
	for i := range 11 {
		policy.Fail(&memory, v1alpha1.Failure{Revision: fmt.Sprint(i)})
	}
	if policy.FailureOf(&memory, "0") != nil || policy.FailureOf(&memory, "1") == nil || policy.FailureOf(&memory, "10") == nil {
		t.Errorf("kept %v, want 1 to 10", memory.FailedRevisions)
	}
}
