package explain

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Cluster reports on the DaemonSets of one snapshot. It is not safe for concurrent use.
type Cluster struct {
	// Values says whether reports show the values of templates.
	Values redact.Mode

	now      time.Time
	unseen   snapshot.Unseen
	reduced  *snapshot.Reduced
	coverage *snapshot.Coverage
	capacity *capacity.Index
	nodes    map[string]*corev1.Node
	pods     map[types.NamespacedName]*corev1.Pod
	// warnings are events, the latest first, by the kind, namespace and name of their object.
	warnings map[[3]string][]*corev1.Event
	// health is, by owner, the pods that work less those in trouble.
	health map[types.UID]int
	// evictions are those that events still tell of, and orphans are by node.
	evictions     map[daemonOnNode][]ledger.Entry
	orphans       map[string][]*corev1.Pod
	policiesInUse bool
	// workloads names those whose pods can be seen, by their ID in a policy's status. Most reports need none.
	workloads func() map[string]workload.Workload
	// taintOwners are needed only if a node has a start-up taint.
	taintOwners func() []taintOwner
}

// NewCluster indexes a snapshot, to be judged at the time now.
func NewCluster(s *snapshot.Snapshot, now time.Time) *Cluster {
	c := &Cluster{
		now:      now,
		unseen:   s.Unseen,
		reduced:  s.Reduce(),
		coverage: s.Coverage(),
		capacity: capacity.NewIndex(s.Nodes, s.Pods, s.Prerequisites.DeviceClasses...),
		nodes:    make(map[string]*corev1.Node, len(s.Nodes)),
		pods:     map[types.NamespacedName]*corev1.Pod{},
		warnings: map[[3]string][]*corev1.Event{},
		health:   map[types.UID]int{},

		evictions: indexEvictions(ledger.Evictions(s)),
		orphans:   map[string][]*corev1.Pod{},
	}
	c.workloads = sync.OnceValue(func() map[string]workload.Workload { return indexWorkloads(s.Pods) })
	c.taintOwners = sync.OnceValue(func() []taintOwner { return c.findTaintOwners(s) })
	c.policiesInUse = len(s.Policies)+len(s.ClusterPolicies) > 0
	for _, node := range s.Nodes {
		c.nodes[node.Name] = node
	}
	for _, pod := range s.Pods {
		if !cluster.IsClaimable(pod) {
			continue
		}
		c.pods[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = pod
		if isOrphan(pod) {
			c.orphans[pod.Spec.NodeName] = append(c.orphans[pod.Spec.NodeName], pod)
		}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && c.troubled(pod) {
			c.health[owner.UID]--
		} else if owner != nil {
			c.health[owner.UID]++
		}
	}
	latestFirst := func(a, b *corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) }
	for _, event := range slices.SortedStableFunc(slices.Values(s.Events), latestFirst) {
		if event.Type != corev1.EventTypeNormal {
			about := [3]string{event.InvolvedObject.Kind, event.Namespace, event.InvolvedObject.Name}
			c.warnings[about] = append(c.warnings[about], event)
		}
	}
	return c
}

// podObject returns the API object that a pod was reduced from.
func (c *Cluster) podObject(pod *cluster.Pod) *corev1.Pod {
	return c.pods[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]
}

// latestWarning returns the latest matching event about an object, or nil.
func (c *Cluster) latestWarning(kind, namespace, name string, matches func(*corev1.Event) bool) *corev1.Event {
	events := c.warnings[[3]string{kind, namespace, name}]
	if i := slices.IndexFunc(events, matches); i >= 0 {
		return events[i]
	}
	return nil
}

func (c *Cluster) troubled(pod *corev1.Pod) bool {
	troubles := cluster.Troubles(pod)
	return len(troubles) > 0 && !troubles[0].From.After(c.now)
}

// builder makes the report on one DaemonSet.
type builder struct {
	cluster *Cluster
	ds      *cluster.DaemonSet
	survey  plan.Survey
	// next is, by node, the write with which the DaemonSet's own strategy would continue its update now.
	next map[string]work.Op
	// excused are the nodes in the policy's status.excused.
	excused sets.Set[string]
	// podsUnseen is set when the DaemonSet may have pods, and the snapshot lacks some of them or of their nodes.
	podsUnseen bool
	// refusal is the API server's latest refusal to create one of the pods, or nil.
	refusal *Reason
	// secrets are those of all the DaemonSet's revisions. Most reports need none.
	secrets func() redact.Secrets
	// report.Nodes is parallel to survey.Nodes.
	report *Report
}

// Report explains a DaemonSet and each node.
func (c *Cluster) Report(object *unstructured.Unstructured) (*Report, error) {
	inputs, err := c.reduced.Inputs(object)
	if err != nil {
		return nil, err
	}
	ds, planner := inputs.DaemonSet, inputs.InEffect().Planner(c.now)
	b := &builder{
		cluster: c, ds: ds, survey: planner.Survey(), next: map[string]work.Op{},
		report:  &Report{Namespace: ds.Namespace, Name: ds.Name, Policy: describePolicy(inputs)},
		secrets: sync.OnceValue(func() redact.Secrets { return c.Values.Secrets(templatesOf(inputs)...) }),
	}
	hasNoPods := b.observed() && ds.Status.CurrentNumberScheduled == 0 && ds.Status.NumberMisscheduled == 0
	b.podsUnseen = (c.unseen.Hides(snapshot.Pods, ds.Namespace, ds.Name) && !hasNoPods) || b.nodesUnseen()
	if counts := b.survey.Counts; !b.survey.Rules.Paced() && counts.Updated < counts.Desired {
		for _, action := range planner.Plan(c.now).Actions {
			if action.Cause == work.CauseRollout {
				b.next[action.Node] = action.Op
			}
		}
	}
	if inputs.Policy != nil {
		b.excused = policy.Names(inputs.Policy.Status.Excused)
	}
	b.refusal = b.findRefusal(inputs.Pods)
	b.report.Nodes = make([]Node, len(b.survey.Nodes))
	for i := range b.survey.Nodes {
		b.report.Nodes[i] = b.explainNode(&b.survey.Nodes[i])
	}
	b.count()
	b.describeRules(inputs)
	b.describeWaves()
	b.describeWayBack()
	b.describeSteps()
	b.describeTemplate()
	b.findImages()
	b.warn()
	b.describeHarm(inputs.Policy)
	b.diagnose()
	b.summarize()
	b.estimate(inputs.Policy)
	return b.report, nil
}

func templatesOf(inputs *snapshot.Inputs) []map[string]any {
	templates := []map[string]any{inputs.DaemonSet.Template.Raw}
	for _, stored := range inputs.Revisions {
		if template, err := stored.Template(); err == nil {
			templates = append(templates, template.Raw)
		}
	}
	return templates
}

func (b *builder) observed() bool { return b.ds.Status.ObservedGeneration >= b.ds.Generation }

// nodesUnseen reports whether the DaemonSet's status counts nodes that the snapshot lacks.
func (b *builder) nodesUnseen() bool {
	status, seen := b.ds.Status, b.survey.Counts
	return b.cluster.unseen.Has(snapshot.Nodes, "") && (int(status.DesiredNumberScheduled) > seen.Desired || int(status.CurrentNumberScheduled) > seen.Current)
}

func (b *builder) paced() bool { return b.survey.Rules.FollowsRollout() }

func (b *builder) heldBack() bool { return b.survey.Rules.HeldBack != policy.NothingHeld }

func (b *builder) owns(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.UID == b.ds.UID && owner.Name == b.ds.Name && pod.Namespace == b.ds.Namespace
}
