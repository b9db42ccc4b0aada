package lifecycle_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
)

// interpose runs a controller that reaches the API server through handle, which passes requests on to server.
func interpose(t *testing.T, handle proxy.Handler) *proxy.Proxy {
	between := proxy.New(t, sandbox.ChartKubeconfig(t, harness.Replace), handle)
	harness.WaitLog(t, soleController(t, "--kubeconfig="+between.Kubeconfig), leading)
	return between
}

func createsPod(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods")
}

// replacing swaps one string for another of the same length in a stream of lines, without holding any line back.
func replacing(body io.ReadCloser, from, to string) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		defer body.Close()
		for lines := bufio.NewReader(body); ; {
			line, readErr := lines.ReadString('\n')
			if _, err := io.WriteString(w, strings.ReplaceAll(line, from, to)); err != nil || readErr != nil {
				w.CloseWithError(readErr)
				return
			}
		}
	}()
	return r
}

// The proxy plays a newer Kubernetes, in which the field subdomain has a name that our libraries do not know.
func TestTemplateFieldUnknownToOurLibrariesReachesPodsAndRevisions(t *testing.T) {
	const known, unknown = `"subdomain"`, `"subfuture"`
	interpose(t, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if createsPod(r) {
			r.Body = replacing(r.Body, unknown, known)
		}
		if strings.Contains(r.URL.Path, "/daemonsets") {
			server.ModifyResponse = func(response *http.Response) error {
				response.Body = replacing(response.Body, known, unknown)
				return nil
			}
		}
		server.ServeHTTP(w, r)
	})
	sc := sandbox.Scope(t, 1)
	sc.CreateDaemonSet(app, v1)
	sc.WaitRolledOut(app, 1)

	sc.UpdateDaemonSet(app, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.Subdomain = "kept" })
	sc.WaitRolledOut(app, 1)
	harness.Equal(t, "the pod's field", sc.WaitImages(app, harness.Everywhere(v1, sc.Nodes...))[sc.Nodes[0]].Spec.Subdomain, "kept")
	if revisions := sc.Revisions(app); len(revisions) != 2 || !bytes.Contains(revisions[1].Data.Raw, []byte(unknown+`:"kept"`)) {
		t.Errorf("want a second revision with the field, got %v", revisions)
	}
}

// Today's API server refuses an empty selector, but may still hold one from extensions/v1beta1. The proxy plays that.
func TestDaemonSetThatSelectsAllPodsIsReportedAndLeftAlone(t *testing.T) {
	sc := sandbox.Scope(t, 1)
	interpose(t, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if strings.Contains(r.URL.Path, "/daemonsets") {
			server.ModifyResponse = func(response *http.Response) error {
				response.Body = replacing(response.Body, `"matchLabels":{"app":"greedy"}`, `"matchLabels":{              }`)
				return nil
			}
		}
		server.ServeHTTP(w, r)
	})
	sc.Kubectl("run", "bystander", "--image=web:v1")
	sc.CreateDaemonSet("greedy", v1)
	harness.Eventually(t, "the event", func() error {
		return harness.Contains(sc.Kubectl("get", "events", "--field-selector=involvedObject.name=greedy",
			`--output=jsonpath={range .items[*]}{.source.component} {.type} {.reason}: {.message}{end}`),
			"daemonset-controller Warning SelectingAll: This daemon set is selecting all pods. A non-empty selector is required.")
	})
	// The controller has had its chance to do harm once it has served a later DaemonSet.
	sc.CreateDaemonSet(app, v1)
	sc.WaitRolledOut(app, 1)
	harness.Equal(t, "its pods", len(sc.Pods("greedy")), 0)
	harness.Equal(t, "its revisions", len(sc.Revisions("greedy")), 0)
	harness.Equal(t, "the bystander's owners", sc.Kubectl("get", "pod/bystander", "--output=jsonpath={.metadata.ownerReferences}"), "")
}

func TestCreationsStartSlowly(t *testing.T) {
	var waiting atomic.Int64
	release := make(chan struct{})
	interpose(t, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if createsPod(r) {
			waiting.Add(1)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		server.ServeHTTP(w, r)
	})
	sc := sandbox.Scope(t, 15)
	sc.CreateDaemonSet(app, v1)

	for _, batch := range []int64{1, 2, 4, 8} {
		isBatch := func() error {
			if n := waiting.Load(); n != batch {
				return fmt.Errorf("%d requests", n)
			}
			return nil
		}
		harness.Eventually(t, fmt.Sprint("a batch of ", batch), isBatch)
		harness.Consistently(t, 200*time.Millisecond, fmt.Sprint("a batch of ", batch), isBatch)
		waiting.Store(0)
		for range batch {
			release <- struct{}{}
		}
	}
	sc.WaitRolledOut(app, 15)
}

func TestLostRequestsAndAnswersDoubleNoPodAndBreakNoBudget(t *testing.T) {
	var writes atomic.Int64
	interpose(t, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if r.Method == http.MethodGet || !strings.Contains(r.URL.Path, "/pods") {
			server.ServeHTTP(w, r)
			return
		}
		// Every third write is lost on the way there, and the others on the way back.
		if writes.Add(1)%3 != 0 {
			server.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.WriteHeader(http.StatusBadGateway)
	})
	sc := sandbox.Scope(t, 3)
	install := sc.Observe(app)
	sc.CreateDaemonSet(app, v1)
	sc.WaitRolledOut(app, 3)
	harness.Equal(t, "pods created", len(install.History().Creations()), 3)

	observer := sc.Observe(app)
	sc.SetImage(app, v2)
	checkCleanRollout(t, sc, observer)
}

func TestCatchesUpAfterAnOutage(t *testing.T) {
	var down atomic.Bool
	between := interpose(t, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, r)
	})
	sc := sandbox.Scope(t, 3)
	sc.CreateDaemonSet(app, v1)
	sc.WaitRolledOut(app, 3)
	pods := sc.WaitImages(app, harness.Everywhere(v1, sc.Nodes...))

	down.Store(true)
	between.CloseClientConnections()
	observer := sc.Observe(app)
	sc.DeletePod(pods[sc.Nodes[0]].Name)
	sc.WaitImages(app, harness.Everywhere(v1, sc.Nodes[1:]...))
	sc.LabelNode(sc.Nodes[1], harness.ScopeLabel, "")
	defer sc.DeleteNode(sc.Nodes[1])
	sc.AddNode()
	down.Store(false)

	sc.WaitImages(app, harness.Everywhere(v1, sc.Nodes[0], sc.Nodes[2], sc.Nodes[3]))
	harness.Equal(t, "deletions", observer.History().Deletions().Nodes(), sc.Nodes[:2])
}

func TestADeletionThatMeetsAConflictIsRepeated(t *testing.T) {
	var refused atomic.Bool
	interpose(t, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if r.Method == http.MethodDelete && !refused.Swap(true) {
			proxy.Refuse(w, apierrors.NewConflict(schema.GroupResource{Resource: "pods"}, app, errors.New("the object has been modified")))
			return
		}
		server.ServeHTTP(w, r)
	})
	sc := sandbox.Scope(t, 1)
	sc.CreateDaemonSet(app, v1)
	sc.WaitRolledOut(app, 1)
	observer := sc.Observe(app)
	sc.SetImage(app, v2)
	checkCleanRollout(t, sc, observer)
	harness.Equal(t, "a deletion was refused", refused.Load(), true)
}
