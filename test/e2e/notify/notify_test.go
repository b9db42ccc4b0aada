// Package notify_test checks what local receivers get from a running controller.
package notify_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/kube/outbox"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

var mode = flag.String("mode", "companion", "the controller's mode")

// secret is in the path of every receiver's address.
const secret = "T0hush"

type message struct {
	// Text is Slack's, and the rest a CloudEvent's.
	Text              string
	ID, Type, Subject string
	Data              struct {
		notice.Facts

		Cluster string
	}
}

// receiver keeps what it is sent. While hangs is set, it keeps that apart, and does not answer.
type receiver struct {
	url   string
	hangs atomic.Bool

	mutex           sync.Mutex
	got, unanswered []message
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/services/" + secret
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.url = serve(t, func(_ http.ResponseWriter, request *http.Request) {
		var m message
		body, _ := io.ReadAll(request.Body)
		if err := json.Unmarshal(body, &m); err != nil {
			t.Errorf("%v in %s", err, body)
		}
		hangs, list := r.hangs.Load(), &r.got
		if hangs {
			list = &r.unanswered
		}
		r.mutex.Lock()
		*list = append(*list, m)
		r.mutex.Unlock()
		if hangs {
			<-request.Context().Done()
		}
	})
	return r
}

func (r *receiver) messages() (got, unanswered []message) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.got), slices.Clone(r.unanswered)
}

func (r *receiver) await(t *testing.T, what string, match func(message) bool) (found message) {
	t.Helper()
	harness.Eventually(t, what, func() error {
		got, _ := r.messages()
		if i := slices.IndexFunc(got, match); i >= 0 {
			found = got[i]
			return nil
		}
		return fmt.Errorf("%+v", got)
	})
	return found
}

func (r *receiver) awaitEvent(t *testing.T, kind notice.Kind, name string) message {
	t.Helper()
	return r.await(t, string(kind)+" of "+name, func(m message) bool { return m.Type == "dev.rollcall."+string(kind) && m.Data.Name == name })
}

func TestEachKindArrivesOnceAcrossAKill(t *testing.T) {
	events, slack, late := newReceiver(t), newReceiver(t), newReceiver(t)
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.Host+r.URL.Path, http.StatusNotFound) })
	file := fmt.Sprintf(`clusterName: prod
notifications:
- {name: events, url: %q, format: CloudEvents, events: [Started, AwaitingApproval, Halted, RolledBack, Completed, RemovalsHeld, Unguarded]}
- {name: slack, url: %q, format: Slack}
- {name: echo, url: %q, format: Slack}
- {name: down, url: "http://%s/%s", format: CloudEvents, retryFor: 2s}
`, events.url, slack.url, echo, harness.FreeAddress(t), secret)

	s := harness.New(t, harness.Options{Stock: *mode == "companion", StockFlags: []string{harness.FastStock}})
	s.InstallCRDs(t)
	if *mode == "companion" {
		s.InstallGuard(t)
	}
	metrics := harness.FreeAddress(t)
	start := func(file string) *process.Process {
		return s.Controller(t, "--mode="+*mode, "--endpoints="+harness.TempFile(t, "endpoints.yaml", file), "--metrics-bind-address="+metrics, "-v=7",
			"--leader-elect-lease-duration=3m", "--leader-elect-renew-deadline=2m")
	}
	first, sc := start(file), s.Scope(t, 3)
	const approval = "{rollout: {waves: [{name: canary, count: 1, approval: Manual}]}}"
	policies := map[string]string{
		"good": approval, "aborted": approval, "halts": "{rollout: {onFailure: Halt, gates: {maxRestarts: 1}}}",
		"typo": "{rollout: {}, removal: {limit: 1}}", "dropped": "{rollout: {}}",
	}
	for name := range policies {
		sc.CreateDaemonSet(name, "agent:v1")
	}
	for name, spec := range policies {
		sc.WaitRolledOut(name, 3)
		sc.ApplyPolicy(name, harness.Brisk(t, spec))
	}
	steer := func(args ...string) { harness.Output(t, s.RollcallCommand(t, append(args, "-n", sc.Namespace)...)) }
	for name := range policies {
		if *mode == "companion" {
			sc.AwaitGuarded(name, v1alpha1.ReasonGuardProved)
		}
		steer("status", name, "--wait")
	}

	// The receiver that hangs delays neither the rollouts nor the other receivers.
	events.hangs.Store(true)
	sc.SetImage("good", "agent:v2")
	sc.SetImage("halts", "agent:crash")
	says := func(words ...string) func(message) bool {
		return func(m message) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(m.Text, word) })
		}
	}
	slack.await(t, "the approval", says("Waiting for approval: "+sc.Namespace+"/good in cluster prod", "agent:v2", "Next: rollcall promote -n "+sc.Namespace+" ds/good"))
	slack.await(t, "the halt", says("Rollout halted", "agent:crash", "Next: rollcall explain"))
	first.Kill()
	events.hangs.Store(false)
	s.Kubectl(t, "delete", "lease", "-n", "kube-system", "rollcall")
	second := start(file + fmt.Sprintf("- {name: late, url: %q, format: CloudEvents}\n", late.url))
	events.awaitEvent(t, notice.AwaitingApproval, "good")
	events.awaitEvent(t, notice.Halted, "halts")
	_, unanswered := events.messages()
	events.await(t, "the unanswered event, under its ID", func(m message) bool { return m.ID == unanswered[0].ID && m.Subject == unanswered[0].Subject })

	sc.Kubectl("delete", "daemonsetpolicy", "dropped")
	sc.Kubectl("patch", "ds", "typo", "-p", `{"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}`)
	sc.SetImage("aborted", "agent:v2")
	steer("promote", "good")
	events.awaitEvent(t, notice.AwaitingApproval, "aborted")
	steer("abort", "aborted", "--reason=<!channel> see <https://x.test|this>")
	if back := events.awaitEvent(t, notice.RolledBack, "aborted").Data; back.Cluster != "prod" || !slices.Equal(back.Images, []string{"agent:v2"}) || back.Reason != "Aborted" {
		t.Errorf("the rollback is told as %+v", back)
	}
	slack.await(t, "the reason, as text", says("Rolled back", "abort by ", "&lt;!channel&gt; see &lt;https://x.test|this&gt;"))
	events.awaitEvent(t, notice.Completed, "good")
	events.awaitEvent(t, notice.RemovalsHeld, "typo")

	doctor := s.Rollcall(t, "doctor", "--test-notifications", "-o", "json")
	direct := s.Rollcall(t, "doctor", "--test-notifications", "-o", "json", "--endpoints", harness.TempFile(t, "endpoints.yaml", file))
	for _, got := range []harness.Result{doctor, direct} {
		for _, want := range []string{"slack has accepted a test message", "echo has not got the test message: it answered 404", "down has not got the test message: it cannot be reached"} {
			if got.ExitCode != 1 || !strings.Contains(got.Stdout, want) {
				t.Errorf("want %q from doctor, got %+v", want, got)
			}
		}
	}
	events.awaitEvent(t, notice.Unguarded, "dropped")
	late.awaitEvent(t, notice.Unguarded, "dropped")

	// The kill may repeat one delivery, under its ID.
	told := func(r *receiver) (all []string) {
		got, _ := r.messages()
		byID := map[string]string{}
		for _, m := range got {
			byID[m.ID] = m.Data.Name + " " + strings.TrimPrefix(m.Type, "dev.rollcall.")
			t.Logf("%s: %s", byID[m.ID], m.Data.Message)
		}
		for _, what := range byID {
			all = append(all, what)
		}
		slices.Sort(all)
		return all
	}
	harness.Equal(t, "the events", told(events), []string{
		" Test", " Test", "aborted AwaitingApproval", "aborted RolledBack", "aborted Started", "dropped Unguarded",
		"good AwaitingApproval", "good Completed", "good Started", "halts Halted", "halts Started", "typo RemovalsHeld", "typo Started",
	})
	harness.Equal(t, "what a new receiver gets by default", told(late), []string{" Test", "aborted AwaitingApproval", "aborted RolledBack", "dropped Unguarded", "typo RemovalsHeld"})

	var scrape string
	harness.Eventually(t, "drops to be counted", func() (err error) {
		scrape, err = harness.Fetch("http://" + metrics + "/metrics")
		for _, labels := range []string{`{reason="Expired",receiver="down"}`, `{reason="Refused",receiver="echo"}`} {
			if series := "rollcall_notifications_dropped_total" + labels; !strings.Contains(scrape, series) || strings.Contains(scrape, series+" 0") {
				err = errors.Join(err, errors.New("no "+series))
			}
		}
		return err
	})
	stored, err := outbox.Store{ConfigMaps: s.Client.CoreV1().ConfigMaps("kube-system")}.Get(t.Context())
	harness.Must(t, err)
	o, err := stored.Outbox()
	harness.Must(t, err)
	kept, err := json.Marshal(o)
	harness.Must(t, err)
	shown := fmt.Sprint(first.Log(), second.Log(), doctor, direct, scrape, string(kept), s.Kubectl(t, "get", "events,daemonsetpolicies,leases", "-A", "-o", "yaml"))
	for _, part := range []string{secret, strings.Split(echo, "/")[2] + "/", strings.Split(events.url, "/")[2] + "/"} {
		if i := strings.Index(shown, part); i >= 0 {
			t.Errorf("an address shows: %s", shown[max(i-200, 0):i+len(part)])
		}
	}
}
