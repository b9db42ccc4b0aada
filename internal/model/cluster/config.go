package cluster

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

// ConfigLabel is on a pod that uses copies of ConfigMaps. Under config: Rollout its value is the ID of their set, which is part
// of the pod's revision. Otherwise it is a RestoredLabel.
const ConfigLabel = "rollcall.dev/config-set"

const (
	restoredPrefix = "restored-"
	// setSeparator is in no label's value and in no object's name, and so in no template's hash.
	setSeparator = "+"
)

// RestoredLabel returns the value of ConfigLabel for a pod that uses some part of a set.
func RestoredLabel(set, part string) string { return restoredPrefix + set + "-" + part }

// JoinHash returns the hash of the revision that is a template pinned to a set of copies, or to none.
func JoinHash(template, set string) string {
	if set == "" {
		return template
	}
	return template + setSeparator + set
}

// SplitHash undoes JoinHash.
func SplitHash(hash string) (template, set string) {
	template, set, _ = strings.Cut(hash, setSeparator)
	return template, set
}

// TemplateHash returns the part of a revision's hash that names its template, as the stock controller knows it.
func TemplateHash(hash string) string {
	template, _ := SplitHash(hash)
	return template
}

// TemplateHash returns the hash of the template that the pod was made from.
func (p *Pod) TemplateHash() string { return p.Labels[appsv1.ControllerRevisionHashLabelKey] }

// Restored reports whether the pod was given copies because the ConfigMaps had changed.
func (p *Pod) Restored() bool { return strings.HasPrefix(p.Labels[ConfigLabel], restoredPrefix) }

// PinnedSet returns the ID of the copies that are part of the pod's revision; empty if there are none.
func (p *Pod) PinnedSet() string {
	if p.Restored() {
		return ""
	}
	return p.Labels[ConfigLabel]
}

// ConfigSet returns the ID of the set from which the pod has copies; empty if it has none.
func (p *Pod) ConfigSet() string {
	set, _, _ := strings.Cut(strings.TrimPrefix(p.Labels[ConfigLabel], restoredPrefix), "-")
	return set
}
