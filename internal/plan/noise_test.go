package plan_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
)

var (
	releases     = flag.Int("releases", 20, "how many good releases to simulate on noisy clusters; a twentieth as many of each bad kind")
	firstRelease = flag.Uint64("first-release", 1001, "the seed of the first of those")
)

// noisy is a modelled cluster in which much goes wrong that is no daemon's fault. docs/reference/harm.md describes it, and must follow any
// change here.
type noisy struct {
	*release

	random *rand.Rand
	nodes  []string
	// apps has no Job or DaemonSet.
	apps []*app
	// waited is how long the rollout has waited for suspected harm.
	waited time.Duration
}

func newNoisy(t testing.TB, seed uint64, size int) *noisy {
	c := &noisy{random: rand.New(rand.NewPCG(seed, 17))}
	// Nodes are updated by name, and their names often follow their zone's subnet.
	zoneOf := pickOne(c.random, func(node int) int { return node % 3 }, func(node int) int { return 3 * node / size })
	c.release = newRelease(t, pickOne(c.random, "replace", "replace", "guarded"), size, zoneOf)
	c.nodes = c.nodeNames()
	c.run("app system/proxy add all DaemonSet spared", "app logs/shipper add all DaemonSet")
	for pods := 0; pods < 8*size; {
		// Most workloads are small, and most pods are of the large ones.
		replicas := int(math.Exp(math.Pow(c.random.Float64(), 1.5) * math.Log(float64(size))))
		a := &app{
			namespace: fmt.Sprint("team-", c.random.IntN(2+size/10)), name: fmt.Sprint("app-", len(c.apps)), kind: pickOne(c.random, "Deployment", "Deployment", "StatefulSet"),
			pull: c.between(1, pickOne(c.random, 5, 5, 5, 90)), warmUp: c.between(2, pickOne(c.random, 15, 15, 15, 150)),
		}
		for range replicas {
			c.place(a)
		}
		c.apps, pods = append(c.apps, a), pods+replicas
	}
	c.run("wait 5m")
	for range size / 6 {
		c.crashLoop(c.anyPod(), time.Hour)
	}
	c.every(time.Minute, c.rollOut)
	c.every(20*time.Second, c.failJob)
	c.every(time.Minute, func() { c.crashLoop(c.anyPod(), c.between(60, 1200)) })
	c.every(time.Minute, c.scaleUp)
	c.every(10*time.Minute, c.failEverywhere)
	c.every(10*time.Minute, func() { c.loseNode(pickOne(c.random, c.nodes...), c.between(60, 420)) })
	// These draw from a source of their own, so that the rest of a seed's cluster is the same with them.
	addresses := rand.New(rand.NewPCG(seed, 18))
	for _, node := range c.nodes {
		c.hindrance[node] = map[int]string{0: "no-address", 1: "full"}[addresses.IntN(20)]
	}
	if addresses.IntN(10) == 0 {
		c.After(time.Duration(180+addresses.IntN(180))*time.Second, func() { c.exhaustAddresses(addresses) })
	}
	c.run("wait 3m")
	if c.random.IntN(4) == 0 {
		c.After(c.between(0, 600), c.zoneOutage)
	}
	stepped, last, waiting := c.Stepped, c.Now, false
	c.Stepped = func(d plan.Decision) {
		if stepped != nil {
			stepped(d)
		}
		if waiting {
			c.waited += c.Now.Sub(last)
		}
		last, waiting = c.Now, policy.ReasonOf(&c.Policy.Status) == v1alpha1.ReasonHarmSuspected
	}
	return c
}

func pickOne[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *noisy) between(least, most int) time.Duration {
	return time.Duration(least+c.random.IntN(most-least+1)) * time.Second
}

// every has something happen at random times, with the given mean interval for each 100 nodes.
func (c *noisy) every(mean time.Duration, happen func()) {
	c.After(time.Duration(c.random.ExpFloat64()*float64(mean)*100/float64(len(c.nodes))), func() {
		happen()
		c.every(mean, happen)
	})
}

func (c *noisy) place(a *app) *neighbour { return c.neighbours.add(a, pickOne(c.random, c.nodes...)) }

func (c *noisy) anyPod() *neighbour {
	return pickOne(c.random, c.neighbours.on[pickOne(c.random, c.nodes...)]...)
}

func (c *noisy) failFor(p *neighbour, delay, span time.Duration) {
	c.After(delay, func() { c.neighbours.fault(p, 1) })
	c.After(delay+span, func() { c.neighbours.fault(p, -1) })
}

// crashLoop has a pod fail for a while. Every other one is Ready for a moment after each back-off.
func (c *noisy) crashLoop(p *neighbour, span time.Duration) {
	backOff := pickOne(c.random, 10*time.Second, span)
	for at := time.Duration(0); at < span; at, backOff = at+backOff+5*time.Second, min(2*backOff, 5*time.Minute) {
		c.failFor(p, at, backOff)
	}
}

// rollOut replaces a workload's pods, a quarter at a time. One release in five is bad: its pods fail at once, or after a while.
func (c *noisy) rollOut() {
	a := pickOne(c.random, c.apps...)
	a.version++
	old, bad, failAfter := slices.Clone(a.pods), c.random.IntN(5) == 0, pickOne(c.random, 0, c.between(30, 180))
	for i, p := range old {
		at := time.Duration(4*i/len(old)) * (a.pull + a.warmUp)
		c.After(at, func() {
			if p.gone {
				return
			}
			if next := c.place(a); bad {
				c.failFor(next, failAfter, 10*time.Minute)
			}
		})
		c.After(at+a.pull+a.warmUp, func() { c.neighbours.remove(p) })
	}
}

func (c *noisy) failJob() {
	p := c.place(&app{namespace: "batch", name: "report", kind: "Job", pull: time.Second, warmUp: 2 * time.Second})
	c.failFor(p, c.between(5, 60), time.Hour)
	c.After(3*time.Minute, func() { c.neighbours.remove(p) })
}

// scaleUp adds up to half as many pods again for ten minutes. One time in ten they cannot start.
func (c *noisy) scaleUp() {
	a, broken := pickOne(c.random, c.apps...), c.random.IntN(10) == 0
	for range 1 + c.random.IntN(1+len(a.pods)/2) {
		p := c.place(a)
		if c.After(10*time.Minute, func() { c.neighbours.remove(p) }); broken {
			c.neighbours.fault(p, 1)
		}
	}
}

// failEverywhere has a workload lose something that it depends on. Each pod's probe notices within 30 s.
func (c *noisy) failEverywhere() {
	span := c.between(60, 600)
	for _, p := range pickOne(c.random, c.apps...).pods {
		c.failFor(p, c.between(0, 30), span)
	}
}

// loseNode takes a node down. Its pods take up to 90 s to be Ready once it is back.
func (c *noisy) loseNode(name string, span time.Duration) {
	power := func(up bool) {
		node := *c.Nodes[name]
		node.ReadySince = c.Now
		c.SetNode(&node)
		c.power(name, up)
		c.neighbours.syncNode(name)
	}
	power(false)
	for _, p := range c.neighbours.on[name] {
		c.failFor(p, 0, span+c.between(0, 90))
	}
	c.After(span, func() { power(true) })
}

// zoneOutage takes a zone's nodes down or, as often, leaves them Ready while the pods of most workloads fail there.
func (c *noisy) zoneOutage() {
	zone, span, nodesGoDown := fmt.Sprint("z", c.random.IntN(3)), c.between(120, 420), c.random.IntN(2) == 0
	inZone := func(node string) bool { return c.Nodes[node].Labels.Get(corev1.LabelTopologyZone) == zone }
	if nodesGoDown {
		for _, node := range c.nodes {
			if inZone(node) {
				c.loseNode(node, span)
			}
		}
		return
	}
	for _, a := range c.apps {
		affected := c.random.IntN(10) < 7
		for _, p := range a.pods {
			if affected && inZone(p.node) {
				c.failFor(p, c.between(0, 30), span)
			}
		}
	}
}

// exhaustAddresses leaves no address for a helper pod, for 2 to 7 minutes, in one zone or in all.
func (c *noisy) exhaustAddresses(random *rand.Rand) {
	zone, before := pickOne(random, "z0", "z1", "z2", "", ""), maps.Clone(c.hindrance)
	for _, node := range c.nodes {
		if zone == "" || c.Nodes[node].Labels.Get(corev1.LabelTopologyZone) == zone {
			c.hindrance[node] = "no-address"
		}
	}
	c.After(time.Duration(120+random.IntN(300))*time.Second, func() { c.hindrance = before })
}

// roll releases an image, and runs until it has failed or its probation is over.
func (c *noisy) roll(image string) {
	c.run("apply host-network max-unavailable="+pickOne(c.random, "1", "10%")+" image="+image, "wait 30s")
	for end := c.Now.Add(time.Hour); c.Now.Before(end); c.run("wait 10s") {
		if status := &c.Policy.Status; len(status.FailedRevisions) > 0 || (status.Progress == nil && status.ProbationStart == nil) {
			return
		}
	}
	c.t.Fatalf("the rollout does not end: %s", c.Policy.Status.Reason)
}

func TestGoodReleasesRaiseNoAlarmOnNoisyClusters(t *testing.T) {
	t.Parallel()
	var waits []time.Duration
	alarms, otherFailures := 0, 0
	for seed := *firstRelease; seed < *firstRelease+uint64(*releases); seed++ {
		c := newNoisy(t, seed, []int{12, 30, 60, 120}[seed%4])
		c.roll(pickOne(c.random, "v2", fmt.Sprint("hiccup-", c.between(2, 30))))
		if waits = append(waits, c.waited); c.harmed() {
			alarms++
			t.Errorf("release %d on %d nodes, having reached %d: %s", seed, len(c.nodes), len(c.reached), c.Policy.Status.Reason)
		} else if len(c.Policy.Status.FailedRevisions) > 0 {
			otherFailures++
			t.Logf("release %d failed another gate: %s", seed, c.Policy.Status.Reason)
		}
	}
	slices.Sort(waits)
	t.Logf("%d good releases: %d false alarms, %d failed another gate; waited for suspected harm: median %s, 9 in 10 at most %s, longest %s",
		len(waits), alarms, otherFailures, waits[len(waits)/2].Round(time.Second), waits[len(waits)*9/10].Round(time.Second), waits[len(waits)-1].Round(time.Second))
}

func TestBadReleasesAreCaughtOnNoisyClusters(t *testing.T) {
	t.Parallel()
	for _, kind := range []struct {
		name, image string
		// affected is the share of the workloads that need the daemon, and caught the least share of the releases that must fail.
		affected, caught float64
	}{
		{"all pods", "cuts", 1, 1},
		{"all pods, a minute late", "cuts-1m", 1, 1},
		{"a third of the workloads", "cuts", 1. / 3, 0.9},
		{"a tenth of the workloads, a minute late", "cuts-1m", 0.1, 0.6},
		{"new pods only", "blocks", 1, 0.9},
		{"all pods, nine minutes late", "cuts-9m", 1, 0.9},
	} {
		var reached []int
		total := max(*releases/20, 1)
		for seed := *firstRelease; seed < *firstRelease+uint64(total); seed++ {
			c := newNoisy(t, seed, 120)
			c.neighbours.apps["logs/shipper"].spared = kind.affected < 1
			for _, a := range c.apps {
				a.spared = c.random.Float64() >= kind.affected
			}
			if c.roll(kind.image); c.harmed() {
				reached = append(reached, len(c.reached))
			}
		}
		if float64(len(reached)) < kind.caught*float64(total) {
			t.Errorf("%s: only %d of %d were caught", kind.name, len(reached), total)
		}
		if len(reached) == 0 {
			continue
		}
		slices.Sort(reached)
		few, _ := slices.BinarySearch(reached, 4)
		t.Logf("%s: %d of %d caught, %d within 3 nodes; median %d nodes, most %d", kind.name, len(reached), total, few, reached[len(reached)/2], reached[len(reached)-1])
	}
}
