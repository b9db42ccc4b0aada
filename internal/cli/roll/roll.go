// Package roll replaces daemon pods from a terminal, with nothing installed in the cluster. What is replaced when, and
// what counts as a failure, is decided by the controller's planner; the policy that it follows is held in memory.
package roll

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/evaluator"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/executor"
)

const (
	// tick is the longest pause between two looks at the plan and the screen.
	tick = time.Second
	// observeLimit is how long a controller may take to see the template.
	observeLimit = 2 * time.Minute
)

// Options describe a roll.
type Options struct {
	Client *kube.Client
	// DaemonSet has the template that is to be rolled out, and no other will be.
	DaemonSet *cluster.DaemonSet
	Rollout   *v1alpha1.Rollout
	// Excused are nodes that fail no gate.
	Excused []string
	// Prometheus is nil when there is none.
	Prometheus *evaluator.Prometheus
	Screen     Screen
	// Attended is set when a person can be asked whether to skip an empty wave.
	Attended bool
}

// Roll is one paced rollout. Make it with Claim, and Close it.
type Roll struct {
	Options

	// lease is nil without the right to one.
	lease   *lease
	release func()
	dryRuns bool

	view    *view
	start   Start
	policy  *v1alpha1.DaemonSetPolicy
	journal journal
	asking  sync.WaitGroup
	replies chan executor.Reply
	// refusals counts the dry runs in a row that the server refused.
	refusals int
	prompt   *prompt
}

// Claim makes sure that no other roll paces the DaemonSet, and keeps others from it until Close.
func Claim(ctx context.Context, o Options) (*Roll, error) {
	ds := o.DaemonSet
	r := &Roll{Options: o, release: func() {}, replies: make(chan executor.Reply)}
	var err error
	if r.dryRuns, err = mayDryRun(ctx, o.Client, ds.Namespace, o.Screen); err != nil {
		return nil, err
	}
	if o.Rollout.NodePreparation == v1alpha1.PreparationWaitForDrain {
		if err := require(ctx, o.Client, rights.Right{Verbs: followVerbs, Resource: "pods"}); err != nil {
			return nil, fmt.Errorf("WaitForDrain must see every workload: %w", err)
		}
	}
	l := &lease{client: o.Client.Typed.CoordinationV1().Leases(ds.Namespace), ds: ds, holder: newHolder()}
	held, err := l.take(ctx, o.Client, o.Screen)
	if held {
		keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
		var keeper sync.WaitGroup
		keeper.Go(func() { l.keep(keeping) })
		r.lease, r.release = l, func() { stop(); keeper.Wait() }
	}
	return r, err
}

// Close lets other rolls at the DaemonSet.
func (r *Roll) Close() { r.release() }

// Run rolls the template out. Its error is a *Failed or a *Stop if the answer is no, and ctx's cause if that ended.
func (r *Roll) Run(ctx context.Context) (*Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer r.asking.Wait()
	defer cancel()
	r.view = newView(r.Client, r.DaemonSet, plan.Options{Companion: true, Unstored: true, NoPrometheus: r.Prometheus == nil}, "")
	r.view.pulse, r.journal = r.guard, newJournal(r.view, r.Screen)
	if r.Rollout.NodePreparation == v1alpha1.PreparationWaitForDrain {
		r.view.followWorkloads()
	}
	defer r.view.close()
	survey, err := r.view.begin(ctx, r.DaemonSet, r.Screen)
	if err != nil {
		return nil, err
	}
	r.begin(survey)
	for {
		if err := r.view.restore(ctx, r.Screen); err != nil {
			return nil, err
		}
		decision, err := r.decide(ctx)
		switch {
		case err != nil:
		case r.policy.Status.Phase == v1alpha1.PhaseStable:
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

func (r *Roll) begin(survey plan.Survey) {
	r.start = NewStart(r.view.ds, survey, slices.Collect(maps.Values(r.view.revisions.items)), r.Rollout, r.Excused, time.Now())
	r.view.planner.SetRevision(revision.NewStored(r.start.StandIn))
	r.policy = r.start.Policy
	// The pause ends when the replacements that were under way have passed their gates.
	r.policy.Status.Paused = len(r.policy.Status.Slots) > 0
	r.view.planner.SetPolicy(r.policy)
	r.journal.inherit(r.policy.Status.Slots)
}

// guard asks the server itself whether the roll may go on.
func (r *Roll) guard(ctx context.Context) error {
	latest, err := readDaemonSet(ctx, r.Client, r.DaemonSet)
	if err != nil {
		return err
	}
	stored, err := readPolicy(ctx, r.Client, r.DaemonSet)
	if err != nil {
		return err
	}
	if err := still(r.DaemonSet, latest, stored); err != nil || r.lease == nil {
		return err
	}
	return r.lease.confirm(ctx, leaseTrust)
}

// decide plans until the planner has nothing more to remember. Its error ends the roll.
func (r *Roll) decide(ctx context.Context) (plan.Decision, error) {
	if err := still(r.DaemonSet, r.view.ds, nil); err != nil {
		return plan.Decision{}, err
	}
	for now := time.Now(); ; {
		decision := r.view.planner.Plan(now)
		for _, question := range decision.Questions {
			r.ask(ctx, question)
		}
		switch status := &r.policy.Status; {
		case decision.PolicyStatus != nil:
			next := *r.policy
			next.Status = *decision.PolicyStatus
			r.store(&next)
			r.journal.note(r.policy, now)
		case status.Paused && len(status.Slots) == 0:
			if err := r.steer(policy.Resume); err != nil {
				return decision, err
			}
		default:
			r.Screen.Show(r.journal.progress(r.policy, decision.Relapse, now))
			return decision, r.verdict()
		}
	}
}

func (r *Roll) store(next *v1alpha1.DaemonSetPolicy) {
	r.policy = next
	r.view.planner.SetPolicy(next)
}

func (r *Roll) steer(command policy.Command) error {
	next := r.policy.DeepCopy()
	_, err := command(next, time.Now())
	r.store(next)
	return err
}

// ask gets an answer in the background. The roll's own goroutine delivers it, in wait.
func (r *Roll) ask(ctx context.Context, question plan.Question) {
	e := r.executor()
	r.asking.Go(func() {
		select {
		case r.replies <- e.Ask(ctx, question):
		case <-ctx.Done():
		}
	})
}

// prompt is a question to the user that is still open. The gates are watched meanwhile.
type prompt struct {
	question string
	reply    <-chan bool
}

// wait returns when there is something new to plan from.
func (r *Roll) wait(wake time.Time) error {
	if question := r.question(); question != "" && r.prompt == nil {
		r.prompt = &prompt{question, r.Screen.Ask(question)}
	}
	var reply <-chan bool
	if r.prompt != nil {
		reply = r.prompt.reply
	}
	pause := tick
	if !wake.IsZero() {
		pause = min(pause, time.Until(wake))
	}
	select {
	case change := <-r.view.news:
		change()
	case a := <-r.replies:
		if a.Question.Topic == plan.Admission {
			if r.refusals++; a.Answer.Result != plan.Fail {
				r.refusals = 0
			}
		}
		r.executor().Deliver(a)
	case yes := <-reply:
		asked := r.prompt.question
		r.prompt = nil
		if !yes {
			return stopf("stopped, as you asked, with %s; run the same command to carry on", tally(r.policy.Status.Nodes))
		}
		// A yes is for what was asked, and for nothing that has come up since.
		if asked == r.question() {
			return r.steer(policy.Promote)
		}
	case <-time.After(pause):
	case <-r.view.live.Done():
	}
	r.view.drain()
	return nil
}

// question returns what the rollout waits for a person to say, if anything.
func (r *Roll) question() string {
	switch status := &r.policy.Status; policy.ReasonOf(status) {
	case v1alpha1.ReasonAwaitingApproval:
		return status.Reason + ". Go on?"
	case v1alpha1.ReasonEmptyWave:
		return status.Reason + ". Skip it?"
	default:
		return ""
	}
}

func tally(nodes v1alpha1.NodeCounts) string {
	return fmt.Sprintf("%d of %d nodes updated", nodes.Updated, nodes.Desired)
}
