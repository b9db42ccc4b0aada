package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/text"
)

// This file has the warnings about the new pod itself. They look at every node that is to get it, as a simulation ends at
// the first few on which it does not run.

// warnOfPod adds them, in the order in which a pod meets the obstacles.
func (p *previewer) warnOfPod() {
	due := nodesWhere(&p.applied, func(n *plan.NodeStatus) bool { return n.Verdict.Outcome == placement.Run && !n.Updated })
	if len(due) == 0 {
		return
	}
	p.warnRefused()
	p.warnQuotaRunsOut(due)
	p.warnMayLackQuota()
	p.warnGated(due)
	p.warnUnknownScheduler()
	p.warnVirtualNodes(due)
	p.warnMismatch(due)
	p.warnNoRoom(due)
	p.warnMissing()
	p.warnEvicted(due)
}

// fixOfRefusal advises on the API server's own words.
func (p *previewer) fixOfRefusal(said string) string {
	fix, command := explain.RefusalFix(p.after.DaemonSet, said)
	if command != "" {
		fix += ": " + text.Inline(command)
	}
	return fix
}

func (p *previewer) warnRefused() {
	refusal := p.fits.target.Refusal
	if refusal == nil {
		return
	}
	consequence := "a pod that is deleted cannot be replaced"
	if p.result.Running == 0 {
		consequence = "no node gets one"
	} else if p.result.Paced || p.after.DaemonSet.Strategy.Surge {
		consequence = "the rollout cannot start"
	}
	p.result.warn(Finding{
		Code: PodRefused, Message: "the API server would refuse the new pod, so " + consequence + ": " + refusal.Why,
		Fix: cmp.Or(refusal.Fix, p.fixOfRefusal(refusal.Why)),
	})
}

func (p *previewer) warnMayLackQuota() {
	pod := p.fits.target
	if p.dryRun.Pod == nil && pod.Refusal == nil && p.cluster.admission.MayLackQuota(p.result.Namespace, pod.Spec) {
		p.result.warn(Finding{
			Code:    MayLackQuota,
			Message: "outside kube-system, GKE refuses a pod of class " + pod.Spec.PriorityClassName + " unless its namespace has a ResourceQuota for that, and none is in sight",
			Fix:     "if there is none, run " + text.Inline(explain.CreatePriorityQuota(p.after.DaemonSet)),
		})
	}
}

func (p *previewer) warnGated(due []string) {
	pod := p.fits.target
	for _, gate := range pod.Spec.SchedulingGates {
		authored, shut := slices.Contains(pod.template.SchedulingGates, gate), slices.Contains(pod.gates, gate.Name)
		switch {
		case shut && authored:
			p.warnNodes(SchedulingGated, due, "the template has scheduling gate "+gate.Name+", and nothing shows that a controller lifts it: the new pod would stay Pending on {nodes}",
				"take the gate out of the template, unless a controller lifts it from each new pod")
		case shut:
			p.warnNodes(SchedulingGated, due, "admission adds scheduling gate "+gate.Name+", at which pods are waiting today: the new pod would stay Pending on {nodes}",
				"repair the controller that is to lift the gate, or exempt the DaemonSet from what adds it")
		case !authored:
			p.result.warn(Finding{Code: SchedulingGated, Message: "admission adds scheduling gate " + gate.Name + "; the plan takes it to be lifted at once, but until it is, each new pod is Pending"})
		}
	}
}

func (p *previewer) warnUnknownScheduler() {
	name := cmp.Or(p.fits.target.Spec.SchedulerName, corev1.DefaultSchedulerName)
	placed := func(pod *corev1.Pod) bool { return pod.Spec.SchedulerName == name && pod.Spec.NodeName != "" }
	if name != corev1.DefaultSchedulerName && !slices.ContainsFunc(p.cluster.snapshot.Pods, placed) {
		p.result.warn(Finding{
			Code: UnknownScheduler, Message: "scheduler " + name + " has placed no pod that could be seen; if it does not run, the new pod stays Pending",
			Fix: "correct schedulerName, or take it out of the template",
		})
	}
}

func (p *previewer) fitOn(node string) fit { return p.fits.get(fitKey{p.fits.target, node, false}) }

func (p *previewer) warnVirtualNodes(due []string) {
	virtual := slices.DeleteFunc(slices.Clone(due), func(node string) bool { return p.fitOn(node).virtual == nil })
	for _, nodes := range explain.Partition(virtual, func(node string) placement.Virtual { return *p.fitOn(node).virtual }) {
		kind := p.fitOn(nodes[0]).virtual
		p.warnNodes(RunsNoDaemons, nodes, "the template admits {nodes} of "+kind.Name+", where no daemon runs, whatever its tolerations or priority", kind.Fix())
	}
}

// warnMismatch warns of nodes that the template selects and the pod does not.
func (p *previewer) warnMismatch(due []string) {
	nodes := slices.DeleteFunc(slices.Clone(due), func(node string) bool { return p.fitOn(node).mismatch == "" })
	if len(nodes) == 0 {
		return
	}
	pod := p.fits.target
	var added []string
	for key, value := range pod.Spec.NodeSelector {
		if _, own := pod.template.NodeSelector[key]; !own {
			added = append(added, key+"="+value)
		}
	}
	slices.Sort(added)
	source, fix := cmp.Or(strings.Join(pod.SelectedBy, " and "), "admission"), "have the template select only the nodes that the pod does, or exempt the DaemonSet from what narrows it"
	if len(added) > 0 {
		fix = "add " + strings.Join(added, ", ") + " to the template's nodeSelector, so that the other nodes get no pod; or label those nodes, if they can run it"
		if len(nodes) == p.applied.Counts.Desired {
			// Copying the selector would take the daemon off every node.
			fix = "give the nodes that can run the pod " + strings.Join(added, ", ") + ", or do without what " + source + " selects"
		}
	}
	p.warnNodes(NarrowedAtAdmission, nodes, fmt.Sprintf("the new pod stays Pending on {nodes}: the controller picks nodes by the template, and the pod is then narrowed by %s (on %s, %s)",
		source, nodes[0], p.fitOn(nodes[0]).mismatch), fix)
}

// warnMissing warns of the objects that the kubelet will not find.
func (p *previewer) warnMissing() {
	admission := p.cluster.admission
	for _, need := range admit.Needs(p.result.Namespace, p.fits.target.template) {
		switch {
		case admission.Find(need.Ref).Presence != admit.Missing:
		case need.Effect == admit.Blocks:
			p.result.warn(Finding{Code: MissingObject, Message: "the new pod cannot start: " + need.Absence(), Fix: admission.Supply(need) + ", or mark it optional"})
		case need.Effect == admit.PullsWithout:
			p.result.warn(Finding{Code: MissingPullSecret, Message: need.Absence() + ", so an image that needs it cannot be pulled", Fix: admission.Supply(need)})
		case !strings.Contains(p.fits.target.Refusal.Why, need.Absence()):
			// The API server would name one at a time.
			p.result.warn(Finding{Code: PodRefused, Message: "the API server would also refuse the new pod because " + need.Absence(), Fix: admission.Supply(need)})
		}
	}
}

func (p *previewer) warnEvicted(due []string) {
	why := map[string]string{}
	nodes := slices.DeleteFunc(slices.Clone(due), func(name string) bool {
		node := p.cluster.nodes[name]
		taint, after := placement.EvictedAfter(p.fits.target.Spec, node)
		if taint != nil {
			why[name] = fmt.Sprintf("taint %s is tolerated for only %d s", taint.ToString(), int(after.Seconds()))
		}
		return taint == nil || node.Down() || node.Leaving
	})
	for _, same := range explain.Partition(nodes, func(node string) string { return why[node] }) {
		p.warnNodes(KeepsBeingEvicted, same, "on {nodes} the pod would be evicted and created again without end: "+why[same[0]],
			"take tolerationSeconds off that toleration to stay on those nodes, or take the toleration away to leave them")
	}
}

// warnUnchecked says what could not be found out about a pod that the change brings.
func (p *previewer) warnUnchecked() {
	r, pod, admission := p.result, p.fits.target, p.cluster.admission
	// A roll applies nothing, and tries each pod before it deletes one.
	if len(r.Create)+len(r.Replace)+len(r.Outdated)+len(r.Blocked) == 0 || !p.applied.Rules.Mode.Stored() {
		return
	}
	unchecked := slices.DeleteFunc(admit.Needs(r.Namespace, pod.template), func(need admit.Need) bool {
		return need.Kind == admit.Namespace || admission.Find(need.Ref).Presence != admit.Unchecked
	})
	for _, same := range explain.Partition(unchecked, func(need admit.Need) string { return admission.Find(need.Ref).Why }) {
		finding, lookup := Finding{Code: NotChecked}, admission.Find(same[0].Ref)
		var names []string
		for _, need := range same {
			name := need.String()
			if near := admission.Near(need.Ref); near != "" {
				name += " (there is one named " + near + ")"
			}
			if need.Kind == admit.PriorityClass && pod.PriorityAssumed {
				name += " (taken to outrank pods that have no class)"
			}
			if names = append(names, name); lookup.Why == admit.NotDumped && need.Kind != admit.ConfigMap && need.Kind != admit.Secret {
				finding.Fix = "plan against the cluster, or add this to the dump: " + text.Inline(snapshot.PrerequisitesDumpCommand)
			}
		}
		finding.Message = "not checked: " + strings.Join(names, ", ") + ": " + lookup.Why
		r.warn(finding)
	}
	if pod.Doubt != "" {
		r.warn(Finding{Code: NotChecked, Message: "not checked: whether the API server admits the new pod once the other objects of the files exist. Without them it says: " + pod.Doubt})
	}
	if p.dryRun.Skipped != "" {
		r.warn(Finding{Code: NotChecked, Message: "not checked: what admission does to the new pod: " + p.dryRun.Skipped})
	}
}
