package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
)

const (
	manyDaemonSets, fewNodes = 500, 50
	// daemonSetsPerNamespace spreads them as a cluster's tenants would.
	daemonSetsPerNamespace = 10
	// manyIdlePeriod takes in the checks that the controller repeats each minute.
	manyIdlePeriod = time.Minute
	// mostPolicyCost is how many times its CPU and memory with no policy the controller may need under the default one.
	mostPolicyCost = 2
)

// BenchmarkMany has rollcall restart and idle beside the stock controller, with many DaemonSets: first with no policy, and then under the
// chart's default.
func BenchmarkMany(b *testing.B) {
	f, results := newFleet(b, fewNodes), &table{title: fmt.Sprintf("%d DaemonSets on %d nodes", manyDaemonSets, fewNodes)}
	f.InstallCRDs(b)
	f.InstallGuard(b)
	f.coverWithMany()
	f.Stock(b, harness.FastStock)
	f.awaitManyObserved()
	webhooks := f.Webhooks(b).Register()
	for _, name := range []string{"no policy", "default policy"} {
		t := newTrial(b, f, contender{name: name, start: startCompanion, bare: true}, "tenant-0", results.column(name))
		if t.webhooks = webhooks; name == "default policy" {
			f.ApplyClusterPolicy(b, "default", "{policy: {rollout: {onFailure: Rollback}}}")
			t.launch()
			t.awaitManyGuarded()
			t.settle()
			t.stop()
			marking := t.results[memory]
			clear(t.results)
			t.record(markingMemory, marking)
		}
		t.launch()
		harness.WaitLog(b, t.process, "Managing DaemonSets")
		t.settle()
		t.record(startCPU, t.cpu())
		profiled := t.startProfile("idle", manyIdlePeriod)
		t.idleFor(manyIdlePeriod)
		profiled()
		t.end()
	}
	results.print(os.Stdout)
	for _, m := range []measure{startCPU, idleCPU, memory} {
		if without, with := results.columns[0][m], results.columns[1][m]; with > mostPolicyCost*without {
			b.Errorf("%s: %s under the default policy, against %s", m.name, m.format(with), m.format(without))
		}
	}
}

// coverWithMany makes the pods bound, and so passes over each node's limit of 110.
func (f *fleet) coverWithMany() {
	for first := 0; first < manyDaemonSets; first += daemonSetsPerNamespace {
		namespace := fmt.Sprint("tenant-", first/daemonSetsPerNamespace)
		f.createNamespace(namespace)
		for i := range daemonSetsPerNamespace {
			ds := f.createDaemonSet(namespace, named(fmt.Sprint(daemonName, "-", i)))
			template := ds.Spec.Template
			template.Labels[cluster.GenerationLabel] = "1"
			f.createBoundPods(namespace, template, metav1.NewControllerRef(ds, cluster.Kind), len(f.nodes))
		}
	}
	progress("the DaemonSets have their %d pods", manyDaemonSets*fewNodes)
}

// awaitAll polls slowly, since each look is a long list.
func (f *fleet) awaitAll(what string, count func() int) {
	next := time.Now()
	harness.EventuallyWithin(f.tb, patience, "all DaemonSets to be "+what, func() error {
		time.Sleep(time.Until(next))
		next = time.Now().Add(5 * time.Second)
		if done := count(); done < manyDaemonSets {
			return fmt.Errorf("%d are", done)
		}
		return nil
	})
	progress("all DaemonSets are %s", what)
}

func (f *fleet) awaitManyObserved() {
	f.awaitAll("available", func() (available int) {
		for _, ds := range must(f.client.AppsV1().DaemonSets("").List(f.tb.Context(), metav1.ListOptions{}))(f.tb).Items {
			if ds.Status.NumberAvailable == fewNodes {
				available++
			}
		}
		return available
	})
}

func (f *fleet) awaitManyGuarded() {
	f.awaitAll("guarded", func() (guarded int) {
		var policies v1alpha1.DaemonSetPolicyList
		list := must(f.Dynamic.Resource(v1alpha1.PolicyResource).List(f.tb.Context(), metav1.ListOptions{}))(f.tb)
		harness.Must(f.tb, runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &policies))
		for i := range policies.Items {
			if status := &policies.Items[i].Status; status.Phase == v1alpha1.PhaseStable && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionGuarded) {
				guarded++
			}
		}
		return guarded
	})
}
