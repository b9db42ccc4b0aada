// Package policy reads a DaemonSetPolicy: its defaults, waves and windows, which of its rules apply in a mode (Resolve),
// what its status says, and what the steering commands do to it.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/eviction"
)

// The defaults that the CRD declares, for policies that have not been through an API server.
const (
	defaultMaxRestarts = 2
	defaultDeadline    = "10m"
)

// DefaultMaxDown is the CRD's default of spec.rollout.maxDown.
var DefaultMaxDown = intstr.FromString("10%")

// The defaults that the CRD does not declare, because they depend on other fields or on the mode.
const (
	defaultFirstSoak      = 2 * time.Minute
	defaultProbation      = "10m"
	defaultMaxFailedNodes = "2%"
	defaultRemovalGrace   = 30 * time.Second
)

// RemovalWindow is the span over which spec.removal.limit counts.
const RemovalWindow = 10 * time.Minute

// Rules are a policy's spec, parsed and with defaults.
type Rules struct {
	// Rollout is nil when the DaemonSet's own strategy applies.
	Rollout      *Rollout
	Eligibility  v1alpha1.Eligibility
	RemovalGrace time.Duration
	// RemovalLimit is nil when there is none.
	RemovalLimit *Limit
	// StartupTaint is the key of the taint that waits for the DaemonSet; empty if none does. Its removal needs MayActOnNodes.
	StartupTaint string
	// Problem names the first field that cannot be used. The other rules still hold, but no replacement may start.
	Problem error
}

// ChangesEligibility reports whether the rules treat some kind of node otherwise than Kubernetes does.
func (r *Rules) ChangesEligibility() bool {
	e := r.Eligibility
	return e.NoScheduleTaint == v1alpha1.TreatmentRemove || slices.ContainsFunc(
		[]v1alpha1.Treatment{e.Cordoned, e.NotReady, e.Pressure},
		func(t v1alpha1.Treatment) bool { return t == v1alpha1.TreatmentHold || t == v1alpha1.TreatmentRemove })
}

// Rollout is spec.rollout, parsed and with defaults.
type Rollout struct {
	// MaxUnavailable is nil when the DaemonSet's own budget applies.
	MaxUnavailable *intstr.IntOrString
	MaxDown        intstr.IntOrString
	MinInterval    time.Duration
	// Waves ends with the wave that takes all remaining nodes.
	Waves          Waves
	OnFailure      v1alpha1.FailureResponse
	Probation      time.Duration
	MaxFailedNodes intstr.IntOrString
	MaxRestarts    int32
	Deadline       time.Duration
	Prometheus     []PrometheusGate
	Webhooks       []v1alpha1.WebhookGate
	Workloads      bool
	NodeConditions []corev1.NodeConditionType
	WaitFor        []v1alpha1.Dependency
	Windows        Windows
	WaitForDrain   bool
	// Drain is nil unless rollcall drains the nodes itself.
	Drain *eviction.Rules
	// Staged is set when nodes get their first pod in batches.
	Staged  bool
	PrePull v1alpha1.PrePull
	// TargetForNew is newNodes: Target.
	TargetForNew bool
	// ExclusionGroup is empty if there is none.
	ExclusionGroup v1alpha1.ExclusionGroup
	Config         v1alpha1.ConfigHandling
}

// Decode converts a policy from the server's JSON. With an error it returns a stand-in that holds the DaemonSet still,
// because a policy that cannot be read must not mean an unguarded rollout.
func Decode(object *unstructured.Unstructured) (*v1alpha1.DaemonSetPolicy, error) {
	var policy v1alpha1.DaemonSetPolicy
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &policy)
	if err == nil {
		return &policy, nil
	}
	// Fields are read in order, so the metadata is in.
	policy.Spec = unreadableSpec()
	if status, ok := object.Object["status"].(map[string]any); ok {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(status, &policy.Status)
	}
	return &policy, fmt.Errorf("read DaemonSetPolicy %s/%s: %w", object.GetNamespace(), object.GetName(), err)
}

// unreadable marks the stand-in for a policy that did not decode.
const unreadable v1alpha1.Duration = "unreadable"

func unreadableSpec() v1alpha1.DaemonSetPolicySpec {
	return v1alpha1.DaemonSetPolicySpec{
		Rollout: &v1alpha1.Rollout{MinInterval: unreadable},
		Removal: &v1alpha1.Removal{Limit: new(intstr.FromInt32(0))},
	}
}

// Compile parses a policy's spec. It does not say which of the rules apply to a DaemonSet: Resolve does.
func Compile(policy *v1alpha1.DaemonSetPolicy) *Rules {
	return compile(&policy.Spec, DaemonSetName(policy))
}

func compile(spec *v1alpha1.DaemonSetPolicySpec, daemonSet string) *Rules {
	eligibility := ptr.Deref(spec.Eligibility, v1alpha1.Eligibility{})
	r := &Rules{Eligibility: v1alpha1.Eligibility{
		Cordoned:        cmp.Or(eligibility.Cordoned, v1alpha1.TreatmentIgnore),
		NotReady:        cmp.Or(eligibility.NotReady, v1alpha1.TreatmentIgnore),
		Pressure:        cmp.Or(eligibility.Pressure, v1alpha1.TreatmentIgnore),
		NoScheduleTaint: cmp.Or(eligibility.NoScheduleTaint, v1alpha1.TreatmentHold),
	}}
	r.StartupTaint = string(spec.StartupTaint)
	if spec.Removal != nil {
		r.RemovalGrace = r.duration("spec.removal.grace", spec.Removal.Grace)
		if spec.Removal.Limit != nil {
			r.RemovalLimit = &Limit{amount: *spec.Removal.Limit}
		}
	}
	if spec.Rollout != nil {
		r.Rollout = r.compileRollout(spec.Rollout, daemonSet)
	}
	return r
}

func (r *Rules) compileRollout(spec *v1alpha1.Rollout, name string) *Rollout {
	if spec.MinInterval == unreadable {
		r.Reject("spec", errors.New("a value is out of range or of the wrong type; the controller's log names it"))
	}
	gates := ptr.Deref(spec.Gates, v1alpha1.Gates{})
	for i, dependency := range spec.WaitFor {
		if dependency.Kind == v1alpha1.KindDaemonSet && dependency.Name == name {
			r.Reject(fmt.Sprintf("spec.rollout.waitFor[%d]", i), errors.New("a DaemonSet cannot wait for itself"))
		}
	}
	drain := r.compileDrain(spec)
	return &Rollout{
		MaxUnavailable: spec.MaxUnavailable,
		MaxDown:        ptr.Deref(spec.MaxDown, DefaultMaxDown),
		MinInterval:    r.duration("spec.rollout.minInterval", spec.MinInterval),
		Waves:          r.compileWaves(spec.Waves),
		Config:         cmp.Or(spec.Config, v1alpha1.ConfigRestore),
		PrePull:        cmp.Or(spec.PrePull, v1alpha1.PrePullFirstWave),
		OnFailure:      cmp.Or(spec.OnFailure, v1alpha1.OnFailureHalt),
		Probation:      r.duration("spec.rollout.probation", cmp.Or(spec.Probation, defaultProbation)),
		MaxFailedNodes: ptr.Deref(gates.MaxFailedNodes, intstr.FromString(defaultMaxFailedNodes)),
		MaxRestarts:    ptr.Deref(gates.MaxRestarts, defaultMaxRestarts),
		Deadline:       r.duration("spec.rollout.gates.progressDeadline", cmp.Or(gates.ProgressDeadline, defaultDeadline)),
		Prometheus:     r.compilePrometheus(gates.Prometheus),
		Webhooks:       gates.Webhooks,
		Workloads:      JudgesWorkloads(spec),
		NodeConditions: r.compileConditions(gates.NodeConditions),
		WaitFor:        spec.WaitFor,
		Windows:        r.compileWindows(spec.Windows),
		Staged:         spec.FirstInstall != v1alpha1.FirstInstallAllAtOnce,
		TargetForNew:   spec.NewNodes == v1alpha1.NewNodesTarget,
		ExclusionGroup: spec.ExclusionGroup,
		WaitForDrain:   spec.NodePreparation == v1alpha1.PreparationWaitForDrain || (spec.NodePreparation == v1alpha1.PreparationDrain && drain == nil),
		Drain:          drain,
	}
}

// JudgesWorkloads reports whether the gate workloads is on.
func JudgesWorkloads(spec *v1alpha1.Rollout) bool {
	return spec.Gates == nil || spec.Gates.Workloads != v1alpha1.WorkloadsDisabled
}

func (r *Rules) compileConditions(specs []v1alpha1.NodeConditionType) (types []corev1.NodeConditionType) {
	for i, spec := range specs {
		if types = append(types, corev1.NodeConditionType(spec)); types[i] == corev1.NodeReady {
			r.Reject(fmt.Sprintf("spec.rollout.gates.nodeConditions[%d]", i), errors.New("a healthy node is Ready; name conditions that are true when something is wrong"))
		}
	}
	return types
}

// Reject records that a field cannot be used, unless an earlier one could not either.
func (r *Rules) Reject(field string, err error) {
	if r.Problem == nil {
		r.Problem = &FieldError{field, err}
	}
}

// FieldError is the type of Rules.Problem.
type FieldError struct {
	Field string // as the API server writes it, such as spec.rollout.waves[0].soak
	Err   error
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Err.Error() }

func (e *FieldError) Unwrap() error { return e.Err }

// forever stands in for a duration that does not parse, so that nothing expires on the strength of it.
const forever = 100 * 365 * 24 * time.Hour

func (r *Rules) duration(field string, text v1alpha1.Duration) time.Duration {
	d, err := time.ParseDuration(string(cmp.Or(text, "0")))
	if err != nil || d < 0 {
		r.Reject(field, fmt.Errorf("%q is not a duration such as 30s, 10m or 1h30m", text))
		return forever
	}
	return min(d, forever)
}

// IsFailing reports whether a fleet is not Ready, with the pod failing on so many of its nodes.
func IsFailing(failing, nodes int, maxDown intstr.IntOrString) bool {
	return failing > 0 && (failing >= nodes || failing > cluster.Scale(maxDown, nodes))
}
