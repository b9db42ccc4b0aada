package check_test

import (
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
)

var (
	noon   = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
	smoke  = check.Request{Kind: check.Prometheus, Gate: "smoke", Revision: &revision.Revision{Hash: "v2"}, Scope: "node-1"}
	passed = check.Result{State: check.Pass}
)

// sent returns a cache that has sent smoke at noon, and the request.
func sent(t *testing.T) (*check.Cache, check.Request) {
	t.Helper()
	cache := &check.Cache{}
	requests, _ := cache.Send([]check.Need{{Request: smoke}, {Request: smoke}}, noon)
	if len(requests) != 1 {
		t.Fatalf("sent %d requests for one check", len(requests))
	}
	return cache, requests[0]
}

func TestAPassHoldsOnlyForWhatWasChecked(t *testing.T) {
	cache, request := sent(t)
	cache.Receive(request, passed, noon)
	for name, c := range map[string]struct {
		edit  func(*check.Need)
		after time.Duration
		want  check.State
	}{
		"the same check":     {func(*check.Need) {}, 15 * time.Second, check.Pass},
		"another kind":       {func(n *check.Need) { n.Request.Kind = check.DryRun }, 0, check.Pending},
		"another gate":       {func(n *check.Need) { n.Request.Gate = "drops" }, 0, check.Pending},
		"another revision":   {func(n *check.Need) { n.Request.Revision = &revision.Revision{Hash: "v3"} }, 0, check.Pending},
		"another node":       {func(n *check.Need) { n.Request.Scope = "node-2" }, 0, check.Pending},
		"every node":         {func(n *check.Need) { n.Request.Scope = "" }, 0, check.Pending},
		"too long ago":       {func(*check.Need) {}, 16 * time.Second, check.Pending},
		"before a soak ends": {func(n *check.Need) { n.NotBefore = noon.Add(time.Second) }, time.Second, check.Pending},
	} {
		need := check.Need{Request: smoke}
		c.edit(&need)
		if got := cache.Result(need, noon.Add(c.after)).State; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestACheckIsRepeatedOnlyAfterItsResult(t *testing.T) {
	cache, request := sent(t)
	needs, later := []check.Need{{Request: smoke}}, noon.Add(time.Minute)
	if requests, next := cache.Send(needs, later); len(requests) > 0 || !next.IsZero() {
		t.Errorf("while it runs: sent %d, and the next is due at %s", len(requests), next)
	}
	cache.Receive(request, passed, later)
	requests, next := cache.Send(needs, later)
	if len(requests) > 0 || next != later.Add(5*time.Second) {
		t.Errorf("just after its result: sent %d, and the next is due at %s", len(requests), next)
	}
	if requests, _ := cache.Send(needs, next); len(requests) != 1 {
		t.Errorf("when it is due: sent %d", len(requests))
	}
}

func TestAResultFromBeforeAResetIsDropped(t *testing.T) {
	cache, request := sent(t)
	cache.Reset()
	cache.Receive(request, passed, noon)
	if got := cache.Result(check.Need{Request: smoke}, noon); got.State != check.Pending {
		t.Errorf("got %+v", got)
	}
}
