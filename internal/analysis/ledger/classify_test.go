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

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

var noon = time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

type podEdit = func(*corev1.Pod)

func daemonPod(name string, edits ...podEdit) *Pod {
	pod := podObject(name, edits...)
	return NewPod(pod, cluster.NewPod(pod))
}

// podObject is a ready pod of revision v1 on node-1, an hour old.
func podObject(name string, edits ...podEdit) *corev1.Pod {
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
	return pod
}

func terminating(pod *corev1.Pod) {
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

func claiming(cause work.Cause, ago time.Duration) podEdit {
	return func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{cluster.DeletionCauseAnnotation: Claim(cause, noon.Add(-ago))}
	}
}

func rev(number int64, version string, spec corev1.PodSpec) *podRevision {
	template := &cluster.Template{Typed: corev1.PodTemplateSpec{Spec: spec}}
	return &podRevision{hash: fmt.Sprint("v", number), number: number, version: version, template: func() (*cluster.Template, error) { return template, nil }}
}

var wantsBlue = corev1.PodSpec{NodeSelector: map[string]string{"pool": "blue"}}

// brief gives the fields of a record that programs read.
func brief(d v1alpha1.Deletion) string {
	known := ""
	if !d.Inferred {
		known = "known"
	}
	return strings.Join(strings.Fields(strings.Join([]string{d.Cause, d.NewRevision, d.Label, d.Taint, string(d.Changed), known}, " ")), " ")
}

// deletionCase is a deletion at version 50, in a cluster that gives the stock controller no reason for it until edited.
type deletionCase struct {
	*fixture

	d observedDeletion
}

func recordFor(edits ...func(*deletionCase)) v1alpha1.Deletion {
	c := &deletionCase{newFixture(), observedDeletion{pod: daemonPod("p", terminating), version: "50", desired: 10, seen: noon}}
	for _, edit := range edits {
		edit(c)
	}
	c.pending = append(c.pending, &c.d)
	return c.TakeRecords(noon.Add(lagTime), false)[0].Deletion
}

func withPod(edits ...podEdit) func(*deletionCase) {
	return func(c *deletionCase) { c.d.pod = daemonPod("p", append(edits, terminating)...) }
}

func TestCauses(t *testing.T) {
	type edit = func(*deletionCase)
	pod := withPod
	revised := func(number int64, version string, spec corev1.PodSpec) edit {
		return func(c *deletionCase) { c.addRevision(rev(number, version, spec)) }
	}
	// undone renumbers v1, in a gap: its earlier number was never seen.
	undone := func(version string) edit {
		return func(c *deletionCase) {
			all := c.revisions["ds"]
			all[0].number, all[0].version = int64(len(all)+1), version
		}
	}
	replacedBy := func(hash string) edit {
		return func(c *deletionCase) { c.d.replacement = daemonPod("next", of(hash, time.Second)).Pod }
	}
	beside := func(hash string, created time.Duration) edit {
		return func(c *deletionCase) { c.d.peers = []*cluster.Pod{daemonPod("peer", of(hash, created)).Pod} }
	}
	paced := func(memory v1alpha1.Memory) edit {
		return func(c *deletionCase) {
			c.state.DaemonSet.Strategy.OnDelete = true
			c.state.Policy = &v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Rollout: &v1alpha1.Rollout{}}, Status: v1alpha1.DaemonSetPolicyStatus{Memory: memory}}
		}
	}
	term := func(key string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpExists}}}
	}
	var (
		updated      = revised(2, "40", wantsBlue)
		replaceMode  = func(c *deletionCase) { c.state.Stock = false }
		inGap        = func(c *deletionCase) { c.d.gap = NewGapHistory() }
		afterStop    = func(c *deletionCase) { c.d.gap = &GapHistory{Stopped: true} }
		unseen       = func(c *deletionCase) { c.d.version = "" }
		unlabelled   = func(c *deletionCase) { c.setNode(unlabelledNode, exactly("45")) }
		relabelled   = func(c *deletionCase) { c.setNode(blueNode(), exactly("46")) }
		nodeless     = func(c *deletionCase) { c.setNode(nil, exactly("47")) }
		unbound      = func(c *deletionCase) { c.d.pod.Bound = false }
		ownerGoing   = func(c *deletionCase) { c.state.DaemonSet.Terminating = true }
		ownerless    = func(c *deletionCase) { c.state.DaemonSet = nil }
		surging      = func(c *deletionCase) { c.state.DaemonSet.Strategy.Surge = true }
		stalled      = func(c *deletionCase) { c.d.unavailable = 1 }
		tainted      = func(c *deletionCase) { c.state.Node.Taints = []corev1.Taint{{Key: "gpu", Effect: "NoExecute"}} }
		cordonPolicy = func(c *deletionCase) {
			c.state.Node.Cordoned = true
			c.state.Policy = &v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Eligibility: &v1alpha1.Eligibility{Cordoned: v1alpha1.TreatmentRemove}}}
		}
		guarded = func(mark cluster.Mark) edit {
			return func(c *deletionCase) {
				c.state.Guarded, c.d.pod.Mark = true, mark
				c.state.Policy = &v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{Rollout: &v1alpha1.Rollout{}}}
			}
		}
		eitherLabel = func(c *deletionCase) {
			c.revisions["ds"][0] = rev(1, "10", corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term("gpu"), term("pool")}},
			}}})
		}
	)
	for _, c := range []struct {
		name, want string
		edits      []edit
	}{
		{"no reason", "External", nil},
		{"no reason, and the node may have flapped in a gap", "Unknown", []edit{inGap}},

		{"outdated", "Rollout v2", []edit{updated}},
		{"outdated, but rollcall would know", "External", []edit{updated, replaceMode}},
		{"outdated, and an earlier rollcall was running", "Rollout v2", []edit{updated, replaceMode, inGap}},
		{"outdated, and no controller was running", "Unknown", []edit{updated, replaceMode, afterStop}},
		{"outdated, and only the stock controller was running", "Rollout v2", []edit{updated, afterStop}},
		{"outdated only since", "Unknown", []edit{revised(2, "60", wantsBlue), inGap}},
		{"outdated twice over since", "Rollout v2", []edit{updated, revised(3, "60", wantsBlue), inGap}},
		{"outdated under OnDelete", "External", []edit{updated, func(c *deletionCase) { c.state.DaemonSet.Strategy.OnDelete = true }}},
		{"outdated with no budget", "Unknown", []edit{updated, stalled}},
		{"unready pods need no budget", "Rollout v2", []edit{updated, stalled, pod(func(p *corev1.Pod) { p.Status.Conditions = nil })}},
		{"of a revision that is not known", "Unknown", []edit{pod(of("v2", 0))}},
		{"of a revision that has been renumbered since", "Unknown", []edit{updated, undone("60"), inGap}},
		{"surge", "Rollout v2", []edit{updated, surging, beside("v2", 0)}},
		{"surge with no new pod", "External", []edit{updated, surging}},

		{"guarded and outdated", "External", []edit{updated, guarded(cluster.Marked)}},
		{"guarded on a node that lost its label", "External", []edit{unlabelled, guarded(cluster.Marked)}},
		{"guarded and finished", "PodSucceeded", []edit{pod(succeeded), guarded(cluster.Marked)}},
		{"guarded, with its DaemonSet going", "DaemonSetDeleted", []edit{ownerGoing, guarded(cluster.Marked)}},
		{"outdated, with the guard lifted", "Rollout v2", []edit{updated, guarded(cluster.Lifted)}},
		{"outdated, and not marked yet", "Rollout v2", []edit{updated, guarded(cluster.Unmarked)}},
		{"outdated and marked, with no guard", "Rollout v2", []edit{updated, guarded(cluster.Marked), func(c *deletionCase) { c.state.Guarded = false }}},
		{"guarded, and replaced by an earlier rollcall", "Rollout v2", []edit{updated, inGap, guarded(cluster.Marked), replacedBy("v2")}},
		{"guarded, and gone while rollcall was stopped", "Unknown", []edit{updated, afterStop, guarded(cluster.Marked), replacedBy("v2")}},
		{"guarded, on a node that an earlier rollcall had not reached", "Unknown", []edit{updated, inGap, guarded(cluster.Marked), replacedBy("v1")}},
		{"held by the guard with no policy", "Unknown", []edit{updated, inGap, guarded(cluster.Marked), func(c *deletionCase) { c.state.Policy = nil }}},

		{"paced, and rollcall would know", "External", []edit{updated, paced(v1alpha1.Memory{Slots: []v1alpha1.Slot{{Node: "node-1", Revision: "v2"}}})}},
		{"paced, with a slot", "Rollout v2", []edit{updated, inGap, paced(v1alpha1.Memory{Slots: []v1alpha1.Slot{{Node: "node-1", Revision: "v2"}}})}},
		{"paced, and replaced", "Rollout v2", []edit{updated, inGap, paced(v1alpha1.Memory{StableRevision: "v2"}), replacedBy("v2")}},
		{"paced, and replaced while rollcall was stopped", "Unknown", []edit{updated, afterStop, paced(v1alpha1.Memory{}), replacedBy("v2")}},
		{"paced, on a node not reached", "Unknown", []edit{updated, inGap, paced(v1alpha1.Memory{}), replacedBy("v1")}},
		{"paced, beside the new pod", "Rollout v2", []edit{updated, inGap, surging, paced(v1alpha1.Memory{}), beside("v2", 0)}},
		{"paced, beside the pod that it was to replace", "Unknown", []edit{updated, inGap, surging, paced(v1alpha1.Memory{}), pod(of("v2", 0)), beside("v1", 0)}},
		{"paced, and given stable after it went", "Unknown", []edit{updated, inGap, paced(v1alpha1.Memory{StableRevision: "v1"}), pod(of("v2", 0)), replacedBy("v1")}},
		{"paced, given stable during a further release, and undone", "Unknown", []edit{revised(4, "60", wantsBlue), revised(3, "45", wantsBlue), inGap,
			paced(v1alpha1.Memory{StableRevision: "v1"}), pod(of("v4", 0)), replacedBy("v1")}},
		{"paced, and undone before the deletion", "Unknown", []edit{updated, undone("45"), inGap, paced(v1alpha1.Memory{}), replacedBy("v2")}},
		{"paced, back to the previous stable revision", "Rollback v0", []edit{inGap, replacedBy("v0"),
			paced(v1alpha1.Memory{StableRevision: "v0", Reversion: &v1alpha1.Reversion{From: "v1"}})}},
		{"paced, back to stable", "Rollback v0", []edit{inGap, replacedBy("v0"),
			paced(v1alpha1.Memory{StableRevision: "v0", FailedRevisions: []v1alpha1.Failure{{Revision: "v1"}}})}},

		{"label left", "Placement pool Node", []edit{unlabelled}},
		{"label left and is back", "Unknown", []edit{unlabelled, relabelled}},
		{"label is back, and the pod is outdated", "Rollout v2", []edit{unlabelled, relabelled, updated}},
		{"label left, and then the node", "Unknown", []edit{unlabelled, nodeless}},
		{"label left, and then the node of a pod that waited for it", "NodeRemoved", []edit{unlabelled, nodeless, unbound}},
		{"label of the second term left", "Placement pool Node", []edit{eitherLabel, unlabelled}},
		{"label left at some time in a gap", "Unknown", []edit{unlabelled, inGap}},
		{"label left at some time in a gap, and the pod is outdated", "Unknown", []edit{unlabelled, updated, inGap}},
		{"template narrowed", "Placement zone Template", []edit{revised(2, "40", corev1.PodSpec{NodeSelector: map[string]string{"zone": "a"}})}},
		{"template wants another value", "Placement pool Template", []edit{revised(2, "40", corev1.PodSpec{NodeSelector: map[string]string{"pool": "red"}})}},
		{"the pod's revision is pruned", "Placement pool", []edit{unlabelled, pod(of("v0", 0))}},
		{"taint", "Taint gpu:NoExecute Node", []edit{tainted}},
		{"taint manager", "Taint gpu:NoExecute Node", []edit{tainted, replaceMode, pod(marked(byTaintManager, ""))}},
		{"taint manager, and the taint is lifted", "Taint", []edit{tainted, relabelled, pod(marked(byTaintManager, ""))}},
		{"toleration ran out", "Taint gpu:NoExecute", []edit{tainted, pod(marked(byTaintManager, "")),
			revised(2, "40", corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: "gpu", Operator: "Exists", TolerationSeconds: new(int64(5))}}})}},
		{"a taint that is tolerated for good is not to blame", "Taint gpu:NoExecute", []edit{pod(marked(byTaintManager, "")), func(c *deletionCase) {
			c.state.Node.Taints = []corev1.Taint{{Key: "infra", Effect: "NoExecute"}, {Key: "gpu", Effect: "NoExecute"}}
			c.revisions["ds"][0] = rev(1, "10", corev1.PodSpec{Tolerations: []corev1.Toleration{
				{Key: "infra", Operator: "Exists"}, {Key: "gpu", Operator: "Exists", TolerationSeconds: new(int64(5))},
			}})
		}}},
		{"cordoned at some time in a gap", "Unknown", []edit{cordonPolicy, updated, replaceMode, inGap}},
		{"stock knows no eligibility", "External", []edit{cordonPolicy}},

		{"node gone", "NodeRemoved", []edit{nodeless}},
		{"node gone, but the pod was outdated and has no mark", "Rollout v2", []edit{nodeless, updated}},
		{"node gone, and its outdated pod waited for it", "NodeRemoved", []edit{nodeless, updated, unbound}},
		{"node gone at some time in a gap", "Unknown", []edit{nodeless, inGap}},
		{"pod garbage collector", "NodeRemoved", []edit{inGap, pod(marked(cluster.ByPodGC, ""))}},
		{"owner gone", "DaemonSetDeleted", []edit{ownerless}},
		{"owner going", "DaemonSetDeleted", []edit{updated, ownerGoing}},

		{"not seen", "Unknown", []edit{unseen}},
		{"not seen, outdated", "Unknown", []edit{unseen, updated}},
		{"not seen, label left", "Unknown", []edit{unseen, unlabelled}},
		{"not seen, owner gone", "Unknown", []edit{unseen, ownerless}},
		{"not seen, and succeeded because it was deleted", "Unknown", []edit{unseen, pod(succeeded)}},
		{"not seen, evicted", "Evicted", []edit{unseen, pod(marked(byEvictionAPI, ""))}},

		{"succeeded", "PodSucceeded", []edit{pod(succeeded)}},
		{"duplicate", "Duplicate", []edit{beside("v1", -2*time.Hour)}},
		{"duplicate of the same second", "Duplicate", []edit{beside("v1", -time.Hour)}},
		{"bound, beside one of the same second that is not", "External", []edit{beside("v1", -time.Hour), func(c *deletionCase) { c.d.peers[0].Bound = false }}},
		{"the older of two", "External", []edit{beside("v1", 0)}},
		{"evicted in a rollout", "Evicted", []edit{updated, pod(marked(byEvictionAPI, ""))}},
		{"preempted", "Preempted", []edit{pod(marked(corev1.PodReasonPreemptionByScheduler, ""))}},
		{"restart", "Restart known", []edit{updated, pod(claiming("Restart", time.Second))}},
		{"roll", "Rollout v2 known", []edit{updated, replaceMode, pod(claiming("Rollout", time.Second))}},
		{"a claim from a clock that is ahead", "Restart known", []edit{pod(claiming("Restart", -time.Hour))}},
		{"a claim at the end of its life", "Restart known", []edit{pod(claiming("Restart", claimTTL))}},
		{"a claim that a killed command left behind", "External", []edit{pod(claiming("Restart", claimTTL+time.Second))}},
		{"a claim on a pod that vanished", "Restart known", []edit{unseen, func(c *deletionCase) { c.d.pod = daemonPod("p", claiming("Restart", time.Hour)) }}},
		{"a claim that no command makes", "External", []edit{pod(claiming("Taint", time.Second))}},
	} {
		t.Run(c.name, func(t *testing.T) { equal(t, brief(recordFor(c.edits...)), c.want) })
	}
}

func TestAFailedPodsRecordHasItsExitCodeAndNothingThatItWrote(t *testing.T) {
	failed := withPod(func(pod *corev1.Pod) {
		exit := &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled", Message: "PASSWORD=hunter2"}
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Terminated: exit}}}}
	})
	equal(t, recordFor(failed).Detail, "the pod failed; container main exited with code 137 (OOMKilled)")
}

func TestAnAmbiguousRecordNamesBothCauses(t *testing.T) {
	record := recordFor(func(c *deletionCase) {
		c.addRevision(rev(2, "40", wantsBlue))
		c.setNode(unlabelledNode, cluster.VersionRange{From: "30", To: "60"})
	})
	equal(t, record.Detail, "the node or the DaemonSet changed at about the same time, so the cause may be Placement or Rollout")
}

func TestDetailsAreBounded(t *testing.T) {
	preempted := withPod(marked(corev1.PodReasonPreemptionByScheduler, strings.Repeat("é", 9999)))
	if detail := recordFor(preempted).Detail; len(detail) > maxDetail || !utf8.ValidString(detail) || !strings.HasSuffix(detail, "é...") {
		t.Errorf("detail of %d bytes: %q", len(detail), detail)
	}
}

func TestAnOwnersNameIsBounded(t *testing.T) {
	if pod := daemonPod("p", func(pod *corev1.Pod) { pod.OwnerReferences[0].Name = strings.Repeat("x", 900_000) }); len(pod.DaemonSet) > 253 {
		t.Errorf("its name of %d bytes would go into a record", len(pod.DaemonSet))
	}
}
