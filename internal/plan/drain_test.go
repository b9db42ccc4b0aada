package plan_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/eviction"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

// tenants are the pods that drains evict, and the cordons that are not rollcall's.
type tenants struct {
	tenantsOn map[string][]*tenant
	// cordonedByHand has the nodes that the history has cordoned.
	cordonedByHand map[string]bool
}

type tenant struct {
	eviction.Pod

	// kind is plain, budget (which refuses its eviction), bare (it has no controller) or hangs (it never ends).
	kind string
}

const tenantEnds = 3 * time.Second

// editTenants carries out one of these commands, and reports whether the line was one:
//
//	tenant NODE KIND...   tenants-yield NODE|all (each becomes plain, or ends)   node-actions on|off
//	cordon NODE kubectl|apply|lift|kured|rebooted|other-drain|other-done
func (r *rig) editTenants(verb string, args []string) bool {
	if r.tenantsOn == nil {
		r.tenantsOn, r.cordonedByHand = map[string][]*tenant{}, map[string]bool{}
	}
	switch verb {
	case "tenant":
		for _, kind := range args[1:] {
			if node := r.Nodes[args[0]]; node != nil && !node.Cordoned {
				r.serial++
				name := fmt.Sprint(kind, "-", r.serial)
				r.tenantsOn[node.Name] = append(r.tenantsOn[node.Name], &tenant{eviction.Pod{Namespace: "shop", Name: name, UID: types.UID(name)}, kind})
			}
		}
	case "tenants-yield":
		for node, pods := range r.tenantsOn {
			if args[0] == "all" || args[0] == node {
				r.tenantsOn[node] = slices.DeleteFunc(pods, func(t *tenant) bool { t.kind = "plain"; return t.Terminating })
			}
		}
	case "node-actions":
		if r.options.NodeActions = nil; args[0] == "on" {
			r.options.NodeActions = policy.NodeActions{r.DaemonSet.Namespace}
		}
		r.SetOptions(r.options)
		r.caughtUpAt = time.Time{}
	case "cordon":
		if node := r.Nodes[args[0]]; node != nil {
			r.SetNode(r.editCordon(*node, args[1]))
		}
	default:
		return false
	}
	return true
}

var otherDrain = cluster.Holder{Namespace: "storage", DaemonSet: "csi"}

func (r *rig) editCordon(node cluster.Node, how string) *cluster.Node {
	var patch *cluster.NodePatch
	switch marked := node.Marks[cluster.CordonMark] != ""; {
	case how == "lift":
		node.Cordoned, node.CordonTaken, node.Rebooting, r.cordonedByHand[string(node.UID)] = false, false, false, false
	case how == "apply" || (how == "kubectl" && !node.Cordoned):
		node.Cordoned, node.CordonTaken, r.cordonedByHand[string(node.UID)] = true, marked, true
	case how == "kured" || how == "rebooted":
		node.Rebooting = how == "kured" && node.CordonedByRollcall()
	case how == "other-drain":
		patch = node.CordonFor(otherDrain)
	case how == "other-done":
		patch = node.ReleaseCordon(func(h cluster.Holder) bool { return h == otherDrain })
	}
	if patch != nil {
		return patch.Apply(&node)
	}
	return &node
}

func (r *rig) listTenants(request check.Request) check.Result {
	listing := &eviction.Listing{Refusals: map[types.UID]string{}}
	for _, t := range r.tenantsOn[request.Node] {
		t.Unmanaged = t.kind == "bare" && !request.Drain.Force
		if listing.Pods = append(listing.Pods, t.Pod); request.Drain.DryRun && t.kind == "budget" {
			listing.Refusals[t.UID] = eviction.BudgetRefusal("shop", "web")
		}
	}
	return check.Result{State: check.Pass, Listing: listing}
}

func (r *rig) evictTenant(action work.Action) (work.Outcome, error) {
	i := slices.IndexFunc(r.tenantsOn[action.Node], func(t *tenant) bool { return t.UID == action.Pod.UID })
	if i < 0 {
		return work.Overtaken, nil
	}
	t := r.tenantsOn[action.Node][i]
	if t.kind == "budget" {
		return work.Refused, errors.New(eviction.BudgetRefusal("shop", "web"))
	}
	if !t.Terminating && r.Acted != nil {
		r.Acted(action)
	}
	if t.Terminating = true; t.kind != "hangs" {
		r.After(tenantEnds, func() {
			r.tenantsOn[action.Node] = slices.DeleteFunc(r.tenantsOn[action.Node], func(other *tenant) bool { return other == t })
		})
	}
	return work.Landed, nil
}

// checkDrain holds an action to the rules of draining.
func (a *auditor) checkDrain(action work.Action) {
	node, mayAct := a.Nodes[action.Node], a.options.NodeActions.Allows(a.DaemonSet.Namespace)
	i := slices.IndexFunc(a.stored.Slots, func(s v1alpha1.Slot) bool { return s.Node == action.Node })
	switch drains := a.Policy != nil && a.Policy.Spec.Rollout != nil && a.Policy.Spec.Rollout.NodePreparation == v1alpha1.PreparationDrain; {
	case action.Op.ActsOnNode() && !mayAct:
		a.failf("%s on %s, for a namespace that may not act on nodes", action.Op, action.Node)
	case action.Op == work.Evict && (!node.Cordoned || i < 0 || a.stored.Slots[i].Step != v1alpha1.StepDrain):
		a.failf("evicted a pod from %s, which is not cordoned under a stored drain", action.Node)
	case action.Op == work.PatchNode && action.Patch.Uncordons() && (a.cordonedByHand[string(node.UID)] || node.Rebooting):
		a.failf("uncordoned %s, whose cordon someone else needs", action.Node)
	case drains && i >= 0 && !a.StockActs && action.NeedsSlot && action.Op == work.Delete && !a.Lagging() && !a.DaemonSet.Strategy.Surge && !a.writesFailed:
		pod := a.Pods[action.Pod.UID]
		if pod.Ready && !pod.CrashLooping(a.Now) && pod.Created.Before(a.stored.Slots[i].Since.Time) && !node.Cordoned {
			a.failf("deleted the working pod on %s, which is not cordoned", action.Node)
		}
	}
}

// checkNothingLeft checks, once things are at rest, that no cordon of the DaemonSet's is left and that others' are.
func (a *auditor) checkNothingLeft() {
	for name, node := range a.Nodes {
		if a.cordonedByHand[string(node.UID)] && !node.Cordoned {
			a.failf("%s has lost someone else's cordon", name)
		}
		own := slices.ContainsFunc(node.CordonHolders(), func(h cluster.Holder) bool { return h != otherDrain })
		if own && !node.Rebooting && !a.updating(name) {
			a.failf("%s is left with the marks %v", name, node.Marks)
		}
		if node.Cordoned && node.Marks[cluster.CordonMark] == "" && !a.cordonedByHand[string(node.UID)] {
			a.failf("%s is left cordoned, with no mark", name)
		}
	}
}

// updating reports whether a node's update is still under way.
func (a *auditor) updating(node string) bool {
	return a.Policy != nil && a.Policy.Status.Phase == v1alpha1.PhaseProgressing && policy.Accounts(a.DaemonSet, a.Policy, a.Nodes[node])
}

func TestRandomHistoriesWithDrains(t *testing.T) {
	t.Parallel()
	// Each takes twice as long as another kind's.
	for seed := *firstSeed; seed < *firstSeed+(*histories+1)/2; seed++ {
		d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 18)), paced: true, guarded: seed%4 == 1, companion: seed%4 == 2}
		commands := d.withDrains(d.history())
		if playDrains(newAuditor(), commands) == nil {
			continue
		}
		for i := range slices.Backward(commands) {
			if shorter := slices.Delete(slices.Clone(commands), i, i+1); playDrains(newAuditor(), shorter) != nil {
				commands = shorter
			}
		}
		s := newScribe()
		err := playDrains(s.auditor, commands)
		s.lines = s.lines[:min(len(s.lines), 50)]
		t.Fatalf("seed %d: %s\n\ncommands:\n%s\n\n%s", seed, s.readable([]string{fmt.Sprint(err)}), strings.Join(commands, "\n"), s.take())
	}
}

// playDrains plays a history until it is at rest, when nothing may be left on a node. Once all that blocks a drain has yielded,
// the fleet must end up covered as after any other history.
func playDrains(a *auditor, commands []string) error {
	calm := []string{"writes land", "webhook up", "lag 0s", "node all behave= up", "answer admission pass", "wait 20m"}
	for _, line := range slices.Concat(commands, calm) {
		if err := a.do(line); err != nil {
			return err
		}
	}
	a.checkNothingLeft()
	end := []string{"node-actions on", "tenants-yield all"}
	for _, name := range a.nodeNames() {
		end = append(end, "cordon "+name+" rebooted", "cordon "+name+" other-done", "cordon "+name+" lift")
	}
	if err := play(a, end); err != nil {
		return err
	}
	a.checkNothingLeft()
	return a.violation
}

// withDrains has a history's policies drain, and adds pods to evict and others who cordon.
func (d dice) withDrains(history []string) (commands []string) {
	for i, line := range history {
		if strings.HasPrefix(line, "policy {rollout: {") && d.IntN(8) > 0 {
			line = strings.Replace(line, ", nodePreparation: WaitForDrain", "", 1)
			line = strings.Replace(line, "{rollout: {", "{rollout: {nodePreparation: Drain, drain: {timeout: "+d.pick("20s", "2m")+"}, ", 1)
		}
		if words := strings.Fields(line); words[0] == "node" && slices.Contains([]string{"cordon", "drain", "uncordon"}, words[2]) {
			line = "cordon " + words[1] + " " + map[string]string{"cordon": "kubectl", "drain": "apply", "uncordon": "lift"}[words[2]]
		}
		if commands = append(commands, line); i == 0 || strings.HasPrefix(line, "mode") {
			commands = append(commands, "node-actions on")
		}
		switch n := d.IntN(100); {
		case i < 8 || n < 20:
			commands = append(commands, "tenant "+d.node()+" plain "+d.pick("plain", "plain", "plain", "budget", "budget", "bare", "hangs"))
		case n < 24:
			commands = append(commands, "tenants-yield "+d.node())
		case n < 34:
			commands = append(commands, "cordon "+d.node()+" "+d.pick("kubectl", "apply", "lift", "lift", "kured", "rebooted", "other-drain", "other-done"))
		case n < 36:
			commands = append(commands, "node-actions "+d.pick("on", "on", "off"))
		case n < 37:
			commands = append(commands, "recreate")
		}
	}
	return commands
}
