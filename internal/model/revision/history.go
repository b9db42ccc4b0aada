package revision

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// Op is a kind of write to a DaemonSet's history.
type Op string

// The values of Op.
const (
	// Create stores Object, the revision of a new template.
	Create Op = "Create"
	// Promote gives Stored the highest Number, and its hash label if that is missing.
	Promote Op = "Promote"
	// Adopt and Release change the owner of Stored.
	Adopt   Op = "Adopt"
	Release Op = "Release"
	// Copy stores Object, which is a copy of a stable revision, the record that goes with the copies, or an archive. See Keep.
	Copy Op = "Copy"
	// Delete removes Stored.
	Delete Op = "Delete"
)

// Change is one write to a DaemonSet's history.
type Change struct {
	Op     Op
	Object *appsv1.ControllerRevision
	Stored *Stored
	Number int64
}

// History is the revisions of one DaemonSet.
type History struct {
	// Current is the revision of the DaemonSet's template. Until it is stored, it has the hash that it will get.
	Current *Revision
	// Stored is its ControllerRevision; nil while that is among Required.
	Stored *Stored
	// Required are the writes that must succeed before any pod is created or deleted. Writes that depend on them
	// appear in the next History.
	Required []Change
	// Duplicates hold the same bytes as the current revision, under other names.
	Duplicates []*Stored

	// Kept is the latest record of what was learnt about the revisions; zero if there is none.
	Kept Kept

	ds *cluster.DaemonSet
	// template is Current without its copies of ConfigMaps.
	template *Revision
	// records hold Kept, lowest number first.
	records []*Stored
	// past are the DaemonSet's other revisions, lowest number first.
	past   []*Stored
	copies []*Stored

	// found has the answers of Find, which a rollout asks for each node. The mutex guards it.
	found map[string]*Revision
	mutex sync.Mutex
}

// NewHistory classifies the revisions that a DaemonSet owns or could adopt, and those that are kept for it; others among
// stored are ignored. Policy is the UID of its policy, if it has one.
func NewHistory(ds *cluster.DaemonSet, stored []*Stored, policy types.UID) *History {
	h := &History{ds: ds}
	for _, s := range slices.SortedFunc(slices.Values(stored), byNumber) {
		if h.takeKept(s, policy) {
			continue
		}
		switch ds.Claim(&s.Meta) {
		case cluster.Adoptable:
			h.Required = append(h.Required, Change{Op: Adopt, Stored: s})
			h.past = append(h.past, s)
		case cluster.Owned:
			h.past = append(h.past, s)
		case cluster.Releasable:
			h.Required = append(h.Required, Change{Op: Release, Stored: s})
		case cluster.Foreign:
		}
	}

	data, currentForm := Data(ds.Template), canonical(ds.Template.Raw)
	h.Current = &Revision{Template: ds.Template, Generation: ds.TemplateGeneration, countedSince: ds.Created}
	known := h.all()
	current := h.takeCurrent(string(data), currentForm)
	next := int64(1)
	if len(h.past) > 0 {
		next = h.past[len(h.past)-1].Number + 1
	}
	var change *Change
	if current == nil {
		h.Current.Hash = newHash(ds.Template, ds.Status.CollisionCount)
		change = &Change{Op: Create, Object: h.newObject(data, next)}
	} else {
		h.Current.Hash, h.Stored = current.Hash(), current
		if current.Number < next || current.Labels[appsv1.ControllerRevisionHashLabelKey] == "" {
			change = &Change{Op: Promote, Stored: current, Number: max(current.Number, next)}
		}
	}
	h.Current.aliases = aliases(known, currentForm, h.Current.Hash)
	if change != nil && len(h.Required) == 0 {
		h.Required = append(h.Required, *change)
	}
	h.configureCurrent()
	return h
}

func byNumber(a, b *Stored) int {
	return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Name, b.Name))
}

func (h *History) all() []*Stored { return slices.Concat(h.copies, h.past) }

// takeCurrent moves the current revision and its duplicates out of past. Equal bytes win over an equal canonical
// form, because the stock controller compares bytes.
func (h *History) takeCurrent(data, currentForm string) *Stored {
	var current *Stored
	for _, s := range h.past {
		if s.data == data || (s.canonical == currentForm && (current == nil || current.data != data)) {
			current = s
		}
	}
	h.past = slices.DeleteFunc(h.past, func(s *Stored) bool {
		if s != current && s.data == data {
			h.Duplicates = append(h.Duplicates, s)
			return true
		}
		return s == current
	})
	return current
}

func aliases(stored []*Stored, form, hash string) []string {
	var hashes []string
	for _, s := range stored {
		if s.canonical == form && s.Hash() != hash {
			hashes = append(hashes, s.Hash())
		}
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

func (h *History) newObject(data []byte, number int64) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       h.ds.Namespace,
			Name:            objectName(h.ds.Name, h.Current.Hash),
			Labels:          labels.Merge(h.ds.Template.Typed.Labels, labels.Set{appsv1.ControllerRevisionHashLabelKey: h.Current.Hash}),
			Annotations:     h.ds.Annotations,
			OwnerReferences: []metav1.OwnerReference{h.ds.OwnerReference()},
		},
		Data:     runtime.RawExtension{Raw: data},
		Revision: number,
	}
}

// objectName joins the two with a dash, shortening the prefix if the name would be too long.
func objectName(prefix, suffix string) string {
	room := validation.DNS1123SubdomainMaxLength - len(suffix) - 1
	return strings.TrimRight(prefix[:min(len(prefix), room)], ".") + "-" + suffix
}

// Find returns the revision with the given hash, or nil if it is no longer stored.
func (h *History) Find(hash string) *Revision {
	if h.Current.Is(hash) {
		return h.Current
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.found[hash] == nil {
		if h.found == nil {
			h.found = map[string]*Revision{}
		}
		h.found[hash] = h.findConfigured(hash)
	}
	return h.found[hash]
}

func (h *History) decode(hash string) *Revision {
	all := h.all()
	for _, s := range all {
		if s.Hash() != hash {
			continue
		}
		if template, err := s.Template(); err == nil {
			if !h.ds.Selector.Matches(labels.Set(template.Typed.Labels)) {
				// The DaemonSet was made again with another selector. Its pods must match that.
				template.Typed.Labels = h.ds.Template.Typed.Labels
			}
			return &Revision{Hash: hash, Template: template, aliases: aliases(all, s.canonical, hash)}
		}
	}
	return nil
}

// Has reports whether the revision with the given hash is still stored.
func (h *History) Has(hash string) bool {
	hash, set := cluster.SplitHash(hash)
	if _, ok := h.Kept.Config.Sets[set]; set != "" && !ok {
		return false
	}
	is := func(s *Stored) bool { return s.Hash() == hash && s.canonical != "" }
	return h.template.Is(hash) || slices.ContainsFunc(h.copies, is) || slices.ContainsFunc(h.past, is)
}

// MostRun returns the older revision to return to: the first of the given hashes that is still stored, or nil. The hashes
// are those of available pods, the most common first.
func (h *History) MostRun(hashes []string) *Stored {
	all := slices.Concat(h.past, h.copies)
	for _, hash := range hashes {
		if i := slices.IndexFunc(all, func(s *Stored) bool { return s.Hash() == cluster.TemplateHash(hash) && s.canonical != "" }); i >= 0 {
			return all[i]
		}
	}
	return nil
}

// FirstOther returns the first of the given hashes that is of a stored revision other than the current one; empty if none is.
func (h *History) FirstOther(hashes []string) string {
	if i := slices.IndexFunc(hashes, func(hash string) bool { return h.Has(hash) && !h.Current.Is(hash) }); i >= 0 {
		return hashes[i]
	}
	return ""
}

// Earlier returns the DaemonSet's revisions that have another template than its present one, the latest first.
func (h *History) Earlier() []*Stored {
	earlier := slices.DeleteFunc(slices.Clone(h.past), func(s *Stored) bool { return h.template.Is(s.Hash()) })
	slices.Reverse(earlier)
	return earlier
}

// Undo writes the command that makes an earlier revision the template again. It is empty if kubectl cannot, because the
// DaemonSet's own history no longer has that revision.
func (h *History) Undo(hash string) string {
	for _, s := range h.Earlier() {
		if s.Hash() == cluster.TemplateHash(hash) {
			return h.ds.Commands().Undo(s.Number)
		}
	}
	return ""
}

// Prune returns the deletions that bring the history within its limit, oldest first, skipping those in use.
func (h *History) Prune(inUse func(hash string) bool) []Change {
	var changes []Change
	for _, s := range h.past {
		if len(changes) >= len(h.past)-h.ds.HistoryLimit {
			break
		}
		if !inUse(s.Hash()) {
			changes = append(changes, Change{Op: Delete, Stored: s})
		}
	}
	return changes
}
