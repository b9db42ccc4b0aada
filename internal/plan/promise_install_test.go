package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan"
)

// TestRandomFirstInstallsKeepThePromise is TestRandomHistoriesKeepThePromise for a DaemonSet that comes after its policy.
func TestRandomFirstInstallsKeepThePromise(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		i := newInstaller(uint64(seed))
		stories := []func(){i.badInstall, i.badInstall, i.goodInstall, i.harmfulInstall, i.installThatCutsOthersOff}
		if stories[i.IntN(len(stories))](); i.broken != nil {
			t.Fatalf("seed %d: %v (%s)\n%s", seed, i.broken, i.status().Reason, strings.Join(i.commands, "; "))
		}
	}
}

// installer is a user with a new DaemonSet.
type installer struct {
	*user

	// needy are the nodes that have ever been unwell, and so may have got the pod at once.
	needy sets.Set[string]
	// trial is an image that must stay on at most so many of the other nodes.
	trial string
	most  int
}

func newInstaller(seed uint64) *installer {
	i := &installer{user: newUser(seed), needy: sets.New[string]()}
	i.Stepped = func(plan.Decision) {
		i.watch()
		for name, node := range i.Nodes {
			if !node.Ready || len(node.Taints) > 0 {
				i.needy.Insert(name)
			}
		}
		// A node that is being scaled down is about to lose its pod anyway.
		nodes := i.nodesOn(i.trial).Difference(i.needy)
		for name := range nodes {
			if i.Nodes[name].Leaving {
				nodes.Delete(name)
			}
		}
		i.expect(len(nodes) <= i.most, "%s is on %v, and may be on %d", i.trial, sets.List(nodes), i.most)
	}
	i.run("new", i.pick("mode replace", "mode guarded"))
	i.addNodes(2 + i.IntN([]int{3, 12, 12, 40, 120}[i.IntN(5)]))
	i.spec = i.pick("policy {rollout: {}}", "policy {rollout: {onFailure: Rollback}}")
	i.run(i.spec, "apply tolerate=all "+i.pick("max-unavailable=1", "max-unavailable=10%", "max-surge=10%")+i.pick("", "", " min-ready=5s"))
	return i
}

// joinNeedy adds a node that waits for the daemon. It gets its pod with no time passing.
func (i *installer) joinNeedy() {
	i.joined++
	name := fmt.Sprint("needy", i.joined)
	i.run("join "+name+" pool=main "+i.pick("network=down", "startup-taint=NoSchedule"), "wait 0s")
	i.expect(len(i.podsOn(name)) == 1, "%s, which needs the daemon, has %d pods", name, len(i.podsOn(name)))
	i.run("wait 10s", "node "+name+" network=up startup-taint=")
}

// badInstall does not work. It costs one node, or three if it may need a quorum, is not failed, and goes on once it works.
func (i *installer) badInstall() {
	kind := i.pick("crash", "crash", "unready", "stuck", "evict", "late", "flap")
	i.trial, i.most = kind+"-new", 1
	if i.good = i.trial; kind == "unready" {
		i.most = 3
	}
	i.run("apply image="+i.trial, "wait 1s")
	i.joinNeedy()
	i.churn()
	i.run("wait 1h")
	i.expect(i.status().Phase != v1alpha1.PhaseStable && i.stableImage() == "", "%s is called stable", i.trial)
	i.expect(len(i.nodesOn(i.trial)) > 0 || kind == "evict", "%s has been removed", i.trial)
	if i.most = len(i.Nodes); i.IntN(2) == 0 {
		i.good = "fix"
		i.run("apply image=" + i.good)
	} else {
		i.run("node all behave=healthy")
	}
	i.expectInstalled()
}

// goodInstall is never failed, and covers the fleet.
func (i *installer) goodInstall() {
	i.good = "good"
	i.run("apply image="+i.good, "wait 1s")
	i.joinNeedy()
	i.churn()
	i.expectInstalled()
}

// harmfulInstall takes its node down. It costs that node, and a fix covers the fleet.
func (i *installer) harmfulInstall() {
	harmful := i.pick("fatal", "lethal", "panic")
	i.run("apply image="+harmful, "wait 20m", "restart", "wait 1h")
	i.expect(len(i.needy) == 1, "%s has harmed %v", harmful, sets.List(i.needy))
	i.expect(len(i.status().FailedRevisions) == 1, "%s has not failed", harmful)
	i.good = "fix"
	i.run("apply image=" + i.good)
	i.heal(0)
	i.expectInstalled()
}

// installThatCutsOthersOff is Ready while the pods beside it are not. It costs at most three nodes.
func (i *installer) installThatCutsOthersOff() {
	i.addNodes(4)
	i.trial, i.most = i.pick("cuts", "cuts-1m"), 3
	i.run("app shop/web add all", "apply image="+i.trial, "wait "+i.pick("30s", "130s"), "restart", "wait 1h")
	i.expect(len(i.status().FailedRevisions) == 1, "%s has not failed", i.trial)
	i.expect((len(i.nodesOn(i.trial)) == 0) == strings.Contains(i.spec, "Rollback"), "%s is on %d nodes", i.trial, len(i.nodesOn(i.trial)))
}

func (i *installer) expectInstalled() {
	i.run("wait 1h")
	on := i.nodesOn(i.good)
	for _, name := range i.nodeNames() {
		i.expect(!i.Nodes[name].Ready || (on.Has(name) && len(i.podsOn(name)) == 1), "%s does not run just %s", name, i.good)
	}
	i.expect(i.stableImage() == i.good && i.status().Staging == nil, "the install of %s has not ended", i.good)
}
