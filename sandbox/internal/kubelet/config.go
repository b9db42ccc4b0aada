package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/test/harness/simulate"
)

// configRetry is how long a pod waits before its kubelet looks again for what it lacks.
const configRetry = 500 * time.Millisecond

// podConfig is what a pod has found in its ConfigMaps and Secrets. The zero value lets it start.
type podConfig struct {
	// A volume that cannot be set up keeps the whole pod in ContainerCreating. A variable that cannot be read fails the creation
	// of its container.
	mountError, envError string
	behavior             simulate.Behavior
	complete             bool
}

// reference is one use of a ConfigMap or a Secret.
type reference struct {
	kind, name string
	keys       []string // all, if there are none
	optional   *bool
	mounted    bool
}

const configMapKind, secretKind = "configmap", "secret"

func references(spec *corev1.PodSpec) (refs []reference) {
	mount := func(kind, name string, items []corev1.KeyToPath, optional *bool) {
		ref := reference{kind: kind, name: name, optional: optional, mounted: true}
		for _, item := range items {
			ref.keys = append(ref.keys, item.Key)
		}
		refs = append(refs, ref)
	}
	for _, volume := range spec.Volumes {
		if v := volume.ConfigMap; v != nil {
			mount(configMapKind, v.Name, v.Items, v.Optional)
		}
		if v := volume.Secret; v != nil {
			mount(secretKind, v.SecretName, v.Items, v.Optional)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			// The token's volume names a ConfigMap that the sandbox may not publish.
			if v := source.ConfigMap; v != nil && !strings.HasPrefix(volume.Name, "kube-api-access-") {
				mount(configMapKind, v.Name, v.Items, v.Optional)
			}
			if v := source.Secret; v != nil {
				mount(secretKind, v.Name, v.Items, v.Optional)
			}
		}
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, from := range c.EnvFrom {
			if v := from.ConfigMapRef; v != nil {
				refs = append(refs, reference{kind: configMapKind, name: v.Name, optional: v.Optional})
			}
			if v := from.SecretRef; v != nil {
				refs = append(refs, reference{kind: secretKind, name: v.Name, optional: v.Optional})
			}
		}
		for _, env := range c.Env {
			from := ptr.Deref(env.ValueFrom, corev1.EnvVarSource{})
			if v := from.ConfigMapKeyRef; v != nil {
				refs = append(refs, reference{kind: configMapKind, name: v.Name, keys: []string{v.Key}, optional: v.Optional})
			}
			if v := from.SecretKeyRef; v != nil {
				refs = append(refs, reference{kind: secretKind, name: v.Name, keys: []string{v.Key}, optional: v.Optional})
			}
		}
	}
	return refs
}

// readConfig reads what a pod names, as it is now.
func (k *kubelets) readConfig(ctx context.Context, pod *corev1.Pod) (found podConfig, _ error) {
	for _, ref := range references(&pod.Spec) {
		values, err := k.valuesOf(ctx, pod.Namespace, ref)
		if err != nil && !apierrors.IsNotFound(err) {
			return found, err
		}
		keys := ref.keys
		if len(keys) == 0 {
			keys = slices.Sorted(maps.Keys(values))
		}
		for _, key := range keys {
			value, ok := values[key]
			if !ok && err == nil {
				err = fmt.Errorf("%s %q has no key %s", ref.kind, ref.name, key)
			}
			for _, behavior := range behaviors {
				if strings.Contains(string(value), simulate.BehaviorKey+"="+string(behavior)) {
					found.behavior = behavior
				}
			}
		}
		switch {
		case err == nil || ptr.Deref(ref.optional, false):
		case ref.mounted:
			found.mountError = err.Error()
		default:
			found.envError = err.Error()
		}
	}
	found.complete = found.mountError == "" && found.envError == ""
	return found, nil
}

// valuesOf returns the values that a reference can see. Only a volume has a ConfigMap's binaryData.
func (k *kubelets) valuesOf(ctx context.Context, namespace string, ref reference) (map[string][]byte, error) {
	if ref.kind == secretKind {
		secret, err := k.client.CoreV1().Secrets(namespace).Get(ctx, ref.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
	object, err := k.client.CoreV1().ConfigMaps(namespace).Get(ctx, ref.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	if ref.mounted {
		maps.Copy(values, object.BinaryData)
	}
	for key, value := range object.Data {
		values[key] = []byte(value)
	}
	return values, nil
}

// awaitConfig keeps a pod from starting, and reports whether it has to.
func (r *runtime) awaitConfig(now time.Time, next *step) bool {
	problem := warning{"FailedMount", "MountVolume.SetUp failed: " + r.config.mountError}
	envError := ""
	if r.config.mountError == "" {
		problem, envError = warning{"Failed", "Error: " + r.config.envError}, r.config.envError
	}
	r.containers[0].configError = envError
	if r.config.mountError == "" && envError == "" {
		return false
	}
	if next.wake = now.Add(configRetry); r.configWarned != problem {
		r.configWarned, next.warnings = problem, append(next.warnings, problem)
	}
	return true
}
