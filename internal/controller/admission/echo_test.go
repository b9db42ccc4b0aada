package admission

import (
	"bytes"
	"encoding/json"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/kube/probe"
)

func TestOnlyTheAskerCanReadAnEcho(t *testing.T) {
	s := sceneWithSecrets()
	pod := s.podOf("v2")
	var refusal *apierrors.StatusError
	got, err := echo(func(manager string) error {
		refusal = &apierrors.StatusError{ErrStatus: *s.create(t, pod, manager, true).Result}
		return refusal
	})
	if !bytes.Equal(got, pod) {
		t.Errorf("the echo is %s, with error %v", got, err)
	}
	if got, err := echo(func(string) error { return refusal }); err == nil {
		t.Errorf("another key opened %s", got)
	}
	for _, data := range [][]byte{
		must(json.Marshal(refusal)), must(echoText.DecodeString(refusal.ErrStatus.Details.Causes[0].Message)),
		must(json.Marshal(s.create(t, pod, string(probe.Echo), true))),
	} {
		if bytes.Contains(data, []byte("secret")) {
			t.Errorf("a refusal has the pod: %s", data)
		}
	}
	wantUnchecked(t, "a malformed key", s.create(t, pod, keyedEcho+"x", true))
}
