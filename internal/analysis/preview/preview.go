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

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Change is a DaemonSet and its policy as the API server would store them. One that is nil stays as it is.
type Change struct {
	types.NamespacedName

	DaemonSet, Policy *unstructured.Unstructured
}

// Cluster is a snapshot, ready for previews. Each starts from the snapshot, and knows nothing of the others.
type Cluster struct {
	snapshot *snapshot.Snapshot
	reduced  *snapshot.Reduced
	capacity *capacity.Index
	now      time.Time
}

// New prepares a snapshot.
func New(s *snapshot.Snapshot) *Cluster {
	// The planner would never reach a moment between two of its ticks.
	now := cmp.Or(s.Time, time.Unix(0, 0)).Truncate(work.Resolution)
	return &Cluster{snapshot: s, reduced: s.Reduce(), capacity: capacity.NewIndex(s.Nodes, s.Pods), now: now}
}

// Find returns the object of a name, or nil.
func Find(objects []*unstructured.Unstructured, name types.NamespacedName) *unstructured.Unstructured {
	for _, object := range objects {
		if object.GetNamespace() == name.Namespace && object.GetName() == name.Name {
			return object
		}
	}
	return nil
}

// subject is one DaemonSet on both sides of a change.
type subject struct {
	*Cluster

	// before is nil for a new DaemonSet, and today is then empty.
	before, after *snapshot.Daemon
	// today and applied are the planner's views before the change and just after it.
	today, applied plan.Survey
	// rules apply after the change.
	rules    *policy.Effective
	startups startups
	room     *room
}

// Preview returns what a change would do. One that changes no spec does nothing, whatever is under way.
func (c *Cluster) Preview(change Change) (*Result, error) {
	live, livePolicy := Find(c.snapshot.DaemonSets, change.NamespacedName), Find(c.snapshot.Policies, change.NamespacedName)
	r := newResult(change.NamespacedName)
	r.DaemonSet, r.Policy = editOf(live, change.DaemonSet), editOf(livePolicy, change.Policy)
	if live == nil && c.snapshot.Unseen.Has(snapshot.DaemonSets, change.Namespace) && slices.ContainsFunc(c.snapshot.Pods, func(pod *corev1.Pod) bool {
		return pod.Namespace == change.Namespace && snapshot.DaemonSetOf(pod) == change.Name
	}) {
		// Planned as new, it would seem to remove nothing.
		return nil, fmt.Errorf("plan %s: the dump has its pods, but not the DaemonSet; take one with: %s", change.NamespacedName, snapshot.DumpCommand)
	}
	if r.DaemonSet == "" {
		r.warn(Finding{Code: NoDaemonSet, Message: "the policy does nothing, as namespace " + change.Namespace + " has no DaemonSet named " + change.Name,
			Fix: "give the policy the name and namespace of its DaemonSet"})
		return r, nil
	}
	s, err := c.newSubject(change, live, nil)
	if err != nil {
		return nil, fmt.Errorf("plan %s: %w", change.NamespacedName, err)
	}
	if err := s.preview(r, change.Policy != nil); err != nil {
		return nil, fmt.Errorf("plan %s: %w", change.NamespacedName, err)
	}
	return r, nil
}

// Roll returns what `rollcall roll` would do with a DaemonSet of the snapshot, under rules that are not stored. Former is
// the revision to compare the template with, and may be nil.
func (c *Cluster) Roll(name types.NamespacedName, unstored *v1alpha1.DaemonSetPolicy, former *revision.Stored) (*Result, error) {
	r := newResult(name)
	s, err := c.newSubject(Change{NamespacedName: name}, Find(c.snapshot.DaemonSets, name), unstored)
	if err == nil {
		err = s.preview(r, false)
	}
	if err != nil {
		return nil, fmt.Errorf("plan %s: %w", name, err)
	}
	if former != nil {
		if template, err := former.Template(); err == nil {
			r.Changes = explain.Diff(template, s.after.DaemonSet.Template)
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
	case stored == nil || equality.Semantic.DeepEqual(live.Object["spec"], stored.Object["spec"]):
		return Unchanged
	default:
		return Changed
	}
}

func (c *Cluster) newSubject(change Change, live *unstructured.Unstructured, unstored *v1alpha1.DaemonSetPolicy) (*subject, error) {
	s := &subject{Cluster: c}
	var err error
	if s.after, err = c.reduced.Daemon(cmp.Or(change.DaemonSet, live)); err != nil {
		return nil, err
	}
	if change.Policy != nil {
		if s.after.Policy, err = policy.Decode(change.Policy); err != nil {
			return nil, err
		}
	}
	if s.after.AssumedMode = c.reduced.ControllerMode(); unstored != nil {
		s.after.Policy, s.after.AssumedMode = unstored, policy.Terminal
	}
	if live != nil {
		if s.before, err = c.reduced.Daemon(live); err != nil {
			return nil, err
		}
		if running := s.before.DaemonSet.Status.CurrentNumberScheduled; running > 0 && len(s.before.Pods) == 0 && c.snapshot.Unseen.Has(snapshot.Pods, change.Namespace) {
			return nil, fmt.Errorf("it has %d pods, which could not be seen; planning needs the right to list pods, or a dump that has them", running)
		}
		s.before.Revisions = withCurrentRevision(s.before)
		s.after.Revisions, s.today = s.before.Revisions, s.before.Planner(c.now).Survey()
	}
	s.applied = s.after.Planner(c.now).Survey()
	s.rules = s.applied.Rules
	s.startups = newStartups(s.after)
	s.room = newRoom(c, s.after)
	return s, nil
}

// withCurrentRevision stands in for the revision of the live template where revisions could not be seen. Once the
// template changes, only a revision tells what its pods run.
func withCurrentRevision(d *snapshot.Daemon) []*revision.Stored {
	history := revision.NewHistory(d.DaemonSet, d.Revisions, nil)
	pod := slices.IndexFunc(d.Pods, history.Current.Runs)
	if pod < 0 || len(history.Required) != 1 || history.Required[0].Op != revision.Create {
		return d.Revisions
	}
	object := history.Required[0].Object
	object.UID, object.Labels[appsv1.ControllerRevisionHashLabelKey] = "unseen", d.Pods[pod].Hash()
	return append(slices.Clip(d.Revisions), revision.NewStored(object))
}

func (s *subject) preview(r *Result, policyGiven bool) error {
	ds := s.after.DaemonSet
	r.Paced, r.Pace = s.rules.Paced(), describeStrategy(s.rules.Strategy)
	for _, standing := range s.applied.Nodes {
		if len(standing.Live()) > 0 {
			r.Running++
		}
	}
	if s.before != nil {
		r.Changes = append(r.Changes, explain.Diff(s.before.DaemonSet.Template, ds.Template)...)
		r.Changes = append(r.Changes, strategyChanges(s.before.DaemonSet, ds)...)
	}
	if ds.Terminating {
		r.warn(Finding{Code: Terminating, Message: "the DaemonSet is being deleted, so no controller acts on a change", Fix: "apply it again once it is gone"})
		return nil
	}
	r.warn(s.unguarded()...)
	if r.DaemonSet == Unchanged && (r.Policy == Unchanged || r.Policy == "") {
		r.warn(s.underWay()...)
		r.warn(s.hostPortWithSurge()...)
	} else {
		run, err := s.simulate(s.after)
		if err != nil {
			return err
		}
		run.report(r)
		r.warn(s.traps(r, run)...)
		if err := s.estimate(r, run); err != nil {
			return err
		}
	}
	if policyGiven && r.Paced && s.before != nil && r.Estimate == nil && !r.Stalls {
		return s.rehearse(r)
	}
	return nil
}

// rehearse shows how a policy would take the next template through the fleet.
func (s *subject) rehearse(r *Result) error {
	ds, next := *s.after.DaemonSet, *s.after
	raw := maps.Clone(ds.Template.Raw)
	raw["metadata"] = map[string]any{"labels": ds.Template.Typed.Labels, "annotations": map[string]any{"rollcall.dev/rehearsal": "true"}}
	ds.Template = &cluster.Template{Raw: raw, Typed: *ds.Template.Typed.DeepCopy()}
	ds.Template.Typed.Annotations = map[string]string{"rollcall.dev/rehearsal": "true"}
	ds.Generation, ds.TemplateGeneration = ds.Generation+1, ""
	next.DaemonSet = &ds
	run, err := s.simulate(&next)
	if err != nil {
		return err
	}
	r.Rehearsal, r.Waves, r.Stops = true, run.waves, append([]Finding{}, run.stops.findings...)
	r.warn(run.policyWarnings()...)
	return s.estimate(r, run)
}

func strategyChanges(from, to *cluster.DaemonSet) (changes []explain.Difference) {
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
