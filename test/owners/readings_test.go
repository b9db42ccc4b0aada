package owners_test

import (
	"strings"

	"github.com/argoproj/argo-cd/gitops-engine/pkg/health"
	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"rollcall.dev/rollcall/test/harness"
)

// reading is what kstatus and Argo CD make of a DaemonSet.
type reading struct {
	Kstatus kstatus.Status
	Argo    health.HealthStatusCode
}

var (
	finished   = reading{kstatus.CurrentStatus, health.HealthStatusHealthy}
	unfinished = reading{kstatus.InProgressStatus, health.HealthStatusProgressing}
)

func (a *app) daemonSets() dynamic.ResourceInterface {
	return a.Sandbox.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("daemonsets")).Namespace(a.Namespace)
}

func (a *app) readingOf(ds *unstructured.Unstructured) reading {
	a.t.Helper()
	result, err := kstatus.Compute(ds)
	harness.Must(a.t, err)
	status, err := health.GetResourceHealth(ds, nil)
	harness.Must(a.t, err)
	return reading{result.Status, status.Status}
}

// wantReadings checks that kstatus, Argo CD and kubectl all say whether the release is finished, and that its tool sees no drift.
func (a *app) wantReadings(r release, done bool) {
	a.t.Helper()
	a.wantHealth(r, done)
	harness.Equal(a.t, "the drift under "+r.image, a.tool.drift(r.manifest), nil)
}

// wantHealth leaves the tool alone, which may be at work.
func (a *app) wantHealth(r release, done bool) {
	a.t.Helper()
	ds, err := a.daemonSets().Get(a.t.Context(), a.daemonSet.Name, metav1.GetOptions{})
	harness.Must(a.t, err)
	harness.Equal(a.t, "the readings of "+r.image, a.readingOf(ds), map[bool]reading{true: finished, false: unfinished}[done])
	said := a.Kubectl("rollout", "status", "ds/"+a.daemonSet.Name, "--watch=false")
	harness.Equal(a.t, "whether this is a success: "+said, strings.Contains(said, "successfully rolled out"), done)
}

// neverFinishes starts to watch the DaemonSet. Call the result once its template has gone from a release to another. That
// checks every state that the DaemonSet had with the release, however brief.
func (a *app) neverFinishes(r release) (check func()) {
	a.t.Helper()
	watcher, err := a.daemonSets().Watch(a.t.Context(), metav1.ListOptions{})
	harness.Must(a.t, err)
	states := make(chan *unstructured.Unstructured, 1000)
	go func() {
		defer close(states)
		for event := range watcher.ResultChan() {
			if ds, ok := event.Object.(*unstructured.Unstructured); ok {
				states <- ds
			}
		}
	}()
	return func() {
		a.t.Helper()
		defer watcher.Stop()
		seen := false
		for ds := range states {
			containers, _, _ := unstructured.NestedSlice(ds.Object, "spec", "template", "spec", "containers")
			if containers[0].(map[string]any)["image"] == r.image {
				seen = true
				harness.Equal(a.t, "the readings of "+r.image+" at version "+ds.GetResourceVersion(), a.readingOf(ds), unfinished)
			} else if seen {
				return
			}
		}
		a.t.Errorf("the watch ended before %s had come and gone", r.image)
	}
}
