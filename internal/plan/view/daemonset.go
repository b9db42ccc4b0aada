// Package view holds what every part of the planner may read: the DaemonSet as a whole, and one node of it. Only the
// planner writes to a view, and no method of one changes anything.
package view

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// DaemonSet is a DaemonSet with all that holds for each of its nodes alike.
type DaemonSet struct {
	*cluster.DaemonSet

	Rules   *policy.Effective
	History *revision.History
	Rollout Rollout
	Fleet   Fleet
	Now     time.Time
	// Unscreened is set for a guarded DaemonSet while the pod webhook is not known to be reached. The stock controller then
	// creates whatever pods it likes.
	Unscreened bool
	// Installing is set while the DaemonSet is new, and its policy asks for a staged install. Rollout.Installing says whether it gets one.
	Installing bool
	// ControllerNode is the node that this controller runs on; empty if it is not known.
	ControllerNode string
	// ScreenedSince and AssumeAnswers are those of plan.Options.
	ScreenedSince time.Time
	AssumeAnswers bool
}

// Fleet is the read-only side of fleet.Fleet.
type Fleet interface {
	Counts() fleet.Counts
	Carries(hash string) bool
	CarriesTemplate(hash string) bool
	ConfigSets() []string
	LiveHashes() []string
	OutdatedHashes() []string
	Serving(hash string) int
	Entry(name string) *fleet.Entry
	// Entries and Pods visit every node, so no ordinary event may lead to them.
	Entries() iter.Seq[*fleet.Entry]
	Pods() iter.Seq[*cluster.Pod]
}

// State is the state of a DaemonSet's rollout. docs/architecture.md has the diagram.
type State uint8

// The values of State.
const (
	// Unpaced follows the DaemonSet's own strategy.
	Unpaced State = iota
	// Settled has the stable revision as its target. Nodes that are behind catch up.
	Settled
	// Starting has a target that the stored status does not know yet, and so gives it to no node.
	Starting
	// Advancing takes the target through the waves.
	Advancing
	// Halted has a failed target, and leaves its pods as they are.
	Halted
	// RollingBack has a failed target, and returns its nodes to the stable revision.
	RollingBack
)

// Baseline says what there is to go back to.
type Baseline uint8

// The values of Baseline.
const (
	// NoBaseline has the target as Stable: no policy paces the DaemonSet, or no pod of it has been available yet.
	NoBaseline Baseline = iota
	// StableBaseline has a known stable revision.
	StableBaseline
	// UnknownBaseline has a nil Stable. `rollcall roll` never goes back, so it needs no stable revision, and guards its
	// rollout even if that revision is broken or has been pruned.
	UnknownBaseline
	// EmptyBaseline has a nil Stable too. It is that of a staged first install, from which the way back is to have no pod.
	EmptyBaseline
)

// Rollout is what a node's assessment may know of the rollout as a whole. It follows from the stored status, and changes
// only a few times in a rollout. Each change has every node assessed again.
type Rollout struct {
	// Its pointers stay the same for as long as the state and the revisions do, so they can be compared.
	policy.Revisions

	State    State
	Baseline Baseline
	// SpentPods names the pods of the target that had failed before this attempt. They are replaced, not judged.
	SpentPods sets.Set[string]
	// Proven is set once the target has been available on some node for ProofTime, with no restart.
	Proven    bool
	ProofTime time.Duration
	// ProbationStart is zero unless the state is Settled, and the gates still judge the nodes.
	ProbationStart time.Time
	// ProbationInterrupted is set while a new template interrupts the probation, which goes on if that is undone.
	ProbationInterrupted bool
	// RevertedAt is when a revision that had become stable was left for the present stable one; zero if none was.
	RevertedAt time.Time
}

// KnownStable returns the stable revision; nil unless a policy paces the DaemonSet and has one.
func (r *Rollout) KnownStable() *revision.Revision {
	if r.Baseline != StableBaseline {
		return nil
	}
	return r.Stable
}

// Installing reports whether the rollout is a staged first install.
func (r *Rollout) Installing() bool { return r.Baseline == EmptyBaseline }

// Frozen reports whether pods of the target are to be left exactly as they are.
func (r *Rollout) Frozen() bool { return r.State == Starting || r.State == Halted }

// GivenUp reports whether a pod is of a revision, or of an attempt at one, that will not become stable, or has content
// from which a rollback sends its node back.
func (r *Rollout) GivenUp(pod *cluster.Pod) bool {
	return slices.Contains(r.Abandoned, pod.Hash()) || r.SpentPods.Has(pod.Name) || (r.State == RollingBack && r.Target.Runs(pod)) || r.leavesSubstitute(pod)
}

// leavesSubstitute reports whether a rollback has yet to give stable's content to a Ready pod that has only its template.
// One that fails is replaced without a slot.
func (r *Rollout) leavesSubstitute(pod *cluster.Pod) bool {
	return r.State == RollingBack && pod.Ready && r.Stable.LeavesSubstitute(pod)
}

// IsTarget reports whether a pod is of the target, and of the present attempt at it.
func (r *Rollout) IsTarget(pod *cluster.Pod) bool {
	return r.Target.Runs(pod) && !r.SpentPods.Has(pod.Name)
}

// SoakedAt returns when a pod that stays Ready will have been available for the first wave's soak.
func (ds *DaemonSet) SoakedAt(pod *cluster.Pod) time.Time {
	return pod.SteadySince().Add(ds.MinReady + ds.Rules.Rollout.Waves[0].FirstSoak)
}

// LastedAt returns when it will have been so for a probation besides.
func (ds *DaemonSet) LastedAt(pod *cluster.Pod) time.Time {
	return ds.SoakedAt(pod).Add(ds.Rules.Rollout.Probation)
}

// SubstituteLastedAt is LastedAt for a pod that a rollback waits for. Brief unreadiness puts it off by the deadline at most.
func (ds *DaemonSet) SubstituteLastedAt(pod *cluster.Pod) time.Time {
	excess := pod.SteadySince().Sub(pod.Created) - ds.Rules.Rollout.Deadline
	return ds.LastedAt(pod).Add(-max(0, excess))
}
