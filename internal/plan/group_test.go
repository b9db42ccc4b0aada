package plan_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/exclusion"
	"rollcall.dev/rollcall/internal/plan/work"
)

// group is several audited DaemonSets on the same nodes and the same clock, under one controller. They are in the namespaces ns0,
// ns1 and so on, of which the first three may act on nodes.
type group struct {
	members []*auditor
	locks   *exclusion.Table
	woken   bool
	// everySecond, if set, is called when the clock has moved and all have come to rest.
	everySecond func()
}

var trusted = policy.NodeActions{"ns0", "ns1", "ns2"}

func newGroup(size int, mode string) *group {
	g := &group{}
	for i := range size {
		a := newAuditor()
		ds := *a.DaemonSet
		ds.Namespace, ds.UID = fmt.Sprint("ns", i), types.UID(fmt.Sprint("agent-", i))
		a.Recreate(&ds)
		a.noteTemplate()
		_ = a.do("mode " + mode)
		acted := a.Acted
		a.Acted = func(action work.Action) {
			g.checkExclusive(a, action)
			acted(action)
		}
		g.members = append(g.members, a)
	}
	g.lead()
	return g
}

// lead starts a new leader, which knows only what is stored.
func (g *group) lead() {
	g.locks = exclusion.NewTable(func(name types.NamespacedName) {
		i, _ := strconv.Atoi(strings.TrimPrefix(name.Namespace, "ns"))
		g.members[i].Replan()
		g.woken = true
	})
	for _, a := range g.members {
		a.options.Locks, a.options.NodeActions = g.locks, trusted
		a.SetOptions(a.options)
		a.caughtUpAt = time.Time{}
	}
}

// do gives a command of the rig to the member whose number it begins with, or else to all.
func (g *group) do(lines ...string) error {
	for _, line := range lines {
		first, rest, _ := strings.Cut(line, " ")
		members := g.members
		if i, err := strconv.Atoi(first); err == nil {
			members, line = g.members[i:i+1], rest
		}
		switch first {
		case "restart":
			g.lead()
			continue
		case "wait":
			if err := g.wait(mustDuration(rest)); err != nil {
				return err
			}
			line = "wait 0s"
		}
		for _, a := range members {
			if strings.HasPrefix(line, "recreate") {
				g.locks.Leave(a.DaemonSet.UID)
			}
			if err := a.do(line); err != nil {
				return fmt.Errorf("%s: %w", a.DaemonSet.Namespace, err)
			}
		}
	}
	return nil
}

func (g *group) wait(d time.Duration) error {
	for _, a := range g.members {
		if err := a.do("wait 0s"); err != nil {
			return err
		}
	}
	for end := g.members[0].Now.Add(d); ; {
		for rounds := 0; rounds == 0 || g.woken; rounds++ {
			if g.woken = false; rounds > 100 {
				return errors.New("the members keep waking each other")
			}
			for _, a := range g.members {
				if err := errors.Join(a.Advance(0), a.violation); err != nil {
					return fmt.Errorf("%s: %w", a.DaemonSet.Namespace, err)
				}
			}
		}
		if g.everySecond != nil {
			g.everySecond()
		}
		if !g.members[0].Now.Before(end) {
			return nil
		}
		for _, a := range g.members {
			a.Now = a.Now.Add(time.Second)
		}
	}
}

func inGroup(a *auditor) bool {
	return a.rules.Rollout != nil && a.rules.Rollout.ExclusionGroup != "" && trusted.Allows(a.DaemonSet.Namespace)
}

func (a *auditor) holdsSlot(node string) bool {
	return slices.ContainsFunc(a.Policy.Status.Slots, func(s v1alpha1.Slot) bool { return s.Node == node && s.NodeUID == a.Nodes[node].UID })
}

// checkExclusive fails if a rollout starts on a node's working pod while another member has that node's daemon down.
func (g *group) checkExclusive(a *auditor, action work.Action) {
	node, pods := action.Node, a.podsOn(action.Node)
	if !inGroup(a) || a.StockActs || action.Cause != work.CauseRollout || len(pods) != 1 || !a.hasWorkingPod(node) || a.Nodes[node] == nil || !a.Nodes[node].Ready {
		return
	}
	for _, other := range g.members {
		if other == a || !inGroup(other) || other.rules.Rollout.ExclusionGroup != a.rules.Rollout.ExclusionGroup {
			continue
		}
		status := &other.Policy.Status
		if other.recover(); other.disturbed[node] && other.holdsSlot(node) && status.Phase != v1alpha1.PhaseHalted && status.Staging == nil {
			a.failf("updated %s while %s does", node, other.DaemonSet.Namespace)
		}
	}
}

func (g *group) held() (locks []string) {
	for _, a := range g.members {
		for _, node := range g.locks.Held(a.DaemonSet.UID) {
			locks = append(locks, a.DaemonSet.Namespace+":"+node)
		}
	}
	return locks
}

func (g *group) settled() bool {
	return !slices.ContainsFunc(g.members, func(a *auditor) bool { return a.Policy != nil && a.Policy.Status.Phase != v1alpha1.PhaseStable })
}

func (g *group) must(t *testing.T, lines ...string) {
	t.Helper()
	if err := g.do(lines...); err != nil {
		t.Fatal(err)
	}
}

// releaseTogether returns how long some DaemonSets take to roll out a release. Each pod of the one with a given number takes up to
// that many times 10 s longer to start, by the seed.
func releaseTogether(t *testing.T, mode, rollout string, seed uint64, slowness ...int) time.Duration {
	t.Helper()
	return releaseImageTogether(t, mode, rollout, "v2", seed, slowness...)
}

func releaseImageTogether(t *testing.T, mode, rollout, image string, seed uint64, slowness ...int) time.Duration {
	t.Helper()
	g, nodes := newGroup(len(slowness), mode), "join"
	for i := range 120 {
		nodes += fmt.Sprintf(" n%03d", i)
	}
	g.must(t, nodes, "wait 10s", "policy {rollout: {exclusionGroup: net, "+rollout+"}}", "wait 30s")
	for i, a := range g.members {
		random, start := rand.New(rand.NewPCG(seed, uint64(slowness[i]))), a.Started
		a.Started = func(pod *cluster.Pod, r *revision.Revision) {
			a.running[pod.UID] = &container{image: image, since: a.Now.Add(time.Hour)}
			a.After(time.Duration(10+random.IntN(1+10*slowness[i]))*time.Second, func() { start(pod, r) })
		}
	}
	g.must(t, "apply image="+image)
	began := g.members[0].Now
	var took time.Duration
	g.everySecond = func() {
		if took != 0 {
			return
		}
		up := map[string]int{}
		for _, a := range g.members {
			for _, pod := range a.Pods {
				if pod.Live() && pod.Ready {
					up[pod.Node]++
				}
			}
		}
		for name := range g.members[0].Nodes {
			if up[name] < len(g.members)-1 {
				t.Fatalf("%s has only %d of its daemons", name, up[name])
			}
		}
		if g.settled() {
			took = g.members[0].Now.Sub(began)
		}
	}
	for minutes := 0; took == 0 && minutes < 120; minutes += 2 {
		g.must(t, "wait 2m")
	}
	if took == 0 || len(g.held()) > 0 {
		t.Fatalf("the rollouts do not end, or leave locks: %v", g.held())
	}
	return took
}

func TestAGroupIsNeverDownTogetherAndTakesLittleLongerThanItsSlowest(t *testing.T) {
	t.Parallel()
	// With no soak to hide behind.
	const brisk = ", waves: [{count: 1, soak: 0s}]"
	for i, rollout := range []string{"maxUnavailable: 4" + brisk, "maxUnavailable: 10%", "maxUnavailable: 10%" + brisk, "maxUnavailable: 25%" + brisk, "maxUnavailable: 33%" + brisk, "maxUnavailable: 100%"} {
		for seed := range uint64(max(1, *histories/100)) {
			for j, slowness := range [][]int{{0, 0, 0}, {1, 2, 3}} {
				mode := []string{"replace", "guarded"}[(i+j+int(seed))%2]
				alone, together := releaseTogether(t, mode, rollout, seed, slowness[2]), releaseTogether(t, mode, rollout, seed, slowness...)
				ratio := float64(together) / float64(alone)
				if t.Logf("%s, %s, seed %d, %v: %s alone, %s together: %.2f", mode, rollout, seed, slowness, alone, together, ratio); ratio > 1.5 {
					t.Error("that is too long")
				}
			}
		}
	}
}

const inNet = "plain-policy {rollout: {exclusionGroup: net, gates: {progressDeadline: 10m}}}"

// stuckOnOnlyNode returns a group on one node, which the first member is slow to update while the second waits.
func stuckOnOnlyNode(t *testing.T, mode string) *group {
	t.Helper()
	g := newGroup(4, mode)
	g.must(t, "join n1", "wait 10s", inNet, "wait 30s", "0 apply image=stuck", "wait 5s", "1 apply image=v2", "wait 1m")
	return g
}

func TestAWaitNamesTheHolder(t *testing.T) {
	waiter := stuckOnOnlyNode(t, "replace").members[1]
	status, wait := &waiter.Policy.Status, waiter.Survey().Nodes[0].Wait
	if want := "waiting for ns0/agent, of exclusion group net, to finish on n1"; status.Reason != want || policy.ReasonOf(status) != v1alpha1.ReasonAwaitingLock {
		t.Errorf("the status says %s: %s", policy.ReasonOf(status), status.Reason)
	}
	if len(status.Slots) > 0 || wait == nil || wait.Code != work.WaitForLock || !strings.Contains(wait.Message, "ns0/agent") {
		t.Errorf("it has the slots %v, and the node waits for %v", status.Slots, wait)
	}
}

func TestALockEndsWithItsHolder(t *testing.T) {
	for _, mode := range []string{"replace", "guarded"} {
		for name, commands := range map[string][]string{
			"a halt":               {"wait 10m"},
			"a halt and a restart": {"wait 9m", "restart"},
			"a rollback":           {"0 abort"},
			"a new template":       {"0 apply image=v3"},
			"the old template":     {"0 apply image=v1"},
			"another node":         {"leave n1", "wait 1s", "join n1"},
			"no policy":            {"0 policy none"},
			"no group":             {"0 plain-policy {rollout: {}}"},
			"another group":        {"0 plain-policy {rollout: {exclusionGroup: disk}}", "wait 10m"},
			"another DaemonSet":    {"0 recreate image=v1"},
		} {
			g := stuckOnOnlyNode(t, mode)
			g.must(t, "restart", "wait 10s")
			if held := g.held(); !slices.Equal(held, []string{"ns0:n1"}) || g.members[1].Survey().Counts.Updated > 0 {
				t.Fatalf("%s: after a change of leader the locks are %v", mode, held)
			}
			g.must(t, append(commands, "wait 2m")...)
			if status := g.members[1].Policy.Status; status.Phase != v1alpha1.PhaseStable || len(status.LockedNodes)+len(g.held()) > 0 {
				t.Errorf("%s, %s: the locks are %v, and the waiter is %s: %s", mode, name, g.held(), status.Phase, status.Reason)
			}
		}
	}
}

func TestWhatWaitsForNoLock(t *testing.T) {
	for name, commands := range map[string][]string{
		"a rollback":           {"2 apply image=v3", "wait 10s", "0 apply image=stuck", "wait 5s", "2 apply image=v1"},
		"the fix of a failure": {"0 apply image=stuck", "wait 5s", "2 pod n1 crash", "wait 1m", "2 apply image=v3"},
		"another group":        {"0 apply image=stuck", "wait 5s", "2 plain-policy {rollout: {exclusionGroup: disk}}", "2 apply image=v3"},
		"a tenant's slot":      {"3 apply image=stuck", "wait 5s", "2 apply image=v3"},
	} {
		g := newGroup(4, "replace")
		g.must(t, slices.Concat([]string{"join n1", "wait 10s", inNet, "wait 30s"}, commands, []string{"wait 10s"})...)
		if counts := g.members[2].Survey().Counts; counts.UpdatedAvailable != 1 || (!g.members[0].holdsSlot("n1") && !g.members[3].holdsSlot("n1")) {
			t.Errorf("%s: %s", name, g.members[2].Policy.Status.Reason)
		}
	}
}

func TestALockedNodeUsesNoBudget(t *testing.T) {
	g := newGroup(2, "replace")
	g.must(t, "join n1 n2 n3 n4", "wait 10s", inNet, "wait 30s", "0 apply image=stuck", "wait 5s", "1 apply image=v2", "wait 1m")
	if status := g.members[1].Policy.Status; status.Nodes.Updated != 3 || !slices.Equal(status.LockedNodes, []v1alpha1.LockedNode{{Node: "n1", HeldBy: "ns0/agent"}}) {
		t.Errorf("%d nodes are updated, and %v locked", status.Nodes.Updated, status.LockedNodes)
	}
}

func TestANodeThatCannotPullKeepsNoOtherWaiting(t *testing.T) {
	g := newGroup(2, "replace")
	g.must(t, "join n1 n2 n3 n4", "wait 10s", "policy {rollout: {exclusionGroup: net, prePull: All, gates: {maxFailedNodes: 1}}}", "wait 30s",
		"hinder n2 offline", "0 apply image=v2", "wait 3m")
	if status := g.members[0].Policy.Status; status.Nodes.Updated != 3 {
		t.Errorf("%d nodes are updated: %s", status.Nodes.Updated, status.Reason)
	}
}

func TestAGroupPullsAheadOfItsSlots(t *testing.T) {
	t.Parallel()
	for _, budget := range []string{"4", "10%", "25%"} {
		rollout := "prePull: All, waves: [{count: 1, soak: 0s}], maxUnavailable: " + budget
		alone, together := releaseImageTogether(t, "replace", rollout, "slow", 0, 0), releaseImageTogether(t, "replace", rollout, "slow", 0, 0, 0, 0)
		if t.Logf("%s: %s alone, %s together", budget, alone, together); together > alone*3/2 {
			t.Error("that is too long")
		}
	}
}

// The members decide in the order of their numbers, so the last would lose every race.
func TestTheLongestWaiterIsNext(t *testing.T) {
	g := newGroup(3, "replace")
	g.must(t, "join n1", "wait 10s", inNet, "wait 30s", "0 apply image=v2", "wait 1s", "2 apply image=v2", "wait 1s", "1 apply image=v2", "wait 2s")
	if held := g.held(); !slices.Equal(held, []string{"ns2:n1"}) {
		t.Errorf("the locks are %v", held)
	}
}

func TestASlotThatIsStoredLateGivesWay(t *testing.T) {
	g := stuckOnOnlyNode(t, "replace")
	waiter := g.members[1]
	late := waiter.Policy.DeepCopy()
	late.Status.Slots = []v1alpha1.Slot{{Node: "n1", NodeUID: waiter.Nodes["n1"].UID, Revision: late.Status.TargetRevision}}
	late.Status.Slots[0].Since.Time = waiter.Now
	waiter.SetPolicy(late)
	if g.must(t, "wait 10s"); waiter.holdsSlot("n1") || !waiter.hasWorkingPod("n1") || waiter.Survey().Counts.Updated > 0 {
		t.Errorf("it went ahead: %s", waiter.Policy.Status.Reason)
	}
}

func TestRandomHistoriesOfAGroup(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*histories/4; seed++ {
		d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 2)), paced: true}
		mode, commands := d.pick("replace", "guarded"), d.groupHistory()
		if playGroup(mode, commands) == nil {
			continue
		}
		for i := range slices.Backward(commands) {
			if shorter := slices.Delete(slices.Clone(commands), i, i+1); playGroup(mode, shorter) != nil {
				commands = shorter
			}
		}
		t.Fatalf("seed %d, %s: %v\n\n%s", seed, mode, playGroup(mode, commands), strings.Join(commands, "\n"))
	}
}

func (d dice) groupHistory() []string {
	member := func(i int, command string) string {
		return fmt.Sprint(i, " ", withRollout(command, "exclusionGroup: net"))
	}
	var commands []string
	for i := range 2 + d.IntN(5) {
		commands = append(commands, d.join(fmt.Sprint("n", i)))
	}
	for i := range 3 {
		commands = append(commands, member(i, d.strategy()), member(i, d.pick(d.policy(), "plain-policy {rollout: {gates: {progressDeadline: 1m}}}")))
	}
	commands = append(commands, "wait 30s")
	for range 15 + d.IntN(30) {
		switch event := d.event(); strings.Fields(event)[0] {
		case "join", "leave", "node", "restart":
			commands = append(commands, event)
		default:
			// These images take the node down, and each member has its own copy of that.
			commands = append(commands, member(d.IntN(3), strings.Replace(event, "fatal", "stuck", 1)))
		}
		switch d.IntN(20) {
		case 0:
			commands = append(commands, member(d.IntN(3), "recreate image=v1"))
		case 1, 2, 3, 4:
			commands = append(commands, "apply image="+d.pick("v2", "v3", "v4", "v5"))
		}
		commands = append(commands, "wait "+d.pick("0s", "1s", "1s", "2s", "7s", "1m"))
	}
	return commands
}

// playGroup runs a history under audit. With the faults gone, no lock may remain; and a good release of all must then get through.
func playGroup(mode string, commands []string) error {
	g := newGroup(3, mode)
	calm := []string{"writes land", "lag 0s", "node all behave= up", "answer admission pass", "answer metrics pass", "answer dependencies pass", "wait 30m"}
	if err := g.do(slices.Concat(commands, calm)...); err != nil {
		return err
	}
	for _, a := range g.members {
		if held := g.locks.Held(a.DaemonSet.UID); len(held) > 0 || (a.Policy != nil && len(a.Policy.Status.LockedNodes) > 0) {
			return fmt.Errorf("at rest the locks are %v, and %s says: %s", g.held(), a.DaemonSet.Namespace, a.Policy.Status.Reason)
		}
	}
	const willing = "plain-policy {rollout: {exclusionGroup: net, maxDown: 100%, maxUnavailable: 2}}"
	if err := g.do("node all up", "join last", willing, "apply image=final pool= tolerate=all max-unavailable=2", "resume", "wait 5m", "promote-removals", "wait 15m"); err != nil {
		return err
	}
	for _, a := range g.members {
		if a.checkCovered(); a.violation != nil {
			return fmt.Errorf("%s: %w", a.DaemonSet.Namespace, a.violation)
		}
	}
	return nil
}
