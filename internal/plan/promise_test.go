package plan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
)

// TestRandomHistoriesKeepThePromise checks what a user is promised, and none of the planner's own rules: it sees only the
// cluster's pods and the policy's status. Policies are the default ones, on fleets that are unwell and keep changing.
func TestRandomHistoriesKeepThePromise(t *testing.T) {
	t.Parallel()
	var shortest []string
	for seed, failed := *firstSeed, 0; seed < *firstSeed+*histories && failed < 20; seed++ {
		u := newUser(uint64(seed))
		u.install()
		for range 1 + u.IntN(2) {
			stories := []func(){u.badRelease, u.badRelease, u.goodRelease, u.goodRelease, u.slip, u.insertWave, u.widen, u.promoteUntried}
			stories[u.IntN(len(stories))]()
		}
		if u.broken == nil {
			continue
		}
		failed++
		t.Errorf("seed %d: %v (%s)", seed, u.broken, u.status().Reason)
		if shortest == nil || len(u.commands) < len(shortest) {
			shortest = slices.Concat([]string{fmt.Sprint("seed ", seed)}, u.commands)
		}
	}
	if shortest != nil {
		t.Log(strings.Join(shortest, "; "))
	}
}

// user runs a fleet with rollcall, and notes the first promise that is broken.
type user struct {
	*rig
	dice

	commands []string
	broken   error
	// spec is the policy, and stable the image that is known to work.
	spec, stable string
	joined       int
	// bad is an image that must stay on few nodes, and mostBad on how many.
	bad     string
	mostBad int
	// shutDown are the nodes that have been shut down during this release.
	shutDown sets.Set[string]
	// good is an image that must not be failed.
	good    string
	evicted sets.Set[string]
	reboots map[string]int
}

func newUser(seed uint64) *user {
	u := &user{rig: newRig(), dice: dice{Rand: rand.New(rand.NewPCG(seed, 1))}, stable: "v1", shutDown: sets.New[string](), evicted: sets.New[string](), reboots: map[string]int{}}
	u.Stepped = func(plan.Decision) { u.watch() }
	return u
}

func (u *user) expect(kept bool, format string, args ...any) {
	if !kept && u.broken == nil {
		u.broken = fmt.Errorf("at %s: %s", u.Now.Sub(epoch), fmt.Sprintf(format, args...))
	}
}

func (u *user) run(lines ...string) {
	for _, line := range lines {
		if u.broken == nil {
			u.commands = append(u.commands, line)
			err := u.do(line)
			u.expect(err == nil, "%s: %v", line, err)
		}
	}
}

func (u *user) status() *v1alpha1.DaemonSetPolicyStatus {
	if u.Policy == nil {
		return &v1alpha1.DaemonSetPolicyStatus{}
	}
	return &u.Policy.Status
}

func (u *user) stableImage() string {
	if hash := u.status().StableRevision; hash != "" {
		return u.image(hash)
	}
	return ""
}

// nodesOn returns the nodes that have a live pod of an image.
func (u *user) nodesOn(image string) sets.Set[string] {
	nodes := sets.New[string]()
	for _, pod := range u.Pods {
		if pod.Live() && u.Nodes[pod.Node] != nil && u.running[pod.UID].image == image {
			nodes.Insert(pod.Node)
		}
	}
	return nodes
}

// watch checks the promises that hold at every moment.
func (u *user) watch() {
	if u.bad != "" {
		nodes := u.nodesOn(u.bad)
		u.expect(len(nodes) <= u.mostBad, "%s is on %v, and may be on %d", u.bad, sets.List(nodes), u.mostBad)
	}
	u.expect(u.bad == "" || u.stableImage() != u.bad, "%s has become stable", u.bad)
	for _, failure := range u.status().FailedRevisions {
		u.expect(u.image(failure.Revision) != u.good, "good release %s was failed: %s", u.good, failure.Message)
	}
}

func (u *user) addNodes(count int) {
	names := make([]string, count)
	for i := range names {
		u.joined++
		names[i] = fmt.Sprintf("%c%d", 'a'+u.IntN(26), u.joined)
	}
	u.run("join " + strings.Join(names, " ") + " pool=main")
}

func (u *user) anyNode() string { return u.pick(u.nodeNames()...) }

func (u *user) install() {
	strategy := u.pick("max-unavailable=1", "max-unavailable=10%", "max-surge=10%")
	switch u.IntN(5) {
	case 0:
		u.run("mode companion")
		u.companion, strategy = true, "on-delete"
	case 1, 2:
		u.run("mode guarded")
	}
	u.addNodes(1 + u.IntN([]int{3, 12, 12, 12, 12, 40, 40, 200}[u.IntN(8)]))
	u.spec = u.pick("policy {rollout: {}}", "policy {rollout: {onFailure: Rollback}}")
	u.run("apply tolerate=all "+strategy+u.pick("", "", " history=0", " min-ready=5s"), "wait 30s")
	if nodes := u.nodeNames(); u.companion && len(nodes) > 2 && u.IntN(2) == 0 {
		u.policyOnMixedFleet(nodes)
	} else {
		u.run(u.spec, "wait 10s")
	}
}

// policyOnMixedFleet adds the policy when most nodes have been updated by hand. One of them then crashes, and none may go back.
func (u *user) policyOnMixedFleet(nodes []string) {
	u.stable = "v1-by-hand"
	u.run("apply image="+u.stable, "wait 1s")
	updated := nodes[:len(nodes)/2+1]
	for _, name := range updated {
		u.run("pod " + name + " delete")
	}
	u.run("wait 30s", u.spec, "wait 1s", "pod "+updated[0]+" crash", "wait 1h")
	u.expect(u.nodesOn(u.stable).HasAll(updated...), "a new policy took nodes back to an older revision")
	u.run("pod "+updated[0]+" delete", "wait 1h")
}

// sicken makes a share of the fleet unwell. Some trouble is the pod's, which a new pod ends, and some is the node's.
func (u *user) sicken(podsOnly bool) {
	share := []float64{0, 0.1, 0.1, 0.6, 1}[u.IntN(5)]
	ways := []string{"pod %s crash", "pod %s unready", "pod %s flap", "node %s down", "node %s behave=stuck", "node %s behave=crash", "node %s behave=unready"}
	if podsOnly {
		ways = ways[:3]
	} else if u.IntN(3) == 0 {
		ways = []string{u.pick(ways...)}
	}
	for _, name := range u.nodeNames() {
		if u.Float64() < share {
			u.run(fmt.Sprintf(u.pick(ways...), name))
		}
	}
	u.run("wait " + u.pick("1m", "15m"))
}

// heal makes the fleet well, but for so many nodes.
func (u *user) heal(spare int) {
	for _, name := range u.nodeNames() {
		switch pods := u.podsOn(name); {
		case !u.Nodes[name].Ready || u.nodeBehavior[name] != "":
			if spare--; spare >= 0 {
				continue
			}
			u.run("node " + name + " behave= up")
			fallthrough
		case len(pods) > 0:
			if pods = u.podsOn(name); len(pods) > 0 && u.running[pods[0].UID].behavior != "" {
				u.run("pod " + name + " delete")
			}
		}
	}
}

// churn has things happen that are no release's fault.
func (u *user) churn() {
	for range u.IntN(12) {
		u.run("wait " + u.pick("0s", "1s", "3s", "20s", "45s", "2m", "6m"))
		node := u.anyNode()
		// On a large fleet, chance alone would seldom strike where it matters.
		if updated := sets.List(u.nodesOn(u.bad + u.good)); len(updated) > 0 && u.IntN(2) == 0 {
			node = u.pick(updated...)
		}
		switch well := u.Nodes[node].Ready; u.IntN(9) {
		case 0:
			u.addNodes(1)
		case 1, 2:
			// A node that keeps rebooting may be the release's fault.
			if u.reboots[node]++; u.reboots[node] <= 4 {
				u.run("node " + node + " reboot=" + u.pick("5s", "1m", "5m"))
			}
		case 3:
			if well && len(u.shutDown) < 4 {
				u.shutDown.Insert(node)
				u.run("node "+node+" shut-down", "wait "+u.pick("30s", "3m", "12m"))
				if u.IntN(2) == 0 {
					u.run("node " + node + " up")
				} else {
					u.addNodes(1)
					u.run("leave " + node)
				}
			}
		case 4:
			if well && !u.evicted.Has(node) {
				u.evicted.Insert(node)
				u.run("pod " + node + " pressure")
			}
		case 5:
			u.run("pod " + node + " delete")
		case 6:
			// A node that goes silent with the release and is then taken away looks just like one that the release has killed.
			if well {
				u.addNodes(1)
				u.run("node "+node+" scale-down", "wait "+u.pick("30s", "3m", "12m"), "leave "+node)
			}
		default:
			u.run("restart")
		}
	}
}

// budget is the most that the DaemonSet's own strategy allows, now or after the churn.
func (u *user) budget() int { return cluster.Scale(u.DaemonSet.Strategy.Budget, len(u.Nodes)+12) }

// badRelease never works, or fails within the soak. It stays on the first wave or the budget, whatever happens afterwards.
func (u *user) badRelease() {
	u.mostBad = u.budget()
	if u.IntN(4) > 0 {
		u.sicken(false)
	} else {
		u.mostBad = 1
	}
	kind := u.pick("crash", "unready", "stuck", "huge", "evict", "late", "flap", "fatal", "lethal", "panic")
	u.bad = fmt.Sprint(kind, "-", len(u.commands))
	u.run("apply image=" + u.bad)
	if u.mostBad > 1 || kind == "huge" || u.IntN(2) == 0 {
		u.mostBad = u.budget()
		u.churn()
	}
	if neverAvailable := !slices.Contains([]string{"late", "flap", "fatal", "panic"}, kind); neverAvailable && u.IntN(3) == 0 {
		u.mostBad = u.budget()
		u.run("wait 1s", "promote-full")
	}
	u.run("wait 30m")
	if u.heal(0); u.IntN(2) == 0 {
		u.run("wait 30m")
		// A release that has been tried only on nodes that were unwell needs a healthy one to be judged on.
		takesNodesDown := slices.Contains([]string{"fatal", "lethal", "panic"}, kind)
		allTried := len(u.Nodes) <= max(u.mostBad, len(u.nodesOn(u.bad)))
		u.expect(policy.FailureOf(&u.status().Memory, u.status().TargetRevision) != nil || allTried || takesNodesDown, "no gate has judged %s on a healthy fleet", u.bad)
		u.forgetfulEdit()
	}
	u.run("apply image="+u.stable, u.spec, "wait 30m")
	u.heal(0)
	u.run("wait 30m")
	u.bad = ""
	u.expectAllOn(u.stable)
	clear(u.shutDown)
}

// forgetfulEdit does something that must not send a failed template to the fleet.
func (u *user) forgetfulEdit() {
	if policy.FailureOf(&u.status().Memory, u.status().TargetRevision) == nil {
		return
	}
	// The webhook, which pins new pods beside the stock controller, has tests of its own for these.
	if !u.companion {
		u.run(strings.Split(u.pick("recreate", "policy none", "policy {}", "policy none,restart,recreate"), ",")...)
		u.addNodes(1)
	}
	u.run("wait 30m")
}

// goodRelease is never failed, finishes once few nodes are down, and can be undone with no approval.
func (u *user) goodRelease() {
	isFix := u.IntN(3) == 0
	if isFix {
		// A wave of one healthy node comes before those that are down.
		u.addNodes(1)
		u.run("wait 10s")
		spared := u.anyNode()
		u.sicken(true)
		u.run("pod "+spared+" delete", "wait 10s", "node "+spared+" pool=staging",
			"policy {rollout: {waves: [{count: 1, selector: {matchLabels: {pool: main}}}, {eachValueOf: pool, selector: {matchLabels: {pool: staging}}}]}}")
	} else {
		u.sicken(false)
	}
	before := u.stable
	u.good = fmt.Sprint("good-", len(u.commands))
	u.run("apply image=" + u.good)
	u.churn()
	if !isFix {
		u.heal(min(cluster.Scale(policy.DefaultMaxDown, len(u.Nodes)), len(u.Nodes)-1))
	}
	for range 12 {
		if u.stableImage() != u.good {
			u.run("wait 5m")
		}
	}
	u.expect(u.stableImage() == u.good, "%s has not finished", u.good)
	u.churn()
	u.run("wait " + u.pick("5m", "1h"))
	if u.stable = u.good; u.IntN(2) == 0 {
		u.good, u.stable = "", before
		u.run("policy {rollout: {waves: [{count: 1, approval: Manual}], windows: [{cron: '0 0 1 1 *', duration: 1m}]}}", "wait 1s")
		u.run(u.pick("rollback", "apply image="+before))
		u.addNodes(1)
		u.run("wait 1h")
		u.expectAllOn(before)
		u.run("apply image="+before, u.spec)
	}
	u.heal(0)
	u.run("node all pool=main", u.spec, "wait 30m")
	u.expectAllOn(u.stable)
	u.good = ""
	clear(u.shutDown)
}

// slip is a mistake in the selector or in a toleration that leaves at most one node. It costs no daemon, and is not called Ready.
func (u *user) slip() {
	u.heal(0)
	for len(u.Nodes) < 4 {
		u.addNodes(1)
	}
	survivor, mistake := u.anyNode(), "pool=staging"
	if u.companion || u.IntN(2) == 0 {
		mistake = "tolerate="
		u.run("node all taint=NoSchedule", "node "+survivor+" taint=")
	} else {
		u.run("node " + survivor + " pool=staging")
	}
	u.run("wait 10m")
	pods := maps.Clone(u.Pods)
	u.run("apply "+mistake, "wait 30m", "restart", "wait 30m")
	u.expect(u.status().Phase == v1alpha1.PhaseWaiting, "after a slip, the phase is %s", u.status().Phase)
	if !u.companion && u.IntN(2) == 0 {
		u.run("policy none", "wait 30m", u.spec)
	}
	for uid, pod := range pods {
		u.expect(u.Pods[uid] != nil || u.Nodes[pod.Node] == nil, "a slip cost the pod on %s", pod.Node)
	}
	u.run("apply pool= tolerate=all", "node all taint= pool=main", "wait 1m")
}

// insertWave puts a wave with an approval before the one in progress. The release must wait for that approval.
func (u *user) insertWave() {
	u.addNodes(3)
	staging := u.anyNode()
	u.good = fmt.Sprint("good-", len(u.commands))
	u.run("wait 1m", "node "+staging+" pool=staging", "policy {rollout: {minInterval: 1h, waves: [{name: canary, count: 1, selector: {matchLabels: {pool: main}}}]}}",
		"apply image="+u.good, "wait 5m")
	u.run("policy {rollout: {waves: [{name: canary, count: 1, selector: {matchLabels: {pool: main}}}, "+
		"{name: staging, selector: {matchLabels: {pool: staging}}, approval: Manual}]}}", "wait 1h")
	u.expect(len(u.nodesOn(u.good)) <= 2, "%s went past a wave that nobody approved", u.good)
	u.run("promote", "wait 1h", "node all pool=main", u.spec)
	u.expectAllOn(u.good)
	u.stable, u.good = u.good, ""
}

// widen finishes a release that adds nodes, and undoes it. That needs no approval, however many nodes lose their pod.
func (u *user) widen() {
	if u.companion {
		return
	}
	u.heal(0)
	narrow := "apply image=" + u.stable + " pool=main"
	u.run(narrow, "wait 1h")
	added := []string{"new1", "new2", "new3", "new4", "new5", "new6"}[:1+u.IntN(6)]
	u.good = fmt.Sprint("good-", len(u.commands))
	u.run("join "+strings.Join(added, " ")+" pool=other", "apply pool= image="+u.good, "wait 1h")
	u.expectAllOn(u.good)
	u.good = ""
	u.run(u.pick("rollback", narrow), "wait 1h")
	for _, name := range added {
		u.expect(len(u.podsOn(name)) == 0, "the way back has left a pod on %s", name)
	}
	u.run("leave " + strings.Join(added, " "))
	u.expectAllOn(u.stable)
	u.run("apply pool= image="+u.stable, "wait 1h")
}

// promoteUntried promotes a release while no node is up to try it on. It must not become stable.
func (u *user) promoteUntried() {
	u.bad, u.mostBad = fmt.Sprint("crash-", len(u.commands)), u.budget()
	u.run("node all down", "wait 1m", "apply image="+u.bad, "wait 1m", "promote-full", "wait 30m", "apply image="+u.stable, "wait 1m")
	u.heal(0)
	u.run("wait 30m")
	u.bad = ""
	u.expectAllOn(u.stable)
}

// expectAllOn checks that every node that is well has one pod, of the image.
func (u *user) expectAllOn(image string) {
	on := u.nodesOn(image)
	for _, name := range u.nodeNames() {
		if u.Nodes[name].Ready && u.nodeBehavior[name] == "" {
			u.expect(on.Has(name) && len(u.podsOn(name)) == 1, "%s does not run just %s", name, image)
		}
	}
}
