// Package configmap finds the ConfigMaps that a pod template uses, names immutable copies of them, and points a pod at those.
// Of a ConfigMap's content it hands on only a digest, which is never stored or shown.
package configmap

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Uses has the names of the ConfigMaps that a pod uses. The value is set if the pod cannot start without that one.
type Uses map[string]bool

// UsesOf returns the ConfigMaps of a pod's volumes, projections, env and envFrom; nil if it has none.
func UsesOf(spec *corev1.PodSpec) (uses Uses) {
	visit(spec, func(name string, optional *bool) {
		if uses == nil {
			uses = Uses{}
		}
		// The API server admits a reference with no name in some places, and it can be read nowhere.
		if name != "" {
			uses[name] = uses[name] || !ptr.Deref(optional, false)
		}
	}, func(string, *bool) {})
	return uses
}

// Reloadable returns the ConfigMaps whose changes the kubelet passes on to a running container: those that one mounts with no subPath.
func Reloadable(spec *corev1.PodSpec) sets.Set[string] {
	mounted, names := sets.New[string](), sets.New[string]()
	sidecars := slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, container := range slices.Concat(sidecars, spec.Containers) {
		for _, mount := range container.VolumeMounts {
			if mount.SubPath == "" && mount.SubPathExpr == "" {
				mounted.Insert(mount.Name)
			}
		}
	}
	for i := range spec.Volumes {
		if volume := &spec.Volumes[i]; mounted.Has(volume.Name) {
			visitVolume(&volume.VolumeSource, func(name string, _ *bool) { names.Insert(name) }, func(string, *bool) {})
		}
	}
	return names
}

// RequiredSecrets returns the names of the Secrets without which a pod cannot start.
func RequiredSecrets(spec *corev1.PodSpec) sets.Set[string] {
	names := sets.New[string]()
	visit(spec, func(string, *bool) {}, func(name string, optional *bool) {
		if !ptr.Deref(optional, false) {
			names.Insert(name)
		}
	})
	return names
}

type visitor func(name string, optional *bool)

func visit(spec *corev1.PodSpec, configMap, secret visitor) {
	for i := range spec.Volumes {
		visitVolume(&spec.Volumes[i].VolumeSource, configMap, secret)
	}
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			visitEnvironment(&containers[i], configMap, secret)
		}
	}
}

func visitVolume(volume *corev1.VolumeSource, configMap, secret visitor) {
	switch {
	case volume.ConfigMap != nil:
		configMap(volume.ConfigMap.Name, volume.ConfigMap.Optional)
	case volume.Secret != nil:
		secret(volume.Secret.SecretName, volume.Secret.Optional)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				configMap(source.ConfigMap.Name, source.ConfigMap.Optional)
			} else if source.Secret != nil {
				secret(source.Secret.Name, source.Secret.Optional)
			}
		}
	}
}

func visitEnvironment(container *corev1.Container, configMap, secret visitor) {
	for _, from := range container.EnvFrom {
		if from.ConfigMapRef != nil {
			configMap(from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
		} else if from.SecretRef != nil {
			secret(from.SecretRef.Name, from.SecretRef.Optional)
		}
	}
	for _, env := range container.Env {
		switch from := env.ValueFrom; {
		case from == nil:
		case from.ConfigMapKeyRef != nil:
			configMap(from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
		case from.SecretKeyRef != nil:
			secret(from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
		}
	}
}

// referencePaths lead from a pod's spec to each object whose name is a ConfigMap's. A list on the way stands for all its items.
var referencePaths = [][]string{
	{"volumes", "configMap"},
	{"volumes", "projected", "sources", "configMap"},
	{"initContainers", "envFrom", "configMapRef"},
	{"initContainers", "env", "valueFrom", "configMapKeyRef"},
	{"containers", "envFrom", "configMapRef"},
	{"containers", "env", "valueFrom", "configMapKeyRef"},
}

// Redirect returns an untyped pod spec that names the copies in the place of their ConfigMaps. It leaves the given one alone.
func (s Set) Redirect(spec map[string]any) map[string]any {
	redirected := maps.Clone(spec)
	for _, field := range []string{"volumes", "initContainers", "containers"} {
		if value, ok := spec[field]; ok && len(s) > 0 {
			redirected[field] = runtime.DeepCopyJSONValue(value)
		}
	}
	for _, path := range referencePaths {
		s.redirect(redirected, path)
	}
	return redirected
}

func (s Set) redirect(value any, path []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.redirect(item, path)
		}
	case map[string]any:
		if len(path) > 0 {
			s.redirect(value[path[0]], path[1:])
		} else if name, _ := value["name"].(string); s[name] != "" {
			value["name"] = s[name]
		}
	}
}
