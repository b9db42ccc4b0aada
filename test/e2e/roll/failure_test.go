package roll_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// followTheWayBack runs the two commands that a failed roll printed.
func (r *rig) followTheWayBack(failed *run) {
	r.t.Helper()
	commands := regexp.MustCompile(`To go back:\n  kubectl (.*)\n  rollcall (.*)\n`).FindStringSubmatch(failed.output())
	if commands == nil {
		r.t.Fatalf("no way back in:\n%s", failed.output())
	}
	r.Sandbox.Kubectl(r.t, strings.Fields(commands[1])...)
	harness.Output(r.t, r.Sandbox.RollcallCommand(r.t, append(strings.Fields(commands[2]), "--yes")...))
}

func TestFailureStopsEveryRunAndTheWayBackWorks(t *testing.T) {
	r := newRig(t, 4)
	r.SetImage(app, "agent:never-rolled-out")
	r.WaitImages(app, harness.Everywhere(v1, r.Nodes...))
	r.SetImage(app, crashing)
	r.roll().ends(1, "on "+r.Nodes[0], "restarted more than 2 times", "exit code 1", "Stopped with 1 of 4 nodes updated", "--to-revision=1")
	again := r.roll("--max-unavailable", "3").ends(1, "on "+r.Nodes[0], "--to-revision=1")
	r.wantDeleted(r.Nodes[0])

	r.followTheWayBack(again)
	r.WaitRolledOut(app, 4)
	r.WaitImages(app, harness.Everywhere(v1, r.Nodes...))
	r.wantDeleted(r.Nodes[0], r.Nodes[0])
}

func TestTheWayBackRepairsAPodThatDoesNotFit(t *testing.T) {
	r := newRig(t, 2)
	r.UpdateDaemonSet(app, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000")}
	})
	r.followTheWayBack(r.roll("--progress-deadline", "5s").ends(1, "will not fit", "no pod was available within 5s"))
	r.WaitRolledOut(app, 2)
	r.wantDeleted(r.Nodes[0], r.Nodes[0])
}

func TestABadNodeCanBeExcused(t *testing.T) {
	r := newRig(t, 3)
	bad := r.Nodes[0]
	r.SetPodBehavior(r.WaitPod(app, bad, v1).Name, simulate.Healthy)
	r.SetNodeBehavior(bad, simulate.Crash)
	r.SetImage(app, v2)
	r.roll().ends(1, "--excuse="+bad)
	r.roll("--excuse", bad).ends(0, "2 pods replaced", "Passed over: "+bad)
	r.wantDeleted(r.Nodes...)
}

func TestAFleetThatIsBrokenAlreadyKeepsToItsWaves(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 3)
	sc.CreateDaemonSet(app, missing, harness.OnDelete)
	sc.WaitImages(app, harness.Everywhere(missing, sc.Nodes...))
	r := &rig{Scope: sc, t: t, observer: sc.Observe(app)}
	r.SetImage(app, v2)
	p := r.attend("roll", "--canary", "1", "--confirm", "wave", "--yes").await("Go on?")
	r.wantNoMoreDeletedThan(1)
	p.answer("Go on?", "y\n").ends(0, "3 pods replaced")
}

func TestInterruptedRollCarriesOnAfterThePodUnderWay(t *testing.T) {
	r := newRig(t, 3)
	r.setHeldV2()
	r.attend("roll", "--yes").answer(r.Nodes[0]+": deleted pod", "\x03").ends(1, "interrupted", "the same command carries on")

	p := r.roll("--max-unavailable", "2").await("first waiting for the new pod on " + r.Nodes[0])
	r.wantNoMoreDeletedThan(1)
	r.letGo(r.Nodes...)
	if p.ends(0, "2 pods replaced").said("still running") {
		t.Errorf("the interrupted roll kept its Lease:\n%s", p.output())
	}
}

func TestKilledRollCarriesOnThoughTheOldPodIsStillTerminating(t *testing.T) {
	r := newRig(t, 3, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(3600)) })
	old := r.WaitPod(app, r.Nodes[0], v1).Name
	r.Kubectl("annotate", "pod", old, simulate.StopDelay+"=1h")
	r.SetImage(app, v2)
	first := r.roll().await("deleted pod")
	r.roll().ends(2, "another roll is pacing ds/agent", "pid ")
	first.signal(os.Kill).ends(-1)

	p := r.roll().await("is still running").await("first waiting for the new pod on " + r.Nodes[0])
	r.wantNoMoreDeletedThan(1)
	r.Kubectl("delete", "pod", old, "--force", "--grace-period=0")
	p.ends(0, "3 of 3 nodes; 2 pods replaced")
	r.wantDeleted(r.Nodes...)
	r.wantPeak(1)
}

func TestRollStopsWhenItsSubjectChanges(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig)
		want   string
	}{
		"template": {func(r *rig) { r.SetImage(app, "agent:v3") }, "the template of ds/agent has changed"},
		"strategy": {func(r *rig) { r.UpdateDaemonSet(app, harness.MaxUnavailable("1")) }, "because now ds/agent is on RollingUpdate"},
		"deletion": {func(r *rig) { r.Kubectl("delete", "ds", app, "--cascade=orphan", "--wait=false") }, "ds/agent was deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			r.setHeldV2()
			p := r.roll()
			r.WaitPod(app, r.Nodes[0], v2)
			c.change(r)
			p.ends(1, c.want)
			r.wantDeleted(r.Nodes[0])
		})
	}
}

func TestTemplateThatChangesDuringThePromptIsNotRolledOut(t *testing.T) {
	r := newRig(t, 2)
	r.SetImage(app, v2)
	p := r.attend("roll").await("Begin?")
	r.SetImage(app, "agent:v3")
	p.answer("Begin?", "y\n").ends(1, "has changed")
	r.wantDeleted()
}

func TestTimeout(t *testing.T) {
	r := newRig(t, 2)
	r.setHeldV2()
	r.roll("--timeout", "3s").ends(1, "timed out")
}
