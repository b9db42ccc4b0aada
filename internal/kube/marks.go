package kube

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// NodesWithCordonMark returns the nodes that are marked as cordoned by rollcall.
func (c *Client) NodesWithCordonMark(ctx context.Context) (marked []*cluster.Node, err error) {
	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Typed.CoreV1().Nodes().List(ctx, options)
	})
	err = nodes.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if node, ok := object.(*corev1.Node); ok && node.Annotations[cluster.CordonMark] != "" {
			marked = append(marked, cluster.NewNode(node))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return marked, nil
}

// EditNode writes the patch that edit makes of a node as it is now, and returns that; nil if edit has none, or the node is gone.
func (c *Client) EditNode(ctx context.Context, name string, edit func(*cluster.Node) *cluster.NodePatch) (patch *cluster.NodePatch, err error) {
	err = retry.OnError(retry.DefaultRetry, func(err error) bool { return errors.Is(err, ErrNodeChanged) }, func() error {
		node, err := c.ReadNode(ctx, name)
		if patch = nil; node == nil {
			return err
		}
		if patch = edit(cluster.NewNode(node)); patch == nil {
			return nil
		}
		return c.PatchNode(ctx, name, patch)
	})
	return patch, err
}
