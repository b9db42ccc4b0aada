package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

const (
	// The namespaces of the DaemonSet that is rolled out, and of two that are not. The last gets a policy.
	rolled, bystander, guardedBystander = "rolled", "bystander", "guarded-bystander"

	thirdImage = "registry.example/network/agent:v3"

	joinInterval = 3 * time.Second
	heldPeriod   = 20 * time.Second
	// promisedGap is how soon a pod's replacement must exist, at the 99th percentile.
	promisedGap = time.Second
)

// BenchmarkGuarded rolls a DaemonSet out at 10% while nodes join: first by the stock controller alone, at its default rate limit,
// and then by rollcall beside it, as the chart installs that.
func BenchmarkGuarded(b *testing.B) {
	all := fleetSizes(b, "2500")
	size := all[len(all)-1]
	f := newFleet(b, size)
	results := &table{title: fmt.Sprintf("%d nodes, a rollout at 10%%", size)}
	g := &guardedTrial{trial: newTrial(b, f, contender{name: "stock"}, rolled, nil), others: map[string]*tally{}}
	g.cover()
	if chosen(g.contender) {
		g.results = results.column(g.name)
		g.rollOut(newImage, func() { g.setImage(newImage) })
	}
	if g.name = "guarded"; chosen(g.contender) {
		g.results = results.column(g.name)
		g.install()
		g.hold(thirdImage)
		g.rollOut(thirdImage, func() { g.command("resume") })
		if gap := g.results[gapP99]; gap > promisedGap.Seconds()*1000 {
			b.Errorf("%s: %s, which is over %s", gapP99.name, gapP99.format(gap), promisedGap)
		}
	}
	results.print(os.Stdout)
}

// guardedTrial has the stock controller as its process throughout.
type guardedTrial struct {
	*trial

	// others are the pods of the bystanders, by namespace.
	others map[string]*tally
}

// cover has a faster stock controller create the first pods. The bystanders run only on the nodes that join, of which one does now.
func (g *guardedTrial) cover() {
	g.createNamespace(rolled)
	g.createDaemonSet(rolled, func(ds *appsv1.DaemonSet) {
		ds.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable = new(intstr.FromString("10%"))
	})
	for _, namespace := range []string{bystander, guardedBystander} {
		g.createNamespace(namespace)
		g.createDaemonSet(namespace, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector[joinedLabel] = "true" })
		g.others[namespace] = watchPods(g.fleet, namespace)
	}
	g.join("spare")
	g.start = startStock
	g.takeOver()
	_ = g.process.Stop() // SIGTERM ends it with an error.
	g.start = func(t *trial) *process.Process { return t.Stock(t.b) }
	g.launch()
	g.join("spare-again")
	g.pods.awaitReady(oldImage, len(g.nodes))
	g.settle()
}

// install starts rollcall with the chart's rights, rate limit and webhooks, and waits until it has marked the pods.
func (g *guardedTrial) install() {
	g.InstallCRDs(g.b)
	g.InstallGuard(g.b)
	webhooks := g.Webhooks(g.b)
	webhooks.ShippedTimeouts = true
	g.pods.worker = g.Controller(g.b, append(webhooks.Register().Flags(), "--kube-api-qps=50", "--kube-api-burst=100")...)
	harness.Eventually(g.b, "the pod webhook", func() error { return webhooks.Reached(rolled) })
	for _, namespace := range []string{guardedBystander, rolled} {
		began := time.Now()
		g.applyPolicy(namespace, v1alpha1.ConditionGuarded)
		if namespace == rolled {
			g.record(markWall, time.Since(began).Seconds())
		}
	}
	g.settle()
}

// hold makes a release while the rollout is paused. All that then happens is that the stock controller's deletions are refused.
func (g *guardedTrial) hold(image string) {
	g.command("pause")
	idle := g.serverLoadOver(heldPeriod)
	g.setImage(image)
	held := g.serverLoadOver(heldPeriod)
	if updated := g.pods.awaitReady(image, 0); updated > 0 || held.refusals <= idle.refusals {
		g.b.Fatalf("while paused, %d pods were replaced and %.0f deletions refused", updated, held.refusals)
	}
	g.record(idleServerCPU, idle.cpu/idle.seconds*1000)
	g.record(heldServerCPU, held.cpu/held.seconds*1000)
	g.record(heldRefusals, held.refusals/held.seconds)
	g.record(refusalCPU, (held.cpu-idle.cpu)/(held.refusals-idle.refusals)*1000)
}

func (g *guardedTrial) serverLoadOver(period time.Duration) serverLoad {
	before := g.serverLoad()
	time.Sleep(period)
	return g.serverLoad().since(before)
}

// command runs one of rollcall's on the rollout.
func (g *guardedTrial) command(verb string) {
	harness.Output(g.b, g.RollcallCommand(g.b, verb, "--namespace="+rolled, "ds/"+daemonName))
}

// rollOut lasts until every node has a ready pod of an image. Nodes join at a steady rate until nine tenths do.
func (g *guardedTrial) rollOut(image string, begin func()) {
	g.pods.takeGaps()
	size, joined, before := len(g.nodes), map[string]time.Time{}, g.serverLoad()
	begin()
	for next := time.Now(); ; next = next.Add(joinInterval) {
		// The first node joins once the rollout is under way.
		g.pods.awaitReady(image, 1)
		if time.Sleep(time.Until(next)); len(joined) > 0 && g.pods.awaitReady(image, 0) >= size*9/10 {
			break
		}
		if time.Since(epoch).Seconds()-before.seconds > patience.Seconds() {
			g.b.Fatalf("waited %s for the rollout", patience)
		}
		node := fmt.Sprintf("spare-%s-%d", g.name, len(joined))
		joined[node], next = time.Now(), time.Now()
		g.join(node)
	}
	g.pods.awaitReady(image, len(g.nodes))
	spent := g.serverLoad().since(before)
	g.settle()
	gaps, doubled := g.pods.takeGaps()
	if len(gaps) < size {
		g.b.Fatalf("the watch showed %d replacements on %d nodes", len(gaps), size)
	}
	g.record(gapMedian, percentile(gaps, 50).Seconds()*1000)
	g.record(gapP99, percentile(gaps, 99).Seconds()*1000)
	g.record(gapMost, percentile(gaps, 100).Seconds()*1000)
	g.record(doubledNodes, float64(doubled))
	g.record(restWall, spent.seconds)
	g.record(serverCPU, spent.cpu)
	g.record(refusals, spent.refusals)
	g.record(joinedNodes, float64(len(joined)))
	g.recordJoins(bystander, joined, otherJoinMedian, otherJoinMost)
	g.recordJoins(guardedBystander, joined, guardedJoinMedian, guardedJoinMost)
}

func (g *guardedTrial) recordJoins(namespace string, joined map[string]time.Time, median, most measure) {
	var waits []time.Duration
	for node, began := range joined {
		waits = append(waits, g.others[namespace].awaitFirstOn(node).Sub(began))
	}
	g.record(median, percentile(waits, 50).Seconds())
	g.record(most, percentile(waits, 100).Seconds())
}

// percentile returns the least sample that so many percent of them do not exceed.
func percentile(samples []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(samples))[(len(samples)*percent+99)/100-1]
}
