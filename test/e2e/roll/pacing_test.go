package roll_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
)

func TestRollGoesNodeByNodeInPlainLines(t *testing.T) {
	r := newRig(t, 4)
	r.roll().ends(0, "no pod is outdated; 4 of 4 nodes")
	r.SetImage(app, v2)
	r.start("roll", "--dry-run").ends(0, "4 to replace", "agent:v1", "agent:v2")
	r.start("roll", "--dry-run", "-o", "json").ends(0, `"replace": [ "`+r.Nodes[0])
	r.wantDeleted()

	p := r.roll().ends(0, "is available after", "(4/4)", "is rolled out to 4 of 4 nodes; 4 pods replaced")
	if strings.ContainsAny(p.output(), "\x1b\r") || p.said("rollcall's controller") || p.said("webhook") {
		t.Errorf("want plain lines about this roll alone, got %q", p.output())
	}
	r.WaitRolledOut(app, 4)
	r.wantDeleted(r.Nodes...)
	r.wantPeak(1)
	r.wantCause("Rollout")
	harness.Equal(t, "the leases left", r.Kubectl("get", "leases", "-o", "name"), "")
}

func TestFlagsGiveWavesOrderPauseAndSoak(t *testing.T) {
	r := newRig(t, 4)
	n := r.Nodes
	r.LabelNode(n[3], "pool", "staging")
	r.LabelNode(n[1], "rack", "b")
	r.LabelNode(n[2], "rack", "a")
	r.SetImage(app, v2)
	began := time.Now()
	r.roll("--wave", "pool=staging", "--each-value-of", "rack", "--soak", "2s", "--max-unavailable", "100%").
		ends(0, "wave wave-1 begins", "wave rack/a soaks until", "wave rest begins")
	r.wantDeleted(n[3], n[2], n[1], n[0])
	r.wantPeak(1)
	if took := time.Since(began); took < 4*2*time.Second {
		t.Errorf("four soaks of 2s took %s", took)
	}

	r.SetImage(app, "agent:v3")
	began = time.Now()
	r.roll("--min-interval", "3s", "--max-unavailable", "4").ends(0, "Deletions are at least 3s apart")
	if took := time.Since(began); took < 3*3*time.Second {
		t.Errorf("three pauses of 3s took %s", took)
	}
}

func TestPolicyFileGivesTheWavesAndAFlagTheBudget(t *testing.T) {
	r := newRig(t, 5)
	r.setHeldV2()
	p := r.roll("--max-unavailable", "2", "--policy", r.file(policyOf(`
  rollout: {maxUnavailable: 100%, onFailure: Rollback, waves: [{name: first, count: 1, soak: 0s}]}
  eligibility: {cordoned: Hold}
  removal: {limit: 1}`)))
	r.WaitPod(app, r.Nodes[0], v2)
	r.wantNoMoreDeletedThan(1)
	r.letGo(r.Nodes[0])
	r.WaitPod(app, r.Nodes[1], v2)
	r.WaitPod(app, r.Nodes[2], v2)
	r.wantNoMoreDeletedThan(3)
	r.letGo(r.Nodes[1:]...)
	p.ends(0, "onFailure: Rollback needs rollcall's controller", "spec.eligibility needs", "spec.removal needs", "wave first begins")
	r.wantPeak(2)
}

func TestNodesThatCanGetNoPodArePassedOver(t *testing.T) {
	r := newRig(t, 3)
	r.NodeDown(r.Nodes[0])
	r.UpdateNode(r.Nodes[1], harness.NoSchedule("dedicated"))
	r.SetImage(app, v2)
	r.roll().ends(0, "Passed over: "+r.Nodes[0]+": the node is down", "Passed over: "+r.Nodes[1]+": it could get no new pod", "dedicated")
	r.wantDeleted(r.Nodes[2])
}

func TestPrometheusGateHoldsAndThenFails(t *testing.T) {
	r := newRig(t, 3)
	var result, query atomic.Value
	result.Store("")
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		query.Store(request.FormValue("query"))
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[%s]}}`, result.Load())
	}))
	defer prometheus.Close()
	file := r.file(policyOf(`  rollout: {waves: [{count: 1, soak: 0s}], gates: {prometheus: [{name: drops, query: 'drops{node=~"$nodes"}', max: "5", initialDelay: 0s}]}}`))
	r.SetImage(app, v2)
	r.roll("--policy", file).ends(2, "--prometheus-url")

	p := r.roll("--policy", file, "--prometheus-url", prometheus.URL)
	r.WaitPod(app, r.Nodes[0], v2)
	r.wantNoMoreDeletedThan(1)
	result.Store(`{"metric":{},"value":[1,"9"]}`)
	p.ends(1, "failed: ", "drops", "rollout undo")
	r.roll("--policy", file, "--prometheus-url", prometheus.URL).ends(1, "failed: ")
	r.wantDeleted(r.Nodes[0])
	harness.Equal(t, "the query", query.Load(), any(`drops{node=~"(?:`+r.Nodes[0]+`)"}`))
}

func TestPodsAreReplacedOnlyInAWindow(t *testing.T) {
	r := newRig(t, 2)
	window := func(opens time.Time) string {
		opens = opens.UTC()
		return r.file(policyOf(fmt.Sprintf(`  rollout: {waves: [{soak: 0s}], windows: [{cron: "%d %d * * *", duration: 1h, timeZone: UTC}]}`, opens.Minute(), opens.Hour())))
	}
	r.SetImage(app, v2)
	later := time.Now().Add(2 * time.Hour).UTC()
	p := r.roll("--policy", window(later)).await("the next window opens at")
	r.wantNoMoreDeletedThan(0)
	p.signal(os.Interrupt).ends(1, "interrupted", later.Format("15:04"))

	r.roll("--policy", window(time.Now().Add(-10*time.Minute))).ends(0, "2 pods replaced")
	r.wantDeleted(r.Nodes...)
}

func TestRollWaitsForItsPairedDeployment(t *testing.T) {
	r := newRig(t, 2)
	releaseOperator := func(image, version string) {
		r.Kubectl("patch", "deployment", "operator", "--patch", fmt.Sprintf(
			`{"spec": {"template": {"metadata": {"labels": {"version": %q}}, "spec": {"containers": [{"name": "main", "image": %q}]}}}}`, version, image))
	}
	r.UpdateDaemonSet(app, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Labels["version"] = "2" })
	p := r.roll("--policy", r.file(policyOf("  rollout: {waves: [{soak: 0s}], waitFor: [{kind: Deployment, name: operator, sameLabel: version}]}")))
	p.await("Deployment operator does not exist")

	like := r.DaemonSet("operator", "operator:v1")
	like.Spec.Template.Labels["version"] = "1"
	operator := &appsv1.Deployment{ObjectMeta: like.ObjectMeta, Spec: appsv1.DeploymentSpec{Selector: like.Spec.Selector, Template: like.Spec.Template}}
	_, err := sandbox.Client.AppsV1().Deployments(r.Namespace).Create(t.Context(), operator, metav1.CreateOptions{})
	harness.Must(t, err)
	p.await("has version=1; it needs 2")
	releaseOperator("operator:v2-unready", "2")
	p.await("is still rolling out")
	r.wantNoMoreDeletedThan(0)

	releaseOperator("operator:v2", "2")
	p.ends(0, "2 pods replaced")
	r.wantDeleted(r.Nodes...)
}

func TestWaitForDrain(t *testing.T) {
	r := newRig(t, 1)
	_, err := sandbox.Client.CoreV1().Pods(r.Namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.PodSpec{NodeName: r.Nodes[0], Containers: []corev1.Container{{Name: "main", Image: "web"}}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	r.Kubectl("cordon", r.Nodes[0])
	r.SetImage(app, v2)
	p := r.roll("--policy", r.file(policyOf("  rollout: {waves: [{soak: 0s}], nodePreparation: WaitForDrain}"))).await("waiting for the drain of")
	r.wantNoMoreDeletedThan(0)
	r.DeletePod("web")
	p.ends(0, "1 pod replaced")
}

func TestConfirmationOfEachNode(t *testing.T) {
	r := newRig(t, 3)
	r.SetImage(app, v2)
	r.attend("roll").answer("Begin? [y/N]", "\n").ends(1, "3 to replace", "nothing was changed")
	r.attend("roll").answer("Begin? [y/N]", "\x03").ends(1, "nothing was changed")
	r.wantDeleted()

	p := r.attend("roll", "--confirm", "node").answer("Begin? [y/N]", "maybe\n").answer("Answer y or n", "y\n").await(r.Nodes[1] + " is next")
	r.wantNoMoreDeletedThan(1)
	p.answer(r.Nodes[1]+" is next", "yes\n").answer(r.Nodes[2]+" is next", "n\n").ends(1, "stopped, as you asked, with 2 of 3 nodes updated", "Updated █")
	r.wantDeleted(r.Nodes[:2]...)
	if p.said("rollcall promote") {
		t.Errorf("it names a command that needs a stored policy:\n%s", p.output())
	}
	r.attend("roll", "--confirm", "node", "--yes").ends(0, "3 of 3 nodes; 1 pod replaced")
}

func TestGatesAreWatchedWhileAQuestionIsOpen(t *testing.T) {
	r := newRig(t, 3)
	r.SetImage(app, v2)
	p := r.attend("roll", "--canary", "1", "--confirm", "wave", "--yes").await("Go on? [y/N]")
	r.SetPodBehavior(r.WaitPod(app, r.Nodes[0], v2).Name, "crash")
	p.ends(1, "restarted more than 2 times")
	r.wantDeleted(r.Nodes[0])
}

func TestEmptyWaveIsSkippedOnlyByAPerson(t *testing.T) {
	r := newRig(t, 2)
	r.SetImage(app, v2)
	r.roll("--wave", "pool=typo").ends(1, "error: no available node matches wave wave-1")
	r.wantDeleted()
	r.attend("roll", "--wave", "pool=typo").answer("Begin?", "y\n").answer("Skip it?", "y\n").ends(0)
	harness.Equal(t, "the nodes", slices.Sorted(slices.Values(r.deleted())), r.Nodes)
}
