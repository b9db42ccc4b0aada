package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// MemoryOf returns what a policy, which may be nil, remembers of a DaemonSet. What it remembers of an earlier DaemonSet
// of the same name does not count, but a pause from before any controller saw the policy does.
func MemoryOf(policy *v1alpha1.DaemonSetPolicy, daemonSet types.UID) v1alpha1.Memory {
	switch {
	case policy == nil:
	case policy.Status.DaemonSetUID == daemonSet:
		return policy.Status.Memory
	case policy.Status.DaemonSetUID == "":
		return v1alpha1.Memory{Paused: policy.Status.Paused}
	}
	return v1alpha1.Memory{}
}

// Names unpacks a stored set. A damaged one reads as empty: every set grants or excuses something, so that is the
// cautious reading.
func Names(stored v1alpha1.NameSet) sets.Set[string] {
	names, _ := stored.List()
	return sets.New(names...)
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
	memory.FailedRevisions = append(memory.FailedRevisions, failure)
	memory.FailedRevisions = memory.FailedRevisions[max(0, len(memory.FailedRevisions)-maxFailures):]
}
