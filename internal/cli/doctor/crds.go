package doctor

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube/leader"
)

const applyCRDs = "apply the chart's CRDs, which `helm upgrade` leaves alone: helm show crds CHART | kubectl apply --server-side --force-conflicts -f -"

func (d *diagnosis) crds() {
	// Without policies, a companion has nothing to pace. Replace mode still does the stock controller's job.
	needed := Warning
	if d.runsAs(leader.Companion) {
		needed = Problem
	}
	d.crd(&d.PolicyCRD, needed, "no rollout can have a policy")
	d.crd(&d.DeletionLogCRD, Warning, "no deletion is recorded")
}

func (d *diagnosis) crd(crd *CRD, ifMissing Result, consequence string) {
	switch definition := crd.Definition.Value; {
	case definition == nil && (crd.Definition.Err == nil || (crd.Served.Err == nil && !crd.Served.Value)):
		d.addFinding(ifMissing, applyCRDs, "%s is not installed, so %s", crd.Name, consequence)
	case definition == nil && crd.Served.Value:
		d.unchecked(crd.Name+" is served, but whether it is current", crd.Definition.Err)
	case definition == nil:
		d.unchecked(crd.Name, crd.Definition.Err)
	case definition.Terminating:
		d.addFinding(Problem, "let the deletion finish, then "+applyCRDs, "%s is being deleted", crd.Name)
	case !definition.Established:
		d.addFinding(Problem, "see the conditions in `kubectl describe crd "+crd.Name+"`", "%s is not established, so %s", crd.Name, consequence)
	case len(definition.Lacks) > 0:
		result := Problem
		if profile, _ := d.installed(); profile != nil && profile.Version != "" && profile.Version != d.Version {
			// It may be all that the running release needs.
			result = Warning
		}
		d.addFinding(result, applyCRDs, "%s is older than rollcall %s: it lacks %s", crd.Name, d.Version, firstFew(definition.Lacks))
	default:
		d.ok("%s is installed and current", crd.Name)
	}
}

// definition is the part of a CustomResourceDefinition that is checked.
type definition struct {
	Spec struct {
		Versions []struct {
			Name         string                    `json:"name"`
			Served       bool                      `json:"served"`
			Subresources map[string]map[string]any `json:"subresources"`
			Schema       struct {
				Root schema `json:"openAPIV3Schema"`
			} `json:"schema"`
		} `json:"versions"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type schema struct {
	Properties map[string]*schema `json:"properties"`
	Items      *schema            `json:"items"`
	Enum       []string           `json:"enum"`
}

// compare returns the conditions of an installed definition, and what it lacks of the wanted one.
func (c *definition) compare(wanted *definition) *Definition {
	holds := func(kind string) bool { return meta.IsStatusConditionTrue(c.Status.Conditions, kind) }
	result := &Definition{Established: holds("Established"), Terminating: holds("Terminating")}
	for _, want := range wanted.Spec.Versions {
		lacks := []string{"version " + want.Name}
		for _, have := range c.Spec.Versions {
			if have.Name != want.Name || !have.Served {
				continue
			}
			lacks = have.Schema.Root.lacks(&want.Schema.Root, "")
			for name := range want.Subresources {
				if _, ok := have.Subresources[name]; !ok {
					lacks = append(lacks, "the subresource "+name)
				}
			}
		}
		result.Lacks = append(result.Lacks, lacks...)
	}
	return result
}

// lacks returns the fields that the API server would drop, and the values that it would refuse.
func (s *schema) lacks(wanted *schema, path string) (lacks []string) {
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
		lacks = append(lacks, s.Properties[name].lacks(wanted.Properties[name], path+"."+name)...)
	}
	return append(lacks, s.Items.lacks(wanted.Items, path+"[]")...)
}
