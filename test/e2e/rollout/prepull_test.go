package rollout_test

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

func mistypedImageCostsNoPod(r *rig) {
	r.startWithDefaults(`rollout: {onFailure: Rollback}`)
	r.release("v2-missing")
	r.await(v1alpha1.ReasonPrePulling, r.Nodes[0]+" keeps its pod", "cannot pull agent:v2-missing", "not found")
	explained := r.Sandbox.Rollcall(r.t, "explain", "ds/"+agent, "--namespace="+r.Namespace, "--node="+r.Nodes[0], "--output=json")
	harness.Must(r.t, harness.Contains(explained.Stdout+explained.Stderr, `"code": "PrePulling"`, "it keeps its pod, as it cannot pull agent:v2-missing"))

	r.patchPolicy(`rollout: {gates: {progressDeadline: 1s}}`)
	r.awaitPhase(v1alpha1.PhaseRolledBack, v1alpha1.ReasonImagePullFailed, "could not pull agent:v2-missing", "lost no pod")
	r.WaitNoHelpers()
	r.wantDeleted()
}

// strict is a daemon that meets the Pod Security level restricted, and gives its requests and limits.
func strict(ds *appsv1.DaemonSet) {
	spec, size := &ds.Spec.Template.Spec, corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")}
	spec.SecurityContext = &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	spec.Containers[0].SecurityContext = &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
	spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: size, Limits: size}
}

func prePullPodIsAdmittedAndNeverLeftBehind(r *rig) {
	r.Kubectl("label", "namespace", r.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	r.Create(`{apiVersion: v1, kind: LimitRange, metadata: {name: least}, spec: {limits: [{type: Container, min: {memory: 32Mi}}]}}`)
	r.start(`rollout: {prePull: All, waves: [{name: canary, count: 1}]}`, strict)
	pulling := func(tag, node string) {
		r.t.Helper()
		r.release("v1", func(template *corev1.PodTemplateSpec) {
			setup := *template.Spec.Containers[0].DeepCopy()
			setup.Name, setup.Image = "setup", "setup:"+tag
			template.Spec.InitContainers = []corev1.Container{setup}
		})
		r.await(v1alpha1.ReasonPrePulling, node+" keeps its pod", "cannot pull setup:"+tag)
	}

	pulling("missing", r.Nodes[0])
	r.Kubectl("delete", "node", r.Nodes[0])
	r.await(v1alpha1.ReasonPrePulling, r.Nodes[1]+" keeps its pod")
	r.steer("abort")
	r.WaitNoHelpers()

	pulling("missing-2", r.Nodes[1])
	r.Kubectl("delete", "daemonset", agent)
	r.WaitNoHelpers()
}
