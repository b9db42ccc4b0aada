package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

// epoch is a Monday.
var epoch = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// rig is a simulated cluster driven by one-line commands (see do), which transcripts and random histories share.
type rig struct {
	*sim.Cluster

	kubelets
	podWatch
	registry
	endpoints
	tenants
	neighbours    *neighbours
	template      corev1.PodTemplateSpec
	quotaHeadroom int
	options       plan.Options
	results       map[check.Kind]check.State
	// cycle is set while a failing waitFor is due to a cycle.
	cycle bool
	// writes is how the server treats writes: "", "refuse-creates", "refuse-deletes", "refuse-marks", "refuse-helpers", "lose-answers" or "lose-requests".
	writes string
	// templates are those of every revision that there has been, by hash.
	templates map[string]*cluster.Template
	serial    int
	// begun is set once time has passed, or the command `new` has been given.
	begun bool
	// wordRead has what each pod found in its ConfigMap.
	wordRead     map[types.UID]string
	secretPruned bool
	// configWrites counts the writes to ConfigMaps, and so gives each its resourceVersion.
	configWrites int
	past         archives
	// editedStatus is set once the status has been changed without a record of who did it.
	editedStatus bool
	// onSay, if set, is told what commands answer.
	onSay func(string)
}

func newRig() *rig {
	r := &rig{results: map[check.Kind]check.State{}, templates: map[string]*cluster.Template{}}
	r.template.Labels = map[string]string{"app": "agent"}
	r.template.Spec.Containers = []corev1.Container{{Name: "agent", Image: "v1"}}
	r.Cluster = sim.New(&cluster.DaemonSet{
		Namespace: "default", Name: "agent", UID: "agent-uid", Generation: 1, TemplateGeneration: "1",
		Selector: labels.SelectorFromSet(r.template.Labels), Template: r.newTemplate(),
		Strategy: cluster.Strategy{Budget: intstr.FromInt32(1)}, HistoryLimit: 10,
	}, epoch)
	r.options.KeepsHistory = true
	r.SetOptions(r.options)
	r.kubelets = newKubelets(r.Cluster)
	r.Started = func(pod *cluster.Pod, rev *revision.Revision) {
		r.start(pod, imageOf(rev.Template))
		r.readConfig(pod, rev)
	}
	r.noteTemplate()
	r.Stopping, r.Helping, r.hindrance = r.stop, r.help, map[string]string{}
	r.Effects, r.Delay = faultyServer{r.Effects, r}, r.delay
	r.Check = r.check
	r.Evict = r.evictTenant
	return r
}

// check gives the results that the command `answer` has set. Of several Prometheus gates, only the last gets that.
func (r *rig) check(request check.Request) check.Result {
	if request.Kind == check.Drain {
		return r.listTenants(request)
	}
	if result, known := r.askEndpoint(request); known {
		return result
	}
	state, set := r.results[request.Kind]
	if request.Kind == check.Prometheus {
		gates := r.Policy.Spec.Rollout.Gates.Prometheus
		set = set && request.Gate == gates[len(gates)-1].Name
	}
	if !set {
		return check.Result{State: check.Pass, QuotaHeadroom: r.quotaHeadroom}
	}
	return check.Result{State: state, Detail: "as the test says", Cycle: r.cycle && request.Kind == check.WaitFor}
}

func imageOf(template *cluster.Template) string { return template.Typed.Spec.Containers[0].Image }

// image names a revision by its image, which reads better than its hash.
func (r *rig) image(hash string) string { return imageOf(r.templates[cluster.TemplateHash(hash)]) }

func (r *rig) newTemplate() *cluster.Template {
	raw, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&r.template)
	if err != nil {
		panic(err)
	}
	return &cluster.Template{Raw: raw, Typed: *r.template.DeepCopy()}
}

func (r *rig) admit(action work.Action) (lands bool, told work.Outcome) {
	switch {
	case r.writes == "refuse-creates" && action.Op == work.Create, r.writes == "refuse-deletes" && action.Op == work.Delete,
		r.writes == "refuse-helpers" && action.Op == work.CreateHelper,
		r.writes == "refuse-marks" && action.Op == work.Mark, r.nodeBehavior[action.Node] == "refuse" && action.Op == work.Create:
		return false, work.Refused
	case r.writes == "lose-answers":
		return true, work.Uncertain
	case r.writes == "lose-requests":
		return false, work.Uncertain
	}
	return true, work.Landed
}

var modes = map[string]policy.Mode{
	"replace": policy.Replace, "companion": policy.Companion, "companion-without-webhook": policy.CompanionWithoutWebhooks,
	"terminal": policy.Terminal, "guarded": policy.Companion,
}

var steering = map[string]policy.Command{
	"pause": policy.Pause, "resume": policy.Resume, "abort": policy.Abort, "retry": policy.Retry,
	"promote": policy.Promote, "promote-full": policy.PromoteFull, "promote-removals": policy.PromoteRemovals,
	"rollback": policy.Rollback(""),
}

// do carries out one command:
//
//	join NODE... [KEY=VALUE]...   leave NODE...   node NODE|all EDIT...   pod NODE delete|orphan|[marked-]duplicate|BEHAVIOR
//	apply SETTING=VALUE...        policy YAML|none   pause, promote and the other steering commands
//	plain-policy YAML             recreate SETTING=VALUE...               annotate KEY=VALUE   rollback-to IMAGE
//	answer CHECK RESULT           writes HOW      lag DURATION            restart      wait DURATION
//	mode replace|guarded|companion|companion-without-webhook|terminal      webhook up|down      quota REPLACEMENTS
//	guard install|remove|lift     stock-user NAME   stop (until the next restart)     recreate-orphaning SETTING=VALUE...
//	errors-from IMAGE...          show-requests     by-hand STEERING-COMMAND     forget-history (as if an earlier release had run)
//	new (the policy sees the first install; without this, the DaemonSet covers its first nodes at once)
//	app ... (see neighbours.do)   condition NODE TYPE true|false   tenant ... (see editTenants)
func (r *rig) do(line string) error {
	verb, rest, _ := strings.Cut(line, " ")
	args := strings.Fields(rest)
	if r.editConfig(verb, args) || r.editHelpers(verb, args) || r.editTenants(verb, args) {
		return nil
	}
	switch verb {
	case "join":
		r.join(args)
	case "leave":
		for _, name := range args {
			r.leave(name)
		}
	case "node":
		for _, name := range r.nodeNames() {
			if args[0] == "all" || slices.Contains(strings.Split(args[0], ","), name) {
				r.editNode(name, args[1:])
			}
		}
	case "pod":
		r.editPod(args[0], args[1])
	case "app":
		r.others().do(args)
	case "condition":
		r.setCondition(args[0], corev1.NodeConditionType(args[1]), args[2] == "true")
	case "apply":
		r.SetDaemonSet(r.edited(args))
		r.noteTemplate()
	case "recreate", "recreate-orphaning":
		if verb != "recreate" {
			r.orphan()
		}
		ds := r.edited(args)
		ds.UID, ds.Created, ds.Generation, ds.TemplateGeneration, ds.Status = ds.UID+"+", r.Now, 1, "1", appsv1.DaemonSetStatus{}
		r.Recreate(ds)
		r.caughtUpAt = time.Time{}
		r.noteTemplate()
	case "annotate":
		ds := *r.DaemonSet
		key, value, _ := strings.Cut(rest, "=")
		ds.Annotations = map[string]string{key: value}
		r.SetDaemonSet(&ds)
	case "policy", "plain-policy":
		return r.setPolicy(rest, verb == "plain-policy")
	case "rollback-to":
		for hash, template := range r.templates {
			if imageOf(template) == rest {
				r.steer("rollback", policy.Rollback(hash))
			}
		}
	case "answer":
		kinds := map[string]check.Kind{"admission": check.DryRun, "metrics": check.Prometheus, "webhook": check.WebhookGate, "dependencies": check.WaitFor}
		r.results[kinds[args[0]]] = map[string]check.State{"pass": check.Pass, "fail": check.Fail, "unknown": check.Unknown, "cycle": check.Fail}[args[1]]
		r.cycle = args[1] == "cycle"
	case "by-hand":
		next := r.Policy.DeepCopy()
		_, err := steering[rest](next, policy.Resolve(r.DaemonSet, r.Policy, r.mode()), r.Now)
		r.editedStatus = true
		r.SetPolicy(next)
		return err
	case "forget-history":
		next := r.Policy.DeepCopy()
		next.Status.History, r.editedStatus = v1alpha1.History{}, true
		maps.DeleteFunc(r.Revisions, func(_ types.UID, stored *revision.Stored) bool { return stored.ArchiveFor != "" })
		r.SetPolicy(next)
		r.Restart()
	case "errors-from":
		r.errorsFrom(args)
	case "show-requests":
		r.showsRequests = true
	case "writes":
		r.writes = strings.TrimPrefix(rest, "land")
	case "lag":
		r.PodLag = mustDuration(rest)
	case "quota":
		r.quotaHeadroom, _ = strconv.Atoi(rest)
	case "mode":
		r.options = plan.Options{Mode: modes[rest], KeepsConfig: rest != "terminal", KeepsHistory: rest != "terminal", Neighbours: r.options.Neighbours}
		if r.Guard = rest == "guarded"; r.Guard {
			r.options.StockUsers = []string{cluster.StockUser}
		}
		r.SetOptions(r.options)
		r.caughtUpAt = time.Time{}
	case "webhook":
		r.WebhookDown = rest == "down"
	case "guard":
		r.editGuard(rest)
	case "stock-user":
		r.StockUser = rest
	case "stop":
		r.Stopped = true
	case "restart":
		if r.neighbours != nil {
			r.neighbours.forget()
		}
		r.Restart()
		r.caughtUpAt = time.Time{}
	case "new":
		r.begun = true
	case "wait":
		if err := r.begin(); err != nil {
			return err
		}
		return r.Advance(mustDuration(rest))
	default:
		command, ok := steering[verb]
		if !ok {
			return fmt.Errorf("unknown command %q", verb)
		}
		r.steer(verb, command)
	}
	return nil
}

// begin has the DaemonSet cover its first nodes at once, so that most stories can start with a running fleet.
func (r *rig) begin() error {
	begun := r.begun
	if r.begun = true; begun || r.Policy == nil || !policy.Stages(&r.Policy.Spec) {
		return nil
	}
	set := func(how v1alpha1.FirstInstall) {
		next := r.Policy.DeepCopy()
		next.Spec.Rollout.FirstInstall, next.Generation = how, next.Generation+1
		r.SetPolicy(next)
	}
	defer set(r.Policy.Spec.Rollout.FirstInstall)
	set(v1alpha1.FirstInstallAllAtOnce)
	return r.Advance(0)
}

// orphan does what deleting the DaemonSet with --cascade=orphan does to its pods and revisions.
func (r *rig) orphan() {
	for uid := range r.Pods {
		r.ChangePod(uid, func(pod *cluster.Pod) { pod.Owner = "" })
	}
	for _, stored := range r.Revisions {
		released := *stored
		released.Owner = ""
		r.SetRevision(&released)
	}
}

func (r *rig) editGuard(how string) {
	if how != "lift" {
		r.Guard = how == "install"
		return
	}
	for _, uid := range slices.Sorted(maps.Keys(r.Pods)) {
		r.ChangePod(uid, func(pod *cluster.Pod) { pod.Mark = cluster.Lifted })
	}
}

func mustDuration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		panic(err)
	}
	return d
}

func (r *rig) nodeNames() []string { return slices.Sorted(maps.Keys(r.Nodes)) }

func (r *rig) join(args []string) {
	var names, edits []string
	for _, arg := range args {
		if strings.Contains(arg, "=") {
			edits = append(edits, arg)
		} else {
			names = append(names, arg)
		}
	}
	for _, name := range names {
		if r.Nodes[name] == nil {
			r.serial++
			r.SetNode(&cluster.Node{Name: name, UID: types.UID(fmt.Sprint(name, r.serial)), Created: r.Now, BootID: "boot", Ready: true})
			r.editNode(name, edits)
		}
	}
}

func (r *rig) editNode(name string, edits []string) {
	node := *r.Nodes[name]
	untaint := func(key string) {
		node.Taints = slices.DeleteFunc(slices.Clone(node.Taints), func(t corev1.Taint) bool { return t.Key == key })
	}
	for _, edit := range edits {
		switch key, value, _ := strings.Cut(edit, "="); key {
		case "down", "up":
			defer r.power(name, key == "up")
		case "reboot":
			defer r.reboot(name, mustDuration(cmp.Or(value, "1m")))
		case "register-anew":
			// The Node is deleted and made again, before its pods are collected.
			r.serial++
			node.UID, node.Created = types.UID(fmt.Sprint(name, r.serial)), r.Now
		case "shut-down":
			defer r.shutDown(name)
		case "cordon", "drain", "uncordon":
			node.Cordoned, node.Drained = key != "uncordon", key == "drain"
			r.cordonedByHand[string(node.UID)], node.CordonTaken = node.Cordoned, node.Cordoned && len(node.Marks) > 0
		case "network":
			node.Ready, node.LacksNetwork = value == "up", value != "up"
		case "scale-down":
			node.Leaving = true
		case "behave":
			r.nodeBehavior[name] = value
		case "startup-taint":
			if untaint("example.com/agent-not-ready"); value != "" {
				node.Taints = append(node.Taints, corev1.Taint{Key: "example.com/agent-not-ready", Effect: corev1.TaintEffect(value)})
			}
		case "taint":
			if untaint("dedicated"); value != "" {
				node.Taints = append(node.Taints, corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffect(value)})
			}
		default:
			edited := node.Labels.Map()
			if edited[key] = value; value == "" {
				delete(edited, key)
			}
			node.Labels = cluster.NewNodeLabels(edited)
		}
	}
	r.SetNode(&node)
	r.tickNode(name)
}

func (r *rig) editPod(node, edit string) {
	pods := r.podsOn(node)
	if len(pods) == 0 {
		return
	}
	switch pod := pods[0]; edit {
	case "delete":
		r.DeletePod(pod.UID)
	case "orphan":
		r.ChangePod(pod.UID, func(pod *cluster.Pod) { pod.Owner = "" })
	case "duplicate", "marked-duplicate":
		r.serial++
		twin := &cluster.Pod{Meta: pod.Meta, Node: node, Created: r.Now, Phase: corev1.PodPending}
		if edit == "marked-duplicate" {
			twin.Mark = cluster.Marked
		}
		twin.Name, twin.UID, twin.Terminating = fmt.Sprint("twin-", r.serial), types.UID(fmt.Sprint("twin-", r.serial)), false
		r.SetPod(twin)
		r.start(twin, r.image(pod.Hash()))
	default:
		r.behave(pod.UID, edit)
	}
}

// edited returns the DaemonSet with some settings changed.
func (r *rig) edited(settings []string) *cluster.DaemonSet {
	ds := *r.DaemonSet
	for _, setting := range settings {
		switch key, value, _ := strings.Cut(setting, "="); key {
		case "image":
			r.template.Spec.Containers[0].Image = value
		case "pool":
			if r.template.Spec.NodeSelector = nil; value != "" {
				r.template.Spec.NodeSelector = map[string]string{"pool": value}
			}
		case "tolerate":
			if r.template.Spec.Tolerations = nil; value == "all" {
				r.template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			}
		case "max-unavailable", "max-surge":
			ds.Strategy = cluster.Strategy{Surge: key == "max-surge", Budget: intstr.Parse(value)}
		case "on-delete":
			ds.Strategy = cluster.Strategy{OnDelete: true, Budget: intstr.FromInt32(1)}
		case "min-ready":
			ds.MinReady = mustDuration(value)
		case "config", "config-file", "optional-config", "secret":
			r.mount(key, value)
		case "host-network":
			r.template.Spec.HostNetwork = true
		case "operator":
			ds.HasOperator = true
		case "history":
			ds.HistoryLimit, _ = strconv.Atoi(value)
		default:
			panic("unknown setting " + setting)
		}
	}
	ds.Generation++
	if template := r.newTemplate(); !revision.Same(template, ds.Template) {
		generation, _ := strconv.Atoi(ds.TemplateGeneration)
		ds.Template, ds.TemplateGeneration = template, strconv.Itoa(generation+1)
	}
	return &ds
}

func (r *rig) noteTemplate() {
	r.templates[revision.NewHistory(r.DaemonSet, nil, "").Current.Hash] = r.DaemonSet.Template
}

func (r *rig) setPolicy(spec string, plain bool) error {
	if spec == "none" {
		r.SetPolicy(nil)
		return nil
	}
	r.serial++
	next := &v1alpha1.DaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "agent", UID: types.UID(fmt.Sprint("policy-", r.serial))}}
	if r.Policy != nil {
		next.ObjectMeta, next.Status = r.Policy.ObjectMeta, r.Policy.Status
	}
	next.Generation++
	if err := yaml.UnmarshalStrict([]byte(spec), &next.Spec); err != nil {
		return err
	}
	if plain && next.Spec.Rollout != nil {
		turnOffDefaults(&next.Spec)
	}
	r.SetPolicy(next)
	return nil
}

// turnOffDefaults sets what CHANGELOG.md gives for a rollout with no pre-pull, canary, soak, probation, staging or removal limit, unless the
// spec has a value of its own. Tests of other rules are shorter so.
func turnOffDefaults(spec *v1alpha1.DaemonSetPolicySpec) {
	rollout := spec.Rollout
	if len(rollout.Waves) == 0 {
		rollout.Waves = []v1alpha1.Wave{{Name: "rest"}}
	}
	if last := rollout.Waves[len(rollout.Waves)-1]; last.Count != nil || last.Selector != nil || last.EachValueOf != "" {
		rollout.Waves = append(rollout.Waves, v1alpha1.Wave{Name: "rest"})
	}
	for i := range rollout.Waves {
		rollout.Waves[i].Soak = cmp.Or(rollout.Waves[i].Soak, "0s")
	}
	rollout.FirstInstall = cmp.Or(rollout.FirstInstall, v1alpha1.FirstInstallAllAtOnce)
	rollout.PrePull = cmp.Or(rollout.PrePull, v1alpha1.PrePullNever)
	rollout.Probation, spec.Removal = cmp.Or(rollout.Probation, "0s"), cmp.Or(spec.Removal, &v1alpha1.Removal{})
	spec.Removal.Grace, spec.Removal.Limit = cmp.Or(spec.Removal.Grace, "0s"), cmp.Or(spec.Removal.Limit, new(intstr.FromString("100%")))
}

// mode returns the mode that the policy is followed in, as far as its status tells.
func (r *rig) mode() policy.Mode {
	if r.Policy != nil && r.Policy.Status.Guarded {
		return policy.Guarded
	}
	return r.options.Mode
}

func (r *rig) steer(verb string, command policy.Command) {
	if r.Policy == nil {
		return
	}
	next := r.Policy.DeepCopy()
	rules := policy.Resolve(r.DaemonSet, r.Policy, r.mode())
	said, err := command(next, rules, r.Now)
	if err == nil && r.options.KeepsHistory && !equality.Semantic.DeepEqual(&next.Status, &r.Policy.Status) {
		r.past.acts++
		kind, _, _ := strings.Cut(verb, "-")
		history.Act(&r.Policy.Status, &next.Status, rules, v1alpha1.Action{
			ID: strconv.Itoa(r.past.acts), Time: metav1.NewTime(r.Now), Action: v1alpha1.ActionKind(kind), User: "alice", Verified: true, Detail: said,
		})
	}
	if err != nil {
		said = "refused: " + err.Error()
	} else {
		r.SetPolicy(next)
	}
	if r.onSay != nil {
		r.onSay(verb + ": " + said)
	}
}
