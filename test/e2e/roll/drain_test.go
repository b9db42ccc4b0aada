package roll_test

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

func TestDrain(t *testing.T) {
	r := newRig(t, 2)
	first, second := r.Nodes[0], r.Nodes[1]
	db, mark := r.Workload("db", first, ""), "roll:"+r.Namespace+"/"+app
	r.Protect("db")
	r.Kubectl("cordon", second)
	r.SetImage(app, v2)
	blocked := first + ": waiting for disruption budget " + r.Namespace + "/db"

	r.roll("--drain", "--dry-run").ends(0, "Cordon, Drain, Replace", db+" (blocked by")
	r.roll("--drain-timeout=1m").ends(2, "without --drain")
	r.roll("--drain", "--drain-resource=gpu").ends(2, "nvidia.com/gpu")
	limited := sandbox.KubeconfigWith(t, harness.Rule("*", "apps", "*"), harness.Rule("*", "", "pods"), harness.Rule("get list watch", "", "nodes"))
	r.roll("--drain", "--kubeconfig="+limited).ends(2, "patch nodes", "pods/eviction")

	// Under nohup, the roll would inherit that SIGHUP is ignored. It does not if the test handles that.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		p := r.roll("--drain").await(blocked)
		r.WaitCordons(mark, first, second)
		p.signal(sig).ends(1, first+": uncordoned")
		r.WaitCordons("", second)
	}

	p := r.roll("--drain").await(blocked)
	harness.Must(t, harness.Contains(harness.Unwrapped(sandbox.Rollcall(t, "cleanup").Stdout), "kept the cordon for a roll of "+r.Namespace+"/"+app))
	p.signal(os.Kill).ends(-1)
	r.WaitCordons(mark, first, second)
	// Deleting the Lease spares the wait for it to run out.
	r.Kubectl("delete", "lease", "rollcall-roll-"+app)
	harness.Equal(t, "cleanup's exit code", sandbox.Rollcall(t, "cleanup").ExitCode, 0)
	r.WaitCordons("", second)
	r.wantDeleted()

	r.roll("--drain").await(blocked).signal(os.Kill).ends(-1)
	r.Kubectl("delete", "lease", "rollcall-roll-"+app)
	r.roll("--drain", "--drain-timeout=8s").ends(0, "1 of 2 nodes", "Passed over: "+first+": its drain did not finish")
	r.WaitCordons("", second)
	r.Kubectl("delete", "poddisruptionbudget", "db")
	r.roll("--drain").ends(0, first+": evicted pod "+r.Namespace+"/"+db, "2 of 2 nodes")
	r.WaitCordons("", second)
}
