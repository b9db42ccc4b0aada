package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	agent, settings = "agent", "settings"
	v1, v2          = "agent:v1", "agent:v2"

	// planted is in all content, and must show nowhere.
	planted      = "hunter2x"
	good, better = planted + "-good", planted + "-better"
	bad          = planted + "-" + simulate.BehaviorKey + "=crash"

	rollsBack = "{rollout: {onFailure: Rollback, gates: {maxRestarts: 0}, config: %s}}"
)

// rig is one DaemonSet, its policy and its nodes.
type rig struct {
	*harness.Scope

	t       *testing.T
	guarded bool
}

func mountSettings(ds *appsv1.DaemonSet) {
	ds.Spec.Template.Annotations[simulate.ReadsConfig] = "true"
	ds.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: settings, VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: settings}},
	}}}
}

// setConfigMap writes a ConfigMap as a GitOps tool would, with its marks.
func (r *rig) setConfigMap(name, content string) {
	r.t.Helper()
	object := corev1apply.ConfigMap(name, r.Namespace).WithData(map[string]string{"setting": content}).
		WithLabels(map[string]string{"app.kubernetes.io/instance": agent}).WithAnnotations(map[string]string{"argocd.argoproj.io/tracking-id": agent})
	_, err := sandbox.Client.CoreV1().ConfigMaps(r.Namespace).Apply(r.t.Context(), object, metav1.ApplyOptions{FieldManager: "test", Force: true})
	harness.Must(r.t, err)
}

// pace gives the DaemonSet a policy, and waits until there is nothing to roll out.
func (r *rig) pace(config v1alpha1.ConfigHandling) {
	r.t.Helper()
	r.WaitRolledOut(agent, len(r.Nodes))
	r.ApplyPolicy(agent, harness.Brisk(r.t, fmt.Sprintf(rollsBack, config)))
	if r.guarded {
		r.AwaitGuarded(agent, v1alpha1.ReasonGuardProved)
	}
	r.awaitPhase(v1alpha1.PhaseStable)
}

func (r *rig) awaitPhase(phase v1alpha1.Phase) *v1alpha1.DaemonSetPolicyStatus {
	r.t.Helper()
	return r.awaitStatus(string(phase), func(status *v1alpha1.DaemonSetPolicyStatus) bool { return status.Phase == phase })
}

func (r *rig) awaitStatus(what string, wanted func(*v1alpha1.DaemonSetPolicyStatus) bool) *v1alpha1.DaemonSetPolicyStatus {
	r.t.Helper()
	var p *v1alpha1.DaemonSetPolicy
	harness.Eventually(r.t, "the policy to be "+what, func() error {
		if p = r.GetPolicy(agent); wanted(&p.Status) && policy.Lag(p, r.GetDaemonSet(agent)) == nil {
			return nil
		}
		status, _ := yaml.Marshal(p.Status)
		return fmt.Errorf("%s\n%s", harness.DescribePods(r.Pods(agent)), status)
	})
	return &p.Status
}

// copies returns the DaemonSet's copies, by name.
func (r *rig) copies() map[string]corev1.ConfigMap {
	r.t.Helper()
	list, err := sandbox.Client.CoreV1().ConfigMaps(r.Namespace).List(r.t.Context(), metav1.ListOptions{LabelSelector: configmap.CopyLabel})
	harness.Must(r.t, err)
	copies := map[string]corev1.ConfigMap{}
	for _, object := range list.Items {
		copies[object.Name] = object
	}
	return copies
}

func (r *rig) awaitCopies(contents ...string) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprintf("the copies to hold %q", contents), func() error {
		var got []string
		for _, object := range r.copies() {
			got = append(got, object.Data["setting"])
		}
		if slices.Sort(got); !slices.Equal(got, contents) {
			return fmt.Errorf("%q", got)
		}
		return nil
	})
}

// copied waits until a node's pod is Ready with the image, and returns what the copy holds that it mounts; empty if it mounts none.
func (r *rig) copied(node, image string) string {
	r.t.Helper()
	pod := r.WaitImages(agent, harness.Everywhere(image, r.Nodes...))[node]
	return r.copies()[pod.Spec.Volumes[0].ConfigMap.Name].Data["setting"]
}

// awaitMounts waits until every node has one Ready pod, which mounts a copy with some content, or no copy if that is empty.
func (r *rig) awaitMounts(content string) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprintf("every pod to mount a copy of %q", content), func() error {
		pods, copies := r.Pods(agent), r.copies()
		differs := func(pod corev1.Pod) bool {
			return !harness.PodReady(&pod) || pod.DeletionTimestamp != nil || copies[pod.Spec.Volumes[0].ConfigMap.Name].Data["setting"] != content
		}
		if len(pods) != len(r.Nodes) || slices.ContainsFunc(pods, differs) {
			return fmt.Errorf("%s%s", harness.DescribePods(pods), r.GetPolicy(agent).Status.Reason)
		}
		return nil
	})
}

// failsAndRestores has a release fail, and checks that the node which it cost, and one that joins, get the old content. It returns
// the latter.
func (r *rig) failsAndRestores(release func()) string {
	r.t.Helper()
	harness.Eventually(r.t, "copies to be recorded before they are needed", func() error {
		return harness.Contains(r.Kubectl("get", "controllerrevisions", "--selector="+revision.KeptLabel, "-o", "yaml"), "-rollcall-")
	})
	observer := r.Observe(agent)
	release()
	status := r.awaitPhase(v1alpha1.PhaseRolledBack)
	canary := status.FailedRevisions[0].Nodes[0]
	harness.Equal(r.t, "what the rolled-back node mounts", r.copied(canary, v1), good)
	harness.Equal(r.t, "the nodes that lost a pod", slices.Compact(observer.History().Deletions().Nodes()), []string{canary})
	joined := r.AddNode()
	harness.Equal(r.t, "what the joining node mounts", r.copied(joined, v1), good)
	for name, object := range r.copies() {
		for key := range object.Labels {
			r.wantOwn(name, key)
		}
		for key := range object.Annotations {
			r.wantOwn(name, key)
		}
		harness.Equal(r.t, "whether "+name+" is immutable, and has no owner", *object.Immutable && len(object.OwnerReferences) == 0, true)
	}
	r.showsNoContent()
	return joined
}

func (r *rig) wantOwn(copyName, key string) {
	r.t.Helper()
	if !strings.HasPrefix(key, "rollcall.dev/") {
		r.t.Errorf("%s has the label or annotation %s", copyName, key)
	}
}

func (r *rig) showsNoContent() {
	r.t.Helper()
	shown := r.Kubectl("get", "daemonsetpolicies,events,controllerrevisions,pods,deletionlogs", "-o", "yaml")
	result := sandbox.Rollcall(r.t, "explain", "ds/"+agent, "--namespace="+r.Namespace, "--show-values")
	if shown += result.Stdout + result.Stderr; strings.Contains(shown, planted) {
		r.t.Errorf("a ConfigMap's content shows:\n%s", shown)
	}
	harness.Must(r.t, harness.Contains(harness.Unwrapped(result.Stdout), "new stable pods get the earlier content"))
}

// goesOnAsUnderIgnore checks that the policy says why it keeps nothing, and that nodes join and releases finish all the same.
func (r *rig) goesOnAsUnderIgnore(why string) {
	r.t.Helper()
	r.pace(v1alpha1.ConfigRollout)
	r.awaitStatus("Limited", func(status *v1alpha1.DaemonSetPolicyStatus) bool {
		limited := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionLimited)
		return limited != nil && limited.Reason == string(v1alpha1.ReasonConfigNotKept) && strings.Contains(limited.Message, why)
	})
	r.AddNode()
	r.SetImage(agent, v2)
	r.WaitImages(agent, harness.Everywhere(v2, r.Nodes...))
	r.awaitPhase(v1alpha1.PhaseStable)
	r.awaitCopies()
}
