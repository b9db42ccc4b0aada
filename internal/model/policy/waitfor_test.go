package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/policy"
)

func TestCycleOfWaits(t *testing.T) {
	type policies = []*unstructured.Unstructured
	waiting := func(name, waitFor string, edits ...string) *unstructured.Unstructured {
		var list []string
		for other := range strings.FieldsSeq(waitFor) {
			list = append(list, "{kind: DaemonSet, name: "+other+"}")
		}
		text := fmt.Sprintf(`{kind: DaemonSetPolicy, metadata: {namespace: ops, name: %s}, spec: {rollout: {waitFor: [%s]}},
status: {nodes: {desired: 3, updated: 0}, conditions: [{type: Ready, reason: AwaitingWorkload}]}}`, name, strings.Join(list, ","))
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(strings.NewReplacer(edits...).Replace(text)), object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	a := waiting("a", "b")
	for name, c := range map[string]struct {
		policies policies
		want     string
	}{
		"two":                          {policies{a, waiting("b", "a")}, "a b"},
		"one has said so already":      {policies{a, waiting("b", "a", "AwaitingWorkload", "DependencyCycle")}, "a b"},
		"four, past a dead end":        {policies{a, waiting("b", "x c"), waiting("c", "b d"), waiting("d", "a")}, "a b c d"},
		"the shorter of two":           {policies{waiting("a", "b c"), waiting("b", "c"), waiting("c", "a")}, "a c"},
		"a chain":                      {policies{a, waiting("b", "c")}, ""},
		"behind a cycle of others":     {policies{a, waiting("b", "c"), waiting("c", "b")}, ""},
		"one has nothing to roll out":  {policies{a, waiting("b", "a", "AwaitingWorkload", "UpToDate")}, ""},
		"one has started":              {policies{a, waiting("b", "a", "AwaitingWorkload", "Updating")}, ""},
		"one is updated on every node": {policies{a, waiting("b", "a", "updated: 0", "updated: 3")}, ""},
		"a Deployment of that name":    {policies{a, waiting("b", "a", "kind: DaemonSet,", "kind: Deployment,")}, ""},
		"another namespace":            {policies{a, waiting("b", "a", "ops", "shop")}, ""},
	} {
		if got := strings.Join(policy.WaitsIn("ops", c.policies).Cycle("a"), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
