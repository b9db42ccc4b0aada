package dump

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// standInForRevisions adds the revision of a DaemonSet's template where the dump lacks it, and its pods would therefore seem
// outdated. The DaemonSet's status says how many are up to date, and their images say which.
func standInForRevisions(s *snapshot.Snapshot) {
	pods := daemonPods(s)
	for _, object := range s.DaemonSets {
		ds, err := cluster.NewDaemonSet(object)
		if err != nil || !s.Unseen.Hides(snapshot.Revisions, ds.Namespace, ds.Name) {
			continue
		}
		history := revision.NewHistory(ds, nil, "")
		if hash := currentHash(ds, history.Current, pods[nameOf(object)]); hash != "" {
			standIn := history.Required[0].Object
			standIn.UID, standIn.Labels[appsv1.ControllerRevisionHashLabelKey] = "unseen-"+ds.UID, hash
			s.Revisions = append(s.Revisions, standIn)
		}
	}
}

// currentHash returns the hash of the pods that run the template. It is empty if none does, or if their own labels show that.
func currentHash(ds *cluster.DaemonSet, current *revision.Revision, pods []*corev1.Pod) string {
	updated := int(ds.Status.UpdatedNumberScheduled)
	switch {
	case ds.Status.ObservedGeneration >= ds.Generation:
	case ds.Generation == 1:
		updated = len(pods)
	default:
		return ""
	}
	// Of two groups that fit alike, the newer one is taken.
	pods = slices.SortedStableFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	recognised, counts := 0, map[string]int{}
	for _, pod := range pods {
		if counts[hashOf(pod)]++; current.Runs(cluster.NewPod(pod)) {
			recognised++
		}
	}
	if recognised >= updated {
		return ""
	}
	// Admission may rewrite images, so the exact count will do too.
	for _, fits := range []func(*corev1.Pod) bool{
		func(pod *corev1.Pod) bool { return counts[hashOf(pod)] == updated && hasImagesOf(pod, ds.Template) },
		func(pod *corev1.Pod) bool { return hasImagesOf(pod, ds.Template) },
		func(pod *corev1.Pod) bool { return counts[hashOf(pod)] == updated },
	} {
		if i := slices.IndexFunc(pods, fits); i >= 0 {
			return hashOf(pods[i])
		}
	}
	return ""
}

func hashOf(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }

func hasImagesOf(pod *corev1.Pod, template *cluster.Template) bool {
	return !slices.ContainsFunc(template.Typed.Spec.Containers, func(wanted corev1.Container) bool {
		return !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == wanted.Name && c.Image == wanted.Image })
	})
}
