package revision

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
)

// What was learnt about a DaemonSet's revisions must outlive both it and its policy, so it is kept in ControllerRevisions that
// have no owner: a record, and copies of the stable revision, the previous one and a template that is held back. They have
// neither the template's labels nor the usual hash label, so they stay out of `kubectl rollout history`.
const (
	// KeptLabel marks them. Its value is KeptKey of the DaemonSet's name, and keptForAnnotation has that name.
	KeptLabel         = "rollcall.dev/kept"
	keptForAnnotation = "rollcall.dev/daemonset"
	// copyLabel holds the hash on a copy.
	copyLabel = "rollcall.dev/revision"
)

// KeptKey returns the value of KeptLabel for a DaemonSet, whose name may be too long for a label.
func KeptKey(daemonSet string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(daemonSet))) }

// KeptSelector selects what is kept for a DaemonSet, in its namespace.
func KeptSelector(daemonSet string) string { return KeptLabel + "=" + KeptKey(daemonSet) }

// Kept is the record. It is a stored format.
type Kept struct {
	Stable string             `json:"stableRevision,omitempty"`
	Former []string           `json:"formerRevisions,omitempty"`
	Failed []v1alpha1.Failure `json:"failedRevisions,omitempty"`
	// RemovalsHeldUnder is the hash of the template under which removals are held, if any are.
	RemovalsHeldUnder string `json:"removalsHeldUnder,omitempty"`
	// BesideStock is set by a controller in companion mode, which holds back only a DaemonSet that is OnDelete or Guarded.
	BesideStock bool `json:"besideStock,omitempty"`
	// Guarded is set while the guard keeps the stock controller from deleting the DaemonSet's pods.
	Guarded bool `json:"guarded,omitempty"`
	// Config says which copies of ConfigMaps the revisions' pods get.
	Config configmap.Record `json:"config,omitzero"`
	// MissingSince is when the DaemonSet was found deleted; nil while it exists.
	MissingSince *metav1.Time `json:"missingSince,omitempty"`
}

// recordData is the shape of a record's data.
type recordData struct {
	Kept Kept `json:"kept"`
}

// Empty reports whether the record names no revision.
func (k Kept) Empty() bool {
	return k.Stable == "" && k.RemovalsHeldUnder == "" && len(k.Former)+len(k.Failed) == 0 && k.Config.IsZero()
}

func (k Kept) equal(other Kept) bool {
	return k.Stable == other.Stable && k.RemovalsHeldUnder == other.RemovalsHeldUnder && slices.Equal(k.Former, other.Former) &&
		k.BesideStock == other.BesideStock && k.Guarded == other.Guarded && k.Config.Equal(other.Config) &&
		k.MissingSince.Equal(other.MissingSince) && equality.Semantic.DeepEqual(k.Failed, other.Failed)
}

// KeptOf returns the latest record that is kept for the DaemonSet of a name, which need not exist; zero if there is none.
func KeptOf(name types.NamespacedName, stored []*Stored) Kept {
	return remainsOf(name, stored, "").Kept
}

// remainsOf returns a history that has only what is kept.
func remainsOf(name types.NamespacedName, stored []*Stored, policy types.UID) *History {
	h := &History{ds: &cluster.DaemonSet{Namespace: name.Namespace, Name: name.Name}}
	for _, s := range slices.SortedFunc(slices.Values(stored), byNumber) {
		h.takeKept(s, policy)
	}
	return h
}

// takeKept files a stored revision that is kept for the DaemonSet, and reports whether it is kept for any. A copy that a
// policy owns is one that an earlier release made. Keep replaces it.
func (h *History) takeKept(s *Stored, policy types.UID) bool {
	switch {
	case s.ArchiveFor != "":
	case s.Owner != "" && s.Owner == policy:
		h.copies = append(h.copies, s)
	case s.KeptFor == "":
		return false
	case s.KeptFor != h.ds.Name || s.Namespace != h.ds.Namespace:
	case s.Labels[copyLabel] != "":
		h.copies = append(h.copies, s)
	default:
		var data recordData
		if h.records = append(h.records, s); json.Unmarshal([]byte(s.data), &data) == nil {
			h.Kept = data.Kept
		}
	}
	return true
}

// Keep returns the writes that leave a record with the given content, and copies of its stable and previous revisions.
// A template that is held back is copied too, since a DaemonSet that is made again may give it another hash.
// Nothing is deleted until what takes its place is stored.
func (h *History) Keep(kept Kept) (changes []Change) {
	wanted := append([]string{kept.Stable}, kept.Former[:min(len(kept.Former), 1)]...)
	if i := slices.IndexFunc(kept.Failed, func(f v1alpha1.Failure) bool { return h.Current.Is(f.Revision) }); i >= 0 {
		wanted = append(wanted, kept.Failed[i].Revision)
	} else if h.Current.Is(kept.RemovalsHeldUnder) {
		wanted = append(wanted, kept.RemovalsHeldUnder)
	}
	for i, hash := range wanted {
		wanted[i] = cluster.TemplateHash(hash)
	}
	isWanted := func(s *Stored) bool { return s.KeptFor != "" && slices.Contains(wanted, s.Hash()) }
	for i, hash := range wanted {
		if hash == "" || slices.Contains(wanted[:i], hash) || slices.ContainsFunc(h.copies, func(s *Stored) bool { return isWanted(s) && s.Hash() == hash }) {
			continue
		}
		if r := h.Find(hash); r != nil {
			object := h.keptObject("copy-"+strings.ToLower(hash), Data(r.Template), 1)
			object.Labels[copyLabel] = hash
			changes = append(changes, Change{Op: Copy, Object: object})
		}
	}
	spareRecords := h.records
	if !kept.Empty() {
		spareRecords = h.records[:max(0, len(h.records)-1)]
		if !kept.equal(h.Kept) {
			changes = append(changes, h.nextRecord(kept))
		}
	}
	if len(changes) > 0 {
		return changes
	}
	for _, s := range slices.Concat(spareRecords, h.copies) {
		if !isWanted(s) {
			changes = append(changes, Change{Op: Delete, Stored: s})
		}
	}
	return changes
}

// nextRecord returns the write of a record that outranks all that are stored.
func (h *History) nextRecord(kept Kept) Change {
	number := int64(1)
	if len(h.records) > 0 {
		number = h.records[len(h.records)-1].Number + 1
	}
	return Change{Op: Copy, Object: h.keptObject(fmt.Sprint("kept-", number), encode(recordData{kept}), number)}
}

func (h *History) keptObject(suffix string, data []byte, number int64) *appsv1.ControllerRevision {
	key := KeptKey(h.ds.Name)
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: h.ds.Namespace,
			// The key keeps apart two long names that are shortened alike.
			Name:        objectName(h.ds.Name, suffix+"-"+key[:5]),
			Labels:      map[string]string{KeptLabel: key},
			Annotations: map[string]string{keptForAnnotation: h.ds.Name},
		},
		Data:     runtime.RawExtension{Raw: data},
		Revision: number,
	}
}
