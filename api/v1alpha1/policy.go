package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DaemonSetPolicy says how the DaemonSet of the same name and namespace is rolled out, which nodes it leaves out, and
// how fast it may lose pods. Every field is optional.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=dsp
// +kubebuilder:validation:XValidation:rule="!has(self.spec) || !has(self.spec.rollout) || !has(self.spec.rollout.waitFor) || !self.spec.rollout.waitFor.exists(w, w.kind == 'DaemonSet' && w.name == self.metadata.name)",fieldPath=".spec.rollout.waitFor",message="a DaemonSet cannot wait for itself"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Wave",type=string,JSONPath=`.status.wave`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.nodes.desired`
// +kubebuilder:printcolumn:name="Updated",type=integer,JSONPath=`.status.nodes.updated`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.nodes.available`
// +kubebuilder:printcolumn:name="Stable",type=string,JSONPath=`.status.stableRevision`,priority=1
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.status.targetRevision`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
type DaemonSetPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the rules for the DaemonSet's rollouts, nodes and removals.
	// +optional
	Spec DaemonSetPolicySpec `json:"spec,omitzero"`
	// Status is the state of the rollout, and its memory. Steer it with rollcall's commands; do not edit it.
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status DaemonSetPolicyStatus `json:"status,omitzero"`
}

// DaemonSetPolicyList is a list of policies.
//
// +kubebuilder:object:root=true
type DaemonSetPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DaemonSetPolicy `json:"items"`
}

// DaemonSetPolicySpec has four parts, each of which works without the others.
//
// +kubebuilder:validation:XValidation:rule="!has(self.rollout) || !has(self.eligibility) || self.rollout.nodePreparation != 'WaitForDrain' || self.eligibility.cordoned == 'Ignore'",fieldPath=".eligibility.cordoned",message="must be Ignore with rollout.nodePreparation: WaitForDrain, which updates only cordoned nodes"
type DaemonSetPolicySpec struct {
	// Rollout, when present, makes rollcall pace changes to the pod template. It does so under either update strategy,
	// but in companion mode without the guard it needs OnDelete.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Eligibility leaves out nodes that Kubernetes would give a pod. In companion mode it needs the guard and the webhooks.
	Eligibility *Eligibility `json:"eligibility,omitempty"`
	// Removal slows the removal of pods whose node is no longer eligible.
	Removal *Removal `json:"removal,omitempty"`
	// StartupTaint is the key of a taint with which nodes join. It is removed once from a node, when every DaemonSet that names it
	// and should run there is available, and is never put back. The pod must tolerate it, and the controller's
	// --node-action-namespaces must list this namespace.
	StartupTaint StartupTaint `json:"startupTaint,omitempty"`
}

// Duration is a span of time such as 30s, 10m or 1h30m.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h))+)$')",message="must be a duration such as 30s, 10m or 1h30m"
type Duration string

// LabelKey is the key of a label.
//
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')",message="must be a label key such as topology.kubernetes.io/zone"
type LabelKey string

// The API server prices a rule on an int-or-string as if the value filled a request. So percentages are checked by a
// pattern, and 30 waves are the most that fit its budget.

// What is in a list has its default in Go, and none in the CRD. The stored list would differ from the applied one, which
// Argo CD shows as drift, and server-side apply as a conflict.

// Rollout describes a paced rollout: one in which rollcall decides which node gets the new template, and when.
//
// +kubebuilder:validation:XValidation:rule="!has(self.drain) || self.nodePreparation == 'Drain'",fieldPath=".drain",message="has no effect without nodePreparation: Drain; set that, or take drain out"
type Rollout struct {
	// MaxUnavailable is how many nodes may be updating at once: a count, or a percentage of the nodes, rounded up. It
	// defaults to the DaemonSet's own maxUnavailable or maxSurge, or else 1. A DaemonSet with maxSurge still surges,
	// within this cap.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : true",message="must be a count from 1 to 1000000, or a percentage from 1% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// MaxDown is how many nodes may be unavailable for reasons other than the rollout: a count, or a percentage,
	// rounded up. While more are, no Ready pod is replaced, but for one that must prove a fix.
	// +kubebuilder:default="10%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : true",message="must be a count from 0 to 1000000, or a percentage from 0% to 100%"
	MaxDown *intstr.IntOrString `json:"maxDown,omitempty"`
	// MinInterval is the least time between the starts of two replacements. It defaults to 0.
	MinInterval Duration `json:"minInterval,omitempty"`
	// Waves are groups of nodes that are updated one group after another. The nodes that no wave takes form a last one,
	// named rest. With none, a wave named canary takes one node first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))",message="each wave needs a name of its own"
	Waves []Wave `json:"waves,omitempty"`
	// Probation is how long the gates go on after the last wave, while the phase is already Stable. A gate that fails in
	// that time on two nodes, or on all, is answered as onFailure says. It defaults to 10m.
	Probation Duration `json:"probation,omitempty"`
	// FirstInstall is how a new DaemonSet reaches its nodes, and a new template those that it adds. Staged, the default,
	// takes them through the waves and gates in batches that double. AllAtOnce does not.
	FirstInstall FirstInstall `json:"firstInstall,omitempty"`
	// NewNodes is what a node gets that joins once the first wave has passed. Stable, the default, has it updated in its turn.
	// Target spares it that second start, unless the rollout is paused, an approval stands before the node's wave, or the target is in doubt.
	NewNodes NewNodes `json:"newNodes,omitempty"`
	// ExclusionGroup keeps this DaemonSet from updating a node while another of the same group does, in any namespace that the
	// controller's --node-action-namespaces lists. A rollback does not wait. By default there is none.
	ExclusionGroup ExclusionGroup `json:"exclusionGroup,omitempty"`
	// OnFailure is what follows a failed gate. Halt stops the rollout where it is. Rollback returns the updated nodes
	// to the stable revision, without editing the DaemonSet.
	// +kubebuilder:default=Halt
	OnFailure FailureResponse `json:"onFailure,omitempty"`
	// Config says what is done about the ConfigMaps that the pods use. Restore keeps a copy of what the stable revision has
	// worked with, and gives it to new stable pods while the template is another. Rollout has every pod use copies, so that a
	// change to a ConfigMap goes through the waves. Ignore leaves ConfigMaps to Kubernetes. It defaults to Restore.
	Config ConfigHandling `json:"config,omitempty"`
	// PrePull says which nodes pull a release's images while their pod still runs, so that an image which cannot be pulled
	// costs no pod. FirstWave, the default, has the nodes of the first wave do so. All has every node, which shortens the time
	// that each is without the daemon. Never has none.
	PrePull PrePull `json:"prePull,omitempty"`
	// Gates are the checks that decide whether the new revision is healthy.
	// +kubebuilder:default={}
	Gates *Gates `json:"gates,omitempty"`
	// WaitFor lists workloads in this namespace that must finish their own rollout before this one starts.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	WaitFor []Dependency `json:"waitFor,omitempty"`
	// Windows are the times at which replacements may start. With none, any time will do.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Windows []Window `json:"windows,omitempty"`
	// NodePreparation is what a node must undergo before its pod is replaced. WaitForDrain updates only nodes that are
	// cordoned and run nothing but daemons and static pods, and leaves them cordoned. Drain cordons each node, evicts its pods,
	// and uncordons it afterwards; the controller's --node-action-namespaces must list this namespace.
	// +kubebuilder:default=None
	NodePreparation NodePreparation `json:"nodePreparation,omitempty"`
	// Drain adjusts nodePreparation: Drain.
	Drain *Drain `json:"drain,omitempty"`
}

// Wave is a group of nodes that is updated, soaked and judged together.
//
// +kubebuilder:validation:XValidation:rule="!has(self.count) || !has(self.eachValueOf)",fieldPath=".count",message="cannot be combined with eachValueOf; to take nodes from every value of a label, use spreadBy"
// +kubebuilder:validation:XValidation:rule="!has(self.spreadBy) || has(self.count)",fieldPath=".spreadBy",message="needs count; for one wave a value, use eachValueOf"
type Wave struct {
	// Name identifies the wave in the status and in approvals. It defaults to wave-1, wave-2 and so on.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')",message="must consist of letters, digits, '-', '_' and '.'"
	Name string `json:"name,omitempty"`
	// Selector limits the wave to nodes with these labels. Without one, the wave may take any node that is not in an
	// earlier wave.
	Selector *NodeSelector `json:"selector,omitempty"`
	// Count limits the wave to so many of the matching nodes: a count, or a percentage of them, rounded up. By default
	// the wave takes them all.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : true",message="must be a count from 1 to 1000000, or a percentage from 1% to 100%"
	Count *intstr.IntOrString `json:"count,omitempty"`
	// SpreadBy takes the counted nodes evenly from the values of this node label.
	SpreadBy LabelKey `json:"spreadBy,omitempty"`
	// EachValueOf makes one wave for each value of this node label, in sorted order.
	EachValueOf LabelKey `json:"eachValueOf,omitempty"`
	// MaxUnavailable replaces the rollout's cap during this wave, and may be higher or lower. A percentage is of this
	// wave's nodes.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : true",message="must be a count from 1 to 1000000, or a percentage from 1% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// Soak is how long the wave's nodes must run the new revision before the wave passes. It starts when they are all
	// available, and starts again if pods restart, or more than a tenth of them stop being available. It defaults to 2m in
	// the first wave, and to 0 in the others.
	Soak Duration `json:"soak,omitempty"`
	// Approval says when the rollout waits for `rollcall promote`: Auto never does, Manual does after this wave, and
	// EachNode does after every node but the rollout's last. It defaults to Auto.
	Approval Approval `json:"approval,omitempty"`
}

// NodeSelector is a label selector, as elsewhere in Kubernetes.
//
// It converts to and from metav1.LabelSelector, and differs only in having the bounds that the API server needs in
// order to check it.
//
// +structType=atomic
type NodeSelector struct {
	// MatchLabels are labels that an object must all have.
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
	// MatchExpressions are requirements that an object's labels must all meet.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:XValidation:rule="self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']",fieldPath=".operator",message="must be In, NotIn, Exists or DoesNotExist"
	// +kubebuilder:validation:items:XValidation:rule="!(self.operator in ['In', 'NotIn']) || (has(self.values) && size(self.values) > 0)",fieldPath=".values",message="must not be empty with In or NotIn"
	// +kubebuilder:validation:items:XValidation:rule="!(self.operator in ['Exists', 'DoesNotExist']) || !has(self.values) || size(self.values) == 0",fieldPath=".values",message="must be empty with Exists or DoesNotExist"
	MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions,omitempty"`
}

// Approval says when a wave waits for a person.
// +kubebuilder:validation:Enum=Auto;Manual;EachNode
type Approval string

// The values of Approval.
const (
	ApprovalAuto     Approval = "Auto"
	ApprovalManual   Approval = "Manual"
	ApprovalEachNode Approval = "EachNode"
)

// FailureResponse is what follows a failed gate.
// +kubebuilder:validation:Enum=Halt;Rollback
type FailureResponse string

// The values of FailureResponse.
const (
	OnFailureHalt     FailureResponse = "Halt"
	OnFailureRollback FailureResponse = "Rollback"
)

// NodePreparation is what a node must undergo before its pod is replaced.
// +kubebuilder:validation:Enum=None;WaitForDrain;Drain
type NodePreparation string

// The values of NodePreparation.
const (
	PreparationNone         NodePreparation = "None"
	PreparationWaitForDrain NodePreparation = "WaitForDrain"
	PreparationDrain        NodePreparation = "Drain"
)

// Gates are the checks that decide whether a new revision is healthy. One that fails ends the rollout as onFailure
// says.
type Gates struct {
	// MaxRestarts is how often a container of a new pod may restart. One more restart fails the node. The same bound holds
	// for new pods that fail or are evicted on one node. A reboot or a shutdown of the node does not count.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=0
	MaxRestarts *int32 `json:"maxRestarts,omitempty"`
	// ProgressDeadline is how long one updated node may stay unavailable before it fails, whether it is the pod or the
	// node that is down.
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than 0"
	ProgressDeadline Duration `json:"progressDeadline,omitempty"`
	// MaxFailedNodes is how many nodes may fail maxRestarts, progressDeadline or nodeConditions without failing the rollout: a count, or a
	// percentage of the nodes updated so far, rounded down. They count towards maxDown. It defaults to 2%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : true",message="must be a count from 0 to 1000000, or a percentage from 0% to 100%"
	MaxFailedNodes *intstr.IntOrString `json:"maxFailedNodes,omitempty"`
	// Workloads fails a release when other pods stop being Ready, or new ones do not start, on the nodes that it has reached
	// and not elsewhere. It needs no metrics. It also has canaries chosen among nodes that run workloads. It defaults to Enabled.
	Workloads WorkloadsGate `json:"workloads,omitempty"`
	// NodeConditions are conditions, such as node-problem-detector's KernelDeadlock, that fail a node if they turn true after
	// its update.
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	NodeConditions []NodeConditionType `json:"nodeConditions,omitempty"`
	// Prometheus lists queries whose values must stay within bounds. They go to the server that the controller's
	// --endpoints or --prometheus-url names.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Prometheus []PrometheusGate `json:"prometheus,omitempty"`
	// Webhooks lists services that are told the rollout's state, and say whether it may go on.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Webhooks []WebhookGate `json:"webhooks,omitempty"`
}

// Number is a decimal number, written as a string.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$')",message="must be a decimal number such as 5 or 0.99"
type Number string

// PrometheusGate fails the rollout when any value of a query is out of bounds. While the query has no value, the
// rollout waits.
//
// +kubebuilder:validation:XValidation:rule="has(self.min) || has(self.max)",fieldPath=".max",message="give min, max or both"
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || double(self.min) <= double(self.max)",fieldPath=".min",message="must not be above max"
type PrometheusGate struct {
	// Name identifies the gate in the status.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Query is an instant query in PromQL. In it, $nodes stands for a regular expression of the nodes whose new pod has been
	// available for initialDelay, and $otherNodes for one of those whose stable pod has. A query with $otherNodes is skipped
	// once no node has an available stable pod.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`
	// Min is the lowest value that passes, written as a string.
	Min Number `json:"min,omitempty"`
	// Max is the highest value that passes, written as a string.
	Max Number `json:"max,omitempty"`
	// InitialDelay is how long a node's new pod must be available before the gate judges that node. Every wave soaks for at
	// least this long. It defaults to how far back the query reads: its longest range with any offset, or 5m for a selector
	// with no range. Under surge, the default adds the pod's termination grace period.
	InitialDelay Duration `json:"initialDelay,omitempty"`
	// FailureLimit is how many results out of bounds a release may have, probation included. One more fails it. After each,
	// the rollout waits 30s and asks again. It defaults to 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	FailureLimit int32 `json:"failureLimit,omitempty"`
}

// WebhookGate posts the rollout's state to a service. A status of 2xx passes and 412 fails the rollout. With any other, or no
// answer, the rollout waits.
type WebhookGate struct {
	// Name identifies the gate in the status and in the request.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Endpoint is the name of an entry under gates in the controller's --endpoints file, which alone holds addresses.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][-A-Za-z0-9_.]*$')",message="must be the name of an entry in the controller's --endpoints file, and not an address"
	Endpoint string `json:"endpoint"`
}

// Dependency is a workload in the policy's namespace whose rollout comes first.
type Dependency struct {
	// Kind is the workload's kind.
	Kind WorkloadKind `json:"kind"`
	// Name is the workload's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// SameLabel also requires the workload's pod template to have the same value of this label as the DaemonSet's.
	SameLabel LabelKey `json:"sameLabel,omitempty"`
}

// WorkloadKind is a kind that a rollout can wait for.
// +kubebuilder:validation:Enum=Deployment;StatefulSet;DaemonSet
type WorkloadKind string

// The values of WorkloadKind.
const (
	KindDeployment  WorkloadKind = "Deployment"
	KindStatefulSet WorkloadKind = "StatefulSet"
	KindDaemonSet   WorkloadKind = "DaemonSet"
)

// Window is a recurring span in which replacements may start.
type Window struct {
	// Cron gives the window's openings: minute, hour, day of month, month and day of week.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *(@[a-z]+|[^ ]+( +[^ ]+){4}) *$')",message="must have five fields, such as '0 2 * * 1-4'"
	Cron string `json:"cron"`
	// Duration is how long the window stays open.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than 0"
	Duration Duration `json:"duration"`
	// TimeZone is an IANA name such as Europe/Berlin. It defaults to UTC.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}

// Treatment is how a kind of node is treated: Ignore runs the daemon there as anywhere; Hold creates no pod and keeps
// a running one; Remove also removes a running one.
type Treatment string

// The values of Treatment.
const (
	TreatmentIgnore Treatment = "Ignore"
	TreatmentHold   Treatment = "Hold"
	TreatmentRemove Treatment = "Remove"
)

// Eligibility leaves out nodes that Kubernetes would give a pod. Ignore treats a node like any other, Hold creates no
// pod there but keeps a running one, and Remove deletes a running one too. The defaults are Kubernetes' behaviour.
type Eligibility struct {
	// Cordoned is the treatment of cordoned nodes. Hold creates no pod and keeps a running one; Remove removes it too.
	// +kubebuilder:validation:Enum=Ignore;Hold;Remove
	// +kubebuilder:default=Ignore
	Cordoned Treatment `json:"cordoned,omitempty"`
	// NotReady is the treatment of nodes that are not Ready. A hostNetwork pod is never held back from a node that
	// lacks its network, since it may be what provides one.
	// +kubebuilder:validation:Enum=Ignore;Hold
	// +kubebuilder:default=Ignore
	NotReady Treatment `json:"notReady,omitempty"`
	// Pressure is the treatment of nodes under memory, disk or PID pressure.
	// +kubebuilder:validation:Enum=Ignore;Hold
	// +kubebuilder:default=Ignore
	Pressure Treatment `json:"pressure,omitempty"`
	// NoScheduleTaint is the treatment of nodes with a NoSchedule taint that the pod does not tolerate. Kubernetes' own
	// node.kubernetes.io/* taints only ever hold.
	// +kubebuilder:validation:Enum=Hold;Remove
	// +kubebuilder:default=Hold
	NoScheduleTaint Treatment `json:"noScheduleTaint,omitempty"`
}

// Removal slows the removal of pods whose node is no longer eligible.
type Removal struct {
	// Grace is how long a node must stay ineligible before its pod is removed. It defaults to 30s with spec.rollout,
	// and otherwise to 0. In companion mode it needs the guard.
	Grace Duration `json:"grace,omitempty"`
	// Limit caps the removals in 10 minutes: a count, or a percentage of the nodes that have a pod, rounded up. Past
	// it, all pending removals wait for `rollcall promote --removals`, and so does a template that could no longer put a
	// pod on that many nodes. In companion mode without the guard it refuses the edit of the DaemonSet instead. With
	// spec.rollout it defaults to 10%, but at least 2, and 100% turns it off. Without spec.rollout there is no default.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : true",message="must be a count from 0 to 1000000, or a percentage from 0% to 100%"
	Limit *intstr.IntOrString `json:"limit,omitempty"`
}
