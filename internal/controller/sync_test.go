package controller

import (
	"errors"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	testingclock "k8s.io/utils/clock/testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/plan"
)

func newFakeClock() *testingclock.FakeClock { return testingclock.NewFakeClock(previewtest.Now) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a controller with no API client, on a fake clock. Its cache has one node and one DaemonSet, whose status
// is up to date.
type fixture struct {
	t     *testing.T
	ctrl  *Controller
	clock *testingclock.FakeClock
	fleet *previewtest.Fleet
}

func newFixture(t *testing.T, options plan.Options) *fixture {
	f := &fixture{t: t, clock: newFakeClock(), fleet: previewtest.NewFleet(t, 1)}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]())
	t.Cleanup(queue.ShutDown)
	c := newClusterCache(options, func(cache.ObjectName) {}, f.clock, logr.Discard())
	f.ctrl = &Controller{cache: c, queue: queue, clock: f.clock}
	f.setStatus(1, "rollcall")
	must(t, errors.Join(
		c.nodes.Replace([]any{f.fleet.Nodes[0]}, "10"), c.pods.Replace([]any{f.fleet.Pods[0]}, "10"),
		c.revisions.Replace([]any{f.fleet.Revisions[0]}, "10"), c.daemonSets.Replace([]any{f.fleet.DaemonSet}, "10"), c.policies.Replace(nil, "10"),
		c.clusterPolicies.Replace(nil, "10")))
	return f
}

// setStatus delivers a write to the DaemonSet's status. The status is behind if ready is 0.
func (f *fixture) setStatus(ready int64, manager string) {
	ds := f.fleet.DaemonSet
	ds.Object["status"] = map[string]any{
		"observedGeneration": ds.GetGeneration(), "desiredNumberScheduled": int64(1), "currentNumberScheduled": int64(1), "numberReady": ready,
	}
	ds.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: manager, Subresource: "status", Time: new(metav1.NewTime(f.clock.Now()))}})
	must(f.t, f.ctrl.cache.daemonSets.Update(ds))
}

// planAfter lets time pass, starts a sync, and checks whether that makes a decision.
func (f *fixture) planAfter(wait time.Duration, want planResult) *daemonSetSync {
	f.t.Helper()
	f.clock.Step(wait)
	s := &daemonSetSync{ctrl: f.ctrl, name: cache.MetaObjectToName(f.fleet.DaemonSet)}
	if got := s.plan(f.t.Context()); got != want {
		f.t.Fatalf("after %s: got planResult %d, want %d", f.clock.Since(previewtest.Now), got, want)
	}
	return s
}

func TestPlanningWaitsForAWrittenRevisionUntilTheWatchHasItOrTimeIsUp(t *testing.T) {
	f := newFixture(t, plan.Options{})
	state := f.planAfter(0, planned).state
	state.awaitedRevision = awaitedRevision{"12", f.clock.Now().Add(revisionTimeout)}
	for _, event := range []struct {
		version string
		want    planResult
	}{{"11", postponed}, {"12", planned}} {
		f.fleet.Revisions[0].ResourceVersion = event.version
		must(t, f.ctrl.cache.revisions.Update(f.fleet.Revisions[0]))
		f.planAfter(0, event.want)
	}
	state.awaitedRevision.version = "13"
	f.planAfter(revisionTimeout-time.Second, postponed)
	f.planAfter(time.Second, planned)
}

func TestANewGenerationIsNotPlannedBeforeItsPolicyIsConfirmed(t *testing.T) {
	f := newFixture(t, plan.Options{})
	f.fleet.DaemonSet.SetGeneration(2)
	must(t, f.ctrl.cache.daemonSets.Update(f.fleet.DaemonSet))
	f.planAfter(time.Hour, editsUnconfirmed)
	must(t, f.ctrl.cache.daemonSets.Delete(f.fleet.DaemonSet))
	f.planAfter(0, noDaemonSet)
}

func TestAThrottledStatusIsQueuedOnceAtTheEndOfTheInterval(t *testing.T) {
	f := newFixture(t, plan.Options{})
	s := f.planAfter(0, planned)
	if !s.allow(&s.state.statusWrites) {
		t.Fatal("the first write is throttled")
	}
	s.decision = plan.Decision{InFlux: true, Status: &appsv1.DaemonSetStatus{ObservedGeneration: 1}}
	for range 3 {
		f.clock.Step(writeInterval / 4)
		// With no client, a write would panic.
		must(t, s.syncStatus(t.Context()))
	}
	if queued, timers := f.ctrl.queue.Len(), f.clock.Waiters(); queued != 0 || timers != 1 {
		t.Fatalf("within the interval, %d are queued and %d timers are set; want 0 and 1", queued, timers)
	}
	f.clock.Step(writeInterval / 4)
	if f.ctrl.queue.Len() != 1 || !s.allow(&s.state.statusWrites) {
		t.Fatal("at the end of the interval, the DaemonSet is not queued or may not write")
	}
	if s.allow(&s.state.statusWrites) || f.clock.Waiters() != 1 {
		t.Error("the next interval does not throttle, or has no timer")
	}
}

func TestAnIntervalThatGrowsIsQueuedAtItsNewEnd(t *testing.T) {
	f := newFixture(t, plan.Options{})
	s := f.planAfter(0, planned)
	s.allowEvery(&s.state.slotWrites, time.Second)
	s.allowEvery(&s.state.slotWrites, time.Second)
	f.clock.Step(time.Second)
	if s.allowEvery(&s.state.slotWrites, 2*time.Second) || f.clock.Waiters() != 1 {
		t.Error("the longer interval does not throttle, or has no timer")
	}
}

func TestAnInheritedPolicyThatGoesIsMadeAgainAtOnce(t *testing.T) {
	f := newFixture(t, plan.Options{})
	c := f.ctrl.cache
	source := &unstructured.Unstructured{}
	source.SetGroupVersionKind(v1alpha1.ClusterPolicyKind)
	source.SetName("default")
	must(t, c.clusterPolicies.Replace([]any{source}, "11"))
	s := f.planAfter(0, inheritanceDue)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.inheritance.write)
	inherited := &unstructured.Unstructured{Object: fields}
	must(t, errors.Join(err, c.policies.Update(inherited)))

	s.postponeInheritance()
	must(t, c.policies.Delete(inherited))
	f.planAfter(0, inheritanceDue)
}
