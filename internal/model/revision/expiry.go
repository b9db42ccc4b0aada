package revision

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// KeptLifetime is how long what is kept outlives its DaemonSet.
const KeptLifetime = time.Hour

// Expiry is the next step in forgetting a DaemonSet that does not exist. At most one field is set.
type Expiry struct {
	Changes []Change
	// ClearPolicy is set when the left-over policy is to forget its revisions.
	ClearPolicy bool
	// At is when the time is up.
	At time.Time
}

// Expire returns the next step for the deleted DaemonSet of a name. Policy is the UID of its left-over policy, if there is
// one, and remembered is what that knows. The time counts from a record that says when the DaemonSet was found missing,
// and which therefore goes last.
func Expire(name types.NamespacedName, stored []*Stored, policy types.UID, remembered Kept, now time.Time) Expiry {
	h := remainsOf(name, stored, policy)
	switch kept := h.Kept; {
	case remembered.Empty() && len(h.records)+len(h.copies) == 0:
		return Expiry{}
	case kept.MissingSince == nil:
		if !remembered.Empty() {
			kept = remembered
			kept.BesideStock, kept.Config = h.Kept.BesideStock, h.Kept.Config
		}
		kept.MissingSince = new(metav1.NewTime(now))
		return Expiry{Changes: []Change{h.nextRecord(kept)}}
	case now.Before(kept.MissingSince.Add(KeptLifetime)):
		return Expiry{At: kept.MissingSince.Add(KeptLifetime)}
	case !remembered.Empty():
		return Expiry{ClearPolicy: true}
	}
	var expiry Expiry
	for _, s := range slices.Concat(h.copies, h.records) {
		expiry.Changes = append(expiry.Changes, Change{Op: Delete, Stored: s})
	}
	return expiry
}
