// Package dryrun previews manifests as an API server would store them. It uses server-side dry runs where it is
// allowed to, and otherwise computes the result locally and marks it approximate. It writes nothing.
package dryrun

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/evaluator"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
)

// timeout is longer than the maximum timeout of an admission webhook.
const timeout = 45 * time.Second

// Runner makes the dry runs, one at a time. The zero value has no server to ask, as with a dump.
type Runner struct {
	// Values says whether results and errors show the values of templates.
	Values redact.Mode

	client *kube.Client
	// warnings are those of the latest dry run.
	warnings warnings
}

type warnings []string

// HandleWarningHeader implements rest.WarningHandler.
func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// New returns a Runner that asks a server.
func New(config *rest.Config) (*Runner, error) {
	d := &Runner{}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, cmp.Or(config.Timeout, timeout)
	config.WarningHandler, config.WarningHandlerWithContext = &d.warnings, nil
	var err error
	d.client, err = kube.NewClient(config)
	return d, err
}

// Preview returns a result for each DaemonSet that the manifests affect: first those that they name, in their order.
func (d *Runner) Preview(ctx context.Context, s *snapshot.Snapshot, m *manifest.Manifests) ([]*preview.Result, error) {
	var names []types.NamespacedName
	changes := map[types.NamespacedName]*storedChange{}
	for _, doc := range m.All() {
		name := doc.Name()
		if changes[name] == nil {
			names, changes[name] = append(names, name), &storedChange{Change: preview.Change{NamespacedName: name}}
		}
		if err := d.addManifest(ctx, s, doc, changes[name]); err != nil {
			return nil, err
		}
	}
	previews := preview.New(s)
	previews.Values, previews.Mode = d.Values, d.controllerMode(ctx, s)
	clusterPolicies, err := d.setCoverage(ctx, s, m, previews)
	if err != nil {
		return nil, err
	}
	for _, name := range previews.Affected() {
		if changes[name] == nil {
			names, changes[name] = append(names, name), &storedChange{Change: preview.Change{NamespacedName: name}}
		}
	}
	if i := slices.IndexFunc(clusterPolicies.warnings, func(w preview.Finding) bool { return w.Code == preview.ApplyRefused }); i >= 0 && len(names) == 0 {
		return nil, errors.New(clusterPolicies.warnings[i].Message)
	}
	var results []*preview.Result
	for _, name := range names {
		change := changes[name]
		result, err := previews.Preview(change.Change)
		if err != nil {
			return nil, err
		}
		d.dryRunPod(ctx, change, result)
		result.ApproximateBecause = cmp.Or(change.approximate, clusterPolicies.approximate)
		result.Approximate = result.ApproximateBecause != ""
		result.Warnings = slices.Insert(result.Warnings, 0, slices.Concat(clusterPolicies.warnings, change.warnings)...)
		results = append(results, result)
	}
	previews.WarnOfCycles(results)
	return results, nil
}

// dryRunPod warns if the server would refuse the new pod. It skips a first install, which has no pods to lose, and
// whose pods may need objects that are not applied yet, such as a service account.
func (d *Runner) dryRunPod(ctx context.Context, change *storedChange, result *preview.Result) {
	nodes := slices.Concat(result.Replace, result.Outdated, result.Create)
	if d.client == nil || change.live == nil || len(nodes) == 0 {
		return
	}
	before, errBefore := cluster.NewDaemonSet(change.live)
	after, errAfter := cluster.NewDaemonSet(change.DaemonSet)
	if errBefore != nil || errAfter != nil {
		return // Not reached: the preview has already decoded both.
	}
	request := check.Request{Kind: check.DryRun, Node: nodes[0], Revision: revision.NewHistory(after, nil, "").Current}
	if !after.Strategy.Surge && len(nodes) > len(result.Create) {
		request.Replaces = &revision.Revision{Template: before.Template}
	}
	// The answer is read whole, and scrubbed below.
	answer := (&evaluator.Evaluator{Client: d.client, Values: redact.Show}).Check(ctx, after, request)
	if answer.State != check.Fail || strings.Contains(answer.Detail, " cannot create resource ") || strings.Contains(answer.Detail, "cannot set blockOwnerDeletion") {
		return
	}
	consequence := "a pod that is deleted cannot be replaced"
	if result.Paced || after.Strategy.Surge {
		consequence = "the rollout cannot start"
	}
	change.warnings = append(change.warnings, preview.Finding{Code: preview.PodRefused, Fix: "correct the template, or first apply what the pod needs",
		Message: "the API server refuses the new pod today, so " + consequence + ": " + d.Values.Secrets(after.Template.Raw).Scrub(answer.Detail)})
}
