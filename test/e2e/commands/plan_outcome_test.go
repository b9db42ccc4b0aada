package commands_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/test/harness"
)

// readyPods returns the Ready pod of a result's DaemonSet on each node, and the nodes that have another.
func readyPods(t *testing.T, s *harness.Sandbox, r preview.Result) (ready map[string]types.UID, unready []string) {
	pods, err := s.Client.CoreV1().Pods(r.Namespace).List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	ready = map[string]types.UID{}
	for _, pod := range pods.Items {
		if snapshot.DaemonSetOf(&pod) != r.Name {
			continue
		}
		if harness.PodReady(&pod) {
			ready[pod.Spec.NodeName] = pod.UID
		} else {
			unready = append(unready, harness.NodeOf(&pod))
		}
	}
	return ready, unready
}

// actAsPlanned makes a change, and waits until exactly the pods that its results name have come and gone.
func actAsPlanned(t *testing.T, s *harness.Sandbox, results []preview.Result, act func()) {
	t.Helper()
	before := make([]map[string]types.UID, len(results))
	for i, r := range results {
		before[i], _ = readyPods(t, s, r)
	}
	act()
	options := cmp.Options{cmpopts.SortSlices(func(a, b string) bool { return a < b }), cmpopts.EquateEmpty()}
	for i, r := range results {
		// The sandbox's kubelets start a pod whose ConfigMap is missing.
		if hasWarning(r, preview.MissingObject) {
			r.Stuck = nil
		}
		started := slices.DeleteFunc(slices.Clone(r.Create), func(node string) bool { return slices.Contains(r.Stuck, node) })
		harness.Eventually(t, "the plan of "+r.Name+" to come true", func() error {
			ds, err := s.Client.AppsV1().DaemonSets(r.Namespace).Get(t.Context(), r.Name, metav1.GetOptions{})
			if err != nil || ds.Status.ObservedGeneration != ds.Generation {
				return fmt.Errorf("the controller has not seen the change (%w)", err)
			}
			now, unready := readyPods(t, s, r)
			if diff := cmp.Diff(podChanges{started, r.Replace, r.Remove}, changesBetween(before[i], now), options) + cmp.Diff(r.Stuck, unready, options); diff != "" {
				return fmt.Errorf("(-planned +happened):\n%s", diff)
			}
			return nil
		})
	}
}

func hasWarning(r preview.Result, code preview.Code) bool {
	return slices.ContainsFunc(r.Warnings, func(w preview.Finding) bool { return w.Code == code })
}

// These DaemonSets select every node, so this has its own sandbox, set up as the demo's is.
func TestTheDemosManifestsDoAsPlanned(t *testing.T) {
	t.Parallel()
	sc := newGuarded(t, 4).Scope
	own := sc.Sandbox
	apply := func(name string) preview.Result {
		file := harness.InCheckout(t, name)
		results := plans(t, own, "-n", sc.Namespace, "-f", file)
		actAsPlanned(t, own, results, func() { sc.Kubectl("apply", "-f", file) })
		return results[0]
	}

	harness.Equal(t, "the nodes that get a pod", apply("demo/agent.yaml").Create, sc.Nodes)
	harness.Equal(t, "the cluster policy", apply("demo/default-policy.yaml").ClusterPolicy, "default")
	rehearsed := apply("demo/policy.yaml")
	sc.AwaitGuarded("agent", v1alpha1.ReasonGuardProved)
	release := apply("examples/demo/release.yaml")
	harness.Equal(t, "the waves", len(release.Waves), len(rehearsed.Waves))
	pods := sc.Pods("agent")
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var order []string
	for _, pod := range pods {
		order = append(order, pod.Spec.NodeName)
	}
	harness.Equal(t, "the order of the nodes", order, release.Replace)
	wantOutput(t, own.Rollcall(t, "status", "agent", "-n", sc.Namespace, "--wait", "--timeout=1m"), 0, "is rolled out")

	harness.Equal(t, "the nodes that are held", len(apply("examples/demo/typo.yaml").Held), 4)
	wantOutput(t, own.Rollcall(t, "status", "agent", "-n", sc.Namespace, "--wait", "--timeout=1m"), 1, "matches no node")
	sc.WaitImages("agent", harness.Everywhere("example.com/agent:v4", sc.Nodes...))
}

// absence matches a warning that an object is missing, or is yet to be made by a workload, none of which runs in the sandbox.
var absence = regexp.MustCompile(`(\w+) ([a-z0-9.-]+)(?: \([^)]*\) is in neither|: it does not exist yet)`)

// installAsPlanned installs a file of published manifests, supplying each object that the plan misses, and then restarts its pods.
func installAsPlanned(t *testing.T, s *harness.Sandbox, file string) {
	apply := func(file string) { harness.Run(t, s.KubectlCommand(t, "apply", "-f", file)) } // It may have objects of kinds that are not served.
	results := plans(t, s, "-f", file)
	for _, r := range results {
		defer s.Kubectl(t, "delete", "ds", "-n", r.Namespace, r.Name, "--cascade=foreground", "--ignore-not-found")
		t.Logf("%s: %d to create, %d stuck; warnings %v", r.Name, len(r.Create), len(r.Stuck), r.Warnings)
	}
	if slices.ContainsFunc(results, func(r preview.Result) bool { return hasWarning(r, preview.PodRefused) }) {
		said := harness.Run(t, s.KubectlCommand(t, "apply", "-f", file)).Stderr
		for _, r := range results {
			awaitRefusal(t, s, r, said)
			harness.Run(t, s.KubectlCommand(t, "delete", "ds", "-n", r.Namespace, r.Name))
		}
	}
	for _, r := range results {
		for _, match := range absence.FindAllStringSubmatch(fmt.Sprint(r.Warnings), -1) {
			create := []string{"create", strings.ToLower(match[1]), match[2]}
			if match[1] == "Secret" {
				create = slices.Insert(create, 2, "generic")
				harness.Run(t, s.KubectlCommand(t, "create", "namespace", r.Namespace)) // It may be only in the file so far.
			}
			// This would fail if the object were there, unless another DaemonSet of the file needs it too.
			if got := harness.Run(t, s.KubectlCommand(t, append(create, "-n", r.Namespace)...)); got.ExitCode != 0 && len(results) == 1 {
				t.Errorf("%s was said to be missing: %s", match[0], got.Stderr)
			}
		}
	}
	harness.Eventually(t, "a plan that misses nothing", func() error {
		results = plans(t, s, "-f", file)
		if i := slices.IndexFunc(results, func(r preview.Result) bool {
			return hasWarning(r, preview.PodRefused) || hasWarning(r, preview.MissingObject)
		}); i >= 0 {
			return fmt.Errorf("%+v", results[i].Warnings)
		}
		return nil
	})
	actAsPlanned(t, s, results, func() { apply(file) })

	for _, r := range results {
		patch := `{"spec":{"minReadySeconds":0,"template":{"metadata":{"labels":{"restarted":"true"}}}}}`
		next := manifestFile(t, s.Kubectl(t, "patch", "ds", "-n", r.Namespace, r.Name, "-p", patch, "--dry-run=client", "-o", "yaml"))
		actAsPlanned(t, s, plans(t, s, "-f", next), func() { s.Kubectl(t, "patch", "ds", "-n", r.Namespace, r.Name, "-p", patch) })
	}
}

// awaitRefusal waits until a pod that is planned as refused has been. Said is what the apply has reported.
func awaitRefusal(t *testing.T, s *harness.Sandbox, r preview.Result, said string) {
	if !hasWarning(r, preview.PodRefused) || strings.Contains(said, fmt.Sprintf("namespaces %q not found", r.Namespace)) {
		return
	}
	harness.Eventually(t, "the pod of "+r.Name+" to be refused", func() error {
		return harness.Contains(s.Kubectl(t, "get", "events", "-n", r.Namespace, "--field-selector=involvedObject.name="+r.Name), "FailedCreate")
	})
}
