package admission

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
)

// OverrideAnnotation on a DaemonSet lets one change of placement pass removal.limit. Its value names that change.
const OverrideAnnotation = "rollcall.dev/allow-removals"

// guard is the DaemonSet webhook.
type guard struct{ source }

func (g guard) review(ctx context.Context, request *admission.Request) (admission.Response, error) {
	if request.Operation != admissionv1.Update || request.SubResource != "" {
		return unchanged(), nil
	}
	before, err := decodeDaemonSet(request.OldObject.Raw)
	if err != nil {
		return admission.Response{}, err
	}
	after, err := decodeDaemonSet(request.Object.Raw)
	if err != nil {
		return admission.Response{}, err
	}
	change, moves := placementChange(before, after)
	if !moves || after.Annotations[OverrideAnnotation] == change {
		return unchanged(), nil
	}
	found, err := g.policy(ctx, types.NamespacedName{Namespace: request.Namespace, Name: request.Name})
	if found == nil || err != nil {
		return unchanged(), err
	}
	limit := policy.Resolve(after, found, policy.Companion).EditLimit
	if limit == nil {
		return unchanged(), nil
	}
	nodes, err := g.nodes(ctx)
	if err != nil {
		return admission.Response{}, err
	}
	pods, err := g.pods(ctx, before)
	if err != nil {
		return admission.Response{}, err
	}
	loss := lossOf(before, after, nodes, pods)
	if loss.removed <= cluster.Scale(*limit, loss.populated) {
		return unchanged(), nil
	}
	return admission.Denied(fmt.Sprintf("this edit would remove the pod from %d of %d nodes, which is past the policy's removal.limit (%s): on %s, %s; "+
		"if that is meant, annotate the DaemonSet with %s=%s and make the edit again",
		loss.removed, loss.populated, limit, loss.example, loss.reason, OverrideAnnotation, change)), nil
}

func decodeDaemonSet(data []byte) (*cluster.DaemonSet, error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(data); err != nil {
		return nil, fmt.Errorf("read the DaemonSet: %w", err)
	}
	return cluster.NewDaemonSet(&object)
}

// placementChange names an edit by what it does to the fields that can take a pod off a node, and reports whether it
// does anything. The name is the same in every cluster, so it can be kept in Git, and it fits no other edit.
func placementChange(before, after *cluster.DaemonSet) (name string, moves bool) {
	from, to := placementOf(before), placementOf(after)
	sum := sha256.Sum256([]byte(from + to))
	// The letter keeps YAML from reading the name as a number.
	return "p" + hex.EncodeToString(sum[:5]), from != to
}

func placementOf(ds *cluster.DaemonSet) string {
	spec := &ds.Template.Typed.Spec
	// Strings, maps of them and numbers always encode.
	text, _ := json.Marshal(struct {
		Name        string
		Selector    map[string]string         `json:",omitempty"`
		Terms       []corev1.NodeSelectorTerm `json:",omitempty"`
		Tolerations []corev1.Toleration       `json:",omitempty"`
	}{spec.NodeName, spec.NodeSelector, cluster.RequiredTerms(spec), spec.Tolerations})
	return string(text)
}

// loss is what an edit does to a DaemonSet's pods.
type loss struct {
	// populated nodes have a live pod; the edit is what takes it off the removed ones.
	populated, removed int
	// example is the first of those by name.
	example string
	reason  placement.Verdict
}

func lossOf(before, after *cluster.DaemonSet, nodes []*cluster.Node, pods []*cluster.Pod) loss {
	populated := map[string]bool{}
	for _, pod := range pods {
		if pod.Live() && before.Claim(&pod.Meta) == cluster.Owned {
			populated[pod.Node] = true
		}
	}
	// The stock controller makes the removals, and knows nothing of spec.eligibility.
	was := placement.NewRules(&before.Template.Typed.Spec, v1alpha1.Eligibility{})
	is := placement.NewRules(&after.Template.Typed.Spec, v1alpha1.Eligibility{})
	var l loss
	for _, node := range nodes {
		if !populated[node.Name] {
			continue
		}
		l.populated++
		verdict := is.Judge(node)
		if verdict.Outcome != placement.Remove || was.Judge(node).Outcome == placement.Remove {
			continue
		}
		if l.removed++; l.removed == 1 || node.Name < l.example {
			l.example, l.reason = node.Name, verdict
		}
	}
	return l
}
