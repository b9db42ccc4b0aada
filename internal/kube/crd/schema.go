// Package crd compares the schema of an installed CRD with the one that this release ships. Helm never upgrades a CRD, and
// the API server silently drops the fields that an older one lacks.
package crd

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/kube"
)

// Fix says how to bring the CRDs up to date.
const Fix = "apply the chart's CRDs, which Helm's upgrades leave alone: `helm show crds CHART | kubectl apply --server-side --force-conflicts -f -`"

// Version is the part of a CRD's version that is compared.
type Version struct {
	Name         string                    `json:"name"`
	Served       bool                      `json:"served"`
	Subresources map[string]map[string]any `json:"subresources"`
	Schema       struct {
		Root Schema `json:"openAPIV3Schema"`
	} `json:"schema"`
}

// Spec is the part of a CRD's spec that is compared.
type Spec struct {
	Versions []Version `json:"versions"`
}

// Schema is the part of an OpenAPI schema that is compared.
type Schema struct {
	Properties map[string]*Schema `json:"properties"`
	Items      *Schema            `json:"items"`
	Enum       []string           `json:"enum"`
}

// Lacks returns the fields that the API server would drop, and the values that it would refuse. Each begins with path.
func (s *Schema) Lacks(wanted *Schema, path string) (lacks []string) {
	switch {
	case wanted == nil:
		return nil
	case s == nil:
		return []string{path}
	}
	for _, value := range wanted.Enum {
		if len(s.Enum) > 0 && !slices.Contains(s.Enum, value) {
			lacks = append(lacks, path+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted.Properties)) {
		lacks = append(lacks, s.Properties[name].Lacks(wanted.Properties[name], path+"."+name)...)
	}
	return append(lacks, s.Items.Lacks(wanted.Items, path+"[]")...)
}

// PolicyStatusLacks returns what the API server could not store of a policy's status; nothing if it does not say. It reads
// the published OpenAPI document, which unlike the CRD needs no right.
func PolicyStatusLacks(ctx context.Context, client *kube.Client) ([]string, error) {
	body, err := client.Typed.Discovery().RESTClient().Get().AbsPath("/openapi/v3/apis", v1alpha1.GroupVersion.String()).
		SetHeader("Accept", "application/json").Do(ctx).Raw()
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	var published struct {
		Components struct {
			Schemas map[string]json.RawMessage `json:"schemas"`
		} `json:"components"`
	}
	if err == nil {
		err = json.Unmarshal(body, &published)
	}
	raw, served := published.Components.Schemas["dev.rollcall.v1alpha1.DaemonSetPolicy"]
	var installed Schema
	if err == nil && served {
		err = json.Unmarshal(raw, &installed)
	}
	var shipped struct {
		Spec Spec `json:"spec"`
	}
	if err == nil {
		err = yaml.Unmarshal(deploy.PolicyCRD, &shipped)
	}
	if err != nil {
		return nil, fmt.Errorf("read the schema of DaemonSetPolicy: %w", err)
	}
	if !served {
		return nil, nil
	}
	return installed.Properties["status"].Lacks(shipped.Spec.Versions[0].Schema.Root.Properties["status"], ".status"), nil
}
