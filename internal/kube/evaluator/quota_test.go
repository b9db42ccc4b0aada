package evaluator

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/plan/check"
)

func TestQuotaDiscountsTheOldPod(t *testing.T) {
	quota := func(requested, used, limited string) string {
		return fmt.Sprintf(`pods "agent-x" is forbidden: exceeded quota: q, requested: %s, used: %s, limited: %s`, requested, used, limited)
	}
	pod := func(resources string) string { return "containers: [{name: main, resources: {" + resources + "}}]" }
	one, two, none := pod("requests: {cpu: 1}"), pod("requests: {cpu: 2}"), pod("")
	for name, c := range map[string]struct {
		refusal, old, replacement string
		fits                      bool
	}{
		"a full count":                {quota("pods=1", "pods=3", "pods=3"), none, none, true},
		"an overdrawn count":          {quota("pods=1", "pods=4", "pods=3"), none, none, false},
		"the same request":            {quota("requests.cpu=1", "requests.cpu=3", "requests.cpu=3"), one, one, true},
		"a larger request":            {quota("cpu=2", "cpu=3", "cpu=3"), one, two, false},
		"a larger one that has room":  {quota("cpu=2", "cpu=3", "cpu=4"), one, two, true},
		"a first request":             {quota("cpu=1", "cpu=3", "cpu=3"), none, one, false},
		"a request from its limit":    {quota("requests.cpu=1", "requests.cpu=3", "requests.cpu=3"), pod("limits: {cpu: 1}"), one, true},
		"a larger limit":              {quota("limits.cpu=2", "limits.cpu=3", "limits.cpu=3"), pod("limits: {cpu: 1}"), pod("limits: {cpu: 2}"), false},
		"one of two resources":        {quota("cpu=2,pods=1", "cpu=3,pods=3", "cpu=3,pods=3"), one, two, false},
		"another priority class":      {quota("pods=1", "pods=3", "pods=3"), none, none + "\npriorityClassName: high", false},
		"a refusal for another cause": {`pods "agent-x" is forbidden: violates PodSecurity`, none, none, false},
	} {
		if got := fitsInPlaceOf(c.refusal, decode[*corev1.PodSpec](t, c.old), decode[*corev1.PodSpec](t, c.replacement)); got != c.fits {
			t.Errorf("%s: fits is %t", name, got)
		}
	}
}

func TestHeadroom(t *testing.T) {
	asking := func(cpu string) *corev1.PodSpec {
		requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
		return &corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}
	}
	quota := func(name corev1.ResourceName, used, hard string) corev1.ResourceQuota {
		return corev1.ResourceQuota{Status: corev1.ResourceQuotaStatus{
			Used: corev1.ResourceList{name: resource.MustParse(used)}, Hard: corev1.ResourceList{name: resource.MustParse(hard)},
		}}
	}
	old, costlier := asking("100m"), asking("200m")
	if !costsMore(old, costlier) || costsMore(costlier, old) || costsMore(old, old) {
		t.Error("only a pod that asks for more costs more")
	}
	for name, c := range map[string]struct {
		quotas []corev1.ResourceQuota
		want   int
	}{
		"no quota":                   {nil, 0},
		"one on what does not grow":  {[]corev1.ResourceQuota{quota("pods", "9", "9")}, 0},
		"room for one":               {[]corev1.ResourceQuota{quota("requests.cpu", "900m", "1")}, 1},
		"the tightest counts":        {[]corev1.ResourceQuota{quota("cpu", "1", "9"), quota("requests.cpu", "650m", "1")}, 3},
		"the dry run has shown room": {[]corev1.ResourceQuota{quota("requests.cpu", "1", "1")}, 1},
	} {
		if got := headroom(c.quotas, old, costlier); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestEveryQuotaIsJudged(t *testing.T) {
	const (
		refusal = "exceeded quota: first, requested: pods=1, used: pods=3, limited: pods=3"
		high    = "\npriorityClassName: high"
		crosses = "\naffinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {namespaces: [shop]}}]}}"
	)
	pod := func(resources string) string { return "containers: [{name: main, resources: {" + resources + "}}]" }
	one, two, none := pod("requests: {cpu: 1}"), pod("requests: {cpu: 2}"), pod("")
	quota := func(name, spec, used, hard string) string {
		return fmt.Sprintf("{metadata: {name: %s}, spec: {%s}, status: {used: {%s}, hard: {%s}}}", name, spec, used, hard)
	}
	fullOfCPU := func(spec string) string { return quota("second", spec, "cpu: 3", "cpu: 3") }
	class := func(rule string) string {
		return "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: " + rule + "}]}"
	}
	for name, c := range map[string]struct {
		quota, old, replacement string
		want                    check.State
	}{
		"no room to grow":              {fullOfCPU(""), one, two, check.Fail},
		"just enough room":             {quota("second", "", "cpu: 3", "cpu: 4"), one, two, check.Pass},
		"full, with no growth":         {fullOfCPU(""), one, one, check.Pass},
		"overdrawn":                    {quota("second", "", "count/pods: 4", "count/pods: 3"), one, one, check.Fail},
		"overdrawn, until it shrinks":  {quota("second", "", "cpu: 4", "cpu: 3"), two, one, check.Pass},
		"overdrawn by defaults":        {quota("second", "", "cpu: 4", "cpu: 3"), none, none, check.Fail},
		"overdrawn by other things":    {quota("second", "", "secrets: 4", "secrets: 3"), one, two, check.Pass},
		"the same defaults":            {fullOfCPU(""), none, none, check.Pass},
		"a new default":                {fullOfCPU(""), one, none, check.Unknown},
		"the server has judged it":     {quota("first", "", "cpu: 3", "cpu: 3"), one, none, check.Pass},
		"the old pod is outside it":    {quota("first", "scopes: [NotBestEffort]", "pods: 3", "pods: 3"), none, one, check.Fail},
		"the new pod is outside it":    {quota("second", "scopes: [BestEffort]", "pods: 4", "pods: 3"), none, one, check.Pass},
		"for pods with a deadline":     {fullOfCPU("scopes: [Terminating]"), one, two, check.Pass},
		"for pods without":             {fullOfCPU("scopes: [NotTerminating]"), one, two, check.Fail},
		"for its class":                {fullOfCPU(class("In, values: [high]")), one + high, two + high, check.Fail},
		"for another class":            {fullOfCPU(class("In, values: [low]")), one + high, two + high, check.Pass},
		"for all but its class":        {fullOfCPU(class("NotIn, values: [high]")), one + high, two + high, check.Pass},
		"for any class":                {fullOfCPU("scopes: [PriorityClass]"), one, two, check.Pass},
		"for no class":                 {fullOfCPU(class("DoesNotExist")), one, two, check.Fail},
		"for affinity that it gains":   {fullOfCPU("scopes: [CrossNamespacePodAffinity]"), one, one + crosses, check.Fail},
		"for affinity that it has not": {fullOfCPU("scopes: [CrossNamespacePodAffinity]"), one, two, check.Pass},
	} {
		if got := fitsAll(decode[[]corev1.ResourceQuota](t, "["+c.quota+"]"), refusal, decode[*corev1.PodSpec](t, c.old), decode[*corev1.PodSpec](t, c.replacement)); got.State != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestAPodThatEntersAScopeUsesItsHeadroom(t *testing.T) {
	old, replacement := &corev1.PodSpec{}, &corev1.PodSpec{PriorityClassName: "high"}
	quotas := decode[[]corev1.ResourceQuota](t, "[{spec: {scopes: [PriorityClass]}, status: {used: {pods: 1}, hard: {pods: 3}}}]")
	if got := headroom(quotas, old, replacement); !costsMore(old, replacement) || got != 2 {
		t.Errorf("the headroom is %d, want 2 for a pod that costs more", got)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}
