package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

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
