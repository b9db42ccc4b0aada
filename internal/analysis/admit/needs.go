package admit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Kind is a kind of object that a pod may need.
type Kind string

// The values of Kind.
const (
	Namespace      Kind = "Namespace"
	ServiceAccount Kind = "ServiceAccount"
	PriorityClass  Kind = "PriorityClass"
	RuntimeClass   Kind = "RuntimeClass"
	ConfigMap      Kind = "ConfigMap"
	Secret         Kind = "Secret"
)

// Ref names an object. Namespace is empty for a kind that has none.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

// String gives the kind and the name.
func (r Ref) String() string { return string(r.Kind) + " " + r.Name }

// Effect is what the lack of an object does to a pod.
type Effect uint8

// The values of Effect.
const (
	// Refuses means that the API server does not create the pod.
	Refuses Effect = iota
	// Blocks means that the kubelet does not start it.
	Blocks
	// PullsWithout means that the kubelet pulls the images without those credentials.
	PullsWithout
)

// Need is an object that a pod names.
type Need struct {
	Ref

	Effect Effect
	// By is the first field that names it.
	By string
}

// Absence says that the object is missing.
func (n Need) Absence() string {
	where := "the cluster"
	if n.Namespace != "" {
		where = "namespace " + n.Namespace
	}
	return n.String() + " (" + n.By + ") is in neither " + where + " nor the files"
}

// provided are what Kubernetes and OpenShift put in every namespace.
var provided = []Ref{{Kind: ServiceAccount, Name: "default"}, {Kind: ConfigMap, Name: "kube-root-ca.crt"}, {Kind: ConfigMap, Name: "openshift-service-ca.crt"}}

func accountOf(spec *corev1.PodSpec) string {
	return cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
}

type needs struct {
	namespace string
	list      []Need
}

// Needs returns each object that a pod cannot do without, once. Those that it names as optional are left out.
func Needs(namespace string, spec *corev1.PodSpec) []Need {
	n := &needs{namespace: namespace}
	n.add(Need{Ref{Namespace, "", namespace}, Refuses, "metadata.namespace"})
	n.add(Need{Ref{ServiceAccount, namespace, accountOf(spec)}, Refuses, "serviceAccountName"})
	if !IsCritical(spec.PriorityClassName) {
		n.add(Need{Ref{PriorityClass, "", spec.PriorityClassName}, Refuses, "priorityClassName"})
	}
	n.add(Need{Ref{RuntimeClass, "", ptr.Deref(spec.RuntimeClassName, "")}, Refuses, "runtimeClassName"})
	containers := slices.Concat(spec.InitContainers, spec.Containers)
	for _, volume := range spec.Volumes {
		// The kubelet sets up only the volumes that a container uses.
		if slices.ContainsFunc(containers, func(c corev1.Container) bool {
			return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name })
		}) {
			n.addVolume(volume)
		}
	}
	for _, container := range containers {
		n.addEnvironment(container)
	}
	for _, secret := range spec.ImagePullSecrets {
		n.add(Need{Ref{Secret, namespace, secret.Name}, PullsWithout, "imagePullSecrets"})
	}
	return n.list
}

func (n *needs) add(need Need) {
	if need.Name != "" && !slices.Contains(provided, Ref{Kind: need.Kind, Name: need.Name}) &&
		!slices.ContainsFunc(n.list, func(earlier Need) bool { return earlier.Ref == need.Ref }) {
		n.list = append(n.list, need)
	}
}

func (n *needs) addData(kind Kind, name string, optional *bool, by string) {
	if !ptr.Deref(optional, false) {
		n.add(Need{Ref{kind, n.namespace, name}, Blocks, by})
	}
}

func (n *needs) addVolume(volume corev1.Volume) {
	switch by := "volume " + volume.Name; {
	case volume.ConfigMap != nil:
		n.addData(ConfigMap, volume.ConfigMap.Name, volume.ConfigMap.Optional, by)
	case volume.Secret != nil:
		n.addData(Secret, volume.Secret.SecretName, volume.Secret.Optional, by)
	case volume.CSI != nil && volume.CSI.NodePublishSecretRef != nil:
		n.addData(Secret, volume.CSI.NodePublishSecretRef.Name, nil, by)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				n.addData(ConfigMap, source.ConfigMap.Name, source.ConfigMap.Optional, by)
			}
			if source.Secret != nil {
				n.addData(Secret, source.Secret.Name, source.Secret.Optional, by)
			}
		}
	}
}

func (n *needs) addEnvironment(container corev1.Container) {
	for _, source := range container.EnvFrom {
		by := "envFrom of container " + container.Name
		if from := source.ConfigMapRef; from != nil {
			n.addData(ConfigMap, from.Name, from.Optional, by)
		}
		if from := source.SecretRef; from != nil {
			n.addData(Secret, from.Name, from.Optional, by)
		}
	}
	for _, variable := range container.Env {
		source, by := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}), "env "+variable.Name+" of container "+container.Name
		if from := source.ConfigMapKeyRef; from != nil {
			n.addData(ConfigMap, from.Name, from.Optional, by)
		}
		if from := source.SecretKeyRef; from != nil {
			n.addData(Secret, from.Name, from.Optional, by)
		}
	}
}
