// Package soak churns a cluster for a long time, and checks that the controller does not grow.
package soak

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

var length = flag.Duration("soak", 0, "how long to churn; 0 skips the test")

const (
	fleetSize = 12
	// The last quarter of the run may exceed the second by this much. The first fills the bounded caches that start does not.
	heapSlack      = 1.05
	goroutineSlack = 2
)

const policy = `{"apiVersion": "rollcall.dev/v1alpha1", "kind": "DaemonSetPolicy", "metadata": {"name": %q}, "spec": {
	"rollout": {"maxUnavailable": 4, "waves": [{"name": "canary", "count": 1, "soak": "0s"}], "onFailure": "Rollback", "gates": {"maxRestarts": 0}}}}`

func TestControllerStaysFlatUnderChurn(t *testing.T) {
	if *length == 0 {
		t.Skip("run `make soak`")
	}
	for _, mode := range []string{"replace", "companion"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			c := start(t, mode)
			var heap, goroutines []int
			for began := time.Now(); time.Since(began) < *length; {
				c.round(len(heap))
				heap = append(heap, c.measure("heap?gc=1&debug=1", `# HeapAlloc = (\d+)`)>>10)
				goroutines = append(goroutines, c.measure("goroutine?debug=1", `total (\d+)`))
				t.Logf("%s: %d KiB, %d goroutines", time.Since(began).Round(time.Second), heap[len(heap)-1], goroutines[len(heap)-1])
			}
			heap, goroutines, rounds := quarters(t, heap), quarters(t, goroutines), len(heap)
			t.Logf("%d rounds; medians by quarter: live heap %v KiB, goroutines %v", rounds, heap, goroutines)
			if float64(heap[3]) > float64(heap[1])*heapSlack || goroutines[3] > goroutines[1]+goroutineSlack {
				t.Errorf("the controller grows; its heap:\n%s", c.profile("heap?gc=1&debug=1"))
			}
		})
	}
}

// churn is a cluster with one DaemonSet that lasts.
type churn struct {
	*harness.Scope

	t        *testing.T
	profiler string
	guarded  bool
}

func start(t *testing.T, mode string) *churn {
	s := harness.New(t, harness.Options{Stock: mode == "companion"})
	s.InstallCRDs(t)
	c := &churn{Scope: s.Scope(t, fleetSize), t: t, profiler: harness.FreeAddress(t), guarded: mode == "companion"}
	args := []string{"--mode=" + mode, "--pprof-bind-address=" + c.profiler, "--deletions-max-count=200"}
	if c.guarded {
		s.InstallGuard(t)
		webhooks := s.Webhooks(t).Register()
		s.Controller(t, append(args, webhooks.Flags()...)...)
		harness.Eventually(t, "the pod webhook", func() error { return webhooks.Reached(c.Namespace) })
	} else {
		s.Controller(t, args...)
	}
	c.install("lasting")
	c.fillHistory("lasting")
	return c
}

// fillHistory rolls out until the archive is full. Churn alone would take half the run for that, and all the while the archive
// and the buffers that carry it would grow.
func (c *churn) fillHistory(name string) {
	const fewRollouts = 2 << 10
	for number := 0; c.archiveBytes(name) < history.MaxArchiveBytes-fewRollouts; number++ {
		c.SetImage(name, fmt.Sprint("agent:earlier-", number))
		c.WaitRolledOut(name, fleetSize)
		c.await(name, v1alpha1.PhaseStable)
	}
}

func (c *churn) archiveBytes(name string) (size int) {
	archives, err := c.Sandbox.Client.AppsV1().ControllerRevisions(c.Namespace).List(c.t.Context(),
		metav1.ListOptions{LabelSelector: revision.ArchiveLabel + "=" + revision.KeptKey(name)})
	harness.Must(c.t, err)
	for _, archive := range archives.Items {
		size = max(size, len(archive.Data.Raw))
	}
	return size
}

// round leaves the cluster as large as it found it, with new names for whatever could be remembered by name.
func (c *churn) round(number int) {
	passing := fmt.Sprint("passing-", number)
	c.install(passing)
	c.runWorkload(passing)

	c.SetImage("lasting", fmt.Sprint("agent:crash-", number))
	c.await("lasting", v1alpha1.PhaseRolledBack)
	c.SetImage("lasting", fmt.Sprint("agent:v", number))
	c.SetImage(passing, "agent:next")
	for range fleetSize / 4 {
		c.replaceOldestNode()
	}
	for _, name := range []string{"lasting", passing} {
		c.WaitRolledOut(name, fleetSize)
		c.await(name, v1alpha1.PhaseStable)
	}

	pods := c.Pods("lasting")
	c.DeletePod(pods[0].Name)
	c.SetPodBehavior(pods[1].Name, simulate.Evict)
	c.Kubectl("delete", "daemonsetpolicy/"+passing, "daemonset/"+passing, "pod/"+passing)
	c.WaitImages(passing, nil)
	// What is kept of a deleted DaemonSet would expire only after the run.
	c.Kubectl("delete", "controllerrevisions", "--selector="+revision.KeptLabel+"="+revision.KeptKey(passing))
	c.Kubectl("delete", "controllerrevisions", "--selector="+revision.ArchiveLabel+"="+revision.KeptKey(passing))
	c.WaitImages("lasting", harness.Everywhere(fmt.Sprint("agent:v", number), c.Nodes...))
	c.WaitRolledOut("lasting", fleetSize)
}

func (c *churn) install(name string) {
	c.CreateDaemonSet(name, "agent:first", harness.MaxUnavailable("4"))
	c.WaitRolledOut(name, fleetSize)
	var object unstructured.Unstructured
	harness.Must(c.t, object.UnmarshalJSON(fmt.Appendf(nil, policy, name)))
	_, err := c.Sandbox.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(c.Namespace).Create(c.t.Context(), &object, metav1.CreateOptions{})
	harness.Must(c.t, err)
	c.await(name, v1alpha1.PhaseStable)
	if c.guarded {
		c.Kubectl("wait", "--for=condition="+v1alpha1.ConditionGuarded, "--timeout="+harness.Timeout.String(), "daemonsetpolicy/"+name)
	}
}

func (c *churn) runWorkload(name string) {
	_, err := c.Sandbox.Client.CoreV1().Pods(c.Namespace).Create(c.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{NodeName: c.Nodes[fleetSize-1], Containers: []corev1.Container{{Name: "main", Image: "service"}}},
	}, metav1.CreateOptions{})
	harness.Must(c.t, err)
}

// replaceOldestNode also collects the node's pods, which Kubernetes would leave for a minute.
func (c *churn) replaceOldestNode() {
	node := c.Nodes[0]
	c.DeleteNode(node)
	c.AddNode()
	harness.Must(c.t, c.Sandbox.Client.CoreV1().Pods(c.Namespace).DeleteCollection(c.t.Context(),
		*metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}))
}

func (c *churn) await(name string, want v1alpha1.Phase) {
	harness.Eventually(c.t, fmt.Sprint(name, " to be ", want), func() error {
		object, err := c.Sandbox.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(c.Namespace).Get(c.t.Context(), name, metav1.GetOptions{})
		harness.Must(c.t, err)
		if phase, _, _ := unstructured.NestedString(object.Object, "status", "phase"); phase != string(want) {
			return fmt.Errorf("%v", object.Object["status"])
		}
		return nil
	})
}

func (c *churn) profile(kind string) string {
	response, err := http.Get("http://" + c.profiler + "/debug/pprof/" + kind)
	harness.Must(c.t, err)
	defer response.Body.Close()
	var text strings.Builder
	_, err = io.Copy(&text, response.Body)
	harness.Must(c.t, err)
	return text.String()
}

func (c *churn) measure(kind, pattern string) int {
	match := regexp.MustCompile(pattern).FindStringSubmatch(c.profile(kind))
	if match == nil {
		c.t.Fatalf("the %s profile has no %s", kind, pattern)
	}
	value, err := strconv.Atoi(match[1])
	harness.Must(c.t, err)
	return value
}

// quarters returns the median of each quarter of the samples.
func quarters(t *testing.T, samples []int) (medians []int) {
	if len(samples) < 4 {
		t.Fatalf("%d rounds show no trend: churn for longer", len(samples))
	}
	for i := range 4 {
		quarter := slices.Sorted(slices.Values(samples[len(samples)*i/4 : len(samples)*(i+1)/4]))
		medians = append(medians, quarter[len(quarter)/2])
	}
	return medians
}
