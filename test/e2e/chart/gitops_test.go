package chart_test

import (
	"fmt"
	"testing"

	lua "github.com/yuin/gopher-lua"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

func TestRenderedChartAndAHelmPipeline(t *testing.T) {
	c := newCluster(t, 2)
	c.stockOn()
	c.follow("Install rollcall itself", 1)

	// A tool that heals drift renders again, compares, and applies by either method.
	certificate := c.certificate()
	c.must(`cp rollcall.yaml first.yaml`)
	c.follow("Install rollcall itself", 1)
	c.must(`cmp first.yaml rollcall.yaml
		kubectl diff --server-side -f rollcall.yaml
		kubectl apply --server-side --force-conflicts --field-manager=another -f rollcall.yaml
		kubectl apply -f rollcall.yaml
		kubectl diff -f rollcall.yaml`)
	harness.Equal(t, "the certificate", c.certificate(), certificate)

	c.set("AGENT_CHART", harness.InCheckout(t, "test/e2e/chart/testdata/agent"))
	for _, image := range []string{v1, v2} {
		c.set("AGENT_IMAGE", image)
		c.follow("Pipelines with Helm", 1)
		for _, pod := range c.Pods(agent) {
			harness.Equal(t, "the image on "+pod.Spec.NodeName+" when the pipeline ends", pod.Spec.Containers[0].Image, image)
		}
	}
	c.set("AGENT_IMAGE", bad)
	result := c.shell(section(t, "Pipelines with Helm", 1))
	harness.Equal(t, "the exit code for a bad release", result.ExitCode, 1)
	wantText(t, "the pipeline's output", result.Stdout+result.Stderr, "RolledBack")
	c.WaitImages(agent, harness.Everywhere(v2, c.Nodes...))
	c.must(`helm get manifest agent --namespace "$NAMESPACE" | kubectl diff --server-side --namespace "$NAMESPACE" -f -`)
}

// argoHealth runs the manual's check as Argo CD does: on the global obj, and without the libraries that it withholds.
func argoHealth(t *testing.T, object *unstructured.Unstructured) (health, message string) {
	t.Helper()
	var settings corev1.ConfigMap
	harness.Must(t, yaml.UnmarshalStrict([]byte(section(t, "Argo CD", 1)), &settings))
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, object.Object))
	kind := object.GroupVersionKind()
	harness.Must(t, state.DoString(settings.Data["resource.customizations.health."+kind.Group+"_"+kind.Kind]))
	result := state.CheckTable(-1)
	return result.RawGetString("status").String(), result.RawGetString("message").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case int64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	case nil:
		return lua.LNil
	default:
		return lua.LString(fmt.Sprint(value))
	}
	return table
}

func fluxHealth(t *testing.T, object *unstructured.Unstructured) kstatus.Status {
	t.Helper()
	result, err := kstatus.Compute(object)
	harness.Must(t, err)
	return result.Status
}

func TestHealthAsFluxAndArgoCDReadIt(t *testing.T) {
	c := newCluster(t, 2)
	reads := func(when string, policy *unstructured.Unstructured, flux kstatus.Status, argo string) (message string) {
		t.Helper()
		health, message := argoHealth(t, policy)
		harness.Equal(t, "Argo CD's reading "+when, health, argo)
		harness.Equal(t, "Flux's reading "+when, fluxHealth(t, policy), flux)
		return message
	}
	daemonSet := func() kstatus.Status {
		resource := appsv1.SchemeGroupVersion.WithResource("daemonsets")
		object, err := c.Sandbox.Dynamic.Resource(resource).Namespace(c.Namespace).Get(t.Context(), agent, metav1.GetOptions{})
		harness.Must(t, err)
		return fluxHealth(t, object)
	}
	scale := func(replicas int) {
		c.must(fmt.Sprint("kubectl scale deployment/rollcall --namespace kube-system --replicas=", replicas))
	}
	steer := func(verb string) { c.must(`rollcall ` + verb + ` ds/agent --namespace "$NAMESPACE"`) }

	c.stockOn()
	c.deploy(agent, harness.MaxUnavailable("1"))
	c.Sandbox.InstallCRDs(t)
	c.applyPolicy(agent, asksFirst)
	reads("before a controller has seen it", c.policy(agent), kstatus.InProgressStatus, "Progressing")
	c.must(`helm template rollcall "$CHART" --namespace kube-system --no-hooks --set image.repository="$REPOSITORY" | kubectl apply -f -`)
	reads("when stable", c.await(agent, v1alpha1.PhaseStable), kstatus.CurrentStatus, "Healthy")
	harness.Equal(t, "Flux's reading of the stable DaemonSet", daemonSet(), kstatus.CurrentStatus)

	scale(0)
	c.SetImage(agent, v2)
	reads("before the controller has seen a template", c.policy(agent), kstatus.CurrentStatus, "Healthy")
	harness.Equal(t, "Flux's reading of the DaemonSet then", daemonSet(), kstatus.InProgressStatus)
	c.applyPolicy(agent, "{waves: [{name: canary, count: 1, soak: 1h}]}")
	reads("before the controller has seen an edit", c.policy(agent), kstatus.InProgressStatus, "Progressing")
	scale(1)
	reads("in a soak", c.await(agent, v1alpha1.PhaseProgressing, v1alpha1.ReasonSoaking), kstatus.InProgressStatus, "Progressing")

	steer("pause")
	reads("when paused", c.await(agent, v1alpha1.PhasePaused), kstatus.InProgressStatus, "Suspended")
	steer("resume")
	c.applyPolicy(agent, asksFirst)
	reads("before an approval", c.await(agent, v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingApproval), kstatus.InProgressStatus, "Suspended")
	steer("abort")
	reads("after a rollback", c.await(agent, v1alpha1.PhaseRolledBack), kstatus.FailedStatus, "Degraded")

	c.applyPolicy(agent, "{waitFor: [{kind: Deployment, name: absent, sameLabel: app}]}")
	c.SetImage(agent, bad)
	reads("while waiting", c.await(agent, v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingWorkload), kstatus.InProgressStatus, "Progressing")
	c.applyPolicy(agent, "{gates: {maxRestarts: 0}}")
	wantText(t, "Argo CD's message", reads("when halted", c.await(agent, v1alpha1.PhaseHalted), kstatus.FailedStatus, "Degraded"), c.Namespace+"-node-")

	c.SetImage(agent, v1)
	reads("after a revert", c.await(agent, v1alpha1.PhaseStable), kstatus.CurrentStatus, "Healthy")
	c.applyPolicy(agent, `{windows: [{cron: "0 2 * * *", duration: 1h, timeZone: Nowhere}]}`)
	reads("when it cannot be followed", c.await(agent, v1alpha1.PhaseWaiting, v1alpha1.ReasonInvalidPolicy), kstatus.FailedStatus, "Degraded")
}
