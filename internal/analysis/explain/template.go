package explain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// describeTemplate fills in the revision, the strategy, and how the revisions that pods still run differ.
func (b *builder) describeTemplate() {
	r := b.report
	r.Images = []string{}
	for _, container := range b.ds.Template.Typed.Spec.Containers {
		r.Images = append(r.Images, container.Image)
	}
	switch own := b.ds.Strategy; {
	case b.paced():
		r.Strategy = "paced by the policy, " + b.survey.Rules.Strategy.Pace()
	case own.OnDelete:
		r.Strategy = "OnDelete"
	default:
		r.Strategy = "RollingUpdate, " + own.Pace()
	}
	// Without the stored revisions, the planner can only guess at the hash.
	if !b.cluster.unseen.Hides(snapshot.Revisions, b.ds.Namespace, b.ds.Name) {
		r.Revision = b.survey.History.Current.Hash
	}
	var outdated []*cluster.Pod
	for _, s := range b.survey.Nodes {
		for _, pod := range s.Pods {
			if r.Revision == "" && b.survey.History.Current.Runs(pod) {
				r.Revision = pod.Hash()
			}
		}
		if pod := s.Pod(); pod != nil && !s.Updated {
			outdated = append(outdated, pod)
		}
	}
	for _, pods := range Partition(outdated, (*cluster.Pod).Hash) {
		r.OldRevisions = append(r.OldRevisions, b.oldRevision(pods[0], len(pods)))
	}
}

// oldRevision compares the revision of a pod, which some nodes run, with the template.
func (b *builder) oldRevision(pod *cluster.Pod, nodes int) OldRevision {
	old := OldRevision{Revision: pod.Hash(), Nodes: nodes, Differences: []Difference{}}
	if stored := b.survey.History.Find(pod.Hash()); stored != nil {
		old.Differences = append(old.Differences, Diff(stored.Template, b.ds.Template, b.cluster.Values)...)
		old.Differences = append(old.Differences, configDifferences(stored, b.survey.History.Current)...)
		return old
	}
	old.ImagesOnly = true
	running, wanted := &b.cluster.podObject(pod).Spec, &b.ds.Template.Typed.Spec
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
