package dryrun

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/evaluator"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
)

// internalRefusal matches the refusals that the API server reports as its own errors. The controller's pod would get them too.
var internalRefusal = regexp.MustCompile(`insufficient quota|failed calling webhook|conflict with its \w+ whitelist`)

// askAboutPod tells admission which of the objects that a change's pod needs exist, and gives the change the pod's dry run.
func (d *Runner) askAboutPod(ctx context.Context, s *snapshot.Snapshot, admission *admit.Cluster, change *storedChange) {
	live := snapshot.Find(s.DaemonSets, change.NamespacedName)
	object := cmp.Or(change.DaemonSet, live)
	if d.client == nil || object == nil {
		return
	}
	ds, err := cluster.NewDaemonSet(object)
	if err != nil {
		return // The preview reports it.
	}
	for _, need := range admit.Needs(ds.Namespace, &ds.Template.Typed.Spec) {
		if !admission.Answered(need.Ref) {
			admission.Answer(need.Ref, d.lookUp(ctx, need.Ref))
		}
	}
	rules := placement.NewRules(&ds.Template.Typed.Spec, v1alpha1.Eligibility{})
	node := slices.IndexFunc(s.Nodes, func(node *corev1.Node) bool { return rules.Judge(cluster.NewNode(node)).Outcome == placement.Run })
	if node < 0 {
		return
	}
	ds.Template = admission.StandIn(ds.Namespace, ds.Template)
	request := check.Request{Kind: check.DryRun, Node: s.Nodes[node].Name, Revision: revision.NewHistory(ds, nil, "").Current, Replaces: replaced(s, live, ds)}
	var namespaceMissing bool
	if change.DryRun, namespaceMissing = d.dryRunPod(ctx, ds, request); namespaceMissing {
		admission.Answer(admit.Ref{Kind: admit.Namespace, Name: ds.Namespace}, admit.Lookup{Presence: admit.Missing})
	}
	if change.approximate != "" {
		// The plan says already that admission had no say.
		change.DryRun.Skipped = ""
	}
}

// replaced returns the revision whose pod goes before a new one comes, and so leaves room in a quota; nil if none does.
func replaced(s *snapshot.Snapshot, live *unstructured.Unstructured, after *cluster.DaemonSet) *revision.Revision {
	isItsPod := func(pod *corev1.Pod) bool {
		return pod.Namespace == after.Namespace && snapshot.DaemonSetOf(pod) == after.Name
	}
	if live == nil || after.Strategy.Surge || !slices.ContainsFunc(s.Pods, isItsPod) {
		return nil
	}
	before, err := cluster.NewDaemonSet(live)
	if err != nil {
		return nil
	}
	return &revision.Revision{Template: before.Template}
}

func (d *Runner) dryRunPod(ctx context.Context, ds *cluster.DaemonSet, request check.Request) (dry admit.DryRun, namespaceMissing bool) {
	var pod corev1.Pod
	err := d.client.DryRunAs(ctx, ds.Namespace, request.Revision.Pod(ds, request.Node, kube.NewPodName(ds)), kube.FieldManager).Into(&pod)
	switch {
	case err == nil:
		return admit.DryRun{Pod: &pod.Spec}, false
	case apierrors.IsNotFound(err) && strings.HasPrefix(err.Error(), "namespaces "):
		return dry, true
	case strings.Contains(err.Error(), " cannot create resource ") || strings.Contains(err.Error(), "cannot set blockOwnerDeletion"):
		return admit.DryRun{Skipped: "a dry run needs the right to create pods"}, false
	}
	// The evaluator allows for the room that the old pod leaves in a quota. Its answer is read whole, and scrubbed here.
	answer := (&evaluator.Evaluator{Client: d.client, Values: redact.Show}).Check(ctx, ds, request)
	detail := d.Values.Secrets(ds.Template.Raw).Scrub(answer.Detail)
	if (answer.State == check.Fail && !apierrors.IsTooManyRequests(err) && !strings.Contains(detail, "does not support dry run")) || internalRefusal.MatchString(detail) {
		return admit.DryRun{Refusal: detail}, false
	}
	return admit.DryRun{Skipped: detail}, false
}
