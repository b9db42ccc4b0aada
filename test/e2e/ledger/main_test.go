// Package ledger_test checks the deletion record, with the built binary against a real control plane.
package ledger_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// sandbox has no DaemonSet controller. Top-level tests run one after another, and each starts those that it needs.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) { harness.Main(m, &sandbox, harness.Options{}, 24) }

// installCRDs leaves the cluster with both CRDs and no record.
func installCRDs(t *testing.T) {
	t.Helper()
	clearRecord := func() error {
		logs := sandbox.Dynamic.Resource(v1alpha1.DeletionLogResource).Namespace(metav1.NamespaceSystem)
		_, err := sandbox.Dynamic.Resource(v1alpha1.PolicyResource).List(t.Context(), metav1.ListOptions{})
		return errors.Join(err, logs.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	if clearRecord() != nil {
		sandbox.Kubectl(t, "apply", "-f", harness.InCheckout(t, "deploy/chart/crds"))
		harness.Eventually(t, "the CRDs to be served", clearRecord)
	}
}

func start(t *testing.T, args ...string) *process.Process {
	t.Helper()
	return sandbox.Controller(t, append([]string{"--mode=replace", "--leader-elect=false"}, args...)...)
}

// startRecording returns a controller that has stored its checkpoint.
func startRecording(t *testing.T, args ...string) *process.Process {
	t.Helper()
	controller := start(t, args...)
	harness.WaitLog(t, controller, "Recording deletions")
	harness.Eventually(t, "a checkpoint", func() error {
		for _, page := range pages(t, metav1.NamespaceSystem) {
			if page.Checkpoint != nil && !page.Checkpoint.Stopped {
				return nil
			}
		}
		return errors.New(controller.Tail(5))
	})
	return controller
}

// pages returns a namespace's readable pages, as they are stored.
func pages(t *testing.T, namespace string) (pages []*v1alpha1.DeletionLog) {
	t.Helper()
	list, err := sandbox.Dynamic.Resource(v1alpha1.DeletionLogResource).Namespace(namespace).List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	for _, item := range list.Items {
		if page, err := ledger.Decode(&item); err == nil {
			pages = append(pages, page)
		}
	}
	return pages
}

func stored(t *testing.T, sc *harness.Scope) (records []v1alpha1.Deletion) {
	t.Helper()
	for _, page := range pages(t, sc.Namespace) {
		records = append(records, page.Deletions...)
	}
	return records
}

// recordOf waits for a pod's record, and checks what every record has.
func recordOf(t *testing.T, sc *harness.Scope, pod *corev1.Pod) v1alpha1.Deletion {
	t.Helper()
	var found []v1alpha1.Deletion
	harness.EventuallyWithin(t, 2*harness.Timeout, "the record of "+pod.Name, func() error {
		all := stored(t, sc)
		if found = slices.DeleteFunc(slices.Clone(all), func(d v1alpha1.Deletion) bool { return d.PodUID != pod.UID }); len(found) == 0 {
			return fmt.Errorf("records %+v", all)
		}
		return nil
	})
	d := found[0]
	harness.Equal(t, "records of the pod", len(found), 1)
	harness.Equal(t, "DaemonSet, pod, node and revision", []string{d.DaemonSet, d.Pod, d.Node, d.Revision}, []string{"agent", pod.Name, harness.NodeOf(pod), hashOf(pod)})
	if d.Time.Before(&pod.CreationTimestamp) || metav1.Now().Time.Before(d.Time.Time) {
		t.Errorf("a pod created at %s is recorded as deleted at %s", pod.CreationTimestamp, d.Time)
	}
	return d
}

func hashOf(pod *corev1.Pod) string { return pod.Labels["controller-revision-hash"] }

// running waits until the scope's nodes run an image, and returns their pods in the order of the nodes.
func running(sc *harness.Scope, image string) (pods []*corev1.Pod) {
	sc.WaitRolledOut("agent", len(sc.Nodes))
	byNode := sc.WaitImages("agent", harness.Everywhere(image, sc.Nodes...))
	for _, node := range sc.Nodes {
		pods = append(pods, byNode[node])
	}
	return pods
}

// listing is the output of `deletions -o json`.
type listing struct {
	Items   []ledger.Entry
	Partial bool
	Gaps    []ledger.Gap
	Dropped []ledger.Dropped
}

func rollcall(t *testing.T, sc *harness.Scope, args ...string) harness.Result {
	t.Helper()
	result := sandbox.Rollcall(t, append(args, "-n", sc.Namespace)...)
	if result.ExitCode != 0 {
		t.Fatalf("rollcall %v: exit code %d\n%s%s", args, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result
}

func deletions(t *testing.T, sc *harness.Scope, args ...string) (l listing) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(rollcall(t, sc, append([]string{"deletions", "-o", "json"}, args...)...).Stdout), &l))
	return l
}

// wantText checks that a text has each part, wherever its lines were broken.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	harness.Must(t, harness.Contains(harness.Unwrapped(text), parts...))
}
