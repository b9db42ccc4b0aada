package simulate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
)

// Node returns a Linux node with the usual labels, in zone-a for zone 0, zone-b for 1 and so on.
// Once it is created, the sandbox fills in its status.
func Node(name string, zone int) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname:       name,
		corev1.LabelOSStable:       "linux",
		corev1.LabelArchStable:     "amd64",
		corev1.LabelTopologyRegion: "sandbox",
		corev1.LabelTopologyZone:   fmt.Sprintf("zone-%c", 'a'+zone),
	}}}
}

// NodeName numbers a node among total, padded so that names sort as their numbers do.
func NodeName(prefix string, number, total int) string {
	return fmt.Sprintf("%s-%0*d", prefix, len(fmt.Sprint(total)), number)
}

// Readiness returns the status of the node's Ready condition, or "" if it has none.
func Readiness(node *corev1.Node) corev1.ConditionStatus {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.Status
		}
	}
	return ""
}

// Booting reports whether the node has yet to report the reboot that was asked of it.
func Booting(node *corev1.Node) bool {
	id := node.Annotations[BootID]
	return id != "" && id != node.Status.NodeInfo.BootID
}

// IsUp reports whether the node is Ready after its last reboot, and Kubernetes has lifted the taints that say otherwise.
func IsUp(node *corev1.Node) bool {
	return Readiness(node) == corev1.ConditionTrue && !Booting(node) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
}

// IsDown reports whether Kubernetes has tainted the node as unreachable. The NoExecute taint follows
// within a second, unless every node of the cluster is down.
func IsDown(node *corev1.Node) bool {
	return Readiness(node) == corev1.ConditionUnknown && repels(node, corev1.TaintNodeUnreachable)
}

// IsNotReady reports whether Kubernetes has tainted the node as not ready, as it does in a shutdown.
func IsNotReady(node *corev1.Node) bool {
	return Readiness(node) == corev1.ConditionFalse && repels(node, corev1.TaintNodeNotReady)
}

func repels(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key && t.Effect == corev1.TaintEffectNoSchedule })
}

// RebootNode gives a node a new boot ID. If it was down or shutting down, it comes back.
func RebootNode(ctx context.Context, client kubernetes.Interface, node string) error {
	return patchNode(ctx, client, node, metadataPatch("annotations", map[string]string{BootID: string(uuid.NewUUID()), Down: "", Shutdown: ""}))
}

// BringUpNode brings back a node that is down, with its containers still running, and boots one that was shut down.
func BringUpNode(ctx context.Context, client kubernetes.Interface, name string) error {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading node %s: %w", name, err)
	}
	if node.Annotations[Shutdown] == "true" {
		return RebootNode(ctx, client, name)
	}
	return AnnotateNode(ctx, client, name, Down, "")
}

// AnnotateNode sets an annotation, or removes it if value is empty.
func AnnotateNode(ctx context.Context, client kubernetes.Interface, node, key, value string) error {
	return patchNode(ctx, client, node, MetadataPatch("annotations", key, value))
}

func patchNode(ctx context.Context, client kubernetes.Interface, node string, patch []byte) error {
	_, err := client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("annotating node %s: %w", node, err)
	}
	return nil
}

// MetadataPatch returns a merge patch that sets key in "labels" or "annotations", or removes it if value is empty.
func MetadataPatch(field, key, value string) []byte {
	return metadataPatch(field, map[string]string{key: value})
}

func metadataPatch(field string, values map[string]string) []byte {
	entry := map[string]*string{}
	for key, value := range values {
		if entry[key] = nil; value != "" {
			entry[key] = &value
		}
	}
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {field: entry}}) // Strings always encode.
	return patch
}
