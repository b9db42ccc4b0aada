// Package executor carries out the actions and checks of a plan.Decision, and reports back to the planner. The
// controller, `rollcall roll` and the simulator all use it. It does no I/O itself: that is behind Effects.
//
// The caller plans, and calls Begin before the planner gets any further event. It then calls Send on the batch, and Run
// for each request. Writing the decision's statuses and ControllerRevisions is the caller's job.
package executor

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Effects is the outside world: an API server, or a simulation of one.
//
// The executor retries nothing, and Effects need not. The planner learns of each failure, backs off, and puts the work
// in a later decision if it is still due. Write and Check are called without the planner's lock, and concurrently.
type Effects interface {
	// NewPodName returns a new name for a pod. It is called under the planner's lock, and must not block.
	NewPodName() string
	// Write makes one attempt at an action. The error says why it did not land, and may end up in a status.
	//
	// Write must be idempotent, because an action with an Uncertain outcome is repeated: a creation under the same
	// name, and any other write against the same UID. It may return Refused only if the action certainly had no effect.
	Write(context.Context, work.Action) (work.Outcome, error)
	// Check makes one attempt at a request, and changes nothing. It must return in bounded time, because the planner
	// does not repeat a check that is outstanding. Any failure to find out is check.Unknown, never check.Pass.
	Check(context.Context, check.Request) check.Result
}

// Executor connects one planner to its Effects. It has no state of its own.
type Executor struct {
	Planner *plan.Planner
	// Lock guards Planner. A caller that uses its planner from one goroutine only can pass a new mutex.
	Lock    sync.Locker
	Effects Effects
	Now     func() time.Time
	// Parallel is how many writes may be in flight at once.
	Parallel int
}

// Special values of Executor.Parallel.
const (
	// InOrder makes the writes one by one on the calling goroutine, which is deterministic.
	InOrder   = 0
	AllAtOnce = -1
)

// Batch is actions that the planner counts as in flight. It must be sent, once, even if the context has ended: until
// then the planner leaves their nodes alone.
type Batch struct {
	executor *Executor
	actions  []work.Action
}

// Begin names the pods to be created, in place, and tells the planner that the actions are in flight. They may be any
// subset of the latest decision's. The caller must have held Lock since it planned.
func (e *Executor) Begin(actions []work.Action) Batch {
	now := e.Now()
	for i := range actions {
		if actions[i].Op == work.Create && actions[i].PodName == "" {
			actions[i].PodName = e.Effects.NewPodName()
		}
		e.Planner.Began(actions[i], now)
	}
	return Batch{e, actions}
}

// Attempt is what became of one action.
type Attempt struct {
	Action  work.Action
	Outcome work.Outcome
	Err     error
}

// Send writes the actions, reports each outcome to the planner as it arrives, and returns them all in the actions'
// order. The caller must not hold Lock, and should plan again afterwards.
func (b Batch) Send(ctx context.Context) []Attempt {
	attempts := make([]Attempt, len(b.actions))
	var writes errgroup.Group
	writes.SetLimit(b.executor.Parallel)
	for i, action := range b.actions {
		if b.executor.Parallel == InOrder {
			attempts[i] = b.executor.write(ctx, action)
		} else {
			writes.Go(func() error { attempts[i] = b.executor.write(ctx, action); return nil })
		}
	}
	_ = writes.Wait()
	return attempts
}

func (e *Executor) write(ctx context.Context, action work.Action) Attempt {
	outcome, err := e.Effects.Write(ctx, action)
	message := ""
	if err != nil {
		message = err.Error()
	}
	e.Lock.Lock()
	defer e.Lock.Unlock()
	e.Planner.Finished(action, outcome, message, e.Now())
	return Attempt{action, outcome, err}
}

// Reply is a result that the planner has not been given yet.
type Reply struct {
	Request check.Request
	Result  check.Result
}

// Run gets the result of a request. That can take seconds and does not touch the planner, so any goroutine may call
// it. Every reply must be passed to Deliver.
func (e *Executor) Run(ctx context.Context, request check.Request) Reply {
	return Reply{request, e.Effects.Check(ctx, request)}
}

// Deliver gives the planner a reply. The caller must not hold Lock, and should plan again afterwards.
func (e *Executor) Deliver(reply Reply) {
	e.Lock.Lock()
	defer e.Lock.Unlock()
	e.Planner.Checked(reply.Request, reply.Result, e.Now())
}
