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

// daemonSetWebhook refuses an edit that would remove more pods than the policy's removal.limit.
type daemonSetWebhook struct{ source }

func (w daemonSetWebhook) review(ctx context.Context, request *admission.Request) (admission.Response, error) {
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
	change, changed := placementChange(before, after)
	if !changed || after.Annotations[OverrideAnnotation] == change {
		return unchanged(), nil
	}
	found, err := w.policy(ctx, types.NamespacedName{Namespace: request.Namespace, Name: request.Name})
	if found == nil || err != nil {
		return unchanged(), err
	}
	limit := policy.Resolve(after, found, policy.Companion).EditLimit
	if limit == nil {
		return unchanged(), nil
	}
	nodes, err := w.nodes(ctx)
	if err != nil {
		return admission.Response{}, err
	}
	pods, err := w.pods(ctx, before)
	if err != nil {
		return admission.Response{}, err
	}
	loss := lossOf(before, after, nodes, pods)
	if loss.removed <= cluster.Scale(*limit, loss.withPod) {
		return unchanged(), nil
	}
	return admission.Denied(fmt.Sprintf("this edit would remove the pod from %d of %d nodes, which is past the policy's removal.limit (%s): on %s, %s; "+
		"if that is meant, annotate the DaemonSet with %s=%s and make the edit again",
		loss.removed, loss.withPod, limit, loss.example, loss.reason, OverrideAnnotation, change)), nil
}

func decodeDaemonSet(data []byte) (*cluster.DaemonSet, error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(data); err != nil {
		return nil, fmt.Errorf("read the DaemonSet: %w", err)
	}
	return cluster.NewDaemonSet(&object)
}

// placementChange names an edit by a hash of the fields that can take a pod off a node, and reports whether they
// changed. The name is the same in every cluster, so it can be kept in Git, and it fits no other edit.
func placementChange(before, after *cluster.DaemonSet) (name string, changed bool) {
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
	// withPod counts the nodes that have a live pod, and removed those of them that lose it because of the edit.
	withPod, removed int
	// example is the first of those by name.
	example string
	reason  placement.Verdict
}

func lossOf(before, after *cluster.DaemonSet, nodes []*cluster.Node, pods []*cluster.Pod) loss {
	withPod := map[string]bool{}
	for _, pod := range pods {
		if pod.Live() && before.Claim(&pod.Meta) == cluster.Owned {
			withPod[pod.Node] = true
		}
	}
	// The stock controller makes the removals, and knows nothing of spec.eligibility.
	was := placement.NewRules(&before.Template.Typed.Spec, v1alpha1.Eligibility{})
	is := placement.NewRules(&after.Template.Typed.Spec, v1alpha1.Eligibility{})
	var l loss
	for _, node := range nodes {
		if !withPod[node.Name] {
			continue
		}
		l.withPod++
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
