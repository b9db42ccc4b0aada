package dashboard_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/text"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	focusedNode = "document.activeElement.dataset.name"
	address     = "decodeURIComponent(location.pathname + location.search)"
	groupTitles = "[...document.querySelectorAll('.group > .heading b')].map(e => e.textContent)"
)

func TestBrowserFollowsARolloutAndARollback(t *testing.T) {
	needChromium(t)
	sandbox.InstallCRDs(t)
	sc := withAgent(t, 6)
	// The approval holds the rollout still for as long as the test needs.
	sc.ApplyPolicy("agent", `{rollout: {maxUnavailable: 2, onFailure: Rollback, waves: [
		{name: canary, count: 1, soak: 0s, approval: Manual}, {name: zones, eachValueOf: topology.kubernetes.io/zone}]}}`)
	b := openTab(t, serve(t, "-n", sc.Namespace).origin, "/")
	b.sees("#list", "agent", "Stable", "6 / 6")
	b.click("#list a")
	b.sees("#rollout", "canary takes 1", "zones/zone-a 2 nodes", "restarts <= 2", "on failure: roll back")
	b.await(groupTitles, "zone-a,zone-b,zone-c")
	b.eval("window.cellsAtFirst = [...document.querySelectorAll('.cell')]")

	sc.SetImage("agent", "agent:v2")
	b.sees("#summary", "Waiting", "rollcall promote", "Updated 1 of 6 nodes", "wave 1 of 4: canary")
	b.counts(".cell[data-state=Available][data-age=template]", 1)
	b.counts(".cell[data-state=Available][data-age=former]", 5)
	b.sees("#revisions", "was agent:v1", "now agent:v2")
	b.eval("document.querySelector('#group').focus()")
	b.press("W")
	b.await(groupTitles, "canary,zones/zone-a,zones/zone-b,zones/zone-c")
	harness.Must(t, harness.Contains(sandbox.Rollcall(t, "status", "-n", sc.Namespace, "agent").Stdout, "canary, 1 of 4"))

	harness.Output(t, sandbox.RollcallCommand(t, "promote", "-n", sc.Namespace, "agent", "--reason=<b>CHG-1042</b>"))
	b.sees("#summary", "Stable", "Updated 6 of 6 nodes")
	b.counts(".cell[data-state=Available][data-age=template]", 6)
	b.sees("#rollout", "Previous", "On probation until", "rollcall rollback -n "+sc.Namespace+" ds/agent")
	b.sees("#deletions", "6, none unexpected", "Rollout 6")

	sc.SetImage("agent", "agent:v3-crash")
	b.sees("#summary", "RolledBack", "restarted more than 2 times", "Available 6 of 6 nodes", "Updated 0 of 6 nodes")
	b.counts(".cell[data-state=Available][data-age=former]", 6)
	b.sees("#legend", "failed template 0", "stable 6")
	b.sees("#findings", "TooManyRestarts")
	b.sees(".waves [data-stage=Stopped]", "canary")
	b.sees(".gates", "restarts <= 2 Failed")
	b.sees("#deletions", "8, 1 unexpected", "Rollback 1")
	b.sees("#past [data-outcome=Completed]", "agent:v2", "wave canary passed", "promote by", "(unverified)", "<b>CHG-1042</b>", "wave zones/zone-c", "became stable", "pods deleted")
	b.sees("#past [data-outcome=RolledBack]", "agent:v3-crash", "wave canary stopped", "TooManyRestarts", "rollback finished", "Rollback 1")
	b.await("cellsAtFirst.filter(e => e.isConnected).length", "6")

	sc.SetNodeBehavior(sc.Nodes[2], simulate.Crash)
	b.counts(".cell[data-state=Failing]", 1)
	b.click(cell(sc.Nodes[2]))
	b.sees("#node", sc.Nodes[2], "Failing", "CrashLoop", "kubectl logs")
	b.await("[...document.querySelectorAll('.command code')].every(e => e.textContent.includes(' --context='))", "true")
	sc.SetNodeBehavior(sc.Nodes[2], "")
	b.sees("#node", "Available")
	sc.DeleteNode(sc.Nodes[2])
	b.counts(".cell", 5)
	b.sees("#node", "no node of this name")
}

func TestBrowserSaysWhatItHasLostAndRecovers(t *testing.T) {
	needChromium(t)
	sc, link := withAgent(t, 2), newLink(t)
	args := []string{"--kubeconfig=" + link.Kubeconfig, "-n", sc.Namespace}
	s := serve(t, args...)
	front := newFront(t, s)
	b := openTab(t, front.URL, "/ds/"+sc.Namespace+"/agent")
	b.expected = "Failed to load resource: net::ERR_"
	b.sees("#source", "Live")

	link.cut()
	b.sees("#lost", "Lost the cluster", "last known state")
	b.sees("#source", "Offline")
	sc.AddNode()
	b.counts(".cell", 2)
	link.mend()
	b.counts(".cell[data-state=Available]", 3)
	b.counts("#lost .notice", 0)

	front.target.Store(nil)
	harness.Must(t, s.Stop())
	b.sees("#lost", "Lost the dashboard's server")
	b.counts(".cell", 3)
	b.eval(fmt.Sprintf("document.querySelector(%q).focus()", cell(sc.Nodes[0])))
	sc.DeleteNode(sc.Nodes[0])
	front.lead(t, serve(t, args...))
	b.sees("#source", "Live")
	b.await(groupTitles, "zone-b,zone-c")
	b.await(focusedNode, sc.Nodes[0])
	b.counts("#lost .notice", 0)
}

func TestBrowserShowsAHungServerAsStale(t *testing.T) {
	needChromium(t)
	sc, link := withAgent(t, 2), newLink(t)
	args := []string{"--kubeconfig=" + link.Kubeconfig, "-n", sc.Namespace}
	status := sandbox.Spawn(t, "status", sandbox.RollcallCommand(t, append([]string{"status", "--watch"}, args...)...))
	b := openTab(t, serve(t, args...).origin, "/ds/"+sc.Namespace+"/agent")
	b.sees("#source", "Live")
	harness.WaitLog(t, status, "2/2")

	link.hung.Store(true)
	harness.EventuallyWithin(t, 15*time.Second, "the page to say that it is stale", func() error {
		return harness.Contains(b.eval("document.querySelector('#top').innerText"), "Offline", "stopped answering", "stale")
	})
	b.do(chromedp.Reload())
	b.counts(".cell", 2)
	harness.Must(t, harness.Contains(b.eval("document.querySelector('#top').innerText"), "Offline", "stale"))
	harness.WaitLog(t, status, "the API server has stopped answering")

	sc.AddNode()
	sc.WaitRolledOut("agent", 3)
	link.hung.Store(false)
	b.sees("#source", "Live")
	b.counts(".cell[data-state=Available]", 3)
	harness.WaitLog(t, status, "3/3")
}

func TestBrowserFollowsADaemonSetThatIsMadeAgain(t *testing.T) {
	needChromium(t)
	sc := withAgent(t, 2)
	b := openTab(t, serve(t, "-n", sc.Namespace).origin, "/ds/"+sc.Namespace+"/agent?node="+sc.Nodes[0])
	b.await("document.title", "agent: Stable · rollcall")
	b.sees("#node", "Available")
	context := strings.TrimSpace(sc.Kubectl("config", "current-context"))
	aim := " --kubeconfig=" + text.ShellWord(sandbox.Kubeconfig) + " --context=" + context
	b.await("document.querySelector('#node .command code').textContent", "rollcall explain -n "+sc.Namespace+" ds/agent --node "+sc.Nodes[0]+aim)

	sc.Kubectl("delete", "ds/agent")
	b.sees("#notices", "agent is not among those")
	b.sees("#spoken", "agent is not among those")
	b.counts(".cell", 0)
	b.await("document.title", "rollcall")

	// Headless Chromium hides no tab.
	const hide = "Object.defineProperty(document, 'hidden', {value: %t, configurable: true}).dispatchEvent(new Event('visibilitychange'))"
	b.eval(fmt.Sprintf(hide, true))
	sc.CreateDaemonSet("agent", "agent:v2")
	sc.WaitRolledOut("agent", 2)
	harness.Consistently(t, time.Second, "a hidden tab to hear nothing", func() error {
		return harness.Contains(b.eval("document.querySelector('#notices').textContent"), "agent is not among those")
	})
	b.eval(fmt.Sprintf(hide, false))
	b.sees("#summary", "Stable", "agent:v2")
	b.sees("#node", "Available", sc.WaitPod("agent", sc.Nodes[0], "agent:v2").Name)
	b.await("document.querySelector('#spoken').textContent.includes('not among')", "false")
}

// serveFleet serves a dump, and opens the page of its DaemonSet.
func serveFleet(t *testing.T, fleet *previewtest.Fleet, query string) *tab {
	t.Helper()
	needChromium(t)
	b := openTab(t, serve(t, "--from", harness.TempFile(t, "dump.json", string(fleet.Dump()))).origin, "/ds/ops/agent"+query)
	b.counts(".cell", len(fleet.Nodes))
	return b
}

func TestBrowserWorksFromTheKeyboardAndKeepsItsAddress(t *testing.T) {
	fleet := previewtest.NewFleet(t, 60)
	fleet.Down(4)
	b := serveFleet(t, fleet, "?group=label:zone")
	b.await(groupTitles, "a,b,c")
	for tabs := 0; b.eval(focusedNode) != "node-01"; tabs++ {
		if b.press(kb.Tab); tabs == 15 {
			t.Fatal("Tab does not reach the grid")
		}
	}
	b.await("getComputedStyle(document.activeElement).outlineStyle", "solid")
	var columns int
	_, err := fmt.Sscan(b.eval("getComputedStyle(document.querySelector('.cells')).gridTemplateColumns.split(' ').length"), &columns)
	harness.Must(t, err)
	for _, step := range [][2]string{
		{kb.ArrowLeft, "node-01"}, {kb.ArrowDown, fmt.Sprintf("node-%02d", 1+3*columns)}, {kb.ArrowUp, "node-01"}, {kb.End, "node-60"},
		{kb.PageUp, "node-02"}, {kb.ArrowLeft, "node-58"}, {kb.Home, "node-01"}, {kb.PageDown, "node-02"}, {kb.ArrowRight, "node-05"},
	} {
		b.press(step[0])
		b.await(focusedNode, step[1])
	}
	b.counts(".cell[tabindex='0']", 1)
	b.sees("#tip", "node-05", "NodeDown")

	b.press(kb.Enter)
	b.sees("#node:focus", "node-05", "NodeDown", "Ready condition is Unknown", "bring the node back")
	b.await(address, "/ds/ops/agent?group=label:zone&node=node-05")
	b.press(kb.Escape)
	b.counts("#node", 0)
	b.await(focusedNode, "node-05")

	b.press("/zone=c node-1")
	b.sees("#matches", "3 of 60 nodes match")
	b.press(kb.Enter + kb.ArrowRight + " ")
	const whole = "/ds/ops/agent?group=label:zone&q=zone=c+node-1&node=node-15"
	b.await(address, whole)
	b.do(chromedp.Reload())
	b.sees("#node", "node-15", "Available")
	b.counts(".cell:not(.dim)", 3)
	b.await(groupTitles, "a,b,c")
	b.await("document.querySelector('#search').value", "zone=c node-1")

	// However many keys a search took, it is one step back.
	b.eval("history.back()")
	b.counts("#node", 0)
	b.eval("history.back()")
	b.counts(".cell:not(.dim)", 60)
	b.await(address, "/ds/ops/agent?group=label:zone")

	b.click(".chip[data-key='state:NodeDown']")
	b.counts(".cell:not(.dim)", 1)
	b.press(kb.Escape)
	b.counts(".cell:not(.dim)", 60)

	tree, err := chromedp.Call(b.ctx, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{})
	harness.Must(t, err)
	var spoken []string
	for _, node := range tree.Nodes {
		if node.Ignored || node.Role == nil || node.Name == nil {
			continue
		}
		role, name := strings.Trim(string(node.Role.Value), `"`), strings.Trim(string(node.Name.Value), `"`)
		if spoken = append(spoken, role+" "+name); name == "" && slices.Contains([]string{"link", "button", "option", "combobox", "searchbox", "listbox"}, role) {
			t.Errorf("a %s has no name", role)
		}
	}
	harness.Must(t, harness.Contains(strings.Join(spoken, "\n"), "listbox Nodes", "group b, 19 / 19 updated, 1 fault", "option node-05: NodeDown, NodeNotReady, updated"))
}

func TestBrowserCountsGroupsAsTheSummaryDoes(t *testing.T) {
	fleet := previewtest.NewFleet(t, 6)
	// Both keep their pods for now, and neither is desired.
	fleet.Taint(0, "gone", corev1.TaintEffectNoExecute)
	fleet.Taint(1, "kept-off", corev1.TaintEffectNoSchedule)
	b := serveFleet(t, fleet, "?group=none")
	b.sees("#summary", "Updated 4 of 4 nodes")
	b.sees(".group > .heading", "4 / 4 updated")
	b.sees("#legend", "template 6")
}

func TestBrowserSaysWhereRulesComeFromAndWhatIsUnguarded(t *testing.T) {
	const why = "its policy neither paces a rollout nor holds a removal"
	fleet := previewtest.NewFleet(t, 2)
	fleet.SetPolicy("{}")
	fleet.Policy.SetName("agent.inherited")
	fleet.Policy.SetAnnotations(map[string]string{"rollcall.dev/cluster-policy": "<b>default", "rollcall.dev/daemonset": "agent"})
	b := serveFleet(t, fleet, "")
	b.sees("main", "from cluster policy <b>default", "Unguarded:", why)
	b.click("nav a[href='/']")
	b.sees("table", "rules: cluster/<b>default", "Unguarded", why)
	harness.Equal(t, "complaints", b.takeComplaints(), nil)
}

func TestBrowserShowsMarkupAsText(t *testing.T) {
	const markup = `<img src="/x" onerror="console.error(1)"><script>console.error(2)</script><b>&amp;`
	// No API server takes such a label, but a dump can have one.
	fleet := previewtest.NewFleet(t, 3)
	fleet.Nodes[0].Labels["zone"], fleet.Nodes[0].Labels[markup], fleet.Nodes[0].Labels["__proto__"] = markup, "v\u202egnp.exe\a", "x"
	fleet.Down(0)
	fleet.Nodes[0].Status.Conditions[0].Message = markup
	fleet.Nodes[1].Name, fleet.Pods[1].Spec.NodeName = markup, markup
	fleet.Apply(func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Annotations, ds.Spec.Template.Spec.Containers[0].Image = map[string]string{"note": markup}, markup
	})
	b := serveFleet(t, fleet, "?group=label:zone&node=node-1")
	b.click("#node details[data-key=labels] summary")
	for _, selector := range []string{".images", ".group > .heading", ".cell", "#faults", "#revisions", ".reasons", ".labels", "#group"} {
		b.sees(selector, markup)
	}
	b.sees(".labels", `=v\u202egnp.exe\a`, "__proto__=x")
	b.click(".cell[data-name^='<img']")
	b.sees("#node", markup, "Available")
	b.sees("#node .command", "--node '"+markup+"' --from=", "dump.json")
	b.await("document.querySelectorAll('main img, main script').length", "0")
	harness.Equal(t, "complaints", b.takeComplaints(), nil)

	// Were the page ever to parse markup, the browser would refuse; and these tests would hear of it.
	harness.Equal(t, "setting innerHTML", b.eval("Promise.try(() => document.body.innerHTML = '<p>').catch(e => e.name)"), "TypeError")
	harness.Eventually(t, "the violation to be reported", func() error {
		if !b.forgive("TrustedHTML") {
			return errors.New("no complaint")
		}
		return nil
	})
}

func TestBrowserNeedsNoColourAndFitsAPhone(t *testing.T) {
	fleet := previewtest.NewFleet(t, 40)
	fleet.Down(0)
	fleet.Taint(1, "gone", corev1.TaintEffectNoExecute)
	fleet.Taint(39, "kept-off", corev1.TaintEffectNoSchedule)
	fleet.Pods[2].Status.Conditions = nil
	fleet.Pods = fleet.Pods[:38]
	b := serveFleet(t, fleet, "")
	b.await("new Set([...document.querySelectorAll('.cell')].map(e => e.dataset.state)).size", "6")
	b.await("new Set([...document.querySelectorAll('.cell')].map(e => getComputedStyle(e, '::before').clipPath)).size", "6")
	b.sees("#legend", "NodeDown 1", "Misscheduled 1", "Starting 1", "Missing 1", "Ineligible 1", "Available 35")

	const background, transition = "getComputedStyle(document.body).backgroundColor", "getComputedStyle(document.querySelector('.cell')).transitionDuration"
	b.prefer("prefers-color-scheme", "light")
	light, moving := b.eval(background), b.eval(transition)
	b.prefer("prefers-color-scheme", "dark")
	if dark := b.eval(background); dark == light {
		t.Errorf("the background is %s in both themes", dark)
	}
	b.prefer("prefers-reduced-motion", "reduce")
	if still := b.eval(transition); still != "0s" || moving == "0s" {
		t.Errorf("transitions take %s, and %s with reduced motion", moving, still)
	}

	b.do(chromedp.EmulateViewport(360, 740))
	b.click(cell("node-01"))
	b.sees("#node", "NodeDown")
	const overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
	b.await(overflow, "0")
	b.click(".brand")
	b.sees("#list", "agent")
	b.await(overflow, "0")
}
