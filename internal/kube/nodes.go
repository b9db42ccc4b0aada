package kube

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// ErrNodeChanged means that a node is gone, or no longer as a patch expects.
var ErrNodeChanged = errors.New("the node has changed")

// PatchNode writes a patch if the node is as that expects. The node is read first, because the cache ignores most changes to one
// and so has no resource version that is current.
func (c *Client) PatchNode(ctx context.Context, name string, p *cluster.NodePatch) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := c.ReadNode(ctx, name)
		if err != nil {
			return err
		}
		if node == nil || !p.Fits(cluster.NewNode(node)) {
			return ErrNodeChanged
		}
		_, err = c.Typed.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, nodeMergePatch(node, p), metav1.PatchOptions{FieldManager: FieldManager})
		if apierrors.IsNotFound(err) {
			return ErrNodeChanged
		}
		return err
	})
}

// ReadNode returns a node as it is now; nil if there is none. It makes a LIST, as the stock controller's role allows no GET.
func (c *Client) ReadNode(ctx context.Context, name string) (*corev1.Node, error) {
	nodes, err := c.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()})
	if err != nil || len(nodes.Items) == 0 {
		return nil, err
	}
	return &nodes.Items[0], nil
}

func nodeMergePatch(node *corev1.Node, p *cluster.NodePatch) []byte {
	var body struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec struct {
			Unschedulable *bool          `json:"unschedulable,omitempty"`
			Taints        []corev1.Taint `json:"taints,omitzero"`
		} `json:"spec,omitzero"`
	}
	body.Metadata.ResourceVersion, body.Metadata.Annotations, body.Spec.Unschedulable = node.ResourceVersion, map[string]*string{}, p.Cordon
	for key, change := range p.Marks {
		if body.Metadata.Annotations[key] = nil; change.To != "" {
			body.Metadata.Annotations[key] = &change.To
		}
	}
	if len(p.Untaint) > 0 {
		body.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), p.Removes)
	}
	data, _ := json.Marshal(body) // Strings, booleans and taints always encode.
	return data
}
