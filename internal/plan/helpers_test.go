package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	slowPull = 20 * time.Second
	// kubeletRetry is how often a kubelet tries a sandbox or a pull again.
	kubeletRetry = 5 * time.Second
)

// registry is what a rig's helper pods meet. An image named missing does not exist, one named invalid has a malformed name, and one named
// slow takes slowPull. Any other is pulled at once.
type registry struct {
	registryDown bool
	// hindrance has what is wrong with a node: full (rejects the pod), offline (cannot pull) or no-address (gives it no sandbox).
	hindrance map[string]string
	// onHelper, if set, is told of each new helper pod.
	onHelper func(*cluster.Helper)
}

// editHelpers carries out one of these commands, if it is given one:
//
//	registry up|down      hinder NODE,... [full|offline|no-address]      delete-helpers
func (r *rig) editHelpers(verb string, args []string) bool {
	switch verb {
	case "registry":
		r.registryDown = args[0] == "down"
	case "hinder":
		for node := range strings.SplitSeq(args[0], ",") {
			r.hindrance[node] = strings.Join(args[1:], "")
		}
	case "delete-helpers":
		for _, name := range slices.Sorted(maps.Keys(r.Helpers)) {
			r.RemoveHelper(name)
		}
	default:
		return false
	}
	return true
}

func (r *rig) help(pod *cluster.Helper, h *revision.Helper) {
	if r.onHelper != nil {
		r.onHelper(pod)
	}
	pod.Stage = cluster.Unseen
	var again func()
	run := func(pod *cluster.Helper) {
		if r.runHelper(pod, h); pod.Ended == "" && pod.Stage != cluster.Pulled {
			r.After(kubeletRetry, again)
		}
	}
	again = func() { r.ChangeHelper(pod, run) }
	run(pod)
}

func (r *rig) runHelper(pod *cluster.Helper, h *revision.Helper) {
	image, node, age, hindrance := imageOf(h.Revision.Template), r.Nodes[pod.Node], r.Now.Sub(pod.Created), r.hindrance[pod.Node]
	blocked := hindrance == "no-address" || (r.neighbours != nil && r.neighbours.effects[pod.Node] == "blocks")
	switch kind, _, _ := strings.Cut(image, "-"); {
	case node == nil || node.Down():
	case age >= h.Lifetime:
		pod.Ended, pod.Expired, pod.PullError = "it was active for too long", true, nil
	case hindrance == "full":
		pod.Ended = "the node has no room"
	case blocked && pod.Stage < cluster.Sandboxed && (h.Purpose != cluster.PrePull || !h.Revision.Template.Typed.Spec.HostNetwork):
		pod.Stage = cluster.Accepted
	case h.Purpose != cluster.PrePull:
		pod.Stage = cluster.Sandboxed
	case kind == "missing" || kind == "invalid" || r.registryDown || hindrance == "offline":
		pod.Stage, pod.PullError = cluster.Sandboxed, &cluster.PullError{Image: image, Message: "not found", Invalid: kind == "invalid"}
	case kind == "slow" && age < slowPull:
		pod.Stage = cluster.Accepted
	default:
		pod.Stage, pod.PullError, pod.Ended = cluster.Pulled, nil, "the pod failed"
	}
}

func (r *rig) describeHelpers() (lines []string) {
	var pods []string
	for _, pod := range r.Helpers {
		pods = append(pods, fmt.Sprintf("%s=%s", pod.Node, pod.Purpose))
	}
	if slices.Sort(pods); len(pods) > 0 {
		lines = append(lines, "helpers: "+strings.Join(pods, " "))
	}
	return lines
}

// checkPulledFirst fails if a working pod is given up for an image that does not exist, unless the pull was rightly skipped.
func (a *auditor) checkPulledFirst(action work.Action) {
	if action.Op != work.Delete || action.Cause != work.CauseRollout || !strings.HasPrefix(imageOf(action.Revision.Template), "missing") || a.StockActs {
		return
	}
	progress := a.stored.Progress
	if a.rules.Rollout == nil || a.rules.Rollout.PrePull == v1alpha1.PrePullNever || progress == nil || progress.AdmitsNewNodes || a.writesFailed || len(a.hindrance) > 0 {
		return
	}
	// A node that was unwell when it got its slot may have recovered since.
	if action.Pod.Ready && a.hasWorkingPod(action.Node) && !slices.Contains(a.stored.Excused.Names, action.Node) && a.image(action.Pod.Hash()) != imageOf(action.Revision.Template) && a.PodLag == 0 {
		a.failf("deleted the working pod on %s for an image that cannot be pulled", action.Node)
	}
}

// checkNoHelpers is for a rollout that is at rest. Only a node that the release has passed over may go on trying to pull.
func (a *auditor) checkNoHelpers() {
	for _, pod := range a.Helpers {
		if a.Policy == nil || pod.Purpose != cluster.PrePull || !strings.Contains(a.Policy.Status.Reason, "keeps its pod") {
			a.failf("a %s pod is left on %s", pod.Purpose, pod.Node)
		}
	}
}
