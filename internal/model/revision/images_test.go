package revision_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

func TestShortImage(t *testing.T) {
	const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	for image, want := range map[string]string{
		"agent":                              "agent",
		"example.com:5000/team/agent:v2":     "agent:v2",
		"example.com/agent:v2" + digest:      "agent:v2",
		"example.com:5000/agent" + digest:    "agent@sha256:0123456789abcdef0123456789abcdef012...",
		"agent`rollcall promote --full`:bad": "agent'rollcall promote --full':bad",
	} {
		template := &cluster.Template{Typed: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image}, {Image: "sidecar"}}}}}
		if got := revision.ShortImage(template); got != want {
			t.Errorf("%s: got %s, want %s", image, got, want)
		}
	}
}

func TestAnImageFollowsTheFirstMentionOfItsHash(t *testing.T) {
	for message, want := range map[string]string{
		"revision 6b5d failed; retry 6b5d":                 "revision 6b5d (agent:v2) failed; retry 6b5d",
		"rolled back to 6b5d":                              "rolled back to 6b5d (agent:v2)",
		"revision 6b5d (agent:v2) is rolled out":           "revision 6b5d (agent:v2) is rolled out",
		"run `rollcall rollback --to 6b5d -n a` for 6b5d:": "run `rollcall rollback --to 6b5d -n a` for 6b5d (agent:v2):",
		"revision 6b5d+f00d replaces 6b5d7 in agent-6b5d":  "revision 6b5d+f00d replaces 6b5d7 in agent-6b5d",
	} {
		if got := revision.WithImage(message, "6b5d", "agent:v2"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
