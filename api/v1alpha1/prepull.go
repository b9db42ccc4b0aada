package v1alpha1

// PrePull says on which nodes a release's images are pulled before the working pod is touched.
// +kubebuilder:validation:Enum=FirstWave;All;Never
type PrePull string

// The values of PrePull.
const (
	PrePullFirstWave PrePull = "FirstWave"
	PrePullAll       PrePull = "All"
	PrePullNever     PrePull = "Never"
)

// The reasons of spec.rollout.prePull.
const (
	// ReasonPrePulling means that the next nodes keep their pod until they have pulled the target's images.
	ReasonPrePulling Reason = "PrePulling"
	// ReasonImagePullFailed means that a node could not pull an image of the target within progressDeadline. It has kept its pod.
	ReasonImagePullFailed Reason = "ImagePullFailed"
)

// StepPrePull pulls the target's images. It comes before the node has a slot, and so is never stored.
const StepPrePull SlotStep = "PrePull"

// What that step waits for.
const (
	// WaitImages is a pull that has met no error.
	WaitImages StepReason = "Images"
	// WaitPullError is a pull that has failed, and that the kubelet tries again.
	WaitPullError StepReason = "PullError"
)
