package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
)

const (
	webhookTimeout   = 10 * time.Second
	maxWebhookAnswer = 1 << 20
)

// state is the body of a webhook gate's request. Its keys are public.
type state struct {
	Gate           string      `json:"gate"`
	Namespace      string      `json:"namespace"`
	DaemonSet      string      `json:"daemonSet"`
	TargetRevision string      `json:"targetRevision"`
	StableRevision string      `json:"stableRevision,omitempty"`
	Stage          check.Stage `json:"stage"`
	Wave           string      `json:"wave,omitempty"`
	Nodes          []string    `json:"nodes"`
}

// Post tells a webhook gate's endpoint how a rollout stands, and returns its verdict.
func (e Endpoints) Post(ctx context.Context, ds *cluster.DaemonSet, r check.Request) check.Result {
	waits := func(why string) check.Result {
		return check.Result{State: check.Unknown, Detail: fmt.Sprintf("webhook gate %s has not passed: the endpoint %s %s", r.Gate, r.Endpoint, why)}
	}
	endpoint := e.Gates[r.Endpoint]
	if endpoint == nil {
		return waits("is not in the file of --endpoints")
	}
	s := state{Gate: r.Gate, Namespace: ds.Namespace, DaemonSet: ds.Name, TargetRevision: r.Revision.Hash, Stage: r.Stage, Wave: r.Wave, Nodes: r.Nodes}
	if r.Stable != nil {
		s.StableRevision = r.Stable.Hash
	}
	body, _ := json.Marshal(s) // Strings always encode.
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.URL.String(), bytes.NewReader(body))
	if err != nil {
		return waits(describe(err).Error())
	}
	request.Header.Set("Content-Type", "application/json")

	switch a, err := exchange(endpoint, request, maxWebhookAnswer); {
	case a.status == http.StatusPreconditionFailed:
		detail := fmt.Sprintf("webhook gate %s %s", r.Gate, describeStatus(a.status))
		// An answer that was cut short may end in half a secret, which would not be recognized.
		if words := quote(a.secrets, string(a.body)); words != "" && err == nil {
			detail += `: "` + words + `"`
		}
		return check.Result{State: check.Fail, Detail: detail}
	case err != nil:
		return waits(err.Error())
	case a.status/100 == 2:
		return check.Result{State: check.Pass}
	case a.status/100 == 3:
		return waits(describeStatus(a.status) + ", and redirects are not followed")
	default:
		return waits(describeStatus(a.status))
	}
}
