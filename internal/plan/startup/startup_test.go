package startup_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/startup"
)

var noon = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)

func nodeWith(taints string) *cluster.Node {
	node := &cluster.Node{Name: "n1", UID: "n1", Created: noon}
	for key := range strings.FieldsSeq(taints) {
		node.Taints = append(node.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

func starting(name, taint string, untolerated ...string) startup.Daemon {
	return startup.Daemon{Name: types.NamespacedName{Namespace: "ns", Name: name}, Taint: taint, Placements: []startup.Placement{{Untolerated: untolerated}}}
}

var upForA = startup.Daemon{Taint: "a", Available: true}

func unselected(taint string) startup.Daemon {
	return startup.Daemon{Taint: taint, Placements: []startup.Placement{{Unselected: true}}}
}

func describe(verdicts []startup.Verdict) string {
	var all []string
	for _, v := range verdicts {
		all = append(all, v.Key+": "+map[startup.Outcome]string{
			startup.Remove: "remove", startup.AwaitDaemons: fmt.Sprint(v.Awaited), startup.AwaitRegistration: v.Registrar,
			startup.AwaitLabels: "until " + v.Until.Sub(noon).String(), startup.PutBack: "put back",
		}[v.Outcome])
	}
	return strings.Join(all, "; ")
}

func TestWhatATaintWaitsFor(t *testing.T) {
	type daemons = []startup.Daemon
	for name, c := range map[string]struct {
		taints  string
		daemons daemons
		age     time.Duration
		want    string
	}{
		"nobody names it":                 {"other", daemons{upForA}, 0, ""},
		"all are available":               {"a other", daemons{upForA, upForA}, 0, "a: remove"},
		"some are not":                    {"a", daemons{starting("dns", "a"), upForA, starting("cni", "a")}, time.Hour, "a: [ns/cni ns/dns]"},
		"each taint has its own":          {"a b", daemons{starting("cni", "b"), upForA}, 0, "a: remove; b: [ns/cni]"},
		"labels may be yet to come":       {"a", daemons{upForA, unselected("a")}, time.Second, "a: until 10s"},
		"they have not":                   {"a", daemons{upForA, unselected("a")}, 10 * time.Second, "a: remove"},
		"no daemon selects the node yet":  {"a", daemons{unselected("a")}, time.Minute, "a: until 2m0s"},
		"none does":                       {"a", daemons{unselected("a")}, 2 * time.Minute, "a: remove"},
		"the node is yet to be labelled":  {"a karpenter.sh/unregistered", daemons{upForA}, time.Hour, "a: karpenter.sh/unregistered"},
		"one does not tolerate it":        {"a", daemons{upForA, starting("cni", "a", "a")}, 0, "a: remove"},
		"one is kept off for good":        {"a gpu", daemons{upForA, starting("cni", "a", "gpu")}, 0, "a: remove"},
		"one waits for another's taint":   {"a node.cilium.io/agent-not-ready", daemons{starting("csi", "a", "node.cilium.io/agent-not-ready")}, time.Hour, "a: [ns/csi]"},
		"one waits for another policy's":  {"a b", daemons{starting("csi", "a", "b"), starting("cni", "b")}, time.Hour, "a: [ns/csi]; b: [ns/cni]"},
		"they wait for each other":        {"a b", daemons{starting("csi", "a", "b"), starting("cni", "b", "a")}, time.Hour, "a: remove; b: remove"},
		"one waits for others that do so": {"a b c", daemons{starting("x", "a", "b"), starting("y", "b", "c"), starting("z", "c", "b")}, time.Hour, "a: [ns/x]; b: remove; c: remove"},
	} {
		if got := describe(startup.Judge(nodeWith(c.taints), c.daemons, noon.Add(c.age))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestATaintIsRemovedOnce(t *testing.T) {
	node, daemons := nodeWith("a b other"), []startup.Daemon{upForA, unselected("b")}
	for _, step := range []struct {
		age  time.Duration
		left int
		wake time.Time
	}{{0, 2, noon.Add(startup.NoDaemonGrace)}, {startup.NoDaemonGrace, 1, time.Time{}}} {
		patch, wake := startup.Due(node, startup.Judge(node, daemons, noon.Add(step.age)))
		if patch == nil || !patch.Fits(node) || !wake.Equal(step.wake) {
			t.Fatalf("after %s: %+v, and again at %s", step.age, patch, wake)
		}
		if node = patch.Apply(node); len(node.Taints) != step.left || !node.HasTaint("other") {
			t.Fatalf("after %s the taints are %v", step.age, node.Taints)
		}
	}
	node.Taints = nodeWith("a b").Taints
	verdicts := startup.Judge(node, daemons, noon.Add(time.Hour))
	if patch, _ := startup.Due(node, verdicts); patch != nil || describe(verdicts) != "a: put back; b: put back" {
		t.Errorf("%s: %+v", describe(verdicts), patch)
	}
}
