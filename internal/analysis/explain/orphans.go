package explain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/text"
)

// isOrphan reports whether a pod has no owner, and runs from some template. Deleting a DaemonSet with --cascade=orphan leaves such pods.
func isOrphan(pod *corev1.Pod) bool {
	return hashOf(pod) != "" && metav1.GetControllerOfNoCopy(pod) == nil && pod.DeletionTimestamp == nil && cluster.OccupiesNode(pod)
}

// leftBehind reports whether a pod is an orphan of this daemon that the selector does not match, so that nothing adopts it.
// It has the DaemonSet's name or, after a renaming, its containers.
func (b *builder) leftBehind(pod *corev1.Pod) bool {
	if !isOrphan(pod) || pod.Namespace != b.ds.Namespace || b.ds.Selector.Matches(labels.Set(pod.Labels)) {
		return false
	}
	suffix, named := strings.CutPrefix(pod.Name, revision.PodName(b.ds, ""))
	return (named && !strings.Contains(suffix, "-")) || slices.EqualFunc(pod.Spec.Containers, b.ds.Template.Typed.Spec.Containers, func(x, y corev1.Container) bool {
		return x.Name == y.Name && x.Image == y.Image
	})
}

func (b *builder) orphansOn(node string) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(b.cluster.orphans[node]), func(pod *corev1.Pod) bool { return !b.leftBehind(pod) })
}

// orphanReasons tells of the pods on a node that an earlier DaemonSet left behind.
func (b *builder) orphanReasons(s *plan.NodeStatus) (reasons []Reason) {
	for _, pod := range b.orphansOn(s.Name) {
		reason := Reason{
			Code: Orphaned, Severity: Fault, brief: "ownerless pod", groupKey: string(s.State),
			Message: "pod " + pod.Name + " runs here with no owner: an earlier DaemonSet left it, and this one's selector does not match it",
		}
		switch {
		case s.State == fleet.Available:
			reason.Fix, reason.Command = "delete it, as the node now runs the daemon twice", deletePod(pod)
		case s.Verdict.Outcome != placement.Run:
			reason.Severity, reason.Fix = Cause, "delete it if the node needs no daemon: nothing would replace it"
		default:
			reason.Severity, reason.Fix = Cause, "keep it until the new pod is available, unless it is what keeps that from starting"
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

// warnOfOrphans gives one command for all the pods that were left behind, once every one of them can be spared.
func (b *builder) warnOfOrphans() {
	var names []string
	for _, s := range b.survey.Nodes {
		for _, pod := range b.orphansOn(s.Name) {
			if s.State != fleet.Available {
				return
			}
			names = append(names, pod.Name)
		}
	}
	if len(names) > 1 {
		b.report.Warnings = append(b.report.Warnings, Reason{
			Code: Orphaned, Severity: Fault, Message: text.Count(len(names), "pod") + " of an earlier DaemonSet run with no owner, each beside an available pod of this one",
			Fix: "delete them", Command: kubectl(append([]string{"delete", "pod", "-n", b.ds.Namespace}, names...)...),
		})
	}
}
