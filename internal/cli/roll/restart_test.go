package roll_test

import (
	"strings"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/cli/roll"
)

func TestRestartKnowsTheRevisionOfTheNewPod(t *testing.T) {
	for name, c := range map[string]struct {
		mode                   v1alpha1.Mode
		webhook, guarded, slot bool
		wantChange             bool
	}{
		"no controller follows the policy": {wantChange: true},
		"replace, not reached":             {mode: v1alpha1.ModeReplace},
		"replace, with a slot":             {mode: v1alpha1.ModeReplace, slot: true, wantChange: true},
		"companion without the webhook":    {mode: v1alpha1.ModeCompanion, wantChange: true},
		"companion, not reached":           {mode: v1alpha1.ModeCompanion, webhook: true},
		"companion, with a slot":           {mode: v1alpha1.ModeCompanion, webhook: true, slot: true, wantChange: true},
		"guarded, not reached":             {mode: v1alpha1.ModeCompanion, webhook: true, guarded: true},
		"guarded, with a slot":             {mode: v1alpha1.ModeCompanion, webhook: true, guarded: true, slot: true, wantChange: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 2, pt.OnDelete)
			ds, target := f.Apply(pt.OnDelete, pt.V2)
			f.SetPolicy("{rollout: {}}")
			d := daemonOf(t, f)
			status := &d.Policy.Status
			if status.Mode, status.Webhook = c.mode, c.webhook; c.mode == "" {
				status.ObservedGeneration, status.Phase = 0, ""
			}
			status.Memory = v1alpha1.Memory{DaemonSetUID: ds.UID, StableRevision: d.Pods[0].Hash(), TargetRevision: target.Hash, Progress: &v1alpha1.Progress{}, Guarded: c.guarded}
			if c.slot {
				status.Slots = []v1alpha1.Slot{{Node: "node-1", NodeUID: "node-1", Revision: target.Hash}}
			}
			r, err := roll.NewRestart(d, "node-1", pt.Now)
			if err != nil || r.ChangesRevision() != c.wantChange {
				t.Errorf("got %+v, %v; want a change of revision: %t", r, err, c.wantChange)
			}
		})
	}
}

func TestRestartHeedsEligibilityOnlyWhereAControllerDoes(t *testing.T) {
	for mode, wantRefusal := range map[v1alpha1.Mode]bool{v1alpha1.ModeReplace: true, v1alpha1.ModeCompanion: false} {
		f := pt.NewFleet(t, 1)
		f.Nodes[0].Spec.Unschedulable = true
		f.SetPolicy("{eligibility: {cordoned: Hold}}")
		d := daemonOf(t, f)
		d.Policy.Status.Mode = mode
		_, err := roll.NewRestart(d, "node-1", pt.Now)
		if (err != nil) != wantRefusal || (wantRefusal && !strings.Contains(err.Error(), "cordoned")) {
			t.Errorf("in mode %s: got %v, want a refusal: %t", mode, err, wantRefusal)
		}
	}
}
