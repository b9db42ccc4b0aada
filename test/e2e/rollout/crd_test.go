package rollout_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

// submit returns what the server would store.
func submit(t *testing.T, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	t.Helper()
	needCRD(t)
	return sandbox.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(metav1.NamespaceDefault).Create(t.Context(), object,
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
}

func compile(t *testing.T, object *unstructured.Unstructured) *policy.Rules {
	t.Helper()
	p, err := policy.Decode(object)
	harness.Must(t, err)
	rules := policy.Compile(p)
	harness.Must(t, rules.Problem)
	return rules
}

const everyField = `
rollout:
  maxUnavailable: 10%
  maxDown: 10%
  minInterval: 10s
  waves:
  - name: canary
    selector:
      matchLabels: {pool: staging}
      matchExpressions: [{key: spot, operator: DoesNotExist}, {key: disk, operator: In, values: [ssd]}]
    count: 3
    spreadBy: topology.kubernetes.io/zone
    soak: 10m
    approval: Manual
  - {name: zones, eachValueOf: topology.kubernetes.io/zone, maxUnavailable: 25%}
  onFailure: Rollback
  gates:
    maxRestarts: 2
    progressDeadline: 10m
    prometheus:
    - {name: drops, query: 'sum(rate(drops_total{node=~"$nodes"}[2m]))', max: "5"}
  waitFor:
  - {kind: Deployment, name: cni-controller, sameLabel: app.kubernetes.io/version}
  windows: [{cron: "0 2 * * 1-4", duration: 3h, timeZone: Europe/Berlin}]
  nodePreparation: None
eligibility: {cordoned: Ignore, notReady: Ignore, pressure: Ignore, noScheduleTaint: Hold}
removal: {grace: 30s, limit: 10%}`

// A policy in a file, which `rollcall plan` reads, must mean what it will once the server has filled in defaults.
func TestCRDAcceptsPoliciesAndDefaultsAsRollcallDoes(t *testing.T) {
	for _, spec := range []string{
		`{}`,
		`rollout: {}`,
		`rollout: {gates: {}, waves: [{}, {count: 100%}], windows: [{cron: "@daily", duration: 1h30m}]}`,
		`rollout: {maxDown: 0, minInterval: "0", gates: {maxRestarts: 0}}`,
		`{rollout: {nodePreparation: Drain, drain: {podSelector: {}, resource: nvidia.com/gpu, timeout: 30m}}, eligibility: {cordoned: Hold}}`,
		`rollout: {nodePreparation: WaitForDrain, waitFor: [{kind: Deployment, name: agent}]}`,
		`rollout: {gates: {prometheus: [{name: a, query: up, min: "-1.5", max: "1e3"}]}}`,
		`eligibility: {}`,
		`removal: {limit: 0%}`,
		everyField,
	} {
		written := harness.PolicyObject(t, agent, spec)
		stored, err := submit(t, written)
		if err != nil {
			t.Errorf("%s\nwas refused: %v", spec, err)
			continue
		}
		if diff := cmp.Diff(compile(t, written), compile(t, stored), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
			t.Errorf("%s\nmeans something else with the server's defaults (-file +server):\n%s", spec, diff)
		}
	}
}

func TestCRDRefusesBadPoliciesByField(t *testing.T) {
	rollout := func(fields string) string { return "rollout: {" + fields + "}" }
	wave := func(fields string) string { return rollout("waves: [{}, {" + fields + "}]") }
	requirement := func(fields string) string { return wave("selector: {matchExpressions: [{key: a, " + fields + "}]}") }
	gate := func(fields string) string { return rollout("gates: {prometheus: [{" + fields + "}]}") }
	for _, c := range []struct{ spec, field, says string }{
		{rollout("maxUnavailable: 0"), "rollout.maxUnavailable", "count from 1"},
		{rollout("maxUnavailable: 0%"), "rollout.maxUnavailable", "should match"},
		{rollout("maxUnavailable: 101%"), "rollout.maxUnavailable", "should match"},
		{rollout(`maxUnavailable: "3"`), "rollout.maxUnavailable", "should match"},
		{rollout("maxUnavailable: 4294967297"), "rollout.maxUnavailable", "count from 1"},
		{rollout("maxUnavailable: 1.5"), "rollout.maxUnavailable", "integer"},
		{rollout("maxDown: -1"), "rollout.maxDown", "count from 0"},
		{rollout("minInterval: 1d"), "rollout.minInterval", "such as 30s"},
		{rollout("minInterval: -5s"), "rollout.minInterval", "such as 30s"},
		{rollout("minInterval: 10"), "rollout.minInterval", "string"},
		{rollout("onFailure: rollback"), "rollout.onFailure", `"Rollback"`},
		{rollout("nodePreparation: Reboot"), "rollout.nodePreparation", `"WaitForDrain"`},
		{rollout("drain: {timeout: 5m}"), "rollout.drain", "without nodePreparation: Drain"},
		{rollout("nodePreparation: Drain, drain: {timeout: 0s}"), "rollout.drain.timeout", "longer than 0"},
		{rollout("nodePreparation: Drain, drain: {resource: gpu}"), "rollout.drain.resource", "nvidia.com/gpu"},
		{rollout("waves: [{name: a}, {name: a}]"), "rollout.waves", "name of its own"},
		{rollout("waves: [" + strings.Repeat("{},", 31) + "]"), "rollout.waves", "at most 30"},
		{wave("name: a/b"), "rollout.waves[1].name", "letters"},
		{wave("count: 0"), "rollout.waves[1].count", "count from 1"},
		{wave("count: all"), "rollout.waves[1].count", "should match"},
		{wave("count: 1, eachValueOf: zone"), "rollout.waves[1].count", "use spreadBy"},
		{wave("spreadBy: zone"), "rollout.waves[1].spreadBy", "needs count"},
		{wave("eachValueOf: zone=a"), "rollout.waves[1].eachValueOf", "label key"},
		{wave("maxUnavailable: -1"), "rollout.waves[1].maxUnavailable", "count from 1"},
		{wave("soak: 10 minutes"), "rollout.waves[1].soak", "such as 30s"},
		{wave("approval: Always"), "rollout.waves[1].approval", `"EachNode"`},
		{wave("selector: {pool: staging}"), "rollout.waves[1].selector.pool", "unknown field"},
		{requirement("operator: in, values: [b]"), "rollout.waves[1].selector.matchExpressions[0].operator", "must be In"},
		{requirement("operator: In"), "rollout.waves[1].selector.matchExpressions[0].values", "must not be empty"},
		{requirement("operator: Exists, values: [b]"), "rollout.waves[1].selector.matchExpressions[0].values", "must be empty"},
		{rollout("gates: {maxRestarts: -1}"), "rollout.gates.maxRestarts", "greater than or equal to 0"},
		{rollout("gates: {progressDeadline: 0s}"), "rollout.gates.progressDeadline", "longer than 0"},
		{gate(`name: a, query: up, max: "1", failureLimit: -1`), "rollout.gates.prometheus[0].failureLimit", "greater than or equal to 0"},
		{rollout(`gates: {webhooks: [{name: a, endpoint: "https://a.test"}]}`), "rollout.gates.webhooks[0].endpoint", "not an address"},
		{gate("name: a, query: up"), "rollout.gates.prometheus[0].max", "give min, max or both"},
		{gate(`name: a, max: "1"`), "rollout.gates.prometheus[0].query", "Required"},
		{gate("name: a, query: up, max: NaN"), "rollout.gates.prometheus[0].max", "decimal number"},
		{gate(`name: a, query: up, min: "10", max: "9"`), "rollout.gates.prometheus[0].min", "above max"},
		{gate(`name: a, query: up, max: "1"}, {name: a, query: up, max: "2"`), "rollout.gates.prometheus[1]", "Duplicate"},
		{gate(`name: a, query: up, max: "1", address: elsewhere`), "rollout.gates.prometheus[0].address", "unknown field"},
		{rollout("waitFor: [{kind: Job, name: a}]"), "rollout.waitFor[0].kind", `"Deployment"`},
		{rollout("waitFor: [{kind: Deployment, name: other/a}]"), "rollout.waitFor[0].name", "should match"},
		{rollout("waitFor: [{kind: DaemonSet, name: agent}]"), "rollout.waitFor", "itself"},
		{rollout(`windows: [{cron: "0 2 * *", duration: 1h}]`), "rollout.windows[0].cron", "five fields"},
		{rollout(`windows: [{cron: "0 2 * * *"}]`), "rollout.windows[0].duration", "Required"},
		{rollout(`windows: [{cron: "0 2 * * *", duration: 0m}]`), "rollout.windows[0].duration", "longer than 0"},
		{rollout("nodePreparation: WaitForDrain") + "\neligibility: {cordoned: Hold}", "eligibility.cordoned", "WaitForDrain"},
		{rollout("nodePreparation: WaitForDrain") + "\neligibility: {cordoned: Remove}", "eligibility.cordoned", "WaitForDrain"},
		{"eligibility: {notReady: Remove}", "eligibility.notReady", `"Hold"`},
		{"eligibility: {pressure: Remove}", "eligibility.pressure", `"Hold"`},
		{"eligibility: {noScheduleTaint: Ignore}", "eligibility.noScheduleTaint", `"Hold"`},
		{"removal: {grace: soon}", "removal.grace", "such as 30s"},
		{"removal: {limit: 200%}", "removal.limit", "should match"},
	} {
		_, err := submit(t, harness.PolicyObject(t, agent, c.spec))
		if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) || harness.Contains(err.Error(), "spec."+c.field, c.says) != nil {
			t.Errorf("%s\ngot %v\nwant a refusal of spec.%s with %q", c.spec, err, c.field, c.says)
		}
	}
}

func TestCRDIsExplained(t *testing.T) {
	needCRD(t)
	harness.Eventually(t, "kubectl explain to know the policy", func() error {
		result := harness.Run(t, sandbox.KubectlCommand(t, "explain", "dsp.spec.rollout.waves"))
		return harness.Contains(result.Stdout+result.Stderr, "updated one group after another", "eachValueOf", "rollcall promote", "Auto, Manual, EachNode")
	})

	var check func(path string, schema map[string]any)
	check = func(path string, schema map[string]any) {
		if items, ok := schema["items"].(map[string]any); ok {
			schema = items
		}
		properties, _ := schema["properties"].(map[string]any)
		for name, property := range properties {
			property := property.(map[string]any)
			if property["description"] == nil && name != "metadata" {
				t.Errorf("%s.%s has no description", path, name)
			}
			check(path+"."+name, property)
		}
	}
	var schema map[string]any
	harness.Must(t, json.Unmarshal([]byte(sandbox.Kubectl(t, "get", "crd/daemonsetpolicies.rollcall.dev",
		"--output=jsonpath={.spec.versions[0].schema.openAPIV3Schema}")), &schema))
	check("dsp", schema)
}

func TestCRDColumns(t *testing.T) {
	needCRD(t)
	replace.startController(t, sandbox)
	r := newRig(t, sandbox, replace, 3)
	r.start(manualCanary)
	r.release("v2")
	status := r.await(v1alpha1.ReasonAwaitingApproval, r.Nodes[0])
	header, row, _ := strings.Cut(r.Kubectl("get", "dsp", "--output=wide"), "\n")
	if got, want := strings.Join(strings.Fields(header), " "), "NAME PHASE WAVE DESIRED UPDATED AVAILABLE STABLE TARGET AGE REASON"; got != want {
		t.Errorf("the columns are %s, want %s", got, want)
	}
	row = strings.Join(strings.Fields(row), " ")
	if want := "agent Waiting canary 3 1 3 " + status.StableRevision + " " + status.TargetRevision; !strings.HasPrefix(row, want) || !strings.HasSuffix(row, status.Reason) {
		t.Errorf("the row is %q, want %q, the age, and %q", row, want, status.Reason)
	}
}
