package policy_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

func clusterPolicy(t *testing.T, name, spec string) *v1alpha1.ClusterDaemonSetPolicy {
	t.Helper()
	p := &v1alpha1.ClusterDaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := yaml.UnmarshalStrict([]byte(spec), &p.Spec); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestWhichClusterPolicyCoversADaemonSet(t *testing.T) {
	for name, c := range map[string]struct {
		a, b     string
		onDelete bool
		optOut   string
		want     string
	}{
		"the first by name":        {a: "{}", b: "{}", want: "a"},
		"the highest priority":     {a: "{priority: -1}", b: "{}", want: "b"},
		"the DaemonSet's labels":   {a: "{selector: {matchLabels: {tier: net}}}", b: "{selector: {matchLabels: {tier: logs}}}", want: "b"},
		"the namespace's labels":   {a: "{namespaceSelector: {matchLabels: {tier: logs}}}", b: "{namespaceSelector: {matchLabels: {team: x}}}", want: "b"},
		"an empty selector":        {a: "{selector: {}, namespaceSelector: {}}", b: "{}", want: "a"},
		"an invalid selector":      {a: "{selector: {matchLabels: {'a b': c}}}", b: "{}", want: "b"},
		"OnDelete is skipped":      {a: "{}", b: "{onDelete: Skip}", onDelete: true},
		"unless it is included":    {a: "{priority: 1}", b: "{onDelete: Include}", onDelete: true, want: "b"},
		"opted out":                {a: "{}", b: "{}", optOut: "none"},
		"a slip in the annotation": {a: "{}", b: "{}", optOut: "nome", want: "a"},
	} {
		ds := &cluster.DaemonSet{
			Labels: labels.Set{"tier": "logs"}, Annotations: map[string]string{policy.OptOutAnnotation: c.optOut}, Strategy: cluster.Strategy{OnDelete: c.onDelete},
		}
		got := ""
		if p := policy.Select([]*v1alpha1.ClusterDaemonSetPolicy{clusterPolicy(t, "b", c.b), clusterPolicy(t, "a", c.a)}, ds, labels.Set{"team": "x"}); p != nil {
			got = p.Name
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnInheritedPolicyNamesItsDaemonSetAndItsSource(t *testing.T) {
	long, names := strings.Repeat("a", 225)+"."+strings.Repeat("b", 26), map[string]bool{}
	for _, name := range []string{"agent", "agent.inherited", long + "x", long + "y"} {
		inherited := policy.Inherit(clusterPolicy(t, "default", "{}"), &cluster.DaemonSet{Name: name})
		if problems := validation.IsDNS1123Subdomain(inherited.Name); len(problems) > 0 || names[inherited.Name] {
			t.Errorf("the name %s is taken or invalid: %v", inherited.Name, problems)
		}
		if names[inherited.Name] = true; policy.DaemonSetName(inherited) != name || policy.InheritedFrom(inherited) != "default" {
			t.Errorf("%s is for %s, from %q", inherited.Name, policy.DaemonSetName(inherited), policy.InheritedFrom(inherited))
		}
		// Someone copies it, annotations and all, to give the DaemonSet a policy of its own.
		if inherited.Name = name; policy.DaemonSetName(inherited) != name || policy.InheritedFrom(inherited) != "" {
			t.Errorf("a copy named %s still counts as inherited", name)
		}
	}
}

func TestADaemonSetDoesNotInheritAWaitForItself(t *testing.T) {
	source := clusterPolicy(t, "default", "{policy: {rollout: {waitFor: [{kind: DaemonSet, name: cni}]}}}")
	for name, want := range map[string]int{"cni": 0, "logs": 1} {
		if got := len(policy.Inherit(source, &cluster.DaemonSet{Name: name}).Spec.Rollout.WaitFor); got != want {
			t.Errorf("%s waits for %d workloads, want %d", name, got, want)
		}
	}
}
