package guard_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

func TestClusterPolicies(t *testing.T) {
	install(t)
	together(t, sandbox, 3, map[string]func(*rig){
		"an own policy comes and goes in mid-rollout":     ownPolicyComesAndGoes,
		"an own policy comes and goes after a rollback":   ownPolicyKeepsAFailure,
		"a DaemonSet opts out":                            optOut,
		"the highest priority wins, and then the name":    priority,
		"OnDelete is skipped unless it is included":       onDeleteIsSkipped,
		"a failed template is made again":                 failedTemplateIsMadeAgain,
		"a failed template outlives the cluster policy":   failedTemplateOutlivesThePolicy,
		"a DaemonSet that comes later is guarded as well": laterDaemonSet,
	})
}

// awaitSource waits until the rules are a cluster policy's or, given no name, the DaemonSet's own.
func (d *daemon) awaitSource(name string) *v1alpha1.DaemonSetPolicy {
	d.t.Helper()
	return d.awaitPolicy(fmt.Sprintf("the source %q", name), func(p *v1alpha1.DaemonSetPolicy) bool { return policy.InheritedFrom(p) == name })
}

// ownPolicyChangesNothing gives the DaemonSet a policy of its own, and takes that away again.
func (d *daemon) ownPolicyChangesNothing(before *v1alpha1.DaemonSetPolicy) {
	d.t.Helper()
	d.observeAfresh()
	d.ApplyPolicy(d.name, defaultRules)
	harness.Equal(d.t, "the own policy's memory", d.awaitSource("").Status.Memory, before.Status.Memory)
	d.awaitPolicies(d.name)
	d.losesOnly()

	d.Kubectl("delete", "daemonsetpolicy", d.name)
	harness.Equal(d.t, "the inherited policy's memory", d.awaitSource(policy.InheritedFrom(before)).Status.Memory, before.Status.Memory)
	harness.Equal(d.t, "the nodes whose pod changed", d.observer.HistoryAfter(quiet).Nodes(), nil)
}

func ownPolicyComesAndGoes(r *rig) {
	d := r.guarded()
	d.ownPolicyChangesNothing(d.midCanary())
}

func ownPolicyKeepsAFailure(r *rig) {
	d := r.guarded()
	d.rollsBack()
	d.awaitStock("every pod available", func(s *appsv1.DaemonSetStatus) bool { return int(s.NumberAvailable) == len(r.Nodes) })
	d.ownPolicyChangesNothing(d.awaitPolicy("no slot", func(p *v1alpha1.DaemonSetPolicy) bool { return len(p.Status.Slots) == 0 }))
}

func optOut(r *rig) {
	d := r.guarded()
	r.Kubectl("annotate", "ds/"+agent, policy.OptOutAnnotation+"=none")
	r.awaitPolicies()
	d.awaitMarks(false)
	d.lost()
	r.SetImage(agent, v2)
	r.WaitRolledOut(agent, len(r.Nodes))

	d.observeAfresh()
	r.Kubectl("annotate", "ds/"+agent, policy.OptOutAnnotation+"-")
	d.awaitGuarded()
	d.losesOnly()
	r.SetImage(agent, v3)
	d.await(v1alpha1.ReasonSoaking)
	d.losesOnly(r.Nodes[0])
}

func priority(r *rig) {
	d := r.guarded()
	first := policy.InheritedFrom(d.midCanary())
	r.clusterPolicy("elsewhere", `priority: 9, selector: {matchLabels: {tier: other}}, policy: {}`)
	r.clusterPolicy("later-by-name", `policy: {}`)
	higher := r.clusterPolicy("with-priority", `priority: 1, policy: {rollout: {onFailure: Halt}}`)
	harness.Equal(r.t, "onFailure", string(d.awaitSource(higher).Spec.Rollout.OnFailure), "Halt")
	r.Sandbox.DeleteClusterPolicy(r.t, higher)
	harness.Equal(r.t, "onFailure", string(d.awaitSource(first).Spec.Rollout.OnFailure), "Rollback")
	d.await(v1alpha1.ReasonSoaking)
	d.losesOnly(r.Nodes[0])
}

func onDeleteIsSkipped(r *rig) {
	byHand := r.add("by-hand", harness.OnDelete)
	r.guarded()
	r.SetImage(byHand.name, v2)
	byHand.losesOnly()
	r.awaitPolicies(policy.InheritedName(agent))
	byHand.awaitMarks(false)

	r.clusterPolicy("default", "onDelete: Include, policy: "+defaultRules)
	byHand.await(v1alpha1.ReasonSoaking)
	byHand.losesOnly(r.Nodes[0])
}

func failedTemplateIsMadeAgain(r *rig) {
	d := r.guarded()
	d.rollsBack()
	r.Kubectl("delete", "ds/"+agent, "--cascade=foreground")
	d.observeAfresh()
	r.CreateDaemonSet(agent, bad)
	d.runs(v1)
	d.await(v1alpha1.ReasonTooManyRestarts, "rolled back")
	d.losesOnly()
	harness.Equal(r.t, "the nodes that got the crash", d.crashedOn(), nil)
}

func failedTemplateOutlivesThePolicy(r *rig) {
	d := r.guarded()
	d.rollsBack()
	d.observeAfresh()
	r.Sandbox.DeleteClusterPolicy(r.t, r.Namespace+"-default")
	r.awaitPolicies()
	r.AddNode()
	d.runs(v1)
	// Pods that nothing needs guarded are unmarked within this time.
	harness.Equal(r.t, "the nodes that lost a pod", d.observer.HistoryAfter(5*quiet).Losses().Nodes(), nil)

	r.SetImage(agent, v2)
	d.runs(v2)
	d.awaitMarks(false)
	harness.Equal(r.t, "the nodes that got the crash", d.crashedOn(), nil)
}

func laterDaemonSet(r *rig) {
	r.clusterPolicy("default", "policy: {rollout: {onFailure: Rollback, firstInstall: AllAtOnce}}")
	d := r.add(agent)
	d.awaitGuarded()
	d.midCanary()
	d.losesOnly(r.Nodes[0])

	harness.Must(r.t, r.Sandbox.Client.AppsV1().DaemonSets(r.Namespace).Delete(r.t.Context(), agent, metav1.DeleteOptions{}))
	r.WaitImages(agent, nil)
}
