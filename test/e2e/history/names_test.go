package history_test

import (
	"encoding/json"
	"strings"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/test/harness"
)

const inBobsName = `[{"id": "by-hand", "time": "2026-03-06T12:00:00Z", "action": "promote", "rollout": 1, "user": "bob", "verified": true, "reason": "by hand"}]`

func (r *rig) refused(what string, result harness.Result) {
	r.t.Helper()
	if result.ExitCode == 0 || !strings.Contains(result.Stderr, "rollcall-history-") {
		r.t.Errorf("%s was not refused: %s%s", what, result.Stdout, result.Stderr)
	}
}

func TestNobodyRecordsAnothersName(t *testing.T) {
	prepare(t)
	enforceNames(t, harness.Replace)
	controller := lead(t)
	r := newRig(t, 2, false)
	r.release("agent:v2", v1alpha1.ReasonAwaitingApproval)
	r.awaitFirstArchive()

	controller.Kill()
	r.steer("bob", "pause", "a freeze")
	r.steer("alice", "resume", "<!channel> \x1b[2J")
	want := []string{"agent:v2 InProgress [canary=false]", "  pause by bob: a freeze", "  resume by alice: <!channel> \x1b[2J"}
	harness.Equal(t, "the history with no controller", brief(r.history()), want)
	if shown := sandbox.Rollcall(t, "history", "-n", r.Namespace, agent).Stdout; strings.Contains(shown, "\x1b") || !strings.Contains(shown, "<!channel>") {
		t.Errorf("the reason is shown as %q", shown)
	}
	stored, err := json.Marshal(r.GetPolicy(agent).Status.History.Actions)
	harness.Must(t, err)
	r.refused("a new action in another's name", r.setActions("alice", inBobsName))
	r.refused("a change to another's reason", r.setActions("alice", strings.Replace(string(stored), "a freeze", "a thaw", 1)))
	r.refused("an archive made by hand", r.createArchive())
	// What a GitOps tool exported, it may apply again.
	exported := r.Kubectl("get", "daemonsetpolicies,controllerrevisions", "-o", "yaml")
	harness.Output(t, harness.WithStdin(sandbox.KubectlCommand(t, "apply", "--server-side", "--force-conflicts", "-f", "-"), exported))

	controller = lead(t)
	r.awaitArchived()
	harness.Equal(t, "the archived history", brief(r.history()), want)
	r.refused("a copy of another's old action", r.setActions("alice", string(stored)))

	// rollcall would write this time otherwise, and so seem to change bob's action. That must not keep anyone from aborting.
	controller.Kill()
	harness.Equal(t, "the exit code of an action in one's own name", r.setActions("bob", strings.Replace(inBobsName, "12:00:00Z", "14:00:00+02:00", 1)).ExitCode, 0)
	r.steer("alice", "abort", strings.Repeat("é", 5000))
	lead(t)
	r.await(v1alpha1.ReasonAborted)
	aborted := r.history().Items[0]
	if last := aborted.Actions[len(aborted.Actions)-1]; aborted.Outcome != v1alpha1.OutcomeRolledBack || last.Action != v1alpha1.ActionAbort ||
		last.Who() != "alice" || len(last.Reason) > history.MaxReasonBytes {
		t.Errorf("after the abort, the history has %+v", aborted)
	}
}

func TestNamesAreUnverifiedWithoutTheChart(t *testing.T) {
	prepare(t)
	stopEnforcingNames(t)
	controller := lead(t)
	r := newRig(t, 2, false)
	r.release("agent:v2", v1alpha1.ReasonAwaitingApproval)
	controller.Kill()
	if result := r.setActions("alice", inBobsName); result.ExitCode != 0 {
		t.Fatalf("%s is not installed, yet: %s", kube.NamesPolicy, result.Stderr)
	}
	r.steer("alice", "pause", "a freeze")
	want := []string{"agent:v2 InProgress [canary=false]", "  promote by bob (unverified): by hand", "  pause by alice (unverified): a freeze"}
	harness.Equal(t, "the history with no controller", brief(r.history()), want)
	lead(t)
	r.awaitArchived()
	r.Kubectl("patch", "daemonsetpolicy", agent, "--subresource=status", "--type=merge", `--patch={"status": {"paused": false}}`)
	r.awaitHistory(append(want, "  resume by an unknown user: ")...)
	harness.Must(t, harness.Contains(sandbox.Rollcall(t, "history", "-n", r.Namespace).Stdout, "alice (unverified)"))
}
