package owners_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/argoproj/argo-cd/gitops-engine/pkg/diff"
	"github.com/argoproj/argo-cd/gitops-engine/pkg/health"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/test/harness"
)

// argo syncs as an Application with no hooks does, by kubectl's client-side apply, and then waits for its health.
type argo struct {
	app     *app
	applied inventory
}

const (
	argoManager = "argocd-controller"
	// trackingLabel is how Argo CD knows its objects, in its older way. That is the one that a copied label deceives.
	trackingLabel = "app.kubernetes.io/instance"
)

func openArgo(a *app) tool { return &argo{app: a} }

func (a *argo) build(manifest string) ([]*unstructured.Unstructured, error) {
	objects, err := a.app.read(manifest)
	for _, object := range objects {
		addLabel(object, trackingLabel, a.app.Namespace)
	}
	return objects, err
}

func (a *argo) deliver(manifest string, patience time.Duration) error {
	t := a.app.t
	objects, errBuild := a.build(manifest)
	text, errText := ssautils.ObjectsToYAML(objects)
	if err := errors.Join(errBuild, errText); err != nil {
		return err
	}
	apply := harness.WithStdin(a.app.Sandbox.KubectlCommand(t, "apply", "--field-manager="+argoManager, "--filename=-"), text)
	if output, err := apply.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	for _, stale := range a.applied.replace(objects) {
		if err := a.app.cluster.client.Delete(t.Context(), stale); err != nil {
			return err
		}
	}
	if patience == noWait {
		return nil
	}
	var unhealthy *health.HealthStatus
	err := wait.PollUntilContextTimeout(t.Context(), pollInterval, patience, true, func(context.Context) (healthy bool, err error) {
		unhealthy, err = a.firstUnhealthy(objects)
		return unhealthy == nil, err
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("%w: %v", errUnfinished, unhealthy)
	}
	return err
}

func (a *argo) firstUnhealthy(objects []*unstructured.Unstructured) (*health.HealthStatus, error) {
	for _, object := range objects {
		live, err := a.app.live(object)
		if err != nil {
			return nil, err
		}
		if status, err := health.GetResourceHealth(live, nil); err != nil || (status != nil && status.Status != health.HealthStatusHealthy) {
			return status, err
		}
	}
	return nil, nil
}

func (a *argo) revert(manifest string, patience time.Duration) error {
	return a.deliver(manifest, patience)
}

// Run is the dry run of the server-side diff.
func (a *argo) Run(ctx context.Context, object *unstructured.Unstructured, manager string) (string, error) {
	object = object.DeepCopy()
	err := a.app.cluster.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(manager), client.ForceOwnership, client.DryRunAll)
	if err != nil {
		return "", err
	}
	text, err := object.MarshalJSON()
	return string(text), err
}

// Normalize leaves out the status, as Argo CD does by default, and a CRD's preserveUnknownFields: false, which the API server
// drops in any cluster.
func (*argo) Normalize(object *unstructured.Unstructured) error {
	unstructured.RemoveNestedField(object.Object, "status")
	unstructured.RemoveNestedField(object.Object, "spec", "preserveUnknownFields")
	return nil
}

// drift uses both the default diff and the server-side one, and looks for objects that Argo CD would prune.
func (a *argo) drift(manifest string) (found []string) {
	t := a.app.t
	objects, err := a.build(manifest)
	harness.Must(t, err)
	for _, object := range objects {
		live, err := a.app.live(object)
		harness.Must(t, err)
		for _, serverSide := range []bool{false, true} {
			result, err := diff.Diff(object, live, diff.WithLogr(logr.Discard()), diff.WithManager(argoManager), diff.WithNormalizer(a),
				diff.WithServerSideDiff(serverSide), diff.WithServerSideDryRunner(a), diff.WithIgnoreMutationWebhook(false))
			harness.Must(t, err)
			if result.Modified {
				found = append(found, fmt.Sprintf("%s (server-side: %t): %s", object.GetName(), serverSide, cmp.Diff(result.NormalizedLive, result.PredictedLive)))
			}
		}
	}
	for _, object := range a.app.mustRead(a.app.Kubectl("get", "controllerrevisions,daemonsetpolicies,deletionlogs,pods", "--output=yaml", "--selector="+trackingLabel+"="+a.app.Namespace)) {
		inGit := slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return sameObject(o, object) })
		if !inGit && len(object.GetOwnerReferences()) == 0 {
			found = append(found, ssautils.FmtUnstructured(object)+" would be pruned")
		}
	}
	return found
}
