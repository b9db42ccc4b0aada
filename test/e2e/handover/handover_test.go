package handover_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	app = "agent"
	v1  = "agent:v1"
	v2  = "agent:v2"
	// held is an image whose pods are unready until the test makes them healthy, one by one.
	held = "agent:v2-unready"
)

// driver is a DaemonSet controller, by the name of its field manager.
type driver string

const (
	stock    driver = "kube-controller-manager"
	rollcall driver = "rollcall"
)

// relay is a scope whose controller can be changed.
type relay struct {
	*harness.Scope

	t       *testing.T
	driver  driver
	running *process.Process
}

func newRelay(t *testing.T, first driver, edits ...func(*appsv1.DaemonSet)) *relay {
	r := &relay{Scope: sandbox.Scope(t, 4), t: t}
	r.start(first)
	r.CreateDaemonSet(app, v1, append(edits, awkwardTemplate)...)
	r.WaitRolledOut(app, len(r.Nodes))
	return r
}

// awkwardTemplate adds what two JSON encoders could well write differently.
func awkwardTemplate(ds *appsv1.DaemonSet) {
	ds.Spec.Template.Annotations["note"] = "<a> & \"b\" \u2028 é"
	spec := &ds.Spec.Template.Spec
	spec.Tolerations = []corev1.Toleration{{Key: "slow", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(1<<53 + 1))}}
	spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("0.1")}
	spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func (r *relay) start(d driver) {
	if r.driver = d; d == stock {
		r.running = sandbox.Stock(r.t)
	} else {
		r.running = sandbox.Controller(r.t, "--mode=replace", "--leader-elect=false")
	}
}

// handOver changes controllers, and checks that the new one has synced the DaemonSet and found nothing to change.
func (r *relay) handOver(to driver) {
	r.t.Helper()
	r.Settle(app)
	observer, revisions := r.Observe(app), r.revisions()
	err := r.running.Stop()
	if r.driver == rollcall {
		harness.Must(r.t, err)
		if log := r.running.Log(); strings.Contains(log, "Stopped writing") {
			r.t.Errorf("rollcall took the stock controller's earlier writes for fresh ones:\n%s", log)
		}
	}
	r.start(to)
	r.Settle(app)
	history := observer.History()
	harness.Equal(r.t, "pods that "+string(to)+" deleted", history.Deletions().Nodes(), nil)
	harness.Equal(r.t, "pods that "+string(to)+" created", history.Creations().Nodes(), nil)
	harness.Equal(r.t, "revisions under "+string(to), r.revisions(), revisions)
}

func (r *relay) revisions() []string {
	var all []string
	for _, revision := range r.Revisions(app) {
		all = append(all, fmt.Sprint(revision.Revision, " ", revision.Name))
	}
	return all
}

// grow adds a node, which the present controller must cover. The next one then has a pod of that one's to judge.
func (r *relay) grow(image string) {
	r.t.Helper()
	node := r.AddNode()
	r.WaitRolledOut(app, len(r.Nodes))
	pod := r.WaitImages(app, harness.Everywhere(image, r.Nodes...))[node]
	harness.Equal(r.t, "creator of the new node's pod", driver(harness.Creator(pod)), r.driver)
}

// waitHeld returns the pod at which the rollout is stuck, once that is not the previous one.
func (r *relay) waitHeld(previous string) string {
	r.t.Helper()
	var name string
	harness.Eventually(r.t, "the rollout to reach another node", func() error {
		pods := r.Pods(app)
		i := slices.IndexFunc(pods, func(p corev1.Pod) bool {
			return p.Spec.Containers[0].Image == held && !harness.PodReady(&p) && p.Name != previous
		})
		if i < 0 {
			return fmt.Errorf("pods:\n%s", harness.DescribePods(pods))
		}
		name = pods[i].Name
		return nil
	})
	return name
}

// rollBack starts a rollout that gets stuck, and undoes it. The pods that survive have an outdated generation label, so
// only the revision's hash shows them to be current.
func (r *relay) rollBack() {
	r.t.Helper()
	r.SetImage(app, held)
	r.waitHeld("")
	r.Kubectl("rollout", "undo", "daemonset/"+app)
	r.WaitRolledOut(app, len(r.Nodes))
	survivors := 0
	for _, pod := range r.WaitImages(app, harness.Everywhere(v1, r.Nodes...)) {
		if pod.Labels["pod-template-generation"] == "1" {
			survivors++
		}
	}
	harness.Equal(r.t, "pods that survived the rollback", survivors, len(r.Nodes)-1)
}

func TestAfterARollbackUnderStock(t *testing.T) {
	r := newRelay(t, stock)
	r.rollBack()
	r.handOver(rollcall)
	r.grow(v1)
	r.handOver(stock)
	r.grow(v1)
}

// Here rollcall wrote the revision, and stock must find in it the bytes that it would have written.
func TestAfterARollbackUnderRollcall(t *testing.T) {
	r := newRelay(t, rollcall)
	r.rollBack()
	r.handOver(stock)
	r.grow(v1)
	r.handOver(rollcall)
}

func TestAfterAWholeRolloutUnderRollcall(t *testing.T) {
	r := newRelay(t, stock)
	r.handOver(rollcall)
	r.SetImage(app, v2)
	r.grow(v2)
	r.handOver(stock)

	// Stock goes back to the revision of its own, and forward to rollcall's.
	for _, image := range []string{v1, v2} {
		r.Kubectl("rollout", "undo", "daemonset/"+app)
		r.WaitRolledOut(app, len(r.Nodes))
		r.WaitImages(app, harness.Everywhere(image, r.Nodes...))
	}
	harness.Equal(t, "number of revisions", len(r.revisions()), 2)
}

func TestInMidRollout(t *testing.T) {
	for name, c := range map[string]struct {
		strategy           func(*appsv1.DaemonSet)
		unavailable, surge int
	}{
		"maxUnavailable": {harness.MaxUnavailable("1"), 1, 0},
		"maxSurge":       {harness.MaxSurge("1"), 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRelay(t, stock, c.strategy)
			observer := r.Observe(app)
			r.SetImage(app, held)
			pod := r.waitHeld("")
			advance := func() {
				r.SetPodBehavior(pod, simulate.Healthy)
				pod = r.waitHeld(pod)
			}
			advance()
			r.handOver(rollcall)
			advance()
			r.handOver(stock)
			advance()
			r.SetPodBehavior(pod, simulate.Healthy)
			r.WaitRolledOut(app, len(r.Nodes))
			r.WaitImages(app, harness.Everywhere(held, r.Nodes...))

			history := observer.History()
			var creators []driver
			for _, created := range history.Creations() {
				creators = append(creators, driver(harness.Creator(created.Pod)))
			}
			harness.Equal(t, "creators", creators, []driver{stock, stock, rollcall, stock})
			harness.Equal(t, "nodes whose pod was deleted", slices.Sorted(slices.Values(history.Deletions().Nodes())), r.Nodes)
			harness.Equal(t, "most nodes unavailable", history.PeakUnavailable(r.Nodes), c.unavailable)
			harness.Equal(t, "most nodes surging", history.PeakSurge(), c.surge)
			harness.Equal(t, "number of revisions", len(r.revisions()), 2)
		})
	}
}
