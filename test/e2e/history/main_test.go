// Package history_test checks that the history is right whatever befalls the controller, and that it names who steered.
package history_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/analysis/rollouts"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

const (
	agent = "agent"
	// approved has a canary that needs an approval, and rolls back at the first restart.
	approved = "{rollout: {onFailure: Rollback, gates: {maxRestarts: 0}, waves: [{name: canary, count: 1, soak: 0s, approval: Manual}]}}"
)

// sandbox has no controller of its own. Top-level tests run one after another, and each starts what it needs.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) { harness.Main(m, &sandbox, harness.Options{}, 8) }

var prepared sync.Once

func prepare(t *testing.T) {
	t.Helper()
	prepared.Do(func() {
		sandbox.InstallCRDs(t)
		sandbox.Kubectl(t, "create", "clusterrole", "steer", "--verb=get,update,patch", "--resource=daemonsets,daemonsetpolicies,daemonsetpolicies/status")
		sandbox.Kubectl(t, "create", "clusterrolebinding", "steer", "--clusterrole=steer", "--user=alice", "--user=bob")
	})
}

var controllerFlags = []string{"--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}

func lead(t *testing.T) *process.Process {
	t.Helper()
	p := sandbox.Controller(t, append([]string{"--mode=replace"}, controllerFlags...)...)
	harness.WaitLog(t, p, "Managing DaemonSets")
	return p
}

// killAtRandom runs one controller after another until the test ends. The lives grow, so that a slow machine gets on too.
func killAtRandom(t *testing.T, args ...string) {
	args = append(slices.Clone(controllerFlags), args...)
	stop, seed := make(chan struct{}), rand.Uint64()
	random, kills := rand.New(rand.NewPCG(seed, 0)), 0
	var running sync.WaitGroup
	running.Go(func() {
		for ; ; kills++ {
			p, err := sandbox.StartController(args...)
			if err != nil {
				t.Error(err)
				return
			}
			var end <-chan time.Time
			for ended := false; !ended; {
				select {
				case <-stop:
					p.Kill()
					return
				case <-end:
					ended = true
				case <-time.After(20 * time.Millisecond):
					if end == nil && strings.Contains(p.Log(), "Managing DaemonSets") {
						end = time.After(time.Duration(random.IntN(1000+300*kills)) * time.Millisecond)
					}
				}
			}
			p.Kill()
		}
	})
	t.Cleanup(func() {
		close(stop)
		running.Wait()
		t.Logf("killed the controller %d times, with seed %d", kills, seed)
	})
}

// enforceNames applies the chart's admission policies for a release's controller, and waits until they are in force.
func enforceNames(t *testing.T, release harness.Release) {
	t.Helper()
	manifest := strings.ReplaceAll(deploy.History, `kube-system:rollcall"`, `kube-system:`+string(release)+`"`)
	harness.Output(t, harness.WithStdin(sandbox.KubectlCommand(t, "apply", "-f", "-"), manifest))
	awaitEnforced(t, true)
}

func stopEnforcingNames(t *testing.T) {
	t.Helper()
	harness.Output(t, harness.WithStdin(sandbox.KubectlCommand(t, "delete", "--ignore-not-found", "-f", "-"), deploy.History))
	awaitEnforced(t, false)
}

func awaitEnforced(t *testing.T, want bool) {
	t.Helper()
	r := &rig{Scope: sandbox.Scope(t, 0), t: t, policy: "trial"}
	r.ApplyPolicy(r.policy, "{}")
	harness.Eventually(t, fmt.Sprint("the enforcement of names to be ", want), func() error {
		name := r.setActions("alice", `[{"id": "trial", "user": "bob"}]`, "--dry-run=server")
		archive := r.createArchive("--dry-run=server")
		if strings.Contains(name.Stderr, kube.NamesPolicy) != want || strings.Contains(archive.Stderr, "rollcall-history-archive") != want {
			return fmt.Errorf("%s%s", name.Stderr, archive.Stderr)
		}
		return nil
	})
}

// rig is one DaemonSet, its nodes, and the name of the policy that it has.
type rig struct {
	*harness.Scope

	t      *testing.T
	policy string
}

// newRig covers some nodes with v1, and then gives the DaemonSet a policy of its own or a cluster policy.
func newRig(t *testing.T, nodes int, inherited bool) *rig {
	t.Helper()
	r := &rig{Scope: sandbox.Scope(t, nodes), t: t, policy: agent}
	r.CreateDaemonSet(agent, "agent:v1")
	r.WaitRolledOut(agent, nodes)
	if inherited {
		r.policy = policy.InheritedName(agent)
		sandbox.ApplyClusterPolicy(t, r.Namespace, "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "+r.Namespace+"}}, policy: "+approved+"}")
	} else {
		r.ApplyPolicy(agent, approved)
	}
	r.await(v1alpha1.ReasonUpToDate)
	return r
}

// await returns the first status that is current, and has the reason.
func (r *rig) await(reason v1alpha1.Reason) (status *v1alpha1.DaemonSetPolicyStatus) {
	r.t.Helper()
	harness.EventuallyWithin(r.t, 3*harness.Timeout, "the policy to say "+string(reason), func() error {
		p, err := r.FindPolicy(r.policy)
		if err != nil {
			return err
		}
		if status = &p.Status; policy.Lag(p, r.GetDaemonSet(agent)) != nil || policy.ReasonOf(status) != reason {
			return fmt.Errorf("%s: %s", status.Phase, status.Reason)
		}
		return nil
	})
	return status
}

func (r *rig) release(image string, reason v1alpha1.Reason) *v1alpha1.DaemonSetPolicyStatus {
	r.t.Helper()
	r.SetImage(agent, image)
	return r.await(reason)
}

// awaitFirstArchive waits for the controller to archive the history, which follows the status. Until then no name counts as verified.
func (r *rig) awaitFirstArchive() {
	r.t.Helper()
	harness.Eventually(r.t, "the archive", func() error {
		return harness.Contains(r.Kubectl("get", "controllerrevisions", "-o", "name"), "-history-")
	})
}

// steer runs a command as a user who has only the rights to steer.
func (r *rig) steer(user, verb, reason string) {
	r.t.Helper()
	harness.Output(r.t, sandbox.RollcallCommand(r.t, verb, "ds/"+agent, "--namespace="+r.Namespace, "--as="+user, "--reason="+reason, "--timeout=2m"))
}

// setActions writes a status's actions by hand.
func (r *rig) setActions(user, actions string, flags ...string) harness.Result {
	r.t.Helper()
	return harness.Run(r.t, sandbox.KubectlCommand(r.t, append([]string{"patch", "daemonsetpolicy", r.policy, "--namespace=" + r.Namespace, "--as=" + user,
		"--subresource=status", "--type=merge", `--patch={"status": {"history": {"actions": ` + actions + `}}}`}, flags...)...))
}

// createArchive writes a ControllerRevision with the history's label by hand, as an administrator.
func (r *rig) createArchive(flags ...string) harness.Result {
	r.t.Helper()
	return harness.Run(r.t, harness.WithStdin(sandbox.KubectlCommand(r.t, append([]string{"create", "--namespace=" + r.Namespace, "-f", "-"}, flags...)...),
		`{"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": "by-hand", "labels": {"rollcall.dev/history": "x"}}, "revision": 99, "data": {}}`))
}

func (r *rig) history(flags ...string) harness.PastRollouts {
	r.t.Helper()
	return sandbox.PastRollouts(r.t, append([]string{"ds/" + agent, "--namespace=" + r.Namespace}, flags...)...)
}

// brief words each rollout in a line, and each of its actions in another.
func brief(past harness.PastRollouts) (lines []string) {
	actions := func(taken []rollouts.Action) {
		for _, a := range taken {
			lines = append(lines, fmt.Sprintf("  %s by %s: %s", a.Action, a.Who(), a.Reason))
		}
	}
	for _, ds := range past.DaemonSets {
		actions(ds.Actions)
	}
	for _, item := range past.Items {
		var waves []string
		for _, wave := range item.Waves {
			waves = append(waves, fmt.Sprint(wave.Name, "=", wave.Passed))
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %v %s", strings.Join(item.Images, ","), item.Outcome, waves, item.Code)))
		actions(item.Actions)
	}
	return lines
}

func (r *rig) awaitHistory(want ...string) {
	r.t.Helper()
	harness.Eventually(r.t, "the history to be\n"+strings.Join(want, "\n"), func() error {
		if got := brief(r.history()); !slices.Equal(got, want) {
			return fmt.Errorf("\n%s", strings.Join(got, "\n"))
		}
		return nil
	})
}

// awaitArchived waits until the status holds nothing but the latest rollout.
func (r *rig) awaitArchived() {
	r.t.Helper()
	harness.Eventually(r.t, "the history to be archived", func() error {
		if recent := r.GetPolicy(r.policy).Status.History; len(recent.Rollouts) > 1 || len(recent.Actions) > 0 {
			return fmt.Errorf("the status has %+v", recent)
		}
		return nil
	})
}
