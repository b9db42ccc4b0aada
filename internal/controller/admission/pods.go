package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
)

// podWebhook gives the stable revision to new pods on nodes that a rollout has not reached. If the DaemonSet is guarded, it also
// marks the stock controller's pods, and refuses those that the planner does not want.
type podWebhook struct {
	source

	log        logr.Logger
	stockUsers []string
}

// podDecision is the decision about one pod.
type podDecision struct {
	// stable is the revision that the pod is to have. If that is nil, skipReason says why.
	stable     *revision.Revision
	skipReason string
	// name, annotations and refusal are for the pod whatever its revision.
	name        string
	annotations map[string]string
	refusal     string

	ds   *cluster.DaemonSet
	node string
	// guarded is what the decision was made from, if the DaemonSet is guarded.
	guarded *policy.Creation
}

func (p podWebhook) review(ctx context.Context, request *admission.Request) (admission.Response, error) {
	purpose := purposeOf(request)
	switch {
	case request.Operation != admissionv1.Create || request.SubResource != "" || purpose == probe.PassThrough:
		return unchanged(), nil
	case isEcho(purpose):
		return echoResponse(purpose, request.Object.Raw)
	}
	var pod corev1.Pod
	if err := utiljson.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Response{}, fmt.Errorf("read the pod: %w", err)
	}
	decision, err := p.decide(ctx, request, &pod)
	switch {
	case err != nil:
		return admission.Response{}, err
	case (decision.stable == nil || decision.refusal != "") && purpose == probe.Simulate:
		return unchanged().WithWarnings(probe.SkippedWarning + cmp.Or(decision.refusal, decision.skipReason)), nil
	case decision.refusal != "":
		return refused(decision.refusal), nil
	case decision.stable == nil:
		return admission.Patched("", decision.metadataPatch(pod.Annotations)...), nil
	}
	ds, stable := decision.ds, decision.stable
	prepared, err := p.prepare(ctx, ds.Namespace, stable.Pod(ds, decision.node, pod.Name))
	if err != nil {
		return admission.Response{}, fmt.Errorf("try the stable revision's pod: %w", redact.Hide.Secrets(stable.Template.Raw).ScrubError(err))
	}
	response, err := decision.templatePatch(prepared)
	if isDryRun(request) {
		return response.WithWarnings(probe.RewrittenWarning + stable.Hash), err
	}
	if refusal := p.lateRefusal(ctx, decision.guarded); refusal != "" {
		return refused(refusal), nil
	}
	p.log.Info("Giving a new pod the revision that its node is to run", "daemonSet", ds.Namespace+"/"+ds.Name, "node", decision.node, "revision", stable.Hash)
	return response, err
}

func refused(why string) admission.Response {
	return admission.Denied("rollcall manages this DaemonSet's pods, and " + why)
}

func isDryRun(request *admission.Request) bool { return ptr.Deref(request.DryRun, false) }

// purposeOf returns what a dry run asks of the webhook; empty for a real request.
func purposeOf(request *admission.Request) probe.Purpose {
	var options metav1.CreateOptions
	if !isDryRun(request) || json.Unmarshal(request.Options.Raw, &options) != nil {
		return ""
	}
	return probe.Purpose(options.FieldManager)
}

func (p podWebhook) decide(ctx context.Context, request *admission.Request, pod *corev1.Pod) (podDecision, error) {
	if !cluster.IsDaemon(pod) || cluster.TargetNode(pod) == "" {
		return podDecision{skipReason: "it is no DaemonSet's pod for one node"}, nil
	}
	name := types.NamespacedName{Namespace: request.Namespace, Name: metav1.GetControllerOfNoCopy(pod).Name}
	creation := policy.Creation{Pod: cluster.NewPod(pod)}
	if err := p.readMemory(ctx, name, &creation, slices.Contains(p.stockUsers, request.UserInfo.Username)); err != nil {
		return podDecision{}, err
	}
	if slices.Contains(p.stockUsers, request.UserInfo.Username) {
		if refusal, err := p.awaitsInstall(ctx, name, &creation); refusal != "" || err != nil {
			return podDecision{refusal: refusal}, err
		}
	}
	if creation.Policy == nil && creation.Kept.Empty() {
		return podDecision{skipReason: "its DaemonSet has no policy"}, nil
	}
	user, guarded := request.UserInfo.Username, policy.MemoryOf(creation.Policy, creation.Pod.Owner, creation.Kept).Guarded
	fromStock := slices.Contains(p.stockUsers, user) || purposeOf(request) == probe.Simulate
	// A pod that the guard would not keep from the stock controller is pinned only under OnDelete, or it would be deleted again.
	decision, err := p.decideRevision(ctx, request, pod, creation, guarded && fromStock)
	if !fromStock && cluster.CreatedByStock(pod) {
		decision.annotations = map[string]string{cluster.CreatorAnnotation: user}
	}
	return decision, err
}

func (p podWebhook) decideRevision(ctx context.Context, request *admission.Request, pod *corev1.Pod, creation policy.Creation, guarded bool) (podDecision, error) {
	held := policy.HeldAtStable(creation.Policy, creation.Kept, creation.Pod) || (guarded && creation.MayBePinned())
	if !held && !guarded {
		return podDecision{skipReason: policy.NotHeldAtStable}, nil
	}
	name := types.NamespacedName{Namespace: request.Namespace, Name: metav1.GetControllerOfNoCopy(pod).Name}
	authorized, err := p.readAround(ctx, request, name, &creation, held, guarded)
	switch {
	case err != nil:
		return podDecision{}, err
	case held && !authorized:
		return podDecision{skipReason: "its creator may not list the namespace's ControllerRevisions"}, nil
	case creation.DaemonSet.UID != creation.Pod.Owner:
		return podDecision{skipReason: "its owner is an earlier DaemonSet of that name"}, nil
	}
	decision := podDecision{ds: creation.DaemonSet, node: creation.Pod.Node, skipReason: policy.NotHeldAtStable}
	if guarded {
		decision.guarded = &creation
		err = p.admit(ctx, creation, &decision)
	} else if decision.stable, decision.skipReason = policy.Pin(creation.Policy, decision.ds, creation.History, creation.Node, creation.Pod); decision.skipReason == policy.NoStableRevision {
		err = errors.New(decision.skipReason)
	}
	if err != nil || decision.stable == nil || decision.refusal != "" {
		return decision, err
	}
	if proved, err := p.provesTemplate(ctx, decision.ds, creation.History, pod); !proved {
		// The error is about the template, so it is not for this caller.
		p.log.Error(err, "Leaving a new pod alone: "+notProved, "daemonSet", name.String(), "node", decision.node)
		return podDecision{skipReason: notProved}, nil
	}
	return decision, nil
}

// lateRefusal looks at the node's pods once more. The dry runs for a pinned pod are slow, and the planner may have tired of
// waiting for it meanwhile. If there is no answer, the earlier one stands.
func (p podWebhook) lateRefusal(ctx context.Context, creation *policy.Creation) string {
	var again podDecision
	if creation == nil || p.readOthers(ctx, creation) != nil || p.admit(ctx, *creation, &again) != nil {
		return ""
	}
	return again.refusal
}

// admit decides about a pod of a guarded DaemonSet. With no leader it refuses none: a refusal makes the stock controller put off
// its other creations, and nobody else would make them.
func (p podWebhook) admit(ctx context.Context, creation policy.Creation, decision *podDecision) error {
	admitted := policy.Admit(creation)
	if decision.stable, decision.name = admitted.Stable, admitted.Name; admitted.Mark {
		decision.annotations = map[string]string{cluster.GuardAnnotation: creation.DaemonSet.MarkValue()}
	}
	if admitted.Unwanted == "" {
		return nil
	}
	led, err := p.hasLeader(ctx)
	if led {
		decision.refusal = admitted.Unwanted
	}
	return err
}
