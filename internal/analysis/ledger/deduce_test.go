package ledger

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

var noon = time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

type podEdit = func(*corev1.Pod)

// daemonPod is a ready pod of revision v1 on node-1, an hour old.
func daemonPod(name string, edits ...podEdit) *Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: name, UID: types.UID(name), ResourceVersion: "50", CreationTimestamp: metav1.NewTime(noon.Add(-time.Hour)),
			Labels:          map[string]string{appsv1.ControllerRevisionHashLabelKey: "v1"},
			OwnerReferences: []metav1.OwnerReference{(&cluster.DaemonSet{Name: "agent", UID: "ds"}).OwnerReference()},
		},
		Spec:   corev1.PodSpec{NodeName: "node-1"},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	return NewPod(pod, cluster.NewPod(pod))
}

func deleted(pod *corev1.Pod) {
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(noon.Add(30*time.Second))), new(int64(30))
}

func succeeded(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded} }

func of(hash string, created time.Duration) podEdit {
	return func(pod *corev1.Pod) {
		pod.Labels[appsv1.ControllerRevisionHashLabelKey], pod.CreationTimestamp = hash, metav1.NewTime(noon.Add(created))
	}
}

func marked(reason, message string) podEdit {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message})
	}
}

func claiming(cause plan.Cause, ago time.Duration) podEdit {
	return func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{cluster.DeletionCauseAnnotation: Claim(cause, noon.Add(-ago))}
	}
}

func rev(number int64, version string, spec corev1.PodSpec) *Revision {
	return &Revision{Hash: fmt.Sprint("v", number), Number: number, Version: version, Spec: func() *corev1.PodSpec { return &spec }}
}

var wantsBlue = corev1.PodSpec{NodeSelector: map[string]string{"pool": "blue"}}

// calm is a scene that gives the stock controller no reason to delete a pod.
func calm() ClusterState {
	return ClusterState{
		DaemonSet: &cluster.DaemonSet{UID: "ds", Template: &cluster.Template{}, Strategy: cluster.Strategy{Budget: intstr.FromInt32(1)}},
		Node:      &cluster.Node{Name: "node-1", Ready: true, Labels: map[string]string{"pool": "blue"}},
		Revisions: []*Revision{rev(1, "10", wantsBlue)}, Stock: true, Desired: 10,
	}
}

// brief gives the fields of a record that programs read.
func brief(d v1alpha1.Deletion) string {
	known := ""
	if !d.Inferred {
		known = "known"
	}
	return strings.Join(strings.Fields(strings.Join([]string{d.Cause, d.NewRevision, d.Label, d.Taint, string(d.Changed), known}, " ")), " ")
}

func TestDeduce(t *testing.T) {
	type edit = func(*Sighting, *ClusterState)
	pod := func(edits ...podEdit) edit {
		return func(s *Sighting, _ *ClusterState) { s.Pod = daemonPod("p", append(edits, deleted)...) }
	}
	revised := func(number int64, version string, spec corev1.PodSpec) edit {
		return func(_ *Sighting, c *ClusterState) { c.Revisions = append(c.Revisions, rev(number, version, spec)) }
	}
	undone := func(version string) edit {
		return func(_ *Sighting, c *ClusterState) {
			c.Revisions[0].Number, c.Revisions[0].Version = int64(len(c.Revisions)+1), version
		}
	}
	replacedBy := func(hash string) edit {
		return func(s *Sighting, _ *ClusterState) { s.Successor = daemonPod("next", of(hash, time.Second)).Pod }
	}
	beside := func(hash string, created time.Duration) edit {
		return func(s *Sighting, _ *ClusterState) { s.Peers = []*cluster.Pod{daemonPod("peer", of(hash, created)).Pod} }
	}
	paced := func(memory v1alpha1.Memory) edit {
		return func(_ *Sighting, c *ClusterState) {
			c.DaemonSet.Strategy.OnDelete = true
			c.Policy = &v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Rollout: &v1alpha1.Rollout{}}, Status: v1alpha1.DaemonSetPolicyStatus{Memory: memory}}
		}
	}
	term := func(key string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpExists}}}
	}
	var (
		updated     = revised(2, "40", wantsBlue)
		replaceMode = func(_ *Sighting, c *ClusterState) { c.Stock = false }
		unwatched   = func(s *Sighting, _ *ClusterState) { s.Unwatched = true }
		missed      = func(s *Sighting, _ *ClusterState) { s.Missed = true }
		vanished    = func(s *Sighting, _ *ClusterState) { s.Pod, s.Unwatched, s.Missed = daemonPod("p"), true, true }
		unlabelled  = func(_ *Sighting, c *ClusterState) {
			c.Former, c.Node = []FormerNode{{Node: c.Node}}, &cluster.Node{Name: "node-1"}
		}
		relabelled   = func(_ *Sighting, c *ClusterState) { c.Former = []FormerNode{{Node: &cluster.Node{Name: "node-1"}}} }
		lost         = func(s *Sighting, _ *ClusterState) { s.Pod, s.Missed = daemonPod("p"), true }
		ownerGoing   = func(_ *Sighting, c *ClusterState) { c.DaemonSet.Terminating = true }
		surging      = func(_ *Sighting, c *ClusterState) { c.DaemonSet.Strategy.Surge = true }
		stalled      = func(_ *Sighting, c *ClusterState) { c.Unavailable = 1 }
		nodeless     = func(_ *Sighting, c *ClusterState) { c.Node = nil }
		ownerless    = func(_ *Sighting, c *ClusterState) { c.DaemonSet = nil }
		tainted      = func(_ *Sighting, c *ClusterState) { c.Node.Taints = []corev1.Taint{{Key: "gpu", Effect: "NoExecute"}} }
		cordonPolicy = func(_ *Sighting, c *ClusterState) {
			c.Node.Cordoned = true
			c.Policy = &v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Eligibility: &v1alpha1.Eligibility{Cordoned: v1alpha1.TreatmentRemove}}}
		}
		eitherLabel = func(_ *Sighting, c *ClusterState) {
			c.Revisions[0] = rev(1, "10", corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term("gpu"), term("pool")}},
			}}})
		}
	)
	for _, c := range []struct {
		name, want string
		edits      []edit
	}{
		{"no motive", "External", nil},
		{"no motive, and the node may have flapped unseen", "Unknown", []edit{unwatched}},
		{"no motive, and the moment was missed", "Unknown", []edit{missed}},

		{"outdated", "Rollout v2", []edit{updated}},
		{"outdated, but rollcall would know", "External", []edit{updated, replaceMode}},
		{"outdated, and an earlier rollcall was at work", "Rollout v2", []edit{updated, replaceMode, unwatched}},
		{"outdated only since", "Unknown", []edit{revised(2, "60", wantsBlue), unwatched}},
		{"outdated twice over since", "Rollout v2", []edit{updated, revised(3, "60", wantsBlue), unwatched}},
		{"outdated under OnDelete", "External", []edit{updated, func(_ *Sighting, c *ClusterState) { c.DaemonSet.Strategy.OnDelete = true }}},
		{"outdated with no budget", "Unknown", []edit{updated, stalled}},
		{"unready pods need no budget", "Rollout v2", []edit{updated, stalled, pod(func(p *corev1.Pod) { p.Status.Conditions = nil })}},
		{"another hash of the same generation", "External", []edit{updated, pod(func(p *corev1.Pod) { p.Labels[cluster.GenerationLabel] = "4" }),
			func(_ *Sighting, c *ClusterState) { c.DaemonSet.TemplateGeneration = "4" }}},
		{"of a template that is yet to show", "External", []edit{pod(of("v2", 0), func(p *corev1.Pod) { p.Labels[cluster.GenerationLabel] = "10" }),
			func(_ *Sighting, c *ClusterState) { c.DaemonSet.TemplateGeneration = "9" }}},
		{"surge", "Rollout v2", []edit{updated, surging, beside("v2", 0)}},
		{"surge with no new pod", "External", []edit{updated, surging}},

		{"paced, and rollcall would know", "External", []edit{updated, paced(v1alpha1.Memory{})}},
		{"paced, with a slot", "Rollout v2", []edit{unwatched, paced(v1alpha1.Memory{Slots: []v1alpha1.Slot{{Node: "node-1", Revision: "v2"}}})}},
		{"paced, with a new successor", "Rollout v2", []edit{unwatched, paced(v1alpha1.Memory{StableRevision: "v2"}), replacedBy("v2")}},
		{"paced, on a node not reached", "Unknown", []edit{updated, unwatched, paced(v1alpha1.Memory{}), replacedBy("v1")}},
		{"paced, beside the new pod", "Rollout v2", []edit{updated, unwatched, surging, paced(v1alpha1.Memory{}), beside("v2", 0)}},
		{"paced, beside the pod that it was to replace", "Unknown", []edit{updated, unwatched, surging, paced(v1alpha1.Memory{}), pod(of("v2", 0)), beside("v1", 0)}},
		{"paced, and given stable after it went", "Unknown", []edit{updated, unwatched, paced(v1alpha1.Memory{StableRevision: "v1"}), pod(of("v2", 0)), replacedBy("v1")}},
		{"paced, and its revision has come back since", "Rollout v1", []edit{revised(2, "60", wantsBlue), unwatched, paced(v1alpha1.Memory{}), pod(of("v2", 0)), replacedBy("v1")}},
		{"paced, and undone after a further release", "Rollout v2", []edit{updated, revised(3, "45", wantsBlue), undone("60"), unwatched, paced(v1alpha1.Memory{}), replacedBy("v2")}},
		{"paced, given stable during a further release, and undone", "Unknown", []edit{revised(4, "60", wantsBlue), revised(3, "45", wantsBlue), unwatched,
			paced(v1alpha1.Memory{StableRevision: "v1"}), pod(of("v4", 0)), replacedBy("v1")}},
		{"paced, at some time beside an older pod, and undone", "Unknown", []edit{revised(4, "70", wantsBlue), revised(3, "55", wantsBlue), vanished, surging,
			paced(v1alpha1.Memory{StableRevision: "v3"}), pod(of("v4", 0)), beside("v1", -time.Minute)}},
		{"paced, and undone before the deletion", "Unknown", []edit{updated, undone("45"), unwatched, paced(v1alpha1.Memory{}), replacedBy("v2")}},
		{"paced, at some time, and undone", "Rollout v2", []edit{updated, undone("60"), vanished, paced(v1alpha1.Memory{StableRevision: "v1"}), replacedBy("v2")}},
		{"paced, at some time, and undone when complete", "Unknown", []edit{updated, undone("60"), vanished, paced(v1alpha1.Memory{StableRevision: "v2"}), replacedBy("v2")}},
		{"paced, at some time after an undo", "Unknown", []edit{updated, undone("45"), vanished, paced(v1alpha1.Memory{StableRevision: "v1"}), replacedBy("v2")}},
		{"paced, back to stable", "Rollback v0", []edit{unwatched, replacedBy("v0"),
			paced(v1alpha1.Memory{StableRevision: "v0", FailedRevisions: []v1alpha1.Failure{{Revision: "v1"}}})}},

		{"label left", "Placement pool Node", []edit{unlabelled}},
		{"label left and is back", "Placement pool Node", []edit{relabelled}},
		{"label is back, and the node has changed again", "Placement pool Node", []edit{relabelled, func(_ *Sighting, c *ClusterState) {
			c.Former = append([]FormerNode{{Node: c.Node}}, c.Former...)
		}}},
		{"label is back, and the pod is outdated", "Rollout v2", []edit{relabelled, updated}},
		{"label is back, and the rollout has no room", "Placement pool Node", []edit{relabelled, updated, stalled}},
		{"label left, and then the node", "Placement pool Node", []edit{relabelled, nodeless}},
		{"label left, and then the node of a pod that waited for it", "NodeRemoved", []edit{relabelled, nodeless, func(s *Sighting, _ *ClusterState) { s.Pod.Bound = false }}},
		{"label of the second term left", "Placement pool Node", []edit{eitherLabel, unlabelled}},
		{"label of the second term left just before the pod came", "Placement pool Node", []edit{eitherLabel, unlabelled, func(_ *Sighting, c *ClusterState) { c.Former[0].Until = "45" }}},
		{"label left after the pod was replaced", "Unknown", []edit{unlabelled, unwatched, replacedBy("v1")}},
		{"template narrowed", "Placement zone Template", []edit{revised(2, "40", corev1.PodSpec{NodeSelector: map[string]string{"zone": "a"}})}},
		{"template wants another value", "Placement pool Template", []edit{revised(2, "40", corev1.PodSpec{NodeSelector: map[string]string{"pool": "red"}})}},
		{"the pod's revision is pruned", "Placement pool", []edit{unlabelled, pod(of("v0", 0))}},
		{"taint", "Taint gpu:NoExecute Node", []edit{tainted}},
		{"taint manager", "Taint gpu:NoExecute Node", []edit{tainted, replaceMode, pod(marked(byTaintManager, ""))}},
		{"taint manager, and the taint is lifted", "Taint gpu:NoExecute Node", []edit{tainted, pod(marked(byTaintManager, "")), func(_ *Sighting, c *ClusterState) {
			c.Former, c.Node = []FormerNode{{Node: c.Node}}, calm().Node
		}}},
		{"toleration ran out", "Taint gpu:NoExecute", []edit{tainted, pod(marked(byTaintManager, "")),
			revised(2, "40", corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: "gpu", Operator: "Exists", TolerationSeconds: new(int64(5))}}})}},
		{"a taint that is tolerated for good is not to blame", "Taint gpu:NoExecute", []edit{pod(marked(byTaintManager, "")), func(_ *Sighting, c *ClusterState) {
			c.Node.Taints = []corev1.Taint{{Key: "infra", Effect: "NoExecute"}, {Key: "gpu", Effect: "NoExecute"}}
			c.Revisions[0] = rev(1, "10", corev1.PodSpec{Tolerations: []corev1.Toleration{
				{Key: "infra", Operator: "Exists"}, {Key: "gpu", Operator: "Exists", TolerationSeconds: new(int64(5))},
			}})
		}}},
		{"ineligible, with no controller at work", "Unknown", []edit{cordonPolicy, replaceMode, unwatched, func(s *Sighting, _ *ClusterState) { s.Unattended = true }}},
		{"cordon", "Cordon", []edit{cordonPolicy, replaceMode, unwatched}},
		{"stock knows no eligibility", "External", []edit{cordonPolicy}},

		{"node gone", "NodeRemoved", []edit{nodeless}},
		{"node gone, but the pod was outdated and has no mark", "Rollout v2", []edit{nodeless, updated}},
		{"node gone, and its outdated pod waited for it", "NodeRemoved", []edit{nodeless, updated, func(s *Sighting, _ *ClusterState) { s.Pod.Bound = false }}},
		{"node gone at some time", "Unknown", []edit{nodeless, unwatched}},
		{"node not listed", "External", []edit{nodeless, func(_ *Sighting, c *ClusterState) { c.Unlisted = true }}},
		{"pod garbage collector", "NodeRemoved", []edit{unwatched, pod(marked(byPodGC, ""))}},
		{"owner gone", "DaemonSetDeleted", []edit{ownerless}},
		{"owner going", "DaemonSetDeleted", []edit{updated, ownerGoing}},
		{"owner gone later", "Unknown", []edit{ownerless, unwatched, replacedBy("v1")}},
		{"owner gone later, by its history", "Unknown", []edit{ownerless, unwatched, func(s *Sighting, _ *ClusterState) { s.Outlived = true }}},

		{"vanished, outdated", "Rollout v2", []edit{lost, updated}},
		{"vanished, label left", "Placement pool Node", []edit{lost, unlabelled}},
		{"vanished, owner gone", "DaemonSetDeleted", []edit{lost, ownerGoing}},
		{"vanished, template narrowed", "Placement zone Template", []edit{lost, revised(2, "40", corev1.PodSpec{NodeSelector: map[string]string{"zone": "a"}})}},
		{"vanished when it had finished", "PodSucceeded", []edit{lost, nodeless, func(s *Sighting, _ *ClusterState) { s.Pod = daemonPod("p", succeeded) }}},
		{"vanished, outdated and label left", "Unknown", []edit{lost, updated, unlabelled}},
		{"vanished, outdated and label is back", "Unknown", []edit{lost, updated, relabelled}},
		{"vanished, outdated and node gone", "Unknown", []edit{lost, updated, nodeless}},
		{"vanished, outdated and owner gone", "Unknown", []edit{lost, updated, ownerGoing}},
		{"vanished, label left and owner gone", "Unknown", []edit{lost, unlabelled, ownerless}},

		{"succeeded", "PodSucceeded", []edit{pod(succeeded)}},
		{"succeeded because it was deleted", "Unknown", []edit{pod(succeeded), missed}},
		{"duplicate", "Duplicate", []edit{beside("v1", -2*time.Hour)}},
		{"duplicate of the same second", "Duplicate", []edit{beside("v1", -time.Hour)}},
		{"bound, beside one of the same second that is not", "External", []edit{beside("v1", -time.Hour), func(s *Sighting, _ *ClusterState) { s.Peers[0].Bound = false }}},
		{"vanished, and replaced in its first second", "Unknown", []edit{lost, beside("v1", -time.Hour)}},
		{"the elder of two", "External", []edit{beside("v1", 0)}},
		{"evicted in a rollout", "Evicted", []edit{updated, pod(marked(byEvictionAPI, ""))}},
		{"preempted", "Preempted", []edit{pod(marked(corev1.PodReasonPreemptionByScheduler, ""))}},
		{"restart", "Restart known", []edit{updated, pod(claiming("Restart", time.Second))}},
		{"roll", "Rollout v2 known", []edit{updated, replaceMode, pod(claiming("Rollout", time.Second))}},
		{"a claim from a clock that is ahead", "Restart known", []edit{pod(claiming("Restart", -time.Hour))}},
		{"a claim at the end of its life", "Restart known", []edit{pod(claiming("Restart", claimLife))}},
		{"a claim that a killed command left behind", "External", []edit{pod(claiming("Restart", claimLife+time.Second))}},
		{"a claim on a pod that vanished", "Restart known", []edit{missed, func(s *Sighting, _ *ClusterState) { s.Pod = daemonPod("p", claiming("Restart", time.Hour)) }}},
		{"a claim that no command makes", "External", []edit{pod(claiming("Taint", time.Second))}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, scene := Sighting{Pod: daemonPod("p", deleted)}, calm()
			for _, edit := range c.edits {
				edit(&s, &scene)
			}
			equal(t, brief(Deduce(s, scene)), c.want)
		})
	}
}

func TestAFailedPodsRecordHasItsExitCodeAndNothingThatItWrote(t *testing.T) {
	pod := daemonPod("p", deleted, func(pod *corev1.Pod) {
		exit := &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled", Message: "PASSWORD=hunter2"}
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Terminated: exit}}}}
	})
	equal(t, Deduce(Sighting{Pod: pod}, calm()).Detail, "the pod failed; container main exited with code 137 (OOMKilled)")
}

func TestMotivesThatCompeteAreBothNamed(t *testing.T) {
	scene := calm()
	scene.Node, scene.Revisions = nil, append(scene.Revisions, rev(2, "40", wantsBlue))
	equal(t, Deduce(Sighting{Pod: daemonPod("p"), Missed: true}, scene).Detail, "the deletion was not seen, and both NodeRemoved and Rollout would explain it")
}

func TestDetailsAreBounded(t *testing.T) {
	pod := daemonPod("p", deleted, marked(corev1.PodReasonPreemptionByScheduler, strings.Repeat("é", 9999)))
	if detail := Deduce(Sighting{Pod: pod}, calm()).Detail; len(detail) > maxDetail || !utf8.ValidString(detail) || !strings.HasSuffix(detail, "é...") {
		t.Errorf("detail of %d bytes: %q", len(detail), detail)
	}
}

func TestAnOwnersNameIsBounded(t *testing.T) {
	if pod := daemonPod("p", func(pod *corev1.Pod) { pod.OwnerReferences[0].Name = strings.Repeat("x", 900_000) }); len(pod.DaemonSet) > 253 {
		t.Errorf("its name of %d bytes would go into a record", len(pod.DaemonSet))
	}
}
