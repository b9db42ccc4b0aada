// Package dryrun previews manifests as an API server would store them. It uses server-side dry runs where it is
// allowed to, and otherwise computes the result locally and marks it approximate. It writes nothing.
package dryrun

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/drain"
	"rollcall.dev/rollcall/internal/model/redact"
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
	admission := admit.New(s, m.Beside)
	previews := preview.NewWith(s, admission)
	previews.Values, previews.Mode, previews.ToEvict = d.Values, d.controllerMode(ctx, s), drain.Select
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
		d.askAboutPod(ctx, s, admission, change)
		result, err := previews.Preview(change.Change)
		if err != nil {
			return nil, err
		}
		result.ApproximateBecause = cmp.Or(change.approximate, clusterPolicies.approximate)
		result.Approximate = result.ApproximateBecause != ""
		result.Warnings = slices.Insert(result.Warnings, 0, slices.Concat(clusterPolicies.warnings, change.warnings)...)
		results = append(results, result)
	}
	previews.WarnOfCycles(results)
	return results, nil
}
