package sim

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/config"
)

// ConfigMaps are those of the DaemonSet's namespace. Only a planner with the option KeepsConfig asks for them.
type ConfigMaps struct {
	// Objects has the copies too. After a change to it, or to the two fields below, call ConfigMapsChanged.
	Objects map[string]*corev1.ConfigMap
	// Unreadable and Refused are those of config.Inputs.
	Unreadable, Refused string

	// used has the copies that each pod was given.
	used map[types.UID]configmap.Set
	// told is what the planner was last given, and by whom.
	told   config.Inputs
	toldTo *plan.Planner
}

// ConfigMapsChanged has the planner run again.
func (c *Cluster) ConfigMapsChanged() { c.due = true }

// give notes which copies a new pod uses.
func (m *ConfigMaps) give(pod types.UID, copies configmap.Set) {
	if len(copies) == 0 {
		return
	}
	if m.used == nil {
		m.used = map[types.UID]configmap.Set{}
	}
	m.used[pod] = copies
}

func (c *Cluster) usesCopy(name string) bool {
	for pod, copies := range c.ConfigMaps.used {
		if c.Pods[pod] != nil && slices.Contains(slices.Collect(maps.Values(copies)), name) {
			return true
		}
	}
	return false
}

// syncConfigMaps does what a decision needs done about ConfigMaps, as the controller would.
func (c *Cluster) syncConfigMaps(result config.Result) {
	m, needs := &c.ConfigMaps, result.Needs
	if len(needs.Read)+len(m.Objects) == 0 || result.Undecided {
		return
	}
	for _, content := range needs.Copy {
		if object := configmap.NewCopyObject(c.DaemonSet.Name, content.Source, m.Objects[content.Source]); m.Refused == "" {
			m.Objects[object.Name] = object
		}
	}
	for _, name := range needs.Spare {
		if !c.usesCopy(name) {
			delete(m.Objects, name)
		}
	}
	inputs := config.Inputs{Generation: c.DaemonSet.Generation, Sources: map[string]configmap.Source{}, Unreadable: m.Unreadable, Refused: m.Refused}
	for _, name := range slices.Concat(needs.Read, slices.Collect(maps.Keys(m.told.Sources))) {
		inputs.Sources[name] = configmap.NewSource(name, m.Objects[name])
	}
	for _, name := range slices.Sorted(maps.Keys(m.Objects)) {
		if configmap.CopiedFor(m.Objects[name]) == c.DaemonSet.Name {
			inputs.Copies = append(inputs.Copies, configmap.NewCopy(m.Objects[name]))
		}
	}
	if m.toldTo != c.Planner || !reflect.DeepEqual(inputs, m.told) {
		m.told, m.toldTo, c.due = inputs, c.Planner, true
		c.Planner.SetConfigMaps(inputs, c.Now)
	}
}
