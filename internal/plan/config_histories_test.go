package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// TestRandomHistoriesWithConfigMaps has ConfigMaps change, go and be refused amid the other events. Beside the usual audit, no pod
// may be given a copy that does not exist, and none may lose one.
func TestRandomHistoriesWithConfigMaps(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/4; seed++ {
		d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), paced: true, guarded: seed%2 == 0}
		commands := d.withConfigMaps(d.history())
		if playWithConfigMaps(newAuditor(), commands) == nil {
			continue
		}
		for i := range slices.Backward(commands) {
			if shorter := slices.Delete(slices.Clone(commands), i, i+1); playWithConfigMaps(newAuditor(), shorter) != nil {
				commands = shorter
			}
		}
		s := newScribe()
		err := playWithConfigMaps(s.auditor, commands)
		s.lines = s.lines[:min(len(s.lines), 50)]
		t.Fatalf("seed %d: %s\n\ncommands:\n%s\n\n%s", seed, s.readable([]string{fmt.Sprint(err)}), strings.Join(commands, "\n"), s.take())
	}
}

// TestRandomHistoriesOfConfigMapsLeaveTheFleetRunning checks the promise: whatever a ConfigMap has held, before the policy or since,
// a rollback from a release whose content works costs at most one healthy node its daemon.
func TestRandomHistoriesOfConfigMapsLeaveTheFleetRunning(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/2; seed++ {
		commands, sick := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}.rollbackAfterEdits()
		expectInTheEnd(t, seed, commands, "have no working daemon", 1, func(s *scribe, node string) bool { return sick.Has(node) || s.hasWorkingPod(node) })
	}
}

// TestRandomHistoriesOfFailingContentKeepToTheBudget checks it where stable's content does not start, and the later fails too, however late.
func TestRandomHistoriesOfFailingContentKeepToTheBudget(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/4; seed++ {
		d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 4))}
		budget := 1 + d.IntN(6)
		expectInTheEnd(t, seed, []string{
			"mode " + d.pick("guarded", "replace"), "configmap a good", fmt.Sprint("apply config-file=a max-unavailable=", budget),
			"join n1 n2 n3 n4 n5 n6 n7 n8", "wait 10s", "configmap a " + d.pick("bad", "sick"), "policy {rollout: {}}", "wait 20m",
			"configmap a next", "apply image=v2", "wait 4m", "configmap a " + d.pick("bad", "sick", "slow"), "wait 1s", "rollback",
			fmt.Sprintf("wait %ds", 1+d.IntN(1200)), d.pick("restart", "wait 1s"), fmt.Sprintf("wait %dm", 30+d.IntN(90)),
		}, "have no working daemon", budget, (*scribe).hasWorkingPod)
	}
}

// TestRandomHistoriesOfOutagesEndOnStablesContent checks the promise from the other side: an outage around a rollback does not leave
// any node with the content that was rolled back.
func TestRandomHistoriesOfOutagesEndOnStablesContent(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/2; seed++ {
		commands := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 3))}.rollbackInOutage()
		expectInTheEnd(t, seed, commands, "do not work with stable's content", 0, func(s *scribe, node string) bool {
			return slices.ContainsFunc(s.podsOn(node), func(pod *cluster.Pod) bool { return pod.Ready && s.wordRead[pod.UID] == "good(copy)" })
		})
	}
}

// TestRandomHistoriesOfOutagesEndOnContentThatWorks checks that outages do not leave a fleet of any size on stable's content if
// that does not start, and the later does.
func TestRandomHistoriesOfOutagesEndOnContentThatWorks(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/4; seed++ {
		d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 5))}
		join := joinFleetOfAnySize(d)
		commands := []string{
			"mode " + d.pick("guarded", "replace"), "configmap a good", "apply config-file=a max-unavailable=" + d.pick("60%", "100%"), join,
			"wait 10s", "configmap a " + d.pick("bad", "sick"), "policy {rollout: {}}", "wait 20m", "configmap a next", "apply image=v2", "wait 8m", "rollback",
		}
		for range 1 + d.IntN(2) {
			commands = append(commands, fmt.Sprintf("wait %ds", 1+d.IntN(900)), "node all behave=crash", "wait "+d.pick("10s", "2m", "20m"), "node all behave=")
		}
		expectInTheEnd(t, seed, append(commands, "wait 2h"), "have no working daemon", 0, (*scribe).hasWorkingPod)
	}
}

// TestRandomHistoriesOfLongOutagesEndSoonOnContentThatWorks checks that an outage of any length, while an edit is on trial that may
// have broken or mended a ConfigMap, costs the fleet only minutes more.
func TestRandomHistoriesOfLongOutagesEndSoonOnContentThatWorks(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/4; seed++ {
		d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 6))}
		commands := append(outageDuringTrial(d, joinFleetOfAnySize(d)), "node all behave=")
		// A pod that has just crashed in a loop counts as working once it has run for five minutes.
		expectInTheEnd(t, seed, append(commands, "wait 5m30s"), "have no working daemon", 0, (*scribe).hasWorkingPod)
	}
}

// TestRandomHistoriesOfOutagesEndOnContentThatWorksWhicheverNodesLeave checks that no node depends on another for its recovery.
func TestRandomHistoriesOfOutagesEndOnContentThatWorksWhicheverNodesLeave(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/4; seed++ {
		d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 7))}
		join := joinFleetOfAnySize(d)
		commands, nodes := outageDuringTrial(d, join), strings.Fields(join)[1:]
		slices.Sort(nodes)
		if d.IntN(2) == 0 {
			slices.Reverse(nodes)
		}
		leave := "leave " + strings.Join(nodes[:1+d.IntN(len(nodes)-1)], " ")
		commands = append(commands, leave, fmt.Sprintf("wait %ds", 1+d.IntN(300)), "node all behave=", "wait 31m")
		expectInTheEnd(t, seed, commands, "have no working daemon", 0, (*scribe).hasWorkingPod)
	}
}

// outageDuringTrial returns a history that ends in an outage. Either a ConfigMap's last content works, or the one before it.
func outageDuringTrial(d dice, join string) []string {
	contents := [][]string{{"bad", "mended"}, {"good", "bad"}}[d.IntN(2)]
	return []string{
		"mode " + d.pick("guarded", "replace"), "configmap a good", "apply config=a max-unavailable=1", join, "wait 10s",
		"configmap a " + contents[0], "policy {rollout: {}}", "wait 20m", "configmap a " + contents[1], "wait 11m",
		"configmap a none", "apply image=crash", "wait 1m", "abort", "wait 1m",
		"node all behave=crash", fmt.Sprintf("wait %ds", 1+d.IntN(4000)),
	}
}

// joinFleetOfAnySize returns the command that adds a few nodes, or more than a record names.
func joinFleetOfAnySize(d dice) string {
	join := "join"
	for i := range []int{2, 3, 6, 9, 60}[d.IntN(5)] {
		join += fmt.Sprint(" n", i)
	}
	return join
}

// expectInTheEnd plays a history, and fails if more than most nodes are then not fine.
func expectInTheEnd(t *testing.T, seed int, commands []string, complaint string, most int, isFine func(s *scribe, node string) bool) {
	t.Helper()
	s := newScribe()
	for _, line := range commands {
		if err := s.do(line); err != nil {
			t.Fatalf("seed %d: %s: %v\n\n%s", seed, line, err, strings.Join(commands, "\n"))
		}
	}
	others := slices.DeleteFunc(s.nodeNames(), func(node string) bool { return isFine(s, node) })
	if s.lines = nil; len(others) > most {
		t.Fatalf("seed %d: %v %s\n\n%s\n\n%s", seed, others, complaint, strings.Join(commands, "\n"), s.take())
	}
}

// rollbackInOutage returns a history in which no pod has been made with stable's content before the rollback.
func (d dice) rollbackInOutage() []string {
	nodes := []string{"n1", "n2", "n3", "n4", "n5", "n6", "n7", "n8"}[:2+d.IntN(7)]
	outage := []string{"node all behave=" + d.pick("crash", "unready"), "rollback"}
	if d.IntN(2) == 0 {
		outage = []string{"rollback", fmt.Sprintf("wait %ds", 1+d.IntN(300)), outage[0]}
	}
	return slices.Concat([]string{
		"mode " + d.pick("guarded", "replace"), "configmap a good", "apply config-file=a max-unavailable=" + d.pick("1", "2", "100%"),
		"join " + strings.Join(nodes, " "), "wait 10s", "policy {rollout: {}}", "wait 20m", "configmap a next", "apply image=v2", "wait 4m",
	}, outage, []string{fmt.Sprintf("wait %ds", 1+d.IntN(2400)), "node all behave=", "wait " + d.pick("1s", "3m"), d.pick("restart", "wait 1s"), "wait 1h"})
}

// rollbackAfterEdits returns a history under the default policy, and the nodes whose pods may fail with any content.
func (d dice) rollbackAfterEdits() (commands []string, sick sets.Set[string]) {
	commands = []string{
		"mode " + d.pick("guarded", "replace"), "configmap a good", "apply " + d.pick("config", "config-file") + "=a", "join n1 n2 n3 n4 n5 n6", "wait 10s",
		"configmap a " + d.pick("good", "slow", "bad"), "policy {rollout: {}}", "wait " + d.pick("1m", "20m"),
	}
	sick = sets.New[string]()
	for i := range d.IntN(6) {
		joiner, old := fmt.Sprint("n", 7+i), fmt.Sprint("n", 4+d.IntN(3))
		edit := "configmap a " + d.pick("good", "better", "slow", "bad")
		event := d.pick(edit, edit, "join "+joiner, "join "+joiner+" behave="+d.pick("crash", "unready"), "pod "+old+" "+d.pick("blip", "delete"), "restart")
		if strings.Contains(event, "behave") {
			sick.Insert(joiner)
		}
		commands = append(commands, event, "wait "+d.pick("10s", "3m", "15m"))
	}
	return append(commands, "configmap a next", "apply image=v2", "wait 4m", "rollback", "wait 40m"), sick
}

// withConfigMaps adds to a history.
func (d dice) withConfigMaps(history []string) (commands []string) {
	begun := false
	for _, command := range history {
		handling := d.pick("Restore", "Restore", "Rollout", "Rollout", "Ignore")
		commands = append(commands, strings.Replace(command, "policy {rollout: {", "policy {rollout: {config: "+handling+", ", 1))
		if begun = begun || strings.HasPrefix(command, "wait"); begun && d.IntN(4) == 0 {
			commands = append(commands, d.pick(
				"configmap a "+d.pick("good", "better", "bad", "none"), "configmap "+d.pick("a", "b")+" "+d.pick("good", "bad"),
				"apply "+d.pick("config=a", "config=b", "config=a,b", "optional-config=a"), "configmaps "+d.pick("allowed", "allowed", "refused"), "wait 11m"))
		}
	}
	return commands
}

func playWithConfigMaps(a *auditor, commands []string) error {
	started, stepped, mounted := a.Started, a.Stepped, map[string]configmap.Set{}
	a.Started = func(pod *cluster.Pod, r *revision.Revision) {
		started(pod, r)
		mounted[pod.Name] = r.Config.Copies
	}
	a.Stepped = func(decision plan.Decision) {
		stepped(decision)
		for _, pod := range a.Pods {
			for _, name := range mounted[pod.Name] {
				if a.ConfigMaps.Objects[name] == nil {
					a.failf("the pod on %s uses %s, which does not exist", pod.Node, name)
				}
			}
		}
	}
	start := []string{"mode replace", "configmap a good", "configmap b good", "apply config=a"}
	return play(a, slices.Concat(start, commands, []string{"configmaps allowed", "configmap a last", "configmap b last"}))
}
