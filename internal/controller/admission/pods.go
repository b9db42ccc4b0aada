package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
)

// podWebhook gives the stable revision to new pods on nodes that a rollout has not reached.
type podWebhook struct {
	source
	log logr.Logger
}

// podDecision is the decision about one pod: the revision that it is to have, or else why it stays as it is.
type podDecision struct {
	ds         *cluster.DaemonSet
	stable     *revision.Revision
	node       string
	skipReason string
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
	case decision.stable == nil && purpose == probe.Simulate:
		return unchanged().WithWarnings(probe.SkippedWarning + decision.skipReason), nil
	case decision.stable == nil:
		return unchanged(), nil
	}
	ds, stable := decision.ds, decision.stable
	prepared, err := p.prepare(ctx, ds.Namespace, stable.Pod(ds, decision.node, pod.Name))
	if err != nil {
		return admission.Response{}, fmt.Errorf("try the stable revision's pod: %w", redact.Hide.Secrets(stable.Template.Raw).ScrubError(err))
	}
	response, err := templatePatch(prepared)
	if isDryRun(request) {
		return response.WithWarnings(probe.RewrittenWarning + stable.Hash), err
	}
	p.log.Info("Giving a new pod the stable revision", "daemonSet", ds.Namespace+"/"+ds.Name, "node", decision.node, "revision", stable.Hash)
	return response, err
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
	nodeName := cluster.TargetNode(pod)
	if !cluster.IsDaemon(pod) || nodeName == "" {
		return podDecision{skipReason: "it is no DaemonSet's pod for one node"}, nil
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	name := types.NamespacedName{Namespace: request.Namespace, Name: owner.Name}
	stored, err := p.policy(ctx, name)
	if err != nil {
		return podDecision{}, err
	}
	reduced := cluster.NewPod(pod)
	switch kept, err := keptRecord(ctx, p.source, name, stored); {
	case err != nil:
		return podDecision{}, err
	case stored == nil && kept.Empty():
		return podDecision{skipReason: "its DaemonSet has no policy"}, nil
	case !policy.HeldAtStable(stored, kept, reduced):
		return podDecision{skipReason: policy.NotHeldAtStable}, nil
	}

	var (
		ds         *cluster.DaemonSet
		history    *revision.History
		node       *cluster.Node
		authorized bool
		reads      errgroup.Group
	)
	reads.Go(func() (err error) {
		if ds, err = p.daemonSet(ctx, name); err == nil {
			history, err = readHistory(ctx, p.source, ds)
		}
		return err
	})
	reads.Go(func() (err error) { node, err = p.node(ctx, nodeName); return err })
	// Anyone who may create pods can name a DaemonSet as the owner, and must not learn its templates that way.
	reads.Go(func() (err error) {
		authorized, err = p.mayReadRevisions(ctx, request.UserInfo, name.Namespace)
		return err
	})
	switch err := reads.Wait(); {
	case err != nil:
		return podDecision{}, err
	case !authorized:
		return podDecision{skipReason: "its creator may not list the namespace's ControllerRevisions"}, nil
	case ds.UID != owner.UID:
		return podDecision{skipReason: "its owner is an earlier DaemonSet of that name"}, nil
	}
	stable, whyNot := policy.Pin(stored, ds, history, node, reduced)
	if whyNot == policy.NoStableRevision {
		return podDecision{}, errors.New(whyNot)
	}
	if stable == nil {
		return podDecision{skipReason: whyNot}, nil
	}
	if proved, err := p.provesTemplate(ctx, ds, history, pod); !proved {
		// The error is about the template, so it is not for this caller.
		p.log.Error(err, "Leaving a new pod alone: "+notProved, "daemonSet", name.String(), "node", nodeName)
		return podDecision{skipReason: notProved}, nil
	}
	return podDecision{ds: ds, stable: stable, node: nodeName}, nil
}

// templatePatch returns the patch that gives the admitted pod the labels, annotations, finalizers and spec of another
// pod. Its name and owner stay.
func templatePatch(pod []byte) (admission.Response, error) {
	var parts struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     json.RawMessage   `json:"spec"`
	}
	if err := utiljson.Unmarshal(pod, &parts); err != nil {
		return admission.Response{}, fmt.Errorf("read the stable revision's pod: %w", err)
	}
	// Unlike replace, add works whether or not the field is there.
	set := func(path string, value any) webhook.JSONPatchOp {
		return webhook.JSONPatchOp{Operation: "add", Path: path, Value: value}
	}
	return admission.Patched("",
		set("/metadata/labels", parts.Metadata.Labels),
		set("/metadata/annotations", parts.Metadata.Annotations),
		set("/metadata/finalizers", parts.Metadata.Finalizers),
		set("/spec", parts.Spec),
	), nil
}
