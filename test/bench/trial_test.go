package bench

import (
	"bytes"
	_ "embed"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

const (
	oldImage, newImage = "registry.example/network/agent:v1", "registry.example/network/agent:v2"

	joiningNodes = 9
	// The first replacements pay for the new template and for a burst of events, and are not counted.
	warmUpPods, countedPods = 30, 200
	idlePeriod              = 15 * time.Second
	// idleShare is the share of a core below which a contender counts as idle.
	idleShare = 0.05
)

//go:embed testdata/policy.yaml
var policyYAML []byte

// trial is one contender's turn with the DaemonSet of one namespace. Its steps go in the order of this file.
type trial struct {
	*fleet
	contender

	b         *testing.B
	namespace string
	results   column
	pods      *tally
	process   *process.Process
	// stock and webhooks are nil unless the contender runs beside the stock controller, or serves webhooks.
	stock    *process.Process
	webhooks *harness.Webhooks
	// profiler is where the process serves profiles, if it does.
	profiler     string
	writesBefore writeCount
}

func newTrial(b *testing.B, f *fleet, c contender, namespace string, results column) *trial {
	if c.paced {
		f.InstallCRDs(b)
	}
	return &trial{fleet: f, contender: c, b: b, namespace: namespace, results: results, pods: watchPods(f, namespace)}
}

func (t *trial) launch() {
	t.process = t.start(t)
	t.pods.worker = t.process
}

// takeOver starts the contender, and waits until it has caught up with DaemonSets that cover the fleet.
func (t *trial) takeOver() {
	t.launch()
	t.pods.awaitReady(oldImage, len(t.nodes))
	t.settle()
	switch {
	case t.paced && t.guarded:
		t.applyPolicy(t.namespace, v1alpha1.ConditionGuarded)
		t.settle()
	case t.paced:
		t.applyPolicy(t.namespace, v1alpha1.ConditionReady)
	}
}

// applyPolicy returns once the policy has a condition.
func (t *trial) applyPolicy(namespace, condition string) {
	apply := t.KubectlCommand(t.b, "apply", "--namespace="+namespace, "--filename=-")
	apply.Stdin = bytes.NewReader(policyYAML)
	harness.Output(t.b, apply)
	t.Kubectl(t.b, "wait", "--namespace="+namespace, "--for=condition="+condition, "--timeout=10m", "daemonsetpolicy/"+daemonName)
}

// firstCoverage lasts from the contender's start to a ready pod on each node.
func (t *trial) firstCoverage() {
	t.createDaemonSet(t.namespace)
	began := time.Now()
	t.launch()
	t.pods.awaitReady(oldImage, len(t.nodes))
	t.record(coverageWall, time.Since(began).Seconds())
	t.record(coverageCPU, t.cpu())
	t.stop()
	t.takeOver()
}

// startUp lasts from the contender's start until it has created the one pod that is missing.
func (t *trial) startUp() {
	t.stop()
	node := t.nodes[0]
	harness.Must(t.b, t.client.CoreV1().Pods(t.namespace).DeleteCollection(t.b.Context(),
		*metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}))
	t.pods.awaitOn(node, 0)
	began := time.Now()
	t.launch()
	t.pods.awaitOn(node, 1)
	t.record(startWall, time.Since(began).Seconds())
	t.record(startCPU, t.cpu())
	t.pods.awaitReady(oldImage, len(t.nodes))
	t.settle()
	t.profile("start", "allocs")
}

// idleFor measures a period in which only heartbeats happen.
func (t *trial) idleFor(period time.Duration) {
	before := t.read()
	time.Sleep(period)
	spent := t.read().since(before)
	t.record(idleCPU, spent.cpu/spent.seconds*1000)
}

// joins takes the median time from a node's creation to its pod's.
func (t *trial) joins() {
	var waits []time.Duration
	for i := range joiningNodes {
		node, began := fmt.Sprintf("spare-%s-%d", t.name, i), time.Now()
		t.join(node)
		t.pods.awaitOn(node, 1)
		waits = append(waits, time.Since(began))
		t.pods.awaitReady(oldImage, len(t.nodes))
	}
	t.record(joinWall, percentile(waits, 50).Seconds()*1000)
	t.settle()
}

// oneByOne starts a rollout with maxUnavailable 1.
func (t *trial) oneByOne() {
	t.writesBefore = t.writes()
	t.setImage(newImage)
	first := t.pods.awaitReady(newImage, min(warmUpPods, len(t.nodes)/10))
	before := t.read()
	defer t.startProfile("one-by-one", 5*time.Second)()
	last := t.pods.awaitReady(newImage, first+min(countedPods, len(t.nodes)*2/5))
	spent := t.read().since(before)
	t.record(podCPU, spent.cpu/float64(last-first)*1000)
	t.record(podWall, spent.seconds/float64(last-first)*1000)
	t.recordOfStock(podStockCPU, spent.stockCPU/float64(last-first)*1000)
	// Counting the writes takes a while, in which the rollout goes on.
	t.recordWrites(podWrites, podRefusals)
}

// rest finishes the rollout with maxUnavailable 10%, up to the status that says so. Contenders have come different
// ways by then, so the totals are scaled to the whole fleet.
func (t *trial) rest() {
	scale, before := float64(len(t.nodes))/float64(len(t.nodes)-t.pods.awaitReady(newImage, 0)), t.read()
	defer t.startProfile("rest", 30*time.Second)()
	t.patch(`{"spec":{"updateStrategy":{"rollingUpdate":{"maxUnavailable":"10%"}}}}`)
	t.pods.awaitReady(newImage, len(t.nodes))
	t.awaitStatus()
	spent := t.read().since(before)
	t.record(restCPU, spent.cpu*scale)
	t.record(restWall, spent.seconds*scale)
	t.recordOfStock(restStockCPU, spent.stockCPU*scale)
	t.recordWrites(restWrites, restRefusals)
}

// recordWrites counts for each pod, from its last call.
func (t *trial) recordWrites(all, refused measure) {
	now := t.writes()
	writes := now.since(t.writesBefore)
	t.writesBefore = now
	t.record(all, writes.total/writes.creations)
	t.recordOfStock(refused, writes.refused/writes.creations)
}

func (t *trial) end() {
	t.profile("end", "heap")
	t.stop()
	t.pods.stop()
	if t.stock != nil {
		_ = t.stock.Stop() // SIGTERM ends it with an error.
	}
}

// abandon leaves a rollout where it is, so that later contenders have nothing to do for it.
func (t *trial) abandon() {
	t.patch(`{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}`)
	if t.paced {
		harness.Must(t.b, t.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(t.namespace).Delete(t.b.Context(), daemonName, metav1.DeleteOptions{}))
	}
}

func (t *trial) stop() {
	if peak := t.peakMiB(); peak > t.results[memory] {
		t.record(memory, peak)
	}
	t.pods.worker = nil
	_ = t.process.Stop() // SIGTERM ends the stock controller with an error.
}

func (t *trial) record(m measure, value float64) {
	t.results[m] = value
	progress("%s: %s: %s", t.name, m.name, m.format(value))
}

func (t *trial) setImage(image string) {
	t.patch(`{"spec":{"template":{"spec":{"containers":[{"name":"agent","image":"` + image + `"}]}}}}`)
}

func (t *trial) patch(patch string) {
	must(t.client.AppsV1().DaemonSets(t.namespace).Patch(t.b.Context(), daemonName, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}))(t.b)
}

// settle waits until the contender has nothing left to do for any DaemonSet, so that no step pays for the one before.
func (t *trial) settle() {
	t.awaitStatus()
	last := t.read()
	harness.EventuallyWithin(t.b, patience, "the contender to be idle", func() error {
		spent := t.read().since(last)
		if spent.seconds >= 1 {
			if last = t.read(); spent.cpu < spent.seconds*idleShare {
				return nil
			}
		}
		return fmt.Errorf("it used %.2f s of CPU in %.2f s", spent.cpu, spent.seconds)
	})
}

func (t *trial) awaitStatus() {
	if t.bare {
		return
	}
	harness.EventuallyWithin(t.b, patience, "the DaemonSet's status", func() error {
		if !t.process.Running() {
			t.b.Fatal(t.process.Died())
		}
		ds := must(t.client.AppsV1().DaemonSets(t.namespace).Get(t.b.Context(), daemonName, metav1.GetOptions{}))(t.b)
		if s, all := ds.Status, int32(len(t.nodes)); s.ObservedGeneration != ds.Generation || s.UpdatedNumberScheduled != all || s.NumberAvailable != all {
			return fmt.Errorf("%+v", s)
		}
		return nil
	})
}
