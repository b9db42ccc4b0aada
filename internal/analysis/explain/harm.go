package explain

import (
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan/harm"
)

// Harm is how one other workload has fared beside a release.
type Harm struct {
	v1alpha1.HarmedWorkload

	// Namespace, Kind and Name are empty unless the user may see the workload's pods. Pods with no controller have only the first.
	Namespace string `json:"namespace,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`
	// Message names the workload, if it can, and gives the counts.
	Message string `json:"message"`
}

func indexWorkloads(pods []*corev1.Pod) map[string]workload.Workload {
	byID := map[string]workload.Workload{}
	for _, pod := range pods {
		revision, id := workload.Of(pod)
		byID[id.String()] = revision.Workload
	}
	return byID
}

// describeHarm puts names to the counts in a policy's status, as far as the snapshot has the pods.
func (b *builder) describeHarm(stored *v1alpha1.DaemonSetPolicy) {
	p := b.report.Policy
	var evidence []v1alpha1.HarmedWorkload
	switch {
	case p == nil || !p.Current:
	case p.Failure != nil:
		evidence = p.Failure.Workloads
	case stored.Status.Harm != nil:
		evidence = stored.Status.Harm.Suspects
	}
	for _, counts := range evidence {
		b.report.NeedsAllPods = true
		w, seen := b.cluster.workloads()[counts.ID]
		name := w.String()
		switch unseen := b.cluster.unseen; {
		case seen:
		case unseen.Has(snapshot.OtherPods, "") || unseen.Has(snapshot.Pods, ""):
			name = "a workload whose pods could not be seen"
		default:
			name = "a workload whose pods are gone"
		}
		p.Harm = append(p.Harm, Harm{HarmedWorkload: counts, Namespace: w.Namespace, Kind: w.Kind, Name: w.Name, Message: name + ": " + harm.Describe(counts)})
	}
}
