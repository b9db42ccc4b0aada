package dryrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsconfig "k8s.io/client-go/applyconfigurations/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/apply"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/redact"
)

// storedChange is the objects that the server would store for one DaemonSet, with how they were obtained.
type storedChange struct {
	preview.Change

	// live is the DaemonSet as it is; nil if it is new, or not part of the change.
	live *unstructured.Unstructured
	// approximate is why an object was computed locally; empty if all came from dry runs.
	approximate string
	warnings    []preview.Finding
}

func (c *storedChange) warn(code preview.Code, message string) {
	c.warnings = append(c.warnings, preview.Finding{Code: code, Message: message})
}

// addManifest adds one manifest's object to a change.
func (d *Runner) addManifest(ctx context.Context, s *snapshot.Snapshot, doc manifest.Document, change *storedChange) error {
	live, stored := snapshot.Find(s.Policies, change.NamespacedName), &change.Policy
	switch doc.Object.GetKind() {
	case cluster.Kind.Kind:
		live, stored = snapshot.Find(s.DaemonSets, change.NamespacedName), &change.DaemonSet
		change.live = live
	case v1alpha1.ClusterPolicyKind.Kind:
		live, change.Policy = snapshot.Find(s.ClusterPolicies, change.NamespacedName), nil
	}
	var patch []byte
	secrets := d.Values.Secrets(doc.Object.Object)
	if live != nil {
		earlier, err := d.lastApplied(ctx, live)
		if err == nil {
			secrets = d.Values.Secrets(doc.Object.Object, live.Object, earlier.Object)
			patch, err = apply.Patch(earlier, doc.Object, live)
		}
		if err != nil {
			return fmt.Errorf("%s: merge %s %s with the cluster's: %w", doc.Place(), doc.Object.GetKind(), change.NamespacedName, secrets.ScrubError(err))
		}
	}
	var err error
	if d.client == nil {
		change.approximate = "planned from a dump"
	} else if *stored, err = d.askServer(ctx, doc, live, patch, secrets, change); err != nil {
		return err
	}
	if *stored == nil {
		if *stored, err = apply.Store(doc, live, patch); err != nil {
			return secrets.ScrubError(err)
		}
	}
	if live != nil && live == change.live {
		// The result may depend on the tool that applies the manifest.
		if fields := apply.KeptByKubectl(doc, live, *stored); len(fields) > 0 {
			change.warn(preview.FieldsDropped, "the plan drops what the manifest lacks, as Helm, kubectl replace and a server-side "+
				"apply do; kubectl apply has no record of this DaemonSet, and would keep "+strings.Join(fields, ", "))
		}
	}
	return nil
}

// lastApplied estimates the manifest that was last applied, like apply.Earlier. For a DaemonSet with managedFields it
// returns only the installer's fields, so that the merge keeps the fields of other managers.
func (d *Runner) lastApplied(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if d.client != nil && live.GetKind() == cluster.Kind.Kind && !apply.Recorded(live) {
		// Without the right to get it, fall back to the estimate from the listed object.
		if ds, err := d.client.Typed.AppsV1().DaemonSets(live.GetNamespace()).Get(ctx, live.GetName(), metav1.GetOptions{}); err == nil {
			if installed, err := installerFields(ds); installed != nil || err != nil {
				return installed, err
			}
		}
	}
	return apply.Earlier(live)
}

// installerFields returns the fields that the selector's field manager owns; nil if that is not recorded.
func installerFields(ds *appsv1.DaemonSet) (*unstructured.Unstructured, error) {
	i := slices.IndexFunc(ds.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:selector"`)
	})
	if i < 0 {
		return nil, nil
	}
	// ExtractDaemonSet reads only entries of server-side apply, so present this entry as one.
	entry := ds.ManagedFields[i]
	entry.Operation = metav1.ManagedFieldsOperationApply
	ds.ManagedFields = []metav1.ManagedFieldsEntry{entry}
	owned, err := appsconfig.ExtractDaemonSet(ds, entry.Manager)
	if err != nil {
		return nil, err
	}
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(owned.Spec)
	installed := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	// Dropping a label or the opt-out can change which cluster policy selects the DaemonSet.
	maps.DeleteFunc(owned.Labels, func(key, _ string) bool { return addedByTools.MatchString(key) })
	if len(owned.Labels) > 0 {
		installed.SetLabels(owned.Labels)
	}
	if value, ok := owned.Annotations[policy.OptOutAnnotation]; ok {
		installed.SetAnnotations(map[string]string{policy.OptOutAnnotation: value})
	}
	return installed, err
}

// addedByTools matches the labels that Helm, Flux and Argo CD add as they apply, so that a manifest lacks them and they stay.
var addedByTools = regexp.MustCompile(`^app\.kubernetes\.io/(managed-by|instance)$|(fluxcd|argoproj)\.io/`)

// askServer makes the dry run. It returns nil, nil if no dry run was possible, and change.approximate then says why.
func (d *Runner) askServer(ctx context.Context, doc manifest.Document, live *unstructured.Unstructured, patch []byte, secrets redact.Secrets, change *storedChange) (stored *unstructured.Unstructured, err error) {
	resource, patchType := cluster.Resource, types.StrategicMergePatchType
	switch doc.Object.GetKind() {
	case v1alpha1.PolicyKind.Kind:
		resource, patchType = v1alpha1.PolicyResource, types.MergePatchType
	case v1alpha1.ClusterPolicyKind.Kind:
		resource, patchType = v1alpha1.ClusterPolicyResource, types.MergePatchType
	}
	d.warnings = nil
	api, dry, strict := d.client.Dynamic.Resource(resource).Namespace(change.Namespace), []string{metav1.DryRunAll}, metav1.FieldValidationStrict
	if live != nil {
		stored, err = api.Patch(ctx, change.Name, patchType, patch, metav1.PatchOptions{DryRun: dry, FieldValidation: strict})
	} else {
		stored, err = api.Create(ctx, apply.Authored(doc.Object), metav1.CreateOptions{DryRun: dry, FieldValidation: strict})
	}
	for _, text := range d.warnings {
		change.warn(preview.ServerWarning, "the API server warns: "+secrets.Scrub(text))
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return stored, err
	}
	details := cmp.Or(status.ErrStatus.Details, &metav1.StatusDetails{})
	var because string
	switch message := status.Error(); {
	case apierrors.IsForbidden(err) && (strings.Contains(message, " cannot patch resource ") || strings.Contains(message, " cannot create resource ")):
		because = "a dry run needs the right to create and patch " + resource.Resource
	case apierrors.IsNotFound(err) && details.Kind == "namespaces":
		because = "namespace " + change.Namespace + " does not exist yet"
	case apierrors.IsNotFound(err) && live == nil:
		because = "the cluster does not have the " + doc.Object.GetKind() + " CRD yet"
	case apierrors.IsAlreadyExists(err):
		because = "the " + doc.Object.GetKind() + " exists, but could not be seen"
	case strings.Contains(message, "does not support dry run"):
		because = secrets.Scrub(message)
	case strings.Contains(message, "denied the request") || strings.Contains(message, "denied request") || apierrors.IsForbidden(err):
		because = "the server refused the dry run"
		change.warn(preview.ApplyRefused, "the API server would refuse the apply, so none of this happens as things are: "+secrets.Scrub(message))
	case apierrors.IsInvalid(err) && len(details.Causes) > 0:
		return nil, invalidManifest(doc, live, details.Causes, secrets)
	default:
		return nil, fmt.Errorf("%s: dry run of %s %s: %w", doc.Place(), doc.Object.GetKind(), change.NamespacedName, secrets.ScrubError(err))
	}
	change.approximate = cmp.Or(change.approximate, because)
	return nil, nil
}

// invalidManifest reports the server's validation errors with their positions in the file.
func invalidManifest(doc manifest.Document, live *unstructured.Unstructured, causes []metav1.StatusCause, secrets redact.Secrets) error {
	var faults []manifest.Fault
	for _, cause := range causes {
		if cause.Field == "spec.selector" && strings.Contains(cause.Message, "immutable") {
			return apply.SelectorChanged(doc, live)
		}
		faults = append(faults, manifest.Fault{Path: manifest.ParsePath(cause.Field), Cause: "the API server refuses it: " + secrets.Scrub(cause.Message)})
	}
	return doc.Refuse(faults...)
}
