// Package roll replaces daemon pods from a terminal, with nothing installed in the cluster. What is replaced when, and
// what counts as a failure, is decided by the controller's planner; the policy that it follows is held in memory.
package roll

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/remote"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/harm"
)

const (
	// tick is the longest time between two plans, and so between two updates of the screen.
	tick = time.Second
	// observeLimit is how long the DaemonSet controller may take to observe the template.
	observeLimit = 2 * time.Minute
)

// Options describe a roll.
type Options struct {
	Client *kube.Client
	// DaemonSet has the template to roll out. The roll stops if that changes.
	DaemonSet *cluster.DaemonSet
	Rollout   *v1alpha1.Rollout
	// Excused are nodes that cannot fail a gate.
	Excused []string
	// Endpoints are what gates may ask.
	Endpoints remote.Endpoints
	Screen    Screen
	Clock     clock.Clock
	// Marked is set if a roll of the DaemonSet may have its mark on a node.
	Marked bool
	// Attended is set when a person can be asked whether to skip an empty wave, or to try an unproven revision on another node.
	Attended bool
}

// Roll is one paced rollout. Make it with Acquire, and Close it.
type Roll struct {
	Options

	// lease is nil if the user has no right to a Lease.
	lease   *lease
	release func()
	// dryRuns is set if the user may create pods, which a dry run needs.
	dryRuns bool
	// madeHelpers is set once the roll has written a helper pod.
	madeHelpers bool
	// seesAllPods is set if the gate workloads applies, and the user may watch the pods of every namespace.
	seesAllPods bool

	mirror   *mirror
	others   *workload.Index
	start    Start
	policy   *v1alpha1.DaemonSetPolicy
	reporter reporter
	checking sync.WaitGroup
	replies  chan executor.Reply
	// refusals counts the dry runs in a row that the server refused.
	refusals int
	// asked is the question that the user has not answered yet, if any. Gates are still evaluated meanwhile.
	asked    string
	approval <-chan bool
}

// Acquire checks the user's rights and takes the DaemonSet's Lease, which keeps other rolls away until Close.
func Acquire(ctx context.Context, o Options) (*Roll, error) {
	ds := o.DaemonSet
	r := &Roll{Options: o, release: func() {}, replies: make(chan executor.Reply)}
	var err error
	if r.dryRuns, err = mayDryRun(ctx, o.Client, ds.Namespace, o.Screen); err != nil {
		return nil, err
	}
	if o.Rollout.NodePreparation == v1alpha1.PreparationWaitForDrain {
		if err := requireRights(ctx, o.Client, rights.Right{Verbs: watchVerbs, Resource: "pods"}); err != nil {
			return nil, fmt.Errorf("WaitForDrain must see every workload: %w", err)
		}
	}
	if o.drains() {
		if err := requireDrainRights(ctx, o.Client); err != nil {
			return nil, err
		}
	}
	if r.seesAllPods, err = maySeeAllPods(ctx, o); err != nil {
		return nil, err
	}
	l := &lease{client: o.Client.Typed.CoordinationV1().Leases(ds.Namespace), ds: ds, holder: newHolder(), clock: o.Clock}
	held, err := l.acquire(ctx, o.Client, o.Screen)
	if held {
		renewCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
		var renewing sync.WaitGroup
		renewing.Go(func() { l.renewUntilDone(renewCtx) })
		r.lease, r.release = l, func() { stop(); renewing.Wait() }
	}
	return r, err
}

// Close releases the Lease.
func (r *Roll) Close() { r.release() }

// Run rolls the template out. It returns a *Failed or a *Stop if the rollout cannot finish, and ctx's cause if ctx ended.
func (r *Roll) Run(ctx context.Context) (*Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer r.checking.Wait()
	defer cancel()
	r.Uncordon(ctx)
	defer r.Uncordon(ctx)
	r.others = workload.NewIndex()
	r.mirror = newMirror(r.Client, r.Clock, r.DaemonSet, plan.Options{Neighbours: harm.Neighbours{Pods: r.others}, Mode: policy.Terminal, NodeActions: policy.NodeActions{r.DaemonSet.Namespace}, Endpoints: r.Endpoints.Known()}, "")
	r.mirror.probe, r.reporter = r.guard, reporter{mirror: r.mirror, screen: r.Screen, pending: map[string]*pendingReplacement{}}
	switch {
	case r.Rollout.NodePreparation == v1alpha1.PreparationWaitForDrain || r.seesAllPods:
		r.mirror.followWorkloads(metav1.NamespaceAll, r.others)
	case policy.JudgesWorkloads(r.Rollout):
		r.mirror.followWorkloads(r.DaemonSet.Namespace, r.others)
	}
	r.mirror.followHelpers()
	defer r.removeHelpers(ctx)
	defer r.mirror.close()
	survey, err := r.mirror.begin(ctx, r.DaemonSet, r.Screen)
	if err != nil {
		return nil, err
	}
	r.start = NewStart(r.mirror.ds, survey, r.Rollout, r.Excused, r.Clock.Now())
	// The pause ends when the replacements that were under way have passed their gates.
	r.start.Policy.Status.Paused = len(r.start.Policy.Status.Slots) > 0
	r.setPolicy(r.start.Policy)
	r.reporter.resume(r.policy.Status.Slots)
	for {
		if err := r.mirror.reconnect(ctx, r.Screen); err != nil {
			return nil, err
		}
		decision, err := r.decide(ctx)
		switch {
		case err != nil:
		case r.writeHelpers(ctx, decision.Actions):
			r.madeHelpers = true
			r.mirror.drain()
		case r.actOnNodes(ctx, decision.Actions):
		case r.finished():
			return r.result(), nil
		case len(decision.Actions) > 0:
			err = r.replace(ctx, decision.Actions)
		default:
			err = r.wait(decision.Wake)
		}
		if err != nil {
			return nil, err
		}
	}
}

// guard reads the DaemonSet, its policy and the Lease from the server, and fails if the roll must not continue.
func (r *Roll) guard(ctx context.Context) error {
	latest, err := readDaemonSet(ctx, r.Client, r.DaemonSet)
	if err != nil {
		return err
	}
	stored, err := readPolicy(ctx, r.Client, r.DaemonSet)
	if err != nil {
		return err
	}
	if err := checkStillRollable(r.DaemonSet, latest, stored); err != nil || r.lease == nil {
		return err
	}
	return r.lease.confirm(ctx, leaseMaxAge)
}

// decide plans, and stores the policy's status in memory, until that status stops changing. An error ends the roll.
func (r *Roll) decide(ctx context.Context) (plan.Decision, error) {
	if err := checkStillRollable(r.DaemonSet, r.mirror.ds, nil); err != nil {
		return plan.Decision{}, err
	}
	for now := r.Clock.Now(); ; {
		decision := r.mirror.planner.Plan(now)
		for _, request := range decision.Checks {
			r.runCheck(ctx, request)
		}
		switch status := &r.policy.Status; {
		case decision.PolicyStatus != nil:
			next := *r.policy
			next.Status = *decision.PolicyStatus
			r.reporter.drainsChanged(status, &next.Status)
			r.setPolicy(&next)
			r.reporter.statusChanged(r.policy, r.start.Rules, now)
		case status.Paused && len(status.Slots) == 0:
			if err := r.steer(policy.Resume); err != nil {
				return decision, err
			}
		default:
			r.Screen.Show(r.reporter.progress(r.policy, decision.AwaitsRecovery, now))
			return decision, r.stopError()
		}
	}
}

func (r *Roll) setPolicy(next *v1alpha1.DaemonSetPolicy) {
	r.policy = next
	r.mirror.planner.SetPolicy(next)
}

func (r *Roll) steer(command policy.Command) error {
	next := r.policy.DeepCopy()
	_, err := command(next, r.start.Rules, r.Clock.Now())
	r.setPolicy(next)
	return err
}

// runCheck runs a check in the background. The roll's own goroutine delivers the result, in wait.
func (r *Roll) runCheck(ctx context.Context, request check.Request) {
	e := r.executor()
	r.checking.Go(func() {
		select {
		case r.replies <- e.Run(ctx, request):
		case <-ctx.Done():
		}
	})
}

// wait returns when there is something new to plan from.
func (r *Roll) wait(wake time.Time) error {
	if question := r.question(); question != "" && r.asked == "" {
		r.asked, r.approval = question, r.Screen.Ask(question)
	}
	pause := tick
	if !wake.IsZero() {
		pause = min(pause, wake.Sub(r.Clock.Now()))
	}
	select {
	case change := <-r.mirror.changes:
		change()
	case reply := <-r.replies:
		if reply.Request.Kind == check.DryRun {
			if r.refusals++; reply.Result.State != check.Fail {
				r.refusals = 0
			}
		}
		r.executor().Deliver(reply)
	case yes := <-r.approval:
		asked := r.asked
		r.asked, r.approval = "", nil
		if nodes := r.policy.Status.Nodes; !yes {
			return stopf("stopped, as you asked, with %d of %d nodes updated; run the same command to carry on", nodes.Updated, nodes.Desired)
		}
		// A yes approves only the question that was shown, not one that has replaced it since.
		if asked == r.question() {
			return r.steer(policy.Promote)
		}
	case <-r.Clock.After(pause):
	case <-r.mirror.connected.Done():
	}
	r.mirror.drain()
	return nil
}

// question returns what the user must answer for the rollout to go on, or "".
func (r *Roll) question() string {
	switch status := &r.policy.Status; policy.ReasonOf(status) {
	case v1alpha1.ReasonAwaitingApproval:
		return status.Reason + ". Go on?"
	case v1alpha1.ReasonEmptyWave:
		return status.Reason + ". Skip it?"
	case v1alpha1.ReasonUnproven:
		return status.Reason + ". Try one more node?"
	default:
		return ""
	}
}
