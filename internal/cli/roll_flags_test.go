package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

func TestTheBudgetFlagOverridesAWavesOwn(t *testing.T) {
	var f paceFlags
	cmd := &cobra.Command{}
	f.addTo(cmd)
	rollout := &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{MaxUnavailable: new(intstr.FromString("100%"))}}}
	if err := cmd.ParseFlags([]string{"--max-unavailable=1"}); err != nil {
		t.Fatal(err)
	}
	if err := f.applyTo(rollout); err != nil || rollout.MaxUnavailable.IntValue() != 1 || rollout.Waves[0].MaxUnavailable != nil {
		t.Errorf("got %v, the cap %v and the wave's %v; want only the flag's", err, rollout.MaxUnavailable, rollout.Waves[0].MaxUnavailable)
	}
}

func TestTheWavesThatFlagsGive(t *testing.T) {
	for flags, want := range map[string]string{
		"":                          "canary 2m0s, rest 0s",
		"--soak 0":                  "canary 0s, rest 0s",
		"--soak 5s":                 "canary 5s, rest 5s",
		"--confirm wave":            "canary 2m0s Manual, rest 0s",
		"--wave pool=a":             "wave-1 2m0s, rest 0s",
		"--canary 1% --wave pool=a": "canary 2m0s, wave-1 0s, rest 0s",
		"--canary 0 --soak 0":       "all 0s",
		"--canary 0%":               "all 2m0s",
	} {
		var f paceFlags
		cmd, rollout := &cobra.Command{}, &v1alpha1.Rollout{}
		f.addTo(cmd)
		if err := errors.Join(cmd.ParseFlags(strings.Fields(flags)), f.applyTo(rollout)); err != nil {
			t.Fatal(err)
		}
		var got []string
		waves := policy.Compile(&v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Rollout: rollout}}).Rollout.Waves
		for i, wave := range waves {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s %s", wave.Name, waves.SoakAt(policy.WaveID{Index: i}, nil), wave.Approval), " Auto"))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q gives %q, want %q", flags, got, want)
		}
	}
}
