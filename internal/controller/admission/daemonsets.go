package admission

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// daemonSetWebhook refuses an edit that would remove more pods than the policy's removal.limit, or that would have the
// stock controller roll out what is held back. Neither can harm a guarded DaemonSet, so the first only gets a warning there.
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
	name := types.NamespacedName{Namespace: request.Namespace, Name: request.Name}
	if response, err := w.reviewStrategy(ctx, name, before, after); err != nil || !response.Allowed {
		return response, err
	}
	return w.reviewPlacement(ctx, name, before, after)
}

func (w daemonSetWebhook) reviewStrategy(ctx context.Context, name types.NamespacedName, before, after *cluster.DaemonSet) (admission.Response, error) {
	if !before.Strategy.OnDelete || after.Strategy.OnDelete || after.Annotations[policy.ReleaseAnnotation] == "true" {
		return unchanged(), nil
	}
	found, err := w.policy(ctx, name)
	if err != nil || (found == nil && !w.mayKeep(name)) {
		return unchanged(), err
	}
	history, err := readHistory(ctx, w.source, after)
	if err != nil {
		return admission.Response{}, err
	}
	var what string
	switch memory, target := policy.MemoryOf(found, after.UID, history.Kept), history.Current; {
	case policy.GuardProved(found) || (found == nil && memory.Guarded):
		return unchanged(), nil
	case policy.HasFailed(&memory, target):
		what = "revision " + target.Hash + " has failed"
	case memory.Removals.Held > 0 && target.Is(memory.TargetRevision):
		what = "removals are held under revision " + target.Hash
	default:
		return unchanged(), nil
	}
	return admission.Denied(fmt.Sprintf("%s, and without OnDelete the stock controller would roll that template out to every node; "+
		"change the template too or, if that is meant, annotate the DaemonSet with %s=true", what, policy.ReleaseAnnotation)), nil
}

func (w daemonSetWebhook) reviewPlacement(ctx context.Context, name types.NamespacedName, before, after *cluster.DaemonSet) (admission.Response, error) {
	change, changed := policy.PlacementChange(before.Template, after.Template)
	if !changed || after.Annotations[policy.AllowRemovalsAnnotation] == change {
		return unchanged(), nil
	}
	found, err := w.policy(ctx, name)
	if found == nil || err != nil {
		return unchanged(), err
	}
	guarded, limit := policy.GuardProved(found), policy.Resolve(after, found, policy.Companion).EditLimit()
	if guarded {
		limit = policy.Resolve(after, found, policy.Guarded).TemplateLimit
	}
	if limit == nil {
		return unchanged(), nil
	}
	nodes, err := w.nodes(ctx)
	if err != nil {
		return admission.Response{}, err
	}
	pods, err := w.pods(ctx, before, "")
	if err != nil {
		return admission.Response{}, err
	}
	loss := lossOf(before, after, nodes, pods)
	if !limit.Holds(loss.removed, loss.withPod) {
		return unchanged(), nil
	}
	what := fmt.Sprintf("this edit would leave %d of %d nodes unable to run the pod, which is past the policy's removal.limit (%s): on %s, %s",
		loss.removed, loss.withPod, limit, loss.example, loss.reason)
	history, err := readHistory(ctx, w.source, after)
	if err != nil {
		return admission.Response{}, err
	}
	memory := &found.Status.Memory
	switch goesBack := history.Current.Is(memory.StableRevision) || history.Current.Is(policy.Previous(memory)); {
	case goesBack && limit.Restores(memory, loss.withPod-loss.removed):
		return unchanged(), nil
	case guarded:
		return warnOfHold(history.Find(memory.StableRevision), after, what), nil
	default:
		return admission.Denied(fmt.Sprintf("%s; if that is meant, annotate the DaemonSet with %s=%s and make the edit again", what, policy.AllowRemovalsAnnotation, change)), nil
	}
}

// warnOfHold says that the planner will hold an edit's removals, unless they have been approved. Stable may be nil.
func warnOfHold(stable *revision.Revision, after *cluster.DaemonSet, what string) admission.Response {
	if stable == nil {
		return unchanged()
	}
	change, changed := policy.PlacementChange(stable.Template, after.Template)
	if !changed || after.Annotations[policy.AllowRemovalsAnnotation] == change {
		return unchanged()
	}
	return unchanged().WithWarnings("rollcall holds the removals: "+what,
		fmt.Sprintf("if that is meant, run `rollcall promote -n %s ds/%s --removals`, or annotate the DaemonSet with %s=%s",
			after.Namespace, after.Name, policy.AllowRemovalsAnnotation, change))
}

func decodeDaemonSet(data []byte) (*cluster.DaemonSet, error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(data); err != nil {
		return nil, fmt.Errorf("read the DaemonSet: %w", err)
	}
	return cluster.NewDaemonSet(&object)
}

// loss is what an edit does to a DaemonSet's pods.
type loss struct {
	// withPod counts the nodes that have a live pod, and removed those of them that lose it, or could get no other, because of the edit.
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
		if verdict.Outcome <= was.Judge(node).Outcome || (verdict.Outcome == placement.Hold && node.Down()) {
			continue
		}
		if l.removed++; l.removed == 1 || node.Name < l.example {
			l.example, l.reason = node.Name, verdict
		}
	}
	return l
}
