package explain

import (
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
)

// Policy is a DaemonSet's policy, and what its status says.
type Policy struct {
	// Observed is unset for a policy that no controller has seen, and that therefore has no effect.
	Observed bool `json:"observed"`
	// Current is set when the status is about the policy and the DaemonSet as they are now. Trust it only then.
	Current bool `json:"current"`
	// Paced is set when the policy decides when pods are replaced, and not the DaemonSet's own strategy.
	Paced bool `json:"paced"`

	Phase  v1alpha1.Phase  `json:"phase,omitempty"`
	Code   v1alpha1.Reason `json:"code,omitempty"`
	Reason string          `json:"reason,omitempty"`
	// Paused is set from `rollcall pause` until `rollcall resume`, whatever the phase.
	Paused bool `json:"paused,omitempty"`
	// Resume is the command that ends the pause.
	Resume string `json:"-"`
	Wave   string `json:"wave,omitempty"`
	// Waves are the titles of Report.Waves; WaveNumber counts from 1 among them.
	Waves      []string `json:"waves,omitempty"`
	WaveNumber int      `json:"waveNumber,omitempty"`
	// SoakEnd is when the wave in progress will have soaked.
	SoakEnd        time.Time `json:"soakEnd,omitzero"`
	StableRevision string    `json:"stableRevision,omitempty"`
	TargetRevision string    `json:"targetRevision,omitempty"`
	// PreviousRevision was stable before StableRevision. Between rollouts, WayBack is the command that returns to it.
	PreviousRevision string `json:"previousRevision,omitempty"`
	WayBack          string `json:"wayBack,omitempty"`
	// ProbationEnd is set while the gates still judge the stable revision. Nodes that are unavailable then prolong that.
	ProbationEnd time.Time `json:"probationEnd,omitzero"`
	// Gates are what a new revision must keep to, each in a phrase. GateStates adds how each stands.
	Gates      []string `json:"gates,omitempty"`
	GateStates []Gate   `json:"-"`
	RollsBack  bool     `json:"rollsBack,omitempty"`
	// Failure is why the target revision was given up.
	Failure *v1alpha1.Failure `json:"failure,omitempty"`
	// Harm is the evidence of the gate workloads: for that failure, or for what it suspects.
	Harm         []Harm `json:"harm,omitempty"`
	HeldRemovals int    `json:"heldRemovals,omitempty"`
	// Steps say where the nodes stand that pull the images, or have a slot.
	Steps []slot.Position `json:"steps,omitempty"`

	// Mode is that of the policy's controller, and Limits is what that mode cannot do of the policy.
	Mode   v1alpha1.Mode `json:"mode,omitempty"`
	Limits string        `json:"limits,omitempty"`

	// lag says how the status is out of date.
	lag      string
	stalled  bool
	progress *v1alpha1.Progress
	// changedConfigMaps differ from what the stable revision has worked with.
	changedConfigMaps []string
}

// Gate is one of Policy.Gates. The status tells only of a gate that failed or gives no answer, never of one that holds.
type Gate struct {
	Rule    string `json:"rule"`
	Failed  bool   `json:"failed,omitempty"`
	Unknown bool   `json:"unknown,omitempty"`
}

func describePolicy(in *snapshot.Inputs) *Policy {
	if in.Policy == nil {
		return nil
	}
	status, rules := &in.Policy.Status, policy.Resolve(in.DaemonSet, in.Policy, in.Mode())
	p := &Policy{
		Observed:       policy.Observed(status),
		Phase:          status.Phase,
		Code:           policy.ReasonOf(status),
		Reason:         status.Reason,
		Mode:           status.Mode,
		Paused:         status.Paused,
		Wave:           status.Wave,
		StableRevision: status.StableRevision,
		TargetRevision: status.TargetRevision,
		Failure:        policy.FailureOf(&status.Memory, status.TargetRevision),
		HeldRemovals:   int(status.Removals.Held),
		stalled:        meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled),
		progress:       status.Progress,
		Paced:          rules.Paced(),
	}
	if p.Paused {
		p.Resume = in.DaemonSet.Commands().Rollcall("resume")
	}
	if limited := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionLimited); limited != nil {
		p.Limits = limited.Message
	}
	if lag := policy.Lag(in.Policy, &metav1.ObjectMeta{UID: in.DaemonSet.UID, Generation: in.DaemonSet.Generation}); lag != nil {
		p.lag = lag.Error()
	} else if status.ObservedDaemonSetGeneration > in.DaemonSet.Generation {
		p.lag = "the policy's status is newer than the DaemonSet that was read"
	}
	p.Current = p.lag == ""
	if !p.Paced {
		return p
	}
	p.RollsBack = rules.RollsBack(&v1alpha1.Failure{})
	p.PreviousRevision, p.changedConfigMaps = policy.Previous(&status.Memory), status.ChangedConfigMaps
	if start := status.ProbationStart; start != nil {
		p.ProbationEnd = start.Add(rules.Rollout.Probation).UTC()
	}
	if at, ok := rules.Rollout.Waves.At(status.Progress); ok && p.Wave != "" {
		if start, soak := status.Progress.Wave.SoakStart, rules.Rollout.Waves.SoakAt(at, status.Progress); start != nil && soak > 0 {
			p.SoakEnd = start.Add(soak).UTC()
		}
	}
	for _, g := range gate.For(rules.Rollout).CanFail() {
		p.Gates = append(p.Gates, g.Describe())
		p.GateStates = append(p.GateStates, Gate{
			Rule: g.Describe(), Failed: p.Failure != nil && g.Caused(p.Failure),
			Unknown: p.Code == v1alpha1.ReasonGateUnknown && status.UnknownGate == g.Name(),
		})
	}
	return p
}

func (b *builder) describeSteps() {
	if p := b.report.Policy; p != nil && !b.podsUnseen {
		p.Steps = b.survey.Steps
	}
}

// describeWayBack gives the command that takes back a release which has finished.
func (b *builder) describeWayBack() {
	p := b.report.Policy
	if !b.paced() || !p.Current || p.PreviousRevision == "" || p.StableRevision != p.TargetRevision || p.Code == v1alpha1.ReasonRollingBack {
		return
	}
	if p.WayBack = b.survey.History.Undo(p.PreviousRevision); b.survey.Rules.Mode.CanRollBack() {
		p.WayBack = b.ds.Commands().Rollcall("rollback")
	}
}

// WithoutLimits takes the limits out of a reason, for a page that gives them a place of their own.
func (p *Policy) WithoutLimits(reason string) string {
	return strings.Replace(reason, status.LimitsSuffix(p.Limits), "", 1)
}

func (b *builder) findImages() {
	r := b.report
	r.ImageOf = map[string]string{}
	add := func(hash string) {
		if _, known := r.ImageOf[hash]; !known {
			r.ImageOf[hash] = b.survey.History.ShortImage(hash)
		}
	}
	add(r.Revision)
	for i := range r.Nodes {
		add(r.Nodes[i].Revision)
	}
	if p := r.Policy; p != nil {
		add(p.StableRevision)
		add(p.TargetRevision)
		add(p.PreviousRevision)
	}
	maps.DeleteFunc(r.ImageOf, func(_, image string) bool { return image == "" })
}

// Titled returns a revision's hash, with its image if that is known.
func (r *Report) Titled(hash string) string {
	if image := r.ImageOf[hash]; image != "" {
		return hash + " (" + image + ")"
	}
	return hash
}
