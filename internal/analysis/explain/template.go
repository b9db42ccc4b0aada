package explain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// describeTemplate fills in the revision, the strategy, and how the revisions that pods still run differ.
func (q *inquiry) describeTemplate() {
	r := q.report
	r.Images = []string{}
	for _, container := range q.ds.Template.Typed.Spec.Containers {
		r.Images = append(r.Images, container.Image)
	}
	r.Strategy = q.strategy()
	// Without the stored revisions, the planner can only guess at the hash.
	if !q.unseen.Has(snapshot.Revisions, q.ds.Namespace) {
		r.Revision = q.survey.History.Current.Hash
	}
	at := map[string]int{}
	for _, s := range q.survey.Nodes {
		for _, pod := range s.Pods {
			if r.Revision == "" && q.survey.History.Current.Runs(pod) {
				r.Revision = pod.Hash()
			}
		}
		if pod := s.Pod(); pod != nil && !s.Updated {
			if _, known := at[pod.Hash()]; !known {
				at[pod.Hash()], r.OldRevisions = len(r.OldRevisions), append(r.OldRevisions, q.compare(pod))
			}
			r.OldRevisions[at[pod.Hash()]].Nodes++
		}
	}
	slices.SortStableFunc(r.OldRevisions, func(a, b OldRevision) int { return cmp.Compare(b.Nodes, a.Nodes) })
}

func (q *inquiry) strategy() string {
	switch own := q.ds.Strategy; {
	case q.paced():
		return "paced by the policy, " + q.survey.Rules.Strategy.Pace()
	case own.OnDelete:
		return "OnDelete"
	default:
		return "RollingUpdate, " + own.Pace()
	}
}

func (q *inquiry) compare(pod *cluster.Pod) OldRevision {
	old := OldRevision{Revision: pod.Hash(), Differences: []Difference{}}
	if stored := q.survey.History.Find(pod.Hash()); stored != nil {
		old.Differences = append(old.Differences, Diff(stored.Template, q.ds.Template)...)
		return old
	}
	old.ImagesOnly = true
	running, wanted := &q.whole(pod).Spec, &q.ds.Template.Typed.Spec
	images := func(field string, from, to []corev1.Container) {
		for _, container := range to {
			difference := Difference{Path: "spec." + field + "[" + container.Name + "].image", To: container.Image}
			if i := slices.IndexFunc(from, func(c corev1.Container) bool { return c.Name == container.Name }); i >= 0 {
				difference.From = from[i].Image
			}
			if difference.From != difference.To {
				old.Differences = append(old.Differences, difference)
			}
		}
	}
	images("initContainers", running.InitContainers, wanted.InitContainers)
	images("containers", running.Containers, wanted.Containers)
	return old
}
