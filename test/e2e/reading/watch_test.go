package reading_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/test/harness"
)

// cable is a connection to the API server that a test can pull.
type cable struct {
	mutex  sync.Mutex
	pulled bool
	open   []net.Conn
}

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.pulled {
		return nil, errors.New("the cable is pulled")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		c.open = append(c.open, conn)
	}
	return conn, err
}

func (c *cable) pull(pulled bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, conn := range c.open {
		_ = conn.Close()
	}
	c.pulled, c.open = pulled, nil
}

// follow starts a watch, and gives a function that returns the latest update that Next has reported.
func follow(t *testing.T, config *rest.Config, scope snapshot.Scope) (*live.Watcher, func() live.Update) {
	t.Helper()
	watcher, err := live.Watch(t.Context(), config, scope)
	harness.Must(t, err)
	t.Cleanup(watcher.Stop) // returns only if every watch ends
	latest := watcher.Current()
	return watcher, func() live.Update {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if next, ok := watcher.Next(ctx); ok {
			latest = next
		}
		return latest
	}
}

func TestWatchFollowsLosesAndRegainsTheCluster(t *testing.T) {
	sc := withAgent(t, 2)
	scope := snapshot.Scope{Namespace: sc.Namespace, NamespacePodsOnly: true}
	var link cable
	config := rest.CopyConfig(sandbox.Config)
	config.Dial = link.dial
	_, latest := follow(t, config, scope)
	current := func() error {
		served, err := live.Read(t.Context(), sandbox.Config, scope)
		harness.Must(t, err)
		update := latest()
		return errors.Join(update.Lost, differ(served, update.Snapshot))
	}

	sc.AddNode()
	sc.SetImage("agent", "agent:2")
	sc.WaitRolledOut("agent", 3)
	harness.Eventually(t, "the watch follows a rollout", current)

	link.pull(true)
	harness.Eventually(t, "the watch reports the loss and keeps its data", func() error {
		if update := latest(); update.Lost == nil || len(update.Snapshot.Pods) != 3 {
			return fmt.Errorf("lost: %w, with %d pods", update.Lost, len(update.Snapshot.Pods))
		}
		return nil
	})
	sc.SetImage("agent", "agent:3")
	sc.WaitRolledOut("agent", 3)
	link.pull(false)
	harness.Eventually(t, "the watch catches up", current)
}

func TestWidenAddsThePodsOfOtherNamespacesOrSaysWhyNot(t *testing.T) {
	sc, other := sandbox.Scope(t, 0), withAgent(t, 1)
	var link cable
	config := rest.CopyConfig(sandbox.Config)
	config.Dial = link.dial
	watcher, latest := follow(t, config, snapshot.Scope{Namespace: sc.Namespace, NamespacePodsOnly: true})
	if s := latest().Snapshot; len(s.Pods) > 0 || len(s.Unseen) > 0 {
		t.Fatalf("before Widen: %d pods, unseen %v", len(s.Pods), s.Unseen)
	}
	link.pull(true)
	<-watcher.Widen()
	harness.Eventually(t, "the failed list is a gap", func() error {
		if unseen := latest().Snapshot.Unseen; !unseen.Has(snapshot.OtherPods, "") {
			return fmt.Errorf("unseen: %v", unseen)
		}
		return nil
	})
	link.pull(false)
	hasPods := func(want int) func() error {
		return func() error {
			update, got := latest(), 0
			for _, pod := range update.Snapshot.Pods {
				if pod.Namespace == other.Namespace {
					got++
				}
			}
			if got != want || len(update.Snapshot.Unseen) > 0 {
				return fmt.Errorf("%d pods, unseen %v", got, update.Snapshot.Unseen)
			}
			return update.Lost
		}
	}
	harness.Eventually(t, "the other namespace's pod is listed", hasPods(1))
	other.AddNode()
	harness.Eventually(t, "its next pod is seen", hasPods(2))
}

func TestWatchPollsWithoutTheRightToWatch(t *testing.T) {
	sc := sandbox.Scope(t, 1)
	config, grant := account(t, sc)
	grant("clusterrole", "nodes,daemonsets,pods")
	scope := snapshot.Scope{Namespace: sc.Namespace}
	harness.Eventually(t, "the rights hold", func() error {
		_, err := live.Read(t.Context(), config, scope)
		return err
	})
	_, latest := follow(t, config, scope)
	sc.CreateDaemonSet("agent", "agent:1")
	harness.Eventually(t, "the new DaemonSet is seen", func() error {
		update := latest()
		harness.Must(t, update.Lost)
		if len(update.Snapshot.DaemonSets) != 1 {
			return errors.New("no DaemonSet")
		}
		return nil
	})
}

func TestWatchPicksUpPoliciesInstalledLater(t *testing.T) {
	sc := sandbox.Scope(t, 1)
	scope := snapshot.Scope{Namespace: sc.Namespace}
	_, latest := follow(t, sandbox.Config, scope)
	const crd = "crd/daemonsetpolicies.rollcall.dev"
	sandbox.Kubectl(t, "create", "-f", "testdata/policy-crd.yaml")
	defer sandbox.Kubectl(t, "delete", crd)
	sandbox.AwaitServed(t, "daemonsetpolicies")
	sc.Create("apiVersion: rollcall.dev/v1alpha1\nkind: DaemonSetPolicy\nmetadata: {name: agent}\nspec: {}\n")

	dumped, err := dump.Read(stdin(sc.Kubectl("get", "nodes,daemonsetpolicies", "-o", "yaml")), scope)
	harness.Must(t, err)
	harness.Eventually(t, "the watch has the policy of the dump", func() error {
		if len(dumped.Policies) != 1 {
			t.Fatalf("the dump has %d policies", len(dumped.Policies))
		}
		return differ(&snapshot.Snapshot{Policies: latest().Snapshot.Policies}, &snapshot.Snapshot{Policies: dumped.Policies})
	})
}
