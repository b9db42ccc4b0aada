package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func (v *validator) pod(path Path, spec *corev1.PodSpec) {
	oneOf(v, path.with("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways)
	if spec.ActiveDeadlineSeconds != nil {
		v.add(path.with("activeDeadlineSeconds"), "not allowed in a DaemonSet", "remove it")
	}
	v.labels(path.with("nodeSelector"), spec.NodeSelector)
	for i, toleration := range spec.Tolerations {
		v.toleration(path.with("tolerations", strconv.Itoa(i)), toleration)
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			v.nodeSelector(path.with("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"), required)
		}
	}
	v.containers(path, spec)
}

func (v *validator) toleration(path Path, t corev1.Toleration) {
	// Lt and Gt are behind a feature gate, which only the server knows.
	if t.Operator != corev1.TolerationOpLt && t.Operator != corev1.TolerationOpGt {
		oneOf(v, path.with("operator"), t.Operator, "", corev1.TolerationOpEqual, corev1.TolerationOpExists)
	}
	oneOf(v, path.with("effect"), t.Effect, "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
	exists := t.Operator == corev1.TolerationOpExists
	if t.Key != "" {
		v.syntax(path.with("key"), t.Key, validation.IsQualifiedName(t.Key))
	} else if !exists {
		v.add(path, "has no key", "give one, or tolerate every key with operator: Exists")
	}
	if exists && t.Value != "" {
		v.add(path.with("value"), "not allowed with operator Exists", "remove it, or use Equal")
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		v.add(path.with("tolerationSeconds"), "allowed only with effect NoExecute", "set that effect, or remove it")
	}
}

func (v *validator) nodeSelector(path Path, selector *corev1.NodeSelector) {
	if len(selector.NodeSelectorTerms) == 0 {
		v.add(path.with("nodeSelectorTerms"), "has no terms", "add one, or remove the affinity")
	}
	for i, term := range selector.NodeSelectorTerms {
		for j, requirement := range term.MatchFields {
			oneOf(v, path.with("nodeSelectorTerms", strconv.Itoa(i), "matchFields", strconv.Itoa(j), "key"), requirement.Key, metav1.ObjectNameField)
		}
	}
	_, err := nodeaffinity.NewNodeSelector(selector)
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		for _, err := range utilerrors.Flatten(all).Errors() {
			if invalid, ok := errors.AsType[*field.Error](err); ok {
				v.fieldErrors(path, invalid)
			} else {
				v.add(path, err.Error(), "")
			}
		}
	}
}

func (v *validator) containers(path Path, spec *corev1.PodSpec) {
	if len(spec.Containers) == 0 {
		v.add(path.with("containers"), "missing", "add a container, or check that the file is not cut off")
	}
	var names []string
	check := func(list string, containers []corev1.Container) {
		for i := range containers {
			at, c := path.with(list, strconv.Itoa(i)), &containers[i]
			if slices.Contains(names, c.Name) {
				v.add(at.with("name"), "another container is named "+excerpt(c.Name), "rename one")
			}
			names = append(names, c.Name)
			v.container(at, c, spec)
		}
	}
	check("initContainers", spec.InitContainers)
	check("containers", spec.Containers)
}

func (v *validator) container(path Path, c *corev1.Container, pod *corev1.PodSpec) {
	v.syntax(path.with("name"), c.Name, validation.IsDNS1123Label(c.Name))
	if c.Image == "" {
		v.add(path.with("image"), "missing", "name an image, or check that the file is not cut off")
	}
	for i, port := range c.Ports {
		at := path.with("ports", strconv.Itoa(i))
		v.syntax(at.with("containerPort"), fmt.Sprint(port.ContainerPort), validation.IsValidPortNum(int(port.ContainerPort)))
		oneOf(v, at.with("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
		if port.HostPort == 0 {
			continue
		}
		v.syntax(at.with("hostPort"), fmt.Sprint(port.HostPort), validation.IsValidPortNum(int(port.HostPort)))
		if pod.HostNetwork && port.HostPort != port.ContainerPort {
			v.add(at.with("hostPort"), "differs from containerPort under hostNetwork", "make the two equal")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
		at, request := path.with("resources", "requests", string(name)), c.Resources.Requests[name]
		if request.Sign() < 0 {
			v.add(at, request.String()+" is negative", "use 0 or more")
		}
		if limit, limited := c.Resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			v.add(at, fmt.Sprintf("%s is above the limit of %s", &request, &limit), "lower it, or raise the limit")
		}
	}
	for i, mount := range c.VolumeMounts {
		if !slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }) {
			v.add(path.with("volumeMounts", strconv.Itoa(i), "name"), "there is no volume "+excerpt(mount.Name), "add it, or check that the file is not cut off")
		}
	}
}
