package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"rollcall.dev/rollcall/sandbox/internal/controlplane"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func nodeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Add nodes, take them down, reboot them and bring them back"}
	cmd.AddCommand(
		&cobra.Command{Use: "add [NAME...]", Short: "Add nodes, or one with the next free number", RunE: addNodes},
		switchCommand("down", "Make nodes unreachable", turnOn(simulate.Down)),
		switchCommand("shutdown", "Shut nodes down gracefully: they end their pods and reject new ones", turnOn(simulate.Shutdown)),
		switchCommand("up", "Bring back nodes that are down or were shut down", simulate.BringUpNode),
		switchCommand("reboot", "Reboot nodes without warning: every container starts again", simulate.RebootNode),
	)
	return cmd
}

// connect reaches only a sandbox, never the cluster of the user's own kubeconfig.
func connect(cmd *cobra.Command) (kubernetes.Interface, controlplane.Options, error) {
	dir, err := dirFlag(cmd)
	if err != nil {
		return nil, controlplane.Options{}, err
	}
	opts, err := dir.Options()
	if err != nil {
		return nil, opts, err
	}
	client, err := dir.Client("rollcall-sandbox")
	return client, opts, err
}

type nodeChange func(ctx context.Context, client kubernetes.Interface, node string) error

func turnOn(annotation string) nodeChange {
	return func(ctx context.Context, client kubernetes.Interface, node string) error {
		return simulate.AnnotateNode(ctx, client, node, annotation, "true")
	}
}

func switchCommand(verb, short string, change nodeChange) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " NAME...",
		Short: short,
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			client, _, err := connect(cmd)
			if err != nil {
				return err
			}
			for _, name := range names {
				if err := change(cmd.Context(), client, name); err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "node/%s %s\n", name, verb)
			}
			return nil
		},
	}
}

func addNodes(cmd *cobra.Command, names []string) error {
	client, opts, err := connect(cmd)
	if err != nil {
		return err
	}
	nodes, err := client.CoreV1().Nodes().List(cmd.Context(), metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	for number := len(nodes.Items) + 1; len(names) == 0; number++ {
		name := simulate.NodeName("node", number, opts.Nodes)
		if !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == name }) {
			names = []string{name}
		}
	}
	if err := createNodes(cmd.Context(), client, names, len(nodes.Items), opts.Zones); err != nil {
		return err
	}
	for _, name := range names {
		fmt.Fprintf(cmd.OutOrStdout(), "node/%s added\n", name)
	}
	return nil
}

// createNodes deals the nodes over the zones, carrying on from the existing ones.
func createNodes(ctx context.Context, client kubernetes.Interface, names []string, existing, zones int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, name := range names {
		group.Go(func() error {
			if _, err := client.CoreV1().Nodes().Create(ctx, simulate.Node(name, (existing+i)%zones), metav1.CreateOptions{}); err != nil {
				return fmt.Errorf("creating node %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
