package chaos

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

var noon = time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)

// story is a made-up history. It starts calm, with a ready pod of v1 on nodes a and b. A pod is named for its node and
// image, as in a/v1, and may have a further part to tell twins apart. a/v1' is another pod of the same name.
type story struct {
	changes []change
	ours    map[types.UID]claim
	pods    map[string]pod
	ds      daemonSet
	now     time.Time
}

func tell(script string) *story {
	s := &story{ours: map[types.UID]claim{}, pods: map[string]pod{}, ds: daemonSet{uid: "ds"}, now: noon}
	for step := range strings.SplitSeq("join a; join b; apply v1; stock a/v1; ready a/v1; stock b/v1; ready b/v1; calm; wait;"+script, ";") {
		if words := strings.Fields(step); len(words) > 0 {
			s.do(words[0], words[1:])
		}
	}
	return s
}

func (s *story) do(verb string, args []string) {
	c, arg := change{version: uint64(len(s.changes)), seen: s.now}, strings.Join(args, " ")
	p := s.pods[arg]
	switch verb {
	case "wait":
		s.now = s.now.Add(time.Minute)
		return
	case "listed":
		s.changes[len(s.changes)-1].listed = true
		return
	case "calm":
		c.calm, c.outlook = true, outlook{pins: arg == "pins", restarts: arg == "restarts"}
	case "join", "leave", "exclude":
		c.node, c.gone = &node{name: arg, eligible: verb != "exclude", up: true}, verb == "leave"
	case "apply":
		s.ds.image = arg
		c.daemonSet = new(s.ds)
	case "min-ready":
		s.ds.minReady = time.Second
		c.daemonSet = new(s.ds)
	case "remake":
		s.ds.uid = "another"
		c.daemonSet = new(s.ds)
	case "slots", "guarded-slots":
		c.policy = &v1alpha1.DaemonSetPolicyStatus{Memory: v1alpha1.Memory{DaemonSetUID: "ds", StableRevision: "v1", Guarded: verb != "slots"}}
		for _, slot := range args {
			name, revision, _ := strings.Cut(slot, "/")
			c.policy.Slots = append(c.policy.Slots, v1alpha1.Slot{Node: name, Revision: revision})
		}
	case "failed":
		c.policy = &v1alpha1.DaemonSetPolicyStatus{Memory: v1alpha1.Memory{DaemonSetUID: "ds", StableRevision: "v1", FailedRevisions: []v1alpha1.Failure{{Revision: arg}}}}
	case "create", "stock":
		name := strings.TrimSuffix(arg, "'")
		parts := strings.Split(name, "/")
		p, c.pod = pod{uid: types.UID(arg), name: name, node: parts[0], image: parts[1], hash: parts[1], owner: s.ds.uid, created: s.now}, &p
		p.byStock = verb == "stock"
	case "mark":
		p.marked, c.pod = true, &p
	case "ready":
		p.ready, c.pod = true, &p
	case "delete", "ask", "evict":
		p.terminating, c.pod, s.ours[p.uid] = true, &p, map[string]claim{"delete": accepted, "ask": asked}[verb]
	case "gone":
		c.pod, c.gone = &p, true
	default:
		panic("unknown step " + verb)
	}
	s.pods[arg], s.changes = p, append(s.changes, c)
}

func rulesOf(violations []violation) (rules []rule) {
	for _, v := range violations {
		rules = append(rules, v.rule)
	}
	return rules
}

func TestAudit(t *testing.T) {
	plain, surge := terms{budget: 1}, terms{budget: 1, surge: true}
	paced, companion := terms{budget: 1, profile: profile{policy: true}}, terms{budget: 1, profile: profile{companion: true, policy: true}}
	guarded := terms{budget: 1, profile: profile{companion: true, policy: true, guarded: true}}
	guardedSurge := terms{budget: 1, profile: guarded.profile, surge: true}
	pacedSurge := terms{budget: 1, profile: paced.profile, surge: true}
	const surgeA = "apply crash; slots a/crash; create a/crash; ready a/crash;"
	const replaceA = "apply v2; delete a/v1; gone a/v1; create a/v2;"
	for _, c := range []struct {
		name   string
		terms  terms
		script string
		want   []rule
	}{
		{"one at a time", plain, replaceA + "ready a/v2; delete b/v1", nil},
		{"two at once", plain, "apply v2; delete a/v1; delete b/v1", []rule{keepsBudget}},
		{"the next before the last is ready", plain, replaceA + "delete b/v1", []rule{keepsBudget}},
		{"the next before minReadySeconds", plain, "min-ready;" + replaceA + "ready a/v2; delete b/v1", []rule{keepsBudget}},
		{"the next after minReadySeconds", plain, "min-ready;" + replaceA + "ready a/v2; wait; delete b/v1", nil},
		{"a node that leaves frees its share", plain, "apply v2; delete a/v1; leave a; delete b/v1", nil},
		{"a surge", surge, "apply v2; create a/v2; ready a/v2; delete a/v1; create b/v2", nil},
		{"two surges", surge, "apply v2; create a/v2; create b/v2", []rule{keepsBudget}},
		{"a surge that does not wait", surge, "apply v2; create a/v2; delete a/v1", []rule{keepsBudget}},
		{"too many slots", paced, "slots a/v2 b/v2", []rule{keepsBudget}},

		{"a twin", plain, "create a/v1/twin", []rule{onePodANode}},
		{"a twin under surge", surge, "create a/v1/twin", []rule{onePodANode}},
		{"a third under surge", surge, "apply v2; create a/v2; create a/v2/twin", []rule{onePodANode}},
		{"a new pod beside one that is shutting down", plain, "apply v2; delete a/v1; create a/v2", []rule{onePodANode}},
		{"a pod of the next DaemonSet", plain, "remake; create a/v1/next", nil},

		{"a current pod", plain, "delete a/v1", []rule{rightPodGoes}},
		{"a current pod, by another", plain, "evict a/v1", nil},
		{"a namesake of a pod that rollcall deleted, by another", plain, "exclude a; delete a/v1; gone a/v1; join a; calm; create a/v1'; evict a/v1'", nil},
		{"a namesake that shows before its elder is seen gone", plain, "evict a/v1; create a/v1'; listed; gone a/v1; listed; delete a/v1'", []rule{rightPodGoes}},
		{"the pod of an ineligible node", plain, "exclude a; delete a/v1", nil},
		{"that of one that was so until just now", plain, "exclude a; join a; delete a/v1", nil},
		{"that of one that was so long ago", plain, "exclude a; join a; calm; delete a/v1", []rule{rightPodGoes}},
		{"a later pod of that node", plain, "exclude a; delete a/v1; gone a/v1; join a; wait; create a/v1/next; delete a/v1/next", []rule{rightPodGoes}},
		{"a companion without a policy", terms{budget: 1, profile: profile{companion: true}}, "apply v2; delete a/v1", []rule{rightPodGoes}},
		{"a pod that slipped past the webhook", companion, "apply v2; evict a/v1; gone a/v1; stock a/v2; slots a/v1; delete a/v2", nil},

		{"a slot, then the deletion", paced, "apply v2; slots a/v2; delete a/v1", nil},
		{"another node's slot", paced, "apply v2; slots b/v2; delete a/v1", []rule{slotComeFirst}},
		{"a slot that comes late", paced, "apply v2; slots; delete a/v1; slots a/v2", []rule{slotComeFirst}},
		{"one that the observer saw late", paced, "apply v2; slots; delete a/v1; slots a/v2; listed", nil},
		{"a pinned pod", companion, "calm pins; slots; apply v2; join c; stock c/v1", nil},
		{"a pod that was not pinned", companion, "calm pins; slots; apply v2; join c; stock c/v2", []rule{slotComeFirst}},
		{"one that could not be", companion, "slots; apply v2; join c; stock c/v2", nil},
		{"a pod from a companion without the guard", companion, "join c; create c/v1", []rule{onePodANode}},
		{"a bad release past its canary", paced, "apply crash; join c; create c/crash", []rule{slotComeFirst}},

		{"a marked pod, by the stock controller", guarded, "mark a/v1; apply v2; evict a/v1", []rule{guardHolds}},
		{"that of an ineligible node", guarded, "mark a/v1; exclude a; evict a/v1", []rule{guardHolds}},
		{"that of a node that is gone", guarded, "mark a/v1; leave a; evict a/v1", nil},
		{"one that rollcall may have deleted", guarded, "mark a/v1; apply v2; ask a/v1", nil},
		{"one that is not marked", guarded, "apply v2; evict a/v1", nil},
		{"two at once behind the guard", guarded, "apply v2; slots a/v2; delete a/v1; slots b/v2; delete b/v1", []rule{keepsBudget}},
		{"a surge by each controller", guardedSurge, "apply v2; slots a/v2; stock a/v2; slots b/v2; create b/v2", []rule{keepsBudget}},
		{"a twin that the webhook let in", guarded, "calm pins; guarded-slots; stock a/v1/twin", []rule{onePodANode}},
		{"one that it could not stop", guarded, "stock a/v1/twin; delete a/v1/twin", nil},
		{"the wrong one of those twins", guarded, "stock a/v1/twin; delete a/v1", []rule{slotComeFirst}},
		{"a twin of stock's new pod", guarded, "join c; stock c/v1; create c/v1/twin", nil},
		{"a twin of its surge", guardedSurge, "apply v2; slots a/v2; stock a/v2; create a/v2/twin", nil},
		{"a surge pod that was let in early", guardedSurge, "apply v2; guarded-slots; stock a/v2; delete a/v2", nil},
		{"a failed surge that is taken back", pacedSurge, surgeA + "failed crash; delete a/crash", nil},
		{"one that has not failed", pacedSurge, surgeA + "delete a/crash", []rule{slotComeFirst}},
		{"one that is all the node has", pacedSurge, surgeA + "delete a/v1; failed crash; delete a/crash", []rule{slotComeFirst}},
		{"a surge beside a pod that failed early", guardedSurge, "apply crash; join c; stock c/crash; wait; slots c/crash; create c/crash/next", nil},
		{"one beside a pod that works", guardedSurge, "apply v2; join c; stock c/v2; ready c/v2; wait; slots c/v2; create c/v2/next", []rule{onePodANode}},
		{"a twin of its old one", guarded, "create a/v1/twin", []rule{onePodANode}},
		{"a twin that stays", guarded, "stock a/v1/twin; wait; wait; delete a/v1/twin", []rule{nodeComesRight}},
		{"a node that stays empty", guarded, "join c; wait; wait; stock c/v1", []rule{nodeComesRight}},
		{"one that does while the control plane is down", guarded, "calm restarts; join c; wait; wait; stock c/v1", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := tell(c.script)
			// Each resource has its own watch, so changes come in any order.
			slices.Reverse(s.changes)
			harness.Equal(t, "broken rules", rulesOf(audit(c.terms, s.changes, s.ours).violations), c.want)
		})
	}
}

func TestCheckRecord(t *testing.T) {
	s := tell("apply v2; delete a/v1; evict b/v1")
	deletions := audit(terms{budget: 1}, s.changes, s.ours).deletions
	gap := func(from, to time.Duration, recovery v1alpha1.Recovery) func(*v1alpha1.DeletionLog) {
		return func(page *v1alpha1.DeletionLog) {
			page.Deletions = page.Deletions[1:]
			page.Gaps = []v1alpha1.Gap{{From: metav1.NewTime(noon.Add(from)), To: metav1.NewTime(noon.Add(to)), Recovery: recovery}}
		}
	}
	for _, c := range []struct {
		name  string
		spoil func(*v1alpha1.DeletionLog)
		right bool
	}{
		{"as it was", func(*v1alpha1.DeletionLog) {}, true},
		{"one missing", func(p *v1alpha1.DeletionLog) { p.Deletions = p.Deletions[1:] }, false},
		{"one twice", func(p *v1alpha1.DeletionLog) { p.Deletions = append(p.Deletions, p.Deletions[0]) }, false},
		{"one made up", func(p *v1alpha1.DeletionLog) { p.Deletions = append(p.Deletions, v1alpha1.Deletion{Pod: "c"}) }, false},
		{"a namesake", func(p *v1alpha1.DeletionLog) { p.Deletions[0].PodUID = "other" }, false},
		{"the wrong name", func(p *v1alpha1.DeletionLog) { p.Deletions[0].Pod = "other" }, false},
		{"the wrong node", func(p *v1alpha1.DeletionLog) { p.Deletions[0].Node = "b" }, false},
		{"the wrong cause", func(p *v1alpha1.DeletionLog) { p.Deletions[1].Cause = "External" }, false},
		{"another's deletion as our own", func(p *v1alpha1.DeletionLog) { p.Deletions[1].Inferred = false }, false},
		{"no cause, with all in view", func(p *v1alpha1.DeletionLog) { p.Deletions[1].Cause = "Unknown" }, false},
		{"no cause, in a gap", func(p *v1alpha1.DeletionLog) {
			p.Deletions[1].Cause, p.Gaps = "Unknown", []v1alpha1.Gap{{From: metav1.NewTime(noon), To: metav1.NewTime(noon.Add(time.Hour))}}
		}, true},
		{"our own, for no known cause", func(p *v1alpha1.DeletionLog) { p.Deletions[0].Cause = "Unknown" }, false},
		{"a whole life in a gap", gap(0, time.Minute, v1alpha1.RecoveryPartial), true},
		{"only its end in a gap", gap(time.Minute, time.Hour, v1alpha1.RecoveryPartial), false},
		{"only its start in a gap", gap(0, time.Second, v1alpha1.RecoveryPartial), false},
		{"in a gap that was made up for", gap(0, time.Minute, v1alpha1.RecoveryFull), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			page := v1alpha1.DeletionLog{Deletions: []v1alpha1.Deletion{
				{Pod: "a/v1", PodUID: "a/v1", Node: "a", Revision: "v1", Cause: "Rollout"},
				{Pod: "b/v1", PodUID: "b/v1", Node: "b", Revision: "v1", Cause: "Rollout", Inferred: true},
			}}
			c.spoil(&page)
			if violations, _ := checkRecord(deletions, []v1alpha1.DeletionLog{page}); (len(violations) == 0) != c.right {
				t.Errorf("want it right: %t; got %v", c.right, violations)
			}
		})
	}
}

func TestCheckRecordTakesOneRecordForEachOfTwoNamesakes(t *testing.T) {
	s := tell("apply v2; delete a/v1; gone a/v1; create a/v1'; delete a/v1'")
	var page v1alpha1.DeletionLog
	for _, uid := range []types.UID{"a/v1", "a/v1'"} {
		page.Deletions = append(page.Deletions, v1alpha1.Deletion{Pod: "a/v1", PodUID: uid, Node: "a", Revision: "v1", Cause: "Rollout"})
	}
	violations, _ := checkRecord(audit(terms{budget: 1}, s.changes, s.ours).deletions, []v1alpha1.DeletionLog{page})
	harness.Equal(t, "broken rules", rulesOf(violations), nil)
}

func TestCheckRecordAllowsDoubtOnlyJustAfterADuplicateWent(t *testing.T) {
	guarded := terms{budget: 1, profile: profile{companion: true, policy: true, guarded: true}}
	for _, c := range []struct {
		between, cause string
		right          bool
	}{
		{"", "Unknown", true},
		{"", "External", false},
		{"wait", "Unknown", false},
		{"mark a/v1", "Unknown", false},
	} {
		s := tell("create a/v1/twin; delete a/v1/twin;" + c.between + "; evict a/v1")
		page := v1alpha1.DeletionLog{Deletions: []v1alpha1.Deletion{
			{Pod: "a/v1/twin", PodUID: "a/v1/twin", Node: "a", Revision: "v1", Cause: "Duplicate"},
			{Pod: "a/v1", PodUID: "a/v1", Node: "a", Revision: "v1", Cause: c.cause, Inferred: true},
		}}
		if violations, _ := checkRecord(audit(guarded, s.changes, s.ours).deletions, []v1alpha1.DeletionLog{page}); (len(violations) == 0) != c.right {
			t.Errorf("%+v: got %v", c, violations)
		}
	}
}

func TestAPodOfADeletedDaemonSetIsADuplicateOnlyBesideAnotherOfIts(t *testing.T) {
	guarded := terms{budget: 1, profile: profile{companion: true, policy: true, guarded: true}}
	for script, want := range map[string]bool{
		"create a/v1/twin; remake; delete a/v1/twin":         true,
		"remake; stock a/v1/next; stock a/v1/2; delete a/v1": false,
	} {
		s := tell(script)
		harness.Equal(t, script, slices.Contains(audit(guarded, s.changes, s.ours).deletions[0].motives, "Duplicate"), want)
	}
}

func TestReached(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"":                     func(*world) {},
		"a pod is missing":     func(w *world) { delete(w.pods, "a/v1") },
		"a pod is outdated":    func(w *world) { w.pods["a/v1"].image = "v0" },
		"a pod is not ready":   func(w *world) { w.pods["a/v1"].ready = false },
		"a pod is marked":      func(w *world) { w.pods["a/v1"].marked = true },
		"it claims a guard":    func(w *world) { w.rollout.Guarded = true },
		"a pod is left over":   func(w *world) { w.pods["c"] = &pod{node: "c"} },
		"a cordon is left":     func(w *world) { w.nodes["a"].cordoned = true },
		"a mark is left":       func(w *world) { w.nodes["a"].marked = true },
		"a cordon is lost":     func(w *world) { w.nodes["a"].byHand = true },
		"a count is stale":     func(w *world) { w.daemonSet.status.NumberAvailable-- },
		"the status is behind": func(w *world) { w.daemonSet.status.ObservedGeneration-- },
		"the phase is wrong":   func(w *world) { w.rollout.Phase = v1alpha1.PhaseProgressing },
		"stable is wrong":      func(w *world) { w.rollout.StableRevision = "v0" },
		"a slot is left":       func(w *world) { w.rollout.Slots = []v1alpha1.Slot{{}} },
		"the policy miscounts": func(w *world) { w.rollout.Nodes.Updated-- },
		"the memory is stale":  func(w *world) { w.rollout.DaemonSetUID = types.UID("earlier") },
	} {
		w := newWorld()
		for _, c := range tell("").changes {
			w.apply(c)
		}
		w.daemonSet.status = appsv1.DaemonSetStatus{DesiredNumberScheduled: 2, CurrentNumberScheduled: 2, NumberReady: 2, NumberAvailable: 2, UpdatedNumberScheduled: 2}
		w.rollout = v1alpha1.DaemonSetPolicyStatus{
			Phase: v1alpha1.PhaseStable, Nodes: v1alpha1.NodeCounts{Desired: 2, Updated: 2, Available: 2}, Memory: v1alpha1.Memory{DaemonSetUID: "ds", StableRevision: "v1"},
		}
		spoil(&w)
		if err := w.reached(goal{nodes: map[string]bool{"a": true, "b": true}, uid: "ds", template: "v1", good: "v1"}, profile{policy: true}); (err == nil) != (name == "") {
			t.Errorf("when %q: %v", name, err)
		}
	}
}

func TestTheFirstEighteenSeedsHaveEveryFaultInEveryProfile(t *testing.T) {
	tally := newTally()
	for seed := range uint64(18) {
		s := newSchedule(seed + 1)
		harness.Equal(t, "the same seed again", newSchedule(seed+1).String(), s.String())
		tally.scheduled(s)
	}
	every := (1 + len(sharedKinds) + len(ownKinds)) * len(profiles)
	harness.Equal(t, "faults and profiles", len(slices.Collect(maps.Keys(tally.planned))), every)
	tally.struck(leaderKilled, profiles[0], 1)
	harness.Equal(t, "those that never struck", len(tally.missed()), every-1)
}
