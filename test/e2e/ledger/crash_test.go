package ledger_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/test/harness"
)

var (
	fleet = flag.Int("fleet", 60, "nodes in the rollout during which the controller is killed")
	seed  = flag.Uint64("seed", 1, "chooses the moments at which the controller is killed")
)

// observe calls see, under a lock, with every change to a resource. Unlike the harness's observer it keeps nothing, so
// it suits a large fleet.
func observe(t *testing.T, lock *sync.Mutex, resource schema.GroupVersionResource, namespace string, see func(watch.EventType, *metav1.PartialObjectMetadata)) {
	client := metadata.NewForConfigOrDie(sandbox.Config).Resource(resource).Namespace(namespace)
	list, err := client.List(t.Context(), metav1.ListOptions{Limit: 1})
	harness.Must(t, err)
	watcher, err := watchtools.NewRetryWatcherWithContext(t.Context(), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, options)
		},
	})
	harness.Must(t, err)
	go func() {
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(*metav1.PartialObjectMetadata); ok {
				lock.Lock()
				see(event.Type, object)
				lock.Unlock()
			}
		}
	}()
}

// clearAway deletes a scope's pods and nodes in parts: one request for a large fleet can outlast the server's timeout.
func clearAway(t *testing.T, sc *harness.Scope) {
	const part = 100
	ctx, core, now := context.WithoutCancel(t.Context()), sandbox.Client.CoreV1(), *metav1.NewDeleteOptions(0)
	for range len(sc.Nodes) / part {
		harness.Must(t, core.Pods(sc.Namespace).DeleteCollection(ctx, now, metav1.ListOptions{Limit: part}))
	}
	for range len(sc.Nodes) / part {
		harness.Must(t, core.Nodes().DeleteCollection(ctx, now, metav1.ListOptions{Limit: part, LabelSelector: harness.ScopeLabel + "=" + sc.Namespace}))
	}
}

func TestKilledControllersLoseAndRepeatNoRecord(t *testing.T) {
	const kills, patience = 4, 10 * time.Minute
	installCRDs(t)
	nodes, random := *fleet, rand.New(rand.NewPCG(*seed, 0))
	sc := sandbox.Scope(t, nodes)
	t.Cleanup(func() { clearAway(t, sc) })
	fast := []string{"--kube-api-qps=1000", "--kube-api-burst=1000"}
	controller := startRecording(t, fast...)
	sc.CreateDaemonSet("agent", "agent:v1", harness.MaxUnavailable("10%"))
	rolledOut := func() error {
		ds := sc.GetDaemonSet("agent")
		if ds.Status.ObservedGeneration != ds.Generation {
			return fmt.Errorf("generation %d is not observed", ds.Generation)
		}
		return counted(int(min(ds.Status.UpdatedNumberScheduled, ds.Status.NumberAvailable)), nodes)
	}
	harness.EventuallyWithin(t, patience, "the first revision", rolledOut)
	nodeOf := map[types.UID]string{}
	for _, pod := range sc.Pods("agent") {
		nodeOf[pod.UID] = pod.Spec.NodeName
	}

	var lock sync.Mutex
	deleted, writes := map[types.UID]string{}, 0
	observe(t, &lock, schema.GroupVersionResource{Version: "v1", Resource: "pods"}, sc.Namespace, func(kind watch.EventType, pod *metav1.PartialObjectMetadata) {
		if kind == watch.Deleted || pod.DeletionTimestamp != nil {
			deleted[pod.UID] = pod.Name
		}
	})
	observe(t, &lock, v1alpha1.DeletionLogResource, "", func(_ watch.EventType, page *metav1.PartialObjectMetadata) {
		if page.Namespace == sc.Namespace || page.Name == v1alpha1.CheckpointName {
			writes++
		}
	})
	awaitDeletions := func(n int) {
		harness.EventuallyWithin(t, patience, "deletions", func() error {
			lock.Lock()
			defer lock.Unlock()
			return counted(min(len(deleted), n), n)
		})
	}

	began := time.Now()
	sc.SetImage("agent", "agent:v2")
	var outages []time.Time
	for i := range kills {
		awaitDeletions(1 + i*nodes/kills + random.IntN(nodes/kills))
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		controller.Kill()
		outages = append(outages, time.Now().Truncate(time.Second))
		controller = start(t, fast...)
	}
	harness.EventuallyWithin(t, patience, "the second revision", rolledOut)
	awaitDeletions(nodes)
	harness.Eventually(t, "the records", func() error { return counted(min(len(stored(t, sc)), nodes), nodes) })
	harness.WaitLog(t, controller, "Recording deletions")
	harness.Must(t, controller.Stop())
	took := time.Since(began)

	records, revisions := stored(t, sc), sc.Revisions("agent")
	lock.Lock()
	defer lock.Unlock()
	inferred := 0
	for _, d := range records {
		want := []string{deleted[d.PodUID], nodeOf[d.PodUID], "Rollout", revisions[0].Labels["controller-revision-hash"], revisions[1].Labels["controller-revision-hash"]}
		harness.Equal(t, "a pod's one record", []string{d.Pod, d.Node, d.Cause, d.Revision, d.NewRevision}, want)
		if delete(deleted, d.PodUID); d.Inferred {
			inferred++
		}
	}
	harness.Equal(t, "deletions without a record", deleted, nil)
	if inferred == 0 {
		t.Error("no kill came between a deletion and its record, so nothing was tested")
	}
	gaps := deletions(t, sc).Gaps
	for _, outage := range outages {
		if !slices.ContainsFunc(gaps, func(gap ledger.Gap) bool {
			return gap.Recovery == v1alpha1.RecoveryFull && !gap.From.After(outage) && !gap.To.Time.Before(outage)
		}) {
			t.Errorf("no recovered gap holds the kill at %s: %+v", outage, gaps)
		}
	}
	t.Logf("seed %d: %d deletions in %s, %d of them inferred, in %d writes; %d gaps", *seed, len(records), took.Round(time.Second), inferred, writes, len(gaps))
	// A small fleet's few deletions cannot pay for the restarts, nor a starved machine's slow rollout for its checkpoints.
	if most := max(nodes/50, 2*kills+4, int(took/(5*time.Second))); writes > most {
		t.Errorf("%d writes for %d deletions; want at most %d", writes, nodes, most)
	}
}
