package revision

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

// absentProgram is in no image. A command takes the place of the image's entrypoint and arguments, so nothing runs.
const absentProgram = "/rollcall-runs-nothing/absent"

// Helper describes a helper pod that is to be made.
type Helper struct {
	Purpose  cluster.Purpose
	Node     string
	Revision *Revision
	// Owner is the ControllerRevision of the template.
	Owner  *Stored
	OfRoll bool
	// Lifetime is after how long the kubelet ends the pod by itself.
	Lifetime time.Duration
}

// Name is the same each time, so that a creation can be repeated, also by another process.
func (h *Helper) Name(ds *cluster.DaemonSet) string {
	sum := sha256.Sum256(fmt.Appendln(nil, ds.UID, h.Node, h.Revision.Hash, h.OfRoll))
	suffix := fmt.Sprintf("-%s-%x", h.Purpose, sum[:6])
	return strings.TrimRight(ds.Name[:min(len(ds.Name), maxNameLength-len(suffix))], ".") + suffix
}

// Pod returns the pod. It asks for nothing, so that it fits on a full node. Sized gives it the daemon's requests and limits instead,
// for a namespace whose LimitRange or quota insists.
//
// It bypasses the scheduler, and has no priority, so it evicts nothing. It has no label of the daemon's, so no Service selects it.
func (h *Helper) Pod(ds *cluster.DaemonSet, sized bool) *corev1.Pod {
	daemon := h.Revision.Template.Typed.Spec.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ds.Namespace, Name: h.Name(ds),
			// A mesh's sidecar would run, and its init container could keep the images from being pulled.
			Labels: map[string]string{cluster.HelperLabel: string(h.Purpose), "sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled"},
			Annotations: map[string]string{
				cluster.HelperForAnnotation: ds.Name + "/" + h.Revision.Hash,
				"linkerd.io/inject":         "disabled", "consul.hashicorp.com/connect-inject": "false",
				"cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
			},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: appsv1.SchemeGroupVersion.String(), Kind: cluster.HelperOwnerKind, Name: h.Owner.Name, UID: h.Owner.UID, Controller: new(true),
			}},
		},
		Spec: corev1.PodSpec{
			NodeName: h.Node, Tolerations: placement.Tolerations(daemon), HostNetwork: daemon.HostNetwork && h.Purpose == cluster.PrePull,
			OS: daemon.OS, RuntimeClassName: daemon.RuntimeClassName, SecurityContext: daemon.SecurityContext, HostUsers: daemon.HostUsers,
			ServiceAccountName: daemon.ServiceAccountName, ImagePullSecrets: daemon.ImagePullSecrets,
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), DNSPolicy: corev1.DNSDefault,
			RestartPolicy: corev1.RestartPolicyNever, ActiveDeadlineSeconds: new(int64(h.Lifetime / time.Second)),
			// With nothing to stop, the pod goes at once, also from a node that is down.
			TerminationGracePeriodSeconds: new(int64(0)),
		},
	}
	spec := &pod.Spec
	if h.OfRoll {
		pod.Labels[cluster.HelperRollLabel] = "true"
	}
	if context := spec.SecurityContext; context != nil {
		if context.Sysctls = nil; !spec.HostNetwork {
			context.WindowsOptions = nil
		}
	}
	containers := slices.Concat(daemon.Containers, daemon.InitContainers)
	if h.Purpose != cluster.PrePull {
		// The kubelet looks for an image only once the pod has its sandbox, which is all that this pod is to show.
		containers = containers[:1]
		containers[0].ImagePullPolicy, daemon.Volumes = corev1.PullNever, nil
	}
	for _, c := range containers {
		if !slices.ContainsFunc(spec.Containers, func(have corev1.Container) bool { return pullOf(&have) == pullOf(&c) }) {
			spec.Containers = append(spec.Containers, idle(c, len(spec.Containers), sized, spec.HostNetwork))
		}
	}
	for _, volume := range daemon.Volumes {
		if volume.Image != nil {
			// The kubelet reports a volume's pull error only on a container that mounts it.
			spec.Volumes = append(spec.Volumes, volume)
			spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/rollcall-volumes/" + volume.Name})
		}
	}
	return pod
}

// idle returns a container with another's image. It keeps what admission may require of a security context, and gives up the privileges.
func idle(c corev1.Container, index int, sized, hostNetwork bool) corev1.Container {
	if context := c.SecurityContext; context != nil {
		if context.Privileged, context.ProcMount = nil, nil; context.Capabilities != nil {
			context.Capabilities.Add = nil
		}
		if !hostNetwork {
			context.WindowsOptions = nil
		}
	}
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.Quantity{}, corev1.ResourceMemory: resource.Quantity{}}}
	if sized {
		resources = corev1.ResourceRequirements{Requests: withoutDevices(c.Resources.Requests), Limits: withoutDevices(c.Resources.Limits)}
	}
	return corev1.Container{
		Name: fmt.Sprint(cluster.HelperContainer, index), Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, Command: []string{absentProgram},
		SecurityContext: c.SecurityContext, Resources: resources,
	}
}

func withoutDevices(list corev1.ResourceList) corev1.ResourceList {
	for name := range list {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage {
			delete(list, name)
		}
	}
	return list
}

type pull struct {
	image  string
	policy corev1.PullPolicy
}

func pullOf(c *corev1.Container) pull { return pull{c.Image, c.ImagePullPolicy} }

func pullsOf(spec *corev1.PodSpec) (pulls []pull) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			pulls = append(pulls, pullOf(&containers[i]))
		}
	}
	for i := range spec.Volumes {
		if source := spec.Volumes[i].Image; source != nil {
			pulls = append(pulls, pull{source.Reference, source.PullPolicy})
		}
	}
	return pulls
}

// Images returns those of the containers, init containers and volumes, in order and each once.
func (r *Revision) Images() (images []string) {
	for _, p := range pullsOf(&r.Template.Typed.Spec) {
		images = append(images, p.image)
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// PullsMoreThan reports whether a node that runs another revision may be unable to pull this one's images: it has a new one, or pulls
// in another way. The other is nil if it is not known.
func (r *Revision) PullsMoreThan(other *Revision) bool {
	if other == nil {
		return true
	}
	is, was := &r.Template.Typed.Spec, &other.Template.Typed.Spec
	had := pullsOf(was)
	return !slices.Equal(is.ImagePullSecrets, was.ImagePullSecrets) || is.ServiceAccountName != was.ServiceAccountName ||
		slices.ContainsFunc(pullsOf(is), func(p pull) bool { return !slices.Contains(had, p) })
}
