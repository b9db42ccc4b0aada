package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/cli/roll/console"
	"rollcall.dev/rollcall/internal/model/policy"
)

// drainFlags stand for nodePreparation: Drain and spec.rollout.drain.
type drainFlags struct {
	set *pflag.FlagSet

	on, force          bool
	selector, resource string
	timeout            time.Duration
}

func (f *drainFlags) addTo(set *pflag.FlagSet) {
	f.set = set
	set.BoolVar(&f.on, "drain", false, "Cordon each node and evict its pods before its daemon is replaced, and uncordon it afterwards")
	set.StringVar(&f.selector, "drain-pod-selector", "", "Evict only the pods with these labels, such as tier=training")
	set.StringVar(&f.resource, "drain-resource", "", "Evict only the pods that request this resource, such as nvidia.com/gpu")
	set.DurationVar(&f.timeout, "drain-timeout", 0, "Uncordon and pass over a node whose drain takes longer than this (default "+policy.DefaultDrainTimeout+")")
	set.BoolVar(&f.force, "drain-force", false, "Also evict pods that have no controller, which nothing will create again")
}

var plainResources = []string{"cpu", "memory", "ephemeral-storage"}

// applyTo sets the fields whose flags were given.
func (f *drainFlags) applyTo(rollout *v1alpha1.Rollout) error {
	if f.on {
		rollout.NodePreparation = v1alpha1.PreparationDrain
	} else if f.set.Changed("drain") && rollout.NodePreparation == v1alpha1.PreparationDrain {
		rollout.NodePreparation, rollout.Drain = v1alpha1.PreparationNone, nil
	}
	details := []string{"drain-pod-selector", "drain-resource", "drain-timeout", "drain-force"}
	given := slices.IndexFunc(details, f.set.Changed)
	if given < 0 {
		return nil
	}
	if rollout.NodePreparation != v1alpha1.PreparationDrain {
		return fmt.Errorf("--%s has no effect without --drain", details[given])
	}
	drain := cmp.Or(rollout.Drain, &v1alpha1.Drain{})
	if rollout.Drain = drain; f.set.Changed("drain-force") {
		drain.Force = f.force
	}
	if f.set.Changed("drain-timeout") {
		if drain.Timeout = v1alpha1.Duration(f.timeout.String()); f.timeout <= 0 {
			return errors.New("--drain-timeout must be longer than 0")
		}
	}
	if f.set.Changed("drain-resource") {
		known := strings.Contains(f.resource, "/") || strings.HasPrefix(f.resource, "hugepages-") || slices.Contains(plainResources, f.resource)
		if drain.Resource = v1alpha1.ResourceName(f.resource); !known || len(validation.IsQualifiedName(f.resource)) > 0 {
			return fmt.Errorf("--drain-resource %q is not a resource's full name; give one such as nvidia.com/gpu", f.resource)
		}
	}
	if f.set.Changed("drain-pod-selector") {
		selector, err := nodeSelector(f.selector)
		if err != nil {
			return fmt.Errorf("--drain-pod-selector %q: %w; give labels such as tier=training", f.selector, err)
		}
		drain.PodSelector = selector
	}
	return nil
}

// uncordonAfterRoll lifts the cordons of a roll that was killed when it had nothing left to update.
func (a *app) uncordonAfterRoll(ctx context.Context, o roll.Options, sel selection, dryRun bool) error {
	if !o.Marked || dryRun {
		return nil
	}
	screen := console.NewScreen(a.In, a.ErrOut, sel.key(), o.Clock)
	defer screen.Close()
	o.Screen = screen
	a.cleansUp.Store(true)
	r, err := roll.Acquire(ctx, o)
	if err != nil {
		return refusalIfStopped(ctx, err, "nothing was changed")
	}
	defer r.Close()
	r.Uncordon(ctx)
	return nil
}
