package doctor

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube/crd"
	"rollcall.dev/rollcall/internal/kube/leader"
)

func (d *diagnosis) crds() {
	// Without policies, a companion has nothing to pace. Replace mode still does the stock controller's job.
	needed := Warning
	if d.runsAs(leader.Companion) {
		needed = Problem
	}
	d.crd(&d.PolicyCRD, needed, "no rollout can have a policy")
	d.crd(&d.ClusterPolicyCRD, Warning, "each DaemonSet needs a policy of its own")
	d.crd(&d.DeletionLogCRD, Warning, "no deletion is recorded")
}

func (d *diagnosis) crd(installed *CRD, ifMissing Result, consequence string) {
	switch definition := installed.Definition.Value; {
	case definition == nil && (installed.Definition.Err == nil || (installed.Served.Err == nil && !installed.Served.Value)):
		d.addFinding(ifMissing, crd.Fix, "%s is not installed, so %s", installed.Name, consequence)
	case definition == nil && installed.Served.Value:
		d.unchecked(installed.Name+" is served, but whether it is current", installed.Definition.Err)
	case definition == nil:
		d.unchecked(installed.Name, installed.Definition.Err)
	case definition.Terminating:
		d.addFinding(Problem, "let the deletion finish, then "+crd.Fix, "%s is being deleted", installed.Name)
	case !definition.Established:
		d.addFinding(Problem, "see the conditions in `kubectl describe crd "+installed.Name+"`", "%s is not established, so %s", installed.Name, consequence)
	case len(definition.Lacks) > 0:
		result := Problem
		if profile, _ := d.installed(); profile != nil && profile.Version != "" && profile.Version != d.Version {
			// It may be all that the running release needs.
			result = Warning
		}
		d.addFinding(result, crd.Fix, "%s is older than rollcall %s: it lacks %s", installed.Name, d.Version, firstFew(definition.Lacks))
	default:
		d.ok("%s is installed and current", installed.Name)
	}
}

// definition is the part of a CustomResourceDefinition that is checked.
type definition struct {
	Spec   crd.Spec `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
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
			lacks = have.Schema.Root.Lacks(&want.Schema.Root, "")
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
