package harness

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"rollcall.dev/rollcall/test/harness/simulate"
)

const zones = 3

// AddNode creates a node, after edits to its labels, taints or allocatable resources, and returns its
// name once it is up.
func (sc *Scope) AddNode(edits ...func(*corev1.Node)) string {
	sc.t.Helper()
	name := sc.createNode(fmt.Sprintf("%s-node-%d", sc.Namespace, sc.added+1), edits...)
	sc.waitForNode(name, "up", simulate.IsUp)
	return name
}

func (sc *Scope) createNode(name string, edits ...func(*corev1.Node)) string {
	sc.t.Helper()
	node := simulate.Node(name, sc.added%zones)
	node.Labels[ScopeLabel] = sc.Namespace
	for _, edit := range edits {
		edit(node)
	}
	_, err := sc.Sandbox.Client.CoreV1().Nodes().Create(sc.t.Context(), node, metav1.CreateOptions{})
	Must(sc.t, err)
	sc.added++
	sc.Nodes = append(sc.Nodes, node.Name)
	return node.Name
}

// DeleteNode deletes the Node object, as an autoscaler does.
func (sc *Scope) DeleteNode(name string) {
	sc.t.Helper()
	Must(sc.t, sc.Sandbox.Client.CoreV1().Nodes().Delete(sc.t.Context(), name, metav1.DeleteOptions{}))
	sc.Nodes = slices.DeleteFunc(slices.Clone(sc.Nodes), func(n string) bool { return n == name })
}

// Node reads a node.
func (sc *Scope) Node(name string) *corev1.Node {
	sc.t.Helper()
	node, err := sc.Sandbox.Client.CoreV1().Nodes().Get(sc.t.Context(), name, metav1.GetOptions{})
	Must(sc.t, err)
	return node
}

// UpdateNode edits a node's metadata or spec, again if another writer came between.
func (sc *Scope) UpdateNode(name string, edit func(*corev1.Node)) {
	sc.t.Helper()
	Must(sc.t, retry.RetryOnConflict(conflicts, func() error {
		node := sc.Node(name)
		edit(node)
		_, err := sc.Sandbox.Client.CoreV1().Nodes().Update(sc.t.Context(), node, metav1.UpdateOptions{})
		return err
	}))
}

// NoSchedule is an edit that gives a node a taint of that effect, with no value.
func NoSchedule(key string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

// LabelNode sets a label, or removes it if value is empty.
func (sc *Scope) LabelNode(name, key, value string) {
	sc.t.Helper()
	patch := simulate.MetadataPatch("labels", key, value)
	_, err := sc.Sandbox.Client.CoreV1().Nodes().Patch(sc.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	Must(sc.t, err)
}

// AnnotateNode sets an annotation, such as simulate.Pressure, or removes it if value is empty.
func (sc *Scope) AnnotateNode(name, key, value string) {
	sc.t.Helper()
	Must(sc.t, simulate.AnnotateNode(sc.t.Context(), sc.Sandbox.Client, name, key, value))
}

// SetNodeBehavior overrides the images of all pods on the node. An empty behavior ends the override.
func (sc *Scope) SetNodeBehavior(name string, behavior simulate.Behavior) {
	sc.t.Helper()
	sc.AnnotateNode(name, simulate.BehaviorKey, string(behavior))
}

// NodeDown takes a node down, and returns once it is tainted as unreachable.
func (sc *Scope) NodeDown(name string) {
	sc.t.Helper()
	sc.AnnotateNode(name, simulate.Down, "true")
	sc.waitForNode(name, "down", simulate.IsDown)
}

// ShutDownNode begins a graceful shutdown, which lasts until NodeDown, NodeUp or RebootNode. It returns once the node
// is tainted as not ready. Its pods may still be ending then.
func (sc *Scope) ShutDownNode(name string) {
	sc.t.Helper()
	sc.AnnotateNode(name, simulate.Shutdown, "true")
	sc.waitForNode(name, "not ready", simulate.IsNotReady)
}

// RebootNode reboots a node without warning, and returns once it is up with a new boot ID. Its pods' status may not
// show the reboot yet.
func (sc *Scope) RebootNode(name string) {
	sc.t.Helper()
	Must(sc.t, simulate.RebootNode(sc.t.Context(), sc.Sandbox.Client, name))
	sc.waitForNode(name, "up", simulate.IsUp)
}

// NodeUp brings back a node that is down or was shut down, and returns once its taints are lifted.
func (sc *Scope) NodeUp(name string) {
	sc.t.Helper()
	Must(sc.t, simulate.BringUpNode(sc.t.Context(), sc.Sandbox.Client, name))
	sc.waitForNode(name, "up", simulate.IsUp)
}

func (sc *Scope) waitForNode(name, state string, reached func(*corev1.Node) bool) {
	sc.t.Helper()
	Eventually(sc.t, "node "+name+" to be "+state, func() error {
		if node := sc.Node(name); !reached(node) {
			return fmt.Errorf("readiness %q, taints %v", simulate.Readiness(node), node.Spec.Taints)
		}
		return nil
	})
}
