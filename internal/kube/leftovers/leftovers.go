// Package leftovers finds and removes what rollcall puts on nodes for a while: its cordons and its helper pods. It needs
// no running controller.
package leftovers

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/helper"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Kind is a kind of Item. Its values appear in JSON output.
type Kind string

// The values of Kind.
const (
	Cordon Kind = "Cordon"
	Pod    Kind = "Pod"
)

// Item is one thing on a node, and what has become of it.
type Item struct {
	Kind Kind   `json:"kind"`
	Node string `json:"node"`
	// Namespace and Name are those of the DaemonSet that it is there for, and Roll is set if `rollcall roll` put it there.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Roll      bool   `json:"roll,omitempty"`
	// Kept says why it stays; empty if it goes.
	Kept string `json:"kept,omitempty"`
}

// Judge says why something of a holder's is to stay on a node; empty if it is to go. The node is nil for a pod.
type Judge func(h cluster.Holder, node *cluster.Node) (kept string, err error)

// Options say what Remove is to do.
type Options struct {
	Judge Judge
	// DespiteReboots also lifts a cordon behind which another tool reboots the node, as nothing would come back for it.
	DespiteReboots bool
	DryRun         bool
}

// Remove removes what the judge does not keep, and returns all that it found. It goes on after an error, and returns them all.
func Remove(ctx context.Context, client *kube.Client, o Options) (items []Item, err error) {
	nodes, err := client.NodesWithCordonMark(ctx)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, node := range nodes {
		found, err := o.removeCordon(ctx, client, node)
		items, errs = append(items, found...), append(errs, err)
	}
	pods, err := client.Typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: cluster.HelperLabel})
	if err != nil {
		return items, errors.Join(append(errs, fmt.Errorf("list helper pods: %w", err))...)
	}
	for i := range pods.Items {
		if pod := cluster.NewHelper(&pods.Items[i]); pod != nil && !pod.Terminating {
			found, err := o.removeHelper(ctx, client, pod)
			items, errs = append(items, found...), append(errs, err)
		}
	}
	return items, errors.Join(errs...)
}

func (o *Options) removeCordon(ctx context.Context, client *kube.Client, node *cluster.Node) (items []Item, err error) {
	goes := map[cluster.Holder]bool{}
	for _, h := range node.CordonHolders() {
		item := Item{Kind: Cordon, Node: node.Name, Namespace: h.Namespace, Name: h.DaemonSet, Roll: h.Roll}
		if item.Kept, err = o.Judge(h, node); err != nil {
			return nil, err
		}
		if goes[h] = item.Kept == ""; goes[h] && node.Rebooting && !o.DespiteReboots {
			item.Kept = "kured is rebooting the node"
		}
		items = append(items, item)
	}
	if o.DryRun {
		return items, nil
	}
	_, err = client.EditNode(ctx, node.Name, func(latest *cluster.Node) *cluster.NodePatch {
		latest.Rebooting = latest.Rebooting && !o.DespiteReboots
		return latest.ReleaseCordon(func(h cluster.Holder) bool { return goes[h] })
	})
	if err != nil {
		return nil, fmt.Errorf("clean up node %s: %w", node.Name, err)
	}
	return items, nil
}

func (o *Options) removeHelper(ctx context.Context, client *kube.Client, pod *cluster.Helper) (items []Item, err error) {
	item := Item{Kind: Pod, Node: pod.Node, Namespace: pod.Namespace, Name: pod.DaemonSet, Roll: pod.OfRoll}
	if item.Kept, err = o.Judge(cluster.Holder{Namespace: pod.Namespace, DaemonSet: pod.DaemonSet, Roll: pod.OfRoll}, nil); err != nil {
		return nil, err
	}
	if item.Kept == "" && !o.DryRun {
		ds := &cluster.DaemonSet{Namespace: pod.Namespace, Name: pod.DaemonSet}
		if err := client.Do(ctx, ds, helper.Deletion(pod)); err != nil && kube.OutcomeOf(err) != work.Overtaken {
			return nil, fmt.Errorf("delete helper pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return []Item{item}, nil
}

// String says what the item is, in a phrase.
func (i Item) String() string {
	what, of := "cordon", "DaemonSet "
	if i.Kind == Pod {
		what = "helper pod"
	}
	if i.Roll {
		of = "a roll of "
	}
	return "the " + what + " for " + of + i.Namespace + "/" + i.Name
}
