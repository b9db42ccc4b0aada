package gate

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
)

// nodeConditions is gates.nodeConditions.
type nodeConditions struct{ types []corev1.NodeConditionType }

func (nodeConditions) Name() string { return "nodeConditions" }

func (g nodeConditions) Describe() string {
	names := make([]string, len(g.types))
	for i, kind := range g.types {
		names[i] = string(kind)
	}
	return "no " + strings.Join(names, " or ")
}

func (nodeConditions) Caused(f *v1alpha1.Failure) bool {
	return f.Reason == v1alpha1.ReasonNodeConditionTrue
}

func (g nodeConditions) JudgeNode(n Node, record *Record) Result {
	// A condition often outlasts its cause, and must not stand in the way back.
	if onProbation := !n.DaemonSet.Rollout.ProbationStart.IsZero() && n.SlotSince.IsZero(); !n.TriesTarget() && !onProbation {
		return pass
	}
	result := pass
	record.conditionsSeen = true
	for _, c := range n.Entry.Node.Conditions {
		switch {
		case n.predates(c):
			record.oldConditions = append(record.oldConditions, c)
		case slices.Contains(g.types, c.Type):
			result = Result{State: check.Fail, Reason: v1alpha1.ReasonNodeConditionTrue, Detail: "the node's condition " + string(c.Type) + " turned true after the update"}
		}
	}
	return result
}

// predates reports whether a condition has been true since before the node's update. It trusts the node's clock only for the time in
// which no gate was watching.
func (n Node) predates(c cluster.Condition) bool {
	if n.Earlier.conditionsSeen {
		return slices.ContainsFunc(n.Earlier.oldConditions, func(old cluster.Condition) bool { return old.Type == c.Type })
	}
	pod := n.WantedPod()
	return pod == nil || !c.Since.After(pod.Created) || c.Since.After(n.DaemonSet.Now.Add(time.Second))
}
