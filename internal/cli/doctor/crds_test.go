package doctor

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/deploy"
)

func TestWhatAnInstalledCRDLacks(t *testing.T) {
	parse := func(text string) (parsed definition) {
		if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	for _, c := range []struct {
		shipped  []byte
		old, new string
		want     []string
	}{
		{deploy.DeletionLogCRD, "description:", "title:", nil},
		{deploy.PolicyCRD, "description:", "title:", nil},
		{deploy.PolicyCRD, " stableTrial:", " other:", []string{".status.stableTrial"}},
		{deploy.PolicyCRD, " spreadBy:", " other:", []string{".spec.rollout.waves[].spreadBy"}},
		{deploy.PolicyCRD, "- Rollback\n", "- Other\n", []string{".spec.rollout.onFailure=Rollback"}},
		{deploy.PolicyCRD, " status: {}", " scale: {}", []string{"the subresource status"}},
		{deploy.PolicyCRD, "served: true", "served: false", []string{"version v1alpha1"}},
	} {
		wanted, installed := parse(string(c.shipped)), parse(strings.ReplaceAll(string(c.shipped), c.old, c.new))
		if got := installed.compare(&wanted).Lacks; !slices.Equal(got, c.want) {
			t.Errorf("with %q for %q, it lacks %q; want %q", c.new, c.old, got, c.want)
		}
	}
}
