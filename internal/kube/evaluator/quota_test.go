package evaluator

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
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
		var old, replacement corev1.PodSpec
		if err := errors.Join(yaml.UnmarshalStrict([]byte(c.old), &old), yaml.UnmarshalStrict([]byte(c.replacement), &replacement)); err != nil {
			t.Fatal(err)
		}
		if got := fitsInPlaceOf(c.refusal, &old, &replacement); got != c.fits {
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
