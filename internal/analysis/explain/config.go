package explain

import (
	"cmp"
	"maps"
	"slices"

	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
)

// configDifferences names the copies that two revisions are pinned to, where those differ. It knows nothing of their content.
func configDifferences(from, to *revision.Revision) (differences []Difference) {
	mounted := func(r *revision.Revision, name string) string {
		if r.PinnedSet() == "" {
			return name
		}
		return cmp.Or(r.Config.Copies[name], name)
	}
	before := configmap.UsesOf(&from.Template.Typed.Spec)
	for _, name := range slices.Sorted(maps.Keys(configmap.UsesOf(&to.Template.Typed.Spec))) {
		if _, used := before[name]; used && mounted(from, name) != mounted(to, name) {
			differences = append(differences, Difference{Path: "configMaps[" + name + "]", From: mounted(from, name), To: mounted(to, name)})
		}
	}
	return differences
}
