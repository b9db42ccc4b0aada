// Package check holds what the planner asks of the outside world, because no watch can tell it: whether a pod could be
// created, what Prometheus or a webhook gate says, and whether other workloads have rolled out. Package evaluator runs the checks.
package check

import (
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/eviction"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Kind says how a check is run. Its values are labels of metrics, and public.
type Kind string

// The values of Kind.
const (
	// DryRun asks whether the API server would create Revision's pod on Node, once a pod of Replaces is gone.
	DryRun Kind = "DryRun"
	// Webhook asks whether the pod webhook would turn that pod into one of Stable, which could then be created.
	Webhook Kind = "Webhook"
	// Prometheus asks whether Query is within its bounds for Nodes and OtherNodes.
	Prometheus Kind = "Prometheus"
	// WebhookGate tells Endpoint the Stage, Wave and Nodes of the rollout, and asks whether it may go on.
	WebhookGate Kind = "WebhookGate"
	// WaitFor asks whether Workloads have rolled out in step with Revision.
	WaitFor Kind = "WaitFor"
	// Guard asks whether the API server would refuse the stock controller's deletion of Pod, once that is marked.
	Guard Kind = "Guard"
	// WebhookReached asks whether the API server calls the pod webhook for the DaemonSet's namespace.
	WebhookReached Kind = "WebhookReached"
	// Drain asks which pods a drain has yet to move from Node. It passes with a Listing, whatever is in that.
	Drain Kind = "Drain"
)

// Kinds lists every Kind that gives a verdict.
var Kinds = []Kind{DryRun, Webhook, Prometheus, WebhookGate, WaitFor, Guard, WebhookReached}

// Request is one check to run. Its result is kept by Kind, Gate, Revision and Scope.
type Request struct {
	Kind Kind
	// Gate names the gate that the check is for, where a Kind has several.
	Gate     string
	Revision *revision.Revision
	// Scope is what the result holds for, such as one node or one wave. Empty, it holds for every node.
	Scope string

	// Which of these are set depends on Kind.
	Node   string
	Pod    string
	Stable *revision.Revision
	// Replaces is nil when no pod makes room first, as under surge.
	Replaces          *revision.Revision
	Query             v1alpha1.PrometheusGate
	Nodes, OtherNodes []string
	Endpoint, Wave    string
	Stage             Stage
	Workloads         []v1alpha1.Dependency
	Drain             eviction.Query

	sent time.Time
	// epoch is the cache's when the request was sent.
	epoch int
}

// Sent returns when the planner sent the request.
func (r *Request) Sent() time.Time { return r.sent }

// Stage is how far a rollout has come. Its values are sent to webhook gates, and public.
type Stage string

// The values of Stage.
const (
	StageUpdating Stage = "Updating"
	StageSoaking  Stage = "Soaking"
	// StageWaveEnd follows the soak. The wave passes only on an answer to a request of this stage.
	StageWaveEnd   Stage = "WaveEnd"
	StageProbation Stage = "Probation"
)

// State is what a check or a gate has come to. Its values are labels of metrics, and public.
type State string

// The values of State.
const (
	// Pending means that there is no recent result. It is the zero State, so what nobody evaluates never passes.
	Pending State = ""
	Pass    State = "Pass"
	Fail    State = "Fail"
	// Unknown means that the check could not be run. It neither passes nor fails.
	Unknown State = "Unknown"
)

// Result is what running a check gave.
type Result struct {
	State State
	// Detail says why, unless the check passed.
	Detail string
	// QuotaHeadroom, if above 0, is how many replacements a DryRun's pass is good for before a ResourceQuota is full.
	QuotaHeadroom int
	// Cycle is set when a WaitFor fails because the workloads wait for this DaemonSet in turn.
	Cycle bool
	// StockUserDiffers is set when a Guard fails because the stock controller is not the user that the guard names.
	StockUserDiffers bool
	// Listing is that of a Drain. The cache does not keep it.
	Listing *eviction.Listing
}

// Need says that a decision rests on a check, which must therefore be run, and run again while it is needed.
type Need struct {
	Request Request
	// NotBefore discounts a pass that was requested earlier.
	NotBefore time.Time
	// CountedAt discounts any result that was requested no later, so that none is counted twice.
	CountedAt time.Time
	// Every takes the place of the usual time between two runs, if it is set.
	Every time.Duration
	// Complete, if set, adds what is costly to gather. It is called only when the request is sent.
	Complete func(*Request)
}
