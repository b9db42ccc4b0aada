package apply

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/model/policy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func policyObject(spec string) (object map[string]any) {
	err := utilyaml.Unmarshal([]byte("{metadata: {name: agent}, spec: "+spec+"}"), &object)
	return must(object, err)
}

func TestRulesMayUseKubernetesFunctions(t *testing.T) {
	crd := must(parseCRD([]byte(strings.Replace(string(deploy.PolicyCRD), "rule: has(self.min) || has(self.max)",
		`rule: isURL(self.query) && quantity(self.min).isLessThan(quantity('1Ki'))`, 1))))
	for gate, want := range map[string]int{
		`query: "https://example.com/", min: "1023"`: 0,
		`query: "https://example.com/", min: "1024"`: 1,
		`query: up, min: "1023"`:                     1,
	} {
		if faults := crd.admit(policyObject("{rollout: {gates: {prometheus: [{name: a, " + gate + "}]}}}")); len(faults) != want {
			t.Errorf("%s: got %v, want %d faults", gate, faults, want)
		}
	}
}

// The CRD's defaults are repeated in policy.Compile, for policies that have not been through an API server.
func TestCompileHasTheDefaultsOfTheCRD(t *testing.T) {
	crd := must(policySchema())
	compile := func(object map[string]any) *policy.Rules {
		return policy.Compile(must(policy.Decode(&unstructured.Unstructured{Object: object})))
	}
	// It has each object that holds a default, and sets no field that has one.
	const sparse = `{eligibility: {}, removal: {}, rollout: {waves: [{count: 1}], windows: [{cron: "0 2 * * *", duration: 1h}]}}`
	written, defaulted := policyObject(sparse), policyObject(sparse)
	if faults := crd.admit(defaulted); len(faults) > 0 {
		t.Fatal(faults)
	}
	wantAllDefaulted(t, "spec", crd.structural.Properties["spec"], written["spec"], defaulted["spec"])
	if diff := cmp.Diff(compile(defaulted), compile(written), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Errorf("(-the CRD's defaults +Compile's):\n%s", diff)
	}
}

// wantAllDefaulted checks that each field with a default in the schema is absent as written, and present once defaulted.
func wantAllDefaulted(t *testing.T, path string, s schema.Structural, written, defaulted any) {
	t.Helper()
	if s.Default.Object != nil && (written != nil || defaulted == nil) {
		t.Errorf("the test's policy does not take the default of %s", path)
	}
	for name, field := range s.Properties {
		before, _ := written.(map[string]any)
		after, _ := defaulted.(map[string]any)
		wantAllDefaulted(t, fmt.Sprintf("%s.%s", path, name), field, before[name], after[name])
	}
	if s.Items != nil {
		first := func(list any) any {
			if items, _ := list.([]any); len(items) > 0 {
				return items[0]
			}
			return nil
		}
		wantAllDefaulted(t, path+"[0]", *s.Items, first(written), first(defaulted))
	}
}
