package revision

import (
	"maps"
	"slices"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
)

// Config is what a revision's pods get in the place of the ConfigMaps that its template names.
type Config struct {
	// Copies is empty if they use the ConfigMaps themselves. Label is their cluster.ConfigLabel.
	Copies configmap.Set
	Label  string
	// Incomplete is set if a ConfigMap that they need is gone, and no copy takes its place.
	Incomplete bool

	// anySet has a pod count as the revision's whatever set it is pinned to.
	anySet bool
	// The nodes of substitute get substituteCopies in the place of Copies.
	substitute       configmap.Substitute
	substituteCopies configmap.Set
}

func (c Config) equal(o Config) bool {
	return c.Label == o.Label && c.Incomplete == o.Incomplete && c.anySet == o.anySet && maps.Equal(c.Copies, o.Copies) &&
		c.substitute.Equal(o.substitute) && maps.Equal(c.substituteCopies, o.substituteCopies)
}

// On returns the revision, which may be nil, with the copies that its new pods get on a node.
func (r *Revision) On(node string) *Revision {
	if r == nil || !r.Config.substitute.IsFor(node) {
		return r
	}
	variant, copies := *r, r.Config.substituteCopies
	variant.Config.Copies, variant.Config.Label = copies, cluster.RestoredLabel(r.Config.substitute.Set, copies.ID())
	return &variant
}

// HasSubstitute reports whether the revision, which may be nil, has a substitute for any node.
func (r *Revision) HasSubstitute() bool { return r != nil && len(r.Config.substitute.Nodes) > 0 }

// TriesSubstitute reports whether a pod of the revision, which may be nil, has the substitute that its node is to have.
func (r *Revision) TriesSubstitute(pod *cluster.Pod) bool {
	return r.RunsWithSubstitute(pod) && r.Config.substitute.IsFor(pod.Node)
}

// RunsWithSubstitute reports whether a pod is of the revision, which may be nil, and has copies of its substitute.
func (r *Revision) RunsWithSubstitute(pod *cluster.Pod) bool {
	return r != nil && r.Config.substitute.Set != "" && r.Runs(pod) && pod.ConfigSet() == r.Config.substitute.Set
}

// LeavesSubstitute reports whether a pod of the revision, which may be nil, has a substitute that its node is to give up.
func (r *Revision) LeavesSubstitute(pod *cluster.Pod) bool {
	return r.RunsWithSubstitute(pod) && r.Config.substitute.IsTakenFrom(pod.Node)
}

// TemplateHash returns the hash of the revision's template, as the stock controller knows it.
func (r *Revision) TemplateHash() string { return cluster.TemplateHash(r.Hash) }

// PinnedSet returns the ID of the copies that are part of the revision, which may be nil; empty if there are none.
func (r *Revision) PinnedSet() string {
	if r == nil {
		return ""
	}
	_, set := cluster.SplitHash(r.Hash)
	return set
}

// Lookup returns what a record's map has for the revision's template, under any of its hashes.
func Lookup[T any](byTemplate map[string]T, r *Revision) T {
	for _, alias := range r.aliases {
		if _, ok := byTemplate[r.TemplateHash()]; ok {
			break
		}
		if value, ok := byTemplate[cluster.TemplateHash(alias)]; ok {
			return value
		}
	}
	return byTemplate[r.TemplateHash()]
}

// Template returns the DaemonSet's template as the stock controller sees it: its pods use no copies, and any pod that was made
// from it counts as its own.
func (h *History) Template() *Revision { return h.template }

// configureCurrent gives the current revision what the record has for its template.
func (h *History) configureCurrent() {
	record, plain := h.Kept.Config, *h.Current
	h.template = h.Current
	h.template.Config.anySet = true
	if record.IsZero() {
		return
	}
	if h.Current = h.pin(plain, Lookup(record.Pinned, &plain)); h.Current == nil {
		plain.Config = Config{Incomplete: len(Lookup(record.Worked, &plain).Gone) > 0, anySet: !record.Paced}
		h.Current = &plain
	}
}

// findConfigured returns a revision that is not the current one, with the copies that its pods are to get; nil if it is no longer stored.
func (h *History) findConfigured(hash string) *Revision {
	template, set := cluster.SplitHash(hash)
	plain := h.template
	if !plain.Is(template) {
		if plain = h.decode(template); plain == nil {
			return nil
		}
	}
	if set != "" {
		return h.pin(*plain, set)
	}
	return h.restore(*plain)
}

// pin returns nil if the record has no such set.
func (h *History) pin(r Revision, set string) *Revision {
	copies, ok := h.Kept.Config.Sets[set]
	if !ok {
		return nil
	}
	r.Hash, r.Config, r.aliases = cluster.JoinHash(r.Hash, set), Config{Copies: copies, Label: set}, slices.Clone(r.aliases)
	for i, alias := range r.aliases {
		r.aliases[i] = cluster.JoinHash(alias, set)
	}
	return &r
}

func (h *History) restore(r Revision) *Revision {
	worked := Lookup(h.Kept.Config.Worked, &r)
	copies := h.Kept.Config.Sets[worked.Set].Only(worked.Changed)
	r.Config = Config{Copies: copies, Incomplete: slices.ContainsFunc(worked.Gone, func(name string) bool { return copies[name] == "" })}
	if len(copies) > 0 {
		r.Config.Label = cluster.RestoredLabel(worked.Set, copies.ID())
		r.Config.substitute, r.Config.substituteCopies = worked.Substitute, h.Kept.Config.Sets[worked.Substitute.Set].Only(worked.Changed)
	}
	return &r
}

// AsPinned returns a new pod of the stock controller's as it would be if it were pinned like the current revision.
func (h *History) AsPinned(pod *cluster.Pod) *cluster.Pod {
	if h.Current.PinnedSet() == "" || !h.template.Is(pod.Hash()) {
		return pod
	}
	pinned := *pod
	pinned.Labels = h.Current.PodLabels()
	return &pinned
}
