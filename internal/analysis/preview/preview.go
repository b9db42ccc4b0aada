// Package preview tells what applying a DaemonSet or its policy would do. It decides nothing about pods itself: it
// runs the controller's planner on a simulated copy of the cluster, and reports what happened there.
package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/eviction"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Change is a DaemonSet and its own policy as the API server would store them. One that is nil stays as it is.
type Change struct {
	types.NamespacedName

	DaemonSet, Policy *unstructured.Unstructured
	// DryRun is that of the new pod, if there is an API server to ask.
	DryRun admit.DryRun
}

// Cluster is a snapshot, ready for previews. Each starts from the snapshot, and knows nothing of the others.
type Cluster struct {
	// Values says whether results show the values of templates.
	Values redact.Mode
	// Mode is that in which a new policy would be followed. New takes it from the snapshot's policies.
	Mode policy.Mode
	// ToEvict picks those of a node's pods that a drain must move. Without it, results name none.
	ToEvict func([]*corev1.Pod, eviction.Query) []eviction.Pod

	// coverage has the cluster policies as they are after the change, and given names those that are part of it.
	coverage *snapshot.Coverage
	given    sets.Set[string]

	snapshot  *snapshot.Snapshot
	reduced   *snapshot.Reduced
	nodes     map[string]*cluster.Node
	admission *admit.Cluster
	capacity  *capacity.Index
	now       time.Time
}

// New prepares a snapshot.
func New(s *snapshot.Snapshot) *Cluster { return NewWith(s, admit.New(s, admit.Files{})) }

// NewWith prepares a snapshot for changes that come with other objects, which admission knows.
func NewWith(s *snapshot.Snapshot, admission *admit.Cluster) *Cluster {
	// The planner would never reach a moment between two of its ticks.
	now := cmp.Or(s.Time, time.Unix(0, 0)).Truncate(work.Resolution)
	c := &Cluster{
		Mode: snapshot.ControllerMode(s.Policies), coverage: s.Coverage(), given: sets.New[string](),
		snapshot: s, reduced: s.Reduce(), nodes: map[string]*cluster.Node{}, now: now,
		admission: admission, capacity: capacity.NewIndex(s.Nodes, s.Pods, admission.DeviceClasses()...),
	}
	for _, node := range c.reduced.Nodes {
		c.nodes[node.Name] = node
	}
	return c
}

// previewer makes the Result for one DaemonSet, which it knows on both sides of a change.
type previewer struct {
	cluster *Cluster
	dryRun  admit.DryRun
	now     time.Time
	values  redact.Mode
	// before is nil for a new DaemonSet, and today is then empty.
	before, after *snapshot.Inputs
	// today and applied are the planner's surveys before the change and just after it.
	today, applied plan.Survey
	startups       startups
	fits           *fitCache
	result         *Result
	// awaitsNoInstall is set when a new DaemonSet inherits from a cluster policy that is there already.
	awaitsNoInstall bool
}

// Preview returns what a change would do. One that changes no spec does nothing, whatever is under way.
func (c *Cluster) Preview(change Change) (*Result, error) {
	live, livePolicy := snapshot.Find(c.snapshot.DaemonSets, change.NamespacedName), snapshot.Find(c.snapshot.Policies, change.NamespacedName)
	r := newResult(change.NamespacedName)
	r.DaemonSet, r.Policy = editOf(live, change.DaemonSet), editOf(livePolicy, change.Policy)
	isItsPod := func(pod *corev1.Pod) bool {
		return pod.Namespace == change.Namespace && snapshot.DaemonSetOf(pod) == change.Name
	}
	if live == nil && c.snapshot.Unseen.Has(snapshot.DaemonSets, change.Namespace) && slices.ContainsFunc(c.snapshot.Pods, isItsPod) {
		// Planned as new, it would seem to remove nothing.
		return nil, fmt.Errorf("plan %s: the dump has its pods, but not the DaemonSet; take one with: %s", change.NamespacedName, snapshot.DumpCommand)
	}
	if r.DaemonSet == "" {
		r.warn(Finding{Code: NoDaemonSet, Message: "the policy does nothing, as namespace " + change.Namespace + " has no DaemonSet named " + change.Name,
			Fix: "give the policy the name and namespace of its DaemonSet"})
		return r, nil
	}
	if _, err := c.fill(r, change, live, nil); err != nil {
		return nil, fmt.Errorf("plan %s: %w", change.NamespacedName, err)
	}
	return r, nil
}

// Roll returns what `rollcall roll` would do with a DaemonSet of the snapshot, under rules that are not stored. Former is
// the revision to compare the template with, and may be nil.
func (c *Cluster) Roll(name types.NamespacedName, unstored *v1alpha1.DaemonSetPolicy, former *revision.Stored) (*Result, error) {
	r := newResult(name)
	ds, err := c.fill(r, Change{NamespacedName: name}, snapshot.Find(c.snapshot.DaemonSets, name), unstored)
	if err != nil {
		return nil, fmt.Errorf("plan %s: %w", name, err)
	}
	if former != nil {
		if template, err := former.Template(); err == nil {
			r.Changes = explain.Diff(template, ds.Template, c.Values)
		}
	}
	return r, nil
}

func editOf(live, stored *unstructured.Unstructured) Edit {
	switch {
	case live == nil && stored == nil:
		return ""
	case live == nil:
		return Created
	case stored == nil || (equality.Semantic.DeepEqual(live.Object["spec"], stored.Object["spec"]) && approvals(live) == approvals(stored)):
		return Unchanged
	default:
		return Changed
	}
}

// approvals returns the annotations that let go of something held, and so act like a change to the spec.
func approvals(object *unstructured.Unstructured) [2]string {
	annotations := object.GetAnnotations()
	return [2]string{annotations[policy.ReleaseAnnotation], annotations[policy.AllowRemovalsAnnotation]}
}

// fill completes a result, and returns the DaemonSet as it is after the change. Live and unstored may be nil.
func (c *Cluster) fill(r *Result, change Change, live *unstructured.Unstructured, unstored *v1alpha1.DaemonSetPolicy) (*cluster.DaemonSet, error) {
	p := &previewer{cluster: c, dryRun: change.DryRun, now: c.now, values: c.Values, result: r}
	var err error
	if p.after, err = c.reduced.Inputs(cmp.Or(change.DaemonSet, live)); err != nil {
		return nil, err
	}
	if live != nil {
		if p.before, err = c.reduced.Inputs(live); err != nil {
			return nil, err
		}
		if running := p.before.DaemonSet.Status.CurrentNumberScheduled; running > 0 && len(p.before.Pods) == 0 && c.snapshot.Unseen.Has(snapshot.Pods, change.Namespace) {
			return nil, fmt.Errorf("it has %d pods, which could not be seen; planning needs the right to list pods, or a dump that has them", running)
		}
		p.before.Revisions = withCurrentRevision(p.before)
		p.after.Revisions, p.today = p.before.Revisions, p.before.Planner(c.now).Survey()
	}
	var policyGiven bool
	if unstored != nil {
		p.after.Policy, p.after.AssumedMode = unstored, policy.Terminal
	} else if policyGiven, err = c.setPolicyAfter(p, change.Policy); err != nil {
		return nil, err
	}
	p.applied = p.after.Planner(c.now).Survey()
	p.allowForLateGuard()
	p.startups, p.fits = newStartups(p.after), newFitCache(c, p.before, p.after, change.DryRun)
	p.fits.lasting, p.fits.unpullable = p.lastingTroubles(live), p.unpullable()
	err = p.preview(policyGiven)
	c.warnInstallLate(p)
	p.describeGates(c.snapshot)
	return p.after.DaemonSet, err
}

// withCurrentRevision stands in for the revision of the live template where revisions could not be seen. Once the
// template changes, only a revision tells what its pods run.
func withCurrentRevision(in *snapshot.Inputs) []*revision.Stored {
	history := revision.NewHistory(in.DaemonSet, in.Revisions, "")
	pod := slices.IndexFunc(in.Pods, history.Current.Runs)
	if pod < 0 || len(history.Required) != 1 || history.Required[0].Op != revision.Create {
		return in.Revisions
	}
	object := history.Required[0].Object
	object.UID, object.Labels[appsv1.ControllerRevisionHashLabelKey] = "unseen", in.Pods[pod].TemplateHash()
	return append(slices.Clip(in.Revisions), revision.NewStored(object))
}

func (p *previewer) preview(policyGiven bool) error {
	r, ds := p.result, p.after.DaemonSet
	r.Paced, r.Pace = p.applied.Rules.FollowsRollout(), describeStrategy(p.applied.Rules.Strategy)
	r.Staged = p.applied.Installing
	r.Running = len(nodesWhere(&p.applied, func(n *plan.NodeStatus) bool { return len(n.Live()) > 0 }))
	if p.before != nil {
		r.Changes = append(r.Changes, diff(p.before.DaemonSet, ds, p.values)...)
	}
	if ds.Terminating {
		r.warn(Finding{Code: Terminating, Message: "the DaemonSet is being deleted, so no controller acts on a change", Fix: "apply it again once it is gone"})
		return nil
	}
	p.warnUnguarded()
	p.warnOfNodeActions()
	if held := p.applied.Rules.HeldBack; held != policy.NothingHeld {
		r.warn(Finding{Code: HeldBack, Message: "the DaemonSet is held back: " + held.Advice()})
	}
	if !r.changesSpec() {
		p.warnUnderWay()
		p.warnHostPortWithSurge()
	} else {
		run, err := p.simulate(p.after)
		if err != nil {
			return err
		}
		run.report(r, &p.applied)
		if counts := p.applied.Counts; counts.Updated < counts.Desired {
			r.Awaited = run.awaited
		}
		p.warnUnpullable()
		p.warnOfChange(run)
		p.describeSteps(run)
		if err := p.estimate(run); err != nil {
			return err
		}
	}
	if policyGiven && r.Paced && p.before != nil && r.Estimate == nil && !r.Stalls {
		return p.previewNextTemplate()
	}
	return nil
}

// previewNextTemplate shows how a policy would roll out the next template.
func (p *previewer) previewNextTemplate() error {
	run, err := p.simulateNextTemplate()
	if err != nil {
		return err
	}
	r := p.result
	r.ForNextTemplate, r.Waves, r.Stops, r.Probation = true, run.waves, append([]Finding{}, run.stops...), run.probation
	p.warnWherePolicyStops(run)
	p.warnOwnersTimeOut(run)
	p.describeSteps(run)
	return p.estimate(run)
}

// simulateNextTemplate simulates a change to an annotation of the template.
func (p *previewer) simulateNextTemplate() (*simulation, error) {
	ds, next := *p.after.DaemonSet, *p.after
	raw := maps.Clone(ds.Template.Raw)
	raw["metadata"] = map[string]any{"labels": ds.Template.Typed.Labels, "annotations": map[string]any{"rollcall.dev/rehearsal": "true"}}
	ds.Template = &cluster.Template{Raw: raw, Typed: *ds.Template.Typed.DeepCopy()}
	ds.Template.Typed.Annotations = map[string]string{"rollcall.dev/rehearsal": "true"}
	ds.Generation, ds.TemplateGeneration = ds.Generation+1, ""
	next.DaemonSet = &ds
	return p.simulate(&next)
}

// diff returns the changes to the template, then those to the strategy.
func diff(from, to *cluster.DaemonSet, values redact.Mode) []explain.Difference {
	changes := explain.Diff(from.Template, to.Template, values)
	for _, d := range []explain.Difference{
		{Path: "updateStrategy", From: describeStrategy(from.Strategy), To: describeStrategy(to.Strategy)},
		{Path: "minReadySeconds", From: strconv.Itoa(int(seconds(from.MinReady))), To: strconv.Itoa(int(seconds(to.MinReady)))},
	} {
		if d.From != d.To {
			changes = append(changes, d)
		}
	}
	return changes
}

func describeStrategy(strategy cluster.Strategy) string {
	if strategy.OnDelete {
		return "OnDelete"
	}
	return strategy.Pace()
}
