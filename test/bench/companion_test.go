package bench

import (
	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// startCompanion has the chart's rights, and serves the trial's webhooks.
func startCompanion(t *trial) *process.Process {
	return t.startController(append(t.webhooks.Flags(), "--leader-elect=false")...)
}

// coverBesideStock leaves the contender in charge of a guarded DaemonSet, beside a stock controller at its default rate limit.
func (t *trial) coverBesideStock() {
	t.InstallGuard(t.b)
	if t.paced {
		t.createDaemonSet(t.namespace)
		fast := startStock(t)
		t.pods.awaitReady(oldImage, len(t.nodes))
		_ = fast.Stop() // SIGTERM ends it with an error.
		t.webhooks = t.Webhooks(t.b)
		t.webhooks.ShippedTimeouts = true
		t.webhooks.Register()
	} else {
		t.Kubectl(t.b, "apply", "--filename="+harness.InCheckout(t.b, "test/bench/testdata/no-stock-pods.yaml"))
		t.createDaemonSet(t.namespace, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Annotations[cluster.GuardAnnotation] = "app=agent" })
		t.launch()
		t.pods.awaitReady(oldImage, len(t.nodes))
		t.stop()
	}
	t.stock = t.Stock(t.b)
	t.takeOver()
}

// recordOfStock records a measure only if a stock controller runs beside the contender.
func (t *trial) recordOfStock(m measure, value float64) {
	if t.stock != nil {
		t.record(m, value)
	}
}

// stockCPU is 0 if no stock controller runs beside the contender.
func (t *trial) stockCPU() float64 {
	if t.stock == nil {
		return 0
	}
	return t.cpuOf(t.stock)
}
