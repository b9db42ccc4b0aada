package explain

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// findRefusal returns the latest refusal to create one of the DaemonSet's pods, or nil. Events outlive their cause, so
// one that a pod has been created after is no longer a fault.
func (b *builder) findRefusal(pods []*cluster.Pod) *Reason {
	event := b.cluster.latestWarning(cluster.Kind.Kind, b.ds.Namespace, b.ds.Name, func(e *corev1.Event) bool {
		return e.Reason == "FailedCreate" && !isSurplus(e.Message) && (e.InvolvedObject.UID == "" || e.InvolvedObject.UID == b.ds.UID)
	})
	if event == nil {
		return nil
	}
	quote := strings.TrimPrefix(strings.TrimPrefix(event.Message, "(combined from similar events): "), "Error creating: ")
	if _, why, found := strings.Cut(quote, " is forbidden: "); found {
		// What comes before is the generated name of the refused pod.
		quote = why
	}
	reason := &Reason{Code: CreationRefused, Severity: Fault, brief: "creation refused", Message: b.quoting("the API server refuses to create the pod", quote)}
	// Timestamps are in whole seconds.
	if slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.Created.After(event.LastTimestamp.Add(time.Second)) }) {
		reason.Severity, reason.Message = Cause, b.quoting("other pods have been created since, but at "+text.Clock(event.LastTimestamp.Time)+" the API server refused one", quote)
	}
	reason.Fix, reason.Command = RefusalFix(b.ds, quote)
	return reason
}

// isSurplus reports whether a refusal only kept the stock controller from adding a pod to those of rollcall, which is no
// fault: the pod webhook refused it, or gave it the name of the one that rollcall had just created.
func isSurplus(refusal string) bool {
	return strings.Contains(refusal, `"pods.`+v1alpha1.GroupVersion.Group+`" denied the request`) || strings.Contains(refusal, `" already exists`)
}

// creationReasons tells why a pod that is due does not exist.
func (b *builder) creationReasons(s *plan.NodeStatus) []Reason {
	due := b.next[s.Name] == work.Create || slices.ContainsFunc(s.Due, func(a work.Action) bool { return a.Op == work.Create })
	// The planner has no action for a pod that it leaves to the stock controller.
	due = due || (b.survey.Rules.Mode.BesideStock() && s.State == fleet.Missing && s.Goal.Verdict.Outcome == placement.Run)
	switch {
	case !due || s.Node.Down():
		return nil
	case b.ds.Terminating:
		return []Reason{{Code: NotCreated, Severity: Cause, Message: "the DaemonSet is being deleted, and so gets no new pods"}}
	case b.refusal != nil:
		pod := &corev1.Pod{Spec: s.Goal.Revision.Template.Typed.Spec}
		return append([]Reason{*b.refusal}, b.shortageReasons(pod, capacity.DemandOf(pod), s.Name)...)
	case s.State != fleet.Missing:
		return nil
	}
	reason := Reason{
		Code: NotCreated, Severity: Cause, Message: "the node is eligible, but no pod has been created yet",
		Fix: "if this lasts, check that a DaemonSet controller is running", Command: "rollcall doctor",
	}
	if b.cluster.unseen.Has(snapshot.Events, b.ds.Namespace) {
		reason.Fix = "if this lasts, look for FailedCreate among the DaemonSet's events, which could not be seen"
		reason.Command = kubectl("describe", "ds", "-n", b.ds.Namespace, b.ds.Name)
	}
	return []Reason{reason}
}
