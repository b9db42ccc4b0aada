package plan_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/work"
)

var (
	histories = flag.Int("histories", 100, "how many random histories of each kind to play")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first random history")
)

func TestRandomHistoriesWithoutPolicy(t *testing.T) { playHistories(t, dice{}) }

func TestRandomHistoriesWithPolicy(t *testing.T) { playHistories(t, dice{paced: true}) }

func TestRandomHistoriesBesideStock(t *testing.T) {
	playHistories(t, dice{paced: true, companion: true})
}

func TestRandomHistoriesGuarded(t *testing.T) { playHistories(t, dice{paced: true, guarded: true}) }

func TestRandomHistoriesFromATerminal(t *testing.T) {
	playHistories(t, dice{paced: true, companion: true, terminal: true})
}

func playHistories(t *testing.T, d dice) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		d.Rand = rand.New(rand.NewPCG(uint64(seed), 0))
		commands := d.history()
		if err := play(newAuditor(), commands); err != nil {
			t.Logf("seed %d, before it is shrunk: %v", seed, err)
		} else {
			continue
		}
		commands = shrink(commands)
		s := newScribe()
		err := play(s.auditor, commands)
		s.lines = s.lines[:min(len(s.lines), 50)]
		t.Fatalf("seed %d: %s\n\ncommands:\n%s\n\n%s", seed, s.readable([]string{fmt.Sprint(err)}), strings.Join(commands, "\n"), s.take())
	}
}

// shrink drops every command that a failing history fails without.
func shrink(commands []string) []string {
	for i := range slices.Backward(commands) {
		if shorter := slices.Delete(slices.Clone(commands), i, i+1); play(newAuditor(), shorter) != nil {
			commands = shorter
		}
	}
	return commands
}

// play runs a history under audit. Then, with the faults gone, the rollout must end or say what it waits for; and with
// a good template and a willing operator, it must cover the fleet.
func play(a *auditor, commands []string) error {
	do := func(lines ...string) error {
		for _, line := range lines {
			if err := a.do(line); err != nil {
				return err
			}
		}
		return nil
	}
	calm := []string{"writes land", "webhook up", "registry up", "lag 0s", "node all behave= up", "answer admission pass", "answer metrics pass", "answer dependencies pass"}
	if err := do(slices.Concat(commands, calm, []string{"wait 40m"})...); err != nil {
		return err
	}
	a.checkNoHelpers()
	if a.checkStatus(); a.Policy != nil {
		a.checkAtRest()
	}
	strategy := "max-unavailable=2"
	if a.onlyDeletes() && a.rules.Rollout != nil {
		strategy = "on-delete"
	}
	if err := do("node all up drain", "apply image=final pool= tolerate=all "+strategy, "resume", "wait 1m"); err != nil {
		return err
	}
	for range 60 {
		if err := do("node all up", "promote", "promote-removals", "wait 2m"); err != nil {
			return err
		}
		if a.Policy == nil || a.Policy.Status.Phase == v1alpha1.PhaseStable {
			break
		}
		switch policy.ReasonOf(&a.Policy.Status) {
		case v1alpha1.ReasonTooManyDown:
			a.raiseMaxDown()
		case v1alpha1.ReasonNodeWentDown:
			_ = do("retry")
		default:
		}
	}
	if err := do("wait 1m", "node all up", "wait 10m"); err != nil {
		return err
	}
	a.checkStatus()
	a.checkCovered()
	a.checkNoHelpers()
	return a.violation
}

// raiseMaxDown does as the status advises.
func (a *auditor) raiseMaxDown() {
	raised := a.Policy.DeepCopy()
	raised.Generation++
	raised.Spec.Rollout.MaxDown = new(intstr.FromString("100%"))
	a.SetPolicy(raised)
}

func (a *auditor) checkAtRest() {
	status := &a.Policy.Status
	reason := policy.ReasonOf(status)
	if a.rules.Rollout != nil && status.Phase == v1alpha1.PhaseProgressing && reason != v1alpha1.ReasonInstalling {
		a.failf("the rollout neither ends nor waits: %s", status.Reason)
	}
	if status.Phase != v1alpha1.PhaseRolledBack {
		return
	}
	for _, node := range a.Survey().Nodes {
		if node.Updated && !node.Pod().Terminating && (node.Wait == nil || node.Wait.Code == work.WaitForSlot) {
			a.failf("rolled back, but %s runs the target for no reason", node.Name)
		}
	}
}

func (a *auditor) checkCovered() {
	if a.Policy != nil && a.Policy.Status.Phase != v1alpha1.PhaseStable {
		a.failf("the last rollout is %s: %s", a.Policy.Status.Phase, a.Policy.Status.Reason)
	}
	for name, node := range a.Nodes {
		pods := a.podsOn(name)
		switch outcome := a.verdict(a.DaemonSet.Template, name); {
		case outcome == placement.Hold || (node.Leaving && a.rules.Rollout != nil):
		case outcome == placement.Remove && len(pods) == 0:
		case len(pods) != 1 || a.image(pods[0].Hash()) != "final" || !a.available(pods[0]) || pods[0].Owner != a.DaemonSet.UID:
			a.failf("%s did not end up with one available pod of the last template", name)
		}
	}
}

// dice make up histories.
type dice struct {
	*rand.Rand

	paced, companion, terminal, guarded bool
}

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) node() string { return fmt.Sprint("n", d.IntN(9)) }

func (d dice) join(node string) string {
	return fmt.Sprintf("join %s zone=%s pool=%s", node, d.pick("a", "b", "c", ""), d.pick("main", "main", "staging"))
}

func (d dice) strategy() string {
	if d.companion {
		return "apply on-delete" + d.pick("", " min-ready=5s", " history=0", " tolerate=all")
	}
	return "apply " + d.pick("max-unavailable=1", "max-unavailable=2", "max-unavailable=30%", "max-surge=1", "max-surge=30%", "on-delete") +
		d.pick("", "", " min-ready=5s", " min-ready=0s", " history=0", " tolerate=all")
}

func (d dice) history() []string {
	var commands []string
	switch {
	case d.terminal:
		commands = append(commands, "mode terminal")
	case d.guarded:
		commands = append(commands, "mode guarded")
	case d.companion:
		commands = append(commands, "mode "+d.pick("companion", "companion", "companion", "companion-without-webhook"))
	}
	for i := range 3 + d.IntN(5) {
		commands = append(commands, d.join(fmt.Sprint("n", i)))
	}
	commands = append(commands, d.strategy())
	if d.paced {
		commands = append(commands, d.policy())
	}
	if commands = append(commands, d.pick("wait 30s", "wait 30s", "wait 30s", "wait 0s")); d.guarded {
		commands = append(commands, "wait 1s")
	}
	for range 10 + d.IntN(30) {
		commands = append(commands, d.event())
		if d.IntN(4) > 0 {
			commands = append(commands, "wait "+d.pick("0s", "1s", "2s", "3s", "7s", "20s", "1m", "3m"))
		}
	}
	if d.paced && d.IntN(2) == 0 {
		return slices.Insert(commands, 0, "new")
	}
	return commands
}

func (d dice) event() string {
	switch n := d.IntN(100); {
	case n < 18:
		return "apply image=" + d.pick("v1", "v2", "v3", "v4", "crash", "unready", "late", "fatal", "huge", "evict", "flap", "stuck", "missing", "slow")
	case n < 22:
		return "apply " + d.pick("pool=main", "pool=staging", "pool=typo", "pool=", "pool=", "tolerate=all", "tolerate=")
	case n < 25:
		return d.strategy()
	case n < 33:
		return d.join(d.node())
	case n < 38:
		return "leave " + d.node()
	case n < 55:
		return "node " + d.node() + " " + d.pick("down", "up", "up", "cordon", "drain", "drain", "uncordon", "scale-down", "taint=NoSchedule",
			"taint=NoExecute", "taint=", "pool=main", "pool=staging", "zone=a", "behave=crash", "behave=evict", "behave=refuse", "behave=", "reboot", "shut-down")
	case n < 67:
		return "pod " + d.node() + " " + d.pick("delete", "delete", "orphan", "duplicate", "crash", "unready", "healthy", "evict", "succeed", "pressure", "blip")
	case n < 72:
		return "writes " + d.pick("land", "land", "land", "refuse-creates", "refuse-deletes", "lose-answers", "lose-requests", "refuse-helpers")
	case n < 75:
		return "lag " + d.pick("0s", "0s", "1s", "5s")
	case n < 79 && (d.companion || d.guarded):
		return "webhook " + d.pick("down", "up")
	case n == 81 && d.paced:
		return d.pick("registry down", "registry up", "delete-helpers")
	case n < 82 || !d.paced:
		return "restart"
	case n < 93:
		return d.pick("pause", "resume", "resume", "promote", "promote", "promote", "promote-full", "promote-removals", "abort", "rollback", "retry", "retry")
	case n < 97:
		return d.pick("quota 1", "answer "+d.pick("admission", "metrics", "dependencies")+" "+d.pick("pass", "pass", "fail", "unknown"), "answer admission fail")
	default:
		return d.pick(d.policy(), d.policy(), d.policy(), "policy none", "policy {removal: {limit: 1}}")
	}
}

func (d dice) policy() string {
	var waves []string
	for i := range d.IntN(4) {
		waves = append(waves, fmt.Sprintf("{name: w%d%s%s%s%s}", i,
			d.pick(", count: 1", ", count: 2, spreadBy: zone", ", count: 40%", ", eachValueOf: zone", ", selector: {matchLabels: {pool: staging}}",
				", count: 1, selector: {matchLabels: {pool: staging}}", ""),
			d.pick("", ", soak: 0s", ", soak: 50s"), d.pick("", "", "", ", approval: Manual", ", approval: EachNode"), d.pick("", "", "", ", maxUnavailable: 50%")))
	}
	rarely := func(field string) string { return d.pick(field, "", "", "", "", "") }
	return "policy {rollout: {waves: [" + strings.Join(waves, ", ") + "], onFailure: " + d.pick("Halt", "Rollback", "Rollback") +
		", gates: {progressDeadline: 1m" + rarely(", prometheus: [{name: drops, query: 'drops[20s]', max: '1'}]") + "}" +
		d.pick("", ", maxUnavailable: 1", ", maxUnavailable: 2") + d.pick("", ", maxDown: 50%") + rarely(", minInterval: 10s") + d.pick("", "", ", prePull: All", ", prePull: Never") +
		rarely(", nodePreparation: WaitForDrain") + rarely(", waitFor: [{kind: Deployment, name: boss}]") +
		rarely(", windows: [{cron: '*/4 * * * *', duration: 2m}]") + "}" +
		d.pick("", "", ", removal: {limit: 1, grace: 5s}", ", removal: {limit: 30%}") + rarely(", eligibility: {notReady: Hold, noScheduleTaint: Remove}") + "}"
}
