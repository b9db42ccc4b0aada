package config_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func helmChangesItInPlace(r *rig) {
	binary, home := os.Getenv("ROLLCALL_HELM_BINARY"), r.t.TempDir()
	if binary == "" {
		r.t.Skip("make test-chart runs this, with Helm")
	}
	helm := func(args ...string) {
		cmd := exec.CommandContext(r.t.Context(), binary, append(args, "--namespace="+r.Namespace)...)
		cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + sandbox.Kubeconfig}
		harness.Output(r.t, cmd)
	}
	release := func(image, setting string) {
		helm("upgrade", "--install", agent, "testdata/chart", "--set=image="+image, "--set=scopeLabel="+harness.ScopeLabel, "--set-literal=setting="+setting)
	}
	release(v1, good)
	r.pace(v1alpha1.ConfigRestore)
	r.failsAndRestores(func() { release(v2, bad) })

	helm("rollback", agent)
	r.awaitMounts("")
	harness.Equal(r.t, "the ConfigMaps that differ", r.awaitPhase(v1alpha1.PhaseStable).ChangedConfigMaps, nil)
}

func kustomizePrunesIt(r *rig) {
	dir := r.t.TempDir()
	release := func(image, setting string) {
		ds := r.DaemonSet(agent, image)
		mountSettings(ds)
		manifest, err := yaml.Marshal(ds)
		harness.Must(r.t, err)
		harness.Must(r.t, os.WriteFile(filepath.Join(dir, "agent.yaml"), manifest, 0o600))
		harness.Must(r.t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil,
			"namespace: %s\nresources: [agent.yaml]\nlabels: [{pairs: {release: agent}}]\nconfigMapGenerator: [{name: settings, literals: [%q]}]\n",
			r.Namespace, "setting="+setting), 0o600))
		r.Kubectl("apply", "-k", dir, "--prune", "--selector=release=agent", "--prune-allowlist=core/v1/ConfigMap")
	}
	release(v1, good)
	r.pace(v1alpha1.ConfigRestore)
	old := r.GetDaemonSet(agent).Spec.Template.Spec.Volumes[0].ConfigMap.Name
	r.failsAndRestores(func() {
		// A crash here is quicker than on a real node, and could be rolled back before kubectl has pruned.
		harness.Output(r.t, sandbox.RollcallCommand(r.t, "pause", "ds/"+agent, "--namespace="+r.Namespace))
		release(v2, bad)
		r.awaitStatus("aware of the pruning", func(status *v1alpha1.DaemonSetPolicyStatus) bool {
			return slices.Contains(status.ChangedConfigMaps, old)
		})
		harness.Output(r.t, sandbox.RollcallCommand(r.t, "resume", "ds/"+agent, "--namespace="+r.Namespace))
	})
	harness.Equal(r.t, "what is left of the old ConfigMap", r.Kubectl("get", "configmap", old, "--ignore-not-found", "-o", "name"), "")

	release(v1, good)
	r.awaitMounts("")
}

func everyReferenceIsRestored(r *rig) {
	names := []string{settings, "projected", "env", "env-from", "init"}
	for _, name := range names {
		r.setConfigMap(name, good)
	}
	r.Kubectl("patch", "configmap/projected", "--patch", `{"binaryData": {"blob": "AP8B"}}`)
	r.Kubectl("create", "configmap", "trust", "--from-literal=ca.crt=first")
	var spec corev1.PodSpec
	harness.Must(r.t, yaml.UnmarshalStrict([]byte(`
volumes:
- {name: settings, configMap: {name: settings}}
- {name: both, projected: {sources: [{configMap: {name: projected}}, {configMap: {name: trust}}]}}
- {name: extra, configMap: {name: extra, optional: true}}
initContainers: [{name: init, image: "init:v1", envFrom: [{configMapRef: {name: init}}]}]
containers:
- name: main
  image: agent:v1
  env: [{name: A, valueFrom: {configMapKeyRef: {name: env, key: setting}}}]
  envFrom: [{configMapRef: {name: env-from}}]`), &spec))
	r.CreateDaemonSet(agent, v1, mountSettings, func(ds *appsv1.DaemonSet) {
		spec.NodeSelector = ds.Spec.Template.Spec.NodeSelector
		ds.Spec.Template.Spec = spec
	})
	r.pace(v1alpha1.ConfigRestore)

	joined := r.failsAndRestores(func() {
		for _, name := range append(names, "extra") {
			r.setConfigMap(name, bad)
		}
		r.Kubectl("patch", "configmap/projected", "--patch", `{"binaryData": {"blob": "AAAA"}}`)
		r.Kubectl("patch", "configmap/trust", "--patch", `{"data": {"ca.crt": "second"}}`)
		r.SetImage(agent, v2)
	})
	pod, copies := r.WaitPod(agent, joined, v1), r.copies()
	var originals []string
	for name := range configmap.UsesOf(&pod.Spec) {
		if _, copied := copies[name]; !copied && name != "kube-root-ca.crt" {
			originals = append(originals, name)
		}
	}
	harness.Equal(r.t, "the ConfigMaps that the pod uses themselves", originals, []string{"trust"})
	harness.Equal(r.t, "the binary data", copies[pod.Spec.Volumes[1].Projected.Sources[0].ConfigMap.Name].BinaryData["blob"], []byte{0, 0xff, 1})
	harness.Equal(r.t, "the keys of the optional ConfigMap", len(copies[pod.Spec.Volumes[2].ConfigMap.Name].Data), 0)
	harness.Equal(r.t, "the ConfigMaps that differ", r.GetPolicy(agent).Status.ChangedConfigMaps, []string{"env", "env-from", "extra", "init", "projected", settings})
}

func aBadConfigMapAloneCostsOneNode(r *rig) {
	r.setConfigMap(settings, good)
	r.CreateDaemonSet(agent, v1, mountSettings)
	r.pace(v1alpha1.ConfigRollout)
	r.awaitMounts(good)
	r.awaitStatus("pinned", func(status *v1alpha1.DaemonSetPolicyStatus) bool { return strings.Contains(status.StableRevision, "+") })
	r.failsAndRestores(func() { r.setConfigMap(settings, bad) })

	r.setConfigMap(settings, better)
	r.awaitMounts(better)
	r.WaitRolledOut(agent, len(r.Nodes))
}

func unreadContentDoesNotFailARollback(r *rig) {
	r.setConfigMap(settings, good)
	r.CreateDaemonSet(agent, v1, mountSettings, harness.MaxUnavailable("2"))
	r.WaitRolledOut(agent, len(r.Nodes))
	r.setConfigMap(settings, bad)
	r.pace(v1alpha1.ConfigRestore)
	r.awaitCopies(bad)
	harness.Output(r.t, sandbox.RollcallCommand(r.t, "pause", "ds/"+agent, "--namespace="+r.Namespace))
	r.SetImage(agent, v2)
	r.setConfigMap(settings, better)
	r.awaitStatus("aware of the change", func(status *v1alpha1.DaemonSetPolicyStatus) bool { return len(status.ChangedConfigMaps) > 0 })
	harness.Output(r.t, sandbox.RollcallCommand(r.t, "resume", "ds/"+agent, "--namespace="+r.Namespace))
	r.WaitImages(agent, harness.Everywhere(v2, r.Nodes...))
	r.awaitPhase(v1alpha1.PhaseStable)

	harness.Output(r.t, sandbox.RollcallCommand(r.t, "rollback", "ds/"+agent, "--namespace="+r.Namespace))
	r.WaitImages(agent, harness.Everywhere(v1, r.Nodes...))
	r.awaitStatus("rolled back, with the later content", func(status *v1alpha1.DaemonSetPolicyStatus) bool {
		return status.Phase == v1alpha1.PhaseRolledBack && len(status.ChangedConfigMaps) == 0
	})
	r.awaitCopies(better)
}

func copiesGoWithTheLastPod(r *rig) {
	r.setConfigMap(settings, good)
	r.CreateDaemonSet(agent, v1, mountSettings)
	r.pace(v1alpha1.ConfigRollout)
	r.awaitMounts(good)
	// A copy that nothing needs shows when the controller has had its turn to delete some.
	stray := configmap.NewCopyObject(agent, settings, &corev1.ConfigMap{Data: map[string]string{"setting": better}})
	r.Kubectl("delete", "daemonsetpolicy", agent)
	_, err := sandbox.Client.CoreV1().ConfigMaps(r.Namespace).Create(r.t.Context(), stray, metav1.CreateOptions{})
	harness.Must(r.t, err)
	r.awaitCopies(good)
	for _, pod := range r.Pods(agent) {
		harness.Equal(r.t, "what a pod mounts once the policy has gone", r.copied(pod.Spec.NodeName, v1), good)
	}
	r.SetImage(agent, v2)
	r.awaitCopies()
}

func aQuotaStopsNothing(r *rig) {
	r.setConfigMap(settings, good)
	quotas, none := sandbox.Client.CoreV1().ResourceQuotas(r.Namespace), corev1.ResourceList{corev1.ResourceConfigMaps: resource.MustParse("0")}
	_, err := quotas.Create(r.t.Context(), &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "full"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}, metav1.CreateOptions{})
	harness.Must(r.t, err)
	harness.Eventually(r.t, "the quota to be in force", func() error {
		_, err := sandbox.Client.CoreV1().ConfigMaps(r.Namespace).Create(r.t.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "trial"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return harness.Contains(fmt.Sprint(err), "exceeded quota")
	})
	r.CreateDaemonSet(agent, v1, mountSettings)
	r.goesOnAsUnderIgnore("ResourceQuota allows no more ConfigMaps")
}

func aPrunedSecretStrandsNoNode(r *rig) {
	uses := func(secret string) func(*appsv1.DaemonSet) {
		r.Kubectl("create", "secret", "generic", secret, "--from-literal=key=value")
		return func(ds *appsv1.DaemonSet) {
			ds.Spec.Template.Annotations[simulate.ReadsConfig] = "true"
			ds.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}}}
		}
	}
	r.CreateDaemonSet(agent, v1, uses("old"))
	r.pace(v1alpha1.ConfigRestore)
	r.ApplyPolicy(agent, harness.Brisk(r.t, "{rollout: {waves: [{count: 1, approval: Manual}]}}"))
	next := uses("new")
	r.UpdateDaemonSet(agent, func(ds *appsv1.DaemonSet) {
		next(ds)
		ds.Spec.Template.Spec.Containers[0].Image = v2
	})
	r.Kubectl("delete", "secret", "old")
	r.awaitPhase(v1alpha1.PhaseWaiting)

	joined := r.AddNode()
	r.WaitPod(agent, joined, v2)
	harness.Equal(r.t, "the stranded nodes", r.awaitPhase(v1alpha1.PhaseWaiting).Progress.Stranded.Names, []string{joined})
	onStable := slices.DeleteFunc(r.Pods(agent), func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image != v1 })
	harness.Equal(r.t, "the pods that wait for the approval", len(onStable), 1)
}
