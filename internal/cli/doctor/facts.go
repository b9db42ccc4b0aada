package doctor

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/guarding"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/policy"
)

// Seen is the result of a read. If Err is set, an empty Value does not mean that there is nothing.
type Seen[T any] struct {
	Value T
	Err   error
}

func seen[T any](value T, err error) Seen[T] { return Seen[T]{value, err} }

// Facts are what Examine saw.
type Facts struct {
	// Now is the API server's time when the Leases were read.
	Now time.Time
	// Version is this program's, User who runs it, and Namespace where their rights are checked.
	Version, User, Namespace string

	Leases      Seen[[]Lease]
	Deployments Seen[[]Deployment]
	// ControllerManagers are the pods of kube-controller-manager. Most clusters show none.
	ControllerManagers []ControllerManager
	DaemonSets         Seen[[]DaemonSet]
	Policies           Seen[[]Policy]

	PolicyCRD, ClusterPolicyCRD, DeletionLogCRD CRD

	// Guard is whether the guard's policy and its binding exist.
	Guard      Seen[bool]
	Protection Seen[Protection]

	// Missing are the rights that the controller needs and lacks, and MissingToRecord those for the deletion record.
	Missing, MissingToRecord Seen[[]rights.Right]
	// MissingToKeep are those that it lacks to keep ConfigMaps.
	MissingToKeep Seen[[]rights.Right]
	UserRights    Seen[[]CommandRights]

	PodWebhook, DaemonSetWebhook Seen[*Webhook]
	// Reached is whether the API server called the pod webhook in a dry run.
	Reached    Seen[bool]
	PodDryRuns []PodDryRun
	// EditDryRun is nil if there is no edit that the DaemonSet webhook would refuse.
	EditDryRun *EditDryRun

	Notifications Notifications
}

// Lease is a leader election Lease of rollcall.
type Lease struct {
	Namespace string
	// Holder is empty once the Lease has been given up.
	Holder           string
	Renewed, Expires time.Time
	// Profile is what the latest holder wrote about itself.
	Profile leader.Profile
}

// Deployment is a Deployment that runs the controller.
type Deployment struct {
	types.NamespacedName

	Replicas, Ready int
	LeaseNamespace  string
	// ThroughService is set if its pods reach the API server through the Service kubernetes.
	ThroughService bool
	// Profile is what its pods would write to the Lease, except for the version.
	Profile leader.Profile
}

// ControllerManager is a pod of kube-controller-manager.
type ControllerManager struct {
	Name string
	// Controllers are the values of its --controllers; none if it has the default.
	Controllers []string
}

// DaemonSet is what a DaemonSet shows of its controller.
type DaemonSet struct {
	types.NamespacedName

	// Behind is set when status.observedGeneration stayed behind for as long as Examine waited.
	Behind bool
	// Edited is when anything but its status last changed; zero if the object does not say.
	Edited time.Time
	// StockWrote and RollcallWrote are when each last changed the status, if the object still says.
	StockWrote, RollcallWrote time.Time
}

// Policy is a DaemonSetPolicy.
type Policy struct {
	*v1alpha1.DaemonSetPolicy

	// Lag is how its status stayed behind for as long as Examine waited; nil if it is current.
	Lag error
}

// Protection is how far rollcall protects the cluster's DaemonSets.
type Protection struct {
	DaemonSets []Protected
	// InvalidSelectors has an error for each cluster policy that can select nothing.
	InvalidSelectors []error
}

// Protected is how far rollcall protects one DaemonSet.
type Protected struct {
	types.NamespacedName
	guarding.Standing

	// WhyNotSelected says why no cluster policy selects it.
	WhyNotSelected string
	// Marked is set if any of its pods is marked for the guard.
	OnDelete, Marked bool
	HeldBack         policy.Held
	// RolloutTime is how long its owner would wait for a paced rollout; 0 if there is no estimate.
	RolloutTime time.Duration
}

// CRD is one of rollcall's CustomResourceDefinitions.
type CRD struct {
	Name   string
	Served Seen[bool]
	// Definition is nil if there is none.
	Definition Seen[*Definition]
}

// Definition is an installed CustomResourceDefinition.
type Definition struct {
	Established, Terminating bool
	// Lacks are the fields and values that this program's definition has, and this one has not.
	Lacks []string
}

// CommandRights is a group of commands, and the rights for them that the user lacks.
type CommandRights struct {
	Commands string
	Missing  []rights.Right
}

// Webhook is one of the two webhook configurations.
type Webhook struct {
	// Address is the Service or URL that it calls.
	Address string
	// CAExpiry is when the last authority in its caBundle expires; zero if it has none.
	CAExpiry time.Time
}

// PodDryRun is a dry run of a pod that the pod webhook should give the stable revision.
type PodDryRun struct {
	DaemonSet types.NamespacedName
	Stable    string
	Result    Seen[probe.Result]
}

// EditDryRun is a dry run of an edit that the DaemonSet webhook should refuse.
type EditDryRun struct {
	DaemonSet types.NamespacedName
	Refused   Seen[bool]
}

// leaders returns the Leases that are held now.
func (f *Facts) leaders() []Lease {
	return slices.DeleteFunc(slices.Clone(f.Leases.Value), func(l Lease) bool { return l.Holder == "" || !l.Expires.After(f.Now) })
}

// handingOver reports whether no replica leads although one is ready, as happens briefly after a leader stops.
func (f *Facts) handingOver() bool {
	return f.Leases.Err == nil && len(f.leaders()) == 0 &&
		slices.ContainsFunc(f.Deployments.Value, func(d Deployment) bool { return d.Replicas > 0 && d.Ready > 0 && d.LeaseNamespace != "" })
}

// installed describes the controller that leads or, failing that, the one that should; nil if there is neither.
func (f *Facts) installed() (profile *leader.Profile, leaseNamespace string) {
	if leaders := f.leaders(); len(leaders) > 0 {
		return &leaders[0].Profile, leaders[0].Namespace
	}
	for _, deployment := range f.Deployments.Value {
		if deployment.Replicas > 0 {
			return &deployment.Profile, deployment.LeaseNamespace
		}
	}
	return nil, ""
}

// runsAs reports whether the installed controller is known to be in a mode.
func (f *Facts) runsAs(mode leader.Mode) bool {
	profile, _ := f.installed()
	return profile != nil && profile.Mode == mode
}
