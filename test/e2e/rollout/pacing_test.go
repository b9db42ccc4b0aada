package rollout_test

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func slowToStart(delay string) func(*corev1.PodTemplateSpec) {
	return func(template *corev1.PodTemplateSpec) {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, simulate.StartDelay, delay)
	}
}

// coverageGoesOn checks that a joining node and a pod deleted by hand both get v1.
func (r *rig) coverageGoesOn(deleteOn string) {
	r.t.Helper()
	r.deletePod(deleteOn)
	r.awaitPods("v1", deleteOn, r.AddNode())
}

func pauseStopsReplacementsButNotCoverage(r *rig) {
	n := r.Nodes
	r.start(manualCanary)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.steer("pause")
	wantExit(r.t, r.rollcall("promote"), 0, "stays paused")
	r.awaitPhase(v1alpha1.PhasePaused, v1alpha1.ReasonPaused)
	r.coverageGoesOn(n[2])
	r.staysAt(n[0], n[2])
	r.steer("resume")
	r.awaitStable("v2")
}

func minIntervalSpacesReplacements(r *rig) {
	const interval = 2 * time.Second
	r.start(fmt.Sprintf(`rollout: {maxUnavailable: 100%%, minInterval: %s}`, interval))
	began := time.Now()
	r.release("v2")
	r.awaitStable("v2")
	r.wantDeleted(r.Nodes...)
	for i, deletion := range r.observer.History().Deletions() {
		if took, least := deletion.At.Sub(began), time.Duration(i)*interval; took < least {
			r.t.Errorf("replacement %d came after %s, want at least %s", i+1, took, least)
		}
	}
}

func closedWindowStopsReplacementsButNotCoverage(r *rig) {
	zone, err := time.LoadLocation("Asia/Kathmandu")
	harness.Must(r.t, err)
	window := func(opens time.Time) string {
		opens = opens.In(zone)
		return fmt.Sprintf(`rollout: {windows: [{cron: "%d %d * * *", duration: 1h, timeZone: %s}]}`, opens.Minute(), opens.Hour(), zone)
	}
	r.start(window(time.Now().Add(2 * time.Hour)))
	r.release("v2")
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonOutsideWindow, "opens at")
	r.coverageGoesOn(r.Nodes[0])
	r.staysAt(r.Nodes[0])
	r.applyPolicy(window(time.Now().Add(-10 * time.Minute)))
	r.awaitStable("v2")
}

const versionLabel = "app.kubernetes.io/version"

func (r *rig) deployment(name, tag, version string) *appsv1.Deployment {
	like := r.DaemonSet(name, name+":"+tag)
	like.Spec.Template.Labels[versionLabel] = version
	return &appsv1.Deployment{ObjectMeta: like.ObjectMeta, Spec: appsv1.DeploymentSpec{Selector: like.Spec.Selector, Template: like.Spec.Template}}
}

func waitsForItsPairedDeployment(r *rig) {
	deployments := r.Sandbox.Client.AppsV1().Deployments(r.Namespace)
	_, err := deployments.Create(r.t.Context(), r.deployment("operator", "v1", "1"), metav1.CreateOptions{})
	harness.Must(r.t, err)
	r.start(`rollout: {waitFor: [{kind: Deployment, name: operator, sameLabel: ` + versionLabel + `}]}`)

	r.release("v2", func(template *corev1.PodTemplateSpec) { template.Labels[versionLabel] = "2" })
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingWorkload, "Deployment operator", versionLabel+"=1", "needs 2")
	_, err = deployments.Update(r.t.Context(), r.deployment("operator", "v2-unready", "2"), metav1.UpdateOptions{})
	harness.Must(r.t, err)
	r.await(v1alpha1.ReasonAwaitingWorkload, "still rolling out")
	r.staysAt()
	_, err = deployments.Update(r.t.Context(), r.deployment("operator", "v2", "2"), metav1.UpdateOptions{})
	harness.Must(r.t, err)
	r.awaitStable("v2")
}

func cycleOfWaitsIsReported(r *rig) {
	const peer = "peer"
	r.CreateDaemonSet(peer, "peer:v1", harness.OnDelete)
	r.WaitRolledOut(peer, len(r.Nodes))
	awaitPeer := func(reason v1alpha1.Reason, words ...string) {
		r.t.Helper()
		harness.Eventually(r.t, "the peer's reason "+string(reason), func() error {
			status := &r.GetPolicy(peer).Status
			return harness.Contains(string(policy.ReasonOf(status))+": "+status.Reason, append(words, string(reason))...)
		})
	}
	r.ApplyPolicy(peer, harness.Brisk(r.t, `rollout: {waitFor: [{kind: DaemonSet, name: agent, sameLabel: version}]}`))
	awaitPeer(v1alpha1.ReasonUpToDate)
	r.start(`rollout: {waitFor: [{kind: DaemonSet, name: peer, sameLabel: version}]}`)

	// One rollout alone only waits.
	labelled := func(template *corev1.PodTemplateSpec) { template.Labels["version"] = "2" }
	r.release("v2", labelled)
	r.await(v1alpha1.ReasonAwaitingWorkload, "DaemonSet peer has no label")

	next := r.DaemonSet(peer, "peer:v2")
	harness.OnDelete(next)
	next.APIVersion, next.Kind = "apps/v1", "DaemonSet"
	labelled(&next.Spec.Template)
	next.Spec.Selector = r.GetDaemonSet(peer).Spec.Selector
	manifest, err := yaml.Marshal(next)
	harness.Must(r.t, err)
	file := filepath.Join(r.t.TempDir(), "peer.yaml")
	harness.Must(r.t, os.WriteFile(file, manifest, 0o600))
	wantExit(r.t, r.Sandbox.Rollcall(r.t, "plan", "-f", file, "-o", "json", "--namespace="+r.Namespace), 1, "peer (DependencyCycle)")

	r.UpdateDaemonSet(peer, func(ds *appsv1.DaemonSet) { ds.Spec.Template = next.Spec.Template })
	awaitPeer(v1alpha1.ReasonDependencyCycle, "peer -> agent -> peer")
	status := r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonDependencyCycle, "agent -> peer -> agent")
	if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled) {
		r.t.Errorf("the policy is not Stalled: %v", status.Conditions)
	}
	r.wantDeleted()

	r.patchPolicy(`rollout: {waitFor: null}`)
	r.awaitStable("v2")
	awaitPeer(v1alpha1.ReasonUpToDate)
}

func waitsForDrain(r *rig) {
	n := r.Nodes
	for _, node := range n {
		template := r.DaemonSet("job", "job:v1").Spec.Template
		template.Name, template.Spec.NodeName = "job-"+node, node
		_, err := r.Sandbox.Client.CoreV1().Pods(r.Namespace).Create(r.t.Context(), &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
		harness.Must(r.t, err)
	}
	r.start(`rollout: {nodePreparation: WaitForDrain}`)
	r.release("v2")
	r.cordon(n[0], n[1])
	r.await(v1alpha1.ReasonAwaitingDrain, n...)
	r.staysAt()

	r.Kubectl("drain", n[0], n[1], "--ignore-daemonsets", "--force")
	r.awaitPods("v2", n[0], n[1])
	r.await(v1alpha1.ReasonAwaitingDrain, "drain of "+n[2])
	r.patchPolicy(`rollout: {gates: {progressDeadline: 100ms}}`)
	r.staysAt(n[0], n[1])
	status := r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingDrain, "drain of "+n[2])
	if !meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionStalled) {
		r.t.Errorf("waiting for a drain counts as stalled: %v", status.Conditions)
	}
	if !r.Node(n[0]).Spec.Unschedulable || !r.Node(n[1]).Spec.Unschedulable {
		r.t.Error("a node was uncordoned")
	}
}

func requestCPU(amount string) func(*corev1.PodTemplateSpec) {
	return func(template *corev1.PodTemplateSpec) {
		template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
}

func quotaHoldsOnlyWhatWouldNotFit(r *rig) {
	r.start(`rollout: {}`, func(ds *appsv1.DaemonSet) { requestCPU("1")(&ds.Spec.Template) })
	r.Kubectl("create", "quota", "full", "--hard=pods=2,requests.cpu=2")
	r.Kubectl("wait", "quota/full", "--for=jsonpath={.status.used.pods}=2", "--timeout=90s")

	r.release("v2", requestCPU("1500m"))
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonCreationRefused, r.Nodes[0], "exceeded quota", "requests.cpu")
	r.staysAt()

	// The quota is still full, but this pod fits in the place of the old one.
	r.release("v3", requestCPU("1"))
	r.awaitStable("v3")
	r.wantPeakUnavailable(1, r.Nodes...)
}

// The API server names only the first full quota that it comes to, in no fixed order.
func secondQuotaKeepsTheOldPods(r *rig) {
	r.start(`rollout: {waves: [{name: all, soak: 0s}]}`, func(ds *appsv1.DaemonSet) { requestCPU("1")(&ds.Spec.Template) })
	var names []string
	for i, hard := range []string{"pods=2", "pods=2", "pods=2", "pods=2,requests.cpu=2", "pods=2", "pods=2", "pods=2"} {
		names = append(names, fmt.Sprint("quota/q", i))
		r.Kubectl("create", "quota", fmt.Sprint("q", i), "--hard="+hard)
	}
	r.Kubectl(append([]string{"wait", "--for=jsonpath={.status.used.pods}=2", "--timeout=90s"}, names...)...)

	r.release("v2", requestCPU("1500m"))
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonCreationRefused, "exceeded quota: q3", "requests.cpu")
	r.staysAt()

	r.Kubectl("patch", "quota/q3", "--patch", `{"spec": {"hard": {"requests.cpu": "3"}}}`)
	r.awaitStable("v2")
}

func refusedDryRunKeepsTheOldPods(r *rig) {
	const enforce = "pod-security.kubernetes.io/enforce"
	r.Kubectl("label", "namespace", r.Namespace, enforce+"=baseline")
	r.start(`rollout: {}`)
	r.release("v2", func(template *corev1.PodTemplateSpec) { template.Spec.HostPID = true })
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonCreationRefused, "PodSecurity", "hostPID")
	r.staysAt()
	r.Kubectl("label", "namespace", r.Namespace, enforce+"-")
	r.awaitStable("v2")
}
