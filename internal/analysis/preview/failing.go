package preview

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan"
)

// This file tells what today's pods, and the nodes without one, bode for the new pod.

func (p *previewer) failingToday(updated bool) []string {
	return nodesWhere(&p.applied, func(now *plan.NodeStatus) bool { return now.Updated == updated && now.State == fleet.Failing })
}

// lastingTroubles returns, by node, the trouble of today's pod where the new one will have it too: explain blames the node, or
// its platform and the images stay. A paced rollout passes over such nodes, so nothing is assumed for one.
func (p *previewer) lastingTroubles(live *unstructured.Unstructured) map[string]*cluster.Trouble {
	failing := p.failingToday(false)
	if len(failing) == 0 || p.before == nil || p.applied.Rules.FollowsRollout() {
		return nil
	}
	report, err := explain.NewCluster(p.cluster.snapshot, p.now).Report(live)
	if err != nil || report.Diagnosis == nil {
		return nil // It has been read once already.
	}
	was, is := &p.before.DaemonSet.Template.Typed.Spec, &p.after.DaemonSet.Template.Typed.Spec
	sameImage := func(a, b corev1.Container) bool { return a.Image == b.Image }
	if report.Diagnosis.Verdict == explain.Incompatible && !slices.EqualFunc(slices.Concat(was.InitContainers, was.Containers), slices.Concat(is.InitContainers, is.Containers), sameImage) {
		return nil
	}
	lasting := map[string]*cluster.Trouble{}
	for _, node := range report.Diagnosis.Nodes {
		if now := nodeIn(&p.applied, node); now.State == fleet.Failing && !now.Updated {
			lasting[node] = now.Pod().Trouble
		}
	}
	return lasting
}

func (p *previewer) warnFailingToday() {
	if r := p.result; len(r.Create)+len(r.Replace)+len(r.Blocked) == 0 {
		return
	}
	warn := func(nodes []string, format, fix string) {
		if len(nodes) > 0 {
			p.warnNodes(FailingToday, nodes, fmt.Sprintf(format, nodeIn(&p.applied, nodes[0]).Pod().Trouble), fix)
		}
	}
	lasts := func(node string) bool { return p.fits.lasting[node] != nil }
	seeWhy := "see why with " + p.command("explain")
	warn(p.failingToday(true), "this very template is failing on {nodes} today (%s), though the plan takes new pods to be healthy", "")
	warn(slices.DeleteFunc(p.failingToday(false), func(node string) bool { return !lasts(node) }),
		"the pod fails on {nodes} today (%s) and works elsewhere, so the plan takes the new one to fail there too",
		seeWhy+"; repair such nodes, raise the budget above their number, or have a DaemonSetPolicy with spec.rollout pass over them")
	consequence := "; if it fails there too, each such node uses up the budget"
	if p.result.Paced {
		consequence = ""
	}
	warn(slices.DeleteFunc(p.failingToday(false), lasts), "the pod fails on {nodes} today (%s), and the plan takes the new one to work there"+consequence, seeWhy)
}

// warnOtherPlatform warns of nodes that get their first pod, and have a platform on which the daemon is not known to run.
func (p *previewer) warnOtherPlatform() {
	platformOf := func(n *plan.NodeStatus) string {
		return n.Node.Labels.Get(corev1.LabelOSStable) + "/" + n.Node.Labels.Get(corev1.LabelArchStable)
	}
	tried := map[string]bool{}
	for i := range p.applied.Nodes {
		if n := &p.applied.Nodes[i]; len(n.Pods) > 0 {
			tried[platformOf(n)] = true
		}
	}
	spec := &p.after.DaemonSet.Template.Typed.Spec
	meantForWindows := spec.NodeSelector[corev1.LabelOSStable] != "" || (spec.OS != nil && spec.OS.Name == corev1.Windows)
	nodes := nodesWhere(&p.applied, func(n *plan.NodeStatus) bool {
		windows := n.Node.Labels.Get(corev1.LabelOSStable) == string(corev1.Windows) && !meantForWindows
		return n.Verdict.Outcome == placement.Run && !tried[platformOf(n)] && platformOf(n) != "/" && (len(tried) > 0 || windows)
	})
	for _, same := range explain.Partition(nodes, func(node string) string { return platformOf(nodeIn(&p.applied, node)) }) {
		p.warnNodes(OtherPlatform, same, "the template admits {nodes} of "+platformOf(nodeIn(&p.applied, same[0]))+", where no pod of it runs today",
			"unless its images are built for that, select by "+corev1.LabelOSStable+" and "+corev1.LabelArchStable)
	}
}
