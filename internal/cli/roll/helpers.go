package roll

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/helper"
	"rollcall.dev/rollcall/internal/plan/work"
)

var ofRolls = metav1.ListOptions{LabelSelector: cluster.HelperRollLabel}

// helperOf returns nil unless a pod is a helper pod of the DaemonSet.
func helperOf(ds *cluster.DaemonSet, object *corev1.Pod) *cluster.Helper {
	if pod := cluster.NewHelper(object); pod != nil && pod.DaemonSet == ds.Name {
		return pod
	}
	return nil
}

// followHelpers adds the helper pods of this roll, and of earlier ones. Call it before open.
func (m *mirror) followHelpers() {
	ds := m.ds
	reduce := func(object *corev1.Pod) *cluster.Helper { return helperOf(ds, object) }
	addResource(m, live.NewSource("helper pods", m.client.Typed.CoreV1().Pods(ds.Namespace), ofRolls, reduce), func(before, after *cluster.Helper) {
		if after == nil {
			m.planner.RemoveHelper(before)
		} else {
			m.planner.SetHelper(after)
		}
	})
}

// writeHelpers takes the actions on helper pods, and reports whether there were any. They endanger no daemon, so they need no fresh look.
func (r *Roll) writeHelpers(ctx context.Context, actions []work.Action) bool {
	actions = slices.DeleteFunc(slices.Clone(actions), func(a work.Action) bool { return a.Cause != work.CauseHelper })
	// A creation that was cut short could land after removeHelpers has looked.
	r.executor().Begin(actions).Send(context.WithoutCancel(ctx))
	return len(actions) > 0
}

// removeHelpers leaves no helper pod, however the roll has ended.
func (r *Roll) removeHelpers(ctx context.Context) {
	if !r.madeHelpers {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	pods, err := r.Client.Typed.CoreV1().Pods(r.DaemonSet.Namespace).List(ctx, ofRolls)
	for i := 0; err == nil && i < len(pods.Items); i++ {
		if pod := helperOf(r.DaemonSet, &pods.Items[i]); pod != nil {
			if err = r.Client.Do(ctx, r.DaemonSet, helper.Deletion(pod)); kube.OutcomeOf(err) == work.Overtaken {
				err = nil
			}
		}
	}
	if err != nil {
		r.Screen.Log(Warning, "helper pods may be left ("+err.Error()+"); remove them with `kubectl delete pods -n "+r.DaemonSet.Namespace+" -l "+cluster.HelperRollLabel+"`")
	}
}
