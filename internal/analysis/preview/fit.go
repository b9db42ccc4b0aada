package preview

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// fitCache tells, as admission, the scheduler and the kubelet would, what becomes of a DaemonSet's new pod on its node. It keeps
// the answers, because every simulation of a preview needs the same ones.
type fitCache struct {
	// unpullable is nil unless an image of the new template is known to be so.
	unpullable *cluster.PullError
	cluster    *Cluster
	namespace  string
	// own are the DaemonSet's pods in the snapshot, and served the nodes on which one is Ready.
	own    map[types.UID]bool
	served map[string]bool
	// present is the template before the change; nil if there was none.
	present *cluster.Template
	// target is the pod of the template after the change.
	target *newPod
	// injected are the containers that admission has added to today's pods.
	injected corev1.PodSpec
	// lasting is, by node, the trouble that any new pod is taken to have there.
	lasting map[string]*cluster.Trouble

	// mutex guards the maps, and the cluster's capacity index, for simulations that run in parallel.
	mutex   sync.Mutex
	pods    map[*cluster.Template]*newPod
	answers map[fitKey]fit
}

// newPod is the pod that a template becomes, and what would keep it from running on any node.
type newPod struct {
	*admit.Pod

	template *corev1.PodSpec
	demand   capacity.Demand
	rules    *placement.Rules
	// missing are the objects without which the kubelet does not start it.
	missing []admit.Need
	// gates are its scheduling gates that nothing is known to lift.
	gates []string
}

type fitKey struct {
	pod  *newPod
	node string
	// beside is set when the DaemonSet's old pod is still there.
	beside bool
}

type fit struct {
	// mismatch says why the pod, as admission leaves it, does not belong on the node.
	mismatch string
	// virtual is nil unless the node runs no daemons.
	virtual *placement.Virtual
	// shortages are what the node lacks, even after preemption.
	shortages []capacity.Shortage
	// preempts is set when the pod fits only once others have been evicted.
	preempts bool
}

// newFitCache takes a DaemonSet after a change, and before it. Before may be nil.
func newFitCache(c *Cluster, before, after *snapshot.Inputs, dry admit.DryRun) *fitCache {
	f := &fitCache{
		cluster: c, namespace: after.DaemonSet.Namespace, own: map[types.UID]bool{}, served: map[string]bool{},
		pods: map[*cluster.Template]*newPod{}, answers: map[fitKey]fit{},
	}
	for _, pod := range after.Pods {
		f.own[pod.UID], f.served[pod.Node] = true, f.served[pod.Node] || pod.Ready
	}
	if before != nil {
		f.present = before.DaemonSet.Template
		f.findInjected(before)
	}
	f.target = f.admit(&after.DaemonSet.Template.Typed.Spec, dry)
	return f
}

// findInjected compares a pod of the present template with that. Without a dry run, nothing else shows what a webhook adds.
func (f *fitCache) findInjected(before *snapshot.Inputs) {
	current := slices.IndexFunc(before.Pods, revision.NewHistory(before.DaemonSet, before.Revisions, "").Current.Runs)
	if current < 0 {
		return
	}
	pods, own := f.cluster.snapshot.Pods, &f.present.Typed.Spec
	spec := &pods[slices.IndexFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Namespace == f.namespace && pod.Name == before.Pods[current].Name
	})].Spec
	f.injected.InitContainers = withOthers(own.InitContainers, spec.InitContainers)[len(own.InitContainers):]
	f.injected.Containers = withOthers(own.Containers, spec.Containers)[len(own.Containers):]
}

// withOthers returns some containers, and then those of others that have another name.
func withOthers(containers, others []corev1.Container) []corev1.Container {
	return slices.Concat(containers, slices.DeleteFunc(slices.Clone(others), func(other corev1.Container) bool {
		return slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Name == other.Name })
	}))
}

func (f *fitCache) admit(template *corev1.PodSpec, dry admit.DryRun) *newPod {
	admission := f.cluster.admission
	pod := &newPod{Pod: admission.Admit(f.namespace, template, dry), template: template}
	if dry.Pod == nil {
		pod.Spec.InitContainers, pod.Spec.Containers = withOthers(pod.Spec.InitContainers, f.injected.InitContainers), withOthers(pod.Spec.Containers, f.injected.Containers)
	}
	pod.demand, pod.rules = capacity.NewDemand(pod.Spec), placement.NewRules(pod.Spec, v1alpha1.Eligibility{})
	for _, need := range admit.Needs(f.namespace, template) {
		if need.Effect == admit.Blocks && admission.Find(need.Ref).Presence == admit.Missing {
			pod.missing = append(pod.missing, need)
		}
	}
	for _, gate := range pod.Spec.SchedulingGates {
		if f.staysShut(gate, template) {
			pod.gates = append(pod.gates, gate.Name)
		}
	}
	return pod
}

// staysShut judges a scheduling gate by today's pods. With none to go by, whatever adds a gate at admission is taken to lift it
// too, and nothing to lift one that is written in a template.
func (f *fitCache) staysShut(gate corev1.PodSchedulingGate, template *corev1.PodSpec) bool {
	return slices.ContainsFunc(f.cluster.snapshot.Pods, func(pod *corev1.Pod) bool {
		return f.own[pod.UID] && slices.Contains(pod.Spec.SchedulingGates, gate) && f.cluster.now.Sub(pod.CreationTimestamp.Time) > longestGate
	}) || (slices.Contains(template.SchedulingGates, gate) && !f.hasBeenLifted(gate))
}

func (f *fitCache) hasBeenLifted(gate corev1.PodSchedulingGate) bool {
	has := func(pod *corev1.Pod) bool { return f.own[pod.UID] && slices.Contains(pod.Spec.SchedulingGates, gate) }
	return f.present != nil && slices.Contains(f.present.Typed.Spec.SchedulingGates, gate) && len(f.own) > 0 && !slices.ContainsFunc(f.cluster.snapshot.Pods, has)
}

// podOf returns the pod of any revision's template.
func (f *fitCache) podOf(template *cluster.Template) *newPod {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	pod, known := f.pods[template]
	if !known {
		if pod = f.target; !equality.Semantic.DeepEqual(&template.Typed.Spec, pod.template) {
			pod = f.admit(&template.Typed.Spec, admit.DryRun{})
		}
		f.pods[template] = pod
	}
	return pod
}

func (f *fitCache) get(key fitKey) fit {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	answer, known := f.answers[key]
	if !known {
		answer = f.judge(key)
		f.answers[key] = answer
	}
	return answer
}

func (f *fitCache) judge(key fitKey) (answer fit) {
	node, spec := f.cluster.nodes[key.node], key.pod.Spec
	if virtual, is := placement.RunsNoDaemons(node); is && !f.served[key.node] {
		return fit{virtual: &virtual}
	}
	if verdict := key.pod.rules.Judge(node); verdict.Outcome != placement.Run {
		return fit{mismatch: verdict.String()}
	}
	answer.shortages = f.shortages(key, func(*corev1.Pod) bool { return false })
	if len(answer.shortages) > 0 && ptr.Deref(spec.PreemptionPolicy, "") != corev1.PreemptNever {
		answer.shortages = f.shortages(key, func(pod *corev1.Pod) bool { return yields(pod, ptr.Deref(spec.Priority, 0)) })
		answer.preempts = len(answer.shortages) == 0
	}
	return answer
}

// yields reports whether a pod makes room for one of some priority. The kubelet keeps a static pod running.
func yields(pod *corev1.Pod, priority int32) bool {
	return ptr.Deref(pod.Spec.Priority, 0) < priority && !capacity.IsStatic(pod)
}

// shortages returns what a node lacks once those of the others' pods are gone that are evicted. Under surge, that may be
// the old pod too.
func (f *fitCache) shortages(key fitKey, evicted func(*corev1.Pod) bool) []capacity.Shortage {
	return f.cluster.capacity.Shortages(key.pod.demand, key.node, func(pod *corev1.Pod) bool {
		if f.own[pod.UID] {
			return !key.beside || (pod.Spec.Priority != nil && evicted(pod))
		}
		return pod.DeletionTimestamp != nil || evicted(pod)
	})
}

// trouble returns what keeps a pod from running on a node, or nil.
func (f *fitCache) trouble(key fitKey) *cluster.Trouble {
	pending := func(why string) *cluster.Trouble { return &cluster.Trouble{Kind: cluster.Unschedulable, Detail: why} }
	switch pod, fit := key.pod, f.get(key); {
	case pod.Refusal != nil:
		// For the budget, a pod that is never created is as one that never starts.
		return pending(refusedDetail)
	case len(pod.gates) > 0:
		return pending("it has scheduling gate " + pod.gates[0])
	case fit.virtual != nil:
		return pending(fit.virtual.Name + " runs no daemons")
	case fit.mismatch != "":
		return pending(fit.mismatch)
	case len(fit.shortages) > 0:
		return pending(join(fit.shortages, "; "))
	case len(pod.missing) > 0:
		return &cluster.Trouble{Kind: cluster.ContainerConfig, Container: pod.Spec.Containers[0].Name, Detail: pod.missing[0].String() + " is missing"}
	default:
		return f.lasting[key.node]
	}
}

const refusedDetail = "the API server refuses it"
