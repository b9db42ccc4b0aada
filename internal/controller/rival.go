package controller

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// neglectTime is how long the stock controller must leave work undone, without writing, to count as turned off.
const neglectTime = 30 * time.Second

// rival is what is known of the stock controller. Two controllers would undo each other's work, so while it is
// writing, rollcall does not.
type rival struct {
	// active says what it was seen to do, and how to turn it off; nil while it counts as off.
	active   error
	lastSeen time.Time
	// shown is whether it is active, for readers that must not wait for the lock.
	shown atomic.Bool
}

// madeByStock reports whether the stock controller created a pod. Other controllers that share its name write only
// to metadata and status.
func madeByStock(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return slices.Contains(cluster.StockManagers, entry.Manager) && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`))
	})
}

func stockWroteStatus(entries []metav1.ManagedFieldsEntry) time.Time {
	return cluster.StatusWritten(entries, cluster.StockManagers...)
}

func (w *world) sawStock(evidence string) {
	if w.options.Companion {
		return
	}
	w.rival.lastSeen = time.Now()
	if w.rival.active == nil {
		w.rival.active = fmt.Errorf("the stock DaemonSet controller is still running (%s); "+
			"turn it off by adding -daemonset-controller to what kube-controller-manager's --controllers lists, "+
			"as in --controllers=*,-daemonset-controller", evidence)
		w.rival.shown.Store(true)
		w.log.Error(w.rival.active, "Stopped writing")
	}
}

// standsBy reports whether to leave a DaemonSet to the stock controller. Silence alone does not show that it is off,
// since it may have nothing to do; work that it leaves undone does.
func (w *world) standsBy(d *daemon, now time.Time) bool {
	if w.rival.active == nil {
		d.neglectedSince = time.Time{}
		return false
	}
	if !neglected(d.planner, now) {
		d.neglectedSince = time.Time{}
		return true
	}
	if d.neglectedSince.IsZero() || d.neglectedSince.Before(w.rival.lastSeen) {
		d.neglectedSince = now
	}
	if now.Sub(d.neglectedSince) < neglectTime {
		return true
	}
	w.rival.active = nil
	w.rival.shown.Store(false)
	w.log.Info("Writing again: the stock DaemonSet controller has stopped working", "daemonSet", d.name.String())
	w.eachDaemon(func(*daemon) {})
	return false
}

// neglected reports whether a DaemonSet's status lacks news that the stock controller would write within moments. A
// missing pod is no such sign, since stock may be failing to create it; nor are counts that are too high, which it
// leaves stale after a new taint.
func neglected(planner *plan.Planner, now time.Time) bool {
	ds, counts := planner.DaemonSet(), planner.Counts(now)
	status := &ds.Status
	return !ds.Terminating && (status.ObservedGeneration < ds.Generation ||
		int(status.DesiredNumberScheduled) < counts.Desired || int(status.NumberReady) < counts.Ready ||
		int(status.CurrentNumberScheduled+status.NumberMisscheduled) != counts.Current+counts.Misscheduled)
}
