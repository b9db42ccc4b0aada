package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// lastWave names the wave of the nodes that no other takes.
const lastWave = "rest"

// defaultWaves are those of a policy that names none.
var defaultWaves = []v1alpha1.Wave{{Name: "canary", Count: new(intstr.FromInt32(1))}}

// Wave is one entry of spec.rollout.waves, parsed.
type Wave struct {
	Name string
	// Key identifies the wave when waves are inserted before it, which changes the name of one that was given none.
	Key      string
	Selector labels.Selector
	// Count is nil when the wave takes every node that matches.
	Count          *intstr.IntOrString
	SpreadBy       string
	EachValueOf    string
	MaxUnavailable *intstr.IntOrString
	// Soak is the wave's own, and FirstSoak what it is if no wave has passed before.
	Soak, FirstSoak time.Duration
	Approval        v1alpha1.Approval
	// Optional waves are skipped when they are empty. Any other empty wave is likely a mistake, and waits.
	Optional bool
	// Default is set on the canary of a policy that names no waves.
	Default bool
}

// Waves are a rollout's waves, in order.
type Waves []Wave

// WaveID identifies a wave; with eachValueOf, the wave of one value.
type WaveID struct {
	Index int
	Value string
}

// Compare orders waves as the rollout takes them.
func (id WaveID) Compare(other WaveID) int {
	return cmp.Or(cmp.Compare(id.Index, other.Index), cmp.Compare(id.Value, other.Value))
}

func (r *Rules) compileWaves(specs []v1alpha1.Wave) Waves {
	isDefault := len(specs) == 0
	if isDefault {
		specs = defaultWaves
	}
	var waves Waves
	for i, spec := range specs {
		field := fmt.Sprintf("spec.rollout.waves[%d]", i)
		wave := Wave{
			Name:           cmp.Or(spec.Name, fmt.Sprintf("wave-%d", i+1)),
			Selector:       labels.Everything(),
			Count:          spec.Count,
			SpreadBy:       string(spec.SpreadBy),
			EachValueOf:    string(spec.EachValueOf),
			MaxUnavailable: spec.MaxUnavailable,
			Soak:           r.duration(field+".soak", spec.Soak),
			Approval:       cmp.Or(spec.Approval, v1alpha1.ApprovalAuto),
			Optional:       spec.EachValueOf != "",
			Default:        isDefault,
		}
		if wave.Key, wave.FirstSoak = waves.keyOf(spec), wave.Soak; spec.Soak == "" {
			wave.FirstSoak = defaultFirstSoak
		}
		if isDefault {
			// A wave of the same name that is added later is another.
			wave.Key = "#default"
		}
		if waves.index(wave.Name) >= 0 {
			r.Reject(field+".name", fmt.Errorf("an earlier wave is named %q too", wave.Name))
		}
		if spec.Selector != nil {
			var err error
			if wave.Selector, err = metav1.LabelSelectorAsSelector((*metav1.LabelSelector)(spec.Selector)); err != nil {
				r.Reject(field+".selector", err)
				wave.Selector = labels.Nothing()
			}
		}
		waves = append(waves, wave)
	}
	// A final wave with neither selector nor count is the last wave, spelt out.
	if n := len(waves) - 1; n >= 0 && waves[n].Selector.Empty() && waves[n].Count == nil && waves[n].EachValueOf == "" {
		waves[n].Optional = true
		return waves
	}
	name := lastWave
	for waves.index(name) >= 0 {
		name += "-" + lastWave
	}
	return append(waves, Wave{Name: name, Key: name, FirstSoak: defaultFirstSoak, Selector: labels.Everything(), Approval: v1alpha1.ApprovalAuto, Optional: true})
}

// keyOf returns the key of a wave that follows these.
func (ws Waves) keyOf(spec v1alpha1.Wave) string {
	if spec.Name != "" {
		return spec.Name
	}
	spec.Soak, spec.MaxUnavailable, spec.Approval = "", nil, cmp.Or(spec.Approval, v1alpha1.ApprovalAuto)
	// An API type always encodes.
	fields, _ := json.Marshal(spec)
	key := fmt.Sprintf("#%.4x", sha256.Sum256(fields))
	for slices.ContainsFunc(ws, func(w Wave) bool { return w.Key == key }) {
		key += "+"
	}
	return key
}

// Budget returns how many of the wave's members may be updated at once, given that for the rollout as a whole.
func (w *Wave) Budget(members, whole int) int {
	if w.MaxUnavailable == nil {
		return whole
	}
	return cluster.Scale(*w.MaxUnavailable, members)
}

// SoakOf returns how long the wave soaks; first is set if no wave has passed before it.
func (w *Wave) SoakOf(first bool) time.Duration {
	if first {
		return w.FirstSoak
	}
	return w.Soak
}

// SoakAt returns how long a wave of a rollout soaks, or will. Progress may be nil.
func (ws Waves) SoakAt(id WaveID, progress *v1alpha1.Progress) time.Duration {
	if at, started := ws.At(progress); started && at == id {
		return ws[id.Index].SoakOf(progress.Wave.First)
	}
	return ws[id.Index].SoakOf(id == WaveID{})
}

func (ws Waves) index(name string) int {
	return slices.IndexFunc(ws, func(w Wave) bool { return w.Name == name })
}

// Chosen maps the members of counted waves to their wave.
func Chosen(progress *v1alpha1.Progress) map[string]string {
	chosen := map[string]string{}
	if progress == nil {
		return chosen
	}
	for _, members := range progress.Members {
		for name := range Names(members.Nodes) {
			chosen[name] = members.Wave
		}
	}
	return chosen
}

// Of returns the first wave that takes a node. chosenFor is the counted wave that the node is a member of, if any.
func (ws Waves) Of(node *cluster.Node, chosenFor string) WaveID {
	for i := range ws {
		wave := &ws[i]
		if !wave.Matches(node) || (wave.Count != nil && !wave.Is(chosenFor)) {
			continue
		}
		if wave.EachValueOf == "" {
			return WaveID{Index: i}
		}
		if value, ok := node.Labels.Lookup(wave.EachValueOf); ok {
			return WaveID{Index: i, Value: value}
		}
	}
	return WaveID{Index: len(ws) - 1}
}

// Is reports whether the stored members of a wave are this one's. They name it by its key or, from before there were keys, by its name.
func (w *Wave) Is(stored string) bool { return stored == w.Key || stored == w.Name }

// Matches reports whether the wave's selector admits a node.
func (w *Wave) Matches(node *cluster.Node) bool { return w.Selector.Matches(node.Labels) }

// At returns the wave that a rollout is at; ok is false if it has not started, or the policy no longer has that wave.
func (ws Waves) At(progress *v1alpha1.Progress) (id WaveID, ok bool) {
	if progress == nil || progress.Wave == nil {
		return WaveID{}, false
	}
	id = WaveID{Index: ws.index(progress.Wave.Name), Value: progress.Wave.Value}
	return id, id.Index >= 0 && (id.Value == "" || ws[id.Index].EachValueOf != "")
}

// Title names a wave for people.
func (ws Waves) Title(id WaveID) string { return title(ws[id.Index].Name, id.Value) }

func title(name, value string) string {
	if value == "" {
		return name
	}
	return name + "/" + value
}
