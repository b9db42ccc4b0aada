package policy

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// MemoryOf returns what is remembered of a DaemonSet: by its policy, which may be nil, or else in its history. Of an earlier
// DaemonSet of the same name only the revisions count. A pause from before any controller saw the policy counts too.
func MemoryOf(policy *v1alpha1.DaemonSetPolicy, daemonSet types.UID, kept revision.Kept) v1alpha1.Memory {
	switch {
	case policy == nil:
		return recall(kept)
	case policy.Status.DaemonSetUID == daemonSet:
		return policy.Status.Memory
	case policy.Status.DaemonSetUID == "":
		memory := recall(kept)
		memory.Paused, memory.Guarded, memory.Removals = policy.Status.Paused, kept.Guarded || policy.Status.Guarded, v1alpha1.Removals{}
		return memory
	default:
		return recall(ToKeep(&policy.Status.Memory))
	}
}

// Revisions are the revisions that a rollout deals with.
type Revisions struct {
	// Target is the DaemonSet's template, and Stable the revision to go back to.
	Target, Stable *revision.Revision
	// Abandoned are the hashes of earlier targets that never became stable.
	Abandoned []string
}

// IsRollback reports whether replacing a pod by one with the given hash is a rollback, as opposed to a rollout.
func (r *Revisions) IsRollback(old *cluster.Pod, hash string) bool {
	return r.Stable.Is(hash) && (r.Target.Runs(old) || slices.Contains(r.Abandoned, old.Hash()))
}

// maxFailures is how many failed revisions a policy remembers.
const maxFailures = 10

// FailureOf returns the record of a revision's failure, or nil.
func FailureOf(memory *v1alpha1.Memory, hash string) *v1alpha1.Failure {
	for i := range memory.FailedRevisions {
		if memory.FailedRevisions[i].Revision == hash {
			return &memory.FailedRevisions[i]
		}
	}
	return nil
}

// Fail records a failure, forgetting the oldest if there are too many.
func Fail(memory *v1alpha1.Memory, failure v1alpha1.Failure) {
	failure.FirstInstall = Installing(memory, failure.Revision)
	memory.FailedRevisions = append(memory.FailedRevisions, failure)
	memory.FailedRevisions = memory.FailedRevisions[max(0, len(memory.FailedRevisions)-maxFailures):]
}

// maxFormer is how many earlier stable revisions a policy remembers.
const maxFormer = 10

// Previous returns the hash of the revision that was stable before the present one; empty if none is known.
func Previous(memory *v1alpha1.Memory) string {
	if len(memory.FormerRevisions) == 0 {
		return ""
	}
	return memory.FormerRevisions[0]
}

// MakeStable records that a revision, or none if hash is empty, takes the place of the stable one.
func MakeStable(memory *v1alpha1.Memory, hash string) {
	former := slices.DeleteFunc(slices.Clone(memory.FormerRevisions), func(h string) bool { return h == hash })
	if memory.StableRevision != "" && !memory.StableNeverAvailable {
		former = slices.Insert(former, 0, memory.StableRevision)
	}
	memory.StableRevision, memory.StableNeverAvailable, memory.FormerRevisions = hash, false, former[:min(len(former), maxFormer)]
	memory.Progress, memory.Reversion, memory.ProbationStart = nil, nil, nil
}

// Revert makes a former revision the stable one again. Those that have been stable since are forgotten as such, so that
// they can come back only through the waves.
func Revert(memory *v1alpha1.Memory, former string, now time.Time) {
	later := slices.Index(memory.FormerRevisions, former)
	for _, left := range append(slices.Clone(memory.FormerRevisions[:later]), memory.StableRevision) {
		if left != "" && !slices.Contains(memory.AbandonedRevisions, left) {
			memory.AbandonedRevisions = append(memory.AbandonedRevisions, left)
		}
	}
	memory.Reversion = &v1alpha1.Reversion{From: memory.StableRevision, Time: metav1.NewMicroTime(now)}
	memory.StableRevision, memory.StableNeverAvailable, memory.FormerRevisions = former, false, slices.Clone(memory.FormerRevisions[later+1:])
	memory.ProbationStart, memory.StableTrial = nil, ""
}
