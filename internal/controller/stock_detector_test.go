package controller

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
)

func TestCreatedByStock(t *testing.T) {
	for _, c := range []struct {
		manager, fields string
		want            bool
	}{
		{"kube-controller-manager", `{"f:metadata":{},"f:spec":{}}`, true},
		{"k3s", `{"f:spec":{}}`, true},
		{"rollcall", `{"f:spec":{}}`, false},
		// The garbage collector and the node controller go by the same name.
		{"kube-controller-manager", `{"f:metadata":{"f:ownerReferences":{}}}`, false},
		{"kube-controller-manager", `{"f:status":{}}`, false},
	} {
		var pod corev1.Pod
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: c.manager}, {Manager: c.manager, FieldsV1: metav1.NewFieldsV1(c.fields)}}
		if got := cluster.CreatedByStock(&pod); got != c.want {
			t.Errorf("%s wrote %s: got %t", c.manager, c.fields, got)
		}
	}
}

const stockManager = "kube-controller-manager"

func TestStockCountsAsRunningUntilItLeavesAStatusBehind(t *testing.T) {
	const almost = stockTimeout - time.Second
	f := newFixture(t, plan.Options{})
	f.setStatus(1, stockManager)
	// With nothing to do, silence proves nothing.
	f.planAfter(0, postponed)
	f.planAfter(time.Hour, postponed)
	if err := f.ctrl.ready(nil); err == nil || !strings.Contains(err.Error(), "it wrote the status of DaemonSet ops/agent") {
		t.Errorf("while standing by, readiness is %v", err)
	}

	// A status that catches up starts the wait again.
	f.setStatus(0, "someone")
	f.planAfter(0, postponed)
	f.setStatus(1, "someone")
	f.planAfter(almost, postponed)
	f.setStatus(0, "someone")
	f.planAfter(time.Second, postponed)
	f.planAfter(almost, postponed)

	// So does any write by the stock controller.
	f.setStatus(0, stockManager)
	f.planAfter(time.Second, postponed)
	f.planAfter(almost, postponed)

	f.planAfter(time.Second, planned)
	must(t, f.ctrl.ready(nil))
}

func TestACompanionDoesNotStandByForStock(t *testing.T) {
	f := newFixture(t, plan.Options{Mode: policy.Companion})
	f.setStatus(1, stockManager)
	f.planAfter(0, planned)
}
