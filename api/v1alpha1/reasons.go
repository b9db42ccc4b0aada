package v1alpha1

// Reason says why a rollout is in its phase, for programs. Conditions and failed revisions carry one. Later releases
// may add more.
type Reason string

// The values of Reason.
const (
	// ReasonUpToDate means that there is nothing to roll out.
	ReasonUpToDate Reason = "UpToDate"
	// ReasonInstalling means that the DaemonSet is new: its first install is under way, or none of its pods is available yet.
	ReasonInstalling Reason = "Installing"
	// ReasonUpdating means that pods are being replaced or removed.
	ReasonUpdating Reason = "Updating"
	// ReasonSoaking means that a wave is soaking, or its gates are being checked.
	ReasonSoaking Reason = "Soaking"
	// ReasonRollingBack means that nodes are returning to the stable revision.
	ReasonRollingBack Reason = "RollingBack"
	// ReasonRetrying means that someone ran `rollcall retry`, and the controller has yet to act on it.
	ReasonRetrying Reason = "Retrying"
	// ReasonPaused means that someone ran `rollcall pause`.
	ReasonPaused Reason = "Paused"
	// ReasonAwaitingApproval means that the rollout needs `rollcall promote`.
	ReasonAwaitingApproval Reason = "AwaitingApproval"
	// ReasonAwaitingDrain means that the nodes that are left have yet to be drained.
	ReasonAwaitingDrain Reason = "AwaitingDrain"
	// ReasonAwaitingWorkload means that a workload in waitFor has yet to finish its rollout.
	ReasonAwaitingWorkload Reason = "AwaitingWorkload"
	// ReasonDependencyCycle means that DaemonSets wait for each other through waitFor, so that none of their rollouts can
	// start.
	ReasonDependencyCycle Reason = "DependencyCycle"
	// ReasonOutsideWindow means that no window is open.
	ReasonOutsideWindow Reason = "OutsideWindow"
	// ReasonEmptyWave means that the wave has no node on which to try the target.
	ReasonEmptyWave Reason = "EmptyWave"
	// ReasonNoMatchingNode means that the target matches no node.
	ReasonNoMatchingNode Reason = "NoMatchingNode"
	// ReasonUnproven means that the target has not stayed available on any node, and so goes to no more of them.
	ReasonUnproven Reason = "Unproven"
	// ReasonSoakInterrupted means that a wave's soak has had to start again many times, as its pods do not stay available.
	ReasonSoakInterrupted Reason = "SoakInterrupted"
	// ReasonPodsFailing means that there is nothing to roll out, but the pods are failing on all nodes, or on more than
	// maxDown.
	ReasonPodsFailing Reason = "PodsFailing"
	// ReasonHeldBack means that the policy no longer has spec.rollout, and what that held back is still held.
	ReasonHeldBack Reason = "HeldBack"
	// ReasonTooManyDown means that more nodes are unavailable than maxDown allows, or most of those with a first pod.
	ReasonTooManyDown Reason = "TooManyDown"
	// ReasonCreationRefused means that the API server would refuse the new pod, so the old one stays.
	ReasonCreationRefused Reason = "CreationRefused"
	// ReasonGateUnknown means that a Prometheus gate cannot be evaluated, or that a webhook gate has neither passed nor failed.
	ReasonGateUnknown Reason = "GateUnknown"
	// ReasonRemovalsHeld means that removals are past removal.limit.
	ReasonRemovalsHeld Reason = "RemovalsHeld"
	// ReasonInvalidPolicy means that the policy cannot be followed, as with an unknown time zone or no Prometheus
	// address.
	ReasonInvalidPolicy Reason = "InvalidPolicy"
	// ReasonNoDaemonSet means that the policy's namespace has no DaemonSet of its name.
	ReasonNoDaemonSet Reason = "NoDaemonSet"
	// ReasonTooManyRestarts means that the target failed the gate maxRestarts.
	ReasonTooManyRestarts Reason = "TooManyRestarts"
	// ReasonDeadlineExceeded means that a node had no available pod within progressDeadline.
	ReasonDeadlineExceeded Reason = "DeadlineExceeded"
	// ReasonNodeWentDown means that a node went down after it got the target, and did not come back or kept rebooting.
	ReasonNodeWentDown Reason = "NodeWentDown"
	// ReasonMetricOutOfRange means that the target failed a Prometheus gate.
	ReasonMetricOutOfRange Reason = "MetricOutOfRange"
	// ReasonWebhookGateFailed means that a webhook gate answered with status 412.
	ReasonWebhookGateFailed Reason = "WebhookGateFailed"
	// ReasonHarmSuspected means that other pods suffer on updated nodes, and the wave waits to see whether the target is why.
	ReasonHarmSuspected Reason = "HarmSuspected"
	// ReasonWorkloadsHarmed means that the target failed the gate workloads.
	ReasonWorkloadsHarmed Reason = "WorkloadsHarmed"
	// ReasonNodeConditionTrue means that one of nodeConditions turned true on a node after it got the target.
	ReasonNodeConditionTrue Reason = "NodeConditionTrue"
	// ReasonAborted means that someone ran `rollcall abort`.
	ReasonAborted Reason = "Aborted"
	// ReasonStableFailing means that a rollback has halted because the stable revision no longer starts.
	ReasonStableFailing Reason = "StableFailing"
	// ReasonTemplateChanged means that a new template took the place of the one being rolled out. Only the history has it.
	ReasonTemplateChanged Reason = "TemplateChanged"
	// ReasonTemplateReverted means that the template went back to a stable revision. Only the history has it.
	ReasonTemplateReverted Reason = "TemplateReverted"
	// ReasonNoLongerPaced means that the policy, or its spec.rollout, went during the rollout. Only the history has it.
	ReasonNoLongerPaced Reason = "NoLongerPaced"

	// ReasonAwaitingStock means that, in companion mode, the stock controller has yet to see the latest change to the
	// DaemonSet.
	ReasonAwaitingStock Reason = "AwaitingStockController"
	// ReasonWebhookUnavailable means that, in companion mode, a pod stays because the webhook would not make its
	// replacement stable.
	ReasonWebhookUnavailable Reason = "WebhookUnavailable"
	// ReasonCompanionMode means that the policy asks for more than companion mode can do. Only the condition Limited
	// has it.
	ReasonCompanionMode Reason = "CompanionMode"
	// ReasonConfigNotKept means that the controller may not read the DaemonSet's ConfigMaps, or cannot store copies of them. Only
	// the condition Limited has it.
	ReasonConfigNotKept Reason = "ConfigNotKept"
	// ReasonGuardLifted means that someone has lifted the guard from some pods, so that the stock controller replaces them.
	// The condition Guarded has it too.
	ReasonGuardLifted Reason = "GuardLifted"
	// ReasonGuardProved means that a dry run has shown the guard's refusal, and the pods are marked. Only the condition
	// Guarded has it.
	ReasonGuardProved Reason = "GuardProved"
	// ReasonGuardMissing means that the API server does not refuse the dry run, as when the guard is not installed. Only the
	// condition Guarded has it.
	ReasonGuardMissing Reason = "GuardMissing"
	// ReasonStockUserDiffers means that the stock controller does not act as a user that the guard names. Only the condition
	// Guarded has it.
	ReasonStockUserDiffers Reason = "StockUserDiffers"
	// ReasonPodsUnmarked means that some pods do not have the guard's annotation yet, or cannot be given it. Only the
	// condition Guarded has it.
	ReasonPodsUnmarked Reason = "PodsUnmarked"
	// ReasonNoPods means that the DaemonSet has no pod on which to try the guard. Only the condition Guarded has it.
	ReasonNoPods Reason = "NoPods"
)
