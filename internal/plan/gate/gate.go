// Package gate judges a release. A gate reads a view and returns a result; it changes nothing, and what it must learn
// from outside it returns as a need for a check. A gate that has not been evaluated is Pending or Unknown, never a pass.
package gate

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/harm"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Gate is a named rule that a release must keep to.
type Gate interface {
	Name() string
	// Describe gives the rule in a phrase.
	Describe() string
	// Caused reports whether a stored failure is this gate's.
	Caused(failure *v1alpha1.Failure) bool
}

// NodeGate judges one node that has been given a revision, whenever anything about that node changes.
type NodeGate interface {
	Gate
	// JudgeNode puts in record what it will need to know of the node next time, as n.Earlier.
	JudgeNode(n Node, record *Record) Result
}

// RolloutGate judges the rollout as a whole, in every decision. It may visit nodes only in a check.Need's Complete.
type RolloutGate interface {
	Gate
	JudgeRollout(r Rollout) Result
}

// Set is the gates of one policy, by when they apply.
type Set struct {
	// Start must pass before the first wave. The rollout waits for these, and they never fail it.
	Start RolloutGates
	// Node must pass before a node's slot is done, and fail the rollout at any time until it ends.
	Node NodeGates
	// Wave must pass before more nodes are updated, and again after each wave's soak. They fail the rollout at any time.
	Wave RolloutGates
}

// For returns a policy's gates. A new gate is added here.
func For(rules *policy.Rollout) Set {
	gates := Set{Node: NodeGates{restarts{rules.MaxRestarts}, deadline{rules.Deadline}}}
	if len(rules.NodeConditions) > 0 {
		gates.Node = append(gates.Node, nodeConditions{rules.NodeConditions})
	}
	if rules.Workloads {
		gates.Wave = append(gates.Wave, workloads{})
	}
	if len(rules.WaitFor) > 0 {
		gates.Start = append(gates.Start, waitFor{rules.WaitFor})
	}
	for _, spec := range rules.Prometheus {
		gates.Wave = append(gates.Wave, prometheus{spec})
	}
	for _, spec := range rules.Webhooks {
		gates.Wave = append(gates.Wave, webhook{spec})
	}
	return gates
}

// CanFail returns the gates that can fail a release.
func (s Set) CanFail() (gates []Gate) {
	for _, g := range s.Node {
		gates = append(gates, g)
	}
	for _, g := range s.Wave {
		gates = append(gates, g)
	}
	return gates
}

// Result is what a gate has come to. Its zero value is Pending.
type Result struct {
	State check.State
	// Gate is the name of the gate. The gate itself leaves it empty.
	Gate string
	// Reason and Detail say why the gate does not pass, for programs and for people.
	Reason v1alpha1.Reason
	Detail string
	// Blame says whose fault a node gate's failure is.
	Blame Blame
	// Tolerated names the gates that have just used some of their failureLimit.
	Tolerated []string
	// Work has the checks that the gate needs, and when time alone will change its result. A gate takes no action.
	Work work.List
}

// Blame says whose fault it is that a node fails a gate.
type Blame uint8

// The values of Blame.
const (
	// BlameRevision is the usual case.
	BlameRevision Blame = iota
	// BlameUnclear is for trouble that a release can cause, and that a machine can also have by itself.
	BlameUnclear
	// BlameShutdown is for a node that was shut down in an orderly way, and has not come back.
	BlameShutdown
)

// Failure returns the result if it is a failure, and otherwise nil.
func (r Result) Failure() *Result {
	if r.State != check.Fail {
		return nil
	}
	return new(r)
}

var pass = Result{State: check.Pass}

// bySeverity has the states from the one that stands least in a release's way.
var bySeverity = []check.State{check.Pass, check.Pending, check.Unknown, check.Fail}

// with returns the result of some gates together with one more: the first of the most severe, with the work of all.
func (r Result) with(g Gate, next Result) Result {
	all, tolerated := r.Work, slices.Concat(r.Tolerated, next.Tolerated)
	all.Add(next.Work)
	if !slices.Contains(bySeverity, next.State) {
		next.State = check.Unknown
	}
	if slices.Index(bySeverity, next.State) > slices.Index(bySeverity, r.State) {
		r, r.Gate = next, g.Name()
	}
	r.Work, r.Tolerated = all, tolerated
	return r
}

// Rollout is what a RolloutGate sees.
type Rollout struct {
	DaemonSet *view.DaemonSet
	Checks    check.Results
	// Updated are the nodes that are available with the target, and Others those that are with stable. Each is empty unless a
	// gate of the policy reads it.
	Updated, Others Available
	// Memory is the next one, in which Progress is nil on probation.
	Memory *v1alpha1.Memory
	// NotBefore is when the wave's soak ended, if it has. A check from before then says nothing about the whole soak.
	NotBefore time.Time
	// Harm is what the other pods show.
	Harm harm.Evidence
}

// consult returns the latest result of a check as a gate's.
func (r Rollout) consult(need check.Need, reason v1alpha1.Reason) Result {
	result := r.Checks.Result(need, r.DaemonSet.Now)
	return Result{State: result.State, Reason: reason, Detail: result.Detail, Work: work.List{Needs: []check.Need{need}}}
}

// RolloutGates are gates that must all pass.
type RolloutGates []RolloutGate

// Judge returns the result of all the gates together.
func (gates RolloutGates) Judge(r Rollout) Result {
	result := pass
	for _, g := range gates {
		result = result.with(g, g.JudgeRollout(r))
	}
	return result
}
