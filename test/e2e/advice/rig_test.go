package advice_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/test/harness"
)

// rig is a DaemonSet named agent on two nodes, of which the first has the problem.
type rig struct {
	*harness.Scope

	t    *testing.T
	node string
}

// problem is one thing that can be wrong, and how its advice is followed.
type problem struct {
	// node and template are YAML to lay over the first node and the pod spec. objects is created before the DaemonSet,
	// with NODE for the node's name and SCOPE for a name that no other test has.
	node, template, objects string
	// before runs ahead of the DaemonSet's creation, and after behind it.
	before, after func(*rig)
	// code is that of the reason. Its message and fix must have each of the phrases in says, which | separates.
	code explain.Code
	says string
	// follow does what the fix says. If it is nil, the reason's command does.
	follow func(*rig)
	// leftOut is set if the advice is to do without a pod on the node.
	leftOut bool
}

func (r *rig) fill(text string) string {
	return strings.NewReplacer("NODE", r.node, "SCOPE", r.Namespace).Replace(text)
}

func (r *rig) overlay(fields string) func(*appsv1.DaemonSet) {
	return func(ds *appsv1.DaemonSet) {
		harness.Must(r.t, yaml.UnmarshalStrict([]byte(r.fill(fields)), &ds.Spec.Template.Spec))
	}
}

// edit follows a fix by changing the template.
func edit(fields string) func(*rig) {
	return func(r *rig) { r.UpdateDaemonSet("agent", r.overlay(fields)) }
}

// kubectl follows a fix by running kubectl in the namespace.
func kubectl(line string) func(*rig) {
	return func(r *rig) { r.Kubectl(strings.Fields(r.fill(line))...) }
}

// report names the cluster by a flag, as the shell in which commands are pasted has no other way to find it.
func (r *rig) report() *explain.Report {
	var list struct{ Items []*explain.Report }
	out := harness.Output(r.t, sandbox.RollcallCommand(r.t, "explain", "agent", "-n", r.Namespace, "--kubeconfig", sandbox.Kubeconfig,
		"--node", strings.Join(r.Nodes, ","), "-o", "json"))
	harness.Must(r.t, json.Unmarshal([]byte(out), &list))
	return list.Items[0]
}

func (r *rig) first(report *explain.Report) *explain.Node {
	return &report.Nodes[slices.IndexFunc(report.Nodes, func(n explain.Node) bool { return n.Name == r.node })]
}

func (r *rig) paste(command string) {
	r.t.Helper()
	if result := sandbox.Paste(r.t, command); command == "" || result.ExitCode != 0 {
		r.t.Fatalf("%q exits with %d: %s", command, result.ExitCode, result.Stderr)
	}
}

func (r *rig) awaitReason(code explain.Code, says string) (found explain.Reason) {
	harness.Eventually(r.t, "the reason "+string(code), func() error {
		reasons := r.first(r.report()).Reasons
		for _, found = range reasons {
			if found.Code == code && harness.Contains(found.Message+"\n"+found.Fix, strings.Split(r.fill(says), "|")...) == nil {
				return nil
			}
		}
		return fmt.Errorf("there are only %+v", reasons)
	})
	return found
}

func (r *rig) awaitCure(code explain.Code, leftOut bool) {
	harness.Eventually(r.t, "the problem to be gone", func() error {
		report := r.report()
		if node := r.first(report); report.Phase != v1alpha1.PhaseStable || !report.Done || node.Desired == leftOut || (!leftOut && node.Has(code)) {
			return fmt.Errorf("%s (%s): %+v", report.Phase, report.Reason, node)
		}
		return nil
	})
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{Scope: sandbox.Scope(t, 2), t: t}
	r.node = r.Nodes[0]
	return r
}

func (p problem) run(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	if p.node != "" {
		r.UpdateNode(r.node, func(n *corev1.Node) { harness.Must(t, yaml.UnmarshalStrict([]byte(p.node), n)) })
	}
	if p.objects != "" {
		r.Create(r.fill(p.objects))
	}
	if p.before != nil {
		p.before(r)
	}
	r.CreateDaemonSet("agent", "agent:v1", harness.MaxUnavailable("2"), r.overlay(p.template))
	if p.after != nil {
		p.after(r)
	}
	reason := r.awaitReason(p.code, p.says)
	// The sandbox's kubelets serve no logs.
	if p.follow == nil || strings.HasPrefix(reason.Command, "kubectl describe") || strings.HasPrefix(reason.Command, "kubectl get") {
		r.paste(reason.Command)
	}
	if p.follow != nil {
		p.follow(r)
	}
	r.awaitCure(p.code, p.leftOut)
}
