package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/promql"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
)

// endpoints models a Prometheus that, like a real one, keeps a pod's samples after the pod has gone.
type endpoints struct {
	// faulty are the images whose pods count errors while they run.
	faulty []string
	// lastError is when each node last had such a pod.
	lastError     map[string]time.Time
	showsRequests bool
	// shown has the last request that was shown of each gate.
	shown map[string]string
}

func (r *rig) errorsFrom(images []string) {
	if r.faulty = images; r.lastError != nil {
		return
	}
	r.lastError = map[string]time.Time{}
	stop := r.Stopping
	r.Stopping = func(pod *cluster.Pod) {
		if slices.Contains(r.faulty, r.image(pod.Hash())) {
			r.lastError[pod.Node] = r.Now
		}
		stop(pod)
	}
}

// askEndpoint shows a request that differs from the last and, after `errors-from`, answers a query.
func (r *rig) askEndpoint(request check.Request) (result check.Result, known bool) {
	if request.Kind != check.Prometheus && request.Kind != check.WebhookGate {
		return result, false
	}
	line := fmt.Sprintf("ask %s about %s on %s", request.Gate, request.Revision.Hash, request.Nodes)
	if request.OtherNodes != nil {
		line += fmt.Sprint(" against ", request.OtherNodes)
	}
	if line = strings.TrimSpace(fmt.Sprint(line, " ", request.Stage, " ", request.Wave)); r.showsRequests && line != r.shown[request.Gate] {
		if r.shown == nil {
			r.shown = map[string]string{}
		}
		r.shown[request.Gate] = line
		r.onSay(line)
	}
	if request.Kind != check.Prometheus || r.lastError == nil {
		return result, false
	}
	reach, _ := promql.Parse(request.Query.Query).Reach()
	for _, node := range request.Nodes {
		runsFaulty := slices.ContainsFunc(r.podsOn(node), func(pod *cluster.Pod) bool { return slices.Contains(r.faulty, r.image(pod.Hash())) })
		if runsFaulty || r.lastError[node].Add(reach).After(r.Now) {
			return check.Result{State: check.Fail, Detail: "errors on " + node}, true
		}
	}
	return check.Result{State: check.Pass}, true
}

func TestAGateWithNothingToAskHoldsThePolicy(t *testing.T) {
	for gates, want := range map[string]string{
		`webhooks: [{name: a, endpoint: smoke}, {name: b, endpoint: smok}]`: `webhooks[1].endpoint: rollcall was given no endpoint named "smok"; add it under gates in the file of --endpoints, or name one of smoke`,
		`prometheus: [{name: a, query: up, min: "1"}]`:                      "prometheus: rollcall was given no Prometheus address",
		`prometheus: [{name: a, query: "rate(x[$range])", min: "1"}]`:       "prometheus[0].initialDelay: it must be set",
	} {
		r := newRig()
		r.SetOptions(plan.Options{Mode: policy.Replace, Endpoints: &policy.Endpoints{Gates: []string{"smoke"}}})
		r.play(t, "join n1", "policy {rollout: {gates: {"+gates+"}}}", "wait 10s", "apply image=v2", "wait 1m")
		if status := &r.Policy.Status; policy.ReasonOf(status) != v1alpha1.ReasonInvalidPolicy || !strings.Contains(status.Reason, want) || status.Nodes.Updated > 0 {
			t.Errorf("%s: %d updated, with the reason %q", gates, status.Nodes.Updated, status.Reason)
		}
	}
}

func TestTheDelayIsPaidByTheWaveAndNotByTheNode(t *testing.T) {
	took := func(gates string) time.Duration {
		r := newRig()
		for i := range 200 {
			r.play(t, fmt.Sprint("join n", i))
		}
		r.play(t, "policy {rollout: {maxUnavailable: 2, gates: {"+gates+"}}}", "wait 10s", "apply image=v2", "wait 5s")
		for began := r.Now; r.Policy.Status.ProbationStart == nil; r.play(t, "wait 10s") {
			if r.Now.Sub(began) > time.Hour {
				t.Fatal(r.Policy.Status.Reason)
			}
		}
		return r.Policy.Status.ProbationStart.Sub(epoch)
	}
	// The canary soaks for 3m in place of 2m, and the rest for 3m in place of none.
	if extra := took(`prometheus: [{name: a, query: "rate(x[3m])", max: "1"}]`) - took(""); extra != 4*time.Minute {
		t.Errorf("the gate costs %s", extra)
	}
}
