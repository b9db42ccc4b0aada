package admit

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// HighestUserPriority is the most that a PriorityClass can be given, other than the two that every cluster has.
const HighestUserPriority = 1_000_000_000

var builtInClasses = []*schedulingv1.PriorityClass{
	{ObjectMeta: metav1.ObjectMeta{Name: "system-cluster-critical"}, Value: 2_000_000_000},
	{ObjectMeta: metav1.ObjectMeta{Name: "system-node-critical"}, Value: 2_000_001_000},
}

// IsCritical reports whether a priority class is one of the two that every cluster has.
func IsCritical(class string) bool { return named(builtInClasses, "", class) != nil }

// DeviceClasses returns those of the cluster and the files.
func (c *Cluster) DeviceClasses() []*resourcev1.DeviceClass {
	return overlay(c.snapshot.Prerequisites.DeviceClasses, c.files.DeviceClasses, "")
}

// priorityClass returns a class as an object has it, or else a pod; nil if none does.
func (c *Cluster) priorityClass(name string) *schedulingv1.PriorityClass {
	if class := named(slices.Concat(c.snapshot.Prerequisites.PriorityClasses, c.files.PriorityClasses, builtInClasses), "", name); class != nil {
		return class
	}
	for _, pod := range c.snapshot.Pods {
		if spec := &pod.Spec; spec.PriorityClassName == name && spec.Priority != nil {
			return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: *spec.Priority, PreemptionPolicy: spec.PreemptionPolicy}
		}
	}
	return nil
}

// defaultClass returns the class of pods that name none, or nil. Of several, the API server takes the lowest.
func (c *Cluster) defaultClass() (lowest *schedulingv1.PriorityClass) {
	for _, class := range overlay(c.snapshot.Prerequisites.PriorityClasses, c.files.PriorityClasses, "") {
		if class.GlobalDefault && (lowest == nil || class.Value < lowest.Value) {
			lowest = class
		}
	}
	return lowest
}

// changesPriority reports whether the files give a template's pod another class than a dry run can.
func (c *Cluster) changesPriority(template *corev1.PodSpec) bool {
	if name := template.PriorityClassName; name != "" {
		return c.Find(Ref{Kind: PriorityClass, Name: name}).Presence == InFiles
	}
	return slices.ContainsFunc(c.files.PriorityClasses, func(class *schedulingv1.PriorityClass) bool {
		stored := named(c.snapshot.Prerequisites.PriorityClasses, "", class.Name)
		return class.GlobalDefault != (stored != nil && stored.GlobalDefault)
	})
}

func (a *admission) applyPriorityClass() {
	if a.served && !a.changesPriority(a.template) {
		return
	}
	class := a.defaultClass()
	if name := a.template.PriorityClassName; name != "" {
		class = a.priorityClass(name)
		if a.PriorityAssumed = class == nil; a.PriorityAssumed {
			class = &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: ptr.Deref(a.template.Priority, 1)}
		} else if own := a.template.Priority; own != nil && *own != class.Value {
			a.refuse(fmt.Sprintf("its priority is %d, but PriorityClass %s has %d", *own, name, class.Value), "take priority out of the template")
		}
	}
	class = cmp.Or(class, &schedulingv1.PriorityClass{})
	a.Spec.PriorityClassName, a.Spec.Priority, a.Spec.PreemptionPolicy = class.Name, &class.Value, cmp.Or(class.PreemptionPolicy, a.template.PreemptionPolicy)
}

// changesRuntime reports whether the files add the template's RuntimeClass, or change what it does to a pod.
func (c *Cluster) changesRuntime(template *corev1.PodSpec) bool {
	name := ptr.Deref(template.RuntimeClassName, "")
	stored, applied := named(c.snapshot.Prerequisites.RuntimeClasses, "", name), named(c.files.RuntimeClasses, "", name)
	return applied != nil && (stored == nil || !equality.Semantic.DeepEqual(stored.Scheduling, applied.Scheduling) || !equality.Semantic.DeepEqual(stored.Overhead, applied.Overhead))
}

func (a *admission) applyRuntimeClass() {
	name := ptr.Deref(a.template.RuntimeClassName, "")
	class := named(slices.Concat(a.snapshot.Prerequisites.RuntimeClasses, a.files.RuntimeClasses), "", name)
	if class == nil {
		if name != "" && !a.served {
			a.takeOverheadFromPods(name)
		}
		return
	}
	source, scheduling := "RuntimeClass "+name, cmp.Or(class.Scheduling, &nodev1.Scheduling{})
	if !a.served || a.changesRuntime(a.template) {
		a.addSelector(source, scheduling.NodeSelector)
		a.Spec.Tolerations = append(a.Spec.Tolerations, scheduling.Tolerations...)
		a.Spec.RuntimeClassName, a.Spec.Overhead = &name, cmp.Or(class.Overhead, &nodev1.Overhead{}).PodFixed
		if len(a.template.Overhead) > 0 && !equality.Semantic.DeepEqual(a.template.Overhead, a.Spec.Overhead) {
			a.refuse("its overhead differs from that of "+source, "take overhead out of the template")
		}
	}
	a.credit(source, scheduling.NodeSelector)
}

func (a *admission) takeOverheadFromPods(class string) {
	pods := a.snapshot.Pods
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return ptr.Deref(pod.Spec.RuntimeClassName, "") == class }); i >= 0 {
		a.Spec.Overhead = pods[i].Spec.Overhead
	}
}
