package roll_test

import (
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

func TestRestartWaitsForTheReplacement(t *testing.T) {
	r := newRig(t, 3, harness.MaxUnavailable("1"))
	node := r.Nodes[1]
	old := r.WaitPod(app, node, v1)
	p := r.start("restart", "--node", node).ends(0, "deleted pod "+old.Name)
	if pod := r.WaitPod(app, node, v1); pod.UID == old.UID || !harness.PodReady(pod) || !p.said("pod "+pod.Name+" is available") || p.said("warning") {
		t.Errorf("want a new, ready pod and no warning; got %s and:\n%s", pod.Name, p.output())
	}
	r.wantDeleted(node)
	r.wantCause("Restart")
}

func TestRestartWarnsOfAnotherRevisionBeforehand(t *testing.T) {
	r := newRig(t, 2)
	r.SetImage(app, v2)
	r.attend("restart", "--node", r.Nodes[0]).answer("all the same?", "n\n").ends(1, "the new one will be of revision", v2, "nothing was changed")
	r.wantDeleted()
	r.attend("restart", "--node", r.Nodes[0]).answer("all the same?", "y\n").ends(0)
	r.start("restart", "--node", r.Nodes[1]).ends(0, "the new one will be of revision")
	r.WaitImages(app, harness.Everywhere(v2, r.Nodes...))
}

func TestRestartFailsWithTheCause(t *testing.T) {
	r := newRig(t, 2)
	r.SetImage(app, crashing)
	r.start("restart", "--node", r.Nodes[0]).ends(1, "error: on "+r.Nodes[0]+", the new pod restarted", "exit code 1")
	r.setHeldV2()
	r.start("restart", "--node", r.Nodes[1], "--timeout", "3s").ends(1, "no new pod was available within 3s: ")
}

func TestRestartRefusesAPodThatWouldNotBeReplaced(t *testing.T) {
	r := newRig(t, 2)
	r.NodeDown(r.Nodes[0])
	taint := harness.NoSchedule("dedicated")
	r.UpdateNode(r.Nodes[1], taint)
	r.start("restart", "--node", r.Nodes[0]).ends(1, "is down")
	r.start("restart", "--node", r.Nodes[1]).ends(1, "would not be replaced", "dedicated")
	r.start("restart", "--node", r.AddNode(taint)).ends(1, "has no pod of ds/agent")
	r.start("restart", "--node", "nowhere").ends(2, `node "nowhere" not found`)
	r.start("restart").ends(2, "give one node")
	r.wantDeleted()
}
