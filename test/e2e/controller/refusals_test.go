package controller_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/test/harness"
)

// waitRefused waits until kubectl's dry run is refused with text: admission learns of its rules by a watch.
func (s scene) waitRefused(text string, args ...string) {
	s.t.Helper()
	harness.Eventually(s.t, "the server to refuse with "+text, func() error {
		result := harness.Run(s.t, sandbox.KubectlCommand(s.t, append(args, "--namespace="+s.Namespace, "--dry-run=server")...))
		if result.ExitCode == 0 || !strings.Contains(result.Stderr, text) {
			return errors.New(result.Stdout + result.Stderr)
		}
		return nil
	})
}

// checkBackOff waits until the controller has logged four refused writes, and checks that the pauses between them doubled.
func (s scene) checkBackOff() {
	s.t.Helper()
	var times []time.Time
	harness.Eventually(s.t, "four refused writes", func() error {
		times = nil
		for line := range strings.Lines(controller.Log()) {
			if strings.Contains(line, "Could not write pod") && strings.Contains(line, s.Namespace+"-node") && strings.HasSuffix(line, "\n") {
				var entry struct{ Time time.Time }
				harness.Must(s.t, json.Unmarshal([]byte(line), &entry))
				times = append(times, entry.Time)
			}
		}
		if len(times) < 4 {
			return fmt.Errorf("%d", len(times))
		}
		return nil
	})
	for i, least := range []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second} {
		if pause := times[i+1].Sub(times[i]); pause < least {
			s.t.Errorf("pause %d lasted %s, want %s or more", i+1, pause, least)
		}
	}
}

func TestRefusedPodsAreBackedOffFromReportedAndDelayNoOther(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ impose, lift, message string }{
		"quota":     {"create quota none --hard=pods=0", "delete quota none", "exceeded quota"},
		"admission": {"label namespace NS pod-security.kubernetes.io/enforce=restricted", "label namespace NS pod-security.kubernetes.io/enforce-", "violates PodSecurity"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3)
			kubectl := func(line string) { s.Kubectl(strings.Fields(strings.ReplaceAll(line, "NS", s.Namespace))...) }
			kubectl(c.impose)
			s.waitRefused(c.message, "run", "probe", "--image="+v1)

			s.CreateDaemonSet(app, v1)
			s.waitStatus(counts{desired: 3, unavailable: 3})
			s.waitEvent(corev1.EventTypeWarning, "FailedCreate", "Error creating: pods ")
			s.waitEvent(corev1.EventTypeWarning, "FailedCreate", c.message)
			s.checkBackOff()
			scene{sandbox.Scope(t, 2), t}.install()

			kubectl(c.lift)
			harness.EventuallyWithin(t, time.Minute, "the pods to follow", func() error {
				if pods := s.Pods(app); len(pods) != len(s.Nodes) {
					return errors.New(harness.DescribePods(pods))
				}
				return nil
			})
			s.waitRunning(v1, s.Nodes...)
		})
	}
}

const keepPods = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}]
  validations: [{expression: "request.userInfo.username != '%[2]s'", message: these pods stay}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func TestRefusedDeletionIsBackedOffFromAndReported(t *testing.T) {
	const user = "system:serviceaccount:kube-system:" + account
	s := newScene(t, 1)
	pod := s.install()[s.Nodes[0]]
	s.Create(fmt.Sprintf(keepPods, s.Namespace, user))
	s.waitRefused("these pods stay", "delete", "pod", pod.Name, "--as="+user)

	s.SetImage(app, v2)
	s.waitEvent(corev1.EventTypeWarning, "FailedDelete", "these pods stay")
	s.checkBackOff()

	sandbox.Kubectl(t, "delete", "validatingadmissionpolicybinding", s.Namespace)
	s.waitRunning(v2, s.Nodes...)
}
