package owners_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/test/harness"
)

// flux reconciles as a Kustomization with prune and wait does.
type flux struct {
	app     *app
	manager *ssa.ResourceManager
	applied inventory
}

func openFlux(a *app) tool {
	api := a.cluster.client
	poller := polling.NewStatusPoller(api, api.RESTMapper(), polling.Options{})
	return &flux{app: a, manager: ssa.NewResourceManager(api, poller, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})}
}

func (f *flux) build(manifest string) ([]*unstructured.Unstructured, error) {
	objects, err := f.app.read(manifest)
	f.manager.SetOwnerLabels(objects, f.app.Namespace, "flux-system")
	return objects, errors.Join(err, normalize.UnstructuredList(objects))
}

func (f *flux) deliver(manifest string, patience time.Duration) error {
	ctx := f.app.t.Context()
	objects, err := f.build(manifest)
	if err != nil {
		return err
	}
	options := ssa.DefaultApplyOptions()
	options.WaitInterval = pollInterval
	changes, err := f.manager.ApplyAllStaged(ctx, objects, options)
	if err != nil {
		return err
	}
	if _, err := f.manager.DeleteAll(ctx, f.applied.replace(objects), ssa.DefaultDeleteOptions()); err != nil || patience == noWait {
		return err
	}
	err = f.manager.WaitForSetWithContext(ctx, changes.ToObjMetadataSet(), ssa.WaitOptions{Interval: pollInterval, Timeout: patience, FailFast: true})
	if err != nil {
		return fmt.Errorf("%w: %w", errUnfinished, err)
	}
	return nil
}

func (f *flux) revert(manifest string, patience time.Duration) error {
	return f.deliver(manifest, patience)
}

func (f *flux) drift(manifest string) (found []string) {
	objects, err := f.build(manifest)
	harness.Must(f.app.t, err)
	for _, object := range objects {
		entry, live, merged, err := f.manager.Diff(f.app.t.Context(), object, ssa.DefaultDiffOptions())
		harness.Must(f.app.t, err)
		if entry.Action != ssa.UnchangedAction {
			found = append(found, entry.String()+cmp.Diff(live, merged))
		}
	}
	return found
}
