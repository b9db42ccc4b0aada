// Package staging gives nodes their first pod in batches that double: all those of a new DaemonSet, and those that a new template
// adds. It keeps no state, and is the only writer of status.staging. Package pace says when it may act.
package staging

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/harm"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/wave"
)

const (
	// peers is how many nodes join a canary that stays unready, in case it needs a quorum.
	peers = 2
	// maxLackingRoom is on how many nodes the pod may turn out not to fit before it has worked on any.
	maxLackingRoom = 10
	// pausesInSoak is the first wave's soak as a multiple of the pause between two batches, in which the gates can see harm.
	pausesInSoak = 12
)

// Batches is the staging of one DaemonSet, during one decision.
type Batches struct {
	DaemonSet *view.DaemonSet
	Nodes     index.Reader[rollout.Set, *rollout.Node]
	// Stored is the account that the nodes were assessed by, and Next the next memory.
	Stored policy.Staged
	Next   *v1alpha1.Memory
	// Watch chooses the node for a batch of one.
	Watch *harm.Watch
}

// Record opens the account of a first install, closes one that is over, and lists the nodes that got their pod without a batch.
func (b Batches) Record() {
	ds, next := b.DaemonSet, b.Next
	switch first := next.Staging != nil && next.Staging.First; {
	case ds.Rollout.Installing() && !first:
		next.Staging = &v1alpha1.Staging{First: true}
	case ds.Rollout.Installing():
	case next.ProbationStart == nil && (first || ds.Rollout.State != view.Advancing):
		next.Staging = nil
	}
	var admitted, exempt []string
	for name, n := range b.Nodes.All(rollout.Unlisted) {
		// While no controller was watching, a new node may have needed the pod and become Ready with it. One with a slot was given it.
		hasSlot := slices.ContainsFunc(next.Slots, func(s v1alpha1.Slot) bool { return s.Node == name })
		if node := n.Entry.Node; n.NeedsDaemons() || (ds.Rollout.Installing() && node.Created.After(ds.Created) && !hasSlot) {
			exempt = append(exempt, name)
		} else {
			admitted = append(admitted, name)
		}
	}
	if len(admitted)+len(exempt) > 0 {
		policy.EditNames(&b.account().Admitted, admitted, nil)
		policy.EditNames(&b.account().Exempt, exempt, nil)
	}
}

func (b Batches) account() *v1alpha1.Staging {
	if b.Next.Staging == nil {
		b.Next.Staging = &v1alpha1.Staging{}
	}
	return b.Next.Staging
}

// Restart begins the batches again, for a new attempt. In a first install, a node with a Ready pod keeps its claim to one.
func (b Batches) Restart() {
	if !b.DaemonSet.Rollout.Installing() {
		b.Next.Staging = nil
		return
	}
	var served []string
	for e := range b.DaemonSet.Fleet.Entries() {
		if !b.Stored.Exempt.Has(e.Name) && e.HasHealthyPod() && !e.Node.AwaitsDaemons(b.DaemonSet.Rules.StartupTaint) {
			served = append(served, e.Name)
		}
	}
	account := b.account()
	account.Admitted, account.BatchDone = v1alpha1.NewNameSet(served...), nil
}

// Step is what came of one decision about the batches.
type Step struct {
	// Admitted counts the nodes of a new batch.
	Admitted int
	// Stop says why no further batch comes as things are; zero if one will.
	Stop status.Report
	Wake time.Time
}

// Admit adds the next batch if it is due. W is the wave in progress of a first install, and nil for nodes that a template adds.
// Open is unset while a gate has yet to pass.
func (b Batches) Admit(w *wave.Wave, open bool) (step Step) {
	works, starts, fails := b.Nodes.Size(rollout.TrialWorks), b.Nodes.Size(rollout.TrialStarts), b.Nodes.Size(rollout.TrialFails)
	tried, waiting, progress := works+starts+fails, b.Nodes.Size(rollout.AwaitingFirstWave), b.Next.Progress
	if waiting == 0 && w == nil {
		return step
	}
	// One slow node in ten does not keep the others waiting.
	done := b.noteBatchDone(tried > 0 && starts <= tried/10)
	var batch []string
	switch {
	case !progress.Proven || works == 0:
		if open {
			batch = b.firstNodes(w, tried)
		}
		if len(batch) == 0 && works+starts == 0 {
			step.Stop = b.notWorking()
		}
	case fails > works && !progress.Promoted && waiting+b.Nodes.Size(rollout.InLine) > 0:
		step.Stop = b.mostFail(tried)
	case done.IsZero() || !open:
	case done.Add(b.pause()).After(b.DaemonSet.Now):
		step.Wake = done.Add(b.pause())
	default:
		batch = b.pick(regularSize(w, tried+1), b.inTurn(w)...)
	}
	if step.Admitted = len(batch); len(batch) > 0 {
		policy.EditNames(&b.account().Admitted, batch, nil)
		b.account().BatchDone = nil
	}
	return step
}

// AdmitWatched is Admit, but while harm is suspected it adds only the one node on which that may recur. Title is that of the wave in
// progress.
func (b Batches) AdmitWatched(w *wave.Wave, open bool, title string) Step {
	from, watch := b.inTurn(w), b.Watch
	waiting := from[len(from)-1]
	if !watch.Suspects() || b.Nodes.Size(rollout.TrialWorks) == 0 || waiting.First() == nil {
		return b.Admit(w, open)
	}
	second, held := watch.Hold(title, waiting.Names())
	if !held {
		return b.Admit(w, open)
	}
	step := Step{Stop: watch.Report()}
	if n, _ := b.Nodes.Get(second); n != nil && n.In(rollout.AwaitingFirstWave) && !b.Stored.Admitted.Has(second) && open && regularSize(w, 1) > 0 {
		policy.EditNames(&b.account().Admitted, []string{second}, nil)
		step.Admitted, b.account().BatchDone = 1, nil
	}
	return step
}

// noteBatchDone returns since when the latest batch has been done; zero if it is not. Nodes that join later are a batch too.
func (b Batches) noteBatchDone(done bool) time.Time {
	if !done {
		return time.Time{}
	}
	if account := b.account(); account.BatchDone == nil {
		account.BatchDone = &metav1.MicroTime{Time: b.DaemonSet.Now}
	}
	return b.account().BatchDone.Time
}

func (b Batches) pause() time.Duration {
	return max((b.DaemonSet.Rollout.ProofTime / pausesInSoak).Truncate(time.Millisecond), b.DaemonSet.Rules.Rollout.MinInterval)
}

// regularSize cuts a batch down to what a wave, which may be nil, allows with no further approval.
func regularSize(w *wave.Wave, size int) int {
	switch {
	case w == nil || !w.OneByOne():
		return size
	case w.Progress.Begun && !w.Progress.Approved:
		return 0
	default:
		return min(size, 1)
	}
}

// firstNodes returns the nodes that may try a target which has yet to prove that it works as a first pod.
func (b Batches) firstNodes(w *wave.Wave, tried int) []string {
	limit, extra := 1, int(b.Next.Progress.ExtraNodes)
	if w != nil && w.Spec.Count != nil && w.Progress.First && tried == b.Nodes.Size(rollout.TrialWorks) {
		limit = min(w.Size(), 2*tried+1)
	}
	if b.Nodes.Size(rollout.TrialUnready) > 0 {
		extra += peers
	}
	if lacking := b.Nodes.Size(rollout.TrialLacksRoom); lacking >= maxLackingRoom {
		tried += lacking - maxLackingRoom + 1
	}
	if tried == 0 || extra == 0 || limit > tried {
		return b.pick(regularSize(w, limit-tried), b.inTurn(w)...)
	}
	from := b.inTurn(w)
	if w != nil {
		awaiting := func(n *rollout.Node) bool { return n.In(rollout.AwaitingFirstWave) }
		from = append(from, b.Nodes.All(rollout.AwaitingRepair), b.Nodes.All(rollout.Candidate).Where(awaiting))
		if w.Spec.Approval == v1alpha1.ApprovalAuto || b.Next.Progress.ExtraNodes > 0 {
			from = append(from, b.Nodes.All(rollout.AwaitingFirstWave))
		}
	}
	return b.pick(1+extra-tried, from...)
}

// inTurn returns the waiting nodes that the waves have reached, those first that have a pod to be repaired.
func (b Batches) inTurn(w *wave.Wave) []index.Nodes[*rollout.Node] {
	if w == nil {
		return []index.Nodes[*rollout.Node]{b.Nodes.All(rollout.AwaitingFirstWave)}
	}
	return []index.Nodes[*rollout.Node]{b.Nodes.Through(w.ID, rollout.AwaitingRepair), b.Nodes.Through(w.ID, rollout.AwaitingFirstWave)}
}

// pick returns the first so many nodes. A batch of one avoids the controller's node, where a bad daemon could cut it off.
func (b Batches) pick(count int, from ...index.Nodes[*rollout.Node]) []string {
	if count <= 0 {
		return nil
	}
	picked, lastResort := sets.New[string](), []string(nil)
	for _, nodes := range from {
		if count == 1 && b.Nodes.Size(rollout.TrialWorks) == 0 {
			// All the others will wait for this node.
			free := nodes.Where(func(n *rollout.Node) bool {
				return !b.Stored.Admitted.Has(n.Name) && n.Name != b.DaemonSet.ControllerNode
			})
			if best := b.Watch.Best(free.Names()); best != "" {
				return []string{best}
			}
		}
		for name := range nodes {
			switch {
			case b.Stored.Admitted.Has(name):
			case count == 1 && name == b.DaemonSet.ControllerNode:
				lastResort = []string{name}
			case picked.Insert(name).Len() == count:
				return picked.UnsortedList()
			}
		}
	}
	return slices.Concat(picked.UnsortedList(), lastResort)
}
