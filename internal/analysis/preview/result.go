package preview

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
)

// Result is what applying a change would do to one DaemonSet. Its JSON is public, and its lists are never null.
type Result struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// DaemonSet and Policy say what becomes of the two objects; each is empty if there is none.
	DaemonSet Edit `json:"daemonSet,omitempty"`
	Policy    Edit `json:"policy,omitempty"`
	// ClusterPolicy names the one that the policy is inherited from after the change, if any.
	ClusterPolicy string `json:"clusterPolicy,omitempty"`
	// Approximate is set when the API server had no say in the result.
	Approximate        bool   `json:"approximate"`
	ApproximateBecause string `json:"approximateBecause,omitempty"`

	// Create, Replace and Remove are the nodes that get, change and lose their pod, in the order of events.
	Create  []string `json:"create"`
	Replace []string `json:"replace"`
	Remove  []string `json:"remove"`
	// Held are the nodes that are to lose their pod, and keep it only while something holds that back.
	Held []string `json:"held"`
	// Outdated are the nodes whose pod stays until someone deletes it.
	Outdated []string `json:"outdated"`
	// Blocked are the nodes that should get the new pod and are not reached.
	Blocked []string `json:"blocked"`
	// Stuck are the nodes of Create and Replace that do not end with the new pod available.
	Stuck []string `json:"stuck"`
	// Stalls is set when the rollout comes to a stop before its end.
	Stalls bool `json:"stalls"`
	// Fails are the codes for which the plan fails as a check. The caller sets them, from a FailOn.
	Fails []Code `json:"fails,omitempty"`

	// Changes are those of the template, then of the strategy.
	Changes []explain.Difference `json:"changes"`
	// Removals, Holds and Blocks give the reasons for Remove, Held and Blocked, the largest group first.
	Removals []Finding `json:"removals"`
	Holds    []Finding `json:"holds"`
	Blocks   []Finding `json:"blocks"`
	Warnings []Finding `json:"warnings"`

	// Pace describes the budget in a phrase.
	Pace string `json:"pace,omitempty"`
	// Paced is set when a policy decides the order.
	Paced bool `json:"paced"`
	// Staged is set for a first install that goes through the waves.
	Staged bool `json:"staged,omitempty"`
	// Rollback is set when the template is the stable revision or the previous one, to which the nodes return without waves.
	Rollback bool `json:"rollback,omitempty"`
	// Probation is how long the gates go on after the last wave. Estimate leaves it out.
	Probation Seconds `json:"probationSeconds,omitempty"`
	// ForNextTemplate is set when no pod is replaced now, so that the rest is about the next change of the template.
	ForNextTemplate bool   `json:"rehearsal,omitempty"`
	Waves           []Wave `json:"waves"`
	// PrePull is nil if no node pulls the images first.
	PrePull *PrePull `json:"prePull,omitempty"`
	// Steps are those of each node's update in a paced rollout, in order. StepPrePull is only for the nodes of PrePull.
	Steps []Step `json:"steps"`
	// Evictions are the pods that drains would move, as they are placed now.
	Evictions []Eviction `json:"evictions"`
	// Gates are those that will judge the waves.
	Gates []Gate `json:"gates"`
	// Stops are where the rollout waits for something that the preview takes as given at once.
	Stops []Finding `json:"stops"`
	// Estimate is nil when no pod is started.
	Estimate *Estimate `json:"estimate,omitempty"`
	Startup  *Startup  `json:"startup,omitempty"`
	Sizing   []Sizing  `json:"sizing"`

	// Running is how many nodes have a pod now.
	Running int `json:"running"`

	// Awaited is the waitFor that the change's rollout must get past, as in policy.Waits.
	Awaited []v1alpha1.Dependency `json:"-"`
}

func newResult(name types.NamespacedName) *Result {
	return &Result{
		Namespace: name.Namespace, Name: name.Name,
		Create: []string{}, Replace: []string{}, Remove: []string{}, Held: []string{}, Outdated: []string{}, Blocked: []string{}, Stuck: []string{},
		Removals: []Finding{}, Holds: []Finding{}, Blocks: []Finding{}, Warnings: []Finding{}, Stops: []Finding{},
		Changes: []explain.Difference{}, Waves: []Wave{}, Gates: []Gate{}, Steps: []Step{}, Evictions: []Eviction{}, Sizing: []Sizing{},
	}
}

func (r *Result) warn(findings ...Finding) { r.Warnings = append(r.Warnings, findings...) }

func (r *Result) changesSpec() bool {
	return r.DaemonSet != Unchanged || (r.Policy != Unchanged && r.Policy != "")
}

// Losses counts the nodes that are to lose their pod, now or once a hold ends.
func (r *Result) Losses() int { return len(r.Remove) + len(r.Held) }

// Edit is what a change does to an object.
type Edit string

// The values of Edit.
const (
	Created   Edit = "created"
	Changed   Edit = "changed"
	Unchanged Edit = "unchanged"
	// Removed is said of an inherited policy, when no cluster policy selects the DaemonSet any more.
	Removed Edit = "removed"
)

// Finding is one thing to say, and the nodes that it is about. It may hold text from the cluster.
type Finding struct {
	Code    Code     `json:"code"`
	Message string   `json:"message"`
	Fix     string   `json:"fix,omitempty"`
	Nodes   []string `json:"nodes,omitempty"`
}

// Wave is the nodes of one wave whose pod is replaced.
type Wave struct {
	Name  string   `json:"name"`
	Nodes []string `json:"nodes"`
	// Start is counted from the apply.
	Start    Seconds           `json:"startSeconds"`
	Soak     Seconds           `json:"soakSeconds"`
	Approval v1alpha1.Approval `json:"approval"`
}

// Estimate is what a rollout costs. If it stalls, that is up to the stall.
type Estimate struct {
	// Duration includes soaks, and leaves out stops.
	Duration Seconds `json:"seconds"`
	// GapNodes is the most nodes that the rollout leaves without a Ready pod at once, and Gap the longest that one is.
	GapNodes int     `json:"gapNodes"`
	Gap      Seconds `json:"gapSeconds"`
}

// Sizing is the estimate for one budget.
type Sizing struct {
	Budget string `json:"budget"`
	// Nodes is the budget as a count.
	Nodes int `json:"nodes"`
	// Planned marks the budget that the change has.
	Planned bool `json:"planned"`
	Stalls  bool `json:"stalls"`
	Estimate
}

// Seconds is a span of time.
type Seconds int64

func seconds(d time.Duration) Seconds { return Seconds(d.Round(time.Second) / time.Second) }

// Duration converts the span.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }
