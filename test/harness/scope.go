package harness

import (
	"context"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness/simulate"
)

// ScopeLabel marks a scope's nodes. Its value is the scope's namespace.
const ScopeLabel = "sandbox.rollcall.dev/scope"

// Scope is one test's share of a sandbox: a namespace and nodes of its own.
// Use it only from the goroutine of the test that made it.
type Scope struct {
	Sandbox   *Sandbox
	Namespace string
	// Nodes holds the names of the nodes that were added and not deleted, oldest first.
	Nodes []string

	t     testing.TB
	added int
}

// Scope makes a namespace and that many Ready nodes, dealt over three zones, and deletes them after the test.
func (s *Sandbox) Scope(t testing.TB, nodes int) *Scope {
	t.Helper()
	sc := &Scope{Sandbox: s, Namespace: s.unique("test"), t: t}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: sc.Namespace}}
	_, err := s.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	Must(t, err)
	t.Cleanup(sc.cleanUp)
	sc.EnsureAccount("default")
	for i := range nodes {
		sc.createNode(simulate.NodeName(sc.Namespace+"-node", i+1, nodes))
	}
	for _, node := range sc.Nodes {
		sc.waitForNode(node, "up", simulate.IsUp)
	}
	return sc
}

// Kubectl runs kubectl in the scope's namespace and returns its stdout. It must succeed.
func (sc *Scope) Kubectl(args ...string) string {
	sc.t.Helper()
	return sc.Sandbox.Kubectl(sc.t, append([]string{"--namespace=" + sc.Namespace}, args...)...)
}

// Create has kubectl create a manifest's objects, in the scope's namespace if they have one. It must succeed.
func (sc *Scope) Create(manifest string) {
	sc.t.Helper()
	Output(sc.t, WithStdin(sc.Sandbox.KubectlCommand(sc.t, "create", "--namespace="+sc.Namespace, "--filename=-"), manifest))
}

func (sc *Scope) cleanUp() {
	if sc.t.Failed() {
		sc.logControllers()
	}
	ctx := context.WithoutCancel(sc.t.Context())
	core := sc.Sandbox.Client.CoreV1()
	if err := core.Namespaces().Delete(ctx, sc.Namespace, metav1.DeleteOptions{}); err != nil {
		sc.t.Logf("deleting the namespace: %v", err)
	}
	// Pods whose nodes are gone would otherwise linger, and keep the namespace controller busy.
	now := *metav1.NewDeleteOptions(0)
	for _, err := range []error{
		sc.Sandbox.Client.AppsV1().DaemonSets(sc.Namespace).DeleteCollection(ctx, now, metav1.ListOptions{}),
		core.Pods(sc.Namespace).DeleteCollection(ctx, now, metav1.ListOptions{}),
		core.Nodes().DeleteCollection(ctx, now, metav1.ListOptions{LabelSelector: ScopeLabel + "=" + sc.Namespace}),
	} {
		if err != nil {
			sc.t.Errorf("cleaning up: %v", err)
		}
	}
}

func (sc *Scope) logControllers() {
	mentions := regexp.MustCompile(`.*\b` + sc.Namespace + `\b.*`)
	for _, p := range sc.Sandbox.sharedControllers() {
		if !p.Running() {
			sc.t.Log(p.Died())
			continue
		}
		lines := mentions.FindAllString(p.Log(), -1)
		sc.t.Logf("the last lines that %s logged about %s:\n%s", p.Name, sc.Namespace,
			strings.Join(lines[max(0, len(lines)-logLinesOnFailure):], "\n"))
	}
}
