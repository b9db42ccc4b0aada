package plan_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// Workloads lose something that they depend on, on every node at once, while a good release still has nodes to go to. However
// their pods recover, the release is not to blame. Pods that crash come back minutes apart, by their back-off.
func TestAnOutageOfAnotherCauseFailsNoReleaseAsItEnds(t *testing.T) {
	t.Parallel()
	for seed := *firstRelease; seed < *firstRelease+uint64(5**releases); seed++ {
		random := rand.New(rand.NewPCG(seed, 18))
		size := pickOne(random, 6, 12, 30)
		c := &noisy{random: random, release: newRelease(t, pickOne(random, "replace", "guarded"), size, func(node int) int { return node % 3 })}
		for i := range 1 + random.IntN(4) {
			c.run(fmt.Sprintf("app team-%d/app add all", i))
			c.apps = append(c.apps, c.neighbours.apps[fmt.Sprintf("team-%d/app", i)])
		}
		c.run("wait 5m", "policy {rollout: {onFailure: Rollback, minInterval: "+pickOne(random, "0s", "5s", "30s")+"}}", "apply image=v2")
		// It begins in the canary's soak, or once up to half of the nodes have the release.
		c.run(fmt.Sprintf("wait %ds", 10+random.IntN(90)))
		for reached := pickOne(random, 0, random.IntN(size/2)); len(c.reached) <= reached; {
			c.run("wait 1s")
		}
		span, apart, updatedLast := c.between(60, 600), pickOne(random, 10, 60, 300), random.IntN(2) == 0
		for _, a := range c.apps[:1+random.IntN(len(c.apps))] {
			// Some relapse a few times before they are well.
			crashes := random.IntN(3) == 0
			for _, p := range a.pods {
				lasts := span + c.between(0, apart)
				if updatedLast && c.reached.Has(p.node) {
					lasts += time.Duration(apart) * time.Second
				}
				if c.failFor(p, c.between(0, 2), lasts); crashes {
					c.After(lasts+5*time.Second, func() { c.crashLoop(p, c.between(0, 120)) })
				}
			}
		}
		c.run("wait 1h")
		if status := &c.Policy.Status; len(status.FailedRevisions) > 0 || status.Progress != nil {
			t.Errorf("release %d on %d nodes, having reached %d: %s", seed, size, len(c.reached), status.Reason)
		}
	}
}
