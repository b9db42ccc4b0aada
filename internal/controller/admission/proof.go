package admission

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
)

// notProved is why a pod that may be made up is left alone. It must not tell which value is wrong.
const notProved = "it lacks the images or values of its DaemonSet's template"

// provesTemplate reports whether a pod shows that its sender has the DaemonSet's template. Anyone who reaches the port
// can send a request, in any user's name, and the answer to a rewritten pod holds a template.
func (p podWebhook) provesTemplate(ctx context.Context, ds *cluster.DaemonSet, history *revision.History, pod *corev1.Pod) (bool, error) {
	reduced, source := cluster.NewPod(pod), revision.NewHistory(ds, nil, "").Current
	// The stock controller raises observedGeneration after its creations, so only until then can a pod of its be of an
	// earlier template.
	if ds.Status.ObservedGeneration < ds.Generation {
		if named := history.Find(reduced.Hash()); named != nil {
			source = named
		}
	}
	want, got := evidenceOf(&source.Template.Typed), evidenceOf(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	if got.proves(want, want) {
		return true, nil
	}
	// Admission policies and earlier webhooks may have changed the pod. See what they make of the template.
	source.Hash = reduced.Hash()
	data, err := p.prepare(ctx, ds.Namespace, source.Pod(ds, reduced.Node, pod.Name))
	if err != nil {
		return false, fmt.Errorf("try the template's pod: %w", redact.Hide.Secrets(source.Template.Raw).ScrubError(err))
	}
	var admitted corev1.PodTemplateSpec
	if err := utiljson.Unmarshal(data, &admitted); err != nil {
		return false, fmt.Errorf("read the template's pod: %w", err)
	}
	return got.proves(want, evidenceOf(&admitted)), nil
}

// place is where a value is in a pod, whatever admission inserts before it.
type place struct{ container, field, name string }

// evidence is what only someone with a template can know of it: the values that may be secret and, as there may be none,
// the images. It leaves out what the stock controller changes, and the fields that an older one would drop.
type evidence map[place][]string

func evidenceOf(template *corev1.PodTemplateSpec) evidence {
	e := evidence{}
	for key, value := range template.Annotations {
		e[place{field: "annotations", name: key}] = []string{value}
	}
	for _, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range containers {
			e.addContainer(&containers[i])
		}
	}
	return e
}

func (e evidence) addContainer(c *corev1.Container) {
	e[place{container: c.Name, field: "image"}] = []string{c.Image}
	raw, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(c) // A container always converts.
	for key, value := range raw {
		at := place{container: c.Name, field: key}
		if key == "args" {
			// A wrapper moves the command into the arguments.
			at.field = "command"
		}
		for _, s := range redact.Strings(redact.Path{key}, value) {
			if s.Hidden == "" {
				continue
			}
			if key == "env" {
				i, _ := strconv.Atoi(s.Path[1]) // It is an index.
				at.name = c.Env[i].Name
			}
			e[at] = append(e[at], s.Shown+s.Hidden)
		}
	}
}

// slack is how much longer than expected a place may be. The limit keeps a request from holding a dictionary of guesses.
const slack = 1024

// proves reports whether a pod has each of a template's values that admission leaves in place.
func (e evidence) proves(template, admitted evidence) bool {
	for at, values := range template {
		got, expected := strings.Join(e[at], "\n"), strings.Join(admitted[at], "\n")
		for _, value := range values {
			if strings.Contains(expected, value) && (!strings.Contains(got, value) || len(got) > len(expected)+slack) {
				return false
			}
		}
	}
	return true
}
