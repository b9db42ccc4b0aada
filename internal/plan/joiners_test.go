package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/work"
)

// withRollout adds a field to the spec.rollout of a command that sets a policy.
func withRollout(command, field string) string {
	return strings.Replace(command, "policy {rollout: {", "policy {rollout: {"+field+", ", 1)
}

func TestRandomHistoriesInWhichNodesJoinWithTheTarget(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/2; seed++ {
		d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), paced: true, guarded: seed%3 == 1, companion: seed%3 == 2}
		var commands []string
		for _, command := range d.history() {
			commands = append(commands, withRollout(command, "newNodes: Target"))
			if node := d.node(); strings.HasPrefix(command, "apply image=v") {
				commands = append(commands, "wait "+d.pick("5s", "55s", "125s"), "leave "+node, "wait 1s", d.join(node))
			}
		}
		if play(newAuditor(), commands) != nil {
			commands = shrink(commands)
			t.Fatalf("seed %d: %v\n\n%s", seed, play(newAuditor(), commands), strings.Join(commands, "\n"))
		}
	}
}

// Some node is always starting here, which must neither use up a budget of one nor keep a soak from beginning.
func TestAFleetThatKeepsGrowingIsUpdatedOnce(t *testing.T) {
	for _, mode := range []string{"replace", "guarded"} {
		a := newAuditor()
		pods, acted := map[string]int{}, a.Acted
		a.Acted = func(action work.Action) {
			if acted(action); action.Op == work.Create && strings.HasPrefix(action.Node, "new-") {
				pods[action.Node]++
			}
		}
		commands := []string{
			"mode " + mode, "join n1 n2 n3 n4 n5 n6 n7 n8", "wait 10s",
			"policy {rollout: {newNodes: Target, maxDown: 50%, waves: [{count: 1, soak: 10s}, {name: rest, soak: 10s}]}}", "wait 1m", "apply image=v2", "wait 14s",
		}
		const joiners = 45
		for i := range joiners {
			commands = append(commands, fmt.Sprint("join new-", i), "wait 1s")
		}
		for _, command := range commands {
			if err := a.do(command); err != nil {
				t.Fatalf("%s: %s: %v", mode, command, err)
			}
		}
		if status := a.Policy.Status; status.Phase != v1alpha1.PhaseStable || a.image(status.StableRevision) != "v2" {
			t.Errorf("%s: the rollout is %s: %s", mode, status.Phase, status.Reason)
		}
		if len(pods) != joiners || slices.Max(slices.Collect(maps.Values(pods))) != 1 {
			t.Errorf("%s: the nodes that joined got so many pods: %v", mode, pods)
		}
	}
}
