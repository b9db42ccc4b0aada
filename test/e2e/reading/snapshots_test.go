package reading_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
)

var sameState = cmp.Options{cmpopts.IgnoreFields(snapshot.Snapshot{}, "Time"), cmpopts.EquateEmpty(), withoutNulls}

// withAgent gives a scope in which a DaemonSet has rolled out.
func withAgent(t *testing.T, nodes int) *harness.Scope {
	t.Helper()
	sc := sandbox.Scope(t, nodes)
	sc.CreateDaemonSet("agent", "agent:1")
	sc.WaitRolledOut("agent", nodes)
	return sc
}

func TestDumpsEqualTheLiveCluster(t *testing.T) {
	sc := withAgent(t, 3)
	sc.SetImage("agent", "agent:2")
	sc.WaitRolledOut("agent", 3)
	scope := snapshot.Scope{Namespace: sc.Namespace}
	get := func(resources, format string) func() manifest.Input {
		return func() manifest.Input {
			return stdin(sandbox.Kubectl(t, "get", "nodes,namespaces,ds,pods,controllerrevisions,"+resources, "-A", "--show-managed-fields", "-o", format))
		}
	}
	info := func(format string) func() manifest.Input {
		return func() manifest.Input { return stdin(sandbox.Kubectl(t, "cluster-info", "dump", "-A", "-o", format)) }
	}
	for name, take := range map[string]func() manifest.Input{
		"get json":          get("events", "json"),
		"get yaml":          get("events", "yaml"),
		"get newer events":  get("events.events.k8s.io", "json"),
		"cluster-info json": info("json"),
		"cluster-info yaml": info("yaml"),
		"cluster-info folder": func() manifest.Input {
			dir := t.TempDir()
			sandbox.Kubectl(t, "cluster-info", "dump", "-A", "--output-directory", dir)
			return manifest.Input{Paths: []string{dir}}
		},
	} {
		// The cluster may move between the two reads.
		harness.Eventually(t, name+" equals the live read", func() error {
			dumped, err := dump.Read(take(), scope)
			harness.Must(t, err)
			served, err := live.Read(t.Context(), sandbox.Config, scope)
			harness.Must(t, err)
			if len(served.Pods) != 3 || len(served.Revisions) != 2 || len(served.Events) == 0 || len(served.Unseen) > 0 {
				return fmt.Errorf("live: %d pods, %d revisions, %d events, unseen %v", len(served.Pods), len(served.Revisions), len(served.Events), served.Unseen)
			}
			if age := served.Time.Sub(dumped.Time); age < 0 || age > 5*time.Minute {
				t.Errorf("%s: the dump's time is %v before now", name, age)
			}
			if strings.HasPrefix(name, "cluster-info") && len(dumped.Unseen) == 1 && dumped.Unseen.Has(snapshot.Revisions, "") {
				served.Revisions, served.Namespaces, dumped.Unseen = nil, nil, nil
			}
			return differ(served, dumped)
		})
	}
}

func differ(served, other *snapshot.Snapshot) error {
	if diff := cmp.Diff(served, other, sameState); diff != "" {
		return errors.New("(-live +other):\n" + diff)
	}
	return nil
}

func TestLiveReadsEveryPage(t *testing.T) {
	sc := sandbox.Scope(t, 0)
	const events = 520
	for i := range events {
		_, err := sandbox.Client.CoreV1().Events(sc.Namespace).Create(t.Context(), &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprint("event-", i)},
			InvolvedObject: corev1.ObjectReference{Kind: "DaemonSet", Namespace: sc.Namespace, Name: "agent"},
			Reason:         "Paged",
		}, metav1.CreateOptions{})
		harness.Must(t, err)
	}
	for _, expiries := range []int32{0, 1, 100} {
		var continued atomic.Int32
		expiring := proxy.New(t, sandbox.Kubeconfig, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
			if r.URL.Query().Has("continue") && continued.Add(1) <= expiries {
				proxy.Refuse(w, apierrors.NewResourceExpired("the continue token is too old"))
				return
			}
			server.ServeHTTP(w, r)
		})
		config, err := clientcmd.BuildConfigFromFlags("", expiring.Kubeconfig)
		harness.Must(t, err)
		served, err := live.Read(t.Context(), config, snapshot.Scope{Namespace: sc.Namespace})
		harness.Must(t, err)
		got := 0
		for _, event := range served.Events {
			if event.Reason == "Paged" {
				got++
			}
		}
		if got != events || continued.Load() == 0 {
			t.Errorf("with %d expired tokens: read %d events after %d further pages, want %d", expiries, got, continued.Load(), events)
		}
	}
}

// account gives an account without rights, and a way to let it list resources.
func account(t *testing.T, sc *harness.Scope) (config *rest.Config, grant func(role, resources string)) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", sandbox.KubeconfigFor(t, sc.Namespace, "reader"))
	harness.Must(t, err)
	return config, func(role, resources string) {
		name := sc.Namespace + "-" + strings.ReplaceAll(resources, ",", "-")
		sc.Kubectl("create", role, name, "--verb=list", "--resource="+resources)
		sc.Kubectl("create", role+"binding", name, "--"+role+"="+name, "--serviceaccount="+sc.Namespace+":reader")
	}
}

func TestLiveSaysWhatItMayNotRead(t *testing.T) {
	sc := withAgent(t, 2)
	config, grant := account(t, sc)
	expect := func(want string) {
		t.Helper()
		harness.Eventually(t, want, func() error {
			s, err := live.Read(t.Context(), config, snapshot.Scope{Namespace: sc.Namespace})
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprintf("%d pods; unseen", len(s.Pods))
				for _, gap := range s.Unseen {
					got += ": " + gap.Part.String()
				}
				got += "."
			}
			if !strings.HasPrefix(got, want) {
				return errors.New(got)
			}
			return nil
		})
	}
	grant("role", "daemonsets")
	expect("no right to list nodes across the cluster; ask for it")
	grant("clusterrole", "nodes")
	expect("0 pods; unseen: pods: revisions: namespaces: events: events about nodes.")
	grant("role", "pods,controllerrevisions")
	expect("2 pods; unseen: pods of other namespaces: namespaces: events: events about nodes.")
}
