package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// NodeActions lists the namespaces for whose DaemonSets nodes may be drained, locked and untainted. Those act beyond one
// namespace, so the list is the operator's: a controller never takes it from a policy or its status. The zero one allows none.
type NodeActions []string

// AnyNamespace stands for every namespace in NodeActions.
const AnyNamespace = "*"

// Allows reports whether a namespace is listed.
func (a NodeActions) Allows(namespace string) bool {
	return slices.Contains(a, namespace) || slices.Contains(a, AnyNamespace)
}

// Validate returns an error for the first entry that is no namespace's name.
func (a NodeActions) Validate() error {
	for _, name := range a {
		if name != AnyNamespace && len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q is not the name of a namespace; give names with commas between them, or %s alone for all", name, AnyNamespace)
		}
	}
	return nil
}

// NodeActionsFix says how a namespace comes to be listed.
func NodeActionsFix(namespace string) string {
	return "have namespace " + namespace + " added to the controller's --node-action-namespaces (in the chart, nodeActions.enabled and nodeActions.namespaces)"
}

var errMayNotDrain = errors.New("no node may be drained, so none is updated")

// NodeActionFields names the fields of a spec that act on nodes.
func NodeActionFields(spec *v1alpha1.DaemonSetPolicySpec) (fields []string) {
	if drains(spec) {
		fields = append(fields, "spec.rollout.nodePreparation: Drain")
	}
	if spec.Rollout != nil && spec.Rollout.ExclusionGroup != "" {
		fields = append(fields, "spec.rollout.exclusionGroup")
	}
	if spec.StartupTaint != "" {
		fields = append(fields, "spec.startupTaint")
	}
	return fields
}

func drains(spec *v1alpha1.DaemonSetPolicySpec) bool {
	return spec.Rollout != nil && spec.Rollout.NodePreparation == v1alpha1.PreparationDrain
}

// AllowNodeActions applies the operator's list to the rules that Resolve has made of a policy, which may be nil. Where the namespace
// is not listed, it takes out what acts on nodes, and says so in Denied. A policy that needs a drain then cannot be followed, and
// even its rollbacks leave a Ready pod on a node that nobody else has drained.
func (e *Effective) AllowNodeActions(allowed NodeActions, namespace string, policy *v1alpha1.DaemonSetPolicy) {
	if e.MayActOnNodes = allowed.Allows(namespace); e.MayActOnNodes || policy == nil {
		return
	}
	fields := NodeActionFields(&policy.Spec)
	if len(fields) == 0 {
		return
	}
	e.Denied = "this namespace may not act on nodes, so " + strings.Join(fields, " and ") + " cannot be followed; take that out, or " + NodeActionsFix(namespace)
	if !e.Paced() {
		return
	}
	if e.Rollout.ExclusionGroup = ""; drains(&policy.Spec) {
		e.Rollout.WaitForDrain, e.Rollout.Drain = true, nil
		e.Reject("spec.rollout.nodePreparation", errMayNotDrain)
	}
}

// untolerated says that a pod cannot start under the start-up taint that its policy names; empty if it can, or none is named. The
// taint's value and effect are the nodes' own, so a toleration for any will do.
func untolerated(template *cluster.Template, key string) string {
	if key == "" || template == nil || slices.ContainsFunc(template.Typed.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == key || (t.Key == "" && t.Effect != corev1.TaintEffectNoExecute)
	}) {
		return ""
	}
	return "the pod does not tolerate spec.startupTaint, which therefore does not wait for it; give the template the toleration {key: " + key + ", operator: Exists}"
}
