package dashboard_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
)

// unwellFleet has another trouble on each of its first eight nodes.
func unwellFleet(t *testing.T, nodes int) *previewtest.Fleet {
	fleet := previewtest.NewFleet(t, nodes, previewtest.Selector("disk", "ssd"), previewtest.CPU("1"))
	for _, node := range fleet.Nodes {
		node.Labels["disk"] = "ssd"
	}
	for i, status := range []string{
		"{phase: Running, containerStatuses: [{name: agent, state: {waiting: {reason: CrashLoopBackOff}}}]}",
		"{phase: Running, containerStatuses: [{name: agent, state: {terminated: {reason: OOMKilled, exitCode: 137}}}]}",
		"{phase: Pending, containerStatuses: [{name: agent, state: {waiting: {reason: ErrImagePull}}}]}",
		"{phase: Failed, reason: Evicted}",
		"{phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}",
	} {
		fleet.Pods[i].Status = corev1.PodStatus{}
		harness.Must(t, yaml.UnmarshalStrict([]byte(status), &fleet.Pods[i].Status))
	}
	fleet.Pods[4].Spec.NodeName = ""
	fleet.Occupy(4, "4")
	fleet.Down(5)
	fleet.Nodes[6].Spec.Taints = []corev1.Taint{{Key: "team", Value: "ml", Effect: corev1.TaintEffectNoSchedule}}
	fleet.Nodes[7].Labels["disk"] = "hdd"
	return fleet
}

func TestBrowserFindsNodesByTheirReasons(t *testing.T) {
	b := serveFleet(t, unwellFleet(t, 9), "?group=none")
	for _, c := range [][2]string{
		{"crashing", "1,2"}, {"CrashLoopBackOff", "1,2"}, {"oomkilled", "2"}, {"ImagePullBackOff", "3"}, {"Evicted", "4"}, {"Pending", "5"},
		{"cpu", "5"}, {"NotReady", "6"}, {"taint", "6,7"}, {"team=ml", "7"}, {"selector", "8"}, {"label:disk=ssd zone=b", "2,5"},
	} {
		b.search(c[0])
		b.await("[...document.querySelectorAll('.cell:not(.dim)')].map(e => e.dataset.name.at(-1))", c[1])
	}
	b.click(".brand")
	b.search("ImagePullBackOff")
	b.counts("#list tbody tr", 1)
	b.search("ContainerCreating")
	b.sees("#list", "No DaemonSet matches")
}

// unreachable lists the text that no scrolling brings into sight whole and uncovered.
const unreachable = `[...document.querySelectorAll("#top *, main *")].filter(e => {
	if (!e.checkVisibility() || e.matches("option, optgroup") || ![...e.childNodes].some(n => n instanceof Text && n.data.trim())) return false;
	e.scrollIntoView({block: "center"});
	const box = [...e.getClientRects()].at(-1), hit = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
	const covered = !e.matches("kbd") && !e.contains(hit) && !hit?.matches("tbody a");
	return covered || box.left < 0 || box.right > document.documentElement.clientWidth || e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0;
}).map(e => e.textContent)`

func TestBrowserKeepsEverythingInReach(t *testing.T) {
	fleet := unwellFleet(t, 12)
	const long = "ip-10-120-33-217.ap-southeast-2.compute.internal"
	fleet.Nodes[0].Name, fleet.Pods[0].Spec.NodeName = long, long
	fleet.SetPolicy("{rollout: {waves: [{count: 1}, {eachValueOf: zone}]}}")
	fleet.Apply(previewtest.V2, previewtest.Selector("disk", "ssd"))
	b := serveFleet(t, fleet, "")
	for _, width := range []int64{420, 800, 1200} {
		b.do(chromedp.EmulateViewport(width, 640))
		b.click(cell(long))
		b.sees("#node", "CrashLoop")
		b.await("(box => box.top >= 0 && box.bottom < innerHeight)(document.querySelector('#node .reasons').getBoundingClientRect())", "true")
		b.eval("document.querySelectorAll('details').forEach(e => e.open = true)")
		b.sees("#top .bar", "ops", "agent", "dump.json")
		b.await(unreachable, "")
		b.click("#node .close")
		b.await(focusedNode, long)
	}
	b.do(chromedp.EmulateViewport(420, 640))
	b.click(".brand")
	b.sees("#list", "agent")
	b.await(unreachable, "")
}

func TestBrowserCountsDownAndNamesTheLatestDeletion(t *testing.T) {
	needChromium(t)
	sandbox.InstallCRDs(t)
	startController(t)
	sc := sandbox.Scope(t, 3)
	sc.CreateDaemonSet("agent", "agent:v1")
	sc.ApplyPolicy("agent", "{rollout: {firstInstall: AllAtOnce, waves: [{eachValueOf: topology.kubernetes.io/zone, soak: 4s}]}}")
	evicted := sc.WaitPod("agent", sc.Nodes[0], "agent:v1").Name
	harness.Must(t, sandbox.Client.CoreV1().Pods(sc.Namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: evicted}}))
	b := openTab(t, serve(t, "-n", sc.Namespace).origin, "/ds/"+sc.Namespace+"/agent?node="+sc.Nodes[0])
	b.sees("#node", "pod "+evicted+" was deleted")
	b.sees("#summary", "Stable", "Available 3 of 3")
	replaced := sc.WaitPod("agent", sc.Nodes[0], "agent:v1").Name

	b.eval(`(window.shown = [], new MutationObserver(() => shown.push(document.querySelector('#summary').textContent.match(/about (\d+)s/)?.[1])))
		.observe(document.querySelector('#summary'), {subtree: true, childList: true, characterData: true})`)
	sc.SetImage("agent", "agent:v2")
	b.sees("#summary", "Stable", "agent:v2", "Updated 3 of 3")
	var shown []int
	for word := range strings.FieldsSeq(b.eval("shown.join(' ')")) {
		seconds, err := strconv.Atoi(word)
		harness.Must(t, err)
		// The page rounds to 5s, and a busy machine makes no rollout quite steady.
		if shown = append(shown, seconds); seconds > slices.Min(shown)+5 {
			t.Fatalf("the time left rose: %v", shown)
		}
	}
	if len(shown) == 0 || shown[len(shown)-1] >= shown[0] {
		t.Errorf("the time left did not fall: %v", shown)
	}
	b.sees("#node", "most recently "+replaced, "earlier, "+evicted)
}
