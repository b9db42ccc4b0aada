package explain

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// The functions of this file write commands that change the DaemonSet's template.

// compact encodes a value that is made of API types, which cannot fail.
func compact[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// mergeIntoTemplate sets one field of the pod spec to some JSON.
func (b *builder) mergeIntoTemplate(field, value string) string {
	return b.ds.Commands().Kubectl("patch", "--type=merge", "-p", `{"spec":{"template":{"spec":{"`+field+`":`+value+`}}}}`)
}

// tolerate adds a toleration of each taint.
func (b *builder) tolerate(taints []corev1.Taint) string {
	type operation struct {
		Op    string            `json:"op"`
		Path  string            `json:"path"`
		Value corev1.Toleration `json:"value"`
	}
	var tolerations []corev1.Toleration
	var appends []operation
	for _, taint := range taints {
		toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
		tolerations, appends = append(tolerations, toleration), append(appends, operation{"add", "/spec/template/spec/tolerations/-", toleration})
	}
	if len(b.ds.Template.Typed.Spec.Tolerations) == 0 {
		return b.mergeIntoTemplate("tolerations", compact(tolerations))
	}
	return b.ds.Commands().Kubectl("patch", "--type=json", "-p", compact(appends))
}

// require adds a requirement to every term of the node affinity, as a node need match only one.
func (b *builder) require(requirement corev1.NodeSelectorRequirement) string {
	terms := slices.Clone(cluster.RequiredTerms(&b.ds.Template.Typed.Spec))
	if len(terms) == 0 {
		terms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range terms {
		terms[i].MatchExpressions = append(slices.Clone(terms[i].MatchExpressions), requirement)
	}
	return b.mergeIntoTemplate("affinity", compact(corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
	}}))
}

// manager names what applies the DaemonSet, and so would undo a patch; empty if nothing is known to.
func (b *builder) manager() string {
	labels, annotations := b.ds.Labels, b.ds.Annotations
	switch {
	case b.ds.HasOperator:
		return "the operator that owns it"
	case labels["addonmanager.kubernetes.io/mode"] == "Reconcile":
		return "the cluster's add-on manager"
	case labels["kustomize.toolkit.fluxcd.io/name"] != "" || labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux"
	case annotations["argocd.argoproj.io/tracking-id"] != "" || labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	case annotations["meta.helm.sh/release-name"] != "":
		return "Helm"
	default:
		return ""
	}
}

// noteManager adds to the fixes that patch the DaemonSet that this will not last.
func (b *builder) noteManager(reasons []Reason) {
	for i := range reasons {
		if r := &reasons[i]; r.Command != "" && b.manager() != "" && strings.HasPrefix(r.Command, b.ds.Commands().Kubectl("patch")) {
			r.Fix += "; make the change at the DaemonSet's source, as " + b.manager() + " would undo a patch"
		}
	}
}
