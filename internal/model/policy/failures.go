package policy

import "rollcall.dev/rollcall/api/v1alpha1"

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
