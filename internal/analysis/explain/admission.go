package explain

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/capacity"
)

// The functions of this file compare a pod with its template, to tell what admission has added or changed.

func containerNamed(spec *corev1.PodSpec, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return nil
}

// knowsTemplateOf reports whether templateOf returns the pod's own template. Only then does a difference mean anything.
func (b *builder) knowsTemplateOf(pod *corev1.Pod) bool {
	return b.survey.History.Find(hashOf(pod)) != nil
}

// containerChangedAtAdmission returns a note if a container is not as the template has it. Another registry for the same
// image matters only to a pull.
func (b *builder) containerChangedAtAdmission(pod *corev1.Pod, name string, pulling bool) []Reason {
	running, wanted := containerNamed(&pod.Spec, name), containerNamed(b.templateOf(pod), name)
	note := Reason{Code: AddedAtAdmission, Severity: Cause, groupKey: name}
	switch {
	case running == nil || !b.knowsTemplateOf(pod):
		return nil
	case wanted == nil:
		note.blame, note.Message = admission, "container "+name+" is not in the template: admission injected it"
		note.Fix = "exempt this DaemonSet from the webhook that injects it, or repair the container there"
	case wanted.Image != running.Image && (pulling || !strings.HasPrefix(path.Base(running.Image), path.Base(wanted.Image))):
		note.Message = fmt.Sprintf("container %s has image %s, but the template has %s: it was changed at admission or since", name, running.Image, wanted.Image)
		note.Fix = "if the template's image is sound, check the one that the pod has, and the webhook that rewrites images"
	default:
		return nil
	}
	return []Reason{note}
}

// requestAddedAtAdmission ends a message about a shortage, if the pod asks for more than its template.
func (b *builder) requestAddedAtAdmission(pod *corev1.Pod, shortage capacity.Shortage) string {
	template, name := b.templateOf(pod), shortage.Resource
	own := capacity.NewDemand(template).Requests[name]
	if !b.knowsTemplateOf(pod) || own.Cmp(shortage.Want) >= 0 {
		return ""
	}
	var sources []string
	if _, has := pod.Spec.Overhead[name]; has && pod.Spec.RuntimeClassName != nil {
		sources = append(sources, "the overhead of RuntimeClass "+*pod.Spec.RuntimeClassName)
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		request, wanted := c.Resources.Requests[name], containerNamed(template, c.Name)
		switch {
		case request.IsZero():
		case wanted == nil:
			sources = append(sources, "container "+c.Name)
		case !states(wanted, name):
			sources = append(sources, "a default request for container "+c.Name+", as a LimitRange does")
		case request.Cmp(wanted.Resources.Requests[name]) > 0 && request.Cmp(wanted.Resources.Limits[name]) != 0:
			sources = append(sources, "to the request of container "+c.Name)
		}
	}
	if len(sources) == 0 {
		sources = []string{"the rest"}
	}
	return fmt.Sprintf("; the template requests %s, and admission added %s", own.String(), strings.Join(sources, " and "))
}

// states reports whether a container has a request or a limit of a resource.
func states(c *corev1.Container, name corev1.ResourceName) bool {
	_, requested := c.Resources.Requests[name]
	_, limited := c.Resources.Limits[name]
	return requested || limited
}
