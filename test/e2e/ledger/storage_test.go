package ledger_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestTheServerKeepsAllThatReleasesHaveStored(t *testing.T) {
	installCRDs(t)
	paths, err := filepath.Glob(harness.InCheckout(t, "api/v1alpha1/testdata/stored/*/*.yaml"))
	if err != nil || len(paths) < 2 {
		t.Fatalf("fixtures %v: %v", paths, err)
	}
	for _, path := range paths {
		sc := sandbox.Scope(t, 0)
		var want unstructured.Unstructured
		data, err := os.ReadFile(path)
		harness.Must(t, errors.Join(err, yaml.Unmarshal(data, &want)))
		resource, namespace := v1alpha1.DeletionLogResource, sc.Namespace
		switch want.GetKind() {
		case v1alpha1.PolicyKind.Kind:
			resource = v1alpha1.PolicyResource
		case v1alpha1.ClusterPolicyKind.Kind:
			resource, namespace = v1alpha1.ClusterPolicyResource, metav1.NamespaceNone
			t.Cleanup(func() { sandbox.DeleteClusterPolicy(t, want.GetName()) })
		case "ControllerRevision":
			resource = appsv1.SchemeGroupVersion.WithResource("controllerrevisions")
		}
		want.SetNamespace(namespace)
		client := sandbox.Dynamic.Resource(resource).Namespace(namespace)
		got, err := client.Create(t.Context(), &want, metav1.CreateOptions{})
		if err == nil && resource == v1alpha1.PolicyResource {
			got.Object["status"] = want.Object["status"]
			got, err = client.UpdateStatus(t.Context(), got, metav1.UpdateOptions{})
		} else if err == nil && resource == v1alpha1.DeletionLogResource {
			wantText(t, rollcall(t, sc, "why", "agent-x7k2p").Stdout, "was deleted: Placement", "nodeSelector wants pool=blue")
		}
		harness.Must(t, err)
		for field, value := range want.Object {
			if field != "metadata" {
				harness.Equal(t, filepath.Base(path)+": "+field, got.Object[field], value)
			}
		}
	}
}

func TestWithoutTheCRDAndThenWithIt(t *testing.T) {
	sandbox.Kubectl(t, "delete", "--ignore-not-found", "-f", harness.InCheckout(t, "deploy/chart/crds"))
	const saying = "Keeping no record of deletions"
	controller := start(t)
	sc := sandbox.Scope(t, 1)
	s := &stage{sc, t}
	failed := s.install()
	harness.WaitLog(t, controller, saying)
	sc.SetPodBehavior(failed.Name, simulate.Evict)
	harness.Eventually(t, "events to show the failure", func() error {
		if l := deletions(t, sc, "--cause=PodFailed"); len(l.Items) != 1 || !l.Partial || !l.Items[0].Partial || l.Items[0].Node != sc.Nodes[0] {
			return fmt.Errorf("%+v", l)
		}
		return nil
	})
	next := running(sc, "agent:v1")[0]
	why := rollcall(t, sc, "why", "pod/"+failed.Name)
	wantText(t, why.Stdout, "was deleted: PodFailed (unexpected)", "not recorded", "Replaced by "+next.Name)
	wantText(t, why.Stderr, "this is partial", "no rollcall controller has kept a record")

	installCRDs(t)
	harness.WaitLog(t, controller, "Recording deletions")
	sc.DeletePod(next.Name)
	harness.Equal(t, "cause", recordOf(t, sc, next).Cause, "External")
	harness.Equal(t, "mentions of the missing CRD", strings.Count(controller.Log(), saying), 1)
	harness.Equal(t, "gaps", deletions(t, sc).Gaps, nil)
}

func metric(t *testing.T, address, name string) string {
	text, err := harness.Fetch("http://" + address + "/metrics")
	harness.Must(t, err)
	return strings.TrimPrefix(regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(name)+` .*`).FindString(text), name+" ")
}

// writePage stores a page as an earlier controller would have.
func writePage(t *testing.T, sc *harness.Scope, name string, records ...v1alpha1.Deletion) {
	page := ledger.NewPage(sc.Namespace, name, time.Now().Add(-30*24*time.Hour))
	page.Deletions, page.Written = records, metav1.Now()
	text, err := yaml.Marshal(page)
	harness.Must(t, err)
	sc.Create(string(text))
}

func past(n int, age time.Duration, node func(int) string) (records []v1alpha1.Deletion) {
	for i := range n {
		name := fmt.Sprintf("agent-%.0f-%d", age.Hours(), i)
		records = append(records, v1alpha1.Deletion{
			Time: metav1.NewTime(time.Now().Add(-age + time.Duration(i)*time.Second)), DaemonSet: "agent", Pod: name, PodUID: types.UID(name), Node: node(i), Cause: "PodFailed",
		})
	}
	return records
}

func eachItsOwn(i int) string { return fmt.Sprint("node-", i) }

func awaitDropped(t *testing.T, sc *harness.Scope, kept int, dropped ...string) {
	t.Helper()
	harness.Eventually(t, "records to be dropped", func() error { return counted(len(stored(t, sc)), kept) })
	var got []string
	for _, d := range deletions(t, sc).Dropped {
		got = append(got, strings.TrimSpace(fmt.Sprint(d.Count, " ", d.Reason, " ", d.Node)))
	}
	harness.Equal(t, "notices", got, dropped)
}

func TestStorage(t *testing.T) {
	installCRDs(t)
	address := harness.FreeAddress(t)
	aged := sandbox.Scope(t, 0)
	writePage(t, aged, "page-000001", past(5, 72*time.Hour, eachItsOwn)...)
	writePage(t, aged, "page-000002", past(3, time.Hour, eachItsOwn)...)
	startRecording(t, "--deletions-max-age=48h", "--deletions-max-count=30", "--metrics-bind-address="+address)

	t.Run("age, in a namespace with no DaemonSet left", func(t *testing.T) {
		t.Parallel()
		awaitDropped(t, aged, 3, "5 Age")
		harness.Equal(t, "pages", len(pages(t, aged.Namespace)), 1)
		wantText(t, rollcall(t, aged, "deletions", "ds/agent").Stdout, "Dropped 5 records up to")
	})
	t.Run("count", func(t *testing.T) {
		t.Parallel()
		sc := sandbox.Scope(t, 1)
		writePage(t, sc, "page-000001", past(30, time.Hour, eachItsOwn)...)
		pod := (&stage{sc, t}).install()
		sc.DeletePod(pod.Name)
		recordOf(t, sc, pod)
		awaitDropped(t, sc, 27, "4 Count")
		harness.Equal(t, "the oldest that is kept", stored(t, sc)[0].Node, "node-4")
	})
	t.Run("a flapping node", func(t *testing.T) {
		t.Parallel()
		sc := sandbox.Scope(t, 1)
		writePage(t, sc, "page-000001", past(10, 5*time.Hour, eachItsOwn)...)
		writePage(t, sc, "page-000002", past(20, time.Hour, func(int) string { return sc.Nodes[0] })...)
		pod := (&stage{sc, t}).install()
		sc.DeletePod(pod.Name)
		recordOf(t, sc, pod)
		awaitDropped(t, sc, 27, "4 Flapping "+sc.Nodes[0])
		harness.Equal(t, "the older records of other nodes", len(deletions(t, sc, "--since=6h").Items)-len(deletions(t, sc, "--node", sc.Nodes[0]).Items), 10)
	})
	t.Run("a record that cannot be written", func(t *testing.T) {
		t.Parallel()
		sc := sandbox.Scope(t, 1)
		sc.Kubectl("create", "quota", "none", "--hard=count/deletionlogs.rollcall.dev=0")
		harness.Eventually(t, "the quota to hold", func() error {
			cmd := sandbox.KubectlCommand(t, "create", "-n", sc.Namespace, "--dry-run=server", "-f", "-")
			const probe = "{apiVersion: rollcall.dev/v1alpha1, kind: DeletionLog, metadata: {name: probe}, format: 1}"
			if result := harness.Run(t, harness.WithStdin(cmd, probe)); !strings.Contains(result.Stderr, "quota") {
				return errors.New(result.Stdout + result.Stderr)
			}
			return nil
		})
		s := &stage{sc, t}
		s.install()
		old, _ := s.update()
		harness.Eventually(t, "the metrics to show it", func() error {
			if failures, pending := metric(t, address, "rollcall_deletion_log_failures_total"), metric(t, address, "rollcall_deletion_records_pending"); failures == "0" || pending == "0" {
				return fmt.Errorf("%s failures, %s pending", failures, pending)
			}
			return nil
		})
		harness.Equal(t, "records", stored(t, sc), nil)
		sc.Kubectl("delete", "quota", "none")
		d := recordOf(t, sc, old)
		harness.Equal(t, "cause", fmt.Sprint(d.Cause, " ", d.Inferred), "Rollout false")
		// A record can be read before its writer has the server's answer.
		harness.Eventually(t, "one recorded rollout to be counted", func() error {
			if written := metric(t, address, `rollcall_deletion_records_written_total{cause="Rollout"}`); written != "1" {
				return fmt.Errorf("%q", written)
			}
			return nil
		})
	})
	t.Run("readers", func(t *testing.T) {
		t.Parallel()
		sc := sandbox.Scope(t, 1)
		sc.Create("{apiVersion: rollcall.dev/v1alpha1, kind: DeletionLog, metadata: {name: page-000001}, format: 2}")
		pod := (&stage{sc, t}).install()
		sc.DeletePod(pod.Name)
		want := []ledger.Entry{{Namespace: sc.Namespace, Deletion: recordOf(t, sc, pod)}}
		wantText(t, rollcall(t, sc, "explain", "ds/agent").Stdout, pod.Name+" was deleted at", "(External, inferred)")
		wantText(t, rollcall(t, sc, "why", pod.Name).Stdout, "Replaced by "+running(sc, "agent:v1")[0].Name)
		wantText(t, rollcall(t, sc, "deletions").Stderr, "skipped a page", "page-000001", "format 2", "upgrade rollcall")

		sc.Kubectl("delete", "ds", "agent", "--cascade=orphan")
		sc.DeleteNode(sc.Nodes[0])
		sc.Kubectl("create", "role", "reader", "--verb=list", "--resource=deletionlogs.rollcall.dev")
		sc.Kubectl("create", "rolebinding", "reader", "--role=reader", "--serviceaccount="+sc.Namespace+":reader")
		reader := "--kubeconfig=" + sandbox.KubeconfigFor(t, sc.Namespace, "reader")
		harness.Eventually(t, "the right to count", func() error { return counted(sandbox.Rollcall(t, "deletions", reader).ExitCode, 0) })
		harness.Equal(t, "records, read with one right", deletions(t, sc, "ds/agent", reader).Items, want)
		wantText(t, rollcall(t, sc, "why", pod.Name, reader).Stdout, "was deleted: External (unexpected)")
		elsewhere := sandbox.Rollcall(t, "deletions", "-n", aged.Namespace, reader)
		harness.Equal(t, "exit code in another namespace", elsewhere.ExitCode, 2)
		wantText(t, elsewhere.Stderr, "no right to list deletionlogs in namespace "+aged.Namespace)

		dump := filepath.Join(t.TempDir(), "dump.yaml")
		harness.Must(t, os.WriteFile(dump, []byte(sc.Kubectl("get", "deletionlogs", "-o", "yaml")), 0o600))
		harness.Equal(t, "records of a dump", deletions(t, sc, "--from", dump).Items, want)
	})
}
