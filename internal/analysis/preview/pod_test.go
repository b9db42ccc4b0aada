package preview_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
)

// object writes a document of a kind. Fields are those besides the metadata, and a namespaced object is in ops.
func object(kind, name, fields string) string {
	version, namespace := "v1", "ops"
	if other, has := map[string]string{
		"PriorityClass": "scheduling.k8s.io/v1", "RuntimeClass": "node.k8s.io/v1", "DeviceClass": "resource.k8s.io/v1",
		"Certificate": "cert-manager.io/v1", "Role": "rbac.authorization.k8s.io/v1", "ServiceMonitor": "monitoring.coreos.com/v1",
	}[kind]; has {
		version = other
	}
	if strings.HasSuffix(kind, "Class") || kind == "Namespace" {
		namespace = `""`
	}
	return fmt.Sprintf("\n---\n{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, %s}\n", version, kind, namespace, name, fields)
}

// podCase is a change of the pod spec on three nodes with 4 CPUs each.
type podCase struct {
	// running is in the template already, and spec is merged into it besides a new image.
	running, spec string
	policy        string
	setUp         func(*pt.Fleet)
	// dumped and files are the other objects.
	dumped, files string
	// admitted is what a dry run adds to the pod, and refusal what it says otherwise.
	admitted, refusal string

	// want is the warnings' codes, then "fails" and the codes that fail the plan, then "stuck" and those nodes.
	want string
	// says must be among the messages and fixes, and never must not.
	says, never string
}

func (c podCase) run(t *testing.T) {
	edits := func(specs ...string) (all []pt.Edit) {
		for _, spec := range specs {
			all = append(all, pt.Spec("{"+spec+"}"))
		}
		return all
	}
	f := pt.NewFleet(t, 3, edits(c.running)...)
	if c.policy != "" {
		f.SetPolicy(c.policy)
	}
	if c.setUp != nil {
		c.setUp(f)
	}
	ds := pt.Agent(append(edits(c.running, c.spec), pt.V2)...)
	_, change := stage(t, f, ds, "")
	stdin := func(text string) manifest.Input {
		return manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}
	}
	s := must(dump.Read(stdin(string(f.Dump())+c.dumped), snapshot.Scope{}))(t)
	files := must(manifest.Load(stdin(pt.Manifests(t, ds, "")+c.files), "ops"))(t)
	if change.DryRun.Refusal = c.refusal; c.admitted != "" {
		const pinned = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}]}}}"
		change.DryRun.Pod = &pt.Agent(edits(c.running, c.spec, pinned, c.admitted)...).Spec.Template.Spec
	}
	r := must(preview.NewWith(s, admit.New(s, files.Beside)).Preview(change))(t)

	short := outcomeOf(r)
	got := short.Warnings
	if fails := must(preview.ParseFailOn([]string{preview.FailOnDefault}))(t).Failures(r); len(fails) > 0 {
		got += " fails " + preview.JoinCodes(fails)
	}
	if short.Stuck != "" {
		got += " stuck " + short.Stuck
	}
	said := fmt.Sprint(r.Warnings)
	if diff := cmp.Diff(c.want, strings.TrimSpace(got)); diff != "" || !strings.Contains(said, c.says) || (c.never != "" && strings.Contains(said, c.never)) {
		t.Errorf("(-want +got):\n%s\nwant %q and not %q in: %s", diff, c.says, c.never, said)
	}
}

func runAll(t *testing.T, cases map[string]podCase) {
	for name, c := range cases {
		t.Run(name, c.run)
	}
}

const (
	twoCPUs = "containers: [{name: agent, resources: {requests: {cpu: 2}}}]"
	refused = "PodRefused fails PodRefused, Stalls stuck 1"
	noRoom  = "WillNotFit fails Stalls stuck 2"
)

// crowd leaves one CPU on the second node.
func crowd(f *pt.Fleet) { f.Occupy(1, "3") }

func crowdAt(priority int32) func(*pt.Fleet) {
	return func(f *pt.Fleet) {
		crowd(f)
		f.Pods[3].Spec.PriorityClassName, f.Pods[3].Spec.Priority = "shop", &priority
	}
}

func firstInstall(f *pt.Fleet) { f.DaemonSet, f.Pods, f.Revisions = nil, nil, nil }

func TestPriorityDecidesWhoGetsTheRoom(t *testing.T) {
	const classed = twoCPUs + ", priorityClassName: high"
	high := object("PriorityClass", "high", "value: 50")
	runAll(t, map[string]podCase{
		"a class in the files":          {spec: classed, setUp: crowd, files: high, want: "Preempts"},
		"a class in the dump":           {spec: classed, setUp: crowd, dumped: high, want: "Preempts"},
		"a class that is too low":       {spec: classed, setUp: crowdAt(50), files: high, want: noRoom, says: "`kubectl create priorityclass daemons-1000000 --value=1000000`"},
		"a class that never preempts":   {spec: classed, setUp: crowd, files: object("PriorityClass", "high", "value: 50, preemptionPolicy: Never"), want: noRoom},
		"the default class":             {spec: twoCPUs, setUp: crowd, dumped: object("PriorityClass", "all", "value: 5, globalDefault: true"), want: "Preempts"},
		"a class that only a pod shows": {spec: twoCPUs + ", priorityClassName: shop", setUp: crowdAt(9), want: "WillNotFit NotChecked fails Stalls stuck 2"},
		"an unknown class":              {spec: classed, setUp: crowd, want: "Preempts NotChecked", says: "PriorityClass high (taken to outrank"},
		"a missing class":               {spec: "priorityClassName: hihg", dumped: high, want: refused, says: "did you mean high?"},
		"a priority beside the class":   {spec: "priorityClassName: high, priority: 3", files: high, want: refused},
		"a built-in class":              {spec: "priorityClassName: system-cluster-critical", dumped: high},
		"no class outranks a critical pod": {spec: twoCPUs, setUp: crowdAt(2_000_000_000), want: noRoom,
			says: "request less, or make room", never: "priority"},
		"a critical pod needs no class": {spec: twoCPUs + ", priorityClassName: system-node-critical", setUp: crowdAt(2_000_001_000), want: noRoom, never: "priority"},
		"the advised class exists":      {spec: twoCPUs, setUp: crowd, dumped: object("PriorityClass", "daemons-1000000", "value: 1000000"), want: noRoom, says: "daemons-1000000", never: "kubectl"},
		"no class is advised against a daemon": {spec: twoCPUs, want: noRoom, never: "priority", setUp: func(f *pt.Fleet) {
			crowd(f)
			f.Pods[3].OwnerReferences = f.Pods[0].OwnerReferences
		}},
		"a static pod is not preempted": {spec: classed, files: high, want: noRoom, setUp: func(f *pt.Fleet) {
			crowd(f)
			f.Pods[3].Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"}
		}},
		"no class makes a node larger":       {spec: "containers: [{name: agent, resources: {requests: {cpu: 9}}}]", want: "WillNotFit fails Stalls stuck 1", never: "priority"},
		"a dry run without the files' class": {spec: classed, setUp: crowd, files: high, admitted: "priority: 0, priorityClassName: null", want: "Preempts"},
	})
}

func TestAdmissionNarrowsAndEnlargesThePod(t *testing.T) {
	const kata, narrowed = "runtimeClassName: kata", "NarrowedAtAdmission fails Stalls stuck 2"
	zoned := object("RuntimeClass", "kata", "handler: kata, scheduling: {nodeSelector: {zone: a}}")
	annotated := func(key, value string) string {
		return object("Namespace", "ops, annotations: {scheduler.alpha.kubernetes.io/"+key+": '"+value+"'}", "")
	}
	limits := func(item string) string { return object("LimitRange", "bounds", "spec: {limits: [{"+item+"}]}") }
	runAll(t, map[string]podCase{
		"a RuntimeClass selects":             {spec: kata, files: zoned, want: narrowed, says: "add zone=a to the template's nodeSelector"},
		"on a first install":                 {spec: kata, files: zoned, setUp: firstInstall, want: "NarrowedAtAdmission fails StaysPending stuck 23", says: "RuntimeClass kata"},
		"under a policy":                     {spec: kata, dumped: zoned, policy: "{rollout: {onFailure: Rollback}}", want: "NarrowedAtAdmission RolloutStops fails RolloutStops, Stalls"},
		"the files' class replaces the dump": {spec: kata, dumped: zoned, files: object("RuntimeClass", "kata", "handler: kata")},
		"the template agrees":                {spec: kata + ", nodeSelector: {zone: a}", files: zoned, want: "SelectorNarrowed"},
		"the template conflicts":             {running: "nodeSelector: {zone: b}", spec: kata, files: zoned, want: "PodRefused fails PodRefused, Stalls stuck 2", says: "RuntimeClass kata adds zone=a"},
		"no node has the label": {spec: kata, files: object("RuntimeClass", "kata", "handler: kata, scheduling: {nodeSelector: {vm: 'yes'}}"),
			want: "NarrowedAtAdmission fails Stalls stuck 1", says: "give the nodes that can run the pod vm=yes", never: "to the template's nodeSelector"},
		"overhead": {spec: kata, setUp: crowd, files: object("RuntimeClass", "kata", "handler: kata, overhead: {podFixed: {cpu: 2}}"),
			want: noRoom, says: "the template requests 0 cpu, and admission adds the rest"},
		"a namespace selects":              {dumped: annotated("node-selector", "zone=a"), want: narrowed, says: "narrowed by namespace ops"},
		"a dry run shows that it does not": {dumped: annotated("node-selector", "zone=a"), admitted: "priority: 0"},
		"the files lift its selector":      {dumped: annotated("node-selector", "zone=a"), files: annotated("node-selector", ""), admitted: "nodeSelector: {zone: a}"},
		"a webhook selects":                {admitted: "nodeSelector: {zone: a}", want: narrowed, says: "narrowed by admission"},
		"a webhook adds affinity": {want: narrowed, admitted: `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
			{matchFields: [{key: metadata.name, operator: In, values: [node-1]}], matchExpressions: [{key: zone, operator: NotIn, values: [b]}]}]}}}`},
		"a webhook adds a container": {setUp: crowd, admitted: "containers: [{name: proxy, resources: {requests: {cpu: 2}}}]", want: noRoom},
		"a default toleration changes nothing": {running: "tolerations: [{key: x, operator: Exists}]", dumped: annotated("defaultTolerations", `[{"key":"x","operator":"Exists"}]`),
			setUp: func(f *pt.Fleet) { f.Taint(1, "x", corev1.TaintEffectNoExecute) }},
		"a default toleration brings no node": {files: annotated("defaultTolerations", `[{"key":"x","operator":"Exists"}]`),
			setUp: func(f *pt.Fleet) { f.Taint(1, "x", corev1.TaintEffectNoSchedule); firstInstall(f); f.Occupy(1, "5") }, spec: twoCPUs},
		"a default request":              {setUp: crowd, dumped: limits("type: Container, defaultRequest: {cpu: 2}"), want: noRoom},
		"a maximum is the default":       {setUp: crowd, files: limits("type: Container, max: {cpu: 2}"), want: noRoom},
		"an own limit is the request":    {setUp: crowd, spec: "containers: [{name: agent, resources: {limits: {cpu: 1}}}]", dumped: limits("type: Container, defaultRequest: {cpu: 2}")},
		"the files lower the default":    {setUp: crowd, dumped: limits("type: Container, default: {cpu: 2}"), files: limits("type: Container, default: {cpu: 1}"), admitted: twoCPUs},
		"another namespace's LimitRange": {setUp: crowd, dumped: strings.Replace(limits("type: Container, default: {cpu: 2}"), "ops", "shop", 1)},
		"above the default limit":        {spec: twoCPUs, dumped: limits("type: Container, default: {cpu: 1}"), want: refused, says: "above the limit of 1"},
		"below the minimum":              {spec: twoCPUs, files: limits("type: Container, min: {cpu: 3}"), want: refused, says: "a cpu request of at least 3"},
		"above the pod's maximum":        {spec: "containers: [{name: agent, resources: {limits: {cpu: 2}}}]", files: limits("type: Pod, max: {cpu: 1}"), want: refused},
		"above the ratio": {spec: "containers: [{name: agent, resources: {requests: {cpu: 1}, limits: {cpu: 3}}}]",
			files: limits("type: Container, maxLimitRequestRatio: {cpu: 2}"), want: refused},
		"a resource that devices supply": {spec: "containers: [{name: agent, resources: {limits: {example.com/gpu: 1}}}]",
			files: object("DeviceClass", "gpu", "spec: {extendedResourceName: example.com/gpu}")},
		"a resource that nothing supplies": {spec: "containers: [{name: agent, resources: {limits: {example.com/gpu: 1}}}]",
			want: "WillNotFit fails Stalls stuck 1", says: "select only nodes that have example.com/gpu"},
	})
}

func TestWhatElseKeepsAPodFromRunning(t *testing.T) {
	const gated, brief = "schedulingGates: [{name: example.com/wait}]", "tolerations: [{key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]"
	gke := func(f *pt.Fleet) { f.Nodes[0].Labels["cloud.google.com/gke-nodepool"] = "default" }
	fargate := func(f *pt.Fleet) {
		f.Nodes[2].Labels["eks.amazonaws.com/compute-type"], f.Nodes[2].Status.Allocatable[corev1.ResourcePods] = "fargate", resource.MustParse("0")
		firstInstall(f)
	}
	const critical = "priorityClassName: system-node-critical"
	runAll(t, map[string]podCase{
		"a new gate":                 {spec: gated, want: "SchedulingGated fails Stalls stuck 1"},
		"a gate on a first install":  {spec: gated, setUp: firstInstall, want: "SchedulingGated fails StaysPending stuck 123"},
		"a gate that admission adds": {admitted: gated, want: "SchedulingGated", says: "lifted at once"},
		"a gate that has been lifted": {running: gated, setUp: func(f *pt.Fleet) {
			f.Pods[0].Spec.SchedulingGates, f.Pods[1].Spec.SchedulingGates, f.Pods[2].Spec.SchedulingGates = nil, nil, nil
		}},
		"a gate at which a pod waits": {admitted: gated, want: "SchedulingGated fails Stalls stuck 1", setUp: func(f *pt.Fleet) {
			f.Pods[2].Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
		}},
		"another scheduler":            {spec: "schedulerName: volcano", want: "UnknownScheduler"},
		"a scheduler that works":       {running: "schedulerName: volcano"},
		"Fargate":                      {spec: critical, setUp: fargate, want: "RunsNoDaemons fails StaysPending stuck 3", says: "NotIn [fargate]", never: "priorityClassName"},
		"a virtual node that runs it":  {setUp: func(f *pt.Fleet) { f.Nodes[2].Labels["type"] = "virtual-kubelet" }},
		"a toleration that expires":    {spec: brief, setUp: func(f *pt.Fleet) { f.Taint(1, "spot", corev1.TaintEffectNoExecute) }, want: "KeepsBeingEvicted", says: "only 30 s"},
		"and no node has the taint":    {spec: brief},
		"a critical class on GKE":      {spec: critical, setUp: gke, want: "MayLackQuota"},
		"whose pods run already":       {running: critical, setUp: gke},
		"whose dry run passes":         {spec: critical, setUp: gke, admitted: "priority: 2000001000"},
		"whose quota is in the files":  {spec: critical, setUp: gke, files: object("ResourceQuota", "q", "spec: {scopes: [PriorityClass]}")},
		"whose dry run lacks a quota":  {spec: critical, refusal: "insufficient quota to match these scopes: [{PriorityClass In [system-node-critical]}]", want: refused, says: "create a ResourceQuota", never: "raise"},
		"which the files then bring":   {spec: critical, refusal: "insufficient quota to match these scopes", files: object("ResourceQuota", "q", "spec: {scopes: [PriorityClass]}"), want: "NotChecked"},
		"a refusal under a policy":     {refusal: "denied", policy: "{rollout: {}}", want: "PodRefused RolloutStops fails PodRefused, RolloutStops, Stalls", says: "cannot start"},
		"a refusal of a first install": {refusal: "denied", setUp: firstInstall, want: "PodRefused fails PodRefused stuck 123", says: "no node gets one"},
		"a webhook refuses a stand-in": {spec: "serviceAccountName: new", files: object("ServiceAccount", "new", ""), refusal: "the default account is banned", want: "NotChecked"},
		"Pod Security refuses it":      {spec: "serviceAccountName: new", files: object("ServiceAccount", "new", ""), refusal: "violates PodSecurity", want: refused},
		"unless the files relax that":  {files: object("Namespace", "ops, labels: {pod-security.kubernetes.io/enforce: privileged}", ""), refusal: "violates PodSecurity", want: "NotChecked"},
	})
}

func TestObjectsThatThePodNeeds(t *testing.T) {
	const missing, account = "MissingObject fails MissingObject, Stalls stuck 1", "serviceAccountName: agent"
	mounted := func(source string) string {
		return "volumes: [{name: v, " + source + "}], containers: [{name: agent, volumeMounts: [{name: v, mountPath: /v}]}]"
	}
	env := func(field string) string { return "containers: [{name: agent, " + field + "}]" }
	others := object("ConfigMap", "other", "") + object("Secret", "other", "") + object("ServiceAccount", "default", "")
	tls, config := mounted("secret: {secretName: tls}"), mounted("configMap: {name: config}")
	runAll(t, map[string]podCase{
		"an account in the dump":          {spec: account, dumped: object("ServiceAccount", "agent", "")},
		"a renamed account":               {spec: account, dumped: others, files: object("ServiceAccount", "release-agent", ""), want: refused, says: "did you mean release-agent?"},
		"an account in another namespace": {spec: account, dumped: others, files: strings.Replace(object("ServiceAccount", "agent", ""), "ops", "shop", 1), want: refused},
		"an account with no namespace":    {spec: account, dumped: others, files: strings.Replace(object("ServiceAccount", "agent", ""), "ops", `""`, 1)},
		"a dump without accounts":         {spec: account, want: "NotChecked", says: "not checked: ServiceAccount agent"},
		"or with another namespace's":     {spec: account, dumped: strings.ReplaceAll(others, "ops", "shop"), want: "NotChecked"},
		"each missing object is named": {spec: account + ", runtimeClassName: gone", dumped: others + object("RuntimeClass", "runc", "handler: runc"),
			want: "PodRefused " + refused, says: "RuntimeClass gone"},
		"a missing namespace":          {setUp: firstInstall, dumped: object("Namespace", "kube-system", ""), want: "PodRefused fails PodRefused stuck 123", says: "`kubectl create namespace ops`"},
		"a namespace in the files":     {setUp: firstInstall, dumped: object("Namespace", "kube-system", ""), files: object("Namespace", "ops", "")},
		"which has nothing else in it": {spec: config, setUp: firstInstall, dumped: object("Namespace", "kube-system", ""), files: object("Namespace", "ops", ""), want: "MissingObject fails MissingObject stuck 123"},
		"a ConfigMap volume":           {spec: config, dumped: others, want: missing, says: "ConfigMap config (volume v) is in neither namespace ops nor the files"},
		"in the files":                 {spec: config, dumped: others, files: object("ConfigMap", "config", "")},
		"a Secret of that name":        {spec: config, dumped: others, files: object("Secret", "config", "") + object("ServiceMonitor", "config", ""), want: missing},
		"an optional volume":           {spec: mounted("secret: {secretName: tls, optional: true}"), dumped: others},
		"a volume that nothing mounts": {spec: "volumes: [{name: v, secret: {secretName: tls}}]", dumped: others},
		"a projection":                 {spec: mounted("projected: {sources: [{configMap: {name: kube-root-ca.crt}}, {secret: {name: tls}}]}"), dumped: others, want: missing, never: "kube-root"},
		"env":                          {spec: env("env: [{name: A, valueFrom: {secretKeyRef: {name: tls, key: a}}}]"), dumped: others, want: missing},
		"optional env":                 {spec: env("env: [{name: A, valueFrom: {configMapKeyRef: {name: config, key: a, optional: true}}}]"), dumped: others},
		"envFrom of an init container": {spec: "initContainers: [{name: i, image: i, envFrom: [{configMapRef: {name: config}}]}]", dumped: others, want: missing},
		"a pull secret":                {spec: "imagePullSecrets: [{name: registry}]", dumped: others, want: "MissingPullSecret"},
		"a Secret that is ordered":     {spec: tls, dumped: others, files: object("Certificate", "web", "spec: {secretName: tls}"), want: "NotChecked", says: "Certificate web of the files"},
		"another is ordered":           {spec: tls, dumped: others, files: object("Certificate", "web", "spec: {secretName: web}"), want: missing},
		"a role may create it":         {spec: tls, dumped: others, files: object("Role", "certgen", "rules: [{resources: [secrets], verbs: [create]}]"), want: "NotChecked"},
		"a role for leader election":   {spec: config, dumped: others, files: object("Role", "leader", "rules: [{resources: [configmaps], verbs: [create]}]"), want: missing},
		"no Secret is to be dumped":    {spec: tls, want: "NotChecked", never: "kubectl"},
	})
}

func TestAQuotaMustHaveRoomForEveryPod(t *testing.T) {
	const oneCPU, short = "containers: [{name: agent, resources: {requests: {cpu: 1}}}]", "PodRefused fails PodRefused"
	quota := func(hard, used string) string {
		return object("ResourceQuota", "team", "spec: {hard: {"+hard+"}}, status: {used: {"+used+"}}")
	}
	runAll(t, map[string]podCase{
		"it runs out midway":        {running: oneCPU, spec: twoCPUs, dumped: quota("requests.cpu: 5", "requests.cpu: 3"), want: short, says: "requests.cpu to at least 6"},
		"it is just enough":         {running: oneCPU, spec: twoCPUs, dumped: quota("requests.cpu: 6", "requests.cpu: 3")},
		"the files raise it":        {running: oneCPU, spec: twoCPUs, dumped: quota("cpu: 5", "cpu: 3"), files: quota("cpu: 6", "")},
		"a full one, and no growth": {running: oneCPU, dumped: quota("cpu: 3, pods: 3, services: 0", "cpu: 3, pods: 3")},
		"a new one in the files":    {running: oneCPU, spec: twoCPUs, files: quota("cpu: 5", ""), want: short},
		"a first install":           {setUp: firstInstall, dumped: quota("pods: 4", "pods: 2"), want: short, says: "pods to at least 5"},
		"removals make room":        {running: oneCPU, spec: twoCPUs + ", nodeSelector: {zone: a}", dumped: quota("cpu: 3", "cpu: 3"), want: "SelectorNarrowed"},
		"another scope":             {spec: twoCPUs, dumped: object("ResourceQuota", "team", "spec: {hard: {cpu: 1}, scopes: [PriorityClass]}")},
		"a default made explicit": {spec: oneCPU, dumped: quota("cpu: 3", "cpu: 3"), setUp: func(f *pt.Fleet) {
			for _, pod := range f.Pods {
				pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
			}
		}},
	})
}

func TestPodSecurityIsForeseenWithoutADryRun(t *testing.T) {
	level := func(name string) string {
		return object("Namespace", "ops, labels: {pod-security.kubernetes.io/enforce: "+name+"}", "")
	}
	const host, served = "hostPID: true", `violates PodSecurity "baseline:latest"`
	runAll(t, map[string]podCase{
		"by the dump":          {spec: host, dumped: level("baseline"), want: refused, says: "hostPID=true"},
		"within the level":     {dumped: level("baseline")},
		"the files tighten it": {dumped: level("baseline"), files: level("restricted"), admitted: "priority: 0", want: refused, says: "restricted"},
		"and it refuses now":   {spec: host, dumped: level("baseline"), files: level("restricted"), refusal: served, want: refused},
		"the files relax it":   {spec: host, dumped: level("baseline"), files: level("privileged"), refusal: served, want: "NotChecked"},
	})
}

func TestTheFilesExcuseOnlyWhatTheyBearOn(t *testing.T) {
	const named, denied = "serviceAccountName: reader", `admission webhook "rules" denied the request: `
	account := object("ServiceAccount", "reader", "")
	role := object("Role", "certs", "rules: [{resources: [secrets], verbs: [create]}]")
	runAll(t, map[string]podCase{
		"a refusal of the account":    {spec: named, files: account, refusal: denied + "no default ServiceAccount", want: "NotChecked"},
		"a refusal of something else": {spec: named, files: account, refusal: denied + "no hostPID", want: refused},
		"a slip beside a role": {spec: "containers: [{name: agent, envFrom: [{secretRef: {name: api-kye}}]}]", files: role, dumped: object("Secret", "api-key", ""),
			want: "MissingObject fails MissingObject, Stalls stuck 1"},
	})
}

func TestTodaysPodsAndNodesBearOnTheNewPod(t *testing.T) {
	// On the second node, another daemon fails too.
	badNode := func(f *pt.Fleet) {
		for _, own := range f.Pods[:3] {
			other := own.DeepCopy()
			other.Name, other.UID, other.Labels = "logs-"+own.Name, "logs-"+own.UID, nil
			other.OwnerReferences[0].Name, other.OwnerReferences[0].UID = "logs", "logs"
			f.Pods = append(f.Pods, other)
		}
		f.Crash(1, 4)
	}
	runAll(t, map[string]podCase{
		"a bad node":                {setUp: badNode, want: "FailingToday fails Stalls stuck 2", says: "takes the new one to fail there too"},
		"a bad node under a policy": {setUp: badNode, policy: "{rollout: {}}", want: "FailingToday"},
		"a fleet that awaits a fix": {setUp: func(f *pt.Fleet) { f.Crash(0, 1, 2) }, want: "FailingToday", says: "takes the new one to work there"},
		"an injected container": {spec: twoCPUs, want: "WillNotFit fails Stalls stuck 1", setUp: func(f *pt.Fleet) {
			for _, pod := range f.Pods {
				pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "mesh", Resources: pt.Agent(pt.CPU("3")).Spec.Template.Spec.Containers[0].Resources})
			}
		}},
		"a project's selector": {dumped: object("Namespace", "ops, annotations: {openshift.io/node-selector: zone=a}", ""), want: "NarrowedAtAdmission fails Stalls stuck 2"},
		"a Windows node": {want: "OtherPlatform", says: "1 node of windows/", setUp: func(f *pt.Fleet) {
			firstInstall(f)
			f.Nodes[1].Labels[corev1.LabelOSStable] = "windows"
		}},
	})
}
