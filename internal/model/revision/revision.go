// Package revision names, stores, compares and prunes the versions of a DaemonSet's template, and makes pods of them.
package revision

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/dump"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// patchDirective makes a revision's data replace the whole template when `kubectl rollout undo` sends it as a patch.
const patchDirective = "$patch"

// Revision is a version of the template, as pods are made from it and compared with it.
type Revision struct {
	Hash     string
	Template *cluster.Template
	// Generation is the DaemonSet's template generation if this is its current revision, and otherwise empty.
	Generation string
	Config     Config

	// countedSince is when the DaemonSet was created, and so began to count its generations.
	countedSince time.Time
	// aliases are the hashes of other stored revisions whose templates have the same canonical form.
	aliases []string
}

// Is reports whether hash names this revision or one of its aliases. No hash names a nil revision.
func (r *Revision) Is(hash string) bool {
	return r != nil && (hash == r.Hash || slices.Contains(r.aliases, hash))
}

// Runs reports whether a pod is of this revision. The generation counts as well as the hash, because a server
// upgrade can add defaults to a template that nobody changed. That of a pod which was adopted from an earlier DaemonSet
// says nothing.
func (r *Revision) Runs(pod *cluster.Pod) bool {
	switch {
	case r.Is(pod.Hash()):
		return true
	case r == nil || (!r.Config.anySet && pod.PinnedSet() != r.PinnedSet()):
		return false
	case r.Is(pod.TemplateHash()):
		return true
	}
	return r.Generation != "" && pod.Labels[cluster.GenerationLabel] == r.Generation && (pod.Created.IsZero() || !pod.Created.Before(r.countedSince))
}

// Equal reports whether the two make and recognise the same pods. Either may be nil.
func (r *Revision) Equal(o *Revision) bool {
	if r == nil || o == nil {
		return r == o
	}
	return r.Hash == o.Hash && r.Generation == o.Generation && slices.Equal(r.aliases, o.aliases) && r.Config.equal(o.Config)
}

// Tolerating returns the revision with tolerations added for some taints. Its pods still count as the revision's.
func (r *Revision) Tolerating(taints []corev1.Taint) *Revision {
	variant, template := *r, *r.Template
	template.Typed.Spec.Tolerations = slices.Clone(template.Typed.Spec.Tolerations)
	for _, taint := range taints {
		template.Typed.Spec.Tolerations = append(template.Typed.Spec.Tolerations,
			corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect})
	}
	variant.Template = &template
	return &variant
}

// Stored is a ControllerRevision.
type Stored struct {
	cluster.Meta

	ResourceVersion string
	Number          int64
	Created         time.Time
	// KeptFor is the name of the DaemonSet for which rollcall keeps this object; empty if it is an ordinary revision.
	KeptFor string
	// ArchiveFor is the name of the DaemonSet whose past rollouts this object holds; empty if it holds none.
	ArchiveFor string
	data       string
	// canonical is the template's canonical form; empty if the data is not a template.
	canonical string
}

// NewStored reduces a ControllerRevision.
func NewStored(object *appsv1.ControllerRevision) *Stored {
	s := &Stored{
		Meta:            cluster.NewMeta(&object.ObjectMeta),
		ResourceVersion: object.ResourceVersion,
		Number:          object.Revision,
		Created:         object.CreationTimestamp.Time,
		data:            string(object.Data.Raw),
	}
	if name := object.Annotations[keptForAnnotation]; object.Labels[KeptLabel] == KeptKey(name) {
		s.KeptFor = name
	} else if object.Labels[ArchiveLabel] == KeptKey(name) {
		s.ArchiveFor = name
		return s
	}
	if raw, err := s.rawTemplate(); err == nil {
		s.canonical = canonical(raw)
	}
	return s
}

// Hash returns the label value that ties pods to the revision. Without that label, it is the revision's name.
func (s *Stored) Hash() string {
	for _, key := range []string{appsv1.ControllerRevisionHashLabelKey, copyLabel} {
		if hash := s.Labels[key]; hash != "" {
			return hash
		}
	}
	return s.Name
}

// Template decodes the stored template.
func (s *Stored) Template() (*cluster.Template, error) {
	raw, err := s.rawTemplate()
	if err != nil {
		return nil, fmt.Errorf("read revision %s: %w", s.Name, err)
	}
	return cluster.NewTemplate(raw)
}

// IsCurrentOf reports whether a stored revision can be the DaemonSet's current one.
func (s *Stored) IsCurrentOf(ds *cluster.DaemonSet) bool {
	claim := ds.Claim(&s.Meta)
	return s.KeptFor == "" && (claim == cluster.Owned || claim == cluster.Adoptable) && s.canonical == canonical(ds.Template.Raw)
}

// revisionData is the shape of a revision's data.
type revisionData struct {
	Spec struct {
		Template map[string]any `json:"template"`
	} `json:"spec"`
}

func (s *Stored) rawTemplate() (map[string]any, error) {
	var data revisionData
	if err := utiljson.Unmarshal([]byte(s.data), &data); err != nil {
		return nil, err
	}
	if data.Spec.Template == nil {
		return nil, errors.New("its data has no spec.template")
	}
	delete(data.Spec.Template, patchDirective)
	return data.Spec.Template, nil
}

// Data returns the bytes that a revision stores for a template. Made from the server's own JSON, they equal what
// that cluster's stock controller writes, whatever its version.
func Data(template *cluster.Template) []byte {
	var data revisionData
	data.Spec.Template = map[string]any{patchDirective: "replace"}
	maps.Copy(data.Spec.Template, template.Raw)
	return encode(data)
}

// Same reports whether two templates have the same canonical form.
func Same(a, b *cluster.Template) bool { return canonical(a.Raw) == canonical(b.Raw) }

// canonical returns the form in which templates are compared: sorted JSON without nulls. Kubernetes releases differ in
// the nulls that they write.
func canonical(raw map[string]any) string { return string(encode(withoutNulls(raw))) }

func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for key, field := range value {
			if field != nil {
				kept[key] = withoutNulls(field)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = withoutNulls(item)
		}
		return kept
	default:
		return value
	}
}

// encode marshals a value that was decoded from JSON, which cannot fail.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("a decoded template does not encode: %v", err))
	}
	return data
}

// newHash names a new revision the way the stock controller does, so that both would pick the same name. The result
// depends on the library's version: it labels a new revision and is never used to recognise one.
func newHash(template *cluster.Template, collisions *int32) string {
	sum := fnv.New32a()
	sum.Write([]byte(dump.ForHash(template.Typed)))
	if collisions != nil {
		sum.Write(binary.LittleEndian.AppendUint64(nil, uint64(max(0, *collisions))))
	}
	return rand.SafeEncodeString(strconv.FormatUint(uint64(sum.Sum32()), 10))
}
