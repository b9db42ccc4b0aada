package companion_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/test/harness"
)

// quiet is how long something that should stand still is watched. A working rollout replaces several pods in it.
const quiet = 1500 * time.Millisecond

func TestPinning(t *testing.T) {
	install(t)
	together(t, 3, map[string]func(*rig){
		"a bad release is rolled back and the spec is unchanged": rollsBackWithoutAnEdit,
		"a reached node keeps the target":                        reachedNodeKeepsTheTarget,
		"a full quota does not stop a rollback":                  rollsBackUnderAFullQuota,
		"a node that only the target admits gets the target":     nodeThatStableDoesNotAdmit,
		"a stable pod that is refused blocks no creation":        stableThatIsRefused,
		"a target that cannot reach the webhook is not deleted":  targetThatIsRefused,
		"a RollingUpdate DaemonSet is left to stock":             rollingUpdateIsLeftAlone,
		"no command says that RollingUpdate is paced":            noCommandSaysThatRollingUpdateIsPaced,
		"a pod's creator gains nothing":                          creatorGainsNothing,
		"the status says what the mode cannot do":                statusNamesTheLimits,
	})
}

func rollsBackWithoutAnEdit(r *rig) {
	r.start(canary)
	r.SetImage(agent, v2Crash)
	released := r.GetDaemonSet(agent)
	r.await(v1alpha1.ReasonTooManyRestarts, "rolled back")
	r.WaitImages(agent, r.v1But(v1))
	r.keepsDeletions(quiet, r.Nodes[0], r.Nodes[0])

	now := r.GetDaemonSet(agent)
	harness.Equal(r.t, "the DaemonSet's spec", now.Spec, released.Spec)
	harness.Equal(r.t, "its generation", now.Generation, released.Generation)
	for _, entry := range now.ManagedFields {
		if strings.HasPrefix(entry.Manager, "rollcall") {
			r.t.Errorf("rollcall wrote to the DaemonSet: %v", entry)
		}
	}
	for _, creation := range r.observer.History().Creations() {
		harness.Equal(r.t, "the creator of "+creation.Pod.Name, harness.Creator(creation.Pod), "kube-controller-manager")
	}
}

func reachedNodeKeepsTheTarget(r *rig) {
	r.midCanary()
	r.deletePodOn(r.Nodes[0])
	r.WaitImages(agent, r.v1But(v2, r.Nodes[0]))
	r.keepsDeletions(quiet, r.Nodes[0], r.Nodes[0])
}

func rollsBackUnderAFullQuota(r *rig) {
	r.midCanary()
	r.Kubectl("create", "quota", "full", "--hard=pods=3")
	r.Kubectl("wait", "quota/full", "--for=jsonpath={.status.used.pods}=3", "--timeout=90s")
	r.steer("abort")
	r.await(v1alpha1.ReasonAborted, "rolled back")
	r.WaitImages(agent, r.v1But(v1))
}

func nodeThatStableDoesNotAdmit(r *rig) {
	r.start(canary)
	r.UpdateDaemonSet(agent, r.running(v2, `spec: {tolerations: [{key: gpu, operator: Exists}]}`))
	r.await(v1alpha1.ReasonAwaitingApproval)
	tainted := r.AddNode(harness.NoSchedule("gpu"))
	r.WaitImages(agent, r.v1But(v2, r.Nodes[0], tainted))
	r.keepsDeletions(quiet, r.Nodes[0])
}

// dropAccount deletes a ServiceAccount, and waits until admission knows.
func (r *rig) dropAccount(name string) {
	r.t.Helper()
	r.Kubectl("delete", "serviceaccount", name)
	harness.Eventually(r.t, "pods of "+name+" to be refused", func() error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: r.DaemonSet(agent, v1).Spec.Template.Spec}
		pod.Spec.ServiceAccountName = name
		_, err := sandbox.Client.CoreV1().Pods(r.Namespace).Create(r.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return harness.Contains(fmt.Sprint(err), "not found")
	})
}

func stableThatIsRefused(r *rig) {
	r.EnsureAccount("old")
	r.start(canary, r.running(v1, `spec: {serviceAccountName: old}`))
	r.UpdateDaemonSet(agent, r.running(v2, plain))
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.dropAccount("old")
	joined := r.AddNode()
	r.WaitImages(agent, r.v1But(v2, r.Nodes[0], joined))
	r.await(v1alpha1.ReasonAwaitingApproval, joined, `serviceaccount "old" not found`)
	r.keepsDeletions(quiet, r.Nodes[0])
}

func targetThatIsRefused(r *rig) {
	r.EnsureAccount("new")
	r.start(canary)
	r.UpdateDaemonSet(agent, r.running(v2, `spec: {serviceAccountName: new}`))
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.dropAccount("new")
	r.steer("abort")
	r.await(v1alpha1.ReasonWebhookUnavailable, `serviceaccount "new" not found`)
	r.keepsDeletions(quiet, r.Nodes[0])
	r.Kubectl("rollout", "undo", "ds/"+agent)
	r.WaitImages(agent, r.v1But(v1))
}

func rollingUpdateIsLeftAlone(r *rig) {
	r.midCanary()
	r.UpdateDaemonSet(agent, harness.MaxSurge("1"))
	r.WaitImages(agent, harness.Everywhere(v2, r.Nodes...))
	r.wantLimited(r.await(v1alpha1.ReasonInvalidPolicy, "needs the guard, or else the updateStrategy OnDelete"), "cannot surge")
	harness.Equal(r.t, "the number of pods created", len(r.observer.History().Creations()), len(r.Nodes))
}

func noCommandSaysThatRollingUpdateIsPaced(r *rig) {
	r.start(`{rollout: {maxUnavailable: 1, onFailure: Rollback}}`)
	r.UpdateDaemonSet(agent, harness.MaxUnavailable("100%"))
	r.await(v1alpha1.ReasonInvalidPolicy, "needs the guard, or else the updateStrategy OnDelete")
	rollcall := func(args ...string) harness.Result {
		return sandbox.Rollcall(r.t, append(args, "--namespace="+r.Namespace)...)
	}
	release := harness.TempFile(r.t, "release.yaml", strings.ReplaceAll(r.Kubectl("get", "ds/"+agent, "-o=yaml"), v1, v2))

	var planned struct{ Items []preview.Result }
	harness.Must(r.t, json.Unmarshal([]byte(rollcall("plan", "-f", release, "-o=json").Stdout), &planned))
	got := planned.Items[0]
	unguarded := slices.ContainsFunc(got.Warnings, func(w preview.Finding) bool { return w.Code == preview.Unguarded })
	if got.Paced || got.Stalls || got.Pace != "maxUnavailable 100%" || got.Estimate.GapNodes != len(r.Nodes) || !unguarded {
		r.t.Errorf("want a plan in which stock replaces every pod at once, with a warning; got %+v", got)
	}
	status := rollcall("status", "ds/"+agent).Stdout
	if !strings.Contains(status, "unguarded") || strings.Contains(status, "paced by the policy") || strings.Contains(status, "roll back") {
		r.t.Errorf("want a status that promises no pacing and no rollback; got\n%s", status)
	}
	if paused := rollcall("pause", "ds/"+agent); paused.ExitCode == 0 || !strings.Contains(paused.Stderr, "unguarded") {
		r.t.Errorf("want a refusal to pause what nothing paces; got %+v", paused)
	}
}

func creatorGainsNothing(r *rig) {
	r.midCanary()
	target := r.observer.History().Creations()[0].Pod
	// The canary's pod, as the stock controller would send it for a node that the rollout has not reached.
	encoded, err := json.Marshal(corev1.Pod{Spec: target.Spec, ObjectMeta: metav1.ObjectMeta{
		GenerateName: target.GenerateName, Labels: target.Labels, OwnerReferences: target.OwnerReferences,
	}})
	harness.Must(r.t, err)
	encoded = []byte(strings.ReplaceAll(string(encoded), r.Nodes[0], r.Nodes[1]))

	as := func(rules ...rbacv1.PolicyRule) kubernetes.Interface {
		config, err := clientcmd.BuildConfigFromFlags("", sandbox.KubeconfigWith(r.t, rules...))
		harness.Must(r.t, err)
		return kubernetes.NewForConfigOrDie(config)
	}
	creates, reads := harness.Rule("create", "", "pods"), harness.Rule("list", "apps", "controllerrevisions")
	reader, dry := as(creates, reads), []string{metav1.DryRunAll}
	for _, c := range []struct {
		name     string
		client   kubernetes.Interface
		options  metav1.CreateOptions
		otherUID bool
		want     string
	}{
		{name: "one who may read revisions", client: reader, options: metav1.CreateOptions{DryRun: dry}, want: v1},
		{name: "one who may not", client: as(creates), options: metav1.CreateOptions{DryRun: dry}, want: v2},
		{name: "another owner's UID", client: reader, options: metav1.CreateOptions{DryRun: dry}, otherUID: true, want: v2},
		{name: "rollcall's dry run", client: reader, options: metav1.CreateOptions{DryRun: dry, FieldManager: "rollcall"}, want: v2},
		{name: "a real creation in rollcall's name", client: reader, options: metav1.CreateOptions{FieldManager: "rollcall"}, want: v2},
		{name: "a real creation that asks for an echo", client: reader, options: metav1.CreateOptions{FieldManager: "rollcall-echo"}, want: v1},
	} {
		var pod corev1.Pod
		harness.Must(r.t, json.Unmarshal(encoded, &pod))
		if c.otherUID {
			pod.OwnerReferences[0].UID = "earlier"
		}
		created, err := c.client.CoreV1().Pods(r.Namespace).Create(r.t.Context(), &pod, c.options)
		harness.Must(r.t, err)
		harness.Equal(r.t, "the image for "+c.name, created.Spec.Containers[0].Image, c.want)
	}
}

func statusNamesTheLimits(r *rig) {
	r.start(`{rollout: {}, eligibility: {cordoned: Remove}, removal: {grace: 1m, limit: 1}}`)
	status := r.await(v1alpha1.ReasonUpToDate)
	r.wantLimited(status, "spec.eligibility", "spec.removal.grace")
	harness.Equal(r.t, "the mode", status.Mode, v1alpha1.ModeCompanion)
	r.Kubectl("cordon", r.Nodes[0])
	r.keepsDeletions(quiet)

	r.ApplyPolicy(agent, `{rollout: {onFailure: Rollback}, removal: {limit: 1}}`)
	if limited := meta.FindStatusCondition(r.await(v1alpha1.ReasonUpToDate).Conditions, v1alpha1.ConditionLimited); limited != nil {
		r.t.Errorf("a policy within the mode's means is Limited: %s", limited.Message)
	}
}
