// Package operate_test checks what an operator sees of a running rollcall: metrics, alerts, events and `rollcall doctor`.
package operate_test

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// sandbox has no DaemonSet controller. What is checked is the cluster's as a whole, so tests run one after another.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) { harness.Main(m, &sandbox, harness.Options{}, 1) }

// startController runs one whose Lease outlasts any pause of a busy machine.
func startController(t *testing.T, args ...string) *process.Process {
	t.Helper()
	return sandbox.Controller(t, append(args, "--leader-elect-lease-duration=2m", "--leader-elect-renew-deadline=90s", "--leader-elect-retry-period=300ms")...)
}

// agent names each test's DaemonSet, and so its policy.
const agent = "agent"

// rig is one DaemonSet with its nodes.
type rig struct {
	*harness.Scope

	t *testing.T
}

func newRig(t *testing.T, nodes int) *rig {
	t.Helper()
	r := &rig{sandbox.Scope(t, nodes), t}
	// The namespace takes a while to go, and the next test must not see its policies.
	t.Cleanup(func() {
		if err := r.Policies().DeleteCollection(context.WithoutCancel(t.Context()), metav1.DeleteOptions{}, metav1.ListOptions{}); !apierrors.IsNotFound(err) {
			harness.Must(t, err)
		}
	})
	return r
}

// rollcall runs a command on the agent, which must succeed.
func (r *rig) rollcall(args ...string) {
	r.t.Helper()
	harness.Output(r.t, sandbox.RollcallCommand(r.t, append(args, "ds/"+agent, "--namespace="+r.Namespace, "--timeout="+harness.Timeout.String())...))
}
