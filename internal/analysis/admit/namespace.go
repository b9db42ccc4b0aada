package admit

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/resourcequota"
)

// namespaces returns a namespace as the cluster and as the files have it. One that is not there is empty.
func (c *Cluster) namespaces(name string) (stored, applied corev1.Namespace) {
	if found := named(c.snapshot.Namespaces, "", name); found != nil {
		stored = *found
	}
	if found := named(c.files.Namespaces, "", name); found != nil {
		applied = *found
	}
	return stored, applied
}

// relabels reports whether the files give a namespace a new label, or a new value, under some prefix.
func (c *Cluster) relabels(name, prefix string) bool {
	stored, applied := c.namespaces(name)
	for key, value := range applied.Labels {
		if strings.HasPrefix(key, prefix) && stored.Labels[key] != value {
			return true
		}
	}
	return false
}

// applyNamespace takes the annotations to be in force. Only a dry run shows whether the API server has their plugins.
func (a *admission) applyNamespace() {
	stored, applied := a.namespaces(a.namespace)
	annotations := labels.Merge(stored.Annotations, applied.Annotations)
	due := func(key string) bool { return !a.served || annotations[key] != stored.Annotations[key] }

	source := "namespace " + a.namespace
	for _, key := range []string{snapshot.NodeSelectorAnnotation, snapshot.OpenShiftNodeSelectorAnnotation} {
		selector, err := labels.ConvertSelectorToLabelsMap(annotations[key])
		if err == nil && due(key) {
			a.dropServedSelector(stored.Annotations[key])
			a.addSelector(source, selector)
		}
		a.credit(source, selector)
	}

	var tolerations []corev1.Toleration
	if due(snapshot.DefaultTolerationsAnnotation) && json.Unmarshal([]byte(annotations[snapshot.DefaultTolerationsAnnotation]), &tolerations) == nil {
		a.Spec.Tolerations = append(a.Spec.Tolerations, tolerations...)
	}
}

// dropServedSelector takes back what the namespace's present annotation has added in the dry run.
func (a *admission) dropServedSelector(annotation string) {
	former, _ := labels.ConvertSelectorToLabelsMap(annotation) // An invalid one has added nothing.
	for key := range former {
		if _, own := a.template.NodeSelector[key]; !own {
			delete(a.Spec.NodeSelector, key)
		}
	}
}

// Quotas returns those of a namespace. One that the files change keeps its status.
func (c *Cluster) Quotas(namespace string) []*corev1.ResourceQuota {
	quotas := overlay(c.snapshot.Prerequisites.ResourceQuotas, c.files.ResourceQuotas, namespace)
	for i, quota := range quotas {
		if stored := named(c.snapshot.Prerequisites.ResourceQuotas, namespace, quota.Name); stored != nil {
			quotas[i] = &corev1.ResourceQuota{ObjectMeta: quota.ObjectMeta, Spec: quota.Spec, Status: stored.Status}
		}
	}
	return quotas
}

// gkeLabel is on every node of Google Kubernetes Engine.
const gkeLabel = "cloud.google.com/gke-nodepool"

// MayLackQuota reports whether a pod has a critical priority class on GKE, which admits those outside kube-system only under a
// ResourceQuota for them, and nothing shows that the namespace has one.
func (c *Cluster) MayLackQuota(namespace string, spec *corev1.PodSpec) bool {
	unclassed := *spec
	unclassed.PriorityClassName = ""
	covers := func(quota *corev1.ResourceQuota) bool {
		return resourcequota.Covers(quota, spec) && !resourcequota.Covers(quota, &unclassed)
	}
	return IsCritical(spec.PriorityClassName) && namespace != "kube-system" &&
		slices.ContainsFunc(c.snapshot.Nodes, func(node *corev1.Node) bool { return node.Labels[gkeLabel] != "" }) &&
		!slices.ContainsFunc(c.Quotas(namespace), covers) &&
		!slices.ContainsFunc(c.snapshot.Pods, func(pod *corev1.Pod) bool {
			return pod.Namespace == namespace && pod.Spec.PriorityClassName == spec.PriorityClassName
		})
}
