package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/promql"
)

// PrometheusGate is one entry of gates.prometheus, parsed.
type PrometheusGate struct {
	v1alpha1.PrometheusGate

	// Delay is initialDelay, or its default.
	Delay time.Duration
	// Compares is set if the query has $otherNodes.
	Compares bool
}

func (r *Rules) compilePrometheus(specs []v1alpha1.PrometheusGate) (gates []PrometheusGate) {
	for i, spec := range specs {
		field := fmt.Sprintf("spec.rollout.gates.prometheus[%d].initialDelay", i)
		gate := PrometheusGate{PrometheusGate: spec, Delay: r.duration(field, spec.InitialDelay), Compares: promql.Uses(spec.Query, promql.OtherNodes)}
		if err := promql.CheckVariables(spec.Query); err != nil {
			r.Reject(fmt.Sprintf("spec.rollout.gates.prometheus[%d].query", i), err)
		}
		if spec.InitialDelay == "" {
			var err error
			if gate.Delay, err = promql.Parse(spec.Query).Reach(); err != nil {
				r.Reject(field, fmt.Errorf("it must be set, as the query does not show how far back it reads: %w", err))
			}
		}
		gates = append(gates, gate)
	}
	return gates
}

// allowForDelays has every wave soak until the Prometheus gates have judged its nodes.
func (r *Rollout) allowForDelays(ds *cluster.DaemonSet) {
	for i := range r.Prometheus {
		gate := &r.Prometheus[i]
		if ds.Strategy.Surge && gate.InitialDelay == "" && gate.Delay > 0 {
			// The old pod is told to stop only once the new one is available, and has samples until it does.
			grace := ptr.Deref(ds.Template.Typed.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
			gate.Delay += time.Duration(min(grace, int64(forever/time.Second))) * time.Second
		}
		for j := range r.Waves {
			wave := &r.Waves[j]
			wave.Soak, wave.FirstSoak = max(wave.Soak, gate.Delay), max(wave.FirstSoak, gate.Delay)
		}
	}
}

// ToleratedBy returns how much of a gate's failureLimit the release has used.
func ToleratedBy(memory *v1alpha1.Memory, gate string) v1alpha1.ToleratedFailures {
	for _, tolerated := range memory.ToleratedFailures {
		if tolerated.Gate == gate {
			return tolerated
		}
	}
	return v1alpha1.ToleratedFailures{Gate: gate}
}

// Tolerate counts a result out of bounds for each of some gates.
func Tolerate(memory *v1alpha1.Memory, gates []string, now time.Time) {
	for _, gate := range gates {
		next := v1alpha1.ToleratedFailures{Gate: gate, Count: ToleratedBy(memory, gate).Count + 1, Time: metav1.NewMicroTime(now)}
		others := slices.DeleteFunc(memory.ToleratedFailures, func(t v1alpha1.ToleratedFailures) bool { return t.Gate == gate })
		memory.ToleratedFailures = slices.Concat(others, []v1alpha1.ToleratedFailures{next})
	}
}

// Endpoints says what the operator has given gates to ask, and has no address.
type Endpoints struct {
	Prometheus bool
	// Gates are the names that a webhook gate may give as its endpoint.
	Gates []string
}

// Missing returns the first of a rollout's gates that has nothing to ask; nil if there is none.
func (e *Endpoints) Missing(rollout *Rollout) *FieldError {
	if len(rollout.Prometheus) > 0 && !e.Prometheus {
		return &FieldError{"spec.rollout.gates.prometheus", errors.New("rollcall was given no Prometheus address; start it with --prometheus-url, or with prometheus in its --endpoints file")}
	}
	for i, gate := range rollout.Webhooks {
		if slices.Contains(e.Gates, gate.Endpoint) {
			continue
		}
		fix := "add it under gates in the file of --endpoints"
		if len(e.Gates) > 0 {
			fix += ", or name one of " + strings.Join(e.Gates, ", ")
		}
		return &FieldError{fmt.Sprintf("spec.rollout.gates.webhooks[%d].endpoint", i), fmt.Errorf("rollcall was given no endpoint named %q; %s", gate.Endpoint, fix)}
	}
	return nil
}
