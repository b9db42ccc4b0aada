package explain

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/startup"
	"rollcall.dev/rollcall/internal/text"
)

// StartupTaint is the code of a node that still has the taint which the policy names.
const StartupTaint Code = "StartupTaint"

// taintOwner is a DaemonSet for which the controller removes a start-up taint.
type taintOwner struct {
	key     string
	planner *plan.Planner
}

func (c *Cluster) findTaintOwners(s *snapshot.Snapshot) (owners []taintOwner) {
	for _, object := range s.DaemonSets {
		stored := snapshot.PolicyOf(s.Policies, types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()})
		if stored == nil {
			continue
		}
		key, _, _ := unstructured.NestedString(stored.Object, "spec", "startupTaint")
		if key == "" || !slices.ContainsFunc(c.reduced.Nodes, func(node *cluster.Node) bool { return node.HasTaint(key) }) {
			continue
		}
		// A DaemonSet that cannot be read has a report of its own that says so.
		if in, err := c.reduced.Inputs(object); err == nil && in.NodeActions != snapshot.Refused && !in.DaemonSet.Terminating {
			owners = append(owners, taintOwner{key, in.Planner(c.now)})
		}
	}
	return owners
}

// startupReasons tells what a node waits for that still has the policy's startupTaint.
func (b *builder) startupReasons(s *plan.NodeStatus) []Reason {
	rules := b.survey.Rules
	key := rules.StartupTaint
	if !s.Node.HasTaint(key) {
		return nil
	}
	reason := Reason{Code: StartupTaint, Severity: Cause, Message: "the node keeps taint " + key}
	if !rules.MayActOnNodes {
		reason.Message, reason.Fix = reason.Message+", which this namespace may not remove", policy.NodeActionsFix(b.ds.Namespace)
		return []Reason{reason}
	}
	var daemons []startup.Daemon
	for _, owner := range b.cluster.taintOwners() {
		daemons = append(daemons, owner.planner.Daemon(s.Name, owner.key))
	}
	verdicts := startup.Judge(s.Node, daemons, b.cluster.now)
	i := slices.IndexFunc(verdicts, func(v startup.Verdict) bool { return v.Key == key })
	if i < 0 {
		return nil
	}
	switch v := verdicts[i]; v.Outcome {
	case startup.AwaitDaemons:
		var names []string
		for _, name := range v.Awaited {
			names = append(names, name.String())
		}
		reason.groupKey = text.Names(names, 0)
		reason.Message += " until the pod of " + reason.groupKey + " is available there"
	case startup.AwaitRegistration:
		reason.Message, reason.groupKey = reason.Message+" while it has taint "+v.Registrar+", as its labels may be yet to come", v.Registrar
	case startup.AwaitLabels:
		reason.Message, reason.groupKey = reason.Message+" until "+text.Clock(v.Until)+", in case it gets the labels of a DaemonSet that names it", "labels"
	case startup.PutBack:
		reason.Message, reason.groupKey = "taint "+key+" was put back after rollcall had removed it, and so stays", "put back"
		reason.Fix, reason.Command = "find what puts it back; if nobody means it to stay, remove it", kubectl("taint", "node", s.Name, key+"-")
	case startup.Remove:
		reason.Message += ", though not for any DaemonSet that could be seen"
		reason.Fix = "if this lasts, look for one of another namespace with " + text.Inline("rollcall explain node/"+s.Name) + ", and then read the controller's log"
	}
	return []Reason{reason}
}
