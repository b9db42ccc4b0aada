package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

// unschedulable gives the values behind the scheduler's verdict, and its own words where those may not be all.
func (b *builder) unschedulable(pod *corev1.Pod, trouble cluster.Trouble, node *cluster.Node) []Reason {
	if len(pod.Spec.SchedulingGates) > 0 {
		return []Reason{b.gated(pod)}
	}
	if narrowed := b.narrowedByAdmission(pod, node); len(narrowed) > 0 {
		return narrowed
	}
	demand := capacity.NewDemand(&pod.Spec)
	// An extended resource may come from a device class that could not be seen. If it is lacking, the scheduler names it.
	maps.DeleteFunc(demand.Requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return strings.Contains(string(name), "/") && strings.Contains(trouble.Detail, "nodes are available") && !strings.Contains(trouble.Detail, string(name))
	})
	reasons, othersUnseen := b.shortageReasons(pod, demand, node.Name), b.cluster.unseen.Has(snapshot.OtherPods, "")
	if len(reasons) > 0 && !othersUnseen {
		return reasons
	}
	quote, _, _ := strings.Cut(trouble.Detail, " preemption: ")
	quote = strings.TrimSuffix(quote, " no new claims to deallocate,")
	reason := Reason{
		Code: Code(trouble.Kind), Severity: Fault, brief: "unschedulable", Message: b.quoting("the pod cannot be scheduled", quote),
		Fix: "remove what the scheduler names; it tries again by itself", Command: describe(pod),
	}
	if othersUnseen && (strings.Contains(quote, "Insufficient") || strings.Contains(quote, "Too many pods") || strings.Contains(quote, "free ports")) {
		reason.Fix = "pods of other namespaces could not be seen, so ask someone who may list them which hold the room on this node"
		reason.Command = kubectl("describe", "node", node.Name)
	}
	return append(reasons, reason)
}

// gated explains a pod that the scheduler does not look at.
func (b *builder) gated(pod *corev1.Pod) Reason {
	var names []string
	inTemplate := false
	for _, gate := range pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
		inTemplate = inTemplate || slices.Contains(b.templateOf(pod).SchedulingGates, gate)
	}
	gates := strings.Join(names, ", ")
	reason := Reason{
		Code: SchedulingGated, Severity: Cause, groupKey: gates, Message: "the pod is held by scheduling gate " + gates + ", which admission added",
		Fix: "check the controller that is to remove the gate, or exempt this DaemonSet from the webhook that adds it",
	}
	if inTemplate {
		reason.Message = "the pod is held by scheduling gate " + gates + ", which is in its template"
		reason.Fix = "check the controller that is to remove the gate from each pod; if there is none, take it out of the template's schedulingGates"
	}
	return b.overdue(reason, pod, "scheduling gate")
}

// narrowedByAdmission explains a pod that was created for a node by its template, and then given constraints that the node
// does not meet.
func (b *builder) narrowedByAdmission(pod *corev1.Pod, node *cluster.Node) (reasons []Reason) {
	template := b.templateOf(pod)
	for _, r := range placement.NewRules(&pod.Spec, v1alpha1.Eligibility{}).Judge(node).Reasons {
		_, inTemplate := template.NodeSelector[r.Key]
		reason := Reason{Code: AddedAtAdmission, Severity: Fault, brief: "excluded at admission", blame: admission, groupKey: r.Key}
		switch {
		case r.Code == placement.NodeSelector && !inTemplate:
			source := "admission added, as it does with a namespace's node selector"
			if class := pod.Spec.RuntimeClassName; class != nil {
				source = "admission added, as it does with that of the pod's RuntimeClass " + *class
			}
			reason.Message = "the pod's " + r.Message() + "; the template lacks this selector, which " + source
			reason.Fix = "give the template the same nodeSelector, so that such nodes get no pod; if the daemon must run here, take the selector away at its source"
			reason.Command = b.mergeIntoTemplate("nodeSelector", compact(map[string]string{r.Key: r.Want[0]}))
		case r.Code == placement.NodeAffinity && r.Key != "":
			// The controller replaces the template's terms with one for the node's name, so any other is not the template's.
			reason.Message = "the pod's " + r.Message() + "; admission added this requirement"
			reason.Fix = "give the template the same requirement, so that such nodes get no pod, or exempt this DaemonSet from the webhook that adds it"
			reason.Command = b.require(corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Want})
		default:
			continue
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

// templateOf returns the template that a pod was made from, or the current one if that is not stored.
func (b *builder) templateOf(pod *corev1.Pod) *corev1.PodSpec {
	return &cmp.Or(b.survey.History.Find(hashOf(pod)), b.survey.History.Current).Template.Typed.Spec
}

func hashOf(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }
