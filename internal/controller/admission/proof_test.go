package admission

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"rollcall.dev/rollcall/internal/kube/probe"
)

const secretContainer = `"initContainers": [{"name": "setup", "image": "setup", "command": ["secret-command"], "args": ["--key=secret-arg"],
	"env": [{"name": "A", "value": "secret-env"}], "livenessProbe": {"exec": {"command": ["secret-probe"]}}}],`

// sceneWithSecrets has values in both revisions, and one more in the target.
func sceneWithSecrets() *scene {
	s := newScene()
	s.history[0] = stored("v1", secretContainer)
	s.ds = must(decodeDaemonSet(bytes.Replace(daemonSetJSON("v2", secretContainer, ""),
		[]byte(`"metadata": {"labels"`), []byte(`"metadata": {"annotations": {"note": "secret-note"}, "labels"`), 1)))
	s.history[1] = storedTemplate("v2", s.ds.Template)
	return s
}

func (s *scene) wantPinned(t *testing.T, pod []byte, want bool) {
	t.Helper()
	response := s.create(t, pod, string(probe.Simulate), true)
	if pinned := len(response.Patches) > 0; pinned != want || !response.Allowed {
		t.Errorf("pinned is %t, want %t: %v", pinned, want, response.Warnings)
	}
	if answer := string(must(json.Marshal(response))); !want && strings.Contains(answer, "secret") {
		t.Errorf("the answer is %s", answer)
	}
}

func TestPodMustShowEachValue(t *testing.T) {
	s := sceneWithSecrets()
	s.wantPinned(t, s.podOf("v2"), true)
	for _, value := range []string{"secret-command", "secret-arg", "secret-env", "secret-probe", "secret-note", `"image":"v2`} {
		t.Run(value, func(t *testing.T) {
			s.wantPinned(t, bytes.Replace(s.podOf("v2"), []byte(value), []byte(value[:len(value)-1]), 1), false)
		})
	}
	t.Run("many guesses in one request", func(t *testing.T) {
		s.wantPinned(t, bytes.Replace(s.podOf("v2"), []byte("secret-env"), []byte(strings.Repeat("guess ", 1000)+"secret-env"), 1), false)
	})
}

func TestEarlierAdmissionDoesNotUnpin(t *testing.T) {
	for name, mutate := range map[string]func(*corev1.Pod, *corev1.Container){
		"a mirror": func(_ *corev1.Pod, c *corev1.Container) { c.Image = "mirror/" + strings.ToUpper(c.Image) },
		"a random value": func(pod *corev1.Pod, _ *corev1.Container) {
			pod.Annotations = map[string]string{"note": rand.String(8)}
		},
		"no annotations":      func(pod *corev1.Pod, _ *corev1.Container) { pod.Annotations = nil },
		"a much longer value": func(_ *corev1.Pod, c *corev1.Container) { c.Env[0].Value += rand.String(2 * slack) },
		"a wrapper": func(_ *corev1.Pod, c *corev1.Container) {
			c.Command, c.Args = []string{"wrapper"}, append(c.Command, c.Args...)
		},
		"insertions in front": func(pod *corev1.Pod, c *corev1.Container) {
			c.Env = append([]corev1.EnvVar{{Name: "ID", Value: rand.String(8)}}, c.Env...)
			pod.Spec.InitContainers = append([]corev1.Container{{Name: "injected", Image: "injected"}}, pod.Spec.InitContainers...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := sceneWithSecrets()
			s.admit = func(data []byte) ([]byte, error) {
				pod := decodeJSON[corev1.Pod](t, data)
				mutate(&pod, &pod.Spec.InitContainers[0])
				return json.Marshal(pod)
			}
			pod := must(s.admit(s.podOf("v2")))
			s.wantPinned(t, pod, true)
			for _, kept := range []string{"secret-env", "secret-command", "secret-arg"} {
				s.wantPinned(t, bytes.Replace(pod, []byte(kept), []byte("guess"), 1), false)
			}
		})
	}
}

func TestEarlierTemplateCountsOnlyWhileStockIsBehind(t *testing.T) {
	s := sceneWithSecrets()
	s.history = append(s.history, stored("v0", ""))
	s.wantPinned(t, s.podOf("v0"), false)
	s.ds.Generation++
	s.wantPinned(t, s.podOf("v0"), true)
	s.wantPinned(t, s.podOf("v2"), true)
}

func TestRefusalsOfDryRunsAreScrubbed(t *testing.T) {
	s := sceneWithSecrets()
	s.admit = func([]byte) ([]byte, error) { return nil, errors.New("a policy refuses secret-env") }
	s.wantPinned(t, bytes.ReplaceAll(s.podOf("v2"), []byte("secret"), nil), false)
	if warnings := fmt.Sprint(s.create(t, s.podOf("v2"), "", false).Warnings); !strings.Contains(warnings, "a policy refuses (hidden)") {
		t.Errorf("the warnings are %s", warnings)
	}
}
