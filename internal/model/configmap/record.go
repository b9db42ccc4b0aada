package configmap

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Set maps the names of ConfigMaps to those of their copies.
type Set map[string]string

// ID names a set by its members; empty if it has none.
func (s Set) ID() string {
	if len(s) == 0 {
		return ""
	}
	// A map is printed in the order of its keys.
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, s)))
}

// Only returns the part of the set that is about the named ConfigMaps.
func (s Set) Only(names []string) Set {
	part := maps.Clone(s)
	maps.DeleteFunc(part, func(name, _ string) bool { return !slices.Contains(names, name) })
	return part
}

// Record says which copies a DaemonSet's pods get. It is a stored format, and part of the record that is kept of the revisions.
// The policy's status would not do: whoever may steer a rollout can write that, and must not choose what a pod mounts.
type Record struct {
	// Sets are those that a pod or a kept revision needs, by ID.
	Sets map[string]Set `json:"sets,omitempty"`
	// Worked has, by the hash of a template, what its pods have worked with.
	Worked map[string]Worked `json:"worked,omitempty"`
	// Pinned has, by the hash of a template, the ID of the set that all its new pods get under config: Rollout.
	Pinned map[string]string `json:"pinned,omitempty"`
	// Paced is set while pods of one template count as different revisions if they are pinned to different sets. With no policy
	// they do not, as for the stock controller.
	Paced bool `json:"paced,omitempty"`
}

// Worked is what the pods of one template have worked with.
type Worked struct {
	// Set is the ID of the copies.
	Set string `json:"set,omitempty"`
	// Changed names the ConfigMaps that no longer hold what their copy does.
	Changed []string `json:"changed,omitempty"`
	// Gone names those that the pods need and that do not exist, whether or not there is a copy.
	Gone []string `json:"gone,omitempty"`
	// Lasted is set once a pod that was made with the content of Set has worked for the first wave's soak and a probation.
	Lasted bool `json:"lasted,omitempty"`
	// Substitute is set once pods have failed with Set before any had lasted with it.
	Substitute Substitute `json:"substitute,omitzero"`
	// Fallback is the ID of the copies that pods have started with, while Set has content that no new pod has worked with for long.
	Fallback string `json:"fallback,omitempty"`
	// Rejected is the ID of such copies once new pods have failed with them, and Set is the fallback again.
	Rejected string `json:"rejected,omitempty"`
	// FailedOn names nodes on which a new pod failed with that content. With Rejected, they have yet to show that the fallback
	// does better. With Fallback, they failed with both, and so say nothing about either.
	FailedOn []string `json:"failedOn,omitempty"`
	// Since is when the ConfigMaps were first seen to differ from what pods have started with.
	Since metav1.Time `json:"since,omitzero"`
	// Unchanged is set while AwaitsNewPods holds.
	Unchanged Unchanged `json:"unchanged,omitzero"`
}

// AwaitsNewPods reports whether the ConfigMaps hold the content of Set, and new pods have yet to show that it lasts.
func (w *Worked) AwaitsNewPods() bool {
	return w.Set != "" && len(w.Changed) == 0 && (w.Fallback != "" || !w.Lasted)
}

// Substitute is later content that some nodes try in the place of what their pods fail with.
type Substitute struct {
	// Set is the ID of the copies.
	Set string `json:"set"`
	// Nodes names those whose new pods get them, and FailedOn those that have failed with them too.
	Nodes    []string `json:"nodes,omitempty"`
	FailedOn []string `json:"failedOn,omitempty"`
	// SentBack names nodes that worked with them and try Worked.Set again, since their first failure may have had another cause.
	// One that fails again is also in Nodes, or in FailedOn if it then fails with these copies too. None is sent back twice.
	SentBack []string `json:"sentBack,omitempty"`
}

// IsFor reports whether a node's new pods get the substitute.
func (s Substitute) IsFor(node string) bool { return slices.Contains(s.Nodes, node) }

// IsTakenFrom reports whether a node is to give up the substitute, although its pod works.
func (s Substitute) IsTakenFrom(node string) bool {
	return slices.Contains(s.SentBack, node) && !s.IsFor(node)
}

// Equal reports whether the two say the same.
func (s Substitute) Equal(other Substitute) bool {
	return s.Set == other.Set && slices.Equal(s.Nodes, other.Nodes) && slices.Equal(s.FailedOn, other.FailedOn) && slices.Equal(s.SentBack, other.SentBack)
}

// Unchanged says since when ConfigMaps have held their present content, so that every pod made since has started with that.
type Unchanged struct {
	Since metav1.Time `json:"since"`
	// Versions has their resourceVersions, by name. A controller that starts and finds another cannot know what that one held in between.
	Versions map[string]string `json:"versions,omitempty"`
}

// IsZero reports whether the record says nothing.
func (r Record) IsZero() bool { return len(r.Sets)+len(r.Worked)+len(r.Pinned) == 0 }

// Equal reports whether two records say the same.
func (r Record) Equal(other Record) bool {
	return (r.IsZero() && other.IsZero()) || equality.Semantic.DeepEqual(r, other)
}

// Names reports whether a copy is in any of the record's sets.
func (r Record) Names(copyName string) bool {
	for _, set := range r.Sets {
		for _, name := range set {
			if name == copyName {
				return true
			}
		}
	}
	return false
}
