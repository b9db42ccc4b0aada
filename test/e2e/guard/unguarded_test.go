package guard_test

import (
	"slices"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

func TestWithNoBinding(t *testing.T) {
	install(t)
	t.Run("there is no guard", func(t *testing.T) {
		sandbox.RemoveGuard(t)
		fallsBack(t, sandbox, v1alpha1.ReasonGuardMissing, "its binding")
	})
	sandbox.InstallGuard(t)
}

func TestWithAUserThatDoesNotExist(t *testing.T) {
	const user = "system:serviceaccount:elsewhere:daemon-set-controller"
	install(t, "--stock-users="+user)
	t.Run("the guard names it", func(t *testing.T) {
		sandbox.InstallGuardFor(t, user)
		fallsBack(t, sandbox, v1alpha1.ReasonStockUserDiffers, user, "guard.stockUsers")
	})
	sandbox.InstallGuard(t)
}

// Nothing shows that such a user is the wrong one, until the stock controller creates a pod.
func TestWithAWrongUserThatIsNoServiceAccount(t *testing.T) {
	const user = "someone-else"
	install(t, "--stock-users="+user)
	sandbox.InstallGuardFor(t, user)
	defer sandbox.InstallGuard(t)
	d := newRig(t, sandbox, 3).guarded()
	d.AddNode()
	harness.Must(t, harness.Contains(d.AwaitGuarded(policy.InheritedName(agent), v1alpha1.ReasonStockUserDiffers), harness.StockUser))
	d.stockRollsItOut()
}

func TestWithTheSharedUser(t *testing.T) {
	shared := harness.New(t, harness.Options{Stock: true, StockFlags: []string{harness.SharedUser}})
	shared.InstallCRDs(t)
	shared.InstallGuard(t)
	installOn(t, shared)
	fallsBack(t, shared, v1alpha1.ReasonStockUserDiffers, "--use-service-account-credentials")
}

// stockRollsItOut checks that each node's pod is replaced just once. Pods that were pinned to stable would be deleted without end.
func (d *daemon) stockRollsItOut() {
	d.t.Helper()
	d.SetImage(d.name, v2)
	d.WaitRolledOut(d.name, len(d.Nodes))
	harness.Equal(d.t, "the nodes that lost a pod", slices.Sorted(slices.Values(d.observer.HistoryAfter(quiet).Deletions().Nodes())), d.Nodes)
}

// fallsBack checks that rollcall says why the guard does not work, and does what it can without it.
func fallsBack(t *testing.T, s *harness.Sandbox, reason v1alpha1.Reason, phrases ...string) {
	t.Helper()
	together(t, s, 3, map[string]func(*rig){
		"RollingUpdate is left to the stock controller": func(r *rig) {
			d := r.add(agent)
			r.clusterPolicy("default", "policy: "+defaultRules)
			harness.Must(r.t, harness.Contains(r.AwaitGuarded(policy.InheritedName(agent), reason), phrases...))
			d.awaitMarks(false)
			d.stockRollsItOut()
		},
		"OnDelete is paced and rolled back": func(r *rig) {
			d := r.add(agent, harness.OnDelete)
			r.ApplyPolicy(agent, defaultRules)
			r.AwaitGuarded(agent, reason)
			d.await(v1alpha1.ReasonUpToDate)
			d.rollsBack()
			r.AddNode()
			d.runs(v1)
			d.lost(r.Nodes[0], r.Nodes[0])
			harness.Equal(r.t, "the nodes that got the crash", d.crashedOn(), r.Nodes[:1])
		},
	})
}
