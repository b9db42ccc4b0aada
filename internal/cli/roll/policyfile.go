package roll

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/files/apply"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/policy"
)

// LoadRollout reads a DaemonSet's spec.rollout from a policy file, and warns about the settings that a roll ignores.
func LoadRollout(in manifest.Input, ds types.NamespacedName, warn func(string)) (*v1alpha1.Rollout, error) {
	manifests, err := manifest.Load(in, ds.Namespace)
	if err != nil {
		return nil, err
	}
	chosen := slices.IndexFunc(manifests.Policies, func(doc manifest.Document) bool {
		return doc.Object.GetNamespace() == ds.Namespace && policy.DaemonSetName(doc.Object) == ds.Name
	})
	switch n := len(manifests.Policies); {
	case n == 0 && len(manifests.ClusterPolicies) > 0:
		return nil, fmt.Errorf("%s has only a ClusterDaemonSetPolicy; give roll a DaemonSetPolicy whose spec is its spec.policy", in)
	case n == 0:
		return nil, fmt.Errorf("%s has no DaemonSetPolicy; to roll out a DaemonSet's manifest, apply it and then roll", in)
	case chosen < 0 && n > 1:
		return nil, fmt.Errorf("%s has %d policies, and none is for %s; name one after it, or pass a file with only one", in, n, ds)
	}
	doc := manifests.Policies[max(chosen, 0)]
	if err := apply.CheckPolicy(doc); err != nil {
		return nil, err
	}
	object, err := manifest.Strict[v1alpha1.DaemonSetPolicy](doc)
	if err != nil {
		return nil, err
	}
	spec := object.Spec
	if spec.Rollout == nil {
		return nil, doc.Refuse(manifest.Fault{Path: manifest.Path{"spec"}, Cause: "it has no rollout, the only part that roll follows", Fix: "add spec.rollout, or leave out --policy"})
	}
	for _, caveat := range []struct {
		applies bool
		text    string
	}{
		{chosen < 0, fmt.Sprintf("the policy in %s was written for %s, and is used for %s", in, doc.Name(), ds)},
		{len(manifests.DaemonSets) > 0, fmt.Sprintf("the DaemonSet in %s is not applied: roll rolls out the template that the cluster has", in)},
		{spec.Rollout.OnFailure == v1alpha1.OnFailureRollback, "onFailure: Rollback needs rollcall's controller; roll stops at a failure and prints the way back"},
		{spec.Rollout.Probation != "", "probation needs rollcall's controller; roll ends after the last wave, so give that a soak"},
		{spec.Rollout.ExclusionGroup != "", "exclusionGroup needs rollcall's controller; roll takes no lock and waits for none"},
		{spec.StartupTaint != "", "spec.startupTaint needs rollcall's controller, and is ignored"},
		{spec.Eligibility != nil, "spec.eligibility needs rollcall's controller, and is ignored"},
		{spec.Removal != nil, "spec.removal needs rollcall's controller, and is ignored"},
	} {
		if caveat.applies {
			warn(caveat.text)
		}
	}
	spec.Rollout.OnFailure = v1alpha1.OnFailureHalt
	return spec.Rollout, nil
}
