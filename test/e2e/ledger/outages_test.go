package ledger_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
)

// forgetful returns a flag that sends a controller through a proxy, for which some of the history of pods has expired.
// The real server takes minutes to forget.
func forgetful(t *testing.T, expired func(url.Values) bool) string {
	return "--kubeconfig=" + proxy.New(t, sandbox.ChartKubeconfig(t, harness.Replace), func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if r.URL.Path == "/api/v1/pods" && expired(r.URL.Query()) {
			proxy.Refuse(w, apierrors.NewResourceExpired("too old resource version"))
			return
		}
		server.ServeHTTP(w, r)
	}).Kubeconfig
}

func TestADaemonSetThatWentInAGapIsBlamedOnlyForWhatFollowed(t *testing.T) {
	refusing := "--kubeconfig=" + proxy.New(t, sandbox.ChartKubeconfig(t, harness.Replace), func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if path.Base(r.URL.Path) == "daemonsets" && isReplay(r.URL.Query()) {
			proxy.Refuse(w, apierrors.NewServiceUnavailable("try later"))
			return
		}
		server.ServeHTTP(w, r)
	}).Kubeconfig
	for name, c := range map[string]struct {
		cascade string
		flags   []string
		second  string
	}{
		"in the background":         {"background", nil, "DaemonSetDeleted"},
		"in the foreground":         {"foreground", nil, "DaemonSetDeleted"},
		"its history cannot be had": {"background", []string{refusing}, "Unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			installCRDs(t)
			controller := startRecording(t)
			sc := sandbox.Scope(t, 2)
			sc.CreateDaemonSet("agent", "agent:v1")
			pods := running(sc, "agent:v1")
			harness.Must(t, controller.Stop())

			sc.DeletePod(pods[0].Name)
			sandbox.Kubectl(t, "delete", "-n", sc.Namespace, "ds/agent", "--cascade="+c.cascade)
			sc.WaitImages("agent", map[string]string{})
			start(t, c.flags...)
			harness.Equal(t, "causes", []string{recordOf(t, sc, pods[0]).Cause, recordOf(t, sc, pods[1]).Cause}, []string{"Unknown", c.second})
		})
	}
}

func isReplay(query url.Values) bool { return query.Get("timeoutSeconds") == "3" }

func TestOutages(t *testing.T) {
	installCRDs(t)
	controller := startRecording(t)
	sc := sandbox.Scope(t, 3)
	sc.CreateDaemonSet("agent", "agent:v1", func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["kubernetes.io/os"] = "linux" })
	first := running(sc, "agent:v1")

	// The records of a controller that is told to stop are not left to deduction.
	sc.SetImage("agent", "agent:v2")
	second := running(sc, "agent:v2")
	harness.Must(t, controller.Stop())
	records := stored(t, sc)
	if len(records) != len(first) || slices.ContainsFunc(records, func(d v1alpha1.Deletion) bool { return d.Inferred || d.Cause != "Rollout" }) {
		t.Errorf("records after a shutdown: %+v", records)
	}
	wantText(t, rollcall(t, sc, "deletions").Stdout, "no controller has been keeping the record")

	// What happens with no controller is recovered, and not guessed at.
	sc.DeletePod(second[0].Name)
	sc.LabelNode(sc.Nodes[1], "kubernetes.io/os", "plan9")
	sc.DeletePod(second[1].Name)
	sc.WaitImages("agent", harness.Everywhere("agent:v2", sc.Nodes[2]))
	controller = start(t)
	harness.Equal(t, "causes", []string{recordOf(t, sc, second[0]).Cause, recordOf(t, sc, second[1]).Cause}, []string{"Unknown", "Unknown"})
	harness.Must(t, controller.Stop())

	// With the watch history gone, the pods of the checkpoint still show which have vanished.
	vanish := func(name string) {
		harness.Must(t, sandbox.Client.CoreV1().Pods(sc.Namespace).Delete(t.Context(), name, *metav1.NewDeleteOptions(0)))
	}
	vanish(second[2].Name)
	controller = start(t, forgetful(t, isReplay))
	wantText(t, recordOf(t, sc, second[2]).Detail, "the deletion was not seen")
	third := sc.WaitImages("agent", harness.Everywhere("agent:v2", sc.Nodes[0], sc.Nodes[2]))
	harness.Must(t, controller.Stop())

	// With those gone too, only the gap can say that something may be missing.
	vanish(third[sc.Nodes[0]].Name)
	controller = start(t, forgetful(t, func(query url.Values) bool { return isReplay(query) || query.Get("resourceVersionMatch") == "Exact" }))
	harness.WaitLog(t, controller, "Recording deletions")
	harness.Must(t, controller.Stop())

	var recoveries []v1alpha1.Recovery
	for _, page := range pages(t, sc.Namespace) {
		for _, gap := range page.Gaps {
			recoveries = append(recoveries, gap.Recovery)
		}
	}
	harness.Equal(t, "recoveries", recoveries, []v1alpha1.Recovery{v1alpha1.RecoveryFull, v1alpha1.RecoveryPartial, v1alpha1.RecoveryNone})
	harness.Equal(t, "records", len(stored(t, sc)), 6)
	wantText(t, rollcall(t, sc, "deletions").Stdout, "deletions from then may be missing")
}

func TestTheNextControllerDoesNotCountAPodThatIsStillTerminating(t *testing.T) {
	installCRDs(t)
	controller := startRecording(t)
	sc := sandbox.Scope(t, 2)
	sc.CreateDaemonSet("agent", "agent:v1")
	pods := running(sc, "agent:v1")
	evict := func(pod *corev1.Pod) {
		harness.Must(t, sandbox.Client.CoreV1().Pods(sc.Namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
		recordOf(t, sc, pod)
	}
	sc.Kubectl("patch", "pod", pods[0].Name, "--patch", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	defer sc.Kubectl("patch", "pod", pods[0].Name, "--patch", `{"metadata": {"finalizers": null}}`)
	evict(pods[0])
	harness.Must(t, controller.Stop())

	address := harness.FreeAddress(t)
	startRecording(t, "--metrics-bind-address="+address)
	evict(pods[1])
	series := `rollcall_pod_deletions_total{cause="Evicted",daemonset="agent",daemonset_namespace="` + sc.Namespace + `"}`
	harness.Equal(t, "evictions counted", metric(t, address, series), "1")
}

// killAtFirstDeletion runs a controller whose writes to the record are slow, and kills it as soon as it has deleted a pod.
func killAtFirstDeletion(t *testing.T) {
	t.Helper()
	deleted, markDeleted := context.WithCancel(t.Context())
	defer markDeleted()
	between := proxy.New(t, sandbox.ChartKubeconfig(t, harness.Replace), func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/deletionlogs") {
			select {
			case <-deleted.Done():
			case <-time.After(time.Second):
			}
		}
		if deleted.Err() != nil {
			proxy.Refuse(w, apierrors.NewServiceUnavailable("the controller is dead"))
			return
		}
		server.ServeHTTP(w, r)
		if r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/pods/") {
			markDeleted()
		}
	})
	controller := start(t, "--kubeconfig="+between.Kubeconfig)
	harness.Eventually(t, "a deletion", func() error {
		if deleted.Err() == nil {
			return errors.New(controller.Tail(5))
		}
		return nil
	})
	controller.Kill()
}

func TestAControllerThatIsKilledAtOnceLosesNoRecord(t *testing.T) {
	for name, c := range map[string]struct {
		lostCheckpoint, lostPages bool
		want                      v1alpha1.Recovery
	}{
		"the first ever":          {true, true, v1alpha1.RecoveryFull},
		"after a clean stop":      {false, false, v1alpha1.RecoveryFull},
		"after a lost checkpoint": {true, false, v1alpha1.RecoveryNone},
	} {
		t.Run(name, func(t *testing.T) {
			installCRDs(t)
			controller := startRecording(t)
			sc := sandbox.Scope(t, 1)
			sc.CreateDaemonSet("agent", "agent:v1")
			pod := running(sc, "agent:v1")[0]
			harness.Must(t, controller.Stop())
			if c.lostCheckpoint {
				installCRDs(t)
			}
			if c.lostPages {
				sc.Kubectl("delete", "deletionlogs", "--all")
			}

			sc.SetImage("agent", "agent:v2")
			killAtFirstDeletion(t)
			sc.WaitImages("agent", map[string]string{})
			start(t)
			harness.Equal(t, "cause", recordOf(t, sc, pod).Cause, "Rollout")
			if gaps := deletions(t, sc).Gaps; len(gaps) != 1 || gaps[0].Recovery != c.want {
				t.Errorf("want one gap with the recovery %s, got %+v", c.want, gaps)
			}
		})
	}
}
