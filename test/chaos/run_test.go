package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/rollouts"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	app = "agent"
	// offLabel makes a node ineligible.
	offLabel = "sandbox.rollcall.dev/off"
	// byHandLabel is on a node that the test has cordoned.
	byHandLabel = "sandbox.rollcall.dev/cordoned-by-hand"
	// unguardedLabel takes a namespace out of the guard's binding.
	unguardedLabel = "sandbox.rollcall.dev/unguarded"
	tick           = 100 * time.Millisecond
	// patience bounds every wait. Only a failing seed waits that long.
	patience = 4 * time.Minute
)

// run is one seed at work, in a namespace and on nodes of its own. All but its wire and its observer belongs to the
// test's goroutine.
type run struct {
	schedule

	t        *testing.T
	stage    *stage
	sandbox  *harness.Sandbox
	scope    *harness.Scope
	observer *observer
	wire     *wire
	random   *rand.Rand

	replicas     []*replica
	wantReplicas int
	revived      time.Time
	// failedOver is set once there has been a leader with a short Lease, which may end at any time.
	failedOver bool
	// upgrading is set once new replicas are of this build. BeforeHistory counts the changes made under a release that kept none.
	upgrading     bool
	beforeHistory int

	goal     goal
	minReady int32
	// absent is set while the DaemonSet is deleted.
	absent           bool
	releases, joined int
	// removed says of each deleted node whether its pods are due to be collected.
	removed map[string]func() bool
}

func play(t *testing.T, s schedule, stage *stage) {
	sc := stage.sandbox.Scope(t, fleetSize)
	r := &run{
		schedule: s, t: t, stage: stage, sandbox: stage.sandbox, scope: sc, observer: observe(t, sc, &stage.restarting),
		wire:   newWire(sc.Namespace, s, &stage.restarting),
		random: rand.New(rand.NewPCG(s.seed, 6)), wantReplicas: 1, removed: map[string]func() bool{},
		goal: goal{nodes: map[string]bool{}, template: "agent:v0", good: "agent:v0"},
	}
	defer r.conclude()
	r.install()
	for _, a := range s.acts {
		r.perform(a)
	}
	r.checkRecord()
	r.report(checkHistory(r.observer.history()[r.beforeHistory:], r.pastRollouts()))
}

// await keeps the seed's world going until check returns nil.
func (r *run) await(what string, check func() error) {
	r.t.Helper()
	for overdue := after(patience); ; time.Sleep(tick) {
		r.revive()
		r.collectOrphans()
		if err := check(); err == nil {
			return
		} else if overdue() {
			r.t.Fatalf("waited %s for %s; last saw: %v", patience, what, err)
		}
	}
}

func (r *run) until(what string, check func() bool) {
	r.t.Helper()
	r.await(what, func() error {
		if !check() {
			return errors.New("no sign of it")
		}
		return nil
	})
}

// insist repeats a write of the test's own, which a restart may get in the way of.
func (r *run) insist(what string, write func() error) {
	r.t.Helper()
	harness.EventuallyWithin(r.t, patience, what, func() error {
		if err := write(); !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

func failure[T any](_ T, err error) error { return err }

func (r *run) daemonSets() typedappsv1.DaemonSetInterface {
	return r.sandbox.Client.AppsV1().DaemonSets(r.scope.Namespace)
}

func (r *run) install() {
	for _, name := range r.scope.Nodes {
		r.goal.nodes[name] = true
	}
	if r.drains {
		r.patchNode(r.scope.Nodes[1], []byte(`{"metadata": {"labels": {"`+byHandLabel+`": "true"}}, "spec": {"unschedulable": true}}`))
	}
	if r.companion && r.policy && !r.guarded {
		r.sandbox.Kubectl(r.t, "label", "namespace", r.scope.Namespace, unguardedLabel+"=true")
	}
	r.until("the first checkpoint", func() bool {
		leader, _ := r.leaders()
		return leader != nil && strings.Contains(leader.Log(), "Recording deletions") && len(r.pages()) > 0
	})
	if r.companion {
		r.registerWebhooks()
	}
	switch {
	case r.inherited:
		here := r.scope.Namespace
		r.sandbox.ApplyClusterPolicy(r.t, here, fmt.Sprintf("{namespaceSelector: {matchLabels: {%s: %s}}, policy: %s}", corev1.LabelMetadataName, here, r.policySpec()))
	case r.policy:
		r.scope.ApplyPolicy(app, r.policySpec())
	}
	r.writeConfig()
	r.createDaemonSet()
	r.calm()
}

// writeConfig gives the ConfigMap the content that goes with the template. It comes first, as under Helm.
func (r *run) writeConfig() {
	config := corev1apply.ConfigMap(app, r.scope.Namespace).WithData(map[string]string{"RELEASE": r.goal.template})
	r.insist("writing the ConfigMap", func() error {
		return failure(r.sandbox.Client.CoreV1().ConfigMaps(r.scope.Namespace).Apply(r.t.Context(), config, metav1.ApplyOptions{FieldManager: "test"}))
	})
}

// configsExist returns nil if each pod could start again with the ConfigMap that it names.
func (r *run) configsExist() (err error) {
	names := sets.New[string]()
	r.observer.look(func(w *world, _ int) {
		for _, p := range w.pods {
			names.Insert(p.configMap)
		}
	})
	for name := range names {
		err = errors.Join(err, failure(r.sandbox.Client.CoreV1().ConfigMaps(r.scope.Namespace).Get(r.t.Context(), name, metav1.GetOptions{})))
	}
	return err
}

// policySpec leaves probation on, so every release but the first is made during that of the one before.
func (r *run) policySpec() string {
	spec := fmt.Sprintf(`rollout: {firstInstall: AllAtOnce, prePull: %s, maxUnavailable: %d, onFailure: Rollback, gates: {maxRestarts: 0}, waves: [{name: canary, count: 1, soak: 0s}]}`,
		[]string{"FirstWave", "All"}[r.seed%2], r.budget)
	if r.drains {
		spec = strings.Replace(spec, "{", "{nodePreparation: Drain, ", 1)
	}
	if r.churns() && r.manages() {
		// Churn makes more nodes ineligible than the default limit allows, and nobody is there to approve.
		spec += ", removal: {limit: 100%, grace: 1s}"
	}
	return "{" + spec + "}"
}

func (r *run) createDaemonSet() {
	ds := r.scope.DaemonSet(app, r.goal.template)
	ds.Spec.MinReadySeconds = r.minReady
	ds.Spec.Template.Annotations[simulate.StartDelay] = "300ms"
	ds.Spec.Template.Annotations[simulate.ReadsConfig] = "true"
	ds.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: app}}}}
	ds.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: offLabel, Operator: corev1.NodeSelectorOpDoesNotExist}},
		}}},
	}}
	switch budget := fmt.Sprint(r.budget); {
	case r.policy && !r.manages():
		harness.OnDelete(ds)
	case r.surge:
		harness.MaxSurge(budget)(ds)
	default:
		harness.MaxUnavailable(budget)(ds)
	}
	r.insist("creating the DaemonSet", func() error { return r.aimAt(r.daemonSets().Create(r.t.Context(), ds, metav1.CreateOptions{})) })
	r.absent = false
}

func (r *run) aimAt(ds *appsv1.DaemonSet, err error) error {
	if err == nil {
		r.goal.uid, r.goal.generation = ds.UID, ds.Generation
	}
	return err
}

func (r *run) patchSpec(spec string) {
	r.insist("editing the DaemonSet", func() error {
		return r.aimAt(r.daemonSets().Patch(r.t.Context(), app, types.StrategicMergePatchType, []byte(`{"spec": `+spec+`}`), metav1.PatchOptions{}))
	})
}

// release starts a rollout, and returns how many pods had gone before.
func (r *run) release(bad bool) (ended int) {
	r.observer.look(func(_ *world, n int) { ended = n })
	r.releases++
	if r.goal.template = fmt.Sprint("agent:v", r.releases); bad {
		r.goal.template += "-crash"
	} else {
		r.goal.good = r.goal.template
	}
	r.writeConfig()
	r.patchSpec(fmt.Sprintf(`{"template": {"spec": {"containers": [{"name": "main", "image": %q}]}}}`, r.goal.template))
	return ended
}

func (r *run) reached() (err error) {
	if r.absent {
		return errors.New("the DaemonSet is deleted")
	}
	r.observer.look(func(w *world, _ int) { err = w.reached(r.goal, r.profile) })
	return err
}

func (r *run) calm() {
	r.t.Helper()
	r.await("the fleet and the statuses to be right", r.reached)
	r.await("the pods' ConfigMaps", r.configsExist)
	r.observer.markCalm(outlook{})
}

// perform strikes with each fault while a release is rolling out. If that is over too soon, it makes another.
func (r *run) perform(a act) {
	if a.minReady != r.minReady {
		r.minReady = a.minReady
		r.patchSpec(fmt.Sprintf(`{"minReadySeconds": %d}`, a.minReady))
		r.calm()
	}
	if a.has(sharedKinds...) {
		r.stage.ready.arrive(r.seed)
		r.until("the other seeds", r.stage.ready.complete)
	}
	if a.has(upgraded) {
		r.beginUpgrade()
	}
	if a.has(leaderKilled, leaderFrozen) {
		r.expectFailover()
	}
	type progress struct {
		fault
		blow blow
	}
	var pending []*progress
	for _, f := range a.faults {
		pending = append(pending, &progress{fault: f})
	}
	ahead := outlook{
		pins:     !r.failedOver && !r.freezes() && !a.has(upgraded, etcdRestarted, serverRestarted, throttled, serverErrs),
		restarts: a.has(sharedKinds...),
	}
	r.observer.markCalm(ahead)
	before := r.release(a.bad)
	r.await("every fault to strike", func() error {
		rolling, ended := r.reached() != nil, 0
		r.observer.look(func(_ *world, n int) { ended = n - before })
		pending = slices.DeleteFunc(pending, func(p *progress) bool {
			// A bad release gets no further than its canary.
			if p.blow == nil && rolling && (ended >= p.after || (a.bad && ended > 0)) {
				p.blow = r.begin(p.fault)
			}
			if p.blow == nil {
				return r.stage.missed(p.kind)
			}
			strikes, over := p.blow()
			if over {
				p.blow = nil
				r.stage.tally.struck(p.kind, r.profile, strikes)
			}
			return over && strikes > 0
		})
		if !slices.ContainsFunc(pending, func(p *progress) bool { return p.kind == upgraded || p.kind == leaderKilled || p.kind == leaderFrozen }) {
			r.wantReplicas = 1
		}
		if len(pending) == 0 {
			return nil
		}
		if !rolling && !slices.ContainsFunc(pending, func(p *progress) bool { return p.blow != nil }) {
			r.observer.markCalm(ahead)
			r.release(a.bad)
		}
		return errors.Join(fmt.Errorf("%s is not over", pending[0].kind), r.reached())
	})
	r.calm()
}

// pastRollouts reads the history. Another seed may be restarting the API server.
func (r *run) pastRollouts() []rollouts.Rollout {
	var past harness.PastRollouts
	r.await("the history", func() error {
		result := r.sandbox.Rollcall(r.t, "history", "--namespace="+r.scope.Namespace, "--output=json")
		if result.ExitCode != 0 || strings.Contains(result.Stderr, "warning:") {
			return errors.New(result.Stderr)
		}
		return json.Unmarshal([]byte(result.Stdout), &past)
	})
	return past.Items
}

func (r *run) pages() []v1alpha1.DeletionLog {
	list, err := r.sandbox.Dynamic.Resource(v1alpha1.DeletionLogResource).Namespace(r.scope.Namespace).List(r.t.Context(), metav1.ListOptions{})
	harness.Must(r.t, err)
	var pages v1alpha1.DeletionLogList
	harness.Must(r.t, runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &pages))
	return pages.Items
}

// checkRecord waits for the running leader to get the record right.
func (r *run) checkRecord() {
	var violations []violation
	var deletions []deletion
	var inGaps int
	due, overdue := after(0), after(harness.Timeout)
	r.until("the record", func() bool {
		if !due() {
			return false
		}
		deletions, due = r.audit().deletions, after(time.Second)
		violations, inGaps = checkRecord(deletions, r.pages())
		return len(violations) == 0 || overdue()
	})
	r.stage.tally.recorded(len(deletions), inGaps)
	r.report(violations)
	if err := r.reached(); err != nil {
		r.t.Errorf("after the last calm, %v", err)
	}
}

func (r *run) audit() *auditor { return audit(r.terms, r.observer.history(), r.wire.claimedPods()) }

func (r *run) report(violations []violation) {
	for _, v := range violations {
		r.t.Errorf("%s: %s", v.rule, v.detail)
	}
}

// conclude judges all that was seen, however the run ended.
func (r *run) conclude() {
	r.killReplicas()
	verdict := r.audit()
	r.report(verdict.violations)
	r.wire.locked(func() {
		for _, trespass := range r.wire.trespasses {
			r.t.Error(trespass)
		}
	})
	history := inOrder(r.observer.history())
	if r.stage.tally.judged(history, verdict); r.t.Failed() {
		var lines []string
		for _, c := range history {
			lines = append(lines, c.String())
		}
		r.t.Logf("what the observer saw:\n%s", strings.Join(lines, "\n"))
	}
}
