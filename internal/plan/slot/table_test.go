package slot_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/expectations"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

var (
	noon   = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
	v1, v2 = revisionOf("v1"), revisionOf("v2")
)

func revisionOf(hash string) *revision.Revision {
	return &revision.Revision{Hash: hash, Template: &cluster.Template{}}
}

// mark is a step that leaves something on a node, as a cordon or a lock does: a label of its own name.
type mark v1alpha1.SlotStep

func (m mark) Name() v1alpha1.SlotStep { return v1alpha1.SlotStep(m) }

func (m mark) Next(n slot.Node) slot.Result { return m.set(n, true, "Mark") }

func (m mark) Undo(n slot.Node) slot.Result { return m.set(n, false, "Unmark") }

func (m mark) set(n slot.Node, want bool, op work.Op) slot.Result {
	if _, marked := n.Entry.Node.Marks[string(m)]; marked == want {
		return slot.Result{Progress: slot.Done}
	}
	return slot.Result{Work: work.List{Actions: []work.Action{{Op: op, Node: n.Name, Detail: string(m)}}}}
}

// rig is one node on v1 in a rollout of v2. It keeps nothing but the stored slots, as if each decision were a new process's.
type rig struct {
	steps  []slot.Step
	node   cluster.Node
	runs   *revision.Revision
	stored []v1alpha1.Slot
	// log has each action, with the slot as it was stored at the time.
	log []string
}

func newRig(steps ...slot.Step) *rig {
	r := &rig{steps: steps, node: cluster.Node{Name: "n1", UID: "n1", Ready: true, Marks: map[string]string{}}, runs: v1}
	draft := slot.NewTable(steps).Draft()
	draft.Grant(r.view(), v2, noon)
	r.stored = draft.Slots()
	return r
}

func (r *rig) view() *view.Node {
	f := fleet.New()
	f.Configure(fleet.Spec{Rules: placement.NewRules(&corev1.PodSpec{}, v1alpha1.Eligibility{}), Current: v2})
	f.SetNode(&r.node)
	f.SetPod(&cluster.Pod{Meta: cluster.Meta{Name: "agent", UID: "agent", Owner: "ds", Labels: r.runs.PodLabels()}, Node: "n1", Ready: true})
	ds := &view.DaemonSet{DaemonSet: &cluster.DaemonSet{}, Rules: &policy.Effective{}, Now: noon, Rollout: view.Rollout{State: view.Advancing, Revisions: policy.Revisions{Stable: v1, Target: v2}}}
	return &view.Node{Entry: f.Refresh(noon)[0], DaemonSet: ds, Writes: &expectations.Writes{}, Goal: view.Goal{Revision: v2, Source: view.FromRollcall, KeepsPod: true}}
}

// decide makes one decision, in which the slot is released if it has ended or release is set.
func (r *rig) decide(release bool) {
	table := slot.NewTable(r.steps)
	table.Load(r.stored)
	table.Assess(slot.Node{Node: r.view()}, gate.For(&policy.Rollout{Deadline: time.Minute}).Node, gate.Record{})
	draft := table.Draft()
	if release || len(draft.In(slot.Completed))+len(draft.In(slot.Void)) > 0 {
		draft.Release("n1")
	}
	for stored, holder := range draft.Kept() {
		for _, action := range holder.Work.Actions {
			r.apply(action, stored)
		}
	}
	r.stored = draft.Slots()
}

func (r *rig) apply(action work.Action, stored v1alpha1.Slot) {
	what, under := fmt.Sprint(action.Op, " ", action.Detail), string(stored.Step)
	switch action.Op {
	case "Mark":
		r.node.Marks[action.Detail] = ""
	case "Unmark":
		delete(r.node.Marks, action.Detail)
	default:
		what, r.runs = string(action.Op), action.Revision
	}
	if stored.Releasing {
		under = "Releasing"
	}
	r.log = append(r.log, what+" under "+under)
}

func (r *rig) finish(t *testing.T) {
	t.Helper()
	for range 20 {
		r.decide(false)
	}
	if len(r.stored) > 0 || len(r.node.Marks) > 0 {
		t.Errorf("the slots are %+v, and the node is left with %v", r.stored, r.node.Marks)
	}
}

var withMarks = slices.Concat([]slot.Step{mark("Lock"), mark("Cordon")}, slot.Steps)

func TestEachStepIsStoredBeforeItActsAndUndoneInReverse(t *testing.T) {
	r := newRig(withMarks...)
	r.finish(t)
	want := []string{"Mark Lock under Lock", "Mark Cordon under Cordon", "Delete under Replace", "Unmark Cordon under Releasing", "Unmark Lock under Releasing"}
	if !slices.Equal(r.log, want) {
		t.Errorf("got %q, want %q", r.log, want)
	}
}

func TestStepsAreUndoneHoweverAndWheneverASlotEnds(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"it is released":          func(r *rig) { r.decide(true) },
		"the node is scaled down": func(r *rig) { r.node.Leaving = true },
		"its step is unknown":     func(r *rig) { r.stored[0].Step = "Reboot" },
	} {
		for decisions := range 5 {
			t.Run(fmt.Sprint(name, " after ", decisions), func(t *testing.T) {
				r := newRig(withMarks...)
				for range decisions {
					r.decide(false)
				}
				runs := r.runs
				end(r)
				if r.finish(t); r.runs != runs {
					t.Errorf("the pod was replaced under a slot that had ended: %q", r.log)
				}
			})
		}
	}
}

func TestASlotWithNoStepIsAReplacement(t *testing.T) {
	r := newRig(withMarks...)
	r.stored[0].Step = ""
	if r.finish(t); !slices.Equal(r.log, []string{"Delete under "}) {
		t.Errorf("got %q, want only the deletion", r.log)
	}
}

func TestTodaysStepsNeedOneWriteToGrantAndOneToRelease(t *testing.T) {
	r := newRig(slot.Steps...)
	granted := slices.Clone(r.stored)
	if r.decide(false); !slices.Equal(r.stored, granted) || r.runs != v2 {
		t.Fatalf("after the first decision the slots are %+v, and the node runs %s", r.stored, r.runs.Hash)
	}
	if r.decide(false); len(r.stored) > 0 {
		t.Errorf("after the second the slots are %+v", r.stored)
	}
}

// blocked is an optional step that waits for as long as the node has the label of its name.
type blocked struct {
	mark

	applies bool
}

func (b blocked) Applies(*view.Node, *revision.Revision) bool { return b.applies }

func (b blocked) Next(n slot.Node) slot.Result {
	if by, ok := n.Entry.Node.Marks[string(b.mark)]; ok {
		return slot.Waiting("Blocked", "%s to let go", by)
	}
	return slot.Result{Progress: slot.Done}
}

func (blocked) Undo(slot.Node) slot.Result { return slot.Result{Progress: slot.Done} }

func TestASlotStartsAtTheFirstStepThatApplies(t *testing.T) {
	r := newRig(slices.Concat([]slot.Step{blocked{"First", false}}, slot.Steps)...)
	if got := r.stored[0].Step; got != v1alpha1.StepReplace {
		t.Errorf("it starts at %s", got)
	}
}

func TestWhatAStepWaitsForIsStoredUntilItGoesOn(t *testing.T) {
	r := newRig(slices.Concat([]slot.Step{blocked{"First", true}, blocked{"Second", true}}, slot.Steps)...)
	r.node.Marks["Second"] = "dns"
	r.decide(false)
	if got, want := r.stored[0], (v1alpha1.StepWait{Reason: "Blocked", Message: "dns to let go"}); got.Step != "Second" || got.WaitingFor != want {
		t.Errorf("the slot is %+v", got)
	}
	delete(r.node.Marks, "Second")
	r.decide(false)
	if got := r.stored[0]; got.Step != v1alpha1.StepReplace || got.WaitingFor != (v1alpha1.StepWait{}) {
		t.Errorf("the slot is then %+v", got)
	}
}
