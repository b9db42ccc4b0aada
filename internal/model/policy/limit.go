package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Limit is spec.removal.limit.
type Limit struct {
	amount intstr.IntOrString
	// least is how many nodes may go however small the fleet.
	least int
}

// defaultLimit is that of a policy with spec.rollout.
var defaultLimit = Limit{amount: intstr.FromString("10%"), least: 2}

// Of returns how many of so many nodes may lose their pod.
func (l *Limit) Of(nodes int) int { return max(l.least, cluster.Scale(l.amount, nodes)) }

// Holds reports whether a template that drops some of so many nodes must be approved. One that drops them all always must.
func (l *Limit) Holds(dropped, nodes int) bool {
	return dropped > 0 && (dropped > l.Of(nodes) || dropped >= nodes)
}

// Restores reports whether a rollback that leaves so many nodes with a pod only takes back what the rollout had added, which
// the default limit allows. If it leaves far fewer than there were before, the earlier revision no longer fits the nodes.
func (l *Limit) Restores(memory *v1alpha1.Memory, covered int) bool {
	before := int(memory.CoverageBefore)
	return l.IsDefault() && before > 0 && covered > 0 && covered >= before-l.Of(before)
}

// IsDefault reports whether the policy sets no limit of its own.
func (l *Limit) IsDefault() bool { return *l == defaultLimit }

func (l *Limit) String() string {
	if l.IsDefault() {
		return "by default 10%, or 2 nodes"
	}
	return l.amount.String()
}

// AllowRemovalsAnnotation on a DaemonSet lets one change of placement pass removal.limit. Its value names that change.
const AllowRemovalsAnnotation = "rollcall.dev/allow-removals"

// PlacementChange names an edit by a hash of the fields that can take a pod off a node, and reports whether they
// changed. The name is the same in every cluster, so it can be kept in Git, and it fits no other edit.
func PlacementChange(before, after *cluster.Template) (name string, changed bool) {
	from, to := placementOf(before), placementOf(after)
	sum := sha256.Sum256([]byte(from + to))
	// The letter keeps YAML from reading the name as a number.
	return "p" + hex.EncodeToString(sum[:5]), from != to
}

func placementOf(template *cluster.Template) string {
	spec := &template.Typed.Spec
	// Strings, maps of them and numbers always encode.
	text, _ := json.Marshal(struct {
		Name        string
		Selector    map[string]string         `json:",omitempty"`
		Terms       []corev1.NodeSelectorTerm `json:",omitempty"`
		Tolerations []corev1.Toleration       `json:",omitempty"`
	}{spec.NodeName, spec.NodeSelector, cluster.RequiredTerms(spec), spec.Tolerations})
	return string(text)
}
