package v1alpha1

// ConfigHandling says what a rollout does about the ConfigMaps that a DaemonSet's pods use.
// +kubebuilder:validation:Enum=Restore;Rollout;Ignore
type ConfigHandling string

// The values of ConfigHandling.
const (
	ConfigRestore ConfigHandling = "Restore"
	ConfigRollout ConfigHandling = "Rollout"
	ConfigIgnore  ConfigHandling = "Ignore"
)
