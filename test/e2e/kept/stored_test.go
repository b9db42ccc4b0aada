package kept_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
)

// record returns the latest record that is kept for the DaemonSet.
func (r *rig) record() revision.Kept {
	r.t.Helper()
	var stored []*revision.Stored
	objects := r.kept()
	for i := range objects {
		stored = append(stored, revision.NewStored(&objects[i]))
	}
	return revision.KeptOf(types.NamespacedName{Namespace: r.Namespace, Name: agent}, stored)
}

// backdate stores the record again, as if the DaemonSet had been found missing at another time.
func (r *rig) backdate(since time.Time) {
	r.t.Helper()
	record, objects := r.record(), r.kept()
	record.MissingSince = new(metav1.NewTime(since))
	data, err := json.Marshal(map[string]any{"kept": record})
	harness.Must(r.t, err)
	latest := slices.MaxFunc(objects, func(a, b appsv1.ControllerRevision) int { return int(a.Revision - b.Revision) })
	_, err = sandbox.Client.AppsV1().ControllerRevisions(r.Namespace).Create(r.t.Context(), &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Name: "backdated", Labels: latest.Labels, Annotations: latest.Annotations},
		Data:       runtime.RawExtension{Raw: data}, Revision: latest.Revision + 1,
	}, metav1.CreateOptions{})
	harness.Must(r.t, err)
}

func (r *rig) awaitMissing(missing bool) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprintf("the record to say that missing is %t", missing), func() error {
		if record := r.record(); (record.MissingSince != nil) != missing || len(record.Failed) != 1 {
			return fmt.Errorf("it is %+v", record)
		}
		return nil
	})
}

func TestWhatIsKeptExpiresAcrossARestart(t *testing.T) {
	sandbox.InstallCRDs(t)
	controller := lead(t, "--mode=replace")
	withPolicy, without, recent := &rig{Scope: sandbox.Scope(t, 1), t: t}, &rig{Scope: sandbox.Scope(t, 1), t: t}, &rig{Scope: sandbox.Scope(t, 1), t: t}
	for _, r := range []*rig{withPolicy, without, recent} {
		r.rolledBack()
		r.Kubectl("delete", "ds/"+agent, "--cascade=foreground")
		r.awaitMissing(true)
	}
	without.Kubectl("delete", "daemonsetpolicy", agent)
	harness.Must(t, controller.Stop())
	// One is overdue when the next controller starts, and the other falls due soon after.
	without.backdate(time.Now().Add(-2 * revision.KeptLifetime))
	withPolicy.backdate(time.Now().Add(5*time.Second - revision.KeptLifetime))
	lead(t, "--mode=replace")
	harness.Eventually(t, "what is kept to expire", func() error {
		if left := len(withPolicy.kept()) + len(without.kept()); left > 0 {
			return fmt.Errorf("%d ControllerRevisions are left", left)
		}
		return nil
	})
	harness.Equal(t, "the left-over policy's memory", withPolicy.GetPolicy(agent).Status.Memory, v1alpha1.Memory{})
	withPolicy.CreateDaemonSet(agent, bad)
	withPolicy.WaitPod(agent, withPolicy.Nodes[0], bad)

	recent.observer = recent.Observe(agent)
	recent.CreateDaemonSet(agent, bad)
	recent.keepsOff(bad)
	recent.awaitMissing(false)
}

func TestACopyThatThePolicyOwnsIsMigrated(t *testing.T) {
	sandbox.InstallCRDs(t)
	controller := lead(t, "--mode=replace")
	r := &rig{Scope: sandbox.Scope(t, 2), t: t}
	r.rolledBack()
	harness.Must(t, controller.Stop())

	// Leave the stable revision only as the first release kept it.
	p, revisions := r.GetPolicy(agent), sandbox.Client.AppsV1().ControllerRevisions(r.Namespace)
	stable := p.Status.StableRevision
	original, err := revisions.Get(t.Context(), agent+"-"+stable, metav1.GetOptions{})
	harness.Must(t, err)
	r.Kubectl("delete", "controllerrevisions", "--selector="+revision.KeptLabel)
	r.Kubectl("delete", "controllerrevision", original.Name)
	owned, err := revisions.Create(t.Context(), &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Name: agent + "-stable-" + stable, Labels: map[string]string{"rollcall.dev/revision": stable},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p, v1alpha1.PolicyKind)},
		},
		Data: original.Data, Revision: 1,
	}, metav1.CreateOptions{})
	harness.Must(t, err)

	lead(t, "--mode=replace")
	harness.Eventually(t, "the policy's copy to go", func() error {
		if strings.Contains(r.Kubectl("get", "controllerrevisions", "--output=name"), owned.Name) {
			return errors.New("it is still there")
		}
		return nil
	})
	r.Kubectl("delete", "daemonsetpolicy", agent)
	r.keepsOff(bad)
}

func TestAnOlderCRDIsNoticed(t *testing.T) {
	const fix = "helm show crds CHART | kubectl apply"
	older := strings.Replace(string(deploy.PolicyCRD), " formerRevisions:", " other:", 1)
	sandbox.InstallCRDs(t)
	sandbox.Kubectl(t, "apply", "--filename="+harness.TempFile(t, "older.yaml", older))
	harness.Eventually(t, "the older schema to be published", func() error {
		return harness.Contains(sandbox.Kubectl(t, "get", "--raw=/openapi/v3/apis/"+v1alpha1.GroupVersion.String()), `"other":`)
	})
	controller := sandbox.Controller(t, "--mode=replace", "--leader-elect=false")
	harness.WaitLog(t, controller, fix)
	harness.Must(t, harness.Contains(controller.Log(), "error: the CRD daemonsetpolicies.rollcall.dev is older than this controller, and would drop .status.formerRevisions"))
	doctor := sandbox.Rollcall(t, "doctor")
	harness.Equal(t, "doctor's exit code", doctor.ExitCode, 1)
	harness.Must(t, harness.Contains(harness.Unwrapped(doctor.Stdout), "it lacks .status.formerRevisions", fix))

	sandbox.InstallCRDs(t)
	lead(t, "--mode=replace")
}
