package manifest

import (
	"cmp"
	_ "crypto/sha256" // image digests parse only when their hash is linked in
	"fmt"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Default returns a copy of a DaemonSet with its spec as the API server would
// store it: with defaults, canonical quantities and no empty fields. It knows
// no admission webhook, and drops the unknown fields that Validate refuses.
func Default(ds *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var spec appsv1.DaemonSetSpec
	if err := recode(ds.Object["spec"], &spec); err != nil {
		return nil, fmt.Errorf("read the spec of DaemonSet %q: %w", ds.GetName(), err)
	}
	defaultDaemonSet(&spec)
	var untyped map[string]any
	if err := recode(&spec, &untyped); err != nil {
		return nil, fmt.Errorf("write the spec of DaemonSet %q: %w", ds.GetName(), err)
	}
	ds = ds.DeepCopy()
	ds.Object["spec"] = untyped
	return ds, nil
}

// orValue sets a field that has its zero value.
func orValue[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// orPointer sets a field that is nil.
func orPointer[T any](field **T, value T) { *field = cmp.Or(*field, &value) }

func defaultDaemonSet(spec *appsv1.DaemonSetSpec) {
	orPointer(&spec.RevisionHistoryLimit, 10)
	strategy := &spec.UpdateStrategy
	orValue(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		orPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		orPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		orPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	defaultPod(&spec.Template.Spec)
}

func defaultPod(pod *corev1.PodSpec) {
	orValue(&pod.DNSPolicy, corev1.DNSClusterFirst)
	orValue(&pod.RestartPolicy, corev1.RestartPolicyAlways)
	orValue(&pod.SchedulerName, corev1.DefaultSchedulerName)
	orPointer(&pod.SecurityContext, corev1.PodSecurityContext{})
	orPointer(&pod.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	account := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount)
	pod.ServiceAccountName, pod.DeprecatedServiceAccount = account, account
	roundToMilli(pod.Overhead)
	if pod.Resources != nil {
		roundToMilli(pod.Resources.Requests, pod.Resources.Limits)
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			defaultContainer(&containers[i])
		}
	}
	for i := range pod.Volumes {
		defaultVolume(&pod.Volumes[i].VolumeSource)
	}
}

func defaultContainer(c *corev1.Container) {
	orValue(&c.ImagePullPolicy, pullPolicy(c.Image))
	orValue(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	orValue(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	roundToMilli(c.Resources.Requests, c.Resources.Limits)
	for i := range c.Ports {
		orValue(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil {
			defaultFieldRef(from.FieldRef)
			if from.FileKeyRef != nil {
				orPointer(&from.FileKeyRef.Optional, false)
			}
		}
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
		if probe != nil {
			defaultProbe(probe)
		}
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
}

// pullPolicy is Always for the tag latest, written or implied.
func pullPolicy(image string) corev1.PullPolicy {
	if name, err := reference.ParseNormalizedNamed(image); err == nil {
		if tagged, ok := reference.TagNameOnly(name).(reference.Tagged); ok && tagged.Tag() == "latest" {
			return corev1.PullAlways
		}
	}
	return corev1.PullIfNotPresent
}

func defaultProbe(probe *corev1.Probe) {
	orValue(&probe.PeriodSeconds, 10)
	orValue(&probe.TimeoutSeconds, 1)
	orValue(&probe.FailureThreshold, 3)
	orValue(&probe.SuccessThreshold, 1)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		orPointer(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		orValue(&get.Scheme, corev1.URISchemeHTTP)
		orValue(&get.Path, "/")
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		orValue(&ref.APIVersion, "v1")
	}
}

func roundToMilli(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	const fileMode = 0o644
	switch {
	case *v == corev1.VolumeSource{}:
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.HostPath != nil:
		orPointer(&v.HostPath.Type, corev1.HostPathUnset)
	case v.ConfigMap != nil:
		orPointer(&v.ConfigMap.DefaultMode, fileMode)
	case v.Secret != nil:
		orPointer(&v.Secret.DefaultMode, fileMode)
	case v.DownwardAPI != nil:
		orPointer(&v.DownwardAPI.DefaultMode, fileMode)
		defaultFiles(v.DownwardAPI.Items)
	case v.Projected != nil:
		orPointer(&v.Projected.DefaultMode, fileMode)
		for _, source := range v.Projected.Sources {
			if source.DownwardAPI != nil {
				defaultFiles(source.DownwardAPI.Items)
			}
			if source.ServiceAccountToken != nil {
				orPointer(&source.ServiceAccountToken.ExpirationSeconds, 3600)
			}
		}
	case v.Image != nil:
		orValue(&v.Image.PullPolicy, pullPolicy(v.Image.Reference))
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		claim := &v.Ephemeral.VolumeClaimTemplate.Spec
		orPointer(&claim.VolumeMode, corev1.PersistentVolumeFilesystem)
		roundToMilli(claim.Resources.Requests, claim.Resources.Limits)
	case v.ISCSI != nil:
		orValue(&v.ISCSI.ISCSIInterface, "default")
	case v.RBD != nil:
		orValue(&v.RBD.RBDPool, "rbd")
		orValue(&v.RBD.RadosUser, "admin")
		orValue(&v.RBD.Keyring, "/etc/ceph/keyring")
	case v.AzureDisk != nil:
		orPointer(&v.AzureDisk.CachingMode, corev1.AzureDataDiskCachingReadWrite)
		orPointer(&v.AzureDisk.Kind, corev1.AzureSharedBlobDisk)
		orPointer(&v.AzureDisk.FSType, "ext4")
		orPointer(&v.AzureDisk.ReadOnly, false)
	case v.ScaleIO != nil:
		orValue(&v.ScaleIO.StorageMode, "ThinProvisioned")
		orValue(&v.ScaleIO.FSType, "xfs")
	}
}

func defaultFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}
