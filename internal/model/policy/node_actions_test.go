package policy_test

import (
	"strings"
	"testing"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

func TestOnlyListedNamespacesActOnNodes(t *testing.T) {
	// Its author can write the status too.
	object := parse(t, "{spec: {startupTaint: example.com/wait, rollout: {exclusionGroup: net, nodePreparation: Drain}}, status: {nodeActions: true}}")
	for _, c := range []struct {
		list    policy.NodeActions
		allowed bool
	}{{nil, false}, {policy.NodeActions{"team-a", "tea"}, false}, {policy.NodeActions{"system", "team"}, true}, {policy.NodeActions{"*"}, true}} {
		rules := policy.Resolve(&cluster.DaemonSet{Template: &cluster.Template{}}, object, policy.Replace)
		rules.AllowNodeActions(c.list, "team", object)
		for what, holds := range map[string]bool{
			"may act": rules.MayActOnNodes, "locks": rules.Rollout.ExclusionGroup != "",
			"is followed": rules.Problem == nil, "updates undrained nodes": !rules.Rollout.WaitForDrain,
			"names no fix": !strings.Contains(rules.Denied, "namespace team added to the controller's --node-action-namespaces"),
		} {
			if holds != c.allowed {
				t.Errorf("under %q, %s: %t", c.list, what, holds)
			}
		}
	}
}

func TestAPolicyThatLeavesNodesAloneIsDeniedNothing(t *testing.T) {
	object := parse(t, "spec: {rollout: {newNodes: Target, nodePreparation: WaitForDrain}}")
	rules := policy.Resolve(&cluster.DaemonSet{}, object, policy.Replace)
	if rules.AllowNodeActions(nil, "team", object); rules.Denied != "" || rules.Problem != nil {
		t.Errorf("denied %q, problem %v", rules.Denied, rules.Problem)
	}
}

func TestNodeActionsAreNamesOfNamespaces(t *testing.T) {
	for name, valid := range map[string]bool{"kube-system": true, "*": true, "": false, "team-*": false, "A": false, "a b": false} {
		if err := (policy.NodeActions{"a", name}).Validate(); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}
