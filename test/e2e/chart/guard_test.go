package chart_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/test/harness"
)

const (
	defaultPolicy = "defaultPolicy.enabled=true"
	inherited     = ".inherited"
)

// awaitGuarded waits for the DaemonSets' inherited policies to have proved the guard.
func (c *cluster) awaitGuarded(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.Kubectl("wait", "daemonsetpolicy/"+name+inherited, "--for=create", "--timeout="+harness.Timeout.String())
		c.Kubectl("wait", "daemonsetpolicy/"+name+inherited, "--for=condition=Guarded", "--timeout="+harness.Timeout.String())
	}
}

// awaitRefusal waits until the stock controller has been refused a deletion, and returns the guard's message.
func (c *cluster) awaitRefusal(name string) (message string) {
	c.t.Helper()
	harness.Eventually(c.t, "the guard to refuse the stock controller", func() error {
		events, err := c.Sandbox.Client.CoreV1().Events(c.Namespace).List(c.t.Context(), metav1.ListOptions{FieldSelector: "reason=FailedDelete,involvedObject.name=" + name})
		if err == nil && len(events.Items) == 0 {
			return errors.New("there is no event")
		} else if err == nil {
			message = events.Items[0].Message
		}
		return err
	})
	return message
}

func TestOneInstallGuardsEveryDaemonSet(t *testing.T) {
	const mistyped, broken = "mistyped", "broken"
	c := newCluster(t, 3)
	c.stock = c.Sandbox.Stock(t, harness.SharedUser)
	for _, name := range []string{agent, mistyped, broken} {
		c.deploy(name)
	}
	agentUntouched, mistypedUntouched := c.watchPods(agent), c.watchPods(mistyped)

	// Where the guard cannot work, the install succeeds and says so.
	notes := c.must(`helm install rollcall "$CHART" --namespace kube-system --set image.repository="$REPOSITORY" --set defaultPolicy.enabled=true \
		--set 'guard.stockUsers={system:kube-controller-manager}'`)
	wantText(t, "the notes", notes, "system:kube-controller-manager was LEFT OUT", "THE GUARD CANNOT WORK")
	c.await(agent+inherited, v1alpha1.PhaseWaiting)
	result := c.shell("rollcall doctor")
	harness.Equal(t, "doctor's exit code", result.ExitCode, 1)
	wantText(t, "doctor's page", harness.Unwrapped(result.Stdout), "problem unguarded: "+c.Namespace+"/agent", "StockUserDiffers")
	c.must(`helm uninstall rollcall --namespace kube-system --wait`)
	wantText(t, "the hook's output", c.hook.Stdout, "Nothing is held")

	c.stockOff()
	c.stockOn()
	c.join(agent, v1, stockManager)
	if notes := c.follow("Install the chart", 1); strings.Contains(notes, "WARNING") {
		t.Errorf("the notes warn:\n%s", notes)
	}
	c.awaitGuarded(agent, mistyped, broken)
	wantText(t, "doctor's page", harness.Unwrapped(c.must("rollcall doctor")), "3 DaemonSets guarded", "through a Service", "under cluster policy default")
	c.must(`helm get manifest rollcall --namespace kube-system | kubectl diff --server-side --force-conflicts -f -`)
	if page := c.follow("Before production", 1); strings.Contains(page, "Service, so") {
		t.Errorf("doctor still warns:\n%s", page)
	}
	c.awaitGuarded(agent, mistyped, broken)

	observer := c.Observe(broken)
	c.SetImage(broken, bad)
	c.UpdateDaemonSet(mistyped, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["mistyped"] = "yes" })
	c.await(broken+inherited, v1alpha1.PhaseRolledBack)
	c.await(mistyped+inherited, v1alpha1.PhaseWaiting, v1alpha1.ReasonNoMatchingNode)
	c.WaitImages(broken, harness.Everywhere(v1, c.Nodes...))
	harness.Equal(t, "the nodes that the bad release cost", len(slices.Compact(slices.Sorted(slices.Values(observer.History().Deletions().Nodes())))), 1)
	agentUntouched()
	c.SetImage(agent, v2)
	c.await(agent+inherited, v1alpha1.PhaseProgressing, v1alpha1.ReasonSoaking)

	harness.Equal(t, "the exit code of an uninstall that would release", c.shell(`helm uninstall rollcall --namespace kube-system`).ExitCode, 1)
	wantText(t, "the hook's output", harness.Unwrapped(c.hook.Stdout),
		"/agent a rollout is under way; the stock controller would replace 3 pods",
		"/broken its template has failed; the stock controller would replace 4 pods",
		"/mistyped removals are held; the stock controller would remove 4 pods")
	mistypedUntouched()

	// With no controller, the guard holds until it is lifted, and then only for that DaemonSet.
	c.must(`kubectl scale deployment/rollcall --namespace kube-system --replicas=0`)
	wantText(t, "doctor's page", harness.Unwrapped(c.shell("rollcall doctor").Stdout), "no rollcall controller leads, so nothing updates or removes the pods of "+c.Namespace+"/agent")
	selector := metav1.FormatLabelSelector(c.GetDaemonSet(agent).Spec.Selector)
	wantText(t, "the guard's message", c.awaitRefusal(agent), fmt.Sprintf("kubectl annotate pods --overwrite -n %s -l '%s' rollcall.dev/guarded=false", c.Namespace, selector))
	c.set("SELECTOR", selector)
	c.follow("Lift the guard in an emergency", 1)
	c.WaitImages(agent, harness.Everywhere(v2, c.Nodes...))
	mistypedUntouched()

	c.follow("Uninstall anyway", 1)
	c.WaitImages(mistyped, map[string]string{})
	harness.Eventually(t, "the stock controller to start on the failed template", func() error {
		if pods := c.Pods(broken); !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.Containers[0].Image == bad }) {
			return errors.New(harness.DescribePods(pods))
		}
		return nil
	})
}

func TestGuardIsThatOfTheFileButForItsUsers(t *testing.T) {
	needHelm(t)
	const kind = "ValidatingAdmissionPolicy"
	shipped := object[registrationv1.ValidatingAdmissionPolicy](t, deploy.Guard, kind).Spec
	for users, want := range map[string]struct {
		named    string
		accounts []string
	}{
		harness.StockUser:                {harness.StockUser, []string{"daemon-set-controller"}},
		"system:kube-controller-manager": {harness.StockUser, []string{"daemon-set-controller"}},
		"aks:ds,system:serviceaccount:kube-system:generic-garbage-collector": {"aks:ds", nil},
		"system:serviceaccount:a:b,system:kube-controller-manager,c":         {"system:serviceaccount:a:b,c", []string{"b"}},
	} {
		manifest, spec := render(t, "--set=guard.stockUsers={"+users+"}"), shipped.DeepCopy()
		spec.MatchConditions[0].Expression = strings.Replace(spec.MatchConditions[0].Expression, harness.StockUser, strings.ReplaceAll(want.named, ",", `","`), 1)
		harness.Equal(t, "the guard for "+users, object[registrationv1.ValidatingAdmissionPolicy](t, manifest, kind).Spec, *spec)
		wantText(t, "the flags for "+users, strings.Join(object[appsv1.Deployment](t, manifest, "Deployment").Spec.Template.Spec.Containers[0].Args, " "), "--stock-users="+want.named+" ")
		var rules []rbacv1.PolicyRule
		if want.accounts != nil {
			rules = append(rules, harness.Rule("get", "", "serviceaccounts", want.accounts...))
		}
		granted := slices.DeleteFunc(object[rbacv1.ClusterRole](t, manifest, "ClusterRole").Rules, func(r rbacv1.PolicyRule) bool { return r.Resources[0] != "serviceaccounts" })
		harness.Equal(t, "the rights for "+users, append([]rbacv1.PolicyRule(nil), granted...), rules)
	}
	for _, values := range []string{"guard.enabled=false", replaceMode} {
		if manifest := render(t, "--set="+values); strings.Contains(manifest, "name: "+harness.Guard) || strings.Contains(manifest, "serviceaccounts") {
			t.Errorf("with %s, something of the guard is rendered", values)
		}
	}
}

func TestDefaultPolicyValues(t *testing.T) {
	needHelm(t)
	spec := func(manifest string) v1alpha1.ClusterDaemonSetPolicySpec {
		return object[v1alpha1.ClusterDaemonSetPolicy](t, manifest, v1alpha1.ClusterPolicyKind.Kind).Spec
	}
	manifest := render(t, "--set="+defaultPolicy)
	demo, err := os.ReadFile(harness.InCheckout(t, "demo/default-policy.yaml"))
	harness.Must(t, err)
	harness.Equal(t, "the demo's policy", spec(string(demo)), spec(manifest))
	harness.Equal(t, "the rules with one more", spec(render(t, "--set="+defaultPolicy+",defaultPolicy.spec.rollout.probation=1h")).Policy.Rollout,
		&v1alpha1.Rollout{OnFailure: v1alpha1.OnFailureRollback, Probation: "1h"})
	harness.Equal(t, "the rules with none", spec(render(t, "--set="+defaultPolicy+",defaultPolicy.spec.rollout=null")).Policy, v1alpha1.DaemonSetPolicySpec{})

	replacing := object[appsv1.Deployment](t, render(t, "--set="+replaceMode), "Deployment").Spec.Template.Spec
	for values, want := range map[string]string{"": "true Default 10292", ",hostNetwork=false": "false ClusterFirst 10250", ",controller.prometheusURL=http://p.ops": "true ClusterFirstWithHostNet 10292"} {
		pod := object[appsv1.Deployment](t, render(t, "--set="+defaultPolicy+values), "Deployment").Spec.Template.Spec
		harness.Equal(t, "the network with "+values, fmt.Sprintf("%t %s %d", pod.HostNetwork, pod.DNSPolicy, pod.Containers[0].Ports[2].ContainerPort), want)
		harness.Equal(t, "the tolerations with "+values, pod.Tolerations, replacing.Tolerations)
	}
}

func TestOnlyTheReleasesControllerWritesTheHistorysArchive(t *testing.T) {
	needHelm(t)
	wantText(t, "the manifest", harness.Unwrapped(render(t, "--namespace=ops", "--set="+replaceMode)), "name: rollcall-history-users", `!= "system:serviceaccount:ops:rollcall"`)
	if strings.Contains(render(t, "--set=history.verifyUsers=false"), "rollcall-history") {
		t.Error("history.verifyUsers=false leaves its admission policies in")
	}
}
